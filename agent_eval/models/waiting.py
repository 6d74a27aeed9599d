"""Pauses that all trials share, and the time that each of them spends on one."""

import re
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime

PATIENCE = 300.0
"""Seconds of nothing but 429s from an endpoint, after which its requests are no longer waited out."""
LONGEST_PAUSE = 900.0
"""A provider that asks for more has run out of quota, whatever it calls it."""


class Waits:
    """A stopwatch that runs while at least one request is waiting. Any thread may read it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._waiting = 0
        self._total = self._since = 0.0

    def seconds(self) -> float:
        with self._lock:
            return self._total + (time.monotonic() - self._since if self._waiting else 0)

    @contextmanager
    def waiting(self) -> Iterator[None]:
        self._change(1)
        try:
            yield
        finally:
            self._change(-1)

    def _change(self, by: int) -> None:
        with self._lock:
            now = time.monotonic()
            self._total += now - self._since if self._waiting else 0
            self._since = now
            self._waiting += by


class Pause:
    """One endpoint's rate limit."""

    def __init__(self) -> None:
        self.known = False
        """Whether the endpoint has answered 429 in this run."""
        self._until = 0.0
        self._limited_since: float | None = None

    def remaining(self) -> float:
        return max(0, self._until - time.monotonic())

    def limited_for(self) -> float:
        return 0 if self._limited_since is None else time.monotonic() - self._limited_since

    def begin(self, asked: float | None) -> None:
        """With no time asked for, wait as long as the limit has lasted so far, which doubles the pause each time."""
        now = time.monotonic()
        seconds = min(max(self.limited_for(), 1), 60) if asked is None else max(asked, 0.1)
        self._until = max(self._until, now + seconds)
        self._limited_since = self._limited_since or now
        self.known = True

    def answered(self) -> None:
        self._limited_since = None


def retry_after(headers: Mapping[str, str], body: bytes) -> float | None:
    """The seconds that a 429 asks for: in a header as a number or a date, or in the body, as Google does."""
    header = headers.get("retry-after", "").strip()
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", header):
        return float(header)
    with suppress(ValueError, OverflowError):
        return parsedate_to_datetime(header).timestamp() - time.time()
    found = re.search(rb'"retryDelay"\s*:\s*"(\d+(?:\.\d+)?)s"', body)
    return float(found[1]) if found else None
