"""The live preview: a layer with the model's labels for the region on the screen."""

import copy
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from napari.layers import Labels

from napari_pixelsieve.actions.training import State, Trainer
from napari_pixelsieve.layers import derived, viewport
from napari_pixelsieve.layers.basics import role_of
from napari_pixelsieve.layers.results import OPACITY
from napari_pixelsieve.layers.strokes import follow_view
from napari_pixelsieve.state.image_entry import ImageEntry
from napari_pixelsieve.state.requests import TrainedModel, TrainingRequest
from napari_pixelsieve.state.result import Basis
from napari_pixelsieve.state.session import Session
from napari_pixelsieve.workers.training import refitted
from pixelsieve.image import ImageInputs, Region, extent, within
from pixelsieve.model import ArrayCache, Predictor
from pixelsieve.progress import Progress


class _Task(NamedTuple):
    """The inputs of one live preview: model, newest strokes, settings, region and image layer."""

    trained: TrainedModel
    request: TrainingRequest
    basis: Basis
    region: Region
    image: Any


class Preview:
    """Segments the region on the screen after each stroke or pan, and shows it in one layer.

    Attributes
    ----------
    is_on
        Whether the user has ticked Live preview.
    region
        The whole tiles of the current image that are on the screen, or None in the 3D view.
    """

    def __init__(self, session: Session, trainer: Trainer) -> None:
        self._session = session
        self._trainer = trainer
        self.queue = session.new_queue()
        self.is_on = True
        self.region: Region | None = None
        self._view_key: object = None
        self._task: _Task | None = None
        self._shown_key: object = None
        self._labels = np.empty(0)
        self._labels_place: object = None
        self._refitted = lru_cache(1)(refitted)
        self._predictor = lru_cache(1)(_caching_predictor)

    @property
    def is_active(self) -> bool:
        """Whether the preview is ticked, and the user has painted or loaded strokes or a model.

        A Labels layer that just happened to be open does not start the preview.
        """
        session = self._session
        trained = self._trainer.trained
        return self.is_on and (
            session.has_painted
            or any(map(role_of, session.stroke_layers))
            or any(entry.work.strokes is not None for entry in session.entries)
            or bool(trained and trained.file)
        )

    def advance(self) -> None:
        """Start a new preview if the view, the strokes or the model have changed.

        The preview is hidden while the image has a full segmentation that is up to date.
        """
        trainer = self._trainer
        entry = self._session.current
        if entry is not None and entry.image is None:
            entry = None
        if entry is not None:
            self._follow_view(entry)
        if not (trainer.is_read and self.is_active) or trainer.state is State.UNREADABLE:
            return
        if not (entry and trainer.trained) or trainer.is_current(entry) or trainer.lacks_networks:
            if self._task:
                self.hide()
                self._show_result(entry)
            return
        basis = trainer.basis(entry)
        if self.region is None:
            return
        task = _Task(trainer.trained, trainer.request, basis, self.region, entry.image)
        if task != self._task:
            self._task = task
            self._start(entry, task)

    def toggle(self) -> None:
        """Hide the layers of predicted labels so that the image can be seen, or show them again."""
        viewer = self._session.viewer
        previews = derived.find(viewer, "preview")
        objects = derived.find(viewer, "objects")
        if visible := [layer for layer in derived.predictions(viewer) if layer.visible]:
            for layer in visible:
                layer.visible = False
        elif self._shown_key and previews:
            previews[-1].visible = True
        elif objects:
            objects[-1].visible = True
        else:
            self._show_result(self._session.current)

    def switch(self, is_on: bool) -> None:
        """Turn the live preview on or off."""
        self.is_on = is_on
        self.hide()
        self._show_result(self._session.current)

    def stop(self) -> None:
        """Cancel the running preview. The next `advance` starts it again."""
        self.queue.cancel()
        self._task = None

    def hide(self) -> None:
        """Cancel the running preview, and hide the preview's layer until its next update."""
        self.stop()
        self._shown_key = None
        for layer in derived.find(self._session.viewer, "preview"):
            derived.set_visible(layer, False)

    def _show_result(self, entry: ImageEntry | None) -> None:
        if entry and entry.result and entry.result.layer:
            derived.set_visible(entry.result.layer, True)

    def _follow_view(self, entry: ImageEntry) -> None:
        """Update `region` after a pan or zoom, and move a large image's strokes layer along."""
        viewer = self._session.viewer
        parent = entry.layer_image
        key = viewport.view_key(viewer), parent, entry.strokes
        if key == self._view_key:
            return
        self._view_key = key
        view = viewport.visible(viewer, parent)
        self.region = None if view is None else viewport.region_around(view, parent)
        if view is not None and entry.strokes is not None:
            follow_view(entry.strokes, parent, view)

    def _start(self, entry: ImageEntry, task: _Task) -> None:
        """Queue the preview. A side view is slow, so its planes near the mouse are shown first."""
        self.queue.cancel()
        near = viewport.planes_at_mouse(self._session.viewer, entry.layer_image, task.region)
        for part in filter(None, [near, task.region]):
            show = partial(self._show, entry, task, part)
            self.queue.start(partial(self._predict, task, part), show)

    def _predict(self, task: _Task, part: Region, progress: Progress) -> np.ndarray | None:
        """Return the ZYX labels of a part of the preview, or None if a full training is needed."""
        model = self._refitted(task.trained, task.request)
        if model is None:
            return None
        progress(0, "Segmenting")
        model = copy.copy(model)
        model.class_bias_ = dict(task.basis.class_bias)
        model.extra_smoothing_ = task.basis.extra_smoothing
        predictor = self._predictor(task.trained, task.basis.inputs)
        predictor = replace(predictor, model=model.adjusted_model_)
        return predictor.run(part, progress=progress)[0][0]

    def _show(
        self, entry: ImageEntry, task: _Task, part: Region, labels: np.ndarray | None
    ) -> None:
        """Show a part's new labels. The rest of the same region keeps those that it had."""
        session = self._session
        if labels is None or entry is not session.current or task.image is not entry.image:
            return
        place = task.image.unique_id, task.region, labels.dtype
        if place != self._labels_place:
            self._labels_place = place
            self._labels = np.zeros(extent(task.region.box), labels.dtype)
        self._labels[within(part.box, task.region.box)] = labels
        patch = viewport.patch_of(self._labels.copy(), task.region, entry.layer_image)
        layer = self._layer_showing(entry, patch)
        key = task.basis, layer
        if key != self._shown_key:  # a mere pan leaves alone what the user has shown or hidden
            self._shown_key = key
            session.display.style(layer)
            for other in derived.predictions(session.viewer):
                derived.set_visible(other, other is layer)

    def _layer_showing(self, entry: ImageEntry, patch: derived.Patch) -> Labels:
        """Put a region's predicted labels into the preview layer, and return that layer."""
        viewer = self._session.viewer
        parent = entry.layer_image
        fitting = [x for x in derived.find(viewer, "preview") if x.ndim == len(parent.axes)]
        if fitting:
            layer = fitting[0]
            derived.move(layer, parent, patch)
            if viewer.layers.index(layer) < viewer.layers.index(entry.image):
                derived.add_below(viewer, layer, entry.strokes)
        else:
            layer = derived.new_labels(parent, "preview", patch, name="preview", opacity=OPACITY)
            self._session.display.style(layer)
            derived.add_below(viewer, layer, entry.strokes)
        layer.editable = False
        return layer


def _caching_predictor(trained: TrainedModel, inputs: ImageInputs) -> Predictor:
    """Return a model's predictor for an image, with a cache that makes the next preview quick."""
    return replace(trained.model.predictor(trained.matched(inputs), force=True), cache=ArrayCache())
