"""Compiling kernels with numba, and caching them on disk."""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any

import numba


def cached_on_disk(
    compiler: Callable[..., Any], signature: Any, function: Callable[..., Any], **options: Any
) -> Callable[[], Any]:
    """What compiles a function on the first call, or loads it from an earlier process."""

    @cache
    def compiled() -> Any:
        try:
            return compiler(signature, cache=True, error_model="numpy", **options)(function)
        except RuntimeError:  # numba found no folder that it may write to
            return compiler(signature, error_model="numpy", **options)(function)

    return compiled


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
