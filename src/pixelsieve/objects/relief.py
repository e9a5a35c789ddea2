"""The landscape in which each object is a hill: the smoothed depth inside the mask.

Nothing here looks past the connected part that a pixel lies in. So a clump gets the same values,
to the last bit, in any window that holds it.
"""

import numpy as np

from pixelsieve._compiled.jit import kernel
from pixelsieve.objects.grid import Grid

BLUR = 1.5
"""Half the width of the box blur, in pixels. It evens out the steps of a pixelated outline."""


def relief_of(mask: np.ndarray, grid: Grid) -> np.ndarray:
    """Return each pixel's smoothed distance to the outside. The array's edge is not outside."""
    import edt

    # As numbers rather than truth values, each run is transformed from its own start.
    ones = np.ascontiguousarray(mask).view(np.uint8)
    depth = edt.edt(ones[0] if grid.ndim == 2 else ones, anisotropy=grid.spacing[-grid.ndim :])
    relief = np.ascontiguousarray(np.minimum(depth, 1e6, out=depth)).reshape(mask.shape)
    for axis in range(3 - grid.ndim, 3):
        reach = BLUR / grid.spacing[axis]
        if reach > 0.5:
            _blur_runs(np.moveaxis(relief, axis, 2), np.moveaxis(mask, axis, 2), reach)
    return relief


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
