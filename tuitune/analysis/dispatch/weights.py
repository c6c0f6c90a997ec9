"""How much each workload counts."""

import math
import re
from collections.abc import Sequence

import numpy as np

from tuitune.model.candidate import Workload
from tuitune.model.columns import Floats
from tuitune.model.text import format_point
from tuitune.study.expressions import Expression

_TALLY = re.compile(r"(?:n_?|num_?|call_?)?(?:calls?|counts?|weights?|freq|frequency|occurrences|hits)", re.IGNORECASE)
# A workload of no weight must still get a configuration that is sound on it.
LEAST_WEIGHT = 1e-9


def weights_of(text: str | None, workloads: Sequence[Workload]) -> Floats:
    """Evaluates the weight expression for each workload, and scales the weights so that the largest is 1."""
    if text is None:
        return np.ones(len(workloads))
    expression, weights = Expression(text, "the weight"), []
    expression.require_names(dict.fromkeys(key for workload in workloads for key in workload))
    for workload in workloads:
        weight = expression(workload) if expression.names <= workload.keys() else None
        if not isinstance(weight, int | float) or not 0 <= weight < math.inf:
            raise expression.mistake(f"it must be a number, 0 or more, and is not for {format_point(workload)}")
        weights.append(float(weight))
    if not (most := max(weights)):
        raise expression.mistake("it is 0 for every workload")
    return np.array([max(weight / most, LEAST_WEIGHT) for weight in weights])


def tallies_in(text: str | None, workloads: Sequence[Workload], constraints: Sequence[str]) -> set[str]:
    """Returns the keys, such as `calls`, that only count how often a shape occurs.

    The rule must not test them, because its caller will not know their values.
    """
    names = set(filter(_TALLY.fullmatch, Expression(text, "the weight").names)) if text else set()
    names = names.difference(*(Expression(each, "constraint").names for each in constraints))
    shapes = {repr([item for item in workload.items() if item[0] not in names]) for workload in workloads}
    return names if len(shapes) == len(workloads) else set()
