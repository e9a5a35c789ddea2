"""Finding a project's image files after their folder has been moved or renamed."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from napari_pixelsieve.state.image_entry import ImageEntry
from napari_pixelsieve.storage.images import entry_from
from pixelsieve.image import View
from pixelsieve.io import is_present
from pixelsieve.project import LayerReference, StoredImage


def find_moved_images(
    records: Mapping[ImageEntry, StoredImage], hints: list[Path], view: View
) -> dict[ImageEntry, ImageEntry]:
    """Find images whose files have moved, and map each old `ImageEntry` to one for the new file.

    `hints` are files that the user has just opened. A hint with the name of a lost file shows where
    that file's folder has moved. The other lost files are looked for under the same move.
    """
    paths = {entry: Path(record.setup.image.path or "") for entry, record in records.items()}
    lost = {entry: path for entry, path in paths.items() if not is_present(path)}
    if not lost:
        return {}
    hints_by_name = defaultdict(list)
    for hint in filter(is_present, hints):
        hints_by_name[hint.name].append(hint)
    moves = dict.fromkeys(
        _moved_folders(old, new) for old in lost.values() for new in hints_by_name[old.name]
    )
    found: dict[ImageEntry, ImageEntry] = {}
    for old_folder, new_folder in moves:
        opened = {}
        for entry, old in lost.items():
            if entry not in found and old.is_relative_to(old_folder):
                new = new_folder / old.relative_to(old_folder)
                if is_present(new):
                    opened[entry] = entry_from(_with_path(records[entry], new), view)
        # Another plate may have files of the same names, so the pixels are compared where possible.
        hashed = [opened[entry] for entry in opened if records[entry].setup.digest]
        if not hashed or any(entry.is_open and not entry.has_changed_pixels for entry in hashed):
            found |= opened
    return found


def _moved_folders(old: Path, new: Path) -> tuple[Path, Path]:
    """Return a file's old and new path without the end that they share.

    For a/plate/1.tif and b/plate/1.tif, that is a and b.
    """
    while old.name == new.name and old.name:
        old = old.parent
        new = new.parent
    return old, new


def _with_path(record: StoredImage, path: Path) -> StoredImage:
    """Return an image's record with a new path for the image, and for its channels in that file."""
    setup = record.setup

    def moved(reference: LayerReference) -> LayerReference:
        if reference.path != setup.image.path:
            return reference
        return reference.model_copy(update={"path": str(path), "relative": None})

    update = {"image": moved(setup.image), "channels": tuple(map(moved, setup.channels))}
    return record._replace(setup=setup.model_copy(update=update))
