"""The run's copy of its study. It is updated from the originals, and no earlier content is lost."""

import contextlib
import os
import stat
import threading
from collections.abc import Iterable
from pathlib import Path

import msgspec

from tuitune.model.errors import StudyError
from tuitune.store.files import PRIVATE_FILE, close_folder_to, write_whole
from tuitune.store.hashing import hash_source
from tuitune.store.run_directory import COPY_FOLDER, RunDirectory, RunSettings
from tuitune.store.versions import copy_file, mode_for_copy
from tuitune.study.document import STUDY_FILE_NAME, as_document, as_text, load_study
from tuitune.study.plan import Plan

# A reload copies in a thread, while a job that has ended may add a file.
_copying = threading.Lock()


class StudyCopy:
    def __init__(self, run: RunDirectory, settings: RunSettings) -> None:
        self._run = run
        self._settings = settings
        self._versions = run.versions
        self._index_path = run.versions.folder / ".copied.json"

    def holds(self, plan: Plan) -> bool:
        """Whether the plan was loaded from the copy."""
        return plan.directory.resolve().is_relative_to(self._run.path.resolve() / COPY_FOLDER)

    def is_of(self, folder: Path, study_file: Path | None) -> bool:
        """Whether every file there is as it was when it was last copied."""
        index = self._read_index()
        places = {name: study_file if name == STUDY_FILE_NAME else folder / name for name in index}
        return bool(index) and all(
            _have_same_content(place, self._versions.folder / index[name]) for name, place in places.items() if place
        )

    def has_other_keys_than(self, study_file: Path) -> bool:
        """False if the user has edited the copy, which then no longer follows the original."""
        copy = self._run.path / self._settings.copy_dir / STUDY_FILE_NAME
        is_same = _have_same_content(study_file, copy)
        # Some keys may be in a CSV file.
        if is_same and self.is_of(study_file.parent, study_file):
            return False
        version = self._read_index().get(STUDY_FILE_NAME)
        if version and not _have_same_content(copy, self._versions.folder / version):
            return False
        try:
            now, copied = (as_text(load_study(each, self._settings.changes)) for each in (study_file, copy))
            return now != copied
        except StudyError:
            return not is_same

    def update(self, plan: Plan, names: Iterable[str]) -> list[str]:
        """Like `add`, with study.toml too."""
        # A study that was built in Python has no file but its copy.
        source = Path(plan.study.file or self._run.path / self._settings.copy_dir / STUDY_FILE_NAME)
        values = [*plan.study.compile.env.values(), *plan.study.benchmark.env.values()]
        if plan.study.file or source.exists():
            text, mode = source.read_bytes(), mode_for_copy(source)
        else:
            text, mode = msgspec.toml.encode(as_document(plan.written)), self._run.path.stat().st_mode & 0o644
        version = self._versions.keep_study(text, PRIVATE_FILE if values else mode)
        # Text in `env` may be an API key, which any tool could print into a log.
        if any(isinstance(value, str) for value in values):
            self._close_run_as(PRIVATE_FILE)
            # The settings hold the values from `--set`, which must stay private if the user opens the folder again.
            if any("env" in change for change in self._settings.changes) and self._run.settings.exists():
                self._run.settings.chmod(PRIVATE_FILE)
        elif plan.study.file:
            self._close_run_as(mode)
        return self._follow(plan, self._keep(plan, [*names, *plan.study.csv_files]) | {STUDY_FILE_NAME: version})

    def add(self, plan: Plan, names: Iterable[str]) -> list[str]:
        """Copies these files in. Returns those whose copy the user has edited, which are left alone."""
        return self._follow(plan, self._keep(plan, names))

    def _keep(self, plan: Plan, names: Iterable[str]) -> dict[str, Path]:
        # A file named by an absolute path is looked for there, wherever the study is.
        relative = [name for name in names if not Path(name).is_absolute() and name != STUDY_FILE_NAME]
        kept = {name: version for name in relative if (version := self._versions.keep(name, plan.directory / name))}
        for name in kept:
            with contextlib.suppress(FileNotFoundError):
                self._close_run_as((plan.directory / name).stat().st_mode)
        return kept

    def _close_run_as(self, file_mode: int) -> None:
        """Closes the run to those who cannot read a file of this mode, since the logs quote the sources."""
        group = 0 if file_mode & stat.S_IRGRP else stat.S_IRWXG
        close_folder_to(self._run.path, group | (0 if file_mode & stat.S_IROTH else stat.S_IRWXO))

    def _follow(self, plan: Plan, versions: dict[str, Path]) -> list[str]:
        if not versions or self.holds(plan):
            return []
        with _copying:
            return self._copy_in(plan, versions)

    def _copy_in(self, plan: Plan, versions: dict[str, Path]) -> list[str]:
        before = self._read_index()
        index, edited = dict(before), []
        folder = self._run.path / (copy_dir := self._copy_dir_for(plan, [*before, *versions]))
        if copy_dir != self._settings.copy_dir:
            # The files copied so far are copied to the new place too. The old place is left as it is.
            versions = {name: self._versions.folder / version for name, version in before.items()} | versions
        for name, version in versions.items():
            target = Path(os.path.normpath(folder / name))
            if not _have_same_content(target, version):
                if target.is_file() and name not in before:
                    self._keep_unknown(name, target)
                elif target.is_file() and not _have_same_content(target, self._versions.folder / before[name]):
                    edited.append(name)
                    continue
                copy_file(version, target)
            index[name] = str(version.relative_to(self._versions.folder))
        if index != before:
            write_whole(self._index_path, msgspec.json.encode(index), durable=True)
        if copy_dir != self._settings.copy_dir:
            self._settings.copy_dir = copy_dir
            self._run.write_settings(self._settings)
        return edited

    def _keep_unknown(self, name: str, copy: Path) -> None:
        """Saves a copied file before it is replaced. A run of format 1 has no stored version of it."""
        if name == STUDY_FILE_NAME:
            self._versions.keep_study(copy.read_bytes(), copy.stat().st_mode & 0o777)
        else:
            self._versions.keep(name, copy)

    def _copy_dir_for(self, plan: Plan, names: list[str]) -> str:
        """Files above the study's folder stay above it in the copy."""
        depth = max(Path(name).parts.count("..") for name in names)
        if depth < len(Path(self._settings.copy_dir).parts):
            return self._settings.copy_dir
        parts = ["_"] * depth + list(plan.directory.resolve().parts[1:])
        return str(Path(COPY_FOLDER, *parts[-depth:]))

    def _read_index(self) -> dict[str, str]:
        """The version that each file of the copy was last made from."""
        try:
            return msgspec.json.decode(self._index_path.read_bytes(), type=dict[str, str])
        except (OSError, ValueError):
            return {}


def _have_same_content(first: Path, second: Path) -> bool:
    return hash_source(str(first)) == hash_source(str(second))
