"""What the rule learners share: rules as data and as text, and the graph that applies them.

A term is a test of one column. A rule applies to a row if all its terms hold.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from pixelsieve._compiled.jit import kernel
from pixelsieve.errors import InputError
from pixelsieve.learners._validation import Estimator, query_table
from pixelsieve.learners.forest import MAX_TREES, Forest

Value = Callable[[int, float], float | str]
"""Maps a column's index and a threshold to what is printed for that threshold."""


class Term(NamedTuple):
    """A rule's test ``low < x[column] <= high``. For ``x = v``, `low` is the float below v."""

    column: int
    low: float = -math.inf
    high: float = math.inf

    def text(self, name: str, value: Value) -> str:
        """Return the test as text, such as "3 < name <= 5". `value` converts each threshold."""

        def number(threshold: float) -> str:
            shown = value(self.column, threshold)
            return shown if isinstance(shown, str) else f"{shown:.5g}"

        if self.low == -math.inf:
            return f"{name} <= {number(self.high)}"
        if self.high == math.inf:
            return f"{name} > {number(self.low)}"
        if math.nextafter(self.low, math.inf) == self.high:
            return f"{name} = {number(self.high)}"
        return f"{number(self.low)} < {name} <= {number(self.high)}"


class Rule(NamedTuple):
    """An if-then rule: a sample that passes all tests in `terms` gets the class index `label`.

    In a list of rules, the first is the default, with no tests and depth 0. A rule's exceptions
    follow it, one level deeper, and the first of them that applies takes over. `covered` training
    samples met the rule when it was learnt, and `correct` of them had its class.
    """

    terms: tuple[Term, ...]
    label: int
    depth: int
    covered: int
    correct: int


def conjoin(terms: tuple[Term, ...], term: Term) -> tuple[Term, ...]:
    """Return a rule's feature tests with one more. Two on one feature merge into an interval."""
    old = next((other for other in terms if other.column == term.column), None)
    if old is None:
        return (*terms, term)
    merged = Term(term.column, max(old.low, term.low), min(old.high, term.high))
    return tuple(merged if other is old else other for other in terms)


@dataclass(frozen=True, eq=False)
class DecisionGraph:
    """Rules as a decision tree whose nodes may share children, in arrays like `Forest`'s.

    Its thresholds are floats, and node 0 is the root.
    """

    columns: np.ndarray
    thresholds: np.ndarray
    children: np.ndarray

    @classmethod
    def of(cls, nodes: Iterable[Sequence[float]], default: int) -> "DecisionGraph":
        """Build a graph from nodes of the form (column, threshold, lower child, upper child).

        Without any node, the graph gives every row the class `default`.
        """
        fields = np.array(list(nodes) or [(0, 0, -1 - default, -1 - default)], np.float64)
        columns = fields[:, 0].astype(np.int64)
        children = fields[:, 2:].astype(np.int64)
        return cls(columns, fields[:, 1].copy(), children)

    def labels(self, table: np.ndarray) -> np.ndarray:
        """Return the class index that the graph gives each row of a (rows, columns) table."""
        labels = np.empty(len(table), np.int64)
        rows = np.require(table, np.float64, ["C", "W"])
        _follow(rows, self.columns.copy(), self.thresholds.copy(), self.children.copy(), labels)
        return labels


@kernel("void(f8[:, ::1], i8[::1], f8[::1], i8[:, ::1], i8[::1])")
def _follow(
    table: np.ndarray,
    columns: np.ndarray,
    thresholds: np.ndarray,
    children: np.ndarray,
    labels: np.ndarray,
) -> None:
    """Send each sample of a table down a decision graph, and write its class to `labels`."""
    for row in range(len(table)):
        node = 0
        while node >= 0:
            node = children[node, int(table[row, columns[node]] > thresholds[node])]
        labels[row] = -1 - node


def forest_of(graphs: Sequence[DecisionGraph], n_classes: int) -> Forest:
    """Join decision graphs into one `Forest`, which classifies uint8 features as they do."""
    if len(graphs) > MAX_TREES:
        raise InputError(
            f"A forest counts the votes of at most {MAX_TREES} sets of rules, and there are "
            f"{len(graphs)}. Fit the committee with a lower n_estimators."
        )
    roots = np.cumsum([0] + [len(graph.columns) for graph in graphs[:-1]])
    moved = [
        np.where(graph.children >= 0, graph.children + root, graph.children)
        for graph, root in zip(graphs, roots, strict=True)
    ]
    children = np.concatenate(moved).astype(np.int32)
    thresholds = np.concatenate([graph.thresholds for graph in graphs])
    children[thresholds < 0, 0] = children[thresholds < 0, 1]  # every bin is above those
    columns = np.concatenate([graph.columns for graph in graphs]).astype(np.int32)
    codes = thresholds.clip(0, 255).astype(np.uint8)
    return Forest(roots.astype(np.int32), columns, codes, children, n_classes)


class RuleClassifier(ClassifierMixin, Estimator):
    """The base of rule learners. `fit` sets `classes_`, `rules_`, and the rules as `graph_`."""

    classes_: np.ndarray
    rules_: list[Rule]
    graph_: DecisionGraph

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the class that the rules give each row.

        Parameters
        ----------
        X : array-like, (rows, features)
            The table.

        Returns
        -------
        ndarray, (rows,)
            Entries of `classes_`.
        """
        table = query_table(self, X)
        return self.classes_[self.graph_.labels(table)]

    def to_forest(self) -> Forest:
        """Convert the rules to a `Forest`, which classifies images of binned features.

        Returns
        -------
        Forest
            It predicts indices into `classes_`.
        """
        check_is_fitted(self)
        return forest_of([self.graph_], len(self.classes_))

    def rules_text(
        self,
        feature_names: Sequence[str] | None = None,
        class_names: Sequence[Any] | None = None,
        value: Value | None = None,
    ) -> str:
        """Return the rules as text.

        Parameters
        ----------
        feature_names
            A name for each column.
        class_names
            A name for each class, in the order of `classes_`.
        value
            ``value(column, threshold)`` gives the number or word to print for a threshold.

        Returns
        -------
        str
            One line for each rule, with its exceptions indented below it. A line ends with
            (rows of that class / rows covered).
        """
        check_is_fitted(self)
        names = column_names(self) if feature_names is None else feature_names
        classes = self.classes_ if class_names is None else class_names
        shown = value or (lambda column, threshold: threshold)
        lines = []
        for rule in self.rules_:
            terms = " and ".join(term.text(names[term.column], shown) for term in rule.terms)
            start = f"{'  ' * rule.depth}except if {terms}" if rule.depth else "by default"
            lines.append(f"{start}: {classes[rule.label]} ({rule.correct}/{rule.covered})")
        return "\n".join(lines)


def column_names(estimator: Estimator) -> list[str]:
    """Return the names of the columns that an estimator was fitted on, or else x0, x1 and so on."""
    numbered = (f"x{column}" for column in range(estimator.n_features_in_))
    return list(getattr(estimator, "feature_names_in_", numbered))
