"""Moves a @triton.jit function to another process, without running the file that defines it.

That file is often the program itself. So the function is made anew from the file's present text, which keeps its path
and its lines in the binary and follows an edit to its body. The globals that it uses keep the values that they had.
"""

from __future__ import annotations

import ast
import dis
import functools
import hashlib
import importlib
import importlib.util
import linecache
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

from tuitune.backends import UnavailableError
from tuitune.backends.triton.recorded import AGAIN

_JIT_OPTIONS = ("do_not_specialize", "do_not_specialize_on_alignment", "debug", "noinline")
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


@dataclass(frozen=True)
class Pinned:
    """A digest of the statements that define some captured globals, to detect a later edit of them."""

    file: str
    names: tuple[str, ...]
    digest: str


@dataclass
class Definition:
    file: str
    module: str
    qualified_name: str
    # Its place among the file's functions of that name, and their number.
    place: tuple[int, int]
    # A digest of its signature and its decorators.
    heading: str
    pins: list[Pinned]


def is_installed(file: str) -> bool:
    return bool({"site-packages", "dist-packages"} & set(Path(file).parts))


def is_jit(value: Any) -> bool:
    kinds = {kind.__name__ for kind in type(value).__mro__}
    return bool(kinds & {"JITCallable", "InterpretedFunction"}) and isinstance(getattr(value, "fn", None), FunctionType)


def reduce_jit(jit: Any, name_of_file: Callable[[str], str]) -> tuple[Any, ...]:
    """A pickle reducer. `name_of_file` gives a path in the study's form. Raises ValueError with any obstacle."""
    function, code = jit.fn, jit.fn.__code__
    file = code.co_filename
    found = _definitions(_parse(file), code.co_name) if Path(file).is_file() else []
    lines = [_first_line(node) for node in found]
    if code.co_firstlineno not in lines:
        raise ValueError(f"the source of {function.__name__} is in no file")
    place = lines.index(code.co_firstlineno)
    node = found[place]
    kind, options = _kind_of(jit)
    if hasattr(jit, "src") and jit.src != kind(function).src:
        raise ValueError(f"the program rewrites the source of {function.__name__}")
    annotations = [each.annotation for each in ast.walk(node) if isinstance(each, ast.AnnAssign)]
    names = {*_globals_read(code), *_names_read(annotations)}
    namespace = function.__globals__
    values = {name: value for name, value in namespace.items() if name in names or _is_tritons_module(value)}
    pinned = {*names, *_names_read(_heading_of(node))}
    pins = [Pinned(name_of_file(path), *rest) for path, *rest in _pins(file, namespace, pinned, set())]
    heading = _digest(_heading_of(node))
    where = Definition(
        name_of_file(file), function.__module__, function.__qualname__, (place, len(found)), heading, pins
    )
    signature = {name: getattr(function, name) for name in ("__annotations__", "__defaults__", "__kwdefaults__")}
    cells = dict(zip(code.co_freevars, (cell.cell_contents for cell in function.__closure__ or ())))
    # The globals are pickled as state, after the function, since they may refer back to it.
    return make_jit, (where, code.co_name, kind, options, signature), (values, cells), None, None, give_values


def make_jit(where: Definition, name: str, kind: Any, options: dict[str, Any], signature: dict[str, Any]) -> Any:
    # Not resolved, since the binary holds the path.
    file = os.path.abspath(where.file)  # noqa: PTH100
    found, (place, count) = _definitions(_parse(file), name), where.place
    changed = [pin for pin in where.pins if _digest(_statements_behind(_parse(pin.file), pin.names)) != pin.digest]
    if changed or len(found) != count or _digest(_heading_of(found[place])) != where.heading:
        raise UnavailableError(
            f"{Path(changed[0].file if changed else file).name} has changed outside the body of {name}, "
            f"in its signature, its decorators or a value that it uses. {AGAIN}"
        )
    first_line = _first_line(found[place])
    codes = _codes_in(compile(_parse(file), file, "exec", dont_inherit=True))
    code = next(each for each in codes if (each.co_name, each.co_firstlineno) == (name, first_line))
    cells = tuple(CellType() for _ in code.co_freevars)
    function = FunctionType(code, {"__name__": where.module}, name, None, cells)
    function.__qualname__ = where.qualified_name
    for attribute, value in signature.items():
        setattr(function, attribute, value)
    linecache.checkcache(file)
    return kind(function, **options)


def give_values(jit: Any, state: tuple[dict[str, Any], dict[str, Any]]) -> None:
    function, (values, cells) = jit.fn, state
    function.__globals__.update(values)
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
        if name not in cells:
            raise UnavailableError(f"{function.__name__} now uses '{name}'. {AGAIN}")
        cell.cell_contents = cells[name]


def _kind_of(jit: Any) -> tuple[Any, dict[str, Any]]:
    """The function's class when Triton's interpreter is off, and the options to construct it with."""
    if hasattr(jit, "rewriter"):
        options = {name: jit.kwargs.get(name) for name in (*_JIT_OPTIONS, "repr")}
        return importlib.import_module("triton").JITFunction, options
    if not hasattr(jit, "params"):
        # A `triton.constexpr_function`.
        return type(jit), {}
    return type(jit), {**{name: getattr(jit, name) for name in _JIT_OPTIONS}, "repr": jit._repr}


def _is_tritons_module(value: Any) -> bool:
    """Triton's modules are always kept, since an edit of the kernel may start to use one."""
    return isinstance(value, ModuleType) and value.__name__.partition(".")[0] == "triton"


def _parse(file: str) -> ast.Module:
    try:
        return _parsed(Path(file).read_bytes(), file)
    except (OSError, SyntaxError) as error:
        raise UnavailableError(f"{Path(file).name} cannot be read: {error}") from None


@functools.lru_cache(maxsize=64)
def _parsed(source: bytes, file: str) -> ast.Module:
    return ast.parse(source, file)


def _definitions(tree: ast.Module, name: str) -> list[ast.FunctionDef]:
    found = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef) and node.name == name]
    return sorted(found, key=lambda node: node.lineno)


def _first_line(node: ast.FunctionDef) -> int:
    return node.decorator_list[0].lineno if node.decorator_list else node.lineno


def _heading_of(node: ast.FunctionDef) -> list[ast.AST]:
    """The signature and the decorators. The autotuner's is left out, since users paste the results there."""
    return [node.args, *(each for each in node.decorator_list if "autotune" not in _callee(each))]


def _callee(decorator: ast.expr) -> str:
    return ast.unparse(decorator.func if isinstance(decorator, ast.Call) else decorator)


def _codes_in(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes_in(constant)


def _globals_read(code: CodeType) -> set[str]:
    instructions = (each for part in _codes_in(code) for each in dis.get_instructions(part))
    return {each.argval for each in instructions if each.opname == "LOAD_GLOBAL"}


def _names_read(nodes: Iterable[ast.AST]) -> set[str]:
    names = (each for node in nodes for each in ast.walk(node) if isinstance(each, ast.Name))
    return {each.id for each in names if isinstance(each.ctx, ast.Load)}


def _bindings(node: ast.AST) -> Iterator[tuple[str, ast.AST]]:
    """The global names that a statement binds, each with the part of it that decides the value."""
    if isinstance(node, _SCOPES):
        # A @triton.jit function is checked separately, so its body is left out here.
        is_carried = any(_callee(each).endswith(("jit", "constexpr_function")) for each in node.decorator_list)
        yield node.name, ast.Constant(node.name) if is_carried else node
    elif isinstance(node, ast.Import):
        yield from ((alias.asname or alias.name.partition(".")[0], alias) for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        yield from ((each.asname or each.name, ast.ImportFrom(node.module, [each], node.level)) for each in node.names)
    elif isinstance(node, (ast.Assign, ast.AnnAssign, ast.AugAssign)):
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        yield from ((each.id, node) for target in targets for each in ast.walk(target) if isinstance(each, ast.Name))
    else:
        for name, part in (pair for child in ast.iter_child_nodes(node) for pair in _bindings(child)):
            yield name, part
            if isinstance(node, ast.If):
                yield name, node.test


def _statements_behind(tree: ast.Module, names: Iterable[str]) -> list[ast.AST]:
    bindings, wanted = list(_bindings(tree)), {*names, "*"}
    while more := _names_read(part for name, part in bindings if name in wanted) - wanted:
        wanted |= more
    return [part for name, part in bindings if name in wanted]


def _pins(
    file: str, namespace: Mapping[str, Any], names: set[str], seen: set[tuple[str, str]]
) -> Iterator[tuple[Any, ...]]:
    """Yields the fields of a `Pinned` for this file, and for each user module that it imports those names from."""
    if not (names := {name for name in names if (file, name) not in seen}):
        return
    seen.update((file, name) for name in names)
    statements = _statements_behind(_parse(file), names)
    yield file, tuple(sorted(names)), _digest(statements)
    for each in statements:
        if isinstance(each, ast.ImportFrom) and (namespace.get("__package__") or not each.level):
            name = importlib.util.resolve_name("." * each.level + (each.module or ""), namespace.get("__package__"))
            other = getattr(sys.modules.get(name), "__file__", None) or ""
            is_library = name.partition(".")[0] in ("triton", "torch") or other.startswith(sys.base_prefix + "/lib")
            if other.endswith(".py") and not is_library and not is_installed(other):
                imported = names if each.names[0].name == "*" else {each.names[0].name}
                yield from _pins(other, vars(sys.modules[name]), imported, seen)


def _digest(nodes: Iterable[ast.AST]) -> str:
    """Comments, layout and line numbers do not count."""
    return hashlib.sha256("\n".join(map(ast.unparse, nodes)).encode()).hexdigest()
