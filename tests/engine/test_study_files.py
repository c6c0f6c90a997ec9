"""A run keeps every version of its study's files, and knows its own study from another."""

import shutil

import pytest

import tuitune
from tests.kernels import command_study, reports
from tuitune.sources.opening import open_source

SCRIPT = reports("time_s", "$1")


@pytest.fixture
def finished(project):
    """A run within its study's folder."""
    project.write("bench.sh", SCRIPT)
    command_study(project, "sh {study_dir}/bench.sh {X}", inputs=["bench.sh"])
    project.out = project.folder / "runs/one"
    project.run()
    return project


def times(project):
    return [row["time_s"] for row in project.candidates()]


def kept(project, pattern):
    return sorted(path.read_text() for path in (project.out / "versions").glob(pattern))


def move_run(project, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    project.out = shutil.move(project.out, target)


def test_each_version_is_kept_and_an_attempt_leads_to_its_own(finished):
    first_study = finished.study.read_text()
    finished.write("bench.sh", "exit 1")
    finished.edit("study.toml", "[1, 2, 3]", "[1, 2]")
    finished.tuitune("rerun", finished.out, status=1)
    assert kept(finished, "bench.*.sh") == sorted([SCRIPT, "exit 1"])
    assert kept(finished, "study.*.toml") == sorted([first_study, finished.study.read_text()])
    source = open_source(finished.out)
    scripts = [[path.read_text() for path in source.files_of(0, attempt) if path.suffix == ".sh"] for attempt in (1, 2)]
    assert scripts == [[SCRIPT], ["exit 1"]]


def test_a_study_that_lives_in_its_run_keeps_its_versions_too(finished):
    move_run(finished, finished.root / "away/one")
    (finished.out / "study/bench.sh").write_text("exit 1")
    finished.tuitune("resume", finished.out, status=1)
    assert kept(finished, "bench.*.sh") == sorted([SCRIPT, "exit 1"])


@pytest.mark.parametrize("differs_in", ["bench.sh", "study.toml"])
def test_a_run_that_is_filed_beside_another_study_keeps_its_own(finished, differs_in):
    other = shutil.copytree(finished.folder, finished.root / "other", ignore=shutil.ignore_patterns("runs"))
    (other / differs_in).write_text((other / differs_in).read_text().replace("$1", "9").replace("[1, 2, 3]", "[7]"))
    move_run(finished, other / "runs/one")
    assert "its own copy" in finished.tuitune("resume", finished.out).stderr
    assert (times(finished), (finished.out / "study/bench.sh").read_text()) == ([1, 2, 3], SCRIPT)


@pytest.mark.parametrize("how", ["renamed", "copied"])
def test_a_study_that_moves_with_its_run_is_still_its_own(finished, how):
    there = finished.root / "elsewhere"
    finished.folder = (
        shutil.move(finished.folder, there) if how == "renamed" else shutil.copytree(finished.folder, there)
    )
    finished.out = there / "runs/one"
    if how == "copied":
        finished.tuitune("resume", finished.out)
    finished.edit("bench.sh", "$1", "1$1")
    finished.tuitune("resume", finished.out)
    assert times(finished) == [11, 12, 13]


@pytest.mark.parametrize("name", ["bench.sh", "study.toml"])
def test_an_edit_to_the_copy_is_never_overwritten(finished, name):
    copy = finished.out / "study" / name
    copy.write_text(edited := copy.read_text() + "\n# an afternoon's work\n")
    finished.edit("bench.sh", "$1", "1$1")
    finished.edit("study.toml", "[1, 2, 3]", "[1, 2, 3, 4]")
    assert f"copy of {name} has an edit" in finished.tuitune("resume", finished.out).stderr
    assert (copy.read_text(), times(finished)) == (edited, [11, 12, 13, 14])


def test_the_copy_of_a_study_from_python_is_where_its_keys_are_edited(project):
    study = tuitune.Study(backend="command", space={"X": [1]}, options={"benchmark": reports("time_s", "{X}")})
    study.directory = str(project.folder)
    tuitune.run(study, project.out)
    copy = project.out / "study/study.toml"
    copy.write_text(copy.read_text().replace("    1,\n", "    1, 2,\n"))
    assert "warning" not in project.tuitune("resume", project.out).stderr
    assert times(project) == [1, 2]


def test_a_private_study_stays_private_and_no_digest_gives_a_variable_away(project):
    command_study(project, reports("time_s", "{X}"), extra='[benchmark]\nenv = { KEY = "1234" }\n')
    project.study.chmod(0o600)
    project.run()
    holders = [path for path in project.out.rglob("*") if path.is_file() and b'"1234"' in path.read_bytes()]
    assert {path.stat().st_mode & 0o777 for path in holders} == {0o600}
    settings = project.events("inputs_changed")[0]["settings"]
    project.env["XDG_STATE_HOME"], project.out = str(project.root / "another user"), project.root / "guess"
    project.run()
    assert project.events("inputs_changed")[0]["settings"]["benchmark"] != settings["benchmark"]
