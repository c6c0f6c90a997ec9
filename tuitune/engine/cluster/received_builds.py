"""What hosts send back, kept in the run's folder as a local run would have left it."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from tuitune.engine.cluster.link import Link
from tuitune.engine.cluster.messages import Delivery, Files, Offer
from tuitune.model.candidate import Status
from tuitune.store.hashing import hash_source
from tuitune.workers.jobs import Job, Recipe, Result, Task


@dataclass(frozen=True, slots=True)
class Build:
    recipe: Recipe
    timeout_s: float
    built_on: Offer
    files: Files
    result: Result


class ReceivedBuilds:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        # The latest sound build in each attempt's folder.
        self.builds: dict[str, Build] = {}
        self._places: dict[str, str] = {}

    async def keep(self, job: Job, delivery: Delivery, link: Link) -> Result:
        directory, result = self.folder / job.folder, delivery.result
        assert result is not None
        if job.task is Task.BUILD and not job.purpose:
            shutil.rmtree(directory, ignore_errors=True)
        directory.mkdir(parents=True, exist_ok=True)
        for name, text in delivery.logs.items():
            (directory / name).write_bytes(text)
        for name, file in delivery.made.items():
            link.note_held(file.digest)
            target, known = directory / name, self._places.get(file.digest)
            target.parent.mkdir(parents=True, exist_ok=True)
            if file.digest in delivery.contents:
                target.write_bytes(delivery.contents[file.digest])
            elif known is None or hash_source(known) != file.digest:
                await link.fetch(file.digest, target)
            elif known != str(target):
                shutil.copyfile(known, target)
            if file.executable:
                target.chmod(target.stat().st_mode | 0o111)
            self._places[file.digest] = str(target)
        if job.task is Task.BUILD and result.status is Status.OK:
            brief = replace(result, commands=[], user_files=[], cached=True)
            self.builds[job.folder] = Build(job.recipe, job.timeout_s, link.offer, delivery.made, brief)
        return result
