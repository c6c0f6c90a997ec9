"""A comparison in words."""

import math

from tuitune.analysis.best_change import BestChange
from tuitune.analysis.comparison import Change, Comparison, in_words
from tuitune.model.table import Table
from tuitune.model.text import count_of, format_metric, format_point, one_line
from tuitune.report.overview import FEW_WORKLOADS, MAX_WORST
from tuitune.report.wording import at_most, verdict_in_brief

MAX_LISTED = 20
_OLD_CODE = "the old run had the same code, so the machine may have changed"

Section = tuple[str, list[str]]


def describe_comparison(result: Comparison, old: Table, new: Table) -> list[Section]:
    """Returns the comparison's sections, each a heading and its lines."""
    shown = result.bests if len(result.bests) <= FEW_WORKLOADS else worst_bests(result, MAX_WORST)
    bests = [(f"Best {format_point(best.new.workload)}".strip(), _best(best, old, new)) for best in shown]
    if len(shown) < len(result.bests):
        bests.insert(0, ("Bests", [f"These are the worst {len(shown)} of {len(result.bests):,} workloads."]))
    return [candidates_section(result), *bests, *change_sections(result, old, new), environment_section(result)]


def worst_bests(result: Comparison, most: int) -> list[BestChange]:
    """Returns the `most` workloads whose best may have worsened most. Those that cannot be compared come first."""
    return sorted(result.bests, key=lambda best: -math.inf if best.doubt else -best.interval[1])[:most]


def candidates_section(result: Comparison) -> Section:
    counts = (
        f"{result.matched:,} in both runs, {result.only_old:,} only in the old, {result.only_new:,} only in the new"
    )
    lacking = [f"The new run lacks {format_point(each)}." for each in result.dropped_workloads]
    lacking += [f"The old run lacks {format_point(each)}." for each in result.added_workloads]
    return "Candidates", [counts, *at_most(MAX_LISTED, lacking)]


def change_sections(result: Comparison, old: Table, new: Table, most: int = MAX_LISTED) -> list[Section]:
    objective = new.facts.about.objective
    worse, better = ("Slower", "Faster") if objective == "time_s" else ("Worse", "Better")

    def point(change: Change) -> str:
        return format_point({**(change.workload if len(new.workloads) > 1 else {}), **change.params})

    def with_cause(change: Change) -> str:
        return f"{point(change)}  {one_line(change.cause)}"

    def with_values(change: Change) -> str:
        values = old.objective()[change.old_id], new.objective()[change.new_id]
        figures = " → ".join(format_metric(objective, each) for each in values)
        # The sign shows whether the value rose or fell. The heading says whether that is good.
        return f"{point(change)}  {figures} ({new.ranked_by.value_of(change.worse_by):+.0%})"

    sections = []
    for heading, changes, describe in (
        ("Newly failing", result.newly_failing, with_cause),
        ("Mended", result.mended, with_cause),
        (f"{worse} beyond the noise", result.slower, with_values),
        (f"{better} beyond the noise", result.faster, with_values),
    ):
        more = [f"and {len(changes) - most:,} more"] if len(changes) > most else []
        sections.append((f"{heading}: {len(changes):,}", [*map(describe, changes[:most]), *more]))
    return sections


def environment_section(result: Comparison) -> Section:
    differing = [one_line(f"{key}: {was or '–'} → {now or '–'}") for key, (was, now) in result.environment.items()]
    return "Environment", differing or ["no difference that the runs record"]


def change_in_words(best: BestChange) -> str:
    if best.doubt:
        return one_line(f"Not compared: {best.doubt}.")
    if math.isnan(best.worse_by):
        return "Only the new run has a best."
    low, high = best.interval
    how = f"raced for {count_of(best.rounds, 'round')}" if best.rounds else "with the noise and drift"
    interval = f" ({how}: {in_words(low)} to {in_words(high)})" if high > low else f" ({how})" * bool(best.rounds)
    but = best.excuse if low > 0 else _OLD_CODE if best.is_old_code and high < 0 else ""
    return f"{in_words(best.worse_by)}{interval}{f', but {but}' * bool(but)}."


def _best(best: BestChange, old: Table, new: Table) -> list[str]:
    lines = []
    for label, table, verdict in (("old", old, best.old), ("new", new, best.new)):
        params = "" if verdict.best is None else format_point(table.params_of(verdict.best))
        lines.append(f"{label}  {verdict_in_brief(table, verdict)}  {params}".rstrip())
    winner = "The winner changed." if best.winner_changed else "The winner is the same, or tied with it."
    return [*lines, change_in_words(best), *[winner] * (not best.doubt and not math.isnan(best.worse_by))]
