"""Tells columns that report a row's failure from on/off parameters."""

import re
import shlex
from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Literal, TypeAlias

from tuitune.formats.headers import fold, words_of
from tuitune.formats.tables.numbers import are_fractions, is_number
from tuitune.formats.tables.roles import Flag
from tuitune.formats.tables.statuses import STATUS_HEADERS, mentions_failure, states_failure, status_named, truth_of
from tuitune.model.candidate import Status

# What a column is. A "switch" has two values, and only the rest of the table can show whether it is a parameter.
Telling: TypeAlias = Flag | Literal["status", "switch", "unclear"]


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_CHECKS = _set(
    "correct correctness verified verification validated validation allclose isclose matches matched accurate "
    "wrong incorrect mismatch mismatches mismatched diverged"
)
_SOUND = _set(
    "ok okay success successful succeeded pass passed valid validity correct correctness verified verification "
    "validated validation allclose isclose matches matched accurate converged feasible finished completed"
)
_FAILED = _set(
    "failed fail fails failure failures wrong incorrect invalid mismatch mismatches mismatched diverged crashed crash "
    "errored timedout timed oom broken killed aborted segfault segfaulted hung infeasible unsuccessful"
)
# These words may also name an on/off parameter, such as bounds_check, or a metric, such as max_error.
_MAYBE_SOUND = _set("check checks checked verify validate match close equal good done built ran compiles test tests")
_MAYBE_FAILED = _set("error errors err bad nan nans timeout exception skipped skip rejected")
_OF_A_RESULT = _set(
    "is was has had did all any n num count flag result results output outputs ref reference compile compilation "
    "build run runtime launch exec test tests check numerics numerical numeric"
)
_EXIT_CODES = _set("exit exitcode exitstatus returncode retcode returnstatus rc ret retval errno errorcode errcode")
_STATUS_WORDS = _set("status state result outcome verdict disposition")
_NEGATIONS = _set("no not non")
_SWITCH_VERBS = _set("use uses using enable enabled disable disabled with without allow force do on ignore assume")
_SWITCH_STEM = re.compile(
    "unroll|vec|fma|prefetch|fus|trans|pad|swizzl|til[ei]|simd|avx|sse|neon|inline|cach|shared|smem|lds|pipelin|async"
    "|parallel|omp|openmp|align|pack|fast|buffer|persist|split|restrict|interchang|reorder|lto|block|stag|tma|tf32|fp16"
    "|bf16|causal|bias|coalesc|pin|thread|warp|tensor|local|texture|stream|opt|debug"
)
# With this many rows, a randomly sampled on/off parameter is recognised by having each value often.
_ENOUGH_ROWS = 12


def telling_of(name: str, cells: list[str], *, has_gaps: bool = False, follows_result: bool) -> Telling | None:
    """Returns how a column reports failure, or None if it does not.

    `cells` are its distinct values. `has_gaps` means that some measured row has an empty cell in it.
    """
    words, truths = words_of(name), set(map(truth_of, cells))
    is_boolean, are_numbers = None not in truths, all(map(is_number, cells))
    # RC is usually a return code, but is also a tile size in a convolution.
    is_tile = words == ["rc"] and not follows_result and "0" not in cells
    if not is_tile and not _EXIT_CODES.isdisjoint(["".join(words[-2:]), "".join(words[-1:])]):
        return "failed" if any(map(is_number, cells)) or not cells else "status"
    if fold(name) in STATUS_HEADERS or ("status" in words and are_numbers):
        return "unclear" if cells and are_numbers else "status"
    if words[:1] and words[0] in _SWITCH_VERBS:
        return None
    if words in (["result"], ["outcome"], ["verdict"]) and is_boolean and not are_numbers:
        return "passed"
    flag, is_sure = _flag_named(words)
    is_sure = is_sure and not any(cell.casefold() in ("on", "off") for cell in cells)
    if flag and is_sure and (is_boolean or _holds_flags(flag, cells)):
        # If a column has only ticks and empty cells, an empty one may mean failed or not checked.
        return "unclear" if flag == "passed" and truths == {True} and has_gaps else flag
    is_about_result = flag is not None or not _STATUS_WORDS.isdisjoint(words)
    if not is_boolean and (telling := _telling_of_words(cells, is_about_result, follows_result)):
        return flag if flag and is_sure and telling == "status" else telling
    is_setting = flag is None and any(map(_SWITCH_STEM.match, words))
    if not cells or is_setting:
        return None
    if is_boolean:
        return "switch"
    # Unknown marks, words or codes, under a name such as `check`.
    if is_about_result and (flag is None or is_sure or _OF_A_RESULT.issuperset(words)):
        is_code = are_numbers and "0" in cells and not are_fractions(cells)
        return "unclear" if 1 < len(cells) + has_gaps <= 3 and (is_code or not any(map(is_number, cells))) else None
    return (
        "unclear"
        if follows_result and has_gaps and len(cells) == 1 and len(cells[0]) == 1 and not are_numbers
        else None
    )


def telling_of_switch(
    name: str, cells: list[str], others: Sequence[Hashable], are_measured: list[bool], *, follows_result: bool
) -> Flag | Literal["unclear"] | None:
    """Decides whether a two-valued column is a flag. Returns None if it is a parameter.

    `others` has the rest of each row's configuration.
    """
    words, values = words_of(name), [truth_of(cell) for cell in cells]
    flag, _ = _flag_named(words)
    # A column such as `built` that is false only where there is no result is safe as a flag: it unranks no row.
    of_results = {value for value, is_measured in zip(values, are_measured, strict=True) if is_measured}
    meaning = "passed" if words == ["compiled"] else flag
    if meaning and of_results == {meaning == "passed"} and (meaning != "passed") in values:
        return meaning
    by_configuration = defaultdict(set)
    for configuration, value in zip(others, values, strict=True):
        by_configuration[configuration].add(value)
    crossed = sum(len(found) > 1 for found in by_configuration.values())
    rarest = min(map(values.count, set(values)))
    if flag and _OF_A_RESULT.issuperset(set(words) - _MAYBE_SOUND - _MAYBE_FAILED - _NEGATIONS):
        # The name is only about the result, as `check` or `has_error` is. With one value, it may be an unused option.
        if len(set(values)) == 1:
            return None
        return flag if follows_result and not crossed and _MAYBE_FAILED.intersection(words) else "unclear"
    if len(set(values)) == 1 or crossed == len(by_configuration) > (1 if follows_result else 0):
        return None
    if follows_result or not _STATUS_WORDS.isdisjoint(words):
        return None if crossed >= 3 and 2 * crossed >= rarest and not flag and _is_even(rarest, values) else "unclear"
    return None if (crossed >= 2 and 2 * crossed >= rarest) or (not flag and _is_even(rarest, values)) else "unclear"


def ask_about_flag(name: str) -> str:
    passed, failed, parameter = (shlex.quote(f"{name}={role}") for role in ("passed", "failed", "parameter"))
    return (
        f"Column '{name}' may say which rows failed. Give --column {passed} if true or 1 there marks a sound row, "
        f"--column {failed} if it marks a failed one, or --column {parameter} if it was swept."
    )


def status_for(name: str) -> Status:
    """Returns the status of a row that a flag with this name marks as failed."""
    words = words_of(name)
    if _CHECKS.intersection(words) or {"check", "match", "close", "equal", "nan"}.intersection(words):
        return Status.WRONG
    if {"timeout", "timedout", "timed"}.intersection(words):
        return Status.TIMEOUT
    if any(word.startswith(("compil", "build", "built")) for word in words):
        return Status.COMPILE_ERROR
    return Status.SKIPPED if {"skipped", "skip"}.intersection(words) else Status.RUN_ERROR


def _is_even(rarest: int, values: list[bool | None]) -> bool:
    return len(values) >= _ENOUGH_ROWS and 4 * rarest >= len(values)


def _flag_named(words: list[str]) -> tuple[Flag | None, bool]:
    """Returns what a true cell means in a column with this name, and whether the name is certainly a flag's."""
    is_negated = not _NEGATIONS.isdisjoint(words)
    meanings: tuple[tuple[frozenset[str], bool, bool], ...] = (
        (_FAILED, False, True),
        (_SOUND, True, True),
        (_MAYBE_FAILED, False, False),
        (_MAYBE_SOUND, True, False),
    )
    for vocabulary, is_sound, is_sure in meanings:
        # "pass" can also be a compiler pass, as in licm_pass.
        if found := vocabulary.intersection(words):
            is_sure = is_sure and (found != {"pass"} or _OF_A_RESULT.issuperset(set(words) - found))
            return "passed" if is_sound != is_negated else "failed", is_sure
    return None, False


def _holds_flags(flag: Flag, cells: list[str]) -> bool:
    """Whether the cells can be flags. A count of mismatches can, and one unusual cell among flags is tolerated."""
    if all(map(is_number, cells)):
        return flag == "failed" and not are_fractions(cells)
    return any(truth_of(cell) is not None or status_named(cell) or mentions_failure(cell) for cell in cells)


def _telling_of_words(cells: list[str], is_about_result: bool, follows_result: bool) -> Telling | None:
    words = [cell for cell in cells if not is_number(cell)]
    failures = [cell for cell in words if states_failure(cell)]
    if not failures and (is_about_result or follows_result):
        # A path such as out/bad_tile.log does not report a failure.
        failures = [cell for cell in words if mentions_failure(cell) and not any(mark in cell for mark in "/\\")]
    sound = [cell for cell in words if status_named(cell) is Status.OK and truth_of(cell) is None]
    known = [cell for cell in words if cell in failures or status_named(cell)]
    if is_about_result and known and len(words) == len(cells):
        return "status"
    if failures:
        return "status" if len(known) == len(cells) and (sound or follows_result) else "unclear"
    if len(sound) == len(cells) and follows_result:
        return "status"
    # Unclear: PASS beside an unknown word, or flags with one unusual cell.
    has_both = len({truth_of(cell) for cell in cells} - {None}) == 2
    is_spelled = any(cell.casefold() in ("true", "false", "yes", "no") for cell in cells)
    is_mostly_boolean = (has_both or is_spelled) and len(cells) <= 3 and bool(words)
    says_passed = any(cell.strip().casefold().startswith(("ok", "pass", "succe", "correct")) for cell in sound)
    return "unclear" if says_passed or (is_mostly_boolean and (is_about_result or follows_result)) else None
