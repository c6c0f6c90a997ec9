"""Importing the user's Python files, and describing what they raise."""

from __future__ import annotations

import contextlib
import importlib.machinery
import importlib.util
import os
import subprocess
import sys
import traceback
from pathlib import Path
from types import ModuleType

from tuitune.workers.child.backend import UnavailableError
from tuitune.workers.child.reads.file_watch import watch

OWN_FOLDERS = tuple(str(Path(__file__).parents[2] / part) + os.sep for part in ("workers", "backends"))
_imported: dict[str, ModuleType] = {}


def import_file(path: Path) -> ModuleType:
    """Imports a file once. Its neighbours become importable, as they would for a script."""
    location = os.path.normpath(path)
    if (known := _imported.get(location)) is not None:
        return known
    folder = str(Path(location).parent)
    if folder not in sys.path:
        sys.path.insert(0, folder)
    if getattr(sys.modules.get(path.stem), "__file__", None) == location:
        return sys.modules[path.stem]
    name = f"{path.stem}_of_study" if path.stem in sys.modules else path.stem
    loader = importlib.machinery.SourceFileLoader(name, location)
    spec = importlib.util.spec_from_file_location(name, location, loader=loader)
    assert spec is not None and spec.loader is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except (Exception, SystemExit) as error:
        del sys.modules[name]
        raise UnavailableError(f"{path.name} cannot be imported: {locate(error)}") from error
    _imported[location] = module
    return module


def summarise(error: BaseException) -> str:
    message = str(error).strip()
    first_line = next(iter(message.splitlines()), "")
    return f"{type(error).__name__}: {first_line}" if first_line else type(error).__name__


def locate(error: BaseException) -> str:
    """The summary, with the last line of the user's that it passed through."""
    frame = _last_users_frame(error)
    return summarise(error) + (f" ({Path(frame.filename).name}, line {frame.lineno})" if frame else "")


def place_of(error: BaseException) -> str:
    frame = _last_users_frame(error)
    return f"{Path(frame.filename).name}:{frame.lineno}" if frame else ""


def _last_users_frame(error: BaseException) -> traceback.FrameSummary | None:
    frames = reversed(traceback.extract_tb(error.__traceback__))
    return next((each for each in frames if each.filename.endswith(".py") and watch.is_users_code(each.filename)), None)


def trace_of(error: BaseException) -> str:
    """The traceback, from the first frame that is not tuitune's."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_code.co_filename.startswith((*OWN_FOLDERS, "<frozen", contextlib.__file__)):
        frames = frames.tb_next
    lines = traceback.format_exception(type(error), error, frames or error.__traceback__)
    return "".join([*_captured_output(error), *lines])


def _captured_output(error: BaseException) -> list[str]:
    """What a program printed before it failed, which Python leaves out of the traceback."""
    streams = (error.stdout, error.stderr) if isinstance(error, subprocess.CalledProcessError) else ()
    return [(each.decode(errors="replace") if isinstance(each, bytes) else each) + "\n" for each in streams if each]
