"""An image together with all that is needed to compute features on it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from pixelsieve.errors import InputError
from pixelsieve.features.engine.plan import Plan
from pixelsieve.features.graph import PixelSize
from pixelsieve.image.axes import matched
from pixelsieve.image.boxes import Box, Region, Triple, within
from pixelsieve.image.image import has_equal_channels
from pixelsieve.image.inputs import ImageInputs

_LARGEST = 1e6  # in standardised values; their fourth power still fits float32


class Normalisation(NamedTuple):
    """What is subtracted from a channel, and what it is then divided by."""

    offset: float
    scale: float


Normalisations = Mapping[int | str, Normalisation]


@dataclass(frozen=True, eq=False)
class FeatureInput(ImageInputs):
    """An image as a model sees it.

    `channels` is the model's count: 1 also stands for several channels that are equal. `levels`
    has one entry for each time point, or one for all.
    """

    channels: int = 1
    pixel: PixelSize = (1.0, 1.0, 1.0)
    levels: Sequence[Normalisations] = ()

    @classmethod
    def of(cls, inputs: ImageInputs) -> "FeatureInput":
        """An image as it is, with extra images and a mask that are checked to fit it."""
        image, extras, mask = inputs.image, inputs.extras, inputs.mask
        others = {k: matched(v, image, f"The extra image {k!r} has") for k, v in extras.items()}
        region = None if mask is None else matched(mask, image, "The mask has")
        return cls(image, others, region, image.size("C"))

    def read(self, region: Region) -> "LoadedRegion":
        """Read a region into memory. For a numpy array that costs nothing."""
        pixels = self.image.read(*region)
        if len(pixels) != self.channels and not has_equal_channels(pixels):
            raise InputError(
                f"There are {len(pixels)} different channels in {self.image.name}, but the model's "
                "training images are grey. Use images of one kind, or pass one channel."
            )
        arrays: dict[int | str, np.ndarray] = dict(enumerate(pixels[: self.channels]))
        arrays.update({name: extra.read(*region)[0] for name, extra in self.extras.items()})
        mask = None if self.mask is None else self.mask.read(*region)[0]
        levels = self.levels[region.time % len(self.levels)] if self.levels else {}
        return LoadedRegion(arrays, mask, region.box, self.image.volume, levels)

    def read_for(self, plan: Plan, region: Region) -> "LoadedRegion":
        """Read all that a plan's results in a region depend on."""
        return self.read(Region(region.time, plan.input_box(region.box, self.image.volume)))

    def missing(self, region: Region) -> np.ndarray | None:
        """Where a region is masked out or not finite, or None if that is nowhere."""
        images = (self.image, *self.extras.values())
        if self.mask is None and all(np.dtype(image.data.dtype).kind != "f" for image in images):
            return None
        return self.read(region).missing(region.box)


@dataclass(frozen=True, eq=False)
class LoadedRegion:
    """A box of a scene in memory: the `Pixels` of a feature plan."""

    arrays: Mapping[int | str, np.ndarray]
    mask: np.ndarray | None
    box: Box
    volume: Triple
    levels: Normalisations = field(default_factory=dict)
    is_clean: bool = False  # known to hold only finite values of ordinary size

    def fill(self, key: int | str, raw: bool, box: Box, out: np.ndarray) -> None:
        """Standardise a box. The offset goes first, in a type that loses nothing by it."""
        values = self.arrays[key][within(box, self.box)]
        offset, scale = (
            Normalisation(0.0, 1.0) if raw else self.levels.get(key, Normalisation(0.0, 1.0))
        )
        with np.errstate(all="ignore"):
            exact = np.can_cast(values.dtype, np.float32) and float(np.float32(offset)) == offset
            if exact or not offset:
                np.copyto(out, values, casting="unsafe")
                if offset:
                    out -= offset
            else:
                np.subtract(values, offset, out=out, dtype=np.float64, casting="unsafe")
            if scale != 1:
                out *= 1 / scale
        limit = np.finfo(np.float32).max if raw or not self.levels else _LARGEST
        may_overflow = values.dtype.itemsize > 2 or values.dtype.kind == "f"
        if may_overflow and not self.is_clean and not -limit <= out.min() <= out.max() <= limit:
            np.clip(out, -limit, limit, out=out)
            out[~np.isfinite(values)] = 0

    def missing(self, box: Box) -> np.ndarray | None:
        """Where a box is masked out or not finite, or None if that is nowhere."""
        cut = within(box, self.box)
        gaps = [~np.isfinite(a[cut]) for a in self.arrays.values() if a.dtype.kind == "f"]
        if self.mask is not None:
            gaps.append(self.mask[cut] == 0)
        gaps = [gap for gap in gaps if gap.any()]
        return np.logical_or.reduce(gaps) if gaps else None
