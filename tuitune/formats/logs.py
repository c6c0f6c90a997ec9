"""Finds the log files that a row names, and reads the cause of its failure from them."""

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
# Only files with a log's name are read, because a table may come from anyone and a log's text goes into exports.
_LOG_NAME = re.compile(r"[^.].*\.(?:log|txt|err|out|stderr|stdout)|(?:[^.].*[._-])?(?:log|stderr|stdout|err)", re.I)
_PRIVATE_NAME = re.compile(r"(?:^|[._-])(?:(?:print)?env|environ\w*|secrets?|passw\w*|credentials?)[._-]", re.I)


def base_of(names: list[str], folder: Path) -> Path:
    """Returns the folder that `names` are relative to: `folder` or one above it, whichever has most of them."""
    folder = folder.absolute()
    bases = (folder, *folder.parents[:MAX_FOLDERS_UP])
    return max(bases, key=lambda base: sum(os.path.exists(base / name) for name in names))  # noqa: PTH110


def is_log_name(name: str) -> bool:
    return bool(_LOG_NAME.fullmatch(name)) and not _PRIVATE_NAME.search(name)


def _is_program_stderr(name: str) -> bool:
    return bool(re.search(r"(?:^|[._-])(?:std)?err\b", name)) and not re.search("compil|build|cc|make", name)


def logs_among(paths: Iterable[Path]) -> list[Path]:
    """Returns the logs among `paths`, and those inside any of them that are folders."""
    logs = []
    for path in paths:
        with suppress(OSError, ValueError):
            files = sorted(islice(path.iterdir(), MAX_FOLDER_ENTRIES)) if path.is_dir() else [path]
            logs += [file for file in files if is_log_name(file.resolve().name)]
    return logs[:MAX_LOGS]


def with_logs(said: Failure, logs: Iterable[Path], *, has_reason: bool) -> Failure:
    """Adds a failure's logs to it.

    The log that names a cause is appended to the trace, and that cause becomes the summary. If the row `has_reason` of
    its own, it keeps that summary, unless the log has a diagnostic that says more.
    """
    ends = {log: as_shown(text) for log in logs if (text := end_of(log, LOG_END_BYTES).strip()) and "\0" not in text}
    if not (texts := list(ends.values())):
        return said
    cause = first_error(*texts)
    text = next((text for text in texts if cause and first_error(text) == cause), texts[-1])
    # Failing that, a program's last output on stderr is more useful than its exit code.
    if not cause and (complaints := [end for log, end in ends.items() if _is_program_stderr(log.name)]):
        cause, text = cause_in(complaints[-1]), complaints[-1]
    if has_reason and not (cause and cause == last_words(text) and not last_words(said.trace or said.summary)):
        cause = ""
    own = said.trace or said.summary * bool(cause and has_reason)
    return Failure(said.stage, cause[:MAX_SUMMARY_CHARS] or said.summary, "\n\n".join(filter(None, [own, text])))
