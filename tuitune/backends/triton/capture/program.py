"""Runs the program being captured. This file is started by path, in an interpreter that need not have tuitune."""

from __future__ import annotations

import ast
import functools
import importlib
import importlib.util
import os
import runpy
import sys
import traceback
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

# For a program that asks Triton about a GPU that is not there, if the user has named none.
ASSUMED_ARCH = "sm_90"


class _AroundImport:
    """Calls hooks before and after the program imports a package.

    We cannot import it first, since the program may set variables that the package reads on import.
    """

    def __init__(self, package: str, before: Callable[[], None], after: Callable[[], None]) -> None:
        self._package, self._before, self._after = package, before, after
        self._is_looking = False
        sys.meta_path.insert(0, self)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name != self._package or self._is_looking:
            return None
        self._is_looking = True
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self._is_looking = False
        if spec:
            spec.loader.exec_module = functools.partial(self._execute, spec.loader.exec_module)
        return spec

    def _execute(self, usual: Callable[[Any], None], module: Any) -> None:
        sys.meta_path.remove(self)
        self._before()
        usual(module)
        self._after()


class _Capture:
    def __init__(self, out: Path, tell: Callable[[Any], None], arch: str) -> None:
        self._out, self._tell, self._arch = out, tell, arch
        self._assumed_arch = ""

    def after_torch(self) -> None:
        # Fills new tensors with NaN. Reused memory could already hold the right answer, or other data of the user's.
        sys.modules["torch"]._C._set_deterministic_algorithms(True, warn_only=True)
        warnings.filterwarnings("ignore", ".*use_deterministic_algorithms")

    def before_triton(self) -> None:
        self._has_gpu = importlib.import_module("torch").cuda.device_count() > 0
        self._limits_time = not self._has_gpu and os.environ.get("TRITON_INTERPRET", "0") == "0"
        if not self._has_gpu:
            os.environ["TRITON_INTERPRET"] = "1"

    def after_triton(self) -> None:
        from tuitune.backends.triton.capture.notes import Started, Unfinished
        from tuitune.backends.triton.capture.recorder import Recorder
        from tuitune.backends.triton.capture.running import Runner
        from tuitune.backends.triton.offline import OfflineDriver

        self._tell(Started(self._has_gpu))
        if not self._has_gpu:
            OfflineDriver(self._answer_arch).activate()
        runner = Runner(self._has_gpu, self._limits_time, lambda kernel, why: self._tell(Unfinished(kernel, why)))
        runner.install()
        Recorder(self._out, runner, self._tell, lambda: self._assumed_arch).install()

    def _answer_arch(self) -> str:
        # The caller of `OfflineDriver`.
        asking = sys._getframe(2)
        if _has_a_fallback(Path(asking.f_code.co_filename), asking.f_lineno):
            raise RuntimeError("0 active drivers: this machine has no GPU")
        self._assumed_arch = self._arch or ASSUMED_ARCH
        return self._assumed_arch


@functools.cache
def _has_a_fallback(file: Path, line: int) -> bool:
    """Whether the line is inside a `try`. Such code can do without a GPU, and if told of one it would try to use it."""
    nodes = ast.walk(ast.parse(file.read_bytes())) if file.is_file() else ()
    bodies = (node.body for node in nodes if isinstance(node, ast.Try) and node.handlers)
    return any(body[0].lineno <= line <= (body[-1].end_lineno or line) for body in bodies)


def main() -> None:
    here = Path(__file__).absolute()
    sys.path[:] = [entry for entry in sys.path if entry != str(here.parent)]
    runpy.run_path(str(here.parents[3] / "workers/child/main.py"))["expose"](
        "tuitune", str(here.parents[3] / "__init__.py")
    )
    from tuitune.backends.triton.capture.notes import Lacking, append_note

    notes, out, arch, kind, program, *arguments = sys.argv[1:]
    tell = functools.partial(append_note, Path(notes))
    if lacking := [name for name in ("triton", "torch", "cloudpickle", "numpy") if not importlib.util.find_spec(name)]:
        tell(Lacking(" and ".join(lacking)))
        return
    capture = _Capture(Path(out), tell, arch)
    _AroundImport("torch", lambda: None, capture.after_torch)
    _AroundImport("triton", capture.before_triton, capture.after_triton)
    sys.argv[:] = program, *arguments
    try:
        if kind == "module":
            sys.path.insert(0, str(Path.cwd()))
            runpy.run_module(program, run_name="__main__", alter_sys=True)
        else:
            sys.path.insert(0, str(Path(program).resolve().parent))
            runpy.run_path(str(Path(program).absolute()), run_name="__main__")
    except Exception as error:
        frames = error.__traceback__
        while frames and frames.tb_frame.f_code.co_filename in (__file__, runpy.run_path.__code__.co_filename):
            frames = frames.tb_next
        traceback.print_exception(type(error), error, frames)
        sys.exit(1)


if __name__ == "__main__":
    main()
