"""The command that lends a host to a cluster."""

import click

from tuitune.cli import options
from tuitune.cli.exits import Exit


@click.command(epilog=options.example("tuitune worker tcp://head:8786 --compile-jobs 0 --device 0 --device 1"))
@click.argument("address")
@click.option(
    "--compile-jobs",
    type=click.IntRange(0, 1024),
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
def worker(address: str, compile_jobs: int | None, devices: tuple[str, ...], name: str | None) -> Exit:
    """Compile and time for the runs on a Dask scheduler.

    Whoever reaches the scheduler at ADDRESS can run code on this host, as you.
    """
    from tuitune.cli.output import remark
    from tuitune.engine.cluster.address import check_usable

    check_usable(address)
    from tuitune.engine.cluster.worker import make_offer, serve

    serve(address, make_offer(name, compile_jobs, devices), remark)
    return Exit.INTERRUPTED


COMMANDS = (worker,)
