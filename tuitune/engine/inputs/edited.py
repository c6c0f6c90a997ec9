"""Warning that a run's study has been edited since its results were measured."""

import contextlib

from tuitune.engine.inputs.location import edited_files
from tuitune.model.errors import TuituneError
from tuitune.sources.journal_source import JournalSource
from tuitune.sources.source import Source

MAX_NAMES = 3


def edit_warnings(source: Source) -> list[str]:
    """Empty if the study is as the run's last runner left it, is gone, or is another tool's."""
    names: list[str] = []
    if isinstance(source, JournalSource):
        with contextlib.suppress(TuituneError, OSError):
            names = list(edited_files(source.run, source.table.facts.provenance.editable_files()))
    listed = ", ".join(names[:MAX_NAMES]) + " and others" * (len(names) > MAX_NAMES)
    return [f"{listed} changed after this run. `tuitune resume` measures the edited study."] * bool(names)
