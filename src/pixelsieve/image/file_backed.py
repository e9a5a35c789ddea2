"""Find the file behind a dask array, so that pixels can be read from the file directly.

A window that is read straight from the file needs no scheduler, and is in memory only once.
"""

from typing import Any
from weakref import WeakValueDictionary

_FILES: WeakValueDictionary[str, Any] = WeakValueDictionary()


def note_wrapping(array: Any, pixels: Any) -> None:
    """Record that a dask `array` wraps the file-reading array `pixels`, to bypass dask later."""
    _FILES[array.name] = pixels


def unwrapped(data: Any) -> Any:
    """Return the file-reading array inside a dask array, if recorded, or else `data` itself.

    A dask array that was changed in any way has a new name, so it is not unwrapped.
    """
    return _FILES.get(getattr(data, "name", ""), data) if hasattr(data, "dask") else data
