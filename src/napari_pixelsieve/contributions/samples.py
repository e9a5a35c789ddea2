"""The samples under File > Open Sample, as layers."""

from functools import partial

from napari_pixelsieve.layers.basics import KEY
from napari_pixelsieve.layers.derived import colormap
from napari_pixelsieve.layers.files import LayerData, image_layers
from pixelsieve.colours import default_colours
from pixelsieve.sample_data import SAMPLES

_IMAGE_OPTIONS = ("rgb", "blending")
"""The options of an Image layer that the Labels layer of its strokes must not get."""


def _layers(key: str, strokes: bool = True) -> list[LayerData]:
    """Return layer data tuples for a sample image and, with `strokes`, its ready-made strokes."""
    sample = SAMPLES[key]()
    channels = image_layers(sample.image, sample.image.name)
    _, image_options, _ = channels[0]
    options = {name: value for name, value in image_options.items() if name not in _IMAGE_OPTIONS}
    options |= {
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
