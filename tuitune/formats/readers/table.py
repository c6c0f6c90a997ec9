"""Any CSV or TSV with a row a candidate."""

import re
from pathlib import Path

from tuitune.formats.headers import Header, Name, fold, has_header_too_low, is_measure
from tuitune.formats.reader import Probe
from tuitune.formats.tables.csv_reader import CsvReader
from tuitune.formats.tables.numbers import is_number
from tuitune.model.objective import split_objective

MAX_TIME_NAME_CHARS = 60
MAX_NAME_WORDS = 4


class TableReader(CsvReader):
    source = "table"
    last_resort = True

    @classmethod
    def claim(cls, probe: Probe) -> Path | None:
        if probe.has_table_suffix and has_header_too_low(probe.head, probe.header):
            return probe.path
        if probe.named or (header := probe.header) is None:
            return probe.path if probe.named and (probe.has_table_suffix or probe.header) else None
        asked = fold((probe.options.time_column or "").partition(":")[0])
        names = [Name.of(name) for name in header.names if len(name) < MAX_TIME_NAME_CHARS]
        has_time = (bool(asked) and asked in header.folded) or any(name.is_time for name in names)
        if probe.has_table_suffix:
            objective = fold(split_objective(probe.options.objective or "")[0])
            has_measure = any(map(is_measure, header.names)) or (bool(objective) and objective in header.folded)
            return probe.path if has_time or has_measure or any(name.says_time for name in names) else None
        return probe.path if has_time and not _is_prose(header, probe.head) else None

    def header_of(self, head: str) -> Header | None:
        header = super().header_of(head)
        return None if has_header_too_low(head, header) else header


def _is_prose(header: Header, text: str) -> bool:
    """Whether a supposed table is really a log or prose, which can also have commas and the word "ms"."""
    rows = [row.split(header.delimiter) for row in text[header.end :].splitlines()[:3]]
    return (
        any(len(row) != len(header.names) for row in rows)
        or not any(is_number(cell) for row in rows for cell in row)
        or any(len(name.split()) > MAX_NAME_WORDS or re.search(r"\s\d", name) for name in header.names)
    )
