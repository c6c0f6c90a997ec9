"""Whatever a job does or raises, as a message."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Mapping
from typing import Any

from tuitune.workers.child.backend import CandidateError, Skip, UnavailableError, WrongError
from tuitune.workers.child.capped import capped_text
from tuitune.workers.child.channel import Message
from tuitune.workers.child.tools import MAX_SUMMARY_CHARS
from tuitune.workers.child.user_code import summarise, trace_of

MAX_METRICS = 256
_TRACE_END_CHARS = 1 << 15


def outcome_of(work: Callable[[], Message], failed_status: str) -> Message:
    try:
        return {"status": "ok", **work()}
    except UnavailableError as error:
        return {"unavailable": str(error), "trace": trace_of(error.__cause__) if error.__cause__ else ""}
    except Skip as skip:
        return {**_failure("skipped", str(skip) or "Skipped", ""), "repeatable": True}
    except CandidateError as error:
        status = "wrong" if isinstance(error, WrongError) else error.status or failed_status
        return {**_failure(status, str(error), error.trace), "repeatable": error.repeatable}
    except BaseException as error:
        return {**_failure(failed_status, summarise(error), trace_of(error)), "unforeseen": True}


def _failure(status: str, summary: str, trace: str) -> Message:
    return {
        "status": status,
        "summary": " ".join(summary[:MAX_SUMMARY_CHARS].split("\n")),
        "trace": capped_text(trace, _TRACE_END_CHARS),
    }


def finite_numbers(values: Mapping[str, Any]) -> dict[str, float]:
    numbers = {}
    for name, value in values.items():
        with contextlib.suppress(TypeError, ValueError, OverflowError):
            if not isinstance(value, (bool, str)) and math.isfinite(number := float(value)):
                numbers[str(name)[:80]] = number
    return dict(list(numbers.items())[:MAX_METRICS])
