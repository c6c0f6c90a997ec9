"""The digests of the files that a measurement used, as it used them."""

import asyncio
import contextlib
import os
from collections.abc import Callable, Iterable

from tuitune.engine.local.proof import FileProof
from tuitune.model.inputs import CHANGED, name_of
from tuitune.store.hashing import hash_source
from tuitune.workers.child.reads.stamps import Stamp, stamp_of
from tuitune.workers.held_files import Held, HeldFiles
from tuitune.workers.jobs import Recipe, Result

# Hashing less than this takes no longer than handing it to a thread.
_INLINE_BYTES = 1 << 16


class MeasuredFiles:
    def __init__(self, proof: FileProof) -> None:
        self._proof = proof
        self._digests: dict[tuple[str, Stamp], str] = {}

    async def of_worker(self, held: HeldFiles) -> dict[str, str]:
        """The digests of the files that a worker has read. Call it early: after an edit, the old digest is lost."""
        files = dict(held.files)
        if new := [each for each in files.values() if (each.path, each.stamp) not in self._digests]:
            await _aside_if_large(lambda: self._hash(new), [each.path for each in new])
        return {name: self._digests.get((each.path, each.stamp), CHANGED) for name, each in files.items()}

    async def of_job(self, recipe: Recipe, result: Result, held: HeldFiles, started_ns: int) -> dict[str, str]:
        read, study_dir = await self.of_worker(held), recipe.study_dir
        read |= dict.fromkeys(held.in_doubt(), CHANGED)
        named = {name_of(path, study_dir) for path in [*recipe.measure_files, *result.dependencies]}
        names = sorted(named.difference(read, held.written_itself))

        def prove() -> None:
            proven = self._proof.digests(names, study_dir, started_ns)
            read.update(self._proof.without_own_writes(proven) if result.limit else proven)

        await _aside_if_large(prove, (os.path.join(study_dir, name) for name in names))  # noqa: PTH118
        return read

    def _hash(self, files: list[Held]) -> None:
        for path, stamp, _ in files:
            digest = hash_source(path)
            if stamp_of(path) == stamp:
                self._digests[path, stamp] = digest


async def _aside_if_large(work: Callable[[], None], paths: Iterable[str]) -> None:
    size_bytes = 0
    for path in paths:
        with contextlib.suppress(OSError):
            size_bytes += os.path.getsize(path)  # noqa: PTH202
        if size_bytes > _INLINE_BYTES:
            return await asyncio.to_thread(work)
    return work()
