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
from pixelsieve.features.library import NARROW_REACH, STURDY
from pixelsieve.learners.base import standardised
from pixelsieve.learners.methods import IMAGE_PRISM
from pixelsieve.progress import Progress, portion, silent
from pixelsieve.recipes import Recipe
from pixelsieve.selection._committee_search import consult
from pixelsieve.selection.folds import groups, selection_folds

WRAPPER_ROWS = 1000
_COMMITTEE, _TRIAL_COMMITTEE = (8, 448), (4, 256)  # members, and the rows of each
_MOST_FEATURES = 36
_MOST_NARROW = 4
_FILTER_ROWS = 3000
_REACH_HANDICAP = 2e-3
"""For each doubling of a filter's reach. Strokes far from any border are told apart by wide filters
and narrow ones alike, but only the narrow ones put the border in its place."""
_COST_PENALTY = 0.002  # a feature that takes 5 ns more has to lower the loss by 1% more


class Choice(NamedTuple):
    """The chosen columns, best first, and how they were arrived at.

    `support` is (classes, chosen columns) where each class has a subset of its own. `errors` are
    curves of a held-out `error_name` against the number of features. `rules` is an estimator with
    ``rules_text``, over all of the table's columns.
    """

    columns: np.ndarray
    support: np.ndarray | None = None
    errors: Sequence[np.ndarray] = ()
    error_name: str = ""
    rules: Any = None


def committee(table: Table, recipe: Recipe, progress: Progress) -> Choice:
    """A few easy strokes are told apart by two or three filters. The room left goes to `STURDY`."""
    groupings = np.array([groups(table.samples, kind) for kind in _kinds(recipe)])
    handicaps = _REACH_HANDICAP * np.log2([1 + feature.reach for feature in table.features])
    penalties = np.array([_COST_PENALTY * table.costs, handicaps])
    sizes = _TRIAL_COMMITTEE if recipe.is_trial else _COMMITTEE
    random = np.random.RandomState(recipe.seed)
    order, errors = consult(
        table.bins, table.labels, groupings, penalties, *sizes, random, progress
    )
    sturdy = [table.features.index(feature) for feature in STURDY if feature in table.features]
    picks = order[:_MOST_FEATURES].tolist()
    if recipe.has_narrow_stage and not table.samples.is_dense:
        # That stage does their work, and each costs as much as four wide filters.
        narrow = [i for i in picks if _is_narrow_and_grey(table.features[i])]
        picks = [i for i in picks if i not in narrow[_MOST_NARROW:]]
    columns = np.array([*dict.fromkeys([*picks, *sturdy])])[:_MOST_FEATURES]
    if np.isin(table.positions, columns).any():  # few members see the row and the column together
        columns = np.concatenate([columns, np.setdiff1d(table.positions, columns)])
    return Choice(columns, errors=errors, error_name="Brier score")


def _is_narrow_and_grey(feature: Feature) -> bool:
    is_filter = not isinstance(feature, Extra | Position)
    return is_filter and feature.channel is None and feature.reach <= NARROW_REACH


def wrapper(table: Table, recipe: Recipe, progress: Progress) -> Choice:
    """With random folds it is the paper's wrapper. On strokes it is more patient."""
    from sklearn.neighbors import KNeighborsClassifier

    from pixelsieve.learners.ripple import RippleDownRulesClassifier
    from pixelsieve.selection.forward import ForwardSelector

    published, learner = recipe.is_as_published, recipe.learner
    table = (table.drawn if published else table.balanced)(WRAPPER_ROWS, recipe.seed)
    kind = "strokes" if recipe.folds == "auto" else recipe.folds
    pairs = selection_folds(table.samples, kind, 10 if published else 5).pairs()
    if not pairs:
        return everything(table, recipe, progress)
    rows, soft = table.bins.T, False
    if learner in ("rdr", "rdr-committee", "prism"):
        judge = RippleDownRulesClassifier()
    elif isinstance(learner, str):
        fewest = min(len(train) for train, _ in pairs)
        judge, soft = KNeighborsClassifier(min(3 if published else 15, fewest)), not published
    else:
        judge, rows = learner, standardised(table.bins)
    selector = ForwardSelector(judge, pairs, criterion="brier" if soft else "error")
    selector.set_params(patience=1 if published else 3, balanced=not published, max_features=32)
    selector.fit(rows, table.labels, progress=progress)
    name = "Brier score" if soft else "error rate"
    return Choice(selector.order_, errors=[selector.errors_], error_name=name)


def prism(table: Table, recipe: Recipe, progress: Progress) -> Choice:
    """With random folds it is the paper's. On strokes, rules propose and held-out strokes prune."""
    from pixelsieve.learners.prism import PrismClassifier

    published = recipe.is_as_published
    most = min(IMAGE_PRISM["max_features"], max(len(table.bins) // 6, 2))
    rules = PrismClassifier(**{} if published else {**IMAGE_PRISM, "max_features": most})
    table = table if published else with_stroke_noise(table, recipe.seed, spread=1.0, swaps=0.0)
    rows = table.balanced(_FILTER_ROWS, recipe.seed)
    support = rules.fit(rows.bins.T, rows.labels, portion(progress, 0, 0.5)).class_support_.copy()
    support[~support.any(axis=1), table.costs.argmin()] = True
    curves: list[np.ndarray] = []
    for label in range(0 if published else len(support)):
        proposed = np.flatnonzero(support[label])
        task = table.columns(proposed).against_rest(label)
        support[label] = False
        for kind in _kinds(recipe):
            pruned = wrapper(task, replace(recipe, learner="knn", folds=kind), silent)
            support[label, proposed[pruned.columns]] = True
        curves += pruned.errors
        progress(0.5 + 0.5 * (label + 1) / len(support), "Pruning each class's features")
    columns = np.argsort(-support.sum(axis=0), kind="stable")[: support.any(axis=0).sum()]
    return Choice(columns, support[:, columns], curves, "Brier score", rules)


def _kinds(recipe: Recipe) -> tuple[str, ...]:
    """By default both strokes and images are held out, in turn."""
    return ("strokes", "images") if recipe.folds == "auto" else (recipe.folds,)


def cfs(table: Table, recipe: Recipe, progress: Progress) -> Choice:
    """Correlation-based selection."""
    from pixelsieve.selection.cfs import CFSSelector

    table = table.balanced(_FILTER_ROWS, recipe.seed)
    return Choice(CFSSelector().fit(table.bins.T, table.labels).get_support(indices=True))


def everything(table: Table, recipe: Recipe, progress: Progress) -> Choice:
    """No selection."""
    return Choice(np.arange(len(table.bins)))
