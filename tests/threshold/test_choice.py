"""When a threshold decides, when the forests do, and what the paint and the sliders change."""

import pickle
from dataclasses import replace

import dask.array as da
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from plain_specimens import area_ratio, balls, blobs, deep_strokes, imaged, iou
from scenes import agreement, strokes_on, three_textures
from scipy import ndimage

from pixelsieve import InputError, Segmenter
from pixelsieve import features as f
from pixelsieve.recipes import METHODS
from pixelsieve.report.summary import findings, methods_paragraph

TRUTH = balls(10, gap=14)
IMAGE, STROKES = imaged(TRUTH), deep_strokes(TRUTH)


def pores_in_two_textures():
    """Dark discs (3) in stripes along Y (1) and along X (2), which are equally bright."""
    y, x = np.indices((180, 288))
    truth = np.where(balls(8, y.shape, gap=18) == 2, 3, 1 + (x >= 144)).astype(np.uint8)
    stripes = 14 * np.sin(1.3 * np.where(x < 144, x, y)) * (truth < 3)
    strokes = deep_strokes(truth, 4)
    is_clear = ndimage.distance_transform_edt(truth < 3) > 2
    is_near_discs = is_clear & (y % 72 == 18) & (np.abs(x - 144) > 8)
    strokes[is_near_discs] = truth[is_near_discs]
    return imaged(truth, (170, 170, 30), noise=5) + np.float32(stripes), strokes, truth


def with_dirt():
    """Discs, and a rough patch of their brightness that is painted as background."""
    truth, image, strokes = TRUTH.copy(), IMAGE.copy(), STROKES.copy()
    patch = np.s_[72:108, 36:144]
    truth[patch] = 1
    image[patch] = 200 + 25 * np.sin(np.arange(108) * 1.3)
    strokes[patch] = 0
    strokes[84:96, 44:136] = 1
    return image, strokes, truth


def shaded_volume():
    truth = np.where(balls(5, (20, 72, 100), gap=14) == 2, 3, blobs(4, 0.25, (20, 72, 100)))
    light = np.linspace(1.2, 0.7, 100)
    return imaged(truth, (120, 30, 220), noise=14, light=light), deep_strokes(truth), truth


@pytest.fixture(scope="module")
def plain():
    return Segmenter().fit(IMAGE, STROKES)


def test_a_plain_specimen_needs_no_other_filter(plain):
    assert plain.model_.stages == ()
    assert plain.selected_features_ == ["intensity"]
    assert plain.class_features_ == {1: ["intensity"], 2: ["intensity"]}
    assert plain.class_scales_[2] == {("threshold", 0): 1}
    assert findings(plain)[0] == "Brightness was enough to tell the classes apart."
    assert "classified by a threshold on brightness" in methods_paragraph(plain)


def test_the_histogram_shows_the_paint_and_the_cut_in_the_image_s_values(plain):
    (histogram,) = plain.explanation_.histograms
    assert histogram.cuts == pytest.approx((125,), abs=1)
    for label, counts in zip(histogram.classes, histogram.paint, strict=True):
        expected, _ = np.histogram(IMAGE[label == STROKES], len(counts), histogram.span)
        assert np.abs(expected - counts).sum() <= 2


def test_the_range_holds_the_truth_and_is_narrow(plain):
    labels, (low, high) = plain.predict(IMAGE), plain.estimate_.interval
    accuracy = np.mean([agreement(labels[i == TRUTH], i) for i in (1, 2)])
    assert low <= accuracy <= high < low + 0.06


@pytest.mark.parametrize(
    "options",
    [
        METHODS["herbrich-scheffer"].parameters,
        METHODS["liu-zhao"].parameters,
        METHODS["rules"].parameters,
        {"features": "basic", "learner": "trees"},
        {"features": "basic", "smoothing": 2},
        {"features": [f.Deviation(2), f.Laplacian(4)]},
    ],
)
def test_a_recipe_that_names_its_classifier_or_leaves_out_brightness_gets_none(options):
    assert Segmenter(**options).fit(IMAGE, STROKES).model_.threshold is None


def test_only_the_offered_channels_are_read():
    decoy = np.stack([IMAGE, imaged(TRUTH, (90, 10), noise=4, seed=1)])
    model = Segmenter([f.Gaussian(2, channel=1)]).fit(decoy, STROKES)
    decoy[0] = 0
    assert iou(model.predict(decoy), TRUTH) > 0.95


def test_asked_for_by_name_it_needs_brightness_among_the_filters():
    with pytest.raises(InputError, match="goes by brightness"):
        Segmenter("gabor8", learner="threshold").fit(IMAGE, STROKES)


def test_asked_for_by_name_it_owns_up_where_brightness_tells_nothing():
    image, strokes, _ = pores_in_two_textures()
    model = Segmenter(learner="threshold").fit(image, strokes * (strokes < 3))
    assert model.model_.stages == ()
    assert model.estimated_accuracy_ < 0.7


def test_the_forests_decide_only_what_brightness_cannot():
    image, strokes, truth = pores_in_two_textures()
    model = Segmenter().fit(image, strokes)
    labels = model.predict(image)
    assert area_ratio(labels, truth, 3) == pytest.approx(1, abs=0.02)
    assert min(iou(labels, truth, label) for label in (1, 2, 3)) > 0.85
    assert (model.predict(np.full_like(image, 30), force=True) == 3).all()
    assert "tell class 3 from class 1 or class 2." in findings(model)[0]
    assert len(model.class_features_[3]) == 1 < len(model.class_features_[1])


def test_paint_on_dirt_is_followed_and_the_other_borders_stay_right():
    image, strokes, truth = with_dirt()
    model = Segmenter().fit(image, strokes)
    labels = model.predict(image)
    assert agreement(labels[76:104, 40:140], 1) > 0.95
    assert area_ratio(labels[120:], truth[120:]) == pytest.approx(1, abs=0.03)


def test_a_stroke_that_slips_through_an_object_is_overruled_and_shown():
    strokes = STROKES.copy()
    strokes[52:58, 36:72] = 1
    model = Segmenter().fit(IMAGE, strokes)
    assert iou(model.predict(IMAGE), TRUTH) > 0.97
    (disputed,) = model.disputed_strokes_
    assert (disputed.painted, disputed.predicted, TRUTH[disputed.point[2:]]) == (1, 2, 2)


def test_several_strokes_that_each_reach_into_an_object_are_followed():
    strokes = STROKES.copy()
    for top in (52, 88, 124):
        strokes[top : top + 6, 36:72] = 1
    threshold = Segmenter().fit(IMAGE, strokes).model_.threshold
    assert threshold is None or not threshold.decides_all


@pytest.mark.parametrize("is_dense", [False, True])
def test_paint_along_a_soft_border_moves_every_border(is_dense):
    image = imaged(TRUTH, blur=2.5, noise=3)
    wider = np.uint8(1 + (ndimage.distance_transform_edt(TRUTH == 1) <= 2))
    strokes = wider if is_dense else STROKES * (wider == STROKES)
    strokes[:36, :72][wider[:36, :72] == 2] = 2
    labels = Segmenter().fit(image, strokes).predict(image)
    assert area_ratio(wider, TRUTH) > 1.3
    assert area_ratio(labels, wider) == pytest.approx(1, abs=0.08)


def test_the_sliders_move_and_smooth_the_borders():
    image = imaged(TRUTH, blur=2, noise=4)
    model = Segmenter().fit(image, STROKES)
    odds = model.predict_proba(image) * np.exp([0, 2])[:, None, None]
    model.class_bias_[2] = 2
    np.testing.assert_allclose(model.predict_proba(image), odds / odds.sum(axis=0), atol=1e-4)
    assert area_ratio(model.predict(image), TRUTH) > 1.1
    image[0:2, 70:72] = 250
    assert model.predict(image)[0, 70] == 2
    model.extra_smoothing_ = 3
    assert model.predict(image)[0, 70] == 1


def test_a_quick_refit_takes_a_new_class(plain):
    truth = TRUTH.copy()
    truth[:70, :70] = 3
    image = imaged(truth, (50, 200, 125))
    quick = plain.refitted(image, deep_strokes(truth))
    assert agreement(quick.predict(image), truth) > 0.98
    assert Segmenter.from_bytes(quick.to_bytes(), "a").classes_.tolist() == [1, 2, 3]


@pytest.fixture(scope="module", params=[pores_in_two_textures, with_dirt, shaded_volume])
def fitted(request):
    image, strokes, _ = request.param()
    mask = np.ones(image.shape, bool)
    mask[..., 30:34, 20:50] = False
    model = Segmenter().fit(image, strokes)
    assert model.model_.threshold is not None
    return model, image, mask, model.predict_proba(image, mask=mask)


@given(st.tuples(st.integers(3, 20), st.integers(40, 150), st.integers(40, 150)))
def test_tiles_equal_the_whole_bit_for_bit(fitted, shape):
    model, image, mask, whole = fitted
    predictor = model.predictor(image, mask=mask)
    whole = whole.reshape(len(whole), -1, *image.shape[-2:])
    for region in predictor.regions(shape)[::3]:
        (part,) = predictor.run(region, ["probabilities"])
        np.testing.assert_array_equal(part, whole[:, *(slice(*span) for span in region.box)])


def test_saved_pickled_and_lazy_give_the_same(fitted):
    model, image, mask, whole = fitted
    loaded = Segmenter.from_bytes(model.to_bytes(), "a")
    assert loaded.explanation_ == model.explanation_
    for copy in (loaded, pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.predict_proba(image, mask=mask), whole)
    np.testing.assert_array_equal(model.predict_proba(da.from_array(image, 60), mask=mask), whole)


def test_a_refit_beside_forests_can_be_saved_with_the_same_or_fewer_classes():
    image, strokes, truth = pores_in_two_textures()
    model = Segmenter().fit(image, strokes)
    assert iou(model.refitted(image, strokes).predict(image), truth, 3) > 0.95
    fewer = model.refitted(image, strokes * (strokes < 3))
    assert Segmenter.from_bytes(fewer.to_bytes(), "a").classes_.tolist() == [1, 2]


@pytest.mark.parametrize(
    "damage",
    [
        {"groups": (0, 0)},
        {"groups": (0, 7)},
        {"tones": ((0.0,),)},
        {"mix": ((1.0, 1.0),)},
        {"sigma": -1.0},
        {"edge": -1.0},
        {"bias": (0.0,)},
        {"has_exceptions": True},
    ],
    ids=str,
)
def test_a_damaged_threshold_is_refused_on_loading(plain, damage):
    model = Segmenter.from_bytes(plain.to_bytes(), "a")
    model.model_ = replace(model.model_, threshold=replace(model.model_.threshold, **damage))
    with pytest.raises(InputError, match="not valid"):
        Segmenter.from_bytes(model.to_bytes(), "a")


@pytest.mark.parametrize("learner", [None, "knn"])
def test_prism_keeps_its_subsets_in_a_refit_beside_a_threshold(learner):
    image, truth = three_textures(0)
    strokes = strokes_on(truth)
    model = Segmenter(["basic"], "prism", learner).fit(image, strokes)
    assert (model.model_.threshold is not None) == (learner is None)
    again = model.refitted(image, strokes)
    before, after = (one.model_.stages[0].classifier.support for one in (model, again))
    np.testing.assert_array_equal(after, before)
    assert (again.predict(image) == truth).mean() > 0.9
