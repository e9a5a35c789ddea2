"""Compiling kernels with numba, and caching them on disk."""

from collections.abc import Callable
from functools import cached_property, partial, update_wrapper
from pathlib import Path
from pickle import UnpicklingError
from types import FunctionType
from typing import Any

import numba
from numba.core.caching import FunctionCache

from pixelsieve._compiled.fingerprint import fingerprint


class Kernel:
    """A function that is compiled when first needed, or loaded from the disk cache.

    If the cache is missing, full, read-only or damaged, it is compiled in memory.
    """

    def __init__(self, function: Callable[..., Any], compiler: Callable[..., Any]) -> None:
        update_wrapper(self, function)
        self._function = function
        self._compiler = partial(compiler, error_model="numpy")

    def __call__(self, *args: Any) -> Any:
        return self.compiled(*args)

    @cached_property
    def compiled(self) -> Any:
        """The compiled function. The first access compiles it, or reads it from the cache."""
        try:
            return self._compiler(cache=True)(self._named)
        except (RuntimeError, OSError, EOFError, UnpicklingError):  # RuntimeError: no folder
            return self._compiler()(self._named)

    @property
    def awaits_caching(self) -> bool:
        """Whether the function has yet to be compiled, and there is a folder to cache it in."""
        if "compiled" in vars(self):
            return False
        try:
            folder = Path(FunctionCache(self._named).cache_path)
        except RuntimeError:
            return False
        digest = self._named.__qualname__.rpartition("_")[2]
        return not any(folder.glob(f"*_{digest}-*.nbi"))

    @cached_property
    def _named(self) -> Any:
        """A copy of the function under a name that changes with its sources.

        numba names both the cache's files and the machine code's symbols after it, so neither can
        be taken for those of another version.
        """
        original: Any = self._function
        copy = FunctionType(
            original.__code__,
            original.__globals__,
            argdefs=original.__defaults__,
            closure=original.__closure__,
        )
        copy.__qualname__ = f"{original.__qualname__}_{fingerprint(original)}"
        return copy


def kernel(signature: str) -> Callable[[Callable[..., Any]], Kernel]:
    """Return a decorator that turns a function into a `Kernel` with this numba signature.

    The kernel is compiled on its first call, is cached on disk, and runs without the GIL.
    Arithmetic stays strict IEEE, so a result depends neither on the CPU nor on where a tile starts.
    """
    compiler = partial(numba.njit, signature, nogil=True, no_cfunc_wrapper=True)
    return partial(Kernel, compiler=compiler)


def helper(function: Callable[..., Any]) -> Callable[..., Any]:
    """Mark a function that only numba-compiled code calls. It is cached as part of its callers."""
    return _compile_within(function)


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """Mark a function for numba to inline into its compiled callers, for use in inner loops.

    It does no reference counting, so it cannot make new arrays.
    """
    return _compile_within(function, forceinline=True, _nrt=False)


_compile_within: Any = partial(
    numba.njit, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True
)
