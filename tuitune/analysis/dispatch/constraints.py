"""The study's constraints, for a configuration whose parameters are already fixed."""

import ast
import copy
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tuitune.model.candidate import Params, Workload
from tuitune.model.columns import Mask, Rows
from tuitune.model.errors import StudyError
from tuitune.study.expressions import Expression


def allowed_cells(constraints: Sequence[str], workloads: Sequence[Workload], configs: Sequence[Params]) -> Mask:
    """Returns a mask of workloads by configurations that is true where all the constraints hold.

    A constraint that raises an error, such as a division by 0, does not hold.
    """
    allowed = np.ones((len(workloads), len(configs)), np.bool_)
    for text in constraints:
        constraint = Expression(text, "constraint")
        (problems, problem_of), (points, point_of) = (
            _distinct(each, constraint.names) for each in (workloads, configs)
        )
        holds = np.array([[_holds(constraint, problem | point) for point in points] for problem in problems], np.bool_)
        allowed &= holds.reshape(len(problems), len(points))[np.ix_(problem_of, point_of)]
    return allowed


def _distinct(points: Sequence[Mapping[str, Any]], names: set[str]) -> tuple[list[dict[str, Any]], Rows]:
    """Returns the distinct combinations of values for `names`, and each point's index among them."""
    places: dict[str, tuple[int, dict[str, Any]]] = {}
    narrowed = ({name: point[name] for name in names if name in point} for point in points)
    which = [places.setdefault(repr(each), (len(places), each))[0] for each in narrowed]
    return [each for _, each in places.values()], np.array(which, np.intp)


def _holds(constraint: Expression, names: Mapping[str, Any]) -> bool:
    try:
        return bool(constraint(names))
    except (StudyError, KeyError):
        return False


def conditions_for(constraints: Sequence[str], params: Params, variables: Mapping[str, str]) -> list[str]:
    """Substitutes `params` into the constraints, and returns the remaining conditions on the workload as Python.

    `variables` maps each workload key to its name in the generated code.
    """
    folder = _Folder(params, variables)
    trees = (_as_truth(folder.visit(ast.parse(f"({text}\n)", mode="eval").body)) for text in constraints)
    return list(
        dict.fromkeys(ast.unparse(tree) for tree in trees if not (isinstance(tree, ast.Constant) and tree.value))
    )


def _as_truth(node: ast.expr) -> ast.expr:
    """Simplifies an expression that is used only as a condition, so that `x or False` becomes `x`."""
    if not isinstance(node, ast.BoolOp):
        return node
    is_and = isinstance(node.op, ast.And)
    parts = map(_as_truth, node.values)
    left = [part for part in parts if not (isinstance(part, ast.Constant) and bool(part.value) is is_and)]
    return ast.BoolOp(node.op, left) if left[1:] else left[0] if left else ast.Constant(is_and)


def literal(value: Any) -> ast.expr:
    """Returns a value's syntax tree as the parser builds it: `ast.unparse` does not bracket a negative constant."""
    if isinstance(value, list | tuple):
        return ast.List([literal(item) for item in value])
    if isinstance(value, int | float) and value < 0:
        return ast.UnaryOp(ast.USub(), ast.Constant(-value))
    return ast.Constant(value)


class _Folder(ast.NodeTransformer):
    """Constant folding: evaluates each part of an expression that does not depend on the workload."""

    def __init__(self, params: Params, variables: Mapping[str, str]) -> None:
        self._params = params
        self._variables = variables

    def visit(self, node: ast.AST) -> Any:
        if not isinstance(node, ast.expr):
            return node
        part = Expression(ast.unparse(node), "constraint")
        if part.names.isdisjoint(self._variables):
            try:
                return literal(part(self._params))
            except (StudyError, KeyError):
                # Emit a division by 0, so that the generated code also fails if it reaches this part.
                return ast.BinOp(ast.Constant(1), ast.FloorDiv(), ast.Constant(0))
        match node:
            case ast.Name(name):
                return ast.Name(self._variables[name])
            case ast.Tuple(items) | ast.Set(items):
                return ast.List([self.visit(item) for item in items])
            case ast.Call(function, arguments):
                if isinstance(function, ast.Attribute):
                    function = ast.Attribute(self.visit(function.value), function.attr)
                return ast.Call(function, [self.visit(argument) for argument in arguments], [])
        return _without_dead_branches(self.generic_visit(copy.copy(node)))


def _without_dead_branches(node: ast.AST) -> ast.AST:
    match node:
        case ast.IfExp(ast.Constant(value), body, other):
            return body if value else other
        case ast.BoolOp(operator, [ast.Constant(value) as first, *rest]):
            if bool(value) is isinstance(operator, ast.Or):
                return first
            return _without_dead_branches(ast.BoolOp(operator, rest)) if len(rest) > 1 else rest[0]
    return node
