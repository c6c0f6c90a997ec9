"""Checks the objective of one of tuitune's own runs, in the cases where its journal is not enough."""

import contextlib

from tuitune.model.errors import InputError
from tuitune.model.events import Described
from tuitune.model.objective import certain_direction, split_objective
from tuitune.store.run_directory import RunDirectory


def why_unranked(run: RunDirectory, about: Described) -> str:
    """Returns why a run cannot be ranked, or "".

    Format 1 recorded "min" even if the study gave no direction, so this checks the run's copy of the study.
    """
    if about.study_keys or about.direction == "max" or certain_direction(about.objective) == "min":
        return ""
    from tuitune.study.document import load_study

    with contextlib.suppress(InputError, OSError):
        if load_study(run.path / run.read_settings().copy_dir).select.direction:
            return ""
    return (
        f"The study does not say whether a higher '{about.objective}' is better, and this run took it to be worse. "
        "Set 'select.direction', and resume the run."
    )


def require_objective(run: RunDirectory, about: Described, written: str) -> None:
    """Rejects an --objective other than the run's own, for which its finals were held."""
    if split_objective(written) not in ((about.objective, about.direction), (about.objective, None)):
        raise InputError(
            f"{run.path} is ranked by its study's objective, {about.objective}:{about.direction}. "
            "For another, change 'select.objective' and resume the run."
        )
