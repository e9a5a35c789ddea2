"""The review of a batch: each image's thumbnail and figures, and the page that shows them."""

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
    """An image's `fractions`, `counts` and `thumbnail` before the run that changed them."""

    fractions: dict[int, float]
    counts: dict[int, int]
    thumbnail: Path | None = None


@dataclass(frozen=True)
class ReviewEntry:
    """One image of a results folder.

    Attributes
    ----------
    name, path
        What the tables call it, and where it was last seen. The path is None if it is unknown.
    labels
        Its result, or None if the image was refused as a stranger.
    familiarity, needs_review, reason
        What `Segmenter.check` said. The familiarity is None if it was not checked.
    edited
        Whether the labels were corrected by hand. The thumbnail shows them as they were written.
    fractions
        For each class id, its share over all time points.
    profile
        For each class id, its share at up to 50 evenly spaced planes. Empty for a 2D image.
    thumbnail
        A JPEG, or None.
    counts
        For each class id that is counted, its objects over all time points.
    before
        Its earlier figures, if the last run that changed any image's changed them.
    checked, state
        Whether it was ticked as checked, and the digest of its labels for which that tick holds.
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
        """The largest change of a class's share since `before`."""
        return _largest_change(self.before.fractions, self.fractions) if self.before else 0

    @property
    def count_change(self) -> float:
        """The largest change of a class's count since `before`."""
        if self.before is None or self.before.counts.keys() != self.counts.keys():
            return 0  # other classes were counted then
        return _largest_change(self.before.counts, self.counts)


def _largest_change(old: Mapping[int, float], new: Mapping[int, float]) -> float:
    return max((abs(new.get(i, 0) - old.get(i, 0)) for i in {*old, *new}), default=0)


@dataclass(frozen=True)
class Review:
    """A results folder at a glance.

    Attributes
    ----------
    classes
        For each class id, its name and its colour.
    entries
        The worst first: refused images, then marked ones, each by rising familiarity.
    """

    classes: dict[int, tuple[str, str]] = field(default_factory=dict)
    entries: list[ReviewEntry] = field(default_factory=list)


def review_page(review: Review) -> Iterator[str]:
    """The parts of one HTML page that loads nothing from elsewhere, and names no folder."""
    head, tail = files(__package__).joinpath("review.html").read_text("utf-8").split("/*DATA*/")
    yield f'{head}{{"classes": {_script_text(review.classes)}, "entries": ['
    for number, entry in enumerate(review.entries):
        facts = {k: v for k, v in vars(entry).items() if k not in {"path", "labels", "thumbnail"}}
        facts |= {"refused": entry.labels is None, "picture": _data_url(entry.thumbnail)}
        facts |= {"share_change": entry.share_change, "count_change": entry.count_change}
        if before := entry.before:
            facts["before"] = vars(before) | {"thumbnail": _data_url(before.thumbnail)}
        yield (",\n" if number else "") + _script_text(facts)
    yield "]}" + tail


def _script_text(value: Any) -> str:
    """JSON in which no text can end the script element."""
    return json.dumps(value, ensure_ascii=False).replace("<", "\\u003c")


def _data_url(picture: Path | None) -> str | None:
    with suppress(OSError):
        if picture:
            return f"data:image/jpeg;base64,{base64.b64encode(picture.read_bytes()).decode()}"
    return None
