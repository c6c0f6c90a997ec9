"""The logs that a toolchain leaves in a candidate's folder."""

import contextlib
import itertools
import os
import re
from collections.abc import Iterator
from pathlib import Path

from tuitune.model.candidate import LOG_NAMES

MAX_LOGS = 4
# A long log keeps this much of its start and of its end.
END_BYTES = 1 << 16
MAX_FOLDERS = 64
# A file's date comes from a coarser clock than ours.
CLOCK_LAG_NS = 20 * 10**6
_LOG_NAME = re.compile(r".*\.(?:log|err|stderr)|(?:.*[-_.])?(?:log|errors?|stderr)(?:[-_.].*)?\.txt|stderr")
# These hold the errors of probes that were meant to fail.
_OF_PROBES = ("CMakeFiles", "config.log", "meson-logs")


def left_logs(directory: Path, since_ns: int) -> str:
    """The text of each log written after `since_ns`, under its name, newest first."""
    dated = []
    for path in _logs_in(directory):
        with contextlib.suppress(OSError):
            if path.is_file() and (status := path.stat()).st_size and status.st_mtime_ns >= since_ns - CLOCK_LAG_NS:
                dated.append((status.st_mtime_ns, path))
    texts = []
    for _, path in sorted(dated, reverse=True)[:MAX_LOGS]:
        with contextlib.suppress(OSError):
            texts.append(f"-- {path.relative_to(directory)} --\n{_ends_of(path).decode(errors='replace').strip()}")
    return "\n".join(texts).encode(errors="replace").decode()


def _logs_in(directory: Path) -> Iterator[Path]:
    for folder, inner, names in itertools.islice(os.walk(directory), MAX_FOLDERS):
        inner[:] = [name for name in inner if name not in _OF_PROBES]
        ignored = (*_OF_PROBES, *(LOG_NAMES if folder == str(directory) else ()))
        paths = (Path(folder, name) for name in names if _LOG_NAME.fullmatch(name) and name not in ignored)
        yield from (path for path in paths if not path.is_symlink())


def _ends_of(path: Path) -> bytes:
    with path.open("rb") as file:
        head = file.read(END_BYTES)
        if (size_bytes := os.fstat(file.fileno()).st_size) > 2 * END_BYTES:
            head += "\n[… the middle is left out …]\n".encode()
            file.seek(size_bytes - END_BYTES)
        return head + file.read(END_BYTES)
