"""Where a run's study is: the originals while they are there, and else the run's own copy."""

import contextlib
import os
from pathlib import Path

import msgspec

from tuitune.engine.inputs.study_copy import StudyCopy
from tuitune.model.errors import StudyError
from tuitune.model.inputs import ABSENT
from tuitune.store.hashing import hash_of, hash_source
from tuitune.store.run_directory import COPY_FOLDER, RunDirectory, RunSettings
from tuitune.study.document import STUDY_FILE_NAME, as_text, load_study
from tuitune.study.lists import configs_of
from tuitune.study.plan import Plan
from tuitune.study.schema import Study


def link(run: RunDirectory, settings: RunSettings, plan: Plan) -> None:
    """Points `settings` at a study, and copies its files in."""
    settings.name = plan.name
    settings.study_dir = os.path.relpath(plan.directory.resolve(), run.path.resolve())
    settings.study_file = plan.study.file and str(Path(settings.study_dir, Path(plan.study.file).name))
    settings.study_path_hash, settings.study_inode = _identity_of(plan.directory)
    StudyCopy(run, settings).update(plan, plan.files())
    run.write_settings(settings)


def remember_place(run: RunDirectory, settings: RunSettings, plan: Plan) -> None:
    """Records the study's new place after it moved with its run, so that it is still found once edited."""
    identity = _identity_of(plan.directory)
    if not StudyCopy(run, settings).holds(plan) and identity != (settings.study_path_hash, settings.study_inode):
        settings.study_path_hash, settings.study_inode = identity
        run.write_settings(settings)


def load_plan(run: RunDirectory, settings: RunSettings, known: Plan | None = None) -> Plan:
    """`known` is returned if its keys are still the study's, since making a plan can take long."""

    def plan_of(study: Study) -> Plan:
        return known if known and _is_same(study, known.written) else Plan(study)

    original = _original(run, settings)
    if original and settings.study_file:
        return plan_of(load_study(original, settings.changes))
    study = load_study(_copy(run, settings), settings.changes)
    study.name = study.name or settings.name
    if original:
        # A study that was built in Python has its keys in the copy, and its files in their own folder.
        with contextlib.suppress(StudyError):
            return plan_of(msgspec.structs.replace(study, directory=str(original), file=None))
    return plan_of(study)


def editable_files(run: RunDirectory) -> list[Path]:
    """The study's files, with study.toml last. If that has a mistake, it is the only one."""
    settings = run.read_settings()
    own = (_original(run, settings) if settings.study_file else None) or _copy(run, settings)
    with contextlib.suppress(StudyError):
        plan = load_plan(run, settings)
        names = dict.fromkeys([*plan.backend.files(), *plan.files()])
        return [*(plan.directory / name for name in names), own]
    return [own]


def edited_files(run: RunDirectory, recorded: dict[str, str]) -> dict[str, str]:
    """The current digest of each changed file, and of study.toml if its keys have changed."""
    settings = run.read_settings()
    original = _original(run, settings)
    place = original or _copy(run, settings)
    folder = place if place.is_dir() else place.parent
    today = {name: hash_source(str(folder / name)) for name in recorded}
    # A file that another host read need not exist on this one.
    elsewhere = {name for name, digest in today.items() if digest == ABSENT and name.startswith("/")}
    edited = {name: digest for name, digest in today.items() if digest != recorded[name] and name not in elsewhere}
    if original and settings.study_file and StudyCopy(run, settings).has_other_keys_than(original):
        edited[original.name] = hash_source(str(original))
    return edited


def are_related(first: Study, second: Study) -> bool:
    """Whether one could well be an edit of the other."""
    names = [{*study.space, *next(iter(configs_of(study)), ())} for study in (first, second)]
    return first.backend == second.backend and bool(names[0] & names[1] or not any(names))


def _copy(run: RunDirectory, settings: RunSettings) -> Path:
    return run.path.resolve() / settings.copy_dir / STUDY_FILE_NAME


def _original(run: RunDirectory, settings: RunSettings) -> Path | None:
    """The study's file, or its folder if it has none. None if it is gone, or if another study is in its place."""
    path = Path(os.path.normpath(run.path.resolve() / (settings.study_file or settings.study_dir)))
    folder = path.parent if settings.study_file else path
    if not (path.is_file() if settings.study_file else path.is_dir()):
        return None
    path_hash, inode = _identity_of(folder)
    if inode == settings.study_inode or Path(settings.study_dir).parts[:1] == (COPY_FOLDER,):
        return path
    if settings.study_path_hash not in ("", path_hash):
        # Either the study was copied here with its run, or the run was moved alone. The files tell which.
        return path if StudyCopy(run, settings).is_of(folder, path if settings.study_file else None) else None
    with contextlib.suppress(StudyError):
        studies = (load_study(each, settings.changes) for each in (path, _copy(run, settings)))
        if settings.study_file and not are_related(*studies):
            return None
    return path


def _identity_of(folder: Path) -> tuple[str, tuple[int, int]]:
    """The folder's path, which survives a new checkout or host, and its inode, which survives a rename."""
    status = folder.stat()
    return hash_of(str(folder.resolve())), (status.st_dev, status.st_ino)


def _is_same(first: Study, second: Study) -> bool:
    return as_text(first) == as_text(second) and Path(first.directory).resolve() == Path(second.directory).resolve()
