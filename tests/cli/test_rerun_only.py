"""`rerun --only`, which answers for its own rows, and what the other commands then say."""

import tuitune
from tests.kernels import command_study, reports


def test_an_edit_is_tried_on_some_rows_and_no_best_is_named_until_the_rest_are_measured(project):
    def fail(values):
        project.write("bench.sh", f"case $1 in {values}) echo error: no >&2; exit 1;; esac; {reports('time_s', '$1')}")

    def rerun(*options, status):
        return project.tuitune("rerun", project.out, *options, status=status).stdout

    command_study(project, "sh {study_dir}/bench.sh {X}", "X = [1, 2, 3, 4]")
    fail("1|2")
    project.run()
    fail("2|4")
    said = rerun("--only", status=1)
    assert "Of 2 candidates asked for, 1 passed and 1 failed" in said and "1 × run_error: error: no" in said
    assert "1 fixed, 1 still failing, 0 newly failing" in said and "2 candidates left to measure" in said
    assert project.tuitune("best", project.out, status=3).stdout == ""
    fail("4")
    assert "3 candidates left to measure" in rerun("--only", status=0)
    run = tuitune.open_run(project.out).rerun("X=1", only=True).wait()
    assert ([each.id for each in run.candidates("stale")], run.verdicts()[0].best) == ([2, 3], None)
    assert "2 fixed, 0 still failing, 1 newly failing" in rerun(status=0)
    assert (project.verdict()["best"], run.refresh().candidates("is:newly-failing")[0].id) == (0, 3)
