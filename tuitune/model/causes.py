"""Finding the line that names a failure's cause in what a tool printed. It also runs in workers."""

from __future__ import annotations

import enum
import re
from collections.abc import Iterator

MAX_SUMMARY_CHARS = 300
_MAX_LINE_CHARS = 4 * MAX_SUMMARY_CHARS
_END_LINES = 500


class _Weight(enum.IntEnum):
    """How likely a line is to name the cause, from the most likely to the least."""

    # A program's fatal error, or a compiler's or linker's diagnostic.
    DIAGNOSTIC = enum.auto()
    EXCEPTION = enum.auto()
    LABELLED = enum.auto()
    LOGGED = enum.auto()
    WORDED = enum.auto()


ESCAPE_SEQUENCE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\(B)")
# A progress bar ends with no line break, so the next message follows it on the same line.
_PROGRESS = re.compile(r"^.{0,80}?\d ?%(?:\|.*?\| *\S+ \[[^\]]*\]| done| complete|\]|\.*) *")
_LEVELS = "TRACE|DEBUG|INFO|NOTICE|WARN|WARNING|ERROR|FATAL|CRITICAL"
# A log line's prefix: the time, the level and the logger's name, in the common formats and in glog's.
_LOGGER = re.compile(
    rf"\[?\d\d[\d:.,/T Z+-]{{4,40}}(?:(?!error).){{0,40}}?\b({_LEVELS})\b(?: *\])?"
    r"(?: +\d+(?= +\[))?(?: *\[[^\]]{0,80}\])*(?: *[:|-](?= |$))?"
    rf"|({_LEVELS}):[\w.]+:(?!\d)|([IWEF])\d{{4}} [\d:.]+ +\d+ \S+\]"
)
# Lines to ignore, such as quoted source, warnings and echoed commands. They can contain any word.
_ASIDE = re.compile(
    r"\d* *\||(?:(?!error:).)*?\b(?:[Ww]arning|WARNING|note|NOTE|remark)(?: #?[\w-]+)? ?:|\+ |-- |\[\d+/\d+\] |#\d+ +0x"
    r"|In file included from |(?:\S*[/-])?(?:cc|gcc|g\+\+|c\+\+|clang|clang\+\+|nvcc|echo)(?:-\d+)? (?!error)"
)
# Lines that only report that an earlier step failed, such as make's.
_RELAY = re.compile(
    r"g?make(?:\[\d+\])?: (?:\*\*\* (?:\[.*\] Error|Waiting|Deleting)|Target .* not remade|(?:Enter|Leav)ing dir)"
    r"|ninja: (?:build stopped|Entering)|FAILED: |collect2: error: ld returned|\S+: error: \w+ command failed"
    r"|\S+: (?:all|some) warnings being treated|.*: final link failed|.*: [Ii]n (?:member )?function .*:$"
    r"|(?:subprocess\.)?CalledProcessError\b|.*\b(?:non-?zero exit|(?:failed with|returned) (?:exit|return|status))"
    r"[^:]*$|Traceback \(most|During handling of the above|The above exception|error: (?:aborting|could not compile)"
    r"|Fatal Python error|Extension modules:|(?:Current t|T)hread 0x|\S*Sanitizer:DEADLY|==\d+==ABORTING"
    r"|(?:.* )?Aborted(?: \(core dumped\))?$"
)
# A line made only of these words says nothing: a banner, a count of errors, or a pointer to a log.
_EMPTY_WORD = re.compile(
    r"an?|the|errors?|fatal|internal|compil(?:er?|ation|ing)|build|command|fail(?:ed|ure)?|has|have|was|were|occurred"
    r"|generated|detected|terminated|abort(?:ed|ing)|exit(?:ed|ing)?|status|code|with|and|warnings?|see|above|below"
    r"|log|details|for|in|more|message|runtimeerror|exception|assertionerror|.*\.(?:log|txt|err)",
    re.IGNORECASE,
)
_WORD = re.compile(r"[^\W\d_][\w./-]*(?<!\.)")
_AFTER_LEVEL = re.compile(r".{0,80}?\b(?:ERROR|FATAL|CRITICAL|error:)(?:\W*\[[^\]]*\])?(.*)")
_DIAGNOSTIC = re.compile(
    r"undefined reference|[Uu]ndefined symbol|multiple definition|^(?:\S*[/-])?ld(?:\.\w+)?: "
    r"|[:(]\d+\)? ?: (?:fatal |internal compiler |catastrophic )?[Ee]rror\b|^CMake Error|\bpanicked at "
    r"|\bAssertion\b.* failed|\bAssertion failed: |^terminate called |\bterminating (?:with|due to) uncaught"
    r"|^SUMMARY: (?!Undefined)\w+Sanitizer: |^(?:free|malloc|realloc|munmap_chunk)\(\): |^(?:double free|corrupted )"
    r"|^\*\*\* .* detected \*\*\*"
)
_EXCEPTION = re.compile(r"[\w.]+(?::|$)")
_LABELLED = re.compile(r"(?:^|[\s:])(?:fatal )?(?:error|fatal)\b[^\s:]* ?(?:#?[\w-]+)? *:|^\S+: \*\*\* ", re.IGNORECASE)
_WORDED = re.compile(
    r"(?<![-/.])\b(?:error|fatal|panic|assertion|exception|fault|not found|no such|denied|cannot|failed|invalid)\b",
    re.IGNORECASE,
)
# A line that reports a number, such as "max error: 0.01", and so is not an error message.
_FIGURE = re.compile(r".*\w (?:error|failed)s? *[:=] *[\d.e+-]+%?$", re.IGNORECASE)


def as_shown(output: str) -> str:
    """Returns the output as a terminal would show it: without colour codes, and with a redrawn line's last state."""
    lines = ESCAPE_SEQUENCE.sub("", output).split("\n")
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in lines)


def cause_in(*outputs: str) -> str:
    """The line to show for a tool that failed. It is empty only if the tool printed nothing."""
    said = (line for output in outputs for line, _ in reversed(list(_messages(output))))
    return first_error(*outputs) or next(said, "") or next(filter(None, map(last_line, outputs)), "")


def first_error(*outputs: str) -> str:
    """Returns the line that most likely names the cause, or "".

    Earlier outputs win, unless a later has a diagnostic.
    """
    found = [best for best in map(_most_telling, outputs) if best]
    return next((line for weight, line in found if weight is _Weight.DIAGNOSTIC), found[0][1] if found else "")


def last_words(output: str) -> str:
    """Returns the message that a program died with, such as a failed assertion.

    Errors that it survived do not count.
    """
    weight, line = _most_telling(output) or (None, "")
    if weight is _Weight.DIAGNOSTIC:
        return line
    weight, line = _most_telling(last_line(output)) or (None, "")
    return line if weight else ""


def last_line(output: str) -> str:
    return as_shown(output.strip().rpartition("\n")[2])[:_MAX_LINE_CHARS].strip()


def _most_telling(output: str) -> tuple[_Weight, str] | None:
    messages = list(_messages(output))
    # The last exception counts, since the earlier ones were caught. For other kinds of line, the first counts.
    ranked = [(weight, -at if weight is _Weight.EXCEPTION else at) for at, (_, weight) in enumerate(messages) if weight]
    if not ranked:
        return None
    weight, at = min(ranked)
    line, following = messages[abs(at)][0], "".join(text for text, _ in messages[abs(at) + 1 :][:1])
    return weight, f"{line} {following}".strip() if line.endswith(":") or following.startswith("what():") else line


def _worth_reading(lines: list[str]) -> list[str]:
    """Shortens a long output to its two ends, plus the first lines in between that mention an error."""
    if len(lines) <= 2 * _END_LINES:
        return lines
    middle = [line for line in lines[_END_LINES:-_END_LINES] if "rror" in line or "ndefined" in line]
    return [*lines[:_END_LINES], *middle[:_END_LINES], *lines[-_END_LINES:]]


def _messages(output: str) -> Iterator[tuple[str, _Weight | None]]:
    """Yields each meaningful line, without a logger's prefix, and its weight."""
    in_traceback, assertion = False, ""
    for written in _worth_reading(ESCAPE_SEQUENCE.sub("", output).split("\n")):
        *redrawn, last = written.rstrip("\r").rsplit("\r", 1)
        line = (_PROGRESS.sub("", last) if redrawn else last)[:_MAX_LINE_CHARS]
        level = ""
        if logger := _LOGGER.match(line):
            level, line = "".join(filter(None, logger.groups())), line[logger.end() :].removeprefix(" ")
        if in_traceback and line.startswith(" "):
            # The source of the last frame, which may have a line of carets under it.
            assertion = line.strip() if line.lstrip().startswith("assert ") else assertion * (not _WORD.search(line))
            continue
        if in_traceback and assertion and line == "AssertionError":
            line = f"{line}: {assertion}"
        is_exception = in_traceback and bool(_EXCEPTION.match(line))
        in_traceback, line = line.endswith("Traceback (most recent call last):"), line.strip()
        if not (_is_empty(line) or _RELAY.match(line) or (_ASIDE.match(line) and not is_exception)):
            yield line, _Weight.EXCEPTION if is_exception else _weight_of(line, level)


def _is_empty(line: str) -> bool:
    labelled = _AFTER_LEVEL.match(line)
    message = labelled[1] if labelled and not _DIAGNOSTIC.search(line) else line
    return all(_EMPTY_WORD.fullmatch(word[0]) for word in _WORD.finditer(message))


def _weight_of(line: str, level: str) -> _Weight | None:
    if _DIAGNOSTIC.search(line):
        return _Weight.DIAGNOSTIC
    if (level and level[0] not in "EFC") or _FIGURE.match(line):
        return None
    if _LABELLED.search(line):
        return _Weight.LABELLED
    return _Weight.LOGGED if level else _Weight.WORDED if _WORDED.search(line) else None
