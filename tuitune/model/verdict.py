"""What a run concludes for one workload."""

from typing import Literal, TypeAlias

import msgspec

from tuitune.model.candidate import Workload

VerdictKind: TypeAlias = Literal[
    "winner", "tie", "baseline", "unconfirmed", "incomplete", "disputed", "unranked", "none"
]
# The verdicts that name no best because something is unknown, rather than because every candidate failed.
IN_DOUBT = frozenset({"incomplete", "disputed", "unranked"})
# Whose outputs the candidates are compared with when there is no reference.
Standard: TypeAlias = Literal["baseline", "majority"]
# Why no outputs can be the standard: too many of them differ, or they were computed from different inputs.
Dispute: TypeAlias = Literal["outputs", "inputs"]


class Verdict(msgspec.Struct, kw_only=True):
    workload: Workload
    kind: VerdictKind
    best: int | None = None
    tied: list[int] = []
    # For a `baseline` verdict: the finalists that were too noisy to rule out as better.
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
    # Whose outputs the candidates were compared with, if the harness has no check of its own.
    held_against: Standard | None = None


class Standing(msgspec.Struct, frozen=True, omit_defaults=True):
    """One finalist after a round."""

    id: int
    value: float
    # How much worse than the leader, as a share of the leader's value.
    behind: float
    interval: tuple[float, float] | None = None
    dropped_in_round: int | None = None


class Limits(msgspec.Struct, frozen=True, array_like=True):
    """The study's limits on the finals."""

    rounds: int
    finalists: int
    # 0 for the default.
    time_s: float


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
    # The leader's value before and after a drift that the finalists shared.
    drift: tuple[float, float] | None = None
    rounds: int
    measurements: int
    # The limit on the number of finalists that was used.
    admitted: int = 0
    # Each finalist's `Ended.measurement` from the sweep. The outcome is valid while the rows still have these results.
    finalists: dict[int, int] = msgspec.field(default_factory=dict, name="attempts")
    # None in format 1.
    limits: Limits | None = None

    def is_outgrown_by(self, today: Limits) -> bool:
        """Whether the study now allows the finals more finalists, or more measurements where they could not decide."""
        if (then := self.limits) is None:
            return False
        is_longer = today.rounds > then.rounds or today.time_s > then.time_s
        return today.finalists > then.finalists or (is_longer and bool(self.tied or self.undecided))
