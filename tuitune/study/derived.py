"""Metrics that a study computes from others."""

import math
from collections.abc import Mapping
from typing import Any

from tuitune.model.errors import StudyError
from tuitune.study.expressions import Expression, TooLargeError, in_dependency_order
from tuitune.study.schema import Roofline, Study

_ANY_MEASURED_VALUE = 0.5


class DerivedMetrics:
    def __init__(self, study: Study) -> None:
        written = _roofline_metrics(study.roofline)
        for name, text in study.metrics.items():
            if name in written:
                raise StudyError(f"the metric '{name}' is one that [roofline] gives. Rename it.")
            written[name] = Expression(text, f"metric '{name}' =")
        self.expressions = {name: written[name] for name in in_dependency_order(written)}

    def inputs_of(self, name: str) -> set[str]:
        """The names that a metric is ultimately computed from. For one that is not derived, that is its own name."""
        needed = {name}
        for derived, expression in reversed(self.expressions.items()):
            if derived in needed:
                needed.remove(derived)
                needed |= expression.names
        return needed

    def compute(self, known: Mapping[str, Any]) -> tuple[dict[str, float], dict[str, str]]:
        """The metrics that have a value, and why each of the others has none."""
        names, values, problems = dict(known), {}, {}
        for name, expression in self.expressions.items():
            try:
                value = float(expression(names))
            except KeyError as missing:
                problems[name] = f"The metric '{name}' needs {missing}, which a candidate did not report."
            except (StudyError, TypeError, ValueError, OverflowError) as error:
                problems[name] = f"The metric '{name}' has no value: {error}"
            else:
                if math.isfinite(value):
                    names[name] = values[name] = value
                else:
                    problems[name] = f"The metric '{name}' has no value: it comes to {value}"
        return values, problems

    def try_out(self, known: Mapping[str, Any]) -> None:
        """Evaluates each metric with dummy measurements, and raises for a mistake that real ones would not fix."""
        for expression in self.expressions.values():
            try:
                value = expression({name: known.get(name, _ANY_MEASURED_VALUE) for name in expression.names})
            except StudyError as error:
                if isinstance(error.__cause__, TooLargeError | TypeError):
                    raise
            else:
                if not isinstance(value, int | float):
                    raise expression.mistake("a metric must be a number")


def _roofline_metrics(roofline: Roofline) -> dict[str, Expression]:
    metrics = {}
    for count, peak, unit, share in (
        (roofline.flops, roofline.peak_flops_per_s, "flops", "mfu"),
        (roofline.bytes, roofline.peak_bytes_per_s, "bytes", "mbu"),
    ):
        label = f"'roofline.{unit}' ="
        if count is not None:
            Expression(count, label)  # So that a mistake is quoted as it was written.
            metrics[f"{unit}_per_s"] = Expression(f"({count}) / time_s", label)
        if peak is not None:
            if count is None:
                raise StudyError(f"'roofline.peak_{unit}_per_s' needs 'roofline.{unit}'")
            metrics[share] = Expression(f"{unit}_per_s / {peak!r}", label)
    return metrics
