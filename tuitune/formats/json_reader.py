"""The base for a format that is one JSON object with a list of results."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any, ClassVar

from tuitune.formats.files import Tail
from tuitune.formats.json_stream import JsonStream
from tuitune.formats.reader import FileReader, state_without_end
from tuitune.model.candidate import RunState
from tuitune.model.imported import Progressed, ReaderUpdate


class JsonReader(FileReader):
    """Reads the results one at a time. A half-written file is an error, unless the format is `appended`."""

    # The keys under which the list of results may be.
    results_keys: ClassVar[tuple[str, ...]]
    appended = False

    @abstractmethod
    def convert(self, result: Any, record: str) -> Iterable[ReaderUpdate]:
        """Converts one result to updates. `result` is the decoded JSON, and `record` is its text."""

    def describe(self, members: dict[str, Any]) -> Iterable[ReaderUpdate]:
        """Converts the object's other members to updates. Called before the first result, and again if more follow."""
        return ()

    def can_convert(self, members: dict[str, Any]) -> bool:
        """Whether these members are enough to convert results. If not, the members after the results are read first."""
        return self.appended

    def start(self) -> None:
        self.stream = JsonStream(self.tail, self.results_keys)
        self._described: int | None = None

    def read_on(self) -> Iterator[ReaderUpdate]:
        members = self.stream.members
        for items in self.stream.batches():
            if self.stream.found_results and self._described != len(members):
                if not self.stream.closed and not self.can_convert(members):
                    yield from self._look_ahead()
                self._described = len(members)
                yield from self.describe(members)
            for result, record in items:
                yield from self.convert(result, record)
            yield Progressed()
        self.torn = self.stream.torn
        if not self.appended or not self.stream.found_results:
            self.stream.require_closed()

    def _look_ahead(self) -> Iterator[ReaderUpdate]:
        ahead = JsonStream(Tail(self.tail.path), self.results_keys)
        for _ in ahead.batches():
            yield Progressed()
        ahead.require_closed()
        self.stream.members.update(ahead.members)

    def state(self) -> RunState:
        return "finished" if self.stream.closed else state_without_end(filter(None, [self.stamp]))
