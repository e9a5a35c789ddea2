"""Which of the viewer's layers can serve as what, and which image the user sees."""

from collections.abc import Container
from typing import Any

from napari.components import ViewerModel
from napari.layers import Image as ImageLayer
from napari.layers import Labels, Layer

from napari_pixelsieve.layers import derived
from napari_pixelsieve.layers.basics import role_of
from napari_pixelsieve.state.image_entry import ImageEntry


def layers_of(viewer: ViewerModel, kind: type[Layer], roles: Container[str | None]) -> list[Any]:
    """Return the viewer's layers of a type that serve one of the `roles`, from the bottom up.

    A role is what the plugin made a layer for, such as "strokes", or None for a user's layer.
    Layers with a single axis are left out.
    """
    return [layer for layer in _of_kind(viewer, kind) if role_of(layer) in roles]


def users_labels(viewer: ViewerModel) -> list[Labels]:
    """Return the Labels layers that the user opened or made, from the bottom up."""
    return layers_of(viewer, Labels, [None])


def layer_in_sight(viewer: ViewerModel, current: ImageEntry | None) -> Layer | None:
    """Return the image layer that the user sees, or None if no image is visible.

    That is a layer of the `current` image, unless that image is hidden or another one covers it.
    """
    top_down = [layer for layer in reversed(_of_kind(viewer, ImageLayer)) if layer.visible]
    of_current = [layer for layer in top_down if current and belongs_to(layer, current)]
    for layer in top_down:
        if layer in of_current:
            return layer
        if role_of(layer) is not None:
            continue
        if not of_current:
            return layer
        if not viewer.canvas.grid.enabled and derived.covers(layer, of_current[0]):
            return layer
    return None


def belongs_to(layer: Layer, entry: ImageEntry) -> bool:
    """Tell whether a layer is an image's channel, feature layer or mask, or was made for it."""
    return layer in entry.sources or any(derived.lies_on(layer, x) for x in entry.image_layers)


def _of_kind(viewer: ViewerModel, kind: type[Layer]) -> list[Any]:
    return [layer for layer in viewer.layers if isinstance(layer, kind) and layer.ndim > 1]
