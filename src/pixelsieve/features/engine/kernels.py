"""The compiled loops of the linear filters, of plain arithmetic, and of two sinks.

Arrays are ZYX and every loop runs plane by plane. A tap is one weight of a filter. Taps that fall
outside the source are mirrored (``d c b a | a b c d``). That is right because a plan cuts a source
short only at the image's edge.
"""

from typing import Any

import numpy as np

from pixelsieve._compiled.arrays import empty, zeros
from pixelsieve._compiled.jit import helper, inlined
from pixelsieve._compiled.simd import (
    LANES,
    WIDE,
    absolute,
    advanced,
    doubled,
    evens,
    load,
    load_at,
    load_wide,
    maximum,
    minimum,
    pointer,
    splat,
    sqrt,
    store,
    store_first,
)
from pixelsieve._compiled.step_abi import ORIGIN, Pointer, corner, step_kernel, upright_view, view

SUM, LEAST, GREATEST = range(3)
"""The modes of `separable`."""

OPERATIONS = (np.add, np.subtract, np.multiply, np.divide, np.maximum, np.minimum, np.sqrt, np.abs)


@helper
def mirrored(start: int, count: int, size: int) -> np.ndarray:
    """Return `count` indices from `start` on, reflected at the ends of ``range(size)``."""
    indices = empty(count, np.uint64)
    for i in range(count):
        index = start + i
        if not 0 <= index < size:
            index %= 2 * size
            index = min(index, 2 * size - 1 - index)
        indices[i] = index
    return indices


@inlined
def mirror_ends(lines: np.ndarray, line: int, lead: int, size: int, columns: np.ndarray) -> None:
    """Fill the margins of the row `line` of `lines` with the mirror image of its pixels.

    The `size` pixels start at the index `lead`. `columns` comes from `mirrored`, and names the
    pixel for each index of the row.
    """
    values = pointer(lines, (line, 0))
    real = pointer(lines, (line, lead))
    for x in range(lead):
        values[x] = real[columns[x]]
    for x in range(lead + size, len(columns)):
        values[x] = real[columns[x]]


@inlined
def _windows(
    data: Pointer, first: Pointer, second: Pointer, taps: int, x: int, weights: Pointer, mode: int
) -> tuple[Any, Any]:
    """Apply a 1D filter to 32 adjacent pixels in each of two image rows, and return both results.

    A result is the weighted sum, the minimum or the maximum of a window, by `mode`. The windows'
    values lie in `data` at ``first[tap] + x`` and at ``second[tap] + x``.
    """
    a = load_at(data, first[0] + x) * weights[0]
    b = load_at(data, second[0] + x) * weights[0]
    if mode == SUM:
        for tap in range(1, taps):
            a += load_at(data, first[tap] + x) * weights[tap]
            b += load_at(data, second[tap] + x) * weights[tap]
    else:
        for tap in range(1, taps):
            c = load_at(data, first[tap] + x)
            d = load_at(data, second[tap] + x)
            a, b = (
                (minimum(a, c), minimum(b, d)) if mode == LEAST else (maximum(a, c), maximum(b, d))
            )
    return a, b


@step_kernel
def separable(outs: Pointer, ins: Pointer, numbers: Pointer, weights: Pointer) -> None:
    """Filter down the columns and then across the rows: a weighted sum, minimum or maximum.

    `numbers` holds the mode, and the axis that counts as down (0 for Z, 1 for Y). For each of the
    two passes follow the number of taps, how many of them lie before the pixel, and the stride. Two
    rows are computed together, because each addition of a single sum has to wait for the one
    before.
    """
    mode = numbers[0]
    axis = numbers[1]
    taps_down = numbers[2]
    row_step = numbers[4]
    taps_across, column_step = numbers[5], numbers[7]
    source = view(ins, 0) if axis else upright_view(ins, 0)
    out = view(outs, 0) if axis else upright_view(outs, 0)
    depth, height, width = out.shape
    source_width = source.shape[2]
    top = corner(outs, ins, axis, numbers[3], row_step)
    left = corner(outs, ins, 2, numbers[6], column_step)
    rows = mirrored(top, (height - 1) * row_step + taps_down, source.shape[1])
    columns = mirrored(left, (width - 1) * column_step + taps_across, source_width)
    lead = max(-left, 0)  # the mirrored pixels before a row
    section = (len(columns) + source_width) // WIDE * WIDE + 4 * WIDE
    # Each line has three sections: a row after the first pass, its even values, and its odd values.
    lines = zeros((2, 3 * section), np.float32)
    offsets = empty(len(rows), np.int64)
    starts = empty((2, taps_across), np.int64)
    for row in range(len(rows)):
        offsets[row] = np.intp(rows[row]) * (source.strides[1] >> 2)  # from bytes to floats
    for tap in range(taps_across):
        starts[0, tap] = tap if column_step == 1 else (1 + tap % 2) * section + tap // 2
        starts[1, tap] = starts[0, tap] + 3 * section
    is_down_only = taps_across == column_step == 1 and left == 0 and weights[taps_down] == 1
    for z in range(depth):
        plane = pointer(source, (z, 0, 0))
        for y in range(0, height, 2):
            below = min(y + 1, height - 1)
            first = pointer(offsets, (y * row_step,))
            second = pointer(offsets, (below * row_step,))
            for x in range(0, source_width, WIDE):
                a, b = _windows(plane, first, second, taps_down, x, weights, mode)
                if is_down_only:
                    store(out, (z, y, x), a)
                    store(out, (z, below, x), b)
                else:
                    store(lines, (0, lead + x), a)
                    store(lines, (1, lead + x), b)
            if is_down_only:
                continue
            for line in range(2):
                mirror_ends(lines, line, lead, source_width, columns)
                for x in range(0, len(columns) if column_step == 2 else 0, WIDE):
                    even_values = evens(load_wide(lines, (line, x)))
                    store(lines, (line, section + x // 2), even_values)
                    odd_values = evens(load_wide(lines, (line, x + 1)))
                    store(lines, (line, 2 * section + x // 2), odd_values)
            first = pointer(starts, (0, 0))
            second = pointer(starts, (1, 0))
            for x in range(0, width, WIDE):
                data = pointer(lines, (0, 0))
                weights_across = advanced(weights, taps_down)
                a, b = _windows(data, first, second, taps_across, x, weights_across, mode)
                store(out, (z, y, x), a)
                store(out, (z, below, x), b)


@helper
def _neighbours(outs: Pointer, ins: Pointer, axis: int, count: int, shift: int, size: int) -> tuple:
    """Find what `count` pixels along an axis of an enlarged image are interpolated from.

    Return the (count, 2) indices of the source pixels on either side, and the weight of the second.
    The source has `size` pixels, and is enlarged ``2 ** shift`` times.
    """
    sides = empty((count, 2), np.uint32)
    weights = zeros(count + WIDE, np.float32)
    for i in range(count):
        position = 2 * (outs[ORIGIN + axis] + i) + 1 - (1 << shift)
        low = (position >> (shift + 1)) - ins[ORIGIN + axis]
        sides[i, 0], sides[i, 1] = min(max(low, 0), size - 1), min(low + 1, size - 1)
        weights[i] = (position & ((2 << shift) - 1)) / (2 << shift)
    return sides, weights


@step_kernel
def enlarge(outs: Pointer, ins: Pointer, shifts: Pointer, weights: Pointer) -> None:
    """Enlarge an image ``2 ** shifts`` times along Z, Y and X, by linear interpolation."""
    source, out = view(ins, 0), view(outs, 0)
    depth, height, width = out.shape
    source_width = source.shape[2]
    # With a plain constant as the axis, numba would compile the helper three times.
    planes, weights_z = _neighbours(outs, ins, np.intp(0), depth, shifts[0], source.shape[0])
    rows, weights_y = _neighbours(outs, ins, np.intp(1), height, shifts[1], source.shape[1])
    _, weights_x = _neighbours(outs, ins, np.intp(2), width, shifts[2], source_width)
    times = 1 << shifts[2]
    start = outs[ORIGIN + 2] - times // 2 - (ins[ORIGIN + 2] - 1) * times
    repeated = zeros((2, (source_width + 2) * times + 2 * WIDE), np.float32)
    lines = zeros((2, width + WIDE), np.float32)  # the last even and the last odd source row
    for z in range(depth):
        last_row = -1
        for y in range(height):
            for row in range(max(last_row + 1, rows[y, 0]), rows[y, 1] + 1):
                for x in range(0, source_width, LANES):
                    near = load(source, (planes[z, 0], row, x))
                    far = load(source, (planes[z, 1], row, x)) if shifts[0] else near
                    store(repeated, (0, 1 + x), near + (far - near) * weights_z[z])
                first_value = repeated[0, 1]
                last_value = repeated[0, source_width]
                repeated[0, 0] = first_value
                repeated[0, source_width + 1] = last_value
                for turn in range(shifts[2]):  # until each coarse value stands `times` times
                    for x in range(0, (source_width + 2) << turn, LANES):
                        store(repeated, (~turn & 1, 2 * x), doubled(load(repeated, (turn & 1, x))))
                for x in range(0, width, WIDE):
                    a = load_wide(repeated, (shifts[2] & 1, start + x))
                    b = load_wide(repeated, (shifts[2] & 1, start + times + x))
                    store(lines, (row & 1, x), a + (b - a) * load_wide(weights_x, (x,)))
                last_row = row
            upper = rows[y, 0] & 1
            lower = rows[y, 1] & 1
            weight = weights_y[y]
            for x in range(0, width, WIDE):
                above = load_wide(lines, (upper, x))
                below = load_wide(lines, (lower, x))
                store(out, (z, y, x), above + (below - above) * weight)


@inlined
def _operated(a: Any, b: Any, operation: int) -> Any:
    """Apply the function ``OPERATIONS[operation]`` to the vectors `a` and `b`, or to `a` alone."""
    if operation < 2:
        return a - b if operation else a + b
    if operation < 4:
        return a * b if operation == 2 else a / b
    if operation < 6:
        return maximum(a, b) if operation == 4 else minimum(a, b)
    return sqrt(a) if operation == 6 else absolute(a)


@step_kernel
def arithmetic(outs: Pointer, ins: Pointer, numbers: Pointer, weights: Pointer) -> None:
    """Apply one of `OPERATIONS` to each pixel, with a second image or a constant as its partner.

    `numbers` holds the operation's index, and 1 if the partner is the constant ``weights[0]``.
    """
    operation = numbers[0]
    is_constant = numbers[1]
    constant = splat(weights[0])
    first = view(ins, 0)
    second = view(ins, 1 - is_constant)
    out = view(outs, 0)
    for z in range(out.shape[0]):
        for y in range(out.shape[1]):
            for x in range(0, out.shape[2], LANES):
                other = constant if is_constant else load(second, (z, y, x))
                store(out, (z, y, x), _operated(load(first, (z, y, x)), other, operation))


@inlined
def part_start(outs: Pointer, ins: Pointer) -> tuple[int, int, int]:
    """Return the ZYX index in the output array at which a computed part of an image belongs."""
    return -corner(outs, ins, 0, 0, 1), -corner(outs, ins, 1, 0, 1), -corner(outs, ins, 2, 0, 1)


@step_kernel
def copy(outs: Pointer, ins: Pointer, numbers: Pointer, weights: Pointer) -> None:
    """Copy a computed part of a feature image to its place in the caller's output array."""
    source, out = view(ins, 0), view(outs, 0)
    depth, height, width = source.shape
    front, top, left = part_start(outs, ins)
    for z in range(depth):
        for y in range(height):
            for x in range(0, width, LANES):
                store_first(out, (front + z, top + y, left + x), load(source, (z, y, x)), width - x)


@step_kernel
def pick(outs: Pointer, ins: Pointer, points: Pointer, weights: Pointer) -> None:
    """Copy a computed feature image's values at some pixels to the caller's output array.

    `points` holds the number of points, then the Z, Y and X of each.
    """
    source, out = view(ins, 0), view(outs, 0)
    depth, height, width = source.shape
    front, top, left = part_start(outs, ins)
    for i in range(points[0]):
        z = points[3 * i + 1] - front
        y = points[3 * i + 2] - top
        x = points[3 * i + 3] - left
        if 0 <= z < depth and 0 <= y < height and 0 <= x < width:
            out[0, 0, i] = source[z, y, x]
