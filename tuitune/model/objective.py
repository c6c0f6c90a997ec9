"""What a run ranks its candidates by, and which way is better."""

import re
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from tuitune.model.candidate import Direction
from tuitune.model.columns import Floats
from tuitune.model.errors import InputError
from tuitune.model.text import is_time

Numbers = TypeVar("Numbers", float, Floats)

_BUILT_IN: dict[str, Direction] = {
    **dict.fromkeys(("flops_per_s", "bytes_per_s", "mfu", "mbu"), "max"),
    **dict.fromkeys(("registers", "shared_bytes", "stack_bytes", "spill_store_bytes", "spill_load_bytes"), "min"),
}
_COSTS = frozenset(
    {"time", "times", "runtime", "walltime", "latency", "duration", "elapsed", "cycles", "energy", "joules", "cost"}
)
_TIME_UNITS = frozenset({"s", "sec", "secs", "seconds", "ms", "msec", "us", "µs", "usec", "ns", "nsec"})
# These may follow the cost in a name, as in energy_mj and time_ms_median.
_UNITS_AND_STATISTICS = re.compile(r"[kmuµn]?j|k?wh|usd|mean|avg|median|min|max|total|p\d+|in")
# If a name has one of these words, higher may be better even though it names a cost: saved_time, time_ratio.
_TURNING = re.compile(
    r"sav|inv|neg|minus|recip|gain|reduc(?:ed|tion)|improv|speedup|score|idle|spare|remain|slack|over$"
)


def certain_direction(name: str) -> Direction | None:
    """Returns which way is better for a built-in metric or an obvious cost. For others it returns None, not a guess."""
    if name in _BUILT_IN:
        return _BUILT_IN[name]
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", name).replace("/", " per ").lower()
    words = re.findall(r"[a-zµ]+\d*", spaced)
    # Only the words before "per" count: time_per_step is a cost, but steps_per_time is not.
    counted = words[: words.index("per")] if "per" in words else words
    if any(map(_TURNING.match, words)) or _COSTS.intersection(words[len(counted) :]):
        return None
    while counted and _UNITS_AND_STATISTICS.fullmatch(counted[-1]):
        counted = counted[:-1]
    if counted and counted[-1] in _TIME_UNITS:
        return "min" if is_time("_".join([*counted[:-1], "", "s"])) else None
    return "min" if counted and counted[-1] in _COSTS else None


def split_objective(written: str) -> tuple[str, Direction | None]:
    """Parses NAME, NAME:max or NAME:min. Returns the name, and the direction if it is given or certain."""
    name, _, direction = written.rpartition(":")
    if name and direction.lower() in ("min", "max"):
        return name, "min" if direction.lower() == "min" else "max"
    return written, certain_direction(written)


def ask_for_direction(name: str) -> str:
    """Returns the message that asks the user which way is better for a metric in another tool's results."""
    return f"Nothing says whether a higher '{name}' is better. Give --objective '{name}:max' or '{name}:min'."


@dataclass(frozen=True)
class Objective:
    name: str
    direction: Direction

    @classmethod
    def parse(cls, written: str) -> "Objective":
        """Parses the value of --objective."""
        name, direction = split_objective(written)
        if direction is None:
            raise InputError(ask_for_direction(name))
        return cls(name, direction)

    def __str__(self) -> str:
        return f"{self.direction} {self.name}"

    @property
    def lower_is_better(self) -> bool:
        return self.direction == "min"

    def loss(self, value: Numbers) -> Numbers:
        """The value, signed so that lower is better."""
        return value if self.lower_is_better else -value

    def value_of(self, loss: Numbers) -> Numbers:
        """The inverse of `loss`."""
        return self.loss(loss)

    def speedup(self, value: Numbers, reference: Numbers) -> Numbers:
        """How many times better `value` is than `reference`. Both must be positive, or NaN."""
        return reference / value if self.lower_is_better else value / reference

    def change(self, old: float, new: float) -> float:
        """How much worse `new` is than `old`, as a share of `old`: 0.2 is 20%, and below 0 is better."""
        return float(self.loss(new - old) / (abs(old) or 1.0))

    def changes(self, old: Floats, new: Floats) -> Floats:
        """As `change`, for arrays. Adding 0.0 turns -0.0 into 0.0."""
        return self.loss(new - old) / np.where(old == 0, 1.0, np.abs(old)) + 0.0
