"""The CSV of Helion's autotuner, which has one line when a configuration starts and another when it ends."""

import ast
from collections.abc import Iterator
from pathlib import Path

from tuitune.formats import values
from tuitune.formats.reader import Probe
from tuitune.formats.tables.folding import FoldingReader, Line
from tuitune.formats.values import MS_PER_S
from tuitune.model.candidate import FAILED, Params, Status, Workload
from tuitune.model.imported import Imported

STATUSES = {
    "started": Status.BENCHMARKING,
    # A deduplicated configuration generated the same code as another, and has that one's time.
    **dict.fromkeys(("ok", "deduplicated"), Status.OK),
    **dict.fromkeys(("filtered", "source_rejected"), Status.SKIPPED),
    # The budget ran out before it was tried.
    "skipped": Status.CANCELLED,
    "timeout": Status.TIMEOUT,
    "peer_compilation_fail": Status.COMPILE_ERROR,
    "accuracy_error": Status.WRONG,
}
MAX_CONFIG_CHARS = 20_000
# Enough digits of the hash to tell one file's searches apart.
_HASH_DIGITS = 12


class HelionReader(FoldingReader):
    source = "helion"
    time_names = ("perf_ms",)
    columns = ("generation", "perf_ms", "compile_time_s")
    text_columns = ("run_id", "config_id", "config_index", "status", "config")

    @classmethod
    def claim(cls, probe: Probe) -> Path | None:
        return probe.path if probe.has_columns("generation", "status", "perf_ms", "config") else None

    def start(self) -> None:
        super().start()
        self._latest: dict[str, Imported] = {}
        self._searches = self._count = 0

    def candidates_of(self, lines: list[Line]) -> Iterator[Imported]:
        for cells, record in lines:
            word, workload = cells["status"].casefold(), self._workload_of(cells)
            before = self._latest.get(configuration := f"{workload} {cells['config']}")
            row = Imported(before.params if before else _params_of(cells["config"]), Status.OK, workload, record=record)
            row.status, row.key = STATUSES.get(word, Status.RUN_ERROR), str(self._count)
            row.name = cells.get("config_id") or cells.get("config_index")
            # A result replaces its "started" line. A "deduplicated" line also replaces an earlier failure, because the
            # same code has since run under another configuration.
            if before and (before.status is Status.BENCHMARKING or (word == "deduplicated" and before.error)):
                row.key, row.name, row.record = before.key, before.name, f"{before.record}\n{record}"
            row.time_s = values.seconds(cells["perf_ms"], MS_PER_S)
            row.metrics = values.numbers({name: cells.get(name) for name in ("compile_time_s", "generation")})
            if row.status is Status.OK and row.time_s is None:
                row.status, word = Status.RUN_ERROR, "no time"
            if row.status in FAILED or row.status is Status.SKIPPED:
                row.error = values.failure(values.stage_of(row.status), f"{word}; the table keeps no reason")
            self._latest[configuration], self._count = row, self._count + 1
            yield row

    def _workload_of(self, cells: dict[str, str]) -> Workload:
        """Returns a workload for each search in the file. `run_id` hashes the kernel, its shapes and the hardware."""
        self._searches += cells.get("config_index") == "1"
        if run := cells.get("run_id"):
            return {"run_id": run[:_HASH_DIGITS]}
        return {"search": self._searches} if self._searches > 1 else {}


def _params_of(config: str) -> Params:
    """The fields of `Config(block_sizes=[64, 64], num_warps=4)`, which is parsed and never evaluated."""
    try:
        call = ast.parse(config, mode="eval").body if len(config) <= MAX_CONFIG_CHARS else None
    except (SyntaxError, ValueError, MemoryError):
        call = None
    if not isinstance(call, ast.Call) or call.args:
        return {"config": config}
    fields = {
        str(one.arg): one.value.value if isinstance(one.value, ast.Constant) else values.typed(ast.unparse(one.value))
        for one in call.keywords
    }
    return values.flat(fields, values.scalar)
