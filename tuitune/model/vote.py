"""Judging a workload's candidates by each other's outputs. The vote is a pure function of the table.

With no reference, outputs are compared with the *standard*: the baseline's outputs, or else those of a clear majority.
With a reference, a candidate must also meet the tolerance of the widest type that its rivals return.
"""

import collections
from dataclasses import dataclass, field
from fractions import Fraction

import numpy as np

from tuitune.model.candidate import STATUS_CODE, Failure, Status
from tuitune.model.columns import MISSING, Mask, Rows
from tuitune.model.events import NO_OUTPUTS, Outputs, OutputsCompared
from tuitune.model.table import Table
from tuitune.model.verdict import Dispute, Standard

# The file in a job's folder where a measurement writes its outputs for the runner.
OUTPUTS_NAME = ".outputs"
CLEAR_MAJORITY = Fraction(2, 3)
# The `Failure.stage` of an outvoted row. Such a failure is withdrawn if the vote changes.
OUTVOTED = "comparison"
_NO_REFERENCE = (
    "The harness has neither reference() nor check(), so candidates are held against the baseline's outputs, or else "
    "a clear majority's. Define reference() if those are wrong, or check() if several answers are right."
)
_NARROW_TYPE = "A narrower type does not loosen the tolerance. If it is meant to, set 'check.rtol' or 'check.outputs'."


@dataclass
class Vote:
    # The rows that passed all of their own checks.
    voters: list[int] = field(default_factory=list)
    # It is None if there is a dispute, or nothing to compare: only one binary, or no outputs.
    held_against: Standard | None = None
    dispute: Dispute | None = None
    # For each digest of outputs, how many binaries agree with it. The first is the standard, or else the front-runner.
    support: dict[str, int] = field(default_factory=dict)
    outvoted: dict[int, Failure] = field(default_factory=dict)
    # The rows whose outputs have not yet been compared with the standard.
    uncompared: list[int] = field(default_factory=list)

    @property
    def standard(self) -> str:
        return next(iter(self.support), "")

    @property
    def doubted(self) -> list[int]:
        """The rows that must not be chosen."""
        return self.voters if self.dispute else [*self.outvoted, *self.uncompared]


def outvoted_mask(table: Table, rows: Rows) -> Mask:
    """Which of the rows are recorded as outvoted."""
    return failed_in_stage(table, rows, OUTVOTED)


def failed_in_stage(table: Table, rows: Rows, *stages: str) -> Mask:
    """Which of the rows have a failure in one of these stages."""
    codes = table.errors.codes[rows]
    found = [code for code in np.unique(codes[codes != MISSING]) if table.errors.values[code].stage in stages]
    return np.isin(codes, found)


def has_votes(table: Table) -> bool:
    """Whether there is anything to vote on. Most studies have nothing, and this check spares them the cost."""
    seen = table.outputs.values
    return len(seen) > 1 or any(outputs.digest not in ("", NO_OUTPUTS) for outputs in seen)


def vote_of(table: Table, rows: Rows) -> Vote:
    """Computes the vote. `rows` must be the rows of one workload."""
    if not has_votes(table):
        return Vote()
    rows = rows[(table.outputs.codes[rows] != MISSING) & ~table.stale[rows]]
    voters = rows[(table.status[rows] == STATUS_CODE[Status.OK]) | outvoted_mask(table, rows)]
    vote = Vote(voters.tolist())
    if not len(voters):
        return vote
    codes = table.outputs.codes[voters]
    groups = {table.outputs.values[code]: group for code, group in _grouped(codes, voters).items()}
    baseline = next((table.outputs[row] for row in voters[table.baseline[voters]]), None)
    if any(outputs.digest for outputs in groups):
        _hold_against_each_other(table, vote, rows, groups, baseline)
    else:
        _hold_to_the_widest_type(vote, groups, baseline)
    return vote


def _grouped(codes: Rows, rows: Rows) -> dict[int, Rows]:
    order = np.argsort(codes, kind="stable")
    distinct, starts = np.unique(codes[order], return_index=True)
    return dict(zip(distinct.tolist(), np.split(rows[order], starts[1:]), strict=True))


def _hold_against_each_other(
    table: Table, vote: Vote, rows: Rows, groups: dict[Outputs, Rows], baseline: Outputs | None
) -> None:
    binaries: collections.Counter[str] = collections.Counter()
    for outputs, group in groups.items():
        keys = table.key[group]
        binaries[outputs.digest] += int(np.count_nonzero(keys == 0)) + len(np.unique(keys[keys != 0]))
    # Include the digests of rows that have failed since, because other rows may have been compared with them.
    digests = [table.outputs.values[code].digest for code in np.unique(table.outputs.codes[rows])]
    support = {digest: binaries[digest] for digest in digests}
    for digest in digests:
        for other, compared in table.facts.comparisons.get(digest, {}).items():
            # Outputs that agree only within a narrower type's tolerance add no support.
            support[digest] += 0 if compared.difference or compared.is_wider else binaries[other]
    first = baseline.digest if baseline else None
    vote.support = dict(sorted(support.items(), key=lambda item: (item[0] != first, -item[1])))
    has_majority = vote.support[vote.standard] >= CLEAR_MAJORITY * binaries.total()
    whose = "the baseline" if baseline else "most others"
    known = table.facts.comparisons.get(vote.standard, {})
    for outputs, group in groups.items():
        if outputs.digest != vote.standard and outputs.digest not in known:
            vote.uncompared += group.tolist()
        elif (own := known.get(outputs.digest)) and own.difference and own.had_other_inputs:
            vote.dispute = "inputs"
        elif difference := _difference_of(outputs, known):
            summary = f"Differs from {whose}{difference}"
            vote.outvoted |= dict.fromkeys(group.tolist(), Failure(OUTVOTED, summary, f"{summary}\n{_NO_REFERENCE}"))
    # Other rows with an outvoted binary are outvoted too, even if the user re-ran them and they agreed.
    by_key = {int(table.key[row]): failure for row, failure in vote.outvoted.items() if table.key[row]}
    for row in vote.voters if by_key else ():
        if failure := by_key.get(int(table.key[row])):
            vote.outvoted.setdefault(row, failure)
    if not (baseline or has_majority):
        vote.dispute = vote.dispute or "outputs"
    if vote.dispute:
        vote.outvoted = {}
    elif binaries.total() > 1 and vote.standard != NO_OUTPUTS:
        vote.held_against = "baseline" if baseline else "majority"


def _difference_of(outputs: Outputs, known: dict[str, OutputsCompared]) -> str:
    """Describes how the outputs differ. Earlier attempts count, so that re-running until it agrees does not help."""
    for digest in (outputs.digest, *outputs.earlier):
        if (compared := known.get(digest)) and compared.difference and not compared.had_other_inputs:
            return f"{'' if digest == outputs.digest else ' on an earlier attempt'}: {compared.difference}"
    return ""


def _hold_to_the_widest_type(vote: Vote, groups: dict[Outputs, Rows], baseline: Outputs | None) -> None:
    """Outvotes rows that are less exact than the widest type. The baseline's type, if any, is taken as wide enough."""
    precisions = [each for outputs in ([baseline] if baseline else groups) for each in outputs.precisions]
    widest = {each.output: each for each in sorted(precisions, key=lambda each: -each.rtol)}
    for outputs, group in groups.items():
        for own in outputs.precisions:
            if (due := widest.get(own.output)) and own.least_rtol > due.rtol:
                summary = (
                    f"'{own.output}' is {own.type_name}, and not as exact as the {due.type_name} of "
                    f"{'the baseline' if baseline else 'other candidates'} (see 'check.rtol')"
                )
                vote.outvoted |= dict.fromkeys(group.tolist(), Failure(OUTVOTED, summary, f"{summary}\n{_NARROW_TYPE}"))
