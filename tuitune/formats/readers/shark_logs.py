"""What the IREE (SHARK) tuner's logs say of its two phases, in the current layout and that of 2024."""

import re
import statistics
from collections import defaultdict
from dataclasses import dataclass, field

LOG_LINE = re.compile(r"\d{4}-\d\d-\d\d [\d:,.]+ - ([A-Z]+) - (.*)")
_NUMBER = r"(inf|nan|\d+(?:\.\d+)?(?:e[+-]?\d+)?)"
# For most of 2025 these lines said "ms", but the numbers have always been microseconds.
_TIMED = re.compile(rf"[Bb]enchmark time of candidate (\d+): {_NUMBER}")
_RANKED = re.compile(rf"^Candidate (\d+) time: {_NUMBER}(?:.*\((\d+\.?\d*)% of baseline)?")
_DEVICES = re.compile(r"devices: \[(.*)\]")
_COMPILING = re.compile(r"^Compiling candidate (\d+)")
_BENCHMARK_TIMEOUT = re.compile(r"^Benchmark of candidate (\d+) timed out")
_COMMAND_TIMEOUT = re.compile(r"^Command (?>.*?[/_](\d+)\.(?:vmfb|mlir)).* (timed out after .*)")
_COLLISION = re.compile(r"collided at candidate \[([\d, ]+)\]")
_COMPILES_ENDED = re.compile(r"Successfully compiled|benchmark(_\w+)?\(\)|Total: \d+ \| Compiled")
_BENCHMARKS_ENDED = re.compile(r"Top \w+ candidates|All candidates are slower|No candidates to benchmark")
_OLD_DISPATCH = re.compile(rf"(\d+)\s+Mean Time: {_NUMBER}")
_OLD_TOP = re.compile(rf"{_NUMBER}\t\S*?(\d{{1,9}})\.mlir\t")
_OLD_MODEL = re.compile(rf"Benchmarking: (\S+) on device (.+?): {_NUMBER}")
_OLD_MODEL_FAILED = re.compile(r"Benchmarking result of (\S+) on device")


@dataclass
class Phase:
    """The dispatch phase times kernels alone; the model phase times the best of them in the whole model."""

    # The log's lines about each candidate.
    lines: defaultdict[int, list[str]] = field(default_factory=lambda: defaultdict(list))
    times: defaultdict[int, list[float]] = field(default_factory=lambda: defaultdict(list))
    devices: dict[int, str] = field(default_factory=dict)
    # The baseline's times on each device, where the log names them.
    baselines: defaultdict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    # Each top candidate's time, as a fraction of the baseline's time on the same device.
    shares: dict[int, float] = field(default_factory=dict)
    # For each candidate that timed out: the stage, and the log's message.
    timeouts: dict[int, tuple[str, str]] = field(default_factory=dict)
    failed: set[int] = field(default_factory=set)
    duplicates: dict[int, int] = field(default_factory=dict)
    started: bool = False
    compiles_ended: bool = False
    benchmarks_ended: bool = False
    out_of_time: bool = False

    def end(self) -> None:
        self.compiles_ended = self.benchmarks_ended = True

    def note_time(self, candidate: int, spelled: str) -> None:
        if 0 < (time := float(spelled)) < float("inf"):
            self.times[candidate].append(time)
        else:
            self.failed.add(candidate)


class ParsedLogs:
    def __init__(self) -> None:
        self.dispatch, self.model = Phase(), Phase()
        self.current = self.dispatch
        self.is_2024 = False
        self._devices: list[str] = []

    def baselines_of(self, phase: Phase) -> dict[str, float]:
        """Returns the baseline's mean time on each device, fastest first.

        The tuner times the baseline on each device in turn, before and after the candidates.
        """
        times, count = phase.times.get(0, []), len(self._devices)
        by_device: dict[str, list[float]] = phase.baselines
        if not by_device and count and not len(times) % count and 0 not in phase.failed:
            by_device = {device: times[place::count] for place, device in enumerate(self._devices) if times}
        means = {device: statistics.fmean(times) for device, times in by_device.items()}
        return dict(sorted(means.items(), key=lambda pair: pair[1]))

    def take_log_line(self, line: str) -> None:
        if not (entry := LOG_LINE.match(line)):
            return
        level, message = entry[1], entry[2].rstrip()
        if (candidate := self._about_candidate(self.current, message)) is not None:
            self.current.lines[candidate].append(line.rstrip())
        elif message in ("compile()", "compile_candidates()", "compile_models()"):
            self.is_2024 = self.is_2024 or message != "compile()"
            if self.dispatch.started or message == "compile_models()":
                self._enter_model_phase()
            self.current.started = True
        elif devices := _DEVICES.fullmatch(message):
            self._devices = re.findall(r"'([^']*)'", devices[1])
        elif collision := _COLLISION.search(message):
            kept, *others = map(int, re.findall(r"\d+", collision[1]))
            self.current.duplicates.update(dict.fromkeys(others, kept))
        elif _COMPILES_ENDED.match(message):
            self.current.compiles_ended = True
        elif message.startswith("Top dispatch candidates"):
            self._enter_model_phase()
        elif _BENCHMARKS_ENDED.match(message):
            self.current.end()
        elif level == "WARNING" and "time limit" in message.casefold():
            self.current.out_of_time = True

    def _enter_model_phase(self) -> None:
        self.dispatch.end()
        self.current = self.model

    @staticmethod
    def _about_candidate(phase: Phase, message: str) -> int | None:
        if found := _TIMED.search(message):
            phase.note_time(int(found[1]), found[2])
        elif found := _RANKED.search(message):
            phase.end()
            if int(found[1]) not in phase.times:
                phase.note_time(int(found[1]), found[2])
            if found[3] and float(found[3]):
                phase.shares[int(found[1])] = float(found[3]) / 100
        elif found := _BENCHMARK_TIMEOUT.search(message):
            phase.timeouts[int(found[1])] = "benchmark", message[message.index("timed out") :]
        elif found := _COMMAND_TIMEOUT.search(message):
            phase.timeouts[int(found[1])] = "benchmark" if phase.compiles_ended else "compile", found[2]
        else:
            found = _COMPILING.search(message)
        return int(found[1]) if found else None

    def take_output_line(self, line: str) -> None:
        """Reads a line of the 2024 layout's `output.log`, which is written after each phase."""
        phase = self.dispatch
        if found := _OLD_DISPATCH.match(line):
            candidate, phase.times[int(found[1])] = int(found[1]), [float(found[2])]
        elif found := _OLD_TOP.match(line):  # The same time, with more digits.
            candidate, phase.times[int(found[2])] = int(found[2]), [float(found[1])]
            phase.end()
        elif found := _OLD_MODEL.match(line) or _OLD_MODEL_FAILED.match(line):
            phase, in_name = self.model, re.search(r"candidate_(\d+)\.vmfb", found[1])
            candidate = int(in_name[1]) if in_name else 0
            phase.note_time(candidate, found[3] if found.re is _OLD_MODEL else "inf")
            if found.re is _OLD_MODEL and candidate:
                phase.devices[candidate] = found[2]
            elif found.re is _OLD_MODEL and 0 < float(found[3]) < float("inf"):
                phase.baselines[found[2]].append(float(found[3]))
            phase.end()
        else:
            for failed in map(int, re.findall(r"Candidate (\d+) not (?:in)?completed", line)):
                phase.failed.add(failed)
                phase.lines[failed].append(f"Candidate {failed} did not complete")
            return
        self.is_2024 = True
        phase.lines[candidate].append(line.rstrip())
