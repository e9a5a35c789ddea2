"""The sample data, as layers."""

from functools import partial

from napari_pixelsieve.layers.basics import KEY
from napari_pixelsieve.layers.derived import colormap
from napari_pixelsieve.layers.files import LayerData, image_layers
from pixelsieve.colours import default_colours
from pixelsieve.sample_data import SAMPLES

_LOOK = ("rgb", "blending")
"""The options of an image's layer that do not suit its strokes."""


def _layers(key: str, strokes: bool = True) -> list[LayerData]:
    sample = SAMPLES[key]()
    channels = image_layers(sample.image, sample.image.name)
    options = {name: value for name, value in channels[0][1].items() if name not in _LOOK} | {
        "name": f"{key} strokes",
        "opacity": 1,
        "colormap": colormap(default_colours(range(1, 256))),
        "metadata": {KEY: {"role": "strokes", "classes": sample.class_names}},
    }
    return [*channels, (sample.strokes, options, "labels")] if strokes else channels


textures = partial(_layers, "textures")
tissue = partial(_layers, "tissue")
phantom = partial(_layers, "phantom")
nuclei = partial(_layers, "nuclei")
foci = partial(_layers, "foci")
rock = partial(_layers, "rock")
core = partial(_layers, "core")
