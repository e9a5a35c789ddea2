"""Selects features, and trains the stages: the classifiers that vote on those features."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from pixelsieve.dataset.augmentation import with_stroke_noise
from pixelsieve.dataset.table import Table
from pixelsieve.features.base import Feature
from pixelsieve.features.derivatives import GradientMagnitude, Hessian
from pixelsieve.features.intensity import DifferenceOfGaussians, Gaussian, Intensity, Position
from pixelsieve.features.library import NARROW_REACH
from pixelsieve.learners.forest import Forest
from pixelsieve.learners.methods import learn
from pixelsieve.learners.trees import grow_trees
from pixelsieve.model.stage import Encoding, Stage
from pixelsieve.progress import Progress, portion
from pixelsieve.recipes import SELECTIONS, Recipe
from pixelsieve.selection.methods import Choice

_WIDE_PITCH = 2.8  # every second pixel, also where pixels are a little larger than in training
_MOST_NARROW = 16  # features of the narrow stage
_MOST_NARROW_IF_GREY = 11
_NARROW = (
    Intensity(),
    *(Gaussian(sigma) for sigma in (1, 2)),
    GradientMagnitude(2),
    *(Hessian(sigma, rank) for sigma in (2, 4) for rank in (1, 2)),
    DifferenceOfGaussians(2, 8),
    DifferenceOfGaussians(1, 16),
)
"""Brightness, edges, lines and contrast with the background: all keep a border sharp."""

_NARROW_TREES = 10
_NARROW_ROWS = 3000
_NARROW_SPLIT = 1 / 16  # a node is split only if it holds this share of two classes' rows


class TrainedStages(NamedTuple):
    """The result of feature selection (`choice`), and the classifiers that were then trained.

    `rules` is the first classifier's estimator if that can print its rules, and else None.
    """

    choice: Choice
    stages: tuple[Stage, ...]
    rules: object


def train_stages(
    table: Table, library: Encoding, recipe: Recipe, progress: Progress
) -> TrainedStages:
    """Train one classifier on selected features and, by default, a second on small filters.

    Strokes inside objects are told apart by large and small filters alike, but only small ones put
    the borders in their place. Selection cannot see that, so they get a forest of their own.
    """
    choice = SELECTIONS[recipe.selection].load()(table, recipe, portion(progress, 0, 0.8))
    if not len(choice.columns):  # nothing tells the classes apart
        choice = Choice(np.argsort(table.costs)[:1])
    progress(0.8, "Training the classifier")
    narrow = _narrow_columns(table.features, choice.columns) if recipe.has_narrow_stage else []
    narrow_pitch = 0.0 if recipe.smoothing is None else recipe.smoothing / 2
    wide_pitch = narrow_pitch
    if recipe.smoothing is None and narrow and not table.samples.is_dense:
        wide_pitch = _WIDE_PITCH
    wide = learn(table.columns(choice.columns), recipe.learner, choice.support, recipe.seed)
    stages = [Stage(library.subset(choice.columns), wide.classifier, wide_pitch)]
    if narrow:
        forest = narrow_forest(table.columns(np.array(narrow)), recipe.seed)
        stages.append(Stage(library.subset(np.array(narrow)), forest, narrow_pitch))
    return TrainedStages(choice, tuple(stages), wide.rules)


def narrow_forest(table: Table, seed: int) -> Forest:
    """Train the small forest on fine-scale filters, which keeps the borders between classes sharp.

    Its trees are few, as every pixel passes them, and shallow, as deep splits would learn noise.
    """
    table = with_stroke_noise(table.balanced(_NARROW_ROWS, seed), seed)
    least = round(_NARROW_SPLIT * len(table.labels) * 2 / table.n_classes)
    return grow_trees(table.bins, table.labels, table.n_classes, seed, _NARROW_TREES, least)


@lru_cache(maxsize=1)
def _narrow_kinds(features: tuple[Feature, ...]) -> tuple[list[int], list[int], list[int]]:
    """List the indices of all small filters, of the default ones, and of each channel's blur."""
    narrow = {
        column: feature
        for column, feature in enumerate(features)
        if feature in _NARROW
        or (feature.reach <= NARROW_REACH and not isinstance(feature, Position))
    }
    usual = [column for column, feature in narrow.items() if feature in _NARROW]
    blurs = [c for c, feature in narrow.items() if feature == Gaussian(1, channel=feature.channel)]
    return list(narrow), usual, blurs


def _narrow_columns(features: tuple[Feature, ...], selected: np.ndarray) -> list[int]:
    """Choose the small filters for the classifier that places borders, and return their indices.

    The usual ones come first, then each channel's slight blur if there is room for all of those,
    and then the small filters among the `selected`.
    """
    narrow, usual, blurs = _narrow_kinds(features)
    columns = list(usual)
    if len(blurs) <= _MOST_NARROW - len(usual) + 1:  # one of the blurs is a usual filter
        columns += blurs
    columns += [column for column in selected.tolist() if column in narrow]
    most = _MOST_NARROW if len(blurs) > 1 else _MOST_NARROW_IF_GREY
    return list(dict.fromkeys(columns or narrow))[:most]
