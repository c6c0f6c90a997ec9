"""Evaluates a constraint on many boxes at once, by interval arithmetic. A box is a range of values per parameter.

A box that cannot satisfy a constraint is dropped with every point inside it. The rules here may be
imprecise but never wrong: NaN means "anything, or an error", and `Expression` decides what they leave open.
"""

import ast
import functools
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from tuitune.model.candidate import Value, Workload
from tuitune.model.columns import Floats, Mask
from tuitune.model.errors import StudyError
from tuitune.study.expressions import MAX_INTEGER_BITS, Expression

# The least and the greatest value: one pair for all boxes, or an array of each.
Bounds: TypeAlias = tuple[Any, Any]
UNKNOWN: Bounds = (np.float64("nan"), np.float64("nan"))
_EXACT_BELOW = 2.0**53


@dataclass
class Boxes:
    count: int
    workload: Workload
    bounds: dict[str, Bounds] = field(default_factory=dict)
    # The parameters that have one value in each box: their values, and each box's position in them.
    settled: dict[str, tuple[Sequence[Value], NDArray[np.int64]]] = field(default_factory=dict)
    # The permutations whose first places are fixed: their items, and the indices of those that each box starts with.
    starts: dict[str, tuple[Sequence[Value], NDArray[np.int64]]] = field(default_factory=dict)
    # How often an expression had to be interpreted, which costs far more than a rule.
    interpreted: int = 0


Rule: TypeAlias = Callable[[Boxes], Bounds]


class Condition:
    def __init__(self, constraint: Expression) -> None:
        self.constraint = constraint
        tree = ast.parse(f"not not ({constraint.text}\n)", mode="eval").body
        self._rule = _rule_for(tree)
        # The cost of evaluating it on one box, counted in operands.
        self.cost = sum(isinstance(node, ast.Name | ast.Constant) for node in ast.walk(tree))

    def judge(self, boxes: Boxes) -> tuple[Mask, Mask]:
        """The boxes where it is false throughout, and those where it is true throughout."""
        with np.errstate(all="ignore"):
            low, high = _settle(self._rule(boxes), boxes, self.constraint, bool)
        return np.broadcast_to(high == 0, boxes.count), np.broadcast_to(low == 1, boxes.count)


def bounds_of(value: object) -> Bounds:
    if not isinstance(value, int | float) or not abs(value) < 2.0**MAX_INTEGER_BITS:
        return UNKNOWN
    return widened(np.float64(value), np.float64(value))


def widened(low: Any, high: Any) -> Bounds:
    """Widens the bounds to allow for the rounding of integers that a float cannot hold exactly."""
    if not ((high >= _EXACT_BELOW).any() or (low <= -_EXACT_BELOW).any()):
        return low, high
    slack = np.where(np.maximum(-low, high) < 2.0 ** (MAX_INTEGER_BITS - 1), 1e-15, np.nan)
    return (
        low - abs(low) * slack * (abs(low) >= _EXACT_BELOW),
        high + abs(high) * slack * (abs(high) >= _EXACT_BELOW),
    )


def _settle(bounds: Bounds, boxes: Boxes, expression: Expression, convert: Callable[[Any], Any]) -> Bounds:
    """Interprets the expression where the rules left it open, once for each distinct input."""
    names = sorted(expression.names - boxes.workload.keys())
    if not all(name in boxes.settled for name in names):
        return bounds
    rows = np.flatnonzero(np.broadcast_to(bounds[0] != bounds[1], boxes.count))
    if not len(rows):
        return bounds
    inputs = np.zeros(len(rows), np.int64)
    for name in names:
        distinct, codes = np.unique(boxes.settled[name][1][rows], return_inverse=True)
        inputs = np.unique(inputs * len(distinct) + codes, return_inverse=True)[1]
    first = rows[np.unique(inputs, return_index=True)[1]]
    columns = [(name, boxes.settled[name][0], boxes.settled[name][1][first].tolist()) for name in names]
    results: Floats = np.full(len(first), np.nan)
    for index in range(len(first)):
        try:
            result = convert(expression(boxes.workload | {name: of[at[index]] for name, of, at in columns}))
        except StudyError:
            continue
        if isinstance(result, int | float) and abs(result) < _EXACT_BELOW:
            results[index] = result
    boxes.interpreted += len(first)
    low, high = (np.broadcast_to(end, boxes.count).astype(np.float64) for end in bounds)
    low[rows] = high[rows] = results[inputs]
    return low, high


def _corners(operation: Callable[[Any, Any], Any], left: Bounds, right: Bounds) -> Bounds:
    if left[0] is left[1] and right[0] is right[1]:
        result = operation(left[0], right[0])
        return widened(result, result)
    corners = [operation(first, second) for first in left for second in right]
    return widened(functools.reduce(np.minimum, corners), functools.reduce(np.maximum, corners))


def _only(known: Any, bounds: Bounds) -> Bounds:
    if known.all():
        return bounds
    return np.where(known, bounds[0], np.nan), np.where(known, bounds[1], np.nan)


def _without_zero(divisor: Bounds) -> Bounds:
    return _only((divisor[0] > 0) | (divisor[1] < 0), divisor)


def _floor_divide(left: Bounds, right: Bounds) -> Bounds:
    return _corners(np.floor_divide, left, _without_zero(right))


def _remainder(left: Bounds, right: Bounds) -> Bounds:
    single = (left[0] == left[1]) & (right[0] == right[1])
    smaller = (left[0] >= 0) & (left[1] < right[0])
    exact = np.remainder(left[0], right[0])
    low = np.where(single | smaller, exact, 0.0)
    high = np.where(single, exact, np.where(smaller, left[1], right[1]))
    return _only((right[0] > 0) & ~np.isnan(left[0]), (low, high))


def _negate(operand: Bounds) -> Bounds:
    return -operand[1], -operand[0]


def _absolute(operand: Bounds) -> Bounds:
    low, high = operand
    return np.maximum(np.maximum(low, -high), 0), np.maximum(-low, high)


def _square(operand: Bounds) -> Bounds:
    low, high = _absolute(operand)
    return widened(low * low, high * high)


def _is_power_of_two(operand: Bounds) -> Bounds:
    """The result is never "surely true", since the bounds do not say whether the operand is an integer."""
    fraction, exponent = np.frexp(operand[1])
    possibly = (fraction > 0) & (np.ldexp(0.5, exponent) >= operand[0])
    return _truth(np.zeros_like(possibly), possibly, operand, operand)


def _truth(surely: Any, possibly: Any, left: Bounds, right: Bounds) -> Bounds:
    return _only(~np.isnan(left[0] + right[0]), (surely.astype(np.float64), possibly.astype(np.float64)))


def _equal(left: Bounds, right: Bounds) -> Bounds:
    surely = (left[0] == right[1]) & (left[1] == right[0])
    return _truth(surely, (left[0] <= right[1]) & (right[0] <= left[1]), left, right)


def _less(left: Bounds, right: Bounds) -> Bounds:
    return _truth(left[1] < right[0], left[0] < right[1], left, right)


def _at_most(left: Bounds, right: Bounds) -> Bounds:
    return _truth(left[1] <= right[0], left[0] <= right[1], left, right)


def _not(operand: Bounds) -> Bounds:
    return _equal(operand, bounds_of(0))


def _either(test: Bounds, if_true: Bounds, if_false: Bounds) -> Bounds:
    true, false = (test[0] > 0) | (test[1] < 0), (test[0] == 0) & (test[1] == 0)
    if true.all():
        return if_true
    low, high = (
        np.where(false, second, np.where(true, first, hull(first, second)))
        for first, second, hull in zip(if_true, if_false, (np.minimum, np.maximum), strict=True)
    )
    return _only(~np.isnan(test[0]), (low, high))


def _and(left: Bounds, right: Bounds) -> Bounds:
    return _either(left, right, bounds_of(0))


_OPERATIONS: dict[object, Callable[[Bounds, Bounds], Bounds]] = {
    ast.Add: lambda left, right: widened(left[0] + right[0], left[1] + right[1]),
    ast.Sub: lambda left, right: widened(left[0] - right[1], left[1] - right[0]),
    ast.Mult: functools.partial(_corners, np.multiply),
    ast.Div: lambda left, right: _corners(np.divide, left, _without_zero(right)),
    ast.FloorDiv: _floor_divide,
    ast.Mod: _remainder,
    ast.And: _and,
    ast.Or: lambda left, right: _either(left, left, right),
    ast.Eq: _equal,
    ast.NotEq: lambda left, right: _not(_equal(left, right)),
    ast.Lt: _less,
    ast.Gt: lambda left, right: _less(right, left),
    ast.LtE: _at_most,
    ast.GtE: lambda left, right: _at_most(right, left),
    "cdiv": lambda left, right: _negate(_floor_divide(_negate(left), right)),
    "min": functools.partial(_corners, np.minimum),
    "max": functools.partial(_corners, np.maximum),
}


def _rule_for(node: ast.expr) -> Rule:
    match node:
        case ast.Constant(value):
            constant = bounds_of(value)
            return lambda boxes: constant
        case ast.Name(name) if name not in ("true", "false"):
            return lambda boxes: boxes.bounds.get(name) or bounds_of(boxes.workload[name])
        case ast.UnaryOp(ast.USub() | ast.Not() as op, operand):
            return _apply(_not if isinstance(op, ast.Not) else _negate, operand)
        case ast.BinOp(left, op, right) if type(op) in _OPERATIONS:
            return _fold(type(op), [_rule_for(left), _rule_for(right)])
        case ast.BoolOp(op, values):
            return _fold(type(op), [_rule_for(value) for value in values])
        case ast.Call(ast.Name("min" | "max" as name), [_, _, *_]) | ast.Call(ast.Name("cdiv" as name), [_, _]):
            return _fold(name, [_rule_for(argument) for argument in node.args])
        case ast.Call(ast.Name("abs" | "is_pow2" as name), [operand]):
            return _interpreted(node, _apply(_absolute if name == "abs" else _is_power_of_two, operand))
        case ast.BinOp(operand, ast.Pow(), ast.Constant(int(2))):
            return _apply(_square, operand)
        case ast.Compare(ast.Name() as left, [ast.In()], [ast.Tuple(items) | ast.List(items)]) if items and all(
            isinstance(item, ast.Constant) for item in items
        ):
            needle = _rule_for(left)
            return _interpreted(node, _fold(ast.Or, [_fold(ast.Eq, [needle, _rule_for(item)]) for item in items]))
        case ast.Subscript(ast.Name(name), ast.Constant(int(place))):
            return _interpreted(node, lambda boxes: _item_at(boxes, name, place, bounds_of))
        case ast.Compare(
            ast.Subscript(ast.Name(name), ast.Constant(int(place))),
            [ast.Eq() | ast.NotEq() as test],
            [ast.Constant(str(text))],
        ):
            wanted = isinstance(test, ast.Eq)
            return _interpreted(
                node, lambda boxes: _item_at(boxes, name, place, lambda item: bounds_of((item == text) == wanted))
            )
        case ast.Call(ast.Attribute(ast.Name(name), "index"), [ast.Constant(item)]):
            return _interpreted(node, lambda boxes: _place_of(boxes, name, item))
        case ast.IfExp(test, body, other):
            parts = [_rule_for(part) for part in (test, body, other)]
            return lambda boxes: _either(*(part(boxes) for part in parts))
        case ast.Compare(left, ops, others) if all(type(op) in _OPERATIONS for op in ops):
            pairs = itertools.pairwise(map(_rule_for, [left, *others]))
            steps = [_fold(type(op), pair) for op, pair in zip(ops, pairs, strict=True)]
            return _interpreted(node, _fold(ast.And, steps))
    return _interpreted(node, lambda boxes: UNKNOWN)


def _item_at(boxes: Boxes, name: str, place: int, bounds_for: Callable[[Value], Bounds]) -> Bounds:
    if name not in boxes.starts or place >= len((start := boxes.starts[name])[0]):
        return UNKNOWN
    low, high = np.array([bounds_for(item) for item in start[0]]).T
    return (low[start[1][:, place]], high[start[1][:, place]]) if place < start[1].shape[1] else (low.min(), high.max())


def _place_of(boxes: Boxes, name: str, item: object) -> Bounds:
    if name not in boxes.starts or item not in (items := list(boxes.starts[name][0])):
        return UNKNOWN
    found = boxes.starts[name][1] == items.index(item)
    is_placed, place = found.any(axis=1), found.argmax(axis=1).astype(np.float64)
    return np.where(is_placed, place, found.shape[1]), np.where(is_placed, place, len(items) - 1)


def _apply(function: Callable[[Bounds], Bounds], operand: ast.expr) -> Rule:
    rule = _rule_for(operand)
    return lambda boxes: function(rule(boxes))


def _fold(operation: object, operands: Sequence[Rule]) -> Rule:
    return lambda boxes: functools.reduce(_OPERATIONS[operation], (operand(boxes) for operand in operands))


def _interpreted(node: ast.expr, rule: Rule) -> Rule:
    try:
        expression = Expression(ast.unparse(node), "constraint")
    except StudyError:  # The unparsed text can exceed the length limit even though the original did not.
        return rule
    return lambda boxes: _settle(rule(boxes), boxes, expression, lambda value: value)
