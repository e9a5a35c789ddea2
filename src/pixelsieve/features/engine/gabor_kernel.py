"""The compiled loop of the Gabor filters.

A Gabor filter is separable: one complex filter runs down the columns, and another across the rows.
The weights (taps) of each are pairs of a cosine and a sine, from the centre outwards.
"""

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
    """Apply a 1D Gabor filter along Y to 16 adjacent pixels, in the row `centre` and the next.

    Return the cosine sums and the sine sums of the first row, then those of the second. The two
    rows share the values that they load.
    """
    above = load(source, (z, rows[np.uint64(centre)], x))
    below = load(source, (z, rows[np.uint64(centre + 1)], x))
    cos = above * taps[0]
    sin = splat(0)
    next_cos = below * taps[0]
    next_sin = splat(0)
    for tap in range(1, radius + 1):
        higher = load(source, (z, rows[np.uint64(centre - tap)], x))
        lower = load(source, (z, rows[np.uint64(centre + 1 + tap)], x))
        cos_tap, sin_tap = taps[2 * tap], taps[2 * tap + 1]
        cos = cos + (below + higher) * cos_tap
        sin = sin + (below - higher) * sin_tap
        next_cos = next_cos + (lower + above) * cos_tap
        next_sin = next_sin + (lower - above) * sin_tap
        above, below = higher, lower
    return cos, sin, next_cos, next_sin


@inlined
def _across(
    lines: np.ndarray, line: int, centre: int, radius: int, taps: Pointer, is_real: bool
) -> tuple[Any, Any]:
    """Filter 16 adjacent pixels along X, and return the amplitudes of two mirrored Gabor filters.

    The row `line` of `lines` holds the real parts, and the next row the imaginary parts. A wave
    along X has no imaginary parts (`is_real`), and a wave along Y has no sines along X. Each of
    those two is its own mirror image.
    """
    real_cos = load(lines, (line, centre)) * taps[0]
    real_sin = splat(0)
    imag_cos = load(lines, (line + 1, centre)) * taps[0]
    imag_sin = splat(0)
    if is_real:
        for tap in range(1, radius + 1):
            after = load(lines, (line, centre + tap))
            before = load(lines, (line, centre - tap))
            real_cos += (after + before) * taps[2 * tap]
            real_sin += (after - before) * taps[2 * tap + 1]
    elif taps[3] == 0:  # the first sine beside the centre
        for tap in range(1, radius + 1):
            after = load(lines, (line, centre + tap))
            before = load(lines, (line, centre - tap))
            real_cos += (after + before) * taps[2 * tap]
            after = load(lines, (line + 1, centre + tap))
            imag_cos += (after + load(lines, (line + 1, centre - tap))) * taps[2 * tap]
    else:
        for tap in range(1, radius + 1):
            cos_tap, sin_tap = taps[2 * tap], taps[2 * tap + 1]
            after = load(lines, (line, centre + tap))
            before = load(lines, (line, centre - tap))
            real_cos = real_cos + (after + before) * cos_tap
            real_sin = real_sin + (after - before) * sin_tap
            after = load(lines, (line + 1, centre + tap))
            before = load(lines, (line + 1, centre - tap))
            imag_cos = imag_cos + (after + before) * cos_tap
            imag_sin = imag_sin + (after - before) * sin_tap
    real = real_cos - imag_sin
    imag = imag_cos + real_sin
    amplitude = sqrt(real * real + imag * imag)
    if is_real or taps[3] == 0:
        return amplitude, amplitude
    real = real_cos + imag_sin
    imag = imag_cos - real_sin
    return amplitude, sqrt(real * real + imag * imag)


@step_kernel
def gabor_pair(outs: Pointer, ins: Pointer, numbers: Pointer, weights: Pointer) -> None:
    """Write the amplitudes of two Gabor filters that are mirror images in X.

    `numbers` holds the radius along Y, the radius along X, and the number of inputs. An image that
    has been filtered along Z is two inputs: its real and its imaginary part. `weights` holds the
    taps along Y, then those along X.
    """
    radius_y, radius_x, parts = numbers[0], numbers[1], numbers[2]
    towards_right = view(outs, 0)
    towards_left = view(outs, 1)
    first_input = view(ins, 0)
    depth, height, width = towards_right.shape
    source_width = first_input.shape[2]
    left = corner(outs, ins, 2, radius_x, 1)
    taps_x = advanced(weights, 2 * radius_y + 2)
    top = corner(outs, ins, 1, radius_y, 1)
    rows = mirrored(top, height + 2 * radius_y + 1, first_input.shape[1])
    columns = mirrored(left, width + 2 * radius_x, source_width)
    lead = max(-left, 0)
    is_real = parts == 1 and weights[3] == 0
    lines = zeros((4, len(columns) + source_width + LANES), np.float32)  # both parts of two rows
    for z in range(depth):
        for y in range(0, height, 2):
            for part in range(parts):
                source = view(ins, part)
                for x in range(0, source_width, LANES):
                    re_0, im_0, re_1, im_1 = _down(
                        source, z, rows, y + radius_y, x, radius_y, weights
                    )
                    at = lead + x
                    if part:  # add i times the response of the imaginary part
                        re_0, im_0 = load(lines, (0, at)) - im_0, load(lines, (1, at)) + re_0
                        re_1, im_1 = load(lines, (2, at)) - im_1, load(lines, (3, at)) + re_1
                    store(lines, (0, at), re_0)
                    store(lines, (1, at), im_0)
                    store(lines, (2, at), re_1)
                    store(lines, (3, at), im_1)
            for line in range(4):
                mirror_ends(lines, line, lead, source_width, columns)
            for row in range(min(2, height - y)):
                for x in range(0, width, LANES):
                    first, second = _across(lines, 2 * row, x + radius_x, radius_x, taps_x, is_real)
                    store(towards_right, (z, y + row, x), first)
                    store(towards_left, (z, y + row, x), second)
