"""The finals and `finalize` use the binary that the sweep checked, whatever happens to the source or the folder."""

import shutil

import pytest

from tests.kernels import c_study, command_study, reports
from tests.support import NO_FINALS, QUICK, wait_until

# No two builds are the same, and a measurement notes which one it got.
BUILD = "echo {X} $$ > {artifact}"
MEASURE = "cat {artifact} >> {study_dir}/measured; " + reports("time_s", "{X}")
SHIP = "[select]\nfinalize = 'cp {artifact} {study_dir}/shipped'\n"


def lines(project, name):
    return (project.folder / name).read_text().splitlines()


def test_each_candidate_is_built_once_and_that_build_is_shipped(project):
    command_study(project, MEASURE, compile=BUILD, extra=SHIP)
    project.run()
    assert len(set(lines(project, "measured"))) == 3 < len(lines(project, "measured"))
    assert lines(project, "shipped")[0] in lines(project, "measured")


@pytest.mark.parametrize("harm", ["removed", "replaced"])
def test_a_binary_that_is_harmed_is_built_and_checked_again_before_it_is_shipped(project, harm):
    command_study(project, MEASURE, compile=BUILD, extra=NO_FINALS)
    project.run()
    if harm == "removed":
        shutil.rmtree(project.out / "candidates")
    else:
        (project.out / "candidates/0-1/artifact").write_text("another's\n")
    project.write("measured", "")
    command_study(project, MEASURE, compile=BUILD, extra=f"{SHIP}finalists = 0\n")
    project.tuitune("resume", project.out)
    assert lines(project, "shipped") == lines(project, "measured")


def test_a_benchmark_may_write_to_what_lies_beside_its_artifact(project):
    command_study(project, f"echo >> notes; {MEASURE}", compile=f"touch notes; {BUILD}", extra=SHIP)
    project.run()
    assert lines(project, "shipped")[0] in lines(project, "measured")


def test_one_that_changes_its_artifact_ships_nothing(project):
    command_study(project, f"echo >> {{artifact}}; {MEASURE}", compile=BUILD, extra=SHIP)
    assert "must leave its {artifact}" in project.run(status=1).stderr
    assert not (project.folder / "shipped").exists()
    project.tuitune("best", project.out, status=3)


def test_a_harness_with_a_typo_is_refused_and_the_sweep_goes_on(project):
    wait = 'while (access("go", F_OK)) usleep(1000);'
    c_study(project, ["", wait, ""], QUICK + NO_FINALS + "[compile]\njobs = 1\n", "#include <unistd.h>")
    project.run("--detach")
    wait_until(lambda: project.statuses()["ok"])
    project.edit("harness.py", "def reference", "deff reference")
    project.tuitune("rerun", project.out, "--filter", "CASE=0", "--detach")
    wait_until(lambda: "harness.py cannot be imported" in str(project.export()["run"]["notices"]))
    project.edit("harness.py", "deff reference", "def reference")
    project.write("go", "")
    project.wait()
    assert project.statuses() == {"ok": 3}
    assert "harness.py" not in str(project.export()["run"]["notices"])


def test_undoing_an_edit_builds_again_what_was_built_outside_the_folder(project):
    project.write("source", "first\n")
    build = "cp {study_dir}/source {study_dir}/built-{X}; touch {artifact}"
    ship = "[select]\nfinalize = 'cp {study_dir}/built-{X} {study_dir}/shipped'\n"
    command_study(project, reports("time_s", "{X}"), compile=build, extra=ship, inputs=["source"])
    project.run()
    for source in ("second", "first"):
        project.write("source", f"{source}\n")
        project.tuitune("resume", project.out)
        assert lines(project, "shipped") == [source]
