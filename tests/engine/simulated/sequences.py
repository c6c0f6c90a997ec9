"""A user who edits, undoes, re-runs, cancels, pauses, stops and resumes in a random order, and what must hold."""

import asyncio
import contextlib
import random

import numpy as np

from tests.engine.simulated.world import TYPO, World
from tuitune.model import commands
from tuitune.model.candidate import UNDER_WAY, Purpose, Status
from tuitune.model.conclusions import current_verdicts, retired_rows
from tuitune.model.errors import StudyError
from tuitune.workers.jobs import Task

STEPS = 6


class User:
    def __init__(self, root, seed):
        self.random = chance = random.Random(seed)
        keys = {"baseline": {"X": 2}} if chance.random() < 0.3 else {}
        self.world = World(root, seed, chance.random() < 0.7, 0.0, chance.choice([1, 1, 2]), keys=keys)
        slip_chance = chance.choice([0, 0, 0.05])
        self.world.slips = lambda seen: chance.random() < slip_chance
        self.undoings = []
        self.reruns = []

    async def go(self):
        world = self.world
        world.start()
        actions = [self.edit] * 3 + [self.undo] * 2 + [self.edit_for_a_moment] * 2 + [self.rerun] * 3
        actions += [self.mend] * 3
        actions += [self.cancel, self.pause, self.stop, self.resume, self.try_point, self.save_mistake, self.tamper]
        for _ in range(STEPS):
            await asyncio.sleep(self.random.expovariate(1 / 0.12))
            if not world.is_running:
                await self.check_ending()
            await self.random.choice(actions)()
        if world.is_broken:
            world.save_study()
        await self.check_ending()
        await world.resume()
        self.check_verdict()
        self.check_commands()

    # Actions

    async def edit(self):
        world, name = self.world, self.random.choice(["kernel", "kernel", "bench", "level", "values"])
        choices = {"kernel": range(TYPO + 1), "bench": range(3), "level": range(2), "values": ([1, 2], [2, 3, 4, 5])}
        self.undoings.append((name, world.versions.get(name, getattr(world, name, None))))
        self.change(name, self.random.choice(choices[name]))

    async def undo(self):
        if self.undoings:
            self.change(*self.undoings.pop())

    async def edit_for_a_moment(self):
        await self.edit()
        await asyncio.sleep(self.random.uniform(0, 0.05))
        await self.undo()

    def change(self, name, value):
        if name in self.world.versions:
            self.world.edit(name, value)
        else:
            setattr(self.world, name, value)
            self.world.save_study()

    async def save_mistake(self):
        # One shows as the file is read, and the other only on a row that the run has.
        self.world.save_study(self.random.choice(["]]\n", 'constraints = ["1 // (X - 2) < 9"]\n']))
        for rerun in self.reruns:
            rerun["may be refused"] |= rerun["timeout_s"] not in self.forced_timeouts()

    async def rerun(self):
        # Its timeout marks it, in the journal and in its jobs.
        rerun = {"timeout_s": 1000.0 + len(self.reruns), "may be refused": self.world.is_broken}
        self.reruns.append(rerun)
        self.world.send(commands.Rerun(self.some_rows(), rerun["timeout_s"], only=self.random.random() < 0.5))

    async def mend(self):
        """On a run that has ended, nothing is tried but the rows that are asked for."""
        world, rows = self.world, self.some_rows()
        await self.edit()
        was_idle = not world.is_running and not world.run.inbox.waiting() and not world.is_broken
        owed, first_job = np.flatnonzero(world.read_table().column("forced")), len(world.jobs)
        world.send(commands.Rerun(rows, only=True))
        if was_idle and (table := await world.ended()).column("stale").any():
            jobs = [seen.job for seen in world.jobs[first_job:] if seen.job.purpose is not Purpose.DRIFT]
            assert {job.purpose for job in jobs} <= {Purpose.ATTEMPT}, "there were finals with stale rows left"
            assert {job.id for job in jobs} <= {*rows, *owed}, "a row that was not asked for was tried"
            assert not table.stale[[row for row in rows if row < table.size]].any()

    async def cancel(self):
        self.world.send(commands.Cancel(self.some_rows()))

    async def try_point(self):
        self.world.send(commands.Try(0, {"X": self.random.choice([1, 6])}))

    async def pause(self):
        self.world.send(commands.Pause())
        await asyncio.sleep(self.random.uniform(0, 0.1))
        await self.random.choice([self.edit, self.rerun, self.cancel])()
        await asyncio.sleep(self.random.uniform(0, 0.1))
        self.world.send(commands.Resume())

    async def stop(self):
        self.world.interrupt() if self.random.random() < 0.5 else self.world.send(commands.Stop())

    async def resume(self):
        if not self.world.is_running:
            self.world.toolchain = self.random.choice([0, 0, 1])
            self.world.start()

    async def tamper(self):
        """Only between runners, when nothing can be about to use the binary that has just been vouched for."""
        if not self.world.is_running and (folders := self.world.folders):
            del folders[self.random.choice(sorted(folders))]

    def some_rows(self):
        return self.random.sample(range(5), self.random.randint(1, 3))

    # Invariants

    async def check_ending(self):
        """Every run ends, and with no error but the mistake that kept it from starting."""
        world = self.world
        with contextlib.suppress(StudyError):
            table = await world.ended()
            self.check_one_version_ranks(table)
            last_job_s = max((seen.at_s for seen in world.jobs), default=0)
            if table.column("stale").any():
                assert current_verdicts(table)[0].best is None, "a best is named with stale rows left"
                assert table.facts.state != "finished" or not world.is_measuring_everything, "stale rows were left"
            elif table.facts.state == "finished" and world.last_edit_s < last_job_s and not world.is_broken:
                self.check_verdict()

    def check_one_version_ranks(self, table):
        rows = np.flatnonzero(table.ranked())
        for name in ("kernel", "bench", "level", "toolchain"):
            assert len(set(table.numbers(name)[rows])) <= 1, f"rows of two versions of the {name} rank together"

    def check_verdict(self):
        """No stale row ranks, and what is finalized was checked."""
        world, table = self.world, self.world.table
        assert table.facts.state == "finished"
        assert not table.having(UNDER_WAY).any() and not table.column("stale").any()
        today = world.versions | {"level": world.level, "toolchain": world.toolchain}
        today["code"] = world.code(today["kernel"], world.level)
        for row in np.flatnonzero(table.ranked()):
            assert today.items() <= table.metrics_of(row).items(), "a stale row ranks"
        in_space = {table.params_of(row)["X"] for row in np.flatnonzero(~retired_rows(table))}
        assert set(world.values) <= in_space, "a value of the study has no row"
        if (best := world.verdict().best) is None:
            assert not table.ranked().any()
            return
        assert table.time_s[best] == np.nanmin(table.loss()), "the best is not the fastest"
        shipped = world.shipped[-1]
        assert (shipped.job.id, shipped.status) == (best, Status.OK), "what was finalized last is not the best"
        assert shipped.binary and shipped.binary.code == today["code"], "what was finalized is of another source"
        checks = [
            seen for seen in world.measurements() if (seen.binary, seen.bench) == (shipped.binary, today["bench"])
        ]
        assert any(seen.status is Status.OK for seen in checks), "what was finalized was never checked"
        own = [seen.status for seen in checks if seen.job.id == best]
        assert Status.WRONG not in own, "the best was once wrong"

    def forced_timeouts(self):
        return {event.get("timeout_s") for event in self.world.events("queued")}

    def check_commands(self):
        """No command is lost: each re-run is queued, and each row's last one is carried out."""
        world = self.world
        assert not world.run.inbox.waiting()
        queued = self.forced_timeouts()
        for rerun in self.reruns:
            assert rerun["may be refused"] or rerun["timeout_s"] in queued, "a re-run was lost"
        withdrawn = {event["id"] for event in world.events("ended") if event["status"] in ("cancelled", "skipped")}
        for row, timeout_s in world.table.facts.timeouts_s.items():
            jobs = [seen for seen in world.jobs if (seen.job.id, seen.job.timeout_s) == (row, timeout_s)]
            ended = any(seen.job.task is Task.MEASURE or seen.status is Status.COMPILE_ERROR for seen in jobs)
            assert ended or row in withdrawn, "a row that was asked for was not measured"
