"""Recorded results that replace a study's [space] and its hardware, for the `replay` back end."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from tuitune.model.candidate import Direction, Params, Value, Workload, workload_key
from tuitune.model.errors import StudyError
from tuitune.model.text import format_point
from tuitune.study.lists import workloads_of
from tuitune.study.schema import MAX_PARAMETERS, Study
from tuitune.study.space.groups import Positions


@dataclass(frozen=True)
class Recording:
    parameters: dict[str, Sequence[Value]]
    workloads: list[Workload]
    # Each workload's points, by its `workload_key`.
    rows: Mapping[frozenset[tuple[str, object]], Positions]
    objective: str
    # None if the results do not say, so that the study must.
    direction: Direction | None
    metric_names: list[str]
    # Looks up a point's result, as plain data for `Candidate.recorded`. Empty if the point was not recorded.
    result_of: Callable[[Workload, Params], dict[str, Any]]

    def rows_of(self, workload: Workload) -> Positions:
        return self.rows[workload_key(workload)]

    def complete(self, study: Study) -> Study:
        """The study, with the recording's workloads and objective where it names none."""
        if study.space or study.configs:
            written = "[space]" if study.space else "'configs'"
            raise StudyError(f"the recorded rows are the space. Remove {written}; 'constraints' can narrow it.")
        if not 0 < len(self.parameters) <= MAX_PARAMETERS:
            raise StudyError(f"the results have {len(self.parameters)} parameters, and need from 1 to {MAX_PARAMETERS}")
        workloads = self.workloads if study.workloads == [{}] else workloads_of(study)
        for workload in workloads:
            if workload_key(workload) not in self.rows:
                known = "; ".join(format_point(each) or "none" for each in self.workloads[:8])
                raise StudyError(f"the workload {format_point(workload)} is not recorded. These are: {known}")
        select = study.select
        if not select.objective:
            select = msgspec.structs.replace(select, objective=self.objective)
        if select.objective == self.objective and select.direction is None:
            select = msgspec.structs.replace(select, direction=self.direction)
        return msgspec.structs.replace(study, workloads=workloads, select=select)
