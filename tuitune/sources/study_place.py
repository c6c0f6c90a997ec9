"""Where the study of one of our runs was, and whether it is still there."""

import os
from dataclasses import dataclass

from tuitune.model.errors import InputError
from tuitune.store.run_directory import RunDirectory


@dataclass(frozen=True)
class StudyPlace:
    name: str
    # The study's file in its folder. Empty for a study that was built in Python.
    file_name: str
    # The hash of the folder's path, and its inode, as a runner last saw them. The first release recorded neither.
    path_hash: str
    inode: tuple[int, int] | None
    # Where the run's relative path to its study leads now. Empty if nothing is there.
    present_path: str


def place_of(run: RunDirectory) -> StudyPlace | None:
    try:
        settings = run.read_settings()
        path = os.path.normpath(run.path.resolve() / (settings.study_file or settings.study_dir))
    except (InputError, OSError):
        return None
    file_name = (settings.study_file or "").rpartition("/")[2]
    # Unlike Path.exists, this does not raise for a folder without search permission.
    present_path = path if os.path.exists(path) else ""  # noqa: PTH110
    return StudyPlace(settings.name, file_name, settings.study_path_hash, settings.study_inode, present_path)
