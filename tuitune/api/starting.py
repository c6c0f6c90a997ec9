"""Starting a run from Python, of a study or of a plain function."""

import asyncio
import shlex
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Unpack, cast

from tuitune.api.options import RunOptions, settings_of
from tuitune.api.runs import Run, open_run
from tuitune.engine import launch
from tuitune.engine.called import create_run_of
from tuitune.model.text import one_line
from tuitune.report.live_progress import LiveProgress
from tuitune.report.summary import summary_lines
from tuitune.study.document import as_document, load_study, study_from_dict
from tuitune.study.plan import Plan
from tuitune.study.schema import (
    Check,
    Study,
)

_PROGRESS_POLL_S = 0.2


def start(study: Study | str | Path, out: str | Path | None = None, **options: Unpack[RunOptions]) -> Run:
    """Starts a run in its own process, and returns at once. The options are those of `tuitune run`."""
    settings = settings_of(options)
    directory = launch.create_run(Plan(_validated(study)), settings, None if out is None else Path(out))
    launch.start_detached(directory)
    return open_run(directory.path.absolute())


def run(study: Study | str | Path, out: str | Path | None = None, **options: Unpack[RunOptions]) -> Run:
    """Starts a run and waits for it to end. It needs no event loop, so it works in a notebook too."""
    started = start(study, out, **options)
    try:
        return started.wait()
    except KeyboardInterrupt:
        started.stop()
        raise


async def run_async(study: Study | str | Path, out: str | Path | None = None, **options: Unpack[RunOptions]) -> Run:
    """The async form of `run`. Cancelling it stops the run, which can be resumed."""
    starting = asyncio.ensure_future(asyncio.to_thread(start, study, out, **options))
    try:
        return await (await asyncio.shield(starting)).wait_async()
    except asyncio.CancelledError:
        await asyncio.to_thread((await starting).stop)
        raise


def tune(
    function: Callable[..., Any],
    arguments: Mapping[str, Any] | Callable[..., Mapping[str, Any]],
    space: Mapping[str, Any] | None = None,
    reference: Callable[..., Any] | None = None,
    check: Callable[..., Any] | Check | Mapping[str, Any] | None = None,
    out: str | Path | None = None,
    **study_keys: Any,
) -> Run:
    """Tunes any callable, which gets the arguments and the parameters as keywords. It returns the finished run."""
    options = {key: study_keys.pop(key) for key in RunOptions.__optional_keys__ & study_keys.keys()}
    settings = settings_of(cast(RunOptions, options))
    given = {"space": space, "reference": reference, "check": check, **study_keys}
    directory = create_run_of(function, arguments, given, settings, None if out is None else Path(out))
    launch.start_detached(directory)
    started, progress = open_run(directory.path.absolute()), LiveProgress()
    try:
        while launch.is_at_work(directory):
            progress.show(started.refresh()._source.table)
            time.sleep(_PROGRESS_POLL_S)
    except KeyboardInterrupt:
        started.stop()
        raise
    finally:
        table = started.refresh()._source.table
        closer = f"Look closer with: tuitune {shlex.quote(str(directory.path))}"
        progress.end([*summary_lines(table), "", *(f"warning: {one_line(each)}" for each in started.warnings), closer])
    return started.wait()


def _validated(study: Study | str | Path) -> Study:
    if not isinstance(study, Study):
        return load_study(study)
    checked = study_from_dict(as_document(study), study.directory)
    # A loaded study stays linked to its file, unless the caller has changed it since.
    if study.file and Path(study.file).is_file() and as_document(load_study(study.file)) == as_document(checked):
        return load_study(study.file)
    return checked
