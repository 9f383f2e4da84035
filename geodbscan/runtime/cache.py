"""A cache for intermediate results that are reused between runs."""

import threading
from collections.abc import Callable
from typing import Any


class LastValueCache:
    """A thread-safe cache of the last value for each key, valid while its dependencies are equal.

    A copy or a pickle starts empty.
    """

    def __init__(self) -> None:
        self._entries: dict[object, tuple[object, Any]] = {}
        self._locks: dict[object, threading.RLock] = {}

    def get_or_compute[Value](
        self, key: object, compute_value: Callable[[], Value], dependencies: object = None
    ) -> Value:
        """Get the value for `key`, computing it if it is missing or `dependencies` changed."""
        with self._locks.setdefault(key, threading.RLock()):
            if key not in self._entries or self._entries[key][0] != dependencies:
                self._entries.pop(key, None)  # Frees the old value before the new one is computed.
                self._entries[key] = dependencies, compute_value()
            value: Value = self._entries[key][1]
            return value

    def __reduce__(self) -> tuple[Any, ...]:
        return LastValueCache, ()
