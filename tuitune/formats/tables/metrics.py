"""Tells whether a column of numbers is a metric or a parameter."""

import re

from tuitune.formats.headers import STATISTIC_WORDS, Name, is_measure, spaced_words
from tuitune.formats.tables.numbers import are_fractions, is_number
from tuitune.formats.tables.problems import is_tuned, may_be_size
from tuitune.formats.tables.statuses import is_blank, mentions_failure

_OBSERVED = re.compile(
    r"\b(?:err(?:or)?|diff|std|stddev|stdev|variance|checksum|misses|instructions|spills?)\b"
    r"|\b(?:code|binary|artifact|object|stack) (?:size|bytes)"
)
# These are metrics only after the time column. Before it, they may be parameters.
_OBSERVED_AFTERWARDS = re.compile(
    r"\b(?:rank|pct|percent|ratio|temp|temperature|power|watts|regs|registers|rss|mem|memory|peak|iterations|iters)\b"
)
# In a sample this long, a column that just counts the rows is not a parameter.
_LONG_SAMPLE = 500


def is_metric(name: str, cells: list[str], follows_result: bool) -> bool:
    """Whether a column is a metric.

    In doubt it is not, since that would make different candidates look like repeats.
    """
    distinct = [cell.strip() for cell in set(cells) if not is_blank(cell)]
    numbers = [cell for cell in distinct if cell.casefold().lstrip("+-") not in ("inf", "infinity")]
    if is_measure(name) and any(map(is_number, numbers)):
        numbers = [cell for cell in numbers if not mentions_failure(cell)]
    if not all(map(is_number, numbers)):
        return False
    parsed, words = Name.of(name), spaced_words(name)
    names_time = parsed.says_time or "time" in parsed.stem or bool(STATISTIC_WORDS & {*parsed.stem})
    is_duration = parsed.per_second and (names_time or (follows_result and parsed.per_second > 1))
    if is_duration or is_measure(name) or _OBSERVED.search(words) or (names_time and are_fractions(numbers)):
        return True
    if follows_result and (not distinct or parsed.says_time or _OBSERVED_AFTERWARDS.search(words)):
        return True
    if is_tuned(name) or may_be_size(name):
        return False
    filled = sum(not is_blank(cell) for cell in cells)
    is_varied = len(distinct) > 0.6 * filled
    if parsed.per_second and are_fractions(numbers) and is_varied:
        return True
    if not follows_result:
        is_serial = len(cells) >= _LONG_SAMPLE and cells[0].strip() in ("0", "1") and len(distinct) > 0.9 * len(cells)
        return is_serial and all(map(str.isdigit, numbers))
    # A parameter's values recur, or are round numbers. A metric's values rarely do either.
    are_odd = filled >= 4 and any(cell.isdigit() and int(cell[-3:]) % 4 and len(cell) > 2 for cell in numbers)
    return (are_fractions(numbers) or are_odd) and is_varied
