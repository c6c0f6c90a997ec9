"""Reading a journal of format 1, whose results do not say what they were made from.

Most of its events are today's. A result is stale from an `Outdated` that follows it.
"""

import msgspec

from tuitune.model import events, notices

# The one digest that format 1 kept of the study's keys, and the one of its timeouts and memory limits.
SETTINGS = "format 1"
LIMITS = "format 1 limits"
_TOPICS = (notices.STUDY, notices.FINALIZE, notices.ALIKE_FAILURES, notices.STALE, notices.SAME_BINARY)


class Fingerprinted(events.BaseEvent):
    files: dict[str, str]
    settings: str
    limits: str


_decoder: msgspec.json.Decoder[events.Event | Fingerprinted] = msgspec.json.Decoder(events.Event | Fingerprinted)


def decode(line: bytes) -> events.Event:
    event = _decoder.decode(line)
    if isinstance(event, Fingerprinted):
        return events.InputsChanged(event.files, {SETTINGS: event.settings, LIMITS: event.limits})
    if isinstance(event, events.Noticed):
        kinds = {topic.name: topic.kind for topic in _TOPICS}
        event.kind = notices.WAIT.kind if event.topic.startswith("wait ") else kinds.get(event.topic, event.kind)
    return event
