"""Which column of a table is the time, and in what unit."""

from collections.abc import Container

from tuitune.formats.headers import STATISTIC_WORDS, Header, Name, fold
from tuitune.formats.limits import ContentError
from tuitune.formats.tables.choices import require_column, split_prefix
from tuitune.formats.tables.numbers import split_unit
from tuitune.formats.tables.roles import Sample
from tuitune.formats.values import per_second

_UNIT_HEADERS = ("time_unit", "time_units", "unit", "units")


def choose_time(
    header: Header, sample: Sample, asked: str | None, taken: Container[int] = ()
) -> tuple[int, float | None]:
    """Returns the time column's index, which is not one of `taken`, and its units per second."""
    units = None
    if asked is not None:
        column, _, unit = asked.rpartition(":")
        if fold(asked) not in header.folded and (units := per_second(unit)):
            asked = column
        found = [require_column(asked, "--time-column", header)]
    else:
        found = time_columns(header, taken)
    if len(found) != 1:
        listed = ", ".join(f"'{name}'" for name in [header.names[place] for place in found] or header.names[:24])
        if found:
            raise ContentError(f"the time could be any of {listed}. Name one with --time-column NAME.")
        raise ContentError(
            f"no time column is among {listed}. Name one with --time-column NAME, "
            "or rank by another column with --objective NAME:max or NAME:min."
        )
    place, name = found[0], header.names[found[0]]
    units = units or Name.of(split_prefix(name)[1]).per_second
    has_own_units = unit_column(header, sample) is not None or any(split_unit(cell)[1] for cell in sample[place])
    if units is None and not has_own_units:
        raise ContentError(
            f"the time column '{name}' has no unit. Put s, ms, us or ns in its name, as in 'time_ms', "
            f"or give --time-column '{name}:ms'."
        )
    return place, units


def time_columns(header: Header, taken: Container[int] = ()) -> list[int]:
    """Returns the columns that could be the time."""
    if header.is_own_export and header.names.index("time_s") not in taken:
        return [header.names.index("time_s")]
    split = {place: split_prefix(name) for place, name in enumerate(header.names) if place not in taken}
    names = {place: Name.of(bare) for place, (kind, bare) in split.items() if kind in ("", "metric")}
    found = [place for place, name in names.items() if name.is_time]
    # Prefer time_ms to time_min_ms and time_max_ms, and latency_us to delay_ms.
    found = [place for place in found if names[place].says_time or STATISTIC_WORDS & {*names[place].stem}] or found
    plain = [place for place in found if STATISTIC_WORDS.isdisjoint(names[place].stem)]
    return plain or found or [place for place, name in names.items() if name.says_time]


def unit_column(header: Header, sample: Sample) -> int | None:
    places = (header.folded.index(name) for name in _UNIT_HEADERS if name in header.folded)
    return next((place for place in places if any(map(per_second, set(sample[place])))), None)
