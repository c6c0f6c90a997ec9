"""Parameters that count only `when` something holds. Otherwise they have their first value."""

import ast
import contextlib
from collections.abc import Sequence

from tuitune.model.candidate import Params, Value, Workload
from tuitune.model.errors import StudyError
from tuitune.study.expressions import Expression


class Conditional:
    def __init__(self, name: str, when: str, values: Sequence[Value]) -> None:
        self.name, self.first = name, values[0]
        self.when = Expression(when, label := f"'space.{name}.when' =")
        tidied = ast.unparse(ast.parse(f"({when}\n)", mode="eval"))
        # The same, in the form in which a space is counted and searched.
        self.constraint = Expression(f"({tidied}) or {name} == {self.first!r}", label)


def with_inactive_reset(params: Params, conditionals: Sequence[Conditional], workloads: Sequence[Workload]) -> Params:
    """With the first value for each parameter that counts in none of the workloads, given or not."""
    params = dict(params)
    for each in conditionals:
        # A point that lacks a name, or that a constraint would have guarded, is refused by whoever checks it.
        with contextlib.suppress(KeyError, StudyError):
            if not any(each.when({**workload, **params}) for workload in workloads):
                params[each.name] = each.first
    return params
