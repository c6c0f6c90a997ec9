"""Where a kernel crashed or hung, with no -g in its study."""

import shutil
import subprocess

import pytest

from tests.failures.studies import faulty_study, marks
from tests.kernels import DOUBLING_HARNESS
from tests.support import NO_FINALS
from tuitune.analysis.failures import failure_groups
from tuitune.backends.c.code_sections import Twin, code_of
from tuitune.report.wording import gist
from tuitune.sources.opening import read_table
from tuitune.workers.child.native.machine_code import runs_here

native = pytest.mark.skipif(not runs_here(), reason="needs Linux on x86-64")


@native
def test_each_kind_of_crash_has_its_line_and_its_own_group(project):
    faulty_study(project, [*range(12), 13], flags=["-O3", "-fopenmp"])
    project.run()
    # Either of two tail calls could be that of the last case.
    assert marks(project) == {case: case for case in range(1, 12)} | {13: None}
    rows = project.by("CASE")
    said = {case: row["error"]["summary"] for case, row in rows.items() if case}
    assert said[1] == "Killed by SIGSEGV at poke.h:2 during the first call"
    assert "#0 poke at inner/poke.h:2\n  #1 twice at kernel.c:20\n" in rows[1]["error"]["trace"]
    assert gist(said[3]) == "kernel.c:11 stack overflow"
    assert gist(said[4]) == "kernel.c:26 Assertion `big < 32' failed."
    assert said[7].endswith("wrote out of bounds, before the start of 'out'")
    assert said[8].startswith("Killed by SIGFPE at kernel.c:37 ") and "first call" not in said[8]
    assert said[9] == "Timed out after 3 s during the first call"
    assert "ended in a tail call" in rows[13]["error"]["trace"]
    assert rows[11]["duplicate_of"] == rows[10]["id"] or rows[10]["duplicate_of"] == rows[11]["id"]
    assert len(failure_groups(read_table(project.out))) == 12
    assert {event["id"] for event in project.events("started") if event.get("purpose") == "locate"} == {*range(1, 13)}


@native
def test_stripped_cxx_from_clang_and_an_edit_that_only_moves_the_lines(project):
    faulty_study(project, [1, 6], "clang++", ["-O3", "-fopenmp", "-s", "-fomit-frame-pointer"])
    project.run(status=1)
    assert marks(project) == {1: 1, 6: 6}
    project.edit("inner/poke.h", "static", "\n\nstatic")
    project.tuitune("resume", project.out, status=1)
    assert marks(project) == {1: 1, 6: 6}
    assert "poke.h:4" in project.by("CASE")[1]["error"]["summary"]
    assert sum(event["lane"] == "benchmark" for event in project.events("started")) == 2


@native
def test_without_a_symboliser_the_row_says_what_to_install(project, tmp_path):
    (tools := tmp_path / "tools").mkdir()
    for name in ("gcc", "as", "ld"):
        (tools / name).symlink_to(shutil.which(name))
    project.env["PATH"] = str(tools)
    faulty_study(project, [1])
    project.run(status=1)
    error = project.by("CASE")[1]["error"]
    assert error["summary"] == "Killed by SIGSEGV during the first call"
    assert "install addr2line (binutils) or llvm-symbolizer" in error["trace"]


@native
def test_an_address_is_found_only_in_a_function_that_is_the_same_in_both_builds(tmp_path):
    source = """
        int total, other;
        void changed(int *p) { for (int i = 0; i < 4 * STEPS; i++) total += p[i] * STEPS; }
        void same(int *p) { total = p[1] * 77 + p[2]; other = p[3] * 78; }
    """
    for steps in (1, 9):
        command = ["gcc", "-O3", "-shared", "-fPIC", f"-DSTEPS={steps}", "-xc", "-", "-o", tmp_path / str(steps)]
        subprocess.run(command, input=source, text=True, check=True)

    def address(steps, function):
        listed = subprocess.run(["nm", tmp_path / str(steps)], capture_output=True, text=True).stdout.split()
        return int(listed[listed.index(function) - 2], 16)

    twin, section = Twin(tmp_path / "1", tmp_path / "9"), code_of(tmp_path / "1")[0]
    found = {
        name: twin.address_of(address(1, name) + 3 + section.offset - section.address) for name in ("same", "changed")
    }
    assert address(1, "same") != address(9, "same")
    assert found == {"same": address(9, "same") + 3, "changed": None}


def test_a_python_kernel_that_crashes_or_hangs_has_its_line(project):
    project.write("harness.py", DOUBLING_HARNESS)
    project.write(
        "kernel.py",
        """\
        import ctypes, time
        def inner(case):
            if case == 1:
                ctypes.string_at(0)  # // 1
            time.sleep(600)  # // 2
        def twice(out, x, CASE):
            inner(CASE)
        """,
    )
    project.write(
        "study.toml",
        'backend = "python"\nharness = "harness.py"\nspace = { CASE = [1, 2] }\nbenchmark = { timeout_s = 2 }\n'
        f'python = {{ source = "kernel.py", function = "twice" }}\n{NO_FINALS}',
    )
    project.run(status=1)
    assert marks(project) == {1: 1, 2: 2}
    error = project.by("CASE")[1]["error"]
    assert error["summary"] == "Killed by SIGSEGV at kernel.py:4 during the first call"
    assert "measure.py" not in error["trace"]
