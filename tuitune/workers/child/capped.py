"""Output of any length, kept as its head and its tail."""

from __future__ import annotations


class Capped:
    def __init__(self, end_bytes: int) -> None:
        self.end_bytes = end_bytes
        self.head = bytearray()
        self._tail = bytearray()
        self._total_bytes = 0

    def add(self, data: bytes) -> bytes:
        """Returns the part that went into the head."""
        self._total_bytes += len(data)
        room = self.end_bytes - len(self.head)
        self.head += data[:room]
        self._tail += data[room:]
        del self._tail[: -self.end_bytes]
        return data[:room]

    def rest(self) -> bytes:
        """What follows the head."""
        left_out = self._total_bytes - len(self.head) - len(self._tail)
        return (f"\n[… {left_out:,} bytes left out …]\n".encode() if left_out else b"") + self._tail

    def text(self) -> str:
        return (self.head + self.rest()).decode(errors="replace")


def capped_text(text: str, end_chars: int) -> str:
    if len(text) <= 2 * end_chars:
        return text
    return f"{text[:end_chars]}\n[… the middle is left out …]\n{text[-end_chars:]}"
