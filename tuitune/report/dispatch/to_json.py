"""A rule as data."""

import json
from typing import Any

from tuitune.analysis.dispatch.fitting import Fitted
from tuitune.analysis.dispatch.rule import Node

MAX_LOSSES = 10


def as_json(fitted: Fitted, doubts: list[str]) -> str:
    rule = fitted.rule
    losing = sorted((each for each in fitted.served if each.loss > 0), key=lambda each: -each.loss)[:MAX_LOSSES]
    document = {
        "configs": rule.configs,
        "rule": _tree(rule.tree),
        "names": {each.name: each.key for each in rule.required},
        "conditions": rule.conditions,
        "overrides": [{"workload": each.workload, "config": each.config} for each in rule.overrides],
        "leaves": rule.leaves,
        "expected_share": fitted.forecast.share,
        "measured_share": fitted.measured_share,
        "workloads": len(fitted.served),
        "largest_losses": [{"workload": each.workload, "config": each.config, "loss": each.loss} for each in losing],
        "warnings": doubts,
    }
    return json.dumps(document, indent=2) + "\n"


def _tree(node: Node) -> dict[str, Any]:
    if isinstance(node, int):
        return {"config": node}
    return {"if": node.test, "then": _tree(node.then), "else": _tree(node.otherwise)}
