"""Compiling kernels with numba, and caching them on disk."""

from collections.abc import Callable
from functools import cache, wraps
from pickle import UnpicklingError
from types import FunctionType
from typing import Any

import numba

from pixelsieve._compiled.fingerprint import fingerprint


def cached_on_disk(
    compiler: Callable[..., Any], signature: Any, function: Callable[..., Any], **options: Any
) -> Callable[[], Any]:
    """Return a getter that compiles a function when first called, or loads it from the disk cache.

    If the cache is missing, full, read-only or damaged, the function is compiled in memory.
    """

    @cache
    def compiled() -> Any:
        named = _with_fingerprint(function)
        try:
            return compiler(signature, cache=True, error_model="numpy", **options)(named)
        except (RuntimeError, OSError, EOFError, UnpicklingError):  # RuntimeError: no folder
            return compiler(signature, error_model="numpy", **options)(named)

    return compiled


def _with_fingerprint(function: Any) -> Callable[..., Any]:
    """Copy a function under a name that changes with its sources.

    numba names both the cache's files and the machine code's symbols after it, so neither can be
    taken for those of another version.
    """
    copy = FunctionType(
        function.__code__, function.__globals__, None, function.__defaults__, function.__closure__
    )
    copy.__qualname__ = f"{function.__qualname__}_{fingerprint(function)}"
    return copy


def kernel(signature: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Compile a function on its first call: for one signature, without the GIL, cached on disk.

    Arithmetic stays strict IEEE, so a result depends neither on the CPU nor on where a tile starts.
    """

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        compiled = cached_on_disk(numba.njit, signature, function, nogil=True)

        @wraps(function)
        def call(*args: Any) -> Any:
            return compiled()(*args)

        return call

    return decorate


def helper(function: Callable[..., Any]) -> Callable[..., Any]:
    """Mark a function that only kernels call. It is compiled and cached as part of them."""
    options: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return numba.njit(error_model="numpy", **options)(function)
