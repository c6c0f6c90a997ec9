"""The base for a table in which several lines make one candidate."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import ClassVar

from tuitune.formats.headers import Header
from tuitune.formats.tables.csv_reader import CsvReader
from tuitune.formats.tables.numbers import Notation, is_number
from tuitune.formats.tables.rows import Chunk
from tuitune.model.imported import Imported, Progressed, ReaderUpdate

# One line of the table: its cells by column name, and its text.
Line = tuple[dict[str, str], str]


class FoldingReader(CsvReader):
    heeds_options = False
    # The tool's own numeric columns and its text columns. A file may spell them in any letter case.
    columns: ClassVar[tuple[str, ...]]
    text_columns: ClassVar[tuple[str, ...]]

    @abstractmethod
    def candidates_of(self, lines: list[Line]) -> Iterable[Imported]:
        """Returns the candidates that these lines add or change. Their numbers already have a decimal point."""

    def updates_of(
        self, header: Header, chunks: Iterable[Chunk], from_start: Callable[[], Iterable[Chunk]]
    ) -> Iterator[ReaderUpdate]:
        known = (*self.columns, *self.text_columns)
        names = [folded if folded in known else name for name, folded in zip(header.names, header.folded, strict=True)]
        for chunk in chunks:
            columns = {name: list(map(str.strip, cells)) for name, cells in zip(names, chunk.columns, strict=True)}
            numeric = {name: cells for name, cells in columns.items() if name not in self.text_columns}
            notation = Notation(header.delimiter, numeric.values())
            for name, cells in numeric.items():
                cells[:] = [repr(notation.number(cell, name)) if is_number(cell) else cell for cell in cells]
            rows = [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]
            yield from self.candidates_of(list(zip(rows, chunk.records, strict=True)))
            yield Progressed()
