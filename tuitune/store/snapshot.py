"""A table's columns on disk, so that a large run opens without replaying its journal. Safe to delete."""

import contextlib
import hashlib
import io
import zipfile
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from tuitune.model.candidate import Failure, Value
from tuitune.model.columns import Coded
from tuitune.model.events import MadeFrom, Outputs
from tuitune.model.facts import Facts
from tuitune.model.table import PLAIN_COLUMNS, Table
from tuitune.store.files import open_regular, replacing
from tuitune.store.journal import JournalReader, fold
from tuitune.store.run_directory import RunDirectory
from tuitune.store.versions import mode_for_copy

# Raise it when Table or Facts change. An older snapshot is then ignored.
LAYOUT = 9
# Replaying less than this is quicker than writing a snapshot.
WORTHWHILE_BYTES = 1 << 22
_SEAL_BYTES = 4096


class _Contents(msgspec.Struct):
    layout: int
    offset: int
    seal: str
    size: int
    facts: Facts
    params: dict[str, list[Value]]
    metrics: list[str]
    errors: list[Failure]
    devices: list[str]
    made_from: list[MadeFrom]
    outputs: list[Outputs]
    earlier_offsets: dict[int, list[int]]


def save(run: RunDirectory, table: Table, offset: int) -> None:
    """`table` holds the journal up to `offset`. If the folder cannot be written, there is no snapshot."""
    with contextlib.suppress(OSError), replacing(run.snapshot, "wb", permissions=mode_for_copy(run.journal)) as file:
        contents = _Contents(
            layout=LAYOUT,
            offset=offset,
            seal=_seal(run.journal, offset),
            size=table.size,
            facts=table.facts,
            params={name: column.values for name, column in table.params.items()},
            metrics=list(table.metrics),
            errors=table.errors.values,
            devices=table.devices.values,
            made_from=table.made_from.values,
            outputs=table.outputs.values,
            earlier_offsets=table.earlier_offsets,
        )
        encoded = np.frombuffer(msgspec.json.encode(contents), np.uint8)
        np.savez(file, encoded, *(column[: table.size] for column in _columns(table)))


def load(run: RunDirectory) -> tuple[Table, int]:
    """The table and how much of the journal it holds: nothing, unless there is a snapshot that fits."""
    try:
        with open_regular(run.snapshot) as file, zipfile.ZipFile(file) as archive:
            contents = msgspec.json.decode(_array(archive, 0).tobytes(), type=_Contents)
            if contents.layout != LAYOUT or contents.seal != _seal(run.journal, contents.offset):
                return Table(), 0
            table = Table()
            table.add_rows(contents.size)
            table.facts, table.earlier_offsets = contents.facts, contents.earlier_offsets
            table.params = {name: Coded(table.capacity, values) for name, values in contents.params.items()}
            table.errors.values, table.devices.values = contents.errors, contents.devices
            table.made_from.values, table.outputs.values = contents.made_from, contents.outputs
            for name in contents.metrics:
                table.metric_column(name)
            for index, column in enumerate(_columns(table), start=1):
                column[: table.size] = (
                    _array(archive, index).reshape(table.size).astype(column.dtype, casting="no", copy=False)
                )
            return table, contents.offset
    except Exception:  # A damaged archive raises errors of many kinds, and the journal holds it all.
        return Table(), 0


def read_table(run: RunDirectory) -> tuple[Table, int]:
    """The whole run, and the length of its journal up to the last whole line."""
    table, offset = load(run)
    reader = JournalReader(run.journal, offset)
    for chunk in reader.chunks():
        fold(table, chunk.entries())
    return table, reader.offset


def _array(archive: zipfile.ZipFile, index: int) -> Any:
    """Reads the whole member first, since only then does zipfile verify its checksum."""
    return np.load(io.BytesIO(archive.read(f"arr_{index}.npy")), allow_pickle=False)


def _columns(table: Table) -> list[Any]:
    plain = [getattr(table, name) for name in PLAIN_COLUMNS]
    return [*plain, *table.metrics.values(), *(column.codes for column in table.coded_columns())]


def _seal(journal: Path, offset: int) -> str:
    """A hash that changes if the journal is replaced or cut short."""
    with open_regular(journal) as file:
        head = file.read(min(_SEAL_BYTES, offset))
        file.seek(max(offset - _SEAL_BYTES, 0))
        return hashlib.sha256(head + file.read(min(_SEAL_BYTES, offset))).hexdigest()
