"""Stops, and writes down, any connection that a test's process would make beyond this machine.

Dask finds its own address by aiming a socket at a public name server, unless it is told not to.
"""

import os
import sys


def _loopback_only(event, arguments):
    if event in ("socket.connect", "socket.bind") and isinstance(address := arguments[1], tuple):
        host = address[0]
        if host not in ("127.0.0.1", "::1"):
            with open(os.environ["TUITUNE_TEST_STRAYS"], "a") as strays:  # noqa: PTH123
                strays.write(f"{sys.argv}: {event} {address}\n")
            raise PermissionError(f"the tests stay on the loopback interface, and {host} is not it")


sys.addaudithook(_loopback_only)
