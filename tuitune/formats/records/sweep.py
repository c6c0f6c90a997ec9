"""Decides which of a tree's folders or files are candidates."""

import time
from collections import Counter
from collections.abc import Iterator
from pathlib import PurePosixPath

from tuitune.formats.records.candidates import Candidate, Evidence
from tuitune.formats.records.names import Likeness, is_part, likeness_of, may_be_candidate, natural_order, role_of
from tuitune.formats.records.tree import Tree

# How many finished candidates are sampled to learn which files a candidate has.
SAMPLED = 50


class Sweep:
    def __init__(self, tree: Tree) -> None:
        self.tree, self.layout = tree, tree.layout
        # Replaced by a new list whenever a row may have changed, but not before the monotonic time `rests_until`.
        self.candidates: list[Candidate] = []
        self.rests_until = 0.0
        # Paths that are named like the candidates, but hold many results or too large a one.
        self.unreadable: list[str] = []
        self.evidence = Evidence.NONE
        # For each folder, or each file of a flat layout: whether it belongs to a candidate.
        self._is_taken: dict[str, bool] = {}
        self._judged = -1

    def covers(self, path: str, *, if_unread: bool) -> bool:
        """Whether a path belongs to a candidate. With `if_unread`, a path not read yet counts if its name fits."""
        top = str(self.layout.top)
        path = path if path.startswith(f"{top}/") else f"./{path}" if top == "." else path.removeprefix("./")
        if not path.startswith(f"{top}/"):
            return False
        parts = path[len(top) + 1 :].split("/")
        if not self.layout.is_flat:
            if len(parts := parts[: self.layout.depth]) < self.layout.depth or is_part(parts[-1]):
                return False
            path = "/".join([top, *parts])
        if (is_taken := self._is_taken.get(path)) is not None or not if_unread:
            return bool(is_taken)
        if self.layout.is_flat and (len(parts) != self.layout.depth + 1 or not role_of(parts[-1])):
            return False
        return all(map(may_be_candidate, parts)) and not any(map(is_part, parts[:-1]))

    def refresh(self) -> Iterator[None]:
        """Brings `candidates` and `evidence` up to date."""
        yield from self.tree.refresh()
        if self._judged != self.tree.version and time.monotonic() >= self.rests_until:
            self._judged, self.candidates = self.tree.version, _candidates_of(self.tree)
            self.evidence = evidence_of(self.candidates)
            last = {path: one for path, one in self.tree.listings.items() if one.depth == self.layout.depth}
            patterns = {one.pattern for one in self.candidates}
            self.unreadable = sorted(
                f"{path}/{one.name}" if self.layout.is_flat else path
                for path, listing in last.items()
                for one in listing.candidates.values()
                if one.is_a_run and one.pattern in patterns
            )
            if self.layout.is_flat:
                self._is_taken = {f"{path}/{name}": False for path, one in last.items() for name in one.files}
                self._is_taken |= {f"{one.folder}/{name}": True for one in self.candidates for name in one.stamps}
                self._is_taken |= {part: True for one in self.candidates for part in one.parts}
            else:
                self._is_taken = dict.fromkeys(last, False) | {one.folder: True for one in self.candidates}


def _candidates_of(tree: Tree) -> list[Candidate]:
    """Returns the candidates sorted by name, which gives every viewer the same order, unlike the time of creation."""
    depth, top = tree.layout.depth, len(str(tree.layout.top))
    found = [
        one
        for listing in tree.listings.values()
        if listing.depth == depth
        for one in listing.candidates.values()
        if not one.is_a_run
    ]
    if tree.layout.levels:
        places = {one.folder if tree.layout.is_flat else one.folder.rpartition("/")[0] for one in found}
        orders = {place: natural_order(place[top:]) for place in places}
        found.sort(key=lambda one: (orders.get(one.folder) or orders[one.folder.rpartition("/")[0]], one.order))
    else:
        found.sort(key=lambda one: one.order)
    sure = [one for one in found if one.evidence or one.record.figure]
    patterns = {one.pattern for one in sure}
    files = {_kind_of_file(name, tree) for one in sure[:SAMPLED] for name in one.stamps}
    are_words = any(likeness_of(one.name) is Likeness.WORD for one in sure[:SAMPLED])

    def is_like_them(one: Candidate) -> bool:
        if one.pattern in patterns or likeness_of(one.name) is Likeness.PLAIN:
            return True
        has_started = one.has_ended or (not tree.layout.is_flat and (are_words or likeness_of(one.name)))
        return bool(has_started) and any(_kind_of_file(name, tree) in files for name in one.stamps)

    return [one for one in found if one.evidence or one.record.figure or is_like_them(one)]


def _kind_of_file(name: str, tree: Tree) -> str:
    return PurePosixPath(name).suffix if tree.layout.is_flat else name


def evidence_of(candidates: list[Candidate]) -> Evidence:
    """Combines the candidates' evidence. PLAIN means that they are a run, whatever else is found beside them."""
    counts = Counter(one.evidence for one in candidates)
    if counts[Evidence.PLAIN] or counts[Evidence.FAIR] > 1:
        return Evidence.PLAIN
    return Evidence.WEAK if counts[Evidence.FAIR] or counts[Evidence.WEAK] else Evidence.NONE
