"""The Gabor widget without its window."""

from collections.abc import Iterator, Sequence

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer

from napari_pixelsieve import layers
from napari_pixelsieve.controller import Controller
from napari_pixelsieve.gabor import response_layers
from napari_pixelsieve.jobs import Lane, in_words
from pixelsieve.errors import InputError
from pixelsieve.features.compute import responses
from pixelsieve.features.gabor import Gabor
from pixelsieve.features.library import feature_from_json


class GaborTool:
    """Computes responses in the background, and adds their layers one in each `tick`."""

    def __init__(self, viewer: ViewerModel) -> None:
        self._viewer = viewer
        self.lane = Lane(self.fail)
        self.problem = ""
        self._pending: Iterator[Layer] | None = None

    @property
    def is_busy(self) -> bool:
        """Whether layers are still to come."""
        return self.lane.job is not None or self._pending is not None

    @property
    def shown_filter(self) -> str:
        """The name of the filter that the slider shows, in the top visible bank."""
        dims = self._viewer.dims
        for layer in reversed(layers.find(self._viewer, "gabor")):
            if layer.visible and len(recipe := layers.notes(layer)["features"]) > 1:
                index = round(dims.point[-layer.ndim])
                return feature_from_json(recipe[index]).name if index in range(len(recipe)) else ""
        return ""

    def start(self, image: Layer | None, filters: Sequence[Gabor], separate: bool) -> None:
        """Filter an image, with the axes that the Segment widget has for it."""
        if image is None:
            raise InputError("There is no image. Open one first.")
        frame = Controller.frame_in(self._viewer, image)
        if filters[0].least_channels > (count := frame.image.size("C")):
            raise InputError(f"'{image.name}' has only {count} channel(s). Choose a lower one.")

        def queue(values: np.ndarray) -> None:
            self._pending = response_layers(frame, filters, values, separate)

        self.lane.restart(lambda progress: responses(frame.image, filters, progress), queue)

    def tick(self) -> None:
        """Take over finished work."""
        self.lane.deliver()
        if self._pending is not None and (layer := next(self._pending, None)) is not None:
            for preview in layers.find(self._viewer, "preview"):
                preview.visible = False
            strokes = layers.find(self._viewer, "strokes")
            layers.add_below(self._viewer, layer, strokes[-1] if strokes else None)
        else:
            self._pending = None

    def cancel(self) -> None:
        """Add no more layers."""
        self.lane.cancel()
        self._pending = None

    def fail(self, error: BaseException) -> None:
        """Show a problem."""
        self.problem = in_words(error)
