"""The three ways to follow a run: headless, detached, and in the dashboard."""

import contextlib
import time
from collections.abc import Callable, Iterator

from tuitune.cli.exits import Exit
from tuitune.cli.options import Mode
from tuitune.cli.output import command_for, remark, say
from tuitune.engine import launch
from tuitune.engine.serving import PROGRESS_EVERY_S
from tuitune.model.errors import RunError
from tuitune.model.notices import NoticeKind
from tuitune.model.table import Table
from tuitune.model.text import one_line
from tuitune.report.live_progress import LiveProgress
from tuitune.store.run_directory import RunDirectory
from tuitune.study.plan import Plan

# Prints the closing summary of a run that has ended, and returns the exit status.
Judge = Callable[[RunDirectory, Table], Exit]


def judge_run(run: RunDirectory, table: Table) -> Exit:
    from tuitune.cli.conclusion import conclude

    return conclude(run, table)


def attend(
    run: RunDirectory,
    mode: Mode,
    plan: Plan | None = None,
    greeting: str = "",
    only: bool = False,
    judge: Judge = judge_run,
) -> Exit:
    """Starts the run's runner and follows it. `plan` and `only` are passed to `launch.run_here`."""
    if mode != "headless":
        launch.start_detached(run, only)
        return watch(run, mode, greeting, judge)
    try:
        with _progress() as progress:
            table = launch.run_here(run, progress.show, plan, only)
    except RunError as error:
        raise RunError(f"{error}\nNothing is lost. Once that is mended: {command_for(run.path, 'resume')}") from error
    progress.tell_notices(table)
    return judge(run, table)


def watch(run: RunDirectory, mode: Mode, greeting: str = "", judge: Judge = judge_run) -> Exit:
    """Follows a run whose runner is another process."""
    if mode == "headless":
        return judge(run, _follow(run))
    if mode == "detach":
        say(str(run.path))
        remark(f"Running in the background. Watch it with: {command_for(run.path)}")
        return Exit.OK
    from tuitune.cli.dashboard import open_dashboard
    from tuitune.formats.reader import ReadOptions

    return open_dashboard([run.path], ReadOptions(), greeting, judge=judge)


class _Progress(LiveProgress):
    """Also prints each of the run's warnings and hints once, above the progress line."""

    def __init__(self) -> None:
        super().__init__()
        self._told: set[tuple[str, str]] = set()

    def show(self, table: Table) -> None:
        self.tell_notices(table)
        super().show(table)

    def tell_notices(self, table: Table) -> None:
        for topic, notice in table.facts.notices.items():
            # A wait is reported again when its cause changes. Other notices only get longer, and would fill a log.
            if (key := (topic, notice.text if notice.kind is NoticeKind.WAITING else "")) not in self._told:
                self._told.add(key)
                self.erase()
                remark(f"warning: {one_line(notice.text)}")
        for topic, text in table.facts.hints.items():
            if (topic, "") not in self._told:
                self._told.add((topic, ""))
                self.erase()
                remark(f"note: {one_line(text)}")


@contextlib.contextmanager
def _progress() -> Iterator[_Progress]:
    progress = _Progress()
    try:
        yield progress
    finally:
        progress.erase()


def _follow(run: RunDirectory) -> Table:
    from tuitune.sources.journal_source import JournalSource

    source = JournalSource(run.path)
    with _progress() as progress:
        while launch.is_at_work(run):
            source.refresh()
            progress.show(source.table)
            time.sleep(PROGRESS_EVERY_S)
    source.refresh()
    if error := source.table.facts.error:
        raise RunError(error)
    progress.tell_notices(source.table)
    return source.table
