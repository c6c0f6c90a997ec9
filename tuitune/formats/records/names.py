"""Infers from a file's or folder's name which candidate it belongs to, what it holds, and its parameters."""

import enum
import functools
import re
from typing import Literal, NamedTuple

from tuitune.formats.headers import words_of
from tuitune.formats.logs import is_log_name
from tuitune.formats.passed_over import Reason, is_passed_folder, reason_by_name
from tuitune.formats.records.keys import Kind, key_named
from tuitune.formats.tables.problems import is_tuned, may_be_problem

Form = Literal["json", "yaml", "toml", "table", "text", "log"]
_FORMS: dict[Form, str] = {
    "json": "json jsonl ndjson",
    "yaml": "yaml yml",
    "toml": "toml",
    "table": "csv tsv",
    "text": "txt dat ini cfg conf env properties params config result time rc ret exit code exitcode status",
}
_FORM_OF = {suffix: form for form, suffixes in _FORMS.items() for suffix in suffixes.split()}
_CANDIDATE = "cand(?:idate)?|trial|config(?:uration)?|cfg|variant"
_NUMBERED = re.compile(rf"(?:{_CANDIDATE})[ _.#-]*[0-9a-f]*\d.*", re.IGNORECASE)
_ROLES = (
    "results?|metrics|timings?|times?|stats|measurements?|perf|output|out|config|cfg|params|args|meta|compile|build"
    "|run|bench|benchmark|check|verify|logs?|stdout|stderr|err|errors?|exit|code|status"
)
# Names of a candidate's subfolders, as opposed to names of other candidates.
_PART = re.compile(rf"{_ROLES}|outputs|artifacts|\.hydra", re.IGNORECASE)
_ROLE_AT_START = re.compile(rf"(?:(?:{_ROLES})(?:[._-]|$))+", re.IGNORECASE)
_ROLE_AT_END = re.compile(rf"(?:[._-](?:{_ROLES}))+$", re.IGNORECASE)
_RESULT = re.compile(r"results?|metrics|timings?|measurements?|bench|benchmark|perf")
# Names of copies of a candidate, and of files about the whole sweep.
_NO_CANDIDATE = re.compile(
    r"(?:best|latest|last|winner|top\d*|summary|overall|report|index|manifest|plots?|figures|scripts|src|tmp|cache)"
    r"(?:[._-].*)?|.*[._-]summary",
    re.IGNORECASE,
)
_NOT_READ = re.compile(
    r"(?:.*\b)?(?:best|old|bak|backup|orig|prev|previous|trace|timeline|readme|license|makefile)\b.*"
)
_SWEEP = re.compile(
    r"(?:.*[ _.-])?(?:out|outputs?|results?|runs?|sweeps?|exp|experiments?|logs?|candidates|trials|tuning|tune)"
    r"(?:[ _.\d-].*)?|v\d+|.*20\d\d-?[01]\d-?[0-3]\d.*",
    re.IGNORECASE,
)
_HASH = re.compile(r"(?<![0-9A-Za-z])(?=[a-f]*\d)[0-9a-f]{6,}(?![0-9A-Za-z])|\d+")
_TIMESTAMP = re.compile(r"[_-]20\d\d-?\d\d-?\d\d(?:[T_-][\d:-]+)?$")
_PAIR = re.compile(r"([A-Za-z]+(?:_[A-Za-z]+)*)[_-]?(\d+(?:\.\d+)?(?:x\d+)*)(?:[_,-]+|$)")


class Likeness(enum.IntEnum):
    """How much a name looks like a candidate's."""

    WORD = 0
    NUMBERED = 1
    PLAIN = 2


class FileRole(NamedTuple):
    form: Form
    stem: str
    kind: Kind
    # "compile" or "check", if the file belongs to that stage alone.
    stage: str
    is_result: bool
    is_log: bool


@functools.lru_cache(maxsize=1 << 15)
def role_of(name: str) -> FileRole | None:
    """Classifies a file by its name, which may include a folder. None if it says nothing about its candidate."""
    folder, _, name = name.rpartition("/")
    stem, dot, suffix = name.removesuffix(".gz").rpartition(".")
    form = _FORM_OF.get(suffix.lower()) if dot else "text"
    stem = stem if dot and (form != "text" or suffix.lower() in ("txt", "dat")) else name
    is_log = is_log_name(name)
    if not (form or is_log) or reason_by_name(name) in (Reason.TEMPORARY, Reason.PROJECT):
        return None
    words = words_of(stem)
    if _NOT_READ.fullmatch(" ".join(words)) or stem == "pyproject" or key_named(stem).is_aside:
        return None
    # In cand_3.config.json and config_3.json, the role is the word that remains without the candidate's number.
    own = [word for word in words if not any(map(str.isdigit, word))]
    own = own[-1:] if len(own) < len(words) else own
    # In settings.env and params.ini, the suffix gives only the syntax.
    own = own[:-1] if len(own) > 1 and suffix.lower() in ("env", "ini", "properties") else own
    group = key_named(" ".join(own)).group or Kind.PLAIN
    stage = next(filter(None, (key_named(word).stage for word in [*words, folder])), "")
    is_result = any(map(_RESULT.fullmatch, own))
    return FileRole(form or "log", stem, min(group, Kind.PLAIN), stage, is_result, is_log)


@functools.lru_cache(maxsize=1 << 15)
def owner_of(name: str) -> tuple[str, str]:
    """For candidates that share a folder: returns the candidate's name in this file's, and the key of all its files."""
    stem = name.rpartition("/")[2].removesuffix(".gz")
    stem = _ROLE_AT_END.sub("", re.sub(r"\.[A-Za-z]\w*$", "", stem))
    start = _ROLE_AT_START.match(stem)
    return stem, stem[start.end() :] if start else stem


def likeness_of(name: str) -> Likeness:
    return Likeness.PLAIN if "=" in name or _NUMBERED.fullmatch(name) else Likeness(any(map(str.isdigit, name)))


def is_one_candidate(name: str) -> bool:
    return bool(_NUMBERED.fullmatch(name))


def names_a_candidate(stem: str) -> bool:
    """Whether a file's name clearly identifies one candidate among several."""
    return stem.isdigit() or likeness_of(stem) is Likeness.PLAIN


def is_part(name: str) -> bool:
    return bool(_PART.fullmatch(name))


def may_be_candidate(name: str) -> bool:
    return not (name.startswith(".") or _NO_CANDIDATE.fullmatch(name) or is_passed_folder(name))


def is_sweep(name: str) -> bool:
    """Whether a folder's name marks it as a whole run. Any other folder may be one workload of a run."""
    return "=" not in name and bool(_SWEEP.fullmatch(name))


def pattern_of(name: str) -> str:
    """Returns a name without its numbers, hashes and values, which is the same for all the names of one script."""
    return "=".join(settings_in(name)) + "=" if "=" in name else _HASH.sub("#", name)


def natural_order(name: str) -> list[str]:
    """Returns a sort key that puts cand_9 before cand_10."""
    return [re.sub(r"\d+", lambda digits: digits[0].zfill(20), name), name]


def settings_in(name: str) -> dict[str, str]:
    """Returns the parameters in a name such as tile=8_unroll=2 or tile8_unroll2."""
    name = _TIMESTAMP.sub("", name)
    if "=" not in name:
        pairs = list(_PAIR.finditer(name := re.sub(rf"(?i)^(?:{_CANDIDATE}|run|job|exp|id|c)[_-]?\d+[_-]*", "", name)))
        is_all = sum(len(pair[0]) for pair in pairs) == len(name)
        is_telling = len(pairs) > 1 or any(is_tuned(pair[1]) or may_be_problem(pair[1]) for pair in pairs)
        return {pair[1]: pair[2] for pair in pairs} if is_all and is_telling else {}
    first, *middle, last = name.split("=")
    keys, values = [re.split(r"(?:^|[_-])\d+[_-]+|[,; ]|__", first)[-1]], []
    for part in middle:
        halves = re.fullmatch(r"(.*?)(?:__|[,; +])+([A-Za-z].*)", part) or re.fullmatch(r"(.+?)[_-]([A-Za-z].*)", part)
        if halves is None:
            return {}
        values.append(halves[1])
        keys.append(halves[2])
    return dict(zip(keys, [*values, last], strict=True)) if all(keys) else {}
