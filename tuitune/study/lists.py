"""Expands a study's `workloads` and `configs`, however they are written, into plain lists."""

import itertools
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from tuitune.model.candidate import Params, Value, Workload
from tuitune.model.errors import StudyError
from tuitune.study.schema import MAX_CONFIGS, MAX_WORKLOADS, Range, Study
from tuitune.study.space.values import values_of


def spelled_out(study: Study) -> Study:
    """The study with `workloads` and `configs` as lists, so that editing a CSV file counts as editing the study."""
    files = [each for each in (study.workloads, study.configs) if isinstance(each, str)]
    configs = None if study.configs is None else configs_of(study)
    return replace(study, workloads=workloads_of(study), configs=configs, csv_files=[*study.csv_files, *files])


def workloads_of(study: Study) -> list[Workload]:
    if isinstance(study.workloads, list):
        return study.workloads
    if isinstance(study.workloads, str):
        rows = _read(study, "workloads", study.workloads, MAX_WORKLOADS)
    else:
        rows = _product(study.workloads)
    return [{key: list(value) if isinstance(value, tuple) else value for key, value in row.items()} for row in rows]


def configs_of(study: Study) -> list[Params]:
    if isinstance(study.configs, str):
        return _read(study, "configs", study.configs, MAX_CONFIGS)
    return study.configs or []


def _read(study: Study, key: str, name: str, most_rows: int) -> list[Params]:
    # Imported here, so that a study with no CSV file does not load the readers.
    from tuitune.study.csv_rows import read_rows

    try:
        return read_rows(Path(study.directory, name), most_rows, mixes_kinds=key == "configs")
    except StudyError as error:
        raise StudyError(f"'{key}' = '{name}': {error}") from None


def _product(keys: dict[str, Any]) -> list[Params]:
    choices: list[Sequence[Value]] = []
    for key, written in keys.items():
        if isinstance(written, Range) and written.when is not None:
            raise StudyError(f"'workloads.{key}' cannot have a 'when'. List the workloads one by one.")
        choices.append(values_of(written if isinstance(written, list | Range) else [written], f"workloads.{key}"))
    if (count := math.prod(map(len, choices))) > MAX_WORKLOADS:
        raise StudyError(f"'workloads' has {count:,} combinations, and can have at most {MAX_WORKLOADS:,}")
    return [dict(zip(keys, values, strict=True)) for values in itertools.product(*choices)]
