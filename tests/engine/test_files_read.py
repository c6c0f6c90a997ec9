"""A result names the files that its job used, with their digests as it used them."""

import os
import py_compile

import pytest

from tests.engine.real_slots import python_study, slots_of
from tests.kernels import c_study
from tuitune.model.inputs import ABSENT, CHANGED

EXPECTS_ONE = """
def arguments(workload, rng):
    return {}

def reference(arguments):
    return {"return": 1}
"""
FACTOR_FROM_A_FILE = """
import numpy as np

def arguments(workload, rng):
    with open("made.log", "a") as log:
        log.write("x")
    return {"out": np.zeros(256, np.float32), "x": np.ones(256, np.float32)}

def reference(arguments):
    return {"out": np.loadtxt("factor.txt") * arguments["x"]}
"""


def without_lookups(read):
    """An import also records each place where its module was not."""
    return {name: digest for name, digest in read.items() if digest != ABSENT or not name.endswith(".py")}


def doubling_study(project, backend):
    project.write("factor.txt", "2")
    if backend == "c":
        c_study(project, ["", ""])
        project.write("harness.py", FACTOR_FROM_A_FILE)
    else:
        python_study(project, "def kernel(out, x, CASE):\n    out[:] = 2 * x\n", FACTOR_FROM_A_FILE)


def test_modules_count_as_they_were_loaded_wherever_they_lie(project):
    kernel = """
    import json, sys
    sys.path.append("../common")
    import above, beside
    from package import inner

    def kernel(CASE):
        return above.ONE * beside.ONE * inner.ONE
    """
    python_study(project, kernel, EXPECTS_ONE)
    above = str(project.root / "common/above.py")
    helpers = [above, "beside.py", "package/__init__.py", "package/inner.py"]
    for name in helpers:
        project.write(name, "ONE = 1\n")
    with slots_of(project) as slots:
        loaded = slots.digests("kernel.py", "harness.py", *helpers)
        assert without_lookups(slots.measure(0).read) == loaded
        for name in (above, "package/inner.py"):
            project.edit(name, "1", "2")
        project.edit("kernel.py", "return", "return 5 *")
        warm = slots.measure(1)
        assert (warm.status, without_lookups(warm.read)) == ("ok", loaded)
        slots.reload()
        renewed = slots.measure(1)
        assert (renewed.status, without_lookups(renewed.read)) == ("wrong", slots.digests(*loaded))


def test_stale_bytecode_is_not_used(project):
    python_study(project, "from package.inner import kernel\n", EXPECTS_ONE)
    inner = project.write("package/inner.py", "def kernel(CASE):\n    return 2\n")
    py_compile.compile(inner, invalidation_mode=py_compile.PycInvalidationMode.TIMESTAMP)
    before = inner.stat()
    project.edit(inner, "2", "1")
    os.utime(inner, ns=(before.st_atime_ns, before.st_mtime_ns))
    with slots_of(project) as slots:
        assert slots.measure(0).status == "ok"


@pytest.mark.parametrize(
    ("ending", "status"),
    [
        ("return 1", "ok"),
        ("return 2", "wrong"),
        ("ctypes.string_at(8)", "run_error"),
        ("time.sleep(1000)", "timeout"),
        ("raise Skip", "skipped"),
    ],
)
def test_what_a_kernel_read_is_known_however_it_ends(project, ending, status):
    kernel = f"""
    import contextlib, ctypes, time
    from tuitune import Skip

    def kernel(CASE):
        import late
        open("table.txt").close()
        with contextlib.suppress(FileNotFoundError):
            open("override.txt").close()
        {ending}
    """
    python_study(project, kernel, EXPECTS_ONE)
    project.write("late.py", "")
    project.write("table.txt", "1")
    with slots_of(project) as slots:
        result = slots.measure(0, timeout_s=3 if status == "timeout" else 60)
        expected = slots.digests("kernel.py", "harness.py", "late.py", "table.txt") | {"override.txt": ABSENT}
        assert (result.status, without_lookups(result.read)) == (status, expected)


def test_what_a_job_writes_and_what_is_not_the_users_are_no_inputs(project):
    kernel = """
    import os, pathlib, tempfile

    def load(params, workload, directory):
        for path in (directory / "own", pathlib.Path(tempfile.mkdtemp(), "temporary"), pathlib.Path("left.txt")):
            path.write_text("1")
            path.read_text()
        with tempfile.NamedTemporaryFile(dir=".") as file:
            open(file.name).close()
        for path in ("/proc/self/status", os.devnull, os.__file__, "count.txt"):
            open(path).close()
        with open("count.txt", "r+") as count, open("untouched.txt", "r+"):
            count.write("12")
        return lambda: 1
    """
    python_study(project, kernel, EXPECTS_ONE, options="")
    project.write("count.txt", "1")
    project.write("untouched.txt", "1")
    with slots_of(project) as slots:
        result = slots.measure(0)
        assert result.read == slots.digests("kernel.py", "harness.py", "untouched.txt")
        assert result.wrote == ["count.txt", "left.txt"]


def test_data_that_a_kernel_keeps_counts_for_later_jobs(project):
    kernel = """
    import functools, pathlib

    @functools.cache
    def table():
        return int(pathlib.Path("table.txt").read_text())

    def kernel(CASE):
        return table()
    """
    python_study(project, kernel, EXPECTS_ONE)
    project.write("table.txt", "1")
    with slots_of(project) as slots:
        assert slots.measure(0).read == slots.measure(1).read == slots.digests("kernel.py", "harness.py", "table.txt")
        project.write("table.txt", "2")
        result = slots.measure(1)
        assert (result.status, result.read) == ("wrong", slots.digests("kernel.py", "harness.py", "table.txt"))


@pytest.mark.parametrize("edited", ["table.txt", "late.py"])
def test_a_file_that_is_edited_under_a_job_is_changed(project, edited):
    kernel = f"""
    import os

    def kernel(CASE):
        import late
        open("table.txt").close()
        if CASE == 0:
            os.system("echo '# saved' >> {edited}")
        return 1
    """
    python_study(project, kernel, EXPECTS_ONE)
    project.write("late.py", "")
    project.write("table.txt", "1")
    with slots_of(project) as slots:
        assert slots.measure(0).read[edited] == CHANGED
        expected = slots.digests("kernel.py", "harness.py", "late.py", "table.txt")
        assert without_lookups(slots.measure(1).read) == expected


@pytest.mark.parametrize("backend", ["c", "python"])
def test_shared_inputs_bring_what_they_were_made_from(project, backend):
    doubling_study(project, backend)
    with slots_of(project) as slots:
        made, shared = slots.measure(0), slots.measure(1, bench=1)
        assert (project.folder / "made.log").read_text() == "x"
        assert made.read == shared.read
        assert slots.digests("harness.py", "factor.txt").items() <= shared.read.items()
        assert "kernel.c" not in shared.read
        project.write("factor.txt", "3")
        for bench in (1, 0):
            result = slots.measure(0, bench)
            assert result.status == "wrong"
            assert slots.digests("factor.txt").items() <= result.read.items()


@pytest.mark.parametrize("backend", ["c", "python"])
def test_inputs_from_another_version_of_the_harness_are_not_shared(project, backend):
    doubling_study(project, backend)
    with slots_of(project) as slots:
        old = slots.measure(0)
        project.edit("harness.py", "np.loadtxt", "5 * np.loadtxt")
        new = slots.measure(0, bench=1)
        assert (new.status, new.read["harness.py"]) == ("wrong", slots.digests("harness.py")["harness.py"])
        warm = slots.measure(1)
        assert (warm.status, warm.read) == ("ok", old.read)


COMPILES = """
import pathlib
import helper

def compile(params, workload, directory):
    return {"size": helper.SIZE * int(pathlib.Path("scale.txt").read_text())}
"""


def test_a_warm_compile_worker_builds_from_the_files_as_they_are(project):
    python_study(project, COMPILES, EXPECTS_ONE, options='inputs = ["kernel.py"]')
    project.write("helper.py", "SIZE = 1\n")
    project.write("scale.txt", "1")
    with slots_of(project) as slots:
        for name, text, size in [("scale.txt", "2", 2), ("helper.py", "SIZE = 3\n", 6), ("scale.txt", "5", 15)]:
            project.write(name, text)
            built = slots.build(0)
            assert (built.metrics, built.cached) == ({"size": size}, False)
            assert slots.digests("kernel.py", "helper.py", "scale.txt").items() <= slots.build(0).read.items()


def test_a_saved_typo_fails_builds_and_not_the_run(project):
    python_study(project, COMPILES, EXPECTS_ONE, options="")
    project.write("helper.py", "SIZE = 1\n")
    project.write("scale.txt", "1")
    with slots_of(project) as slots:
        assert slots.build(0).status == "ok"
        project.write("helper.py", "SIZE = = 2\n")
        for failed in (slots.build(0), slots.build(1)):
            assert failed.status == "compile_error" and "SyntaxError" in failed.summary
        assert slots.digests("helper.py").items() <= failed.read.items()
        project.write("helper.py", "SIZE = 2\n")
        assert slots.build(0).metrics == {"size": 2}
