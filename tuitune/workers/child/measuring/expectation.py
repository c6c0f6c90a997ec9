"""What a reference expects of a call: its outputs, and that it leaves the other arguments alone."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from tuitune.workers.child.backend import WrongError
from tuitune.workers.child.checking.compare import compare
from tuitune.workers.child.checking.outputs import Tree, tree_of
from tuitune.workers.child.checking.tolerance import Tolerances
from tuitune.workers.child.measuring.buffers import Buffers
from tuitune.workers.child.messages import Precision


@dataclass(frozen=True)
class Expectation:
    outputs: dict[str, Tree]
    may_change: frozenset[str]

    @classmethod
    def of(cls, returned: Mapping[str, Any], buffers: Buffers) -> Expectation:
        """From what the reference returned, and the buffers that it was given."""
        outputs = {name: tree_of(value) for name, value in returned.items()}
        # One that overlaps an output changes with it, which does not free the rest of it.
        return cls(
            outputs, frozenset({*outputs, *buffers.changed(apart_from=outputs), *buffers.filled_with_one_value()})
        )

    def check(
        self, buffers: Buffers, returned: Any, tolerances: Tolerances, scratch: Collection[str]
    ) -> list[Precision]:
        given = {**buffers.arguments, "return": returned}
        arrays = [name for name, value in buffers.arguments.items() if isinstance(value, np.ndarray)]
        precisions = compare({name: tree_of(given[name]) for name in self.outputs}, self.outputs, tolerances, arrays)
        if changed := buffers.changed(apart_from={*self.may_change, *scratch}):
            raise WrongError(
                f"Changed '{changed[0]}', which the reference leaves as it is. If it may, list it in 'check.scratch'"
            )
        return precisions
