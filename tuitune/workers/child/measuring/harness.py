"""The user's harness: a workload's inputs, made once, and the check of a candidate's outputs."""

from __future__ import annotations

import contextlib
import random
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from tuitune.workers.child.backend import Arguments, CandidateError, Skip, UnavailableError, WrongError
from tuitune.workers.child.checking.float_mode import usual_float_mode
from tuitune.workers.child.checking.outputs import Tree, leaves_of, tree_of
from tuitune.workers.child.checking.stored_outputs import digest_of
from tuitune.workers.child.checking.tolerance import Tolerance, Tolerances
from tuitune.workers.child.measuring import input_files
from tuitune.workers.child.measuring.buffers import Buffers
from tuitune.workers.child.measuring.expectation import Expectation
from tuitune.workers.child.measuring.layout import zeros_like
from tuitune.workers.child.measuring.pristine import Pristine
from tuitune.workers.child.messages import Precision, Setup
from tuitune.workers.child.user_code import import_file, locate, summarise, trace_of

# The same inputs in every run, so that runs can be compared.
INPUT_SEED = 0


@dataclass
class Inputs:
    arguments: Pristine
    expected: Expectation | None = None
    skip_reason: str | None = None
    # A hash of the arrays, if the harness checks nothing. Only outputs from equal inputs are compared.
    digest: str = ""
    # Where `arguments` are one candidate's own: what they were made from, and its parameters.
    originals: Pristine | None = None
    params: dict[str, Any] = field(default_factory=dict)
    # Frees the memory that its large arrays take, if they are mapped from a file. They stay valid.
    release: Callable[[], object] = tuple

    @staticmethod
    def load(path: Path) -> Inputs:
        inputs, release = input_files.load(path)
        loaded: Inputs = replace(inputs, release=release)
        return loaded


class Harness:
    def __init__(
        self, path: Path | None, tolerances: Tolerances, scratch: Sequence[str], has_candidate_arguments: bool = False
    ) -> None:
        module = import_file(path) if path else None
        self.name = path.name if path else ""
        self.tolerances = tolerances
        self._scratch = scratch
        self._arguments: Callable[..., Any] | None = getattr(module, "arguments", None)
        self._reference: Callable[..., Any] | None = getattr(module, "reference", None)
        self._check: Callable[..., Any] | None = getattr(module, "check", None)
        self.profile: Callable[..., Any] | None = getattr(module, "profile", None)
        self._candidate_arguments: Callable[..., Any] | None = getattr(module, "candidate_arguments", None)
        if self._candidate_arguments and not has_candidate_arguments:
            # Candidates with one binary would be taken for duplicates.
            raise UnavailableError(f"{self.name} must define candidate_arguments itself, or import it by that name")
        if module and not callable(self._arguments):
            raise UnavailableError(f"{self.name} must define arguments(workload, rng)")
        functions = [name for name, value in vars(module).items() if callable(value)] if module else []
        if functions and not self.checks:
            self._refuse_misspelling(functions, ("reference", "check"))
        if not self._candidate_arguments:
            self._refuse_misspelling(
                [name for name in functions if name.lower().startswith("cand")], ("candidate_arguments",)
            )

    @property
    def checks(self) -> bool:
        return bool(self._reference or self._check)

    @property
    def has_candidate_arguments(self) -> bool:
        return bool(self._candidate_arguments)

    def _refuse_misspelling(self, names: list[str], known: Sequence[str]) -> None:
        """A misspelt function would leave the results unchecked, or a parameter without effect."""
        for name in names:
            # Imported late, since most workers do not need it.
            import difflib

            for meant in difflib.get_close_matches(name.lower(), known, n=1, cutoff=0.85):
                raise UnavailableError(f"{self.name} defines {name}(), which is never called. Did you mean {meant}()?")

    def make_inputs(self, workload: dict[str, Any], seed: int = INPUT_SEED) -> Inputs:
        if self._arguments is None:
            return Inputs(Pristine.of({}))
        try:
            arguments = Pristine.of(self.make_arguments(workload, seed))
            buffers = Buffers(arguments)
            expected = self._call(self._reference, buffers.arguments) if self._reference else None
        except Skip as skip:
            return Inputs(Pristine.of({}), skip_reason=str(skip))
        self._refuse_unknown_names(buffers, expected)
        if not self.checks:
            return Inputs(arguments, digest=digest_of(contents.data for contents in arguments.contents))
        with usual_float_mode():
            return Inputs(arguments, None if expected is None else Expectation.of(expected, buffers))

    def _refuse_unknown_names(self, buffers: Buffers, expected: Mapping[str, Any] | None) -> None:
        possible = [*buffers.changeable(), "return"]
        if expected is not None and (not expected or not set(expected) <= set(possible)):
            raise UnavailableError(
                f"{self.name}: reference() returns {', '.join(map(repr, expected)) or 'no outputs'}, "
                f"but the outputs can be {', '.join(map(repr, possible))}"
            )
        for name in self._scratch:
            may_exist = self._candidate_arguments or name in (*buffers.arguments, "return")
            if not may_exist or name in (expected or ()):
                why = "an output of reference()" if name in (expected or ()) else f"no argument of {self.name}'s"
                raise UnavailableError(f"'check.scratch' lists '{name}', which is {why}")
        outputs = list(expected or possible)
        for path in self.tolerances.by_output:
            if re.split(r"[.\[]", path)[0] not in outputs:
                raise UnavailableError(
                    f"'check.outputs' names '{path}', but the outputs are {', '.join(map(repr, outputs))}"
                )

    def for_candidate(self, inputs: Inputs, params: dict[str, Any]) -> Inputs:
        """The inputs after the harness's `candidate_arguments`, if it has one."""
        if not self._candidate_arguments or inputs.skip_reason is not None:
            return inputs
        arguments = Pristine.of(self._arguments_for(inputs.arguments.copy_of_arguments(), params))
        if expected := inputs.expected:
            buffers = Buffers(arguments)
            for name in expected.outputs.keys() - {*buffers.arguments, "return"}:
                raise UnavailableError(
                    f"{self.name}: candidate_arguments() leaves out '{name}', an output of reference()"
                )
            expected = replace(expected, may_change=expected.may_change | buffers.filled_with_one_value())
        return Inputs(arguments, expected, digest=inputs.digest, originals=inputs.arguments, params=params)

    def _arguments_for(self, arguments: Arguments, params: dict[str, Any]) -> Arguments:
        if not self._candidate_arguments:
            return arguments
        try:
            with _seeded(INPUT_SEED):
                return self._call(self._candidate_arguments, arguments, dict(params))
        except UnavailableError as error:
            if (cause := error.__cause__) is None:
                raise
            # Only this candidate fails, since other parameters may work.
            raise CandidateError(str(error), trace=trace_of(cause)) from None

    def blank_arguments(self, workload: dict[str, Any], params: dict[str, Any]) -> Arguments:
        """The arguments with every array zeroed. Untouched zeros take no memory."""
        arguments = self._arguments_for(self.make_arguments(workload, INPUT_SEED), params)
        return {
            name: zeros_like(value) if isinstance(value, np.ndarray) else value for name, value in arguments.items()
        }

    def make_arguments(self, workload: dict[str, Any], seed: int) -> Arguments:
        with _seeded(seed) as rng:
            return self._call(self._arguments, workload, rng) if self._arguments else {}

    def _call(self, function: Callable[..., Any], *arguments: Any) -> dict[str, Any]:
        where = f"{self.name}: {getattr(function, '__name__', type(function).__name__)}()"
        try:
            with usual_float_mode():
                result = function(*arguments)
        except Skip:
            raise
        except (Exception, SystemExit) as error:
            raise UnavailableError(f"{where} raised {locate(error)}") from error
        if not isinstance(result, Mapping):
            raise UnavailableError(f"{where} must return a dict by name, not {type(result).__name__}")
        return dict(result)

    def check(self, inputs: Inputs, buffers: Buffers, returned: Any) -> list[Precision]:
        """Raises WrongError. Returns the precision of each output whose type the kernel chose."""
        with usual_float_mode():
            expected = inputs.expected
            inputs.release()
            precisions = expected.compare(buffers, returned, self.tolerances) if expected else []
            inputs.release()
            if expected:
                expected.refuse_other_changes(buffers, returned, self._scratch)
            if self._check:
                originals = Buffers(inputs.originals or inputs.arguments).arguments
                inputs.release()
                self._hear(self._check, originals, {**buffers.changeable(), "return": returned})
        return precisions

    def outputs_of(self, buffers: Buffers, returned: Any) -> dict[str, Tree]:
        """The outputs, for a harness with no reference: the changed arguments and the return value."""
        outputs = {name: buffers.arguments[name] for name in buffers.changed(apart_from=self._scratch)}
        if returned is not None and "return" not in self._scratch:
            outputs["return"] = returned
        return {name: tree_of(value) for name, value in outputs.items()}

    def _hear(self, check: Callable[..., Any], arguments: Arguments, outputs: dict[str, Any]) -> None:
        if sys.flags.optimize:
            raise UnavailableError(
                f"{self.name}: PYTHONOPTIMIZE would turn off each `assert` of check(). Take it out of 'benchmark.env'."
            )
        try:
            verdict = check(arguments, outputs)
            # A generator has checked nothing yet.
            verdict = list(verdict) if isinstance(verdict, Iterator) else verdict
        except Skip:
            raise
        except Exception as error:
            summary = summarise(error) if str(error).strip() else locate(error)
            raise WrongError(summary, trace=trace_of(error)) from None
        said = [leaf.values for leaf in leaves_of(tree_of(verdict)) if not leaf.is_nothing]
        answers = [values for values in said if values.dtype == np.bool_]
        if said and not answers:
            raise UnavailableError(
                f"{self.name}: check() returns {type(verdict).__name__}, which says neither right nor wrong. "
                "Have it raise if the outputs are wrong, or return booleans."
            )
        count = sum(values.size for values in answers)
        if refusals := count - sum(map(np.count_nonzero, answers)):
            raise WrongError("check() returned False" + (f" for {refusals:,} of {count:,} values" if count > 1 else ""))


@contextlib.contextmanager
def _seeded(seed: int) -> Iterator[np.random.Generator]:
    """Seeds the global generators too, since a harness may use them and all workers need equal inputs."""
    states = random.getstate(), np.random.get_state()
    random.seed(seed)
    np.random.seed(seed)
    if manual_seed := getattr(sys.modules.get("torch"), "manual_seed", None):
        manual_seed(seed)
    try:
        yield np.random.default_rng(seed)
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])


def make_harness(setup: Setup) -> Harness:
    tolerances = Tolerances(Tolerance(setup.rtol, setup.atol), setup.output_tolerances)
    return Harness(
        Path(setup.study_dir, setup.harness) if setup.harness else None,
        tolerances,
        setup.scratch,
        setup.has_candidate_arguments,
    )
