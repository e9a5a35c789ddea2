"""The noise that is added to the training table, and the cache of its rows."""

from dataclasses import replace

import numpy as np
import pytest
from scenes import strokes_on, three_textures

from pixelsieve import Image, Segmenter
from pixelsieve import features as f
from pixelsieve.dataset.augmentation import with_exposure_noise, with_stroke_noise
from pixelsieve.dataset.samples import Samples, feature_values
from pixelsieve.dataset.strokes import find_strokes
from pixelsieve.dataset.table import Table
from pixelsieve.dataset.training_set import image_inputs, prepare
from pixelsieve.image.inputs import ImageInputs
from pixelsieve.progress import silent

FEATURES = (f.Gaussian(1), f.Deviation(2), f.LocalContrast(1, 8))
IMAGE, TRUTH = three_textures()


def before_and_after(images, strokes):
    data = prepare(*image_inputs(images, strokes, None, None, None, None), False, False)
    values = feature_values(data.sources, data.samples, FEATURES, silent, {})
    return values, with_exposure_noise(values, FEATURES, data, 0)


def test_images_that_agree_get_no_exposure_noise_whatever_their_class_shares():
    strokes = strokes_on(TRUTH)
    fewer = np.where((strokes == 3) & (np.arange(96)[:, None] > 20), 0, strokes)
    np.testing.assert_array_equal(*before_and_after([IMAGE, IMAGE], [strokes, fewer]))


def test_an_offset_between_images_moves_only_the_intensities():
    before, after = before_and_after([IMAGE + 0.0, IMAGE + 15.0], [strokes_on(TRUTH)] * 2)
    step = np.diff([half.mean() for half in np.split(before[0], 2)])[0]
    assert (after - before)[0].std() == pytest.approx(step / np.sqrt(2), abs=0.08)
    np.testing.assert_allclose(after[1:], before[1:], rtol=1e-3)


def test_a_gain_between_images_scales_contrasts_but_no_ratios():
    centred = IMAGE - np.median(IMAGE)
    before, after = before_and_after([centred, 1.5 * centred], [strokes_on(TRUTH)] * 2)
    assert np.log(after[1] / before[1]).std() == pytest.approx(np.log(1.5) / np.sqrt(2), abs=0.08)
    np.testing.assert_array_equal(after[2], before[2])


def test_jitter_blurs_what_tells_the_stroke_and_spares_what_tells_the_class():
    rng, strokes = np.random.default_rng(0), np.repeat(np.arange(8), 200)
    labels, zeros = strokes // 4, np.zeros(1600, int)
    own_stroke = 60 + 40 * (strokes % 4)
    bins = np.uint8([own_stroke, 80 + 80 * labels + rng.integers(-9, 10, 1600), own_stroke])
    samples = Samples(labels, zeros, strokes, zeros > 0, zeros, np.zeros((4, 1600), int))
    table = Table(bins, samples, (f.Gaussian(16), f.Intensity(), f.Position("X")))
    moves = with_stroke_noise(table, 0, spread=0.6, swaps=0).bins - bins.astype(float)
    assert moves[0].std() == pytest.approx(0.6 * own_stroke.std(), rel=0.1)
    assert not moves[1:].any()


def test_cached_rows_give_the_same_model_without_reading_the_image():
    class Counted:
        shape, dtype, reads = IMAGE.shape, IMAGE.dtype, 0

        def __getitem__(self, index):
            self.reads += 1
            return IMAGE[index]

    closed, other = Counted(), three_textures(seed=1)[0]
    inputs = [ImageInputs(Image(data, "YX")) for data in (closed, other)]
    first, second = strokes_on(TRUTH), strokes_on(TRUTH, rows=(20, 50, 70))
    found = find_strokes(Image(first, "YX"))
    model = Segmenter("basic", learner="trees", match_intensity=False).fit(inputs, [found, first])
    closed.reads = 0
    quick = model.refitted(inputs, [found, second])
    assert closed.reads == 0
    assert quick.to_bytes() == model.refitted(inputs, [first, second]).to_bytes()
    darker = [replace(inputs[0], image=Image(IMAGE - 9, "YX")), inputs[1]]
    assert (
        model.refitted(darker, [found, second]).to_bytes()
        == model.refitted(darker, [first, second]).to_bytes()
    )


def test_painted_time_points_are_held_out_whole():
    stack = np.stack([IMAGE, three_textures(seed=1)[0]])
    model = Segmenter("basic").fit(stack, np.stack([strokes_on(TRUTH)] * 2), axes="TYX")
    assert (model.estimate_.basis, model.estimate_.folds) == ("images", 2)
