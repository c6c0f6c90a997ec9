"""File system events for changed folders. They only speed up finding what a rescan would find anyway."""

import contextlib
from collections.abc import Callable
from pathlib import Path

from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import ObservedWatch

# Watches are shared by all of a user's programs, so build trees are never watched whole.
MAX_WATCHED = 24
# Open and close events are left out, or reading a file would trigger reading it again.
_CHANGES: list[type[events.FileSystemEvent]] = [
    events.FileCreatedEvent,
    events.FileModifiedEvent,
    events.FileMovedEvent,
    events.DirCreatedEvent,
    events.DirMovedEvent,
]


class ChangeEvents(events.FileSystemEventHandler):
    """Watches a few folders, each without its subfolders. `changed` gets a folder and the path in it."""

    def __init__(self, changed: Callable[[str, str], None]) -> None:
        self._changed = changed
        self._watches: dict[str, tuple[int, ObservedWatch]] = {}
        self._observer = Observer()
        self._observer.start()

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        path = str(event.dest_path or event.src_path)
        self._changed(path.rpartition("/")[0], path)

    def watch(self, folders: list[str]) -> list[str]:
        """Watches the first MAX_WATCHED of these folders, and no others. Returns those that are newly watched."""
        wanted = {}
        for folder in folders[:MAX_WATCHED]:
            with contextlib.suppress(OSError):
                wanted[folder] = Path(folder).stat().st_ino
        for folder, (inode, watch) in list(self._watches.items()):
            if wanted.get(folder) != inode:
                del self._watches[folder]
                with contextlib.suppress(KeyError, OSError):
                    self._observer.unschedule(watch)
        added = []
        for folder in wanted.keys() - self._watches.keys():
            # At the inotify limit the folder is left to the rescans.
            with contextlib.suppress(OSError):
                self._watches[folder] = (
                    wanted[folder],
                    self._observer.schedule(self, folder, event_filter=_CHANGES),
                )
                added.append(folder)
        return added

    def close(self) -> None:
        self._observer.stop()
