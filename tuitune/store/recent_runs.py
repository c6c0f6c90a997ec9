"""The runs that the user made last, in any folder. The list is only a convenience, so nothing here fails."""

import contextlib
import os
import time
from pathlib import Path

from tuitune.store.files import open_regular
from tuitune.store.locks import POLL_S, try_lock
from tuitune.store.run_directory import DEFAULT_RUNS_FOLDER, is_run
from tuitune.xdg import state_folder

MAX_RUNS = 100
# A writer that is suspended with the lock must not hold up a run.
PATIENCE_S = 1.0
# RuntimeError is for a user who has no home folder.
_UNUSABLE = (OSError, RuntimeError)


def _file() -> Path:
    """Each path in it ends in a NUL, which no path holds. The newest is last."""
    return state_folder() / "recent-runs"


def remember(run: Path) -> None:
    with contextlib.suppress(*_UNUSABLE):
        _file().parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with os.fdopen(os.open(_file(), os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600), "a+b") as file:
            is_locked = _lock(file.fileno())
            file.seek(0)
            paths = [run.resolve()]
            if is_locked and (listed := file.read()).count(b"\0") >= 2 * MAX_RUNS:
                paths += _still_there(listed)
                file.truncate(0)
            file.write(b"".join(os.fsencode(path) + b"\0" for path in reversed(paths)))


def recent_runs() -> list[Path]:
    """The newest first, without those that are gone."""
    with contextlib.suppress(*_UNUSABLE), open_regular(_file()) as file:
        return _still_there(file.read())
    return []


def runs_from_elsewhere() -> list[Path]:
    """What a command with no path lists, if this folder has no runs of its own."""
    return [] if any(DEFAULT_RUNS_FOLDER.glob("*")) else recent_runs()


def _still_there(listed: bytes) -> list[Path]:
    paths = dict.fromkeys(Path(os.fsdecode(name)) for name in reversed(listed.split(b"\0")[:-1]))
    return [path for path in paths if path.is_absolute() and is_run(path)][:MAX_RUNS]


def _lock(fd: int) -> bool:
    until = time.monotonic() + PATIENCE_S
    # Some file systems have no locks.
    with contextlib.suppress(OSError):
        while not try_lock(fd):
            if time.monotonic() > until:
                return False
            time.sleep(POLL_S)
    return True
