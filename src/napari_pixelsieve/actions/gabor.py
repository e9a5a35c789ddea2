"""What the Gabor widget does: filtering an image, and adding the responses as layers."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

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
    """Applies Gabor filters to an image in the background, and adds the responses as layers."""

    def __init__(
        self, viewer: ViewerModel, layer_image: Callable[[Layer], LayerImage] = layer_image_of
    ) -> None:
        self._viewer = viewer
        self._layer_image = layer_image
        self.queue = JobQueue(self.fail)
        self.warm_up = WarmUp(self.fail)
        self.problem = ""
        self._pending: Iterator[Layer] | None = None

    @property
    def is_busy(self) -> bool:
        """Whether responses are being computed, or their layers are still to be added."""
        return self.queue.job is not None or self._pending is not None

    @property
    def shown_filter(self) -> str:
        """The name of the Gabor filter whose response the viewer's slider shows, or ""."""
        for layer in reversed(derived.find(self._viewer, "gabor")):
            filters = plugin_metadata(layer)["features"] if layer.visible else []
            if len(filters) > 1:
                index = round(self._viewer.dims.point[-layer.ndim])
                return feature_from_json(filters[index]).name if 0 <= index < len(filters) else ""
        return ""

    def start(self, image: Layer | None, filters: Sequence[Gabor], separate: bool) -> None:
        """Start filtering an image. With `separate`, each filter's response gets its own layer."""
        if image is None:
            raise InputError("There is no image. Open one first.")
        parent = self._layer_image(image)
        channel_count = parent.image.size("C")
        if filters[0].least_channels > channel_count:
            raise InputError(
                f"'{image.name}' has only {channel_count} channel(s). Choose a lower channel."
            )

        def queue_layers(values: np.ndarray) -> None:
            self._pending = response_layers(parent, filters, values, separate)

        self.queue.restart(partial(responses, parent.image, filters), queue_layers)

    def tick(self) -> None:
        """Deliver finished jobs, and add the next response layer to the viewer."""
        self.warm_up.queue.deliver()
        self.queue.deliver()
        layer = None if self._pending is None else next(self._pending, None)
        if layer is None:
            self._pending = None
            return
        for preview in derived.find(self._viewer, "preview"):
            preview.visible = False
        strokes = derived.find(self._viewer, "strokes")
        derived.add_below(self._viewer, layer, strokes[-1] if strokes else None)

    def cancel(self) -> None:
        """Stop filtering, and add no more layers."""
        self.queue.cancel()
        self._pending = None

    def fail(self, error: BaseException) -> None:
        """Put an error's message into `problem`, for the widget to show."""
        self.problem = in_words(error)
