"""The layer that shows what the model makes of the visible region."""

from functools import partial

import numpy as np
from napari.layers import Labels

from napari_pixelsieve import layers
from napari_pixelsieve.jobs import Lane
from napari_pixelsieve.lessons import Lesson, Previewer, Taught
from napari_pixelsieve.result_layers import OPACITY
from napari_pixelsieve.session import Session
from napari_pixelsieve.subjects import Subject
from napari_pixelsieve.viewport import patch_of
from pixelsieve.image.boxes import Region


class Preview:
    """Asks for the newest view only, and updates one layer in place."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self.lane = Lane(session.fail)
        self._previewer = Previewer()
        self._asked: object = None
        self._shown: object = None
        self._covered: object = None
        self._colours: object = None

    def update(self, trained: Taught | None, lesson: Lesson, region: Region | None) -> None:
        """Start on the current image's region, unless that has been asked for already."""
        subject = self._session.current
        if trained is None or subject is None:
            if self._asked is not None:
                self.hide()
            return
        asked = trained, lesson, subject.inputs, region
        if region and asked != self._asked and self._covered != (trained, lesson, subject):
            self._asked, self._covered = asked, None
            work = partial(self._previewer.labels, trained, lesson, subject.inputs, region)
            self.lane.restart(work, partial(self._show, subject, trained, lesson, region))

    def stop(self) -> None:
        """Drop the running work."""
        self.lane.cancel()
        self._asked = None

    def hide(self) -> None:
        """Hide the layer until the next update."""
        self.stop()
        self._shown = self._covered = None
        for layer in layers.find(self._session.viewer, "preview"):
            layer.visible = False

    def give_way(self, trained: Taught, subject: Subject) -> None:
        """Hide behind this model's result, until the strokes, the model or the image change."""
        self.hide()
        self._covered = trained, trained.lesson, subject

    def _show(
        self,
        subject: Subject,
        trained: Taught,
        lesson: Lesson,
        region: Region,
        labels: np.ndarray | None,
    ) -> None:
        session, viewer = self._session, self._session.viewer
        if labels is None or subject is not session.current:
            return
        layer = self._layer(subject, patch_of(labels, region, subject.frame))
        if (colours := (layer.unique_id, session.classes.colours)) != self._colours:
            self._colours, layer.colormap = colours, layers.colormap(session.classes.colours)
        if (shown := (trained.file, lesson, subject)) != self._shown:
            self._shown = shown  # a pan leaves alone what the user has shown or hidden
            rivals = layers.find(viewer, "preview") + layers.find(viewer, "result", subject.image)
            for other in rivals:
                if other.visible != (is_shown := other is layer or other is subject.strokes):
                    other.visible = is_shown

    def _layer(self, subject: Subject, patch: layers.Patch) -> Labels:
        viewer, frame = self._session.viewer, subject.frame
        alike = (layer for layer in layers.find(viewer, "preview") if layer.ndim == len(frame.axes))
        if (layer := next(alike, None)) is None:
            layer = layers.new_labels(frame, "preview", patch, name="preview", opacity=OPACITY)
            layers.add_below(viewer, layer, subject.strokes)
        else:
            layers.move(layer, frame, patch)
            if viewer.layers.index(layer) < viewer.layers.index(subject.image):
                layers.add_below(viewer, layer, subject.strokes)
        layer.editable = False
        return layer
