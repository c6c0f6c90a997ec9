"""Which of a run's notices must be repeated with its best, or with its dispatch rule."""

from tuitune.model import notices
from tuitune.model.table import Table
from tuitune.model.text import one_line

# Each of these says that the ranking itself may mean nothing. The verdict already allows for drift and unequal devices.
_TOPICS = frozenset(topic.name for topic in (notices.SAME_BINARY, notices.NO_EFFECT, notices.TOO_SHORT))


def cautions_of(table: Table) -> list[str]:
    """For another tool's results, returns every warning, since each says how the file was read."""
    is_foreign = table.facts.about.source not in ("tuitune", "export")
    return [
        one_line(notice.text)
        for notice in table.facts.notices.values()
        if notice.topic in _TOPICS or (is_foreign and notice.kind is notices.NoticeKind.WARNING)
    ]
