"""Part the clumps in one window into objects, at their necks.

Each clump is treated as if it were alone, and no size is taken from the rest of the image.
"""

from dataclasses import dataclass

import numpy as np

from pixelsieve.errors import InputError
from pixelsieve.model.objects import PIXELS, Separation
from pixelsieve.objects.grid import Grid, unit_factor
from pixelsieve.objects.pieces import groups_of
from pixelsieve.objects.relief import relief_of
from pixelsieve.objects.watershed import (
    BAND_RANGE,
    Contacts,
    basins_of,
    contacts_of,
    heights_near,
    hills_of,
)

LEAST_RISE = 0.5
"""In pixels. The relief of a straight band wavers by about this much, as its outline has steps."""
SECTION_RISE = 0.36
THIN_SECTION = 2
"""The outlines of thick sections jump about. Their relief wavers by `SECTION_RISE` for each pixel
by which their step exceeds that of a thin section."""
LEAST_LOBE = 0.2
"""A lobe that is thinner than this share of its neighbour is a bump on the neighbour's outline."""
LEAST_PIXELS = 4
"""The automatic minimum size. It is the same in all images, and keeps a spot 2 pixels wide."""
SPECK = 0.05
"""Where a typical diameter is given, the minimum size is this share of such an object's size."""
WIDEST_HOLE = {2: 64, 3: 16}
"""In pixels, for a plane and a volume. Each block is read with so wide a margin."""
NECK_REACH = 2
"""In pixels: how far beyond its own radius the widening beside a neck is looked for."""
GENTLE = 0.15
"""Beside a waist, both sides widen by less than this share at first, and by more further on."""
NETWORK_SHARE = 0.25
"""A clump is a network if more than this share of its passes, and one more, lie on strands."""


@dataclass(frozen=True)
class PartingParameters:
    """A `Separation` with nothing left to "auto". The unit is the shortest side of a pixel."""

    grid: Grid
    neck: float
    keep_long: bool
    max_hole: float
    min_size: float

    @classmethod
    def of(cls, separation: Separation, grid: Grid) -> "PartingParameters":
        """Convert the settings for the pixels of a grid."""
        given = in_pixels(separation, grid)
        grid = grid.in_pixels()
        max_hole = float(WIDEST_HOLE[grid.ndim])
        min_size = LEAST_PIXELS * grid.pixel
        if "diameter" in given:
            max_hole = min(given["diameter"], 4 * max_hole)
            min_size = SPECK * grid.ball(given["diameter"] / 2)
        max_hole = given.get("max_hole", max_hole)
        min_size = given.get("min_size", min_size)
        return cls(grid, separation.neck, separation.keep_long, max_hole, min_size)


def in_pixels(separation: Separation, grid: Grid) -> dict[str, float]:
    """Return the sizes that are not "auto", with the shortest side of a pixel as the unit."""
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


def part_at_necks(mask: np.ndarray, parameters: PartingParameters) -> tuple[np.ndarray, int]:
    """Label the objects of a mask, and give the highest label that may occur."""
    relief = relief_of(mask, parameters.grid)
    basins, heights = basins_of(relief)
    contacts = contacts_of(basins, relief)
    least_rise = max(LEAST_RISE, SECTION_RISE * (max(parameters.grid.spacing) - THIN_SECTION))
    owners = hills_of(contacts, heights, parameters.neck, least_rise, LEAST_LOBE)
    hills = owners.astype(np.uint32)[basins]
    links = _waists(_between(contacts, owners), hills, heights, relief, parameters)
    if parameters.keep_long and len(links):
        hills = groups_of(links, len(heights)).astype(np.uint32)[hills]
    return hills, len(heights) - 1


def _between(contacts: Contacts, owners: np.ndarray) -> Contacts:
    """Return the highest pass between each two hills, given the hill of each basin."""
    pairs, highest = np.unique(np.sort(owners[contacts.pairs], axis=1), axis=0, return_index=True)
    differ = pairs[:, 0] != pairs[:, 1]
    highest = highest[differ]
    return Contacts(pairs[differ], contacts.saddles[highest], contacts.places[highest])


def _waists(
    passes: Contacts,
    hills: np.ndarray,
    heights: np.ndarray,
    relief: np.ndarray,
    parameters: PartingParameters,
) -> np.ndarray:
    """Return the pairs of hills that are stretches of one long object.

    Where two objects touch, at least one widens at once beside their neck. A worm, a vessel or a
    crack widens slowly on both sides of a waist. A network is not cut even at its few sharp necks.
    """
    spacing = parameters.grid.spacing
    reaches = passes.saddles + NECK_REACH * max(spacing)
    near = heights_near(passes, reaches, hills, relief, spacing)
    widening = near - passes.saddles[:, None]
    shallow = (1 - parameters.neck) * near
    is_band = widening < np.hypot(shallow, BAND_RANGE * LEAST_RISE)
    is_slow = widening < np.minimum(GENTLE * near, heights[passes.pairs] - near)
    is_waist = (is_band | is_slow).all(axis=1)
    # Where a strand leaves a junction, it is level on one side only.
    is_level = widening < np.hypot(shallow, LEAST_RISE / 2)
    is_strand = is_waist | is_level.any(axis=1)
    clumps = groups_of(passes.pairs, passes.pairs.max(initial=0) + 1)[passes.pairs[:, 0]]
    is_network = np.bincount(clumps, is_strand - NETWORK_SHARE) > 1
    return np.asarray(passes.pairs[is_waist | is_network[clumps]])
