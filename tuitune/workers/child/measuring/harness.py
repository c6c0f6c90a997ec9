"""The user's harness: a workload's inputs, made once, and the check of a candidate's outputs."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tuitune.workers.child.backend import Arguments, Skip, UnavailableError, WrongError
from tuitune.workers.child.measuring.buffers import Buffers
from tuitune.workers.child.measuring.check import compare
from tuitune.workers.child.measuring.pristine import Pristine
from tuitune.workers.child.messages import Setup
from tuitune.workers.child.user_code import import_file, locate, summarise, trace_of

# The same inputs in every run, so that runs can be compared.
INPUT_SEED = 0


@dataclass
class Inputs:
    arguments: Pristine
    expected: dict[str, Any] | None = None
    skip_reason: str | None = None


class Harness:
    def __init__(self, path: Path | None, rtol: float | None, atol: float | None) -> None:
        module = import_file(path) if path else None
        self.name = path.name if path else ""
        self._tolerances = rtol, atol
        self._arguments: Callable[..., Any] | None = getattr(module, "arguments", None)
        self._reference: Callable[..., Any] | None = getattr(module, "reference", None)
        self._check: Callable[..., Any] | None = getattr(module, "check", None)
        self.profile: Callable[..., Any] | None = getattr(module, "profile", None)
        if module and not callable(self._arguments):
            raise UnavailableError(f"{self.name} must define arguments(workload, rng)")
        if module and not self.checks:
            self._refuse_misspelling([name for name, value in vars(module).items() if callable(value)])

    @property
    def checks(self) -> bool:
        return bool(self._reference or self._check)

    def _refuse_misspelling(self, names: list[str]) -> None:
        """The results would go unchecked."""
        # Here, since most workers start sooner without it.
        import difflib

        for name in names:
            for meant in difflib.get_close_matches(name.lower(), ("reference", "check"), n=1, cutoff=0.85):
                raise UnavailableError(f"{self.name} defines {name}(), which is never called. Did you mean {meant}()?")

    def store_inputs(self, workload: dict[str, Any], path: Path) -> None:
        inputs = self.make_inputs(workload)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("wb") as file:
                pickle.dump(inputs, file, protocol=5)
        except OSError as error:
            raise UnavailableError(f"cannot write the inputs in {path.parent}: {error.strerror}") from None

    @staticmethod
    def load_inputs(path: Path) -> Inputs:
        with path.open("rb") as file:
            inputs: Inputs = pickle.load(file)
        return inputs

    def make_inputs(self, workload: dict[str, Any]) -> Inputs:
        if self._arguments is None:
            return Inputs(Pristine.of({}))
        try:
            arguments = Pristine.of(self._call(self._arguments, workload, np.random.default_rng(INPUT_SEED)))
            buffers = Buffers(arguments)
            expected = self._call(self._reference, buffers.arguments) if self._reference else None
        except Skip as skip:
            return Inputs(Pristine.of({}), skip_reason=str(skip))
        arrays = list(buffers.changeable())
        if expected is not None and (not expected or not set(expected) <= {*arrays, "return"}):
            raise UnavailableError(
                f"{self.name}: reference() returns {', '.join(map(repr, expected)) or 'no outputs'}, "
                f"but the outputs can be {', '.join(map(repr, [*arrays, 'return']))}"
            )
        return Inputs(arguments, expected)

    def blank_arguments(self, workload: dict[str, Any]) -> Arguments:
        """Zeros that nothing writes to take no memory."""
        rng = np.random.default_rng(INPUT_SEED)
        arguments = self._call(self._arguments, workload, rng) if self._arguments else {}
        return {
            name: np.zeros(value.shape, value.dtype) if isinstance(value, np.ndarray) else value
            for name, value in arguments.items()
        }

    def _call(self, function: Callable[..., Any], *arguments: Any) -> dict[str, Any]:
        where = f"{self.name}: {function.__name__}()"
        try:
            result = function(*arguments)
        except Skip:
            raise
        except (Exception, SystemExit) as error:
            raise UnavailableError(f"{where} raised {locate(error)}") from error
        if not isinstance(result, Mapping):
            raise UnavailableError(f"{where} must return a dict by name, not {type(result).__name__}")
        return dict(result)

    def check(self, inputs: Inputs, buffers: Buffers, returned: Any) -> None:
        outputs = {**buffers.changeable(), "return": returned}
        for name, expected in (inputs.expected or {}).items():
            compare(name, outputs[name], expected, *self._tolerances)
        if self._check is None:
            return
        try:
            verdict = self._check(Buffers(inputs.arguments).arguments, outputs)
        except Skip:
            raise
        except Exception as error:
            summary = summarise(error) if str(error).strip() else locate(error)
            raise WrongError(summary, trace=trace_of(error)) from None
        if isinstance(verdict, (bool, np.bool_)) and not verdict:
            raise WrongError("check() returned False")


def make_harness(setup: Setup) -> Harness:
    return Harness(Path(setup.study_dir, setup.harness) if setup.harness else None, setup.rtol, setup.atol)
