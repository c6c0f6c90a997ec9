"""Commands of several lines, `prepare` and `wrong_pattern`, through real runs."""

import pytest

from tests.kernels import NO_FINALS, command_study, reports
from tuitune.workers.child.tools import run_script

TIME = reports("time_s", "{X}")


def statuses(project):
    return [row["status"] for row in project.candidates()]


def test_a_failing_line_fails_each_kind_of_command(project):
    lines = "[ {{X}} = 9 ] && exit 1\nsh -c 'exit $0' $(( {{X}} == 4 ? 77 : 0 ))\ntest {{X}} != {}\nfalse | cat\n{}"
    extra = f"prepare = '''{lines.format(2, 'true')}'''\n{NO_FINALS}finalize = 'false; true'\n"
    compile = lines.format(1, "echo {X} > {artifact}")
    command_study(project, lines.format(3, TIME), "X = [1, 2, 3, 4, 5]", compile, extra)
    assert "finalize failed" in project.run(status=1).stderr
    assert statuses(project) == ["compile_error", "run_error", "run_error", "skipped", "ok"]
    assert project.by("X")[2]["error"]["summary"].startswith("In prepare")
    assert "|| true" in project.by("X")[3]["error"]["trace"]


@pytest.mark.parametrize(
    ("script", "printed"),
    [
        ("false && echo made\necho on", None),
        ("cd absent &&\n  true # and then\necho on", None),
        ("true && sh -c 'exit 1' 2>&1 && \\\n true; echo on", None),
        ("(echo 1; exit 1) | tail -1; echo on", None),
        ("t=$(sh -c 'echo t 1; exit 1' | grep t | awk '{print $2}'); echo on", None),
        ("true && echo 'a && b; c' \"$(true && echo d; echo e)\"\necho on", "a && b; c d\ne\non"),
        ('true && echo "$(echo "a; b")"', "a; b"),
        ("[ 1 = 2 ] && echo no\ntrue && grep -q x /dev/null && echo no\nfalse && exit 77\necho on", "on"),
        ("false && echo no || echo or; false && x=1; false && true &\necho on", "or\non"),
        ("if false && true\nthen echo no; fi\ncat <<E\na && b\nE", "a && b"),
        ("yes | head -1 | tail -1", "y"),
        ("yes | sed 1q; yes | grep -m1 y; yes | awk '{exit}'", "y\ny"),
        ("grep x /dev/null | cut -f1; echo on", "on"),
    ],
)
def test_a_failure_before_a_pipe_or_an_and_is_not_hidden_and_a_condition_is_no_failure(tmp_path, script, printed):
    finished = run_script(script, tmp_path)
    assert (finished.stdout.strip() if finished.status == 0 else None) == printed


def test_a_silent_command_fails_even_beside_one_that_reported_a_wrong_answer(project):
    command_study(project, """if [ {X} = 2 ]; then echo '{"time_s": 1, "correct": false}'; fi""", "X = [1, 2]")
    project.run(status=1)
    assert statuses(project) == ["run_error", "wrong"]


def test_prepare_runs_before_each_run_and_outside_the_wall_clock(project):
    extra = f'prepare = "sleep 0.5; touch fresh"\n[benchmark]\niterations = 3\nwarmup = 0\n{NO_FINALS}'
    command_study(project, "rm fresh", "X = [1]", extra=extra)
    project.run()
    assert project.candidates()[0]["time_s"] < 0.5


@pytest.mark.parametrize("copy", ["cp {study_dir}/seed {study_dir}/work", "cat {study_dir}/seed > {study_dir}/work"])
def test_what_prepare_reads_is_an_input_and_what_it_writes_outdates_nothing(project, copy):
    command_study(project, reports("time_s", "$(cat {study_dir}/work)"), extra=f'prepare = "{copy}"\n{NO_FINALS}')
    project.write("seed", "1")
    project.run()
    attempts = [row["attempt"] for row in project.candidates()]
    project.tuitune("resume", project.out)
    assert [row["attempt"] for row in project.candidates()] == attempts
    project.write("work", "7")
    project.tuitune("resume", project.out)
    assert [row["time_s"] for row in project.candidates()] == [1, 1, 1]
    project.write("seed", "2")
    project.tuitune("resume", project.out)
    assert [row["time_s"] for row in project.candidates()] == [2, 2, 2]


def test_candidates_that_differ_only_in_prepare_are_no_duplicates(project):
    extra = f'prepare = "echo {{X}} > size"\n{NO_FINALS}'
    command_study(project, reports("time_s", "$(cat size)"), compile="echo same > {artifact}", extra=extra)
    project.run()
    assert [row["time_s"] for row in project.candidates()] == [1, 2, 3]


def test_wrong_pattern_is_heard_in_any_run_of_the_wall_clock(project):
    measure = "if [ {X} = 1 ] && [ -e ran.log ]; then echo 'FAILED: 3 differ' >&2; fi; touch ran.log"
    command_study(project, measure, "X = [1, 2]", extra=f"wrong_pattern = '^FAILED'\n{NO_FINALS}")
    project.run()
    assert [(row["status"], row["checked"]) for row in project.candidates()] == [("wrong", True), ("ok", True)]
    for pattern in ("(", "FAILED|"):
        command_study(project, measure, extra=f"wrong_pattern = '{pattern}'\n")
        assert "command.wrong_pattern" in project.tuitune("check", project.study, status=2).stderr
