"""Writes the study's files for `tuitune.tune`, from the caller's Python objects."""

import contextlib
import importlib.machinery
import inspect
import io
import linecache
import marshal
import pickle
import sys
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import cloudpickle  # type: ignore[import-untyped]
import msgspec

from tuitune.model.errors import StudyError
from tuitune.store.files import PRIVATE_FILE, write_whole
from tuitune.study.document import STUDY_FILE_NAME, as_plain
from tuitune.workers.child import called
from tuitune.workers.child.backend import UnavailableError
from tuitune.workers.child.measuring.pristine import Pristine

HARNESS_NAME = "harness.py"
_HARNESS = f'''"""Written by `tuitune.tune`. {called.FILE_NAME} has the function and its arguments."""

from tuitune.workers.child.called import load

globals().update(load(__file__))
'''


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Keeps the file names that cloudpickle drops, so that a traceback can show the source line."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, protocol=5)
        self.sources: dict[str, list[str]] = {}

    def reducer_override(self, value: object) -> object:
        if not isinstance(value, CodeType):
            return super().reducer_override(value)
        self.sources[value.co_filename] = list(linecache.getlines(value.co_filename))
        return marshal.loads, (marshal.dumps(value),)


def keys_of(function: Callable[..., Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """The keys of the study's `study.toml`."""
    for key in given.keys() & {"backend", "harness", "python", "options"}:
        raise StudyError(f"tune() sets '{key}' itself. For another back end or a harness's file, use tuitune.run().")
    own = {
        "name": getattr(function, "__name__", "function").strip("<>"),
        "backend": "python",
        "harness": HARNESS_NAME,
        "python": {"source": HARNESS_NAME, "function": "function", "inputs": [called.FILE_NAME]},
    }
    return own | _without_nones(msgspec.to_builtins(given, enc_hook=as_plain))


def _without_nones(table: dict[str, Any]) -> dict[str, Any]:
    """TOML has no None, and leaves such a key out."""
    kept = {key: value for key, value in table.items() if value is not None}
    return {
        key: _without_nones(each) if isinstance(each, dict) and key != "space" else each for key, each in kept.items()
    }


def require_keywords(function: Callable[..., Any], arguments: Mapping[str, Any], parameters: list[str]) -> None:
    """Checks that the function accepts these keywords. Otherwise every candidate would fail in the same way."""
    for name in arguments.keys() & parameters:
        raise StudyError(f"'{name}' is both an argument and a parameter")
    try:
        signature = inspect.signature(function, follow_wrapped=False)
    except (TypeError, ValueError):
        return
    try:
        signature.bind(**arguments, **dict.fromkeys(parameters))
    except TypeError as error:
        keywords = ", ".join(f"{name}=…" for name in [*arguments, *parameters])
        raise StudyError(f"the function cannot be called as function({keywords}): {error}") from None


def require_workload_and_rng(make_arguments: Callable[..., Any], workload_keys: Collection[str]) -> None:
    """Checks that a function that makes the arguments has the signature of a harness's `arguments`."""
    try:
        signature = inspect.signature(make_arguments)
    except (TypeError, ValueError):
        return
    with contextlib.suppress(TypeError):
        if signature.bind("workload", "rng").arguments.keys().isdisjoint(set(workload_keys) - {"workload", "rng"}):
            return
    raise StudyError(
        "the function that makes the arguments gets the workload as a dict, and a NumPy generator. "
        "Write it as: lambda workload, rng: {...}"
    )


def pickled(callables: dict[str, Callable[..., Any]], arguments: Mapping[str, Any] | None) -> bytes:
    """Pickles the call for the workers. `arguments` is None if one of the callables makes them."""
    pickler = _Pickler(contents := io.BytesIO())
    with _by_value(callables):
        try:
            # A plain pickle would lose the arrays' strides, and which of them share memory.
            pickler.dump((callables, arguments and Pristine.of(dict(arguments))))
        except UnavailableError as error:
            raise StudyError(str(error)) from None
        except Exception as error:  # An object's own way of being pickled can raise anything.
            raise StudyError(
                f"the function, or something that it uses, cannot be sent to a worker: {error}. "
                "Make such an object inside the function, or in a module that it imports."
            ) from error
    caller = called.Caller(
        sys.version, str(Path.cwd()), [str(Path(entry).absolute()) for entry in sys.path], pickler.sources
    )
    return pickle.dumps(tuple(caller)) + contents.getbuffer()


def write_study(folder: Path, keys: dict[str, Any], contents: bytes) -> None:
    """Writes the study. Only the user can read its files, since the arguments are their data."""
    folder.mkdir(mode=0o700)
    files = {called.FILE_NAME: contents, HARNESS_NAME: _HARNESS.encode(), STUDY_FILE_NAME: msgspec.toml.encode(keys)}
    for name, data in files.items():
        write_whole(folder / name, data, permissions=PRIVATE_FILE, durable=True)


@contextlib.contextmanager
def _by_value(callables: Mapping[str, Callable[..., Any]]) -> Iterator[None]:
    """Pickles two kinds of module by value: those that are calling `tune`, and those that are not on `sys.path`.

    A worker must not import the first kind, and cannot import the second.
    """
    frames = [each.frame for each in inspect.stack(0) if each.function == "<module>"]
    names = {frame.f_globals.get("__name__") for frame in frames}
    names |= {name for each in callables.values() if not _is_on_path(name := getattr(each, "__module__", None))}
    modules = [module for name in names - {"__main__"} if isinstance(module := sys.modules.get(name or ""), ModuleType)]
    with contextlib.ExitStack() as registered:
        for module in modules:
            if module.__name__ not in cloudpickle.list_registry_pickle_by_value():
                cloudpickle.register_pickle_by_value(module)
                registered.callback(cloudpickle.unregister_pickle_by_value, module)
        yield


def _is_on_path(module_name: str | None) -> bool:
    top = (module_name or "").partition(".")[0]
    return not top or top in sys.stdlib_module_names or importlib.machinery.PathFinder.find_spec(top) is not None
