"""Interprets a study's expressions: Python's arithmetic and comparisons, with limits on size and depth."""

from __future__ import annotations

import ast
import graphlib
import math
import operator
import re
import reprlib
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from tuitune.model.errors import StudyError, suggest

MAX_CHARS = 4000
MAX_DEPTH = 100
MAX_INTEGER_BITS = 1000

Names = Mapping[str, Any]
Evaluator = Callable[[Names], Any]


class TooLargeError(ArithmeticError):
    def __init__(self) -> None:
        super().__init__(f"the result is too large (over {MAX_INTEGER_BITS} bits)")


def _bounded(value: Any) -> Any:
    if isinstance(value, int) and value.bit_length() > MAX_INTEGER_BITS:
        raise TooLargeError
    return value


def _power(base: Any, exponent: Any) -> Any:
    if abs(base) > 1 and exponent * math.log2(abs(base)) > MAX_INTEGER_BITS:
        raise TooLargeError
    exact = isinstance(base, int) and isinstance(exponent, int) and exponent >= 0
    # Where `**` would give a complex number, math.pow raises.
    return base**exponent if exact else math.pow(base, exponent)


def _shift_left(number: Any, bits: Any) -> Any:
    return number << (min(bits, MAX_INTEGER_BITS + 1) if isinstance(bits, int) else bits)


def _round(number: Any, digits: Any = None) -> Any:
    # To round an integer, Python computes 10**-digits, which could be huge.
    return round(number, max(digits, -MAX_INTEGER_BITS) if isinstance(digits, int) else digits)


def cdiv(dividend: Any, divisor: Any) -> Any:
    return -(-dividend // divisor)


def is_pow2(number: Any) -> Any:
    return number > 0 and number & (number - 1) == 0


_BINARY: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: _power,
    ast.LShift: _shift_left,
    ast.RShift: operator.rshift,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
}
_UNARY: dict[type, Callable[[Any], Any]] = {
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Not: operator.not_,
}
_COMPARISONS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.In: lambda item, items: item in items,
    ast.NotIn: lambda item, items: item not in items,
}
_LISTS = (ast.Tuple, ast.List, ast.Set)
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "abs": abs,
    "len": len,
    "min": min,
    "max": max,
    "int": lambda value: _bounded(int(value)),
    "float": float,
    "round": _round,
    "ceil": math.ceil,
    "floor": math.floor,
    "cdiv": cdiv,
    "gcd": math.gcd,
    "sqrt": math.sqrt,
    "exp": math.exp,
    "log": math.log,
    "log2": math.log2,
    "log10": math.log10,
    "is_pow2": is_pow2,
}
# TOML's spelling is accepted too, since the expressions are written in a TOML file.
_CONSTANTS = {"true": True, "false": False}
# For text that Python cannot parse: habits from other languages, and what to write.
_SYNTAX_HINTS = (
    (r"&&|\bAND\b", "Write 'and'."),
    (r"\|\||\bOR\b", "Write 'or'."),
    (r"!(?!=)|\bNOT\b", "Write 'not'."),
    (r"\?", "Write 'a if condition else b'."),
    (r"=<|=>|<>|[≤≥≠]", "Compare with <=, >= or !=."),
    (r"(?<![=!<>])=(?!=)", "Compare with '=='."),
    (r"\$", "Write a name bare, with no $."),
    (r"[‘’“”]", "Use straight quotes."),
)


class Expression:
    """An expression, parsed once and then called with its names' values. `label` gives its place, for messages."""

    def __init__(self, text: str, label: str) -> None:
        self.text = text
        self.label = label
        self.names: set[str] = set()
        if len(text) > MAX_CHARS:
            raise StudyError(f"{label} '{text[:60]}…': too large, with over {MAX_CHARS} characters")
        tree = self._parse()
        # Commas make a list, which as a condition would always be true.
        self.is_list = isinstance(tree, _LISTS)
        self._evaluate = self._compile(tree, 0)

    def __call__(self, names: Names) -> Any:
        try:
            return self._evaluate(names)
        except (ArithmeticError, TypeError, ValueError, IndexError) as error:
            values = ", ".join(f"{name}={reprlib.repr(names[name])}" for name in sorted(self.names) if name in names)
            raise self.mistake(f"{error}, with {values}" if values else str(error)) from error

    def mistake(self, problem: str) -> StudyError:
        return StudyError(f"{self.label} '{self.text}': {problem}")

    def require_names(self, known: Iterable[str]) -> None:
        known = list(known)
        for name in sorted(self.names.difference(known)):
            raise self.mistake(f"unknown name '{name}'. {suggest(name, known)}")

    def _parse(self) -> ast.expr:
        try:
            # Brackets let the text span lines. It is parsed in both () and [], so that `a) + (b` is rejected.
            tree = ast.parse(f"({self.text}\n)", mode="eval").body
            bracketed = ast.parse(f"[{self.text}\n]", mode="eval").body
        except SyntaxError as error:
            hint = next((hint for pattern, hint in _SYNTAX_HINTS if re.search(pattern, self.text)), "")
            # Python's own message would refer to the brackets that were added here.
            problem = "its brackets do not match" if "match" in error.msg else error.msg
            raise self.mistake(f"not an expression. {hint}" if hint else f"not an expression: {problem}") from None
        except (RecursionError, MemoryError, ValueError):
            raise self.mistake("not an expression, or nested too deeply") from None
        if isinstance(bracketed, ast.List) and not bracketed.elts:
            raise self.mistake("it is empty")
        return tree

    def _compile(self, node: ast.expr, depth: int) -> Evaluator:
        if depth > MAX_DEPTH:
            raise self.mistake(f"too large: nested more than {MAX_DEPTH} deep")

        if trap := _trap_in(node):
            raise self.mistake(trap)

        def part(child: ast.expr) -> Evaluator:
            return self._compile(child, depth + 1)

        if isinstance(node, ast.Constant) and isinstance(node.value, (int, float, str)):
            constant = node.value
            return lambda names: constant
        if isinstance(node, ast.Name):
            if node.id in _CONSTANTS:
                return part(ast.Constant(_CONSTANTS[node.id]))
            self.names.add(node.id)
            return _lookup(node.id)
        if isinstance(node, ast.BinOp) and type(node.op) in _BINARY:
            return _arithmetic(_BINARY[type(node.op)], part(node.left), part(node.right))
        if isinstance(node, ast.UnaryOp) and type(node.op) in _UNARY:
            unary, operand = _UNARY[type(node.op)], part(node.operand)
            return lambda names: unary(operand(names))
        if isinstance(node, ast.BoolOp):
            return _short_circuit([part(value) for value in node.values], isinstance(node.op, ast.Or))
        if isinstance(node, ast.Compare) and all(type(op) in _COMPARISONS for op in node.ops):
            steps = [(_COMPARISONS[type(op)], part(node.comparators[at])) for at, op in enumerate(node.ops)]
            return _chain(part(node.left), steps)
        if isinstance(node, ast.IfExp):
            test, body, other = part(node.test), part(node.body), part(node.orelse)
            return lambda names: body(names) if test(names) else other(names)
        if isinstance(node, _LISTS):
            items = [part(item) for item in node.elts]
            return lambda names: [item(names) for item in items]
        if isinstance(node, ast.Subscript):
            sequence, index = part(node.value), part(node.slice)
            return lambda names: sequence(names)[index(names)]
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and not node.keywords:
            if node.func.id not in FUNCTIONS:
                raise self.mistake(f"unknown function '{node.func.id}'. {suggest(node.func.id, FUNCTIONS)}")
            function, arguments = FUNCTIONS[node.func.id], [part(argument) for argument in node.args]
            return lambda names: function(*[argument(names) for argument in arguments])
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and _is_index(node.func, node):
            whole, item = part(node.func.value), part(node.args[0])
            return lambda names: operator.indexOf(whole(names), item(names))
        raise self.mistake(f"only arithmetic, comparisons and {', '.join(FUNCTIONS)} are allowed")


def in_dependency_order(expressions: Mapping[str, Expression]) -> list[str]:
    """The expressions' names, each after those that its expression uses. A cycle is a StudyError."""
    needs = {name: sorted(expression.names & expressions.keys()) for name, expression in expressions.items()}
    try:
        return list(graphlib.TopologicalSorter(needs).static_order())
    except graphlib.CycleError as error:
        cycle = error.args[1]
        raise expressions[cycle[0]].mistake(f"it depends on itself: {' → '.join(cycle)}") from None


def _is_index(method: ast.Attribute, call: ast.Call) -> bool:
    return method.attr == "index" and len(call.args) == 1 and not call.keywords


def _is_meant_as_power(node: ast.BinOp) -> bool:
    """Whether `^` has a number or arithmetic beside it. Python parses `N^2 * 4` as N ^ (2 * 4)."""
    return isinstance(node.op, ast.BitXor) and any(
        isinstance(side, ast.Constant) or (isinstance(side, ast.BinOp) and not isinstance(side.op, ast.BitXor))
        for side in (node.left, node.right)
    )


def _trap_in(node: ast.expr) -> str:
    """A message for syntax that is valid Python but nearly always a mistake. Empty for any other."""
    if isinstance(node, ast.BinOp) and _is_meant_as_power(node):
        return "'^' is exclusive or, for conditions and names alone. Write '**' for a power."
    if isinstance(node, ast.Compare) and any(
        isinstance(middle, ast.BinOp) and isinstance(middle.op, (ast.BitAnd, ast.BitOr, ast.BitXor))
        for middle in node.comparators[:-1]
    ):
        return "'&' and '|' work on bits, before any comparison. Join comparisons with 'and' or 'or'."
    if isinstance(node, ast.Set) and len(node.elts) == 1 and isinstance(node.elts[0], ast.Name):
        return "braces are for commands. Write the name bare."
    return ""


def _lookup(name: str) -> Evaluator:
    """Looks up a name. A tuple becomes a list, so that it equals both `[1, 2]` and `(1, 2)` in an expression."""
    return lambda names: list(value) if type(value := names[name]) is tuple else value


def _arithmetic(operation: Callable[[Any, Any], Any], first: Evaluator, second: Evaluator) -> Evaluator:
    def evaluate(names: Names) -> Any:
        left, right = first(names), second(names)
        # Python would concatenate, repeat or format these, with no limit on the size.
        if isinstance(left, (str, list)) or isinstance(right, (str, list)):
            raise TypeError("arithmetic needs numbers, not text or lists. NAME[0] is the first item of a list")
        return _bounded(operation(left, right))

    return evaluate


def _short_circuit(operands: list[Evaluator], stops_on: bool) -> Evaluator:
    def evaluate(names: Names) -> Any:
        for operand in operands:
            if bool(value := operand(names)) is stops_on:
                break
        return value

    return evaluate


def _chain(first: Evaluator, steps: list[tuple[Callable[[Any, Any], Any], Evaluator]]) -> Evaluator:
    def evaluate(names: Names) -> bool:
        left = first(names)
        for compare, operand in steps:
            if not compare(left, right := operand(names)):
                return False
            left = right
        return True

    return evaluate
