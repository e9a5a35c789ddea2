"""Taking strokes or regions from a file of labels or outlines, or from a Shapes layer."""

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


class Importing:
    """Reads the strokes on a worker thread, and gives the current image a new layer of them."""

    def __init__(self, session: Session, painting: Painting, queue: JobQueue) -> None:
        self._session, self._painting, self._queue = session, painting, queue

    def from_file(self, path: Path) -> None:
        """Take the current image's strokes and classes from a file of labels or of shapes."""
        session, entry = self._session, self._session.entry
        image, finest = entry.layer_image.image, session.finest(entry)
        name, has_axes = Path(entry.location or entry.name).name, entry.origin.axes is not None
        is_first = not any(x.has_strokes for x in session.entries if x is not entry)
        known = None if is_first else session.classes.names

        def read() -> ImportedStrokes:
            from pixelsieve.io import at_either_level, on_working_grid

            found = at_either_level(
                lambda on: labels_for(replace(on, name=name), path, has_axes), finest(), image
            )
            found = replace(found, strokes=on_working_grid(found.strokes, image, "strokes"))
            return match_classes([found], known)[0]

        self._import(path.name, read)

    def from_shapes(self, layer: Shapes) -> None:
        """Paint a layer's shapes over the strokes: as their feature ``class``, or the brush's."""
        session, entry = self._session, self._session.entry
        classes, parent, brush = session.classes, entry.layer_image, self._painting.brush_class
        if brush not in classes and "class" not in layer.features:
            raise InputError("Click Start painting, and choose the class of these shapes.")
        ids = {name: class_id for class_id, name in classes.names.items()}
        drawn = shapes_on(layer, parent, classes.names.get(brush or 0, ""))
        free = (number for number in itertools.count(1) if number not in classes)
        ids |= {name: next(free) for name in sorted({x.name for x in drawn} - ids.keys())}
        if max(ids[shape.name] for shape in drawn) > 255:
            raise InputError("Shapes can be painted as the classes 1 to 255 only.")
        drawn = [shape._replace(class_id=ids[shape.name]) for shape in drawn]
        own, name = classes.colours, layer.name
        old = None if entry.layers.is_guess else entry.labels()

        def read() -> ImportedStrokes:
            imported = strokes_from_shapes(drawn, parent.image, f"'{name}'")
            return replace(
                imported, colours={i: own.get(i, x) for i, x in imported.colours.items()}
            )

        self._import(f"'{name}'", read, old)

    def regions_from_file(self, path: Path) -> None:
        """Make the areas in a file of outlines the current image's mask."""
        entry = self._session.entry
        image, finest = entry.layer_image.image, self._session.finest(entry)

        def read(progress: Progress) -> tuple[Image, Mapping[int, str]]:
            from pixelsieve.io import regions_on_working_grid

            return regions_on_working_grid(path, finest(), image)

        self._queue.start(read, partial(self._use_regions, entry, path.stem))

    def regions_from_shapes(self, layer: Shapes) -> None:
        """Make the areas of a Shapes layer, as they are now, the current image's mask."""
        entry = self._session.entry
        drawn, image = shapes_on(layer, entry.layer_image, ""), entry.layer_image.image
        self._queue.start(
            lambda _: painted_regions(drawn, image, f"'{layer.name}'"),
            partial(self._use_regions, entry, f"{layer.name} regions"),
        )

    def _use_regions(
        self, entry: ImageEntry, name: str, regions: tuple[Image, Mapping[int, str]]
    ) -> None:
        session, (mask, names) = self._session, regions
        if entry is not session.current:
            raise InputError(f"'{name}' was not used, as you left its image.")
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
        """Give the current image new strokes, which lie over those `below`."""
        session, entry = self._session, self._session.entry
        parent = entry.layer_image

        def work(progress: Progress) -> tuple[ImportedStrokes, SparseLabels]:
            imported = read()
            find_strokes(imported.strokes)  # refuses an instance mask before it is copied
            strokes = SparseLabels.of(parent.laid_out(imported.strokes))
            if below is None:
                return imported, strokes
            merged = conformed(SparseLabels.of(below.data), parent.image, parent.axes)
            for cuts in strokes.painted_slices():
                merged[cuts] = np.where(strokes[cuts], strokes[cuts], merged[cuts])
            return imported, merged

        def adopt(result: tuple[ImportedStrokes, SparseLabels]) -> None:
            imported, strokes = result
            if entry is not session.current:
                raise InputError(f"{source} was not imported, as you left its image.")
            for class_id, colour in imported.colours.items():
                session.classes.restyle(class_id, colour=colour)
            for class_id, name in imported.names.items():
                session.classes.restyle(class_id, name=name)
            if entry.strokes is None and entry.work.strokes is not None:
                self._painting.lay(entry, entry.work.strokes)
            old = entry.strokes
            self._painting.lay(entry, strokes)
            session.note_paint()
            self._painting.arm()
            note = f"Imported the strokes of {source}."
            if old is not None and below is not None:
                note += f" '{old.name}' is hidden, and has the strokes as they were."
            elif old is not None:
                note += f" '{old.name}' is hidden, and left out of the training and the project."
            session.messages.tell(note)

        self._queue.start(work, adopt)
