"""The tables of an output folder: the rows of all its results, as their files are now."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from pixelsieve.batch.fingerprints import snapshot
from pixelsieve.batch.folder import ResultFolder
from pixelsieve.batch.labels import MEASUREMENTS
from pixelsieve.batch.object_rows import OBJECTS
from pixelsieve.batch.record import Result, Row, Source
from pixelsieve.errors import InputError
from pixelsieve.io.paths import natural_key
from pixelsieve.measurement.classes import Measurement
from pixelsieve.measurement.tables import write_table

_PROVENANCE = ("model", "edited", "file", "fingerprint")


def write_tables(folder: ResultFolder) -> dict[str, InputError]:
    """Tabulate all labels and objects. Return, by image, why any could not be measured."""
    rows: list[Row] = []
    separated: list[tuple[Source, Result, Result]] = []
    errors = {}
    for source in sorted(folder.record.sources.values(), key=lambda s: natural_key(Path(s.name))):
        try:
            every = folder.labels_of(source.stem)
        except InputError as error:
            errors[source.name] = InputError(
                f"Its labels were changed, and cannot be measured. {error}"
            )
            continue
        found = _objects_of(folder, source, every)
        if any(objects is None for objects in found.values()):
            errors[source.name] = InputError(
                f"Its labels or objects were changed, so {OBJECTS} leaves it out. "
                "Run the batch on it again, with its model and its class of objects (--objects)."
            )
        for labels in every:
            own = labels.tables[MEASUREMENTS]
            if objects := found.get(labels.file):
                own = _with_counts(own, objects)
                separated.append((source, labels, objects))
            rows += _full_rows(source, labels, labels, own)
    if rows or (folder.path / MEASUREMENTS).exists():
        columns = [*Measurement._fields, *_PROVENANCE, *(name for row in rows for name in row)]
        _publish(folder, MEASUREMENTS, columns, rows)
    if separated or (folder.has_had_objects() and (folder.path / OBJECTS).exists()):
        _publish_objects(folder, separated)
    folder.forget_old_rows()
    return errors


def _objects_of(
    folder: ResultFolder, source: Source, every: list[Result]
) -> dict[str, Result | None]:
    """By the file of labels, their objects, or None if those are out of date.

    Of several files of objects for one task, a corrected one counts, or else one that is up to
    date.
    """
    entries = [entry for entry in folder.results_of(source.stem) if entry.objects]
    found: dict[str, Result | None] = {}
    for task in {labels.task for labels in every} & {entry.task for entry in entries}:
        states = [folder.current(entry.file) for entry in reversed(entries) if entry.task == task]
        states = [now for now in states if now is None or now.edited] or states
        twins = [labels for labels in every if labels.task == task]
        pairs = (
            (twin.file, now)
            for now in states
            for twin in twins
            if now and folder.are_measured(now, twin)
        )
        found.update([next(pairs, (twins[0].file, None))])
    return found


def _with_counts(rows: list[Row], objects: Result) -> list[Row]:
    class_id, counts = objects.objects["class_id"], objects.objects["counts"]
    return [
        row | {"objects": counts[row["time"]]} if row["class_id"] == class_id else row
        for row in rows
    ]


def _publish_objects(folder: ResultFolder, separated: list[tuple[Source, Result, Result]]) -> None:
    """One image's rows are in memory at a time."""
    measured = (name for *_, objects in separated for name in objects.objects["columns"])
    further = (name for _, labels, _ in separated for name in labels.values)
    rows = (
        row
        for source, labels, objects in separated
        for row in _full_rows(source, labels, objects, folder.rows_of(objects))
    )
    _publish(folder, OBJECTS, ["image", *measured, *_PROVENANCE, *further], rows)


def _full_rows(source: Source, labels: Result, own: Result, rows: Iterable[Row]) -> Iterator[Row]:
    """`own` is the file that the rows describe: the labels, or their objects."""
    facts = own.model, own.edited or labels.edited, own.file, own.content
    shared = dict(zip(_PROVENANCE, facts, strict=True)) | labels.values
    return ({"image": source.name, **row, **shared} for row in rows)


def _publish(folder: ResultFolder, name: str, columns: list[str], rows: Iterable[Row]) -> None:
    write_table(staged := folder.staging / name, list(dict.fromkeys(columns)), rows)
    content = snapshot(staged).fingerprint().content
    if (known := folder.current(name)) is None or known.content != content:
        folder.publish(staged, Result(name, "table", content=content))
