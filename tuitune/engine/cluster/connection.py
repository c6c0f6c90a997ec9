"""Connecting to a scheduler. Both the runner and the workers use this."""

import asyncio
import contextlib
import logging
import ssl
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from distributed import Security
from distributed.comm.addressing import get_address_host
from distributed.comm.core import Comm, CommClosedError, connect
from distributed.versions import VersionMismatchWarning

from tuitune.engine.cluster.address import EXPOSED, full_address, is_exposed, require_protected
from tuitune.model.errors import RunError

# Dask retries within each of these timeouts. The first is short, since the user is told only once it has expired.
FIRST_TRY_S = 0.5
LATER_TRIES_S = 3.0
GREETING_S = 10.0
# The keys are OpenSSL's X509_V_ERR_CERT_NOT_YET_VALID and X509_V_ERR_CERT_HAS_EXPIRED.
_OUT_OF_DATE = {9: "is not valid yet. Check this machine's clock", 10: "has expired. Make a new one"}

Role = Literal["client", "worker"]


@dataclass(frozen=True)
class Route:
    address: str
    security: Security
    # This machine's address on the interface that leads to the scheduler.
    local_host: str


def quieten_dask() -> None:
    """Silences Dask, which logs a traceback for each lost connection. We report the loss ourselves, once."""
    for name in ("distributed", "distributed.client", "tornado"):
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)
    warnings.simplefilter("ignore", VersionMismatchWarning)


async def await_scheduler(written: str, trusted_network: bool, role: Role, on_wait: Callable[[str], None]) -> Route:
    """Waits until a scheduler answers, however long that takes. Raises RunError if the connection is rejected."""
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
    require_protected(address, trusted_network)
    if address.startswith("tls"):
        _require_current_certificate(security.get_tls_config_for_role(role), arguments["ssl_context"])
    patience_s = FIRST_TRY_S
    while True:
        try:
            comm = await asyncio.wait_for(connect(address, patience_s, **arguments), patience_s + GREETING_S)
        except Exception as error:
            if fault := _date_fault(error):
                raise RunError(
                    f"the TLS certificate of the scheduler at {address}, or of its authority, {fault}."
                ) from error
            if isinstance(error, CommClosedError) or not isinstance(error, OSError):
                raise RunError(
                    f"{address} turned the connection away. If it is a Dask scheduler with TLS, "
                    f"use tls:// and a certificate from its authority: {settings}."
                ) from error
            on_wait(f"Waiting for a scheduler at {address}.")
            patience_s = LATER_TRIES_S
        else:
            try:
                if not trusted_network and address.startswith("tcp"):
                    await _require_local_scheduler(comm, address)
                return Route(address, security, get_address_host(comm.local_address))
            finally:
                await comm.close()


async def _require_local_scheduler(comm: Comm, address: str) -> None:
    """Refuses a scheduler that we reached on loopback but that listens on other interfaces too.

    Dask's scheduler does that when it is started without `--host`.
    """
    try:
        await comm.write({"op": "identity", "reply": True})
        own = (await asyncio.wait_for(comm.read(), GREETING_S))["address"]
    except (OSError, KeyError, TypeError) as error:
        raise RunError(f"what answers at {address} is not a Dask scheduler") from error
    if is_exposed(own):
        raise RunError(
            f"the scheduler at {address} also listens at {own}, {EXPOSED} "
            "For one machine, start the scheduler with --host 127.0.0.1."
        )


def _require_current_certificate(files: dict[str, str | None], client: ssl.SSLContext) -> None:
    """Raises RunError if our certificate is expired or not yet valid.

    A scheduler would reject it without giving a reason, so we try a TLS handshake with ourselves, in memory.
    """
    if not (certificate := files["cert"]):
        return
    server, to_server, to_client = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.MemoryBIO(), ssl.MemoryBIO()
    try:
        server.load_cert_chain(certificate, files["key"])
        ends = client.wrap_bio(to_client, to_server), server.wrap_bio(to_server, to_client, server_side=True)
        for end in ends * 2:
            with contextlib.suppress(ssl.SSLWantReadError):
                end.do_handshake()
    except OSError as error:
        # Other errors are left to the scheduler, which may trust a different authority than we do.
        if fault := _date_fault(error):
            raise RunError(f"the TLS certificate {certificate}, or that of its authority, {fault}.") from error


def _date_fault(error: BaseException | None) -> str:
    while error and not isinstance(error, ssl.SSLCertVerificationError):
        error = error.__cause__
    return _OUT_OF_DATE.get(error.verify_code, "") if isinstance(error, ssl.SSLCertVerificationError) else ""
