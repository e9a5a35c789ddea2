"""An image with what goes with it: the one form in which it travels from a layer or a file."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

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
    region_names
        For some of the mask's values, the name of that region.
    """

    image: Image
    extras: Mapping[str, Image] = field(default_factory=dict)
    mask: Image | None = None
    region_names: Mapping[int, str] = field(default_factory=dict)

    def each_replaced(self, change: Callable[[Image], Image]) -> Self:
        """Apply a function to the image, each extra image and the mask, in that order.

        Parameters
        ----------
        change
            Gives the image that takes the place of one.

        Returns
        -------
        ImageInputs
        """
        image, extras = change(self.image), {k: change(v) for k, v in self.extras.items()}
        return replace(self, image=image, extras=extras, mask=self.mask and change(self.mask))
