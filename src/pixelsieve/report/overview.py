"""One picture of a 2D image's strokes and of its segmentation."""

import numpy as np
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from pixelsieve.segmenter import Segmenter


def overview(
    model: Segmenter, picture: np.ndarray, strokes: np.ndarray, labels: np.ndarray
) -> Figure:
    """The strokes and the labels side by side, each over a grey or RGB picture."""
    figure = Figure((10, 5.8), layout="constrained")
    panels = (("Painted strokes", strokes, 1.0), ("Segmentation", labels, 0.5))
    for axes, (title, ids, opacity) in zip(figure.subplots(1, 2), panels, strict=True):
        overlay = np.zeros((*ids.shape, 4))
        for label, colour in model.class_colours_.items():
            overlay[ids == label] = to_rgba(colour, opacity)
        axes.imshow(picture, cmap="gray")
        axes.imshow(overlay)
        axes.set(title=title, xticks=[], yticks=[])
    names, colours = model.class_names_, model.class_colours_
    patches = [Patch(color=colours[label], label=names[label]) for label in names]
    figure.legend(handles=patches, loc="outside lower center", ncols=len(patches), frameon=False)
    return figure
