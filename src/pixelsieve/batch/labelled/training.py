"""Pair image files with their labels, and train on them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from pixelsieve.batch.inputs.files import LABEL_SUFFIXES, Companions, ImageFiles, files_finder
from pixelsieve.batch.inputs.naming import Item, absolute, find_items
from pixelsieve.batch.options import Reading
from pixelsieve.batch.results.fingerprints import snapshot
from pixelsieve.batch.results.folder import MEASUREMENTS, ResultFolder
from pixelsieve.batch.results.identity import recognise
from pixelsieve.batch.results.labels import is_prediction
from pixelsieve.batch.results.record import result_detector
from pixelsieve.errors import InputError
from pixelsieve.image.image import Image
from pixelsieve.image.view import View
from pixelsieve.io.importing import ImportedStrokes, labels_for, match_classes, project_indices
from pixelsieve.io.lazy.coarser import Merging
from pixelsieve.io.paths import PathLike
from pixelsieve.io.working_grid import at_either_level, on_working_grid
from pixelsieve.measurement.tables import read_table
from pixelsieve.model.adjustments import background_of
from pixelsieve.progress import Progress, silent
from pixelsieve.segmenter import Segmenter


class LabelledImage(NamedTuple):
    """An image, and the file that holds its labels. `lane` is its number in an ilastik project."""

    files: ImageFiles
    path: Path
    lane: int | None = None

    def read(self, image: Image, zero_is_class: bool = False) -> ImportedStrokes:
        """The labels on the opened image, with any class names and colours that the file has."""
        reading = self.files.reading

        def read(on: Image) -> ImportedStrokes:
            named = replace(on, name=self.files.item.path.name)  # as an ilastik project knows it
            return labels_for(named, self.path, bool(reading.axes), index=self.lane)

        full = image if reading.view == View() else self.files.open_full()
        found = at_either_level(read, full, image)
        merging: Merging = "middle" if zero_is_class else "strokes"
        return replace(found, strokes=on_working_grid(found.strokes, image, merging))


def find_labelled(
    images: PathLike | Iterable[PathLike], labels: Sequence[PathLike], reading: Reading
) -> tuple[list[LabelledImage], list[str]]:
    """Pair each image with the file that holds its labels.

    Parameters
    ----------
    images
        Image files, or folders of them.
    labels
        One file for each image, in order; or one folder with files named after the images; or
        one ilastik project that holds them all.
    reading
        How the images are found and read.

    Returns
    -------
    examples : list of LabelledImage
        The images that have labels.
    unlabelled : list of str
        The names of the other images.
    """
    items = find_items(images, reading, result_detector())
    paths, files_of = _label_paths(items, labels, reading), files_finder(reading, reading.extras)
    pairs = list(zip(items, paths, strict=True))
    if same := [item.name for item, path in pairs if path == item.path]:
        raise InputError(
            f"{same[0]} is given both as an image and as its labels. Give --labels the file that "
            "holds the class ids."
        )
    lanes = _lanes(pairs)
    pairs = [(item, None if lanes.get(item, 0) is None else path) for item, path in pairs]
    found = [LabelledImage(files_of(item), path, lanes.get(item)) for item, path in pairs if path]
    if lanes and not found:
        raise InputError(
            f"The ilastik project {labels[0]} has no strokes for any of the images. Give the "
            "images that were painted in it, under their own file names."
        )
    if not found:
        raise InputError(
            f"No file in {labels[0]} is named after any of the images. The labels of "
            f"{items[0].name} would be {items[0].stem}.png or {items[0].stem}_labels.tif. "
            "Results of predict count only once you have corrected them, or if named one by one."
        )
    return found, [item.name for item, path in pairs if not path and item.path not in paths]


def _lanes(pairs: list[tuple[Item, Path | None]]) -> dict[Item, int | None]:
    """For each image that is paired with an ilastik project, its number there, if it has one."""
    lanes: dict[Item, int | None] = {}
    for project in {path for _, path in pairs if path and path.suffix.lower() == ".ilp"}:
        items = [item for item, path in pairs if path == project]
        lanes.update(zip(items, project_indices(project, [i.path for i in items]), strict=True))
    return lanes


def _label_paths(
    items: list[Item], labels: Sequence[PathLike], reading: Reading
) -> list[Path | None]:
    if len(labels) == 1:
        companions = Companions(labels[0], LABEL_SUFFIXES, reading.stack)
        if companions.is_folder:
            return _labels_in_folder(items, companions.place)
        if companions.place.suffix.lower() == ".ilp":
            return [companions.place for _ in items]
    if len(labels) != len(items):
        if missing := [path for path in labels if not absolute(path).exists()]:
            raise InputError(f"There is no file or folder {missing[0]}. Check --labels.")
        raise InputError(
            f"There are {len(items)} images and {len(labels)} label files. Give --labels once for "
            "each image, in order, or give a folder of files that are named after the images."
        )
    return [absolute(path) for path in labels]


def _labels_in_folder(items: list[Item], place: Path) -> list[Path | None]:
    """For each image its corrected result, or else the file of that name that is no result."""
    folder = ResultFolder(place)
    folder.survey()
    sources, table = recognise(items, folder), read_table(place / MEASUREMENTS)
    # A copy of the visible files alone has no record, but its table tells what is unedited.
    unedited = {row.get("fingerprint") for row in table if row.get("edited") == "False"}
    results = {name for name, entry in folder.record.entries.items() if entry.stem}
    tabled = {row.get("file") for row in table if row.get("edited")}
    for path in place.glob("*_labels.*") if unedited else ():
        if path.name not in results and snapshot(path, False).fingerprint().content in unedited:
            results.add(path.name)
    painted = Companions(place, LABEL_SUFFIXES, False, results)

    def find(item: Item) -> Path | None:
        own = folder.labels_of(sources[item.path].stem) if item.path in sources else []
        corrected = [place / result.file for result in own if result.is_edited]
        if len(corrected) > 1:
            raise InputError(
                f"Both {corrected[0].name} and {corrected[1].name} in {place} are corrected "
                f"results of {item.name}. Move one of them away."
            )
        first = next(chain(corrected, painted.candidates(item)), None)
        if first and not corrected and first.name not in tabled and is_prediction(first):
            raise InputError(
                f"{first.name} in {place} is a segmentation, and nothing there says whether it was "
                "corrected. If it was, name it with --labels, or end its name in _gt in place of "
                "_labels. Otherwise move it away, or copy the whole results folder."
            )
        return first

    return list(map(find, items))


def train(
    model: Segmenter,
    examples: Sequence[LabelledImage],
    class_names: Mapping[int, str] | None = None,
    progress: Progress = silent,
) -> Segmenter:
    """Fit a model on labelled image files.

    Parameters
    ----------
    model
        The `Segmenter` to fit, in place.
    examples
        The images and their labels, from `find_labelled`.
    class_names
        Names by class id. Other classes are named as in the ilastik or Labkit file, if any.
    progress
        Called with the fraction done and the step's name. It cancels by raising.

    Returns
    -------
    Segmenter
        `model`.
    """
    opened = [example.files.open() for example in examples]
    labels = [
        example.read(one.image, model.zero_is_class)
        for example, one in zip(examples, opened, strict=True)
    ]
    labels = match_classes(labels)
    model.fit(opened, [one.strokes for one in labels], progress=progress)
    model.view_ = examples[0].files.reading.view
    for label in model.class_names_:
        for one in reversed(labels):
            model.class_names_[label] = one.names.get(label, model.class_names_[label])
            model.class_colours_[label] = one.colours.get(label, model.class_colours_[label])
    if unknown := sorted(set(class_names or ()) - set(model.class_names_)):
        raise InputError(
            f"A name was given for class {unknown[0]}, but the labels hold the ids "
            f"{', '.join(map(str, model.class_names_))}. Name only those."
        )
    model.class_names_.update(class_names or {})
    model.background_ = background_of(model.class_names_)
    return model
