"""Raptor's `reports/pipeline_selection.json`, as far as its format is known."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tuitune.formats import values
from tuitune.formats.json_reader import JsonReader
from tuitune.formats.reader import Probe
from tuitune.model.candidate import Failure, Status
from tuitune.model.events import Described, Environment, Noticed
from tuitune.model.imported import Imported, ReaderUpdate

# The first of these flags that is false gives the candidate's status and reason.
FLAGS = {
    "lowering_supported": (Status.COMPILE_ERROR, "lowering is not supported"),
    "cost_available": (Status.SKIPPED, "no cost estimate is available"),
    "eligible": (Status.SKIPPED, "not eligible"),
}
ID_KEYS = ("candidate", "id", "name")
LIMITS = (
    "Raptor's costs are estimates, not measurements. Which field ranks, its unit, and which field names a "
    "candidate are not known, so every number is shown as it is."
)
ASK = "To rank Raptor's candidates, name a cost with --objective NAME:min."


class RaptorReader(JsonReader):
    source = "raptor"
    results_keys = ("candidates",)

    @classmethod
    def claim(cls, probe: Probe) -> Path | None:
        marks = ("generated_candidates", "lowering_supported", "convergence_proved", "spatial_cost")
        # A T4 export of a Raptor run has these keys too, as parameters.
        return probe.path if any(map(probe.has_keys, marks)) and not probe.has_keys("invalidity") else None

    def describe(self, members: dict[str, Any]) -> Iterator[ReaderUpdate]:
        self._selection, self._count = members.get("selection"), 0
        yield Described(name=self.name, unranked="" if self.options.objective else ASK)
        yield Environment(values.facts(members))
        yield Noticed("estimates", LIMITS)
        if members.get("status") == "incomplete-costs":
            yield Noticed(
                "selection", "Raptor selected nothing: its costs are incomplete. Its console output says why."
            )
        elif self._selection is not None:
            yield Noticed("selection", f"Raptor selected {values.scalar(self._selection)}.")

    def convert(self, result: Any, record: str) -> Iterator[ReaderUpdate]:
        row = Imported({}, Status.OK, record=record)
        for name, value in values.flat(result).items():
            is_figure = isinstance(value, float) or "cost" in name or "." in name
            if is_figure and (amount := values.number(value)) is not None:
                row.metrics[name] = amount
            elif name not in FLAGS and not (is_figure and isinstance(value, str)):
                row.params[name] = value
        names = [result[key] for key in ID_KEYS if key in result]
        row.name = values.text(names[0]) if names else None
        if not names:
            row.params["position"] = self._count
        elif self._selection is not None:
            row.params["selected"] = self._selection in names
        for flag, (status, reason) in FLAGS.items():
            if flag in result and (not result[flag] or values.flag(result[flag]) is False):
                row.status, row.error = status, Failure("compile", reason)
                break
        self._count += 1
        yield row
