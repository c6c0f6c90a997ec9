"""Expands the `inputs` globs of a back end that cannot know what its builds read."""

from __future__ import annotations

import glob
import os
from collections.abc import Sequence
from pathlib import Path

from tuitune.model.errors import StudyError

MAX_INPUT_FILES = 10_000


def matching_files(patterns: Sequence[str], study_dir: Path, key: str) -> list[str]:
    files: list[str] = []
    for pattern in patterns:
        whole = f"{pattern}/**" if (study_dir / pattern).is_dir() else pattern
        matched = False
        for path in glob.iglob(os.path.join(glob.escape(str(study_dir)), whole), recursive=True):  # noqa: PTH118, PTH207
            if Path(path).is_file() and not _is_output(Path(path), study_dir):
                matched = True
                files.append(path if Path(pattern).is_absolute() else os.path.relpath(path, study_dir))
            if len(files) > MAX_INPUT_FILES:
                raise StudyError(f"'{key}' matches more than {MAX_INPUT_FILES:,} files, at '{pattern}'")
        if not matched:
            raise StudyError(f"'{key}': no file matches '{pattern}' (looked in {study_dir})")
    return files


def _is_output(path: Path, study_dir: Path) -> bool:
    """Whether the file is in `__pycache__` or in a run inside the study's folder. `**` would match a run's copies."""
    inner = [folder for folder in path.parents if study_dir in folder.parents]
    return any(folder.name == "__pycache__" or (folder / "events.jsonl").exists() for folder in inner)
