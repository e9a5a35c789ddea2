"""The tables of a results folder: the rows of all its results, as their files are now."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from pixelsieve.batch.results.entries import LabelsEntry, ObjectsEntry, PlainEntry, RecordedImage
from pixelsieve.batch.results.folder import MEASUREMENTS, OBJECTS, PROFILES, SIZES, STRUCTURE, ResultFolder
from pixelsieve.errors import InputError
from pixelsieve.io.paths import is_present, natural_key, stem_of
from pixelsieve.measurement.classes import Measurement, with_object_counts
from pixelsieve.measurement.profiles import COLUMNS as PROFILE_COLUMNS
from pixelsieve.measurement.tables import write_table

Row = dict[str, Any]

_PROVENANCE = ("model", "edited", "file", "fingerprint")
_LAST_COLUMNS = ("counted_by", "specks_dropped", "specks_below", "in_specimen", "region")
_UNKNOWN = {
    "edited": None,
    "reason": "It was copied in without its image, so any surround of a scan is measured too.",
}


class ImageResult(NamedTuple):
    """An image's labels, and those of their objects that were found and are up to date."""

    source: RecordedImage
    labels: LabelsEntry
    objects: tuple[ObjectsEntry, ...] = ()

    @property
    def rows(self) -> list[Measurement]:
        """The measurements, in which each class with objects counts those."""
        rows = self.labels.rows
        for own in self.objects:
            rows = with_object_counts(rows, own.class_id, own.counts, own.specks)
        return rows


@dataclass
class Contents:
    """What the tables hold.

    Attributes
    ----------
    measured
        The results, in the order of their images' names.
    errors
        By image, why its labels or its objects are left out.
    gone, changed
        The images that are no longer there, and those that are no longer what was segmented.
        The first keep their rows, and the others do not.
    """

    measured: list[ImageResult] = field(default_factory=list)
    errors: dict[str, InputError] = field(default_factory=dict)
    gone: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)


def contents_of(folder: ResultFolder, checked: Collection[str]) -> Contents:
    """Gather the results. The images with the `checked` names are known to be unchanged."""
    contents = Contents()
    for source in sorted(folder.record.sources.values(), key=lambda s: natural_key(Path(s.name))):
        try:
            every = folder.labels_of(source.stem)
        except InputError as error:
            message = f"Its labels were changed, and cannot be measured. {error}"
            contents.errors[source.name] = InputError(message)
            continue
        if every and source.path and source.name not in checked:
            place = next(filter(is_present, folder.places_of(source)), None)
            now = place and folder.input_content(place)
            if now is None:
                contents.gone.append(source.name)
            elif now != source.content:
                contents.changed.append(source.name)
                continue
        objects = [_objects_of(folder, source, labels) for labels in every]
        if any(None in own for own in objects):
            contents.errors[source.name] = InputError(
                f"Its labels or objects were changed, so {OBJECTS} leaves it out. "
                "Run the batch on it again, with its model and its class of objects (--objects)."
            )
        for labels, own in zip(every, objects, strict=True):
            contents.measured.append(ImageResult(source, labels, tuple(filter(None, own))))
    contents.measured += list(_copied_in(folder, contents.measured))
    return contents


def write_tables(folder: ResultFolder, measured: list[ImageResult]) -> None:
    """Tabulate all labels and objects. One image's objects are in memory at a time."""
    rows = [
        row
        for one in measured
        for row in _full_rows(one, one.labels, (row._asdict() for row in one.rows))
    ]
    if rows or (folder.path / MEASUREMENTS).exists():
        columns = [*Measurement._fields, *_PROVENANCE, *(name for row in rows for name in row)]
        columns.sort(key=lambda name: name in _LAST_COLUMNS)  # the others keep their places
        _publish(folder, MEASUREMENTS, columns, rows)
    separated = [(one, objects) for one in measured for objects in one.objects]
    if separated or (folder.has_had_objects() and (folder.path / OBJECTS).exists()):
        columns = ["image", *(name for _, objects in separated for name in objects.columns)]
        columns += [*_PROVENANCE, *(name for one, _ in separated for name in one.labels.check)]
        every = (_full_rows(one, objects, folder.rows_of(objects)) for one, objects in separated)
        _publish(folder, OBJECTS, columns, (row for own in every for row in own))
    stacks = [one for one in measured if one.labels.planes]
    if stacks or folder.current(PROFILES):
        planes = (
            row | {"file": labels.file}
            for source, labels, _ in stacks
            for row in labels.profile(source.name).rows()
        )
        _publish(folder, PROFILES, [*PROFILE_COLUMNS, "file"], planes)
    for name in (STRUCTURE, SIZES):
        if (rows := exported_rows(folder, measured, name)) or folder.current(name):
            _publish(folder, name, ["image", *(column for row in rows for column in row)], rows)
    folder.forget_old_rows()


def exported_rows(folder: ResultFolder, measured: Iterable[ImageResult], table: str) -> list[Row]:
    """Return the rows that exports hold for a table, if their labels or objects are unchanged."""
    rows: list[Row] = []
    for one in measured:
        sources: list[LabelsEntry | ObjectsEntry] = [one.labels, *one.objects]
        for own in sources:
            for entry in folder.entries_of(own.stem):
                if isinstance(entry, PlainEntry) and entry.table == table and entry.follows(own):
                    rows += _full_rows(one, own, entry.rows)
    return rows


def _copied_in(folder: ResultFolder, measured: list[ImageResult]) -> Iterator[ImageResult]:
    """Results that came without their record. A copy of one that is here is no other."""
    seen = {key for one in measured for key in (one.source.stem, one.labels.content)}
    for entry in folder.entries_of(""):
        stem = stem_of(entry.file).removesuffix("_labels")
        is_new = not seen & {stem, entry.content} and entry.file not in folder.unreadable
        if isinstance(entry, LabelsEntry) and is_new:
            seen |= {stem, entry.content}
            yield ImageResult(RecordedImage(stem, stem), entry)


def _objects_of(
    folder: ResultFolder, source: RecordedImage, labels: LabelsEntry
) -> list[ObjectsEntry | None]:
    """Return each class's objects in these labels, or None where they are out of date.

    Of several files of one class's objects, a corrected one counts, or else one that is up to date.
    """
    every = [x for x in folder.objects_of(source.stem) if x.task == labels.task]
    found = []
    for class_id in sorted({entry.class_id for entry in every}):
        own = [entry for entry in every if entry.class_id == class_id]
        own = list(filter(folder.is_corrected, own)) or own
        found.append(next((x for x in own[::-1] if folder.are_measured(x, labels)), None))
    return found


def _full_rows(
    measured: ImageResult, own: LabelsEntry | ObjectsEntry, rows: Iterable[Mapping[str, Any]]
) -> Iterator[Row]:
    """`own` is the file that the rows describe: the labels, or their objects."""
    is_edited = own.is_changed or own.has_corrections or measured.labels.is_edited
    facts = own.model, is_edited, own.file, own.content
    shared: Row = dict(zip(_PROVENANCE, facts, strict=True)) | measured.labels.check
    shared |= {"image": measured.source.name} | ({} if own.stem else _UNKNOWN)
    return ({**row, **shared} for row in rows)


def _publish(folder: ResultFolder, name: str, columns: list[str], rows: Iterable[Row]) -> None:
    write_table(folder.staging / name, list(dict.fromkeys(columns)), rows)
    folder.publish_table(name)
