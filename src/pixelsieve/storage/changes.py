"""The time at which a file last changed in any way. Copying tools cannot set that time back."""

import os
import sys
from pathlib import Path

_WINDOWS_EPOCH_NS = 11_644_473_600 * 10**9  # from 1601 to 1970


def changed_ns(path: Path, status: os.stat_result) -> int:
    """Return the time of a file's last change, in nanoseconds since 1970.

    `status` is the result of ``path.stat()``. On Windows, its ``st_ctime`` is the time of creation,
    so the file system is asked for the file's ``ChangeTime``.
    """
    if sys.platform == "win32":
        import ctypes
        import msvcrt

        basic_info = (ctypes.c_int64 * 5)()  # created, read, written, changed, attributes
        with path.open("rb") as file:
            handle = ctypes.c_void_p(msvcrt.get_osfhandle(file.fileno()))
            ask = ctypes.windll.kernel32.GetFileInformationByHandleEx
            ask(handle, 0, basic_info, ctypes.sizeof(basic_info))
        # FAT and some servers have no such time, and leave it 0.
        return max(100 * basic_info[3] - _WINDOWS_EPOCH_NS, status.st_mtime_ns)
    return status.st_ctime_ns
