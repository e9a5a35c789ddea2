"""Converting a Shapes layer to the shapes that pixelsieve paints into strokes and masks."""

import numpy as np
from napari.layers import Shapes

from napari_pixelsieve.layers import geometry
from napari_pixelsieve.layers.adapter import LayerImage
from pixelsieve.errors import InputError
from pixelsieve.io import Shape

_TURN = np.linspace(0, 2 * np.pi, 128, endpoint=False)  # the angles of an ellipse's points


def shapes_on(layer: Shapes, parent: LayerImage, class_name: str) -> list[Shape]:
    """Convert a Shapes layer to a list of `Shape`s, in the pixel coordinates of an image.

    A shape's class is its feature ``class``, or else `class_name`. Its title is its feature
    ``name``, or else its feature ``class``.
    """
    if not layer.data:
        raise InputError(f"'{layer.name}' has no shapes. Draw some first.")
    image = parent.layer
    axes = parent.layer_axes[-layer.ndim :]
    class_names = layer.features.get("class", [class_name] * len(layer.data))
    titles = layer.features.get("name", layer.features.get("class", [""] * len(layer.data)))
    factors = geometry.unit_factors(layer, image)
    width_scale = factors[-1] * geometry.steps_of(layer)[-1] / geometry.steps_of(image)[-1]
    shapes = []
    for corners, kind, width, name, title in zip(
        layer.data, layer.shape_type, layer.edge_width, class_names, titles, strict=True
    ):
        indices = [image.world_to_data(factors * layer.data_to_world(corner)) for corner in corners]
        along = dict(zip(axes, np.transpose(indices)[-len(axes) :], strict=True))
        if "Y" not in along or "X" not in along or np.ptp(along.get("Z", 0)) > 0.5:
            raise InputError(f"A shape in '{layer.name}' does not lie in one YX plane. Redraw it.")
        # napari counts from a pixel's centre, and a `Shape` from its corner.
        path = np.column_stack([along["X"], along["Y"]]) + 0.5
        time, plane = (round(along[axis][0]) if axis in along else None for axis in "TZ")
        line_width = max(width * width_scale, 1) if kind in ("line", "path") else None
        outline = _ellipse(path) if kind == "ellipse" else path
        shapes.append(Shape(str(name), [outline], line_width, time, plane, title=str(title)))
    return shapes


def _ellipse(box: np.ndarray) -> np.ndarray:
    """Return points along an ellipse, which napari stores as the four corners of its box."""
    radii = np.array([box[1] - box[0], box[3] - box[0]]) / 2
    return np.asarray(box.mean(axis=0) + np.column_stack([np.cos(_TURN), np.sin(_TURN)]) @ radii)
