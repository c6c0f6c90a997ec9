"""A JSON object with one long list of results, read a result at a time while it is still being written."""

import codecs
import json
import re
from collections.abc import Collection, Iterator
from typing import Any

from tuitune.formats.files import Tail
from tuitune.formats.limits import MAX_COLUMNS, MAX_RECORD_BYTES, ContentError, require_at_most

# Commas are skipped like spaces: a file that is still open has one after its last result.
GAP = re.compile(r"[\s,\ufeff]*")
_COLON = re.compile(r"\s*(:\s*)?")
# A value that is cut off by the end of the input, such as "-Infinit", fails this near to that end.
_LONGEST_TOKEN = 12

# A result, and its text.
Item = tuple[Any, str]


class JsonStream:
    """Yields the results, which are a list's items or an object's values. Other members collect in `members`."""

    def __init__(self, tail: Tail, results_keys: Collection[str]) -> None:
        self.tail = tail
        self.members: dict[str, Any] = {}
        self.found_results = False
        self.closed = False
        self._results_keys = results_keys
        self._open_brackets = ""
        self._members_chars = 0
        # Unlike faster decoders, this one takes the bare Infinity and NaN that several tools write.
        self._decode = json.JSONDecoder().raw_decode

    @property
    def torn(self) -> bool:
        return not self.found_results or bool(self.tail.rest.strip(b", \t\r\n"))

    def batches(self) -> Iterator[list[Item]]:
        """The results that have been completed since the last call."""
        for data in self.tail.blocks():
            # A block may end in the middle of a character. Those bytes are left for the next block.
            (text, _), items, position = codecs.utf_8_decode(data), list[Item](), 0
            try:
                while (end := self._advance(text, position, items)) is not None:
                    position = end
            except json.JSONDecodeError as error:
                if len(text) - error.pos > _LONGEST_TOKEN and not error.msg.startswith("Unterminated"):
                    yield items
                    offset = self.tail.offset + len(text[: error.pos].encode())
                    raise ContentError(f"not valid JSON at byte {offset:,}: {error.msg}") from None
            self.tail.take(len(text[:position].encode()))
            yield items

    def require_closed(self) -> None:
        if not self.closed:
            size = self.tail.offset + len(self.tail.rest)
            raise ContentError(f"the JSON stops after {size:,} bytes: half-written or cut short")
        if not self.found_results:
            raise ContentError(f"has no list of results, '{next(iter(self._results_keys))}'")

    def _advance(self, text: str, position: int, items: list[Item]) -> int | None:
        """Reads one bracket, member or result. Returns where it ends, or None if the text ends first."""
        start = GAP.match(text, position).end()  # type: ignore[union-attr]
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
            key, start = self._read_key(text, start)
            if start == len(text):
                return None
        if self._open_brackets == "{" and key in self._results_keys and text[start] in "[{":
            self._open_brackets += text[start]
            self.found_results = True
            return start + 1
        value, end = self._decode(text, start)
        if may_have_more_digits(value, text, end):
            return None
        if self._open_brackets == "{":
            self.members[key] = value
            require_at_most(MAX_COLUMNS, len(self.members), "keys besides the results")
            self._members_chars += end - position
            if self._members_chars > MAX_RECORD_BYTES:
                raise ContentError(f"more than the limit of {MAX_RECORD_BYTES >> 20} MB besides the results")
        else:
            items.append((value, text[start:end]))
        return end

    def _read_key(self, text: str, start: int) -> tuple[str, int]:
        """Returns a member's key, and where its value starts, which is `len(text)` if the text ends first."""
        key, end = self._decode(text, start)
        colon = _COLON.match(text, end)
        assert colon is not None
        if colon.end() < len(text) and (not colon[1] or not isinstance(key, str)):
            raise json.JSONDecodeError("Expecting a key and ':'", text, colon.end())
        return key, colon.end()


def may_have_more_digits(value: object, text: str, end: int) -> bool:
    """Whether a value that was decoded up to `end` is a number that the end of the text may have cut off."""
    return isinstance(value, int | float) and not text[end : end + _LONGEST_TOKEN].strip(".eE+-")
