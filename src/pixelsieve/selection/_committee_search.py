"""The search of `CommitteeSelector`, which the default model runs without scikit-learn."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pixelsieve._compiled.arrays import empty
from pixelsieve._compiled.jit import kernel
from pixelsieve._compiled.simd import LANES, load, splat, store, total
from pixelsieve._compiled.threads import thread_map
from pixelsieve.progress import Progress

_STEPS, _PATIENCE, _LEAST_GAIN = 12, 2, 1e-3
_SOFTNESS = 0.4  # a squared distance, in variances, within which neighbours count alike
_APART = np.float32(1e4)  # the squared distance that keeps a row from voting on its own group
_MOST_CANDIDATES = 128
_SURVIVAL, _FINALISTS = 0.75, 16  # each step drops the worst candidates, down to this many


class Member(NamedTuple):
    """One wrapper's picks, and its held-out Brier score before the first and after each."""

    columns: list[int]
    losses: np.ndarray


def consult(
    table: np.ndarray,
    labels: np.ndarray,
    groupings: np.ndarray,
    penalties: np.ndarray,
    n_members: int,
    n_rows: int,
    random: np.random.RandomState,
    progress: Progress,
) -> tuple[np.ndarray, list[np.ndarray]]:
    """The columns that the members pick, best first, and each member's Brier scores.

    `table` is (columns, rows). Each row of `groupings` has a group for each row of the table, and
    `penalties` has the columns' costs and their handicaps.
    """
    seed, classes = random.randint(2**31 - 1), int(labels.max()) + 1
    shares = _shares(len(table), n_members, np.random.default_rng(seed))

    def run(number: int) -> Member:
        generator, own = np.random.default_rng([seed, number]), shares[number]
        group = groupings[number // 2 % len(groupings)]
        asked, voting = (_balanced(labels, n_rows, generator) for _ in range(2))
        values = table[own].take(np.concatenate([asked, voting]), axis=1)
        apart = group[asked, None] == group[voting]
        apart[(apart | (labels[asked, None] != labels[voting])).all(axis=1)] = False
        picks, losses = _search(values, apart, classes, penalties[:, own])
        return Member(own[picks].tolist(), losses)

    members = []
    for member in thread_map(run, range(len(shares))):
        members.append(member)
        progress(len(members) / len(shares), "Selecting features")
    return _ranked(members, len(table)), [member.losses[1:] for member in members]


def _shares(count: int, members: int, random: np.random.Generator) -> list[np.ndarray]:
    """Each member's columns. The members of a round share all columns out among themselves."""
    parts = min(max(2, -(-count // _MOST_CANDIDATES)), count)
    rounds = (np.array_split(random.permutation(count), parts) for _ in range(-(-members // parts)))
    return [np.sort(share) for shares in rounds for share in shares]


def _balanced(labels: np.ndarray, size: int, random: np.random.Generator) -> np.ndarray:
    """The same number of rows of each class, class by class, in whole vectors."""
    classes = range(labels.max() + 1)
    each = max(round(size / len(classes) / LANES), 1) * LANES
    return np.concatenate(
        [np.resize(random.permutation(np.flatnonzero(labels == label)), each) for label in classes]
    )


def _search(
    columns: np.ndarray, apart: np.ndarray, classes: int, penalties: np.ndarray
) -> tuple[list[int], np.ndarray]:
    """One member's forward search. Each column has the asked rows, then the voters."""
    values = columns.astype(np.float64)
    values -= values.mean(axis=1, keepdims=True)
    values /= np.maximum(values.std(axis=1, keepdims=True), 1e-300)
    asked, voters = (np.ascontiguousarray(half, np.float32) for half in np.hsplit(values, 2))
    distances, gaps = apart * _APART, np.empty(apart.shape, np.float32)
    live, kept = np.arange(len(values)), 0
    picks: list[int] = []
    losses = [1 - 1 / classes]
    while len(live) and len(picks) < min(_STEPS, kept + _PATIENCE):
        trials = np.zeros(len(live))
        _brier(distances, asked, voters, live, _SOFTNESS * np.sqrt(len(picks) + 1), classes, trials)
        trials /= len(distances)
        costs, handicaps = penalties[:, live]
        best = int(np.argmin((trials + _LEAST_GAIN) * (1 + costs) + handicaps))
        picks.append(int(live[best]))
        losses.append(trials[best])
        if not kept or losses[-1] < losses[kept] - _LEAST_GAIN:
            kept = len(picks)
        np.subtract(asked[live[best], :, None], voters[live[best]], out=gaps)
        distances += np.square(gaps, out=gaps)
        hopeful = np.argsort(trials, kind="stable")[: max(int(len(live) * _SURVIVAL), _FINALISTS)]
        live = live[np.sort(hopeful[hopeful != best])]
    return picks[:kept], np.array(losses[: kept + 1])


def _ranked(members: Sequence[Member], count: int) -> np.ndarray:
    """The picked columns, by how much they lowered the members' scores."""
    merit = np.zeros(count)
    for member in members:
        merit[member.columns] += np.maximum(-np.diff(member.losses), _LEAST_GAIN)
    return np.argsort(-merit, kind="stable")[: np.count_nonzero(merit)]


@kernel("void(f4[:, ::1], f4[:, ::1], f4[:, ::1], i8[::1], f4, i8, f8[::1])")
def _brier(
    distances: np.ndarray,
    asked: np.ndarray,
    voters: np.ndarray,
    candidates: np.ndarray,
    softness: float,
    classes: int,
    out: np.ndarray,
) -> None:
    """Add up the Brier score with each candidate added to the squared `distances`.

    A voter's weight falls with the fourth power of the squared distance, so the nearest few
    decide at any density, and nothing has to be sorted. Two rows share each division.
    """
    each = len(distances) // classes
    votes = empty((2, classes), np.float64)
    floors = empty((2, len(distances)), np.float32)
    for row in range(0, len(distances), 2):
        for side in range(2):
            for voter in range(0, len(distances), LANES):
                store(floors, (side, voter), load(distances, (row + side, voter)) + softness)
        for place in range(len(candidates)):
            column = candidates[place]
            first, second = asked[column, row], asked[column, row + 1]
            for label in range(classes):
                firsts, seconds = splat(0), splat(0)
                for voter in range(label * each, (label + 1) * each, LANES):
                    values = load(voters, (column, voter))
                    a, b = values - first, values - second
                    a, b = a * a + load(floors, (0, voter)), b * b + load(floors, (1, voter))
                    both = softness / (a * b)
                    a, b = both * b, both * a
                    a, b = a * a, b * b
                    firsts, seconds = firsts + a * a, seconds + b * b
                votes[0, label], votes[1, label] = total(firsts), total(seconds)
            for side in range(2):
                everyone, squares = 1e-300, 0.0
                for label in range(classes):
                    everyone += votes[side, label]
                    squares += votes[side, label] * votes[side, label]
                right = votes[side, row // each]
                out[place] += (squares / everyone - 2 * right) / everyone + 1
