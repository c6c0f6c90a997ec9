"""Conditional parameters. One is active only where its `when` holds, and otherwise has its first value."""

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
        # The condition as a constraint, which is how the space is counted and searched.
        self.constraint = Expression(f"({tidied}) or {name} == {self.first!r}", label)


def with_inactive_reset(params: Params, conditionals: Sequence[Conditional], workloads: Sequence[Workload]) -> Params:
    """Gives its first value to each parameter that is inactive on all the workloads, even if `params` omits it."""
    params = dict(params)
    for each in conditionals:
        # `when` can fail on a point that lacks a name or breaks a constraint. Such a point is rejected later.
        with contextlib.suppress(KeyError, StudyError):
            if not any(each.when({**workload, **params}) for workload in workloads):
                params[each.name] = each.first
    return params
