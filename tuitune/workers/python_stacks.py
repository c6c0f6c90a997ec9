"""The stacks that Python's faulthandler prints when a kernel crashes or hangs in the worker itself."""

import re
from pathlib import Path

from tuitune.workers.child.user_code import OWN_FOLDERS

_FRAME = re.compile(r'^  File "(.*)", line (\d+) in .*\n?', re.MULTILINE)
_ESCAPED = re.compile(r"\\(?:x[0-9a-f]{2}|u[0-9a-f]{4}|U000[0-9a-f]{5})")
_MODULES = re.compile(r"^Extension modules: .*\n?", re.MULTILINE)
_INSTALLED = re.compile(r"^<|/lib/python|/site-packages/")


def tidied(output: str) -> str:
    """Removes tuitune's frames, and decodes the paths, which faulthandler escapes to ASCII."""

    def tidy(frame: re.Match[str]) -> str:
        line = _ESCAPED.sub(lambda escape: chr(int(escape[0][2:], 16)), frame[0]).encode(errors="replace").decode()
        return "" if line.partition('"')[2].startswith(OWN_FOLDERS) else line

    return _MODULES.sub("", _FRAME.sub(tidy, output))


def crashed_at(output: str) -> str:
    """The innermost line of the user's, as "kernel.py:12", in output that is `tidied`."""
    threads = output.partition("Fatal Python error")[2]
    # A thread that native code started is not among them.
    crashed = threads.partition("Current thread")[2].partition("\n\n")[0] or threads
    places = (f"{Path(path).name}:{line}" for path, line in _FRAME.findall(crashed) if not _INSTALLED.search(path))
    return next(places, "")
