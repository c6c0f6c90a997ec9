"""Recognises the columns that identify a row or name its files, and so are not parameters."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable

from tuitune.formats.headers import Header, spaced_words
from tuitune.formats.tables.numbers import is_number, rough_number, rough_time
from tuitune.formats.tables.roles import Roles, Sample
from tuitune.formats.tables.statuses import is_blank

# These are matched against the whole of a name's words, with a space between them.
_CANDIDATE = "(?:candidate|cand|config|cfg|configuration|trial|run|job|exp|experiment|row|record)"
_ID = re.compile(rf"(?:{_CANDIDATE} ?)?(?:id|uid|uuid|idx|index)|{_CANDIDATE} (?:no|nr|num|number)|")
_NAME = re.compile(rf"(?:{_CANDIDATE} ?)?(?:name|label|tag)|candidate|cand|trial|run|job|experiment")
_COUNTER = re.compile(
    r"(?:rep|repeat|repetition|replicate|replica|run|trial|iteration|iter|it|sample|round|pass|loop|measurement|attempt|retry|try)"
    r"(?: ?(?:id|idx|index|no|nr|num|number|i))?"
)
_SEED = re.compile(r"(?:(?:random|rng|rand) ?)?seed")
# A later attempt replaces an earlier one, whereas repeats are all kept.
_ATTEMPT = re.compile("attempt|retry|try")
_LOG_NAME = re.compile(r"(?:\w+ )*(?:logs?|logfile|stderr|stdout|dir|directory|folder|workdir|outdir)(?: \w+)?")
_FILE_NAME = re.compile(r"(?:\w+ )*(?:file|filename|path|artifact|binary|source|src|output|out|trace|profile)s?")
_PATH = re.compile(r"[^\n\t=,;|<>*?\"]{1,1000}")
_SUFFIX = re.compile(r".*[^./]\.[A-Za-z][A-Za-z0-9]{0,7}")
_FILE_SUFFIX = re.compile(
    r".*\.(?:log|txt|err|out|json|ya?ml|c|cc|cpp|cu|py|mlir|ll|s|ptx|o|so|bin|cubin|hsaco|vmfb|neff)(?:\.gz)?", re.I
)
_DATE = re.compile(r"\d{4}[-/]\d\d[-/]\d\d(?:[T _]\d\d[:-]?\d\d.*)?|\d\d?:\d\d:\d\d|\w{3} \w{3} +\d+ \d\d:\d\d:.*")
_DATE_NAME = re.compile(r"(?:\w+ )*(?:date|timestamp|datetime)(?: \w+)?|(?:started|finished|ended|created) at|ts|pid")


def is_id(name: str) -> bool:
    return bool(_ID.fullmatch(spaced_words(name))) and (name == "#" or bool(spaced_words(name)))


def is_name(name: str) -> bool:
    return bool(_NAME.fullmatch(spaced_words(name)))


def is_date(name: str, cells: list[str]) -> bool:
    """Whether a column only records when a row was measured: a date, a timestamp or a process id."""
    return bool(_DATE_NAME.fullmatch(spaced_words(name)) or (cells and all(_DATE.fullmatch(cell) for cell in cells)))


def counts_repeats(name: str, cells: list[str]) -> bool:
    """Whether a column is a seed or a repeat counter. A counter goes 0, 1, 2 or 1, 2, 3; a parameter goes 1, 2, 4."""
    if not all(map(is_number, cells)):
        return False
    counts = sorted(set(map(rough_number, cells)))[:4]
    are_consecutive = counts in (list(range(len(counts))), list(range(1, len(counts) + 1)))
    return bool(_SEED.fullmatch(spaced_words(name)) or (are_consecutive and _COUNTER.fullmatch(spaced_words(name))))


def are_numbered(cells: list[str]) -> bool:
    """Whether the cells only number the candidates, like cand_017. v1 and v2 do not: they may be different kernels."""
    shapes = {re.sub(r"\d+", "0", cell) for cell in cells}
    return len(shapes) == 1 and bool(re.search(r"(?:cand|trial|run|job|rep|exp)[a-z]*[\W_]*0", shapes.pop().lower()))


def is_attempt(name: str) -> bool:
    return bool(_ATTEMPT.match(spaced_words(name)))


def is_log(name: str, cells: list[str]) -> bool:
    return bool(_LOG_NAME.fullmatch(spaced_words(name))) or all(cell.endswith((".log", ".err")) for cell in cells)


def names_files(name: str, cells: list[str]) -> bool:
    if not cells:
        return bool(_LOG_NAME.fullmatch(spaced_words(name)))
    if not all(_PATH.fullmatch(cell) and not is_number(cell) for cell in cells):
        return False
    words = spaced_words(name)
    if _LOG_NAME.fullmatch(words) or _FILE_NAME.fullmatch(words):
        # `dir` may be a direction, and `log` the text itself.
        is_folder = words != "dir" and words.endswith(("dir", "directory", "folder"))
        return is_folder or all(_SUFFIX.fullmatch(cell) or ("/" in cell and ": " not in cell) for cell in cells)
    return all(" " not in cell and (_FILE_SUFFIX.fullmatch(cell) or cell.endswith("/")) for cell in cells)


def configurations(sample: Sample, places: Iterable[int]) -> list[Hashable]:
    columns = [sample[place] for place in places]
    return list(zip(*columns, strict=True)) if columns else [()] * len(sample[0])


def determines(keys: Iterable[Hashable], cells: list[str]) -> bool:
    """Whether rows with the same key never have different cells."""
    found: dict[Hashable, str] = {}
    pairs = ((key, cell.strip()) for key, cell in zip(keys, cells, strict=True) if not is_blank(cell))
    return all(found.setdefault(key, cell) == cell for key, cell in pairs)


def complete_key(roles: Roles, header: Header, sample: Sample, maybe_problem: list[int]) -> None:
    """Decides which columns make a row replace an earlier one.

    The key is the name, plus any columns that tell one name's rows apart. It is cleared if no row replaces another.
    """
    if roles.name is None or roles.key != [roles.name]:
        return
    names = [cell.strip() for cell in sample[roles.name]]
    places = [*roles.workload.values(), *maybe_problem, *roles.counters]
    key = [roles.name, *(place for place in places if not determines(names, sample[place]))]
    rows_by_key = defaultdict(list)
    for row, cells in enumerate(configurations(sample, key)):
        if not is_blank(names[row]):
            rows_by_key[cells].append(row)
    repeated = [rows for rows in rows_by_key.values() if rows[1:]]
    differing = sum(
        any(not determines([0] * len(rows), [sample[place][row] for row in rows]) for place in roles.params.values())
        for rows in repeated
    )
    measure = roles.time if roles.time is not None else roles.metrics.get(roles.objective or "", (roles.name,))[0]
    measured_again = sum(sum(rough_time(sample[measure][row]) > 0 for row in rows) > 1 for rows in repeated)
    name = header.names[roles.name]
    if is_id(name) and not spaced_words(name).startswith(("config", "cfg")):
        # An id that often recurs with different parameters identifies something other than the candidate.
        is_key = 2 * differing <= len(rows_by_key) or (len(names) <= 3 and spaced_words(name) == "id")
    else:
        # If most names were measured several times, those rows are repeats and not corrections.
        is_key = not differing and 2 * measured_again <= len(rows_by_key)
    roles.key = key if is_key else []
