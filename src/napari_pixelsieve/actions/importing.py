"""Taking strokes or a mask's regions from a file of labels or outlines, or from a Shapes layer."""

import itertools
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from napari.layers import Shapes

from napari_pixelsieve.actions.painting import Painting
from napari_pixelsieve.jobs import JobQueue
from napari_pixelsieve.layers import derived
from napari_pixelsieve.layers.shapes import shapes_on
from napari_pixelsieve.state.image_entry import ImageEntry
from napari_pixelsieve.state.session import Session
from napari_pixelsieve.storage.images import full_resolution_reader
from pixelsieve.dataset import find_strokes
from pixelsieve.errors import InputError, listing
from pixelsieve.image import Image, SparseLabels
from pixelsieve.io import (
    ImportedStrokes,
    labels_for,
    match_classes,
    painted_regions,
    strokes_from_shapes,
)
from pixelsieve.progress import Progress
from pixelsieve.project import conformed

_LARGEST_ID = 255  # shapes are painted into an 8-bit array
_LEFT_IMAGE = "because you went to another image. Go back, and try again."


class Importing:
    """Imports training strokes or a mask for the current image, from a file or a Shapes layer."""

    def __init__(self, session: Session, painting: Painting, queue: JobQueue) -> None:
        self._session = session
        self._painting = painting
        self._queue = queue

    def from_file(self, path: Path) -> None:
        """Replace the current image's strokes by those in a file of labels or of outlines."""
        session = self._session
        entry = session.entry
        image = entry.layer_image.image
        read_full = full_resolution_reader(entry, session.settings.view)
        name = Path(entry.location or entry.name).name
        has_axes = entry.origin.axes is not None
        is_first = not any(other.has_strokes for other in session.entries if other is not entry)
        known_names = None if is_first else session.classes.names

        def read_for(target: Image) -> ImportedStrokes:
            return labels_for(replace(target, name=name), path, has_axes)

        def read() -> ImportedStrokes:
            from pixelsieve.io import at_either_level, on_working_grid

            imported = at_either_level(read_for, read_full(), image)
            strokes = on_working_grid(imported.strokes, image, "strokes")
            return match_classes([replace(imported, strokes=strokes)], known_names)[0]

        self._import(path.name, read)

    def from_shapes(self, layer: Shapes) -> None:
        """Paint a Shapes layer over the current image's strokes.

        A shape's class is named by its feature ``class``, or else is the brush's class.
        """
        entry = self._session.entry
        classes = self._session.classes
        parent = entry.layer_image
        brush_class = self._painting.brush_class
        if brush_class not in classes and "class" not in layer.features:
            raise InputError(
                "These shapes have no class. Click Start painting, choose a class, and try again."
            )
        shapes = shapes_on(layer, parent, classes.names.get(brush_class or 0, ""))
        ids = {name: class_id for class_id, name in classes.names.items()}
        free_ids = (number for number in itertools.count(1) if number not in classes)
        for new_name in sorted({shape.name for shape in shapes} - ids.keys()):
            ids[new_name] = next(free_ids)
        if max(ids[shape.name] for shape in shapes) > _LARGEST_ID:
            raise InputError(
                f"Shapes can be painted only as the classes 1 to {_LARGEST_ID}. "
                "Choose one of those classes."
            )
        shapes = [shape._replace(class_id=ids[shape.name]) for shape in shapes]
        known_colours = classes.colours
        source = f"'{layer.name}'"

        def read() -> ImportedStrokes:
            imported = strokes_from_shapes(shapes, parent.image, source)
            colours = {i: known_colours.get(i, colour) for i, colour in imported.colours.items()}
            return replace(imported, colours=colours)

        self._import(source, read, below=None if entry.layers.is_guess else entry.labels())

    def regions_from_file(self, path: Path) -> None:
        """Make the outlines in a file the current image's mask, with one named region for each."""
        entry = self._session.entry
        image = entry.layer_image.image
        read_full = full_resolution_reader(entry, self._session.settings.view)

        def read(progress: Progress) -> tuple[Image, Mapping[int, str]]:
            from pixelsieve.io import regions_on_working_grid

            return regions_on_working_grid(path, read_full(), image)

        self._queue.start(read, partial(self._use_regions, entry, path.stem))

    def regions_from_shapes(self, layer: Shapes) -> None:
        """Make the areas of a Shapes layer, as they are now, the current image's mask."""
        entry = self._session.entry
        image = entry.layer_image.image
        shapes = shapes_on(layer, entry.layer_image, "")
        self._queue.start(
            lambda _: painted_regions(shapes, image, f"'{layer.name}'"),
            partial(self._use_regions, entry, f"{layer.name} regions"),
        )

    def _use_regions(
        self, entry: ImageEntry, name: str, regions: tuple[Image, Mapping[int, str]]
    ) -> None:
        """Make `regions`, a label image and the name of each id, the image's mask layer."""
        session = self._session
        mask, names = regions
        if entry is not session.current:
            raise InputError(f"'{name}' was not used as a mask, {_LEFT_IMAGE}")
        parent = entry.layer_image
        data = np.asarray(mask.data if mask.data.ndim == 2 else parent.laid_out(mask))
        layer = derived.new_labels(parent.for_array(data), "mask", derived.Patch(data), name=name)
        layer.contour = 1
        session.set_up(mask=layer, regions=dict(names))
        derived.add_below(session.viewer, layer, entry.strokes)
        session.messages.tell(
            f"The mask is now '{layer.name}', with {listing(list(names.values()))}."
        )

    def _import(
        self, source: str, read: Callable[[], ImportedStrokes], below: Image | None = None
    ) -> None:
        """Add a strokes layer with what `read()` returns, painted over the old strokes `below`."""
        session = self._session
        entry = session.entry
        parent = entry.layer_image

        def work(progress: Progress) -> tuple[ImportedStrokes, SparseLabels]:
            imported = read()
            find_strokes(imported.strokes)  # refuses an instance mask before it is copied
            strokes = SparseLabels.of(parent.laid_out(imported.strokes))
            if below is None:
                return imported, strokes
            merged = conformed(SparseLabels.of(below.data), parent.image, parent.axes)
            for block in strokes.painted_slices():
                merged[block] = np.where(strokes[block], strokes[block], merged[block])
            return imported, merged

        def adopt(loaded: tuple[ImportedStrokes, SparseLabels]) -> None:
            imported, strokes = loaded
            if entry is not session.current:
                raise InputError(f"{source} was not imported, {_LEFT_IMAGE}")
            for class_id, colour in imported.colours.items():
                session.classes.restyle(class_id, colour=colour)
            for class_id, name in imported.names.items():
                session.classes.restyle(class_id, name=name)
            if entry.strokes is None and entry.work.strokes is not None:
                self._painting.lay(entry, entry.work.strokes)  # so that they are not lost unseen
            old = entry.strokes
            self._painting.lay(entry, strokes)
            session.note_paint()
            self._painting.arm()
            note = f"Imported the strokes of {source}."
            if old is not None and below is not None:
                note += f" '{old.name}' is hidden, and has the strokes from before the import."
            elif old is not None:
                note += f" '{old.name}' is hidden, and left out of the training and the project."
            session.messages.tell(note)

        self._queue.start(work, adopt)
