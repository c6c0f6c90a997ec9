"""A rule for people: what it keeps, how it chooses, and what to expect of it."""

import collections

import numpy as np

from tuitune.analysis.dispatch.fitting import Fitted
from tuitune.analysis.dispatch.learning import Forecast
from tuitune.analysis.dispatch.rule import Branch, Node, Rule
from tuitune.model.table import Table
from tuitune.model.text import count_of, format_point, one_line
from tuitune.report.alignment import aligned
from tuitune.report.wording import at_most, unchecked_in_words

MAX_LISTED = 5
# With fewer workloads, one more or less would move the forecast by several points.
FEW_WORKLOADS = 20
# A smaller loss shows as 0.0%.
LEAST_LOSS_SHOWN = 0.0005
BAR_WIDTH = 24


def as_text(fitted: Fitted) -> list[str]:
    rule = fitted.rule
    uses = collections.Counter(each.config for each in fitted.served)
    lines = ["", "Configurations"]
    lines += [
        f"  {config}: {format_point(params)}  ({count_of(uses[config], 'workload')})"
        for config, params in enumerate(rule.configs)
    ]
    lines += ["", "Rule", *(f"  {line}" for line in _rule_lines(rule))]
    if any(each.share is not None for each in fitted.curve):
        lines += ["", "Expected share of the optimum, by configurations kept", *_curve_lines(fitted)]
    losing = sorted((each for each in fitted.served if each.loss >= LEAST_LOSS_SHOWN), key=lambda each: -each.loss)
    lines += ["", "Measured workloads that lose most"] * bool(losing)
    return lines + [
        f"  {each.loss:>6.1%}  {format_point(each.workload)}  (configuration {each.config}, #{each.row})"
        for each in losing[:MAX_LISTED]
    ]


def grounds_of(table: Table, fitted: Fitted) -> list[str]:
    """Returns the summary that heads every format of the rule: its size, and its measured and expected quality."""
    kept, share = count_of(len(fitted.rule.configs), "configuration"), fitted.forecast.share
    lines = [
        f"{one_line(table.facts.about.name)}: {kept} for {count_of(len(fitted.served), 'workload')}.",
        f"The rule reaches {fitted.measured_share:.1%} of the optimum on those.",
    ]
    if share is None:
        return [*lines, "Too little is measured to say what it will reach on others."]
    return [*lines, f"On others like them, expect {share:.1%}."]


def doubts_of(table: Table, fitted: Fitted) -> list[str]:
    doubts, count = [], len(fitted.served)
    if not table.checked[np.array([each.row for each in fitted.served])].all():
        doubts.append(unchecked_in_words(fitted.held_against, table.facts.about.source))
    if failing := fitted.forecast.failing:
        doubts.append(
            f"Left out of the fit, {failing:,} of {count:,} workloads got no sound configuration. "
            "That may happen to a new workload too."
        )
    if fitted.forecast.share is not None and count < FEW_WORKLOADS:
        doubts.append(f"A forecast from {count} workloads is rough.")
    if fitted.measured_cells < 0.9:
        doubts.append("Not every configuration ran on every workload, so the optimum is the best that was measured.")
    return doubts


def _rule_lines(rule: Rule) -> list[str]:
    lines = [
        f"{each.name} is the workload's '{one_line(each.key)}'." for each in rule.required if each.name != each.key
    ]
    lines += _tree_lines(rule.tree, "if") if isinstance(rule.tree, Branch) else [f"always {rule.tree}"]
    needs = [f"{config} needs {'; '.join(texts)}" for config, texts in enumerate(rule.conditions) if texts]
    if needs:
        lines += ["Where the constraints exclude that choice, the first configuration that they allow:"]
        lines += [f"  {one_line(line)}" for line in needs]
    if rule.overrides:
        lines += ["Except where the choice has no sound result:"]
        choices = ((each.workload, "none" if each.config is None else each.config) for each in rule.overrides)
        exceptions = [f"{format_point(workload)}: {config}" for workload, config in choices]
        lines += [f"  {line}" for line in at_most(MAX_LISTED, exceptions)]
    return lines


def _tree_lines(branch: Branch, word: str) -> list[str]:
    def side(heading: str, node: Node) -> list[str]:
        if isinstance(node, int):
            return [f"{heading}: {node}"]
        return [f"{heading}:", *(f"  {line}" for line in _tree_lines(node, "if"))]

    rest = branch.otherwise
    return side(f"{word} {branch.test}", branch.then) + (
        _tree_lines(rest, "elif") if isinstance(rest, Branch) else side("else", rest)
    )


def _curve_lines(fitted: Fitted) -> list[str]:
    least = min(each.share for each in fitted.curve if each.share is not None)
    floor = min(np.floor(least * 10 - 0.1) / 10, 0.9)

    def bar(forecast: Forecast) -> str:
        return "" if forecast.share is None else "█" * round((forecast.share - floor) / (1 - floor) * BAR_WIDTH)

    def note(forecast: Forecast) -> str:
        failing = f"{forecast.failing:,} not sound" * bool(forecast.failing)
        return ", ".join(filter(None, ["this rule" * (forecast is fitted.forecast), failing]))

    columns = [
        [str(each.keep) for each in fitted.curve],
        ["unknown" if each.share is None else f"{each.share:.1%}" for each in fitted.curve],
        list(map(bar, fitted.curve)),
        list(map(note, fitted.curve)),
    ]
    return [f"  {line}" for line in aligned([""] * 4, columns, left={2, 3})[1:]]
