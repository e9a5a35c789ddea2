"""An image together with its mask and its extra images."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from pixelsieve.image.image import Image


@dataclass(frozen=True, eq=False)
class ImageInputs:
    """An image with its optional mask and extra feature images. `Segmenter` takes it as an image.

    Parameters
    ----------
    image
        The pixels.
    extras
        Other images of the same shape, by name, which the classifier may use as features.
    mask
        The pixels to segment: wherever it is not 0.
    region_names
        For some of the mask's values, the name of that region.
    """

    image: Image
    extras: Mapping[str, Image] = field(default_factory=dict)
    mask: Image | None = None
    region_names: Mapping[int, str] = field(default_factory=dict)

    def each_replaced(self, change: Callable[[Image], Image]) -> Self:
        """Return a copy with `change` applied to the image, each extra image and the mask.

        Parameters
        ----------
        change
            Takes an image, and returns the image to use in its place.

        Returns
        -------
        ImageInputs
        """
        image = change(self.image)
        extras = {name: change(extra) for name, extra in self.extras.items()}
        mask = None if self.mask is None else change(self.mask)
        return replace(self, image=image, extras=extras, mask=mask)
