"""The compiled learning of ripple-down rules.

A box is a part of the feature space. First the boxes are cut in two, again and again. Then those
boxes become rules that give the least cost: the training errors, plus `pruning` for each rule and
for each threshold.
"""

import numpy as np

from pixelsieve._compiled.jit import helper, kernel
from pixelsieve.learners._entropy import NO_CUT, best_cut, count_classes, entropy_table, midway
from pixelsieve.learners._validation import Fold, by_column, sorted_rows

START, STOP, COLUMN, LOWER, LABEL, CORRECT = range(6)
"""The fields of a box. It holds STOP - START rows, CORRECT of them of its class LABEL. Unless LOWER
is 0, a threshold on COLUMN cuts it into the boxes LOWER and LOWER + 1."""


class Induction:
    """A presorted training table, to learn ripple-down rules on any of its samples and features."""

    def __init__(self, table: np.ndarray, labels: np.ndarray, pruning: float) -> None:
        values = by_column(table)
        self._table = (values, sorted_rows(values), labels, int(labels.max()) + 1, float(pruning))
        self._rows = len(labels)
        self._entropies = entropy_table(self._rows)

    def run(self, columns: np.ndarray, fold: Fold) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Learn rules on some features of a fold's training samples, and classify those held out.

        Return the nodes of the rules' decision tree ("boxes" of feature space, one on each row),
        each node's threshold, and the held-out samples' class indices.
        """
        train, test = fold
        entropies = self._entropies if len(train) <= self._rows else entropy_table(len(train))
        boxes = np.empty((2 * len(train), 6), np.int64)
        thresholds = np.empty(2 * len(train))
        answers = np.empty(len(test), np.int64)
        _induce(*self._table, entropies, columns, train, test, boxes, thresholds, answers)
        return boxes, thresholds, answers


@kernel(
    "void(f8[:, ::1], u4[:, ::1], u4[::1], i8, f8, i8[::1], i8[::1], u4[::1], u4[::1],"
    " i8[:, ::1], f8[::1], i8[::1])"
)
def _induce(
    values: np.ndarray,
    order: np.ndarray,
    labels: np.ndarray,
    n_classes: int,
    pruning: float,
    entropies: np.ndarray,
    columns: np.ndarray,
    train: np.ndarray,
    test: np.ndarray,
    boxes: np.ndarray,
    thresholds: np.ndarray,
    answers: np.ndarray,
) -> None:
    """Learn ripple-down rules on the samples `train`, and write the classes of `test` to `answers`.

    The rules are written as a decision tree: its nodes to `boxes`, their cuts to `thresholds`.
    """
    rows = _training_order(order, columns, train)
    counts = np.empty((len(boxes), n_classes), np.uint32)
    count = _grow(values, rows, labels, entropies, columns, pruning, boxes, thresholds, counts)
    _choose_rules(boxes, counts, _costs(boxes, counts, count, pruning))
    for index in range(len(test)):
        box = 0
        while boxes[box, LOWER]:
            box = boxes[box, LOWER] + (values[boxes[box, COLUMN], test[index]] > thresholds[box])
        answers[index] = boxes[box, LABEL]


@helper
def _training_order(order: np.ndarray, columns: np.ndarray, train: np.ndarray) -> np.ndarray:
    """Return the sample indices `train`, sorted by each feature in turn, as (features, samples).

    A sample that `train` names several times comes as often.
    """
    copies = np.empty(order.shape[1], np.uint32)
    for row in range(len(copies)):
        copies[row] = 0
    for row in train:
        copies[row] += 1
    rows = np.empty((len(columns), len(train)), np.uint32)
    for slot in range(len(columns)):
        filled = np.uint64(0)
        for row in order[columns[slot]]:
            for _ in range(copies[row]):
                rows[slot, filled] = row
                filled += np.uint64(1)
    return rows


@helper
def _grow(
    values: np.ndarray,
    rows: np.ndarray,
    labels: np.ndarray,
    entropies: np.ndarray,
    columns: np.ndarray,
    pruning: float,
    boxes: np.ndarray,
    thresholds: np.ndarray,
    counts: np.ndarray,
) -> int:
    """Grow a decision tree by the cuts of least entropy, into `boxes`. Return its number of nodes.

    A node is not cut if its training errors are at most ``2 * pruning``, the penalty of a rule and
    a threshold. `counts` gets each node's number of samples in each class.
    """
    scratch = np.empty(counts.shape[1], np.uint32)
    spare = np.empty(rows.shape[1], np.uint32)
    upper = np.empty(len(labels), np.uint32)
    boxes[0, START], boxes[0, STOP] = 0, rows.shape[1]
    count = 1
    for box in range(len(boxes)):
        if box == count:
            break
        start = boxes[box, START]
        stop = boxes[box, STOP]
        box_counts = counts[box]
        boxes[box, LOWER] = 0
        count_classes(rows[0, start:stop], labels, box_counts)
        if stop - start - _largest(box_counts) <= 2 * pruning:
            continue
        least = NO_CUT
        winner = -1
        middle = 0
        for slot in range(len(columns)):
            inside = rows[slot, start:stop]
            column = values[columns[slot]]
            least, place = best_cut(inside, column, labels, box_counts, entropies, scratch, least)
            if place:
                winner = slot
                middle = start + place
        if winner >= 0:
            column = values[columns[winner]]
            thresholds[box] = midway(column[rows[winner, middle - 1]], column[rows[winner, middle]])
            boxes[box, COLUMN], boxes[box, LOWER] = columns[winner], count
            boxes[count, START], boxes[count, STOP] = start, middle
            boxes[count + 1, START], boxes[count + 1, STOP] = middle, stop
            count += 2
            _divide(rows, winner, start, middle, stop, upper, spare)
    return count


@helper
def _largest(counts: np.ndarray) -> int:
    most = 0
    for count in counts:
        most = count if count > most else most
    return most


@helper
def _divide(
    rows: np.ndarray,
    winner: int,
    start: int,
    middle: int,
    stop: int,
    upper: np.ndarray,
    spare: np.ndarray,
) -> None:
    """Partition a tree node's samples into its two children, in each feature's sorted index list.

    In ``rows[winner]``, the list of the feature that is cut, the lower child runs from `start` to
    `middle`, and the upper from there to `stop`. `upper` and `spare` are scratch space.
    """
    for index in range(start, stop):
        upper[rows[winner, np.uint64(index)]] = index >= middle
    for slot in range(len(rows)):
        if slot != winner:
            low, high = np.uint64(start), np.uint64(0)
            for index in range(np.uint64(start), np.uint64(stop)):
                row = rows[slot, index]
                side = np.uint64(upper[row])
                rows[slot, low], spare[high] = row, row
                low = low + np.uint64(1) - side
                high = high + side
            for index in range(high):
                rows[slot, low + index] = spare[index]


@helper
def _costs(boxes: np.ndarray, counts: np.ndarray, count: int, pruning: float) -> np.ndarray:
    """Return each tree node's least cost for each class it may inherit, as (nodes, classes + 1).

    A cost is the training errors, plus `pruning` for each rule and threshold. The last column is
    the cost if the node starts a new rule, with the best class. That class is written to `boxes`.
    """
    classes = counts.shape[1]
    costs = np.empty((count, classes + 1))
    for box in range(count - 1, -1, -1):
        lower = boxes[box, LOWER]
        least = np.inf
        for label in range(classes):
            cost = float(boxes[box, STOP] - boxes[box, START] - counts[box, label])
            if lower:
                cut = pruning
                for half in range(lower, lower + 2):
                    cut += min(costs[half, label], costs[half, classes])
                cost = min(cost, cut)
            costs[box, label] = cost
            if cost < least or (cost == least and counts[box, label] > boxes[box, CORRECT]):
                least = cost
                boxes[box, LABEL], boxes[box, CORRECT] = label, counts[box, label]
        costs[box, classes] = least + pruning
    return costs


@helper
def _choose_rules(boxes: np.ndarray, counts: np.ndarray, costs: np.ndarray) -> None:
    """Prune the decision tree `boxes`, and set each node's final class, from the root down.

    A node takes its parent's class, unless a new rule has lower `costs` (errors plus a penalty for
    size). Cuts that do not lower the cost are undone.
    """
    for box in range(len(costs)):
        label, lower = boxes[box, LABEL], boxes[box, LOWER]
        boxes[box, CORRECT] = counts[box, label]
        if costs[box, label] == boxes[box, STOP] - boxes[box, START] - counts[box, label]:
            boxes[box, LOWER] = 0
        elif lower:
            for half in range(lower, lower + 2):
                if costs[half, label] <= costs[half, -1]:
                    boxes[half, LABEL] = label
