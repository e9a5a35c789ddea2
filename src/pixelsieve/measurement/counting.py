"""Count the pixels and the connected parts of each class, block by block, on all cores.

It works on *runs*: stretches of one value along X. Labels have far fewer runs than pixels. A
*piece* is a connected part within one block. The `Stitcher` joins pieces across blocks, as it does
for objects. Within a block, runs are joined here: `pieces.connected` would give each pixel a label
that nothing reads, and counting would take 2.5 times as long in planes.
"""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from pixelsieve._compiled.jit import kernel
from pixelsieve._compiled.threads import thread_map
from pixelsieve.image.boxes import Box, Triple
from pixelsieve.objects.pieces import Face, Stitcher, groups_of, next_corner, root_of
from pixelsieve.objects.regions import run_starts


class _Counted(NamedTuple):
    """The numbers of pixels and connected parts of each class in one block of a label image.

    `pixels` is (planes, classes), `pieces` counts each class's parts, and `runs` the stretches of
    one value along X. `faces` lists the parts on each face that another block shares, each as the
    index of its first run times the number of classes, plus its class.
    """

    box: Box
    pixels: np.ndarray
    pieces: np.ndarray
    faces: dict[Face, np.ndarray]
    runs: int


def count_classes(
    blocks: Iterable[tuple[Box, np.ndarray]], ids: np.ndarray, shape: Triple
) -> tuple[np.ndarray, np.ndarray]:
    """Count each class's pixels and connected parts. Pixels that share a corner are connected.

    Parameters
    ----------
    blocks
        Each block's box and its ZYX values, in C order.
    ids
        The classes, in ascending order. Other values are not counted.
    shape
        The volume's lengths along Z, Y and X.

    Returns
    -------
    planes : ndarray
        The pixels of each class in each plane.
    parts : ndarray
        The number of connected parts of each class.

    Examples
    --------
    >>> left = ((0, 1), (0, 1), (0, 3)), np.array([[[1, 0, 1]]])
    >>> right = ((0, 1), (0, 1), (3, 6)), np.array([[[1, 2, 2]]])
    >>> count_classes([left, right], np.array([1, 2]), (1, 1, 6))
    (array([[3, 2]]), array([2, 1]))
    """
    planes = np.zeros((shape[0], len(ids)), np.int64)
    parts = np.zeros(len(ids), np.int64)
    stitcher = Stitcher(shape)
    earlier_runs = 0
    for counted in thread_map(partial(_count, ids, shape), _overlapping(blocks, shape)):
        planes[slice(*counted.box[0])] += counted.pixels
        parts += counted.pieces
        for face, on_face in counted.faces.items():
            stitcher.add_face(face, on_face + earlier_runs * len(ids))
        earlier_runs += counted.runs
    pairs = stitcher.links()
    if pairs.size:  # Of the pieces that form one part, only the first counts.
        names, ends = np.unique(pairs, return_inverse=True)
        _, firsts = np.unique(groups_of(ends.reshape(-1, 2), len(names)), return_index=True)
        parts -= np.bincount(np.delete(names, firsts) % len(ids), minlength=len(ids))
    return planes, parts


def _overlapping(
    blocks: Iterable[tuple[Box, np.ndarray]], shape: Triple
) -> Iterator[tuple[Box, np.ndarray]]:
    """Yield each block of labels with one more pixel, its neighbour's, at the start of each axis.

    So connected parts can be joined across blocks. The bounding boxes stay as they are.
    """
    layers: dict[Face, np.ndarray] = {}
    for box, block in blocks:
        corner = tuple(start for start, _ in box)
        wider = np.pad(block, [(int(start > 0), 0) for start in corner]) if any(corner) else block
        for axis, (start, _) in enumerate(box):
            if start > 0:
                np.moveaxis(wider, axis, 0)[0] = layers.pop((axis, corner))
        for axis, (_, stop) in enumerate(box):
            if stop < shape[axis]:
                layers[axis, next_corner(box, axis)] = wider.take(-1, axis)
        yield box, wider


def _count(ids: np.ndarray, shape: Triple, job: tuple[Box, np.ndarray]) -> _Counted:
    """Count each class's pixels and connected parts in one block, which overlaps its neighbours."""
    box, block = job
    block = np.ascontiguousarray(block)
    depth, height, width = block.shape
    corner = tuple(start for start, _ in box)

    starts = np.append(run_starts(block), block.size)
    values = block.ravel()[starts[:-1]]
    classes = np.searchsorted(ids, values).clip(max=len(ids) - 1)  # each run's index in `ids`
    classes[ids[classes] != values] = -1
    rows = np.searchsorted(starts, np.arange(0, block.size + 1, width))  # each row's first run

    borrowed = np.sign(corner)  # the layers that are a neighbour's, along each axis
    pixels = np.zeros((depth, len(ids)), np.int64)
    _add_pixels(starts, classes, rows, height, borrowed[1], borrowed[2], pixels)
    roots = _roots(starts, classes, rows, height, width)
    is_root = roots == np.arange(len(roots))
    pieces = np.bincount(classes[is_root] + 1, minlength=len(ids) + 1)[1:]

    def pieces_in(axis: int, layer: int) -> np.ndarray:
        runs = _face_runs(rows, height, axis, layer)
        runs = runs[classes[runs] >= 0]
        return np.asarray(roots[runs] * len(ids) + classes[runs])

    faces = {}
    for axis, (start, stop) in enumerate(box):
        if start > 0:
            faces[axis, corner] = pieces_in(axis, 0)
        if stop < shape[axis]:
            faces[axis, next_corner(box, axis)] = pieces_in(axis, -1)
    return _Counted(box, pixels[borrowed[0] :], pieces, faces, len(roots))


def _face_runs(rows: np.ndarray, height: int, axis: int, layer: int) -> np.ndarray:
    """Return the indices of the runs (stretches of one value along X) on one face of a block.

    `layer` is 0 for the first face along `axis`, or -1 for the last. `rows` has the index of each
    image row's first run, and ends with the number of runs.
    """
    if axis == 2:
        return rows[1:] - 1 if layer else rows[:-1]
    firsts, stops = (ends.reshape(-1, height).take(layer, axis) for ends in (rows[:-1], rows[1:]))
    counts = stops - firsts
    return np.asarray(np.repeat(stops - counts.cumsum(), counts) + np.arange(counts.sum()))


@kernel("i8[::1](i8[::1], i8[::1], i8[::1], i8, i8)")
def _roots(
    starts: np.ndarray, classes: np.ndarray, rows: np.ndarray, height: int, width: int
) -> np.ndarray:
    """Label the connected parts of run-length encoded labels. Return each run's part's first run.

    `starts` has each run's flat index, `classes` each run's class, and `rows` each row's first run.
    """
    parents = np.arange(len(classes))
    for row in range(len(rows) - 1):
        # The earlier rows that touch this one: one in its plane, and three in the plane before.
        for back, step in ((0, -1), (height, -1), (height, 0), (height, 1)):
            if row < back or not 0 <= row % height + step < height:
                continue
            earlier = row - back + step
            shift = (row - earlier) * width
            first = rows[earlier]
            for run in range(rows[row], rows[row + 1]):
                while starts[first + 1] < starts[run] - shift:
                    first += 1
                other = first
                while other < rows[earlier + 1] and starts[other] <= starts[run + 1] - shift:
                    if classes[other] == classes[run]:
                        root = root_of(parents, run)
                        other_root = root_of(parents, other)
                        parents[max(root, other_root)] = min(root, other_root)
                    other += 1
    for run in range(len(parents)):
        parents[run] = parents[parents[run]]
    return parents


@kernel("void(i8[::1], i8[::1], i8[::1], i8, i8, i8, i8[:, ::1])")
def _add_pixels(
    starts: np.ndarray,
    classes: np.ndarray,
    rows: np.ndarray,
    height: int,
    top: int,
    left: int,
    pixels: np.ndarray,
) -> None:
    """Add the pixel counts of run-length encoded labels to `pixels`, which is (planes, classes).

    The first `top` rows and `left` columns are a neighbouring block's, and are not counted.
    """
    for row in range(len(rows) - 1):
        for run in range(rows[row], rows[row + 1]):
            if row % height >= top and classes[run] >= 0:
                borrowed = left if run == rows[row] else 0
                pixels[row // height, classes[run]] += starts[run + 1] - starts[run] - borrowed
