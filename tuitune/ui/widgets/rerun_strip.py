"""The lines above the footer that show the running re-run command, and then its outcome."""

from rich.segment import Segment
from rich.style import Style

from tuitune.model.text import format_duration
from tuitune.query.paced import Paced
from tuitune.reruns.queue import RerunQueue
from tuitune.reruns.rerun import COMMAND_TROUBLE, Outcome, Rerun, tally
from tuitune.reruns.shell_job import JobState, ShellJob
from tuitune.ui.config.keys import Action
from tuitune.ui.config.settings import Settings
from tuitune.ui.config.themes import Palette
from tuitune.ui.widgets.footer import key_hint
from tuitune.ui.widgets.lines import Line, apart, piece

_SYMBOLS = {Outcome.QUEUED: "○", Outcome.RUNNING: "●", Outcome.OK: "✓", Outcome.NO_RESULT: "!"}
_FAILURES = COMMAND_TROUBLE | {Outcome.ROW_FAILED}


def look_of(outcome: Outcome, palette: Palette) -> tuple[str, Style]:
    if outcome in _FAILURES:
        return "✗", palette.failed
    styles = {Outcome.RUNNING: palette.active, Outcome.OK: palette.ok, Outcome.NO_RESULT: palette.warning}
    return _SYMBOLS.get(outcome, "–"), styles.get(outcome, palette.dim)


def output_of(job: ShellJob) -> list[str]:
    """Returns the output's lines. A line that was overwritten, such as a progress bar, has its final text."""
    text = job.output.text().rstrip("\r\n")
    return [line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n")] if text else []


class RerunStrip:
    def __init__(self, queue: RerunQueue, settings: Settings) -> None:
        self._queue = queue
        self._settings = settings
        self._dismissed: list[Rerun] | None = None
        self._conclusion = Paced(self._conclude)

    def dismiss(self) -> None:
        """Hides the outcome of the commands, if all have ended."""
        if not self._queue.is_busy:
            self._dismissed = self._queue.batch

    def lines(self, width: int, screen_height: int) -> list[Line]:
        queue, palette = self._queue, self._settings.palette
        if not queue.batch or queue.batch is self._dismissed:
            return []
        if not queue.is_busy:
            outcome, words = self._conclusion.get(queue.version, (id(queue.batch), len(queue.batch)))
            symbol, style = look_of(outcome, palette)
            return [apart([piece(f" {symbol} {words}", style)], self._keys((Action.RERUN_OUTPUT, "output")), width)]
        rerun = queue.pending[0] if queue.pending else queue.batch[-1]
        job, place = rerun.job, len(queue.batch) - max(len(queue.pending) - 1, 0)
        doing = format_duration(job.elapsed_s) if job.state is not JobState.QUEUED else rerun.outcome_in_words
        title = (
            f" ● Re-running {rerun.label}{f' ({place:,} of {len(queue.batch):,})' * (len(queue.batch) > 1)} · {doing} "
        )
        keys = self._keys((Action.CANCEL, "cancel"), (Action.STOP, "cancel all"), (Action.RERUN_OUTPUT, "output"))
        room = min(max(screen_height // 8, 1), 8)
        body = [[piece(f" $ {job.command}", palette.dim)], *([piece(f" {line}")] for line in output_of(job)[-room:])]
        heading = apart([piece(title, palette.active)], keys, width, Segment("─", palette.rule))
        return [heading, *[*body, *[[]] * (room - len(body))][-room:]]

    def _conclude(self) -> tuple[Outcome, str]:
        batch = self._queue.batch
        if len(batch) == 1:
            return batch[0].outcome, f"{batch[0].label}: {batch[0].outcome_in_words}"
        outcomes = {rerun.outcome for rerun in batch}
        worst = next((each for each in (*_FAILURES, Outcome.NO_RESULT, Outcome.OK) if each in outcomes), None)
        return worst or Outcome.CANCELLED, tally(batch)

    def _keys(self, *actions: tuple[Action, str]) -> Line:
        keymap, palette = self._settings.keymap, self._settings.palette
        return [part for action, word in actions for part in key_hint(action, word, keymap, palette)]
