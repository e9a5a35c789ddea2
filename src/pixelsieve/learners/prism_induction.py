"""Prism's covering search for the rules of one class."""

import math
from dataclasses import dataclass

import numpy as np

from pixelsieve.learners.entropy import midway
from pixelsieve.learners.rules import Rule, Term, conjoin
from pixelsieve.learners.table import by_column, sorted_rows
from pixelsieve.parallel import helper, kernel

_AT_MOST, _ABOVE, _EQUAL = range(3)
_RESORT = 16  # a rule's rows are sorted anew once they are this many times fewer


@dataclass(frozen=True)
class SortedRows:
    """Some rows of a table: their indices, and their values and order as (columns, rows)."""

    rows: np.ndarray
    values: np.ndarray
    order: np.ndarray

    @classmethod
    def of(cls, table: np.ndarray, rows: np.ndarray) -> "SortedRows":
        values = by_column(table[rows])
        return cls(rows, values, sorted_rows(values))


@dataclass(frozen=True)
class Covering:
    """A table and the limits on its rules. `PrismClassifier` describes them."""

    table: np.ndarray
    everything: SortedRows
    logarithms: np.ndarray
    nominal: np.ndarray
    by_gain: bool
    min_purity: float
    max_features: int

    def rules(self, positive: np.ndarray, label: int, coverage: int) -> list[Rule]:
        """Grow a rule, remove the positive rows that it covers, and repeat."""
        left = np.ones(len(positive), bool)
        kept: list[Rule] = []
        failed: list[Rule] = []
        used: set[int] = set()
        while np.count_nonzero(left & positive) >= coverage:
            terms, rows = self._grow(left, positive, used, coverage)
            rule = Rule(terms, label, 1, len(rows), int(positive[rows].sum()))
            left[rows[positive[rows]]] = False
            if terms and self._acceptable(rule, rows):
                kept.append(rule)
                used.update(term.column for term in terms)
            elif terms:
                failed.append(rule)
        return kept or failed[:1]

    def _acceptable(self, rule: Rule, rows: np.ndarray) -> bool:
        """Pure enough, or the majority among rows that contradict each other."""
        purity = rule.correct / rule.covered
        if purity >= self.min_purity:
            return True
        return purity > 0.5 and bool((self.table[rows] == self.table[rows[0]]).all())

    def _grow(
        self, left: np.ndarray, positive: np.ndarray, used: set[int], coverage: int
    ) -> tuple[tuple[Term, ...], np.ndarray]:
        """The terms of one rule and the rows that it covers."""
        terms: tuple[Term, ...] = ()
        part, inside = self.everything, left.copy()
        while True:
            rows = part.rows[inside]
            if terms and positive[rows].mean() >= self.min_purity:
                return terms, rows
            if len(rows) * _RESORT < len(part.rows):
                part, inside = SortedRows.of(self.table, rows), np.ones(len(rows), bool)
            columns = self._allowed(used.union(term.column for term in terms))
            term = self._best_term(part, inside, positive[part.rows], columns, coverage)
            if term is None:
                return terms, rows
            terms, values = conjoin(terms, term), part.values[term.column]
            inside &= (term.low < values) & (values <= term.high)

    def _allowed(self, used: set[int]) -> np.ndarray:
        """The columns for the next term. Those in use come first, and so win ties."""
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
    ) -> Term | None:
        hits = inside & positive
        state = inside.view(np.uint8) + hits
        totals = np.count_nonzero(hits), np.count_nonzero(inside)
        limits = (*totals, coverage, self.by_gain, self.logarithms)
        column, kind, value = _search(
            part.values, part.order, state, columns, self.nominal, *limits
        )
        if column < 0:
            return None
        if kind == _EQUAL:
            return Term(column, math.nextafter(value, -math.inf), value)
        return Term(column, low=value) if kind == _ABOVE else Term(column, high=value)


@helper
def _merit(hits: int, covered: int, by_gain: bool, logarithms: np.ndarray, prior: float) -> float:
    """The class's probability under a term, or the information that its rows gain by it."""
    if by_gain:
        return hits * (logarithms[np.uint64(hits)] - logarithms[np.uint64(covered)] - prior)
    return hits / covered


@kernel(
    "Tuple((i8, i8, f8))(f8[:, ::1], u4[:, ::1], u1[::1], i8[::1], b1[::1],"
    " i8, i8, i8, b1, f8[::1])"
)
def _search(
    values: np.ndarray,
    order: np.ndarray,
    state: np.ndarray,
    columns: np.ndarray,
    nominal: np.ndarray,
    positives: int,
    size: int,
    coverage: int,
    by_gain: bool,
    logarithms: np.ndarray,
) -> tuple[int, int, float]:
    """The best term's column (-1 if none narrows the rule), kind and value.

    `state` is 0 for a row outside the rule, 1 for a negative row and 2 for a positive one. Of two
    terms with equal merit, the one with more positive rows wins, and then the first.
    """
    prior, last = logarithms[positives] - logarithms[size], order.shape[1] - 1
    best, best_hits, found = 0.0, size, (-1, 0, 0.0)
    for column in columns:
        for kind in range(_EQUAL, _EQUAL + 1) if nominal[column] else range(_EQUAL):
            hits, covered, previous = 0, 0, np.uint32(0)
            for step in range(last + 1 + (kind == _EQUAL)):
                row = order[column, np.uint64(last - step if kind == _ABOVE else min(step, last))]
                if step <= last and not state[row]:
                    continue
                ends = step > last or values[column, row] != values[column, previous]
                if ends and hits >= coverage and covered < size:
                    merit = _merit(hits, covered, by_gain, logarithms, prior)
                    if merit > best or (merit == best and hits > best_hits):
                        value = _value(values[column, previous], values[column, row], kind)
                        best, best_hits, found = merit, hits, (column, kind, value)
                if kind == _EQUAL:
                    hits, covered = (0, 0) if ends else (hits, covered)
                elif ends:  # give up if even all the other positive rows would not do
                    most = positives + covered - hits
                    if _merit(positives, most, by_gain, logarithms, prior) < best:
                        break
                hits, covered, previous = hits + (state[row] >> 1), covered + 1, row
    return found


@helper
def _value(inner: float, outer: float, kind: int) -> float:
    """A term's value, from the last one that it covers and the first that it does not."""
    return inner if kind == _EQUAL else midway(min(inner, outer), max(inner, outer))
