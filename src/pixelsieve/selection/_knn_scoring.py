"""One step of the wrapper for k-nearest neighbours, for all candidate columns at once.

A candidate adds one term to the squared distance on the chosen columns, so it can only move rows
further away. Each held-out row visits the training rows from near to far, with one candidate in
each lane of a vector, and stops when no lane can find a nearer row. For that, the training rows are
sorted into shells: ranges of their distance.
"""

from collections.abc import Callable
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from pixelsieve._compiled.arrays import empty
from pixelsieve._compiled.jit import inlined, kernel
from pixelsieve._compiled.simd import LANES, any_at_most, less, load, maximum, splat, store
from pixelsieve._compiled.threads import thread_map
from pixelsieve.learners._knn_vote import (
    FAR,
    admit,
    count_votes,
    fill,
    origin_and_unit,
    single_precision,
)
from pixelsieve.learners._validation import Fold

_BATCH = 128  # held-out rows in one job
_SHELLS = 64  # the first of them also takes all nearer rows
_SHELL_SHIFT = 21  # of a float32's bits: four shells for each doubling of the squared distance


class NeighbourTrials:
    """Scores each feature that a forward selection could add, by held-out k-NN losses.

    The distance is Euclidean, and all neighbours weigh the same. It is called like
    `forward.Trials`.
    """

    def __init__(
        self, table: np.ndarray, labels: np.ndarray, folds: list[Fold], k: int, brier: bool
    ) -> None:
        self._k = check_scalar(k, "n_neighbors", Integral, min_val=1)
        self._values = single_precision(table, *origin_and_unit(table)).T.copy()
        self._labels, self._brier = labels, brier
        self._jobs = [
            (train, test[start : start + _BATCH])
            for train, test in folds
            for start in range(0, len(test), _BATCH)
        ]

    def __call__(self, chosen: np.ndarray, report: Callable[[float], None]) -> np.ndarray:
        base = self._values[chosen]
        candidates = np.flatnonzero(~chosen)
        count = -(-len(candidates) // LANES)
        lanes = self._values[np.resize(candidates, (count, LANES))].swapaxes(1, 2).copy()
        classes = int(self._labels.max()) + 1

        def run(job: Fold) -> np.ndarray:
            train, test = job
            losses = np.empty((len(test), count * LANES), np.float32)
            k = min(self._k, len(train))
            _score_candidates(
                base, lanes, self._labels, train, test, classes, k, self._brier, losses
            )
            return losses

        results: list[np.ndarray] = []
        for result in thread_map(run, self._jobs):
            report(len(results) / len(self._jobs))
            results.append(result)
        return np.concatenate(results)[:, : len(candidates)].T


@kernel("void(f4[:, ::1], f4[:, :, ::1], u4[::1], u4[::1], u4[::1], i8, i8, b1, f4[:, ::1])")
def _score_candidates(
    base: np.ndarray,
    lanes: np.ndarray,
    labels: np.ndarray,
    train: np.ndarray,
    test: np.ndarray,
    classes: int,
    k: int,
    brier: bool,
    losses: np.ndarray,
) -> None:
    """Write to `losses` each `test` sample's k-NN loss, with each further feature added in turn.

    `base` holds the features chosen so far, as (features, samples). `lanes` holds the further ones,
    as (blocks, samples, LANES).
    """
    size = len(train)
    squares = empty(len(labels), np.float32)
    ones = empty(size, np.float32)
    rows = empty(size, np.uint32)
    met_labels = empty(size, np.uint32)
    stops = empty(_SHELLS, np.uint32)
    floors = empty(_SHELLS, np.uint32)
    nearest = empty((k, LANES), np.float32)
    distances = empty((size, LANES), np.float32)
    tied = empty((classes, LANES), np.float32)
    shares = empty((classes, LANES), np.float32)
    for index in range(size):
        ones[index] = 1
    for index in range(len(test)):
        query = test[index]
        _square_distances(base, query, squares)
        _sort_into_shells(squares.view(np.uint32), train, rows, stops, floors)
        for block in range(len(lanes)):
            fill(nearest, FAR)
            query_values = load(lanes, (block, query, 0))
            reach = splat(FAR)
            n_met = np.uint64(0)
            start = np.uint32(0)
            for shell in range(_SHELLS):
                if not any_at_most(np.uint32(floors[shell]).view(np.float32), reach):
                    break
                for place in range(start, stops[shell]):
                    row = rows[place]
                    step = load(lanes, (block, row, 0)) - query_values
                    distance = step * step + squares[row]
                    if any_at_most(distance, reach):
                        store(distances, (n_met, 0), distance)
                        met_labels[n_met] = labels[row]
                        n_met += np.uint64(1)
                        admit(nearest, distance)
                        reach = load(nearest, (k - 1, 0))
                start = stops[shell]
            count_votes(nearest, distances, met_labels, ones, np.int64(n_met), tied, shares)
            store(losses, (index, block * LANES), _loss(shares, labels[query], brier))


@inlined
def _square_distances(base: np.ndarray, query: int, squares: np.ndarray) -> None:
    """Write each sample's squared feature distance from the sample `query` to `squares`."""
    for row in range(len(squares)):
        squares[row] = 0
    for column in range(len(base)):
        query_value = base[column, query]
        for row in range(len(squares)):
            step = base[column, row] - query_value
            squares[row] += step * step


@inlined
def _sort_into_shells(
    bits: np.ndarray, train: np.ndarray, rows: np.ndarray, stops: np.ndarray, floors: np.ndarray
) -> None:
    """Bucket-sort the sample indices `train` by their distance from a query, into `rows`.

    `bits` holds the squared distances, as the bits of float32; the leading bits give the bucket.
    Bucket i ends at ``stops[i]``, and none of its samples is nearer than ``floors[i]``.
    """
    top = np.uint32(0)
    for row in range(len(bits)):
        top = max(top, bits[row])
    first: Any = max((np.int64(top) >> _SHELL_SHIFT) - (_SHELLS - 1), 0)
    for shell in range(_SHELLS):
        floor = (first + shell) << _SHELL_SHIFT if shell else 0
        stops[shell], floors[shell] = 0, floor
    for row in train:
        stops[_shell(bits[row], first)] += 1
    start = 0
    for shell in range(_SHELLS):
        stops[shell], start = start, start + stops[shell]
    for row in train:
        shell = _shell(bits[row], first)
        rows[stops[shell]] = row
        stops[shell] += 1


@inlined
def _shell(bits: int, first: int) -> np.uint64:
    return np.uint64(max((bits >> _SHELL_SHIFT) - first, 0))


@inlined
def _loss(shares: np.ndarray, truth: int, brier: bool) -> Any:
    """Return one sample's loss in each of 16 trials, from (classes, trials) shares of the votes.

    The loss is the Brier score if `brier`. Otherwise it is 1 where another class wins, and 0
    elsewhere. The first class wins a tied vote.
    """
    true_share = load(shares, (truth, 0))
    loss = splat(0)
    for label in range(len(shares)):
        share = load(shares, (label, 0))
        if brier:
            miss = share - (label == truth)
            loss += miss * miss
        else:
            loss = maximum(
                loss, 1 - less(share, true_share) if label < truth else less(true_share, share)
            )
    return loss
