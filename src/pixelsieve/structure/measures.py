"""`measure_structure`: how a class is connected, how thick it is, and how much surface it has."""

import math
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from pixelsieve._compiled.threads import thread_map
from pixelsieve.errors import InputError
from pixelsieve.image.axes import Spacing
from pixelsieve.image.boxes import Box, extent, grown, within
from pixelsieve.image.image import from_czyx
from pixelsieve.objects.arrays import as_labels
from pixelsieve.objects.grid import padded, slices, unit_factor
from pixelsieve.objects.regions import runs_of
from pixelsieve.objects.surfaces import CUT, margins_of, surface_areas
from pixelsieve.progress import Progress, portion, silent
from pixelsieve.structure.connections import connections_of
from pixelsieve.structure.distribution import Distribution
from pixelsieve.structure.phase import Phase, read_phase
from pixelsieve.structure.sentences import structure_text
from pixelsieve.structure.skeleton import skeleton_length
from pixelsieve.structure.thickness import thickness_of

_THICKNESS_STEPS = 10_000  # the distribution's values are rounded to this part of the largest
_ASTM_SLOPE = -6.643856  # ASTM E112: G = slope * log10(mean intercept in mm) + offset
_ASTM_OFFSET = -3.288


@dataclass(frozen=True, eq=False)
class Structure:
    """The porosity, connections, surface, thickness and skeleton of one class.

    In a plane, a surface is an outline and a volume is an area.

    Attributes
    ----------
    unit
        The unit of all lengths. It is ``"px"`` unless the pixel size is known along every axis.
    fraction, open_fraction, closed_fraction
        Shares of the measured region: the class, its parts that reach the outside, and the rest.
    percolates
        For each axis, whether one connected part leads from one end to the other.
    surface, surface_per_volume
        The surface without cut faces, and that over the volume of the measured region.
    mean_intercept
        The mean length of the chords through the class, over all directions.
    skeleton_length
        The total length of the centre lines.
    mean_thickness
        The mean of the local thickness over the class's pixels.
    thickness
        Its distribution by volume, with `values`, `weights` and `percentiles`.
    local_thickness
        The array that the function `local_thickness` gives, for this time point.
    """

    unit: str
    fraction: float
    open_fraction: float
    closed_fraction: float
    percolates: dict[str, bool]
    surface: float
    surface_per_volume: float
    mean_intercept: float
    skeleton_length: float
    mean_thickness: float
    thickness: Distribution = field(repr=False)
    local_thickness: np.ndarray = field(repr=False)

    @property
    def astm_grain_size(self) -> float:
        """The ASTM E112 grain size number G for the mean intercept, or NaN without a real unit."""
        millimetres = self.mean_intercept * (unit_factor(self.unit, "mm") or math.nan)
        return _ASTM_SLOPE * math.log10(millimetres) + _ASTM_OFFSET

    def row(self) -> dict[str, Any]:
        """Return the measurements as one row of a table, by column name.

        Returns
        -------
        dict
        """
        return {
            "unit": self.unit,
            "fraction": self.fraction,
            "open_fraction": self.open_fraction,
            "closed_fraction": self.closed_fraction,
            **{f"percolates_{axis.lower()}": self.percolates.get(axis) for axis in "ZYX"},
            "surface": self.surface,
            "surface_per_volume": self.surface_per_volume,
            "mean_thickness": self.mean_thickness,
            **{f"thickness_{name}": value for name, value in self.thickness.percentiles.items()},
            "skeleton_length": self.skeleton_length,
            "mean_intercept": self.mean_intercept,
            "astm_grain_size": self.astm_grain_size,
        }

    def summary(self, class_name: str) -> str:
        """Return the methods and the results in sentences, as they might stand in a paper.

        Parameters
        ----------
        class_name
            What the sentences call the class.

        Returns
        -------
        str
        """
        return structure_text([{"class_name": class_name, **self.row()}])


def measure_structure(
    labels: Any,
    class_id: Any,
    *,
    mask: Any = None,
    time: int | None = None,
    axes: str | None = None,
    spacing: Spacing = None,
    progress: Progress = silent,
) -> Structure:
    """Measure a class's open and closed fraction, percolation, surface, thickness and skeleton.

    It needs one time point in memory, and refuses more than 1024³ pixels.

    Parameters
    ----------
    labels : Image or array
        Class ids. An `Image` gives the pixel size, and its `no_data` counts as outside the mask.
    class_id : int or list of int
        The class, or several that count as one.
    mask : Image or array, optional
        The region to measure, such as a specimen: wherever it is not 0. One plane serves for all.
    time
        The time point, if there are several.
    axes, spacing
        As for `label_objects`.
    progress
        Called with the fraction done and the step's name. It cancels by raising.

    Returns
    -------
    Structure

    Examples
    --------
    >>> labels = np.ones((20, 20, 20), np.uint8)
    >>> labels[5:10] = 2
    >>> layer = measure_structure(labels, 2, spacing=(2, 2, 2))
    >>> layer.open_fraction, layer.mean_thickness, layer.surface, layer.percolates
    (0.25, 10.0, 3200.0, {'Z': False, 'Y': True, 'X': True})
    """
    labels = as_labels(labels, axes, spacing)
    phase = read_phase(labels, class_id, mask, time, portion(progress, 0, 0.05))
    grid = phase.grid
    pixels = int(np.count_nonzero(phase.pixels))
    measured = int(np.count_nonzero(phase.region))
    if not measured:
        raise InputError(f"No pixel of {labels.name} has data and lies inside the mask.")
    progress(0.05, "Finding the connected parts")
    connections = connections_of(phase)
    surface = surface_of(phase, portion(progress, 0.1, 0.2))
    length = skeleton_length(phase, portion(progress, 0.2, 0.8))
    thickness = thickness_of(phase, portion(progress, 0.8, 1))
    chord_factor = 4 if grid.ndim == 3 else math.pi  # Cauchy's formula
    return Structure(
        unit=grid.unit,
        fraction=pixels / measured,
        open_fraction=connections.open_pixels / measured,
        closed_fraction=(pixels - connections.open_pixels) / measured,
        percolates=connections.percolates,
        surface=surface,
        surface_per_volume=surface / (measured * grid.pixel),
        mean_intercept=chord_factor * pixels * grid.pixel / surface if surface else math.nan,
        skeleton_length=length,
        mean_thickness=float(thickness.sum(dtype=float)) / pixels if pixels else math.nan,
        thickness=_distribution(thickness),
        local_thickness=from_czyx(thickness[None], labels.axes),
    )


def surface_of(phase: Phase, progress: Progress) -> float:
    """Return a class's surface area in physical units, without faces on the region's boundary."""
    blocks = phase.grid.blocks()
    total = 0.0
    for done, area in enumerate(thread_map(partial(_surface_in, phase), blocks)):
        progress(done / len(blocks), "Measuring the surface")
        total += area
    return total


def _surface_in(phase: Phase, block: Box) -> float:
    """Return the part of a class's surface area that lies in `block`, a ZYX box of the image."""
    margins = margins_of(phase.grid)
    around = grown(block, margins, phase.grid.shape)
    with_margins = padded(block, margins)
    ids = np.full(extent(with_margins), CUT)
    known = slices(around)
    np.copyto(ids[within(around, with_margins)], phase.pixels[known], where=phase.region[known])
    runs = runs_of(phase.pixels[slices(block)])
    return float(surface_areas(ids, runs, 2, phase.grid)[1, 0])


def _distribution(thickness: np.ndarray) -> Distribution:
    """Return a fine histogram of a thickness map's positive values, as a `Distribution`."""
    largest = float(thickness.max())
    if not largest > 0:
        return Distribution(np.zeros(0), np.zeros(0))
    values, step = np.linspace(0, largest, _THICKNESS_STEPS + 1, retstep=True)
    counts, _ = np.histogram(thickness, _THICKNESS_STEPS, (step / 2, largest + step / 2))
    return Distribution(values[1:][counts > 0], counts[counts > 0])
