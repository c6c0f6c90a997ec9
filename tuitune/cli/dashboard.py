"""Opens the dashboard, and gives it the controller through which it reaches the engine."""

import gc
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from tuitune.cli.exits import Exit
from tuitune.cli.hangup import end_with_terminal
from tuitune.cli.output import command_for, say
from tuitune.formats.reader import ReadOptions
from tuitune.model.commands import Command
from tuitune.model.table import Table
from tuitune.reruns.shell_job import ShellLane
from tuitune.sources.journal_source import JournalSource
from tuitune.sources.watched_runs import WatchedRuns
from tuitune.store.recent_runs import runs_from_elsewhere
from tuitune.store.run_directory import DEFAULT_RUNS_FOLDER, RunDirectory, RunSettings
from tuitune.ui.config.remembered import with_remembered

# How soon the UI thread gets the GIL back from the thread that reads files.
SWITCH_INTERVAL_S = 0.001


class EngineController:
    """Imports the engine only on first use, so that the dashboard shows its first rows sooner."""

    def send(self, run: Path, command: Command) -> None:
        from tuitune.engine import launch

        launch.steer(RunDirectory.open(run), command)

    def resume(self, run: Path) -> None:
        from tuitune.engine import launch

        directory = RunDirectory.open(run)
        launch.prepare_to_resume(directory, cluster=directory.read_settings().cluster)
        launch.start_detached(directory)

    def start(self, study: Path) -> Path:
        from tuitune.engine import launch
        from tuitune.study.document import load_study
        from tuitune.study.plan import Plan

        run = launch.create_run(Plan(load_study(study)), RunSettings(), None)
        launch.start_detached(run)
        return run.path

    def study_files(self, run: Path) -> list[Path]:
        from tuitune.engine.inputs import location

        return location.editable_files(RunDirectory.open(run))

    def open_shell_lane(self) -> ShellLane:
        from tuitune.engine.shell_lane import LocalShellLane

        return LocalShellLane(Path.cwd())

    def edited_files(self, run: Path, recorded: dict[str, str]) -> dict[str, str]:
        from tuitune.engine.inputs import location

        return location.edited_files(RunDirectory(run), recorded)


def open_dashboard(
    paths: Sequence[Path],
    reading: ReadOptions,
    greeting: str = "",
    judge: Callable[[RunDirectory, Table], Exit] | None = None,
    rerun_command: str = "",
) -> Exit:
    """If the run has ended when the user quits, `judge` prints its summary and gives the exit status."""
    end_with_terminal()
    # Before Textual is imported, so that the first rows are read meanwhile.
    recent = [] if paths else runs_from_elsewhere()
    runs = WatchedRuns(paths or [*recent, DEFAULT_RUNS_FOLDER], reading, with_remembered, are_recent=bool(recent))
    from tuitune.ui.app import Dashboard

    app = Dashboard(runs, EngineController(), greeting, rerun_command)
    # Imported objects are never freed, and a garbage collection that scanned them would delay key presses.
    gc.freeze()
    sys.setswitchinterval(SWITCH_INTERVAL_S)
    app.run_until_quit()
    if app.return_code:
        return Exit.FAILED
    ours = [source for source in runs.sources if isinstance(source, JournalSource)]
    for source in ours:
        if source.run.lock.is_held():
            say(f"The run goes on. Come back with: {command_for(source.path)}")
            judge = None
    if judge and ours:
        from tuitune.sources.opening import read_table

        return judge(ours[0].run, read_table(ours[0].path))
    return Exit.OK
