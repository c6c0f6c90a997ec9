"""Small studies that several tests use."""

from tests.support import NO_FINALS, QUICK

DOUBLING_HARNESS = """
import numpy as np

def arguments(workload, rng):
    return {"out": np.zeros(256, np.float32), "x": rng.standard_normal(256, np.float32)}

def reference(arguments):
    return {"out": 2 * arguments["x"]}
"""


def c_study(project, cases, extra=QUICK + NO_FINALS, prelude="", top=""):
    """A kernel that doubles its input, and then runs `cases[CASE]`. Every case builds another binary."""
    branches = "".join(f"#if CASE == {number}\n{code}\n#endif\n" for number, code in enumerate(cases))
    project.write(
        "kernel.c",
        f"{prelude}\nconst int which = CASE;\nvoid twice(float *out, float *x) {{\n"
        f"for (int i = 0; i < 256; i++) out[i] = 2 * x[i];\n{branches}}}\n",
    )
    project.write("harness.py", DOUBLING_HARNESS)
    project.write(
        "study.toml",
        f'backend = "c"\nharness = "harness.py"\n{top}\n[space]\nCASE = {list(range(len(cases)))}\n'
        f'[c]\nsource = "kernel.c"\nfunction = "twice"\nflags = ["-O1"]\n{extra}',
    )


def command_study(project, benchmark, space="X = [1, 2, 3]", compile="", extra=NO_FINALS, top="", inputs=()):
    project.write(
        "study.toml",
        f"backend = \"command\"\n{top}\n[space]\n{space}\n[command]\nbenchmark = '''{benchmark} '''\n"
        + (f"compile = '''{compile} '''\n" if compile else "")
        + f"inputs = {list(inputs)}\n{extra}",
    )


def reports(key, value):
    """A command that prints one JSON field. `value` is shell words."""
    return f"printf '{{\"{key}\": %s}}\\n' {value}"


# Holds a command until the test makes the file. It is not named by its path, which would make it an input.
def gate(name):
    return f"until (cd {{study_dir}} && [ -e {name} ]); do sleep 0.02; done"
