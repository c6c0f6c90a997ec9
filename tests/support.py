"""Running the real command on studies that a test writes."""

import collections
import contextlib
import io
import json
import os
import subprocess
import sys
import textwrap
import time
import uuid
from pathlib import Path

import psutil
import pytest

from tuitune.engine import launch
from tuitune.query import filters
from tuitune.report.exporting import write_export
from tuitune.sources.opening import open_source
from tuitune.store.run_directory import RunDirectory, is_run

REPOSITORY = Path(__file__).parents[1]
SHARED = REPOSITORY.parent / "shared"
TUITUNE = [sys.executable, "-m", "tuitune"]
QUICK = "[benchmark]\nwarmup = 0\niterations = 3\n"
NO_FINALS = "[select]\nfinalists = 0\n"


def shared(relative):
    if not (path := SHARED / relative).exists():
        pytest.skip(f"needs ../shared/{relative}")
    return path


def wait_until(condition, timeout_s=90):
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return value


def having(processes, **wanted):
    """Those with such a `name` or `status`. Any of them may end while it is asked."""
    found = []
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            if process.as_dict(list(wanted)) == wanted:
                found.append(process)
    return found


class Project:
    def __init__(self, root):
        self.root = root
        self.folder = root / "study"
        self.study = self.folder / "study.toml"
        self.out = root / "run"
        self.folder.mkdir(parents=True)
        # Every process that the test starts inherits it, however it detaches itself.
        self._mark = uuid.uuid4().hex
        self.env = {"TUITUNE_TEST_MARK": self._mark}
        self._started = []

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))
        return path

    def edit(self, name, old, new):
        text = (self.folder / name).read_text()
        assert old in text
        (self.folder / name).write_text(text.replace(old, new))

    def start(self, *arguments, **options):
        process = subprocess.Popen(
            [*TUITUNE, *map(str, arguments)],
            cwd=self.root,
            env=os.environ | self.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            **options,
        )
        self._started.append(process)
        return process

    def tuitune(self, *arguments, status=0, **options):
        process = self.start(*arguments, **options)
        stdout, stderr = process.communicate()
        assert "Traceback" not in stderr, stderr
        assert process.returncode == status, stdout + stderr
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    def run(self, *arguments, status=0):
        return self.tuitune("run", self.study, "--out", self.out, *arguments, status=status)

    def export(self, path=None):
        table, out = open_source(path or self.out).table, io.StringIO()
        write_export(table, filters.select(table, ""), "json", out)
        return json.loads(out.getvalue())

    def candidates(self, path=None):
        return self.export(path)["candidates"] if is_run(path or self.out) else []

    def by(self, parameter):
        return {candidate["params"][parameter]: candidate for candidate in self.candidates()}

    def statuses(self):
        return collections.Counter(candidate["status"] for candidate in self.candidates())

    def verdict(self):
        return self.export()["verdicts"][0]

    def events(self, kind):
        lines = (self.out / "events.jsonl").read_bytes().split(b"\n")[:-1]
        return [event for event in map(json.loads, lines) if event["event"] == kind]

    def wait(self):
        wait_until(lambda: not launch.is_at_work(RunDirectory(self.out)))

    def processes(self):
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                if process.environ().get("TUITUNE_TEST_MARK") == self._mark and process.pid != os.getpid():
                    found.append(process)
        return found

    def close(self):
        for process in self.processes():
            with contextlib.suppress(psutil.Error):
                process.kill()
        for process in self._started:
            process.kill()
            process.communicate()
