"""The search of `CommitteeSelector`, which the default model runs without scikit-learn.

Each member of the committee is a forward selection on a part of the columns. It draws two samples
of the rows: the queries, and the voters that classify the queries as their neighbours. Its loss is
the Brier score: the squared error of the class probabilities.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pixelsieve._compiled.arrays import empty
from pixelsieve._compiled.jit import kernel
from pixelsieve._compiled.simd import LANES, load, splat, store, total
from pixelsieve._compiled.threads import thread_map
from pixelsieve.progress import Progress

_STEPS = 12  # the most columns that one member picks
_PATIENCE = 2  # a member stops after this many picks in a row that do not lower its loss
_LEAST_GAIN = 1e-3  # a smaller fall of the loss does not count
_SOFTNESS = 0.4  # a squared distance, in variances, within which neighbours count alike
_APART = np.float32(1e4)  # the squared distance that keeps a row from voting on its own group
_MOST_CANDIDATES = 128  # the most columns that one member chooses from
_SURVIVAL = 0.75  # the share of its candidates that a member keeps after each pick
_FINALISTS = 16  # the fewest candidates that it keeps
_TINY = 1e-300  # keeps a divisor above 0


class Member(NamedTuple):
    """The features that one forward selection picked, and its loss before any and after each."""

    columns: list[int]
    losses: np.ndarray


def select_columns(
    table: np.ndarray,
    labels: np.ndarray,
    groupings: np.ndarray,
    penalties: np.ndarray,
    n_members: int,
    n_rows: int,
    random: np.random.RandomState,
    progress: Progress,
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Select features by several forward selections, each on a random part of a training table.

    Return the picked features' indices, best first, and each selection's Brier scores, from a vote
    of nearest neighbours. `table` is (features, samples). Each row of `groupings` gives every
    sample a group, and the selections use the rows in turn. A sample does not vote on its own
    group, unless its class has no other. `penalties` is (2, features): `CommitteeSelector`'s costs
    and handicaps.
    """
    seed = random.randint(2**31 - 1)
    classes = int(labels.max()) + 1
    offers = _columns_of_members(len(table), n_members, np.random.default_rng(seed))

    def run(number: int) -> Member:
        generator = np.random.default_rng([seed, number])
        offered = offers[number]
        group = groupings[number // 2 % len(groupings)]
        queries, voters = (_balanced(labels, n_rows, generator) for _ in range(2))
        values = table[offered].take(np.concatenate([queries, voters]), axis=1)
        is_barred = group[queries, None] == group[voters]
        cannot_be_right = (is_barred | (labels[queries, None] != labels[voters])).all(axis=1)
        is_barred[cannot_be_right] = False
        picks, losses = _search(values, is_barred, classes, penalties[:, offered])
        return Member(offered[picks].tolist(), losses)

    members = []
    for member in thread_map(run, range(len(offers))):
        members.append(member)
        progress(len(members) / len(offers), "Selecting features")
    return _ranked(members, len(table)), [member.losses[1:] for member in members]


def _columns_of_members(count: int, members: int, random: np.random.Generator) -> list[np.ndarray]:
    """Return the feature indices, below `count`, that each forward selection may choose from.

    In each round, all features are dealt out at random to a few selections. Rounds are always
    complete, so there may be more selections than `members`.
    """
    per_round = min(max(2, math.ceil(count / _MOST_CANDIDATES)), count)
    offers: list[np.ndarray] = []
    for _ in range(math.ceil(members / per_round)):
        offers += map(np.sort, np.array_split(random.permutation(count), per_round))
    return offers


def _balanced(labels: np.ndarray, size: int, random: np.random.Generator) -> np.ndarray:
    """Draw about `size` sample indices: equally many of each class, one class after another.

    Each class fills whole SIMD vectors. The samples of a small class are repeated.
    """
    classes = range(labels.max() + 1)
    each = max(round(size / len(classes) / LANES), 1) * LANES
    return np.concatenate(
        [np.resize(random.permutation(np.flatnonzero(labels == label)), each) for label in classes]
    )


def _search(
    columns: np.ndarray, is_barred: np.ndarray, classes: int, penalties: np.ndarray
) -> tuple[list[int], np.ndarray]:
    """Run one forward selection. Return the picked features, and the loss before and after each.

    The loss is the Brier score of a neighbour vote. `columns` is (features, samples): first the
    queries, which are classified, and then the voters. Boolean (queries, voters) `is_barred` marks
    the votes that do not count.
    """
    values = columns.astype(np.float64)
    values -= values.mean(axis=1, keepdims=True)
    values /= np.maximum(values.std(axis=1, keepdims=True), _TINY)
    queries, voters = (np.ascontiguousarray(half, np.float32) for half in np.hsplit(values, 2))
    distances = is_barred * _APART
    differences = np.empty(is_barred.shape, np.float32)
    candidates = np.arange(len(values))
    n_kept = 0
    picks: list[int] = []
    losses = [1 - 1 / classes]  # that of guessing
    while len(candidates) and len(picks) < min(_STEPS, n_kept + _PATIENCE):
        trial_losses = np.zeros(len(candidates))
        softness = _SOFTNESS * np.sqrt(len(picks) + 1)
        _brier(distances, queries, voters, candidates, softness, classes, trial_losses)
        trial_losses /= len(distances)
        costs, handicaps = penalties[:, candidates]
        best = int(np.argmin((trial_losses + _LEAST_GAIN) * (1 + costs) + handicaps))
        picks.append(int(candidates[best]))
        losses.append(trial_losses[best])
        if not n_kept or losses[-1] < losses[n_kept] - _LEAST_GAIN:
            n_kept = len(picks)
        np.subtract(queries[candidates[best], :, None], voters[candidates[best]], out=differences)
        distances += np.square(differences, out=differences)
        n_hopeful = max(int(len(candidates) * _SURVIVAL), _FINALISTS)
        hopeful = np.argsort(trial_losses, kind="stable")[:n_hopeful]
        candidates = candidates[np.sort(hopeful[hopeful != best])]
    return picks[:n_kept], np.array(losses[: n_kept + 1])


def _ranked(members: Sequence[Member], count: int) -> np.ndarray:
    """Rank the features that any forward selection picked, by how much they lowered the losses."""
    merit = np.zeros(count)
    for member in members:
        merit[member.columns] += np.maximum(-np.diff(member.losses), _LEAST_GAIN)
    return np.argsort(-merit, kind="stable")[: np.count_nonzero(merit)]


@kernel("void(f4[:, ::1], f4[:, ::1], f4[:, ::1], i8[::1], f4, i8, f8[::1])")
def _brier(
    distances: np.ndarray,
    queries: np.ndarray,
    voters: np.ndarray,
    candidates: np.ndarray,
    softness: float,
    classes: int,
    out: np.ndarray,
) -> None:
    """Add to `out` the Brier score of a neighbour vote, with each candidate feature added in turn.

    The samples `voters` classify the samples `queries`, whose scores are summed. `distances` holds
    the squared (queries, voters) distances on the features picked so far. A voter's weight falls
    with the fourth power of the squared distance, so the nearest few decide at any density, and
    nothing has to be sorted. Two queries share each division.
    """
    per_class = len(distances) // classes
    votes = empty((2, classes), np.float64)
    floors = empty((2, len(distances)), np.float32)
    for row in range(0, len(distances), 2):
        for side in range(2):
            for voter in range(0, len(distances), LANES):
                store(floors, (side, voter), load(distances, (row + side, voter)) + softness)
        for place in range(len(candidates)):
            column = candidates[place]
            first, second = queries[column, row], queries[column, row + 1]
            for label in range(classes):
                firsts, seconds = splat(0), splat(0)
                for voter in range(label * per_class, (label + 1) * per_class, LANES):
                    values = load(voters, (column, voter))
                    a, b = values - first, values - second
                    a = a * a + load(floors, (0, voter))
                    b = b * b + load(floors, (1, voter))
                    both = softness / (a * b)
                    a, b = both * b, both * a  # softness / a, and softness / b
                    a, b = a * a, b * b
                    firsts, seconds = firsts + a * a, seconds + b * b
                votes[0, label], votes[1, label] = total(firsts), total(seconds)
            for side in range(2):
                all_votes = _TINY
                squares = 0.0
                for label in range(classes):
                    all_votes += votes[side, label]
                    squares += votes[side, label] * votes[side, label]
                right_votes = votes[side, row // per_class]
                out[place] += (squares / all_votes - 2 * right_votes) / all_votes + 1
