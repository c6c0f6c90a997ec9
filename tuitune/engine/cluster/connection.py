"""Reaching a scheduler, for a runner and a worker alike."""

import asyncio
import logging
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from distributed import Security
from distributed.comm.addressing import get_address_host
from distributed.comm.core import CommClosedError, connect
from distributed.versions import VersionMismatchWarning

from tuitune.engine.cluster.address import full_address
from tuitune.model.errors import RunError

# Dask tries again and again within this time. A notice follows the first failure, so that one is short.
FIRST_TRY_S = 0.5
LATER_TRIES_S = 3.0
GREETING_S = 10.0


@dataclass(frozen=True)
class Route:
    address: str
    security: Security
    # This machine's address on the interface that leads to the scheduler.
    local_host: str


def quieten_dask() -> None:
    """It logs a traceback for each lost connection. We say what was lost, once and in words."""
    for name in ("distributed", "distributed.client", "tornado"):
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)
    warnings.simplefilter("ignore", VersionMismatchWarning)


async def await_scheduler(written: str, role: Literal["client", "worker"], on_wait: Callable[[str], None]) -> Route:
    """Waits for as long as nothing answers. Raises RunError if something does, and turns us away."""
    settings = f"ca-file, {role}.cert and {role}.key under distributed.comm.tls"
    try:
        security = Security()
        arguments = security.get_connection_args(role)
    except (OSError, ValueError) as error:
        raise RunError(f"Dask's TLS settings cannot be used: {error}. Check {settings}.") from error
    address = full_address(written, "tls" if security.require_encryption else "tcp")
    if address.startswith("tls") and arguments["ssl_context"] is None:
        raise RunError(f"{address} needs a certificate. Set {settings} in Dask's configuration.")
    if address.startswith("tcp") and security.require_encryption:
        raise RunError(f"Dask's configuration requires encryption, so the address cannot be {address}.")
    patience_s = FIRST_TRY_S
    while True:
        try:
            comm = await asyncio.wait_for(connect(address, patience_s, **arguments), patience_s + GREETING_S)
        except Exception as error:
            if isinstance(error, CommClosedError) or not isinstance(error, OSError):
                raise RunError(
                    f"{address} turned the connection away. If it is a Dask scheduler with TLS, "
                    f"use tls:// and a certificate from its authority: {settings}."
                ) from error
            on_wait(f"Waiting for a scheduler at {address}.")
            patience_s = LATER_TRIES_S
        else:
            local_host = get_address_host(comm.local_address)
            await comm.close()
            return Route(address, security, local_host)
