"""The weighting of the estimate."""

import numpy as np
import pytest

from pixelsieve.selection.folds import NEVER, Folds
from pixelsieve.training.accuracy import estimate_accuracy, typicality


def scores(leads):
    """Two classes, of which the second leads by so much."""
    return np.stack([np.zeros(len(leads)), leads])


def test_paint_that_is_as_hard_as_its_surroundings_keeps_its_weight():
    painted, around = np.random.default_rng(0).normal(size=(2, 20_000))
    np.testing.assert_allclose(typicality(scores(painted), scores(around)), 1, atol=0.1)


def test_paint_along_borders_is_weighted_down_to_its_share_of_the_image():
    """Half of the paint is mere guesswork for the model, but only a tenth of the image is."""
    rng = np.random.default_rng(0)

    def pixels(count, doubtful):
        truth, is_doubtful = rng.integers(2, size=count), rng.random(count) < doubtful
        sure = (2 * truth - 1) * rng.uniform(3, 4, count)
        return truth, scores(np.where(is_doubtful, rng.uniform(-1, 1, count), sure))

    (truth, painted), (_, around) = pixels(8000, 0.5), pixels(8000, 0.1)
    folds = Folds(np.arange(8000) % 4, "strokes")
    assert np.mean(painted.argmax(axis=0) == truth) == pytest.approx(0.75, abs=0.02)
    estimate = estimate_accuracy(painted, around, truth, folds, np.array([1, 2]))
    assert estimate.accuracy == pytest.approx(0.95, abs=0.02)


def test_paint_that_was_never_held_out_does_not_count():
    labels = np.repeat([0, 1], 50)
    folds = Folds(np.where(labels, np.arange(100) % 2, NEVER), "strokes")
    estimate = estimate_accuracy(
        scores(2.0 * labels - 1), scores(np.ones(0)), labels, folds, np.array([4, 7])
    )
    assert estimate.recall == {4: None, 7: 1}
