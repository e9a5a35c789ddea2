"""The way back from a dask array to the file that it wraps.

A window that is read straight from the file needs no scheduler, and is in memory only once.
"""

from typing import Any
from weakref import WeakValueDictionary

_FILES: WeakValueDictionary[str, Any] = WeakValueDictionary()


def note_wrapping(array: Any, pixels: Any) -> None:
    """Note that a dask array is just `pixels`, which threads and processes can share."""
    _FILES[array.name] = pixels


def unwrapped(data: Any) -> Any:
    """What a dask array was noted to wrap, or else the data. Any change gives it another name."""
    return _FILES.get(getattr(data, "name", ""), data) if hasattr(data, "dask") else data
