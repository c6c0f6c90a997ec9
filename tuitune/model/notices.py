"""What a run's notices are about, and how much each matters."""

import enum
from typing import NamedTuple


class NoticeKind(enum.StrEnum):
    """The most pressing first."""

    # The user asked for something, and it was not done.
    REFUSAL = "refusal"
    # The run has failed, though it has a verdict.
    FAILURE = "failure"
    # Some of the results could not be read, and the best may be among them.
    DAMAGE = "damage"
    # It holds only for as long as the runner that said it lives.
    WAITING = "waiting"
    # It says why the rows look as they do.
    EXPLANATION = "explanation"
    WARNING = "warning"
    # It bears on no result, as with a profiler that is not installed.
    HINT = "hint"


class Topic(NamedTuple):
    """A notice replaces the last one of its topic."""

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
