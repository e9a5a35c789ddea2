"""Why a model decides as it does: what was tried, what was kept, and what each class relies on."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pixelsieve.calibration import Calibration
from pixelsieve.features.base import Feature
from pixelsieve.features.intensity import Extra
from pixelsieve.learners.compact import PixelClassifier
from pixelsieve.model import Encoding
from pixelsieve.parallel import thread_map
from pixelsieve.table import Table

_ROWS, _BATCH = 512, 20
_MATTERS = 0.15  # of the relevance of a class's most relevant feature
_CLASS = re.compile("\x1e([0-9]+)\x1e")


@dataclass(frozen=True)
class Explanation:
    """The account of one training run. Classes and features are in the model's order.

    Parameters
    ----------
    n_candidates, n_images
        How many features were tried, and on how many images there were strokes.
    rows, strokes
        For each class, how many pixels were trained on, and from how many strokes or blocks.
    relevance
        For each class and feature, from 0 to 1: how far the score that the class's pixels get for
        their own class falls when the feature's values are shuffled.
    support
        For each class and feature, whether the class relies on it. With Prism it is the class's
        own subset, and otherwise it follows from `relevance`.
    errors, error_name
        The held-out error after each step of each wrapper. Steps that were not kept are included.
    rules
        The rules of a rule learner or of Prism selection, with marks where the classes' names go.
    """

    n_candidates: int
    n_images: int
    rows: tuple[int, ...]
    strokes: tuple[int, ...]
    relevance: tuple[tuple[float, ...], ...]
    support: tuple[tuple[bool, ...], ...]
    errors: tuple[tuple[float, ...], ...]
    error_name: str
    rules: str

    def rules_text(self, class_names: Mapping[int, str]) -> str:
        """The rules, with these names for the class ids."""
        return _CLASS.sub(lambda mark: class_names.get(int(mark[1]), mark[1]), self.rules)


def relevance(classifier: PixelClassifier, table: Table, seed: int) -> np.ndarray:
    """The permutation importance of each feature for each class, as (classes, features)."""
    table = table.balanced(_ROWS, seed)
    (count, rows), labels = table.codes.shape, table.labels
    order = np.random.default_rng(seed).permutation(rows)

    def own_scores(columns: np.ndarray) -> np.ndarray:
        """The rows' scores for their own class, with each of `columns` shuffled, then with none."""
        variants = np.repeat(table.codes[:, :, None], len(columns) + 1, axis=2)
        variants[columns, :, np.arange(len(columns))] = table.codes[columns][:, order]
        scores = classifier.scores(variants).astype(np.float32)
        return scores[labels, np.arange(rows)] / scores.sum(axis=0)

    batches = thread_map(own_scores, np.array_split(np.arange(count), -(-count // _BATCH)))
    falls = np.hstack([own[:, -1:] - own[:, :-1] for own in batches])
    means = [falls[labels == label].mean(axis=0) for label in range(table.n_classes)]
    return np.maximum(means, 0)


def relied_on(scores: np.ndarray) -> np.ndarray:
    """Which features matter to each class, given their `relevance`."""
    return scores >= _MATTERS * scores.max(axis=1, keepdims=True)


def printed_rules(
    estimator: Any, encoding: Encoding, calibration: Calibration, classes: Sequence[int]
) -> str:
    """A rule estimator's rules on the columns of `encoding`, in the image's own values."""

    def value(column: int, threshold: float) -> float:
        standard = encoding.coder.boundary(column, threshold)
        return _real(encoding.features[column], standard, calibration)

    names = [feature.name for feature in encoding.features]
    return estimator.rules_text(names, [f"\x1e{label}\x1e" for label in classes], value)


def _real(feature: Feature, value: float, calibration: Calibration) -> float:
    """Undo the standardisation. A mix of channels, or a matched image, has no values of its own."""
    channel = 0 if calibration.channels == 1 else feature.channel
    if isinstance(feature, Extra):
        offset, scale = calibration.extra_levels[feature.key]
    elif isinstance(channel, int) and not calibration.match_intensity:
        offset, scale = calibration.levels[channel]
    else:
        return value
    return value * scale**feature.degree + offset * (feature.quantity == "intensity")
