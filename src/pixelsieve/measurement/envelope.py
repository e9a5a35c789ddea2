"""The envelope of a solid: all that a ball cannot reach when it is rolled around the outside.

The ball is large, so its centres can lie on a coarse lattice. Each gets the radius at which it
touches the solid. That keeps the envelope exact to the pixel, at a cost that no radius changes.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from pixelsieve._compiled.jit import kernel
from pixelsieve.progress import Progress, shared_out

RADII = (1 / 16, 1 / 8, 1 / 4, 1 / 2, 1)
"""The ball's radii that are tried, as shares of the solid's longest side."""
SPECK = 0.01
"""A piece of solid below this share of the largest piece is dust. A piece of air below this share
of the envelope is a pore that the image's edge cuts."""

_CENTRES = 2**20  # enough for two centres within the smallest radius, so none jumps over a wall
_FAR = 1e30  # an infinite height
_LATTICE_MARGIN = 1.1  # in the largest radius, so that the largest ball fits all around the solid

Positions = Sequence[np.ndarray]


def envelope(
    solid: np.ndarray, known: np.ndarray, spacing: Sequence[float], progress: Progress
) -> np.ndarray:
    """Return a mask of a solid together with its open and closed pores, without the outer air.

    The mask is all that a ball cannot reach from outside. A larger ball dips less into open pores,
    but fills more of the solid's hollows. So the radius is the one at which doubling it changes the
    mask least. Pieces between which the smallest ball passes get an envelope each.

    Parameters
    ----------
    solid, known
        2D or 3D arrays of bool: the material, and the pixels that have any class.
    spacing
        The pixel size along each axis.
    progress
        Called with the fraction done and the step's name.
    """
    import cc3d
    from scipy import ndimage

    solid = _without_small_pieces(solid)
    if not solid.any():
        return solid
    spacing = [step / min(spacing) for step in spacing]
    pixels = [np.arange(size) * step for size, step in zip(solid.shape, spacing, strict=True)]
    (box,) = ndimage.find_objects(solid.view(np.uint8))
    length = max((cut.stop - cut.start) * step for cut, step in zip(box, spacing, strict=True))
    in_box = [along[cut] for along, cut in zip(pixels, box, strict=True)]
    centres = _lattice(in_box, length)
    # Each centre gets the radius of the largest ball that fits there: its distance to the solid.
    heights = np.where(solid, np.float32(0), np.float32(_FAR))
    radii = np.sqrt(_lowest(heights, pixels, centres, reversed(range(solid.ndim)), goes_on=True))

    def reached(share: float, gap: float = 0) -> np.ndarray:
        """Return the pixels that a ball reaches from outside. Its radius is `share` of `length`.

        The ball keeps a `gap`, in pixels, to the centres of solid pixels.
        """
        progress(RADII.index(share) / len(RADII), "Finding the specimen")
        fits = _from_outside(radii >= share * length)
        balls = np.where(fits, -((radii - gap) ** 2), np.float32(_FAR))
        # Any ball reaches all that lies outside the solid's box, also beyond the lattice.
        is_reached = ~solid
        is_reached[box] &= _lowest(balls, centres, in_box, range(solid.ndim)) < 0
        return is_reached

    pieces = cc3d.connected_components(~reached(RADII[0]))
    ids = np.flatnonzero(np.bincount(pieces[solid])).tolist()
    if len(ids) > 1:
        inside = np.zeros_like(solid)
        for piece, share in shared_out(progress, ids):
            inside |= envelope(solid & (pieces == piece), known, spacing, share)
        return inside
    del pieces

    air_sizes = [(reached(share) & known).sum() for share in RADII]
    best = RADII[np.argmax(np.diff(air_sizes))]  # the air shrinks, so the differences are negative
    air = reached(best) & known
    # The surface lies half a pixel beyond the solid pixels' centres. Open pores go on up to there.
    air &= reached(best, 0.5) | ~ndimage.binary_dilation(known & ~solid & ~air)
    return np.asarray(known & ~_without_small_pieces(air, int((known & ~air).sum())))


def _without_small_pieces(mask: np.ndarray, beside: float | None = None) -> np.ndarray:
    """Return a mask without the connected parts that are tiny compared with a reference size.

    The limit is the share `SPECK` of `beside` pixels, or by default of the largest part.
    """
    import cc3d

    pieces = cc3d.connected_components(mask)
    sizes = np.bincount(pieces.ravel())
    sizes[0] = 0
    return np.asarray((sizes > SPECK * (beside or sizes.max()))[pieces])


def _lattice(spans: Positions, length: float) -> list[np.ndarray]:
    """Return each axis's coordinates of a coarse grid of centres for a ball rolled around a solid.

    `spans` are the solid's pixel coordinates along each axis, and `length` is its longest side. The
    grid reaches beyond the solid by more than the largest radius.
    """
    margin = _LATTICE_MARGIN * RADII[-1] * length
    ends = [(along[0] - margin, along[-1] + margin) for along in spans]
    count = round(_CENTRES ** (1 / len(ends)))
    return [np.linspace(*pair, count) for pair in ends]


def _from_outside(fits: np.ndarray) -> np.ndarray:
    """Keep only the part of a mask that is connected to the array's edge."""
    from scipy import ndimage

    return np.asarray(fits & ~ndimage.binary_fill_holes(~fits))


def _lowest(
    heights: np.ndarray,
    given: Positions,
    wanted: Positions,
    order: Iterable[int],
    goes_on: bool = False,
) -> np.ndarray:
    """Return a squared distance transform of `heights`, from one grid of points to another.

    Each `wanted` point gets the minimum of height + distance² over the `given` points. Both hold
    coordinates along each axis, and the axes are done in `order`. With `goes_on`, the heights at
    the array's edge continue beyond it, as a specimen does that is cut there.
    """
    for axis in order:
        lines = np.ascontiguousarray(np.moveaxis(heights, axis, -1))
        result = np.empty((*lines.shape[:-1], len(wanted[axis])), np.float32)
        flat = (array.reshape(-1, array.shape[-1]) for array in (lines, result))
        _lower_parabolas(*flat, given[axis], wanted[axis])
        if goes_on:
            for end, sign in ((0, -1), (-1, 1)):
                beyond = sign * (wanted[axis] - given[axis][end]) > 0
                np.minimum(result, lines[..., [end]], out=result, where=beyond)
        heights = np.moveaxis(result, -1, axis)
    return heights


@kernel("void(f4[:, ::1], f4[:, ::1], f8[::1], f8[::1])")
def _lower_parabolas(
    heights: np.ndarray, result: np.ndarray, given: np.ndarray, wanted: np.ndarray
) -> None:
    """Fill each row of `result` with the 1D squared distance transform of that row of `heights`.

    `given` and `wanted` are the rising coordinates of the columns of `heights` and of `result`.
    This is the lower envelope of parabolas of Felzenszwalb and Huttenlocher (2012), on two grids.
    """
    owners = np.empty(len(given), np.int64)
    starts = np.empty(len(given))
    for line in range(len(heights)):
        row = heights[line]
        count = 0
        for new in range(len(given)):
            if row[new] >= _FAR:
                continue
            start = -np.inf
            while count:
                old = owners[count - 1]
                slope = (np.float64(row[new]) - row[old]) / (given[new] - given[old])
                start = (slope + given[new] + given[old]) / 2
                if start > starts[count - 1]:
                    break
                count -= 1
            owners[count] = new
            starts[count] = start
            count += 1
        if count == 0:
            result[line] = _FAR
            continue
        place = 0
        for at in range(len(wanted)):
            while place + 1 < count and starts[place + 1] < wanted[at]:
                place += 1
            result[line, at] = row[owners[place]] + (wanted[at] - given[owners[place]]) ** 2
