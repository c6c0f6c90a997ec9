"""Classifies a record's fields by their keys."""

import enum
import functools
import re
from typing import NamedTuple

from tuitune.formats.headers import STATISTIC_WORDS, Name, is_measure, words_of
from tuitune.formats.tables import flags, identity
from tuitune.formats.tables.statuses import is_blank, status_named, truth_of
from tuitune.model.candidate import Status


class Kind(enum.IntEnum):
    """The part of its record that a field was in. Columns are sorted in this order."""

    PROBLEM = enum.auto()
    CONFIG = enum.auto()
    PLAIN = enum.auto()
    MEASURED = enum.auto()


class Figure(enum.IntEnum):
    """How certain it is that a field is the candidate's measured result."""

    NONE = 0
    DOUBTFUL = 1
    PLAIN = 2


class Key(NamedTuple):
    # If the key holds an object whose members keep their own names, such as `params`: the kind of those members.
    group: Kind | None
    # The key describes the machine, or something else that is the same for every candidate.
    is_aside: bool
    # If the key names a stage, such as `compile`: the prefix for the names of its object's members.
    stage: str
    figure: Figure
    is_time: bool
    is_statistic: bool
    per_second: float | None
    # The key identifies the candidate, and is not a parameter even if it is listed among them.
    is_label: bool
    is_error: bool
    is_trace: bool


UNIT_KEYS = ("unit", "units", "time_unit", "time_units")
# These are matched against the whole of a key's words, with a space between them.
_GROUPS = {
    Kind.PROBLEM: re.compile(r"(?:problem|workload)(?: (?:size|shape|dims))?|shapes?|sizes|dims"),
    Kind.CONFIG: re.compile(
        r"(?:\w+ )?(?:params?|parameters|config|configuration|cfg|conf|args|arguments|kwargs|knobs|options|opts"
        r"|settings|hparams|hyperparams|hyperparameters|tunables|defines)|tuning|point|candidate|variant|schedule"
    ),
    Kind.MEASURED: re.compile(
        r"metrics?|results?|measurements?|measured|stats|statistics|summary|perf|performance|outputs?|outcome|counters"
        r"|run|bench|benchmark"
    ),
    Kind.PLAIN: re.compile("meta|metadata|info|extra"),
}
_ASIDE = re.compile(r"(?:env|environment|system|sys|machine|platform|hardware|git|versions|context)(?: ?info)?")
_STAGES = {
    "compile": re.compile(r"(?:compile|compiler|compilation|build)(?: \w+)?"),
    "check": re.compile(r"(?:check|verify|verification|validate|validation|correctness)(?: \w+)?"),
}
_SPREADS = frozenset({"std", "stddev", "stdev", "sd", "mad", "iqr"})
_OF_A_KERNEL = frozenset({"kernel", "gpu", "cpu", "run", "exec", "execution", "wall", "total", "bench", "samples"})
_THROUGHPUT = re.compile(r"flop|[gtm]ops|throughput|bandwidth|[gm]bps|per_s|/s|cycles", re.IGNORECASE)


@functools.lru_cache(maxsize=1 << 13)
def key_named(name: str) -> Key:
    words, parsed = words_of(name), Name.of(name)
    spaced, stem = " ".join(words), set(parsed.stem)
    is_time = parsed.says_time or (parsed.per_second is not None and stem <= _OF_A_KERNEL | STATISTIC_WORDS)
    is_label = identity.is_id(name) or identity.is_name(name) or identity.is_date(name, [])
    return Key(
        group=next((kind for kind, pattern in _GROUPS.items() if pattern.fullmatch(spaced)), None),
        is_aside=bool(_ASIDE.fullmatch(spaced)),
        stage=next((stage for stage, pattern in _STAGES.items() if pattern.fullmatch(spaced)), ""),
        figure=Figure.PLAIN
        if (is_time and parsed.per_second) or _THROUGHPUT.search(name)
        else Figure(is_time or parsed.is_time or is_measure(name)),
        is_time=is_time,
        is_statistic=bool(stem) and stem <= STATISTIC_WORDS | _SPREADS | {"value"},
        per_second=parsed.per_second,
        is_label=is_label or identity.names_files(name, []) or identity.counts_repeats(name, []),
        is_error=spaced in ("error", "errors", "err", "exception", "failure", "failures", "error message", "error msg"),
        is_trace=spaced in ("traceback", "trace", "stack", "stacktrace", "stack trace", "backtrace"),
    )


@functools.lru_cache(maxsize=1 << 12)
def ending_in(name: str, cell: str) -> Status | None:
    """Returns the status that one field implies. None if it implies none, or only that one stage succeeded."""
    if is_blank(cell):
        return None
    if key_named(name).is_error or name.endswith("_error"):
        return None if truth_of(cell) is False or cell[0].isdigit() else Status.RUN_ERROR
    telling = flags.telling_of(name, [cell], follows_result=False)
    if telling == "status":
        status = status_named(cell) or Status.RUN_ERROR
        return None if status is Status.OK and len(words_of(name)) > 1 else status
    has_failed = telling in ("passed", "failed") and truth_of(cell) != (telling == "passed")
    return Status.RUN_ERROR if has_failed and status_named(cell) is not Status.OK else None
