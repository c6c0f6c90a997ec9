"""What can be checked about a cluster without importing Dask."""

import importlib.util
import ipaddress
import shlex
import sys
import urllib.parse

from tuitune.model.errors import InputError

REQUIREMENT = "distributed>=2026.11"
DEFAULT_PORT = 8786


def check_usable(address: str) -> None:
    if importlib.util.find_spec("distributed") is None:
        python, wanted = shlex.quote(sys.executable), shlex.quote(REQUIREMENT)
        has_pip = importlib.util.find_spec("pip") is not None
        command = f"{python} -m pip install" if has_pip else f"uv pip install --python {python}"
        raise InputError(
            f"a cluster needs Dask, which is the extra tuitune[cluster]. Install it with: {command} {wanted}"
        )
    full_address(address, "tcp")


def full_address(written: str, default_scheme: str) -> str:
    """As `scheme://host:port`."""
    text = written.strip()
    try:
        parts = urllib.parse.urlsplit(text if "://" in text else f"{default_scheme}://{text}")
        host, port = parts.hostname, parts.port
        is_plain = not (parts.path.strip("/") or parts.query or parts.username or " " in text)
        if parts.scheme not in ("tcp", "tls") or not host or port == 0 or not is_plain:
            raise ValueError
    except ValueError:
        raise InputError(
            f"'{written}' is not a scheduler's address. Write it as tcp://HOST:PORT or tls://HOST:PORT."
        ) from None
    if _is_wildcard(host):
        raise InputError(f"'{written}' names no host. Give the name or address of the scheduler's machine.")
    return f"{parts.scheme}://{f'[{host}]' if ':' in host else host}:{port or DEFAULT_PORT}"


def _is_wildcard(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_unspecified
    except ValueError:
        return False
