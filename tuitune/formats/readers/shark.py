"""The IREE (SHARK) tuner's directory, from its logs, specs and binaries, while it runs and after."""

import re
import statistics
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from tuitune.formats import values
from tuitune.formats.files import Stamp, Tail, head_of, stamps_of
from tuitune.formats.importer import table_of
from tuitune.formats.reader import Probe, Reader, ReadOptions, state_without_end
from tuitune.formats.readers import shark_table
from tuitune.formats.readers.shark_logs import LOG_LINE, Phase, Story
from tuitune.formats.values import US_PER_S
from tuitune.model.candidate import Candidate, Failure, Params, RunState, Status
from tuitune.model.errors import InputError
from tuitune.model.events import Described, Noticed
from tuitune.model.imported import Imported, Progressed, ReaderUpdate, Restarted

# A model can take minutes to compile, and nothing is logged meanwhile.
LIVE_S = 330.0
MAX_SPEC_BYTES = 1 << 18
UNITLESS = "mean_time"
NO_UNIT = f"This version of the tuner drops the unit of its times, so they are shown as '{UNITLESS}'."
_FOLDERS = ("candidates", "candidates/specs", "candidates/compiled", "candidates/failed")
# The first two are where a candidate's configuration is spelled out.
_FILES = (
    "specs/{}_spec.mlir",
    "{}_config.mlir",
    "{}.mlir",
    "failed/{}.mlir",
    "compiled/{}.vmfb",
    "compiled/{}.vmfb.crash_report.mlir",
    "kernel_traces/{}_kernel_trace.csv",
)
_KNOB = re.compile(
    r"\b(workgroup|reduction|subgroup|tile_sizes|workgroup_size|subgroup_size|subgroup_[mn]_count"
    r"|mma_kind|intrinsic)\s*=\s*(?:\[+([\d, ]+)\]|(\d+)|#[\w.]+<(\w+))"
)


class SharkReader(Reader):
    source = "shark"

    @classmethod
    def claim(cls, probe: Probe) -> Path | None:
        name, is_log = probe.path.name, LOG_LINE.match(probe.head)
        is_run_log = name.startswith("autotune_") and re.search(r"Input Arguments:|[Cc]andidate", probe.head)
        is_summary = re.search(r" - INFO - (Candidate \d+ time: |Top dispatch candidates)", probe.head)
        is_output = "===== All Dispatch Benchmark Results" in probe.head[:200]
        is_ours = (is_log and (is_run_log or (is_summary and name.startswith("summary")))) or is_output
        is_analysis = not probe.named and shark_table.is_analysis(probe) and shark_table.run_logs(probe.path.parent)
        return probe.path.parent if is_ours or is_analysis else None

    def __init__(self, path: Path, options: ReadOptions) -> None:
        super().__init__(path, options)
        self._stamps: dict[Path, Stamp] = {}
        self._tables: list[Path] = []
        self._files: dict[int, list[Path]] = {}
        self._start()

    def _start(self) -> None:
        self._story = Story()
        self._tails: dict[Path, Tail] = {}
        self._sent: dict[str | None, Imported] = {}
        self._knobs: dict[int, Params] = {}
        self._analysis: dict[int, Candidate] = {}
        self._layout: tuple[bool, list[Stamp]] | None = None

    def read(self) -> Iterator[ReaderUpdate]:
        self._folder = folder = self.files[0].parent
        watched = (*self._tails, *self._tables, folder, *(folder / name for name in _FOLDERS))
        stamps = {self.files[0]: Stamp.of(self.files[0])} | stamps_of(watched)
        if stamps != self._stamps:
            yield from self._read_change()
            self._stamps = stamps

    def state(self) -> RunState:
        phase = self._story.model if self._story.model.started else self._story.dispatch
        return "finished" if phase.benchmarks_ended else state_without_end(self._stamps.values(), LIVE_S)

    def _read_change(self) -> Iterator[ReaderUpdate]:
        # The summary only repeats a part of the full log.
        logs = (shark_table.run_logs(self._folder) or sorted(self._folder.glob("summary*.log*")))[:1]
        outputs = [*self._folder.glob("output.log*"), *self._folder.glob("results.log*")]
        if not all(log in (*logs, *outputs) and tail.is_intact() for log, tail in self._tails.items()):
            self._start()
        was_started = self._story.dispatch.started
        for log in (*logs, *outputs):
            take = self._story.take_log_line if log in logs else self._story.take_output_line
            for count, line in enumerate(self._tails.setdefault(log, Tail(log)).lines(), 1):
                take(line)
                if not count % 1000:
                    yield Progressed()
        if self._story.dispatch.started and not was_started:
            self._knobs.clear()  # A spec that was read before now may have been half-written.
        self._tables = sorted(self._folder.glob("*candidate_analysis.csv*"))[:1]
        if (layout := (self._story.is_2024, list(map(Stamp.of, self._tables)))) != self._layout:
            self._layout, self._sent = layout, {}
            yield Restarted()
            yield Described(name=self.name, objective=UNITLESS if self._story.is_2024 else "time_s")
            yield Noticed("unit", NO_UNIT if self._story.is_2024 else "")
            yield from self._read_analysis()
        changed = []
        for row in self._rows():
            if self._sent.get(row.key) != row:
                self._sent[row.key] = row
                changed.append(row)
                yield row
        # A duplicate may have come before the row that it names.
        yield from (row for row in changed if row.duplicate_of)

    def _read_analysis(self) -> Iterator[ReaderUpdate]:
        for path in self._tables:
            reader = shark_table.SharkTableReader(path, ReadOptions())
            reader.files.append(path)
            try:
                table = table_of(reader)
            except InputError as error:
                yield Noticed("analysis", values.text(error))
                continue
            ids = table.numbers("candidate_id").tolist()
            tried = [row for row, one in enumerate(ids) if one >= 0 and table.errors[row] != shark_table.UNTRIED]
            self._analysis = {int(ids[row]): table.candidate(row) for row in tried}

    def _ids_in(self, folder: str, pattern: str) -> set[int]:
        try:
            names = [path.name for path in (self._folder / "candidates" / folder).iterdir()]
        except OSError:
            return set()
        return {int(found[1]) for name in names if (found := re.fullmatch(r"(\d{1,9})" + pattern, name))}

    def _rows(self) -> Iterator[Imported]:
        story = self._story
        built, rejected = self._ids_in("compiled", r"\.vmfb"), self._ids_in("failed", r"\.mlir")
        built |= self._ids_in("compiled/benchmark_failed", r"\.vmfb")
        planned = self._ids_in("specs", r"_spec\.mlir") | self._ids_in("", r"(?:_config)?\.mlir")
        dispatches = {*planned, *built, *rejected, *story.dispatch.lines, *story.dispatch.duplicates, *self._analysis}
        for candidate in sorted(dispatches):
            is_built = False if candidate in rejected else candidate in built or None
            yield self._row("dispatch", story.dispatch, candidate, is_built)
        for candidate in sorted(story.model.lines):
            # The dispatch phase's binary stays until this one replaces it.
            yield self._row("model", story.model, candidate, story.model.compiles_ended or None)

    def _row(self, name: str, phase: Phase, candidate: int, is_built: bool | None) -> Imported:
        original = phase.duplicates.get(candidate, candidate)
        row = Imported(self._params_of(candidate), Status.OK, {"phase": name}, key=f"{name} {candidate}")
        row.baseline, row.record = candidate == 0, "\n".join(phase.lines.get(candidate, ()))
        row.duplicate_of = f"{name} {original}" if original != candidate else None
        row.device = phase.devices.get(original)
        row.files = self._files_of(candidate)
        analysed = self._analysis.get(original) if name == "dispatch" else None
        times = phase.times.get(original)
        if times and self._story.is_2024:
            row.metrics = values.numbers({UNITLESS: statistics.fmean(times)})
        elif times:
            row.time_s = statistics.fmean(times) / US_PER_S
        elif analysed and original not in phase.timeouts:
            row.status, row.time_s = analysed.status, analysed.time_s
            row.error = Failure(**analysed.error) if analysed.error else None
        else:
            row.status, row.error = _untimed(phase, original, True if row.duplicate_of else is_built)
        return replace(row, device=analysed.device) if analysed else row

    def _params_of(self, candidate: int) -> Params:
        if candidate in self._analysis:
            return {"candidate": candidate} | self._analysis[candidate].params
        if candidate not in self._knobs and not self._analysis:
            self._knobs[candidate] = next(filter(None, map(_knobs_in, self._files_of(candidate)[:2])), {})
        return {"candidate": candidate} | self._knobs.get(candidate, {})

    def _files_of(self, candidate: int) -> list[Path]:
        if candidate not in self._files:
            self._files[candidate] = [self._folder / "candidates" / name.format(candidate) for name in _FILES]
        return self._files[candidate]


def _untimed(phase: Phase, candidate: int, is_built: bool | None) -> tuple[Status, Failure | None]:
    """The tuner logs few failures: most show only as a stage that ended without a result."""
    if candidate in phase.timeouts:
        return Status.TIMEOUT, Failure(*phase.timeouts[candidate])
    if candidate in phase.failed:
        return Status.RUN_ERROR, shark_table.BENCHMARK_FAILURE
    if is_built is False or (not is_built and phase.compiles_ended):
        return Status.COMPILE_ERROR, shark_table.COMPILE_FAILURE
    if not is_built:
        return Status.COMPILING if candidate in phase.lines else Status.QUEUED, None
    if not phase.benchmarks_ended:
        return Status.COMPILED, None
    if phase.out_of_time and candidate > max(phase.times, default=0):
        return Status.CANCELLED, shark_table.NOT_REACHED
    return Status.RUN_ERROR, shark_table.BENCHMARK_FAILURE


def _knobs_in(spec: Path) -> Params:
    try:
        found = _KNOB.findall(head_of(spec, MAX_SPEC_BYTES))
    except (OSError, InputError):
        return {}
    # A spec that was merged with others names its own configuration first.
    knobs: Params = {}
    for name, sizes, count, word in found:
        knobs.setdefault(name, values.typed(count) if count else word or "x".join(re.findall(r"\d+", sizes)))
    return knobs
