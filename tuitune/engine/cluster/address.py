"""Checks on a scheduler's address that need no connection."""

import contextlib
import importlib.util
import ipaddress
import re
import shlex
import socket
import sys
import urllib.parse

from tuitune.model.errors import InputError

REQUIREMENT = "distributed>=2026.11"
DEFAULT_PORT = 8786
EXPOSED = (
    "off the loopback interface and without TLS, so whoever reaches it or a worker could run code as you. "
    "Either use tls:// with Dask's TLS settings (see docs/cluster.md), or, if you trust everyone on the network, "
    "pass --trusted-network to `worker` and beside --cluster (in Python, trusted_network=True)."
)


def check_usable(address: str, trusted_network: bool) -> None:
    if importlib.util.find_spec("distributed") is None:
        python, wanted = shlex.quote(sys.executable), shlex.quote(REQUIREMENT)
        has_pip = importlib.util.find_spec("pip") is not None
        command = f"{python} -m pip install" if has_pip else f"uv pip install --python {python}"
        raise InputError(
            f"a cluster needs Dask, which is the extra tuitune[cluster]. Install it with: {command} {wanted}"
        )
    if is_exposed(full_address(address, "tcp")):
        # Dask is slow to import, so its default scheme is looked up only when it matters.
        require_protected(full_address(address, _default_scheme()), trusted_network)


def full_address(written: str, default_scheme: str) -> str:
    """Returns the address as `scheme://host:port`."""
    text = written.strip()
    if re.search("[@?#]", text):
        # The message does not quote the address, which may hold a password.
        raise InputError("a scheduler's address takes no user, password or token. Write it as tls://HOST:PORT.")
    try:
        parts = urllib.parse.urlsplit(text if "://" in text else f"{default_scheme}://{text}")
        host, port = parts.hostname, parts.port
        if parts.scheme not in ("tcp", "tls") or not host or port == 0 or parts.path.strip("/") or " " in text:
            raise ValueError
    except ValueError:
        raise InputError(
            f"'{written}' is not a scheduler's address. Write it as tcp://HOST:PORT or tls://HOST:PORT, "
            "with an IPv6 address in brackets."
        ) from None
    if ip := _as_ip(host):
        if ip.is_unspecified:
            raise InputError(f"'{written}' names no host. Give the name or address of the scheduler's machine.")
        host = str(ip)
    return f"{parts.scheme}://{bracketed(host)}:{port or DEFAULT_PORT}"


def bracketed(host: str) -> str:
    return f"[{host}]" if ":" in host else host


def is_exposed(address: str) -> bool:
    """Whether a full address has no TLS, and may be off this machine's loopback interface."""
    parts = urllib.parse.urlsplit(address)
    return parts.scheme != "tls" and not _is_loopback(parts.hostname or "")


def require_protected(address: str, trusted_network: bool) -> None:
    if not trusted_network and is_exposed(address):
        raise InputError(f"{address} is {EXPOSED}")


def _is_loopback(host: str) -> bool:
    """Only `localhost` is resolved. Any other name could resolve to a different address by the time it is used."""
    hosts = [host]
    if host == "localhost":
        with contextlib.suppress(OSError):
            hosts = [str(found[4][0]) for found in socket.getaddrinfo(host, None)]
    return all((ip := _as_ip(each)) and ip.is_loopback for each in hosts)


def _as_ip(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        ip = ipaddress.ip_address(host)
    except ValueError:
        return None
    return getattr(ip, "ipv4_mapped", None) or ip


def _default_scheme() -> str:
    import dask.config

    return "tls" if dask.config.get("distributed.comm.require-encryption", False) else "tcp"
