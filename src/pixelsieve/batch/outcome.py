"""The outcome of each image of a batch, and the sentences that sum them up."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple, get_args

from pixelsieve.errors import MOST_LISTED, InputError, listing

if TYPE_CHECKING:
    from pixelsieve.batch.running.summarising import Summary

Status = Literal["segmented", "already done", "failed"]


FAILURES = (InputError, OSError, MemoryError)
"""The errors that end the work on one image, while the batch goes on."""


class Outcome(NamedTuple):
    """Whether one image of a batch was segmented, skipped or failed, and its result files.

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
    """The list of each image's `Outcome` in a batch, with further facts for the closing message.

    Attributes
    ----------
    unread
        The files in the input folders that were not read as images.
    surrounded
        How many images are CT scans whose corners were left out of the measurements.
    notes
        Further sentences for the summary.
    means
        The means over all images, if `Options.summary` asked for them.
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
    """Return the status "failed" for the image `name`, with a message that explains `error`."""
    return Outcome(name, "failed", message=error_message(error))


def error_message(error: BaseException) -> str:
    """Turn an input, disk or memory error into a message for the user."""
    if isinstance(error, MemoryError):
        return "There is not enough memory. Close other programs, or use tiled TIFF or OME-Zarr."
    if isinstance(error, OSError) and not isinstance(error, InputError):
        return (
            f"Cannot use {error.filename or 'the output folder'}: {error.strerror or error}. "
            "Check that you may write there and that the disk has room, then run again."
        )
    return str(error)


def summary(outcomes: Sequence[Outcome]) -> str:
    """Return a batch's closing message: images done and failed, those to review, unread files.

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
    parts = [f"{counts[status]} {status}" for status in get_args(Status) if counts[status]]
    noun = "image" if len(outcomes) == 1 else "images"
    sentences = [f"{len(outcomes)} {noun}: {', '.join(parts)}."]
    marked = [one.name for one in outcomes if one.message and one.status != "failed"]
    if marked:
        sentences.append(f"{len(marked)} marked for review: {listing(marked)}.")
    details = outcomes if isinstance(outcomes, Outcomes) else Outcomes()
    if details.surrounded:
        sentences.append(
            f"In {details.surrounded}, the surround outside the scanned circle is left out of the "
            "measurements (--keep-surround measures it)."
        )
    sentences += details.notes
    if details.means:
        sentences.append(details.means.text)
    if details.unread:
        sentences.append(unread_note(details.unread))
    return " ".join(sentences)


def unread_note(unread: Sequence[Path]) -> str:
    """Return a sentence that counts the unread files, and names the first few of each ending.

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
