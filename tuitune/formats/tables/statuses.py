"""The words that tables use for how a candidate ended."""

import re
import unicodedata

from tuitune.formats.headers import spaced_words
from tuitune.model.candidate import Status

_TRUE = frozenset({"true", "t", "yes", "y", "on", "✓", "✔", "✅", "☑"})
_FALSE = frozenset({"false", "f", "no", "n", "off", "✗", "✘", "❌", "✕", "×"})
_ZERO_OR_ONE = re.compile(r"[+-]?0+(?:[.,]0*)?(?:e[+-]?0+)?|(\+?1(?:[.,]0*)?(?:e[+-]?0+)?)")
_WORDS = {
    Status.OK: "ok okay success successful succeeded pass passed done complete completed finished valid correct good "
    "match matched matches verified validated fine measured benchmarked reference noerror noerrors true yes y ✓ ✔ ✅",
    Status.SKIPPED: "skip skipped invalid pruned unsupported constraints invalidconfig excluded infeasible",
    Status.CANCELLED: "canceled aborted interrupted",
    Status.QUEUED: "pending waiting todo",
    Status.BENCHMARKING: "running started inprogress",
    Status.WRONG: "incorrect mismatch correctness",
    Status.RUN_ERROR: "false no n ✗ ✘ ❌ runtime oom segfault killed",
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
# These are matched against a cell's words, with a space between them.
_FAILURE = re.compile(
    r"\b(?:fail(?:s|ed|ure|ures|ing)?|err(?:or|ors|ored)?|wrong|incorrect|mismatch(?:es|ed)?|invalid|crash(?:es|ed)?"
    r"|timeout|timed out|oom|out of (?:memory|resources)|segfault|segv|segmentation fault|sig(?:segv|abrt|kill|bus|ill)"
    r"|killed|abort(?:ed)?|exception|traceback|diverged|hang|hung|bad|broken|garbage|corrupt(?:ed)?|differs?|nok|ko|dnf"
    r"|unsuccessful|rejected|miscompiled?|(?:not|no|t) (?:ok|pass(?:ed)?|correct|valid|match|close|equal|compile))\b"
)
# Words that can accompany a failure word without adding anything, as in "compile error" or "wrong results".
_FILLER = re.compile(
    r"\b(?:compil\w*|build|link|run|runtime|launch|exec\w*|check|test|verif\w*|validat\w*|correctness|numeric\w*|cuda"
    r"|results?|outputs?|answers?|values?|config|kernel|is|was|did|does|didn|doesn|with|to|in|at|the|\d+)\b"
)
_DENIED = re.compile(r"\b(?:no|0|zero|without|never) (?:fail|err|mismatch|crash)\w*|\b(?:max|abs|rel|mean|rms) err\w*")
_SYMBOLS_OF_FAILURE = ("✗", "✘", "❌")
# Spellings of an empty cell.
BLANKS = frozenset({"", "-", "–", "—", "--", "na", "n/a", "#n/a", "nan", "none", "null"})
STATUS_HEADERS = frozenset({"status", "row_status", "invalidity"})


def _bare(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell[:100]).casefold().strip().removesuffix("\ufe0f")


def status_named(cell: str) -> Status | None:
    """Returns the status that a cell of a status column names, or None if the word is unknown."""
    word = re.sub(r"[\s_.!\[\]-]", "", _bare(cell))
    word = word.strip("✓✔✅\ufe0f") or word
    return _STATUS_OF.get(word) or next((status for status, part in _FRAGMENTS if re.search(part, word)), None)


def truth_of(cell: str) -> bool | None:
    """Reads true or false in any common spelling. Returns None for anything else."""
    if number := _ZERO_OR_ONE.fullmatch(word := _bare(cell)):
        return bool(number[1])
    return True if word in _TRUE else False if word in _FALSE else None


def mentions_failure(cell: str) -> bool:
    return bool(_FAILURE.search(_DENIED.sub("", spaced_words(cell)))) or cell.startswith(_SYMBOLS_OF_FAILURE)


def states_failure(cell: str) -> bool:
    """Whether a cell of any column states a failure outright. "FAIL: 3 differ" does, and error_diffusion does not."""
    if not mentions_failure(cell):
        return False
    opening = spaced_words(re.split(r"[:;,(]| - ", cell[:200].strip(" (["), maxsplit=1)[0])
    rest, failures = _FAILURE.subn("", opening)
    is_exception = re.match(r"[\w.]+(?:Error|Exception)\b", cell.strip())
    return bool(is_exception or (failures and not _FILLER.sub("", rest).strip())) or cell.startswith(
        _SYMBOLS_OF_FAILURE
    )


def is_blank(cell: str) -> bool:
    return cell.strip().casefold() in BLANKS


def is_true(cell: str) -> bool:
    return truth_of(cell) or status_named(cell) is Status.OK
