"""`compile.keep`: removing the binaries that cannot win, or warning about their size if all are kept.

If a removed binary is needed after all, it is built again like any lost binary.
"""

import asyncio
import contextlib
import os
from pathlib import Path

import numpy as np

from tuitune.engine.finals.admission import finalists_of
from tuitune.engine.local.blame import MAX_PREDECESSORS
from tuitune.engine.recorder import Recorder
from tuitune.engine.tasks import is_set_within
from tuitune.model import notices
from tuitune.model.candidate import UNDER_WAY
from tuitune.model.conclusions import verdicts
from tuitune.model.race import MIN_FINALISTS
from tuitune.store.bundle import RECEIPT_NAME, for_benchmark, path_in
from tuitune.store.cache import unseal
from tuitune.store.run_directory import attempt_folder
from tuitune.study.schema import Study

LOOK_EVERY_S = 2.0
LARGE_BYTES = 10**9


class Pruning:
    def __init__(self, recorder: Recorder, study: Study) -> None:
        self._recorder, self._table = recorder, recorder.table
        self._keeps_all = study.compile.keep == "all"
        self._finalists = max(study.select.finalists, MIN_FINALISTS)
        self._has_seen: set[str] = set()
        self._size_bytes = 0
        # Results up to this measurement number have already been handled.
        self._through = 0

    async def watch(self, swept: asyncio.Event) -> None:
        while not await is_set_within(swept, LOOK_EVERY_S):
            await self._look()

    async def finish(self) -> None:
        """Prunes once more at the end of the run, this time including the binaries of earlier attempts."""
        table, kept = self._table, set[int]()
        if not self._keeps_all:
            kept.update(row for workload in range(len(table.workloads)) for row in self._leaders_of(workload))
            kept.update(row for outcome in table.facts.outcomes.values() for row in outcome.finalists)
            kept.update(row for each in verdicts(table) for row in (each.best, *each.tied) if row is not None)
        names = {folder.name for folder in self._recorder.run.candidates.glob("*-*")}
        await self._visit(names - set(map(self._folder_of, kept)))

    async def _look(self) -> None:
        table = self._table
        # Keep the most recent binaries: to find the cause of a wrong answer, they may be run again.
        through = table.facts.result_count - (MAX_PREDECESSORS + 1) * len(table.facts.slots)
        has_ended = ~table.having(UNDER_WAY) & (table.column("offset") >= 0) & (table.column("measurement") <= through)
        rows = np.flatnonzero(has_ended & (table.column("measurement") > self._through))
        self._through = through
        if not self._keeps_all:
            workloads = np.unique(table.workload[rows])
            kept = [row for workload in workloads.tolist() for row in self._leaders_of(workload)]
            rows = np.setdiff1d(np.flatnonzero(has_ended & np.isin(table.column("workload"), workloads)), kept)
        await self._visit({attempt_folder(row, int(table.attempt[row])) for row in rows.tolist()})

    def _leaders_of(self, workload: int) -> list[int]:
        baseline = self._table.baseline_of(workload)
        probed = [*self._table.facts.probes.get(workload, ()), *([] if baseline is None else [baseline])]
        return finalists_of(self._table, workload, self._finalists) + probed

    def _folder_of(self, row: int) -> str:
        result = self._recorder.result_of(row) if self._table.offset[row] >= 0 else None
        return attempt_folder(row, (result and result.built_in) or int(self._table.attempt[row]))

    async def _visit(self, names: set[str]) -> None:
        folders = [self._recorder.run.candidates / name for name in names - self._has_seen]
        self._has_seen |= names
        if not self._keeps_all:
            await asyncio.to_thread(list, map(_remove_build, folders))
        elif notices.LARGE.name not in self._table.facts.hints:
            self._size_bytes += await asyncio.to_thread(sum, map(_size_bytes, folders))
            if self._size_bytes > LARGE_BYTES:
                text = 'The run\'s builds take over 1 GB. With compile.keep = "leaders", it holds on to the best only.'
                self._recorder.notice(notices.LARGE, text)


def _remove_build(folder: Path) -> None:
    """Removes a build's binaries, and keeps its logs and notes."""
    with contextlib.suppress(OSError, ValueError):
        for name in for_benchmark(unseal((folder / RECEIPT_NAME).read_bytes()).bundle):
            # A symlink left by the build or the benchmark may point outside the folder.
            if (path := Path(path_in(folder, name))).parent.resolve().is_relative_to(folder.resolve()):
                with contextlib.suppress(OSError):
                    path.unlink()
        (folder / RECEIPT_NAME).unlink()


def _size_bytes(folder: Path) -> int:
    total = 0
    with contextlib.suppress(OSError, RecursionError):
        for parent, _, names in os.walk(folder):
            total += sum(os.lstat(f"{parent}/{name}").st_size for name in names)
    return total
