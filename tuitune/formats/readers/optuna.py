"""An Optuna study, as `study.trials_dataframe().to_csv()` saves it. The file has no direction."""

import re
from pathlib import Path

from tuitune.formats.headers import Header
from tuitune.formats.reader import Probe
from tuitune.formats.tables.convert import Converter
from tuitune.formats.tables.csv_reader import CsvReader
from tuitune.formats.tables.endings import Ending
from tuitune.formats.tables.numbers import is_number, rough_number
from tuitune.formats.tables.roles import Roles, Sample
from tuitune.formats.tables.rows import Chunk
from tuitune.formats.values import failure
from tuitune.model.candidate import Failure, Status, Value
from tuitune.model.imported import ImportedColumns
from tuitune.model.objective import certain_direction

# A pruned trial has a value too, its last intermediate one, so the state must decide.
STATES: dict[str, Ending] = {
    "pruned": (Status.SKIPPED, Failure("benchmark", "pruned")),
    "fail": (Status.RUN_ERROR, Failure("benchmark", "the trial failed; the table keeps no reason")),
    "running": (Status.BENCHMARKING, None),
    "waiting": (Status.QUEUED, None),
}
# With several objectives the columns are numbered, unless the study has named its metrics.
_VALUE = re.compile(r"values?(?:_(?:\d+|(.+)))?", re.IGNORECASE)


class _TrialConverter(Converter):
    def ending(self, instead_of_value: str | None, *cells: str) -> Ending:
        by_name = dict(zip((self.header.folded[place] for place in self.roles.statuses), cells, strict=False))
        state = by_name.pop("state", "complete").strip().casefold().removeprefix("trialstate.")
        if state != "complete":
            return STATES.get(state) or (Status.RUN_ERROR, failure("benchmark", f"state: {state}"))
        if any(rough_number(part) > 0 for part in re.split(r"[()\[\],]", ",".join(by_name.values()))):
            return Status.SKIPPED, Failure("benchmark", "breaks a constraint")
        if instead_of_value is not None:
            return Status.RUN_ERROR, Failure("benchmark", f"no {self.roles.objective}")
        return Status.OK, None


class OptunaReader(CsvReader):
    source = "optuna"
    converter_type = _TrialConverter

    @classmethod
    def claim(cls, probe: Probe) -> Path | None:
        names = probe.header.folded if probe.header and not probe.header.is_own_export else []
        has_parts = any(map(_VALUE.fullmatch, names)) and any(name.startswith("params_") for name in names)
        return probe.path if has_parts else None

    def roles_of(self, header: Header, sample: Sample) -> Roles:
        roles, objectives = Roles(None, None), []
        for place, (name, folded) in enumerate(zip(header.names, header.folded, strict=True)):
            if folded.startswith("params_"):
                roles.params[roles.unused(name[len("params_") :])] = place
            elif value := _VALUE.fullmatch(name):
                objectives.append(roles.unused(value[1] or folded))
                roles.metrics[objectives[-1]] = (place, 1.0)
            elif folded.startswith("user_attrs_") and any(map(is_number, sample[place])):
                roles.metrics[roles.unused(name[len("user_attrs_") :])] = (place, 1.0)
            elif folded == "state" or folded.startswith("system_attrs_constraints"):
                roles.statuses.append(place)
            elif folded == "number":
                roles.name = place
        roles.objective = objectives[0] if len(objectives) == 1 else None
        roles.direction = certain_direction(roles.objective or "")
        return roles

    def columns_of(self, converter: Converter, chunk: Chunk) -> ImportedColumns:
        """Restores integer parameters: pandas writes 2 as 2.0 if another trial lacks that parameter."""
        columns = converter.convert(chunk)
        for values, _ in columns.params.values():
            values[:] = map(_without_fraction, values)
        return columns


def _without_fraction(value: Value) -> Value:
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**53 else value
