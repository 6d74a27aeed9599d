"""Keeping text from users and agents small and harmless."""

import re

# Control characters other than tab and newline, and the marks that reverse the direction of text.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Text that cannot steer a terminal."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def clip(text: str, limit: int) -> str:
    """The start and the end of a long text."""
    if len(text) <= limit:
        return text
    half = limit // 2
    return min(text, f"{text[:half]} [... {len(text) - 2 * half:,} characters left out ...] {text[-half:]}", key=len)


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


class Capture:
    """Keeps the start and the end of a stream of any length."""

    def __init__(self, limit: int = 2 << 20) -> None:
        self._half = limit // 2
        self._head = bytearray()
        self._tail = bytearray()
        self._size = 0

    def write(self, data: bytes) -> None:
        self._size += len(data)
        room = self._half - len(self._head)
        self._head += data[:room]
        self._tail += data[room:]
        del self._tail[: -self._half]

    @property
    def cut(self) -> bool:
        return self._size > 2 * self._half

    def text(self) -> str:
        gap = f"\n[... {self._size - 2 * self._half:,} bytes left out ...]\n" if self.cut else ""
        return (self._head + gap.encode() + self._tail).decode(errors="replace")
