"""A time of day that is set, and a terminal that goes."""

import fcntl
import os
import signal
import subprocess
import termios
import time

import pytest

from tests.kernels import command_study, reports
from tests.support import TUITUNE
from tuitune.engine.local.proof import FileProof
from tuitune.model import commands
from tuitune.model.events import StateChanged
from tuitune.model.facts import Facts
from tuitune.model.inputs import CHANGED
from tuitune.store.inbox import Inbox


def set_back_an_hour(monkeypatch):
    """For this process alone."""
    time_ns = time.time_ns
    monkeypatch.setattr(time, "time_ns", lambda: time_ns() - 3600 * 10**9)


def test_commands_keep_their_order_when_the_time_is_set_back(tmp_path, monkeypatch):
    inbox = Inbox(tmp_path)
    inbox.put(commands.Pause())
    set_back_an_hour(monkeypatch)
    inbox.put(commands.Resume())
    assert list(inbox.take()) == [commands.Pause(), commands.Resume()]


def test_an_input_does_not_seem_to_keep_changing_when_the_time_is_set_back(tmp_path, monkeypatch):
    (tmp_path / "input").write_text("the same")
    proof = FileProof()
    proof.digests(["input"], str(tmp_path), time.time_ns())
    set_back_an_hour(monkeypatch)
    tries = [proof.digests(["input"], str(tmp_path), time.time_ns())["input"] for _ in range(2)]
    assert tries[-1] != CHANGED


def test_a_killed_runner_whose_clock_was_behind_the_last_ones_adds_only_its_own_time():
    facts = Facts()
    for state, at, pid in (
        ("running", 5000, 1),
        ("interrupted", 5010, None),
        ("running", 1000, 2),
        ("running", 1100, 3),
    ):
        facts.change_state(StateChanged(state, at, pid))
    assert facts.elapsed_s(1105) == 15


@pytest.mark.parametrize("controls", [True, False])
def test_a_dashboard_that_gets_no_signal_ends_with_its_terminal(project, controls):
    def take_terminal():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        if controls:
            fcntl.ioctl(0, termios.TIOCSCTTY, 0)

    command_study(project, reports("time_s", "{TILE}"), "TILE = [1]")
    project.run()
    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, (30, 100))
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    env = os.environ | project.env | {"TERM": "xterm-256color"}
    viewer = subprocess.Popen(
        [*TUITUNE, project.out], env=env, start_new_session=True, preexec_fn=take_terminal, **streams
    )
    os.close(theirs)
    screen = b""
    while b"TILE" not in screen:
        screen += os.read(ours, 1 << 16)
    os.close(ours)
    assert viewer.wait(90) == 130
