"""Verdicts and other conclusions, drawn from a table."""

import numpy as np

from tuitune.model.candidate import RETIRED, UNDER_WAY, Status
from tuitune.model.columns import Floats, Mask, Rows
from tuitune.model.devices import levelled_loss, uncompared
from tuitune.model.study_order import first_twin, in_study_order
from tuitune.model.table import Table
from tuitune.model.verdict import Outcome, Verdict
from tuitune.model.vote import failed_in_stage, has_votes, vote_of


def retired_rows(table: Table) -> Mask:
    """Marks the rows that an edit has put outside the study's space."""
    retired: Mask = table.errors.codes[: table.size] == table.errors.code(RETIRED)
    return retired


def stale_left(table: Table) -> Mask:
    """Marks the stale rows that are not queued or running."""
    stale: Mask = table.column("stale")
    return stale & ~table.having(UNDER_WAY) if table.facts.is_live and stale.any() else stale


def unresolved_mask(table: Table) -> Mask:
    """Marks the candidates that could still be the best, because they have no usable result."""
    timed_out = table.having([Status.TIMEOUT])
    timed_out[timed_out] = failed_in_stage(table, np.flatnonzero(timed_out), "compile")
    without_value = table.having([Status.OK]) & ~np.isfinite(table.numbers(table.facts.about.objective))
    unknown: Mask = table.having(UNDER_WAY | {Status.CANCELLED}) | table.column("stale")
    return unknown | timed_out | without_value


def why_unresolved(table: Table, row: int) -> str:
    status = table.status_of(row)
    if table.stale[row]:
        return "stale"
    if status in UNDER_WAY:
        return "unfinished"
    if status is Status.TIMEOUT:
        return "timed out while compiling"
    if status is Status.OK and np.isfinite(table.objective()[row]):
        return f"measured on {table.devices[row]}, which no candidate links with the other devices"
    return f"no value for {table.facts.about.objective}" if status is Status.OK else str(status)


def speedups(table: Table) -> Floats:
    """Each row's speed-up over its own workload's baseline, from the sweep."""
    values = table.ranked_by.value_of(levelled_loss(table))
    values = np.where(values > 0, values, np.nan)
    baselines = np.full(max(len(table.workloads), 1), np.nan)
    rows = np.flatnonzero(table.column("baseline"))
    baselines[table.workload[rows]] = values[rows]
    references: Floats = baselines[table.column("workload")]
    return table.ranked_by.speedup(values, references)


def rows_by_workload(table: Table) -> list[Rows]:
    if len(table.workloads) <= 1:
        return [np.arange(table.size)] * len(table.workloads)
    order = np.argsort(table.column("workload"), kind="stable")
    sizes = np.bincount(table.column("workload"), minlength=len(table.workloads))
    return np.split(order, np.cumsum(sizes)[:-1])


def best_values(table: Table) -> dict[int, float]:
    """Returns the objective's best value in the sweep for each workload, or NaN where there is none."""
    objective, loss = table.ranked_by, table.loss()
    groups = enumerate(rows_by_workload(table))
    return {index: objective.value_of(float(np.fmin.reduce(loss[rows], initial=np.nan))) for index, rows in groups}


def trusted_loss(table: Table) -> Floats:
    """As `levelled_loss`, with NaN also where a row's outputs are in doubt."""
    loss = levelled_loss(table)
    for rows in rows_by_workload(table) if has_votes(table) else ():
        loss[vote_of(table, rows).doubted] = np.nan
    return loss


def losses(table: Table) -> Floats:
    """How much worse each row is than its workload's best in the sweep: 0.05 is 5%."""
    loss, objective, workloads = trusted_loss(table), table.ranked_by, table.column("workload")
    least = np.full(max(len(table.workloads), 1), np.inf)
    np.minimum.at(least, workloads, np.where(np.isnan(loss), np.inf, loss))
    least[np.isinf(least)] = np.nan
    return objective.changes(objective.value_of(least)[workloads], objective.value_of(loss))


def best_mask(table: Table) -> Mask:
    """Marks each workload's best row."""
    mask = np.zeros(table.size, np.bool_)
    if table.size:
        mask[[verdict.best for verdict in verdicts(table, most_unresolved=1) if verdict.best is not None]] = True
    return mask


def verdicts(table: Table, *, most_unresolved: int | None = None) -> list[Verdict]:
    """Returns a verdict for each workload. `most_unresolved` shortens the lists of unresolved rows, for speed."""
    about, loss, unresolved = table.facts.about, levelled_loss(table), unresolved_mask(table)
    found, left = [], stale_left(table)
    has_left, baselines = bool(left.any()), np.flatnonzero(table.column("baseline"))[::-1]
    baseline_of = dict(zip(table.workload[baselines].tolist(), baselines.tolist(), strict=True))
    for index, rows in enumerate(rows_by_workload(table)):
        is_decided = index in table.facts.outcomes and index not in table.facts.reopened
        vote = vote_of(table, rows)
        loss[vote.doubted] = np.nan
        unresolved[[] if vote.dispute else vote.uncompared] = True
        verdict = Verdict(
            workload=about.workloads[index],
            kind="none",
            unresolved=rows[unresolved[rows]][:most_unresolved].tolist(),
            tried=len(rows),
            space_size=about.space_sizes[index] if index < len(about.space_sizes) else None,
            space_size_exact=about.space_sizes_exact,
            held_against=vote.held_against,
        )
        if about.unranked:
            verdict.kind, verdict.unresolved = "unranked", []
        elif has_left and (not is_decided or left[rows].any()):
            # No finals run while rows are stale, and the few fresh rows say nothing about the rest.
            verdict.kind = "incomplete"
        elif vote.dispute:
            verdict.kind = "disputed"
        elif about.strict and verdict.unresolved:
            verdict.kind = "incomplete"
        elif len(ranked := rows[np.isfinite(loss[rows])]):
            if is_decided:
                _choose_by_finals(table, verdict, table.facts.outcomes[index], ranked)
            elif len(apart := uncompared(table, index, ranked)):
                verdict.kind = "incomplete"
                verdict.unresolved = [*verdict.unresolved, *apart.tolist()][:most_unresolved]
            else:
                _choose_by_sweep(table, verdict, loss, ranked, baseline_of.get(index))
        found.append(verdict)
    return found


def current_verdicts(table: Table) -> list[Verdict]:
    """As `verdicts`, but without the workloads that have been removed from the study."""
    return [verdict for verdict in verdicts(table) if verdict.space_size != 0]


def _choose_by_finals(table: Table, verdict: Verdict, outcome: Outcome, ranked: Rows) -> None:
    verdict.kind, verdict.value, verdict.rounds = outcome.kind, outcome.value, outcome.rounds
    verdict.best = outcome.best if outcome.kind == "baseline" else first_twin(table, outcome.best, ranked)
    verdict.tied = [first_twin(table, row, ranked) for row in outcome.tied]
    verdict.undecided = [first_twin(table, row, ranked) for row in outcome.undecided]
    verdict.speedup, verdict.speedup_interval = outcome.speedup, outcome.speedup_interval


def _choose_by_sweep(table: Table, verdict: Verdict, loss: Floats, ranked: Rows, baseline: int | None) -> None:
    values = table.objective()
    equals = ranked[loss[ranked] == loss[ranked].min()]
    if table.medians:
        # If a configuration was measured several times, name the row that is closest to its median.
        distances = np.abs(table.numbers(table.facts.about.objective)[equals] - values[equals])
        equals = equals[distances == distances.min()]
    best = int(in_study_order(table, equals)[0])
    original = table.original_of(best)
    if table.facts.about.value_orders is None and values[original] == values[best] and not table.stale[original]:
        best = original
    verdict.kind, verdict.best, verdict.value = "unconfirmed", best, float(values[best])
    if baseline is not None:
        own, reference = table.ranked_by.value_of(loss[[best, baseline]]).tolist()
        verdict.speedup = table.ranked_by.speedup(own, reference) if own > 0 and reference > 0 else None


def pareto_front(first_loss: Floats, second_loss: Floats) -> Rows:
    """Returns the points that no other point dominates on both losses, sorted by the first loss."""
    known = np.flatnonzero(np.isfinite(first_loss) & np.isfinite(second_loss))
    order = known[np.lexsort((second_loss[known], first_loss[known]))]
    first, second = first_loss[order], second_loss[order]
    improves = second < np.concatenate([[np.inf], np.minimum.accumulate(second)[:-1]])
    # Points that are equal in both losses are either all on the front or all off it.
    distinct = np.concatenate([[True], (np.diff(first) != 0) | (np.diff(second) != 0)])[: len(order)]
    front: Rows = order[improves[distinct][np.cumsum(distinct) - 1]]
    return front
