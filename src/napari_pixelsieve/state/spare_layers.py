"""The layers that the last image has left, for the next one to take over."""

from collections.abc import Iterable

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image as ImageLayer
from napari.layers import Labels, Layer

from napari_pixelsieve.layers import derived, files
from napari_pixelsieve.layers.basics import note, plugin_metadata, role_of
from napari_pixelsieve.layers.private import clear_undo_history
from napari_pixelsieve.layers.result_layer import ResultLayer
from napari_pixelsieve.state.image_entry import ImageEntry

_IDLE_NAMES = {"strokes": "no strokes yet", "result": "no segmentation yet"}


class SpareLayers:
    """Saves napari the work of adding and removing layers, which holds the window each time.

    A layer of strokes or of a result that the next image does not need yet waits, empty and hidden,
    in the role ``idle``.
    """

    def __init__(self, viewer: ViewerModel) -> None:
        self._viewer = viewer
        self._offered: list[Layer] = []

    def offer(self, layers: Iterable[Layer]) -> None:
        """Have these layers taken over, until `leftovers` is called."""
        self._offered += [layer for layer in layers if layer in self._viewer.layers]

    def image_layer(self, shown: files.LayerData) -> Layer:
        """A spare layer that now shows an image, or else a new one."""
        alike = (x for x in self._offered if not role_of(x) and files.can_show(x, shown))
        if (layer := next(alike, None)) is None:
            return ImageLayer(shown[0], **shown[1])
        self._offered.remove(layer)
        files.show_in(layer, shown)
        return layer

    def take(self, role: str, entry: ImageEntry) -> Labels | None:
        """A spare layer for a role, if one lies above the image and has as many axes."""
        layers, ndim = list(self._viewer.layers), len(entry.layer_image.shape)
        if any(layer not in layers for layer in entry.image_layers):
            return None
        for layer in layers[max(map(layers.index, entry.image_layers)) :]:
            noted = plugin_metadata(layer)
            if role_of(layer) == "idle":
                is_spare = noted["waits_as"] == role
            else:
                is_spare = role_of(layer) == role and layer in self._offered and "image" in noted
            if is_spare and layer.ndim == ndim and not layer.multiscale:
                self._offered = [other for other in self._offered if other is not layer]
                note(layer, role=role)
                clear_undo_history(layer)
                if isinstance(layer, ResultLayer):
                    layer.correct_in(None)
                return layer
        return None

    def take_empty(self, role: str, entry: ImageEntry) -> Labels | None:
        """The same, laid on the image with nothing in it."""
        if (layer := self.take(role, entry)) is not None:
            nothing = derived.Patch(np.zeros((1,) * layer.ndim, np.uint8))
            derived.relocate(layer, entry.layer_image, nothing)
        return layer

    def leftovers(self, entry: ImageEntry | None) -> list[Layer]:
        """The layers that an image has not taken over, and that do not wait for it."""
        for role, name in _IDLE_NAMES.items() if entry and entry.summary else ():
            if entry and (layer := self.take_empty(role, entry)) is not None:
                note(layer, role="idle", waits_as=role)
                layer.name, layer.visible, layer.editable = name, False, False
        left, self._offered = self._offered, []
        return left
