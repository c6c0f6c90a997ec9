"""Checking each call of one job, and telling the runner what only other candidates can judge."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from tuitune.workers.child.backend import WrongError
from tuitune.workers.child.checking.compare import compare_unnamed
from tuitune.workers.child.checking.float_mode import unusual_float_mode, usual_float_mode
from tuitune.workers.child.checking.stored_outputs import decode_outputs, digest_of, encode_outputs
from tuitune.workers.child.measuring.buffers import Buffers
from tuitune.workers.child.measuring.harness import Harness, Inputs
from tuitune.workers.child.messages import Done, Order, Precision, Unjudged

_NOTHING = encode_outputs([{}])


class Witness:
    def __init__(self, harness: Harness, compares: bool) -> None:
        """`compares` is whether outputs that the harness does not check are compared with each other."""
        self._harness = harness
        self._compares = compares and not harness.checks
        self._precisions: list[Precision] = []
        self._first: bytes | None = None

    @property
    def can_object(self) -> bool:
        """Whether the next call could be found wrong."""
        return self._harness.checks or (self._compares and self._first != _NOTHING)

    def check(self, inputs: Inputs, buffers: Buffers, returned: Any) -> None:
        """Raises WrongError. With no reference, the first call's outputs stand in for one."""
        if self._harness.checks:
            precisions = self._harness.check(inputs, buffers, returned)
            self._precisions = self._precisions or precisions
        elif self._compares:
            with usual_float_mode():
                self._compare(encode_outputs([self._harness.outputs_of(buffers, returned)]))

    @property
    def has_outputs_to_compare(self) -> bool:
        return self._first not in (None, _NOTHING)

    def add_second(self, buffers: Buffers, returned: Any) -> None:
        """Adds the outputs for a second set of inputs, which exposes a kernel that caches its answer."""
        assert self._first is not None
        with usual_float_mode():
            self._first = encode_outputs([*decode_outputs(self._first), self._harness.outputs_of(buffers, returned)])

    def testify(self, done: Done, inputs: Inputs, order: Order) -> Done:
        if mode := unusual_float_mode():
            done = done._replace(warning=f"It leaves the processor in a mode that {mode}, for all code that follows.")
        if self._first is None or done.checked:
            return done._replace(unjudged=Unjudged(precisions=self._precisions) if self._precisions else None)
        if self._first == _NOTHING:
            return done._replace(unjudged=Unjudged())
        digest = digest_of([repr((inputs.digest, self._harness.tolerances)).encode(), self._first])
        if order.outputs:
            path = Path(order.outputs)
            path.unlink(missing_ok=True) if digest in order.known_outputs else path.write_bytes(self._first)
        return done._replace(unjudged=Unjudged(digest, inputs.digest))

    def _compare(self, outputs: bytes) -> None:
        if self._first is None:
            self._first = outputs
        elif outputs != self._first:
            try:
                compare_unnamed(decode_outputs(outputs), decode_outputs(self._first), self._harness.tolerances)
            except WrongError as error:
                advice = (
                    "With no reference, it was held against its first call. If its outputs may vary, define check()"
                )
                raise WrongError(f"{error}. {advice}", trace=error.trace) from None
