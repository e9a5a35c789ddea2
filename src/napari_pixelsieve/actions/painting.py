"""Starting to paint, and adding, removing and switching classes."""

import itertools
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from napari.layers import Labels, Shapes

from napari_pixelsieve.jobs import JobQueue
from napari_pixelsieve.layers import derived
from napari_pixelsieve.layers.shapes import shapes_on
from napari_pixelsieve.layers.strokes import conformed, erase, erase_stored, strokes_in
from napari_pixelsieve.state.image_entry import ImageEntry
from napari_pixelsieve.state.session import Session
from pixelsieve.dataset.strokes import find_strokes
from pixelsieve.errors import InputError
from pixelsieve.image.image import Image
from pixelsieve.image.sparse_labels import SparseLabels
from pixelsieve.io.importing import ImportedStrokes, labels_for, match_classes, strokes_from_shapes
from pixelsieve.progress import Progress


class Painting:
    """The user's actions on strokes and classes."""

    def __init__(self, session: Session, queue: JobQueue) -> None:
        self._session, self._queue = session, queue
        session.viewer.dims.events.ndisplay.connect(self._on_view_changed)

    @property
    def brush_class(self) -> int | None:
        """The class that the brush paints."""
        layer = self._layer_in_hand
        return layer.selected_label if layer else None

    @property
    def _layer_in_hand(self) -> Labels | None:
        """The result while it is being corrected, and otherwise the strokes."""
        entry, active = self._session.current, self._session.viewer.layers.selection.active
        result = entry and entry.result and entry.result.layer
        is_correcting = result and result is active and result.mode != "pan_zoom"
        return result if is_correcting else entry and entry.strokes

    @property
    def class_in_hand(self) -> int | None:
        """The same, if the user is painting strokes."""
        strokes = self._session.current and self._session.current.strokes
        return strokes.selected_label if strokes and strokes.mode != "pan_zoom" else None

    def start(self) -> None:
        """Arm the brush on the image that is seen."""
        session = self._session
        session.display.flush()
        if session.current is None or session.seen is not session.current:
            session.choose(session.seen or session.entry, is_alone=session.seen is None)
        if (result := session.entry.result) and result.layer is not None:
            result.layer.mode = "pan_zoom"
        self.arm()
        session.display.flush()

    def arm(self, class_id: int | None = None) -> None:
        """Arm the brush on the current image, in a new layer unless it has strokes of its own."""
        session, entry = self._session, self._session.entry
        old, parent = entry.strokes, entry.layer_image
        session.drop_samples()
        if (
            old is None
            or entry.is_guess
            or old.multiscale
            or not parent.axes_for(strokes_in(old).shape)
        ):
            empty = SparseLabels(parent.shape, np.min_scalar_type(max(session.classes, default=0)))
            self._lay(entry, entry.stored_strokes or empty)
            for response in derived.find(session.viewer, "gabor", entry.image):
                response.visible = False  # it would hide the image
            if old is not None:
                session.tell(f"You paint in a new layer. '{old.name}' stays as it is.")
        while len(session.classes) < 2:
            session.classes.add()
        ids, brush = sorted(set(session.classes) - {0}), class_id or self.brush_class or 0
        session.display.later(partial(self.choose_class, brush if brush in ids else ids[0]))

    def guard(self) -> None:
        """Follow the brush to its image if that is seen, and put the brush down if it is not."""
        session, layer = self._session, self._session.viewer.layers.selection.active
        if not isinstance(layer, Labels) or layer.mode == "pan_zoom":
            return
        for entry in session.entries:
            is_strokes = layer is entry.strokes and not entry.is_guess
            if not (is_strokes or (entry.result and layer is entry.result.layer)):
                continue
            if session.seen is not entry:
                layer.mode = "pan_zoom"
                session.tell(f"'{entry.name}' is hidden. Start painting takes the image in sight.")
            elif entry is not session.current:
                session.choose(entry, is_alone=False)

    def _on_view_changed(self) -> None:
        """In the 3D view a drag is meant to turn the volume."""
        if self._session.viewer.dims.ndisplay == 3 and (layer := self._layer_in_hand):
            layer.mode = "pan_zoom"

    def choose_class(self, class_id: int) -> None:
        """Paint this class next: into the result if that is being corrected, or else as strokes."""
        session, layer = self._session, self._layer_in_hand
        if layer is None or layer not in session.viewer.layers:
            return
        if class_id > np.iinfo(layer.dtype).max:
            raise InputError(f"'{layer.name}' ({layer.dtype}) cannot hold the id {class_id}.")
        layer.selected_label = class_id
        session.revision += 1
        if layer is session.entry.strokes:
            self._take_up(layer)

    def _take_up(self, strokes: Labels) -> None:
        viewer = self._session.viewer
        derived.raise_to_top(viewer, strokes)
        derived.set_visible(strokes, True)
        viewer.layers.selection.active, strokes.mode = strokes, "paint"
        strokes.bind_key("N", lambda _: self._next_class(), overwrite=True)
        for number in range(1, 10):
            strokes.bind_key(f"Alt-{number}", partial(self._nth_class, number), overwrite=True)

    def correct(self) -> None:
        """Arm the brush on the result, to correct it by hand."""
        session, result = self._session, self._session.entry.result
        if result is None or result.layer is None or result.is_pyramid:
            raise InputError(
                "There is no segmentation that can be painted in. Click Segment first."
            )
        layer, strokes = result.layer, session.entry.strokes
        for preview in derived.find(session.viewer, "preview"):
            preview.visible = False
        if strokes is not None:
            layer.brush_size, layer.selected_label = strokes.brush_size, strokes.selected_label
        derived.set_visible(layer, True)
        session.viewer.layers.selection.active, layer.mode = layer, "paint"
        session.tell("You paint into the result. Start painting takes you back to the strokes.")

    def _lay(self, entry: ImageEntry, painted: Any) -> None:
        """Give an image a new layer of strokes. An earlier one stays in the viewer, hidden."""
        if entry.strokes is not None:
            entry.strokes.visible = False
        self._session.display.lay_strokes(entry, painted)
        self._session.edited()

    def add_class(self) -> None:
        """Add a class, and paint it next."""
        class_id = self._session.classes.add()
        self.restyle(class_id)
        self.choose_class(class_id)

    def remove_class(self, class_id: int) -> None:
        """Remove a class with its strokes and corrections on all images."""
        session = self._session
        for layer in session.stroke_layers:
            erase(layer, class_id)
        for entry in session.entries:
            entry.collect_corrections()
            if class_id in (marked := entry.marks.objects):
                session.mark(entry, objects={i: marked[i] for i in marked if i != class_id})
            if entry.stored_strokes is not None:
                erase_stored(entry.stored_strokes, class_id)
            if entry.corrections is not None and entry.is_corrected:
                erase_stored(entry.corrections, class_id + 1)
                if entry.result and entry.result.layer is not None:
                    session.display.show_result(entry, entry.result)
        session.classes.remove(class_id)
        if session.classes and session.current:
            self.choose_class(min(session.classes))
        session.edited()

    def restyle(self, class_id: int, **changes: str) -> None:
        """Change a class's `name` or `colour`."""
        self._session.classes.restyle(class_id, **changes)
        self.recolour() if "name" not in changes else self._session.display.restyle()
        self._session.revision += 1

    def adjust(self, **changes: Any) -> None:
        """Change some fields of the `Adjustments`. None of them trains."""
        self._session.classes.adjust(**changes)
        self._session.display.restyle()
        self._session.revision += 1

    def show_outlines(self, is_on: bool) -> None:
        """Show previews and results as outlines, or as a wash."""
        self._session.display.has_outlines = is_on
        self._session.display.restyle()

    def recolour(self) -> None:
        """Show the classes' colours in the strokes and the results."""
        session = self._session
        for layer in session.stroke_layers:
            session.classes.show_in(layer)
        session.display.restyle()

    def import_from(self, path: Path) -> None:
        """Take the current image's strokes and classes from a file of labels or of shapes."""
        session, entry = self._session, self._session.entry
        image, finest = entry.layer_image.image, session.finest(entry)
        name, has_axes = Path(entry.location or entry.name).name, entry.axes is not None
        is_first = not any(x.has_strokes for x in session.entries if x is not entry)
        known = None if is_first else session.classes.names

        def read() -> ImportedStrokes:
            from pixelsieve.batch.inputs import at_either_level, on_working_grid

            found = at_either_level(
                lambda on: labels_for(replace(on, name=name), path, has_axes), finest(), image
            )
            found = replace(found, strokes=on_working_grid(found.strokes, image, "strokes"))
            return match_classes([found], known)[0]

        self._import(path.name, read)

    def import_shapes(self, layer: Shapes) -> None:
        """Paint a layer's shapes over the strokes: as their feature ``class``, or the brush's."""
        session, entry = self._session, self._session.entry
        classes, parent, brush = session.classes, entry.layer_image, self.brush_class
        if brush not in classes and "class" not in layer.features:
            raise InputError("Click Start painting, and choose the class of these shapes.")
        ids = {name: class_id for class_id, name in classes.names.items()}
        drawn = shapes_on(layer, parent, classes.names.get(brush or 0, ""))
        free = (number for number in itertools.count(1) if number not in classes)
        ids |= {name: next(free) for name in sorted({x.name for x in drawn} - ids.keys())}
        if max(ids[shape.name] for shape in drawn) > 255:
            raise InputError("Shapes can be painted as the classes 1 to 255 only.")
        drawn = [shape._replace(class_id=ids[shape.name]) for shape in drawn]
        own, old, name = classes.colours, None if entry.is_guess else entry.labels(), layer.name

        def read() -> ImportedStrokes:
            imported = strokes_from_shapes(drawn, parent.image, f"'{name}'")
            return replace(
                imported, colours={i: own.get(i, x) for i, x in imported.colours.items()}
            )

        self._import(f"'{name}'", read, old)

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
            if entry.strokes is None and entry.stored_strokes is not None:
                self._lay(entry, entry.stored_strokes)
            old = entry.strokes
            self._lay(entry, strokes)
            session.has_painted = True
            self.arm()
            note = f"Imported the strokes of {source}."
            if old is not None and below is not None:
                note += f" '{old.name}' is hidden, and has the strokes as they were."
            elif old is not None:
                note += f" '{old.name}' is hidden, and left out of the training and the project."
            session.tell(note)

        self._queue.start(work, adopt)

    def _next_class(self) -> None:
        ids, now = sorted(self._session.classes), self.brush_class or 0
        if ids:
            self.choose_class(next((class_id for class_id in ids if class_id > now), ids[0]))

    def _nth_class(self, number: int, layer: Labels) -> None:
        for class_id in sorted(self._session.classes)[number - 1 : number]:
            self.choose_class(class_id)
