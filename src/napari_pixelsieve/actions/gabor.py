"""The Gabor widget without its window."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer

from napari_pixelsieve.actions.warm_up import WarmUp
from napari_pixelsieve.jobs import JobQueue, in_words
from napari_pixelsieve.layers import derived
from napari_pixelsieve.layers.adapter import LayerImage, layer_image_of
from napari_pixelsieve.layers.basics import plugin_metadata
from napari_pixelsieve.layers.gabor import response_layers
from pixelsieve.errors import InputError
from pixelsieve.features import Gabor, feature_from_json, responses


class GaborTool:
    """Computes responses in the background, and adds their layers one in each `tick`."""

    def __init__(
        self, viewer: ViewerModel, layer_image: Callable[[Layer], LayerImage] = layer_image_of
    ) -> None:
        self._viewer, self._layer_image = viewer, layer_image
        self.queue, self.warm_up = JobQueue(self.fail), WarmUp(self.fail)
        self.problem = ""
        self._pending: Iterator[Layer] | None = None

    @property
    def is_busy(self) -> bool:
        """Whether layers are still to come."""
        return self.queue.job is not None or self._pending is not None

    @property
    def shown_filter(self) -> str:
        """The name of the filter that the slider shows, in the top visible bank."""
        dims = self._viewer.dims
        for layer in reversed(derived.find(self._viewer, "gabor")):
            if layer.visible and len(recipe := plugin_metadata(layer)["features"]) > 1:
                index = round(dims.point[-layer.ndim])
                return feature_from_json(recipe[index]).name if index in range(len(recipe)) else ""
        return ""

    def start(self, image: Layer | None, filters: Sequence[Gabor], separate: bool) -> None:
        """Filter an image, with the axes that the Segment widget has for it."""
        if image is None:
            raise InputError("There is no image. Open one first.")
        parent = self._layer_image(image)
        if filters[0].least_channels > (count := parent.image.size("C")):
            raise InputError(f"'{image.name}' has only {count} channel(s). Choose a lower one.")

        def queue(values: np.ndarray) -> None:
            self._pending = response_layers(parent, filters, values, separate)

        self.queue.restart(lambda progress: responses(parent.image, filters, progress), queue)

    def tick(self) -> None:
        """Take over finished work."""
        self.warm_up.queue.deliver()
        self.queue.deliver()
        if self._pending is not None and (layer := next(self._pending, None)) is not None:
            for preview in derived.find(self._viewer, "preview"):
                preview.visible = False
            strokes = derived.find(self._viewer, "strokes")
            derived.add_below(self._viewer, layer, strokes[-1] if strokes else None)
        else:
            self._pending = None

    def cancel(self) -> None:
        """Add no more layers."""
        self.queue.cancel()
        self._pending = None

    def fail(self, error: BaseException) -> None:
        """Show a problem."""
        self.problem = in_words(error)
