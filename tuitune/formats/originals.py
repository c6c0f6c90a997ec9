"""Stores the parts of an imported row that a table has no column for: its record, files and samples."""

import zlib
from collections.abc import Sequence

import msgspec
import numpy as np

from tuitune.model.columns import Floats, Rows


class Original(msgspec.Struct, array_like=True, gc=False):
    """One row as its tool recorded it."""

    record: str = ""
    # As bytes, because a file's name need not be text.
    files: list[bytes] = []
    folder: bytes = b""


def pack(originals: Sequence[Original | str], heading: str = "") -> bytes:
    return zlib.compress(msgspec.msgpack.encode((heading, originals)), level=1)


class Originals:
    """Stores every row's `Original`, compressed a batch at a time because records are far larger than columns."""

    def __init__(self) -> None:
        # Samples are not compressed, because an export reads every row's, in any order.
        self.samples_s: list[dict[int, Floats]] = []
        self._packed: list[tuple[Rows, bytes]] = []
        self._unpacked: tuple[bytes, str, list[Original | str]] = (b"", "", [])

    def add(self, rows: Rows, packed: bytes, samples_s: dict[int, Floats]) -> int:
        """Returns the batch's number."""
        self._packed.append((rows, packed))
        self.samples_s.append(samples_s)
        return len(self._packed) - 1

    def get(self, batch: int, row: int) -> Original:
        rows, packed = self._packed[batch]
        if self._unpacked[0] is not packed:
            unpacked = msgspec.msgpack.decode(zlib.decompress(packed), type=tuple[str, list[Original | str]])
            self._unpacked = (packed, *unpacked)
        _, heading, originals = self._unpacked
        original = originals[int(np.flatnonzero(rows == row)[-1])]
        return Original(heading + original) if isinstance(original, str) else original
