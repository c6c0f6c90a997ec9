"""A rule that chooses a configuration for a workload. It is all that the code generators need."""

import ast
import builtins
import functools
import keyword
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from tuitune.analysis.dispatch.constraints import allowed_cells
from tuitune.model.candidate import Params, Workload
from tuitune.study.expressions import FUNCTIONS, Expression

Kind: TypeAlias = Literal["bool", "int", "float", "text", "other"]
# The generated code uses these names itself.
_OURS = ("true", "false", "workload", "index", "each", "CONFIGS", "OVERRIDES", "choose")
_RESERVED = frozenset({*FUNCTIONS, *vars(builtins), *_OURS})


@dataclass(frozen=True)
class Argument:
    """One key of the workloads."""

    key: str
    # Its name in the tests and the conditions. This is the key, unless the key is not a usable identifier.
    name: str
    # The type of its values, or of their items for a list. It is "other" if the types differ or a workload lacks it.
    kind: Kind
    varies: bool
    is_list: bool = False
    # The list's length, if that is the same in every workload.
    length: int | None = None
    least_length: int = 0


@dataclass(frozen=True)
class Branch:
    # An expression of the arguments' names, valid in a study and in Python.
    test: str
    then: "Node"
    otherwise: "Node"

    @property
    def sides(self) -> "tuple[Node, Node]":
        return self.then, self.otherwise


# A leaf is an index into `Rule.configs`.
Node: TypeAlias = Branch | int


@dataclass(frozen=True)
class Override:
    """A measured workload on which the tree's choice has no sound result."""

    # Its keys are the arguments' keys, and not their names.
    workload: Workload
    config: int | None


@dataclass(frozen=True)
class Rule:
    """An override applies first, and otherwise the tree chooses.

    If a constraint excludes the tree's choice, the first allowed configuration is used.
    """

    arguments: list[Argument]
    configs: list[Params]
    tree: Node
    # The study's constraints, as written.
    constraints: list[str]
    # For each configuration, the conditions that a workload must meet, in Python and with the arguments' names. A
    # condition that raises an error does not hold.
    conditions: list[list[str]]
    overrides: list[Override]

    def choices(self, workloads: Sequence[Workload]) -> list[int | None]:
        """Returns each workload's index into `configs`, or None if no kept configuration is allowed on it."""
        overrides = {self.identity(each.workload): each.config for each in self.overrides}
        found = []
        allowed = allowed_cells(self.constraints, workloads, self.configs)
        for workload, allows in zip(workloads, allowed.tolist(), strict=True):
            node, names = self.tree, {each.name: workload.get(each.key) for each in self.arguments}
            while isinstance(node, Branch):
                node = node.then if _parsed(node.test)(names) else node.otherwise
            first = next((each for each in (node, *range(len(allows))) if allows[each]), None)
            found.append(overrides.get(self.identity(workload), first))
        return found

    def identity(self, workload: Workload) -> tuple[Any, ...]:
        """Returns the values by which an override recognises its workload."""
        values = (workload.get(each.key) for each in self.identifying)
        return tuple(tuple(value) if isinstance(value, list) else value for value in values)

    @functools.cached_property
    def identifying(self) -> list[Argument]:
        keys = {name for text in self.constraints for name in _parsed(text).names}
        return [each for each in self.arguments if each.varies or each.key in keys]

    def arguments_in(self, texts: Iterable[str]) -> list[Argument]:
        names = {node.id for text in texts for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Name)}
        return [each for each in self.arguments if each.name in names]

    @property
    def tested(self) -> list[Argument]:
        return self.arguments_in(node.test for node in nodes_of(self.tree) if isinstance(node, Branch))

    @property
    def constrained(self) -> list[Argument]:
        return self.arguments_in(text for texts in self.conditions for text in texts)

    @property
    def required(self) -> list[Argument]:
        """The arguments that a caller must give."""
        needed = [*self.tested, *self.constrained, *(self.identifying if self.overrides else [])]
        return [each for each in self.arguments if each in needed]

    @property
    def leaves(self) -> int:
        return sum(isinstance(node, int) for node in nodes_of(self.tree))


def nodes_of(node: Node) -> Iterator[Node]:
    yield node
    if isinstance(node, Branch):
        yield from nodes_of(node.then)
        yield from nodes_of(node.otherwise)


@functools.lru_cache(maxsize=1024)
def _parsed(text: str) -> Expression:
    return Expression(text, "test")


def arguments_of(workloads: Sequence[Workload]) -> list[Argument]:
    keys = list(dict.fromkeys(key for workload in workloads for key in workload))
    found = []
    for key, name in zip(keys, plain_names(keys, _RESERVED.union(keyword.kwlist)), strict=True):
        values: list[Any] = [workload.get(key) for workload in workloads]
        varies = any(value != values[0] for value in values)
        if all(isinstance(value, list) for value in values):
            lengths = set(map(len, values))
            items = [item for value in values for item in value]
            length = min(lengths) if len(lengths) == 1 else None
            found.append(Argument(key, name, kind_of(items), varies, True, length, min(lengths)))
        else:
            found.append(Argument(key, name, kind_of(values), varies))
    return found


def kind_of(values: Sequence[Any]) -> Kind:
    types = set(map(type, values))
    if types <= {int}:
        return "int" if all(abs(value) < 2**63 for value in values) else "other"
    return "bool" if types == {bool} else "float" if types <= {int, float} else "text" if types == {str} else "other"


def plain_names(names: Sequence[str], reserved: frozenset[str]) -> list[str]:
    """Returns a distinct identifier for each name, changing the name as little as possible."""
    found: list[str] = []
    for name in names:
        plain = re.sub(r"[^A-Za-z0-9_]", "_", name)[:60]
        plain = plain if plain[:1].isalpha() else f"x{plain}"
        while plain in reserved or plain in found or (plain != name and plain in names):
            plain += "_"
        found.append(plain)
    return found
