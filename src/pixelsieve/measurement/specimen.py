"""The specimen in a segmented image: its material and its pores, without the air around it."""

import math
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

from pixelsieve.errors import InputError
from pixelsieve.image.axes import Spacing
from pixelsieve.image.boxes import Box, Region
from pixelsieve.image.image import Image
from pixelsieve.io.lazy.computed import computed
from pixelsieve.measurement.classes import class_ids
from pixelsieve.measurement.envelope import envelope
from pixelsieve.objects.arrays import as_labels, read_ids
from pixelsieve.objects.grid import Grid
from pixelsieve.progress import Progress, portion, shared_out, silent

MOST_SAMPLES = 2**24
"""The envelope of one time point is found on at most so many pixels, in about 0.5 GB."""
MOST_KEPT = 2**31
"""The envelopes of all time points together may have so many pixels, of one byte each."""


def find_specimen(
    labels: Any,
    void: int | Iterable[int],
    axes: str | None = None,
    spacing: Spacing = None,
    progress: Progress = silent,
) -> np.ndarray:
    """Find the specimen with its open and closed pores, without the air around it.

    A ball is rolled around the material from outside. What it cannot reach is the specimen.

    Parameters
    ----------
    labels : Image or array
        Class ids. The no-data that an `Image` states is outside. If it states none, 0 is
        no-data, unless 0 is `void` or the only other value.
    void
        The class of the pores and the air, or several. All other classes are material.
    axes, spacing
        As for `label_objects`. Each time point has its own specimen.
    progress
        Called with the fraction done and the step's name. It cancels by raising.

    Returns
    -------
    ndarray of bool
        True inside the specimen, in the shape of the labels.

    Examples
    --------
    >>> labels = np.ones((40, 40), np.uint8)
    >>> labels[10:30, 10:30], labels[10:20, 19] = 2, 1
    >>> int(find_specimen(labels, void=1).sum())
    400
    """
    image = as_labels(labels, axes, spacing)
    voids = set(void) if isinstance(void, Iterable) else {void}
    if not voids or not all(isinstance(label, int | np.integer) for label in voids):
        raise InputError(f"void is {void!r}. Give the id of the class of the pores and the air.")
    solids = set(class_ids(image)) - voids
    if not (solids or (image.no_data and image.no_data.values)):
        solids = {0} - voids
    return np.asarray(specimen_of(image, voids, solids, progress).data)


def specimen_of(
    labels: Image, voids: Collection[int], solids: Collection[int], progress: Progress
) -> Image:
    """Return a boolean image of the specimen: its material and pores, without the outer air.

    `voids` are the classes of pores and air, and `solids` are the classes of the material. The
    result is lazy if the labels are.
    """
    grid = Grid.of(labels)
    steps = _steps(grid)
    if labels.size("T") * math.prod(grid.shape) / math.prod(steps) > MOST_KEPT:
        raise InputError(
            f"{labels.name} has too many time points ({labels.size('T')}) to find the specimen "
            "in each. Split the series, or give a mask."
        )
    real_axes = range(3 - grid.ndim, 3)
    spacing = [grid.spacing[axis] * steps[axis] for axis in real_axes]
    envelopes = []
    for time, share in shared_out(progress, range(labels.size("T"))):
        ids = _sampled(labels, time, steps, portion(share, 0, 0.5))
        squeezed = ids if grid.ndim == 3 else ids[0]
        solid = np.isin(squeezed, list(solids))
        known = solid | np.isin(squeezed, list(voids))
        envelopes.append(envelope(solid, known, spacing, portion(share, 0.5, 1)).reshape(ids.shape))

    def inside(region: Region) -> np.ndarray:
        """Return the specimen in a region, at full resolution.

        Between a sample that is inside and one that is outside, only material counts as inside.
        """
        surely = _between(envelopes[region.time], region.box, steps, np.logical_and)
        perhaps = _between(envelopes[region.time], region.box, steps, np.logical_or)
        ids = read_ids(labels, *region)
        is_pore = surely & np.isin(ids, list(voids))
        return np.asarray(is_pore | (perhaps & np.isin(ids, list(solids))))

    return computed(labels, bool, inside)


def _steps(grid: Grid) -> list[int]:
    """Return the ZYX steps, in pixels, that subsample a grid to at most `MOST_SAMPLES` pixels.

    The samples lie about equally far apart along each axis, in physical units.
    """
    steps = np.ones(3, int)
    shape = np.array(grid.shape)
    while np.ceil(shape / steps).prod() > MOST_SAMPLES:
        steps[np.argmin(np.where(steps < shape, steps * grid.spacing, np.inf))] += 1
    return steps.tolist()


def _sampled(labels: Image, time: int, steps: list[int], progress: Progress) -> np.ndarray:
    """Return one time point's class ids, subsampled by `steps` along Z, Y and X."""
    shape = [math.ceil(size / step) for size, step in zip(labels.volume, steps, strict=True)]
    sample = np.empty(shape, np.promote_types(labels.data.dtype, np.int8))
    for box, share in shared_out(progress, Grid.of(labels).blocks()):
        share(0, "Finding the specimen")
        sides = list(zip(box, steps, strict=True))
        place = tuple(slice(math.ceil(a / step), math.ceil(b / step)) for (a, b), step in sides)
        picked = tuple(slice(-a % step, None, step) for (a, _), step in sides)
        sample[place] = read_ids(labels, time, box)[picked]
    return sample


def _between(sample: np.ndarray, box: Box, steps: list[int], join: np.ufunc) -> np.ndarray:
    """Bring a subsampled mask back to full resolution, within a box.

    Each pixel combines the samples before and after it along each axis by `join`, such as
    `np.logical_and`.
    """
    sides = list(zip(box, steps, strict=True))
    values = sample[tuple(slice(a // step, b // step + 2) for (a, b), step in sides)]
    for axis, ((start, stop), step) in reversed(list(enumerate(sides))):
        places = np.arange(start, stop) - start // step * step
        before = values.take(places // step, axis)
        after = values.take((places + step - 1) // step, axis, mode="clip")
        values = join(before, after)
    return values
