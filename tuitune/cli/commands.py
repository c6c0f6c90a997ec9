"""Declares every command and its options. A command imports its code only when it runs, to keep start-up fast."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from tuitune.cli import options
from tuitune.cli.exits import Exit
from tuitune.cli.group import CommandGroup, require_current_folder
from tuitune.cli.options import PATH, example, number

if TYPE_CHECKING:
    from tuitune.formats.reader import ReadOptions


@click.group(
    cls=CommandGroup,
    subcommand_metavar="[PATH]... | COMMAND [ARGS]...",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog=example("tuitune demo", "tuitune init c transpose && tuitune run transpose", "tuitune tuitune-runs"),
)
@click.version_option(package_name="tuitune")
def cli() -> None:
    """Tune kernels, and watch it happen.

    With no command, opens the dashboard on runs, folders of runs or other tuners' results (by default
    ./tuitune-runs, or else your recent runs).
    """
    require_current_folder()


@cli.command(epilog=example("tuitune demo"))
@options.new_run
def demo(**chosen: Any) -> Exit:
    """Tune a bundled kernel."""
    from tuitune.cli.starting import NewRun

    return NewRun(**chosen).of_demo()


@cli.command(epilog=example("tuitune init c transpose", "tuitune init cmake tuning --project ~/my-library"))
@click.argument("backend", shell_complete=options.complete_example)
@click.argument("directory", metavar="[DIR]", type=PATH, default=".")
@click.option("--project", type=PATH, help="For make and cmake: the folder to build. [default: DIR, or an example]")
def init(backend: str, directory: Path, project: Path | None) -> Exit:
    """Write a study that is ready to run.

    BACKEND is c, command, make, cmake, python, replay, cuda, triton, iree, tvm or nki, or one of the further
    examples board, demo, iree-onnx and tvm-add.
    """
    from tuitune.cli.init import init_study

    return init_study(backend, directory, project)


@cli.command(
    epilog=example("tuitune capture train.py --steps 1", "tuitune capture --out studies --arch sm_90 -m model.bench"),
    context_settings={"allow_interspersed_args": False},
)
@click.option(
    "--out", type=PATH, metavar="DIR", default="tuitune-studies", show_default=True, help="For the studies' folders."
)
@click.option("--arch", metavar="ARCH", default="", help="The GPU to build for, such as sm_90, if it is not here.")
@click.option("--python", metavar="PATH", default="", help="The program's interpreter, if it is not tuitune's.")
@click.option("-m", "is_module", is_flag=True, help="SCRIPT is a module, as with python -m.")
@click.argument("script", type=click.Path())
@click.argument("arguments", metavar="[ARG]...", nargs=-1, type=click.UNPROCESSED)
def capture(**chosen: Any) -> Exit:
    """Write a study for each autotuned Triton kernel that a program calls.

    It runs SCRIPT, unchanged, and needs no GPU. All that follows SCRIPT is for the program.
    """
    from tuitune.cli.capture import capture_program

    return capture_program(**chosen)


@cli.command(epilog=example("tuitune check transpose"))
@click.argument("study", type=PATH)
@options.changes
def check(study: Path, changes: tuple[str, ...]) -> Exit:
    """Validate a study, count its space and try its baseline.

    STUDY is a study's file, or the folder that holds its study.toml.
    """
    from tuitune.cli.check import check_study

    return check_study(study, changes)


@cli.command(epilog=example("tuitune schema > study.schema.json"))
def schema() -> Exit:
    """Print a JSON schema of study.toml, for editors.

    \b
    For Taplo or Even Better TOML, start the study with this line:
      #:schema ./study.schema.json
    """
    from tuitune.cli.schema import print_schema

    return print_schema()


@cli.command(epilog=example("tuitune run transpose --budget 100"))
@click.argument("study", type=PATH)
@options.new_run
def run(study: Path, **chosen: Any) -> Exit:
    """Tune a study.

    STUDY is a study's file, or the folder that holds its study.toml.
    """
    from tuitune.engine.blas import load_numpy_without_threads

    load_numpy_without_threads()
    from tuitune.cli.starting import NewRun

    return NewRun(**chosen).of_study(study)


@cli.command(epilog=example("tuitune watch ~/sweeps results.csv"))
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=PATH)
@options.reading
@options.rerun_command
def watch(paths: tuple[Path, ...], reading: "ReadOptions", rerun_command: str | None) -> Exit:
    """Open the dashboard, as `tuitune PATH...` does."""
    from tuitune.cli.watch import watch_paths

    return watch_paths(paths, reading, rerun_command, cli.commands)


@cli.command(epilog=example("tuitune stop RUN"))
@options.one_path("RUN")
def stop(path: Path) -> Exit:
    """Stop a run, which you can resume later."""
    from tuitune.cli.steering import stop_run

    return stop_run(path)


@cli.command(epilog=example("tuitune resume RUN --budget 200"))
@options.one_path("RUN")
@options.mode
@options.budget
@options.changes
@click.option("--fill", type=options.COUNT, metavar="K", help="Measure the K most promising on every workload.")
@click.option("--study", type=PATH, metavar="STUDY", help="Where the run's study now is.")
@options.cluster
def resume(**chosen: Any) -> Exit:
    """Continue an interrupted run, or extend a finished one."""
    from tuitune.cli.steering import resume_run

    return resume_run(**chosen)


@cli.command(
    epilog=example(
        "tuitune rerun RUN --filter status:timeout --timeout 120",
        "tuitune rerun out --rerun-command 'python sweep.py {name}'",
    )
)
@options.one_path("RUN")
@click.option("--filter", "filter_text", metavar="EXPR", default="failed", show_default=True, help="Which ones.")
@click.option(
    "--timeout", "timeout_s", type=number(float, 0.001, 10**9), metavar="SECONDS", help="For these, in both lanes."
)
@click.option("--only", is_flag=True, help="Just those: after an edit, the others stay stale.")
@click.option("--sanitize", is_flag=True, help="Also run each under the sanitizers, and add their report.")
@options.mode
@options.rerun_command
@options.reading
def rerun(
    mode: options.Mode, only: bool, sanitize: bool, rerun_command: str | None, reading: "ReadOptions", **chosen: Any
) -> Exit:
    """Run candidates again, with any edits to the study."""
    if rerun_command is not None:
        options.refuse_both("--rerun-command", True, "--detach", mode == "detach")
        options.refuse_both("--rerun-command", True, "--sanitize", sanitize)
        from tuitune.cli.rerun_command import rerun_by_command

        return rerun_by_command(text=rerun_command, reading=reading, **chosen)
    from tuitune.cli.steering import rerun_rows

    return rerun_rows(mode=mode, only=only, sanitize=sanitize, **chosen)


@cli.command(epilog=example("tuitune repro RUN 7"))
@options.one_path("RUN")
@click.argument("candidate", metavar="ID")
def repro(path: Path, candidate: str) -> Exit:
    """Run one candidate, and print its commands for gdb or perf."""
    from tuitune.cli.repro import reproduce

    return reproduce(path, candidate)


@cli.command(epilog=example("tuitune show RUN --filter 'failed TILE>=32'"))
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=PATH)
@options.filter_text
@options.reading
@click.option("--pareto", nargs=2, metavar="METRIC METRIC", help="List the front of two: NAME, min:NAME or max:NAME.")
def show(**chosen: Any) -> Exit:
    """Print a run's verdicts, failures and best rows.

    Several runs are listed. Without a PATH, it looks in ./tuitune-runs, or else lists your recent runs.
    """
    from tuitune.cli.results import show_runs

    return show_runs(**chosen)


@cli.command(
    epilog=example("cc $(tuitune best RUN) -c kernel.c", "tuitune best RUN --workload N=512 --format header > tuned.h")
)
@options.one_path("PATH")
@options.output_format(
    ["flags", "header", "json", "triton"],
    "Compiler flags, #define lines, an object, or triton.Configs. [default: flags; for Triton, triton]",
)
@options.workload
@click.option("--across-workloads", is_flag=True, help="The one configuration that loses least on all of them.")
@click.option("--so-far", is_flag=True, help="The leader of a run that is unfinished or damaged.")
@options.reading
def best(**chosen: Any) -> Exit:
    """Print the chosen parameters, for a build."""
    options.refuse_both("--workload", chosen["workload"], "--across-workloads", chosen["across_workloads"])
    from tuitune.cli.best import print_best

    return print_best(**chosen)


@cli.command(epilog=example("tuitune dispatch RUN --keep 4", "tuitune dispatch RUN --keep 4 --format c > rule.h"))
@options.one_path("PATH")
@click.option("--keep", type=options.COUNT, metavar="K", default=4, help="At most so many configurations. [default: 4]")
@options.output_format(
    ["text", "json", "python", "c", "triton"],
    "A report, data, a module, a header, or triton.Configs. [default: text]",
    default="text",
)
@click.option("--weight", metavar="EXPR", help="How much each workload counts, such as its calls.")
@options.filter_text
@click.option("--prefix", metavar="TEXT", default="", help="Starts each name in the header, such as gemm_.")
@click.option("--so-far", is_flag=True, help="The rule of a run that is unfinished or damaged.")
@options.reading
def dispatch(**chosen: Any) -> Exit:
    """Print a few configurations, and a rule to pick one."""
    if chosen["prefix"] and chosen["format_name"] != "c":
        raise click.UsageError("--prefix is for --format c")
    from tuitune.cli.dispatch import print_dispatch

    return print_dispatch(**chosen)


@cli.command(epilog=example("tuitune explain RUN", "tuitune explain RUN 12 7 --profiler simulate"))
@click.argument("path", metavar="RUN", type=PATH)
@click.argument("ids", metavar="[ID [OTHER]]", nargs=-1)
@options.workload
@click.option("--profiler", "profilers", multiple=True, metavar="NAME", help="A further one, such as simulate.")
@options.reading
def explain(**chosen: Any) -> Exit:
    """Say what differs between two candidates.

    By default they are the best and the baseline.
    """
    from tuitune.cli.explain import explain_run

    return explain_run(**chosen)


@cli.command(epilog=example("tuitune export RUN --filter '!failed' --output sound.csv"))
@options.one_path("PATH")
@options.output_format(["json", "csv", "markdown", "t4", "hexagon"], "[default: by the suffix of --output, or json]")
@options.filter_text
@click.option("--output", type=PATH, metavar="FILE", default="-", help="[default: stdout]")
@options.reading
def export(**chosen: Any) -> Exit:
    """Write a run as JSON, CSV, Markdown, T4 or a Hexagon table."""
    from tuitune.cli.results import export_run

    return export_run(**chosen)


@cli.command(epilog=example("tuitune compare runs/gcc-12 runs/gcc-14 --race --fail-over 5"))
@click.argument("old", type=PATH)
@click.argument("new", type=PATH)
@click.option(
    "--fail-over",
    "percent",
    type=number(float, 0, 10**9),
    metavar="PERCENT",
    help="Exit 0 if no best is worse by more than this, 1 if one is or something newly fails, and 3 if in doubt.",
)
@click.option("--race", "races", is_flag=True, help="Time the two bests again, by turns, so that drift cancels.")
@options.output_format(["text", "json", "markdown"], "[default: text]", default="text")
@options.reading
def compare(**chosen: Any) -> Exit:
    """Say what changed between two runs."""
    from tuitune.cli.compare import compare_runs

    return compare_runs(**chosen)


@cli.command(epilog=example("tuitune cache --clear"))
@click.option("--clear", is_flag=True, help="Remove every entry.")
def cache(clear: bool) -> Exit:
    """Show or clear the compile cache."""
    from tuitune.cli.cache import clear_cache, show_cache

    return clear_cache() if clear else show_cache()


@cli.command(epilog=example("tuitune worker tls://head:8786 --compile-jobs 0 --device 0 --device 1"))
@click.argument("address")
@click.option(
    "--compile-jobs",
    type=number(int, 0, options.MAX_COMPILE_JOBS),
    metavar="N",
    help="Compiles at a time; 0 for none. [default: as for a local run]",
)
@click.option(
    "--device",
    "devices",
    multiple=True,
    metavar="NAME",
    help="A device to time on: cpu3, cpu4-7 or an accelerator's name. Once for each.",
)
@click.option("--name", metavar="NAME", help="What runs call this host. [default: its host name]")
@options.trusted_network
def worker(**chosen: Any) -> Exit:
    """Compile and time for the runs on a Dask scheduler.

    Whoever reaches the scheduler at ADDRESS can run code on this host, as you. So off the loopback
    interface, it takes TLS or --trusted-network.
    """
    from tuitune.cli.worker import serve_cluster

    return serve_cluster(**chosen)
