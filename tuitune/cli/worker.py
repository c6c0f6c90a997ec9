"""`worker`: compile and time candidates for the runs on a cluster."""

from tuitune.cli.exits import Exit
from tuitune.cli.output import remark
from tuitune.engine.cluster.address import check_usable


def serve_cluster(
    address: str, compile_jobs: int | None, devices: tuple[str, ...], name: str | None, trusted_network: bool
) -> Exit:
    # Before Dask is imported, since this says how to install it if it is missing.
    check_usable(address, trusted_network)
    from tuitune.engine.cluster.worker import make_offer, serve

    serve(address, trusted_network, make_offer(name, compile_jobs, devices), remark)
    return Exit.INTERRUPTED
