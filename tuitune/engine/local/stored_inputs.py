"""Each workload's inputs: made by one worker, and used by every other that would have made the same."""

import asyncio
import collections
import itertools
from dataclasses import dataclass
from pathlib import Path

from tuitune.store.hashing import hash_of
from tuitune.trees import remove_tree
from tuitune.workers.held_files import Held
from tuitune.workers.jobs import Job
from tuitune.workers.session import Session


@dataclass(frozen=True)
class _Stored:
    path: Path
    made_from: dict[str, Held]


class StoredInputs:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._numbers = itertools.count()
        self._versions: dict[str, list[_Stored]] = collections.defaultdict(list)
        self._making: dict[str, asyncio.Lock] = collections.defaultdict(asyncio.Lock)

    async def load(self, job: Job, directory: Path, session: Session) -> Path:
        """Has the session's worker load the job's inputs. The files that they were made from become its inputs."""
        recipe = job.recipe
        named = recipe.study_dir, recipe.harness, recipe.measure_files
        key = hash_of(recipe.revision, recipe.files, named, recipe.benchmark, job.workload)
        if (path := session.inputs.get(key)) is not None:
            return path
        async with self._making[key]:
            held = session.held
            stored = next((each for each in self._versions[key] if held.agrees_with(each.made_from)), None)
            if stored is None:
                path = self._folder / f"{next(self._numbers)}.pickle"
                await session.load_inputs(job, directory, key, path)
                if not held.in_doubt():
                    self._versions[key].append(_Stored(path, dict(held.files)))
                return path
        held.add(stored.made_from)
        await session.load_inputs(job, directory, key, stored.path)
        return stored.path

    def remove(self) -> None:
        self._versions.clear()
        remove_tree(self._folder)
