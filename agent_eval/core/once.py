"""Work that several threads need and one should do."""

import threading
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Generic, TypeVar

K = TypeVar("K")
V = TypeVar("V")


class Once(Generic[K, V]):
    """Values by key, each made by the first thread that asks. A failure is not remembered."""

    def __init__(self) -> None:
        self._values: dict[K, V] = {}
        self._locks: defaultdict[K, threading.Lock] = defaultdict(threading.Lock)
        self._lock = threading.Lock()

    def get(self, key: K, make: Callable[[], V]) -> V:
        with self._lock:
            lock = self._locks[key]
        with lock:
            if key not in self._values:
                self._values[key] = make()
            return self._values[key]

    def made(self) -> dict[K, V]:
        return dict(self._values)

    def adopt(self, values: Mapping[K, V]) -> None:
        self._values.update(values)
