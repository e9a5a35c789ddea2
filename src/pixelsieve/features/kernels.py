"""The compiled loops of the linear filters.

Arrays are ZYX and every loop runs plane by plane. `top` and `left` give the position in the
source of the first tap for the first output pixel. Taps that fall outside the source are mirrored
(``d c b a | a b c d``): the planner cuts a source short only at the image's edge.
"""

import numpy as np

from pixelsieve.parallel import helper, kernel
from pixelsieve.simd import LANES, load, maximum, minimum, splat, sqrt, store, store_first

SUM, LEAST, GREATEST = 0, 1, 2


@helper
def mirrored(start: int, count: int, size: int) -> np.ndarray:
    """`count` indices from `start` on, folded into ``range(size)``."""
    indices = np.empty(count, np.uint64)
    for i in range(count):
        index = start + i
        if not 0 <= index < size:
            index %= 2 * size
            index = min(index, 2 * size - 1 - index)
        indices[i] = index
    return indices


@helper
def _mirror_ends(line: np.ndarray, lead: int, size: int, columns: np.ndarray) -> None:
    """Fill the ends of a line whose `size` real values start at `lead`."""
    for x in range(lead):
        line[x] = line[lead + np.intp(columns[x])]
    for x in range(lead + size, len(columns)):
        line[x] = line[lead + np.intp(columns[x])]


@kernel("void(f4[:, :, :], f4[::1], f4[::1], i8, i8, i8, i8, i8, f4[:, :, :])")
def separable(
    source: np.ndarray,
    down: np.ndarray,
    across: np.ndarray,
    top: int,
    left: int,
    row_step: int,
    column_step: int,
    mode: int,
    out: np.ndarray,
) -> None:
    """Correlate with the taps `down` and `across`, or take their window's extreme."""
    (_, height, width), size = out.shape, source.shape[2]
    dense = (width - 1) * column_step + 1
    rows = mirrored(top, (height - 1) * row_step + len(down), source.shape[1])
    columns = mirrored(left, dense + len(across) - 1, size)
    lead = max(-left, 0)
    line = np.zeros(len(columns) + size + LANES, np.float32)
    full = np.zeros(dense + LANES, np.float32)
    for z in range(len(out)):
        for y in range(height):
            first = np.uint64(y * row_step)
            for x in range(0, size, LANES):
                value = load(source, (z, rows[first], x)) * down[0]
                for tap in range(1, len(down)):
                    term = load(source, (z, rows[first + np.uint64(tap)], x))
                    if mode == SUM:
                        value += term * down[np.uint64(tap)]
                    else:
                        value = minimum(value, term) if mode == LEAST else maximum(value, term)
                store(line, (lead + x,), value)
            _mirror_ends(line, lead, size, columns)
            for x in range(0, dense, LANES):
                value = load(line, (x,)) * across[0]
                for tap in range(1, len(across)):
                    term = load(line, (x + tap,))
                    if mode == SUM:
                        value += term * across[np.uint64(tap)]
                    else:
                        value = minimum(value, term) if mode == LEAST else maximum(value, term)
                if column_step == 1:
                    store_first(out, (z, y, x), value, width - x)
                else:
                    store(full, (x,), value)
            if column_step == 2:
                for x in range(width):
                    out[z, y, x] = full[np.uint64(2 * x)]


@kernel("void(f4[:, :, :], f4[:, :, :], b1, f4[:, ::1], f4[:, ::1], i8, i8, f4[:, :, :, :])")
def gabor_pair(
    real: np.ndarray,
    imaginary: np.ndarray,
    is_complex: bool,
    down: np.ndarray,
    across: np.ndarray,
    top: int,
    left: int,
    out: np.ndarray,
) -> None:
    """The amplitudes of two Gabor filters that are mirror images in X, from shared passes.

    `down` and `across` hold the cosine and sine taps from the centre outwards. The source is
    complex when it has been filtered along Z already.
    """
    (_, depth, height, width), size = out.shape, real.shape[2]
    tall, wide = len(down) - 1, len(across) - 1
    rows = mirrored(top, height + 2 * tall, real.shape[1])
    columns = mirrored(left, width + 2 * wide, size)
    lead = max(-left, 0)
    even = np.zeros(len(columns) + size + LANES, np.float32)
    odd = np.zeros(len(columns) + size + LANES, np.float32)
    for z in range(depth):
        for y in range(height):
            for part in range(2 if is_complex else 1):
                source = imaginary if part else real
                for x in range(0, size, LANES):
                    cos, sin = load(source, (z, rows[y + tall], x)) * down[0, 0], splat(0)
                    for tap in range(1, tall + 1):
                        after = load(source, (z, rows[np.uint64(y + tall + tap)], x))
                        before = load(source, (z, rows[np.uint64(y + tall - tap)], x))
                        cos += (after + before) * down[np.uint64(tap), 0]
                        sin += (after - before) * down[np.uint64(tap), 1]
                    if part:
                        cos, sin = load(even, (lead + x,)) - sin, load(odd, (lead + x,)) + cos
                    store(even, (lead + x,), cos)
                    store(odd, (lead + x,), sin)
            _mirror_ends(even, lead, size, columns)
            _mirror_ends(odd, lead, size, columns)
            for x in range(0, width, LANES):
                centre = x + wide
                even_cos, even_sin = load(even, (centre,)) * across[0, 0], splat(0)
                odd_cos, odd_sin = load(odd, (centre,)) * across[0, 0], splat(0)
                for tap in range(1, wide + 1):
                    c, s = across[np.uint64(tap), 0], across[np.uint64(tap), 1]
                    after, before = load(even, (centre + tap,)), load(even, (centre - tap,))
                    even_cos += (after + before) * c
                    even_sin += (after - before) * s
                    after, before = load(odd, (centre + tap,)), load(odd, (centre - tap,))
                    odd_cos += (after + before) * c
                    odd_sin += (after - before) * s
                a, b = even_cos - odd_sin, odd_cos + even_sin
                store_first(out, (0, z, y, x), sqrt(a * a + b * b), width - x)
                a, b = even_cos + odd_sin, odd_cos - even_sin
                store_first(out, (1, z, y, x), sqrt(a * a + b * b), width - x)


@helper
def _neighbours(start: int, count: int, shift: int, origin: int, size: int) -> tuple:
    """For fine pixels: the coarse pixels on either side, and the weight of the second."""
    sides, weights = np.empty((count, 2), np.uint32), np.empty(count, np.float32)
    for i in range(count):
        position = 2 * (start + i) + 1 - (1 << shift)
        low = (position >> (shift + 1)) - origin
        sides[i, 0], sides[i, 1] = min(max(low, 0), size - 1), min(low + 1, size - 1)
        weights[i] = (position & ((2 << shift) - 1)) / (2 << shift)
    return sides, weights


@kernel("void(f4[:, :, :], UniTuple(i8, 3), UniTuple(i8, 3), UniTuple(i8, 3), f4[:, :, :])")
def enlarge(
    source: np.ndarray, origin: tuple, start: tuple, shifts: tuple, out: np.ndarray
) -> None:
    """Interpolate linearly onto a grid that is ``2 ** shifts`` times finer.

    `origin` and `start` are the positions of `source` and `out`, each on its own grid.
    """
    (depth, height, width), size = out.shape, source.shape[2]
    planes, deep = _neighbours(start[0], depth, shifts[0], origin[0], source.shape[0])
    rows, low = _neighbours(start[1], height, shifts[1], origin[1], source.shape[1])
    columns, right = _neighbours(start[2], width, shifts[2], origin[2], size)
    coarse = np.zeros(size + LANES, np.float32)
    lines = np.zeros((2, width + LANES), np.float32)  # the last even and the last odd source row
    for z in range(depth):
        done = -1
        for y in range(height):
            for row in range(max(done + 1, rows[y, 0]), rows[y, 1] + 1):
                for x in range(0, size, LANES):
                    near = load(source, (planes[z, 0], row, x))
                    far = load(source, (planes[z, 1], row, x)) if shifts[0] else near
                    store(coarse, (x,), near + (far - near) * deep[z])
                for x in range(width):
                    a, b = coarse[columns[x, 0]], coarse[columns[x, 1]]
                    lines[row & 1, x] = a + (b - a) * right[x]
                done = row
            for x in range(0, width, LANES):
                above, below = load(lines, (rows[y, 0] & 1, x)), load(lines, (rows[y, 1] & 1, x))
                store_first(out, (z, y, x), above + (below - above) * low[y], width - x)
