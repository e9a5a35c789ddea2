"""Memory that each thread reuses. Fresh pages would cost more than most kernels do."""

import math
import threading

import numpy as np

from pixelsieve._compiled.simd import LANES

KEPT_BYTES = 64 << 20
"""A larger array is not kept."""

_LINE = 4 * LANES


class Workspace(threading.local):
    """Room for one array at a time in each thread."""

    _bytes = np.zeros(0, np.uint8)

    def take(self, shape: tuple[int, ...], dtype: type = np.float32) -> np.ndarray:
        """An array that starts on a cache line, has a vector's room after it, and holds anything.

        It is valid until this thread's next call.
        """
        size, memory = math.prod(shape) * np.dtype(dtype).itemsize, self._bytes
        if len(memory) < size + _LINE:
            self._bytes = memory = Workspace._bytes  # the old one goes first
            memory = np.zeros(size + size // 8 + 2 * _LINE, np.uint8)
            memory = memory[-memory.ctypes.data % _LINE :]
            if size <= KEPT_BYTES:
                self._bytes = memory
        return np.ndarray(shape, dtype, memory)
