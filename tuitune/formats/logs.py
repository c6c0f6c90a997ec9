"""The files that a row names, and the cause of its failure as its logs give it."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path

from tuitune.formats.files import end_of
from tuitune.formats.values import MAX_SUMMARY_CHARS, failure
from tuitune.model.candidate import Failure

LOG_END_BYTES = 1 << 14
MAX_LOGS = 8
MAX_FOLDER_ENTRIES = 200
# A script often runs in a folder above its table, and names files from there.
MAX_FOLDERS_UP = 3
# Only these are read. A table may come from anyone, and what is read goes into exports.
_LOG_NAME = re.compile(r"[^.].*\.(?:log|txt|err|out|stderr|stdout)|(?:[^.].*[._-])?(?:log|stderr|stdout|err)", re.I)
# The first that any line matches gives the cause.
_CAUSES = tuple(
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"\b(?:error|fatal)\b ?(?:[A-Z]?\d+)?[:\]]|\w(?:Error|Exception):|\bassertion\b.*\bfailed",
        r"segmentation fault|\bsig[a-z]{3,4}\b.*\b(?:signal|killed)|out of memory|illegal"
        r"|mismatch|timed out|\bkilled\b",
        r"(?<!\b0 )(?<!\bno )(?<![-\w])(?:errors?|fail(?:ed|ure)?|abort(?:ed)?|incorrect|wrong|cannot)\b",
    )
)


def base_of(names: list[str], folder: Path) -> Path:
    """The folder in which these names are files: that of their table, or one above it."""
    folder = folder.absolute()
    bases = (folder, *folder.parents[:MAX_FOLDERS_UP])
    return next((base for base in bases if any(os.path.exists(base / name) for name in names)), folder)  # noqa: PTH110


def logs_among(paths: Iterable[Path]) -> list[Path]:
    """A folder stands for the logs in it."""
    logs = []
    for path in paths:
        with suppress(OSError, ValueError):
            files = sorted(islice(path.iterdir(), MAX_FOLDER_ENTRIES)) if path.is_dir() else [path]
            logs += [file for file in files if _LOG_NAME.fullmatch(file.resolve().name)]
    return logs[:MAX_LOGS]


def with_logs(said: Failure, logs: Iterable[Path], *, has_reason: bool) -> Failure:
    """The log that names a cause is the trace. That cause is the summary, unless the row `has_reason` of its own."""
    texts = [text for log in logs if (text := end_of(log, LOG_END_BYTES).strip()) and "\0" not in text]
    if not texts:
        return said
    found = (
        (text, line) for cause in _CAUSES for text in texts for line in text.splitlines() if cause.search(line[:500])
    )
    text, line = next(found, (texts[-1], ""))
    if (start := text.rfind("Traceback (most recent call last)")) >= 0 and line in text[start:]:
        line = failure(said.stage, text[start:]).summary
    summary = said.summary if has_reason or not line else line.strip()[:MAX_SUMMARY_CHARS]
    return Failure(said.stage, summary, "\n\n".join(filter(None, [said.trace, text])))
