"""The rule of a run, as `Run.dispatch` returns it and `tuitune dispatch` prints it."""

from typing import Any

from tuitune.analysis.dispatch.fitting import Fitted, NoRuleError, fit_rule
from tuitune.analysis.progress import why_unfinished
from tuitune.model.candidate import Params
from tuitune.model.errors import InputError, suggest
from tuitune.model.table import Table
from tuitune.model.text import format_point, one_line
from tuitune.query import filters
from tuitune.report.dispatch.text import as_text, doubts_of, grounds_of
from tuitune.report.dispatch.to_c import as_c
from tuitune.report.dispatch.to_json import as_json
from tuitune.report.dispatch.to_python import as_python
from tuitune.report.triton_configs import as_triton_configs, is_triton_run

FORMATS = ("text", "json", "python", "c", "triton")


class Dispatch:
    """A few configurations, and a rule that chooses among them for any workload."""

    def __init__(self, table: Table, fitted: Fitted) -> None:
        self._fitted, self._about = fitted, table.facts.about
        self.configs: list[Params] = fitted.rule.configs
        self.expected_share: float | None = fitted.forecast.share
        self.measured_share: float = fitted.measured_share
        self.grounds = grounds_of(table, fitted)
        unfinished = why_unfinished(table)
        self.warnings = [f"The run {unfinished}, so this is only the rule so far."] * bool(unfinished)
        self.warnings += doubts_of(table, fitted)

    def __repr__(self) -> str:
        return f"<Dispatch {' '.join(self.grounds)}>"

    def choose(self, /, **workload: Any) -> Params:
        rule = self._fitted.rule
        if missing := [each.key for each in rule.required if each.key not in workload and each.kind != "other"]:
            raise InputError(f"the rule needs a value for {', '.join(missing)}")
        if (config := rule.choices([workload])[0]) is None:
            raise InputError(f"none of the kept configurations is valid for {format_point(workload)}")
        return dict(rule.configs[config])

    def export(self, format: str = "text", prefix: str = "") -> str:
        fitted, comments = self._fitted, [*self.grounds, *self.warnings]
        match format:
            case "text":
                pasted = ["", "For triton.autotune", self.export("triton")] if is_triton_run(self._about) else [""]
                return "\n".join([*self.grounds, *as_text(fitted), *pasted])
            case "triton":
                return as_triton_configs(self.configs, self._about) + "\n"
            case "json":
                return as_json(fitted, self.warnings)
            case "python":
                return as_python(fitted.rule, comments)
            case "c":
                return as_c(fitted.rule, comments, prefix)
        raise InputError(f"a rule has no format '{one_line(format)}'. {suggest(format, FORMATS)}")


def dispatch_of(
    table: Table, keep: int, weight: str | None, filter_text: str | None, *, so_far: bool, with_curve: bool
) -> Dispatch:
    """Fits the run's rule. Raises NoRuleError in the cases in which `best` would name no best."""
    if unranked := table.facts.about.unranked:
        raise NoRuleError(f"its rows do not rank. {one_line(unranked).rstrip('.')}", is_in_doubt=True)
    if (unfinished := why_unfinished(table)) and not so_far:
        raise NoRuleError(f"the run {unfinished}", is_in_doubt=True)
    return Dispatch(table, fit_rule(table, keep, weight, filters.select(table, filter_text), with_curve=with_curve))
