"""One side of a race: a finished run whose bests are measured again."""

from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from tuitune.engine.inputs.revision import MEASURING_VERSION, Revision
from tuitune.engine.jobs import Done
from tuitune.engine.local.benchmark_slot import BenchmarkSlot
from tuitune.engine.local.cores import CorePlan
from tuitune.engine.local.host import Host
from tuitune.engine.replica import Replica
from tuitune.engine.sweep.metrics import Metrics
from tuitune.model.candidate import Purpose, Status
from tuitune.model.errors import RunError
from tuitune.model.notices import Topic
from tuitune.model.table import Table
from tuitune.store.run_directory import RunDirectory
from tuitune.workers.jobs import Job, Task


class Contender:
    """Its methods raise RunError or InputError if the run's original measurement cannot be reproduced here."""

    def __init__(self, age: str, run: RunDirectory, table: Table, scratch: Path) -> None:
        self.age, self.table = age, table
        self._replica = replica = Replica(run, table, scratch, Purpose.FINALS)
        self.plan, self.recipe = replica.plan, replica.recipe
        self._metrics = Metrics(table, self.plan.derived, replica.result_of, lambda topic, text: None)

    def open(self, cores: CorePlan, holder: str, notice: Callable[[Topic, str], None]) -> None:
        self._slot = BenchmarkSlot(Host(self._replica.work_dir, cores, holder, notice), next(iter(cores.devices)))

    async def restart(self) -> None:
        await self._slot.close()
        await self._slot.prepare(self.recipe)

    async def close(self) -> None:
        await self._slot.close()

    async def measure(self, row: int) -> float:
        job = self._replica.job_of(row)
        done = await self._run(job)
        self._require_same_files(row, done.result.read)
        done = await self._metrics.with_profile(row, done, lambda: self._run(replace(job, task=Task.PROFILE)))
        if (value := self._metrics.objective_of(row, done.result)) is None:
            raise RunError(f"the {self.age} best gave no value for {self.table.ranked_by.name}")
        return value

    def files_read_by(self, row: int) -> dict[str, str]:
        """Returns the files that the row's original measurement read, with their hashes."""
        provenance, made_from = self.table.facts.provenance, self.table.made_from[row]
        read = provenance.files_of(replace(made_from, build=())) if made_from else {}
        return {name: digest for name, digest in read.items() if name not in provenance.rewritten["benchmark"]}

    @property
    def stored_settings(self) -> str:
        return self.table.facts.provenance.settings.get("benchmark", "")

    def has_its_settings(self) -> bool:
        """Whether the environment variables and programs that the run used are the same here, as far as we know."""
        facts = self.table.facts
        if not self.stored_settings or facts.about.timer_version not in (0, MEASURING_VERSION):
            return True
        here = Revision.of(self.plan, self.recipe, [], facts.provenance.output_edits)
        return here.settings["benchmark"] == self.stored_settings

    async def _run(self, job: Job) -> Done:
        if (result := await self._slot.run(job)).status is not Status.OK:
            raise RunError(f"the {self.age} best does not run here ({result.status}: {result.summary})")
        return Done(result)

    def _require_same_files(self, row: int, read: dict[str, str]) -> None:
        """Raises RunError if the measurement read another version of a file than the run did.

        That happens when code names a file by its absolute path, and so reads the current file instead of the run's
        copy.
        """
        own = {name: digest for name, digest in self.files_read_by(row).items() if not name.startswith("/")}
        for name, digest in read.items():
            for stored in (each for each in own if name == each or (own[each] and name.endswith(f"/{each}"))):
                if digest != own[stored] and (name == stored or name not in self.files_read_by(row)):
                    raise RunError(f"the {self.age} best read {name}, which is not as it was in that run")
