"""Which of a table's parameters are the problem that was solved, so that their rows cannot be compared."""

import math
import re
import shlex
import statistics
from collections import defaultdict
from itertools import pairwise

from tuitune.formats.headers import words_of
from tuitune.formats.tables.numbers import rough_number
from tuitune.formats.tables.roles import Roles, Sample
from tuitune.formats.tables.statuses import is_blank

# These are matched against the whole of a name's words, with a space between them.
_OF_THE_PROBLEM = (
    "problem|prob|input|matrix|mat|array|arr|data|dataset|image|img|tensor|message|msg|payload|file|list|workload|gemm"
)
_STATED = re.compile(
    rf"(?:{_OF_THE_PROBLEM}) ?(?:size|sz|shape|dims?|dimensions?|len|length|n|name|id|file|path)s?(?: \w+)?"
    r"|problem|workload|dataset|test ?case|seq(?:uence)? ?len(?:gth)?|(?:n|num) ?(?:elem(?:ent)?s?|bodies|particles)"
    r"|numel|nnz|mnk|mx? ?nx? ?k"
)
_SIZE = re.compile(
    r"(?:\w+ )*(?:size|sz|shape|dim|dimension|length|len|elements|elems|bytes|resolution|batch|tokens|nodes|vertices"
    r"|edges|points|particles|bodies|items|keys|samples|heads|channels|seqlen|ctx)s?(?: \w+)?"
    r"|[mnk] ?\d?|n ?[xyz]|bs|batchsize|input|matrix|graph|image|scale|benchmark|layer|model|case"
)
# With one of these, a size is that of a piece of the work.
_TUNED = re.compile(
    r"\b(?:block|blk|til(?:e|ing)|chunk|group|wg|workgroup|warp|wave|thread|vec|simd|unroll|local|cache|buf|stage|grain"
    r"|cta|cluster|pad|split|inst|mma|shared|smem|lds|reg|page|leaf|panel|strip|micro|inner|outer|sub|pack|prefetch"
    r"|core|proc|worker|rank|job|per\b|grid dim|cutoff|threshold)"
)
# The largest problem takes at least this many times as long as the smallest.
_GROWTH = 2.0
# For a column whose name says nothing: its range, and how nearly in proportion to it the time grows.
_WIDE_RANGE = 4.0
_LEAST_LARGEST = 200
_LEAST_EXPONENT = 0.75


def is_stated_problem(name: str) -> bool:
    return bool(_STATED.fullmatch(" ".join(words_of(name))))


def is_tuned(name: str) -> bool:
    return bool(_TUNED.search(" ".join(words_of(name))))


def may_be_problem(name: str) -> bool:
    return not is_tuned(name) and (is_stated_problem(name) or bool(_SIZE.fullmatch(" ".join(words_of(name)))))


def split_problems(roles: Roles, sample: Sample) -> list[int]:
    """Moves the columns that plainly are the problem to the workload. Doubts, and returns, those that may be."""
    varied = {name: place for name, place in roles.params.items() if place in roles.maybe_problem}
    varied = {name: place for name, place in varied.items() if len(_values(sample[place])) > 1}
    spaced = {name: " ".join(words_of(name)) for name in varied}
    untuned = [name for name in varied if not _TUNED.search(spaced[name])]
    plain = [name for name in untuned if is_stated_problem(name)]
    sizes = [name for name in untuned if name not in plain and _SIZE.fullmatch(spaced[name])]
    times = list(map(rough_number, sample[roles.time])) if roles.time is not None and roles.time_per_second else []
    growing = [name for name in sizes if _grows(_median_times([sample[varied[name]]], times))]
    others = [name for name in untuned if name not in plain and name not in sizes]
    unnamed = [name for name in others if _is_proportional(_median_times([sample[varied[name]]], times))]
    if roles.workload:
        # The problem has been stated, so a name alone is no reason to doubt that.
        sizes = growing
    elif _are_crossed(roles, sample, sizes) and _grows(_median_times([sample[varied[name]] for name in sizes], times)):
        dimensions = [name for name in sizes if spaced[name] in ("m", "n", "k")]
        plain += [name for name in sizes if name in growing or (name in dimensions and len(dimensions) > 1)]
    for name in plain:
        roles.workload[name] = roles.params.pop(name)
    if unclear := [name for name in varied if name not in plain and name in (*sizes, *unnamed)]:
        roles.doubts |= dict.fromkeys((varied[name] for name in unclear), _ask(unclear))
    return [varied[name] for name in unclear]


def _ask(names: list[str]) -> str:
    as_problem = " ".join(f"--workload-column {shlex.quote(name)}" for name in names)
    as_tuned = " ".join(f"--column {shlex.quote(f'{name}=parameter')}" for name in names)
    listed = " and ".join(f"'{name}'" for name in names)
    return (
        f"{'Columns' if names[1:] else 'Column'} {listed} may say which problem a row solved, or its size. "
        f"Give {as_problem} to rank each problem by itself, or {as_tuned} to rank all rows together."
    )


def _values(cells: list[str]) -> set[str]:
    return {cell.strip() for cell in set(cells) if not is_blank(cell)}


def _are_crossed(roles: Roles, sample: Sample, sizes: list[str]) -> bool:
    """Whether the same configurations were tried on several sizes."""
    rest = [sample[place] for name, place in roles.params.items() if name not in sizes]
    if not rest or not sizes:
        return False
    tried = defaultdict(set)
    problems = zip(*(sample[roles.params[name]] for name in sizes), strict=True)
    for configuration, problem in zip(zip(*rest, strict=True), problems, strict=True):
        tried[configuration].add(problem)
    return sum(len(found) > 1 for found in tried.values()) > 1


def _median_times(columns: list[list[str]], times: list[float]) -> list[tuple[float, float]]:
    """For each size, from the smallest. Several columns are multiplied, as are the sides in 64x128."""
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
