"""Pair image files with the files that hold their labels."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from pixelsieve.batch.inputs.files import LABEL_SUFFIXES, Companions, ImageFiles, files_finder
from pixelsieve.batch.inputs.naming import Item, absolute, find_items
from pixelsieve.batch.options import Reading
from pixelsieve.batch.results.fingerprints import file_content
from pixelsieve.batch.results.folder import MEASUREMENTS, ResultFolder
from pixelsieve.batch.results.identity import recognise
from pixelsieve.batch.results.labels import is_prediction
from pixelsieve.batch.results.record import result_detector
from pixelsieve.errors import InputError
from pixelsieve.image.image import Image
from pixelsieve.image.view import View
from pixelsieve.io.importing import ImportedStrokes, labels_for, project_indices
from pixelsieve.io.lazy.coarser import Merging
from pixelsieve.io.paths import PathLike
from pixelsieve.io.working_grid import at_either_level, on_working_grid
from pixelsieve.measurement.tables import read_table


class LabelledImage(NamedTuple):
    """An image's files, and the `path` of its labels. `lane` is its index in an ilastik project."""

    files: ImageFiles
    path: Path
    lane: int | None = None

    def read(self, image: Image, zero_is_class: bool = False) -> ImportedStrokes:
        """Read the labels on the grid of the opened `image`, with any class names and colours."""
        reading = self.files.reading

        def read(on: Image) -> ImportedStrokes:
            named = replace(on, name=self.files.item.path.name)  # as an ilastik project knows it
            return labels_for(named, self.path, bool(reading.axes), index=self.lane)

        full = image if reading.view == View() else self.files.open_full()
        imported = at_either_level(read, full, image)
        merging: Merging = "middle" if zero_is_class else "strokes"
        return replace(imported, strokes=on_working_grid(imported.strokes, image, merging))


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
    label_paths = _label_paths(items, labels, reading)
    files_of = files_finder(reading, reading.extras)
    pairs = list(zip(items, label_paths, strict=True))
    for item, path in pairs:
        if path == item.path:
            raise InputError(
                f"{item.name} is given both as an image and as its labels. Give --labels the file "
                "that holds the class ids."
            )
    lanes = _lanes(pairs)
    examples = []
    unlabelled = []
    for item, path in pairs:
        is_missing_from_project = item in lanes and lanes[item] is None
        if path and not is_missing_from_project:
            examples.append(LabelledImage(files_of(item), path, lanes.get(item)))
        elif item.path not in label_paths:  # labels that lie among the images are no images
            unlabelled.append(item.name)
    if lanes and not examples:
        raise InputError(
            f"The ilastik project {labels[0]} has no strokes for any of the images. Give the "
            "images that were painted in it, under their own file names."
        )
    if not examples:
        raise InputError(
            f"No file in {labels[0]} is named after any of the images. The labels of "
            f"{items[0].name} would be {items[0].stem}.png or {items[0].stem}_labels.tif. "
            "Results of predict count only once you have corrected them, or if named one by one."
        )
    return examples, unlabelled


def _lanes(pairs: list[tuple[Item, Path | None]]) -> dict[Item, int | None]:
    """Return each image's index in its ilastik project, or None if the project lacks the image.

    Images whose labels are not an ilastik project are left out.
    """
    lanes: dict[Item, int | None] = {}
    for project in {path for _, path in pairs if path and path.suffix.lower() == ".ilp"}:
        items = [item for item, path in pairs if path == project]
        indices = project_indices(project, [item.path for item in items])
        lanes.update(zip(items, indices, strict=True))
    return lanes


def _label_paths(
    items: list[Item], labels: Sequence[PathLike], reading: Reading
) -> list[Path | None]:
    """Return the file of labels for each image, or None if a folder of labels has none for it."""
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
    """Return the path of each image's ground truth in a folder, or None where there is none.

    A prediction that the user corrected comes first, then any other file named after the image.
    Uncorrected predictions never count.
    """
    folder = ResultFolder(place)
    folder.survey()
    recorded = recognise(items, folder)
    table = read_table(place / MEASUREMENTS)
    # The table says of these files whether they were edited.
    tabled = {row.get("file") for row in table if row.get("edited")}
    others = Companions(place, LABEL_SUFFIXES, False, _known_results(folder, table))

    def find(item: Item) -> Path | None:
        results = folder.labels_of(recorded[item.path].stem) if item.path in recorded else []
        corrected = [place / result.file for result in results if result.is_edited]
        if len(corrected) > 1:
            raise InputError(
                f"Both {corrected[0].name} and {corrected[1].name} in {place} are corrected "
                f"results of {item.name}. Move one of them away."
            )
        if corrected:
            return corrected[0]
        path = next(others.candidates(item), None)
        if path and path.name not in tabled and is_prediction(path):
            raise InputError(
                f"{path.name} in {place} is a segmentation, and nothing there says whether it was "
                "corrected. If it was, name it with --labels, or end its name in _gt in place of "
                "_labels. Otherwise move it away, or copy the whole results folder."
            )
        return path

    return list(map(find, items))


def _known_results(folder: ResultFolder, table: list[dict[str, str]]) -> set[str]:
    """Return the names of the files in a folder that are a batch's predictions, not ground truth.

    The folder's hidden log lists them. In case that was not copied along, the unedited files in the
    measurements `table` count too.
    """
    names = {name for name, entry in folder.record.entries.items() if entry.stem}
    unedited = {row.get("fingerprint") for row in table if row.get("edited") == "False"}
    if unedited:
        for path in folder.path.glob("*_labels.*"):
            if path.name not in names and file_content(path) in unedited:
                names.add(path.name)
    return names
