"""Prism's covering search for the rules of one class.

A row is positive if it has that class. A rule or a term covers the rows that pass it. Its hits are
the positive rows that it covers, and its misses are the others. A term's merit is the number by
which the best term is chosen.
"""

import math
from dataclasses import dataclass

import numpy as np

from pixelsieve._compiled.jit import helper, kernel
from pixelsieve.learners._entropy import midway
from pixelsieve.learners._validation import by_column, sorted_rows
from pixelsieve.learners.rules import Rule, Term, conjoin

_AT_MOST, _ABOVE, _EQUAL = range(3)  # the kinds of term

# A row's state is one of these, or 0 outside the rule. A sum of states holds the number of
# covered rows in its low byte, and the number of hits in its second byte.
_MISS = 1
_HIT = 257

_BLOCK = 32  # the rows whose thresholds are ruled out together
_RESORT = 32  # a rule's rows are sorted anew once they are this many times fewer

Goal = tuple[int, int, int, bool]
"""A rule's positive rows, all its rows, the fewest hits allowed, and whether merit is gain."""
Candidate = tuple[float, int, int, float]
"""A term's merit, its hits (the positive rows that it covers), its kind and its value."""


@dataclass(frozen=True)
class SortedRows:
    """Some training samples, with their sort order by each feature, for finding thresholds.

    `rows` holds their indices in the table. `values` is (features, samples), and `order` holds the
    indices that sort each feature's values.
    """

    rows: np.ndarray
    values: np.ndarray
    order: np.ndarray

    @classmethod
    def of(cls, table: np.ndarray, rows: np.ndarray) -> "SortedRows":
        values = by_column(table[rows])
        return cls(rows, values, sorted_rows(values))


@dataclass(frozen=True)
class Covering:
    """Prism's search for if-then rules on a training table, with `PrismClassifier`'s options."""

    table: np.ndarray
    everything: SortedRows
    logarithms: np.ndarray
    nominal: np.ndarray
    by_gain: bool
    min_purity: float
    max_features: int

    def rules(self, positive: np.ndarray, label: int, coverage: int) -> list[Rule]:
        """Learn and return the if-then rules of the class `label`, whose samples `positive` marks.

        It grows a rule, removes the class's samples that the rule matches, and repeats. Each rule
        must match at least `coverage` of the class's samples.
        """
        remaining = np.ones(len(positive), bool)
        kept: list[Rule] = []
        failed: list[Rule] = []
        used: set[int] = set()
        # Removing positive rows never makes a first term more probable, so old merits are bounds.
        bounds = None if self.by_gain else np.full((len(self.nominal), 2), np.inf)
        while np.count_nonzero(remaining & positive) >= coverage:
            terms, rows = self._grow(remaining, positive, used, coverage, bounds)
            rule = Rule(terms, label, 1, len(rows), int(positive[rows].sum()))
            remaining[rows[positive[rows]]] = False
            if terms and self._acceptable(rule, rows):
                kept.append(rule)
                used.update(term.column for term in terms)
            elif terms:
                failed.append(rule)
        return kept or failed[:1]

    def _acceptable(self, rule: Rule, rows: np.ndarray) -> bool:
        """Tell whether to keep a rule: at least `min_purity` of the samples it matches are right.

        If those samples, `rows`, all have the same features, more than half is enough.
        """
        purity = rule.correct / rule.covered
        if purity >= self.min_purity:
            return True
        return purity > 0.5 and bool((self.table[rows] == self.table[rows[0]]).all())

    def _grow(
        self,
        remaining: np.ndarray,
        positive: np.ndarray,
        used: set[int],
        coverage: int,
        bounds: np.ndarray | None,
    ) -> tuple[tuple[Term, ...], np.ndarray]:
        """Add feature tests to a new rule until enough of its matches are right, or none helps.

        Return the tests, and the indices of the `remaining` samples that pass them.
        """
        terms: tuple[Term, ...] = ()
        part = self.everything
        inside = remaining.copy()
        while True:
            rows = part.rows[inside]
            if terms and positive[rows].mean() >= self.min_purity:
                return terms, rows
            if len(rows) * _RESORT < len(part.rows):
                part = SortedRows.of(self.table, rows)
                inside = np.ones(len(rows), bool)
            columns = self._allowed(used.union(term.column for term in terms))
            term = self._best_term(part, inside, positive[part.rows], columns, coverage, bounds)
            if term is None:
                return terms, rows
            terms = conjoin(terms, term)
            bounds = None  # they hold only for a rule's first term
            values = part.values[term.column]
            inside &= (term.low < values) & (values <= term.high)

    def _allowed(self, used: set[int]) -> np.ndarray:
        """Return the features that a rule may test next. `used` ones come first, and win ties."""
        first = np.array(sorted(used), np.int64)
        if len(used) >= self.max_features:
            return first
        return np.concatenate([first, np.delete(np.arange(len(self.nominal)), first)])

    def _best_term(
        self,
        part: SortedRows,
        inside: np.ndarray,
        positive: np.ndarray,
        columns: np.ndarray,
        coverage: int,
        bounds: np.ndarray | None,
    ) -> Term | None:
        """Return the best feature test to add to a rule matching the samples `inside`, or None."""
        hits = inside & positive
        state = inside * np.uint16(_MISS) + hits * np.uint16(_HIT - _MISS)
        goal = (int(np.count_nonzero(hits)), int(np.count_nonzero(inside)), coverage, self.by_gain)
        known = np.empty((0, 2)) if bounds is None else bounds
        column, kind, value = _search(
            part.values, part.order, state, columns, self.nominal, goal, self.logarithms, known
        )
        if column < 0:
            return None
        if kind == _EQUAL:
            return Term(column, math.nextafter(value, -math.inf), value)
        return Term(column, low=value) if kind == _ABOVE else Term(column, high=value)


@kernel(
    "Tuple((i8, i8, f8))(f8[:, ::1], u4[:, ::1], u2[::1], i8[::1], b1[::1],"
    " Tuple((i8, i8, i8, b1)), f8[::1], f8[:, ::1])"
)
def _search(
    values: np.ndarray,
    order: np.ndarray,
    state: np.ndarray,
    columns: np.ndarray,
    nominal: np.ndarray,
    goal: Goal,
    logarithms: np.ndarray,
    bounds: np.ndarray,
) -> tuple[int, int, float]:
    """Find the best test to add to a rule. Return its feature, its kind (<=, >, =) and its value.

    The feature is -1 if no test narrows the rule. Of two tests with equal scores, the one that
    passes more samples of the class wins, and then the first. `bounds` is empty, or holds the
    highest score and count that each feature can give: features that cannot win are skipped, and
    the others' bounds are updated.
    """
    nothing = (0.0, goal[1], -1, 0.0)
    best = nothing
    winner = -1
    for column in columns:
        if len(bounds) and not _beats(bounds[column, 0], bounds[column, 1], best):
            continue
        candidate = nothing if len(bounds) else best
        rows = order[column]
        if nominal[column]:
            candidate = _best_category(values[column], rows, state, goal, logarithms, candidate)
        else:
            for kind in range(_EQUAL):
                candidate = _best_tail(
                    values[column], rows, state, goal, logarithms, candidate, kind
                )
        if len(bounds):
            bounds[column, 0], bounds[column, 1] = candidate[0], candidate[1]
        if _beats(candidate[0], candidate[1], best):
            best, winner = candidate, column
    return winner, best[2], best[3]


@helper
def _beats(merit: float, hits: float, best: Candidate) -> bool:
    """Tell whether a rule's test beats `best`: by its score, then by its correct matches."""
    return merit > best[0] or (merit == best[0] and hits > best[1])


@helper
def _merit(hits: int, covered: int, goal: Goal, logarithms: np.ndarray) -> float:
    """Score a rule's test that `covered` samples pass, of which `hits` have the rule's class.

    The score is the share of hits, or the information gain if `goal` asks for that. It is -1 for
    too few hits.
    """
    positives, size, coverage, by_gain = goal
    if hits < coverage:
        return -1.0
    if by_gain:
        prior = logarithms[positives] - logarithms[size]
        return hits * (logarithms[hits] - logarithms[covered] - prior)
    return hits / covered


@helper
def _best_tail(
    values: np.ndarray,
    rows: np.ndarray,
    state: np.ndarray,
    goal: Goal,
    logarithms: np.ndarray,
    best: Candidate,
    kind: int,
) -> Candidate:
    """Return a rule's best threshold test on one feature, or `best` if none scores higher.

    A test is (score, correct matches, kind, threshold), and `kind` is "at most" or "above".
    Thresholds are tried from one end of the sorted samples `rows`, skipping blocks that cannot win.
    """
    first, step = (len(rows) - 1, -1) if kind == _ABOVE else (0, 1)
    positives = goal[0]
    size = goal[1]
    hits = 0
    covered = 0
    for start in range(0, len(rows), _BLOCK):
        stop = min(start + _BLOCK, len(rows))
        summed = 0
        misses = covered - hits
        if _merit(positives, positives + misses, goal, logarithms) < best[0]:
            break
        for place in range(start, stop):
            summed += state[rows[np.uint64(first + step * place)]]
        most = hits + (summed >> 8)
        if _merit(most, most + misses, goal, logarithms) < best[0]:
            hits = most
            covered = covered + (summed & 255)
            continue
        for place in range(start, stop):
            row = rows[np.uint64(first + step * place)]
            hits = hits + (state[row] >> 8)
            covered = covered + (state[row] & 255)
            merit = _merit(hits, covered, goal, logarithms)
            if _beats(merit, hits, best) and state[row] and covered < size:
                beyond = first + step * (place + 1)
                while not state[rows[beyond]]:
                    beyond += step
                inner, outer = values[row], values[rows[beyond]]
                if inner != outer:
                    best = (merit, hits, kind, midway(min(inner, outer), max(inner, outer)))
    return best


@helper
def _best_category(
    values: np.ndarray,
    rows: np.ndarray,
    state: np.ndarray,
    goal: Goal,
    logarithms: np.ndarray,
    best: Candidate,
) -> Candidate:
    """Return a rule's best "equals" test on a categorical feature, or `best` if none beats it."""
    hits, covered = 0, 0
    for place in range(len(rows)):
        row = rows[place]
        hits = hits + (state[row] >> 8)
        covered = covered + (state[row] & 255)
        if place + 1 == len(rows) or values[rows[place + 1]] != values[row]:
            merit = _merit(hits, covered, goal, logarithms)
            if covered < goal[1] and _beats(merit, hits, best):
                best = (merit, hits, _EQUAL, values[row])
            hits, covered = 0, 0
    return best
