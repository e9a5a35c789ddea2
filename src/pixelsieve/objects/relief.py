"""The landscape in which each object is a hill: depth inside the mask, cut by the image's seams.

Nothing here looks past the connected part that a pixel lies in. So a clump gets the same values,
to the last bit, in any window that holds it.
"""

from dataclasses import dataclass

import numpy as np

from pixelsieve._compiled.jit import kernel
from pixelsieve.objects.frames import Grid
from pixelsieve.objects.pieces import connected

# Half-widths of the box blurs, as shares of the typical radius.
DEPTH_BLUR, SEAM_BLUR, SURROUNDINGS_BLUR = 0.1, 0.05, 0.7
LEAST_BLUR = 1.25
SEAM_WEIGHT = 0.75


@dataclass(frozen=True)
class Contrast:
    """How the class differs from the rest of the image.

    Attributes
    ----------
    background, weights
        One for each channel. The weighted sum of the differences from the background is 0 for
        the rest of the image and 1 for the class, on average.
    seam
        A pixel lies on a seam if that sum is below this share of its surroundings' sum.
    """

    background: np.ndarray
    weights: np.ndarray
    seam: float = 0.0

    def grey(self, pixels: np.ndarray) -> np.ndarray:
        """That sum for CZYX pixels. It is 1 where they are not finite."""
        total = np.zeros(pixels.shape[1:], np.float32)
        with np.errstate(invalid="ignore", over="ignore"):
            for channel, level, weight in zip(pixels, self.background, self.weights, strict=True):
                total += (channel - level) * weight
        total[~np.isfinite(total)] = 1
        return total


def depth_of(mask: np.ndarray, grid: Grid) -> np.ndarray:
    """The distance from each pixel to the nearest outside the mask. The array's edge is not one."""
    import edt

    # As numbers rather than truth values, each run is transformed from its own start.
    ones = np.ascontiguousarray(mask).view(np.uint8)
    depth = edt.edt(ones[0] if grid.ndim == 2 else ones, anisotropy=grid.spacing[-grid.ndim :])
    return np.asarray(np.minimum(depth, 1e6, out=depth)).reshape(mask.shape)


def blurred(values: np.ndarray, mask: np.ndarray, half_width: float, grid: Grid) -> np.ndarray:
    """A box blur that stays inside the mask. Outside it the result is 0."""
    result = np.where(mask, values, np.float32(0))
    for axis in range(3 - grid.ndim, 3):
        reach = max(half_width, LEAST_BLUR) / grid.spacing[axis]
        if reach > 0.5:
            _blur_runs(np.moveaxis(result, axis, 2), np.moveaxis(mask, axis, 2), reach)
    return result


def shading(grey: np.ndarray, mask: np.ndarray, radius: float, grid: Grid) -> np.ndarray:
    """Each pixel's grey as a share of its surroundings' in the mask."""
    near = blurred(grey, mask, SEAM_BLUR * radius, grid)
    around = blurred(grey, mask, SURROUNDINGS_BLUR * radius, grid)
    return np.asarray(np.divide(near, np.maximum(around, 0.2, out=around), out=near))


def seams_of(dim: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """The dim pixels of a mask that lead to its outside, unlike a spot within an object."""
    lines, count = connected(dim | ~mask)
    is_open = np.zeros(count + 1, bool)
    is_open[lines[~mask]] = True
    return np.asarray(is_open[lines] & mask)


def relief_of(
    depth: np.ndarray, mask: np.ndarray, seams: np.ndarray | None, radius: float, grid: Grid
) -> np.ndarray:
    """The smoothed depth, lowered near seams. It is positive all over the mask."""
    if seams is not None and seams.any():
        cut = depth_of(mask & ~seams, grid)
        depth = depth + (cut - depth) * np.float32(SEAM_WEIGHT)  # exact in a clump without seams
    return blurred(depth, mask, DEPTH_BLUR * radius, grid)


@kernel("void(f4[:, :, :], b1[:, :, :], f8)")
def _blur_runs(values: np.ndarray, mask: np.ndarray, reach: float) -> None:
    """Along the last axis, replace each value by its run's mean within `reach` of its centre."""
    width = values.shape[2]
    sums = np.zeros(width + 2)
    for i in range(values.shape[0]):
        for j in range(values.shape[1]):
            length = 0
            for x in range(width + 1):
                if x < width and mask[i, j, x]:
                    sums[length + 1] = sums[length] + values[i, j, x]
                    length += 1
                    continue
                for k in range(length):
                    low, high = max(k + 0.5 - reach, 0.0), min(k + 0.5 + reach, length)
                    a, b = int(low), min(int(high), length - 1)
                    before = sums[a] + (low - a) * (sums[a + 1] - sums[a])
                    after = sums[b] + (high - b) * (sums[b + 1] - sums[b])
                    values[i, j, x - length + k] = (after - before) / (high - low)
                length = 0
