"""Catching a kernel that remembers its answer, by giving it other inputs."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tuitune.workers.child.backend import Arguments, Kernel, Skip, UnavailableError, WrongError
from tuitune.workers.child.channel import board
from tuitune.workers.child.measuring import input_files
from tuitune.workers.child.measuring.buffers import Buffers
from tuitune.workers.child.measuring.harness import INPUT_SEED, Harness, Inputs
from tuitune.workers.child.measuring.layout import bytes_differ
from tuitune.workers.child.measuring.loaded import Call, Loaded
from tuitune.workers.child.measuring.pristine import Pristine

SECOND_SEED = INPUT_SEED + 1
# A kernel that looks its answer up is right on any inputs, and slow only on new ones. A branch predictor learns
# inputs too, but gains far less than this, and it takes several sets in a row to rule out an interruption.
SUSPICIOUS_RATIO = 5
PROVEN_RATIO = 20
FURTHER_SEEDS = range(SECOND_SEED + 1, SECOND_SEED + 4)
_ADVICE = (
    "It was called again with what the harness gives for another seed. A kernel must work its answer out on each "
    "call, and keep nothing that it took from its arguments. If an argument never changes in real use, such as "
    "weights that are packed once, make it in the harness from a fixed seed, and not from `rng`."
)


def make_second_inputs(harness: Harness, workload: dict[str, Any], first: Inputs, path: Path | None) -> Inputs | None:
    """None if the harness gives no others. They are kept at `path`, for the next candidate."""
    first.release()
    if not (path and path.exists()):
        try:
            second = harness.make_inputs(workload, SECOND_SEED)
        except UnavailableError:
            # A harness need not be able to make a second set.
            second = Inputs(Pristine.of({}), skip_reason="it has no second set")
        if path:
            input_files.store(second, path)
    if path:
        second = Inputs.load(path)
    differs = second.skip_reason is None and _differ(first.arguments, second.arguments)
    for each in (first, second):
        each.release()
    return second if differs else None


def _differ(first: Pristine, second: Pristine) -> bool:
    return not first.differs_only_in_arrays(second) or any(map(bytes_differ, first.contents, second.contents))


def try_second_inputs(
    loaded: Loaded, second: Inputs, workload: dict[str, Any], load_again: Callable[[Arguments], Kernel], slow_s: float
) -> None:
    """Raises WrongError if the kernel, which has been right on the first inputs, is not right on these.

    `slow_s` is a slow kernel's time on repeated inputs, and otherwise 0.
    """
    same_layout = loaded.buffers.can_load(second.arguments)
    if (switched := _with_inputs(loaded, second)) is None:
        return
    loaded = switched
    try:
        new = _call_and_check(loaded)
    except WrongError as error:
        if loaded.kernel.uses_arguments:
            raise _on_other_inputs(error) from None
        _try_in_new_kernel(loaded, load_again)
        return
    if new.taken_s <= SUSPICIOUS_RATIO * slow_s:
        return
    try:
        again = _call_and_check(loaded)
    except WrongError as error:
        raise on_later_call(error) from None
    if same_layout and new.taken_s > SUSPICIOUS_RATIO * again.taken_s:
        _refuse_if_quick_only_on_repeats(loaded, workload)


def witness_second_inputs(loaded: Loaded, second: Inputs) -> None:
    """With no reference, only other candidates' outputs can show that these are wrong."""
    if loaded.kernel.uses_arguments and (switched := _with_inputs(loaded, second)):
        returned = _call(switched).returned
        switched.buffers.check_fences()
        with loaded.uncounted():
            loaded.witness.add_second(switched.buffers, returned)


def _with_inputs(loaded: Loaded, second: Inputs) -> Loaded | None:
    """None if the kernel cannot be given them."""
    loaded.inputs.release()
    if loaded.buffers.can_load(second.arguments):
        loaded.buffers.load(second.arguments)
        return dataclasses.replace(loaded, inputs=second)
    buffers = Buffers(second.arguments, reusing=loaded.buffers)
    rebound = loaded.kernel.bound_to(buffers.arguments)
    return dataclasses.replace(loaded, kernel=rebound, buffers=buffers, inputs=second) if rebound else None


def _try_in_new_kernel(loaded: Loaded, load_again: Callable[[Arguments], Kernel]) -> None:
    """Loads the kernel again, since the first may have copied its inputs to a device."""
    loaded.buffers.restore()
    with loaded.uncounted():
        kernel = load_again(loaded.buffers.arguments)
    with contextlib.closing(kernel):
        try:
            _call_and_check(dataclasses.replace(loaded, kernel=kernel))
        except WrongError as error:
            raise _on_other_inputs(error) from None


def _call(loaded: Loaded) -> Call:
    with loaded.uncounted():
        board.phase("during a call with a second set of inputs")
        loaded.restore()
        return loaded.call()


def _call_and_check(loaded: Loaded) -> Call:
    call = _call(loaded)
    with loaded.uncounted():
        loaded.check(call.returned)
    return call


def _refuse_if_quick_only_on_repeats(loaded: Loaded, workload: dict[str, Any]) -> None:
    ratios = []
    for seed in FURTHER_SEEDS:
        try:
            with loaded.uncounted():
                further = Inputs(Pristine.of(loaded.harness.make_arguments(workload, seed)))
                arguments = loaded.harness.for_candidate(further, loaded.inputs.params).arguments
        except (UnavailableError, Skip):
            return
        if not loaded.buffers.can_load(arguments):
            return
        # So that its threads and its device are as awake for the new inputs as for their repeat.
        _call(loaded)
        loaded.buffers.load(arguments)
        new_s, *repeats_s = (_call(loaded).taken_s for _ in range(3))
        ratios.append(new_s / max(min(repeats_s), 1e-9))
        if ratios[-1] < PROVEN_RATIO:
            return
    raise WrongError(
        f"Remembers its answers: new inputs take {min(ratios):,.0f} times as long as repeated ones", trace=_ADVICE
    )


def _on_other_inputs(error: WrongError) -> WrongError:
    return WrongError(f"Right on one set of inputs, but not on another: {error}", trace=f"{_ADVICE}\n\n{error.trace}")


def on_later_call(error: WrongError) -> WrongError:
    return WrongError(f"Right at first, but not on a later call: {error}", trace=error.trace)
