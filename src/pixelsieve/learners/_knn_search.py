"""Exact k-nearest-neighbour votes, for a packet of `LANES` queries at a time.

A query is a pixel to classify, and a point is a training row. The queries are sorted into small
cells of the feature space, so that those of a packet are alike. The points are cut into leaves,
each with its bounding box. A query's reach is its squared distance to the k-th nearest point that
has been found so far.

A packet first searches the leaves that held the last packet's neighbours, and then all others whose
boxes are still within its reach.
"""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import numpy as np

from pixelsieve._compiled.arrays import empty, zeros
from pixelsieve._compiled.jit import helper, inlined, kernel
from pixelsieve._compiled.simd import (
    LANES,
    any_at_most,
    load,
    maximum,
    minimum,
    multiply_add,
    pointer,
    splat,
    store,
)
from pixelsieve.learners._knn_vote import (
    FAR,
    admit,
    count_votes,
    fill,
    origin_and_unit,
    single_precision,
)

_PART = 8  # the points whose distances are computed together
_PARTS = 2  # the parts in a leaf
_LEAF = _PART * _PARTS
_MOST_HALVINGS = 11  # the depth of the tree of cells
_MIDDLE = 128.0  # subtracted from bytes, to keep their products small
_MOST_BYTE_COLUMNS = 256  # up to here, float32 holds every sum of their products exactly


class NeighbourSearch:
    """A search index of training samples, for the vote of the `n_neighbors` nearest (Euclidean)."""

    def __init__(
        self, table: np.ndarray, labels: np.ndarray, n_classes: int, n_neighbors: int
    ) -> None:
        self._n_classes = n_classes
        self._k = min(n_neighbors, len(table))
        self._has_bytes = table.dtype == np.uint8 and table.shape[1] <= _MOST_BYTE_COLUMNS
        self._origin_and_unit = (_MIDDLE, 1.0) if self._has_bytes else origin_and_unit(table)
        points = single_precision(table, *self._origin_and_unit)
        self._cells = _cells(points)
        self._leaves = _leaves(points, labels, self._k)

    def shares(self, queries: np.ndarray) -> np.ndarray:
        """Return each class's share of the neighbours' votes, as float32 (classes, queries).

        `queries` holds the samples to classify, as (features, queries).
        """
        are_bytes = self._has_bytes and queries.dtype == np.uint8
        values = queries if are_bytes else single_precision(queries.T, *self._origin_and_unit).T
        shares = np.empty((self._n_classes, queries.shape[1]), np.float32)
        arrays = (np.require(a, None, ["C", "W"]) for a in (values, *self._cells, *self._leaves))
        _search(are_bytes)(*arrays, self._k, shares)
        return shares


def _cells(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Build a balanced k-d tree that cuts the feature space into cells with equally many points.

    Return each node's column and threshold. Node 1 is the root, and node n has the children 2n and
    2n + 1.
    """
    halvings = min(len(points).bit_length() - 1, _MOST_HALVINGS) if points.size else 0
    parts = points[None, np.linspace(0, len(points) - 1, 2 << halvings).astype(int)]
    columns = [np.zeros(1, np.uint32)]
    cuts = [np.zeros(1, np.float32)]
    for _ in range(halvings):
        nodes = np.arange(len(parts))
        half = parts.shape[1] // 2
        widest = parts.var(axis=1).argmax(axis=1)
        parts = parts[nodes[:, None], np.argsort(parts[nodes, :, widest], axis=1)]
        columns.append(widest.astype(np.uint32))
        cuts.append(parts[nodes, half - 1 : half + 1, widest].mean(axis=1))
        parts = parts.reshape(2 * len(parts), half, -1)
    return np.concatenate(columns), np.concatenate(cuts)


def _leaves(points: np.ndarray, labels: np.ndarray, k: int) -> tuple[np.ndarray, ...]:
    """Group the training points into the leaves of a search tree, and return four arrays.

    They are the points as (half leaves, features, points), their weights, their labels, and the
    leaves' bounding boxes as (features, low or high, leaves). Of equal points only k are kept, and
    the first gets the weight of the dropped ones too. Unused places in a leaf have the weight 0.
    """
    rows, counts = np.unique(np.column_stack([points, labels]), axis=0, return_counts=True)
    copies = np.minimum(counts, k)
    rows = np.repeat(rows, copies, axis=0)
    weights = np.ones(copies.sum(), np.float32)
    weights[np.cumsum(copies) - copies] += counts - copies
    points = rows[:, :-1].astype(np.float32)
    labels = rows[:, -1].astype(np.uint32)
    parts = list(_halved(points, np.arange(len(points))))
    places = np.array([np.resize(part, _LEAF) for part in parts])
    is_real = np.arange(_LEAF) < np.array([len(part) for part in parts])[:, None]
    boxes = np.stack([points[places].min(axis=1).T, points[places].max(axis=1).T], axis=1)
    boxes = np.pad(boxes, [(0, 0), (0, 0), (0, -len(parts) % LANES)])
    places = places.reshape(-1, _PART)
    is_real = is_real.reshape(-1, _PART)
    return points[places].swapaxes(1, 2).copy(), weights[places] * is_real, labels[places], boxes


def _halved(points: np.ndarray, rows: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the point indices of each k-d tree leaf, by halving the points `rows` again and again.

    Each cut is along the feature with the most variance. All leaves but the last are full.
    """
    if len(rows) <= _LEAF:
        yield rows
        return
    if points.shape[1]:
        rows = rows[np.argsort(points[rows, points[rows].var(axis=0).argmax()])]
    leaves_in_first_half = -(-len(rows) // (2 * _LEAF))
    for half in np.split(rows, [leaves_in_first_half * _LEAF]):
        yield from _halved(points, half)


@helper
def _order_by_cell(
    queries: np.ndarray, origin: float, columns: np.ndarray, cuts: np.ndarray
) -> np.ndarray:
    """Return the indices that sort query points by their k-d tree cell, so similar ones adjoin."""
    size = queries.shape[1]
    nodes = len(cuts)
    cells, order = empty(size, np.uint32), empty(size, np.uint32)
    starts = zeros(2 * nodes + 1, np.uint32)
    for first in range(0, size, 64):  # side by side, so that no step waits for the one before
        batch = range(np.uint64(first), np.uint64(min(first + 64, size)))
        for query in batch:
            cells[query] = 1
        while cells[first] < nodes:
            for query in batch:
                node = cells[query]
                cells[query] = 2 * node + (queries[columns[node], query] > cuts[node] + origin)
    for query in range(size):
        starts[cells[query] + 1] += 1
    for cell in range(2 * nodes):
        starts[cell + 1] += starts[cell]
    for query in range(size):
        order[starts[cells[query]]] = query
        starts[cells[query]] += 1
    return order


@inlined
def _within_reach(
    packet: np.ndarray,
    boxes: np.ndarray,
    reaches: np.ndarray,
    gaps: np.ndarray,
    is_seen: np.ndarray,
    chosen: np.ndarray,
) -> Any:
    """List in `chosen` the k-d tree leaves that may hold nearer neighbours, and return how many.

    `packet` holds 16 query points, and `reaches` their squared distances to the k-th nearest point
    so far. A leaf is listed if it is not yet seen and its bounding box is that near to any query.
    Rounding never makes a box further away than a point in it. `gaps` is scratch space.
    """
    fill(gaps, np.float32(0))
    for column in range(len(packet)):
        low = high = packet[column, 0]
        for lane in range(1, LANES):
            low = min(low, packet[column, lane])
            high = max(high, packet[column, lane])
        for block in range(len(gaps)):
            lows = load(boxes, (column, 0, block * LANES))
            highs = load(boxes, (column, 1, block * LANES))
            step = maximum(maximum(lows - high, low - highs), 0)
            store(gaps, (block, 0), load(gaps, (block, 0)) + step * step)
    widest = reaches[0]
    near = np.uint64(0)
    count = np.uint64(0)
    for lane in range(1, LANES):
        widest = max(widest, reaches[lane])
    for leaf in range(len(is_seen)):
        chosen[near] = leaf
        near += np.uint64((gaps[leaf // LANES, leaf % LANES] <= widest) & (is_seen[leaf] == 0))
    for index in range(near):  # test those leaves against each query
        candidate = chosen[index]
        squares = splat(0)
        for column in range(len(packet)):
            value = load(packet, (column, 0))
            not_below = maximum(value, boxes[column, 0, candidate])
            step = value - minimum(not_below, boxes[column, 1, candidate])
            squares += step * step
        chosen[count] = candidate
        count += np.uint64(any_at_most(squares, load(reaches, (0,))))
    return np.int64(count)


@inlined
def _prepare(
    points: np.ndarray, weights: np.ndarray, are_bytes: bool, norms: np.ndarray, factors: np.ndarray
) -> None:
    """Precompute the terms of the squared distances that depend only on the training points.

    For uint8 queries, `norms` gets p·p for each point p, and `factors` gets -2 p. For floats,
    `norms` gets 0. Padding, which has the weight 0, gets an infinite norm.
    """
    parts, columns, _ = points.shape
    for part in range(parts):
        for row in range(_PART):
            norms[part, row] = 0 if weights[part, row] else np.inf
            for column in range(columns if are_bytes else 0):
                norms[part, row] += points[part, column, row] * points[part, column, row]
                factors[part, column, row] = -2 * points[part, column, row]


@cache
def _search(are_bytes: bool) -> Callable[..., None]:
    """Make the compiled k-nearest-neighbour vote, for query points of uint8 or of float32.

    For bytes, a squared distance is p·p + q·q - 2 p·q, which takes a third of the work.
    """
    origin = np.float32(_MIDDLE if are_bytes else 0)

    @inlined
    def added(total: Any, value: Any, point: float) -> Any:
        """Return `total` plus one column's term of the squared distance to a point."""
        if are_bytes:
            return multiply_add(value, point, total)
        return total + (value - point) * (value - point)

    @inlined
    def measure(
        packet: np.ndarray, query_norms: Any, points: np.ndarray, norms: np.ndarray, part: Any
    ) -> tuple[Any, ...]:
        """Return eight vectors: the squared distances from a packet to each point of one part.

        Eight sums at once keep the CPU busy.
        """
        first = pointer(norms, (part, 0))
        a = query_norms + first[0]
        b = query_norms + first[1]
        c = query_norms + first[2]
        d = query_norms + first[3]
        e = query_norms + first[4]
        f = query_norms + first[5]
        g = query_norms + first[6]
        h = query_norms + first[7]
        for column in range(np.uint64(len(packet))):
            value = load(packet, (column, 0))
            row = points[part, column]
            a, b = added(a, value, row[0]), added(b, value, row[1])
            c, d = added(c, value, row[2]), added(d, value, row[3])
            e, f = added(e, value, row[4]), added(f, value, row[5])
            g, h = added(g, value, row[6]), added(h, value, row[7])
        return a, b, c, d, e, f, g, h

    @kernel(
        f"void({'u1' if are_bytes else 'f4'}[:, ::1], u4[::1], f4[::1], f4[:, :, ::1], f4[:, ::1],"
        " u4[:, ::1], f4[:, :, ::1], i8, f4[:, ::1])"
    )
    def search(
        queries: np.ndarray,
        cell_columns: np.ndarray,
        cell_cuts: np.ndarray,
        points: np.ndarray,
        weights: np.ndarray,
        labels: np.ndarray,
        boxes: np.ndarray,
        k: int,
        shares: np.ndarray,
    ) -> None:
        """Write each class's share of the votes of the k nearest points to `shares`."""
        parts, columns, _ = points.shape
        classes, size = shares.shape
        order = _order_by_cell(queries, origin, cell_columns, cell_cuts)
        leaves = parts // _PARTS
        norms = empty(weights.shape, np.float32)
        factors = empty(points.shape, np.float32) if are_bytes else points
        _prepare(points, weights, are_bytes, norms, factors)
        packet = empty((columns, LANES), np.float32)
        nearest = empty((k, LANES), np.float32)
        gaps = empty((boxes.shape[2] // LANES, LANES), np.float32)
        reaches = nearest[k - 1]
        is_seen = zeros(leaves, np.uint8)
        chosen = empty(leaves + 1, np.uint32)
        room = weights.size + 1  # for the points that are met within reach, and one that is not
        distances = empty((room, LANES), np.float32)
        met_places = empty(room, np.uint32)
        met_labels = empty(room, np.uint32)
        met_weights = empty(room, np.float32)
        tied = empty((classes, LANES), np.float32)
        votes = empty((classes, LANES), np.float32)
        count = 0
        for first in range(0, size, LANES):
            for lane in range(LANES):
                query = order[np.uint64(min(first + lane, size - 1))]
                for column in range(columns):
                    packet[column, lane] = np.float32(queries[column, query]) - origin
            query_norms = splat(0)
            n_met = np.uint64(0)
            for column in range(columns if are_bytes else 0):
                query_norms += load(packet, (column, 0)) * load(packet, (column, 0))
            fill(nearest, FAR)
            for turn in range(2):  # the last packet's leaves, then the others
                if turn:
                    count = _within_reach(packet, boxes, reaches, gaps, is_seen, chosen)
                for index in range(count):
                    for half in range(_PARTS):
                        part: Any = np.uint64(chosen[index] * _PARTS + half)
                        reach = load(reaches, (0,))
                        squared = measure(packet, query_norms, factors, norms, part)
                        a, b, c, d, e, f, g, h = squared
                        least = minimum(minimum(a, b), minimum(c, d))
                        least = minimum(least, minimum(minimum(e, f), minimum(g, h)))
                        if any_at_most(least, reach):
                            before = n_met
                            for row in range(_PART):
                                store(distances, (n_met, 0), squared[row])
                                met_places[n_met] = np.intp(part) * _PART + row
                                n_met += np.uint64(any_at_most(squared[row], reach))
                            for place in range(before, n_met):
                                admit(nearest, load(distances, (place, 0)))
            for leaf in range(leaves):
                is_seen[leaf] = 0
            # The points that are still within reach vote. The next packet starts with their leaves.
            count = 0
            kept = np.uint64(0)
            for place in range(n_met):
                distance = load(distances, (place, 0))
                store(distances, (kept, 0), distance)
                met_places[kept] = met_places[place]
                kept += np.uint64(any_at_most(distance, load(reaches, (0,))))
            for place in range(kept):
                part, row = divmod(met_places[place], np.uint32(_PART))
                met_labels[place], met_weights[place] = labels[part, row], weights[part, row]
                leaf = part // _PARTS
                chosen[count] = leaf
                count += 1 - is_seen[leaf]
                is_seen[leaf] = 1
            count_votes(nearest, distances, met_labels, met_weights, np.int64(kept), tied, votes)
            for lane in range(min(LANES, size - first)):
                for label in range(classes):
                    shares[label, order[np.uint64(first + lane)]] = votes[label, lane]

    return search
