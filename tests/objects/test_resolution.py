"""A model's blur sets the automatic minimum size: false specks go, and small real spots stay."""

from dataclasses import replace

import numpy as np
import pytest
from plain_specimens import balls, deep_strokes, imaged
from scipy import ndimage

from pixelsieve import Image, Segmentation, Segmenter, label_objects
from pixelsieve.model import ObjectSettings, Separation, resolved_pixels

SPACING = (11, 1, 1)
MISTAKEN = ((9, 1), (1, 9))  # held-out strokes on which each class makes false patches


@pytest.fixture(scope="module")
def ragged():
    """Return a volume's result, and the true ids of its three bodies. Only texture marks them."""
    z, y, x = np.ogrid[:8, :160, :160]
    truth = np.zeros((8, 160, 160), int)
    for number, (row, column) in enumerate([(40, 40), (45, 115), (115, 70)], 1):
        truth[(11 * (z - 4)) ** 2 + (y - row) ** 2 + (x - column) ** 2 < 28**2] = number
    noise = np.random.default_rng(0).normal(size=truth.shape)
    image = ndimage.gaussian_filter(noise, (0, 1, 1)) * np.where(truth, 1.4, 1)
    strokes = np.zeros(truth.shape, np.uint8)
    strokes[4, [*range(78, 83), *range(150, 155)]] = 1
    strokes[4, :, 145:150] = 1
    strokes[4][ndimage.binary_erosion(truth[4], iterations=6) & (y[0] % 20 < 6)] = 2
    model = Segmenter().fit(image, strokes, spacing=SPACING)
    return Segmentation.of(model, image, spacing=SPACING), truth


def test_a_ragged_volume_loses_specks_and_no_body(ragged):
    """The background is one stroke, so no test could show that the model makes false patches."""
    result, truth = ragged
    found = result.find_objects(2)
    unfiltered = label_objects(result.labels, 2, result.image).max()
    assert unfiltered > 12
    assert len(found.table) < 0.7 * unfiltered
    for number in (1, 2, 3):
        assert (found.ids.data[truth == number] > 0).mean() > 0.7
    assert found.specks.below == 11 * result.resolved_pixels[2] <= found.table["volume"].min()


@pytest.mark.parametrize(
    ("settings", "below"),
    [
        (ObjectSettings(Separation(min_size=22)), 22),
        (ObjectSettings(Separation(diameter=6)), np.pi * 6**3 / 6 / 20),
        (ObjectSettings(seeds=1), 4 * 11),
    ],
)
def test_given_sizes_and_seeds_overrule_the_model(ragged, settings, below):
    result, _ = ragged
    result = replace(result, adjustments=replace(result.adjustments, objects={2: settings}))
    assert result.separate(2).specks.below == pytest.approx(below)


def spots():
    """Return a noisy image of 64 spots of 3 by 3 pixels, and strokes on the brightest eight."""
    is_spot = np.zeros((128, 128), bool)
    is_spot[8::16, 8::16] = True
    is_spot = ndimage.binary_dilation(is_spot, np.ones((3, 3)))
    brightness = np.linspace(100, 80, 128)[:, None]
    image = is_spot * brightness + np.random.default_rng(0).normal(0, 8, is_spot.shape)
    strokes = np.zeros(is_spot.shape, np.uint8)
    strokes[:16][is_spot[:16]] = 2
    strokes[[11, 12, 13, 64, 65]] = 1
    return image, strokes


@pytest.mark.parametrize("learner", ["trees", "threshold"])
def test_small_spots_survive(learner):
    image, strokes = spots()
    model = Segmenter(learner=learner).fit(image, strokes)
    ids = Segmentation.of(model, image).separate(2).ids
    assert sorted(ids[8::16, 8::16].ravel()) == list(range(1, 65))


@pytest.mark.parametrize("pixel", [0.5, 1, 2])
def test_the_size_is_that_of_the_smallest_disc_that_outlasts_the_blur(pixel):
    image, strokes = spots()
    model = Segmenter("basic", smoothing=8).fit(Image(image, "YX", (1, 1), "µm"), strokes)
    unsure = replace(model.estimate_, confusion=MISTAKEN)
    area = resolved_pixels(model.model_, unsure, Image(image, "YX", (pixel, pixel), "µm"))[2]
    y, x = np.ogrid[-80:81, -80:81]
    discs = [np.pi * (y**2 + x**2) < share * area for share in (0.85, 1.15)]
    smaller, larger = (ndimage.gaussian_filter(1.0 * disc, 8 / pixel).max() for disc in discs)
    assert smaller < 0.5 < larger


@pytest.mark.parametrize("seed", range(3))
def test_small_objects_are_counted_although_only_large_ones_were_painted(seed):
    truth = np.ones((256, 384), np.uint8)
    truth[:, :192] = balls(20, (256, 192), gap=20, seed=seed)
    strokes = np.pad(deep_strokes(truth[:, :192], 5, seed), ((0, 0), (0, 192)))
    y, x = np.ogrid[:256, :192]
    truth[:, 192:] += np.hypot(y % 32 - 16, x % 32 - 16) < 2.5 + y // 32 / 2
    image = imaged(truth, (100, 140), 1, 25, seed=seed)
    result = Segmentation.of(Segmenter(learner="trees").fit(image, strokes), image)
    assert result.separate(2).specks.below == 4
    assert 30 < result.separate(2).ids.max() <= ndimage.label(truth == 2)[1]
