"""Whole images are held out, and so is every class that is painted on two of them."""

from itertools import combinations

import numpy as np
import pytest

from pixelsieve.dataset.samples import Samples
from pixelsieve.selection.folds import NEVER, estimate_folds

IMAGES = 9


def painted(*others):
    """Two classes on every image, and one more on each given set of images."""
    places = [range(IMAGES), range(IMAGES), *others]
    labels, images = np.array([(n, image) for n, own in enumerate(places) for image in own]).T
    rows = np.arange(len(labels))
    return Samples(labels, images, rows, rows < 0, rows * 0.0, np.zeros((4, len(rows)), int))


def test_images_are_dealt_in_turn():
    samples = painted()
    np.testing.assert_array_equal(estimate_folds(samples, "auto", 4).numbers, samples.images % 4)


def test_a_class_on_any_two_images_is_held_out():
    for pair in combinations(range(IMAGES), 2):
        samples = painted(pair, (1, 5), (0, 4, 8))
        numbers, basis = estimate_folds(samples, "auto", 4)
        assert basis == "images"
        assert set(numbers) == {0, 1, 2, 3}
        assert len(set(zip(samples.images, numbers, strict=True))) == IMAGES


@pytest.mark.parametrize("image", [0, 5])
def test_a_class_on_one_image_is_never_held_out(image):
    samples = painted([image])
    is_held = estimate_folds(samples, "auto", 4).numbers != NEVER
    np.testing.assert_array_equal(is_held, samples.labels < 2)
