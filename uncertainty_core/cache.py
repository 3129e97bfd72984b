"""A result cache with a budget in bytes."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

T = TypeVar("T")


class Cache(Generic[T]):
    """Keeps the most recently used values whose sizes fit the budget. Safe across threads."""

    def __init__(self, budget: int, size_of: Callable[[T], int]) -> None:
        self._budget, self._size_of = budget, size_of
        self._entries: OrderedDict[Hashable, T] = OrderedDict()
        self._lock = threading.Lock()
        self._used = 0

    def get(self, key: Hashable, compute: Callable[[], T]) -> T:
        """The value for ``key``, computed (outside the lock) if it is not here."""
        with self._lock:
            if key in self._entries:
                self._entries.move_to_end(key)
                return self._entries[key]
        value = compute()
        with self._lock:
            if key not in self._entries and self._size_of(value) <= self._budget:
                self._entries[key] = value
                self._used += self._size_of(value)
            while self._used > self._budget:
                self._used -= self._size_of(self._entries.popitem(last=False)[1])
        return value
