"""What became of each image of a batch."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple, get_args

from pixelsieve.errors import InputError

Status = Literal["segmented", "already done", "failed"]

FAILURES = (InputError, OSError, MemoryError)
"""What ends the work on one image, and not the batch."""


class Outcome(NamedTuple):
    """What became of one image.

    Attributes
    ----------
    name
        What messages and tables call the image.
    status : {"segmented", "already done", "failed"}
        Whether its results were made by this run, were there already, or could not be made.
    files
        Its results, with the labels first.
    message
        Why it failed.
    """

    name: str
    status: Status
    files: tuple[Path, ...] = ()
    message: str = ""


def failed(name: str, error: BaseException) -> Outcome:
    """The outcome of an image on which one of `FAILURES` was raised."""
    return Outcome(name, "failed", message=error_message(error))


def error_message(error: BaseException) -> str:
    """One of `FAILURES` as a message for the user."""
    if isinstance(error, MemoryError):
        return "There is not enough memory. Close other programs, or use tiled TIFF or OME-Zarr."
    if isinstance(error, OSError):
        return (
            f"Cannot use {error.filename or 'the output folder'}: {error.strerror or error}. "
            "Check that you may write there and that the disk has room, then run again."
        )
    return str(error)


def summary(outcomes: Sequence[Outcome]) -> str:
    """One sentence that counts the outcomes.

    Parameters
    ----------
    outcomes
        What `Batch.run` returned.

    Returns
    -------
    str
        The number of images with each status.

    Examples
    --------
    >>> summary([Outcome("a", "failed"), Outcome("b", "segmented")])
    '2 images: 1 segmented, 1 failed.'
    """
    counts = Counter(outcome.status for outcome in outcomes)
    parts = [f"{counts[s]} {s}" for s in get_args(Status) if counts[s]]
    return f"{len(outcomes)} {'image' if len(outcomes) == 1 else 'images'}: {', '.join(parts)}."
