"""The files that hosts send back, stored in the run's folder just as a local run would leave them."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from tuitune.engine.cluster.compatibility import MachineKind
from tuitune.engine.cluster.link import Link
from tuitune.engine.cluster.messages import Delivery, Files, Offer
from tuitune.model.candidate import Status
from tuitune.store.hashing import hash_source
from tuitune.trees import remove_tree
from tuitune.workers.jobs import Job, Task


@dataclass(frozen=True, slots=True)
class Build:
    bundle: str | None
    built_on: Offer
    files: Files


class ReceivedBuilds:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        # The latest successful build in each attempt's folder.
        self._builds: dict[str, Build] = {}
        self._places: dict[str, str] = {}

    def files_for(self, job: Job, machines: MachineKind, host: Offer | None = None) -> Files | None:
        """Returns the job's build files, or None if they are missing, changed, or for another kind of machine."""
        build, directory = self._builds.get(job.folder), self.folder / job.folder
        if build is None or build.bundle != job.bundle:
            return None
        if machines.kind_of(build.built_on) != (machines.kind_of(host) if host else machines.kind):
            return None
        is_intact = all(hash_source(str(directory / name)) == file.digest for name, file in build.files.items())
        return build.files if is_intact else None

    async def keep(self, job: Job, delivery: Delivery, link: Link) -> None:
        directory, result = self.folder / job.folder, delivery.result
        assert result is not None
        if job.task is Task.BUILD:
            remove_tree(directory)
        directory.mkdir(parents=True, exist_ok=True)
        for name, text in delivery.logs.items():
            (directory / name).write_bytes(text)
        for name, file in delivery.made.items():
            link.note_held(file.digest)
            target, known = directory / name, self._places.get(file.digest)
            target.parent.mkdir(parents=True, exist_ok=True)
            if known != str(target):
                # An existing file may be read-only.
                target.unlink(missing_ok=True)
            if file.digest in delivery.contents:
                target.write_bytes(delivery.contents[file.digest])
            elif known is None or hash_source(known) != file.digest:
                await link.fetch(file.digest, target)
            elif known != str(target):
                shutil.copyfile(known, target)
            target.chmod(file.mode)
            self._places[file.digest] = str(target)
        if job.task is Task.BUILD and result.status is Status.OK:
            self._builds[job.folder] = Build(result.bundle, link.offer, delivery.made)
