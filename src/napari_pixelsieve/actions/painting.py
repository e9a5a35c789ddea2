"""Starting to paint, and adding, removing and switching classes."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from napari.layers import Labels

from napari_pixelsieve.jobs import JobQueue
from napari_pixelsieve.layers import derived
from napari_pixelsieve.layers.strokes import erase, new_strokes, strokes_in
from napari_pixelsieve.state.image_entry import ImageEntry, best_match
from napari_pixelsieve.state.session import Session
from pixelsieve.dataset.strokes import find_strokes
from pixelsieve.errors import InputError
from pixelsieve.image.sparse_labels import SparseLabels
from pixelsieve.io.importing import ImportedStrokes, labels_for
from pixelsieve.progress import Progress


class Painting:
    """The user's actions on strokes and classes."""

    def __init__(self, session: Session, queue: JobQueue) -> None:
        self._session, self._queue = session, queue

    @property
    def brush_class(self) -> int | None:
        """The class that the brush paints."""
        strokes = self._session.current and self._session.current.strokes
        return strokes.selected_label if strokes else None

    def start(self) -> None:
        """Arm the brush, in a new layer unless the image has strokes of its own."""
        session, entry = self._session, self._session.entry
        old = entry.strokes
        if old is None or entry.is_guess or old.multiscale or not entry.fits(strokes_in(old).shape):
            self.lay(entry, self._first_strokes(entry))
            for response in derived.find(session.viewer, "gabor", entry.image):
                response.visible = False  # it would hide the image
            if old is not None:
                session.tell(f"You paint in a new layer. '{old.name}' stays as it is.")
        while len(session.classes) < 2:
            session.classes.add()
        ids, brush = sorted(set(session.classes) - {0}), self.brush_class or 0
        self.choose_class(brush if brush in ids else ids[0])

    def lay(self, entry: ImageEntry, painted: Any) -> None:
        """Give an image a new layer of strokes. An earlier one stays in the viewer, hidden."""
        if entry.strokes is not None:
            entry.strokes.visible = False
            self._session.deactivate(entry)
        layer = new_strokes(entry.layer_image, painted)
        self._session.classes.show_in(layer)
        self._session.viewer.layers.append(layer)
        self._session.choose_strokes(layer, entry)

    def choose_class(self, class_id: int) -> None:
        """Paint this class next."""
        session = self._session
        if (strokes := session.entry.strokes) is None:
            return
        if class_id > np.iinfo(strokes.dtype).max:
            raise InputError(f"'{strokes.name}' ({strokes.dtype}) cannot hold the id {class_id}.")
        derived.raise_to_top(session.viewer, strokes)
        session.viewer.layers.selection.active = strokes
        strokes.visible, strokes.selected_label, strokes.mode = True, class_id, "paint"
        strokes.bind_key("N", lambda _: self._next_class(), overwrite=True)
        for number in range(1, 10):
            strokes.bind_key(f"Alt-{number}", partial(self._nth_class, number), overwrite=True)
        session.revision += 1

    def add_class(self) -> None:
        """Add a class, and paint it next."""
        class_id = self._session.classes.add()
        self.restyle(class_id)
        self.choose_class(class_id)

    def remove_class(self, class_id: int) -> None:
        """Remove a class and its strokes on all images."""
        session = self._session
        for layer in session.stroke_layers:
            erase(layer, class_id)
        del session.classes[class_id]
        if session.classes:
            self.choose_class(min(session.classes))
        session.edited()

    def restyle(self, class_id: int, **changes: str) -> None:
        """Change a class's `name` or `colour`."""
        self._session.classes.restyle(class_id, **changes)
        if "name" not in changes:
            self.recolour()
        self._session.revision += 1

    def recolour(self) -> None:
        """Show the classes' colours in the strokes and the results."""
        session = self._session
        for layer in session.stroke_layers:
            session.classes.show_in(layer)
        for layer in derived.find(session.viewer, "preview") + derived.find(
            session.viewer, "result"
        ):
            derived.recolour(layer, session.classes.colours)

    def import_from(self, path: Path) -> None:
        """Take the current image's strokes and classes from a file of labels, ilastik or Labkit."""
        session, entry = self._session, self._session.entry
        parent = entry.layer_image

        def read(progress: Progress) -> tuple[ImportedStrokes, SparseLabels]:
            imported = labels_for(image, path, entry.axes is not None)
            find_strokes(imported.strokes)  # refuses an instance mask before it is copied
            return imported, SparseLabels.of(parent.laid_out(imported.strokes))

        def adopt(result: tuple[ImportedStrokes, SparseLabels]) -> None:
            imported, strokes = result
            if entry not in session.entries:
                return
            for class_id, name in imported.names.items():
                session.classes.restyle(class_id, name=name, colour=imported.colours[class_id])
            old = entry.strokes
            self.lay(entry, strokes)
            session.has_painted = True
            if entry is session.current:
                self.start()
            note = f"Imported the strokes of {path.name}."
            if old is not None:
                note += f" '{old.name}' is hidden, and left out of the training and the project."
            session.tell(note)

        source = Path(entry.image.source.path or entry.image.name)
        image = replace(parent.image, name=source.name)
        self._queue.start(read, adopt)

    def _first_strokes(self, entry: ImageEntry) -> Any:
        """Those that the image had before a layer was removed, or else none."""
        session, parent = self._session, entry.layer_image
        for key, (setup, strokes, *_) in reversed(session.inactive_strokes.items()):
            is_own = key == entry.image.unique_id or best_match(setup.image, [entry.image])
            if is_own and entry.fits(strokes.shape):
                session.tell(
                    "Any earlier strokes on this image are back. Remove class erases them."
                )
                return session.inactive_strokes.pop(key).strokes
        return SparseLabels(parent.shape, np.min_scalar_type(max(session.classes, default=0)))

    def _next_class(self) -> None:
        ids, now = sorted(self._session.classes), self.brush_class or 0
        if ids:
            self.choose_class(next((class_id for class_id in ids if class_id > now), ids[0]))

    def _nth_class(self, number: int, layer: Labels) -> None:
        for class_id in sorted(self._session.classes)[number - 1 : number]:
            self.choose_class(class_id)
