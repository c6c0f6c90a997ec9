"""The words that tables use for how a candidate ended."""

import re
import unicodedata

from tuitune.model.candidate import Status

_WORDS = {
    Status.OK: "ok okay success successful succeeded pass passed done complete completed finished valid "
    "correct good true yes y ✓ ✔",
    Status.SKIPPED: "skip skipped invalid pruned unsupported constraints invalidconfig excluded",
    Status.CANCELLED: "canceled aborted interrupted",
    Status.QUEUED: "pending waiting todo",
    Status.BENCHMARKING: "running",
    Status.WRONG: "incorrect mismatch correctness",
    Status.RUN_ERROR: "false no n ✗ ✘ runtime oom segfault killed",
    Status.COMPILE_ERROR: "compile",
}
_STATUS_OF = {word: status for status, words in _WORDS.items() for word in words.split()}
_STATUS_OF |= {status.replace("_", ""): status for status in Status}
_FRAGMENTS = (
    (Status.TIMEOUT, "timeout|timedout"),
    (Status.COMPILE_ERROR, "(compil|build).*(err|fail)|(err|fail).*(compil|build)"),
    (Status.WRONG, "wrong|incorrect|mismatch|(verif|valid|check|correctness).*(err|fail)"),
    (Status.RUN_ERROR, "err|fail|crash|exception|outofmemory"),
)
# What stands in a cell for nothing.
BLANKS = frozenset({"", "-", "–", "—", "--", "na", "n/a", "#n/a", "nan", "none", "null"})
STATUS_HEADERS = frozenset({"status", "row_status", "invalidity"})


def status_named(cell: str) -> Status | None:
    word = re.sub(r"[\s_.-]", "", unicodedata.normalize("NFKC", cell[:100]).casefold())
    return _STATUS_OF.get(word) or next((status for status, part in _FRAGMENTS if re.search(part, word)), None)


def is_blank(cell: str) -> bool:
    return cell.strip().casefold() in BLANKS


def is_true(cell: str) -> bool:
    return cell.strip() in ("1", "1.0") or status_named(cell) is Status.OK
