"""A JSON object with one long list of results, read a result at a time while it is still being written."""

import json
import re
from abc import abstractmethod
from collections.abc import Collection, Iterable, Iterator
from typing import Any, ClassVar

from tuitune.formats.files import Tail
from tuitune.formats.reader import LIVE_S, FileReader
from tuitune.model.candidate import RunState
from tuitune.model.errors import InputError
from tuitune.model.imported import Progressed, ReaderUpdate

# Commas are skipped like spaces: a file that is still open has one after its last result.
_GAP = re.compile(r"[\s,\ufeff]*")
_COLON = re.compile(r"\s*(:\s*)?")
# A value that the end of the input cut fails within this many characters of it, as "-Infinit" does.
_LONGEST_TOKEN = 12

# A result, and its text.
Item = tuple[Any, str]


class JsonStream:
    """The object's other members collect in `members`. The results may be a list's or an object's values."""

    def __init__(self, tail: Tail, results_keys: Collection[str]) -> None:
        self.tail = tail
        self.members: dict[str, Any] = {}
        self.found_results = False
        self.closed = False
        self._results_keys = results_keys
        self._open_brackets = ""
        # Unlike faster decoders, this one takes the bare Infinity and NaN that several tools write.
        self._decode = json.JSONDecoder().raw_decode

    @property
    def torn(self) -> bool:
        return not self.found_results or bool(self.tail.rest.strip(b", \t\r\n"))

    def batches(self) -> Iterator[list[Item]]:
        """The results that have been completed since the last call."""
        for data in self.tail.blocks():
            text, items, position = data.decode(errors="surrogateescape"), list[Item](), 0
            try:
                while (end := self._advance(text, position, items)) is not None:
                    position = end
            except json.JSONDecodeError as error:
                if len(text) - error.pos > _LONGEST_TOKEN and not error.msg.startswith("Unterminated"):
                    yield items
                    offset = self.tail.offset + len(text[: error.pos].encode(errors="surrogateescape"))
                    raise InputError(f"{self.tail.path}: not valid JSON at byte {offset:,}: {error.msg}") from None
            self.tail.take(len(data) - len(text[position:].encode(errors="surrogateescape")))
            yield items

    def require_closed(self) -> None:
        if not self.closed:
            size = self.tail.offset + len(self.tail.rest)
            raise InputError(f"{self.tail.path}: the JSON stops after {size:,} bytes: half-written or cut short")
        if not self.found_results:
            raise InputError(f"{self.tail.path}: has no list of results, '{next(iter(self._results_keys))}'")

    def _advance(self, text: str, position: int, items: list[Item]) -> int | None:
        """Reads one bracket, member or result. Returns where it ends, or None if the text ends first."""
        start = _GAP.match(text, position).end()  # type: ignore[union-attr]
        if start == len(text):
            return None
        if not self._open_brackets:
            if self.closed or text[start] != "{":
                raise json.JSONDecodeError("Expecting one object", text, start)
            self._open_brackets = "{"
            return start + 1
        if text[start] in "]}":
            self._open_brackets = self._open_brackets[:-1]
            self.closed = not self._open_brackets
            return start + 1
        key = ""
        if self._open_brackets != "{[":
            key, end = self._decode(text, start)
            colon = _COLON.match(text, end)
            assert colon is not None
            if (start := colon.end()) == len(text):
                return None
            if not colon[1] or not isinstance(key, str):
                raise json.JSONDecodeError("Expecting a key and ':'", text, start)
        if self._open_brackets == "{" and key in self._results_keys and text[start] in "[{":
            self._open_brackets += text[start]
            self.found_results = True
            return start + 1
        value, end = self._decode(text, start)
        if isinstance(value, int | float) and not text[end : end + _LONGEST_TOKEN].strip(".eE+-"):
            return None  # More digits may follow.
        if self._open_brackets == "{":
            self.members[key] = value
        else:
            items.append((value, text[start:end]))
        return end


class JsonReader(FileReader):
    """A format that is one such object. Unless it is `appended`, only a whole file is read."""

    results_key: ClassVar[str]
    other_results_keys: ClassVar[tuple[str, ...]] = ()
    appended = False

    @abstractmethod
    def describe(self, members: dict[str, Any]) -> Iterable[ReaderUpdate]:
        """What the members say of the run. Called before the first result, and again if more follow."""

    @abstractmethod
    def convert(self, result: Any, record: str) -> Iterable[ReaderUpdate]: ...

    def can_convert(self, members: dict[str, Any]) -> bool:
        """Whether results can be read with these members. If not, those after the results are fetched."""
        return self.appended

    def start(self) -> None:
        self.stream = JsonStream(self.tail, [self.results_key, *self.other_results_keys])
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
        ahead = JsonStream(Tail(self.tail.path), [self.results_key, *self.other_results_keys])
        for _ in ahead.batches():
            yield Progressed()
        ahead.require_closed()
        self.stream.members.update(ahead.members)

    def state(self) -> RunState:
        if self.stream.closed:
            return "finished"
        return "running" if self.stamp and self.stamp.age_s < LIVE_S else "interrupted"
