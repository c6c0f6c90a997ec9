"""A run's folder. It names nothing by an absolute path that it needs, so it can be moved or copied."""

import contextlib
import errno
import re
import shlex
import time
from collections.abc import Iterator
from pathlib import Path

import msgspec

from tuitune.model.candidate import Params, Workload
from tuitune.model.commands import Command
from tuitune.model.errors import InputError, RunError, TuituneError
from tuitune.store.files import make_lasting_folder, open_regular, sync, write_whole
from tuitune.store.inbox import Inbox
from tuitune.store.journal import check_format, first_line
from tuitune.store.locks import RunnerLock
from tuitune.store.versions import Versions
from tuitune.trees import remove_tree

JOURNAL_NAME = "events.jsonl"
COPY_FOLDER = "study"
DEFAULT_RUNS_FOLDER = Path("tuitune-runs")
_FORBIDDEN = (errno.EACCES, errno.EPERM, errno.EROFS)


class ListedPoint(msgspec.Struct, omit_defaults=True):
    """A point that `run --from` chose, and the workload that it was measured on there."""

    params: Params
    workload: Workload = {}


class RunSettings(msgspec.Struct, kw_only=True, omit_defaults=True):
    """Where the study is, and what the command line chose over it."""

    # Paths from the run's folder. A study that was built in Python has no file of its own.
    study_dir: str = ""
    study_file: str | None = None
    # These tell the study's folder from another at the same relative path, after the run is moved.
    study_path_hash: str = ""
    study_inode: tuple[int, int] | None = None
    copy_dir: str = COPY_FOLDER
    # For a study that takes its name from its folder, which the copy does not have.
    name: str = ""
    # Changes to the study's keys, each as "KEY=VALUE".
    changes: list[str] = []
    compile_jobs: int | None = None
    strategy: str | None = None
    budget: int | None = None
    # Set when `resume --budget` extends a run that had a time limit.
    ignores_time_limit: bool = False
    # From `resume --fill`: the number of configurations to measure on every workload.
    fill: int | None = None
    seed: int | None = None
    priors: list[str] = []
    points: list[ListedPoint] | None = None
    compile_only: bool = False
    # The run began with `--compile-only`, and so may be measured where there is no compiler.
    built_ahead: bool = False
    cluster: str | None = None
    # The user has said that this cluster needs no TLS.
    trusted_network: bool = False


def require_utf8(path: Path) -> None:
    """The journal and the workers' messages are UTF-8, and hold paths."""
    try:
        str(path.resolve()).encode()
    except UnicodeEncodeError:
        raise InputError(f"{path.resolve()}: this path is not UTF-8. Rename it, or set PYTHONUTF8=1.") from None


def is_run(path: Path) -> bool:
    return is_journal(path / JOURNAL_NAME)


def is_journal(path: Path) -> bool:
    try:
        with open_regular(path) as file:
            return b'"tuitune_format"' in file.read(200)
    except OSError:
        return False


class RunDirectory:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.journal = path / JOURNAL_NAME
        self.snapshot = path / "columns.npz"
        self.candidates = path / "candidates"
        self.outputs = path / "outputs"
        self.versions = Versions(path / "versions")
        self.runner_log = path / "runner.log"
        self.inbox = Inbox(path / "inbox")
        self.lock = RunnerLock(path / "runner.lock")
        self.settings = path / "run.json"

    def own_parts(self) -> list[Path]:
        files = [self.journal, self.snapshot, self.runner_log, self.settings, self.lock.path, self.lock.watch.path]
        return [*files, self.candidates, self.outputs, self.versions.folder, self.inbox.path, self.path / COPY_FOLDER]

    @classmethod
    def open(cls, path: Path) -> "RunDirectory":
        if not is_run(path):
            problem = f"it has no {JOURNAL_NAME} of tuitune's" if path.exists() else "there is no such folder"
            raise InputError(f"{path} is not a tuitune run: {problem}")
        check_format(path / JOURNAL_NAME)
        return cls(path)

    @classmethod
    def claim(cls, out: Path | None, name: str) -> "RunDirectory":
        """An empty folder for a new run, which no other process gets too."""
        require_utf8(out or Path())
        path = out or _new_folder(name)
        try:
            make_lasting_folder(path)
            if any(path.iterdir()):
                raise FileExistsError
            (path / "inbox").mkdir()
        except FileExistsError:
            advice = (
                f"Go on with it by `tuitune resume {shlex.quote(str(path))}`, or choose" if is_run(path) else "Choose"
            )
            raise InputError(f"{path} is not empty, and is never overwritten. {advice} another --out.") from None
        except OSError as error:
            raise InputError(f"cannot make the run's folder {path}: {error.strerror}") from None
        return cls(path)

    @contextlib.contextmanager
    def writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            advice = ". Copy the run to a place where you can." if error.errno in _FORBIDDEN else ""
            raise RunError(f"cannot write in {self.path}: {error.strerror}{advice}") from error

    @contextlib.contextmanager
    def emptied_on_error(self) -> Iterator[None]:
        """Empties the folder again if making the run fails, so that the next try can use it."""
        try:
            yield
        except TuituneError:
            for left in self.path.iterdir():
                remove_tree(left)
            raise

    def send(self, command: Command) -> None:
        with self.writing():
            self.inbox.put(command)

    def begin_journal(self) -> None:
        """From here on the folder is a run."""
        write_whole(self.journal, first_line(time.time()), durable=True)

    def read_settings(self) -> RunSettings:
        try:
            with open_regular(self.settings) as file:
                return msgspec.json.decode(file.read(), type=RunSettings)
        except (OSError, ValueError) as error:
            raise InputError(f"{self.settings} cannot be read: {error}") from None

    def write_settings(self, settings: RunSettings) -> None:
        with self.writing():
            write_whole(self.settings, msgspec.json.format(msgspec.json.encode(settings)), durable=True)


def attempt_folder(candidate_id: int, attempt: int) -> str:
    return f"{candidate_id}-{attempt}"


def _new_folder(name: str) -> Path:
    stem = re.sub(r"[^\w.-]+", "-", name)[:60].strip(".-") or "run"
    first = DEFAULT_RUNS_FOLDER / f"{stem}-{time.strftime('%Y%m%d-%H%M%S')}"
    path, number = first, 1
    while True:
        try:
            make_lasting_folder(path.parent)
            path.mkdir()
            sync(path.parent)
        except FileExistsError:
            if not path.parent.is_dir():
                raise InputError(f"{path.parent} is not a folder. Choose one with --out.") from None
            path = first.with_name(f"{first.name}-{(number := number + 1)}")
        except OSError as error:
            raise InputError(f"cannot make {path}: {error.strerror}. Choose a folder with --out.") from None
        else:
            return path
