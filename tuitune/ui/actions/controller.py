"""How the dashboard starts and steers runs, without knowing the engine."""

from pathlib import Path
from typing import Protocol

from tuitune.model.commands import Command
from tuitune.reruns.shell_job import ShellLane


class Controller(Protocol):
    """Each call may take a moment, and raises TuituneError or OSError with a message for the user."""

    def send(self, run: Path, command: Command) -> None: ...

    def resume(self, run: Path) -> None: ...

    def start(self, study: Path) -> Path:
        """Returns the new run's folder."""

    def study_files(self, run: Path) -> list[Path]:
        """Those that an edit would change, with the study's own file last."""

    def open_shell_lane(self) -> ShellLane:
        """For the user's re-run commands, which run in the current folder."""

    def edited_files(self, run: Path, recorded: dict[str, str]) -> dict[str, str]:
        """Today's digests of those that differ, and of the study's own file if its keys have changed."""
