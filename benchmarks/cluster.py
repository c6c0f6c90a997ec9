"""How much of 16 slots' time a cluster turns into work, and where the runner or the scheduler would limit it.

Starts a scheduler and four workers on the loopback interface. The jobs sleep, so that all that is measured is
what tuitune and Dask add. There is no network delay here: a real one adds its round trips to each job.

    python benchmarks/cluster.py [--rounds N]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil

TUITUNE = [sys.executable, "-m", "tuitune"]
HOSTS = 4
DEVICES_A_HOST = 4
SLOTS = HOSTS * DEVICES_A_HOST
JOB_S = 1.0
ARTIFACT_BYTES = 100_000
TARGET_SHARE = 0.85


@dataclass
class Measured:
    jobs: int
    # From the command's start to its exit, and from the first job's start to the last one's end.
    whole_s: float
    working_s: float
    # CPU time from the first job's start to the last one's end.
    runner_cpu_s: float
    scheduler_cpu_s: float


@contextmanager
def running(command: list[str], log: Path) -> Iterator[subprocess.Popen[bytes]]:
    with log.open("wb") as output, subprocess.Popen(command, stdout=output, stderr=output) as process:
        try:
            yield process
        finally:
            process.terminate()


def await_text(path: Path, text: str, process: subprocess.Popen[bytes]) -> None:
    while not (path.exists() and text in path.read_text()):
        if process.poll() is not None:
            sys.exit(f"{process.args} ended with status {process.returncode}")
        time.sleep(0.05)


@contextmanager
def cluster(folder: Path, compile_jobs: int, devices: int) -> Iterator[tuple[str, int]]:
    """The scheduler's address and process id. Each host gets so many slots of each lane."""
    about = Path(tempfile.mkdtemp(dir=folder), "scheduler.json")
    where = ["--host", "127.0.0.1", "--port", "0", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as stack:
        command = [sys.executable, "-m", "dask", "scheduler", *where, "--scheduler-file", str(about)]
        scheduler = stack.enter_context(running(command, about.with_name("scheduler.log")))
        await_text(about, "\n}", scheduler)
        address = json.loads(about.read_text())["address"]
        for host in range(HOSTS):
            names = [f"--device=d{host}{each}" for each in range(devices)]
            command = [*TUITUNE, "worker", address, f"--name=h{host}", f"--compile-jobs={compile_jobs}", *names]
            log = about.with_name(f"h{host}.log")
            await_text(log, "Joined", stack.enter_context(running(command, log)))
        yield address, scheduler.pid


def cpu_s(process: psutil.Process | None) -> float:
    return sum(process.cpu_times()[:2]) if process else 0.0


def measure(folder: Path, candidates: int, job_s: float, on: tuple[str, int] | None, builds: bool) -> Measured:
    study = Path(tempfile.mkdtemp(dir=folder), "study.toml")
    build = f"compile = 'sleep {job_s}; head -c {ARTIFACT_BYTES} /dev/urandom > {{artifact}}'" if builds else ""
    study.write_text(
        f"""backend = "command"
        space.N = {{ min = 1, max = {candidates} }}
        search.strategy = "grid"
        select.finalists = 0
        benchmark.devices = {json.dumps([f"d{each}" for each in range(SLOTS)])}
        [command]
        benchmark = '''sleep {job_s}; echo '{{"time_s": 1}}' '''
        {build}
        """
    )
    out = study.with_name("run")
    command = [*TUITUNE, "run", str(study), "--out", str(out), "--headless", *(["--cluster", on[0]] if on else [])]
    started, samples = time.monotonic(), []
    with running(command, study.with_name("log")) as runner:
        watched = psutil.Process(runner.pid), psutil.Process(on[1]) if on else None
        while runner.poll() is None:
            samples.append((time.time(), *map(cpu_s, watched)))
            time.sleep(0.05)
    whole_s = time.monotonic() - started
    events = [json.loads(line) for line in (out / "events.jsonl").read_text().splitlines()[1:]]
    starts = [event["at"] for event in events if event["event"] == "started"]
    ends = [event["at"] for event in events if event["event"] == "ended" and event["status"] == "ok"]
    if runner.returncode or len(ends) != candidates:
        sys.exit(study.with_name("log").read_text())
    first, last = (min(samples, key=lambda sample: abs(sample[0] - at)) for at in (min(starts), max(ends)))
    return Measured(len(starts), whole_s, max(ends) - min(starts), last[1] - first[1], last[2] - first[2])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rounds", type=int, default=25, help="jobs for each slot")
    rounds = parser.parse_args().rounds
    jobs = rounds * SLOTS
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ.update(XDG_CACHE_HOME=name, XDG_STATE_HOME=name, TUITUNE_LOCK_DIR=name, TMPDIR=name)
        rows = {"16 devices, no cluster": measure(folder, jobs, JOB_S, None, builds=False)}
        with cluster(folder, 0, DEVICES_A_HOST) as on:
            rows["16 devices on 4 hosts"] = measure(folder, jobs, JOB_S, on, builds=False)
        with cluster(folder, DEVICES_A_HOST // 2, DEVICES_A_HOST // 2) as on:
            rows["8 compile slots + 8 devices"] = measure(folder, jobs // 2, JOB_S, on, builds=True)

    print(f"{jobs} jobs of {JOB_S:g} s, on {os.cpu_count()} cores. Target: {TARGET_SHARE:.0%} of the ideal.\n")
    print(f"{'':<28}{'share of the ideal':>22}{'overhead':>11}{'CPU a job':>22}{'limit, in slots':>17}")
    print(f"{'':<28}{'working':>10}{'whole run':>12}{'a job':>11}{'runner':>10}{'scheduler':>12}{'(estimate)':>17}")
    for label, row in rows.items():
        ideal_s = row.jobs * JOB_S / SLOTS
        runner_s, scheduler_s = row.runner_cpu_s / row.jobs, row.scheduler_cpu_s / row.jobs
        print(
            f"{label:<28}{ideal_s / row.working_s:>10.1%}{ideal_s / row.whole_s:>12.1%}"
            f"{(row.working_s / ideal_s - 1) * JOB_S * 1e3:>8.0f} ms{runner_s * 1e3:>7.1f} ms"
            f"{scheduler_s * 1e3:>9.1f} ms{JOB_S / max(runner_s, scheduler_s):>17,.0f}"
        )
    print(
        "\n'working' is from the first job's start to the last one's end; 'whole run' adds start-up and exit.\n"
        f"With two lanes, each build of {ARTIFACT_BYTES // 1000} kB travels, and one lane is idle for the first and "
        "last job.\nThe limit is the job's length over the CPU time a job of the busier process, each of which uses "
        "one core."
    )


if __name__ == "__main__":
    main()
