"""A run's study: the originals while they exist, and else the run's own copy."""

import contextlib
import os
import shutil
from collections.abc import Iterable
from pathlib import Path

import msgspec

from tuitune.model.errors import StudyError
from tuitune.store.files import write_whole
from tuitune.store.hashing import hash_source
from tuitune.store.run_directory import RunDirectory, RunSettings
from tuitune.study.document import STUDY_FILE_NAME, as_document, load_study
from tuitune.study.plan import Plan

COPY_FOLDER = "study"


def link(run: RunDirectory, settings: RunSettings, plan: Plan) -> None:
    """Points `settings` at a study, and copies its files in."""
    here, settings.name = run.path.resolve(), plan.name
    settings.study_dir = os.path.relpath(plan.directory.resolve(), here)
    settings.study_file = plan.study.file and str(Path(settings.study_dir, Path(plan.study.file).name))
    update_copy(run, settings, plan, plan.files())
    run.write_settings(settings)


def load_plan(run: RunDirectory, settings: RunSettings) -> Plan:
    here = run.path.resolve()
    if settings.study_file and (original := Path(os.path.normpath(here / settings.study_file))).is_file():
        return Plan(load_study(original))
    study = load_study(here / settings.copy_dir / STUDY_FILE_NAME)
    study.name = study.name or settings.name
    if not settings.study_file:
        with contextlib.suppress(StudyError):
            directory = os.path.normpath(here / settings.study_dir)
            return Plan(msgspec.structs.replace(study, directory=directory, file=None))
    return Plan(study)


def editable_files(run: RunDirectory) -> list[Path]:
    """The study's files, with its own last. Only that one if it has a mistake, which is then to be mended."""
    settings, here = run.read_settings(), run.path.resolve()
    original = Path(os.path.normpath(here / (settings.study_file or "")))
    own = original if original.is_file() else here / settings.copy_dir / STUDY_FILE_NAME
    with contextlib.suppress(StudyError):
        plan = load_plan(run, settings)
        names = dict.fromkeys([*plan.backend.files(), *plan.files()])
        return [*(plan.directory / name for name in names), own]
    return [own]


def uses_copy(run: RunDirectory, plan: Plan) -> bool:
    return plan.directory.resolve().is_relative_to(run.path.resolve() / COPY_FOLDER)


def update_copy(run: RunDirectory, settings: RunSettings, plan: Plan, names: Iterable[str]) -> None:
    if uses_copy(run, plan):
        return
    # A file named by an absolute path is looked for there, wherever the study is.
    relative = [Path(name) for name in names if not Path(name).is_absolute()]
    # Files above the study's folder stay above it in the copy.
    depth = max((path.parts.count("..") for path in relative), default=0)
    parts = ["_"] * depth + list(plan.directory.resolve().parts[1:])
    copy_dir = str(Path(COPY_FOLDER, *parts[len(parts) - depth :]))
    folder = run.path / copy_dir
    folder.mkdir(parents=True, exist_ok=True)
    for path in relative:
        source, target = plan.directory / path, Path(os.path.normpath(folder / path))
        if hash_source(str(source)) not in ("", hash_source(str(target))):
            target.parent.mkdir(parents=True, exist_ok=True)
            write_whole(target, source.read_bytes())
            shutil.copymode(source, target)
            target.chmod(target.stat().st_mode | 0o200)
    file = plan.study.file
    text = Path(file).read_bytes() if file else msgspec.toml.encode(as_document(plan.study))
    write_whole(folder / STUDY_FILE_NAME, text)
    if copy_dir != settings.copy_dir:
        settings.copy_dir = copy_dir
        run.write_settings(settings)
