"""Runs that share a device, and hosts that share a run's folder but not their locks."""

import contextlib
import json
import shutil
import signal

import pytest

from tests.kernels import command_study, gate, reports
from tests.support import wait_until
from tuitune.store.run_directory import RunDirectory

TIMED = reports("time_s", "{X}")
ANOTHER_HOST = """
import fcntl, os, platform, time
lock, now = fcntl.flock, time.time
fcntl.flock = lambda fd, how: None if os.readlink(f"/proc/self/fd/{fd}").endswith("runner.lock") else lock(fd, how)
platform.node = lambda: "elsewhere"
time.time = lambda: now() + float(os.environ["AHEAD_S"])
"""


@contextlib.contextmanager
def on_another_host(project, ahead_s=0):
    """With its own name, locks and clock."""
    (folder := project.root / "host").mkdir(exist_ok=True)
    (folder / "sitecustomize.py").write_text(ANOTHER_HOST)
    ours = project.env
    project.env = ours | {"PYTHONPATH": str(folder), "AHEAD_S": str(ahead_s), "TUITUNE_LOCK_DIR": str(folder)}
    yield
    project.env = ours


def start_held(project):
    command_study(project, f"touch {{study_dir}}/timing; {gate('go')}; {TIMED}")
    runner = project.start("run", project.study, "--out", project.out)
    wait_until((project.folder / "timing").exists)
    return runner


def state_of(project, path):
    return json.loads(project.tuitune("export", path, "--format", "json").stdout)["run"]["state"]


def notices_of(project, path):
    return str(project.export(path)["run"]["notices"]) if project.candidates(path) else ""


@pytest.mark.parametrize("ahead_s", [0, -86400, 3600])
def test_another_host_sees_a_live_run_as_live_and_can_stop_it(project, ahead_s):
    runner = start_held(project)
    with on_another_host(project, ahead_s):
        assert state_of(project, project.out) == "running"
        assert " running 0:" in project.start("show", project.out).communicate()[0].partition("\n")[0]
        assert "already has a runner" in project.tuitune("resume", project.out, status=2).stderr
        project.tuitune("rerun", project.out, "--filter", "X=1", "--detach")
        assert "Stopped" in project.tuitune("stop", project.out).stdout
    assert runner.wait() == 130
    assert {event.get("runner_pid") for event in project.events("state_changed")} == {runner.pid, None}


def test_a_copy_is_not_live_and_neither_is_a_run_that_was_killed_here(project):
    runner = start_held(project)
    copy = shutil.copytree(project.out, project.root / "copy")
    assert not RunDirectory(copy).lock.is_held()
    with on_another_host(project, 3600):
        assert state_of(project, copy) == "interrupted"
    runner.kill()
    runner.wait()
    assert not RunDirectory(project.out).lock.is_held()


def test_a_runner_that_wakes_to_find_another_has_taken_over_writes_nothing_more(project):
    runner = start_held(project)
    runner.send_signal(signal.SIGSTOP)
    project.write("go", "")
    with on_another_host(project):
        project.tuitune("resume", project.out)
    journal = (project.out / "events.jsonl").read_bytes()
    runner.send_signal(signal.SIGCONT)
    assert "another runner has taken over" in runner.communicate()[1]
    assert (project.out / "events.jsonl").read_bytes() == journal
    assert project.statuses() == {"ok": 3}


def test_a_run_says_that_the_one_with_its_device_is_suspended(project):
    first = start_held(project)
    second = project.start("run", project.study, "--out", other := project.root / "other")
    assert any("is using" in line for line in second.stderr)
    first.send_signal(signal.SIGSTOP)
    assert any("while it is suspended" in line for line in second.stderr)
    check = project.start("check", project.study)
    assert any("while it is suspended" in line for line in check.stderr)
    first.send_signal(signal.SIGCONT)
    wait_until(lambda: "is using" in notices_of(project, other))
    project.write("go", "")
    assert (first.wait(), second.wait(), check.wait()) == (0, 0, 0)


def test_stop_says_that_the_runner_is_suspended(project):
    runner = start_held(project)
    runner.send_signal(signal.SIGSTOP)
    stopping = project.start("stop", project.out)
    assert any(f"pid {runner.pid}" in line and "suspended" in line for line in stopping.stderr)
    runner.send_signal(signal.SIGCONT)
    assert (runner.wait(), stopping.wait()) == (130, 0)


def test_runs_go_on_past_one_that_was_suspended_while_it_waited(project):
    first = start_held(project)
    waiter = project.start("run", project.study, "--out", project.root / "waiter")
    wait_until(lambda: "Waiting" in notices_of(project, project.root / "waiter"))
    waiter.send_signal(signal.SIGSTOP)
    project.write("go", "")
    project.tuitune("run", project.study, "--out", project.root / "third")
    assert first.wait() == 0
    waiter.send_signal(signal.SIGCONT)
    assert waiter.wait() == 0
