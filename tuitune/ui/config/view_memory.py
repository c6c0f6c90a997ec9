"""Saves each run's filter and marks, and restores them when the dashboard is next started."""

import contextlib
import weakref
from collections.abc import Iterable

from tuitune.model.errors import InputError
from tuitune.model.table import Table
from tuitune.query.selection import Selection
from tuitune.store.hashing import hash_of
from tuitune.ui.config.remembered import LeftView, recall, remember


class ViewMemory:
    """Ignores a file that cannot be used: the choices still last until the dashboard exits."""

    def __init__(self) -> None:
        self._saved: weakref.WeakKeyDictionary[Selection, object] = weakref.WeakKeyDictionary()

    def follow(self, selection: Selection) -> bool:
        """Saves what has changed. Returns True if it has just restored the filter and marks from an earlier start."""
        if selection.source.progress < 1:
            return False
        is_restored = False
        with contextlib.suppress(InputError):
            if selection not in self._saved:
                self._saved[selection] = _NO_CHOICES
                if _choices(selection) == _NO_CHOICES and (is_restored := _restore(selection)):
                    self._saved[selection] = _choices(selection)
            if (choices := _choices(selection)) != self._saved[selection]:
                self._saved[selection] = choices
                remember(selection.source.path, view=_view_of(selection))
        return is_restored


_NO_CHOICES: object = "", False, None, frozenset()


def _choices(selection: Selection) -> object:
    return selection.filter_text, selection.failed_only, selection.workload, frozenset(selection.marks)


def _view_of(selection: Selection) -> LeftView:
    marks = sorted(selection.marks)
    run, points = selection.source.identity, _digest_of(selection.table, marks)
    return LeftView(run, selection.filter_text, selection.failed_only, selection.workload, marks, points)


def _restore(selection: Selection) -> bool:
    view, table = recall(selection.source.path).view, selection.table
    if view is None or view.run != selection.source.identity:
        return False
    # Another tool's file may have lost a name that the filter uses, or have its rows in another order.
    with contextlib.suppress(InputError):
        selection.set_filter(view.filter)
    if all(0 <= row < table.size for row in view.marks) and _digest_of(table, view.marks) == view.marked_points:
        selection.marks = set(view.marks)
    selection.failed_only, selection.workload = view.failed_only, view.workload
    return selection.is_narrowed or bool(selection.marks)


def _digest_of(table: Table, rows: Iterable[int]) -> str:
    return hash_of(
        ascii([(table.names[row], table.workloads[table.workload[row]], table.params_of(row)) for row in rows])
    )
