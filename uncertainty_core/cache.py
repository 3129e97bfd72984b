"""A result cache with a budget in bytes."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

T = TypeVar("T")


class Cache(Generic[T]):
    """Keeps the most recently used values whose sizes fit the budget. Safe across threads."""

    def __init__(self, budget: int, size_of: Callable[[T], int]) -> None:
        self.budget, self._size_of = budget, size_of
        self.used = self.hits = self.misses = 0
        self._entries: OrderedDict[Hashable, tuple[T, int]] = OrderedDict()
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._entries)

    def get(self, key: Hashable, compute: Callable[[], T]) -> T:
        """The value for ``key``, computed (outside the lock) if it is not here."""
        with self._lock:
            if key in self._entries:
                self.hits += 1
                self._entries.move_to_end(key)
                return self._entries[key][0]
            self.misses += 1
        value = compute()
        size = self._size_of(value)
        with self._lock:
            if key not in self._entries and size <= self.budget:
                self._entries[key] = value, size
                self.used += size
            while self.used > self.budget:
                self.used -= self._entries.popitem(last=False)[1][1]
        return value
