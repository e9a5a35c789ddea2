"""The selections of `recipes.SELECTIONS`: each chooses features from a training table.

Each imports its own estimators, so that the default does not wait for scikit-learn.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from pixelsieve.dataset.augmentation import with_stroke_noise
from pixelsieve.dataset.table import Table
from pixelsieve.features.base import Feature
from pixelsieve.features.intensity import Extra, Position
from pixelsieve.features.library import GENERAL_PURPOSE, NARROW_REACH
from pixelsieve.learners.base import standardised
from pixelsieve.learners.methods import IMAGE_PRISM
from pixelsieve.progress import Progress, portion, silent
from pixelsieve.recipes import Recipe
from pixelsieve.selection._committee_search import select_columns
from pixelsieve.selection.folds import groups, selection_folds

WRAPPER_ROWS = 1000
"""About how many rows the wrapper selects on."""

_WRAPPER_MOST_FEATURES = 32

_FILTER_ROWS = 3000  # about how many rows Prism and CFS select on
_COLUMNS_PER_PRISM_FEATURE = 6  # a class's rules may use one in this many of the table's columns

# The committee's members, and the rows of each. A trial, which only serves the estimate, has fewer.
_COMMITTEE = (8, 448)
_TRIAL_COMMITTEE = (4, 256)
_MOST_FEATURES = 36  # that the committee keeps
_MOST_NARROW = 4  # the narrow grey filters among those, if the model has a narrow stage too
_REACH_HANDICAP = 2e-3
"""Added to a filter's loss for each doubling of its reach. Wide and narrow filters both classify
strokes that are far from any border, but only the narrow ones put the border in its place."""
_COST_PENALTY = 0.002  # a feature that takes 5 ns more has to lower the loss by 1% more


class _WrapperSettings(NamedTuple):
    """A forward selection's numbers of folds, of voting neighbours, and of steps without gain."""

    folds: int
    neighbours: int
    patience: int


_PUBLISHED_WRAPPER = _WrapperSettings(folds=10, neighbours=3, patience=1)
_STROKE_WRAPPER = _WrapperSettings(folds=5, neighbours=15, patience=3)


class Choice(NamedTuple):
    """The result of a feature selection: the chosen features' indices, best first, and its errors.

    `support` is boolean (classes, chosen features), if each class has a subset of its own. `errors`
    are curves of a held-out `error_name` against the number of features. `rules` is an estimator
    with ``rules_text``, over all of the table's features.
    """

    columns: np.ndarray
    support: np.ndarray | None = None
    errors: Sequence[np.ndarray] = ()
    error_name: str = ""
    rules: Any = None


def committee(table: Table, recipe: Recipe, progress: Progress) -> Choice:
    """Select features with a committee of small forward selections. This is the default.

    Two or three filters can tell a few easy strokes apart, but may fail on the rest of the image.
    So the picks are filled up with `GENERAL_PURPOSE` filters.
    """
    groupings = np.array([groups(table.samples, kind) for kind in _fold_kinds(recipe)])
    handicaps = _REACH_HANDICAP * np.log2([1 + feature.reach for feature in table.features])
    penalties = np.array([_COST_PENALTY * table.costs, handicaps])
    sizes = _TRIAL_COMMITTEE if recipe.is_trial else _COMMITTEE
    random = np.random.RandomState(recipe.seed)
    order, errors = select_columns(
        table.bins, table.labels, groupings, penalties, *sizes, random, progress
    )
    general = [table.features.index(f) for f in GENERAL_PURPOSE if f in table.features]
    picks = order[:_MOST_FEATURES].tolist()
    if recipe.has_narrow_stage and not table.samples.is_dense:
        # The narrow stage does the work of narrow filters, and one costs as much as four wide ones.
        narrow = [i for i in picks if _is_narrow_and_grey(table.features[i])]
        picks = [i for i in picks if i not in narrow[_MOST_NARROW:]]
    columns = np.array([*dict.fromkeys([*picks, *general])])[:_MOST_FEATURES]
    if np.isin(table.positions, columns).any():  # few members see the row and the column together
        columns = np.concatenate([columns, np.setdiff1d(table.positions, columns)])
    return Choice(columns, errors=errors, error_name="Brier score")


def _is_narrow_and_grey(feature: Feature) -> bool:
    is_filter = not isinstance(feature, Extra | Position)
    return is_filter and feature.channel is None and feature.reach <= NARROW_REACH


def wrapper(table: Table, recipe: Recipe, progress: Progress) -> Choice:
    """Select features one at a time, for as long as each lowers the held-out error.

    With random folds, this is the wrapper of Herbrich and Scheffer (1997). With other folds, the
    classes weigh the same, and the search goes on for a few steps without a gain.
    """
    from sklearn.neighbors import KNeighborsClassifier

    from pixelsieve.learners.ripple import RippleDownRulesClassifier
    from pixelsieve.selection.forward import ForwardSelector

    published = recipe.is_as_published
    learner = recipe.learner
    settings = _PUBLISHED_WRAPPER if published else _STROKE_WRAPPER
    sample = table.drawn if published else table.balanced
    table = sample(WRAPPER_ROWS, recipe.seed)
    kind = "strokes" if recipe.folds == "auto" else recipe.folds
    pairs = selection_folds(table.samples, kind, settings.folds).pairs()
    if not pairs:
        return everything(table, recipe, progress)
    rows = table.bins.T
    uses_brier = False
    if learner in ("rdr", "rdr-committee", "prism"):
        judge = RippleDownRulesClassifier()
    elif isinstance(learner, str):
        fewest_rows = min(len(train) for train, _ in pairs)
        judge = KNeighborsClassifier(min(settings.neighbours, fewest_rows))
        uses_brier = not published
    else:
        judge = learner
        rows = standardised(table.bins)
    selector = ForwardSelector(
        judge,
        pairs,
        criterion="brier" if uses_brier else "error",
        patience=settings.patience,
        max_features=_WRAPPER_MOST_FEATURES,
        balanced=not published,
    )
    selector.fit(rows, table.labels, progress=progress)
    name = "Brier score" if uses_brier else "error rate"
    return Choice(selector.order_, errors=[selector.errors_], error_name=name)


def prism(table: Table, recipe: Recipe, progress: Progress) -> Choice:
    """Select features for each class separately: those that the class's Prism rules test.

    With random folds, this is the selection of Liu and Zhao (2018). With other folds, the rules
    only propose features, and a forward selection keeps those that help on held-out strokes.
    """
    from pixelsieve.learners.prism import PrismClassifier

    if recipe.is_as_published:
        rules = PrismClassifier()
    else:
        most = max(len(table.bins) // _COLUMNS_PER_PRISM_FEATURE, 2)
        most = min(IMAGE_PRISM["max_features"], most)
        rules = PrismClassifier(**{**IMAGE_PRISM, "max_features": most})
        table = with_stroke_noise(table, recipe.seed, spread=1.0, swaps=0.0)
    sample = table.balanced(_FILTER_ROWS, recipe.seed)
    rules.fit(sample.bins.T, sample.labels, portion(progress, 0, 0.5))
    support = rules.class_support_.copy()
    support[~support.any(axis=1), table.costs.argmin()] = True  # each class needs some feature
    curves: list[np.ndarray] = []
    if not recipe.is_as_published:
        support, curves = _pruned(table, support, recipe, portion(progress, 0.5, 1))
    n_chosen = support.any(axis=0).sum()
    columns = np.argsort(-support.sum(axis=0), kind="stable")[:n_chosen]
    return Choice(columns, support[:, columns], curves, "Brier score", rules)


def _pruned(
    table: Table, proposed: np.ndarray, recipe: Recipe, progress: Progress
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Keep those `proposed` features of each class that a cross-validated forward selection picks.

    Return a boolean (classes, features) array like `proposed`, and each class's error curve.
    """
    support = np.zeros_like(proposed)
    curves: list[np.ndarray] = []
    for label, is_proposed in enumerate(proposed):
        columns = np.flatnonzero(is_proposed)
        binary_table = table.columns(columns).against_rest(label)
        for kind in _fold_kinds(recipe):
            choice = wrapper(binary_table, replace(recipe, learner="knn", folds=kind), silent)
            support[label, columns[choice.columns]] = True
        curves += choice.errors
        progress((label + 1) / len(support), "Pruning each class's features")
    return support, curves


def _fold_kinds(recipe: Recipe) -> tuple[str, ...]:
    """Return what feature selection holds out to validate: by default strokes, then images."""
    return ("strokes", "images") if recipe.folds == "auto" else (recipe.folds,)


def cfs(table: Table, recipe: Recipe, progress: Progress) -> Choice:
    """Select features that correlate with the classes, and little with each other (CFS)."""
    from pixelsieve.selection.cfs import CFSSelector

    table = table.balanced(_FILTER_ROWS, recipe.seed)
    selector = CFSSelector().fit(table.bins.T, table.labels, progress)
    return Choice(selector.get_support(indices=True))


def everything(table: Table, recipe: Recipe, progress: Progress) -> Choice:
    """Keep every feature of the table."""
    return Choice(np.arange(len(table.bins)))
