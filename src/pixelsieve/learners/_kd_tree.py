"""Exact k-nearest-neighbour votes, for `LANES` queries at a time.

The rows of each class form a k-d tree, and a packet of queries walks the trees together. That is
quickest when the queries are alike, as neighbouring pixels are. A packet first looks at a few
leaves of the class that won the last one. If no row of another class is as near as those, the vote
is unanimous, and it does not matter which rows are the very nearest.
"""

from typing import Any

import numpy as np

from pixelsieve._compiled.jit import helper, kernel
from pixelsieve._compiled.simd import LANES, any_at_most, load, maximum, splat, store, total
from pixelsieve.learners._knn_vote import FAR, admit, count_votes, fill, frame, single_precision

_START, _STOP, _LOWER = range(3)
_LEAF = 16
_GLANCE = 2  # leaves


class NeighbourSearch:
    """The rows of a table, arranged to find the `n_neighbors` nearest in Euclidean distance."""

    def __init__(
        self, table: np.ndarray, labels: np.ndarray, n_classes: int, n_neighbors: int
    ) -> None:
        self._frame = frame(table)
        self._n_classes, self._k = n_classes, min(n_neighbors, len(table))
        points = single_precision(table[np.argsort(labels, kind="stable")], *self._frame)
        stops = np.cumsum(np.bincount(labels.astype(np.int64), minlength=n_classes))
        nodes = np.zeros((2 * len(points) + n_classes, 3), np.int64)
        nodes[1:n_classes, _START], nodes[:n_classes, _STOP] = stops[:-1], stops
        boxes = np.empty((len(nodes), 2, points.shape[1]), np.float32)
        weights = np.ones(len(points), np.float32)
        count = _build(points, weights, nodes, boxes, n_classes)
        self._trees = (points, weights, nodes[:count].copy(), boxes[:count].copy())

    def shares(self, table: np.ndarray) -> np.ndarray:
        """Each class's share of the votes: from (rows, columns) to float32 (classes, rows)."""
        rows, columns = table.shape
        count = -(-rows // LANES)
        whole = table[np.arange(count * LANES).clip(max=rows - 1)]
        packets = whole.reshape(count, LANES, columns).swapaxes(1, 2)
        return self.packet_shares(packets).swapaxes(0, 1).reshape(self._n_classes, -1)[:, :rows]

    def packet_shares(self, packets: np.ndarray) -> np.ndarray:
        """The same, from (packets, columns, LANES) to (packets, classes, LANES)."""
        origin, unit = self._frame
        shares = np.empty((len(packets), self._n_classes, LANES), np.float32)
        trees = (np.require(array, requirements="W") for array in self._trees)
        _vote(single_precision(packets, origin[:, None], unit), *trees, self._k, shares)
        return shares


@kernel("i8(f4[:, ::1], f4[::1], i8[:, ::1], f4[:, :, ::1], i8)")
def _build(
    points: np.ndarray, weights: np.ndarray, nodes: np.ndarray, boxes: np.ndarray, count: int
) -> int:
    """Halve the first `count` nodes down to leaves. Identical points become one, with a weight."""
    for node in range(len(nodes)):
        if node == count:
            break
        start, stop = nodes[node, _START], nodes[node, _STOP]
        widest = _bound(points[start:stop], boxes[node])
        if widest < 0 and stop > start:
            weights[start], nodes[node, _STOP] = stop - start, start + 1
        elif stop - start > _LEAF:
            cut = (float(boxes[node, 0, widest]) + float(boxes[node, 1, widest])) / 2
            middle = start + _partition(points[start:stop], widest, cut, boxes[node, 1, widest])
            nodes[node, _LOWER] = count
            nodes[count, _START], nodes[count, _STOP] = start, middle
            nodes[count + 1, _START], nodes[count + 1, _STOP] = middle, stop
            count += 2
    return count


@helper
def _bound(points: np.ndarray, box: np.ndarray) -> int:
    """Fit a box around the points. Returns its widest column, or -1 if it has no width."""
    widest, width = -1, np.float32(0)
    for column in range(points.shape[1]):
        low, high = FAR, -FAR
        for point in range(len(points)):
            low, high = min(low, points[point, column]), max(high, points[point, column])
        box[0, column], box[1, column] = low, high
        if high - low > width:
            widest, width = column, high - low
    return widest


@helper
def _partition(points: np.ndarray, column: int, cut: float, top: float) -> int:
    """Move the points up to `cut`, but never those at `top`, to the front. Returns their number."""
    front = 0
    for point in range(len(points)):
        if points[point, column] <= cut and points[point, column] < top:
            for c in range(points.shape[1]):
                points[front, c], points[point, c] = points[point, c], points[front, c]
            front += 1
    return front


@kernel("void(f4[:, :, ::1], f4[:, ::1], f4[::1], i8[:, ::1], f4[:, :, ::1], i8, f4[:, :, ::1])")
def _vote(
    packets: np.ndarray,
    points: np.ndarray,
    weights: np.ndarray,
    nodes: np.ndarray,
    boxes: np.ndarray,
    k: int,
    shares: np.ndarray,
) -> None:
    classes, size, trees = shares.shape[1], len(points), (points, weights, nodes, boxes)
    nearest, tied = np.empty((k, LANES), np.float32), np.empty((classes, LANES), np.float32)
    distances = np.empty((size, LANES), np.float32)
    labels, counts = np.empty(size, np.uint32), np.empty(size, np.float32)
    stack, gaps = np.empty(len(nodes), np.uint32), np.empty((len(nodes), LANES), np.float32)
    work, favourite = (nearest, distances, counts, stack, gaps), 0
    for index in range(len(packets)):
        fill(nearest, FAR)
        packet, met, top, glanced = packets[index], 0, 0, 0
        for turn in range(classes + 1):  # the favourite, the others, then the rest of the favourite
            if turn == classes and met == glanced:
                break
            label, floor, before = (favourite + turn) % classes, top if turn < classes else 0, met
            if turn < classes and nodes[label, _STOP] > nodes[label, _START]:
                top = _push(stack, gaps, top, label, _gap(packet, boxes, label))
            top, met = _walk(packet, trees, work, top, floor, met, size if turn else _GLANCE)
            for place in range(before, met):
                labels[place] = label
            glanced = glanced if turn else met
        count_votes(nearest, distances, labels, counts, met, tied, shares[index])
        for label in range(classes):
            if shares[index, label, LANES - 1] > shares[index, favourite, LANES - 1]:
                favourite = label


@helper
def _walk(
    packet: np.ndarray,
    trees: tuple[np.ndarray, ...],
    work: tuple[np.ndarray, ...],
    top: int,
    floor: int,
    met: int,
    leaves: int,
) -> tuple[int, int]:
    """Visit the nodes on the stack above `floor`, but pause after `leaves` if k rows are known.

    `gaps` holds the least distance to each node on the stack. A point that is near enough when it
    is met goes into `distances`, and its weight into `counts`. Returns the new `top` and `met`.
    """
    (points, weights, nodes, boxes), (nearest, distances, counts, stack, gaps) = trees, work
    k = len(nearest)
    while top > floor and (leaves > 0 or nearest[k - 1, 0] == FAR):
        top -= 1
        node = stack[top]
        if not any_at_most(load(gaps, (top, 0)), load(nearest, (k - 1, 0))):
            continue
        if nodes[node, _LOWER]:
            top = _push_halves(packet, boxes, nodes[node, _LOWER], stack, gaps, top)
            continue
        leaves -= 1
        for point in range(nodes[node, _START], nodes[node, _STOP]):
            distance = _distance(packet, points, point)
            if any_at_most(distance, load(nearest, (k - 1, 0))):
                store(distances, (met, 0), distance)
                counts[met], met = weights[point], met + 1
                for _ in range(min(k, int(weights[point]))):
                    admit(nearest, distance)
    return top, met


@helper
def _distance(packet: np.ndarray, points: np.ndarray, point: int) -> Any:
    squares = splat(0)
    for column in range(len(packet)):
        step = load(packet, (column, 0)) - points[np.uint64(point), column]
        squares += step * step
    return squares


@helper
def _gap(packet: np.ndarray, boxes: np.ndarray, node: int) -> Any:
    """The squared distance to a box. Even when rounded, it is at most that to any point inside."""
    squares = splat(0)
    for column in range(len(packet)):
        value = load(packet, (column, 0))
        step = maximum(maximum(boxes[node, 0, column] - value, value - boxes[node, 1, column]), 0)
        squares += step * step
    return squares


@helper
def _push(stack: np.ndarray, gaps: np.ndarray, top: int, node: int, gap: Any) -> int:
    stack[top] = node
    store(gaps, (top, 0), gap)
    return top + 1


@helper
def _push_halves(
    packet: np.ndarray, boxes: np.ndarray, lower: int, stack: np.ndarray, gaps: np.ndarray, top: int
) -> int:
    """Push a node's halves so that the nearer is visited first."""
    first, second = _gap(packet, boxes, lower), _gap(packet, boxes, lower + 1)
    swap = total(first - second) < 0
    _push(stack, gaps, top + swap, lower, first)
    _push(stack, gaps, top + 1 - swap, lower + 1, second)
    return top + 2
