"""Reading an image for the filters: its channels, standardised, with 0 where there is no data.

A key names one array that filters can read: a channel by its index, or an extra image by its name.
A pixel has no data if it is not finite, if its file declares so, or if it holds a fill value: a
number that stands for "not measured".
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from pixelsieve._compiled.jit import Kernel, kernel
from pixelsieve._compiled.simd import pointer
from pixelsieve.errors import InputError
from pixelsieve.features.engine.plan import Plan
from pixelsieve.features.graph import PixelSize
from pixelsieve.image.axes import matched
from pixelsieve.image.boxes import Box, Region, Span, Triple, within
from pixelsieve.image.fill_values import FillValues
from pixelsieve.image.image import Image, has_equal_channels
from pixelsieve.image.inputs import ImageInputs

_LARGEST = 1e6  # standardised values are clipped to this, so that their fourth power fits float32
_FITS_FLOAT32 = 1e38


class Normalisation(NamedTuple):
    """The offset and scale that standardise a channel: ``(value - offset) / scale``."""

    offset: float
    scale: float


Normalisations = Mapping[int | str, Normalisation]
Exposures = Mapping[tuple[int, int], Normalisations]
"""By time point and plane: the offset and scale that give each channel the training exposure."""

_AS_IT_IS = Normalisation(0.0, 1.0)


@dataclass(frozen=True, eq=False)
class FeatureInput(ImageInputs):
    """An image with its mask and extra images, and how a model reads and standardises them.

    Parameters
    ----------
    channels
        The model's number of channels. 1 also stands for several channels that are equal.
    pixel
        The pixel's size along Z, Y and X, in the unit of the features' scales.
    levels
        The normalisation of each channel and extra image: for each time point, or once for all.
    fills
        The fill values of each channel and extra image: for each time point, or once for all.
    picked
        The image's channel for each of the model's, or None if channels go by position.
    exposures
        The corrections of planes with another exposure than in training. They come before `levels`.
    """

    channels: int = 1
    pixel: PixelSize = (1.0, 1.0, 1.0)
    levels: Sequence[Normalisations] = ()
    fills: Sequence[Mapping[int | str, FillValues]] = ()
    picked: Mapping[int, int] | None = None
    exposures: Exposures = field(default_factory=dict)

    @classmethod
    def of(cls, inputs: ImageInputs) -> "FeatureInput":
        """Wrap an image without standardising it. Raise if its extras or mask do not fit it."""
        image = inputs.image
        extras = {
            name: matched(extra, image, f"The extra image {name!r} has", pad=False)
            for name, extra in inputs.extras.items()
        }
        mask = inputs.mask
        if mask is not None:
            mask = matched(mask, image, "The mask has", repeat=True)
        return cls(image, extras, mask, inputs.region_names, image.size("C"))

    def read(self, region: Region) -> "LoadedRegion":
        """Read a region of the image, of its extra input images and of its mask, without a copy."""
        pixels = self.image.read(*region)
        if self.picked is None and len(pixels) != self.channels and not has_equal_channels(pixels):
            raise InputError(
                f"There are {len(pixels)} different channels in {self.image.name}, but the model's "
                "training images are grey. Use images of one kind, or pass one channel."
            )
        picked = self.picked or {key: key for key in range(self.channels)}
        arrays: dict[int | str, np.ndarray] = {key: pixels[i] for key, i in picked.items()}
        declared: dict[int | str, np.ndarray] = {}
        if self.image.no_data is not None:
            declared = dict.fromkeys(arrays, self.image.no_data.where(region, pixels))
        for name, extra in self.extras.items():
            arrays[name] = extra.read(*region)[0]
            if extra.no_data is not None:
                declared[name] = extra.no_data.where(region, arrays[name][None])
        mask = None if self.mask is None else read_mask(self.mask, region)
        fills = self.fills[region.time % len(self.fills)] if self.fills else {}
        levels = self.levels[region.time % len(self.levels)] if self.levels else {}
        exposures = {}
        if self.exposures:
            for z in range(*region.box[0]):
                if correction := self.exposures.get((region.time, z)):
                    exposures[z] = correction
        return LoadedRegion(
            arrays, mask, region.box, self.image.volume, levels, declared, fills, exposures
        )

    def read_for(self, plan: Plan, region: Region) -> "LoadedRegion":
        """Read a region of the image, with the margin that the filters of `plan` need."""
        return self.read(Region(region.time, plan.input_box(region.box, self.image.volume)))

    @property
    def may_have_gaps(self) -> bool:
        """Whether some pixels could be masked or without data. No pixel is read to tell."""
        kinds = "if" if self.fills else "f"  # floats can be NaN; signed types can have fill values
        may_lack_data = any(
            image.no_data or np.dtype(image.data.dtype).kind in kinds
            for image in (self.image, *self.extras.values())
        )
        return self.mask is not None or may_lack_data

    def missing(self, region: Region) -> np.ndarray | None:
        """Return a ZYX array that is True outside the mask and where a region has no data.

        Return None if there is no such pixel.
        """
        return self.read(region).missing(region.box) if self.may_have_gaps else None


def _normalise(values: np.ndarray, offset: float, scale: float, out: np.ndarray) -> None:
    """Write ``(values - offset) / scale`` to the float32 array `out`.

    The offset is subtracted in float64 wherever float32 would lose digits.
    """
    if values.dtype in NORMALISERS and values.flags.aligned:
        NORMALISERS[values.dtype](values, offset, 1 / scale, out)
        return
    with np.errstate(all="ignore"):
        is_exact = np.can_cast(values.dtype, np.float32) and float(np.float32(offset)) == offset
        if is_exact or not offset:
            np.copyto(out, values, casting="unsafe")
            if offset:
                out -= offset
        else:
            np.subtract(values, offset, out=out, dtype=np.float64, casting="unsafe")
        if scale != 1:
            out *= 1 / scale


def _normaliser(dtype: str) -> Kernel:
    """Make the kernel that writes ``(values - offset) * factor``, for ZYX values of one type."""

    @kernel(f"void(Array({dtype}, 3, 'A', readonly=True), f8, f4, f4[:, :, :])")
    def normalise(values: np.ndarray, offset: float, factor: float, out: np.ndarray) -> None:
        step = values.strides[2] // values.itemsize
        for z in range(out.shape[0]):
            for y in range(out.shape[1]):
                source = pointer(values, (z, y, 0))
                row = pointer(out, (z, y, 0))
                for x in range(out.shape[2] if step == 1 else 0):  # a loop that LLVM vectorises
                    row[x] = np.float32(source[x] - offset) * factor
                for x in range(0 if step == 1 else out.shape[2]):
                    row[x] = np.float32(source[x * step] - offset) * factor

    return normalise


NORMALISERS = {np.dtype(name): _normaliser(name) for name in ("uint8", "uint16")}


def read_mask(mask: Image, region: Region) -> np.ndarray:
    """Read a region of a mask as a ZYX array: 0 outside the mask, and where it has no data."""
    values = mask.read(*region)
    if mask.no_data is None:
        return values[0]
    return (values[0] != 0) & ~mask.no_data.where(region, values)


@dataclass(frozen=True, eq=False)
class LoadedRegion:
    """A box of an image, its extra images and its mask, read into memory for the filters.

    `arrays` holds the raw ZYX values of each channel and extra image. `volume` is the ZYX shape of
    the whole image.
    """

    arrays: Mapping[int | str, np.ndarray]
    mask: np.ndarray | None
    box: Box
    volume: Triple
    levels: Normalisations = field(default_factory=dict)
    declared: Mapping[int | str, np.ndarray] = field(default_factory=dict)  # from `Image.no_data`
    fills: Mapping[int | str, FillValues] = field(default_factory=dict)
    exposures: Mapping[int, Normalisations] = field(default_factory=dict)  # by plane

    def fill(self, key: int | str, raw: bool, box: Box, out: np.ndarray) -> None:
        """Write a box of a channel or extra image to `out`, with 0 where there is no data.

        The values are corrected for exposure, and are standardised unless `raw`.
        """
        usual = _AS_IT_IS if raw else self.levels.get(key, _AS_IT_IS)
        if not self.exposures:
            self._fill(key, raw, usual, box, out)
            return
        for number, z in enumerate(range(*box[0])):
            offset, gain = self.exposures.get(z, {}).get(key, _AS_IT_IS)
            corrected = Normalisation(offset + gain * usual.offset, gain * usual.scale)
            self._fill(key, raw, corrected, (Span(z, z + 1), *box[1:]), out[number : number + 1])

    def _fill(
        self, key: int | str, raw: bool, normalisation: Normalisation, box: Box, out: np.ndarray
    ) -> None:
        values = self.arrays[key][within(box, self.box)]
        offset, scale = normalisation
        _normalise(values, offset, scale, out)
        if self._is_ordinary(key, box, normalisation):
            return
        limit = np.finfo(np.float32).max if raw or not self.levels else _LARGEST
        may_overflow = values.dtype.itemsize > 2 or values.dtype.kind == "f"
        if may_overflow and not -limit <= out.min() <= out.max() <= limit:
            np.clip(out, -limit, limit, out=out)
            out[~np.isfinite(values)] = 0
        for no_data in self._marked(key, box):
            out[no_data] = 0

    def _is_ordinary(self, key: int | str, box: Box, normalisation: Normalisation) -> bool:
        """Tell from a channel's range in a box that it has no missing values, and none to clip.

        False means that each pixel has to be checked.
        """
        values = self.arrays[key][within(box, self.box)]
        if key not in self.fills or key in self.declared or values.dtype.kind not in "if":
            return False
        low = float(values.min())
        high = float(values.max())
        offset, scale = normalisation
        needs_no_clipping = max(high - offset, offset - low) < _LARGEST / 2 * scale
        fits_float32 = max(high, -low) < _FITS_FLOAT32
        return needs_no_clipping and fits_float32 and self.fills[key].spares(low, high)

    def _marked(self, key: int | str, box: Box) -> list[np.ndarray]:
        """List up to two boolean ZYX masks of a channel's pixels without data, in a box.

        One marks what the file declares as no data, and one the values that stand for "not
        measured".
        """
        cut = within(box, self.box)
        masks = [self.declared[key][cut]] if key in self.declared else []
        if key in self.fills:
            is_fill = self.fills[key].where(self.arrays[key][cut])
            if is_fill is not None:
                masks.append(is_fill)
        return masks

    def missing(self, box: Box) -> np.ndarray | None:
        """Return a ZYX array that is True outside the mask and where a box has no data.

        Return None if there is no such pixel.
        """
        cut = within(box, self.box)
        masks = []
        for key, array in self.arrays.items():
            if self._is_ordinary(key, box, self.levels.get(key, _AS_IT_IS)):
                continue
            if array.dtype.kind == "f":
                masks.append(~np.isfinite(array[cut]))
            masks += self._marked(key, box)
        if self.mask is not None:
            masks.append(self.mask[cut] == 0)
        masks = [mask for mask in masks if mask.any()]
        return np.logical_or.reduce(masks) if masks else None
