"""What `compare` concludes, as text, as JSON and as Markdown for a pull request."""

import math
from dataclasses import dataclass
from typing import Any, Literal

from tuitune.analysis.best_change import BestChange
from tuitune.analysis.comparison import Comparison
from tuitune.formats.exports.json_text import json_text
from tuitune.model.table import Table
from tuitune.model.text import format_point, one_line
from tuitune.model.verdict import Verdict
from tuitune.report import comparison_text
from tuitune.report.comparison_text import worst_bests
from tuitune.report.markdown import literal, section, table_of
from tuitune.report.wording import at_most, objective_in_words

SCHEMA = 1
MAX_ITEMS = 6
MAX_WORKLOADS = 10


@dataclass(frozen=True)
class Gate:
    percent: float
    result: Literal["pass", "regression", "unknown"]
    reasons: list[str]
    # Whether `--race` could settle any of the doubts.
    race_may_tell: bool = False

    @classmethod
    def of(cls, comparison: Comparison, percent: float, runs_are_ours: bool) -> "Gate":
        if reasons := comparison.regressions(percent):
            return cls(percent, "regression", reasons)
        if reasons := comparison.doubts(percent):
            can_race = runs_are_ours and any(best.can_race for best in comparison.undecided(percent))
            return cls(percent, "unknown", reasons, can_race)
        return cls(percent, "pass", [])

    @property
    def word(self) -> str:
        return {"pass": "Passed", "regression": "Regression", "unknown": "Cannot tell"}[self.result]

    @property
    def explanation(self) -> str:
        if self.result == "pass":
            return f"nothing newly fails, and no best is over {self.percent:g}% worse."
        said = one_line(f"{'; '.join(at_most(MAX_ITEMS, self.reasons))}.")
        if self.race_may_tell:
            return f"{said} Add --race to time the two bests again, by turns."
        return said


def as_text(result: Comparison, old: Table, new: Table, gate: Gate | None) -> str:
    lines = []
    for heading, items in comparison_text.describe_comparison(result, old, new):
        lines += [heading, *(f"  {item}" for item in items)]
    return "\n".join(lines + (["", f"{gate.word}: {gate.explanation}"] if gate else []))


def as_markdown(result: Comparison, old: Table, new: Table, gate: Gate | None) -> str:
    def cell(table: Table, verdict: Verdict) -> str:
        if verdict.best is None or verdict.value is None:
            return verdict.kind
        return f"{objective_in_words(table, verdict.value)} with {format_point(table.params_of(verdict.best))}"

    bests = worst_bests(result, MAX_WORKLOADS)
    rows = [
        [
            format_point(best.new.workload),
            cell(old, best.old),
            cell(new, best.new),
            comparison_text.change_in_words(best),
        ]
        for best in bests
    ]
    first = 0 if any(row[0] for row in rows) else 1
    parts = [f"## {literal(new.facts.about.name)}\n\n"]
    parts += [f"**{gate.word}:** {literal(gate.explanation)}\n\n"] if gate else []
    if rows:
        parts.append(table_of(["workload", "old best", "new best", "change"][first:], [row[first:] for row in rows]))
    if len(result.bests) > len(bests):
        parts.append(f"Those are the worst {len(bests)} of {len(result.bests):,} workloads.\n\n")
    parts += [section(*each) for each in comparison_text.change_sections(result, old, new, MAX_ITEMS)]
    for heading, items in (comparison_text.candidates_section(result), comparison_text.environment_section(result)):
        parts.append(section(heading, at_most(MAX_ITEMS, items)))
    return "".join(parts).rstrip()


def as_json(result: Comparison, old: Table, new: Table, gate: Gate | None) -> str:
    def side(table: Table, verdict: Verdict) -> dict[str, Any]:
        params = None if verdict.best is None else table.params_of(verdict.best)
        return {"kind": verdict.kind, "id": verdict.best, "params": params, "value": verdict.value}

    def described(best: BestChange) -> dict[str, Any]:
        is_known = not best.doubt and not math.isnan(best.worse_by)
        return {
            "workload": best.new.workload,
            "old": side(old, best.old),
            "new": side(new, best.new),
            "worse_by": best.worse_by if is_known else None,
            "interval": best.interval if is_known else None,
            "winner_changed": best.winner_changed,
            "rounds": best.rounds,
            "doubt": best.doubt or best.excuse or None,
        }

    lists = ("newly_failing", "mended", "slower", "faster", "dropped_workloads", "added_workloads")
    document = {
        "schema": SCHEMA,
        "gate": gate and {"percent": gate.percent, "result": gate.result, "reasons": gate.reasons},
        "objective": new.ranked_by.name,
        "direction": new.ranked_by.direction,
        "bests": list(map(described, result.bests)),
        **{name: getattr(result, name) for name in ("matched", "only_old", "only_new", *lists, "environment")},
    }
    return json_text(document)
