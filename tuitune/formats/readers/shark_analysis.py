"""Checks the tuner's analysis against its log. Release 3.9 writes each candidate's result in the next one's row."""

import math
from dataclasses import dataclass, field

from tuitune.formats.readers import shark_table
from tuitune.formats.readers.shark_logs import Phase
from tuitune.formats.values import US_PER_S
from tuitune.model.candidate import Candidate, Params
from tuitune.model.table import Table

# The log and the analysis both round to two decimals, but not in the same way.
_ROUNDING_US = 0.011


@dataclass
class Analysis:
    """Knobs and results by candidate number. Only the results can be shifted by a row, never the knobs."""

    knobs: dict[int, Params] = field(default_factory=dict)
    results: dict[int, Candidate] = field(default_factory=dict)
    notice: str = ""


def analysis_of(table: Table, logged: Phase) -> Analysis:
    rows = {int(one): row for row, one in enumerate(table.numbers("candidate_id").tolist()) if one >= 0}
    tried = {one: table.candidate(row) for one, row in rows.items() if table.errors[row] != shark_table.UNTRIED}
    analysis = Analysis({one: table.params_of(rows[one]) for one in {*tried, *logged.lines} & rows.keys()})
    times_us = {one: times[-1] for one, times in logged.times.items() if one and times}

    def agrees(shift: int) -> bool:
        pairs = [(tried.get(one + shift), time_us) for one, time_us in times_us.items() if one + shift in rows]
        return bool(pairs) and all(
            row and math.isclose((row.time_s or 0) * US_PER_S, time_us, abs_tol=_ROUNDING_US) for row, time_us in pairs
        )

    may_be_shifted = 1 in rows and table.errors[rows[1]] == shark_table.DUPLICATE
    shifts = [shift for shift in ((1, 0) if may_be_shifted else (0, 1)) if agrees(shift)]
    if not times_us and not may_be_shifted:
        shifts = [0]
    if shifts:
        analysis.results = {one - shifts[0]: row for one, row in tried.items() if one > shifts[0]}
    else:
        analysis.notice = "The log does not bear out the analysis's results, so only its knobs are used."
    return analysis
