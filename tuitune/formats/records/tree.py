"""Lists the folders of one run, and re-reads those that change."""

import os
import stat
import time
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from tuitune.formats.files import JOURNAL_NAME, Stamp, head_of
from tuitune.formats.reader import ReadOptions
from tuitune.formats.records.candidates import Candidate, read_candidate
from tuitune.formats.records.inotify import FolderWatches
from tuitune.formats.records.keys import Kind
from tuitune.formats.records.names import is_part, may_be_candidate, owner_of, role_of
from tuitune.formats.records.record_files import RecordFiles
from tuitune.model.errors import InputError

MAX_FILES_OF_A_CANDIDATE = 64
# The fraction of a core that polling may use for three sets of folders: those likely to change, those with no inotify
# watch, and all of them, since a change made on another NFS host gives no event.
LIKELY_SHARE = 0.002
UNWATCHED_SHARE = 0.007
ANY_SHARE = 0.001
# Each poll checks at least this many folders, so a small run is checked in full.
LEAST_POLLED = 32


@dataclass(frozen=True)
class Layout:
    """Where a run's candidates are."""

    top: Path
    # How many levels of folders lie between the top and the candidates.
    levels: int
    # Each candidate is a file or a few, as opposed to a folder.
    is_flat: bool

    @property
    def depth(self) -> int:
        """The depth, below `top`, of the folders that hold the candidates' files."""
        return self.levels + (not self.is_flat)


@dataclass(slots=True)
class Listing:
    """One folder as it was read."""

    depth: int
    # The stamps, by path, of the folder and of the subfolders that belong to it, such as logs/.
    folders: dict[str, Stamp] = field(default_factory=dict)
    files: dict[str, Stamp] = field(default_factory=dict)
    inner: list[str] = field(default_factory=list)
    # A folder above the candidates has one entry too, for the settings that they share.
    candidates: dict[str, Candidate] = field(default_factory=dict)
    is_settled: bool = True

    def is_current(self, path: str) -> bool:
        try:
            return (
                self.is_settled
                and all(Stamp.of(folder) == stamp for folder, stamp in self.folders.items())
                and all(Stamp.of(f"{path}/{name}") == stamp for name, stamp in self.files.items())
            )
        except OSError:
            return False


def list_folder(path: str, depth: int, watches: FolderWatches | None = None, *, with_parts: bool) -> Listing:
    listing, parts = Listing(depth), [""]
    for part in parts:
        folder = f"{path}/{part}".removesuffix("/") or "/"
        with suppress(*[OSError] * bool(part)):
            if watches is not None:
                watches.add(folder)
            listing.folders[folder] = Stamp.of(folder)
            with os.scandir(folder) as entries:
                for entry in entries:
                    with suppress(OSError):
                        if not entry.is_dir():
                            _add_file(listing, entry, part)
                        elif not part and with_parts and is_part(entry.name):
                            parts.append(f"{entry.name}/")
                        elif not part and may_be_candidate(entry.name) and not _is_link_within(entry, path):
                            listing.inner.append(entry.name)
        if not part and with_parts:
            # A folder with the same name as a result file holds that candidate's other files.
            stems = {name.removesuffix(".json") for name in listing.files if name.endswith(".json")}
            parts += [f"{name}/" for name in listing.inner if name in stems]
    listing.files = dict(sorted(listing.files.items()))
    listing.is_settled = all(stamp.is_settled for stamp in (*listing.folders.values(), *listing.files.values()))
    return listing


def _add_file(listing: Listing, entry: os.DirEntry[str], part: str) -> None:
    if role_of(name := part + entry.name) and stat.S_ISREG((status := entry.stat()).st_mode):
        listing.files[name] = Stamp.from_status(status)


def _is_link_within(entry: os.DirEntry[str], folder: str) -> bool:
    if not entry.is_symlink():
        return False
    target, here = Path(entry.path).resolve(), Path(folder).resolve()
    return target.is_relative_to(here) or here.is_relative_to(target)


def one_candidate(path: str, listing: Listing, files: RecordFiles) -> Candidate:
    stamps = listing.files
    if len(stamps) > MAX_FILES_OF_A_CANDIDATE:
        roles = {name: role for name in stamps if (role := role_of(name))}
        names = sorted(roles, key=lambda name: (not roles[name].is_result, roles[name].kind, not roles[name].is_log))
        stamps = listing.files = {name: stamps[name] for name in sorted(names[:MAX_FILES_OF_A_CANDIDATE])}
    return read_candidate(path.rpartition("/")[2], path, stamps, files)


def files_by_owner(listing: Listing) -> dict[str, dict[str, Stamp]]:
    """Groups a shared folder's files by candidate. Tables are left out, since each is a run of its own."""
    owners: dict[str, dict[str, Stamp]] = defaultdict(dict)
    for name, stamp in listing.files.items():
        role, (stem, owner) = role_of(name), owner_of(_owning_name(name))
        if role and role.form != "table" and not name.endswith((".jsonl", ".ndjson")) and may_be_candidate(stem):
            owners[owner][name] = stamp
    return owners


def flat_candidate(path: str, stamps: dict[str, Stamp], files: RecordFiles) -> Candidate:
    roles = {name: role for name in stamps if (role := role_of(name))}
    main = min(roles, key=lambda name: ("/" in name, roles[name].is_log, not roles[name].is_result))
    stem, owner = owner_of(main)
    # config_3.json is written before result_3.json, and the candidate's name must not change in between.
    is_split = roles[main].kind is not Kind.PLAIN or len({owner_of(_owning_name(name))[0] for name in roles}) > 1
    candidate = read_candidate(
        (owner if is_split else stem) if owner else Path(path).absolute().name, path, stamps, files
    )
    if is_split and owner and len(stamps) == 1 and candidate.has_ended:
        candidate = read_candidate(stem, path, stamps, files)
    folders = {name.partition("/")[0] for name in stamps if "/" in name}
    candidate.parts = [f"{path}/{name}" for name in sorted(folders) if not is_part(name)]
    return candidate


def _owning_name(name: str) -> str:
    folder, slash, file = name.partition("/")
    return f"{folder}.json" if slash and not is_part(folder) else file or name


class _Round:
    """Polls folders round-robin, using at most a given fraction of a core."""

    def __init__(self, share: float) -> None:
        self._share, self._credit_s, self._at = share, 0.0, time.monotonic()
        self._left: deque[str] = deque()

    def next_of(self, folders: Iterable[str]) -> Iterator[str]:
        now, started = time.monotonic(), time.thread_time()
        self._credit_s, self._at = min(self._credit_s + (now - self._at) * self._share, self._share), now
        self._left = self._left or deque(folders)
        count = 0
        while self._left and (count < LEAST_POLLED or time.thread_time() - started < self._credit_s):
            count += 1
            yield self._left.popleft()
        self._credit_s = max(self._credit_s - (time.thread_time() - started), 0.0)


class Tree:
    def __init__(self, layout: Layout, files: RecordFiles, *, follow: bool) -> None:
        self.layout = layout
        self.listings: dict[str, Listing] = {}
        # Rises whenever a row may have changed.
        self.version = 0
        # When a file was last written.
        self.newest_ns = 0
        # The folders of running or failed candidates, and those above them. The reader sets this.
        self.likely_to_change: list[str] = []
        self._top, self._files = str(layout.top), files
        self._watches = FolderWatches() if follow else None
        self._unwatched: set[str] = set()
        self._due = {self._top: 0}
        self._rounds = _Round(LIKELY_SHARE), _Round(UNWATCHED_SHARE), _Round(ANY_SHARE)

    def refresh(self) -> Iterator[None]:
        """Re-reads the changed folders, yielding where it can pause. Raises OSError if the top cannot be listed."""
        for path in self._changed():
            self._due.setdefault(path, self.listings[path].depth)
        unsettled, count = {}, 0
        while self._due:
            path, depth = self._due.popitem()
            try:
                if not self._read(path, depth).is_settled:
                    unsettled[path] = depth
            except OSError:
                self._drop(path)
                if not depth:
                    self._due[path] = depth
                    raise
            if not (count := count + 1) % 50:
                yield None
        self._due = {path: depth for path, depth in unsettled.items() if path in self.listings}

    def read_with(self, options: ReadOptions) -> None:
        if (files := self._files.with_options(options)) is not self._files:
            self._files, self._due = files, {self._top: 0}
            self._drop(self._top)

    def upper_folders(self) -> list[str]:
        """Returns the folders in which a new candidate would appear."""
        return [path for path, listing in self.listings.items() if listing.depth <= self.layout.levels]

    def _changed(self) -> set[str]:
        listings = self.listings
        if self._watches is None:
            return {path for path, listing in listings.items() if not listing.is_current(path)}
        told = {path if path in listings else path.rpartition("/")[0] for path in self._watches.changed()}
        groups = (self.likely_to_change, self._unwatched, listings)
        polled = (path for turn, folders in zip(self._rounds, groups, strict=True) for path in turn.next_of(folders))
        return (told & listings.keys()) | {path for path in polled if path in listings and not self._is_current(path)}

    def _is_current(self, path: str) -> bool:
        return self.listings[path].is_current(path)

    def _read(self, path: str, depth: int) -> Listing:
        is_last, before = depth == self.layout.depth, self.listings.get(path, Listing(depth))
        listing = list_folder(path, depth, self._watches, with_parts=is_last)
        if self._watches is not None:
            (self._unwatched.discard if path in self._watches else self._unwatched.add)(path)
        if is_last and self.layout.is_flat:
            for owner, stamps in files_by_owner(listing).items():
                old = before.candidates.get(owner)
                is_kept = old is not None and old.stamps == stamps and old.is_settled
                listing.candidates[owner] = old if old and is_kept else flat_candidate(path, stamps, self._files)
        elif depth:
            listing.candidates[""] = candidate = one_candidate(path, listing, self._files)
            candidate.parts = sorted(listing.folders)[1:]
            candidate.is_a_run |= JOURNAL_NAME in listing.files and _is_own_run(path)
        else:
            listing.files = {}
        self.listings[path] = listing
        self.newest_ns = max(
            self.newest_ns, *(one.modified_ns for one in (*listing.files.values(), *listing.folders.values()))
        )
        new, olds = listing.candidates, before.candidates
        for key in new.keys() & olds.keys():
            # Keep the old object if its row is unchanged, because it records whether its logs have been read.
            if new[key] is not (kept := olds[key]) and new[key].shows_as(kept):
                kept.stamps, kept.is_settled, new[key] = new[key].stamps, new[key].is_settled, kept
        if new.keys() != olds.keys() or any(new[key] is not olds[key] for key in new):
            self.version += 1
        if not is_last:
            inner = {f"{path}/{name}" for name in listing.inner if not is_part(name)}
            for gone in {f"{path}/{name}" for name in before.inner} - inner:
                self._drop(gone)
            self._due |= dict.fromkeys(inner - self.listings.keys(), depth + 1)
        return listing

    def _drop(self, path: str) -> None:
        if (listing := self.listings.pop(path, None)) is not None:
            self.version += 1
            self._unwatched.discard(path)
            for folder in listing.folders if self._watches else ():
                self._watches.remove(folder)  # type: ignore[union-attr]
            for name in listing.inner:
                self._drop(f"{path}/{name}")


def _is_own_run(path: str) -> bool:
    with suppress(OSError, InputError):
        return '"tuitune_format"' in head_of(Path(path, JOURNAL_NAME), 200)
    return False
