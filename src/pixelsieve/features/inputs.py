"""An image together with all that is needed to compute features on it."""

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

_LARGEST = 1e6  # in standardised values; their fourth power still fits float32


class Normalisation(NamedTuple):
    """What is subtracted from a channel, and what it is then divided by."""

    offset: float
    scale: float


Normalisations = Mapping[int | str, Normalisation]
Exposures = Mapping[tuple[int, int], Normalisations]
"""For some time points and planes, what turns each channel's values into those of training."""

_AS_IT_IS = Normalisation(0.0, 1.0)


@dataclass(frozen=True, eq=False)
class FeatureInput(ImageInputs):
    """An image as a model sees it.

    Parameters
    ----------
    channels
        The model's number of channels. 1 also stands for several channels that are equal.
    pixel
        The pixel's size along Z, Y and X, in the unit of the features' scales.
    levels
        The normalisation of each channel and extra image: for each time point, or once for all.
    fills
        Their fill values, likewise.
    picked
        The image's channel for each of the model's, or None if channels go by position.
    exposures
        What is undone before `levels` apply, in the planes that have another exposure.
    """

    channels: int = 1
    pixel: PixelSize = (1.0, 1.0, 1.0)
    levels: Sequence[Normalisations] = ()
    fills: Sequence[Mapping[int | str, FillValues]] = ()
    picked: Mapping[int, int] | None = None
    exposures: Exposures = field(default_factory=dict)

    @classmethod
    def of(cls, inputs: ImageInputs) -> "FeatureInput":
        """An image as it is, with extra images and a mask that are checked to fit it."""
        image, extras, mask = inputs.image, inputs.extras, inputs.mask
        others = {
            k: matched(v, image, f"The extra image {k!r} has", pad=False) for k, v in extras.items()
        }
        region = None if mask is None else matched(mask, image, "The mask has", repeat=True)
        return cls(image, others, region, inputs.region_names, image.size("C"))

    def read(self, region: Region) -> "LoadedRegion":
        """Read a region into memory. For a numpy array that costs nothing."""
        pixels = self.image.read(*region)
        if self.picked is None and len(pixels) != self.channels and not has_equal_channels(pixels):
            raise InputError(
                f"There are {len(pixels)} different channels in {self.image.name}, but the model's "
                "training images are grey. Use images of one kind, or pass one channel."
            )
        picked = self.picked or {key: key for key in range(self.channels)}
        arrays: dict[int | str, np.ndarray] = {key: pixels[own] for key, own in picked.items()}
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
        planes = range(*region.box[0]) if self.exposures else ()
        exposures = {z: own for z in planes if (own := self.exposures.get((region.time, z)))}
        return LoadedRegion(
            arrays, mask, region.box, self.image.volume, levels, False, declared, fills, exposures
        )

    def read_for(self, plan: Plan, region: Region) -> "LoadedRegion":
        """Read all that a plan's results in a region depend on."""
        return self.read(Region(region.time, plan.input_box(region.box, self.image.volume)))

    def missing(self, region: Region) -> np.ndarray | None:
        """Where a region is masked out or holds no data, or None if that is nowhere."""
        kinds = "if" if self.fills else "f"
        images = (self.image, *self.extras.values())
        if self.mask is None and not any(
            image.no_data or np.dtype(image.data.dtype).kind in kinds for image in images
        ):
            return None
        return self.read(region).missing(region.box)


def _normalise(values: np.ndarray, offset: float, scale: float, out: np.ndarray) -> None:
    """The offset is subtracted first, in a type that loses nothing by it."""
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
    @kernel(f"void(Array({dtype}, 3, 'A', readonly=True), f8, f4, f4[:, :, :])")
    def normalise(values: np.ndarray, offset: float, factor: float, out: np.ndarray) -> None:
        step = values.strides[2] // values.itemsize
        for z in range(out.shape[0]):
            for y in range(out.shape[1]):
                own, row = pointer(values, (z, y, 0)), pointer(out, (z, y, 0))
                for x in range(out.shape[2] if step == 1 else 0):  # a loop that LLVM vectorises
                    row[x] = np.float32(own[x] - offset) * factor
                for x in range(0 if step == 1 else out.shape[2]):
                    row[x] = np.float32(own[x * step] - offset) * factor

    return normalise


NORMALISERS = {np.dtype(name): _normaliser(name) for name in ("uint8", "uint16")}


def read_mask(mask: Image, region: Region) -> np.ndarray:
    """A region of a mask, as a ZYX array that is 0 outside it and where it holds no data."""
    values = mask.read(*region)
    if mask.no_data is None:
        return values[0]
    return (values[0] != 0) & ~mask.no_data.where(region, values)


@dataclass(frozen=True, eq=False)
class LoadedRegion:
    """A box of a `FeatureInput` in memory: the `Pixels` of a feature plan."""

    arrays: Mapping[int | str, np.ndarray]
    mask: np.ndarray | None
    box: Box
    volume: Triple
    levels: Normalisations = field(default_factory=dict)
    is_clean: bool = False  # known to hold only finite values of ordinary size
    declared: Mapping[int | str, np.ndarray] = field(default_factory=dict)  # from `Image.no_data`
    fills: Mapping[int | str, FillValues] = field(default_factory=dict)
    exposures: Mapping[int, Normalisations] = field(default_factory=dict)  # by plane

    def fill(self, key: int | str, raw: bool, box: Box, out: np.ndarray) -> None:
        """Write a normalised box to `out`, with 0 where there is no data."""
        level = _AS_IT_IS if raw else self.levels.get(key, _AS_IT_IS)
        if not self.exposures:
            self._fill(key, raw, level, box, out)
            return
        for number, z in enumerate(range(*box[0])):
            offset, gain = self.exposures.get(z, {}).get(key, _AS_IT_IS)
            own = Normalisation(offset + gain * level.offset, gain * level.scale)
            self._fill(key, raw, own, (Span(z, z + 1), *box[1:]), out[number : number + 1])

    def _fill(
        self, key: int | str, raw: bool, level: Normalisation, box: Box, out: np.ndarray
    ) -> None:
        values, (offset, scale) = self.arrays[key][within(box, self.box)], level
        _normalise(values, offset, scale, out)
        if self._is_ordinary(key, box, level):
            return
        limit = np.finfo(np.float32).max if raw or not self.levels else _LARGEST
        may_overflow = values.dtype.itemsize > 2 or values.dtype.kind == "f"
        if may_overflow and not self.is_clean and not -limit <= out.min() <= out.max() <= limit:
            np.clip(out, -limit, limit, out=out)
            out[~np.isfinite(values)] = 0
        for gap in self._marked(key, box):
            out[gap] = 0

    def _is_ordinary(self, key: int | str, box: Box, level: Normalisation) -> bool:
        """Whether an array's least and greatest value rule out no-data and overflow in a box."""
        values = self.arrays[key][within(box, self.box)]
        if key not in self.fills or key in self.declared or values.dtype.kind not in "if":
            return False
        low, high = float(values.min()), float(values.max())
        offset, scale = level
        fits = max(high - offset, offset - low) < _LARGEST / 2 * scale and max(high, -low) < 1e38
        return fits and self.fills[key].spares(low, high)

    def _marked(self, key: int | str, box: Box) -> list[np.ndarray]:
        """Where one array holds declared no-data, and where it holds fill values."""
        cut = within(box, self.box)
        gaps = [self.declared[key][cut]] if key in self.declared else []
        if key in self.fills and (fill := self.fills[key].where(self.arrays[key][cut])) is not None:
            gaps.append(fill)
        return gaps

    def missing(self, box: Box) -> np.ndarray | None:
        """Where a box is masked out or holds no data, or None if that is nowhere."""
        cut = within(box, self.box)
        doubtful = {
            key: a
            for key, a in self.arrays.items()
            if not self._is_ordinary(key, box, self.levels.get(key, _AS_IT_IS))
        }
        gaps = [~np.isfinite(a[cut]) for a in doubtful.values() if a.dtype.kind == "f"]
        gaps += [gap for key in doubtful for gap in self._marked(key, box)]
        if self.mask is not None:
            gaps.append(self.mask[cut] == 0)
        gaps = [gap for gap in gaps if gap.any()]
        return np.logical_or.reduce(gaps) if gaps else None
