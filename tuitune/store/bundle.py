"""What a build left in its folder."""

import contextlib
import errno
import mmap
import os
import stat
from collections.abc import Collection, Iterator
from pathlib import Path
from urllib.parse import quote, unquote_to_bytes

import msgspec

from tuitune.model.candidate import LOG_NAMES
from tuitune.model.vote import OUTPUTS_NAME
from tuitune.store.hashing import hash_file, hash_of
from tuitune.trees import remove_tree

RECEIPT_NAME = ".built.json"
# Smaller files are read and not mapped: if an editor truncates a mapped source, we get SIGBUS.
_READ_WHOLE_BYTES = 1 << 22
# Python copies and lists folders by recursion.
MAX_PLAIN_DEPTH = 100
# A sparse file with more holes than this could take hours to read, and its copy could fill the disk.
MAX_HOLES_BYTES = 1 << 30


class Entry(msgspec.Struct, array_like=True, frozen=True):
    # Of a file's content, or of the file that a link leads to. Empty for anything else.
    digest: str
    mode: int
    # Where a link points.
    link: str = ""
    # A log or listing for people, which the benchmark does not use.
    is_note: bool = False


# By path within the folder, quoted as in a URL because a path need not be valid text.
Bundle = dict[str, Entry]


def free_own_names(directory: Path) -> None:
    """Removes what a build has left in the way of the receipt and the logs, such as a pipe or a link."""
    with os.scandir(directory) as entries:
        for entry in list(entries):
            if entry.name == RECEIPT_NAME or (entry.name in LOG_NAMES and not entry.is_file(follow_symlinks=False)):
                remove_tree(entry.path)


def bundle_in(directory: Path, notes: Collection[str] = ()) -> Bundle:
    bundle, root = {}, f"{directory}/"
    pending = [name for name in os.listdir(root) if name not in (RECEIPT_NAME, OUTPUTS_NAME, *LOG_NAMES)]
    while pending:
        path = root + (name := pending.pop())
        try:
            mode = os.lstat(path).st_mode
            if stat.S_ISDIR(mode) and (inner := os.listdir(path)):
                pending += [f"{name}/{each}" for each in inner]
                continue
            link = os.readlink(path).removeprefix(root) if stat.S_ISLNK(mode) else ""
            entry = Entry(_digest_of(path), mode, _quoted(link), name in notes)
        except OSError:
            # An unreadable file gets a random entry, so that no other build equals this one.
            entry = Entry("", 0, os.urandom(8).hex())
        bundle[_quoted(name)] = entry
    return bundle


def _digest_of(path: str) -> str:
    if not os.path.isfile(path):
        return ""
    if (status := os.stat(path)).st_size - status.st_blocks * 512 > MAX_HOLES_BYTES:
        raise OSError(errno.EFBIG, os.strerror(errno.EFBIG), path)
    return hash_file(path)


def path_in(directory: Path, name: str) -> str:
    return f"{directory}/{os.fsdecode(unquote_to_bytes(name))}"


def for_benchmark(bundle: Bundle) -> Bundle:
    return {name: entry for name, entry in bundle.items() if not entry.is_note}


def bundle_hash(bundle: Bundle) -> str | None:
    """A hash of the files that the benchmark uses. None if there are none."""
    return hash_of(left) if (left := for_benchmark(bundle)) else None


def is_plain(bundle: Bundle) -> bool:
    """Whether copying its files would make the same folder: no links, and no empty or very deep folders."""
    return all(stat.S_ISREG(entry.mode) and name.count("/") <= MAX_PLAIN_DEPTH for name, entry in bundle.items())


def linked_files(directory: Path, bundle: Bundle) -> list[str]:
    """The files outside the folder that its symbolic links point to."""
    real_root = f"{directory.resolve()}/"
    targets = (
        os.path.realpath(path_in(directory, name)) for name, entry in bundle.items() if entry.digest and entry.link
    )
    return [target for target in targets if not target.startswith(real_root)]


@contextlib.contextmanager
def content_of(path: str) -> Iterator[bytes | mmap.mmap]:
    """The file's content. Empty if it cannot be read."""
    with contextlib.ExitStack() as held:
        content: bytes | mmap.mmap = b""
        with contextlib.suppress(OSError, ValueError):
            held.callback(os.close, fd := os.open(path, os.O_RDONLY | os.O_NONBLOCK))
            if (size_bytes := os.fstat(fd).st_size) <= _READ_WHOLE_BYTES:
                content = os.read(fd, size_bytes)
            else:
                content = held.enter_context(mmap.mmap(fd, 0, prot=mmap.PROT_READ))
        yield content


def mentions(path: str, text: str) -> bool:
    with content_of(path) as content:
        return content.find(os.fsencode(text)) >= 0


def holds(directory: Path, bundle: Bundle) -> bool:
    """Whether the folder has these files. Only content and the execute bit count, as only they cross hosts."""
    files = [(path_in(directory, name), entry) for name, entry in bundle.items() if entry.digest]
    try:
        return all(
            hash_file(path) == entry.digest and (entry.link or not (os.stat(path).st_mode ^ entry.mode) & stat.S_IXUSR)
            for path, entry in files
        )
    except OSError:
        return False


def _quoted(name: str) -> str:
    return quote(os.fsencode(name))
