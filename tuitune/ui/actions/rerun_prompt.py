"""Which command re-runs a run's rows: the one on the command line, the one remembered, or one that is typed now."""

from collections.abc import Callable
from pathlib import Path

from tuitune.model.errors import InputError
from tuitune.reruns.command import RerunCommand, placeholders_of
from tuitune.reruns.rerun import label_of
from tuitune.sources.identity import ChosenRows
from tuitune.ui.config.remembered import recall, remember
from tuitune.ui.widgets.messages import Messages
from tuitune.ui.widgets.prompt import Question


class RerunPrompt:
    def __init__(self, given_command: str, messages: Messages) -> None:
        self._given_command = given_command
        self._messages = messages
        self._folder = Path.cwd()
        # The commands in use, by the run's path.
        self._commands: dict[Path, str] = {}

    def with_command(self, chosen: ChosenRows, use: Callable[[RerunCommand], None]) -> None:
        """Calls `use` with the run's command. Prompts first if there is none, or if the user should review it."""
        text, caution = self._known(chosen.source.path)
        try:
            command = None if caution else _fitting(text, chosen)
        except InputError:
            command = None
        if command:
            self._keep(chosen.source.path, text)
            use(command)
            return

        def submit(typed: str) -> None:
            command = _fitting(typed, chosen)
            self._keep(chosen.source.path, typed.strip())
            use(command)

        self._ask(chosen, submit, "Enter runs it")

    def change(self, chosen: ChosenRows) -> None:
        def submit(typed: str) -> None:
            if text := typed.strip():
                _fitting(text, chosen)
            self._messages.say("That is now this run's re-run command." if text else "The command is forgotten.")
            self._keep(chosen.source.path, text)

        self._ask(chosen, submit, "Enter keeps it, and runs nothing")

    def _known(self, path: Path) -> tuple[str, str]:
        """Returns the known command, and a warning that the user should see before it runs."""
        if path in self._commands or self._given_command:
            return self._commands.get(path, self._given_command), ""
        try:
            known = recall(path)
        except InputError as error:
            return "", str(error)
        is_elsewhere = known.rerun_command and known.rerun_folder != str(self._folder)
        caution = f"This command last ran in {known.rerun_folder}, and will now run in {self._folder}."
        return known.rerun_command, caution if is_elsewhere else ""

    def _keep(self, path: Path, text: str) -> None:
        if self._commands.get(path) != text:
            self._commands[path] = text
            try:
                remember(path, rerun_command=text, rerun_folder=str(self._folder))
            except InputError as error:
                self._messages.say(str(error), is_error=True)

    def _ask(self, chosen: ChosenRows, submit: Callable[[str], None], enter_does: str) -> None:
        source = chosen.source
        known, caution = self._known(source.path)
        placeholders = f"Placeholders: {placeholders_of(source, chosen.rows[0])}"

        def preview(typed: str) -> None:
            shown = "Type the command that runs one row again, from the folder where tuitune was started."
            if typed.strip():
                try:
                    command = RerunCommand(typed, source)
                    row, expanded = command.first_of(chosen.rows)
                    shown = f"{command.caution}\n{enter_does}. For {label_of(source.table, row)}: {expanded}"
                except InputError as error:
                    shown = f"✗ {error}"
            question.hint = f"{caution}\n{placeholders}\n{shown}"

        question = Question("re-run command", submit, known, preview)
        preview(known)
        self._messages.ask(question)


def _fitting(text: str, chosen: ChosenRows) -> RerunCommand:
    command = RerunCommand(text.strip(), chosen.source)
    command.first_of(chosen.rows)
    return command
