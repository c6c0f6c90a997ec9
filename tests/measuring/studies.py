"""A study of one kernel, whose parameter CASE chooses among its variants."""

from tests.support import NO_FINALS

NUMPY = "import numpy as np\n"


def harness(arguments, reference=None):
    """Both are expressions. The second has the arguments as variables."""
    text = f"{NUMPY}def arguments(workload, rng):\n    return {arguments}\n"
    return text + (f"def reference(given):\n    return eval({reference!r}, globals() | given)\n" if reference else "")


DOUBLING = harness("dict(out=np.zeros(256), x=rng.random(256))", "dict(out=2 * x)")


def study(project, source, harness_text, cases=1, keys="iterations = 3", select=NO_FINALS, options="", backend="c"):
    name = {"c": "kernel.c", "python": "kernel.py"}[backend]
    project.write(name, source)
    project.write("harness.py", harness_text)
    function = "" if "def load(" in source else 'function = "kernel"'
    project.write(
        "study.toml",
        f'backend = "{backend}"\nharness = "harness.py"\n[space]\nCASE = {list(range(cases))}\n'
        f'[{backend}]\nsource = "{name}"\n{function}\n{options}\n[benchmark]\n{keys}\n{select}',
    )


def summaries(project):
    return [row["error"]["summary"] if row["error"] else row["status"] for row in project.candidates()]
