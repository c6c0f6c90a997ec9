"""A study's expressions in C, with Python's meaning: division rounds down, and an error makes a condition false."""

import ast
import functools
import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tuitune.analysis.dispatch.rule import Argument, Kind, kind_of
from tuitune.model.errors import InputError

TYPES: dict[Kind, str] = {"bool": "int", "int": "long long", "float": "double", "text": "const char *"}
# The C helpers by name, each listed after those that it calls. A helper that takes `bad` sets it where Python would
# raise an error or C would overflow.
_WHOLE = "long long tuitune_{}(long long a, long long b, int *bad)"
_REAL = "double tuitune_{}(double a, double b, int *bad)"
HELPERS = {
    "add": (_WHOLE, "(double)a + b < 9e18 && (double)a + b > -9e18 ? a + b : (*bad = 1)"),
    "sub": (_WHOLE, "(double)a - b < 9e18 && (double)a - b > -9e18 ? a - b : (*bad = 1)"),
    "mul": (_WHOLE, "(double)a * b < 9e18 && (double)a * b > -9e18 ? a * b : (*bad = 1)"),
    "div": (_WHOLE, "b ? a / b - (a % b != 0 && (a < 0) != (b < 0)) : (*bad = 1)"),
    "mod": (_WHOLE, "b ? a % b + (a % b != 0 && (a < 0) != (b < 0) ? b : 0) : (*bad = 1)"),
    "cdiv": (_WHOLE, "b ? a / b + (a % b != 0 && (a < 0) == (b < 0)) : (*bad = 1)"),
    "left": (_WHOLE, "b < 0 || b > 62 ? (*bad = 1) : tuitune_mul(a, 1LL << b, bad)"),
    "right": (_WHOLE, "b < 0 ? (*bad = 1) : b > 62 ? -(a < 0) : tuitune_div(a, 1LL << b, bad)"),
    "pow": (_WHOLE, "b < 0 || b > 1000 ? (*bad = 1) : b ? tuitune_mul(a, tuitune_pow(a, b - 1, bad), bad) : 1"),
    "gcd": (_WHOLE, "b ? tuitune_gcd(b, a % b, bad) : a < 0 ? -a : a"),
    "min": ("long long tuitune_{}(long long a, long long b)", "a < b ? a : b"),
    "max": ("long long tuitune_{}(long long a, long long b)", "a > b ? a : b"),
    "is_pow2": ("int tuitune_{}(long long a)", "a > 0 && (a & (a - 1)) == 0"),
    "ratio": (_REAL, "b != 0 ? a / b : (*bad = 1)"),
    "real_mod": (_REAL, "b != 0 ? fmod(a, b) + (fmod(a, b) != 0 && (a < 0) != (b < 0) ? b : 0) : (*bad = 1)"),
    "finite": ("double tuitune_{}(double a, int *bad)", "a - a == 0 ? a : (*bad = 1)"),
    "whole": ("long long tuitune_{}(double a, int *bad)", "a < 9e18 && a > -9e18 ? (long long)a : (*bad = 1)"),
}
_CALLED_BY = {"left": "mul", "right": "div", "pow": "mul"}
_ON_INTEGERS: dict[type, str] = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.FloorDiv: "div",
    ast.Mod: "mod",
    ast.LShift: "left",
    ast.RShift: "right",
    ast.Pow: "pow",
}
_SIGNS: dict[type, str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.BitAnd: "&",
    ast.BitOr: "|",
    ast.BitXor: "^",
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
}


@dataclass(frozen=True)
class Term:
    code: str
    kind: Kind

    @property
    def is_whole(self) -> bool:
        return self.kind in ("int", "bool")


class _NoSuchCError(Exception):
    pass


def c_literal(value: Any) -> str:
    if isinstance(value, str):
        # Escape in octal, because such an escape ends after three digits. A question mark could start a trigraph.
        data = value.encode("utf-8", "surrogatepass")
        return '"' + "".join(chr(b) if 32 <= b < 127 and chr(b) not in '"\\?' else f"\\{b:03o}" for b in data) + '"'
    if isinstance(value, float) and not math.isfinite(value):
        return "NAN" if math.isnan(value) else f"{'-' * (value < 0)}INFINITY"
    return repr(int(value) if isinstance(value, bool) else value)


class Translator:
    def __init__(self, arguments: Sequence[Argument], names: Mapping[str, str]) -> None:
        """`names` maps each argument to its name in C. A list of varying length also has `NAME_length`."""
        self._arguments = {each.name: each for each in arguments}
        self._names = names
        self.helpers: set[str] = set()

    def test(self, text: str) -> str:
        """Translates one of the tree's tests, which cannot fail. Its products use doubles, which are precise enough."""
        match tree := ast.parse(text, mode="eval").body:
            case ast.Compare(left, [operator], [right]) if isinstance(left, ast.BinOp) or isinstance(right, ast.BinOp):
                return f"{self._plain(left)} {_SIGNS[type(operator)]} {self._plain(right)}"
        code = self._truth(tree)
        return code[1:-1] if isinstance(tree, ast.Compare) else code

    def _plain(self, node: ast.expr) -> str:
        match node:
            case ast.BinOp(left, ast.Mult(), right):
                return f"{'(double)' * (not isinstance(left, ast.BinOp))}{self._plain(left)} * {self._plain(right)}"
            case ast.BinOp(left, ast.Mod(), right):
                return f"{self._plain(left)} % {self._plain(right)}"
        return self._term(node).code

    def condition(self, text: str) -> str:
        """Translates a constraint. The code may set `bad`, and then the condition is false whatever its value."""
        try:
            return self._truth(ast.parse(text, mode="eval").body)
        except _NoSuchCError:
            raise InputError(f"the constraint '{text}' cannot be written in C. Use --format python or json.") from None

    def equality(self, argument: Argument, value: Any) -> str:
        if argument.name not in self._arguments:
            raise InputError(f"the workloads' '{argument.key}' has no one type in C. Use --format python or json.")
        name = self._names[argument.name]
        if not argument.is_list:
            return self._compared(Term(name, argument.kind), ast.Eq(), self._constant(value))
        items = [Term(f"{name}[{place}]", argument.kind) for place in range(len(value))]
        equal = (self._compared(item, ast.Eq(), self._constant(each)) for item, each in zip(items, value, strict=True))
        return " && ".join([f"{self._length(argument).code} == {len(value)}", *equal])

    def _truth(self, node: ast.expr) -> str:
        if isinstance(node, ast.BoolOp):
            return f"({(' && ' if isinstance(node.op, ast.And) else ' || ').join(map(self._truth, node.values))})"
        term = self._term(node)
        return term.code if term.kind == "bool" else f"({term.code}{'[0]' * (term.kind == 'text')} != 0)"

    def _constant(self, value: Any) -> Term:
        if (kind := kind_of([value])) == "other":
            raise _NoSuchCError
        return Term(c_literal(value), kind)

    def _term(self, node: ast.expr) -> Term:
        match node:
            case ast.Constant(value):
                return self._constant(value)
            case ast.Name(name) if name in self._arguments and not self._arguments[name].is_list:
                return Term(self._names[name], self._arguments[name].kind)
            case ast.UnaryOp(ast.Not(), operand):
                return Term(f"(!{self._truth(operand)})", "bool")
            case ast.UnaryOp(operator, operand):
                term = self._number(operand)
                return Term(f"({'-' * isinstance(operator, ast.USub)}{term.code})", "int" if term.is_whole else "float")
            case ast.BinOp(left, operator, right):
                return self._arithmetic(self._number(left), operator, self._number(right))
            case ast.BoolOp(operator, [first, *rest]):
                one, other = self._term(first), self._term(ast.BoolOp(operator, rest) if rest[1:] else rest[0])
                sides = (other, one) if isinstance(operator, ast.And) else (one, other)
                return self._either(self._truth(first), *sides)
            case ast.IfExp(test, then, otherwise):
                return self._either(self._truth(test), self._term(then), self._term(otherwise))
            case ast.Compare(first, operators, rest):
                links = [self._link(*each) for each in zip([first, *rest], operators, rest, strict=False)]
                return Term(f"({' && '.join(links)})", "bool")
            case ast.Subscript(whole, index):
                return self._item(whole, index)
            case ast.Call(ast.Name(function), arguments):
                return self._call(function, arguments)
            case ast.Call(ast.Attribute(whole, "index"), [item]):
                return self._first_of(
                    [
                        (self._compared(each, ast.Eq(), self._term(item)), Term(str(place), "int"))
                        for place, each in enumerate(self._items(whole))
                    ]
                )
        raise _NoSuchCError

    def _number(self, node: ast.expr) -> Term:
        if (term := self._term(node)).kind == "text":
            raise _NoSuchCError
        return term

    def _helper(self, name: str, *terms: Term) -> Term:
        self.helpers |= {name, _CALLED_BY.get(name, name)}
        signature = HELPERS[name][0]
        codes = ", ".join([*(term.code for term in terms), *["&bad"] * ("bad" in signature)])
        return Term(f"tuitune_{name}({codes})", "float" if signature.startswith("double") else "int")

    def _arithmetic(self, left: Term, operator: ast.operator, right: Term) -> Term:
        if isinstance(operator, ast.Div):
            return self._helper("ratio", left, right)
        if left.is_whole and right.is_whole:
            if name := _ON_INTEGERS.get(type(operator)):
                return self._helper(name, left, right)
            return Term(f"({left.code} {_SIGNS[type(operator)]} {right.code})", "int")
        match operator:
            case ast.Add() | ast.Sub() | ast.Mult():
                return Term(f"({left.code} {_SIGNS[type(operator)]} {right.code})", "float")
            case ast.Mod():
                return self._helper("real_mod", left, right)
            case ast.FloorDiv():
                multiple = Term(f"({left.code} - {self._helper('real_mod', left, right).code})", "float")
                return Term(f"rint({self._helper('ratio', multiple, right).code})", "float")
            case ast.Pow():
                return self._helper("finite", Term(f"pow({left.code}, {right.code})", "float"))
        raise _NoSuchCError

    def _either(self, test: str, then: Term, otherwise: Term) -> Term:
        kinds = {then.kind, otherwise.kind}
        if "text" in kinds and len(kinds) > 1:
            raise _NoSuchCError
        kind: Kind = then.kind if len(kinds) == 1 else "float" if "float" in kinds else "int"
        return Term(f"({test} ? {then.code} : {otherwise.code})", kind)

    def _first_of(self, cases: list[tuple[str, Term]]) -> Term:
        """Returns the term of the first case whose test is true. If none is, the code sets `bad`."""
        is_text = any(term.kind == "text" for _, term in cases)
        found = Term('(bad = 1, "")', "text") if is_text else Term("(bad = 1, 0)", "int")
        for test, term in reversed(cases):
            found = self._either(test, term, found)
        return found

    def _list_named(self, node: ast.expr) -> Argument | None:
        argument = self._arguments.get(node.id) if isinstance(node, ast.Name) else None
        return argument if argument and argument.is_list else None

    def _length(self, argument: Argument) -> Term:
        return Term(f"{self._names[argument.name]}_length" if argument.length is None else str(argument.length), "int")

    def _items(self, node: ast.expr) -> list[Term]:
        if isinstance(node, ast.List):
            return list(map(self._term, node.elts))
        if not (argument := self._list_named(node)) or argument.length is None:
            raise _NoSuchCError
        return [Term(f"{self._names[argument.name]}[{place}]", argument.kind) for place in range(argument.length)]

    def _item(self, whole: ast.expr, index: ast.expr) -> Term:
        place = self._number(index)
        if not (argument := self._list_named(whole)):
            items = self._items(whole)
            return self._first_of([(f"{place.code} == {at}", items[at]) for at in range(-len(items), len(items))])
        name, length = self._names[argument.name], self._length(argument).code
        if isinstance(index, ast.Constant) and isinstance(index.value, int) and index.value < argument.least_length:
            return Term(f"{name}[{place.code}]", argument.kind)
        item = Term(f"{name}[{place.code} < 0 ? {length} + {place.code} : {place.code}]", argument.kind)
        return self._first_of([(f"-{length} <= {place.code} && {place.code} < {length}", item)])

    def _link(self, left: ast.expr, operator: ast.cmpop, right: ast.expr) -> str:
        if isinstance(operator, ast.In | ast.NotIn):
            if isinstance(right, ast.List):
                found = [self._link(left, ast.Eq(), each) for each in right.elts]
            elif self._list_named(right):
                found = [self._compared(self._term(left), ast.Eq(), each) for each in self._items(right)]
            elif (part := self._term(left)).kind == (text := self._term(right)).kind == "text":
                found = [f"strstr({text.code}, {part.code}) != 0"]
            else:
                raise _NoSuchCError
            return f"{'!' * isinstance(operator, ast.NotIn)}({' || '.join(found) or 0})"
        if not any(isinstance(each, ast.List) or self._list_named(each) for each in (left, right)):
            return self._compared(self._term(left), operator, self._term(right))
        if not isinstance(operator, ast.Eq | ast.NotEq):
            raise _NoSuchCError
        pairs = itertools.zip_longest(self._items(left), self._items(right))
        same = [self._compared(one, ast.Eq(), other) if one and other else "0" for one, other in pairs]
        return f"{'!' * isinstance(operator, ast.NotEq)}({' && '.join(same) or 1})"

    def _compared(self, left: Term, operator: ast.cmpop, right: Term) -> str:
        sign, texts = _SIGNS[type(operator)], [left.kind, right.kind].count("text")
        if texts == 1:
            return {"==": "0", "!=": "1"}.get(sign, "(bad = 1, 0)")
        return f"strcmp({left.code}, {right.code}) {sign} 0" if texts else f"{left.code} {sign} {right.code}"

    def _call(self, function: str, arguments: list[ast.expr]) -> Term:
        if function == "len" and len(arguments) == 1:
            named = self._list_named(arguments[0])
            return self._length(named) if named else Term(str(len(self._items(arguments[0]))), "int")
        is_over_list = function in ("min", "max") and len(arguments) == 1
        terms = self._items(arguments[0]) if is_over_list else list(map(self._term, arguments))
        if not terms or any(term.kind == "text" for term in terms):
            raise _NoSuchCError
        are_whole, code = all(term.is_whole for term in terms), terms[0].code
        match function, len(terms), are_whole:
            case ("min" | "max", _, True) | ("gcd", 2, True) | ("cdiv", 2, True):
                return functools.reduce(functools.partial(self._helper, function), terms)
            case "min" | "max", _, False:
                return functools.reduce(lambda a, b: Term(f"f{function}({a.code}, {b.code})", "float"), terms)
            case "cdiv", 2, False:
                return Term(f"ceil({self._helper('ratio', *terms).code})", "float")
            case "is_pow2", 1, True:
                return self._helper(function, *terms)
            case "abs", 1, _:
                return Term(f"({code} < 0 ? -({code}) : {code})", "int" if are_whole else "float")
            case "float", 1, _:
                return Term(f"((double){code})", "float")
            case "int" | "ceil" | "floor" | "round", 1, True:
                return Term(code, "int")
            case "int" | "ceil" | "floor" | "round", 1, False:
                rounding = {"int": "", "round": "rint"}.get(function, function)
                return self._helper("whole", Term(f"{rounding}({code})", "float"))
            case "sqrt" | "exp" | "log" | "log2" | "log10", 1, _:
                return self._helper("finite", Term(f"{function}((double){code})", "float"))
        raise _NoSuchCError
