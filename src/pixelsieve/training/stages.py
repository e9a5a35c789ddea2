"""Selecting features, and training the stages that vote on them."""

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
_MOST_NARROW, _MOST_GREY = 16, 11
_NARROW = (
    Intensity(),
    *(Gaussian(sigma) for sigma in (1, 2)),
    GradientMagnitude(2),
    *(Hessian(sigma, rank) for sigma in (2, 4) for rank in (1, 2)),
    DifferenceOfGaussians(2, 8),
    DifferenceOfGaussians(1, 16),
)
"""Tones, edges, lines and contrast with the background, all of which keep a border sharp."""

_NARROW_TREES, _NARROW_ROWS, _NARROW_SPLIT = 10, 3000, 1 / 16


class TrainedStages(NamedTuple):
    """The selection's choice, the stages, and the estimator of the first if it prints rules."""

    choice: Choice
    stages: tuple[Stage, ...]
    rules: object


def train_stages(
    table: Table, library: Encoding, recipe: Recipe, progress: Progress
) -> TrainedStages:
    """Train the wide stage on the selected features and, if the recipe has one, the narrow stage.

    Strokes inside objects are told apart by wide and narrow filters alike, but only narrow ones put
    the borders in their place. Selection cannot see that, so they get a forest of their own.
    """
    choice = SELECTIONS[recipe.selection].load()(table, recipe, portion(progress, 0, 0.8))
    if not len(choice.columns):  # nothing tells the classes apart
        choice = Choice(np.argsort(table.costs)[:1])
    progress(0.8, "Training the classifier")
    narrow = _narrow_columns(table.features, choice.columns) if recipe.has_narrow_stage else []
    if recipe.smoothing is not None:
        pitches = recipe.smoothing / 2, recipe.smoothing / 2
    else:
        pitches = _WIDE_PITCH if narrow and not table.samples.is_dense else 0.0, 0.0
    wide = learn(table.columns(choice.columns), recipe.learner, choice.support, recipe.seed)
    stages = [Stage(library.subset(choice.columns), wide.classifier, pitches[0])]
    if narrow:
        forest = narrow_forest(table.columns(np.array(narrow)), recipe.seed)
        stages.append(Stage(library.subset(np.array(narrow)), forest, pitches[1]))
    return TrainedStages(choice, tuple(stages), wide.rules)


def narrow_forest(table: Table, seed: int) -> Forest:
    """A few shallow trees: every pixel passes them, and deep splits on narrow filters are noise."""
    table = with_stroke_noise(table.balanced(_NARROW_ROWS, seed), seed)
    least = round(_NARROW_SPLIT * len(table.labels) * 2 / table.n_classes)
    return grow_trees(table.bins, table.labels, table.n_classes, seed, _NARROW_TREES, least)


@lru_cache(maxsize=1)
def _narrow_kinds(features: tuple[Feature, ...]) -> tuple[list[int], list[int], list[int]]:
    """The columns of all narrow features, of the usual ones, and of the channels' tones."""
    narrow = {
        column: feature
        for column, feature in enumerate(features)
        if feature in _NARROW
        or (feature.reach <= NARROW_REACH and not isinstance(feature, Position))
    }
    usual = [column for column, feature in narrow.items() if feature in _NARROW]
    tones = [c for c, feature in narrow.items() if feature == Gaussian(1, channel=feature.channel)]
    return list(narrow), usual, tones


def _narrow_columns(features: tuple[Feature, ...], selected: np.ndarray) -> list[int]:
    """The narrow ones among the selected features, the usual ones, and a few channels' tones."""
    narrow, usual, tones = _narrow_kinds(features)
    chosen = [column for column in selected.tolist() if column in narrow]
    room = _MOST_NARROW - len(usual)
    columns = [*usual, *(tones if len(tones) <= room + 1 else ()), *chosen]
    return list(dict.fromkeys(columns or narrow))[: _MOST_NARROW if len(tones) > 1 else _MOST_GREY]
