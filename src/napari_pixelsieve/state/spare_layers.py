"""Reusing the layers of the last image for the next one."""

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
    """The layers that the last image has left in the viewer, for the next image to reuse.

    Adding or removing a layer freezes napari for a moment, and reusing one does not. A strokes or
    result layer that the next image does not need yet stays, empty and hidden, in the role "idle".
    """

    def __init__(self, viewer: ViewerModel) -> None:
        self._viewer = viewer
        self._offered: list[Layer] = []

    def offer(self, layers: Iterable[Layer]) -> None:
        """Let the next image reuse these napari layers, until `leftovers` is called."""
        self._offered += [layer for layer in layers if layer in self._viewer.layers]

    def image_layer(self, shown: files.LayerData) -> Layer:
        """Return an image layer that shows this data: a reused layer if one fits, or a new one."""
        for layer in self._offered:
            if not role_of(layer) and files.can_show(layer, shown):
                self._offered.remove(layer)
                files.show_in(layer, shown)
                return layer
        return ImageLayer(shown[0], **shown[1])

    def take(self, role: str, entry: ImageEntry) -> Labels | None:
        """Return an unused Labels layer for an image to reuse, or None.

        It must have served the same `role`, such as "strokes", lie above the image in the viewer,
        and have as many axes as the image.
        """
        layers = list(self._viewer.layers)
        ndim = len(entry.layer_image.shape)
        if any(layer not in layers for layer in entry.image_layers):
            return None
        top_of_image = max(map(layers.index, entry.image_layers))
        for layer in layers[top_of_image:]:
            if self._is_spare(layer, role) and layer.ndim == ndim and not layer.multiscale:
                self._offered = [other for other in self._offered if other is not layer]
                note(layer, role=role)
                clear_undo_history(layer)
                if isinstance(layer, ResultLayer):
                    layer.correct_in(None)
                return layer
        return None

    def take_empty(self, role: str, entry: ImageEntry) -> Labels | None:
        """Return an unused Labels layer of a `role` like "preview", emptied for reuse, or None."""
        layer = self.take(role, entry)
        if layer is not None:
            one_pixel = derived.Patch(np.zeros((1,) * layer.ndim, np.uint8))
            derived.relocate(layer, entry.layer_image, one_pixel)
        return layer

    def leftovers(self, entry: ImageEntry | None) -> list[Layer]:
        """Return the previous image's layers that were not reused, so that they can be removed.

        A strokes or segmentation layer stays instead, hidden, if the image `entry` can use it
        later.
        """
        if entry and entry.has_valid_layers:
            for role, name in _IDLE_NAMES.items():
                if (layer := self.take_empty(role, entry)) is not None:
                    note(layer, role="idle", waits_as=role)
                    layer.name = name
                    layer.visible = False
                    layer.editable = False
        unused = self._offered
        self._offered = []
        return unused

    def _is_spare(self, layer: Layer, role: str) -> bool:
        metadata = plugin_metadata(layer)
        if role_of(layer) == "idle":
            return bool(metadata["waits_as"] == role)
        return role_of(layer) == role and layer in self._offered and "image" in metadata
