"""A notice for a sweep whose first candidates all fail in the same way, which suggests a mistake in the study."""

from tuitune.engine.recorder import Recorder
from tuitune.model import notices
from tuitune.model.candidate import FAILED, Status
from tuitune.model.events import Ended
from tuitune.model.text import cause_of

ALIKE_FAILURES = 5


class AlikeFailures:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._causes: list[str] | None = None if recorder.table.having([Status.OK]).any() else []

    def note(self, event: Ended) -> None:
        if event.status is Status.OK:
            self._causes = None
            self._recorder.notice(notices.ALIKE_FAILURES)
        elif self._causes is not None and event.error and event.status in FAILED:
            self._causes.append(cause_of(event.error.summary))
            if len(self._causes) == ALIKE_FAILURES and len(set(self._causes)) == 1:
                self._recorder.notice(
                    notices.ALIKE_FAILURES,
                    f"The first {ALIKE_FAILURES} candidates all failed alike: {event.error.summary} "
                    "(the fault may be in the study; the rest still run)",
                )
            del self._causes[ALIKE_FAILURES + 1 :]
