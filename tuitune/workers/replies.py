"""How a request to a worker ended, and the result that this makes."""

import dataclasses
import re
import signal
import typing
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import msgspec

from tuitune.model.candidate import Status
from tuitune.model.causes import MAX_SUMMARY_CHARS, as_shown, first_error, last_words
from tuitune.model.crash import Caught, Crash
from tuitune.model.events import NO_OUTPUTS, Outputs, Precision
from tuitune.model.samples import incredible_time_s
from tuitune.workers import python_stacks
from tuitune.workers.child.capped import capped_text
from tuitune.workers.child.messages import (
    Aftermath,
    Crashed,
    Declared,
    Died,
    Done,
    Failed,
    Fault,
    FileUse,
    FromWorker,
    Note,
    Outcome,
    Ready,
    Unavailable,
    Unjudged,
)
from tuitune.workers.child.tools import describe_exit
from tuitune.workers.jobs import Limit, Result

# The journal keeps this much of a trace's start and of its end. The candidate's log keeps more.
TRACE_END_CHARS = 1 << 13
# Two messages that begin alike for so long are taken to be one.
_ALIKE_CHARS = 60
# C's library puts the program's name before a failed assertion, and here that is Python's.
_PROGRAM_NAME = re.compile(r"^\S+: (?=.+:\d+: .*Assertion)")
_MESSAGES = {kind.__name__: kind for kind in typing.get_args(FromWorker)}
_NOTES = {kind.__name__: kind for kind in typing.get_args(Note)}
_STATUS_OF_FAULT = {Fault.SKIPPED: Status.SKIPPED, Fault.WRONG: Status.WRONG}


@dataclass(frozen=True)
class TimedOut:
    after_s: float


@dataclass(frozen=True)
class OverMemory:
    limit_mb: float


@dataclass(frozen=True)
class Garbled:
    """The runner received something that is no message, because a kernel wrote to the channel."""


Answer: TypeAlias = Ready | Outcome | Died | TimedOut | OverMemory | Garbled


@dataclass
class Reply:
    answer: Answer
    aftermath: Aftermath
    declared: Declared
    file_uses: list[FileUse]
    output: str
    phase: str
    has_junk: bool
    commands: list[str]
    # As `Result.disturbed`.
    disturbed: bool = False
    caught: Caught | None = None


def checked_message(line: bytes | bytearray) -> FromWorker | Garbled:
    message: FromWorker | Garbled = _checked(line, _MESSAGES)
    return Garbled() if isinstance(message, Failed) and message.status not in ("", *Status) else message


def checked_note(line: bytes) -> Note | Garbled:
    note: Note | Garbled = _checked(line, _NOTES)
    return note


def _checked(line: bytes | bytearray, kinds: dict[str, type]) -> Any:
    try:
        name, fields = msgspec.json.decode(line, type=tuple[str, msgspec.Raw])
        return msgspec.json.decode(fields, type=kinds[name])
    except (msgspec.DecodeError, UnicodeDecodeError, KeyError, RecursionError):
        return Garbled()


def result_of(reply: Reply, failed_status: Status, read_logs: Callable[[], str] = str) -> Result:
    """`failed_status` is the lane's status for a failure. `read_logs` returns the logs in the job's folder."""
    answer = reply.answer
    logs = "" if isinstance(answer, Done) else read_logs()
    if isinstance(answer, Done) and (time_s := incredible_time_s(answer.samples_s)) is not None:
        result = Result(status=failed_status, summary=f"Reported a time of {time_s:.3g} s, which no call can take")
    elif isinstance(answer, Done):
        result = Result(
            status=Status.OK,
            metrics=dict(answer.metrics),
            launch=answer.launch,
            samples_s=list(answer.samples_s),
            checked=answer.checked,
            reported_time=answer.reported_time,
            outputs=None if answer.unjudged is None else _outputs_of(answer.unjudged),
            summary=answer.warning,
            can_profile=answer.can_profile,
            too_short=answer.too_short,
            shortened=answer.shortened,
            needs_cores=answer.needs_cores,
            located=answer.located,
            profile=answer.profile,
            variables=dict(answer.variables),
        )
    elif isinstance(answer, Failed):
        result = Result(
            status=_STATUS_OF_FAULT.get(answer.fault) or Status(answer.status or failed_status),
            summary=_summary_of(answer, reply.output, logs),
            trace=answer.trace,
            repeatable=answer.repeatable,
            signal=answer.signal,
            reported_time=answer.reported_time,
            unforeseen=answer.fault is Fault.UNFORESEEN,
        )
    elif isinstance(answer, Unavailable):
        result = Result(status=failed_status, summary=answer.reason, trace=answer.trace)
    else:
        reply = dataclasses.replace(reply, output=python_stacks.tidied(reply.output))
        result = _result_of_death(reply, failed_status)
    result.commands = reply.commands
    if result.status is not Status.OK:
        result.failed_on_junk = reply.has_junk
        result.disturbed = reply.disturbed and result.status is not Status.SKIPPED and not result.limit
        result.repeatable &= not result.disturbed
        # Whatever is cut from the middle, the cause stays.
        parts = (reply.output, result.trace, logs)
        output, own, logs = (capped_text(as_shown(part).strip("\n"), TRACE_END_CHARS // 2) for part in parts)
        said = any(result.summary.partition(" (at ")[0][:_ALIKE_CHARS] in part for part in (output, own, logs))
        result.trace = "\n".join(filter(str.strip, [output, "" if said else result.summary, own, logs]))
        if result.crash:
            result.take_crash(result.crash._replace(output="\n".join(filter(None, [output, logs]))))
    return result


def _summary_of(failed: Failed, output: str, logs: str) -> str:
    """A tool's last line, or an exception, may only repeat a failure whose cause is in the output or a log."""
    summary, cause = failed.summary, ""
    if failed.is_quoted:
        cause = first_error(summary, logs)[:MAX_SUMMARY_CHARS]
    elif failed.fault is Fault.UNFORESEEN:
        cause = first_error(failed.trace, output, logs)[:MAX_SUMMARY_CHARS]
    if cause.startswith(summary):
        summary = cause
    elif cause and summary[:_ALIKE_CHARS] not in cause and cause not in summary:
        return cause
    return f"{summary} (at {failed.place})" if failed.place else summary


def _outputs_of(unjudged: Unjudged) -> Outputs:
    if unjudged.precisions:
        return Outputs(precisions=tuple(Precision(*each) for each in unjudged.precisions))
    return Outputs(unjudged.digest or NO_OUTPUTS, unjudged.inputs)


def _result_of_death(reply: Reply, failed_status: Status) -> Result:
    result = Result(status=failed_status)
    match reply.answer:
        case TimedOut(after_s):
            result.status, result.limit, cause = Status.TIMEOUT, Limit.TIME, f"Timed out after {after_s:g} s"
        case OverMemory(limit_mb):
            result.limit, cause = Limit.MEMORY, f"Used more memory than the limit of {limit_mb:g} MB (memory_mb)"
        case Crashed(int(exit_status)) | Died(int(exit_status)):
            result.unforeseen, result.signal, cause = True, max(-exit_status, 0), describe_exit(exit_status)
        case Died():
            # A keeper ignores the other signals that end a process, so this was SIGKILL.
            result.signal, cause = int(signal.SIGKILL), "Killed its worker"
        case _:
            cause = "Wrote to a descriptor that is not its own"
    said = ""
    if result.unforeseen:
        said = _PROGRAM_NAME.sub("", last_words(reply.output.partition("Fatal Python error")[0]))
        cause += f" at {place}" if (place := python_stacks.crashed_at(reply.output)) else ""
    crash = Crash(cause, reply.phase, said, "", reply.caught or Caught(), is_hang=result.limit is Limit.TIME)
    result.summary = result.trace = crash.summary()
    result.crash = crash if reply.caught and (result.unforeseen or crash.is_hang) else None
    return result
