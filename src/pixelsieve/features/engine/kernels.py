"""The compiled loops of the linear filters and of plain arithmetic.

Arrays are ZYX and every loop runs plane by plane. Taps that fall outside the source are mirrored
(``d c b a | a b c d``): the planner cuts a source short only at the image's edge.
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

SUM, LEAST, GREATEST = 0, 1, 2
OPERATIONS = (np.add, np.subtract, np.multiply, np.divide, np.maximum, np.minimum, np.sqrt, np.abs)


@helper
def mirrored(start: int, count: int, size: int) -> np.ndarray:
    """`count` indices from `start` on, folded into ``range(size)``."""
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
    """Fill the ends of a line whose `size` real values start at `lead`."""
    values, real = pointer(lines, (line, 0)), pointer(lines, (line, lead))
    for x in range(lead):
        values[x] = real[columns[x]]
    for x in range(lead + size, len(columns)):
        values[x] = real[columns[x]]


@inlined
def _windows(
    data: Pointer, first: Pointer, second: Pointer, taps: int, x: int, weights: Pointer, mode: int
) -> tuple[Any, Any]:
    """Two rows' sums or extremes, whose taps lie at ``first[tap] + x`` and ``second[tap] + x``."""
    a, b = load_at(data, first[0] + x) * weights[0], load_at(data, second[0] + x) * weights[0]
    if mode == SUM:
        for tap in range(1, taps):
            a += load_at(data, first[tap] + x) * weights[tap]
            b += load_at(data, second[tap] + x) * weights[tap]
    else:
        for tap in range(1, taps):
            c, d = load_at(data, first[tap] + x), load_at(data, second[tap] + x)
            a, b = (
                (minimum(a, c), minimum(b, d)) if mode == LEAST else (maximum(a, c), maximum(b, d))
            )
    return a, b


@step_kernel
def separable(outs: Pointer, ins: Pointer, numbers: Pointer, weights: Pointer) -> None:
    """Correlate down and then across, or take the window's extreme. Down may be along Z.

    `numbers` are the mode, the axis that is down, and for both passes the taps' count, how many lie
    before the pixel, and the stride. Two rows go together, as one sum would wait for itself.
    """
    mode, axis, tall, row_step = numbers[0], numbers[1], numbers[2], numbers[4]
    wide, column_step = numbers[5], numbers[7]
    source = view(ins, 0) if axis else upright_view(ins, 0)
    out = view(outs, 0) if axis else upright_view(outs, 0)
    (depth, height, width), size = out.shape, source.shape[2]
    top = corner(outs, ins, axis, numbers[3], row_step)
    left = corner(outs, ins, 2, numbers[6], column_step)
    rows = mirrored(top, (height - 1) * row_step + tall, source.shape[1])
    columns = mirrored(left, (width - 1) * column_step + wide, size)
    lead, half = max(-left, 0), (len(columns) + size) // WIDE * WIDE + 4 * WIDE
    lines = zeros((2, 3 * half), np.float32)  # each row, then its even values, then its odd ones
    offsets, starts = empty(len(rows), np.int64), empty((2, wide), np.int64)
    for row in range(len(rows)):
        offsets[row] = np.intp(rows[row]) * (source.strides[1] >> 2)
    for tap in range(wide):
        starts[0, tap] = tap if column_step == 1 else (1 + tap % 2) * half + tap // 2
        starts[1, tap] = starts[0, tap] + 3 * half
    is_down_only = wide == column_step == 1 and left == 0 and weights[tall] == 1
    for z in range(depth):
        plane = pointer(source, (z, 0, 0))
        for y in range(0, height, 2):
            below = min(y + 1, height - 1)
            first, second = pointer(offsets, (y * row_step,)), pointer(offsets, (below * row_step,))
            for x in range(0, size, WIDE):
                a, b = _windows(plane, first, second, tall, x, weights, mode)
                if is_down_only:
                    store(out, (z, y, x), a)
                    store(out, (z, below, x), b)
                else:
                    store(lines, (0, lead + x), a)
                    store(lines, (1, lead + x), b)
            if is_down_only:
                continue
            for line in range(2):
                mirror_ends(lines, line, lead, size, columns)
                for x in range(0, len(columns) if column_step == 2 else 0, WIDE):
                    store(lines, (line, half + x // 2), evens(load_wide(lines, (line, x))))
                    store(lines, (line, 2 * half + x // 2), evens(load_wide(lines, (line, x + 1))))
            first, second = pointer(starts, (0, 0)), pointer(starts, (1, 0))
            for x in range(0, width, WIDE):
                a, b = _windows(
                    pointer(lines, (0, 0)), first, second, wide, x, advanced(weights, tall), mode
                )
                store(out, (z, y, x), a)
                store(out, (z, below, x), b)


@helper
def _neighbours(outs: Pointer, ins: Pointer, axis: int, count: int, shift: int, size: int) -> tuple:
    """For fine pixels: the coarse pixels on either side, and the weight of the second."""
    sides, weights = empty((count, 2), np.uint32), zeros(count + WIDE, np.float32)
    for i in range(count):
        position = 2 * (outs[ORIGIN + axis] + i) + 1 - (1 << shift)
        low = (position >> (shift + 1)) - ins[ORIGIN + axis]
        sides[i, 0], sides[i, 1] = min(max(low, 0), size - 1), min(low + 1, size - 1)
        weights[i] = (position & ((2 << shift) - 1)) / (2 << shift)
    return sides, weights


@step_kernel
def enlarge(outs: Pointer, ins: Pointer, shifts: Pointer, weights: Pointer) -> None:
    """Interpolate linearly onto a grid that is ``2 ** shifts`` times finer."""
    source, out = view(ins, 0), view(outs, 0)
    (depth, height, width), size = out.shape, source.shape[2]
    # With a plain constant as the axis, numba would compile the helper three times.
    planes, deep = _neighbours(outs, ins, np.intp(0), depth, shifts[0], source.shape[0])
    rows, low = _neighbours(outs, ins, np.intp(1), height, shifts[1], source.shape[1])
    _, right = _neighbours(outs, ins, np.intp(2), width, shifts[2], size)
    times = 1 << shifts[2]
    start = outs[ORIGIN + 2] - times // 2 - (ins[ORIGIN + 2] - 1) * times
    spread = zeros((2, (size + 2) * times + 2 * WIDE), np.float32)
    lines = zeros((2, width + WIDE), np.float32)  # the last even and the last odd source row
    for z in range(depth):
        done = -1
        for y in range(height):
            for row in range(max(done + 1, rows[y, 0]), rows[y, 1] + 1):
                for x in range(0, size, LANES):
                    near = load(source, (planes[z, 0], row, x))
                    far = load(source, (planes[z, 1], row, x)) if shifts[0] else near
                    store(spread, (0, 1 + x), near + (far - near) * deep[z])
                spread[0, 0], spread[0, size + 1] = spread[0, 1], spread[0, size]
                for turn in range(shifts[2]):  # until each coarse value stands `times` times
                    for x in range(0, (size + 2) << turn, LANES):
                        store(spread, (~turn & 1, 2 * x), doubled(load(spread, (turn & 1, x))))
                for x in range(0, width, WIDE):
                    a = load_wide(spread, (shifts[2] & 1, start + x))
                    b = load_wide(spread, (shifts[2] & 1, start + times + x))
                    store(lines, (row & 1, x), a + (b - a) * load_wide(right, (x,)))
                done = row
            upper, lower, weight = rows[y, 0] & 1, rows[y, 1] & 1, low[y]
            for x in range(0, width, WIDE):
                above, below = load_wide(lines, (upper, x)), load_wide(lines, (lower, x))
                store(out, (z, y, x), above + (below - above) * weight)


@inlined
def _operated(a: Any, b: Any, operation: int) -> Any:
    """In the order of `OPERATIONS`."""
    if operation < 2:
        return a - b if operation else a + b
    if operation < 4:
        return a * b if operation == 2 else a / b
    if operation < 6:
        return maximum(a, b) if operation == 4 else minimum(a, b)
    return sqrt(a) if operation == 6 else absolute(a)


@step_kernel
def arithmetic(outs: Pointer, ins: Pointer, numbers: Pointer, weights: Pointer) -> None:
    """Combine each pixel with that of a second input, or with a constant."""
    operation, is_constant, constant = numbers[0], numbers[1], splat(weights[0])
    first, second, out = view(ins, 0), view(ins, 1 - is_constant), view(outs, 0)
    for z in range(out.shape[0]):
        for y in range(out.shape[1]):
            for x in range(0, out.shape[2], LANES):
                other = constant if is_constant else load(second, (z, y, x))
                store(out, (z, y, x), _operated(load(first, (z, y, x)), other, operation))


@inlined
def part_start(outs: Pointer, ins: Pointer) -> tuple[int, int, int]:
    """For a sink: where in the whole box the part that it gets begins."""
    return -corner(outs, ins, 0, 0, 1), -corner(outs, ins, 1, 0, 1), -corner(outs, ins, 2, 0, 1)


@step_kernel
def copy(outs: Pointer, ins: Pointer, numbers: Pointer, weights: Pointer) -> None:
    """The sink that keeps a result as it is."""
    source, out = view(ins, 0), view(outs, 0)
    (depth, height, width), (front, top, left) = source.shape, part_start(outs, ins)
    for z in range(depth):
        for y in range(height):
            for x in range(0, width, LANES):
                store_first(out, (front + z, top + y, left + x), load(source, (z, y, x)), width - x)


@step_kernel
def pick(outs: Pointer, ins: Pointer, points: Pointer, weights: Pointer) -> None:
    """The sink that keeps some pixels. `points` has their count, then each one's ZYX."""
    source, out = view(ins, 0), view(outs, 0)
    (depth, height, width), (front, top, left) = source.shape, part_start(outs, ins)
    for i in range(points[0]):
        z, y, x = points[3 * i + 1] - front, points[3 * i + 2] - top, points[3 * i + 3] - left
        if 0 <= z < depth and 0 <= y < height and 0 <= x < width:
            out[0, 0, i] = source[z, y, x]
