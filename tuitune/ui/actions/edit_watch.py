"""Polls for edits to the open run's study, because the runner checks for them only between its stages."""

import asyncio
import contextlib
from collections.abc import Callable

from tuitune.model.errors import TuituneError
from tuitune.query.selection import Selection
from tuitune.sources.journal_source import JournalSource
from tuitune.ui.actions.controller import Controller

LOOK_EVERY_S = 0.5


async def watch_for_edits(
    on_screen: Callable[[], Selection | None], controller: Controller, repaint: Callable[[], None]
) -> None:
    while True:
        await asyncio.sleep(LOOK_EVERY_S)
        selection = on_screen()
        if selection is None or not isinstance(selection.source, JournalSource) or selection.source.progress < 1:
            continue
        recorded, edited = selection.table.facts.provenance.editable_files(), {}
        # The header already reports a run that cannot be read.
        with contextlib.suppress(TuituneError, OSError):
            edited = await asyncio.to_thread(controller.edited_files, selection.source.path, recorded)
        if edited != selection.edited_files:
            selection.edited_files = edited
            repaint()
