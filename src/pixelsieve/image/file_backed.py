"""Find the file behind a dask array, so that pixels can be read from the file directly.

A window that is read straight from the file needs no scheduler, and is in memory only once.
"""

from typing import Any
from weakref import WeakValueDictionary

_FILES: WeakValueDictionary[str, Any] = WeakValueDictionary()


def note_wrapping(array: Any, pixels: Any) -> None:
    """Remember that the dask `array` only wraps `pixels`, an array that reads from a file."""
    _FILES[array.name] = pixels


def unwrapped(data: Any) -> Any:
    """Return the file's array that a dask array wraps. Return any other array as it is.

    A dask array that was changed in any way has a new name, so it too comes back as it is.
    """
    return _FILES.get(getattr(data, "name", ""), data) if hasattr(data, "dask") else data
