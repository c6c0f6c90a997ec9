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
        """Returns the study's editable files, with `study.toml` last."""

    def open_shell_lane(self) -> ShellLane:
        """Opens the lane that runs the user's re-run commands, in the current folder."""

    def edited_files(self, run: Path, recorded: dict[str, str]) -> dict[str, str]:
        """Returns the current digests of the files that differ from `recorded`.

        The study's own file is included if its keys have changed.
        """
