"""Decides which of a table's parameters are really the workload, whose different values cannot be ranked together."""

import math
import re
import shlex
import statistics
from collections import Counter, defaultdict
from itertools import pairwise, repeat

from tuitune.formats.headers import spaced_words, words_of
from tuitune.formats.tables.identity import configurations, determines
from tuitune.formats.tables.numbers import rough_number, rough_time
from tuitune.formats.tables.roles import Roles, Sample
from tuitune.formats.tables.statuses import is_blank
from tuitune.formats.values import per_second

# These are matched against the whole of a name's words, with a space between them.
_INPUT = "problem|input|matrix|data|dataset|image|workload"
_STATED = re.compile(
    rf"(?:{_INPUT}|prob|mat|array|arr|img|tensor|message|msg|payload|file|list|gemm) ?"
    r"(?:size|sz|shape|dim|dimension|len|length|n)s?(?: \w+)?"
    rf"|(?:{_INPUT}) ?(?:name|id|file|path)|problem|workload|dataset|test ?case|seq(?:uence)? ?len(?:gth)?"
    r"|(?:n|num) ?(?:elem(?:ent)?s?|bodies|particles)|numel|nnz|mx? ?nx? ?k"
)
_SIZE = re.compile(
    r"(?:\w+ )*(?:size|sz|shape|dim|dimension|length|len|elements|elems|bytes|resolution|batch|tokens|nodes|vertices"
    r"|edges|points|particles|bodies|items|keys|samples|heads|channels|seqlen|ctx)s?(?: \w+)?"
    r"|[mnk] ?\d?|n ?[xyz]|bs|batchsize|input|matrix|graph|image|scale|benchmark|layer|model|case|instance"
)
# These often describe a tile, so they count as a problem size only if they are large and the time grows with them.
_EXTENT = re.compile(r"(?:\w+ )*(?:rows?|cols?|columns?|width|height|count|steps|iterations|iters)|[bcdhlw]")
_OPERATION_NAME = re.compile(r"(?:kernel|op|operation|operator|func|function|routine|test|bench)?(?: ?name)?")
_OPERATION = re.compile(
    "add|mul|matmul|gemm|gemv|spmv|conv|softmax|norm|relu|gelu|sum|reduc|scan|sort|copy|transpose|fft|attention|axpy"
    "|saxpy|dot|triad|stencil|pool|histogram|layernorm|rmsnorm"
)
# With one of these words, a size is a tuning parameter, such as block_size.
_TUNED = re.compile(
    r"\b(?:block|blk|til(?:e|ing)|chunk|group|wg|workgroup|warp|wave|thread|vec|simd|unroll|local|cache|stage|grain"
    r"|cta|cluster|pad|split|inst\b|mma|shared|smem|lds|reg|page|leaf|panel|strip|micro|inner|outer|sub|pack|prefetch"
    r"|core|proc|worker|rank|job|per\b|grid dim|cutoff|threshold)"
)
# The time "grows" with a column if its largest value takes at least this many times as long as its smallest.
_GROWTH = 2.0
# A column with an unknown name may be a problem size if its range is this wide, its largest value this large, and the
# time grows at least as this power of it.
_WIDE_RANGE = 4.0
_LEAST_LARGEST = 200
_LEAST_EXPONENT = 0.75
_LARGER_THAN_A_TILE = 1000


def is_stated_problem(name: str) -> bool:
    return bool(_STATED.fullmatch(spaced_words(name)))


def is_tuned(name: str) -> bool:
    return bool(_TUNED.search(spaced_words(name)))


def may_be_size(name: str) -> bool:
    return bool(_SIZE.fullmatch(spaced_words(name)) or _EXTENT.fullmatch(spaced_words(name))) or is_stated_problem(name)


def may_be_problem(name: str) -> bool:
    return not is_tuned(name) and (is_stated_problem(name) or bool(_SIZE.fullmatch(spaced_words(name))))


def split_problems(roles: Roles, sample: Sample) -> list[int]:
    """Moves the columns that are clearly problem sizes to the workload. Marks and returns the unclear ones."""
    varied = {
        name: sample[place]
        for name, place in roles.params.items()
        if place in roles.maybe_problem and not is_tuned(name) and len(_values(sample[place])) > 1
    }
    was_stated = bool({*roles.workload.values()} - {roles.device})
    plain = [name for name in varied if is_stated_problem(name)]
    sizes = [name for name in varied if name not in plain and _SIZE.fullmatch(spaced_words(name))]
    if not was_stated and _are_crossed(roles, sample, sizes):
        times = _times(roles, sample, [varied[name] for name in plain])
        dimensions = [name for name in sizes if spaced_words(name) in ("m", "n", "k")]
        are_large = any(rough_number(cell) >= _LARGER_THAN_A_TILE for name in dimensions for cell in set(varied[name]))
        if dimensions[1:] and (are_large or _grows(_median_times([varied[name] for name in dimensions], times))):
            plain += dimensions
        plain += [name for name in sizes if name not in plain and _grows(_median_times([varied[name]], times))]
    if problem := [*(sample[place] for place in roles.workload.values()), *(varied[name] for name in plain)]:
        # A size that the workload determines is part of it, such as a byte count beside the problem size.
        plain += [name for name in sizes if name not in plain and determines(zip(*problem, strict=True), varied[name])]
    for name in filter(plain.__contains__, varied):
        roles.workload[name] = roles.params.pop(name)
    times, unclear = _times(roles, sample, []) if varied else [], []
    for name in [name for name in varied if name not in plain]:
        curve = _median_times([varied[name]], times)
        # If a workload is already stated, or the column follows the time, its name is not enough: the time must grow
        # too.
        needs_growth = was_stated or 0 < (roles.time or 0) < roles.params[name]
        is_named = _grows(curve) or not needs_growth if name in sizes else False
        is_named = is_named or (not was_stated and _names_operations(name, varied[name]))
        is_extent = _EXTENT.fullmatch(spaced_words(name)) and _grows(curve) and curve[-1][0] >= _LEAST_LARGEST
        if is_named or is_extent or _is_proportional(curve):
            unclear.append(name)
    roles.doubts |= {roles.params[name]: _ask(unclear) for name in unclear}
    return [roles.params[name] for name in unclear]


def _times(roles: Roles, sample: Sample, more_of_the_problem: list[list[str]]) -> list[float]:
    """Returns each row's time divided by the median time of its workload, or NaN if it has no time."""
    if roles.time is None:
        return []
    units = repeat(roles.time_per_second) if roles.time_unit is None else map(per_second, sample[roles.time_unit])
    columns = [[""] * len(sample[0]), *(sample[place] for place in roles.workload.values()), *more_of_the_problem]
    rows = list(zip(zip(*columns, strict=True), map(rough_time, sample[roles.time], units), strict=True))
    by_problem: dict[tuple[str, ...], list[float]] = defaultdict(list)
    for problem, time in rows:
        by_problem[problem] += [time] * (time > 0)
    usual = {problem: statistics.median(times or [math.nan]) for problem, times in by_problem.items()}
    return [time / usual[problem] for problem, time in rows]


def _names_operations(name: str, cells: list[str]) -> bool:
    """Whether the cells name different operations, like softmax and gemm, and not gemm_naive and gemm_tiled."""
    if not _OPERATION_NAME.fullmatch(spaced_words(name)):
        return False
    named = [{found[0] for found in map(_OPERATION.match, words_of(cell)) if found} for cell in _values(cells)]
    return all(named) and not set.intersection(*named)


def _ask(names: list[str]) -> str:
    as_problem = " ".join(f"--workload-column {shlex.quote(name)}" for name in names)
    as_tuned = " ".join(f"--column {shlex.quote(f'{name}=parameter')}" for name in names)
    listed = ", ".join(f"'{name}'" for name in names)
    return (
        f"{'Columns' if names[1:] else 'Column'} {listed} may say which problem a row solved, or its size. "
        f"Give {as_problem} to rank each problem by itself, or {as_tuned} to rank all rows together."
    )


def _values(cells: list[str]) -> set[str]:
    return {cell.strip() for cell in set(cells) if not is_blank(cell)}


def _are_crossed(roles: Roles, sample: Sample, sizes: list[str]) -> bool:
    """Whether the same values of some parameter were tried on several sizes."""
    problems = configurations(sample, (roles.params[name] for name in sizes))
    for name, place in roles.params.items() if sizes else ():
        tried = Counter(cell for cell, _ in set(zip(sample[place], problems, strict=True)))
        if name not in sizes and sum(count > 1 for count in tried.values()) > 1:
            return True
    return False


def _median_times(columns: list[list[str]], times: list[float]) -> list[tuple[float, float]]:
    """Returns (size, median time) pairs, smallest first. Several columns are multiplied, as are the sides in 64x128."""
    by_size = defaultdict(list)
    for time, *cells in zip(times, *columns, strict=False):
        if 0 < (size := math.prod(map(_size_in, cells))) < math.inf and 0 < time < math.inf:
            by_size[size].append(time)
    return [(size, statistics.median(by_size[size])) for size in sorted(by_size)]


def _size_in(cell: str) -> float:
    if re.fullmatch(r"[(\[]?\d+(?:\s*[x×,]\s*\d+)+[)\]]?", cell := cell.strip()):
        return math.prod(map(float, re.findall(r"\d+", cell)))
    return rough_number(cell)


def _grows(curve: list[tuple[float, float]]) -> bool:
    falls = sum(later < 0.9 * earlier for (_, earlier), (_, later) in pairwise(curve))
    return len(curve) > 1 and curve[-1][1] >= _GROWTH * curve[0][1] and 4 * falls < len(curve)


def _is_proportional(curve: list[tuple[float, float]]) -> bool:
    if len(curve) < 3 or not _grows(curve):
        return False
    (smallest, quickest), (largest, slowest) = curve[0], curve[-1]
    is_wide = largest >= _LEAST_LARGEST and largest >= _WIDE_RANGE * smallest
    return is_wide and slowest / quickest >= (largest / smallest) ** _LEAST_EXPONENT
