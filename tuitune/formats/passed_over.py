"""Which files and folders a search for runs skips, and why."""

import enum
from collections import Counter

from tuitune.model.text import count_of

MAX_EXAMPLES = 3
# Sources, build products and media: not worth opening.
_OTHER_SUFFIXES = """a bc bin c cc cl cmake cpp cu cubin cuh d dll dylib exe gif h hip hpp hsaco html ipynb
    jpg js ll llir lock md mlir neff npy npz ntff o obj onnx pdf pkl png pt ptx py pyc pyi rs
    rst s safetensors sh so spv svg tar toml ts ttgir ttir vmfb whl yaml yml zip"""
_PASSED_SUFFIXES = frozenset(_OTHER_SUFFIXES.split())
_TEMPORARY_SUFFIXES = frozenset({"part", "partial", "swp", "temp", "tmp"})
_PASSED_FOLDERS = frozenset({".git", ".hg", ".venv", ".tox", "__pycache__", "node_modules", "site-packages"})
_TRITON_STAGING = "tmp.pid_"
_PROJECT_STEMS = """angular bower cmakepresets cmakeuserpresets compile_commands composer deno jsconfig lerna
    npm-shrinkwrap package package-lock renovate tsconfig vcpkg"""
_PROJECT_FILES = frozenset(_PROJECT_STEMS.split())


class Reason(enum.Enum):
    """Why a file was skipped. The reasons that most likely hide the user's results come first."""

    JSON = "JSON with no record that has a time, such as time_ms, or a throughput"
    TABLE = "a table in which no column is a time; name the file to be told what to pass"
    TEXT = "text that is neither a table nor JSON"
    EMPTY = "empty"
    BINARY = "not UTF-8 text"
    SPECIAL = "a pipe, a device or a broken link"
    TEMPORARY = "hidden or temporary"
    PROJECT = "a project's own settings"
    KIND = "source code, a build product or a document"
    FOLDER = "a folder of packages or of version control"


def reason_by_name(name: str) -> Reason | None:
    stem, dot, suffix = name.lower().removesuffix(".gz").rpartition(".")
    if name.startswith(".") or name.endswith("~") or (dot and suffix in _TEMPORARY_SUFFIXES):
        return Reason.TEMPORARY
    if suffix == "json" and stem.partition(".")[0] in _PROJECT_FILES:
        return Reason.PROJECT
    return Reason.KIND if dot and suffix in _PASSED_SUFFIXES else None


def is_passed_folder(name: str) -> bool:
    return name in _PASSED_FOLDERS or name.startswith(_TRITON_STAGING)


class PassedOver:
    def __init__(self) -> None:
        self._counts: Counter[Reason] = Counter()
        self._examples: dict[Reason, list[str]] = {}

    def add(self, path: str, reason: Reason) -> None:
        self._counts[reason] += 1
        if self._counts[reason] <= MAX_EXAMPLES:
            self._examples.setdefault(reason, []).append(path.removeprefix("./"))

    def lines(self) -> list[str]:
        """Returns a line for each reason, with some example paths."""
        lines = []
        for reason in filter(self._counts.get, Reason):
            more = self._counts[reason] - MAX_EXAMPLES
            others = f" and {count_of(more, 'other')}" if more > 0 else ""
            lines.append(f"{', '.join(sorted(self._examples[reason]))}{others}: {reason.value}")
        return lines
