"""What `fit` freezes about intensities and pixel sizes, and how later images are held to it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pixelsieve.dataset.normalisation import Survey, frame_sample, normalisation_of
from pixelsieve.errors import InputError
from pixelsieve.features.graph import PixelSize
from pixelsieve.features.inputs import FeatureInput, Normalisation, Normalisations
from pixelsieve.image.axes import Spacing, as_array, as_image, axes_from_model
from pixelsieve.image.image import MICROMETRES, Image, has_equal_channels

MAX_CHANNELS = 128
MAX_RESCALING = 8.0


@dataclass(frozen=True)
class Calibration:
    """The training images' axes, pixel size and intensities.

    Parameters
    ----------
    axes, spacing, units, dtype
        Those of the first training image.
    pixel
        Its pixel along Z, Y and X, in the unit of the features' scales.
    unit_size
        That unit, in `units`, or None if the spacing was unknown.
    levels, extra_levels
        How each channel and each extra image is standardised.
    value_range
        The least and the greatest value around the strokes.
    match_intensity
        Whether each image is standardised by its own intensities in place of `levels`.
    """

    axes: str
    spacing: Spacing
    units: str | None
    dtype: str
    pixel: PixelSize
    unit_size: float | None
    levels: tuple[Normalisation, ...]
    extra_levels: dict[str, Normalisation]
    value_range: tuple[float, float]
    match_intensity: bool
    is_volume: bool

    @property
    def channels(self) -> int:
        """How many channels the model reads."""
        return len(self.levels)

    def image(self, data: Any, axes: str | None = None, spacing: Spacing = None) -> Image:
        """Wrap what a user passes. A bare array takes the model's axes."""
        if axes is None and not isinstance(data, Image):
            axes = axes_from_model(tuple(as_array(data).shape), self.axes, self.channels == 1)
        return as_image(data, axes, spacing)

    def applied_to(self, scene: FeatureInput) -> FeatureInput:
        """Check that an image suits the model, and give it the model's levels and scales."""
        image = scene.image
        if self.channels not in (1, image.size("C")):
            raise InputError(
                f"The model needs {self.channels} channels, but {image.name} has "
                f"{image.size('C')}. Check its axes ({image.axes}), or train on such an image."
            )
        levels: list[Normalisations] = [self._keyed(self.levels)]
        if self.match_intensity:
            own = (
                map(normalisation_of, frame_sample(image, time)) for time in range(image.size("T"))
            )
            levels = [self._keyed(frame) for frame in own]
        return replace(scene, channels=self.channels, pixel=self._pixel_of(image), levels=levels)

    def _keyed(self, channels: Iterable[Normalisation]) -> Normalisations:
        pairs: list[tuple[int | str, Normalisation]] = [
            *enumerate(channels),
            *self.extra_levels.items(),
        ]
        return dict(pairs)

    def _pixel_of(self, image: Image) -> PixelSize:
        if self.unit_size is None or image.spacing is None:
            return self.pixel
        factor = self._unit_factor(image)
        z, y, x = (
            _rounded(size * factor / self.unit_size) if size else None
            for size in map(image.pixel_size, "ZYX")
        )
        y, x = y or 1.0, x or 1.0
        z = (z or self.pixel[0] * x / self.pixel[2]) if self.is_volume else self.pixel[0]
        ratios = [now / then for now, then in zip((z, y, x), self.pixel, strict=True)]
        if max(*ratios, 1 / min(ratios)) > MAX_RESCALING:
            raise InputError(
                f"The pixel size of {image.name} ({image.spacing} {image.units or ''}) is too far "
                f"from the model's ({self.spacing} {self.units or ''}) for its filters. "
                "Correct the spacing, or train on an image of this pixel size."
            )
        return z, y, x

    def _unit_factor(self, image: Image) -> float:
        """From an image's unit to the model's. Without one, (4, 1, 1) is only a voxel's shape."""
        if image.units and self.units:
            return MICROMETRES[image.units] / MICROMETRES[self.units]
        bare = self.spacing if image.units else image.spacing if self.units else None
        if bare and len(bare) == 3 and bare.count(1) == 2:
            return (self.unit_size or 1) / _unit_size(image)
        return 1

    def check_intensities(self, image: Image, owner: str = "the model") -> None:
        """Refuse an image of another type whose values are on another scale, too."""
        dtype = np.dtype(image.data.dtype)
        trained = np.dtype(self.dtype)
        if self.match_intensity or dtype.name == self.dtype or dtype.kind == trained.kind == "f":
            return
        values = frame_sample(image, image.size("T") // 2)
        values = values[np.isfinite(values)]
        if not values.size or values.min() == values.max():
            return
        (low, high), top = self.value_range, float(np.quantile(values, 0.99, method="lower"))
        ceiling = np.iinfo(dtype).max if dtype.kind in "iu" else 1.0
        possible = np.iinfo(trained).max if trained.kind in "iu" and trained.itemsize <= 2 else high
        stretched = top > max(high + 4 * (high - low), possible if dtype.kind == "f" else high)
        squeezed = values.max() <= ceiling and high > 2 * ceiling
        rounded = dtype.kind == "f" and np.array_equal(values, np.rint(values))
        if stretched or (squeezed and not rounded):
            raise InputError(
                f"The values of {image.name} ({dtype.name}, {values.min():g} to {values.max():g}) "
                f"are on another scale than those of {owner} ({self.dtype}, {low:g} to {high:g}). "
                "Convert the image, or train with intensity matching (match_intensity=True, "
                "--match-intensity)."
            )


def calibrate(
    scenes: Sequence[FeatureInput], samples: Survey, match_intensity: bool
) -> Calibration:
    """Fix the levels and the pixel size, given a survey of the training scenes."""
    first = scenes[0].image
    own = [samples[channel] for channel in range(scenes[0].channels)]
    if has_equal_channels(np.array(own)) and all(map(_may_be_grey, scenes)):
        own = own[:1]
    everything = np.concatenate(own)
    unit = _unit_size(first) or None
    is_volume = all(scene.image.size("Z") > 1 for scene in scenes)
    z, y, x = (
        _rounded(size / unit) if size and unit else 1.0 for size in map(first.pixel_size, "ZYX")
    )
    return Calibration(
        axes=first.axes,
        spacing=first.spacing,
        units=first.units,
        dtype=np.dtype(first.data.dtype).name,
        pixel=(z if is_volume else 1.0, y, x),
        unit_size=unit,
        levels=tuple(map(normalisation_of, own)),
        extra_levels={name: normalisation_of(samples[name]) for name in scenes[0].extras},
        value_range=(float(everything.min()), float(everything.max()))
        if everything.size
        else (0, 0),
        match_intensity=match_intensity,
        is_volume=is_volume,
    )


def _unit_size(image: Image) -> float:
    """The longer of a pixel's sides in the plane, or 0 if that is unknown."""
    return max(image.pixel_size("Y") or 0, image.pixel_size("X") or 0)


def _may_be_grey(scene: FeatureInput) -> bool:
    """An image in memory is looked at whole: a coloured scale bar far from the strokes counts."""
    data, axes = scene.image.data, scene.image.axes
    is_known = isinstance(data, np.ndarray) and "C" in axes
    return not is_known or has_equal_channels(data, axes.index("C"))


def _rounded(ratio: float) -> float:
    """Four digits, so that a file's rounding of its spacing changes no filter."""
    return float(f"{ratio:.4g}")
