"""Keeps decoded planes in a temporary file, so that each is decoded only once."""

import math
import os
import shutil
import tempfile
import threading
import weakref
from collections.abc import Hashable
from typing import Any

import numpy as np


class DecodedPlanes:
    """Uncompressed arrays of one shape and type, by any key. Threads may share them.

    Their file has no name, so the system removes it even after a crash. It takes at most half of
    the free space in the system's temporary folder.
    """

    def __init__(self, shape: tuple[int, ...], dtype: np.dtype) -> None:
        self._shape = shape
        self._dtype = dtype
        self._offsets: dict[Hashable, int] = {}
        self._lock = threading.Lock()
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def get(self, key: Hashable) -> np.ndarray | None:
        """Return the kept array, whose pixels are read as they are used, or None."""
        with self._lock:
            if key not in self._offsets:
                return None
            return np.memmap(self._file, self._dtype, "r", self._offsets[key], self._shape)

    def keep(self, key: Hashable, plane: Any) -> Any:
        """Decode a lazy array and append it to the file, if there is room. Return it either way."""
        size = math.prod(self._shape) * self._dtype.itemsize
        if (len(self._offsets) + 2) * size > shutil.disk_usage(tempfile.gettempdir()).free:
            return plane
        plane = np.asarray(plane)
        with self._lock:
            end = self._file.seek(0, os.SEEK_END)
            self._file.write(plane.tobytes())
            self._file.flush()
            self._offsets[key] = end
        return plane
