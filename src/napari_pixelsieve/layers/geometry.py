"""Converting pixel size, origin and time step between a layer's transforms and an `Image`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from napari.layers import Layer
from napari.utils.transforms import Affine

from pixelsieve.image import MICROMETRES, Image
from pixelsieve.io import standard_unit

_USUAL_AXES = {2: "YX", 3: "ZYX", 4: "TZYX", 5: "TCZYX"}


def usual_axes(layer: Layer) -> str:
    """Guess the axis letters of a layer that names none, from its dimensions and its units."""
    is_timed = layer.ndim == 3 and _factor(layer.units[0], "second") is not None
    return "TYX" if is_timed else _USUAL_AXES[layer.ndim]


def steps_of(layer: Layer) -> tuple[float, ...]:
    """Return a layer's pixel size along each axis, from its scale and its affine transform."""
    stretch = np.linalg.norm(layer.affine.linear_matrix @ layer.rotate, axis=0).round(12)
    return tuple((np.abs(layer.scale) * stretch).tolist())


def is_calibrated(layer: Layer) -> bool:
    """Tell whether a layer has a pixel size other than 1, or a unit other than pixels."""
    return set(steps_of(layer)) != {1} or set(map(str, layer.units)) != {"pixel"}


def as_placed(image: Image, layer: Layer, axes: str) -> Image:
    """Return an image with the pixel size, time step and origin of its layer, where that has any.

    A volume whose file has an affine, as NIfTI and DICOM do, keeps its origin when the layer is
    moved.
    """
    image = with_steps(image, steps_of(layer), layer.units, axes)
    if image.placement.affine is not None:
        return image
    corner = zip(axes, layer.data_to_world((0,) * layer.ndim), layer.units, strict=True)
    origin = {}
    for axis, position, unit in corner:
        factor = _factor(unit, image.units) if image.units else None
        origin[axis] = float(position) * (factor or 1)
    if not any(origin[axis] for axis in image.spatial_axes):
        return image
    return replace(image, origin=tuple(origin[axis] for axis in image.spatial_axes))


def with_steps(image: Image, steps: Sequence[float], units: Sequence[Any], axes: str) -> Image:
    """Return an image with the pixel size and time step from a layer's scale and units.

    `steps` and `units` have one entry for each letter of `axes`.
    """
    step_of = dict(zip(axes, map(abs, steps), strict=True))
    unit_of = dict(zip(axes, units, strict=True))
    seconds = _factor(unit_of["T"], "second") if "T" in axes else None
    if seconds:
        image = replace(image, time_step=step_of["T"] * seconds)
    is_in_lengths = all(_factor(unit_of[axis], "mm") for axis in "YX")
    if is_in_lengths:
        unit = standard_unit(str(unit_of["X"])) or "mm"
        sizes = []
        for axis in image.spatial_axes:
            factor = _factor(unit_of[axis], unit)
            sizes.append(factor and step_of[axis] * factor)
        rescale = MICROMETRES[image.units or unit] / MICROMETRES[unit]
        origin = image.origin and tuple(start * rescale for start in image.origin)
        return replace(image, spacing=tuple(sizes), units=unit, origin=origin)
    spacing = tuple(step_of[axis] for axis in image.spatial_axes)
    if set(spacing) == {1}:
        return image
    return replace(image, spacing=spacing, units=None)


def placing(image: Image, axes: str) -> dict[str, Any]:
    """Return the `scale`, `units` and `translate` for a layer that shows an image along `axes`."""
    steps = {axis: (image.pixel_size(axis), image.units) for axis in axes}
    steps["T"] = image.time_step, "second"
    origin = dict(zip(image.spatial_axes, image.origin or (), strict=False))
    return {
        "scale": tuple(steps[axis][0] or 1.0 for axis in axes),
        "units": tuple((steps[axis][0] and steps[axis][1]) or "pixel" for axis in axes),
        "translate": tuple(origin.get(axis, 0.0) for axis in axes),
    }


def calibrate(layer: Layer, image: Image, axes: str) -> None:
    """Set a layer's scale and units so that, with its affine, it has an image's pixel size."""
    wanted = placing(image, axes)
    stretch = np.abs(layer.scale) / steps_of(layer)
    layer.scale = np.copysign(wanted["scale"], layer.scale) * stretch
    layer.units = wanted["units"]


def unit_factors(layer: Layer, other: Layer) -> np.ndarray:
    """Return, for each axis of a layer, the factor from its unit to that of another layer.

    napari draws layers in common units, but each layer's world coordinates stay in its own.
    """
    factors = np.ones(layer.ndim)
    for axis in range(-min(layer.ndim, other.ndim), 0):
        factors[axis] = _factor(layer.units[axis], str(other.units[axis])) or 1
    return factors


def _factor(unit: Any, target: str) -> float | None:
    """Return the factor from `unit` to the unit `target`, or None if they cannot be converted."""
    length_unit = standard_unit(str(unit))
    if length_unit and target in MICROMETRES:
        return MICROMETRES[length_unit] / MICROMETRES[target]
    try:
        parsed = Affine(units=(str(unit),) * 2).units[0]
    except ValueError:  # a unit from a project that napari does not know
        return None
    return float((1 * parsed).to(target).magnitude) if parsed.is_compatible_with(target) else None
