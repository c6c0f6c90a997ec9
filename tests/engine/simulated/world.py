"""A study on disk, a real run of it, and a fake pool that builds and measures in virtual time.

`kernel` is a file that builds read, and `bench` one that measurements read. Each holds a version's number, and each
result reports the versions that it saw, so a test can tell what a row was really made from.
"""

import asyncio
import json
import random
from dataclasses import dataclass, field

import msgspec

from tuitune.engine import launch
from tuitune.engine.serving import serve
from tuitune.model import commands
from tuitune.model.candidate import Status
from tuitune.model.conclusions import current_verdicts
from tuitune.model.events import Outputs, SlotInfo
from tuitune.model.inputs import CHANGED
from tuitune.model.vote import OUTPUTS_NAME
from tuitune.store.hashing import hash_source
from tuitune.store.run_directory import RunSettings
from tuitune.store.snapshot import read_table
from tuitune.study.document import load_study
from tuitune.study.plan import Plan
from tuitune.workers.child.checking.outputs import tree_of
from tuitune.workers.child.checking.stored_outputs import digest_of, encode_outputs
from tuitune.workers.jobs import Limit, Prepared, Result, Task

# Versions of the kernel. One differs from the first only in a comment, and one does not compile.
FIRST, COMMENTED, FASTER, BUGGY, TYPO = range(5)
PATIENCE_S = 600
EPOCH_S = 1e9


@dataclass(frozen=True)
class Binary:
    code: int
    x: int
    # Differs in each build, where builds are not reproducible.
    stamp: int = 0

    def time_s(self, bench):
        return 1 + (self.x * (1 + self.code) + 3 * bench) % 7

    def is_wrong(self):
        return self.code % 10 == BUGGY and self.time_s(0) < 4


@dataclass
class Seen:
    """One job, as the pool saw it."""

    job: object
    at_s: float
    binary: Binary | None = None
    bench: int | None = None
    status: Status | None = None
    device: str = ""


@dataclass
class World:
    root: object
    seed: int = 0
    reproducible: bool = True
    noise: float = 0.0
    devices: int = 1
    device_prefix: str = "d"
    toolchain: int = 0
    facts: dict = field(default_factory=dict)
    # The keys of study.toml, over those of `study_keys`.
    keys: dict = field(default_factory=dict)

    def __post_init__(self):
        self.random = random.Random(self.seed)
        self.folder = self.root / "study"
        self.folder.mkdir(parents=True)
        self.level, self.values = 0, [1, 2, 3, 4]
        self.versions, self.edits = {}, {"kernel": 0, "bench": 0}
        self.last_edit_s = 0.0
        self.jobs, self.shipped, self.folders = [], [], {}
        # A test may replace these. Each gets the job's `Seen`.
        self.on_start = lambda seen: None
        self.slips = self.crashes = self.is_silent = lambda seen: False
        self.reported = lambda seen: {}
        self.duration_s = lambda seen: self.random.uniform(0.005, 0.03)
        self.time_s = lambda seen: seen.binary.time_s(seen.bench)
        # What the kernel returns, in a study with no reference.
        self.outputs = None
        self.table = self._serving = None
        self.edit("kernel", FIRST)
        self.edit("bench", 0)
        self.save_study()
        self.run = launch.create_run(Plan(load_study(self.folder)), RunSettings(), self.root / "run")

    # What the user does

    def edit(self, name, version):
        (self.folder / name).write_text(f"{name} {version}")
        self.versions[name], self.last_edit_s = version, self.now_s
        self.edits[name] += 1

    def study_keys(self):
        command = {"compile": f"build {self.level}", "benchmark": "measure"}
        select = {"finalize": "ship", "rounds": 5}
        return {"backend": "command", "space": {"X": self.values}, "command": command, "select": select} | self.keys

    def save_study(self, mistake=""):
        (self.folder / "study.toml").write_bytes(mistake.encode() + msgspec.toml.encode(self.study_keys()))
        self.is_broken, self.last_edit_s = bool(mistake), self.now_s

    def start(self, only=False):
        if not self.is_running:
            self._stopping, self.is_measuring_everything = asyncio.Event(), not only
            serving = serve(self.run, lambda *_: Pool(self), lambda: EPOCH_S + self.now_s, self._stopping, only=only)
            self._serving = asyncio.create_task(serving)

    def send(self, command):
        """As `launch.steer` does."""
        if self.is_running or not isinstance(command, commands.FOR_A_LIVE_RUNNER):
            self.run.send(command)
        if isinstance(command, commands.Rerun | commands.Try):
            self.start(only := isinstance(command, commands.Try) or command.only)
            self.is_measuring_everything = not (only or self.is_broken)

    def interrupt(self):
        self._stopping.set()

    async def ended(self):
        self.table = await asyncio.wait_for(asyncio.shield(self._serving), PATIENCE_S)
        return self.table

    async def resume(self):
        self.start()
        return await self.ended()

    async def rerun(self, rows, timeout_s=None, only=False):
        self.send(commands.Rerun(rows, timeout_s, only))
        return await self.ended()

    # What the user sees

    @property
    def now_s(self):
        return asyncio.get_running_loop().time()

    @property
    def is_running(self):
        return self._serving is not None and not self._serving.done()

    def read_table(self):
        return read_table(self.run)[0]

    def events(self, kind):
        lines = [line for line in self.run.journal.read_text().splitlines() if line.startswith(f'{{"event":"{kind}"')]
        return [json.loads(line) for line in lines]

    def statuses(self):
        return [str(self.table.status_of(row)) for row in range(self.table.size)]

    def verdict(self):
        return current_verdicts(self.table)[0]

    def measurements(self):
        return [seen for seen in self.jobs if seen.job.task is Task.MEASURE]

    def code(self, kernel, level):
        return (FIRST if kernel == COMMENTED else kernel) + 10 * level + 100 * self.toolchain


class Pool:
    def __init__(self, world):
        self._world = world

    async def open(self, listener):
        names = [
            ("c1", "compile"),
            ("c2", "compile"),
            *((f"{self._world.device_prefix}{n}", "benchmark") for n in range(self._world.devices)),
        ]
        for name, lane in names:
            listener.slot_added(Slot(self._world, SlotInfo(name, lane)))

    def resize(self, compile_jobs):
        raise NotImplementedError

    async def has_binary(self, job, whole):
        return repr(self._world.folders.get(job.folder)) == job.bundle

    async def finalize(self, job):
        world = self._world
        # Half of its output is written at once, so one that is cut short leaves nothing of use.
        world.shipped.append(seen := Seen(job, world.now_s, world.folders.get(job.folder)))
        world.on_start(seen)
        await asyncio.sleep(0.05)
        seen.status = Status.OK
        return Result(status=Status.OK)

    async def close(self):
        pass


class Slot:
    def __init__(self, world, info):
        self.info = info
        self._world = world

    async def prepare(self, recipe):
        await asyncio.sleep(0.01)
        if self.info.lane == "compile":
            return Prepared({}, f"cc {self._world.toolchain}")
        return Prepared(self._world.facts)

    async def run(self, job):
        world, name = self._world, "kernel" if job.task is Task.BUILD else "bench"
        edits_before = world.edits[name]
        world.jobs.append(seen := Seen(job, world.now_s, device=self.info.name))
        world.on_start(seen)
        duration_s = world.duration_s(seen)
        # It reads its file at some moment of its life.
        await asyncio.sleep(min(duration_s, job.timeout_s) / 2)
        version = world.versions[name]
        await asyncio.sleep(min(duration_s, job.timeout_s) / 2)
        if duration_s > job.timeout_s:
            result = Result(status=Status.TIMEOUT, summary="Timed out", limit=Limit.TIME)
        else:
            result = self._build(seen, version) if job.task is Task.BUILD else self._measure(seen, version)
        held_still = world.edits[name] == edits_before
        result.read = {name: hash_source(str(world.folder / name)) if held_still else CHANGED}
        seen.status = result.status if held_still else None
        return result

    async def close(self):
        pass

    def _build(self, seen, kernel):
        world, job = self._world, seen.job
        level, toolchain = int(job.recipe.options["compile"].split()[1]), f"cc {world.toolchain}"
        world.folders.pop(job.folder, None)
        if kernel == TYPO:
            return Result(status=Status.COMPILE_ERROR, summary="expected ';'", toolchain=toolchain)
        # The parameter's values 3 and 4 build the same code.
        x = 3 if job.params["X"] == 4 else job.params["X"]
        stamp = 0 if world.reproducible else len(world.jobs) * 1000 + job.id
        world.folders[job.folder] = binary = Binary(world.code(kernel, level), x, stamp)
        metrics = {"kernel": kernel, "level": level, "toolchain": world.toolchain}
        return Result(status=Status.OK, bundle=repr(binary), toolchain=toolchain, metrics=metrics)

    def _measure(self, seen, bench):
        world = self._world
        seen.binary, seen.bench = world.folders.get(seen.job.folder), bench
        if seen.binary is None:
            return Result(status=Status.RUN_ERROR, summary="no such file")
        if world.crashes(seen):
            return Result(status=Status.RUN_ERROR, summary="Killed by SIGSEGV")
        if seen.binary.is_wrong() or world.slips(seen):
            return Result(status=Status.WRONG, summary="3 of 8 values differ")
        time_s = world.time_s(seen) * (1 + world.random.gauss(0, world.noise))
        if world.outputs:
            return Result(status=Status.OK, samples_s=[time_s], outputs=self._leave_outputs(seen))
        metrics = {"bench": bench, "code": seen.binary.code} | world.reported(seen)
        return Result(
            status=Status.OK, samples_s=[time_s], checked=True, metrics=metrics, reported_time=not world.is_silent(seen)
        )

    def _leave_outputs(self, seen):
        data = encode_outputs([{"return": tree_of(self._world.outputs(seen))}])
        digest, known = digest_of([data]), seen.job.known_outputs
        if known is not None and digest not in known:
            (folder := self._world.run.candidates / seen.job.folder).mkdir(parents=True, exist_ok=True)
            (folder / OUTPUTS_NAME).write_bytes(data)
        return Outputs(digest)
