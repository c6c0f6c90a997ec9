"""A comparison in words."""

import math

from tuitune.analysis.comparison import BestChange, Change, Comparison
from tuitune.model.table import Table
from tuitune.model.text import format_metric, format_point, one_line
from tuitune.report.wording import verdict_in_brief

MAX_LISTED = 20


def describe_comparison(result: Comparison, old: Table, new: Table) -> list[tuple[str, list[str]]]:
    """Headings, each with its lines."""
    objective = new.facts.about.objective
    worse, better = ("Slower", "Faster") if objective == "time_s" else ("Worse", "Better")

    def point(change: Change) -> str:
        return format_point({**(change.workload if len(new.workloads) > 1 else {}), **change.params})

    def with_cause(change: Change) -> str:
        return f"{point(change)}  {one_line(change.cause)}"

    def with_values(change: Change) -> str:
        values = old.objective()[change.old_id], new.objective()[change.new_id]
        figures = " → ".join(format_metric(objective, each) for each in values)
        # The sign is that of the figures' own change. The heading says whether that is good.
        return f"{point(change)}  {figures} ({new.ranked_by.value_of(change.worse_by):+.0%})"

    counts = (
        f"{result.matched:,} in both runs, {result.only_old:,} only in the old, {result.only_new:,} only in the new"
    )
    sections = [
        ("Candidates", [counts, *(f"The new run lacks {format_point(each)}." for each in result.dropped_workloads)])
    ]
    sections += [(f"Best {format_point(best.new.workload)}".strip(), _best(best, old, new)) for best in result.bests]
    for heading, changes, describe in (
        ("Newly failing", result.newly_failing, with_cause),
        ("Mended", result.mended, with_cause),
        (f"{worse} beyond the noise", result.slower, with_values),
        (f"{better} beyond the noise", result.faster, with_values),
    ):
        more = [f"and {len(changes) - MAX_LISTED:,} more"] if len(changes) > MAX_LISTED else []
        sections.append((f"{heading}: {len(changes):,}", [*map(describe, changes[:MAX_LISTED]), *more]))
    differing = [one_line(f"{key}: {was or '–'} → {now or '–'}") for key, (was, now) in result.environment.items()]
    return [*sections, ("Environment", differing or ["no difference that the runs record"])]


def _best(best: BestChange, old: Table, new: Table) -> list[str]:
    lines = []
    for label, table, verdict in (("old", old, best.old), ("new", new, best.new)):
        params = "" if verdict.best is None else format_point(table.params_of(verdict.best))
        lines.append(f"{label}  {verdict_in_brief(table, verdict)}  {params}".rstrip())
    winner = "The winner changed." if best.winner_changed else "The winner is the same, or tied with it."
    if math.isnan(best.worse_by):
        return lines
    judged = "beyond" if abs(best.worse_by) > best.noise else "within"
    change = f"{abs(best.worse_by):.1%} {'worse' if best.worse_by > 0 else 'better'}"
    return [*lines, f"{change}, {judged} the noise of {best.noise:.1%}. {winner}"]
