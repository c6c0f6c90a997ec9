"""The action that starts a run from a study nearby."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from tuitune.ui.actions.background import Background
from tuitune.ui.actions.controller import Controller
from tuitune.ui.config.keys import Action, Handlers
from tuitune.ui.pages.chooser import Choice, Chooser
from tuitune.ui.widgets.messages import Messages

MAX_STUDIES = 200


@dataclass(frozen=True)
class NewRunActions:
    # Studies are looked for in these, and in the current folder.
    watched_paths: Sequence[Path]
    controller: Controller
    background: Background
    messages: Messages
    chooser: Chooser
    on_started: Callable[[Path], None]

    def handlers(self) -> Handlers:
        return {Action.NEW_RUN: self._choose_study}

    async def _choose_study(self) -> None:
        if studies := _studies_in([Path(), *(path for path in self.watched_paths if path.is_dir())]):
            await self.chooser.offer("Start a run from", [Choice(study) for study in studies], self._start)
        else:
            self.messages.say(
                "There is no study.toml in this folder, or up to two below it. `tuitune init` writes one."
            )

    def _start(self, study: str) -> None:
        self.background.run(lambda: self.controller.start(Path(study)), f"Starting {study}.", self.on_started)


def _studies_in(folders: list[Path]) -> list[str]:
    patterns = ("study.toml", "*/study.toml", "*/*/study.toml")
    found = (path for folder in dict.fromkeys(folders) for pattern in patterns for path in folder.glob(pattern))
    # A run's copy of its study is not one to start from.
    return sorted(
        {
            str(path)
            for path in itertools.islice(found, MAX_STUDIES)
            if not (path.parent.parent / "events.jsonl").exists()
        }
    )
