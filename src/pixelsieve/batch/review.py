"""What a results folder keeps for its review: the check of each image, and its thumbnail."""

import json
import os
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from pixelsieve.batch.folder import ResultFolder
from pixelsieve.batch.labels import MEASUREMENTS, REVIEW, profile_of
from pixelsieve.batch.record import HIDDEN, Result, Row, Source
from pixelsieve.colours import default_colours
from pixelsieve.errors import InputError, as_input_error
from pixelsieve.io.paths import PathLike
from pixelsieve.model.familiarity import Check
from pixelsieve.report.review import Review, ReviewEntry, review_page
from pixelsieve.segmenter import Segmenter

_DATA = Path(HIDDEN, "review.json")
_THUMBNAILS = Path(HIDDEN, "thumbnails")
_PROFILE_POINTS = 50
_STORED = TypeAdapter(Review)


def read_review(folder: PathLike) -> Review:
    """What the last finished run found in a results folder, as ``review.html`` shows it.

    Parameters
    ----------
    folder
        The output folder of a batch.

    Returns
    -------
    Review
        Its `classes` and its `entries`, the worst first. It is empty before the first run.
    """
    place = Path(folder).resolve()
    if not (place / _DATA).exists():
        return Review()
    with as_input_error(place / _DATA):
        review = _STORED.validate_python(json.loads((place / _DATA).read_bytes()))
    return replace(review, entries=[_placed(entry, place) for entry in review.entries])


def _placed(entry: ReviewEntry, folder: Path) -> ReviewEntry:
    """The stored paths start at the folder, so that it can be moved."""
    paths: dict[str, Any] = {
        name: Path(os.path.normpath(folder / path))
        for name in ("path", "labels", "thumbnail")
        if (path := getattr(entry, name))
    }
    return replace(entry, **paths)


def check_columns(check: Check) -> Row:
    """The table's columns for an image's check. Several channels have a gain and offset each."""
    row: Row = {name: getattr(check, name) for name in ("familiarity", "needs_review", "reason")}
    for number, pair in enumerate(zip(check.gains, check.offsets, strict=True), start=1):
        suffix = f"_{number}" if len(check.gains) > 1 else ""
        row.update(zip((f"gain{suffix}", f"offset{suffix}"), pair, strict=True))
    return row


def save_thumbnail(folder: Path, key: str, picture: bytes) -> Path:
    """Store a thumbnail under its task's fingerprint. Return its path from the folder."""
    (folder / _THUMBNAILS).mkdir(exist_ok=True)
    (folder / (path := _THUMBNAILS / f"{key}.jpg")).write_bytes(picture)
    return path


def write_review(
    folder: ResultFolder,
    model: Segmenter,
    measured: Iterable[tuple[Source, Result]],
    refused: Iterable[ReviewEntry],
    attempted: Collection[str],
) -> None:
    """Write the review of all labels in the folder, and of the strangers.

    Strangers of earlier runs stay listed until they are `attempted` again.
    """
    pictures = {path.stem: _THUMBNAILS / path.name for path in folder.path.glob(f"{_THUMBNAILS}/*")}
    entries, names = list(refused), dict(model.class_names_)
    for source, labels in measured:
        entries.append(_entry(folder.path, source, labels, pictures.get(labels.task)))
        names = {row["class_id"]: row["class_name"] for row in labels.tables[MEASUREMENTS]} | names
    listed = {*attempted, *(entry.name for entry in entries)}
    entries += [entry for entry in _earlier_strangers(folder.path) if entry.name not in listed]
    entries.sort(
        key=lambda e: (bool(e.labels), not e.needs_review, e.familiarity is None, e.familiarity)
    )
    colours = default_colours(sorted(names)) | model.class_colours_
    classes = {label: (names[label], colours[label]) for label in sorted(names)}
    if not (entries or (folder.path / REVIEW).exists()):
        return
    stored = {"classes": classes, "entries": [vars(entry) for entry in entries]}
    data = folder.staging / _DATA.name
    data.write_text(json.dumps(stored, default=Path.as_posix), "ascii")
    data.replace(folder.path / _DATA)
    shown = [replace(e, thumbnail=e.thumbnail and folder.path / e.thumbnail) for e in entries]
    with (folder.staging / REVIEW).open("w", encoding="utf-8", errors="replace") as page:
        page.writelines(review_page(Review(classes, shown)))
    folder.publish_table(REVIEW)
    kept = {states[-1].task for states in folder.record.history.values()}
    kept |= {entry.thumbnail.stem for entry in entries if entry.thumbnail}
    for key in pictures.keys() - kept:
        (folder.path / pictures[key]).unlink()


def _earlier_strangers(folder: Path) -> list[ReviewEntry]:
    try:
        strangers = [entry for entry in read_review(folder).entries if entry.labels is None]
    except InputError:  # cut short by a power failure
        return []
    return [replace(e, thumbnail=e.thumbnail and _THUMBNAILS / e.thumbnail.name) for e in strangers]


def _entry(folder: Path, source: Source, labels: Result, picture: Path | None) -> ReviewEntry:
    pixels: Counter[int] = Counter()
    for row in labels.tables[MEASUREMENTS]:
        pixels[row["class_id"]] += row["pixels"]
    has_moved = source.relative and (folder / source.relative).exists()
    place = source.relative if has_moved else source.path
    checked = labels.values.keys() & {"familiarity", "needs_review", "reason"}
    return ReviewEntry(
        source.name,
        Path(place) if place else None,
        Path(labels.file),
        edited=labels.edited,
        fractions={label: n / max(1, pixels.total()) for label, n in pixels.items()},
        profile=_short_profile(labels) if labels.planes else {},
        thumbnail=picture,
        **{name: labels.values[name] for name in checked},
    )


def _short_profile(labels: Result) -> dict[int, list[float]]:
    profile = profile_of(labels)
    planes = profile.pixels.sum(axis=0)
    parts = np.array_split(planes, min(len(planes), _PROFILE_POINTS))
    counts = np.array([part.sum(axis=0) for part in parts])
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    return dict(zip(profile.names, shares.T.round(3).tolist(), strict=True))
