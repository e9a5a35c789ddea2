"""The tables of an output folder: the rows of all its results, as their files are now."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from pixelsieve.batch.fingerprints import snapshot
from pixelsieve.batch.folder import ResultFolder
from pixelsieve.batch.labels import (
    MEASUREMENTS,
    PROFILES,
    found_names,
    geometry_of,
    is_prediction,
    measured_fields,
    profile_of,
)
from pixelsieve.batch.naming import stem_of
from pixelsieve.batch.object_rows import OBJECTS
from pixelsieve.batch.record import Result, Row, Source
from pixelsieve.errors import InputError
from pixelsieve.io.paths import natural_key
from pixelsieve.io.reading import read_labels
from pixelsieve.measurement.classes import Measurement
from pixelsieve.measurement.profiles import COLUMNS as PROFILE_COLUMNS
from pixelsieve.measurement.tables import write_table

_PROVENANCE = ("model", "edited", "file", "fingerprint")
_FOREIGN = "foreign"
_UNKNOWN = {
    "edited": None,
    "reason": "It was copied in without its image, so any surround of a scan is measured too.",
}


def write_tables(folder: ResultFolder) -> tuple[list[tuple[Source, Result]], dict[str, InputError]]:
    """Tabulate all labels and objects.

    Return the labels that were tabulated and, by image, why any could not be measured.
    """
    rows: list[Row] = []
    measured: list[tuple[Source, Result]] = []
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
            measured.append((source, labels))
    for source, labels in _foreign(folder, measured, errors):
        own = labels.tables[MEASUREMENTS]
        rows += (row | _UNKNOWN for row in _full_rows(source, labels, labels, own))
        measured.append((source, labels))
    if rows or (folder.path / MEASUREMENTS).exists():
        columns = [*Measurement._fields, *_PROVENANCE, *(name for row in rows for name in row)]
        _publish(folder, MEASUREMENTS, columns, rows)
    if separated or (folder.has_had_objects() and (folder.path / OBJECTS).exists()):
        _publish_objects(folder, separated)
    stacks = [profile_of(labels, source.name) for source, labels in measured if labels.planes]
    if stacks or folder.current(PROFILES):
        files = ({"file": labels.file} for _, labels in measured if labels.planes)
        planes = (row | file for one, file in zip(stacks, files, strict=True) for row in one.rows())
        _publish(folder, PROFILES, [*PROFILE_COLUMNS, "file"], planes)
    folder.forget_old_rows()
    return measured, errors


def _foreign(
    folder: ResultFolder, measured: list[tuple[Source, Result]], errors: dict[str, InputError]
) -> Iterator[tuple[Source, Result]]:
    """Results that were copied in without their record. A copy of one that is here is no other."""
    seen = {key for source, labels in measured for key in (source.stem, labels.content)}
    for path in sorted(folder.path.glob("[!.]*_labels*")):
        states = folder.record.history.get(path.name)
        if states and states[-1].output != _FOREIGN:
            continue
        if (stem := stem_of(path.name).removesuffix("_labels")) in seen or not is_prediction(path):
            continue
        try:
            entry = folder.current(path.name) or _entered(folder, path)
        except InputError as error:
            errors[stem] = error
            continue
        if entry.content not in seen:
            seen |= {stem, entry.content}
            yield Source(stem, stem), entry


def _entered(folder: ResultFolder, path: Path) -> Result:
    labels, content = read_labels(path, lazy=True), snapshot(path, False).fingerprint().content
    fields = measured_fields(labels, found_names(labels))
    entry = Result(path.name, _FOREIGN, content=content, geometry=geometry_of(labels), **fields)
    folder.record.add(entry)
    return entry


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
    write_table(folder.staging / name, list(dict.fromkeys(columns)), rows)
    folder.publish_table(name)
