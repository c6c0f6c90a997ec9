"""Fits a dispatch rule to a run, or says why that cannot be done."""

from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

from tuitune.analysis.dispatch.constraints import conditions_for
from tuitune.analysis.dispatch.features import axes_of
from tuitune.analysis.dispatch.gaps import WORTH_MEASURING, gaps_to_fill, is_worth_filling
from tuitune.analysis.dispatch.grid import Cell, Grid, grid_of, under_constraints
from tuitune.analysis.dispatch.keeping import UNSERVED, best_set, costs_of, mean_cost, serves_all, well_measured
from tuitune.analysis.dispatch.learning import USUAL_MOST_KEPT, Forecast, Learner, forecasts, mean_share
from tuitune.analysis.dispatch.rule import Argument, Branch, Node, Override, Rule, arguments_of, nodes_of
from tuitune.analysis.dispatch.tree import MAX_LEAVES
from tuitune.analysis.dispatch.weights import tallies_in, weights_of
from tuitune.model.candidate import Workload
from tuitune.model.columns import Floats, Rows
from tuitune.model.conclusions import verdicts
from tuitune.model.errors import InputError
from tuitune.model.table import Table
from tuitune.model.text import count_of, format_point
from tuitune.model.verdict import IN_DOUBT, Standard

# The tree needs at least one leaf for each kept configuration.
MOST_KEPT = MAX_LEAVES


class NoRuleError(InputError):
    """The results do not support a trustworthy rule."""

    def __init__(self, reason: str, *, is_in_doubt: bool = False, needs_fill: bool = False) -> None:
        super().__init__(f"there is no rule, since {reason}{'. Resume the run with `fill`' * needs_fill}")
        self.reason = reason
        self.is_in_doubt = is_in_doubt or needs_fill
        self.needs_fill = needs_fill


@dataclass(frozen=True)
class Served:
    """A measured workload, and the configuration that the rule chooses for it."""

    workload: Workload
    config: int
    row: int
    # How much worse than the workload's best: 0.05 is 5%.
    loss: float


@dataclass(frozen=True)
class Fitted:
    rule: Rule
    forecast: Forecast
    # The forecast for 1, 2, ... kept configurations. Empty unless `with_curve` was set.
    curve: list[Forecast]
    served: list[Served]
    # The share of the optimum on the training workloads, which is optimistic.
    measured_share: float
    # The fraction of the allowed (workload, configuration) pairs that were measured.
    measured_cells: float
    # What the outputs were compared with, if the harness has no check of its own.
    held_against: Standard | None


def fit_rule(table: Table, keep: int, weight: str | None, chosen: Rows, *, with_curve: bool = False) -> Fitted:
    """Fits a rule to the `chosen` rows. A workload with no chosen row is ignored."""
    # The matrices are small, and on a busy machine BLAS threads that wait for each other are many times slower.
    with threadpool_limits(1):
        return _fit_rule(table, keep, weight, chosen, with_curve)


def _fit_rule(table: Table, keep: int, weight: str | None, chosen: Rows, with_curve: bool) -> Fitted:
    constraints, keep = table.facts.about.constraints, min(keep, MOST_KEPT)
    held_against = _require_verdicts(table, chosen)
    whole = under_constraints(grid_of(table, chosen), constraints)
    places = _places_in_scope(table, whole, chosen)
    grid = whole.of_workloads(places)
    weights, tallies = weights_of(weight, grid.workloads), tallies_in(weight, whole.workloads, constraints)
    arguments = [each for each in arguments_of(whole.workloads) if each.key not in tallies]
    measured_cells = 1 - (grid.cells == Cell.UNMEASURED).sum() / (grid.cells != Cell.EXCLUDED).sum()
    worst = np.nanmin(grid.shares, axis=1)
    pool = pool_of(table, grid, weights, keep)
    whole, grid, axes = whole.of_configs(pool), grid.of_configs(pool), axes_of(arguments, grid.workloads)

    learner = Learner(grid, axes, weights, np.arange(len(places)), keep)
    fit = learner.fit(keep)
    whole = whole.of_configs(np.array(fit.kept))
    rule = _rule(whole, fit.tree.as_node(learner.tests), arguments, constraints, places)
    served, shares = _served(whole.of_workloads(places), rule)
    keeps = list(range(1, min(max(keep, USUAL_MOST_KEPT), learner.most_useful) + 1)) if with_curve else []
    own = min(keep, learner.most_useful)
    found = {each.keep: each for each in forecasts(grid, axes, weights, keeps or [own], worst)}
    curve = [found[each] for each in keeps]
    return Fitted(rule, found[own], curve, served, mean_share(shares, weights), float(measured_cells), held_against)


def _require_verdicts(table: Table, chosen: Rows) -> Standard | None:
    """Raises NoRuleError if a verdict is in doubt. Otherwise returns what the outputs were compared with."""
    asked, found = set(np.unique(table.workload[chosen]).tolist()), verdicts(table, most_unresolved=1)
    found = [verdict for index, verdict in enumerate(found) if index in asked and verdict.space_size != 0]
    if doubted := next((verdict for verdict in found if verdict.kind in IN_DOUBT), None):
        where = f" for {format_point(doubted.workload)}" * bool(doubted.workload)
        raise NoRuleError(f"the verdict{where} is '{doubted.kind}'. `tuitune show` says why", is_in_doubt=True)
    if not table.params:
        raise NoRuleError("its rows have no parameters")
    standards = {verdict.held_against for verdict in found}
    return None if None in standards else "majority" if "majority" in standards else "baseline"


def _served(grid: Grid, rule: Rule) -> tuple[list[Served], Floats]:
    """Returns the rule's choice for each workload, and each choice's share of the optimum.

    It evaluates the rule's text and not the fitted tree, because the text is what ships.
    """
    column_of = {id(params): column for column, params in enumerate(grid.configs)}
    served, shares = [], []
    for place, config in enumerate(rule.choices(grid.workloads)):
        if config is None or not grid.ok[place, column := column_of[id(rule.configs[config])]]:
            reason = f"no test can tell {format_point(grid.workloads[place])} from a workload that needs another choice"
            raise NoRuleError(reason)
        row, loss = int(grid.rows[place, column]), float(grid.losses[place, column])
        served.append(Served(grid.workloads[place], config, row, loss))
        shares.append(grid.shares[place, column])
    return served, np.array(shares)


def _places_in_scope(table: Table, grid: Grid, chosen: Rows) -> Rows:
    """Returns the workloads that the rule must serve. One whose candidates were all skipped is left out."""
    is_asked = np.isin(grid.indices, table.workload[chosen]) | (len(chosen) == table.size)
    has_sound = grid.ok.any(axis=1)
    is_skipped = (grid.cells == Cell.SKIPPED).any(axis=1) & ~(grid.cells == Cell.FAILED).any(axis=1)
    if not has_sound.any():
        raise NoRuleError("no candidate is sound" if len(chosen) == table.size else "no sound candidate matches")
    if len(lacking := np.flatnonzero(is_asked & ~has_sound & ~is_skipped)):
        raise NoRuleError(f"no configuration is sound on {_some_of(grid, lacking)}. A filter can leave those out")
    return np.flatnonzero(has_sound)


def pool_of(table: Table, grid: Grid, weights: Floats, keep: int) -> Rows:
    """Returns the configurations that may be kept, preferring those that were measured on nearly every workload."""
    costs, pool, everything = costs_of(grid.shares, weights), well_measured(grid), np.flatnonzero(grid.ok.any(axis=0))
    kept = best_set(costs[:, pool], keep)
    is_served, is_ours = serves_all(costs[:, pool], kept), table.facts.about.source == "tuitune"
    is_sparse, in_scope = (grid.cells == Cell.UNMEASURED).any(), set(grid.indices.tolist())
    is_wanting = is_ours and is_sparse and (not is_served or is_worth_filling(grid, keep))
    if is_wanting and (gaps := [gap for gap in gaps_to_fill(table, keep) if gap.workload in in_scope]):
        lacking = count_of(len({gap.workload for gap in gaps}), "workload")
        raise NoRuleError(f"its most promising configurations lack results on {lacking}", needs_fill=True)
    if is_served and (is_ours or not is_sparse):
        return pool
    widest = best_set(costs[:, everything], keep)
    if not serves_all(costs[:, everything], widest):
        unserved = np.flatnonzero(costs[:, everything[widest]].min(axis=1) >= UNSERVED)
        enough = best_set(np.where(grid.ok, 0.0, UNSERVED), MOST_KEPT)
        remedy = f". Keeping {len(enough)} would" if len(enough) > keep and serves_all(costs, enough) else ""
        reason = f"keeping {keep} does not give a sound configuration to {_some_of(grid, unserved)}{remedy}"
        raise NoRuleError(reason, is_in_doubt=bool((grid.cells[unserved] == Cell.UNMEASURED).any()))
    gain = mean_cost(costs[:, pool], kept) - mean_cost(costs[:, everything], widest)
    return pool if is_served and gain <= WORTH_MEASURING else everything


def _some_of(grid: Grid, places: Rows) -> str:
    first = format_point(grid.workloads[places[0]]) or "the workload"
    return first if len(places) == 1 else f"{len(places):,} workloads, such as {first}"


def _rule(grid: Grid, tree: Node, arguments: list[Argument], constraints: list[str], in_scope: Rows) -> Rule:
    """Builds the rule from `grid`, which has the kept configurations. It drops those that are never chosen."""
    overrides, must_be_sound = [], np.isin(np.arange(len(grid.workloads)), in_scope)
    ranks = np.where(grid.ok, grid.losses, np.where(grid.cells == Cell.FILTERED_OUT, np.finfo(float).max, np.inf))
    plain = Rule(arguments, grid.configs, tree, constraints, [], [])
    for place, config in enumerate(plain.choices(grid.workloads)):
        cell = Cell.EXCLUDED if config is None else grid.cells[place, config]
        best = int(ranks[place].argmin()) if ranks[place].min() < np.inf else None
        is_fine = cell == Cell.OK or (cell == Cell.FILTERED_OUT and not must_be_sound[place])
        if not is_fine and (best is not None or cell in (Cell.FAILED, Cell.SKIPPED)):
            overrides.append(Override(grid.workloads[place], best))
    names = {each.key: each.name for each in arguments}
    conditions = [conditions_for(constraints, params, names) for params in grid.configs]
    used = {node for node in nodes_of(tree) if isinstance(node, int)} | {each.config for each in overrides}
    # If a constraint can exclude a chosen configuration, any other may be needed as its fallback.
    needs_all = any(conditions[config] for config in used if config is not None)
    kept = [config for config in range(len(grid.configs)) if needs_all or config in used]

    def renumbered(node: Node) -> Node:
        return kept.index(node) if isinstance(node, int) else Branch(node.test, *map(renumbered, node.sides))

    return Rule(
        arguments,
        [grid.configs[config] for config in kept],
        renumbered(tree),
        constraints,
        [conditions[config] for config in kept],
        [Override(each.workload, None if each.config is None else kept.index(each.config)) for each in overrides],
    )
