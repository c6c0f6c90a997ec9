"""The files that a shell command names. Without tracing, these are taken to be the files that it reads."""

from __future__ import annotations

import glob
import os
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

from tuitune.backends.command.shell_words import UNKNOWN, Word, words_of
from tuitune.workers.child.reads.stamps import NO_FILE, NO_PLAIN_FILE, Stamp, stamp_of
from tuitune.workers.child.tracing.footprint import lies_in_run

# Replaces the study folder's path while a word is split up, since that path may hold any character.
_STUDY = "\1"
_CHANGES_FOLDER = ("cd", "pushd", "-C")
_LOOKS_LIKE_A_PATH = re.compile(r"/|\w\.[A-Za-z]\w*$")
_HOLDS_WORDS = re.compile(r"[\s;|()'\"]")
_NO_FILES = ("/proc/", "/sys/", "/dev/fd/", "/dev/std")
_MAX_NESTING = 2


class NamedFiles:
    """Create this just before the command runs in `directory`, since it records the files' state at that time."""

    def __init__(self, command: str, directory: Path, study_dir: Path) -> None:
        self._study_dir = str(study_dir)
        self._folders = [str(directory)]
        # Paths to ignore. The journal is among them, since it lies just above the run's own copy of the study.
        self._passed_over = (
            f"{directory.parent}/",
            f"{directory.parent.parent}/events.jsonl/",
            f"{tempfile.gettempdir()}/",
            *_NO_FILES,
        )
        self._variables = {**os.environ, "PWD": str(directory)}
        self._search_path = os.get_exec_path()
        self._paths: set[str] = set()
        # The paths that count as inputs even if no file is there.
        self._expected: set[str] = set()
        self._outputs: set[str] = set()
        self._take(words_of(command, self._variables), 0)
        stamps = {path: _stamp_of(path) for path in sorted(self._paths - self._outputs)}
        runs: dict[str, bool] = {}
        self._before = {
            path: stamp for path, stamp in stamps.items() if not (stamp and lies_in_run(path, self._study_dir, runs))
        }

    def inputs(self) -> list[str]:
        """The command's likely inputs. A file that has appeared since the command started is not one."""
        return [
            path
            for path, stamp in self._before.items()
            if stamp or (path in self._expected and not os.path.lexists(path))
        ]

    def changed(self) -> list[str]:
        return [path for path, stamp in self._before.items() if stamp and _stamp_of(path) not in (stamp, None)]

    def redirected_to(self) -> list[str]:
        return sorted(filter(os.path.isfile, self._outputs))

    def _take(self, words: list[Word], nesting: int) -> None:
        previous = ""
        for text, is_output in words:
            word = text.replace(self._study_dir, _STUDY)
            if is_output:
                self._outputs.update(self._paths_for(word))
            elif previous in _CHANGES_FOLDER:
                self._folders += filter(os.path.isdir, list(self._paths_for(word)))
            elif word.startswith("PATH="):
                self._search_path = [*text[len("PATH=") :].split(":"), *self._search_path]
            else:
                for part in _parts_of(word):
                    self._take_path(part)
                if _HOLDS_WORDS.search(word) and nesting < _MAX_NESTING and not os.path.exists(text):
                    # A command for another shell, or a variable that holds several words.
                    self._take(words_of(word, self._variables), nesting + 1)
            previous = word

    def _take_path(self, word: str) -> None:
        for path in self._paths_for(word):
            if re.search(r"[*?[]", word) and not os.path.lexists(path):
                self._paths.update(glob.glob(path.replace(self._study_dir, glob.escape(self._study_dir))))
                continue
            self._paths.add(path)
            if path.startswith(f"{self._study_dir}/") and _LOOKS_LIKE_A_PATH.search(word):
                self._expected.add(path)
        if re.fullmatch(r"\w[\w.+-]*", word):
            places = [
                f"{folder}/{word}" for folder in self._search_path if folder.startswith("/") and UNKNOWN not in folder
            ]
            found = next(
                (index for index, place in enumerate(places) if os.access(place, os.X_OK) and os.path.isfile(place)), -1
            )
            # Include the earlier folders on PATH, since a program that is installed there would be found first.
            self._paths.update(places[: found + 1])
            self._expected.update(places[: found + 1])

    def _paths_for(self, word: str) -> Iterator[str]:
        if UNKNOWN in word or _STUDY in word[1:]:
            return
        for folder in self._folders:
            path = os.path.join(folder, word.replace(_STUDY, self._study_dir))
            if "/../" in path:
                path = os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
            if not f"{(path := os.path.normpath(path))}/".startswith(self._passed_over):
                yield path


def _parts_of(word: str) -> set[str]:
    """The parts of a word that may be paths, as in `--table=path`, `-Ipath`, `@path` and `path:path`."""
    parts = {word, word.partition("=")[2], *re.split("[=:,@]", word)}
    return {*parts, *(re.sub(rf"^-\w+(?=[/{_STUDY}])", "", part) for part in parts)} - {""}


def _stamp_of(path: str) -> Stamp | None:
    """None unless it is a plain file."""
    return None if (stamp := stamp_of(path)) in (NO_FILE, NO_PLAIN_FILE) else stamp
