"""What each column of a table is: a parameter, the time, a metric, a status or an error."""

import re
from dataclasses import dataclass, field

from tuitune.formats.headers import STATISTIC_WORDS, Header, Name, could_be_name, fold
from tuitune.formats.limits import ContentError
from tuitune.formats.spreadsheet import from_cell
from tuitune.formats.tables.numbers import is_number, split_unit
from tuitune.formats.tables.statuses import STATUS_HEADERS, is_blank, status_named
from tuitune.formats.values import per_second
from tuitune.model.errors import suggest

# These are a status only if they hold a status's words.
_LOOSE_STATUS_HEADERS = frozenset({"state", "result", "outcome"})
CHECK_HEADERS = frozenset({"correct", "verified", "is_correct"})
SUCCESS_HEADERS = frozenset({"ok", "success", "passed", "valid"}) | CHECK_HEADERS
FAILURE_HEADERS = frozenset({"failed", "exit_code", "exit_status", "returncode", "return_code"})
_ERROR_HEADERS = frozenset({"error", "errors", "err", "error_message", "error_msg", "failure", "reason", "exception"})
# Unlike an error, a remark does not make its row a failure.
_REMARK_HEADERS = frozenset({"comment", "comments", "message", "note", "notes", "remark", "remarks", "stderr"})
_ID_HEADERS = frozenset({"id", "#", "index", "idx", "candidate_id", "trial"})
_DATE_HEADERS = frozenset({"date", "timestamp", "datetime"})
_RESERVED_HEADERS = frozenset({"time", "time_s", "device", "stale"}).union(
    *(STATUS_HEADERS, _LOOSE_STATUS_HEADERS, SUCCESS_HEADERS, FAILURE_HEADERS),
    *(_ERROR_HEADERS, _REMARK_HEADERS, _ID_HEADERS, _DATE_HEADERS),
)
_MEASURED = re.compile(
    r"flop|[gtm]ops|throughput|bandwidth|gbps|speedup|energy|score|cycles|util|occupancy|/s\b|per_s|%"
)
# In a sample this long, a column of numbers that never repeat is not something that was swept.
_LONG_SAMPLE = 500


@dataclass
class Roles:
    """Columns by their place."""

    time: int | None
    # None if each cell has its own unit.
    time_per_second: float | None
    params: dict[str, int] = field(default_factory=dict)
    workload: dict[str, int] = field(default_factory=dict)
    # With what each is divided by, which for a time gives seconds.
    metrics: dict[str, tuple[int, float]] = field(default_factory=dict)
    statuses: list[int] = field(default_factory=list)
    error: int | None = None
    remark: int | None = None
    device: int | None = None
    stale: int | None = None


def choose_time(header: Header, sample: list[list[str]], asked: str | None) -> tuple[int, float | None]:
    names, units = [Name.of(name) for name in header.names], None
    if asked is not None:
        column, _, unit = asked.rpartition(":")
        if fold(asked) not in header.folded and (units := per_second(unit)):
            asked = column
        found = [place for place, name in enumerate(header.names) if name == asked]
        found = found or [place for place, name in enumerate(header.folded) if name == fold(asked)]
        if not found:
            raise ContentError(f"there is no column '{asked}'. {suggest(asked, filter(None, header.names))}")
    elif header.is_own_export:
        found = [header.names.index("time_s")]
    else:
        found = _time_columns(names)
    if len(found) != 1:
        listed = ", ".join(f"'{name}'" for name in [header.names[place] for place in found] or header.names[:24])
        problem = f"the time could be any of {listed}" if found else f"no time column is among {listed}"
        raise ContentError(f"{problem}. Name one with --time-column NAME.")
    place = found[0]
    units = units or names[place].per_second
    if units is None and not any(split_unit(cell)[1] for cell in sample[place]):
        name = header.names[place]
        raise ContentError(
            f"the time column '{name}' has no unit. Put s, ms, us or ns in its name, as in 'time_ms', "
            f"or give --time-column '{name}:ms'."
        )
    return place, units


def _time_columns(names: list[Name]) -> list[int]:
    found = [place for place, name in enumerate(names) if name.is_time]
    # time_ms beside time_min_ms and time_max_ms leaves no doubt, nor does latency_us beside delay_ms.
    found = [place for place in found if names[place].says_time or STATISTIC_WORDS & {*names[place].stem}] or found
    plain = [place for place in found if STATISTIC_WORDS.isdisjoint(names[place].stem)]
    return plain or found or [place for place, name in enumerate(names) if name.says_time]


def choose_roles(header: Header, sample: list[list[str]], time: int | None, time_per_second: float | None) -> Roles:
    roles, ids, others = Roles(time, time_per_second), [], []
    is_own = header.is_own_export and time == header.names.index("time_s")
    for place, (name, folded) in enumerate(zip(map(from_cell, header.names), header.folded, strict=True)):
        cells = [cell for cell in sample[place] if not is_blank(cell)]
        kind, _, bare = name.partition(".")
        if place == time or not name or folded.startswith("unnamed:") or folded in _DATE_HEADERS:
            continue
        if bare and kind in ("workload", "param"):
            (roles.workload if kind == "workload" else roles.params)[bare] = place
        elif bare and kind == "metric":
            roles.metrics[bare] = (place, 1.0)
        elif is_own and time is not None and folded not in _RESERVED_HEADERS:
            if place < time:
                roles.params[name] = place
            else:
                roles.metrics[name] = (place, 1.0)
        elif _is_status(folded, cells):
            roles.statuses.append(place)
        elif folded in _ERROR_HEADERS and roles.error is None and not _are_fractions(cells):
            roles.error = place
        elif folded in _REMARK_HEADERS:
            roles.remark = place if roles.remark is None else roles.remark
        elif folded in ("device", "stale"):
            setattr(roles, folded, place)
        elif folded in _ID_HEADERS and all(map(is_number, cells)):
            ids.append((name, place))
        else:
            others.append((name, place, cells))
    for name, place, cells in others:
        follows_time = time is not None and others[0][1] < time < place
        if len(others) == 1 or not _is_metric(name, cells, follows_time, len(sample[place])):
            roles.params[_unused(name, roles)] = place
        elif (parsed := Name.of(name)).per_second and parsed.per_second > 1 and parsed.stem not in ((), ("time",)):
            roles.metrics[_unused("_".join([*parsed.stem, "s"]), roles)] = (place, parsed.per_second)
        else:
            roles.metrics[_unused(name, roles)] = (place, 1.0)
    for name, place in ids:
        if roles.params:
            roles.metrics[_unused(name, roles)] = (place, 1.0)
        else:
            roles.params[name] = place
    return roles


def is_reserved(name: str) -> bool:
    """Whether a parameter or a metric of this name would be read back as something else."""
    folded = fold(name)
    return folded in _RESERVED_HEADERS or folded.endswith("_status") or not could_be_name(name)


def _is_status(folded: str, cells: list[str]) -> bool:
    if folded in STATUS_HEADERS or (folded in FAILURE_HEADERS and folded != "failed"):
        return True
    if folded in _LOOSE_STATUS_HEADERS or folded.endswith("_status"):
        return any(map(status_named, cells))
    is_flag = folded in SUCCESS_HEADERS or folded == "failed"
    return is_flag and all(cell.strip() in ("0", "1") or status_named(cell) for cell in cells)


def _are_fractions(cells: list[str]) -> bool:
    return all(map(is_number, cells)) and any(not cell.strip().lstrip("+-").isdigit() for cell in cells)


def _is_metric(name: str, cells: list[str], follows_time: bool, sample_size: int) -> bool:
    numbers = [cell for cell in cells if cell.strip().casefold().lstrip("+-") not in ("inf", "infinity")]
    if not all(map(is_number, numbers)):
        return False
    parsed = Name.of(name)
    names_time = parsed.says_time or "time" in parsed.stem or bool(STATISTIC_WORDS & {*parsed.stem})
    is_duration = parsed.per_second and (names_time or (follows_time and parsed.per_second > 1))
    if is_duration or _MEASURED.search(fold(name)):
        return True
    if sample_size >= _LONG_SAMPLE and len(set(cells)) > 0.9 * sample_size:
        return True
    # A swept value comes again and again, and a measured one hardly ever.
    return follows_time and (not cells or (_are_fractions(numbers) and len(set(cells)) > 0.6 * len(cells)))


def _unused(name: str, roles: Roles) -> str:
    while name in roles.params or name in roles.metrics:
        name += "_"
    return name
