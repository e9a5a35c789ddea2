"""napari's Shapes layers as the shapes that pixelsieve paints into strokes."""

import numpy as np
from napari.layers import Shapes

from napari_pixelsieve.layers import geometry
from napari_pixelsieve.layers.adapter import LayerImage
from pixelsieve.errors import InputError
from pixelsieve.io import Shape

_TURN = np.linspace(0, 2 * np.pi, 128, endpoint=False)


def shapes_on(layer: Shapes, parent: LayerImage, class_name: str) -> list[Shape]:
    """A layer's shapes in an image's pixels. Their feature ``class`` overrides `class_name`.

    Their title is their feature ``name``, or else ``class``.
    """
    if not layer.data:
        raise InputError(f"'{layer.name}' has no shapes. Draw some first.")
    image, axes = parent.layer, parent.layer_axes[-layer.ndim :]
    known = layer.features.get("class", [class_name] * len(layer.data))
    titles = layer.features.get("name", layer.features.get("class", [""] * len(layer.data)))
    factors = geometry.unit_factors(layer, image)
    pixel = factors[-1] * geometry.steps_of(layer)[-1] / geometry.steps_of(image)[-1]
    found = []
    for corners, kind, width, name, title in zip(
        layer.data, layer.shape_type, layer.edge_width, known, titles, strict=True
    ):
        indices = [image.world_to_data(factors * layer.data_to_world(corner)) for corner in corners]
        along = dict(zip(axes, np.transpose(indices)[-len(axes) :], strict=True))
        if "Y" not in along or "X" not in along or np.ptp(along.get("Z", 0)) > 0.5:
            raise InputError(f"A shape in '{layer.name}' does not lie in one YX plane.")
        path = np.column_stack([along["X"], along["Y"]]) + 0.5
        time, plane = (round(along[axis][0]) if axis in along else None for axis in "TZ")
        line = max(width * pixel, 1) if kind in ("line", "path") else None
        outline = _ellipse(path) if kind == "ellipse" else path
        found.append(Shape(str(name), [outline], line, time, plane, title=str(title)))
    return found


def _ellipse(box: np.ndarray) -> np.ndarray:
    """napari keeps an ellipse as the four corners of its box."""
    radii = np.array([box[1] - box[0], box[3] - box[0]]) / 2
    return np.asarray(box.mean(axis=0) + np.column_stack([np.cos(_TURN), np.sin(_TURN)]) @ radii)
