"""Prism: a separate set of rules for each class."""

import math
from collections.abc import Iterator, Sequence
from numbers import Integral, Real
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_scalar

from pixelsieve._compiled.threads import thread_map
from pixelsieve.errors import InputError
from pixelsieve.learners._prism_induction import Covering, SortedRows
from pixelsieve.learners._validation import Estimator, check_choice, training_table
from pixelsieve.learners.rules import DecisionGraph, Rule, RuleClassifier, column_names
from pixelsieve.progress import Progress, silent


class Prism(Estimator):
    """The base of `PrismClassifier` and `PrismSelector`: Prism's options, and its rule learning."""

    def __init__(
        self,
        *,
        nominal: Sequence[int | str] = (),
        criterion: str = "probability",
        min_coverage: float = 1,
        min_purity: float = 1.0,
        max_features: int | None = None,
    ) -> None:
        self.nominal = nominal
        self.criterion = criterion
        self.min_coverage = min_coverage
        self.min_purity = min_purity
        self.max_features = max_features

    def fit(self, X: ArrayLike, y: ArrayLike, progress: Progress | None = None) -> Self:
        """Learn the rules of each class.

        Parameters
        ----------
        X : array-like, (rows, features)
            The table.
        y : array-like, (rows,)
            The class of each row.
        progress
            Called with the share that is done, and a message.

        Returns
        -------
        self
            The fitted estimator.
        """
        table, self.classes_, labels = training_table(self, X, y)
        covering = self._covering(table)
        sizes = np.bincount(labels).tolist()

        def cover(label: int) -> list[Rule]:
            return covering.rules(labels == label, label, self._coverage(sizes[label]))

        rules: list[Rule] = []
        for done, class_rules in enumerate(thread_map(cover, range(len(sizes))), 1):
            rules += class_rules
            (progress or silent)(done / len(sizes), "Learning rules")
        rules.sort(key=lambda rule: (-rule.correct / rule.covered, -rule.correct))  # purest first
        default = Rule((), sizes.index(max(sizes)), 0, len(labels), max(sizes))
        self.rules_ = [default, *rules]
        self.graph_ = DecisionGraph.of(_chain(rules, default.label), default.label)
        self.class_support_ = np.zeros((len(sizes), table.shape[1]), bool)
        for rule in rules:
            self.class_support_[rule.label, [term.column for term in rule.terms]] = True
        return self

    def _covering(self, table: np.ndarray) -> Covering:
        """Check the options, and return the object that searches a table for Prism's rules."""
        check_choice("criterion", self.criterion, ("probability", "gain"))
        check_scalar(self.min_purity, "min_purity", Real, min_val=0, max_val=1)
        check_scalar(
            self.min_coverage, "min_coverage", Real, min_val=0, include_boundaries="neither"
        )
        rows, columns = table.shape
        most = columns if self.max_features is None else self.max_features
        return Covering(
            table=table,
            nominal=self._nominal_mask(),
            max_features=check_scalar(most, "max_features", Integral, min_val=1),
            everything=SortedRows.of(table, np.arange(rows)),
            logarithms=np.log2(np.arange(rows + 1).clip(1)),
            by_gain=self.criterion == "gain",
            min_purity=self.min_purity,
        )

    def _coverage(self, size: int) -> int:
        """Return the fewest samples that a rule must match, of a class with `size` samples."""
        least = self.min_coverage * size if self.min_coverage < 1 else self.min_coverage
        return min(size, math.ceil(least))

    def _nominal_mask(self) -> np.ndarray:
        """Return a boolean for each column: whether its numbers stand for categories."""
        names = column_names(self)
        unknown = set(self.nominal).difference(names, range(len(names)))
        if unknown:
            raise InputError(f"nominal holds {unknown}. Use the names or indices of columns.")
        return np.array([not {i, name}.isdisjoint(self.nominal) for i, name in enumerate(names)])


class PrismClassifier(RuleClassifier, Prism):
    """Prism, the if-then rule learner of Liu and Zhao (2018). A term is a test of one feature.

    For each class in turn, a rule takes the term under which the class is most probable, until it
    covers no other class. Its rows are removed, and the next rule begins. A rule that cannot get
    pure enough is dropped with its rows, unless they are identical and mostly of its class. A
    class that would be left with no rule keeps its first.

    The purest rule that applies to a row decides, and then the one that covers most. Where none
    applies, the answer is the most frequent class.

    Parameters
    ----------
    nominal : sequence of int or str
        The columns whose numbers stand for categories. They get terms ``A = v``.
    criterion : {"probability", "gain"}
        How a term is chosen: as published, or by ``positive rows * log(rise in probability)``.
        "gain" prefers broad terms, and is the one to use with the limits below.
    min_coverage : int or float
        The fewest rows of its class that a rule may cover. Below 1, a share of the class.
    min_purity : float
        A rule is complete when this share of its rows is of its class.
    max_features : int, optional
        Once a class's rules use this many columns, further terms keep to them.

    Attributes
    ----------
    rules_ : list of Rule
        The default, then the rules in the order in which they are tried.
    class_support_ : ndarray of bool, (classes, features)
        The columns that each class's rules test.

    References
    ----------
    .. [1] J. Cendrowska, "PRISM: an algorithm for inducing modular rules", International Journal of
       Man-Machine Studies 27(4), 1987.
    .. [2] H. Liu and H. Zhao, "Multi-task feature selection for advancing performance of image
       segmentation", 2018.

    Examples
    --------
    >>> X, y = [[0, 1.0], [1, 2.0], [2, 1.0], [1, 1.0]], ["dry", "wet", "dry", "wet"]
    >>> print(PrismClassifier(nominal=[0]).fit(X, y).rules_text(["sky", "wind"]))
    by default: dry (2/4)
      except if sky = 1: wet (2/2)
      except if sky = 0: dry (1/1)
      except if sky = 2: dry (1/1)
    """


def _chain(rules: list[Rule], default: int) -> Iterator[tuple[int, float, int, int]]:
    """Yield the nodes of a `DecisionGraph` that tries the rules in order.

    A failed test leads to the next rule, and after the last rule to the class `default`.
    """
    start = 0
    for rule in rules:
        tests = [
            (term.column, bound, passes_above)
            for term in rule.terms
            for bound, passes_above in ((term.low, True), (term.high, False))
            if math.isfinite(bound)
        ]
        stop = start + len(tests)
        failed = -1 - default if rule is rules[-1] else stop
        for following, (column, bound, passes_above) in enumerate(tests, start + 1):
            passed = following if following < stop else -1 - rule.label
            yield (
                (column, bound, failed, passed) if passes_above else (column, bound, passed, failed)
            )
        start = stop
