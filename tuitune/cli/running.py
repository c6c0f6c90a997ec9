"""The commands that start and steer runs."""

from pathlib import Path
from typing import Any

import click

from tuitune.cli import options
from tuitune.cli.exits import Exit


@click.command(epilog=options.example("tuitune run matmul/study.toml --budget 100"))
@click.argument("study", type=options.PATH)
@options.new_run
def run(study: Path, **chosen: Any) -> Exit:
    """Tune a study."""
    from tuitune.cli.launching import NewRun

    return NewRun(**chosen).of_study(study)


@click.command(epilog=options.example("tuitune demo"))
@options.new_run
def demo(**chosen: Any) -> Exit:
    """Tune a bundled kernel."""
    from tuitune.cli.launching import NewRun

    return NewRun(**chosen).of_demo()


@click.command(epilog=options.example("tuitune resume tuitune-runs/matmul-20260101-120000 --budget 200"))
@click.argument("path", metavar="RUN", type=options.PATH)
@options.mode
@options.budget
@click.option("--study", type=options.PATH, help="Where the run's study now is.")
@options.cluster
def resume(
    path: Path, headless: bool, detach: bool, budget: int | None, study: Path | None, cluster: str | None
) -> Exit:
    """Go on with a run that was interrupted, or extend one."""
    from tuitune.cli.launching import attend
    from tuitune.engine import launch
    from tuitune.store.run_directory import RunDirectory

    mode, directory = options.mode_of(headless, detach), RunDirectory.open(path)
    return attend(directory, mode, launch.prepare_to_resume(directory, budget=budget, study=study, cluster=cluster))


@click.command(epilog=options.example("tuitune rerun RUN --filter status:timeout --timeout 120"))
@click.argument("path", metavar="RUN", type=options.PATH)
@click.option("--filter", "filter_text", metavar="EXPR", default="failed", show_default=True, help="Which ones.")
@click.option("--timeout", "timeout_s", type=options.SECONDS, metavar="SECONDS", help="For these, in both lanes.")
@options.mode
def rerun(path: Path, filter_text: str, timeout_s: float | None, headless: bool, detach: bool) -> Exit:
    """Give candidates a new attempt, with any edits to the study's files."""
    from tuitune.cli.launching import rerun_rows

    return rerun_rows(path, filter_text, timeout_s, options.mode_of(headless, detach))


@click.command(epilog=options.example("tuitune stop RUN"))
@click.argument("path", metavar="RUN", type=options.PATH)
def stop(path: Path) -> Exit:
    """Stop a run. It can be resumed."""
    import shlex

    from tuitune.cli.output import say
    from tuitune.engine import launch
    from tuitune.store.run_directory import RunDirectory

    stopped = launch.stop(RunDirectory.open(path))
    say(f"Stopped. Go on with: tuitune resume {shlex.quote(str(path))}" if stopped else f"{path} is not running.")
    return Exit.OK


COMMANDS = (run, demo, resume, rerun, stop)
