"""Ripple-down rules: conjunctions of intervals, with nested exceptions."""

from numbers import Real
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_scalar

from pixelsieve.learners._ripple_induction import Induction
from pixelsieve.learners._validation import training_table
from pixelsieve.learners.rules import DecisionGraph, Rule, RuleClassifier, Term, conjoin


class RippleDownRulesClassifier(RuleClassifier):
    """Rules with nested exceptions, the learner of Herbrich and Scheffer (1997).

    The paper gives no induction, so this one is our own. First the feature space is cut in two,
    again and again, at the threshold with the most information gain. That gives a family of
    nested boxes. Then dynamic programming picks the boxes that become rules, and their classes,
    with the least ``training errors + pruning * (rules + thresholds)``. A rule inside another is
    its exception.

    Parameters
    ----------
    pruning : float
        What a rule or a threshold costs, in training errors. 0 fits every row that can be fitted.

    Attributes
    ----------
    rules_ : list of Rule
        The default rule, then every exception, depth first.

    References
    ----------
    .. [1] R. Herbrich and T. Scheffer, "Generation of task-specific segmentation procedures as a
       model selection task", Workshop on Visual Information Processing, Sydney, 1997.

    Examples
    --------
    >>> X = np.arange(100.0)[:, None]
    >>> y = np.repeat(["air", "bone", "air"], [40, 20, 40])
    >>> print(RippleDownRulesClassifier().fit(X, y).rules_text(["grey"]))
    by default: air (80/100)
      except if 39.5 < grey <= 59.5: bone (20/20)
    """

    def __init__(self, pruning: float = 0.75) -> None:
        self.pruning = pruning

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn the rules and their exceptions.

        Parameters
        ----------
        X : array-like, (rows, features)
            The table.
        y : array-like, (rows,)
            The class of each row.

        Returns
        -------
        self
            The fitted estimator.
        """
        table, self.classes_, labels = training_table(self, X, y)
        rows = np.arange(len(labels), dtype=np.uint32)
        columns = np.arange(table.shape[1], dtype=np.int64)
        nothing_held_out = rows, rows[:0]
        boxes, thresholds, _ = self.induction(table, labels).run(columns, nothing_held_out)
        self.rules_, self.graph_ = _read_boxes(boxes, thresholds)
        return self

    def induction(self, table: np.ndarray, labels: np.ndarray) -> Induction:
        """Sort a table once, so that rules can be learnt quickly on many parts of it.

        Parameters
        ----------
        table
            A checked (rows, features) array.
        labels
            Each row's class index.

        Returns
        -------
        Induction
            It fits many subsets of the table without checking or sorting it again.
        """
        check_scalar(self.pruning, "pruning", Real, min_val=0)
        return Induction(table, labels, self.pruning)


def _read_boxes(boxes: np.ndarray, thresholds: np.ndarray) -> tuple[list[Rule], DecisionGraph]:
    """Convert a learnt decision tree to a list of rules with exceptions, and a decision graph.

    `boxes` holds the tree's nodes, from `Induction.run`. A node whose class differs from its
    parent's is a rule.
    """
    rules: list[Rule] = []
    nodes: list[list[float]] = []
    # A box, its terms since the last rule, that rule's class and depth, and where it is linked.
    waiting: list[tuple[int, tuple[Term, ...], int, int, list[float], int]]
    waiting = [(0, (), -1, -1, [0], 0)]
    while waiting:
        box, terms, inherited, depth, parent, field = waiting.pop()
        start, stop, column, lower, label, correct = boxes[box].tolist()
        if label != inherited:
            rules.append(Rule(terms, label, depth + 1, stop - start, correct))
            terms = ()
            depth = depth + 1
        parent[field] = len(nodes) if lower else -1 - label
        if lower:
            cut = float(thresholds[box])
            node = [column, cut, 0, 0]
            nodes.append(node)
            for side, term in (1, Term(column, low=cut)), (0, Term(column, high=cut)):
                waiting.append((lower + side, conjoin(terms, term), label, depth, node, 2 + side))
    return rules, DecisionGraph.of(nodes, rules[0].label)
