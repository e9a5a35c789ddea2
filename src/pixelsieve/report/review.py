"""The review of a batch: each image's thumbnail and numbers, and the web page that shows them."""

import base64
import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Before:
    """An image's class fractions, object counts and thumbnail from before its result changed."""

    fractions: dict[int, float]
    counts: dict[int, int]
    thumbnail: Path | None = None


@dataclass(frozen=True)
class ReviewEntry:
    """One image's thumbnail, numbers and warnings, for looking through a batch's results.

    Attributes
    ----------
    name, path
        The image's name in the tables, and its last known file, which may be None.
    labels
        The file of its result, or None if it was refused as unlike the training images.
    familiarity, needs_review, reason
        How like the training images it is (None if not checked), whether it is flagged, and why.
    edited
        Whether the labels were corrected by hand. The thumbnail shows them as they were written.
    fractions
        For each class id, its share over all time points.
    profile
        For each class id, its share at up to 50 evenly spaced planes. Empty for a 2D image.
    thumbnail
        The path of a JPEG, or None.
    counts
        For each class id that is counted, its number of objects over all time points.
    before
        Its earlier numbers, if they changed in the latest run that changed any image's numbers.
    checked, state
        Whether the user ticked it as checked, and a hash of the labels that the tick is for.
    """

    name: str
    path: Path | None = None
    labels: Path | None = None
    familiarity: float | None = None
    needs_review: bool = False
    reason: str = ""
    edited: bool = False
    fractions: dict[int, float] = field(default_factory=dict)
    profile: dict[int, list[float]] = field(default_factory=dict)
    thumbnail: Path | None = None
    counts: dict[int, int] = field(default_factory=dict)
    before: Before | None = None
    checked: bool = False
    state: str = ""

    @property
    def share_change(self) -> float:
        """The largest change of any class's fraction since the image's previous result, or 0."""
        return _largest_change(self.before.fractions, self.fractions) if self.before else 0

    @property
    def count_change(self) -> float:
        """The largest change of a class's object count since the image's previous result, or 0."""
        if self.before is None or self.before.counts.keys() != self.counts.keys():
            return 0  # other classes were counted then
        return _largest_change(self.before.counts, self.counts)


def _largest_change(old: Mapping[int, float], new: Mapping[int, float]) -> float:
    """Return the largest absolute difference between two mappings. A missing key counts as 0."""
    return max((abs(new.get(i, 0) - old.get(i, 0)) for i in {*old, *new}), default=0)


@dataclass(frozen=True)
class Review:
    """The classes and the images of a results folder, for looking through its results.

    Attributes
    ----------
    classes
        For each class id, its name and its colour.
    entries
        The images, worst first: refused ones, then those to review, each by rising familiarity.
    """

    classes: dict[int, tuple[str, str]] = field(default_factory=dict)
    entries: list[ReviewEntry] = field(default_factory=list)


def review_page(review: Review) -> Iterator[str]:
    """Yield, in pieces, an HTML page with each image's thumbnail and numbers from a batch.

    The page holds its own pictures, and contains no path of a folder.
    """
    head, tail = files(__package__).joinpath("review.html").read_text("utf-8").split("/*DATA*/")
    yield f'{head}{{"classes": {_script_text(review.classes)}, "entries": ['
    for number, entry in enumerate(review.entries):
        facts = {k: v for k, v in vars(entry).items() if k not in {"path", "labels", "thumbnail"}}
        facts |= {"refused": entry.labels is None, "picture": _data_url(entry.thumbnail)}
        facts |= {"share_change": entry.share_change, "count_change": entry.count_change}
        before = entry.before
        if before:
            facts["before"] = vars(before) | {"thumbnail": _data_url(before.thumbnail)}
        yield (",\n" if number else "") + _script_text(facts)
    yield "]}" + tail


def _script_text(value: Any) -> str:
    """Write a value as JSON that is safe inside an HTML script element."""
    return json.dumps(value, ensure_ascii=False).replace("<", "\\u003c")


def _data_url(picture: Path | None) -> str | None:
    """Return a JPEG file's content as a data URL, or None if there is no readable file."""
    with suppress(OSError):
        if picture:
            return f"data:image/jpeg;base64,{base64.b64encode(picture.read_bytes()).decode()}"
    return None
