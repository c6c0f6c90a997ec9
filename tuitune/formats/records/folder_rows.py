"""Builds each candidate's record from its files, its name and the folders above it."""

from tuitune.formats.records.candidates import Candidate
from tuitune.formats.records.fields import Record
from tuitune.formats.records.keys import Kind
from tuitune.formats.records.names import is_one_candidate, settings_in
from tuitune.formats.records.rows import NAME
from tuitune.formats.records.tree import Tree
from tuitune.formats.tables.problems import is_tuned, may_be_problem
from tuitune.formats.values import text

# How many finished candidates are sampled to learn which field an abbreviation in their names stands for.
SAMPLED = 50


def records_of(candidates: list[Candidate], tree: Tree) -> list[Record]:
    only_logs = not any(one.record.figure for one in candidates)
    renamed = _fields_for_settings(candidates)
    above: dict[str, tuple[Record, str]] = {}
    records = []
    for one in candidates:
        place = one.folder if tree.layout.is_flat else one.folder.rpartition("/")[0]
        if place not in above:
            above[place] = _inherited(place, tree)
        (shared, prefix), own = above[place], (only_logs and one.from_logs) or one.record
        cells, kinds = {NAME: "", **shared.cells}, shared.kinds.copy()
        for key, cell in one.settings.items():
            if name := renamed.get(key, key):
                cells[name] = text(cell)
                kinds.setdefault(name, Kind.CONFIG)
        # A file's values take precedence over those in the name, which may be rounded or cut short.
        cells |= {name: cell for name, cell in own.cells.items() if cell or name not in cells}
        kinds = own.kinds | kinds if kinds else own.kinds
        if cells[NAME]:
            cells["label"] = cells[NAME]
        cells[NAME] = text(prefix + one.name)
        records.append(Record(cells, kinds, own.samples, own.figure, text=own.text))
    return records


def _inherited(folder: str, tree: Tree) -> tuple[Record, str]:
    """Returns the fields that a candidate inherits from the folders above it, and the prefix they add to its name."""
    record, prefix, path = Record(), "", str(tree.layout.top)
    for level, name in enumerate(folder[len(path) :].split("/")[1:], 1):
        path, settings = f"{path}/{name}", settings_in(name)
        if "=" not in name and not all(len(key) < 3 or is_tuned(key) or may_be_problem(key) for key in settings):
            settings = {}
        # Rows in different folders are ranked together only if the folders' names clearly differ in a parameter.
        for key, cell in settings.items():
            record.add(text(key), text(cell), Kind.CONFIG if is_tuned(key) else Kind.PROBLEM)
        if is_one_candidate(name) and not settings:
            record.add("group", text(name), Kind.CONFIG)
        elif not settings:
            record.add("problem" if level == 1 else f"problem{level}", text(name), Kind.PROBLEM)
        prefix += f"{name}/" * (is_one_candidate(name) or any(map(is_tuned, settings)))
        if (listing := tree.listings.get(path)) and listing.depth < tree.layout.depth:
            for said in (one.record for one in listing.candidates.values()):
                for key in said.kinds.keys() - record.cells.keys():
                    if said.kinds[key] < Kind.PLAIN and not said.cells[key].startswith("["):
                        record.kinds[key] = said.kinds[key]
                record.cells |= {key: cell for key, cell in said.cells.items() if key in record.kinds}
    return record, prefix


def _fields_for_settings(candidates: list[Candidate]) -> dict[str, str]:
    """Maps the keys in candidates' names to their files' fields: the `t` of `t8_u2` may be `tile`.

    A key maps to "", and is dropped, if the files list parameters and it matches none of them.
    """
    named = (one for one in candidates if one.settings)
    finished = [one for one in named if one.record.figure or one.from_logs or one.record.has_inputs][:SAMPLED]
    renamed = {}
    for key in {key for one in finished for key in one.settings}:
        having = [one for one in finished if key in one.settings]
        record = having[0].record
        names = [name for name in record.cells if name in record.kinds or name[:1].lower() == key[:1].lower()]
        same = [name for name in names if all(one.record.cells.get(name) == one.settings[key] for one in having)]
        same.sort(key=lambda name: (name.lower() != key.lower(), name[:1].lower() != key[:1].lower()))
        is_spelled_out = key in record.cells or "=" in having[0].name
        renamed[key] = key if key in record.cells else next(iter(same), key * (is_spelled_out or not record.has_inputs))
    return renamed
