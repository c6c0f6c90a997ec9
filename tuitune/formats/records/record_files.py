"""Reads one of a candidate's small files as a record."""

import json
import re
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec

from tuitune.formats.files import head_of
from tuitune.formats.headers import STATISTIC_WORDS, Name, find_header
from tuitune.formats.importer import table_of
from tuitune.formats.limits import MAX_RECORD_BYTES, ContentError
from tuitune.formats.reader import READ_ERRORS, Reader, ReadOptions
from tuitune.formats.records.fields import Flattener, Record, as_one
from tuitune.formats.records.keys import Figure, Kind, ending_in, key_named
from tuitune.formats.records.names import FileRole
from tuitune.formats.tables.numbers import is_number, split_unit
from tuitune.formats.tables.rows import split_rows
from tuitune.formats.tables.statuses import states_failure, truth_of

MAX_SHOWN_CHARS = 4000
# A larger file is not one candidate's summary. The brackets are limited because the YAML parser recurses in C.
MAX_BYTES = {"json": MAX_RECORD_BYTES, "table": 1 << 20, "yaml": 1 << 17, "toml": 1 << 17, "text": 1 << 14, "log": 0}
MAX_YAML_BRACKETS = 2000
MAX_OTHER_FIELDS = 100
_SETTING = re.compile(r"(?:export |#define |-D|--)?([A-Za-z][\w./()\[\] -]{0,40}?)\s*[=:]\s*(.*?)")
_SETTINGS_IN_A_LINE = re.compile(r"[,;]?\s+(?=(?:-D|--)?[A-Za-z][\w.]*=)")
_TIMED = re.compile(r"(?:^|[,;\]] *)([A-Za-z][A-Za-z_ ]{0,30}?) *[=:] *(\d[\d.e+-]*(?: ?[a-zµ]+)?)(?=$|[,; ])", re.M)
_OF_THE_KERNEL = {"time", "latency", "runtime", "elapsed", "duration", "kernel", "gpu", "exec", "execution", "run"}
_decode = json.JSONDecoder().raw_decode


class RecordFiles:
    def __init__(self, options: ReadOptions, reader_of: Callable[[Path], Reader | None]) -> None:
        """`reader_of` gives a reader for a file that a known tool wrote."""
        self._flattener = Flattener(options)
        self._reader_of = reader_of
        # The key sets of JSON objects that were found to belong to no known tool.
        self._plain_shapes: set[tuple[str, ...]] = set()

    def with_options(self, options: ReadOptions) -> "RecordFiles":
        """Returns a `RecordFiles` for these options: this one, unless they name another time column or objective."""
        is_same = Flattener(options).asked == self._flattener.asked
        return self if is_same else RecordFiles(options, self._reader_of)

    def read(self, path: str, role: FileRole, size_bytes: int) -> Record | None:
        """Returns the file's record, or None. Raises OSError or one of READ_ERRORS if it is half-written or damaged."""
        if size_bytes > MAX_BYTES[role.form]:
            return Record(has_many=True) if role.form in ("json", "table") and role.is_result else None
        # Bad bytes in a text file are tolerated: a file with no suffix may be a program, and a .txt file may be a log.
        is_record = role.form != "text"
        most_bytes = MAX_BYTES[role.form] if path.endswith(".gz") else size_bytes + 1
        text = head_of(Path(path), most_bytes, "strict" if is_record else "replace").strip()
        if "\0" in text:
            if is_record:
                raise ContentError("holds NUL bytes")
            return None
        if role.form == "table":
            return self._table(text)
        if role.form == "json" or text.startswith(('{"', "{\n")):
            record = self._json(path, text, role)
        elif isinstance(members := _members(text, role), dict):
            record = self._record(members, text, role)
        else:
            return None
        is_wide = record is not None and not record.figure and len(record.cells) > MAX_OTHER_FIELDS
        return None if is_wide and role.kind is Kind.PLAIN and not role.is_result else record

    def in_log(self, text: str) -> Record | None:
        """The result that a program printed: a line of JSON, or a time with its unit."""
        for line in reversed(re.findall(r'^\{\s*".*\}(?=\s*$)|\A\{\n[\s\S]*\}\Z', text, re.MULTILINE)):
            try:
                if (record := self._flattener.record(json.loads(line), line)).figure:
                    return record
            except READ_ERRORS:
                continue
        times: dict[str, list[Record]] = {}
        for name, cell in _TIMED.findall(text):
            parsed = Name.of(name)
            is_kernel_time = parsed.says_time and {*parsed.stem} <= _OF_THE_KERNEL | STATISTIC_WORDS
            amount, per_second = split_unit(cell)
            if is_kernel_time and (per_second := per_second or parsed.per_second) and is_number(amount):
                members = {"_".join([*parsed.stem, "s"]): float(amount) / per_second}
                times.setdefault(name, []).append(self._flattener.record(members))
        record = Record()
        for rows in times.values():
            record.join(as_one(rows) or rows[-1], "log")
        return record if times else None

    def _record(self, members: dict[Any, Any], text: str, role: FileRole) -> Record:
        shown = text[:MAX_SHOWN_CHARS]
        record = self._flattener.record(members, shown, stage=role.stage)
        # A script may add the result to the file that has the configuration.
        has_result = any(key_named(name).is_time and key_named(name).per_second for name in record.cells)
        if role.kind is not Kind.PLAIN and not has_result and not any(map(members.get, ("status", "error"))):
            return self._flattener.record(members, shown, role.kind)
        return record

    def _json(self, path: str, text: str, role: FileRole) -> Record | None:
        documents, end = list[Any](), 0
        while end < len(text) or not documents:
            document, end = _decode(text, end)
            documents.append(document)
            end += len(text[end : end + 100]) - len(text[end : end + 100].lstrip())
        is_one = len(documents) == 1 and not path.endswith((".jsonl", ".ndjson"))
        if not is_one or not isinstance(first := documents[0], dict):
            first = documents[0] if is_one else documents
            has_rows = isinstance(first, list) and first and isinstance(first[0], dict)
            record = self._flattener.record({"rows" if has_rows else role.stem: first}, text[-MAX_SHOWN_CHARS:])
            return record if record.figure or record.has_many else None
        record = self._record(first, text, role)
        if not record.has_many and (shape := tuple(first)) not in self._plain_shapes:
            if reader := self._reader_of(Path(path)):
                return _of_a_tool(reader, record.text)
            self._plain_shapes.add(shape)
        return record

    def _table(self, text: str) -> Record | None:
        if (header := find_header(text := text + "\n")) is None:
            name, *cells = text.split()
            record = self._flattener.record({name: cells}, text[:MAX_SHOWN_CHARS]) if cells else None
        else:
            rows = zip(*split_rows(text[header.end :], header).columns, strict=True)
            members = [dict(zip(header.names, map(str.strip, row), strict=True)) for row in rows]
            record = self._flattener.record({"rows": members}, text[:MAX_SHOWN_CHARS])
        if record is None or not (record.figure or record.has_many):
            return None
        record.has_list = True
        return record


def _members(text: str, role: FileRole) -> object:
    if role.form == "toml":
        return tomllib.loads(text)
    if role.form == "yaml":
        if sum(map(text.count, "[{-?")) > MAX_YAML_BRACKETS and max(map(len, text.split("\n"))) > MAX_YAML_BRACKETS:
            raise ContentError("nested too deeply")
        return msgspec.yaml.decode(text)
    name = re.sub(r"\W+", "_", role.stem.removesuffix(".txt"))
    key = key_named(name)
    # A file that is one value: time_ms.txt, exit_code, error.txt, FAILED.
    if key.is_error:
        return {"error": text} if text else None
    if name.lower() in ("failed", "timeout", "crashed", "skipped") or (not text and _is_mark(name, role)):
        return {"status": name.lower(), "error": text}
    if text and all(is_number(split_unit(line)[0]) for line in text.split("\n")):
        if ending_in(name, "1") or role.stem.lower() == "status":
            return {"exit_code" if name.lower() == "status" else name: text}
        if key.figure or role.is_result:
            name = name if key.figure else "time"
            return {name: text.split() if "\n" in text else text}
    if name.lower().endswith("status") and 0 < len(text.split()) < 4 and not re.search("[=:]", text):
        return {name.lower(): text}
    is_flag = role.stage == "check" or ending_in(name, "true") or ending_in(name, "false")
    if is_flag and text.replace("_", "").isalpha():
        return {name if truth_of(text) is not None else f"{name}_status": text}
    lines = [line.strip() for line in text.split("\n") if not re.fullmatch(r"\s*(?:[;\[].*|#(?!define).*)?", line)]
    settings = [_SETTING.fullmatch(part) for line in lines for part in _SETTINGS_IN_A_LINE.split(line)]
    members = {setting[1]: setting[2].strip("\"'") for setting in settings if setting}
    is_named = role.is_result or role.kind is not Kind.PLAIN
    # A log's lines have colons too, and must not be read as settings.
    is_log = role.is_log and not is_named and (role.stage or not any(key_named(name).figure for name in members))
    # The output of `env` is not a configuration, and may hold secrets.
    is_environment = {"PATH", "HOME"} <= members.keys()
    return members if members and all(settings) and not is_log and not is_environment else None


def _is_mark(name: str, role: FileRole) -> bool:
    """Whether an empty file marks a failure, as MISMATCH does. An empty failures.txt or errors means the opposite."""
    return not role.is_log and states_failure(name) and not name.lower().endswith(("s", "err", "error"))


def _of_a_tool(reader: Reader, text: str) -> Record:
    """Reads a known tool's file as one candidate's result, if it has exactly one row."""
    if reader.path not in reader.files or (table := table_of(reader)).size != 1:
        return Record(has_many=True)
    row = table.candidate(0)
    cells = {"status": row.status, "time_s": row.time_s, "error": row.error and row.error["summary"]}
    cells = {name: str(cell or "") for name, cell in cells.items()}
    return Record(cells, figure=Figure.PLAIN, has_list=True, text=text)  # type: ignore[arg-type]
