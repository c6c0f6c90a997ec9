import json
import shlex
import subprocess

import pytest

import tuitune
from tests.kernels import NO_FINALS, command_study, gate, reports
from tests.support import wait_until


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
    assert "/* Unchecked" in header.stdout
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


def test_only_what_stands_is_printed_unless_the_leader_is_asked_for(project):
    def refusal():
        refused = project.tuitune("best", project.out, status=3)
        assert refused.stdout == ""
        return refused.stderr

    command_study(project, f"if [ {{X}} = 1 ]; then {gate('go')}; fi; " + reports("time_s", "{X}"), "X = [4, 1]")
    project.run("--detach")
    wait_until(lambda: project.statuses()["ok"])
    assert "still running" in refusal()
    project.tuitune("stop", project.out)
    assert "tuitune resume" in refusal()
    so_far = project.tuitune("best", project.out, "--so-far", "--format", "header").stdout
    assert "only the best so far" in so_far and so_far.endswith("#define X 4\n")
    assert (
        "**Not final:** the run is interrupted" in project.tuitune("export", project.out, "--format", "markdown").stdout
    )
    project.write("go", "")
    project.tuitune("resume", project.out)
    assert project.tuitune("best", project.out).stdout == "-DX=1\n"
    journal = project.out / "events.jsonl"
    journal.write_bytes(journal.read_bytes().replace(b'{"event":"started"', b"\0", 1))
    assert "damaged" in refusal()


def test_a_direction_is_known_or_asked_for(project):
    def study(select):
        tables = f'[roofline]\nflops = "1"\n[metrics]\ngflops = "1 / time_s"\n{NO_FINALS}{select}'
        command_study(project, reports("time_s", "{X}"), "X = [2, 1, 3]", extra=tables)

    study('objective = "gflops"')
    assert "select.direction" in project.run(status=2).stderr
    study('objective = "flops_per_s"')
    project.run()
    assert project.tuitune("best", project.out).stdout == "-DX=1\n"
    assert "select.objective" in project.tuitune("best", project.out, "--objective", "gflops:min", status=2).stderr


@pytest.mark.parametrize(("direction", "status"), [("", 3), ('direction = "min"', 0)])
def test_a_direction_that_format_1_guessed_names_no_best(project, direction, status):
    select = f'{NO_FINALS}objective = "score"\n'
    command_study(project, reports("score", "{X}"), extra=f'{select}direction = "min"')
    project.run()
    journal, copy = project.out / "events.jsonl", project.out / "study/study.toml"
    lines = [json.loads(line) for line in journal.read_text().splitlines()]
    journal.write_text("".join(json.dumps(line | {"study_keys": {}}) + "\n" for line in lines))
    copy.write_text(copy.read_text().replace('direction = "min"', direction))
    project.tuitune("best", project.out, status=status)


def test_an_edit_since_the_run_is_named_and_a_glob_of_two_runs_is_refused(project):
    command_study(project, reports("time_s", "{X}"), "X = [3, 2]")
    project.run()
    assert "changed" not in project.tuitune("best", project.out).stderr
    project.edit("study.toml", "[3, 2]", "[3, 2, 1]")
    assert "/* study.toml changed after this run" in project.tuitune("best", project.out, "--format", "header").stdout
    refusal = project.tuitune("best", project.out, project.root / "other", status=2)
    assert (refusal.stdout, "takes one run, and was given 2" in refusal.stderr) == ("", True)


def test_an_edit_since_the_run_is_named_by_the_rule_the_gate_and_the_api(project):
    command_study(project, reports("time_s", "{X}"), "X = [3, 2]", top="workloads = [{ N = 1 }, { N = 2 }]")
    project.run()
    project.edit("study.toml", "[3, 2]", "[3, 2, 1]")
    said, run = "study.toml changed after this run", tuitune.open_run(project.out)
    assert said in project.tuitune("dispatch", project.out, "--format", "c").stdout
    assert said in project.tuitune("compare", project.out, project.out, "--fail-over", "50").stderr
    assert said in run.dispatch(1).export("python")
    with pytest.warns(UserWarning, match=said):
        assert run.best(N=1) == {"X": 2}


def test_a_header_says_that_no_parameter_reached_the_compiler(project):
    project.write("harness.py", "def arguments(workload, rng):\n    return {'x': 1}\n")
    project.write("kernel.c", "int kernel(int x) { return x; }\n")
    tables = f'[space]\nMISSPELT = [1, 2]\n[c]\nsource = "kernel.c"\nfunction = "kernel"\n{NO_FINALS}'
    project.write("study.toml", f'backend = "c"\nharness = "harness.py"\n{tables}')
    project.run()
    header = project.tuitune("best", project.out, "--format", "header").stdout
    assert "/* Every candidate built the same binary" in header


def test_a_readers_warning_comes_with_the_best(project):
    rows = "command,mean,stddev,user,system\nworks,1,0,1,0\nfails,0.001,0,0,0\n"
    assert "has no exit codes" in project.tuitune("best", project.write("hyperfine.csv", rows)).stderr
