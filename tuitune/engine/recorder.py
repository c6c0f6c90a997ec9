"""The runner's state, which changes only by an event that is already in the journal."""

from tuitune.model.events import Ended, Event, Noticed
from tuitune.model.fold import apply_events
from tuitune.model.notices import Topic
from tuitune.store import snapshot
from tuitune.store.clock import Clock
from tuitune.store.journal import JournalWriter, read_result, upgrade
from tuitune.store.run_directory import RunDirectory


class Recorder:
    def __init__(self, run: RunDirectory, clock: Clock) -> None:
        """The caller holds the run's lock."""
        self.run = run
        self.now = clock
        with run.writing():
            upgrade(run.journal)
        self.table, whole_bytes = snapshot.read_table(run)
        self.table.now = clock
        # Reading a long journal takes a while, and the writer cuts off what it has not seen.
        run.lock.require_kept()
        # When the run's last runner was last heard of.
        self.found_as_of = self.table.facts.last_at
        self._writer = JournalWriter(run.journal, whole_bytes)
        self._synced_bytes = whole_bytes

    def record(self, *events: Event) -> None:
        self.run.lock.require_kept()
        apply_events(self.table, self._writer.append(list(events)))

    def notice(self, topic: Topic, text: str = "") -> None:
        """Without a text, it withdraws the topic's notice."""
        said = self.table.facts.notices.get(topic.name)
        if (said.text if said else "") != text:
            self.record(Noticed(topic.name, text, topic.kind))

    def notice_once(self, topic: Topic, text: str) -> None:
        if topic.name not in self.table.facts.notices:
            self.notice(topic, text)

    def result_of(self, row: int) -> Ended:
        """The row's latest result, with what the columns leave out."""
        return read_result(self.run.journal, int(self.table.offset[row]))

    def history_of(self, row: int) -> list[Ended]:
        """All of the row's results, the latest first."""
        return [read_result(self.run.journal, offset) for offset in reversed(self.table.offsets_of(row))]

    def sync(self) -> None:
        """Makes what is written survive a power cut."""
        if self._synced_bytes != self._writer.size:
            self._synced_bytes = self._writer.size
            self._writer.sync()

    def close(self) -> None:
        if self._writer.size > snapshot.WORTHWHILE_BYTES and not self.run.lock.is_lost():
            snapshot.save(self.run, self.table, self._writer.size)
        self._writer.close()
