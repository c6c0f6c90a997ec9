"""The IREE (SHARK) tuner's candidate analysis CSV."""

from pathlib import Path

from tuitune.formats.headers import Header
from tuitune.formats.limits import ContentError
from tuitune.formats.reader import Probe
from tuitune.formats.tables.convert import Converter
from tuitune.formats.tables.csv_reader import CsvReader
from tuitune.formats.tables.endings import Ending
from tuitune.formats.tables.numbers import is_number
from tuitune.formats.tables.roles import Roles
from tuitune.formats.tables.statuses import is_true
from tuitune.formats.values import US_PER_S
from tuitune.model.candidate import Failure, Status

STAGE_COLUMNS = ("to_compile", "compile_status", "to_benchmark", "benchmark_device_id", "benchmark_status")
TIME_COLUMN = "benchmark_time_us"
METRICS = {
    "candidate_id": ("candidate_id", 1.0),
    "baseline_benchmark_time_us": ("baseline_time_s", US_PER_S),
    # Despite its name, lower is better.
    "benchmark_speedup": ("time_over_baseline", 1.0),
}
PROBLEM_KNOBS = ("knob_m", "knob_n", "knob_k")
UNTRIED = Failure("compile", "not tried")
DUPLICATE = Failure("benchmark", "built the same binary as another candidate")
NOT_REACHED = Failure("benchmark", "the benchmark did not reach it")
COMPILE_FAILURE = Failure("compile", "did not compile; the tuner discards the compiler's output")
BENCHMARK_FAILURE = Failure("benchmark", "failed or timed out in the benchmark; the tuner keeps no reason")
MAY_BE_SHIFTED = (
    "Candidate 1's row looks like the baseline's, so each result may be a row too low, as release 3.9 writes them. "
    "Open the tuning directory, whose log settles it."
)


def is_analysis(probe: Probe) -> bool:
    return probe.has_columns("to_compile", "compile_status")


def run_logs(folder: Path) -> list[Path]:
    """Returns the full log, or failing that the summary log, which repeats a part of it."""
    return (sorted(folder.glob("autotune_*.log*")) or sorted(folder.glob("summary*.log*")))[:1]


class _StageConverter(Converter):
    def ending(self, instead_of_time: str | None, *cells: str) -> Ending:
        to_compile, compiled, to_benchmark, device, benchmarked, *_ = cells
        if to_compile.strip().casefold() not in ("true", "false", "1", "0"):
            raise ContentError(
                f"a row has '{to_compile[:40]}' in column 'to_compile', where the tuner writes True or False. "
                "Remove any row that is not a candidate, such as one of units."
            )
        if not is_true(to_compile):
            return Status.SKIPPED, UNTRIED
        if not is_true(compiled):
            return Status.COMPILE_ERROR, COMPILE_FAILURE
        if not is_true(to_benchmark):
            return Status.SKIPPED, DUPLICATE
        if not device.strip():
            return Status.CANCELLED, NOT_REACHED
        if not is_true(benchmarked) or instead_of_time is not None:
            return Status.RUN_ERROR, BENCHMARK_FAILURE
        return Status.OK, None


class SharkTableReader(CsvReader):
    source = "shark"
    converter_type = _StageConverter

    @classmethod
    def claim(cls, probe: Probe) -> Path | None:
        # If a log is beside the table, `SharkReader` reads both as one run.
        return probe.path if is_analysis(probe) and not run_logs(probe.path.parent) else None

    def roles_of(self, header: Header, sample: list[list[str]]) -> Roles:
        places = {name: place for place, name in enumerate(header.folded)}
        if missing := [name for name in (*STAGE_COLUMNS, TIME_COLUMN) if name not in places]:
            raise ContentError(f"the analysis has no column '{missing[0]}'")
        roles = Roles(places[TIME_COLUMN], US_PER_S, device=places["benchmark_device_id"])
        roles.statuses = [places[name] for name in STAGE_COLUMNS]
        roles.metrics = {ours: (places[name], by) for name, (ours, by) in METRICS.items() if name in places}
        for name, place in places.items():
            if name in PROBLEM_KNOBS:
                roles.workload[name[-1].upper()] = place
            elif name.startswith("knob_"):
                roles.params[name.removeprefix("knob_")] = place
        # Rank by the ratio to the baseline, as the tuner does, so that a slower device is no handicap.
        shares = sample[places["benchmark_speedup"]] if "benchmark_speedup" in places else []
        if len({*sample[places["benchmark_device_id"]]} - {""}) > 1 and any(map(is_number, shares)):
            roles.objective = "time_over_baseline"
        ids = [cell.strip() for cell in sample[places["candidate_id"]]] if "candidate_id" in places else []
        stages = [is_true(sample[place][ids.index("1")]) for place in roles.statuses[:3] if "1" in ids]
        if stages == [True, True, False]:
            roles.unranked = MAY_BE_SHIFTED
        roles.name = places.get("candidate_id")
        return roles
