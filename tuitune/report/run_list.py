"""A list of runs in words, the same on the screen and on stdout."""

import enum
import time
from collections.abc import Sequence
from typing import NamedTuple

from tuitune.analysis.best_change import BestChange
from tuitune.analysis.history.run_change import RunChange
from tuitune.analysis.history.run_history import ListedRun, RunHistory, RunState, Trouble
from tuitune.model.table import Table
from tuitune.model.text import count_of, format_objective, format_point, one_line
from tuitune.report.alignment import aligned
from tuitune.report.wording import gist, verdict_in_brief
from tuitune.sources.source import Source

AGE_UNITS_S = {"y": 365 * 86400, "w": 7 * 86400, "d": 86400, "h": 3600, "m": 60}


class Tone(enum.Enum):
    BAD = enum.auto()
    DOUBTFUL = enum.auto()
    GOOD = enum.auto()
    QUIET = enum.auto()


class Remark(NamedTuple):
    text: str
    tone: Tone


def age_in_words(source: Source) -> str:
    age_s = time.time() - source.dated_at
    # Weeks are not used, because several nightly runs would then show the same age.
    units = ((unit, size_s) for unit, size_s in AGE_UNITS_S.items() if unit != "w" and age_s >= size_s)
    return next((f"{age_s // size_s:.0f}{unit}" for unit, size_s in units), "now")


def backend_of(table: Table) -> str:
    return one_line(table.facts.about.backend or table.facts.about.source)


def progress_in_words(state: RunState) -> str:
    ended, total = state.progress
    return f"{ended:,}" if total is None else f"{ended:,}/{total:,}"


def best_in_words(state: RunState, detail: int) -> str:
    """Returns the verdict, or the number of workloads if there are several.

    A negative `detail` gives just the value.
    """
    if len(verdicts := state.verdicts) != 1:
        return count_of(len(verdicts), "workload") if verdicts else ""
    if detail >= 0:
        return verdict_in_brief(state.table, verdicts[0], detail)
    value = verdicts[0].value
    return verdicts[0].kind if value is None else format_objective(state.table.facts.about.objective, value)


def remarks_on(run: ListedRun) -> list[Remark]:
    """Returns short remarks on how the run ended, if badly, and on how it changed from the previous run."""
    state, change = run.state, run.change
    ending = {
        Trouble.ERROR: Remark("error", Tone.BAD),
        Trouble.KILLED: Remark("runner killed", Tone.BAD),
        Trouble.NOTHING_VALID: Remark("all failed", Tone.BAD),
        Trouble.DISPUTED: Remark("disputed", Tone.BAD),
        Trouble.INTERRUPTED: Remark("interrupted", Tone.DOUBTFUL),
    }
    is_said_below = state.has_only_failures and not state.error and change and change.failing == state.failed
    remarks = [ending[state.trouble]] if state.trouble and not is_said_below else []
    remarks += _changes(change, state.table) if change else []
    if remarks or not state.is_complete or state.source.study_place is None:
        return remarks
    if change is None:
        return [Remark("first run" if run.previous is None else "…", Tone.QUIET)]
    return [Remark("not comparable" if change.doubt else "within noise", Tone.QUIET)]


def _changes(change: RunChange, table: Table) -> list[Remark]:
    remarks = [Remark(f"+{change.failing:,} failing", Tone.BAD)] * bool(change.failing)
    remarks += [Remark(_best_in_words(best, table), Tone.BAD) for best in change.worse[:1]]
    remarks += [Remark(f"{change.mended:,} fixed", Tone.GOOD)] * bool(change.mended)
    if not change.worse:
        remarks += [Remark(_best_in_words(best, table), Tone.GOOD) for best in change.better[:1]]
        remarks += [Remark("machine drift", Tone.DOUBTFUL)] * bool(change.drifted)
    return remarks


def _best_in_words(best: BestChange, table: Table) -> str:
    worse, better = ("slower", "faster") if table.facts.about.objective == "time_s" else ("worse", "better")
    share = abs(best.worse_by)
    amount = f"{share + 1:,.0f}×" if share >= 9.5 else f"{share:.0%}" if share >= 0.01 else f"{share:.1%}"
    return f"{amount} {worse if best.worse_by > 0 else better}"


def reason_for(run: ListedRun) -> str:
    """Returns the reason for the run's first remark, or "" if none is known."""
    state, change = run.state, run.change
    match run.trouble:
        case Trouble.ERROR:
            return one_line(state.error)
        case Trouble.KILLED | Trouble.INTERRUPTED:
            return f"it stopped at {progress_in_words(state)}"
        case Trouble.NOTHING_VALID:
            return one_line(gist(state.causes[0]))
        case Trouble.DISPUTED:
            return "the candidates' outputs differ"
    if change is None:
        return ""
    if groups := change.new_failures:
        more = f" (and {count_of(len(groups) - 1, 'more cause')})" * (len(groups) > 1)
        return one_line(gist(groups[0].summary)) + more
    if bests := change.worse or change.better or change.drifted:
        values = (
            format_objective(state.table.facts.about.objective, each.value or 0.0)
            for each in (bests[0].old, bests[0].new)
        )
        where = f" on {format_point(bests[0].new.workload)}" * (len(state.table.workloads) > 1)
        more = f", and {count_of(len(bests) - 1, 'more workload')}" * (len(bests) > 1)
        return " → ".join(values) + where + more + " with the same code" * (bests is change.drifted)
    return one_line(change.doubt) if state.is_complete else ""


def run_list_lines(sources: Sequence[Source]) -> list[str]:
    history, rows = RunHistory(sources), []
    for source in history.newest_first:
        run, table = history.listed(source), source.table
        rows.append(
            [
                one_line(str(source.path)),
                age_in_words(source),
                backend_of(table),
                table.facts.state_name,
                progress_in_words(run.state),
                f"{run.state.failed:,}",
                ", ".join(remark.text for remark in remarks_on(run)),
                best_in_words(run.state, 2),
                reason_for(run),
            ]
        )
    headings = [
        "run",
        "age",
        "back end",
        "state",
        "ended",
        "failed",
        "change",
        "verdict",
        "why" * any(row[-1] for row in rows),
    ]
    return aligned(headings, list(zip(*rows, strict=True)), left={0, 2, 3, 6, 7, 8})
