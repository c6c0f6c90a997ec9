"""One of our own runs, followed through its journal."""

import functools
from collections.abc import Iterator
from pathlib import Path

from tuitune.formats.files import COMPARED_END_BYTES, Prefix, Stamp
from tuitune.model.candidate import Status
from tuitune.model.events import Ended, MadeFrom, StateChanged
from tuitune.model.fold import apply_event
from tuitune.model.profile import Profile
from tuitune.model.table import Table
from tuitune.sources.own_objective import why_unranked
from tuitune.sources.source import Details, Source, Step
from tuitune.sources.study_place import StudyPlace, place_of
from tuitune.store import snapshot
from tuitune.store.clock import Clock, steady_clock
from tuitune.store.files import open_regular
from tuitune.store.journal import Chunk, JournalReader, check_format, created_at, fold, read_profile, read_result
from tuitune.store.run_directory import RunDirectory, attempt_folder

MAX_LISTED_FILES = 200
# Beyond this, the runner's clock is not ours: it is on another host, or the time of day has been set.
CLOCK_SLACK_S = 2.0


class JournalSource(Source):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.run = RunDirectory(path)
        self._reader: JournalReader | None = None
        self._prefix = Prefix(self.run.journal)
        self._seen: Stamp | None = None
        self._inode: int | None = None
        # Whether the journal, as far as it has been read, says that a runner is at work.
        self._claims_runner = False
        self._last_beat_at = 0.0

    def fetch(self) -> Iterator[Step]:
        # Checked before reading, so that all of a dead runner's events are read before it is reported lost.
        runner_is_gone = self._claims_runner and not self.run.lock.is_held()
        stamp = Stamp.of(self.run.journal)
        # A copy that is renamed into place, as by rsync, may share only its beginning with the old journal.
        if stamp.inode != self._inode or not self._prefix.is_intact(stamp, will_ask_again=True):
            self._reader, self._seen, self._inode = None, None, stamp.inode
        if stamp != self._seen:
            yield from self._read(stamp)
            self._seen = stamp
            if self._claims_runner and not self.run.lock.is_held():
                yield from self.fetch()
        elif runner_is_gone:
            self._claims_runner = False
            yield self._lose_runner
        if self._claims_runner and (at := self.run.lock.watch.last_beat_at()) and at != self._last_beat_at:
            self._last_beat_at = at
            if abs(self.table.now() - at) > CLOCK_SLACK_S:
                yield functools.partial(self._set_clock, steady_clock(at))

    def details(self, row: int) -> Details:
        results = self._results_of(row)
        attempt = int(self.table.attempt[row])
        return Details(list(results.values()), self._files(row, attempt, results.get(attempt)))

    def samples_of(self, row: int) -> list[float]:
        results = self._results_of(row) if self.table.status_of(row) is Status.OK else {}
        return list(results.values())[-1].samples_s if results else []

    def profiles_of(self, row: int) -> dict[str, Profile]:
        taken = self.table.profiles_of(row)
        try:
            return {
                name: read_profile(self.run.journal, each.offset) for name, each in taken.items() if each.offset >= 0
            }
        except (OSError, ValueError):
            return {}

    def sanitized(self, row: int) -> str:
        """What the sanitizers said of the row's latest attempt, in a line."""
        results = self._results_of(row) if row in self.table.facts.to_sanitize else {}
        return result.sanitized if (result := results.get(int(self.table.attempt[row]))) else ""

    def files_of(self, row: int, attempt: int) -> list[Path]:
        return self._files(row, attempt, self._results_of(row).get(attempt))

    def versions_of(self, row: int) -> dict[str, Path]:
        """The study's files as they were for the row's latest result."""
        return self._versions(self.table.made_from[row])

    def _versions(self, made_from: MadeFrom | None) -> dict[str, Path]:
        read = self.table.facts.provenance.files_of(made_from) if made_from else {}
        return {name: self.run.versions.path_of(name, read[name]) for name in sorted(read) if not name.startswith("/")}

    def _results_of(self, row: int) -> dict[int, Ended]:
        """The latest for each attempt."""
        try:
            results = [read_result(self.run.journal, offset) for offset in self.table.offsets_of(row)]
        except (OSError, ValueError):
            # The run was removed or replaced, which the next fetch will show.
            return {}
        return {result.attempt: result for result in results}

    def _files(self, row: int, attempt: int, result: Ended | None) -> list[Path]:
        """The attempt's logs and binary, and then the versions of the study's files that it used."""
        folder = self.run.candidates / attempt_folder(row, (result and result.built_in) or attempt)
        sources = list(self._versions(result.made_from if result else None).values())
        listed = [*sorted(folder.glob("[!.]*"))[:MAX_LISTED_FILES], *sources[:MAX_LISTED_FILES]]
        return [path for path in listed if path.is_file()]

    def _read(self, stamp: Stamp) -> Iterator[Step]:
        opening = self._reader is None
        if self._reader is None:
            check_format(self.run.journal)
            table, offset = snapshot.load(self.run)
            self._reader = JournalReader(self.run.journal, offset)
            # The part that the snapshot covers is not read, so only its last bytes are watched for a rewrite.
            self._prefix = Prefix(self.run.journal, stamp, start := max(offset - COMPARED_END_BYTES, 0))
            with open_regular(self.run.journal) as file:
                # Its first line says when it was made.
                self.identity = file.readline(COMPARED_END_BYTES).decode(errors="replace")
                file.seek(start)
                self._prefix.extend(file.read(offset - start))
            self._claims_runner = table.facts.is_live
            if not table.facts.about.name:
                # Its first runner is about to start.
                table.facts.state, table.facts.about.name = "interrupted", self.path.resolve().name
            dated_at = created_at(self.run.journal) or self.run.journal.stat().st_mtime
            yield functools.partial(self._replace, table, dated_at, place_of(self.run))
        reader, start = self._reader, self._reader.offset
        for chunk in reader.chunks():
            self._prefix.extend(chunk.data)
            for change in chunk.state_changes():
                self._claims_runner = change.runner_pid is not None
            progress = min(reader.offset / max(stamp.size, 1), 0.999) if opening else 1.0
            yield functools.partial(self._fold, chunk, progress)
        if opening:
            yield functools.partial(self._opened, reader.offset, reader.offset - start)

    def _replace(self, table: Table, dated_at: float, study_place: StudyPlace | None) -> None:
        table.version = self.table.version + 1
        self.table, self.dated_at, self.study_place = table, dated_at, study_place
        self.runner_was_killed = False

    def _lose_runner(self) -> None:
        apply_event(self.table, StateChanged("interrupted", self.table.facts.last_at))
        self.runner_was_killed = True

    def _set_clock(self, clock: Clock) -> None:
        self.table.now = clock

    def _fold(self, chunk: Chunk, progress: float) -> None:
        # Decoded here and not by the reading thread, so that the events are folded while still in this core's cache.
        fold(self.table, chunk.entries())
        self.progress, self.runner_was_killed = progress, False

    def _opened(self, offset: int, replayed_bytes: int) -> None:
        self.progress = 1.0
        self.table.version += 1
        if replayed_bytes > snapshot.WORTHWHILE_BYTES:
            snapshot.save(self.run, self.table, offset)
        self.table.facts.about.unranked = why_unranked(self.run, self.table.facts.about)
