"""The blend, its rule, and how a model treats the paint."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from plain_specimens import balls, imaged
from scenes import agreement, three_textures
from scipy import ndimage
from scipy.special import softmax

from pixelsieve import InputError, Segmenter
from pixelsieve import features as f
from pixelsieve.image.boxes import whole
from pixelsieve.model.blend import Blend, StageMaps, margins
from pixelsieve.recipes import METHODS
from pixelsieve.training import rule

OTHER, OTHER_TRUTH = three_textures(seed=1)


def nuclei(seed=0):
    """Discs of unequal brightness with soft rims, their truth, and two quick strokes per class."""
    rng = np.random.default_rng(seed)
    y, x = np.indices((300, 300))
    distance, number = np.hypot(y % 60 - 30, x % 60 - 30), y // 60 * 5 + x // 60
    brightness = rng.uniform(70, 110, 25)
    brightness[[6, 18]] = 110
    image = ndimage.gaussian_filter((distance < 14) * brightness[number], 1.5)
    strokes = np.zeros(image.shape, np.uint8)
    strokes[56:64, 20:120] = strokes[236:244, 150:260] = 1
    strokes[(distance < 8) & np.isin(number, [6, 18])] = 2
    return rng.normal(image + 20, 3), 1 + (distance < 14), strokes


def iou(a, b):
    return (a & b).sum() / (a | b).sum()


@given(st.integers(2, 6), st.integers(1, 70), st.integers(0, 99))
def test_margins_follow_their_formula(classes, size, seed):
    votes = np.random.default_rng(seed).multinomial(26, np.ones(classes) / classes, size).T
    own = votes / 26
    other = np.array([np.delete(own, label, axis=0).max(axis=0) for label in range(classes)])
    lead = (own - other) / (own + other + 0.06)
    np.testing.assert_allclose(margins(votes), lead / (1.45 - np.abs(lead)), atol=1e-5)


@pytest.mark.parametrize("classes", [2, 4])
def test_scores_are_a_weighted_sum_of_gaussian_blurs(classes):
    rng, sigmas = np.random.default_rng(0), (0.0, 1.0, 4.0)
    votes = ndimage.gaussian_filter(rng.random((2, classes, 1, 64, 80)), 2, axes=(3, 4)) ** 8
    maps = [margins(own) for own in votes]
    weights, bias = rng.uniform(-1, 1, (2, 3, classes)), rng.normal(size=classes)
    blend = Blend(sigmas, np.float32(weights), np.float32(bias))
    box, full = whole((1, 64, 80)), (0, 0, 0)
    scores = blend.plan((1.0, 1.0, 1.0), (full, full)).values(StageMaps.of(votes, (1, 64, 80)), box)
    blurs = [[ndimage.gaussian_filter(own, sigma, axes=(2, 3)) for sigma in sigmas] for own in maps]
    plain = np.einsum("esc,esczyx->czyx", weights, blurs) + bias[:, None, None, None]
    np.testing.assert_allclose(blend.probabilities(scores), softmax(plain, axis=0), atol=0.03)


@pytest.mark.parametrize("step", [1.0, 3.0])
def test_blurs_reach_along_z_by_the_spacing_and_no_further_than_the_limit(step):
    votes = np.random.default_rng(0).random((2, 20, 24, 24)).astype(np.float32)
    blend = Blend((1.0, 1.8), np.ones((1, 2, 2), np.float32), np.zeros(2), widest_z_sigma=1.5)
    plan = blend.plan((step, 1.0, 1.0), ((0, 0, 0),))
    scores = plan.values(StageMaps.of([votes], (20, 24, 24)), whole((20, 24, 24)))
    lead = 2 * margins(votes)[1]
    sigmas = [(1 / step, 1, 1), (1.5 / step, 1.8, 1.8)]
    expected = sum(ndimage.gaussian_filter(lead, sigma, truncate=3) for sigma in sigmas)
    np.testing.assert_allclose(scores[1] - scores[0], expected, atol=1e-4)


@pytest.mark.parametrize(
    ("is_shuffled", "features", "z_sigma"),
    [(False, "auto", 2), (True, "auto", 0), (False, "basic", 0)],
)
def test_only_planes_that_belong_together_are_blended(is_shuffled, features, z_sigma):
    rng = np.random.default_rng(0)
    field = ndimage.gaussian_filter(rng.normal(size=(24, 64, 64)), 3)
    volume = rng.normal(field / field.std(), 1)
    strokes = np.zeros(field.shape, np.uint8)
    strokes[12, ::8] = 1 + (field[12, ::8] > 0)
    order = rng.permutation(24) if is_shuffled else np.arange(24)
    model = Segmenter(features, learner="trees").fit(volume[order], strokes[order])
    assert model.model_.blend.widest_z_sigma == z_sigma


@pytest.mark.parametrize("method", ["committee", "wrapper", "prism"])
def test_strokes_in_the_cores_put_the_borders_in_their_place(method):
    image, truth, strokes = nuclei()
    model = Segmenter(**METHODS[method].parameters, learner="trees").fit(image, strokes)
    labels = model.predict(image)
    assert iou(labels == 2, truth == 2) > 0.8
    np.testing.assert_array_equal(labels[strokes > 0], strokes[strokes > 0])
    assert model.disputed_strokes_ == []


def test_background_paint_that_clips_nuclei_is_left_out_and_shown():
    image, truth, strokes = nuclei()
    strokes[144:152, 60:180] = 1
    model = Segmenter().fit(image, strokes)
    assert iou(model.predict(image) == 2, truth == 2) > 0.8
    (disputed,) = model.disputed_strokes_
    assert (disputed.painted, disputed.predicted, strokes[disputed.point[2:]]) == (1, 2, 1)
    assert 144 <= disputed.point[2] < 152
    assert Segmenter.from_bytes(model.to_bytes(), "a").disputed_strokes_ == [disputed]


def test_a_correction_that_looks_like_another_class_is_followed():
    image, _, strokes = nuclei()
    image[268:292, 100:200] = np.random.default_rng(1).normal(120, 3, (24, 100))
    strokes[276:284, 110:190] = 1
    model = Segmenter().fit(image, strokes)
    assert agreement(model.predict(image)[276:284, 110:190], 1) > 0.9


def test_a_blend_is_changed_until_it_keeps_the_paint(painted, tmp_path, monkeypatch):
    """A rule with a wild bias stands for a task unlike all that it learnt from."""
    image, strokes, _ = painted

    def biased(descriptors, known=rule.rule_outputs):
        outputs = known(descriptors)
        outputs[1, -1] -= 7
        return outputs

    stored = Segmenter().fit(image, strokes)
    content, before = stored.to_bytes(), stored.predict_proba(OTHER)
    monkeypatch.setattr(rule, "rule_outputs", biased)
    assert agreement(Segmenter().fit(image, strokes).predict(image)[strokes == 2], 2) > 0.9
    np.testing.assert_array_equal(Segmenter.from_bytes(content, "a").predict_proba(OTHER), before)


def test_a_number_is_the_one_sigma_that_is_applied(painted):
    sharp, smooth = (
        Segmenter("basic", folds="random", smoothing=s).fit(*painted[:2]) for s in (0, 1.5)
    )
    assert smooth.class_scales_[1] == {("selected", 1.5): 1.0}
    blurred = ndimage.gaussian_filter(sharp.predict_proba(OTHER), 1.5, truncate=3, axes=(1, 2))
    np.testing.assert_allclose(smooth.predict_proba(OTHER), blurred, atol=1e-3)
    assert {sigma for _, sigma in Segmenter(smoothing=3).fit(*painted[:2]).class_scales_[2]} == {3}


@pytest.mark.parametrize("smoothing", ["auto", 2])
def test_without_weighing_no_class_is_favoured(smoothing):
    image, _, strokes = nuclei()
    blend = Segmenter(smoothing=smoothing, weigh_classes=False).fit(image, strokes).model_.blend
    assert not blend.bias.any()
    assert not np.ptp(blend.weights, axis=2).any()
    assert blend.vote_weights is None or (blend.vote_weights == 1).all()


def test_printed_rules_are_the_whole_classifier(painted):
    model = Segmenter("basic", "wrapper", "rdr").fit(*painted[:2])
    assert {name for name, _ in model.class_scales_[1]} == {"selected"}
    assert sum(model.class_scales_[1].values()) == pytest.approx(1)


@pytest.mark.parametrize("options", [{}, {"smoothing": 2}], ids=str)
@pytest.mark.parametrize("classes", [2, 3])
def test_a_class_bias_adds_to_the_log_odds_and_is_saved(painted, options, classes):
    model = Segmenter("basic", **options).fit(painted[0], painted[1].clip(max=classes))
    odds = model.predict_proba(OTHER) * np.exp([0, 1.5, 0])[:classes, None, None]
    model.class_bias_[2] = 1.5
    for copy in (
        model,
        Segmenter.from_bytes(model.to_bytes(), "a"),
        pickle.loads(pickle.dumps(model)),
    ):
        np.testing.assert_allclose(copy.predict_proba(OTHER), odds / odds.sum(axis=0), atol=1e-4)


def test_extra_smoothing_blurs_the_scores_and_is_saved(painted):
    model = Segmenter("basic", learner="trees").fit(*painted[:2])
    scores = ndimage.gaussian_filter(
        np.log(model.predict_proba(OTHER)), 1.5, truncate=3, axes=(1, 2)
    )
    model.extra_smoothing_, model.background_ = 1.5, 3
    loaded = Segmenter.from_bytes(model.to_bytes(), "a")
    np.testing.assert_allclose(loaded.predict_proba(OTHER), softmax(scores, axis=0), atol=2e-3)
    assert loaded.background_ == 3


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("class_bias_", {9: 1}),
        ("class_bias_", {1: np.nan}),
        ("extra_smoothing_", -1),
        ("background_", 0),
    ],
)
def test_wrong_adjustments_are_refused(model, name, value):
    model = Segmenter.from_bytes(model.to_bytes(), "a")
    setattr(model, name, value)
    for action in (model.to_bytes, lambda: model.predict(OTHER)):
        with pytest.raises(InputError, match=name):
            action()


@pytest.mark.parametrize("selection", ["committee", "prism"])
def test_a_quick_refit_takes_a_new_class(painted, selection):
    image, strokes, truth = painted
    offered = [f.Gaussian(2), f.Deviation(2), f.Gabor(0.177, 90, smoothing=2)]
    model = Segmenter(offered, selection, "trees").fit(image, strokes * (strokes != 2))
    quick = model.refitted(image, strokes)
    assert agreement(quick.predict(image), truth) > 0.8
    assert quick.estimated_accuracy_ is None
    assert Segmenter.from_bytes(quick.to_bytes(), "a").classes_.tolist() == [1, 2, 3]


@pytest.mark.parametrize("zero_is_class", [False, True])
def test_small_objects_in_a_full_mask_are_not_taken_for_strokes(zero_is_class):
    image, truth, _ = nuclei()
    model = Segmenter("basic", learner="trees", zero_is_class=zero_is_class)
    model.fit(image, truth - zero_is_class)
    assert (model.estimate_.basis, model.estimate_.calibrated) == ("blocks", None)
    assert model.disputed_strokes_ == []


def test_the_estimate_is_a_range_that_holds_the_truth():
    image, truth, strokes = nuclei()
    model = Segmenter().fit(image, strokes)
    labels, (low, high) = model.predict(image), model.estimate_.interval
    assert low <= np.mean([agreement(labels[truth == i], i) for i in (1, 2)]) <= high < low + 0.25
    assert f"{low:.0%} to {high:.0%} on this image" in model.estimate_.summary


def test_paint_that_strays_over_a_thin_class_does_not_swell_it(monkeypatch):
    truth = balls(2.5, (24, 96, 96), gap=18)
    image = imaged(truth, (120, 90), 1, 12)
    strokes = np.zeros_like(truth)
    strokes[12, 22:25] = strokes[12, :, 46:49] = 1
    strokes[12][np.roll(truth[12] == 2, (1, 1), (0, 1)) | (truth[12] == 2)] = 2

    def volume():
        return (Segmenter(learner="trees").fit(image, strokes).predict(image) == 2).sum()

    limited = volume()
    monkeypatch.setattr(rule, "_MOST_GROWTH", np.inf)
    assert (truth == 2).sum() < limited < 0.9 * volume()
