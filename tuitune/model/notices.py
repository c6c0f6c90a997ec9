"""The topics of a run's notices, and the importance of each."""

import enum
from typing import NamedTuple


class NoticeKind(enum.StrEnum):
    """Listed from the most important to the least."""

    # The user asked for something, and it was not done.
    REFUSAL = "refusal"
    # The run has failed, though it has a verdict.
    FAILURE = "failure"
    # Some of the results could not be read, and the best may be among them.
    DAMAGE = "damage"
    # The runner is waiting for something. The notice lasts only as long as that runner.
    WAITING = "waiting"
    # Explains the state of the rows.
    EXPLANATION = "explanation"
    WARNING = "warning"
    # Affects no result, such as a profiler that is not installed.
    HINT = "hint"


class Topic(NamedTuple):
    """A new notice replaces the previous one with the same topic."""

    name: str
    kind: NoticeKind = NoticeKind.WARNING

    def about(self, subject: str) -> "Topic":
        return Topic(f"{self.name} {subject}", self.kind)


STUDY = Topic("study", NoticeKind.REFUSAL)
FINALIZE = Topic("finalize", NoticeKind.FAILURE)
WAIT = Topic("wait", NoticeKind.WAITING)
ALIKE_FAILURES = Topic("alike", NoticeKind.EXPLANATION)
STALE = Topic("stale", NoticeKind.EXPLANATION)
SAME_BINARY = Topic("same binary", NoticeKind.EXPLANATION)
MOVED = Topic("moved", NoticeKind.EXPLANATION)
THREADED = Topic("threaded", NoticeKind.EXPLANATION)
BUILD_ONCE = Topic("build once")
CACHE = Topic("cache")
DEVICES = Topic("devices")
DRIFT = Topic("drift")
EDGE = Topic("edge")
EDITED_COPY = Topic("edited copy")
ENVIRONMENT = Topic("environment")
FINALS_DRIFT = Topic("finals drift")
INBOX = Topic("inbox")
LOST_HOST = Topic("lost host")
METRIC = Topic("metric")
NO_EFFECT = Topic("no effect")
OBJECTIVE = Topic("objective")
OUTLIERS = Topic("outliers")
LARGE = Topic("large run", NoticeKind.HINT)
NO_COMPILER = Topic("no compiler", NoticeKind.HINT)
PRIOR = Topic("prior")
PROFILE = Topic("profile")
PROFILER = Topic("profiler", NoticeKind.HINT)
PROFILER_FAILURE = Topic("failure of profiler", NoticeKind.HINT)
PROFILING = Topic("profiling", NoticeKind.WAITING)
STARVED = Topic("starved")
TOO_SHORT = Topic("too short")
TRY = Topic("try")
UNLIKE = Topic("unlike")
