"""What a reference expects of a call: its outputs, and that it leaves the other arguments alone."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from tuitune.workers.child.backend import WrongError
from tuitune.workers.child.checking.compare import compare
from tuitune.workers.child.checking.outputs import Tree, leaves_of, tree_of
from tuitune.workers.child.checking.tolerance import Tolerances
from tuitune.workers.child.measuring.buffers import Buffers
from tuitune.workers.child.messages import Precision


@dataclass(frozen=True)
class Expectation:
    outputs: dict[str, Tree]
    may_change: frozenset[str]
    # Whether the reference itself returns an argument, or a view of one.
    returns_view: bool

    @classmethod
    def of(cls, returned: Mapping[str, Any], buffers: Buffers) -> Expectation:
        """From what the reference returned, and the buffers that it was given."""
        outputs = {name: tree_of(value) for name, value in returned.items()}
        # An argument that overlaps an output changes with it, but the rest of that argument must not change.
        may_change = frozenset({*outputs, *buffers.changed(apart_from=outputs), *buffers.filled_with_one_value()})
        return cls(outputs, may_change, _viewed_argument(outputs.get("return", []), buffers, ()) is not None)

    def compare(self, buffers: Buffers, returned: Any, tolerances: Tolerances) -> list[Precision]:
        given = {**buffers.arguments, "return": returned}
        arrays = [name for name, value in buffers.arguments.items() if isinstance(value, np.ndarray)]
        outputs = {name: tree_of(given[name]) for name in self.outputs}
        return compare(outputs, self.outputs, tolerances, arrays)

    def refuse_other_changes(self, buffers: Buffers, returned: Any, scratch: Collection[str]) -> None:
        writable = {*self.may_change, *scratch}
        if changed := buffers.changed(apart_from=writable):
            raise WrongError(
                f"Changed '{changed[0]}', which the reference leaves as it is. If it may, list it in 'check.scratch'"
            )
        must_be_new = "return" in self.outputs and not self.returns_view
        if must_be_new and (viewed := _viewed_argument(tree_of(returned), buffers, writable)):
            raise WrongError(
                f"Returned a view of '{viewed}', where the reference makes a new array. "
                "If a view will do, have the reference return one"
            )


def _viewed_argument(returned: Tree, buffers: Buffers, apart_from: Collection[str]) -> str | None:
    """An argument whose memory the result shares. Such a result costs nothing, and changes when the argument does."""
    views = [leaf.values for leaf in leaves_of(returned) if leaf.values.base is not None]
    for region in buffers.regions if views else ():
        names = [name for name, _ in region.views]
        is_input = names and not any(name in apart_from for name in names)
        if is_input and any(np.may_share_memory(view, region.memory) for view in views):
            return names[0]
    return None
