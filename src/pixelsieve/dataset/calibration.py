"""What `fit` freezes about intensities and pixel sizes, and how later images are held to it."""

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
    is_volume
        Whether all training images have several planes.
    channel_names
        The channels' names, by which those of later images are found. None matches by position.
    fills, extra_fills
        Which values of each channel and extra image are fill. Empty if none are.
    backgrounds
        With `match_intensity`, what an empty frame is made to look like in each channel. If it is
        empty, every frame is stretched, and masked pixels count.
    reference
        What the painted planes look like. None if they were too small, and in files of version 1.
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
        """Wrap what a user passes. A bare array takes the model's axes."""
        if axes is None and not isinstance(data, Image):
            axes = axes_from_model(tuple(as_array(data).shape), self.axes, self.channels == 1)
        return as_image(data, axes, spacing)

    def applied_to(
        self, source: FeatureInput, needed: Collection[int] | None = None
    ) -> FeatureInput:
        """Check that an image suits the model, and give it the model's channels and scales.

        `needed` holds the model's channels that a named image must have: by default all.
        """
        image = source.image
        picked = match_channels(self.channel_names, image, needed)
        if picked is None and self.channels not in (1, image.size("C")):
            raise InputError(
                f"The model needs {self.channels} channels, but {image.name} has "
                f"{image.size('C')}. Check its axes ({image.axes}), or train on such an image."
            )
        source = replace(source, channels=self.channels, picked=picked, pixel=self._pixel_of(image))
        frames = [(dict(enumerate(self.levels)), dict(enumerate(self.fills)))]
        if self.match_intensity:
            frames = [self._matched(source, time) for time in range(image.size("T"))]
        return replace(
            source,
            levels=[_joined(levels, self.extra_levels) for levels, _ in frames],
            fills=[_joined(fills, self.extra_fills) for _, fills in frames] if self.fills else (),
        )

    def _matched(self, source: FeatureInput, time: int) -> tuple[dict[Any, Any], dict[Any, Any]]:
        """One time point's own normalisations and fill values, as it may be on any scale."""
        if not self.backgrounds:
            sample = frame_sample(replace(source, mask=None), time)
            return {key: normalisation_of(values) for key, values in sample.items()}, {}
        sample, fills = _without_fill(source, time)
        known = (pair for pair in enumerate(self.backgrounds) if pair[0] in sample)
        return {key: background.normalisation(sample[key]) for key, background in known}, fills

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

    def check_intensities(self, source: FeatureInput, owner: str = "the model") -> None:
        """Refuse an image of another type whose values are on another scale, too."""
        image = source.image
        dtype = np.dtype(image.data.dtype)
        trained = np.dtype(self.dtype)
        if self.match_intensity or dtype.name == self.dtype or dtype.kind == trained.kind == "f":
            return
        values = np.concatenate(list(frame_sample(source, image.size("T") // 2).values()))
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
    sources: Sequence[FeatureInput],
    samples: IntensitySample,
    match_intensity: bool,
    painted: Sequence[tuple[FeatureInput, int]] = (),
) -> Calibration:
    """Freeze the normalisations and the pixel size, given a sample of the training images.

    `painted` holds the images and time points with strokes, which `match_intensity` looks at.
    """
    first = sources[0].image
    own = [samples[channel] for channel in range(sources[0].channels)]
    if has_equal_channels(np.array(own)) and all(map(_may_be_grey, sources)):
        own = own[:1]
    everything = np.concatenate(own)
    names = _channel_names(sources)
    fills = sources[0].fills[0] if sources[0].fills else {}
    frames = [_without_fill(*frame)[0] for frame in painted] if match_intensity else []
    backgrounds = (
        min((Background.of(frame[key]) for frame in frames), key=lambda found: found.noise)
        for key in range(len(own))
    )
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
        levels=tuple(map(normalisation_of, own)),
        extra_levels={name: normalisation_of(samples[name]) for name in sources[0].extras},
        value_range=(float(everything.min()), float(everything.max()))
        if everything.size
        else (0, 0),
        match_intensity=match_intensity,
        is_volume=is_volume,
        channel_names=names if names and len(names) == len(own) else None,
        fills=tuple(fills[key] for key in range(len(own))) if fills else (),
        extra_fills={name: fills[name] for name in sources[0].extras if fills},
        backgrounds=tuple(backgrounds) if frames else (),
    )


def _channel_names(sources: Sequence[FeatureInput]) -> tuple[str, ...] | None:
    """The names of the channels that are read, from the first image that is matched by name."""
    for source in sources:
        if source.picked and (names := source.image.channel_names):
            return tuple(names[own] for own in source.picked.values())
    return None


def _without_fill(source: FeatureInput, time: int) -> tuple[IntensitySample, dict[Any, FillValues]]:
    """A time point's sample with NaN in place of its own fill values, and those fill values."""
    sample = frame_sample(replace(source, fills=()), time)
    fills = {key: FillValues.of(values) for key, values in sample.items()}
    if np.dtype(source.image.data.dtype).kind != "f":
        fills = {key: rule._replace(above=np.inf) for key, rule in fills.items()}
    for key, values in sample.items():
        if (fill := fills[key].where(values)) is not None:
            values[fill] = np.nan
    return sample, fills


def _joined(channels: Mapping[Any, Any], extras: Mapping[str, Any]) -> dict[int | str, Any]:
    return {**channels, **extras}


def _unit_size(image: Image) -> float:
    """The longer of a pixel's sides in the plane, or 0 if that is unknown."""
    return max(image.pixel_size("Y") or 0, image.pixel_size("X") or 0)


def _may_be_grey(source: FeatureInput) -> bool:
    """An image in memory is looked at whole: a coloured scale bar far from the strokes counts."""
    data, axes = source.image.data, source.image.axes
    is_known = isinstance(data, np.ndarray) and "C" in axes
    return not is_known or has_equal_channels(data, axes.index("C"))


def _rounded(ratio: float) -> float:
    """Four digits, so that a file's rounding of its spacing changes no filter."""
    return float(f"{ratio:.4g}")
