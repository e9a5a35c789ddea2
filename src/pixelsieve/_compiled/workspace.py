"""Memory that each thread reuses. Fresh pages would cost more than most kernels do."""

import math
import threading

import numpy as np

from pixelsieve._compiled.simd import LANES

KEPT_BYTES = 64 << 20
"""The most memory that a thread keeps for an array. A larger array is freed after its use."""

_LINE = 4 * LANES  # the bytes in a vector, and in a cache line


class Workspace(threading.local):
    """Scratch memory that each thread reuses, for one array at a time."""

    _bytes = np.zeros(0, np.uint8)

    def take(self, shape: tuple[int, ...], dtype: type = np.float32) -> np.ndarray:
        """Return an uninitialised array, which stays valid until this thread calls `take` again.

        It starts on a cache line, and has room for one vector after its end.
        """
        size = math.prod(shape) * np.dtype(dtype).itemsize
        memory = self._bytes
        if len(memory) < size + _LINE:
            self._bytes = memory = Workspace._bytes  # free the old memory before taking more
            memory = np.zeros(size + size // 8 + 2 * _LINE, np.uint8)
            memory = memory[-memory.ctypes.data % _LINE :]
            if size <= KEPT_BYTES:
                self._bytes = memory
        return np.ndarray(shape, dtype, memory)
