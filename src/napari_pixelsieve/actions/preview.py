"""The layer that shows what the model makes of the visible region."""

import copy
from dataclasses import replace
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any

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
from pixelsieve.image import ImageInputs, Region
from pixelsieve.model import ArrayCache, Predictor
from pixelsieve.progress import Progress

if TYPE_CHECKING:
    from pixelsieve.segmenter import Segmenter


class Preview:
    """Predicts the newest view only, and updates one layer in place.

    Attributes
    ----------
    is_on
        Whether the user wants a preview.
    region
        The tiles of the current image that are in view.
    """

    def __init__(self, session: Session, trainer: Trainer) -> None:
        self._session, self._trainer = session, trainer
        self.queue, self.is_on = session.new_queue(), True
        self.region: Region | None = None
        self._view: object = None
        self._job: tuple[Any, ...] = ()
        self._painted_for: object = None
        self._refitted = lru_cache(1)(_refitted)
        self._predictor = lru_cache(1)(_caching_predictor)

    @property
    def is_active(self) -> bool:
        """Whether to preview. A Labels layer that merely was open does not start it."""
        session, trained = self._session, self._trainer.trained
        is_ours = any(map(role_of, session.stroke_layers)) or any(
            entry.work.strokes is not None for entry in session.entries
        )
        return self.is_on and (session.has_painted or is_ours or bool(trained and trained.file))

    def advance(self) -> None:
        """Follow the view, and predict it unless that has been started already."""
        entry, trainer = self._session.current, self._trainer
        entry = entry if entry and entry.image is not None else None
        if entry is not None:
            self._follow_view(entry)
        if not (trainer.is_read and self.is_active) or trainer.state is State.UNREADABLE:
            return
        if not (entry and trainer.trained) or trainer.is_current(entry) or trainer.lacks_networks:
            if self._job:
                self.hide()
                self._show_result(entry)
            return
        job: tuple[Any, ...] = (
            trainer.trained,
            trainer.request,
            trainer.basis(entry),
            self.region,
            entry.image,
        )
        if self.region and job != self._job:
            self._job = job
            self.queue.restart(partial(self._predict, *job[:4]), partial(self._show, entry))

    def toggle(self) -> None:
        """Hide the preview or the result, to see the image, or show it again."""
        viewer, entry = self._session.viewer, self._session.current
        previews, objects = derived.find(viewer, "preview"), derived.find(viewer, "objects")
        if shown := [x for x in derived.predictions(viewer) if x.visible]:
            for layer in shown:
                layer.visible = False
        elif self._painted_for and previews:
            previews[-1].visible = True
        elif objects:
            objects[-1].visible = True
        else:
            self._show_result(entry)

    def switch(self, is_on: bool) -> None:
        """Turn the preview on or off."""
        self.is_on = is_on
        self.hide()
        self._show_result(self._session.current)

    def stop(self) -> None:
        """Drop the running work, which `advance` would start again."""
        self.queue.cancel()
        self._job = ()

    def hide(self) -> None:
        """Drop the running work, and hide the layer until the next update."""
        self.stop()
        self._painted_for = None
        for layer in derived.find(self._session.viewer, "preview"):
            derived.set_visible(layer, False)

    def _show_result(self, entry: ImageEntry | None) -> None:
        if entry and entry.result and entry.result.layer:
            derived.set_visible(entry.result.layer, True)

    def _follow_view(self, entry: ImageEntry) -> None:
        viewer, parent = self._session.viewer, entry.layer_image
        if (key := (viewport.view_key(viewer), parent, entry.strokes)) != self._view:
            self._view, view = key, viewport.visible(viewer, parent)
            self.region = None if view is None else viewport.region_around(view, parent)
            if view is not None and entry.strokes is not None:
                follow_view(entry.strokes, parent, view)

    def _predict(
        self,
        trained: TrainedModel,
        request: TrainingRequest,
        basis: Basis,
        region: Region,
        progress: Progress,
    ) -> np.ndarray | None:
        """A region's ZYX labels for the newest strokes, or None if they need new features."""
        if (model := self._refitted(trained, request)) is None:
            return None
        progress(0, "Segmenting")
        model = copy.copy(model)
        model.class_bias_, model.extra_smoothing_ = dict(basis.class_bias), basis.extra_smoothing
        predictor = replace(self._predictor(trained, basis.inputs), model=model.adjusted_model_)
        return predictor.run(region, progress=progress)[0][0]

    def _show(self, entry: ImageEntry, labels: np.ndarray | None) -> None:
        session, (_, _, basis, region, image) = self._session, self._job
        viewer = session.viewer
        if labels is None or entry is not session.current or image is not entry.image:
            return
        layer = self._layer(entry, viewport.patch_of(labels, region, entry.layer_image))
        if (basis, layer) != self._painted_for:
            self._painted_for = basis, layer  # a pan leaves alone what the user has shown or hidden
            session.display.style(layer)
            for other in derived.predictions(viewer):
                derived.set_visible(other, other is layer)

    def _layer(self, entry: ImageEntry, patch: derived.Patch) -> Labels:
        viewer, parent = self._session.viewer, entry.layer_image
        alike = (
            layer for layer in derived.find(viewer, "preview") if layer.ndim == len(parent.axes)
        )
        if (layer := next(alike, None)) is None:
            layer = derived.new_labels(parent, "preview", patch, name="preview", opacity=OPACITY)
            self._session.display.style(layer)
            derived.add_below(viewer, layer, entry.strokes)
        else:
            derived.move(layer, parent, patch)
            if viewer.layers.index(layer) < viewer.layers.index(entry.image):
                derived.add_below(viewer, layer, entry.strokes)
        layer.editable = False
        return layer


def _caching_predictor(trained: TrainedModel, inputs: ImageInputs) -> Predictor:
    return replace(trained.model.predictor(trained.matched(inputs), force=True), cache=ArrayCache())


def _refitted(trained: TrainedModel, request: TrainingRequest) -> "Segmenter | None":
    """The model for the newest strokes on the features that were kept, if those still serve."""
    if trained.answers(request):
        return trained.model
    old = trained.request
    if trained.file or request.settings != old.settings or not old.strokes.keys() & request.strokes:
        return None
    return trained.model.refitted(*request.arguments())
