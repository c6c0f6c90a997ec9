"""Turning the sanitizers' output into a report for a row."""

import re
from collections.abc import Callable

from tuitune.model import plugins
from tuitune.model.errors import InputError

# Every report starts with this, followed by what was found.
LEAD_IN = "Sanitizers: "
FOUND = f"{LEAD_IN}found "
MAX_LINES = 150
_FRAME = re.compile(r" *#(\d+) 0x[0-9a-f]+ +(?:in )?(.*?)(?: \(BuildId: \w+\))?")
_PLACED = re.compile(r"(.*?) (/.*?|\S+):(\d+)(?::\d+)?")
# The frame that called the kernel. It and the frames outside it belong to tuitune and Python.
_CALLER = re.compile(r"libffi|\bffi_|/_ctypes|<unknown module>")
_FINDING = re.compile(r"ERROR: \w+Sanitizer: (?:attempting )?(?P<address>[\w-]+)|: runtime error: (?P<undefined>.*)")
_ACCESS = re.compile(r"^(READ|WRITE) of size (\d+) at (0x[0-9a-f]+)", re.MULTILINE)
_ARRAY = re.compile(r"^tuitune-array (\d+) (\d+) (.*)\n", re.MULTILINE)
_SHADOW = re.compile(r"^Shadow bytes around.*\n(?:(?:  |=>)0x.*\n?)*", re.MULTILINE)
_NOISE = re.compile(r"=+$|\w+Sanitizer:DEADLY|==\d+==ABORTING|Address 0x\w+ is a wild pointer|\s*$")


def can_sanitize(backend: str) -> bool:
    return bool(plugins.load("backends", backend).sanitizes)


def require_sanitizers(backend: str) -> None:
    if not can_sanitize(backend):
        raise InputError(f"The '{backend}' back end cannot build with the sanitizers. The 'c' back end can.")


def not_run(why: str) -> str:
    return f"{LEAD_IN}not run: {why}"


def with_report(trace: str, report: str) -> str:
    return f"{trace}\n\n{report}" if report else trace


def headline_in(trace: str) -> str:
    return "".join(trace.partition(f"\n\n{LEAD_IN}")[1:]).lstrip().partition("\n")[0]


def without_report(trace: str) -> str:
    return trace.partition(f"\n\n{LEAD_IN}")[0]


def report_on(output: str, study_dir: str, is_own: Callable[[str], bool], failure: str) -> str:
    """Returns a one-line summary of the first finding, then the findings. `failure` is how the sanitized run failed."""
    lines = _tidied(_SHADOW.sub("", _ARRAY.sub("", output)), study_dir)
    first = next(((at, match) for at, line in enumerate(lines) if (match := _FINDING.search(line))), None)
    if first is None:
        return LEAD_IN + (f"no findings. That build failed too: {failure}" if failure else "no findings.")
    at, finding = first
    what = finding["undefined"] or finding["address"]
    if what.isupper():
        what = f"SIG{what}"
    elif what == "use-after-poison":
        what = _beside_an_argument(output) or what
    stack = re.search(r"(?:^  #\d+ .*\n)+", "\n".join([*lines[at:], ""]), re.MULTILINE)
    places = re.findall(r" at (.+):(\d+)$", stack[0] if stack else "", re.MULTILINE)
    where = next((f"at {path.rpartition('/')[2]}:{line}: " for path, line in places if is_own(path)), "")
    return "\n".join([f"{FOUND}{where}{what}", *lines[at : at + MAX_LINES]])


def _tidied(output: str, study_dir: str) -> list[str]:
    """Formats the stack frames as in a crash's trace, and drops those of tuitune and Python."""
    lines, is_ours = [], False
    for line in output.split("\n"):
        if frame := _FRAME.fullmatch(line):
            is_ours = frame[1] != "0" and (is_ours or bool(_CALLER.search(frame[2])))
            placed = _PLACED.fullmatch(frame[2])
            line = f"  #{frame[1]} " + (f"{placed[1]} at {placed[2]}:{placed[3]}" if placed else frame[2].strip())
        if not (frame and is_ours) and not _NOISE.match(line):
            lines.append(line.replace(f"{study_dir}/./", "").replace(f"{study_dir}/", ""))
    return lines


def _beside_an_argument(output: str) -> str:
    if not (access := _ACCESS.search(output)):
        return ""
    address, size_bytes = int(access[3], 16), int(access[2])
    distances = [
        (int(start) - address, "before the start of", name)
        if address < int(start)
        else (max(address - int(end), 0), "past the end of", name)
        for start, end, name in _ARRAY.findall(output)
    ]
    # The poisoned bytes on each side of an argument are less than two pages.
    distance_bytes, side, name = min(distances, default=(1 << 20, "", ""))
    return f"a {access[1].lower()} of {size_bytes:,} bytes {side} '{name}'" if distance_bytes < 1 << 17 else ""
