"""Comparing candidates' outputs for each workload's vote (see `model/vote.py`), and marking the outvoted rows."""

import asyncio
import collections
import dataclasses
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from tuitune.engine.jobs import Binary, Done
from tuitune.engine.recorder import Recorder
from tuitune.engine.sweep.results import Results
from tuitune.model.candidate import UNDER_WAY, Status
from tuitune.model.events import NO_OUTPUTS, Outputs, OutputsCompared
from tuitune.model.vote import OUTPUTS_NAME, Vote, has_votes, outvoted_mask, vote_of
from tuitune.store.kept_outputs import KeptOutputs
from tuitune.store.run_directory import attempt_folder
from tuitune.workers.child.backend import WrongError
from tuitune.workers.child.checking.compare import compare_unnamed
from tuitune.workers.child.checking.outputs import Tree
from tuitune.workers.child.checking.stored_outputs import decode_outputs
from tuitune.workers.child.checking.tolerance import Tolerance, Tolerances
from tuitune.workers.jobs import Recipe, Result

# How many distinct outputs are kept on disk for each workload. If most candidates agree, then two among this many
# consecutive ones do.
MAX_KEPT = 8
# How many times a row may be measured again because its outputs are needed but were not kept.
MAX_RECALLS = 2


class Referee:
    def __init__(self, recorder: Recorder, recipe: Recipe, results: Results) -> None:
        self._recorder = recorder
        self._table = recorder.table
        self._results = results
        self._tolerances = Tolerances(Tolerance(recipe.rtol, recipe.atol), recipe.output_tolerances)
        self._kept = KeptOutputs(recorder.run.outputs)
        self._turns: dict[int, asyncio.Lock] = collections.defaultdict(asyncio.Lock)
        # The digests of new outputs that are waiting to be compared, so their files must not be deleted.
        self._arrivals: list[str] = []
        # The latest `Outputs` for each digest, among the first `_indexed` of the table's outputs.
        self._by_digest: dict[str, Outputs] = {}
        self._indexed = 0
        self._recalled: dict[int, None] = {}
        self._recalls: collections.Counter[int] = collections.Counter()

    def known_outputs(self, row: int) -> list[str]:
        """Returns the digests of the outputs that we already have, which a worker need not send again."""
        return self._kept.digests(int(self._table.workload[row]))

    async def hear(self, row: int) -> None:
        """Compares a row's outputs as soon as it has ended, so that the search learns at once if it is outvoted."""
        table, source = self._table, self._source_of(row, int(self._table.attempt[row]))
        if (outputs := table.outputs[row]) is None or table.status_of(row) is not Status.OK:
            source.unlink(missing_ok=True)
            return
        workload = int(table.workload[row])
        with self._recorder.run.writing():
            self._kept.take(workload, outputs.digest, source)
        if len(table.outputs.values) == 1:
            return
        if outputs.digest:
            await self._find_company(workload, outputs.digest)
        vote = self._vote(workload)
        self._drop_needless(workload, vote)
        # Other rows are updated only in `settle`, since a close vote may flip many times.
        if row in vote.outvoted:
            self._results.show_vote(row, vote.outvoted[row])

    async def hear_again(self, row: int, binary: Binary, done: Done) -> Done:
        """Checks the outputs of a finalist's repeated measurement.

        Returns it marked as wrong if they no longer agree.
        """
        outputs, source = done.result.outputs, self._source_of(row, binary.attempt)
        workload = int(self._table.workload[row])
        try:
            if not outputs or not outputs.digest or outputs.digest == self._outputs_of(row).digest:
                return done
            if not (vote := self._vote(workload)).held_against:
                return done
            path = source if source.exists() else self._kept.path_of(workload, outputs.digest)
            compared = await self._compared(workload, outputs, path, vote.standard)
        finally:
            source.unlink(missing_ok=True)
        if compared is None or not compared.difference or compared.had_other_inputs:
            return done
        summary = f"Its outputs are no longer those that were agreed on: {compared.difference}"
        advice = "If they may vary, define check() in the harness."
        return dataclasses.replace(
            done, result=Result(status=Status.WRONG, summary=summary, trace=f"{summary}\n{advice}")
        )

    async def settle(self, workloads: Iterable[int]) -> bool:
        """Completes the workloads' votes. Returns False if rows must be measured again first: see `take_recalled`."""
        is_settled = True
        for workload in workloads if has_votes(self._table) else ():
            async with self._turns[workload]:
                vote = await self._complete(workload)
            if recalled := self._to_recall(workload, vote):
                self._recalled |= dict.fromkeys(recalled)
                is_settled = False
                continue
            self._kept.keep_only(workload, list(vote.support)[: MAX_KEPT if vote.dispute else 1])
            voters = np.array(vote.voters, np.intp)
            for row in sorted({*vote.outvoted, *voters[outvoted_mask(self._table, voters)].tolist()}):
                self._results.show_vote(row, vote.outvoted.get(row))
        return is_settled

    def take_recalled(self) -> list[int]:
        rows, self._recalled = list(self._recalled), {}
        self._recalls.update(rows)
        return rows

    def can_vouch_for(self, workload: int) -> bool:
        """Whether every `ok` row of the workload has trusted outputs. It is valid after `settle`."""
        vote = self._vote(workload)
        return not (vote.dispute or vote.uncompared)

    def _vote(self, workload: int) -> Vote:
        if not has_votes(self._table):
            return Vote()
        return vote_of(self._table, self._table.rows_of(workload))

    def _source_of(self, row: int, attempt: int) -> Path:
        return self._recorder.run.candidates / attempt_folder(row, attempt) / OUTPUTS_NAME

    async def _find_company(self, workload: int, digest: str) -> None:
        """Compares new outputs with the kept ones, the most supported first, until one agrees."""
        self._arrivals.append(digest)
        try:
            async with self._turns[workload]:
                vote, kept = self._vote(workload), self._kept.digests(workload)
                others = [each for each in vote.support if each in kept and each != digest]
                for against in others if digest != vote.standard else ():
                    if self._agrees(await self._compare(workload, digest, against)) or self._has_baseline(vote):
                        return
        finally:
            self._arrivals.remove(digest)

    async def _complete(self, workload: int) -> Vote:
        """Compares all kept outputs with the vote's standard, and repeats that if the standard changes as a result."""
        tried = set()
        while (vote := self._vote(workload)).uncompared and vote.standard not in tried:
            tried.add(vote.standard)
            kept = self._kept.digests(workload)
            for digest in {self._outputs_of(row).digest for row in vote.uncompared}.intersection(kept):
                await self._compare(workload, digest, vote.standard)
        return vote

    def _to_recall(self, workload: int, vote: Vote) -> list[int]:
        if not vote.uncompared or (vote.dispute and len(vote.support) > MAX_KEPT and vote.support[vote.standard] < 2):
            return []
        table, kept = self._table, self._kept.digests(workload)
        needed = {vote.standard, *(self._outputs_of(row).digest for row in vote.uncompared)}.difference(kept)
        holders = {self._outputs_of(row).digest: row for row in reversed(vote.voters)}
        if vote.standard not in (*kept, *holders):
            # The standard's outputs are gone for good. Those of a row that agreed with it can take their place.
            needed = holders.keys() - set(kept)
        rows = [table.original_of(holders[digest]) for digest in vote.support if digest in needed and digest in holders]
        return [row for row in rows if self._recalls[row] < MAX_RECALLS]

    def _drop_needless(self, workload: int, vote: Vote) -> None:
        kept, known = self._kept.digests(workload), self._table.facts.comparisons.get(vote.standard, {})
        present = [digest for digest in vote.support if digest in kept]
        if self._has_baseline(vote):
            present = [digest for digest in present if digest not in known]
        else:
            if not self._awaits_baseline(workload):
                present = [digest for digest in present if not self._agrees(known.get(digest))]
            # On equal support keep the latest, so that a few odd outputs at the start do not crowd out the majority.
            present = sorted(present, key=vote.support.__getitem__)[::-1]
        self._kept.keep_only(workload, [*present[:MAX_KEPT], *self._arrivals])

    def _has_baseline(self, vote: Vote) -> bool:
        return bool(self._table.baseline[vote.voters].any())

    def _awaits_baseline(self, workload: int) -> bool:
        baseline = self._table.baseline_of(workload)
        return baseline is not None and self._table.status_of(baseline) in UNDER_WAY

    @staticmethod
    def _agrees(compared: OutputsCompared | None) -> bool:
        return compared is not None and not compared.difference and not compared.is_wider

    def _outputs_of(self, row: int) -> Outputs:
        outputs = self._table.outputs[row]
        assert outputs is not None
        return outputs

    def _with_digest(self, digest: str) -> Outputs:
        known = self._table.outputs.values
        self._by_digest.update((outputs.digest, outputs) for outputs in known[self._indexed :])
        self._indexed = len(known)
        return self._by_digest[digest]

    async def _compare(self, workload: int, digest: str, against: str) -> OutputsCompared | None:
        if known := self._table.facts.comparisons.get(against, {}).get(digest):
            return known
        path = self._kept.path_of(workload, digest)
        if compared := await self._compared(workload, self._with_digest(digest), path, against):
            self._recorder.record(compared)
        return compared

    async def _compared(self, workload: int, outputs: Outputs, path: Path, against: str) -> OutputsCompared | None:
        """Compares outputs with the kept ones whose digest is `against`.

        Returns None if a file is missing or damaged.
        """
        compared = OutputsCompared(outputs.digest, against)
        other_path = self._kept.path_of(workload, against)

        def compare() -> OutputsCompared | None:
            got, wanted = _read(path, outputs.digest), _read(other_path, against)
            if got is None or wanted is None:
                return None
            try:
                compared.is_wider = not compare_unnamed(got, wanted, self._tolerances)
            except WrongError as error:
                compared.difference = str(error)
            return compared

        if NO_OUTPUTS not in (outputs.digest, against):
            compared.had_other_inputs = outputs.inputs != self._with_digest(against).inputs
        return await asyncio.to_thread(compare)


def _read(path: Path, digest: str) -> list[dict[str, Tree]] | None:
    try:
        return [{}] if digest == NO_OUTPUTS else decode_outputs(path.read_bytes())
    except (OSError, ValueError):
        path.unlink(missing_ok=True)
        return None
