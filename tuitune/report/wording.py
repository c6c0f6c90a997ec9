"""Runs, verdicts and candidates in words, the same on the screen and on stdout."""

import collections
import re

import numpy as np

from tuitune.analysis.dispatch.compromise import Compromise
from tuitune.analysis.failures import FailureGroup
from tuitune.analysis.progress import finals_progress, time_left_s
from tuitune.model.candidate import ACTIVE, FAILED, UNDER_WAY, Status
from tuitune.model.columns import Rows
from tuitune.model.conclusions import stale_left, why_unresolved
from tuitune.model.table import Table
from tuitune.model.tally import Tally
from tuitune.model.text import count_of, format_duration, format_objective, format_point, one_line
from tuitune.model.verdict import Standard, Verdict
from tuitune.model.vote import Vote, vote_of

SYMBOLS = {
    **dict.fromkeys(ACTIVE, "●"),
    **dict.fromkeys(FAILED, "✗"),
    Status.COMPILED: "◐",
    Status.QUEUED: "○",
    Status.OK: "✓",
    Status.SKIPPED: "–",
    Status.CANCELLED: "⊘",
}
_FATES_BEFORE_EDIT = {"winner": "won", "tie": "led a tie", "baseline": "was kept as the baseline"}
MAX_NAMED = 8
MAX_LOSSES_NAMED = 4
MAX_EXPLAINED = 20_000
_CRASH = re.compile(
    r"Killed by (?P<signal>\w+) at (?P<place>[^:]+:\d+)(?P<phase>[^:]*)"
    r"(?:: (?:.*: (?=Assertion)|terminate.*what\(\): *)?(?P<said>.*))?"
)
_LEAD_IN = re.compile(
    r"^\S*(?:: | )(?:fatal )?error: (?:#error |static assertion failed: )?"
    r"|^.*: (?=undefined reference|multiple definition)|^\S*\bld(?:\.\w+)?: |^SUMMARY: "
)


def ids_in_words(rows: list[int] | Rows, most: int = MAX_NAMED) -> str:
    more = f" and {len(rows) - most:,} more" if len(rows) > most else ""
    return ", ".join(f"#{row}" for row in rows[:most]) + more


def at_most(count: int, lines: list[str]) -> list[str]:
    return lines if len(lines) <= count else [*lines[:count], f"and {len(lines) - count:,} more"]


def gist(summary: str) -> str:
    """Shortens an error's summary for a narrow cell, by removing prefixes such as "FILE:LINE: error:"."""
    if crash := _CRASH.fullmatch(summary[:400]):
        return f"{crash['place']} {crash['said'] or crash['signal'] + crash['phase']}"
    return _LEAD_IN.sub("", summary[:400])


def stale_in_words(group: FailureGroup) -> str:
    return "stale" if group.stale == len(group.rows) else f"{group.stale:,} stale" * bool(group.stale)


def objective_in_words(table: Table, value: float) -> str:
    return format_objective(table.facts.about.objective, value)


def _awaits_measuring(table: Table, verdict: Verdict) -> bool:
    """Whether the run was compile-only, so that its rows are not expected to have results yet."""
    is_waiting = (table.status_of(row) is Status.COMPILED for row in verdict.unresolved)
    return table.facts.compiled and verdict.best is None and any(is_waiting)


def verdict_in_brief(table: Table, verdict: Verdict, detail: int = 2) -> str:
    """Returns the verdict in one line, always with the unresolved count.

    A `detail` of 1 omits the speed-up's interval, and 0 also omits the id and the word "baseline".
    """
    if _awaits_measuring(table, verdict):
        return "not measured yet"
    kind = f"tie of {len(verdict.tied) + 1}" if verdict.kind == "tie" else verdict.kind
    parts = [kind]
    if verdict.best is not None and verdict.value is not None:
        figure = objective_in_words(table, verdict.value)
        if verdict.kind == "unconfirmed" and (table.facts.is_live or not detail):
            parts = [f"best {figure}"]
        else:
            parts = [f"{kind}: #{verdict.best}, {figure}" if detail else f"{kind}: {figure}"]
    if verdict.speedup is not None and verdict.kind != "baseline":
        low, high = verdict.speedup_interval or (0, 0)
        interval = f" ({low:.2f}–{high:.2f})" if detail > 1 and low != high else ""
        parts.append(f"{verdict.speedup:.2f}×{' baseline' if detail else ''}{interval}")
    if verdict.undecided:
        parts.append(f"{len(verdict.undecided):,} undecided")
    return " · ".join(parts + ([f"{len(verdict.unresolved):,} unresolved"] if verdict.unresolved else []))


def compromise_in_words(table: Table, shared: Compromise) -> tuple[str, str]:
    losses = list(zip(shared.losses, shared.ids, strict=True))
    named = losses if len(losses) <= MAX_LOSSES_NAMED else [max(losses)]
    words = ", ".join(f"{loss:.1%} on {format_point(table.workloads[table.workload[row]])}" for loss, row in named)
    if len(named) < len(losses):
        words = f"{np.mean(shared.losses):.1%} on average, and at most {words}"
    return f"Across workloads: {format_point(shared.params)}", f"By the sweep's one pass, it loses {words}."


def verdict_in_full(table: Table, verdict: Verdict) -> list[str]:
    about = table.facts.about
    where = f"{format_point(verdict.workload)}: " if verdict.workload else ""
    lines = [where + verdict_in_brief(table, verdict)]
    if _awaits_measuring(table, verdict):
        return [*lines, "The run was only to compile. `tuitune resume` measures its builds."]
    if verdict.best is not None:
        lines.append(format_point(table.params_of(verdict.best)))
    lines.append(meaning_in_words(table, verdict))
    if verdict.best is not None and about.source == "tuitune" and not table.checked[verdict.best]:
        lines.append(unchecked_in_words(verdict.held_against))
    if verdict.space_size and verdict.tried < verdict.space_size:
        size = f"{verdict.space_size:,}" if verdict.space_size_exact else f"about {verdict.space_size:.2g}"
        lines.append(f"Tried {verdict.tried:,} of {size} points ({100 * verdict.tried / verdict.space_size:.2g}%).")
    reasons = collections.defaultdict(list)
    uncompared = set(_vote_behind(table, verdict).uncompared if verdict.unresolved else ())
    for row in verdict.unresolved[:MAX_EXPLAINED]:
        reasons["outputs not yet compared" if row in uncompared else why_unresolved(table, row)].append(row)
    lines += [f"Unresolved, {one_line(reason)}: {ids_in_words(rows)}" for reason, rows in reasons.items()]
    return lines + _verdict_before_edit(table, verdict)


def _verdict_before_edit(table: Table, verdict: Verdict) -> list[str]:
    if verdict.rounds or not table.facts.verdicts_before_edit or not table.column("stale").any():
        return []
    earlier = table.facts.verdicts_before_edit.get(table.workloads.index(verdict.workload))
    if earlier is None or earlier.best is None or earlier.value is None:
        return []
    fate, value = _FATES_BEFORE_EDIT.get(earlier.kind, "led the sweep"), objective_in_words(table, earlier.value)
    speedup = f", {earlier.speedup:.2f}× baseline" if earlier.speedup and earlier.kind != "baseline" else ""
    point = format_point(table.params_of(earlier.best))
    return [f"Before the edit, #{earlier.best} {fate}, at {value}{speedup}: {point}. That no longer counts."]


def tally_in_words(tally: Tally) -> dict[str, str]:
    """Returns each count in words, keyed by the `is:` filter that shows its rows."""
    counts = {"fixed": tally.fixed, "still-failing": tally.still_failing, "newly-failing": tally.newly_failing}
    words = {flag: f"{count:,} {flag.replace('-', ' ')}" for flag, count in counts.items()}
    return words | ({"uncompared": f"{tally.uncompared:,} not yet compared"} if tally.uncompared else {})


def unchecked_in_words(held_against: Standard | None, source: str = "tuitune") -> str:
    if source != "tuitune":
        return "Unchecked: the results do not say that its outputs were compared with what they should be."
    if held_against is None:
        return "Unchecked: nothing compared its outputs with what they should be."
    whose = "the baseline's" if held_against == "baseline" else "those of a clear majority"
    return f"Unchecked by any reference: outputs were only held against {whose}."


def dispute_in_words(table: Table, verdict: Verdict) -> str:
    vote = _vote_behind(table, verdict)
    remedy = "Define reference() in a harness, or check() if several answers are right."
    if vote.dispute == "inputs":
        return (
            "The candidates' outputs differ, but so did their inputs from one worker to the next. "
            f"Make those from `rng`, and none with np.empty. {remedy}"
        )
    known = table.facts.comparisons.get(vote.standard, {})
    rows = {outputs.digest: row for row in reversed(vote.voters) if (outputs := table.outputs[row])}
    differing = (each for each in known.values() if each.difference and {each.digest, each.against} <= rows.keys())
    example = next(
        (f" #{rows[each.digest]} against #{rows[each.against]}: {one_line(each.difference)}." for each in differing), ""
    )
    return f"The candidates' outputs differ, with no baseline or clear majority to go by.{example} {remedy}"


def _vote_behind(table: Table, verdict: Verdict) -> Vote:
    return vote_of(table, table.rows_of(table.workloads.index(verdict.workload)))


def _is_alone(table: Table, verdict: Verdict) -> bool:
    return verdict.best is not None and len(table.facts.outcomes[int(table.workload[verdict.best])].finalists) == 1


def meaning_in_words(table: Table, verdict: Verdict) -> str:
    about = table.facts.about
    margin, rounds = f"{about.margin * 100:g}%", count_of(verdict.rounds, "round")
    match verdict.kind:
        case "winner" if _is_alone(table, verdict):
            return f"The only distinct candidate that passed. It held over {rounds}."
        case "winner":
            return f"Better than every other finalist, over {rounds}."
        case "tie":
            by_mean = f"#{verdict.best} had the best mean."
            by_order = "The study's order decides, unless one led clearly."
            how = by_mean if about.value_orders is None else by_order
            return f"Tied with {ids_in_words(verdict.tied)}: within {margin}, or not told apart in {rounds}. {how}"
        case "baseline" if verdict.undecided:
            return (
                f"Undecided: {ids_in_words(verdict.undecided)} may be better than the baseline, but the noise was too "
                f"great to tell in {rounds}. The baseline stays. Raise 'select.rounds' and 'select.finals_time_s', "
                "or use a quieter machine."
            )
        case "baseline":
            return f"Nothing beat the baseline by {margin} in {rounds}: keep it."
        case "disputed":
            return dispute_in_words(table, verdict)
        case "unranked":
            return one_line(about.unranked)
        case "unconfirmed":
            return "The best of one pass, with no finals."
        case "incomplete" if left := int(np.count_nonzero(stale_left(table))):
            how = "" if table.facts.is_live or about.source != "tuitune" else " `tuitune resume` measures them."
            return f"An edit has left {count_of(left, 'stale candidate')}, so nothing is chosen.{how}"
        case "incomplete" if not about.strict:
            return "The rows come from devices that have not been compared, so nothing is chosen without finals."
        case "incomplete":
            return "The study is strict, so nothing is chosen while a candidate's worth is unknown."
    return "No valid candidate so far." if verdict.unresolved else "No valid candidate."


def state_in_words(table: Table) -> str:
    facts, now = table.facts, table.now()
    elapsed_s = facts.elapsed_s(now)
    state = f"{facts.state_name} {format_duration(elapsed_s)}" if elapsed_s else facts.state_name
    if facts.state != "running":
        return state
    if finals := finals_progress(table):
        place = f" {finals.decided}/{finals.workloads}," if finals.workloads > 1 else ""
        return f"{state}, finals{place} round {finals.round}"
    left_s = time_left_s(table, now)
    return state if left_s is None else f"{state}, about {format_duration(left_s)} left"


def no_failure_in_words(table: Table) -> str:
    under_way = int(np.count_nonzero(table.having(UNDER_WAY)))
    if under_way and not table.facts.is_live:
        return f"No failure so far, but no result for {count_of(under_way, 'candidate')}: see `is:unresolved`."
    if under_way:
        return f"No failure so far, with {count_of(under_way, 'candidate')} to come."
    if stale := int(np.count_nonzero(table.column("stale"))):
        return f"No failure is left, but {count_of(stale, 'stale candidate')} may yet fail."
    return "Nothing has failed."


def counts_in_words(table: Table) -> str:
    counts = [f"{count:,} {status}" for status, count in table.counts().items() if count]
    if duplicates := int(np.count_nonzero(table.column("duplicate_of") >= 0)):
        counts[-1] += f" ({count_of(duplicates, 'duplicate')})"
    return ", ".join(counts) or "no candidates"
