"""What a results folder keeps for its review: the check of each image, and its thumbnail."""

import json
import os
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from pixelsieve.batch.results.entries import Cell, LabelsEntry
from pixelsieve.batch.results.folder import REVIEW, ResultFolder
from pixelsieve.batch.results.record import HIDDEN
from pixelsieve.batch.results.tables import ImageResult
from pixelsieve.colours import default_colours
from pixelsieve.errors import InputError, as_input_error
from pixelsieve.io.paths import PathLike
from pixelsieve.measurement.classes import SEPARATED
from pixelsieve.model.adjustments import WHOLE_FRAME
from pixelsieve.model.familiarity import Check
from pixelsieve.report.review import Before, Review, ReviewEntry, review_page
from pixelsieve.segmenter import Segmenter
from pixelsieve.storage import journal

_DATA = Path(HIDDEN, "review.json")
_CHECKED = Path(HIDDEN, "checked.jsonl")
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
    review = _stored_review(place)
    entries = _with_ticks(review.entries, place)
    return replace(review, entries=[_placed(entry, place) for entry in entries])


def set_checked(folder: PathLike, entry: ReviewEntry, is_checked: bool = True) -> None:
    """Tick an image of a review as checked. The tick lapses when its labels change.

    Parameters
    ----------
    folder
        The output folder of a batch.
    entry
        One of the entries that `read_review` gave.
    is_checked
        False takes the tick back.
    """
    with as_input_error(path := Path(folder, _CHECKED)):
        journal.append(path, [entry.name, entry.state if is_checked else None])


def _stored_review(folder: Path) -> Review:
    """The stored paths start at the folder, so that it can be moved."""
    if not (folder / _DATA).exists():
        return Review()
    with as_input_error(folder / _DATA):
        return _STORED.validate_python(json.loads((folder / _DATA).read_bytes()))


def _with_ticks(entries: list[ReviewEntry], folder: Path) -> list[ReviewEntry]:
    with as_input_error(folder / _CHECKED):
        ticked = dict(journal.records(folder / _CHECKED))
    return [replace(entry, checked=ticked.get(entry.name) == entry.state) for entry in entries]


def _placed(entry: ReviewEntry, folder: Path) -> ReviewEntry:
    paths: dict[str, Any] = {
        name: Path(os.path.normpath(folder / path))
        for name in ("path", "labels", "thumbnail")
        if (path := getattr(entry, name))
    }
    before = entry.before
    if before and before.thumbnail:
        before = replace(before, thumbnail=folder / before.thumbnail)
    return replace(entry, before=before, **paths)


def check_columns(check: Check) -> dict[str, Cell]:
    """The table's columns for an image's check. Several channels have a gain and offset each."""
    row: dict[str, Cell] = {
        name: getattr(check, name) for name in ("familiarity", "needs_review", "reason")
    }
    for number, pair in enumerate(zip(check.gains, check.offsets, strict=True), start=1):
        suffix = f"_{number}" if len(check.gains) > 1 else ""
        row.update(zip((f"gain{suffix}", f"offset{suffix}"), pair, strict=True))
    return row


def with_whole_frame_mark(columns: dict[str, Cell]) -> dict[str, Cell]:
    """Mark a result for review that lacks the mask which its model needs."""
    reason = f"{WHOLE_FRAME} {columns['reason']}" if columns["needs_review"] else WHOLE_FRAME
    return columns | {"needs_review": True, "reason": reason}


def save_thumbnail(folder: Path, key: str, picture: bytes) -> Path:
    """Store a thumbnail under its task's fingerprint. Return its path from the folder."""
    (folder / _THUMBNAILS).mkdir(exist_ok=True)
    (folder / (path := _THUMBNAILS / f"{key}.jpg")).write_bytes(picture)
    return path


def write_review(
    folder: ResultFolder,
    model: Segmenter,
    measured: Iterable[ImageResult],
    refused: Iterable[ReviewEntry],
    attempted: Collection[str],
) -> None:
    """Write the review of all labels in the folder, and of the strangers.

    Strangers of earlier runs stay listed until they are `attempted` again.
    """
    pictures = {path.stem: _THUMBNAILS / path.name for path in folder.path.glob(f"{_THUMBNAILS}/*")}
    earlier = _earlier_entries(folder.path)
    entries = list(refused)
    names = dict(model.class_names_)
    for one in measured:
        entries.append(_entry(folder.path, one, pictures.get(one.labels.task)))
        names = one.labels.names | names
    listed = {*attempted, *(entry.name for entry in entries)}
    entries += [entry for entry in earlier if entry.labels is None and entry.name not in listed]
    entries = _with_ticks(_with_before(entries, earlier), folder.path)
    entries.sort(
        key=lambda e: (bool(e.labels), not e.needs_review, e.familiarity is None, e.familiarity)
    )
    colours = default_colours(sorted(names)) | model.class_colours_
    classes = {label: (names[label], colours[label]) for label in sorted(names)}
    if not (entries or (folder.path / REVIEW).exists()):
        return
    data = folder.staging / _DATA.name
    stored = asdict(Review(classes, entries))
    data.write_text(json.dumps(stored, default=Path.as_posix), "ascii")
    data.replace(folder.path / _DATA)
    shown = [_placed(entry, folder.path) for entry in entries]
    with (folder.staging / REVIEW).open("w", encoding="utf-8", errors="replace") as page:
        page.writelines(review_page(Review(classes, shown)))
    folder.publish_table(REVIEW)
    kept = {entry.task for entry in folder.record.entries.values()}
    kept |= {
        x.thumbnail.stem for entry in entries for x in (entry, entry.before) if x and x.thumbnail
    }
    for key in pictures.keys() - kept:
        (folder.path / pictures[key]).unlink()


def _earlier_entries(folder: Path) -> list[ReviewEntry]:
    try:
        return _stored_review(folder).entries
    except InputError:  # cut short by a power failure
        return []


def _with_before(entries: list[ReviewEntry], earlier: list[ReviewEntry]) -> list[ReviewEntry]:
    """Note what each image's figures were. A run that changed none keeps the last comparison."""
    old = {(entry.name, entry.labels): entry for entry in earlier}
    befores = []
    for entry in entries:
        was = old.get((entry.name, entry.labels), entry)
        is_same = was.fractions == entry.fractions and was.counts in ({}, entry.counts)
        befores.append(None if is_same else Before(was.fractions, was.counts, was.thumbnail))
    if not any(befores):
        befores = [old.get((entry.name, entry.labels), entry).before for entry in entries]
    return [replace(entry, before=one) for entry, one in zip(entries, befores, strict=True)]


def _entry(folder: Path, measured: ImageResult, picture: Path | None) -> ReviewEntry:
    source, labels, objects = measured
    pixels: Counter[int] = Counter()
    counts: Counter[int] = Counter()
    for row in (row for row in measured.rows if not row.region):
        pixels[row.class_id] += row.pixels
        if row.objects is not None and (not objects or row.counted_by == SEPARATED):
            counts[row.class_id] += row.objects
    has_moved = source.relative and (folder / source.relative).exists()
    place = source.relative if has_moved else source.path
    checked: dict[str, Any] = {
        name: labels.check[name]
        for name in labels.check.keys() & {"familiarity", "needs_review", "reason"}
    }
    return ReviewEntry(
        source.name,
        Path(place) if place else None,
        Path(labels.file),
        edited=labels.is_edited,
        fractions={label: n / max(1, pixels.total()) for label, n in pixels.items()},
        profile=_short_profile(labels) if labels.planes else {},
        thumbnail=picture,
        counts=dict(counts),
        state=f"{labels.change or labels.pixels} {' '.join(own.pixels for own in objects)}",
        **checked,
    )


def _short_profile(labels: LabelsEntry) -> dict[int, list[float]]:
    profile = labels.profile()
    planes = profile.pixels.sum(axis=0)
    parts = np.array_split(planes, min(len(planes), _PROFILE_POINTS))
    counts = np.array([part.sum(axis=0) for part in parts])
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    return dict(zip(profile.names, shares.T.round(3).tolist(), strict=True))
