"""Pixel size, origin and time step: from a layer's transforms to an `Image`, and back."""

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
    """The axes to assume for a layer that does not name them."""
    is_timed = layer.ndim == 3 and _factor(layer.units[0], "second") is not None
    return "TYX" if is_timed else _USUAL_AXES[layer.ndim]


def steps_of(layer: Layer) -> tuple[float, ...]:
    """The world's distance between neighbouring pixels along each axis, with the affine."""
    stretch = np.linalg.norm(layer.affine.linear_matrix @ layer.rotate, axis=0).round(12)
    return tuple((np.abs(layer.scale) * stretch).tolist())


def is_calibrated(layer: Layer) -> bool:
    """Whether a layer has been given a scale or units."""
    return set(steps_of(layer)) != {1} or set(map(str, layer.units)) != {"pixel"}


def as_placed(image: Image, layer: Layer, axes: str) -> Image:
    """An image with the geometry of its layer, as far as that has any.

    A volume that its file places in a patient's space stays there, wherever its layer is moved.
    """
    image = with_steps(image, steps_of(layer), layer.units, axes)
    if image.placement.affine is not None:
        return image
    corner = zip(axes, layer.data_to_world((0,) * layer.ndim), layer.units, strict=True)
    origin = {
        axis: float(at) * ((image.units and _factor(unit, image.units)) or 1)
        for axis, at, unit in corner
    }
    if not any(origin[axis] for axis in image.spatial_axes):
        return image
    return replace(image, origin=tuple(origin[axis] for axis in image.spatial_axes))


def with_steps(image: Image, steps: Sequence[float], units: Sequence[Any], axes: str) -> Image:
    """An image with the pixel size and the time step that a layer's scale and units state."""
    sides = dict(zip(axes, zip(map(abs, steps), units, strict=True), strict=True))
    if "T" in sides and (seconds := _factor(sides["T"][1], "second")):
        image = replace(image, time_step=sides["T"][0] * seconds)
    spatial = [sides[axis] for axis in image.spatial_axes]
    if all(_factor(sides[axis][1], "mm") for axis in "YX"):
        unit = standard_unit(str(sides["X"][1])) or "mm"
        sizes = tuple((factor := _factor(own, unit)) and size * factor for size, own in spatial)
        rescale = MICROMETRES[image.units or unit] / MICROMETRES[unit]
        origin = image.origin and tuple(start * rescale for start in image.origin)
        return replace(image, spacing=sizes, units=unit, origin=origin)
    if {size for size, _ in spatial} == {1}:
        return image
    return replace(image, spacing=tuple(size for size, _ in spatial), units=None)


def placing(image: Image, axes: str) -> dict[str, Any]:
    """The `scale`, `units` and `translate` of a layer that shows an image along these axes."""
    steps = {axis: (image.pixel_size(axis), image.units) for axis in axes}
    steps["T"] = image.time_step, "second"
    origin = dict(zip(image.spatial_axes, image.origin or (), strict=False))
    return {
        "scale": tuple(steps[axis][0] or 1.0 for axis in axes),
        "units": tuple((steps[axis][0] and steps[axis][1]) or "pixel" for axis in axes),
        "translate": tuple(origin.get(axis, 0.0) for axis in axes),
    }


def calibrate(layer: Layer, image: Image, axes: str) -> None:
    """Give a layer an image's pixel size. Its affine counts towards it."""
    wanted, stretch = placing(image, axes), np.abs(layer.scale) / steps_of(layer)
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
    """How many of `target` make one `unit`, or None if they measure different things."""
    if (own := standard_unit(str(unit))) and target in MICROMETRES:
        return MICROMETRES[own] / MICROMETRES[target]
    try:
        parsed = Affine(units=(str(unit),) * 2).units[0]
    except ValueError:  # a unit from a project that napari does not know
        return None
    return float((1 * parsed).to(target).magnitude) if parsed.is_compatible_with(target) else None
