"""A committee of small forward wrappers, each on a random part of the columns and rows."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state, check_scalar

from pixelsieve._compiled.jit import kernel
from pixelsieve._compiled.simd import LANES, load, splat, total
from pixelsieve._compiled.threads import thread_map
from pixelsieve.learners._validation import training_table
from pixelsieve.progress import Progress, silent
from pixelsieve.selection.base import Selector

_STEPS, _PATIENCE, _LEAST_GAIN = 12, 2, 1e-3
_SOFTNESS = 0.4  # a squared distance, in variances, within which neighbours count alike
_APART = np.float32(1e4)  # the squared distance that keeps a row from voting on its own group
_MOST_CANDIDATES = 128
_SURVIVAL, _FINALISTS = 0.75, 16  # each step drops the worst candidates, down to this many


class Member(NamedTuple):
    """One wrapper's picks, and its held-out Brier score before the first and after each."""

    columns: list[int]
    losses: np.ndarray


class CommitteeSelector(Selector):
    """Keeps the columns that any of several small wrappers picks.

    One wrapper on a few strokes finds a subset that fits those strokes by luck. Here each member
    sees a random part of the columns and a balanced sample of the rows, so the union is varied and
    sturdy. A member adds the column that most lowers the Brier score of a distance-weighted
    neighbour vote, in which a row votes on its own group only if its class has no other.

    Parameters
    ----------
    n_members : int
        The number of wrappers.
    max_features : int
        The most columns to keep. Those that lowered the members' scores most come first.
    n_rows : int
        About how many rows each member classifies, and how many others vote on them.
    costs : array of float, optional
        For each column, the fraction by which its score is worsened, so that the cheaper of two
        equally good columns wins.
    handicaps : array of float, optional
        For each column, an amount that is added to its score. It decides among perfect columns.
    random_state : int, RandomState or None
        Seeds the members' columns and rows.

    Attributes
    ----------
    order_ : ndarray of int
        The kept columns, best first.
    errors_ : list of ndarray
        Each member's Brier score after each of its picks.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(300, 8))
    >>> int(CommitteeSelector().fit(X, X[:, 3] > 0).order_[0])
    3
    """

    def __init__(
        self,
        n_members: int = 6,
        *,
        max_features: int = 32,
        n_rows: int = 384,
        costs: ArrayLike | None = None,
        handicaps: ArrayLike | None = None,
        random_state: Any = 0,
    ) -> None:
        self.n_members = n_members
        self.max_features = max_features
        self.n_rows = n_rows
        self.costs = costs
        self.handicaps = handicaps
        self.random_state = random_state

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        progress: Progress | None = None,
    ) -> Self:
        """Run the members. `groups` has a number for each row, or several to use in turn."""
        for name in ("n_members", "max_features", "n_rows"):
            check_scalar(getattr(self, name), name, Integral, min_val=1)
        table, self.classes_, labels = training_table(self, X, y)
        rows, count = table.shape
        groupings = np.reshape(np.arange(rows) if groups is None else groups, (rows, -1)).T
        penalties = np.array(
            [np.zeros(count) if p is None else p for p in (self.costs, self.handicaps)]
        )
        seed = check_random_state(self.random_state).randint(2**31 - 1)
        shares = _shares(count, self.n_members, np.random.default_rng(seed))

        def consult(number: int) -> Member:
            random, own = np.random.default_rng([seed, number]), shares[number]
            group = groupings[number // 2 % len(groupings)]
            asked, voting = (_balanced(labels, self.n_rows, random) for _ in range(2))
            columns = table[np.ix_(np.concatenate([asked, voting]), own)]
            apart = group[asked, None] == group[voting]
            apart[(apart | (labels[asked, None] != labels[voting])).all(axis=1)] = False
            picks, losses = _search(columns, apart, len(self.classes_), penalties[:, own])
            return Member(own[picks].tolist(), losses)

        members = []
        for member in thread_map(consult, range(len(shares))):
            members.append(member)
            (progress or silent)(len(members) / len(shares), "Selecting features")
        self.order_ = _ranked(members, count)[: self.max_features]
        self.support_ = np.isin(np.arange(count), self.order_)
        self.errors_ = [member.losses[1:] for member in members]
        return self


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
    """One member's forward search. The rows of `columns` are the asked ones, then the voters."""
    values = columns.T.astype(np.float64)
    values -= values.mean(axis=1, keepdims=True)
    values /= np.maximum(values.std(axis=1, keepdims=True), 1e-300)
    asked, voters = (np.ascontiguousarray(half, np.float32) for half in np.hsplit(values, 2))
    distances = apart * _APART
    live, kept = np.arange(len(values)), 0
    picks: list[int] = []
    losses = [1 - 1 / classes]
    while len(live) and len(picks) < min(_STEPS, kept + _PATIENCE):
        trials = np.zeros(len(live))
        _brier(distances, asked, voters, live, _SOFTNESS * np.sqrt(len(picks) + 1), classes, trials)
        costs, handicaps = penalties[:, live]
        best = int(np.argmin((trials + _LEAST_GAIN) * (1 + costs) + handicaps))
        picks.append(int(live[best]))
        losses.append(trials[best])
        if not kept or losses[-1] < losses[kept] - _LEAST_GAIN:
            kept = len(picks)
        distances += np.square(asked[live[best], :, None] - voters[live[best]])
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
    decide at any density, and nothing has to be sorted.
    """
    each = len(distances) // classes
    votes = np.empty(classes, np.float32)
    for row in range(len(distances)):
        for place in range(len(candidates)):
            column = candidates[place]
            own, everyone, squares = asked[column, row], 1e-300, 0.0
            for label in range(classes):
                weights = splat(0)
                for voter in range(label * each, (label + 1) * each, LANES):
                    gap = load(voters, (column, voter)) - own
                    weight = softness / (gap * gap + load(distances, (row, voter)) + softness)
                    weight *= weight
                    weights += weight * weight
                votes[label] = total(weights)
                everyone += votes[label]
                squares += float(votes[label]) ** 2
            right = votes[row // each] / everyone
            out[place] += (squares / everyone**2 - 2 * right + 1) / len(distances)
