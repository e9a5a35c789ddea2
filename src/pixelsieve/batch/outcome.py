"""What became of each image of a batch."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple, get_args

from pixelsieve.errors import MOST_LISTED, InputError, listing

if TYPE_CHECKING:
    from pixelsieve.batch.running.summarising import Summary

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
        Why it failed, or why it is marked for review. Otherwise it is empty.
    """

    name: str
    status: Status
    files: tuple[Path, ...] = ()
    message: str = ""


class Outcomes(list[Outcome]):
    """A list of `Outcome`, with the files in the input folders that were `unread`.

    `surrounded` counts the images whose surround is left out of the measurements. `notes` are
    further sentences for the summary. `means` holds what `Options.summary` asks for, or is None.
    """

    def __init__(
        self,
        outcomes: Iterable[Outcome] = (),
        unread: Sequence[Path] = (),
        surrounded: int = 0,
        notes: Sequence[str] = (),
        means: "Summary | None" = None,
    ) -> None:
        super().__init__(outcomes)
        self.unread = unread
        self.surrounded = surrounded
        self.notes = list(notes)
        self.means = means


def failed(name: str, error: BaseException) -> Outcome:
    """The outcome of an image on which one of `FAILURES` was raised."""
    return Outcome(name, "failed", message=error_message(error))


def error_message(error: BaseException) -> str:
    """One of `FAILURES` as a message for the user."""
    if isinstance(error, MemoryError):
        return "There is not enough memory. Close other programs, or use tiled TIFF or OME-Zarr."
    if isinstance(error, OSError) and not isinstance(error, InputError):
        return (
            f"Cannot use {error.filename or 'the output folder'}: {error.strerror or error}. "
            "Check that you may write there and that the disk has room, then run again."
        )
    return str(error)


def summary(outcomes: Sequence[Outcome]) -> str:
    """Count the outcomes. Name the images that need review, and the files that were not read.

    Parameters
    ----------
    outcomes
        What `Batch.run` returned.

    Returns
    -------
    str
        A few sentences.

    Examples
    --------
    >>> summary([Outcome("a", "failed"), Outcome("b", "segmented")])
    '2 images: 1 segmented, 1 failed.'
    """
    counts = Counter(outcome.status for outcome in outcomes)
    parts = [f"{counts[s]} {s}" for s in get_args(Status) if counts[s]]
    counted = f"{len(outcomes)} {'image' if len(outcomes) == 1 else 'images'}: {', '.join(parts)}."
    notes = outcomes if isinstance(outcomes, Outcomes) else Outcomes()
    sentences = [counted]
    if marked := [one.name for one in outcomes if one.message and one.status != "failed"]:
        sentences.append(f"{len(marked)} marked for review: {listing(marked)}.")
    if notes.surrounded:
        sentences.append(
            f"In {notes.surrounded}, the surround outside the scanned circle is left out of the "
            "measurements (--keep-surround measures it)."
        )
    sentences += notes.notes
    if notes.means:
        sentences.append(notes.means.text)
    if notes.unread:
        sentences.append(unread_note(notes.unread))
    return " ".join(sentences)


def unread_note(unread: Sequence[Path]) -> str:
    """A sentence that counts files, and names the first few of each ending.

    >>> unread_note([Path("in/a.xyz"), Path("in/notes.txt")])
    '2 files were not read: a.xyz, notes.txt.'
    """
    by_ending = defaultdict(list)
    for path in unread:
        by_ending[path.suffix.lower()].append(path.name)
    names = []
    for ending, alike in by_ending.items():
        names += alike[:MOST_LISTED]
        if len(alike) > MOST_LISTED:
            names.append(f"{len(alike) - MOST_LISTED} more {ending or 'without an ending'}")
    subject = "1 file was" if len(unread) == 1 else f"{len(unread)} files were"
    return f"{subject} not read: {', '.join(names)}."
