"""The options of a new run, as a Python caller gives them, and their validation."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypedDict

from tuitune.model.errors import InputError, suggest
from tuitune.store.run_directory import RunSettings
from tuitune.study.schema import (
    MAX_COMPILE_JOBS,
)


class RunOptions(TypedDict, total=False):
    """They mean the same as the options of `tuitune run`."""

    strategy: str | None
    budget: int | None
    seed: int | None
    priors: Sequence[str | Path] | Path
    compile_jobs: int | None
    compile_only: bool
    cluster: str | None
    trusted_network: bool


def settings_of(options: RunOptions) -> RunSettings:
    if unknown := sorted(options.keys() - RunOptions.__optional_keys__):
        raise TypeError(f"unknown option '{unknown[0]}'. {suggest(unknown[0], RunOptions.__annotations__)}")
    require_integer("budget", options.get("budget"), 1)
    require_integer("compile_jobs", options.get("compile_jobs"), 1, MAX_COMPILE_JOBS)
    require_integer("seed", options.get("seed"), 0)
    priors = options.get("priors", ())
    converted: dict[str, Any] = {
        **options,
        "priors": [str(Path(prior).absolute()) for prior in ([priors] if isinstance(priors, str | Path) else priors)],
        "compile_only": bool(options.get("compile_only")),
        "trusted_network": bool(options.get("trusted_network")),
    }
    return RunSettings(**converted)


def require_integer(name: str, value: object, least: int, most: int = 2**63 - 1) -> None:
    if value is not None and (type(value) is not int or not least <= value <= most):
        raise InputError(f"{name} must be an integer from {least} to {most:,}, not {value!r}")
