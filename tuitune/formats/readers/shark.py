"""The IREE (SHARK) tuner's directory, from its logs, specs and binaries, while it runs and after."""

import re
import statistics
from collections.abc import Iterator
from pathlib import Path

from tuitune.formats import values
from tuitune.formats.files import Stamp, Tail, head_of, stamps_of
from tuitune.formats.importer import table_of
from tuitune.formats.reader import Probe, Reader, ReadOptions, state_without_end
from tuitune.formats.readers import shark_table
from tuitune.formats.readers.shark_analysis import Analysis, analysis_of
from tuitune.formats.readers.shark_logs import LOG_LINE, ParsedLogs, Phase
from tuitune.formats.values import US_PER_S
from tuitune.model.candidate import Failure, Params, RunState, Status
from tuitune.model.errors import InputError
from tuitune.model.events import Described, Noticed, Probed
from tuitune.model.imported import Imported, Progressed, ReaderUpdate, Restarted

# A model can take minutes to compile, and nothing is logged meanwhile.
LIVE_S = 330.0
MAX_SPEC_BYTES = 1 << 18
UNITLESS = "mean_time"
NO_UNIT = f"This version of the tuner drops the unit of its times, so they are shown as '{UNITLESS}'."
_FOLDERS = ("candidates", "candidates/specs", "candidates/compiled", "candidates/failed")
# A candidate's files. The first two hold its configuration.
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
    # A spec shows only some of a candidate's parameters, so rows that look alike are not repeats.
    has_repeats = False

    @classmethod
    def claim(cls, probe: Probe) -> Path | None:
        name, is_log = probe.path.name, LOG_LINE.match(probe.head)
        is_run_log = name.startswith("autotune_") and re.search(r"Input Arguments:|[Cc]andidate", probe.head)
        is_summary = re.search(r" - INFO - (Candidate \d+ time: |Top dispatch candidates)", probe.head)
        is_output = "===== All Dispatch Benchmark Results" in probe.head[:200]
        is_ours = (is_log and (is_run_log or (is_summary and name.startswith("summary")))) or is_output
        is_analysis = shark_table.is_analysis(probe) and shark_table.run_logs(probe.path.parent)
        return probe.path.parent if is_ours or is_analysis else None

    def __init__(self, path: Path, options: ReadOptions) -> None:
        super().__init__(path, options)
        self._stamps: dict[Path, Stamp] = {}
        self._tables: list[Path] = []
        self._files: dict[int, list[Path]] = {}
        self._start()

    def _start(self) -> None:
        self._parsed = ParsedLogs()
        self._tails: dict[Path, Tail] = {}
        self._sent: dict[str | None, Imported] = {}
        self._knobs: dict[int, Params] = {}
        self._analysis = Analysis()
        self._layout: object = None

    def read(self) -> Iterator[ReaderUpdate]:
        self._folder = folder = self.files[0].parent
        watched = (*self._tails, *self._tables, folder, *(folder / name for name in _FOLDERS))
        stamps = {self.files[0]: Stamp.of(self.files[0])} | stamps_of(watched)
        if stamps != self._stamps:
            yield from self._read_change()
            self._stamps = stamps

    def state(self) -> RunState:
        phase = self._parsed.model if self._parsed.model.started else self._parsed.dispatch
        return "finished" if phase.benchmarks_ended else state_without_end(self._stamps.values(), LIVE_S)

    def _read_change(self) -> Iterator[ReaderUpdate]:
        logs = shark_table.run_logs(self._folder)
        outputs = [*self._folder.glob("output.log*"), *self._folder.glob("results.log*")]
        if not all(log in (*logs, *outputs) and tail.is_intact() for log, tail in self._tails.items()):
            self._start()
        was_started = self._parsed.dispatch.started
        for log in (*logs, *outputs):
            take = self._parsed.take_log_line if log in logs else self._parsed.take_output_line
            for count, line in enumerate(self._tails.setdefault(log, Tail(log)).lines(), 1):
                take(line)
                if not count % 1000:
                    yield Progressed()
        if self._parsed.dispatch.started and not was_started:
            self._knobs.clear()  # A spec that was read before now may have been half-written.
        claimed = [file for file in self.files if ".csv" in file.suffixes and file.exists()]
        self._tables = (claimed or sorted(self._folder.glob("*candidate_analysis.csv*")))[:1]
        parsed = self._parsed
        self._baselines = {"dispatch": parsed.baselines_of(parsed.dispatch), "model": parsed.baselines_of(parsed.model)}
        # The analysis is checked against the logged times, so it is read again when more are logged.
        tables = [(Stamp.of(table), len(parsed.dispatch.times)) for table in self._tables]
        is_new = (layout := (parsed.is_2024, tables, self._baselines)) != self._layout
        if is_new:
            self._layout, self._sent = layout, {}
            yield Restarted()
            yield Described(name=self.name, objective=UNITLESS if self._parsed.is_2024 else "time_s")
            yield Noticed("unit", NO_UNIT if self._parsed.is_2024 else "")
            yield from self._read_analysis()
        changed = []
        for row in self._rows():
            if self._sent.get(row.key) != row:
                self._sent[row.key] = row
                changed.append(row)
                yield row
        # Send duplicates again, because one may have been sent before the row that it refers to.
        yield from (row for row in changed if row.duplicate_of)
        if is_new:
            yield from self._probes(changed)

    def _probes(self, rows: list[Imported]) -> Iterator[Probed]:
        """Yields the baseline's time on each device. Like the tuner, we rank a time against its device's baseline."""
        for place, row in enumerate(rows):
            if row.baseline and len(baselines := self._baselines[str(row.workload["phase"])]) > 1:
                yield from (Probed(place, device, time) for device, time in baselines.items())

    def _read_analysis(self) -> Iterator[ReaderUpdate]:
        self._analysis = Analysis()
        for path in self._tables:
            reader = shark_table.SharkTableReader(path, ReadOptions())
            reader.files.append(path)
            try:
                self._analysis = analysis_of(table_of(reader), self._parsed.dispatch)
            except InputError as error:
                self._analysis.notice = values.text(error)
            yield Noticed("analysis", self._analysis.notice)

    def _ids_in(self, folder: str, pattern: str) -> set[int]:
        try:
            names = [path.name for path in (self._folder / "candidates" / folder).iterdir()]
        except OSError:
            return set()
        return {int(found[1]) for name in names if (found := re.fullmatch(r"(\d{1,9})" + pattern, name))}

    def _rows(self) -> Iterator[Imported]:
        parsed = self._parsed
        built, rejected = self._ids_in("compiled", r"\.vmfb"), self._ids_in("failed", r"\.mlir")
        built |= self._ids_in("compiled/benchmark_failed", r"\.vmfb")
        planned = self._ids_in("specs", r"_spec\.mlir") | self._ids_in("", r"(?:_config)?\.mlir")
        logged = {*parsed.dispatch.lines, *parsed.dispatch.duplicates}
        for candidate in sorted({*planned, *built, *rejected, *logged, *self._analysis.results}):
            is_built = False if candidate in rejected else candidate in built or None
            yield self._row("dispatch", parsed.dispatch, candidate, is_built)
        for candidate in sorted(parsed.model.lines):
            # A binary proves nothing here: the dispatch phase's stays in place until the model phase replaces it.
            yield self._row("model", parsed.model, candidate, parsed.model.compiles_ended or None)

    def _row(self, name: str, phase: Phase, candidate: int, is_built: bool | None) -> Imported:
        original = phase.duplicates.get(candidate, candidate)
        row = Imported(self._params_of(candidate), Status.OK, {"phase": name}, key=f"{name} {candidate}")
        row.baseline, row.record = candidate == 0, "\n".join(phase.lines.get(candidate, ()))
        row.duplicate_of = f"{name} {original}" if original != candidate else None
        row.name, row.files = str(candidate), self._files_of(candidate)
        analysed = self._analysis.results.get(original) if name == "dispatch" else None
        # The baseline is timed several times, and one failure does not discard its other times.
        times = None if original and original in phase.failed else phase.times.get(original)
        if times:
            row.device, time = _device_and_time(phase, original, self._baselines[name])
            if self._parsed.is_2024:
                row.metrics = values.numbers({UNITLESS: time})
            else:
                row.time_s = time / US_PER_S
        elif analysed and original not in phase.failed and original not in phase.timeouts:
            row.status, row.time_s = analysed.status, analysed.time_s
            row.error = Failure(**analysed.error) if analysed.error else None
        else:
            row.status, row.error = _untimed(phase, original, True if row.duplicate_of else is_built)
        row.device = (analysed and analysed.device) or row.device
        return row

    def _params_of(self, candidate: int) -> Params:
        if self._analysis.knobs:
            return {"candidate": candidate} | self._analysis.knobs.get(candidate, {})
        if candidate not in self._knobs:
            self._knobs[candidate] = next(filter(None, map(_knobs_in, self._files_of(candidate)[:2])), {})
        return {"candidate": candidate} | self._knobs[candidate]

    def _files_of(self, candidate: int) -> list[Path]:
        if candidate not in self._files:
            self._files[candidate] = [self._folder / "candidates" / name.format(candidate) for name in _FILES]
        return self._files[candidate]


def _device_and_time(phase: Phase, candidate: int, baselines: dict[str, float]) -> tuple[str | None, float]:
    """Returns a candidate's device and mean time.

    The baseline's row uses the fastest device, so that a candidate whose device is unknown gains no advantage.
    """
    if not candidate and baselines:
        return next(iter(baselines.items()))
    time, device = statistics.fmean(phase.times[candidate]), phase.devices.get(candidate)
    if device is None and baselines and (share := phase.shares.get(candidate)):
        device = min(baselines, key=lambda one: abs(baselines[one] - time / share))
    return device, time


def _untimed(phase: Phase, candidate: int, is_built: bool | None) -> tuple[Status, Failure | None]:
    """Infers the status of a candidate with no time. Most failures are not logged: a stage just ends without it."""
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
