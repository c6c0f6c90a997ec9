"""The files that a row names, and the cause of its failure as its logs give it."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path

from tuitune.formats.files import end_of
from tuitune.formats.values import MAX_SUMMARY_CHARS
from tuitune.model.candidate import Failure
from tuitune.model.causes import as_shown, cause_in, first_error, last_words

LOG_END_BYTES = 1 << 14
MAX_LOGS = 8
MAX_FOLDER_ENTRIES = 200
# A script often runs in a folder above its table, and names files from there.
MAX_FOLDERS_UP = 3
# Only these are read. A table may come from anyone, and what is read goes into exports.
_LOG_NAME = re.compile(r"[^.].*\.(?:log|txt|err|out|stderr|stdout)|(?:[^.].*[._-])?(?:log|stderr|stdout|err)", re.I)
_PRIVATE_NAME = re.compile(r"(?:^|[._-])(?:(?:print)?env|environ\w*|secrets?|passw\w*|credentials?)[._-]", re.I)


def base_of(names: list[str], folder: Path) -> Path:
    """The folder in which these names are files: that of their table, or one above it."""
    folder = folder.absolute()
    bases = (folder, *folder.parents[:MAX_FOLDERS_UP])
    return max(bases, key=lambda base: sum(os.path.exists(base / name) for name in names))  # noqa: PTH110


def is_log_name(name: str) -> bool:
    return bool(_LOG_NAME.fullmatch(name)) and not _PRIVATE_NAME.search(name)


def _is_a_program_s_stderr(name: str) -> bool:
    return bool(re.search(r"(?:^|[._-])(?:std)?err\b", name)) and not re.search("compil|build|cc|make", name)


def logs_among(paths: Iterable[Path]) -> list[Path]:
    """A folder stands for the logs in it."""
    logs = []
    for path in paths:
        with suppress(OSError, ValueError):
            files = sorted(islice(path.iterdir(), MAX_FOLDER_ENTRIES)) if path.is_dir() else [path]
            logs += [file for file in files if is_log_name(file.resolve().name)]
    return logs[:MAX_LOGS]


def with_logs(said: Failure, logs: Iterable[Path], *, has_reason: bool) -> Failure:
    """The log that names a cause is the trace. That cause is the summary, unless the row `has_reason` of its own
    and the log has no diagnostic, which would tell more."""
    ends = {log: as_shown(text) for log in logs if (text := end_of(log, LOG_END_BYTES).strip()) and "\0" not in text}
    if not (texts := list(ends.values())):
        return said
    cause = first_error(*texts)
    text = next((text for text in texts if cause and first_error(text) == cause), texts[-1])
    # What a program last wrote to stderr tells more than its exit code, whatever the words.
    if not cause and (complaints := [end for log, end in ends.items() if _is_a_program_s_stderr(log.name)]):
        cause, text = cause_in(complaints[-1]), complaints[-1]
    if has_reason and not (cause and cause == last_words(text) and not last_words(said.trace or said.summary)):
        cause = ""
    own = said.trace or said.summary * bool(cause and has_reason)
    return Failure(said.stage, cause[:MAX_SUMMARY_CHARS] or said.summary, "\n\n".join(filter(None, [own, text])))
