"""A cache of arrays for `Predictor.cache`."""

import threading
from collections import OrderedDict
from collections.abc import Iterator, MutableMapping
from typing import Any

import numpy as np


class ArrayCache(MutableMapping[Any, np.ndarray]):
    """A dictionary of arrays, up to `limit` bytes, that drops the least recently used one.

    Threads may share it.

    Examples
    --------
    >>> cache = ArrayCache(limit=20)
    >>> cache["a"], cache["b"], cache["c"] = np.zeros((3, 1))
    >>> list(cache)
    ['b', 'c']
    """

    def __init__(self, limit: int = 256 << 20) -> None:
        self._limit = limit
        self._arrays: OrderedDict[Any, np.ndarray] = OrderedDict()
        self._lock = threading.Lock()

    def __getitem__(self, key: Any) -> np.ndarray:
        with self._lock:
            self._arrays.move_to_end(key)
            return self._arrays[key]

    def __setitem__(self, key: Any, array: np.ndarray) -> None:
        with self._lock:
            self._arrays[key] = array
            size = sum(kept.nbytes for kept in self._arrays.values())
            while size > self._limit:
                size -= self._arrays.popitem(last=False)[1].nbytes

    def __delitem__(self, key: Any) -> None:
        with self._lock:
            del self._arrays[key]

    def __iter__(self) -> Iterator[Any]:
        with self._lock:
            return iter(list(self._arrays))

    def __len__(self) -> int:
        return len(self._arrays)
