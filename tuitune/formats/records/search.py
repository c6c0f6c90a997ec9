"""Finds runs that consist of a folder, or a few files, for each candidate."""

import os
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from tuitune.formats.reader import Reader, ReadOptions
from tuitune.formats.records import names
from tuitune.formats.records.candidates import Evidence
from tuitune.formats.records.folders import FolderReader
from tuitune.formats.records.keys import key_named
from tuitune.formats.records.names import Likeness
from tuitune.formats.records.record_files import RecordFiles
from tuitune.formats.records.sweep import Sweep, evidence_of
from tuitune.formats.records.tree import Layout, Tree, files_by_owner, flat_candidate, list_folder, one_candidate

MAX_LEVELS = 3
# To classify a folder, look at this many of its newest files, and this many of its first entries.
SAMPLED_FILES = 16
SAMPLED_ENTRIES = 200


class CandidateSearch:
    """Finds `FolderReader` runs for the scanner. Its generators yield each new run, and None where they can pause."""

    def __init__(self, options: ReadOptions, reader_of: Callable[[Path], Reader | None]) -> None:
        # Maps each run to the folder of candidates through which it was found.
        self.runs: dict[FolderReader, Path] = {}
        # Runs that no longer count, for the scanner to remove.
        self.withdrawn: list[FolderReader] = []
        self._options, self._files = options, RecordFiles(options, reader_of)
        # Layouts that are runs only if no other run is found, and the layouts that this walk has already examined.
        self._doubtful: dict[Layout, Path] = {}
        self._surveyed: set[Layout] = set()

    def covers(self, path: str, *, if_unread: bool = True) -> bool:
        return any(run.sweep.covers(path, if_unread=if_unread) for run in self.runs)

    def forget(self, run: Reader) -> bool:
        """Drops a run, and returns whether this search had found it."""
        return isinstance(run, FolderReader) and self.runs.pop(run, None) is not None

    @staticmethod
    def state_of(folder: str, files: list[os.DirEntry[str]]) -> int:
        """Returns a hash that changes when a folder needs another look, or 0 if it has no candidate's file."""
        is_numbered = "=" in folder or any(map(str.isdigit, "".join(folder.split("/")[-2:])))
        state = 0
        for entry in files:
            if (role := names.role_of(entry.name)) is None:
                continue
            if is_numbered or role.form in ("json", "yaml", "toml") or role.is_result or key_named(role.stem).figure:
                with suppress(OSError):
                    state ^= hash((entry.path, entry.stat().st_size, entry.stat().st_ctime_ns))
        return state

    def look(self, root: Path, folder: Path, of_tools: Container[Path]) -> Iterator[FolderReader | None]:
        """Examines a folder whose files have changed. `of_tools` are the folders that known tools have written in."""
        with suppress(OSError):
            if (found := self._candidates_by(folder, root)) is None:
                return
            holder, is_flat, evidence = found
            layout = _climbed(holder, root, is_flat=is_flat)
            is_in_tool_folder = any(place in of_tools for place in (layout.top, *layout.top.parents[:1]))
            if is_in_tool_folder and not is_flat and names.likeness_of(folder.name) is not Likeness.PLAIN:
                return
            rival = next((run for run in self.runs if run.path == layout.top), None)
            is_outranked = rival and (rival.sweep.layout.levels, rival.sweep.layout.is_flat) <= (layout.levels, is_flat)
            if rival and is_outranked and (rival.sweep.layout == layout or rival.sweep.evidence is Evidence.PLAIN):
                return
            self._doubtful[layout] = holder
            if evidence >= Evidence.FAIR and layout not in self._surveyed:
                self._surveyed.add(layout)
                yield from self._take_if(layout, Evidence.PLAIN)

    def conclude(self, root: Path, others: Iterable[Path]) -> Iterator[FolderReader | None]:
        """After a walk, withdraws outdated runs, and accepts a doubtful one if the walk found no `others`."""
        self._surveyed.clear()
        has_others = any(path.is_relative_to(root) for path in others)
        for run in [run for run in self.runs if run.path.is_relative_to(root)]:
            is_alone = not has_others and sum(other.path.is_relative_to(root) for other in self.runs) == 1
            # Sibling folders may have appeared or gone, which can move the run's top folder up or down.
            holder, is_flat = self.runs[run], run.sweep.layout.is_flat
            has_moved = not holder.exists() or _climbed(holder, root, is_flat=is_flat) != run.sweep.layout
            if has_moved or (run.sweep.evidence is not Evidence.PLAIN and not is_alone):
                self.withdraw(run)
        for layout in sorted(self._doubtful, key=lambda one: (one.is_flat, one.top)):
            if has_others or any(run.path.is_relative_to(root) for run in self.runs):
                break
            if layout.top.is_relative_to(root):
                with suppress(OSError):
                    yield from self._take_if(layout, Evidence.WEAK)
                self._doubtful.pop(layout, None)

    def withdraw(self, run: FolderReader) -> None:
        del self.runs[run]
        self.withdrawn.append(run)

    def _take_if(self, layout: Layout, least: Evidence) -> Iterator[FolderReader | None]:
        run = FolderReader(Sweep(Tree(layout, self._files, follow=self._options.follow)), self._options)
        yield from run.sweep.refresh()
        if run.sweep.evidence >= least:
            for other in list(self.runs):
                if other.path == run.path or (other.sweep.candidates and _is_covered(other, run)):
                    self.withdraw(other)
            self.runs[run] = self._doubtful.pop(layout)
            yield run

    def _candidates_by(self, folder: Path, root: Path) -> tuple[Path, bool, Evidence] | None:
        """If `folder` is a candidate or has candidates' files, returns (their folder, is_flat, the evidence)."""
        listing = list_folder(str(folder), 0, with_parts=True)
        owners = [stamps for owner, stamps in files_by_owner(listing).items() if owner]
        owners.sort(key=lambda stamps: max(stamp.changed_ns for stamp in stamps.values()))
        flat = [flat_candidate(str(folder), stamps, self._files) for stamps in owners[-SAMPLED_FILES:]]
        flat = [one for one in flat if one.evidence and (one.has_ended or one.logs()) and not one.has_list]
        is_named = any(names.names_a_candidate(one.name) and one.name not in folder.name for one in flat)
        are_several = len(flat) > 1 and evidence_of(flat) is Evidence.PLAIN and not names.is_one_candidate(folder.name)
        is_within = folder != root and folder.parent != root and names.is_part(folder.name)
        is_no_candidate = folder == root or (names.is_part(folder.name) and not is_within)
        if is_named or are_several or (flat and is_no_candidate):
            return folder, True, max(one.evidence for one in flat)
        if is_within:
            listing = list_folder(str(folder := folder.parent), 0, with_parts=True)
        holds_candidates = any(names.likeness_of(name) is Likeness.PLAIN for name in listing.inner)
        holds_candidates |= len({*map(names.pattern_of, listing.inner)}) < len(listing.inner)
        if (holds_candidates and not names.is_one_candidate(folder.name)) or not names.may_be_candidate(folder.name):
            return None
        candidate = one_candidate(str(folder), listing, self._files)
        if is_no_candidate:
            return (folder, True, Evidence.WEAK) if candidate.record.figure else None
        return (folder.parent, False, candidate.evidence) if candidate.evidence else None


def _is_covered(run: FolderReader, by: FolderReader) -> bool:
    first = run.sweep.candidates[0]
    return by.sweep.covers(f"{first.folder}/{next(iter(first.stamps), '')}", if_unread=False)


def _climbed(top: Path, root: Path, *, is_flat: bool) -> Layout:
    """Finds a run's top folder. A folder of candidates is one workload of a run if most of its siblings resemble it."""
    levels = 0
    while top != root and levels < MAX_LEVELS and not names.is_sweep(top.name):
        beside = _names_in(top.parent, are_files=False)
        are_files = is_flat and not levels
        own, pattern = {*map(names.pattern_of, _names_in(top, are_files=are_files))}, names.pattern_of(top.name)
        alike = sum(
            names.pattern_of(name) == pattern
            or not own.isdisjoint(map(names.pattern_of, _names_in(top.parent / name, are_files=are_files)))
            for name in beside
        )
        is_a_problem = names.settings_in(top.name) or names.likeness_of(top.name) is Likeness.PLAIN
        if 2 * alike < len(beside) or (alike < 2 and not (is_a_problem and len(beside) == 1)):
            break
        top, levels = top.parent, levels + 1
    return Layout(top, levels, is_flat)


def _names_in(folder: Path, *, are_files: bool) -> list[str]:
    with suppress(OSError), os.scandir(folder) as entries:
        found = (entry.name for entry in islice(entries, SAMPLED_ENTRIES) if entry.is_dir() != are_files)
        return [name for name in found if names.may_be_candidate(name) and not names.is_part(name)]
    return []
