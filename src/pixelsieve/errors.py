"""The one error that is meant for the user, and how a library's failure becomes one."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

MOST_LISTED = 10
"""How many names a message lists. It counts the others."""


class InputError(ValueError):
    """An input was refused. The message names the input and the cause, and says what to do.

    The commands and the widgets show the message as it is, without a traceback.
    """


class UnsupportedError(Exception):
    """A valid file uses something that cannot be decoded. The arguments: what, and what to do."""


@contextmanager
def as_input_error(name: object) -> Iterator[None]:
    """Turn whatever goes wrong while the file `name` is read into an `InputError`.

    Decoders raise anything from `KeyError` to `struct.error` on damaged bytes.
    """
    try:
        yield
    except InputError:
        raise
    except UnsupportedError as error:
        feature, advice = error.args
        raise InputError(
            f"Cannot read {name}: it uses {feature}, which PixelSieve cannot decode. {advice}"
        ) from error
    except (NotImplementedError, ImportError) as error:
        raise InputError(
            f"Cannot read {name}: the installed libraries cannot decode it ({error}). "
            'Try pip install --upgrade "napari-pixelsieve[all]", or export it as OME-TIFF.'
        ) from error
    except MemoryError as error:
        raise InputError(
            f"Cannot read {name}: it does not fit in memory. "
            "Open it with lazy=True, or copy it again if it should not be so large."
        ) from error
    except (FileNotFoundError, PermissionError) as error:
        raise InputError(
            f"Cannot read {name}: {error.strerror or error}. Check the path and its permissions."
        ) from error
    except Exception as error:
        cause = " ".join(str(error).split())[:300] or type(error).__name__
        raise InputError(
            f"Cannot read {name}: it is damaged, or not what its name says ({cause}). "
            "Copy or export it again."
        ) from error


@contextmanager
def needing_extra(extra: str, purpose: str) -> Iterator[None]:
    """Turn a failed import into an `InputError` that says which extra to install.

    Parameters
    ----------
    extra
        The name of the extra, such as ``"cluster"``.
    purpose
        What needs it, as the start of a sentence: ``"Running on a cluster"``.
    """
    try:
        yield
    except ImportError as error:
        raise InputError(
            f"{purpose} needs the extra '{extra}' ({error}). "
            f'Install it with: pip install "napari-pixelsieve[{extra}]"'
        ) from error


def listing(names: Sequence[str]) -> str:
    """Join the first few names for a message, and count the others.

    >>> listing(list("abcdefghijkl"))
    'a, b, c, d, e, f, g, h, i, j and 2 more'
    """
    more = f" and {len(names) - MOST_LISTED} more" if len(names) > MOST_LISTED else ""
    return ", ".join(names[:MOST_LISTED]) + more
