"""What happens to the harness from outside while trials run: being told to stop, and being suspended."""

import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

# Clocks are set by less than this, and machines sleep for longer.
SLEEP_SECONDS = 10
# A second Ctrl-C within this time is the same wish, and must not break off the cleaning up.
PATIENCE_SECONDS = 5


class Signals:
    def __init__(self, stop: threading.Event, request: Path) -> None:
        self._event, self._request = stop, request
        self._asked: float | None = None
        self._continued = 0

    @property
    def stop(self) -> bool:
        return self._asked is not None or self._event.is_set() or os.access(self._request, os.F_OK)

    def mark(self) -> tuple[int, float]:
        # The monotonic clock stands still while the machine sleeps, and the wall clock does not.
        return self._continued, time.time() - time.monotonic()

    def suspended_since(self, mark: tuple[int, float]) -> bool:
        continued, offset = self.mark()
        return continued != mark[0] or offset - mark[1] > SLEEP_SECONDS

    @contextmanager
    def handled(self) -> Iterator[None]:
        if threading.current_thread() is not threading.main_thread():
            yield
            return
        handlers = {signal.SIGINT: self._on_stop, signal.SIGTERM: self._on_stop, signal.SIGCONT: self._on_continue}
        earlier = {number: signal.signal(number, handler) for number, handler in handlers.items()}
        try:
            yield
        finally:
            for number, handler in earlier.items():
                signal.signal(number, handler)

    def _on_stop(self, *_: object) -> None:
        if self._asked is None:
            self._asked = time.monotonic()
        elif time.monotonic() - self._asked > PATIENCE_SECONDS:
            raise KeyboardInterrupt

    def _on_continue(self, *_: object) -> None:
        self._continued += 1
