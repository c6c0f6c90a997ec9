"""The runner's state, which changes only by an event that is already in the journal."""

import time

from tuitune.model.events import Ended, Event, Noticed
from tuitune.model.fold import apply_event
from tuitune.store import snapshot
from tuitune.store.journal import JournalWriter, read_result
from tuitune.store.run_directory import RunDirectory


def now() -> float:
    return round(time.time(), 4)


class Recorder:
    def __init__(self, run: RunDirectory) -> None:
        """The caller holds the run's lock."""
        self.run = run
        self.table, whole_bytes = snapshot.read_table(run)
        self._writer = JournalWriter(run.journal, whole_bytes)
        self._synced_bytes = whole_bytes

    def record(self, *events: Event) -> None:
        for event, offset in self._writer.append(list(events)):
            apply_event(self.table, event, offset)

    def notice(self, topic: str, text: str = "") -> None:
        if self.table.facts.notices.get(topic, "") != text:
            self.record(Noticed(topic, text))

    def result_of(self, row: int) -> Ended:
        """The row's latest result, with what the columns leave out."""
        return read_result(self.run.journal, int(self.table.offset[row]))

    def sync(self) -> None:
        """Makes what is written survive a power cut."""
        if self._synced_bytes != self._writer.size:
            self._synced_bytes = self._writer.size
            self._writer.sync()

    def close(self) -> None:
        if self._writer.size > snapshot.WORTHWHILE_BYTES:
            snapshot.save(self.run, self.table, self._writer.size)
        self._writer.close()
