"""Shapes are painted where napari draws them."""

import numpy as np
import pytest

from napari_pixelsieve.layers.adapter import layer_image_of
from napari_pixelsieve.layers.shapes import shapes_on
from pixelsieve.io.importing import strokes_from_shapes


@pytest.mark.parametrize(("scale", "unit"), [(500, "nm"), (0.5, "um"), (0.0005, "mm")])
def test_shapes_in_another_unit_than_their_image(viewer, scale, unit):
    parent = layer_image_of(viewer.add_image(np.zeros((60, 60)), scale=(500, 500), units="nm"))
    line = np.array([[20, 10], [20, 40]])
    layer = viewer.add_shapes(line, shape_type="line", edge_width=5, scale=[scale] * 2, units=unit)
    strokes = strokes_from_shapes(shapes_on(layer, parent, "pore"), parent.image, "it").strokes
    painted = np.argwhere(strokes.data)
    assert (painted.min(axis=0).tolist(), painted.max(axis=0).tolist()) == ([18, 10], [22, 40])
