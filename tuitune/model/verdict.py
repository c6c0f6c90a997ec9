"""What a run concludes for one workload."""

from typing import Literal, TypeAlias

import msgspec

from tuitune.model.candidate import Workload

VerdictKind: TypeAlias = Literal[
    "winner", "tie", "baseline", "unconfirmed", "incomplete", "disputed", "unranked", "none"
]
# Those that name no best because something is unknown, as opposed to every candidate having failed.
IN_DOUBT = frozenset({"incomplete", "disputed", "unranked"})
# Whose outputs stand in for a reference's.
Standard: TypeAlias = Literal["baseline", "majority"]
# Why nobody's can: too many outputs differ, or they were made from different inputs.
Dispute: TypeAlias = Literal["outputs", "inputs"]


class Verdict(msgspec.Struct, kw_only=True):
    workload: Workload
    kind: VerdictKind
    best: int | None = None
    tied: list[int] = []
    # Where the baseline is kept: the finalists that were too noisy to rule out as better.
    undecided: list[int] = []
    unresolved: list[int] = []
    # The objective of `best`: from the finals where there were any, else from the sweep.
    value: float | None = None
    speedup: float | None = None
    speedup_interval: tuple[float, float] | None = None
    rounds: int = 0
    tried: int = 0
    space_size: int | None = None
    space_size_exact: bool = True
    # Where the harness checks nothing.
    held_against: Standard | None = None


class Standing(msgspec.Struct, frozen=True, omit_defaults=True):
    """One finalist after a round."""

    id: int
    value: float
    # How much worse than the leader, as a share of the leader's value.
    behind: float
    interval: tuple[float, float] | None = None
    dropped_in_round: int | None = None


class Outcome(msgspec.Struct, kw_only=True, omit_defaults=True):
    """What a workload's finals showed."""

    kind: Literal["winner", "tie", "baseline"]
    best: int
    tied: list[int] = []
    undecided: list[int] = []
    value: float
    speedup: float | None = None
    speedup_interval: tuple[float, float] | None = None
    # How much the best's value varied from round to round, as a share.
    noise: float | None = None
    # The leader's value before and after a move that the finalists shared.
    drift: tuple[float, float] | None = None
    rounds: int
    measurements: int
    # How many could be admitted.
    admitted: int = 0
    # Each finalist's `Ended.measurement` from the sweep. The outcome holds whenever the rows have these.
    finalists: dict[int, int] = msgspec.field(default_factory=dict, name="attempts")
