"""Builds a model's `Explanation`: permutation importance, and rules in the image's values."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pixelsieve._compiled.threads import thread_map
from pixelsieve.dataset.calibration import Calibration
from pixelsieve.dataset.samples import Samples
from pixelsieve.dataset.table import Table
from pixelsieve.features.base import Feature
from pixelsieve.features.intensity import Extra
from pixelsieve.learners.base import PixelClassifier
from pixelsieve.model.explanation import Explanation
from pixelsieve.model.model import Model
from pixelsieve.model.stage import Encoding
from pixelsieve.training.stages import TrainedStages

_ROWS = 512  # on which the importance is measured
_BATCH = 20  # so many features are shuffled in one call of the classifier
_MATTERS = 0.15  # of the relevance of a class's most relevant feature


def relevance(classifier: PixelClassifier, table: Table, seed: int) -> np.ndarray:
    """Compute the permutation importance of each feature for each class, as (classes, features)."""
    table = table.balanced(_ROWS, seed)
    count, rows = table.bins.shape
    labels = table.labels
    order = np.random.default_rng(seed).permutation(rows)

    def right_scores(columns: np.ndarray) -> np.ndarray:
        """Score each row's painted class, with each of `columns` shuffled and then with none."""
        variants = np.repeat(table.bins[:, :, None], len(columns) + 1, axis=2)
        variants[columns, :, np.arange(len(columns))] = table.bins[columns][:, order]
        scores = classifier.scores(variants).astype(np.float32)
        return scores[labels, np.arange(rows)] / scores.sum(axis=0)

    batches = thread_map(right_scores, np.array_split(np.arange(count), -(-count // _BATCH)))
    falls = np.hstack([scores[:, -1:] - scores[:, :-1] for scores in batches])
    means = [falls[labels == label].mean(axis=0) for label in range(table.n_classes)]
    return np.maximum(means, 0)


def relied_on(scores: np.ndarray) -> np.ndarray:
    """Mark the features that matter to each class, given (classes, features) importances."""
    return scores >= _MATTERS * scores.max(axis=1, keepdims=True)


def printed_rules(
    estimator: Any, encoding: Encoding, calibration: Calibration, classes: Sequence[int]
) -> str:
    """Return a rule learner's rules as text, with feature names and limits in image units.

    Class ids stand between marks, which `Explanation.rules_text` replaces by the classes' names.
    """

    def value(column: int, threshold: float) -> float:
        standard = encoding.quantiser.boundary(column, threshold)
        return in_image_units(encoding.features[column], standard, calibration)

    names = [feature.name for feature in encoding.features]
    return estimator.rules_text(names, [f"\x1e{label}\x1e" for label in classes], value)


def in_image_units(feature: Feature, value: float, calibration: Calibration) -> float:
    """Convert a feature's standardised value back to the image's intensity units.

    A mix of channels has no such units, nor has a model with `match_intensity`. The value is then
    returned as it is.
    """
    channel = 0 if calibration.channels == 1 else feature.channel
    if isinstance(feature, Extra):
        offset, scale = calibration.extra_levels[feature.key]
    elif isinstance(channel, int) and not calibration.match_intensity:
        offset, scale = calibration.levels[channel]
    else:
        return value
    if feature.quantity != "intensity":  # a difference or a derivative has no offset
        offset = 0.0
    return value * scale**feature.degree + offset


def paint_counted(samples: Samples, candidates: int) -> Explanation:
    """Make a training report with only the numbers of pixels, strokes, images and features."""
    strokes = [samples.strokes[samples.labels == label] for label in np.unique(samples.labels)]
    return Explanation(
        n_candidates=candidates,
        n_images=len(np.unique(samples.images)),
        rows=tuple(map(len, strokes)),
        strokes=tuple(len(np.unique(numbers)) for numbers in strokes),
        relevance=(),
        support=(),
        errors=(),
        error_name="",
        rules="",
    )


def explain(
    model: Model, trained: TrainedStages, table: Table, library: Encoding, seed: int
) -> Explanation:
    """Report which features were tried and kept, and how much each class relies on each one.

    A feature's relevance is summed over the classifiers, each by its share of the class's score.
    """
    choice = trained.choice
    places = {feature: place for place, feature in enumerate(library.features)}
    scores = np.zeros((len(model.classes), len(model.encoding.features)))
    for stage, share in zip(model.stages, model.blend.shares.sum(axis=1), strict=False):
        columns = np.array([places[feature] for feature in stage.encoding.features])
        of_stage = relevance(stage.classifier, table.columns(columns), seed)
        scores[:, model.columns(stage)] += share[:, None] * of_stage
    support = relied_on(scores)
    if choice.support is not None:
        support[:, : len(choice.columns)] |= choice.support
    sources = ((trained.rules, model.stages[0].encoding), (choice.rules, library))
    rules = [
        printed_rules(estimator, encoding, model.calibration, model.classes.tolist())
        for estimator, encoding in sources
        if estimator is not None
    ]
    return replace(
        paint_counted(table.samples, len(library.features)),
        relevance=tuple(map(tuple, scores.round(4).tolist())),
        support=tuple(map(tuple, support.tolist())),
        errors=tuple(tuple(curve.tolist()) for curve in choice.errors),
        error_name=choice.error_name,
        rules="\n\n".join(rules),
    )
