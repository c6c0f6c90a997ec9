"""Re-running a row under the sanitizers, with no set-up."""

import pytest

from tests.failures.studies import faulty_study, marks
from tests.kernels import c_study, command_study, reports
from tests.support import NO_FINALS, QUICK
from tests.ui.driving import dashboard
from tuitune.workers.child.native.machine_code import runs_here

native = pytest.mark.skipif(not runs_here(), reason="needs Linux on x86-64")


def sanitize(project, which, status):
    arguments = "--only", "--sanitize", "--headless", "--filter", which
    return project.tuitune("rerun", project.out, *arguments, status=status).stdout


@native
@pytest.mark.parametrize("compiler", ["gcc", "clang++"])
def test_they_find_the_lines_that_a_crash_does_not_give(project, compiler):
    faulty_study(project, [4, 12], compiler)
    project.run(status=1)
    before = project.by("CASE")[12]["error"]["summary"]
    assert "past the end of 'out'" in before and marks(project) == {4: 4, 12: None}
    said, source = sanitize(project, "failed", 1), "kernel.c" if compiler == "gcc" else "kernel.cpp"
    assert f"Sanitizers: found at {source}:26: SIGABRT (#0)" in said
    assert f"Sanitizers: found at {source}:47: a write of 4 bytes past the end of 'out' (#1)" in said
    error = project.by("CASE")[12]["error"]
    assert marks(project) == {4: 4, 12: 12} and error["summary"] == before
    assert "ffi_" not in error["trace"] and "Shadow bytes" not in error["trace"]
    project.tuitune("rerun", project.out, "--headless", status=1)
    assert "Sanitizers" not in project.by("CASE")[12]["error"]["trace"]


async def test_the_key_shows_a_finding_in_a_row_that_passed_and_keeps_its_binary(project):
    c_study(project, ["{ volatile int most = 2147483647; most = most + 1; }", ""])
    project.run()
    async with dashboard(project.out, size=(80, 24)) as viewer:
        await viewer.type("/CASE=0")
        await viewer.press("enter", "z")
        await viewer.sees("Sanitizers: found at kernel.c:6: signed integer overflow", "attempt 2 · ok", "finished")
        await viewer.press("escape", "/", *"CASE=1", "enter", "enter", "z")
        await viewer.sees("Sanitizers: no findings.", "finished")
    project.wait()
    assert len({event["bundle"] for event in project.events("ended") if event["id"] == 0}) == 1


def test_without_the_runtime_the_report_says_what_to_install(project):
    script = 'case "$*" in *-fsanitize*) echo "ld: cannot find -lasan" >&2; exit 1;; esac; exec gcc "$@"'
    (compiler := project.write("bare-gcc", f"#!/bin/sh\n{script}\n")).chmod(0o755)
    c_study(project, [""], extra=f'compiler = "{compiler}"\n{QUICK}{NO_FINALS}')
    project.run()
    assert "Sanitizers: not run: install the compiler's libasan" in sanitize(project, "#0", 0)


def test_another_back_end_refuses_and_runs_nothing(project):
    command_study(project, reports("time_s", 1), "X = [1]")
    project.run()
    refused = project.tuitune("rerun", project.out, "--sanitize", "--filter", "#0", status=2)
    assert "cannot build with the sanitizers" in refused.stderr and project.candidates()[0]["attempt"] == 1


@native
def test_a_secret_that_a_crashing_kernel_prints_stays_out_of_the_run(project):
    project.env["MY_API_TOKEN"] = secret = "opensesame-0123456789"
    crash = 'fprintf(stderr, "with %s\\n", getenv("MY_API_TOKEN")); *(volatile int *)0 = 1;'
    c_study(project, [crash], prelude="#include <stdio.h>\n#include <stdlib.h>")
    project.run(status=1)
    sanitize(project, "failed", 1)
    assert "with $MY_API_TOKEN" in project.candidates()[0]["error"]["trace"]
    assert not [path for path in project.out.rglob("*") if path.is_file() and secret.encode() in path.read_bytes()]
