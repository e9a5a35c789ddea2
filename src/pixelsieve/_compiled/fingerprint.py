"""A digest of everything that goes into a compiled kernel.

numba's own cache key covers only the file that defines the kernel, although helpers, intrinsics
and constants from other files are compiled into it.
"""

import hashlib
import inspect
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import llvmlite
import numpy as np
from numba.core.types import Type

_LIBRARIES = {"numba", "llvmlite", "numpy", *sys.stdlib_module_names}
_THIS_FOLDER = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
"""Hashed for every kernel, because a kernel uses the vectors' operators without naming them."""


def fingerprint(function: Callable[..., Any]) -> str:
    """Hash a function with all the code and constants that it refers to, however indirectly."""
    digest = hashlib.sha256(_THIS_FOLDER)
    for part in _parts((llvmlite.__version__, np.__version__, function), (), set()):
        digest.update(part if isinstance(part, bytes) else part.encode(errors="backslashreplace"))
        digest.update(b"\0")
    return digest.hexdigest()[:16]


def _parts(value: Any, names: tuple[str, ...], seen: set[Any]) -> Iterator[str | bytes]:
    """Yield text and bytes that describe a value and all that it refers to, alike in any process.

    `names` are the names that the referring function mentions: of a module, only those are
    followed. `seen` collects what has been described already.
    """
    value = getattr(value, "__wrapped__", value)  # the Python function of a helper or an intrinsic
    children: Any = ()
    if isinstance(value, np.ndarray):
        yield from (f"{value.dtype} {value.shape}", value.tobytes())
    elif value is None or np.isscalar(value) or isinstance(value, Type | np.dtype | range):
        yield repr(value)
    elif isinstance(value, tuple | list | dict | set | frozenset):
        yield f"{getattr(value, '_fields', '')} {len(value)}"
        items = value.items() if isinstance(value, dict) else value
        children = sorted(items, key=repr) if isinstance(value, set | frozenset) else items
    elif isinstance(value, CodeType):
        yield from (value.co_code, repr(value.co_names))
        children = value.co_consts
    elif isinstance(value, ModuleType):
        yield value.__name__
        if not _is_library(value.__name__) and (value, names) not in seen:
            seen.add((value, names))
            children = [vars(value)[name] for name in names if name in vars(value)]
    else:
        owner = value if isinstance(value, FunctionType | type) else type(value)
        yield f"{owner.__qualname__} {getattr(value, '__name__', '')}"
        if not _is_library(owner.__module__) and id(value) not in seen:
            seen.add(id(value))
            yield _source(owner)
            if isinstance(value, FunctionType):
                names = tuple(_names(value.__code__))
                children = _references(value, names)
    for child in children:
        yield from _parts(child, names, seen)


def _references(function: FunctionType, names: tuple[str, ...]) -> list[Any]:
    """List what a function refers to: its code, defaults, closure, and the globals in `names`."""
    known = function.__globals__
    closure = function.__closure__ or ()
    return [
        function.__code__,
        function.__defaults__,
        function.__kwdefaults__,
        *(cell.cell_contents for cell in closure),
        *(known[name] for name in names if name in known),
    ]


def _names(code: CodeType) -> Iterator[str]:
    """Yield the names of the globals and attributes that code and its inner functions mention."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _is_library(module: str | None) -> bool:
    return (module or "").partition(".")[0] in _LIBRARIES


def _source(definition: Any) -> bytes:
    """Return the bytes of the file that defines a function or class. Without one, they are empty.

    The whole file is needed, because it also holds the decorators and overloads.
    """
    try:
        return Path(inspect.getfile(definition)).read_bytes()
    except (OSError, TypeError):  # defined at a prompt
        return b""
