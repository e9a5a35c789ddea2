"""Starting to paint, and adding, removing and switching classes."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from napari.layers import Labels

from napari_pixelsieve import layers
from napari_pixelsieve.jobs import Lane
from napari_pixelsieve.session import Session
from napari_pixelsieve.stroke_layers import erase, new_strokes, strokes_in
from napari_pixelsieve.subjects import Subject, best_match
from pixelsieve.dataset.strokes import find_strokes
from pixelsieve.errors import InputError
from pixelsieve.image.sparse_labels import SparseLabels
from pixelsieve.io.importing import ImportedStrokes, labels_for
from pixelsieve.progress import Progress


class Painting:
    """The user's actions on strokes and classes."""

    def __init__(self, session: Session, lane: Lane) -> None:
        self._session, self._lane = session, lane

    @property
    def brush_class(self) -> int | None:
        """The class that the brush paints."""
        strokes = self._session.current and self._session.current.strokes
        return strokes.selected_label if strokes else None

    def start(self) -> None:
        """Arm the brush, in a new layer unless the image has strokes of its own."""
        session, subject = self._session, self._session.subject
        old = subject.strokes
        if (
            old is None
            or subject.is_guess
            or old.multiscale
            or not subject.fits(strokes_in(old).shape)
        ):
            self.lay(subject, self._first_strokes(subject))
            for response in layers.find(session.viewer, "gabor", subject.image):
                response.visible = False  # it would hide the image
            if old is not None:
                session.tell(f"You paint in a new layer. '{old.name}' stays as it is.")
        while len(session.classes) < 2:
            session.classes.add()
        ids, brush = sorted(set(session.classes) - {0}), self.brush_class or 0
        self.choose_class(brush if brush in ids else ids[0])

    def lay(self, subject: Subject, painted: Any) -> None:
        """Give an image a new layer of strokes. An earlier one stays in the viewer, hidden."""
        if subject.strokes is not None:
            subject.strokes.visible = False
            self._session.shelve(subject)
        layer = new_strokes(subject.frame, painted)
        self._session.classes.show_in(layer)
        self._session.viewer.layers.append(layer)
        self._session.choose_strokes(layer, subject)

    def choose_class(self, class_id: int) -> None:
        """Paint this class next."""
        session = self._session
        if (strokes := session.subject.strokes) is None:
            return
        if class_id > np.iinfo(strokes.dtype).max:
            raise InputError(f"'{strokes.name}' ({strokes.dtype}) cannot hold the id {class_id}.")
        layers.raise_to_top(session.viewer, strokes)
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
        for layer in layers.find(session.viewer, "preview") + layers.find(session.viewer, "result"):
            layer.colormap = layers.colormap(session.classes.colours)

    def import_from(self, path: Path) -> None:
        """Take the current image's strokes and classes from a file of labels, ilastik or Labkit."""
        session, subject = self._session, self._session.subject
        frame = subject.frame

        def read(progress: Progress) -> tuple[ImportedStrokes, SparseLabels]:
            imported = labels_for(image, path, subject.axes is not None)
            find_strokes(imported.strokes)  # refuses an instance mask before it is copied
            return imported, SparseLabels.of(frame.laid_out(imported.strokes))

        def adopt(result: tuple[ImportedStrokes, SparseLabels]) -> None:
            imported, strokes = result
            if subject not in session.subjects:
                return
            for class_id, name in imported.names.items():
                session.classes.restyle(class_id, name=name, colour=imported.colours[class_id])
            old = subject.strokes
            self.lay(subject, strokes)
            session.has_painted = True
            if subject is session.current:
                self.start()
            note = f"Imported the strokes of {path.name}."
            if old is not None:
                note += f" '{old.name}' is hidden, and left out of the training and the project."
            session.tell(note)

        source = Path(subject.image.source.path or subject.image.name)
        image = replace(frame.image, name=source.name)
        self._lane.start(read, adopt)

    def _first_strokes(self, subject: Subject) -> Any:
        """Those that the image had before a layer was removed, or else none."""
        session, frame = self._session, subject.frame
        for key, (setup, strokes, *_) in reversed(session.shelf.items()):
            is_own = key == subject.image.unique_id or best_match(setup.image, [subject.image])
            if is_own and subject.fits(strokes.shape):
                session.tell(
                    "Any earlier strokes on this image are back. Remove class erases them."
                )
                return session.shelf.pop(key).strokes
        return SparseLabels(frame.shape, np.min_scalar_type(max(session.classes, default=0)))

    def _next_class(self) -> None:
        ids, now = sorted(self._session.classes), self.brush_class or 0
        if ids:
            self.choose_class(next((class_id for class_id in ids if class_id > now), ids[0]))

    def _nth_class(self, number: int, layer: Labels) -> None:
        for class_id in sorted(self._session.classes)[number - 1 : number]:
            self.choose_class(class_id)
