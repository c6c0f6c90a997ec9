"""Streams, folders and locales that are not as a command would like them."""

import functools
import os
import resource
import shutil
from pathlib import Path

import pexpect
import pytest

from tests.kernels import command_study, reports
from tests.support import REPOSITORY, TUITUNE
from tuitune.cli.output import command_for

SAMPLE = REPOSITORY / "sample_runs/demo"


def into_a_closed_pipe():
    reading, writing = os.pipe()
    os.close(reading)
    os.dup2(writing, 1)


def test_a_closed_pipe_is_no_error_and_hides_no_failure(project):
    assert project.tuitune("export", SAMPLE, preexec_fn=into_a_closed_pipe).stderr == ""
    command_study(project, "false", "X = [1]")
    assert project.tuitune("check", project.study, status=1, preexec_fn=into_a_closed_pipe).stderr == ""


def test_a_run_needs_none_of_its_streams(project):
    command_study(project, reports("time_s", "{X}"))
    project.tuitune("run", project.study, "--out", project.out, preexec_fn=functools.partial(os.closerange, 0, 3))
    assert project.statuses() == {"ok": 3}


@pytest.mark.skipif(not os.access("/dev/full", os.W_OK), reason="needs /dev/full")
def test_a_full_stdout_is_named(project):
    ended = project.tuitune("show", SAMPLE, status=1, preexec_fn=lambda: os.dup2(os.open("/dev/full", os.O_WRONLY), 1))
    assert ended.stderr == "tuitune: cannot write to standard output: No space left on device\n"


@pytest.mark.parametrize("words", [("init", "demo"), ("demo", "--out")])
def test_a_copy_of_an_example_that_could_not_finish_leaves_nothing_in_the_way(project, words):
    def with_small_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    project.env["PYTHONDONTWRITEBYTECODE"] = "1"
    assert "cannot write in" in project.tuitune(*words, "study", status=2, preexec_fn=with_small_files).stderr
    assert not list(project.folder.iterdir())


def test_a_deleted_working_folder_is_named(project):
    ended = project.tuitune("demo", status=2, preexec_fn=functools.partial(shutil.rmtree, project.root))
    assert "current folder has been deleted" in ended.stderr


def test_units_survive_an_ascii_locale(project):
    project.env |= {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert " µs" in project.tuitune("show", SAMPLE).stdout


@pytest.mark.parametrize(("term", "flags", "in_place"), [("dumb", [], False), ("xterm", ["--headless"], True)])
def test_progress_is_rewritten_in_place_only_where_the_terminal_can(project, term, flags, in_place):
    command_study(project, "sleep 0.3; " + reports("time_s", "{X}"), "X = [1]")
    words = [*TUITUNE[1:], "run", "study", *flags]
    environment = os.environ | project.env | {"TERM": term}
    with pexpect.spawn(TUITUNE[0], words, cwd=project.root, env=environment, timeout=90, encoding="utf-8") as terminal:
        said = terminal.read()
    assert "/1 ended" in said
    assert "Look closer with" in said
    assert ("\x1b" in said) == in_place


@pytest.mark.parametrize(
    ("path", "words", "command"),
    [
        ("demo", [], "tuitune ./demo"),
        ("-x", ["resume"], "tuitune resume ./-x"),
        ("my run", ["best"], "tuitune best 'my run'"),
    ],
)
def test_a_printed_command_can_be_pasted(path, words, command):
    assert command_for(Path(path), *words) == command
