"""Looking up a row's earlier results that are still valid."""

from msgspec.structs import replace

from tuitune.engine.recorder import Recorder
from tuitune.model.candidate import Status
from tuitune.model.events import Ended, MadeFrom
from tuitune.model.vote import OUTVOTED


def is_wrong_by_itself(result: Ended) -> bool:
    """Whether a result failed its own check. One that was only outvoted can become right if the vote changes."""
    return result.status is Status.WRONG and not (result.error and result.error.stage == OUTVOTED)


class History:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._table = recorder.table
        self._today = recorder.table.facts.provenance

    def current_again(self, row: int) -> Ended | None:
        """Returns the row's latest result whose inputs match the current ones, as happens when an edit is undone."""
        return next((result for result, made_from in self._of(row) if not self._today.is_stale(made_from)), None)

    def measurement_of(self, row: int, key: int) -> Ended | None:
        """Returns the row's latest result for exactly this binary, measured with the current inputs."""
        return next((result for result, made_from in self._of(row) if self._measures(result, made_from, key)), None)

    def wrong_answer(self, row: int, key: int, knows_build: bool) -> Ended | None:
        """Returns the first wrong result of the row's current version.

        `knows_build` says whether every file that its build read is known.
        """
        same = self._of_same(row, key, knows_build)
        if self._table.made_from[row] is None and self._table.offset[row] > self._table.facts.outdated_offset:
            # The result is of format 1, and no input is known to have changed since.
            same.append(self._recorder.result_of(row))
        return next(filter(is_wrong_by_itself, same), None)

    def output_digests(self, row: int, key: int, knows_build: bool) -> list[str]:
        """Returns the digests of all outputs that the row's current version has produced."""
        digests = (result.outputs.digest for result in self._of_same(row, key, knows_build) if result.outputs)
        return list(dict.fromkeys(digests))

    def _of_same(self, row: int, key: int, knows_build: bool) -> list[Ended]:
        """Returns the results of the row's current version, oldest first.

        Two builds from the same inputs count as the same version, even if their bytes differ.
        """
        return [
            result
            for result, made_from in reversed(self._of(row))
            if self._measures(result, made_from, key) or (knows_build and not self._today.is_stale(made_from))
        ]

    def _measures(self, result: Ended, made_from: MadeFrom, key: int) -> bool:
        return key != 0 and result.key == key and self._today.holds(made_from.measure)

    def _of(self, row: int) -> list[tuple[Ended, MadeFrom]]:
        """Returns the row's results, latest first.

        Derived metrics are removed, as their definitions may have changed.
        """
        derived = self._table.facts.derived_names
        return [
            (
                replace(each, metrics={name: each.metrics[name] for name in each.metrics if name not in derived}),
                made_from,
            )
            for each in self._recorder.history_of(row)
            if (made_from := each.made_from) and each.status is not Status.CANCELLED
        ]
