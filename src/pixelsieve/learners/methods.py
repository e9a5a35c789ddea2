"""The learners of `recipes.LEARNERS`: each turns a table into a classifier of pixels.

Each imports its own estimator, so that the default does not wait for scikit-learn.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from pixelsieve.dataset.augmentation import with_stroke_noise
from pixelsieve.dataset.table import Table
from pixelsieve.learners.base import OneVsRest, PixelClassifier, SklearnAdapter, standardised
from pixelsieve.learners.neighbours import Neighbours
from pixelsieve.learners.trees import grow_trees
from pixelsieve.recipes import LEARNERS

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


class LearnerResult(NamedTuple):
    """A classifier of pixels, and the fitted estimator if its rules can be printed."""

    classifier: PixelClassifier
    rules: Any = None


def trees(table: Table, seed: int) -> LearnerResult:
    """Positions are drawn more often: one rarely wins a split that needs both."""
    drawn = np.concatenate(
        [np.arange(len(table.bins)), np.tile(table.positions, _POSITION_DRAWS - 1)]
    )
    forest = grow_trees(
        with_stroke_noise(table, seed).bins[drawn], table.labels, table.n_classes, seed
    )
    return LearnerResult(replace(forest, columns=drawn.astype(np.uint16)[forest.columns]))


def neighbours(table: Table, seed: int) -> LearnerResult:
    """Three nearest neighbours."""
    return LearnerResult(_neighbours(table, seed))


def _neighbours(table: Table, seed: int) -> Neighbours:
    table = with_stroke_noise(table, seed).balanced(_NEIGHBOUR_ROWS, seed)
    return Neighbours.plain(table.bins.T.copy(), table.labels, table.n_classes)


def ripple_down_rules(table: Table, seed: int) -> LearnerResult:
    """One set of rules with exceptions."""
    from pixelsieve.learners.ripple import RippleDownRulesClassifier

    return _rules(RippleDownRulesClassifier(), table, seed)


def committee(table: Table, seed: int) -> LearnerResult:
    """Ten such sets."""
    from pixelsieve.learners.committee import CommitteeClassifier

    return _rules(CommitteeClassifier(random_state=seed), table, seed)


def prism(table: Table, seed: int) -> LearnerResult:
    """Prism's rules themselves."""
    from pixelsieve.learners.prism import PrismClassifier

    return _rules(PrismClassifier(**IMAGE_PRISM), table, seed)


def _rules(estimator: Any, table: Table, seed: int) -> LearnerResult:
    table = table.balanced(_RULE_ROWS, seed)
    return LearnerResult(estimator.fit(table.bins.T, table.labels).to_forest(), estimator)


def learn(table: Table, learner: Any, support: np.ndarray | None, seed: int) -> LearnerResult:
    """Fit a named learner or a scikit-learn classifier: once, or for each row of `support`."""
    if support is not None:
        return LearnerResult(_per_class(table, learner, support, seed))
    if isinstance(learner, str):
        return LEARNERS[learner].load()(table, seed)
    from sklearn.base import clone

    unseeded = [
        k for k, v in learner.get_params().items() if k.endswith("random_state") and v is None
    ]
    estimator = clone(learner).set_params(**dict.fromkeys(unseeded, seed))
    estimator.fit(standardised(table.bins), table.labels)
    return LearnerResult(SklearnAdapter(estimator, table.n_classes))


def _per_class(table: Table, learner: Any, support: np.ndarray, seed: int) -> PixelClassifier:
    if learner == "knn":
        return replace(_neighbours(table, seed), support=support.copy())
    binary = (table.columns(own).against_rest(label) for label, own in enumerate(support))
    return OneVsRest(tuple(learn(task, learner, None, seed).classifier for task in binary), support)
