"""An image with what goes with it: the one form in which it travels from a layer or a file."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from pixelsieve.image.image import Image


@dataclass(frozen=True, eq=False)
class ImageInputs:
    """An image, its extra images and its mask. `Segmenter` takes one in place of an image.

    Parameters
    ----------
    image
        The pixels.
    extras
        Other images of the same shape that are candidate features, by name.
    mask
        Where to work: wherever it is not 0.
    """

    image: Image
    extras: Mapping[str, Image] = field(default_factory=dict)
    mask: Image | None = None
