import json
import shlex
import subprocess

import pytest

from tests.kernels import NO_FINALS, command_study, reports


def test_each_format_gives_a_compiler_what_the_candidate_got(project):
    space = 'X = [3, 2]\nFAST = [true]\nTYPE = ["unsigned char"]'
    command_study(project, reports("time_s", "{X}"), space)
    project.run()
    flags, header, printed = (
        project.tuitune("best", project.out, "--format", name) for name in ("flags", "header", "json")
    )
    assert json.loads(printed.stdout) == {"X": 2, "FAST": True, "TYPE": "unsigned char"}
    assert "unconfirmed: #1" in printed.stderr
    assert "nothing compared its outputs" in printed.stderr
    source = project.write("kernel.c", '_Static_assert(X == 2 && FAST == 1 && (TYPE)257 == 1, "");')
    for words in (shlex.split(flags.stdout), ["-include", project.write("tuned.h", header.stdout)]):
        subprocess.run(["cc", "-fsyntax-only", "-Werror", *words, source], check=True)


def test_of_several_workloads_one_is_named_or_all(project):
    measure = "test {N}{X} != 51 && " + reports("time_s", "$(( ({X} - {N}) * ({X} - {N}) + 1 ))")
    command_study(project, measure, "X = [1, 3, 5]", top="workloads = [{ N = 1 }, { N = 5 }]")
    project.run()
    unnamed = project.tuitune("best", project.out, status=2)
    assert (unnamed.stdout, "--workload N=5\n" in unnamed.stderr) == ("", True)
    first = project.tuitune("best", project.out, "--workload", "N=1")
    assert first.stdout == "-DX=1\n"
    assert "fail as #3 (run_error) on N=5" in first.stderr
    assert project.tuitune("best", project.out, "--across-workloads").stdout == "-DX=3\n"


@pytest.mark.parametrize(
    ("measure", "extra", "status"),
    [("false", NO_FINALS, 1), (reports("other", "1"), '[select]\nobjective = "cost"\nstrict = true', 3)],
)
def test_without_a_best_nothing_is_printed_and_the_status_is_the_runs(project, measure, extra, status):
    command_study(project, measure, "X = [1]", extra=extra)
    project.run(status=status)
    assert project.tuitune("best", project.out, status=status).stdout == ""


def test_another_tools_text_stays_text(project):
    table = project.write("results.csv", "ORDER,time_us\n$(touch made); */ x,1\nijk,2\n")
    flags = project.tuitune("best", table).stdout
    echoed = subprocess.run(f"echo {flags}", shell=True, cwd=project.root, capture_output=True, text=True)
    assert echoed.stdout == "-DORDER=$(touch made); */ x\n"
    table = project.write("results.csv", "block size,time_us\n8,1\n16,2\n")
    assert "--format json" in project.tuitune("best", table, "--format", "header", status=2).stderr
