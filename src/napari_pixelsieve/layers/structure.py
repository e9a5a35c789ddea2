"""The layers of a class's structure: its local thickness, and its surface."""

import numpy as np
from napari.layers import Image as ImageLayer
from napari.layers import Surface
from napari.utils.colormaps import AVAILABLE_COLORMAPS, Colormap

from napari_pixelsieve.layers import derived, viewport
from napari_pixelsieve.layers.adapter import LayerImage
from pixelsieve.image import Image, Region, whole
from pixelsieve.structure import Mesh


def new_thickness(parent: LayerImage, thickness: Image, time: int, name: str) -> ImageLayer:
    """Make a layer of one time point's local thickness, with a colour bar. 0 is transparent."""
    box = whole(thickness.volume)
    values = thickness.read(0, box)[0]
    colours = AVAILABLE_COLORMAPS["viridis"].colors
    layer = derived.new_image(
        parent,
        "thickness",
        viewport.patch_of(values, Region(time, box), parent),
        name=name,
        colormap=Colormap(colours, name="thickness", low_color="transparent"),
        contrast_limits=(0, float(values.max())),
    )
    layer.colorbar.visible = True
    return layer


def new_surface(parent: LayerImage, mesh: Mesh, time: int, colour: str, name: str) -> Surface:
    """Make a smoothly shaded Surface layer in one colour from one time point's mesh."""
    places = {"T": time, "C": 0} | dict(zip("ZYX", mesh.vertices.T, strict=True))
    vertices = np.column_stack(np.broadcast_arrays(*(places[axis] for axis in parent.axes)))
    return derived.new_surface(
        parent,
        vertices.astype(np.float32),
        mesh.faces,
        name=name,
        colormap=Colormap([colour, colour], name=colour),
        shading="smooth",
        blending="opaque",
    )
