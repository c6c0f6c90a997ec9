"""Applies the user's column flags to a table. They override the roles that a reader chose."""

from collections.abc import Mapping

from tuitune.formats.headers import Header, Name, fold
from tuitune.formats.limits import ContentError
from tuitune.formats.reader import ReadOptions
from tuitune.formats.tables.numbers import is_number
from tuitune.formats.tables.roles import Roles, Sample
from tuitune.model.errors import suggest
from tuitune.model.objective import certain_direction, split_objective

# A prefix in the header fixes a column's role, as in param.status. `config.` is a parameter that may turn out to be
# part of the workload.
PREFIXES = ("workload", "param", "metric", "config")


def split_prefix(name: str) -> tuple[str, str]:
    kind, _, bare = name.partition(".")
    return (kind, bare) if bare and kind in PREFIXES else ("", name)


def place_named(asked: str, header: Header, shown: Mapping[str, int] | None = None) -> int | None:
    """Finds a column's index by its header or its displayed name, in any letter case."""
    spellings = [(name, place) for place, name in enumerate(header.names)]
    spellings += [*(shown or {}).items(), *((split_prefix(name)[1], place) for name, place in spellings)]
    exact = (place for name, place in spellings if name == asked)
    return next(exact, next((place for name, place in spellings if name and fold(name) == fold(asked)), None))


def require_column(asked: str, flag: str, header: Header, shown: Mapping[str, int] | None = None) -> int:
    if (place := place_named(asked, header, shown)) is None:
        raise ContentError(f"there is no column '{asked}' for {flag}. {suggest(asked, filter(None, header.names))}")
    return place


def settled_places(header: Header, options: ReadOptions) -> dict[int, str]:
    """Returns the roles that the user gave, by column index, for the columns that they named by header."""
    asked = [*((name, "workload") for name in options.workload_columns), *options.roles]
    return {place: role for name, role in asked if (place := place_named(name, header)) is not None}


def add_metric(roles: Roles, name: str, place: int) -> str:
    """Makes a column a metric, and returns its name. A time is converted to seconds, and its name ends in `_s`."""
    parsed, divisor = Name.of(name), 1.0
    if parsed.per_second and parsed.per_second > 1 and parsed.stem not in ((), ("time",)):
        name, divisor = "_".join([*parsed.stem, "s"]), parsed.per_second
    name = roles.unused(name)
    roles.metrics[name] = (place, divisor)
    return name


def obey(options: ReadOptions, roles: Roles, header: Header, sample: Sample) -> None:
    shown = roles.named_places()
    names = {place: name for name, place in shown.items()}
    asked = [(name, "workload", "--workload-column") for name in options.workload_columns]
    for column, role, flag in [*asked, *((name, role, "--column") for name, role in options.roles)]:
        place = require_column(column, flag, header, shown)
        _give(roles, place, role, names.get(place) or split_prefix(header.names[place])[1])
    if options.roles:
        roles.params = dict(sorted(roles.params.items(), key=lambda item: item[1]))
    if options.objective:
        _set_objective(options.objective, roles, header, sample)
    elif roles.objective not in roles.metrics and (roles.objective != "time_s" or roles.time is None):
        roles.objective = None


def _give(roles: Roles, place: int, role: str, name: str) -> None:
    if role == "metric" and place in (metric[0] for metric in roles.metrics.values()):
        return
    roles.release(place)
    if role in ("workload", "parameter"):
        (roles.workload if role == "workload" else roles.params)[roles.unused(name)] = place
    elif role == "metric":
        add_metric(roles, name, place)
    elif role == "name":
        roles.name, roles.key = place, [place]
    elif role == "file":
        roles.files.append(place)
    elif role == "error":
        if roles.error is not None:
            roles.add_flag(roles.error, "failed")
        roles.error = place
    elif role == "failed":
        roles.add_flag(place, "failed")
    elif role == "passed":
        roles.add_flag(place, "passed")
        roles.must_pass.append(place)


def _set_objective(written: str, roles: Roles, header: Header, sample: Sample) -> None:
    asked, direction = split_objective(written)
    shown = roles.named_places()
    if roles.time is not None:
        shown = {"time": roles.time, "time_s": roles.time} | shown
    place = require_column(asked, "--objective", header, shown)
    name = next((name for name, metric in roles.metrics.items() if metric[0] == place), None)
    if place == roles.time:
        name = "time_s"
    elif name is None:
        if any(map(str.strip, sample[place])) and not any(map(is_number, sample[place])):
            raise ContentError(f"column '{header.names[place]}' holds no numbers, so it cannot be the --objective")
        bare = next((name for name, other in shown.items() if other == place), split_prefix(header.names[place])[1])
        roles.release(place)
        name = add_metric(roles, bare, place)
    known = roles.direction if name == roles.objective else None
    roles.objective, roles.direction = name, direction or known or certain_direction(name)
