"""The compiled loop of the Gabor filters."""

from typing import Any

import numpy as np

from pixelsieve._compiled.arrays import zeros
from pixelsieve._compiled.jit import inlined
from pixelsieve._compiled.simd import LANES, advanced, load, splat, sqrt, store
from pixelsieve._compiled.step_abi import Pointer, corner, step_kernel, view
from pixelsieve.features.engine.kernels import mirror_ends, mirrored


@inlined
def _down(
    source: np.ndarray, z: int, rows: np.ndarray, centre: int, x: int, radius: int, taps: Pointer
) -> tuple[Any, Any, Any, Any]:
    """The cosine and the sine sum at a row and at the next, which share their loads."""
    above = load(source, (z, rows[np.uint64(centre)], x))
    below = load(source, (z, rows[np.uint64(centre + 1)], x))
    cos, sin, next_cos, next_sin = above * taps[0], splat(0), below * taps[0], splat(0)
    for tap in range(1, radius + 1):
        higher = load(source, (z, rows[np.uint64(centre - tap)], x))
        lower = load(source, (z, rows[np.uint64(centre + 1 + tap)], x))
        c, s = taps[2 * tap], taps[2 * tap + 1]
        cos, sin = cos + (below + higher) * c, sin + (below - higher) * s
        next_cos, next_sin = next_cos + (lower + above) * c, next_sin + (lower - above) * s
        above, below = higher, lower
    return cos, sin, next_cos, next_sin


@inlined
def _across(
    lines: np.ndarray, line: int, centre: int, radius: int, taps: Pointer, is_real: bool
) -> tuple[Any, Any]:
    """The two amplitudes, from a line of real parts and the next of imaginary ones.

    A wave along X or Y has no sines along the other axis, and is its own mirror image.
    """
    real_cos, real_sin = load(lines, (line, centre)) * taps[0], splat(0)
    other_cos, other_sin = load(lines, (line + 1, centre)) * taps[0], splat(0)
    if is_real:
        for tap in range(1, radius + 1):
            after, before = load(lines, (line, centre + tap)), load(lines, (line, centre - tap))
            real_cos += (after + before) * taps[2 * tap]
            real_sin += (after - before) * taps[2 * tap + 1]
    elif taps[3] == 0:
        for tap in range(1, radius + 1):
            after, before = load(lines, (line, centre + tap)), load(lines, (line, centre - tap))
            real_cos += (after + before) * taps[2 * tap]
            after = load(lines, (line + 1, centre + tap))
            other_cos += (after + load(lines, (line + 1, centre - tap))) * taps[2 * tap]
    else:
        for tap in range(1, radius + 1):
            c, s = taps[2 * tap], taps[2 * tap + 1]
            after, before = load(lines, (line, centre + tap)), load(lines, (line, centre - tap))
            real_cos, real_sin = real_cos + (after + before) * c, real_sin + (after - before) * s
            after = load(lines, (line + 1, centre + tap))
            before = load(lines, (line + 1, centre - tap))
            other_cos, other_sin = (
                other_cos + (after + before) * c,
                other_sin + (after - before) * s,
            )
    a, b = real_cos - other_sin, other_cos + real_sin
    rising = sqrt(a * a + b * b)
    if is_real or taps[3] == 0:
        return rising, rising
    a, b = real_cos + other_sin, other_cos - real_sin
    return rising, sqrt(a * a + b * b)


@step_kernel
def gabor_pair(outs: Pointer, ins: Pointer, numbers: Pointer, weights: Pointer) -> None:
    """The amplitudes of two Gabor filters that are mirror images in X, from shared passes.

    The weights are pairs of cosine and sine taps from the centre outwards: down, then across. A
    source that has been filtered along Z already has two parts, a real and an imaginary one.
    """
    tall, wide, parts = numbers[0], numbers[1], numbers[2]
    rising, falling, real = view(outs, 0), view(outs, 1), view(ins, 0)
    (depth, height, width), size = rising.shape, real.shape[2]
    left, across = corner(outs, ins, 2, wide, 1), advanced(weights, 2 * tall + 2)
    rows = mirrored(corner(outs, ins, 1, tall, 1), height + 2 * tall + 1, real.shape[1])
    columns = mirrored(left, width + 2 * wide, size)
    lead, is_real = max(-left, 0), parts == 1 and weights[3] == 0
    lines = zeros((4, len(columns) + size + LANES), np.float32)  # both parts of two rows
    for z in range(depth):
        for y in range(0, height, 2):
            for part in range(parts):
                source = view(ins, part)
                for x in range(0, size, LANES):
                    a, b, c, d = _down(source, z, rows, y + tall, x, tall, weights)
                    at = lead + x
                    if part:
                        a, b = load(lines, (0, at)) - b, load(lines, (1, at)) + a
                        c, d = load(lines, (2, at)) - d, load(lines, (3, at)) + c
                    store(lines, (0, at), a)
                    store(lines, (1, at), b)
                    store(lines, (2, at), c)
                    store(lines, (3, at), d)
            for line in range(4):
                mirror_ends(lines, line, lead, size, columns)
            for row in range(min(2, height - y)):
                for x in range(0, width, LANES):
                    a, b = _across(lines, 2 * row, x + wide, wide, across, is_real)
                    store(rising, (z, y + row, x), a)
                    store(falling, (z, y + row, x), b)
