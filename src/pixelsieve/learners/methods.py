"""The learners by name: each turns a training table into a classifier of pixels."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from pixelsieve.learners.compact import Foreign, PerClass, PixelClassifier, standardised
from pixelsieve.learners.jitter import jittered
from pixelsieve.learners.majority import CommitteeClassifier
from pixelsieve.learners.multitask import MultiTaskClassifier
from pixelsieve.learners.neighbours import Neighbours
from pixelsieve.learners.prism import PrismClassifier
from pixelsieve.learners.ripple import RippleDownRulesClassifier
from pixelsieve.learners.trees import grow_trees
from pixelsieve.table import Table

IMAGE_PRISM: dict[str, Any] = {
    "criterion": "gain",
    "min_coverage": 0.02,
    "min_purity": 0.95,
    "max_features": 20,
}
"""Pure rules on noisy pixels end up using nearly every feature, so images get these limits."""

_NEIGHBOUR_ROWS = 1500
_RULE_ROWS = 4000
_POSITION_DRAWS = 2


class Learnt(NamedTuple):
    """A classifier of pixels, and the fitted estimator if its rules can be printed."""

    classifier: PixelClassifier
    rules: Any = None


def _trees(table: Table, seed: int) -> Learnt:
    """Positions are drawn more often: one rarely wins a split that needs both."""
    drawn = np.concatenate(
        [np.arange(len(table.codes)), np.tile(table.positions, _POSITION_DRAWS - 1)]
    )
    forest = grow_trees(jittered(table, seed).codes[drawn], table.labels, table.n_classes, seed)
    return Learnt(replace(forest, columns=drawn.astype(np.uint16)[forest.columns]))


def _neighbours(table: Table, seed: int) -> Learnt:
    table = jittered(table, seed).balanced(_NEIGHBOUR_ROWS, seed)
    return Learnt(Neighbours.plain(table.codes.T.copy(), table.labels, table.n_classes))


def _rules(make: Callable[[int], Any]) -> Callable[[Table, int], Learnt]:
    def learn(table: Table, seed: int) -> Learnt:
        table = table.balanced(_RULE_ROWS, seed)
        estimator = make(seed).fit(table.codes.T, table.labels)
        return Learnt(estimator.to_forest(), estimator)

    return learn


LEARNERS: dict[str, Callable[[Table, int], Learnt]] = {
    "trees": _trees,
    "rdr": _rules(lambda seed: RippleDownRulesClassifier()),
    "rdr-committee": _rules(lambda seed: CommitteeClassifier(random_state=seed)),
    "knn": _neighbours,
    "prism": _rules(lambda seed: PrismClassifier(**IMAGE_PRISM)),
}


def learn(table: Table, learner: Any, support: np.ndarray | None, seed: int) -> Learnt:
    """Fit a named learner or a scikit-learn classifier: once, or for each row of `support`."""
    if support is not None:
        return Learnt(_per_class(table, learner, support, seed))
    if isinstance(learner, str):
        return LEARNERS[learner](table, seed)
    unseeded = [
        k for k, v in learner.get_params().items() if k.endswith("random_state") and v is None
    ]
    estimator = clone(learner).set_params(**dict.fromkeys(unseeded, seed))
    estimator.fit(standardised(table.codes), table.labels)
    return Learnt(Foreign(estimator, table.n_classes))


def _per_class(table: Table, learner: Any, support: np.ndarray, seed: int) -> PixelClassifier:
    if learner == "knn":
        table = jittered(table, seed).balanced(_NEIGHBOUR_ROWS, seed)
        tasks = MultiTaskClassifier(support, scale=False)
        return tasks.fit(table.codes.T.copy(), table.labels).to_neighbours()
    binary = (table.columns(own).against_rest(label) for label, own in enumerate(support))
    return PerClass(tuple(learn(task, learner, None, seed).classifier for task in binary), support)
