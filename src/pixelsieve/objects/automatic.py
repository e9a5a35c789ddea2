"""Take what is "auto" from a sample of the objects themselves."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pixelsieve._compiled.threads import thread_map
from pixelsieve.errors import InputError
from pixelsieve.image.boxes import Box, split, whole
from pixelsieve.model.objects import PIXELS, Separation
from pixelsieve.objects.frames import Grid, unit_factor
from pixelsieve.objects.parting import PartingParameters, holes_of, part
from pixelsieve.objects.relief import Contrast, blurred, depth_of, shading
from pixelsieve.progress import Progress

Reader = Callable[[Box], np.ndarray]

WINDOWS = 4
SPECK, SMALL_SHARE = 0.1, 0.1
"""A speck is below `SPECK` of the size under which `SMALL_SHARE` of the class's pixels lie."""
LEAST_CONTRAST = 1.5
"""The image is used if the class stands out from the rest by so many standard deviations."""
LEAST_SEAM, SEAM_DEVIATIONS = 0.15, 3.0
"""A seam is dimmer than its surroundings by this share, and by so many standard deviations."""

_WINDOW_PIXELS = 2**20
_WIDEST_HOLE = {2: 512, 3: 48}


def choose_parameters(
    mask_in: Reader,
    pixels_in: Reader | None,
    grid: Grid,
    separation: Separation,
    progress: Progress,
) -> PartingParameters:
    """The parameters for one time point, in pixels, from a few windows spread over its class."""
    given = _in_pixels(separation, grid)
    grid = grid.in_pixels()
    windows = _windows(mask_in, grid, progress)
    masks = list(map(mask_in, windows))
    contrast = None
    greys: list[np.ndarray] = []
    if pixels_in and separation.use_image and windows:
        contrast, greys = _contrast(masks, list(map(pixels_in, windows)), grid)
    if "diameter" in given:
        radius = given["diameter"] / 2
        small = grid.ball(radius) / 2
    else:
        radius, small = _sizes(masks, greys, grid) if windows else (1.0, 0.0)
    if contrast:
        contrast = replace(contrast, seam=_seam(masks, greys, radius, grid))
    return PartingParameters(
        grid,
        radius,
        separation.neck,
        separation.keep_long,
        given.get("max_hole", min(2 * radius, _WIDEST_HOLE[grid.ndim])),
        given.get("min_size", SPECK * small),
        contrast,
    )


def _in_pixels(separation: Separation, grid: Grid) -> dict[str, float]:
    """The sizes that are not "auto", with the shortest side of a pixel as the unit."""
    powers = {"diameter": 1, "max_hole": 1, "min_size": grid.ndim}
    sizes = {name: size for name in powers if (size := getattr(separation, name)) != "auto"}
    units = separation.units or grid.unit
    factor = grid.spacing[2] if units == PIXELS else unit_factor(units, grid.unit)
    if factor is None and any(sizes.values()):
        raise InputError(
            f"The objects' sizes are set in {units}, but the image's pixel size is unknown. "
            "Give its spacing and units, or set the sizes in px."
        )
    scale = (factor or 1) / min(grid.spacing)
    return {name: size * scale ** powers[name] for name, size in sizes.items()}


def _windows(mask_in: Reader, grid: Grid, progress: Progress) -> list[Box]:
    """Windows at even steps through the class's pixels, on a grid of their own."""
    sides, pixels = [1, 1, 1], float(_WINDOW_PIXELS)
    order = sorted(range(3), key=lambda axis: grid.shape[axis] * grid.spacing[axis])
    for done, axis in enumerate(order):  # as near to a cube as the image allows
        edge = (pixels * math.prod(grid.spacing[a] for a in order[done:])) ** (1 / (3 - done))
        steps = max(1, round(grid.shape[axis] * grid.spacing[axis] / edge))
        sides[axis] = -(-grid.shape[axis] // steps)
        pixels /= sides[axis]
    cells = split(whole(grid.shape), tuple(sides))
    counts: list[int] = []
    for count in thread_map(lambda cell: np.count_nonzero(mask_in(cell)), cells):
        progress(len(counts) / len(cells), "Looking at the objects")
        counts.append(int(count))
    if not any(counts):
        return []
    marks = (np.arange(WINDOWS) + 0.5) / WINDOWS * sum(counts)
    return [cells[index] for index in np.unique(np.searchsorted(np.cumsum(counts), marks))]


def _contrast(
    masks: list[np.ndarray], windows: list[np.ndarray], grid: Grid
) -> tuple[Contrast | None, list[np.ndarray]]:
    """The contrast, and the windows' grey values, unless the class does not stand out."""
    pairs = list(zip(masks, windows, strict=True))
    inside = _finite([pixels[:, mask] for mask, pixels in pairs])
    outside = _finite([pixels[:, ~mask] for mask, pixels in pairs])
    if not (inside.size and outside.size):
        return None, []
    background = outside.mean(axis=1)
    steps = inside.mean(axis=1) - background
    variances = inside.var(axis=1) + outside.var(axis=1) + (0.01 * steps) ** 2
    weights = np.divide(steps, variances, out=np.zeros_like(steps), where=variances > 0)
    if not weights.any():
        return None, []
    contrast = Contrast(background, weights / (weights @ steps))
    greys, variance = list(map(contrast.grey, windows)), 0.0
    for sides in (masks, [~mask for mask in masks]):
        smooth = [blurred(g, side, 0, grid)[side] for g, side in zip(greys, sides, strict=True)]
        variance += float(np.concatenate(smooth).var()) / 2
    return (contrast, greys) if variance * LEAST_CONTRAST**2 < 1 else (None, [])


def _finite(parts: list[np.ndarray]) -> np.ndarray:
    """A sample of the (channels, pixels) arrays' finite pixels."""
    values = np.concatenate(parts, axis=1)
    values = values[:, :: 1 + values.shape[1] // 2**16].astype(np.float64)
    return values[:, np.isfinite(values).all(axis=0)]


def _sizes(masks: list[np.ndarray], greys: list[np.ndarray], grid: Grid) -> tuple[float, float]:
    """The typical radius, and the size of a small object, from a first parting without a scale."""

    def objects_in(window: int) -> np.ndarray:
        holes = holes_of(mask := masks[window], grid.shape, grid.ndim)
        grey = greys[window] if greys else None
        parts, count = part(
            mask | holes, holes, grey, PartingParameters(grid, 0, neck=0.85, keep_long=False)
        )
        radii, inside = np.zeros(count + 1, np.float32), parts > 0
        np.maximum.at(radii, parts[inside], depth_of(inside, grid)[inside])
        return np.stack([radii, np.bincount(parts[inside], minlength=count + 1) * grid.pixel])

    radii, sizes = np.concatenate(list(thread_map(objects_in, range(len(masks)))), axis=1)
    radius = np.quantile(radii, 0.5, weights=sizes, method="inverted_cdf")
    radius = min(radius, max(masks[0].shape))
    small = np.quantile(sizes, SMALL_SHARE, weights=sizes, method="inverted_cdf")
    # Beside a network, whose size says nothing, a speck is judged by the network's width.
    return float(radius), float(min(small, 3 * grid.ball(radius)))


def _seam(masks: list[np.ndarray], greys: list[np.ndarray], radius: float, grid: Grid) -> float:
    pairs = zip(masks, greys, strict=True)
    shades = np.concatenate([shading(grey, mask, radius, grid)[mask] for mask, grey in pairs])
    # Seams and rims are dim, so the bright half shows the texture alone.
    middle, upper = np.quantile(shades, [0.5, 0.84])
    return float(1 - max(LEAST_SEAM, SEAM_DEVIATIONS * (upper - middle)))
