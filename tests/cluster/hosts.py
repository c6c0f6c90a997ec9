"""A real scheduler and real workers, on the loopback interface."""

import functools
import os
import socket
import subprocess
import sys
from pathlib import Path

from tests.support import TUITUNE, Project, wait_until
from tuitune.engine.cluster.address import bracketed
from tuitune.store.run_directory import RunDirectory, is_run
from tuitune.store.snapshot import read_table

CORE = f"cpu{max(os.sched_getaffinity(0))}"
SLEEPER = """
    backend = "command"
    [space]
    N = {values}
    [command]
    benchmark = '''{command}; echo '{{"time_s": 1}}' '''
    [select]
    finalists = 0
"""


@functools.cache
def has_mount_namespaces():
    try:
        trial = ["unshare", "-rm", "mount", "-t", "tmpfs", "none", Path(__file__).parent]
        return subprocess.run(trial, capture_output=True).returncode == 0
    except FileNotFoundError:
        return False


def facts_of(project):
    return read_table(RunDirectory(project.out))[0].facts


def notice(project, topic):
    said = facts_of(project).notices.get(topic) if is_run(project.out) else None
    return said.text if said else ""


def run_folders(worker):
    return list(worker.home.glob("tmp/dask-scratch-space/*/run-*"))


def finish(runner, status=0):
    stdout, stderr = runner.communicate()
    assert "Traceback" not in stderr, stderr
    assert runner.returncode == status, stdout + stderr
    return stderr


class Cluster:
    def __init__(self, root, scheme="tcp", host="127.0.0.1"):
        self.root = root
        # Where mount namespaces are allowed, the workers see this folder empty.
        self.runner_side = root / "runner"
        self.runner_side.mkdir()
        self._own = Project(root / "hosts")
        self._strays = root / "strays"
        self.env = {
            "PYTHONPATH": str(Path(__file__).parent / "guard"),
            "TUITUNE_TEST_STRAYS": str(self._strays),
            # As in a home that the hosts share.
            "XDG_STATE_HOME": str(root / "state"),
        }
        # Bound and not listening: it keeps the port for the scheduler, which may start late.
        self._reserved = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
        self._reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._reserved.bind((host, 0))
        self.port = self._reserved.getsockname()[1]
        self._host = bracketed(host)
        self.address = f"{scheme}://{self._host}:{self.port}"
        self._scheme = scheme
        self._started = []
        self._projects = 0

    def project(self):
        self._projects += 1
        project = Project(self.runner_side / f"my étude {self._projects}")
        project.env |= self.env
        return project

    def scheduler(self, env=None):
        where = ["--host", self._host, "--port", self.port, "--protocol", self._scheme]
        no_pages = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        return self._start([sys.executable, "-m", "dask", "scheduler", *where, *no_pages], env)

    def worker(self, *options, env=None, cpuinfo=None):
        command = [*TUITUNE, "worker", self.address, *options]
        if has_mount_namespaces():
            script = 'mount -t tmpfs none "$1" && { [ -z "$2" ] || mount --bind "$2" /proc/cpuinfo; }'
            hidden = [f'{script} && shift 2 && exec "$@"', "sh", self.runner_side, cpuinfo or ""]
            command = ["unshare", "-rm", "sh", "-c", *hidden, *command]
        return self._start(command, env)

    def joined(self, *workers):
        for worker in workers:
            wait_until(lambda worker=worker: "Joined" in worker.said() or worker.poll() is not None)
            assert worker.poll() is None, worker.said()

    def processes(self):
        return self._own.processes()

    def job_processes(self):
        started = {process.pid for process in self._started}
        return [each for each in self._own.processes() if each.pid not in started]

    def close(self):
        self._own.close()
        self._reserved.close()
        for process in self._started:
            process.wait()
        assert not self._strays.exists(), self._strays.read_text()
        for process in self._started:
            assert "worker" not in process.args or "Traceback" not in process.said(), process.said()

    def _start(self, command, env):
        home = self._own.root / str(len(self._started))
        (home / "tmp").mkdir(parents=True)
        folders = {
            "TMPDIR": home / "tmp",
            "XDG_CACHE_HOME": home / "cache",
            "TUITUNE_LOCK_DIR": home / "locks",
        }
        with (home / "output").open("w") as output:
            process = subprocess.Popen(
                list(map(str, command)),
                cwd=home,
                env=os.environ | self._own.env | self.env | folders | (env or {}),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        process.home, process.said = home, (home / "output").read_text
        self._started.append(process)
        return process
