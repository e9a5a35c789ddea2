"""What a model keeps about its training images' intensities and pixel size.

Later images are checked against these values, and are brought to the same scales. A *fill value* is
a value such as -9999 that stands for "no data".
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pixelsieve.dataset.normalisation import IntensitySample, frame_sample, normalisation_of
from pixelsieve.errors import InputError
from pixelsieve.exposure.levelling import Background
from pixelsieve.exposure.reference import Reference
from pixelsieve.features.graph import PixelSize
from pixelsieve.features.inputs import FeatureInput, Normalisation
from pixelsieve.image.axes import Spacing, as_array, as_image, axes_from_model
from pixelsieve.image.channels import match_channels
from pixelsieve.image.fill_values import FillValues
from pixelsieve.image.image import MICROMETRES, Image, has_equal_channels

MAX_CHANNELS = 128
MAX_RESCALING = 8.0  # an image's pixels may be so many times larger or smaller than the model's

# An image is on another scale if this quantile lies so many training ranges above that range.
_TOP_QUANTILE = 0.99
_RANGES_ABOVE = 4


@dataclass(frozen=True)
class Calibration:
    """What a model keeps of its training images' axes, pixel size and intensities.

    Later images are checked against these values, and are brought to the same scales.

    Parameters
    ----------
    axes, spacing, units, dtype
        The axes, the pixel size, its unit and the data type of the first training image.
    pixel
        The pixel size along Z, Y and X, in the unit of the features' scales. That unit is the
        longer side, in the plane, of the first training image's pixels.
    unit_size
        The length of that unit in `units`, or None if the spacing was unknown.
    levels, extra_levels
        The offset and the scale that standardise each channel and each extra image.
    value_range
        The least and the greatest value around the strokes.
    match_intensity
        Whether each image is standardised by its own intensities in place of `levels`.
    is_volume
        Whether all training images have several planes.
    channel_names
        The channels' names, by which those of later images are found. None matches by position.
    fills, extra_fills
        Which values of each channel and extra image stand for "no data". Empty if none do.
    backgrounds
        With `match_intensity`, each channel's background, to which a frame without objects is
        matched. Without them, every frame is stretched, and masked pixels count.
    reference
        Statistics of the painted planes, with which later images are compared. None if they were
        too small, and in files of version 1.
    undoes_exposure
        Whether an image that does not fit `reference` is given a gain and an offset.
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
    channel_names: tuple[str, ...] | None = None
    fills: tuple[FillValues, ...] = ()
    extra_fills: dict[str, FillValues] = field(default_factory=dict)
    backgrounds: tuple[Background, ...] = ()
    reference: Reference | None = None
    undoes_exposure: bool = False

    def __post_init__(self) -> None:
        for name in ("channel_names", "fills", "backgrounds"):
            if len(getattr(self, name) or self.levels) != self.channels:
                raise ValueError(f"its {name} do not fit its {self.channels} channels")

    @property
    def channels(self) -> int:
        """How many channels the model reads."""
        return len(self.levels)

    def image(self, data: Any, axes: str | None = None, spacing: Spacing = None) -> Image:
        """Make an `Image` of a user's input. An array without `axes` gets the model's axes."""
        if axes is None and not isinstance(data, Image):
            axes = axes_from_model(tuple(as_array(data).shape), self.axes, self.channels == 1)
        return as_image(data, axes, spacing)

    def applied_to(
        self, source: FeatureInput, needed: Collection[int] | None = None
    ) -> FeatureInput:
        """Check an image against the model, and set its channels, pixel size and normalisation.

        An image with named channels must have the model's channels `needed`: by default all.
        """
        image = source.image
        picked = match_channels(self.channel_names, image, needed)
        if picked is None and self.channels not in (1, image.size("C")):
            raise InputError(
                f"The model needs {self.channels} channels, but {image.name} has "
                f"{image.size('C')}. Check its axes ({image.axes}), or train on such an image."
            )
        source = replace(source, channels=self.channels, picked=picked, pixel=self.pixel_of(image))
        if self.match_intensity:
            frames = [self._matched(source, time) for time in range(image.size("T"))]
        else:
            frames = [(dict(enumerate(self.levels)), dict(enumerate(self.fills)))]
        return replace(
            source,
            levels=[_joined(levels, self.extra_levels) for levels, _ in frames],
            fills=[_joined(fills, self.extra_fills) for _, fills in frames] if self.fills else (),
        )

    def _matched(self, source: FeatureInput, time: int) -> tuple[dict[Any, Any], dict[Any, Any]]:
        """Measure each channel's offset, scale and no-data values on one time point."""
        if not self.backgrounds:
            sample = frame_sample(replace(source, mask=None), time)
            return {key: normalisation_of(values) for key, values in sample.items()}, {}
        sample, fills = _without_fill(source, time)
        levels = {
            channel: background.normalisation(sample[channel])
            for channel, background in enumerate(self.backgrounds)
            if channel in sample
        }
        return levels, fills

    def pixel_of(self, image: Image) -> PixelSize:
        """Return an image's ZYX pixel size relative to the model's. Refuse one too far off."""
        if self.unit_size is None or image.spacing is None:
            return self.pixel
        factor = self._unit_factor(image)
        z, y, x = (
            _rounded(size * factor / self.unit_size) if size else None
            for size in map(image.pixel_size, "ZYX")
        )
        y = y or 1.0
        x = x or 1.0
        if not self.is_volume:
            z = self.pixel[0]
        elif not z:  # the voxel is taken to have the same shape as in training
            z = self.pixel[0] * x / self.pixel[2]
        ratios = [now / then for now, then in zip((z, y, x), self.pixel, strict=True)]
        if max(*ratios, 1 / min(ratios)) > MAX_RESCALING:
            raise InputError(
                f"The pixel size of {image.name} ({image.spacing} {image.units or ''}) is too far "
                f"from the model's ({self.spacing} {self.units or ''}) for its filters. "
                "Correct the spacing, or train on an image of this pixel size."
            )
        return z, y, x

    def _unit_factor(self, image: Image) -> float:
        """Return the factor that converts an image's pixel size to the model's unit of length.

        If only one of the two has a unit, a spacing such as (4, 1, 1) of the other gives only the
        voxel's shape. The pixels of both are then taken to be equally wide.
        """
        if image.units and self.units:
            return MICROMETRES[image.units] / MICROMETRES[self.units]
        if not (image.units or self.units):
            return 1
        without_unit = self.spacing if image.units else image.spacing
        if without_unit and len(without_unit) == 3 and without_unit.count(1) == 2:
            return (self.unit_size or 1) / _unit_size(image)
        return 1

    def check_intensities(self, source: FeatureInput, owner: str = "the model") -> None:
        """Refuse an image that differs from the training images in data type and value range.

        An example is a 16-bit image for a model of 8-bit images. `owner` is the message's name for
        the training images.
        """
        image = source.image
        dtype = np.dtype(image.data.dtype)
        trained = np.dtype(self.dtype)
        if self.match_intensity or dtype.name == self.dtype or dtype.kind == trained.kind == "f":
            return
        values = np.concatenate(list(frame_sample(source, image.size("T") // 2).values()))
        values = values[np.isfinite(values)]
        if not values.size or values.min() == values.max():
            return
        if self._is_stretched(values, dtype) or self._is_squeezed(values, dtype):
            low, high = self.value_range
            raise InputError(
                f"The values of {image.name} ({dtype.name}, {values.min():g} to {values.max():g}) "
                f"are on another scale than those of {owner} ({self.dtype}, {low:g} to {high:g}). "
                "Convert the image, or train with intensity matching (match_intensity=True, "
                "--match-intensity)."
            )

    def _is_stretched(self, values: np.ndarray, dtype: np.dtype) -> bool:
        """Tell whether the values of an image of type `dtype` lie far above the training values."""
        low, high = self.value_range
        limit = high + _RANGES_ABOVE * (high - low)
        trained = np.dtype(self.dtype)
        if dtype.kind == "f" and trained.kind in "iu" and trained.itemsize <= 2:
            limit = max(limit, np.iinfo(trained).max)  # it may be a float copy of a bright image
        return float(np.quantile(values, _TOP_QUANTILE, method="lower")) > limit

    def _is_squeezed(self, values: np.ndarray, dtype: np.dtype) -> bool:
        """Tell whether values were scaled down to fit `dtype`, as from 16 bits to 8, or to 0..1."""
        if dtype.kind == "f" and np.array_equal(values, np.rint(values)):
            return False  # whole numbers were only copied to floats
        ceiling = np.iinfo(dtype).max if dtype.kind in "iu" else 1.0
        return bool(values.max() <= ceiling and self.value_range[1] > 2 * ceiling)


def calibrate(
    sources: Sequence[FeatureInput],
    intensities: IntensitySample,
    match_intensity: bool,
    painted: Sequence[tuple[FeatureInput, int]] = (),
) -> Calibration:
    """Build a model's `Calibration` from its training images and a sample of their intensities.

    `painted` holds the images and time points with strokes. Only `match_intensity` needs them.
    """
    first = sources[0].image
    channels = [intensities[channel] for channel in range(sources[0].channels)]
    if has_equal_channels(np.array(channels)) and all(map(_may_be_grey, sources)):
        channels = channels[:1]
    values = np.concatenate(channels)
    names = _channel_names(sources)
    fills = sources[0].fills[0] if sources[0].fills else {}
    unit = _unit_size(first) or None
    is_volume = all(source.image.size("Z") > 1 for source in sources)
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
        levels=tuple(map(normalisation_of, channels)),
        extra_levels={name: normalisation_of(intensities[name]) for name in sources[0].extras},
        value_range=(float(values.min()), float(values.max())) if values.size else (0, 0),
        match_intensity=match_intensity,
        is_volume=is_volume,
        channel_names=names if names and len(names) == len(channels) else None,
        fills=tuple(fills[key] for key in range(len(channels))) if fills else (),
        extra_fills={name: fills[name] for name in sources[0].extras if fills},
        backgrounds=_backgrounds(painted, len(channels)) if match_intensity and painted else (),
    )


def _backgrounds(
    painted: Sequence[tuple[FeatureInput, int]], channels: int
) -> tuple[Background, ...]:
    """Measure each channel's background intensity, on the painted frame with least noise."""
    frames = [_without_fill(source, time)[0] for source, time in painted]
    return tuple(
        min((Background.of(frame[channel]) for frame in frames), key=lambda one: one.noise)
        for channel in range(channels)
    )


def _channel_names(sources: Sequence[FeatureInput]) -> tuple[str, ...] | None:
    """Return the names of the model's channels, from the first image that is matched by name."""
    for source in sources:
        names = source.image.channel_names
        if source.picked and names:
            return tuple(names[channel] for channel in source.picked.values())
    return None


def _without_fill(source: FeatureInput, time: int) -> tuple[IntensitySample, dict[Any, FillValues]]:
    """Sample a frame's channels, with NaN for no-data values such as -9999. Return those too."""
    sample = frame_sample(replace(source, fills=()), time)
    fills = {key: FillValues.of(values) for key, values in sample.items()}
    if np.dtype(source.image.data.dtype).kind != "f":
        fills = {key: rule._replace(above=np.inf) for key, rule in fills.items()}
    for key, values in sample.items():
        is_fill = fills[key].where(values)
        if is_fill is not None:
            values[is_fill] = np.nan
    return sample, fills


def _joined(channels: Mapping[Any, Any], extras: Mapping[str, Any]) -> dict[int | str, Any]:
    return {**channels, **extras}


def _unit_size(image: Image) -> float:
    """Return the longer of a pixel's sides along Y and X, or 0 if the pixel size is unknown."""
    return max(image.pixel_size("Y") or 0, image.pixel_size("X") or 0)


def _may_be_grey(source: FeatureInput) -> bool:
    """Return False if an image's channels are known to differ somewhere.

    An image in memory is compared whole, so a coloured scale bar far from the strokes counts.
    """
    data = source.image.data
    axes = source.image.axes
    is_known = isinstance(data, np.ndarray) and "C" in axes
    return not is_known or has_equal_channels(data, axes.index("C"))


def _rounded(ratio: float) -> float:
    """Round to four digits, so that a file's rounding of its pixel size changes no filter."""
    return float(f"{ratio:.4g}")
