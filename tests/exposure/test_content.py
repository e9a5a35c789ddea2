"""A change of content is never taken for a change of exposure."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from plain_specimens import balls, blobs, deep_strokes, imaged
from scenes import agreement, lines_on, rock, well
from scipy import ndimage

from pixelsieve import Image, Segmenter, load_model
from pixelsieve import features as f
from pixelsieve.exposure.candidates import Exposure, compare_under
from pixelsieve.exposure.fitting import OUTLIER
from pixelsieve.exposure.patches import Patches

STAINS = {
    "bright": (40, 160),
    "dark": (170, 70),
    "colour": ((235, 225, 230), (150, 110, 70)),
    "two channels": ((100, 400), (900, 150)),
    "positive cells": ((220, 215, 230), (110, 105, 170), (115, 75, 55)),
}
VERSION_2 = Path(__file__).parents[1] / "models" / "v2"


def specimen(stain, share, seed):
    """The last class covers this share: of the image, or of the cells if there are three."""
    rng = np.random.default_rng(seed)

    def blobs(share, size):
        field = ndimage.gaussian_filter(rng.normal(size=(192, 192)), size)
        return (field.argsort(axis=None).argsort().reshape(field.shape) < share * field.size) * 1

    tones = np.array(STAINS[stain], float)
    classes = blobs(share, 5) if len(tones) == 2 else blobs(0.4, 5) * (1 + blobs(share, 10))
    return rng.normal(ndimage.gaussian_filter(tones[classes], 0.8, axes=(0, 1)), 6), 1 + classes


@cache
def trained(stain, share):
    image, truth = specimen(stain, share, 0)
    channels = range(image.shape[2]) if image.ndim == 3 else [None]
    offered = [f.Gaussian(1, channel=channel) for channel in channels]
    return Segmenter(offered, "none", smoothing=1).fit(image, lines_on(truth))


@pytest.mark.parametrize("painted", [0.1, 0.5, 0.85])
@pytest.mark.parametrize("stain", STAINS)
@settings(max_examples=8)
@given(share=st.sampled_from([0, 1]) | st.floats(0, 1), seed=st.integers(1, 99))
def test_any_shares_are_left_alone_and_not_refused(stain, painted, share, seed):
    image, truth = specimen(stain, share, seed)
    predictor = trained(stain, painted).predictor(image)
    assert not predictor.source.exposures
    assert agreement(predictor.compute(), truth) > 0.9


@pytest.mark.parametrize("gain", [0.6, 0.9, 1.1, 3])
@pytest.mark.parametrize(("painted", "share"), [(0.85, 0), (0.1, 1)])
def test_a_control_at_another_exposure_is_not_made_like_the_sample(painted, share, gain):
    image, truth = specimen("positive cells", share, 1)
    predictor = trained("positive cells", painted).predictor(image * gain)
    is_left_alone = abs(gain - 1) < 0.2 and predictor.check.gains == (1, 1, 1)
    assert is_left_alone or predictor.check.gains == pytest.approx([gain] * 3, rel=0.03)
    assert agreement(predictor.compute(), truth) > 0.9


@pytest.mark.parametrize("share", [0, 0.02])
def test_two_readings_with_other_labels_leave_the_image_as_it_is_and_marked(share):
    """Grey 130 is the ground under an offset of 90, or the objects under a gain of 0.8."""
    check = trained("bright", 0.5).check(specimen("bright", share, 1)[0] + 90)
    assert (check.gains, check.offsets) == ((1,), (0,))
    assert (check.needs_review, check.is_stranger) == (True, False)
    assert "taken as it is" in check.reason


def painted_in_spots(tones, blur, light=1):
    truth = balls(3, gap=14)
    return Segmenter().fit(imaged(truth, tones, blur, 3, light), deep_strokes(truth, 6))


@pytest.mark.parametrize("blur", [1, 1.3, 1.6])
@pytest.mark.parametrize("tones", [(56, 110), (106, 178), (100, 200), (222, 130)])
def test_a_class_painted_in_small_spots_may_fill_an_unevenly_lit_frame(tones, blur):
    light = np.linspace(0.7, 1, 192)
    model = painted_in_spots(tones, blur, light)
    for truth in (blobs(8, 0.95), np.full((192, 192), 2)):
        predictor = model.predictor(imaged(truth, tones, blur, 3, light))
        assert not predictor.source.exposures
        assert agreement(predictor.compute(), truth) > 0.95


@pytest.mark.parametrize("noise", [3, 8])
@pytest.mark.parametrize("tones", [(60, 160), (80, 180), (100, 200), ((100, 90), (200, 190))])
def test_a_class_painted_only_in_dim_light_may_fill_the_frame(tones, noise):
    light = np.linspace(0.55, 1, 192).reshape(-1, *[1] * (np.ndim(tones) - 1))
    painted = blobs(8, 0.3)
    painted[:, 70:] = 1
    model = Segmenter().fit(imaged(painted, tones, 1, noise, light), deep_strokes(painted))
    for share in (0.5, 0.9):
        truth = blobs(8, share, seed=1)
        predictor = model.predictor(imaged(truth, tones, 1, noise, light, seed=1))
        assert not predictor.source.exposures
        assert agreement(predictor.compute(), truth) > 0.9


@pytest.mark.parametrize("offset", [10, 20, 25])
def test_a_raised_black_level_does_not_pass_for_objects_in_dim_light(offset):
    light = np.linspace(0.35, 1, 192)
    painted, truth = blobs(8, 0.15), blobs(8, 0.05, seed=1)
    model = Segmenter().fit(imaged(painted, (2, 60), 1, 1, light), deep_strokes(painted))
    assert model.model_.threshold.shading
    predictor = model.predictor(imaged(truth, (2, 60), 1, 1, light, seed=1) + offset)
    assert agreement(predictor.compute(), truth) > 0.95 or predictor.check.needs_review


@pytest.mark.parametrize("tones", [(218, 123), (164, 78), (195, 107)])
def test_a_dark_class_that_fills_the_frame_is_no_dim_background_despite_its_lower_noise(tones):
    def with_photon_noise(truth):
        image = imaged(truth, tones, 1, 0, np.linspace(0.7, 1, 192))
        return np.random.default_rng(0).normal(image, 0.3 * np.sqrt(image))

    spots = balls(3, gap=14)
    model = Segmenter().fit(with_photon_noise(spots), deep_strokes(spots, 6))
    assert not model.predictor(with_photon_noise(np.full((192, 192), 2))).source.exposures


def with_shared_noise(truth, tones, blur, light, seed=0):
    """Photon noise that neighbouring pixels share, as after demosaicing or a reconstruction."""
    image = imaged(truth, tones, blur, 0, light)
    noise = np.random.default_rng(seed).normal(size=image.shape)
    noise = ndimage.gaussian_filter(noise, 0.6, axes=(0, 1))
    return image + 0.25 * np.sqrt(image) * noise / noise.std()


@settings(max_examples=25)
@given(
    tones=st.sampled_from([(78, 164), (120, 192), (155, 48), ((177, 213, 223), (63, 149, 83))]),
    radius=st.sampled_from([3, 4, 6]),
    blur=st.sampled_from([1, 1.6, 2]),
    darkest=st.sampled_from([1, 0.85, 0.6]),
    seed=st.integers(0, 99),
)
def test_a_confluent_well_is_neither_changed_nor_refused(tones, radius, blur, darkest, seed):
    light = np.linspace(darkest, 1, 192).reshape(-1, *[1] * (np.ndim(tones) - 1))
    spots = balls(radius, gap=8, seed=seed)
    model = Segmenter().fit(with_shared_noise(spots, tones, blur, light), deep_strokes(spots, 6))
    for share in (0.95, 0.99):
        image = with_shared_noise(blobs(8, share, seed=seed), tones, blur, light, seed + 1)
        predictor = model.predictor(image)
        assert not predictor.source.exposures


@pytest.mark.parametrize("share", [0.05, 0.25, 0.7])
def test_another_exposure_is_undone_in_other_shares_too(share):
    painted, truth = blobs(8, 0.25), blobs(8, share, seed=1)
    model = Segmenter().fit(imaged(painted), deep_strokes(painted))
    predictor = model.predictor(imaged(truth, seed=1) * 0.5)
    assert agreement(predictor.compute(), truth) > 0.97


@pytest.mark.parametrize("tones", [(218, 110), (60, 150)])
def test_a_class_painted_in_small_spots_is_no_negative_where_it_covers_most(tones):
    truth = blobs(8, 0.9)
    labels = painted_in_spots(tones, 2).predict(imaged(truth, tones, 2, 3))
    assert agreement(labels, truth) > 0.95


def test_planes_that_lack_the_brightest_phase_are_not_stretched_to_have_it():
    shape = (16, 64, 96)
    truth = np.where(balls(6, shape, gap=2) == 2, 3, blobs(4, 0.25, shape)).astype(np.uint8)
    assert 3 not in truth[0]
    volume = imaged(truth, (120, 30, 220))
    model = Segmenter().fit(volume, deep_strokes(truth), axes="ZYX")
    assert not model.predictor(volume, "ZYX").source.exposures


def test_a_plane_that_lacks_a_phase_is_left_alone_under_uneven_light():
    shape = (16, 96, 192)
    truth = np.where(balls(7, shape, 2, 44) == 2, 3, blobs(4, 0.4, shape, 44)).astype(np.uint8)
    assert 3 not in truth[0]
    volume = imaged(truth, (120, 30, 220), light=np.linspace(1.2, 0.6, 192), seed=44)
    model = Segmenter().fit(volume[8], deep_strokes(truth)[8])
    assert not model.predictor(volume[0]).source.exposures


def test_a_dark_margin_changes_nothing():
    image = specimen("dark", 0.3, 1)[0]
    image[:, :60] = np.random.default_rng(0).normal(3, 1, (192, 60))
    assert not trained("dark", 0.5).predictor(image).source.exposures


def test_a_dim_but_clear_field_is_matched():
    image, truth = well(0)
    model = Segmenter([f.Gaussian(1)], "none").fit(image, lines_on(truth))
    other, other_truth = well(1)
    assert model.check(other / 8).gains[0] == pytest.approx(1 / 8, rel=0.05)
    assert agreement(model.predict(other / 8), other_truth) > 0.97


def test_values_in_a_physical_unit_are_marked_and_not_rescaled():
    (painted, truth), other = rock(0), rock(1)[0] * 0.6
    model = Segmenter([f.Gaussian(1)], "none").fit(painted * 1.0, lines_on(truth))
    assert model.predictor(other).source.exposures
    predictor = model.predictor(Image(other, "YX", value_unit="HU"))
    assert not predictor.source.exposures
    assert predictor.check.needs_review
    assert "(HU)" in predictor.check.reason
    assert not model.check(Image(other / 0.6, "YX", value_unit="HU")).needs_review


@pytest.mark.parametrize(("unit", "gain"), [(None, 0.5), ("HU", 1)])
def test_painted_images_in_a_physical_unit_are_not_rescaled(unit, gain):
    (first, first_truth), (second, second_truth) = rock(0), rock(1)
    images = [Image(data, "YX", value_unit=unit) for data in (first * 1.0, second * 0.5)]
    model = Segmenter([f.Gaussian(1)], "none")
    model.fit(images, [lines_on(first_truth), lines_on(second_truth)])
    learnt = model.model_.calibration.reference.painted[1]
    assert learnt.gains[0] == pytest.approx(gain, rel=0.03)


@pytest.mark.parametrize(("gain", "offset"), [(0.5, 0), (3, 0), (257, 0), (1, 60), (2, -300)])
def test_a_model_of_version_2_finds_the_gain_and_the_offset(gain, offset):
    model, stored = load_model(VERSION_2 / "default.sieve"), np.load(VERSION_2 / "default.npz")
    predictor = model.predictor(stored["image"] * float(gain) + offset)
    assert predictor.check.gains[0] == pytest.approx(gain, rel=0.1)
    assert agreement(predictor.compute(), stored["labels"]) > 0.97


@settings(max_examples=20)
@given(gain=st.floats(0.5, 2), offset=st.floats(-1, 1), seed=st.integers(0, 99))
def test_the_kernel_gives_the_misfit_of_a_plain_formula(gain, offset, seed):
    reference = trained("colour", 0.5).model_.calibration.reference
    _, means, deviations, _ = reference.clusters
    rng = np.random.default_rng(seed)
    chosen = rng.integers(len(means), size=50)
    traits = rng.normal(means[chosen], 2 * deviations[chosen])
    squares = np.square((traits[:, None] - means) / deviations).sum(axis=2)
    expected = np.minimum(squares.min(axis=1) / 2 / 3, OUTLIER)
    tones, contrasts = np.split(traits.T, 2)
    patches = Patches(gain * tones + offset, contrasts + np.log(gain), np.zeros((5, 50)))
    exposure = Exposure(np.full(3, gain), np.full(3, offset))
    np.testing.assert_allclose(
        compare_under(reference, patches, exposure).misfits, expected, rtol=1e-4
    )
