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

_NEIGHBOUR_ROWS = 1500  # about the most training rows that nearest neighbours keep
_RULE_ROWS = 4000  # about the most rows that rules are learnt from
_POSITION_DRAWS = 2  # how many times as often as other features a position is offered to a split


class LearnerResult(NamedTuple):
    """A classifier of pixels, and the fitted estimator if its rules can be printed."""

    classifier: PixelClassifier
    rules: Any = None


def trees(table: Table, seed: int) -> LearnerResult:
    """Train a pixel classifier of extremely randomised trees on a table of training pixels.

    Splits try the Y and X position twice as often as other features, because neither helps much
    without the other.
    """
    extra_draws = np.tile(table.positions, _POSITION_DRAWS - 1)
    offered = np.concatenate([np.arange(len(table.bins)), extra_draws])
    bins = with_stroke_noise(table, seed).bins[offered]
    forest = grow_trees(bins, table.labels, table.n_classes, seed)
    return LearnerResult(replace(forest, columns=offered.astype(np.uint16)[forest.columns]))


def neighbours(table: Table, seed: int) -> LearnerResult:
    """Make a classifier in which the three training pixels nearest in feature space vote."""
    return LearnerResult(_neighbours(table, seed))


def _neighbours(table: Table, seed: int) -> Neighbours:
    table = with_stroke_noise(table, seed).balanced(_NEIGHBOUR_ROWS, seed)
    return Neighbours.plain(table.bins.T.copy(), table.labels, table.n_classes)


def ripple_down_rules(table: Table, seed: int) -> LearnerResult:
    """Learn one set of ripple-down rules, which are rules with exceptions."""
    from pixelsieve.learners.ripple import RippleDownRulesClassifier

    return _rules(RippleDownRulesClassifier(), table, seed)


def committee(table: Table, seed: int) -> LearnerResult:
    """Learn ten sets of ripple-down rules, which vote."""
    from pixelsieve.learners.committee import CommitteeClassifier

    return _rules(CommitteeClassifier(random_state=seed), table, seed)


def prism(table: Table, seed: int) -> LearnerResult:
    """Learn rules with Prism, and classify pixels by those rules."""
    from pixelsieve.learners.prism import PrismClassifier

    return _rules(PrismClassifier(**IMAGE_PRISM), table, seed)


def _rules(estimator: Any, table: Table, seed: int) -> LearnerResult:
    """Fit a rule learner on a class-balanced sample of the table, and convert it to a `Forest`."""
    table = table.balanced(_RULE_ROWS, seed)
    return LearnerResult(estimator.fit(table.bins.T, table.labels).to_forest(), estimator)


def learn(table: Table, learner: Any, support: np.ndarray | None, seed: int) -> LearnerResult:
    """Train a classifier of pixels with `learner`: a name, or a scikit-learn classifier.

    `support` is None, or a boolean (classes, features) array. With an array, each class gets a
    binary classifier on its own features.
    """
    if support is not None:
        return LearnerResult(_per_class(table, learner, support, seed))
    if isinstance(learner, str):
        return LEARNERS[learner].load()(table, seed)
    from sklearn.base import clone

    parameters = learner.get_params().items()
    unseeded = [
        name for name, value in parameters if name.endswith("random_state") and value is None
    ]
    estimator = clone(learner).set_params(**dict.fromkeys(unseeded, seed))
    estimator.fit(standardised(table.bins), table.labels)
    return LearnerResult(SklearnAdapter(estimator, table.n_classes))


def _per_class(table: Table, learner: Any, support: np.ndarray, seed: int) -> PixelClassifier:
    """Train one binary classifier for each class, on the features that ``support[class]`` marks."""
    if learner == "knn":
        return replace(_neighbours(table, seed), support=support.copy())
    parts = []
    for label, is_used in enumerate(support):
        binary_table = table.columns(is_used).against_rest(label)
        parts.append(learn(binary_table, learner, None, seed).classifier)
    return OneVsRest(tuple(parts), support)
