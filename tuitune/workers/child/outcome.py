"""Whatever a job does or raises, as a message."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from tuitune.model.causes import MAX_SUMMARY_CHARS
from tuitune.workers.child.backend import CandidateError, Skip, UnavailableError, WrongError
from tuitune.workers.child.capped import capped_text
from tuitune.workers.child.messages import Done, Failed, Fault, Ready, Unavailable
from tuitune.workers.child.user_code import place_of, summarise, trace_of

MAX_METRICS = 256
_TRACE_END_CHARS = 1 << 15

Success = TypeVar("Success", Done, Ready)


def outcome_of(work: Callable[[], Success]) -> Success | Failed | Unavailable:
    try:
        return work()
    except UnavailableError as error:
        return Unavailable(str(error), trace_of(error.__cause__) if error.__cause__ else "")
    except Skip as skip:
        return _failure(Fault.SKIPPED, str(skip) or "Skipped", "")._replace(repeatable=True)
    except CandidateError as error:
        failed = _failure(Fault.WRONG if isinstance(error, WrongError) else Fault.FORESEEN, str(error), error.trace)
        failed = failed._replace(reported_time=error.reported_time, is_quoted=error.is_quoted)
        return failed._replace(repeatable=bool(error.repeatable), status=error.status, signal=error.signal)
    except BaseException as error:
        return _failure(Fault.UNFORESEEN, summarise(error), trace_of(error))._replace(place=place_of(error))


def _failure(fault: Fault, summary: str, trace: str) -> Failed:
    return Failed(fault, " ".join(summary[:MAX_SUMMARY_CHARS].split("\n")), capped_text(trace, _TRACE_END_CHARS))


def finite_numbers(values: Mapping[str, Any]) -> dict[str, float]:
    numbers = {}
    for name, value in values.items():
        with contextlib.suppress(TypeError, ValueError, OverflowError):
            if not isinstance(value, (bool, str)) and math.isfinite(number := float(value)):
                numbers[str(name)[:80]] = number
    return dict(list(numbers.items())[:MAX_METRICS])
