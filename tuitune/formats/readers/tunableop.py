"""PyTorch's TunableOp results: the solution that it chose for each operator and signature. There is no header."""

import re
from collections.abc import Iterator
from pathlib import Path

from tuitune.formats import values
from tuitune.formats.limits import ContentError
from tuitune.formats.reader import FileReader, Probe
from tuitune.formats.values import MS_PER_S
from tuitune.model.candidate import Failure, Status
from tuitune.model.events import Environment, Noticed
from tuitune.model.imported import Imported, ReaderUpdate
from tuitune.model.notices import NoticeKind

_START = re.compile(r"\s*(Validator,[A-Z_]+,|\w+TunableOp_\w+,\w+,[\w-]+[,\r\n])")
_WHOLE = re.compile(r"Validator,\w+,.|(?:[^,]+,){3}[\d.]")
NOTHING_RAN = Failure("benchmark", "no solution could be timed")


class TunableOpReader(FileReader):
    source = "tunableop"
    # The file is small, so any change re-reads all of it, including a last line that was incomplete.
    appended = False

    @classmethod
    def claim(cls, probe: Probe) -> Path | None:
        return probe.path if _START.match(probe.head) else None

    def start(self) -> None:
        self._rows: set[str] = set()

    def read_on(self) -> Iterator[ReaderUpdate]:
        for line in filter(None, map(str.strip, self.tail.lines())):
            yield from self._take(line)
        last = self.tail.rest.decode().strip()
        self.torn = bool(last) and not _WHOLE.match(last)
        if last and not self.torn:
            yield from self._take(last)
        yield Noticed("cut", "The file ends in the middle of a line." * self.torn, NoticeKind.DAMAGE)

    def _take(self, line: str) -> Iterator[ReaderUpdate]:
        # The time is optional, and PYTORCH_TUNABLEOP_BLAS_LOG adds the call's arguments after it.
        operator, signature, solution, time_ms, *_ = [*line.split(","), "", "", ""]
        if not solution:
            raise ContentError(f"the line '{line[:80]}' lacks an operator, a signature or a solution")
        if operator == "Validator":
            yield Environment({signature: solution})
        elif (key := f"{operator},{signature}") not in self._rows:  # PyTorch too takes the first.
            self._rows.add(key)
            row = Imported({"solution": solution}, Status.OK, {"operator": operator, "signature": signature})
            row.time_s, row.record = values.seconds(time_ms, MS_PER_S), line
            if time_ms and values.number(time_ms) is None:
                row.status, row.error = Status.RUN_ERROR, NOTHING_RAN
            yield row
