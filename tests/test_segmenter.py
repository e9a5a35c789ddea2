import re

import numpy as np
import pytest
from scenes import agreement, fibres, strokes_on, three_textures
from scipy import ndimage
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from pixelsieve import InputError, Segmenter
from pixelsieve import features as f
from pixelsieve.recipes import LEARNERS, METHODS, SELECTIONS

OTHER, OTHER_TRUTH = three_textures(seed=1)


@pytest.mark.parametrize("selection", SELECTIONS)
def test_every_selection_segments_another_image(painted, selection):
    model = Segmenter(selection=selection).fit(*painted[:2])
    assert agreement(model.predict(OTHER), OTHER_TRUTH) > 0.9
    offered = model.explanation_.n_candidates
    assert (len(model.model_.stages[0].encoding.features) == offered) == (selection == "none")
    assert all(set(own) <= set(model.selected_features_) for own in model.class_features_.values())
    if selection == "prism":
        assert all(0 < len(own) < offered / 8 for own in model.class_features_.values())


@pytest.mark.parametrize("selection", ["wrapper", "prism"])
@pytest.mark.parametrize("learner", [*LEARNERS, LogisticRegression(), LinearSVC()], ids=str)
def test_every_learner_segments_another_image(painted, selection, learner):
    offered = [f.Gaussian(2), f.Deviation(2), f.Gabor(0.177, 90, smoothing=2)]
    model = Segmenter(offered, selection, learner).fit(*painted[:2])
    assert agreement(model.predict(OTHER), OTHER_TRUTH) > 0.85
    np.testing.assert_allclose(model.predict_proba(OTHER).sum(axis=0), 1, atol=1e-5)


@pytest.mark.parametrize("method", ["herbrich-scheffer", "liu-zhao"])
def test_the_papers_recipes(painted, method):
    model = Segmenter(**METHODS[method].parameters).fit(*painted[:2])
    assert agreement(model.predict(OTHER), OTHER_TRUTH) > 0.8
    assert "except if" in model.rules_
    assert model.estimate_.basis == "strokes"


def test_rules_are_in_real_values_and_class_names():
    truth = three_textures()[1] // 3 + 1
    image = 1000 + 200.0 * truth + np.random.default_rng(0).uniform(-90, 90, truth.shape)
    model = Segmenter([f.Intensity()], "none", "rdr").fit(image, strokes_on(truth))
    model.class_names_[2] = r"bone \1"
    assert r"bone \1" in model.rules_
    assert 1285 < float(re.search(r"intensity [<>]=? ([\d.]+)", model.rules_)[1]) < 1315


def test_a_feature_that_matters_to_one_class_is_reported_for_it():
    truth = three_textures()[1]
    noise = np.random.default_rng(0).normal(0, 0.1, (2, *truth.shape))
    image = np.stack([truth == 1, truth == 2]) + noise
    offered = [f.Intensity(channel=0), f.Intensity(channel=1)]
    for selection in ("committee", "prism"):
        own = Segmenter(offered, selection, "trees").fit(image, strokes_on(truth)).class_features_
        assert (own[1][0], own[2][0]) == ("intensity [ch1]", "intensity [ch2]")


@pytest.mark.parametrize("selection", ["committee", "wrapper", "prism"])
def test_an_extra_that_alone_separates_is_selected_and_asked_for(painted, selection):
    _, strokes, truth = painted
    noise, other = np.random.default_rng(0).normal(size=(2, *truth.shape))
    extras = {"stain": truth + other / 10}
    model = Segmenter("basic", selection).fit(noise, strokes, extras=extras)
    assert model.selected_features_[0] == "stain"
    assert agreement(model.predict(other, extras=extras), truth) > 0.95
    with pytest.raises(InputError, match="stain"):
        model.predict(other)


def test_position_is_offered_only_on_request(painted):
    _, strokes, truth = painted
    model = Segmenter([f.Intensity()], position=True).fit(np.zeros(truth.shape), strokes)
    assert model.selected_features_[0] == "column position"
    assert agreement(model.predict(np.zeros(truth.shape)), truth) > 0.95
    blind = Segmenter().fit(np.zeros(truth.shape), strokes)
    assert np.ptp(blind.predict(np.zeros(truth.shape))) == 0


def test_gabor_filters_in_depth_separate_fibres_that_planes_cannot():
    (volume, truth), others = fibres(0), [fibres(seed)[0] for seed in range(1, 7)]
    strokes = np.zeros_like(truth)
    strokes[12::14, 6::12, 4:-4] = truth[12::14, 6::12, 4:-4]
    solid = Segmenter().fit(volume, strokes)
    flat = Segmenter().fit(volume, strokes, axes="TYX")
    assert agreement([solid.predict(other) for other in others], truth) > 0.9
    assert agreement([flat.predict(other) for other in others], truth) < 0.7
    assert re.match("Gabor.*3D", solid.selected_features_[0])
    with pytest.raises(InputError, match="3D"):
        solid.predict(volume[0], axes="YX")


def test_probabilities_and_uncertainty_agree_with_the_labels(model):
    shares, doubt = model.predict_proba(OTHER), model.predict_uncertainty(OTHER)
    np.testing.assert_array_equal(model.classes_[shares.argmax(axis=0)], model.predict(OTHER))
    ranked = np.sort(shares, axis=0)
    np.testing.assert_allclose(doubt, 1 - ranked[-1] + ranked[-2], atol=1e-6)
    assert doubt[:, 46:50].mean() > 2 * doubt[:, 10:30].mean()


def test_thin_lines_are_not_smoothed_away():
    truth = np.ones((96, 144), np.uint8)
    truth[:, 5::12] = 2
    image = truth + np.random.default_rng(0).normal(0, 0.15, truth.shape)
    strokes = np.zeros_like(truth)
    strokes[10::20] = truth[10::20]
    model = Segmenter().fit(image, strokes)
    assert agreement(model.predict(image), truth) > 0.99


def test_smoothing_is_chosen_for_large_noisy_regions(painted):
    _, strokes, truth = painted
    image = truth + np.random.default_rng(0).normal(0, 0.8, truth.shape)
    model = Segmenter([f.Intensity()]).fit(image, strokes)
    assert agreement(model.predict(image), truth) > 0.9


@pytest.mark.parametrize("smoothing", ["auto", 8])
def test_a_rare_object_keeps_its_size_and_place(smoothing):
    distance = np.hypot(*(np.indices((384, 384)) - 190.5))
    image = 100.0 * (distance < 60) + np.random.default_rng(0).normal(0, 5, distance.shape)
    strokes = np.zeros(image.shape, np.uint8)
    strokes[[40, 330], 40:330], strokes[[175, 205], 160:220] = 1, 2
    found = Segmenter(smoothing=smoothing).fit(image, strokes).predict(image) == 2
    assert found.sum() == pytest.approx((distance < 60).sum(), rel=0.1)
    assert ndimage.center_of_mass(found) == pytest.approx((190.5, 190.5), abs=1)


def test_strokes_in_the_cores_of_objects_find_their_rims_too():
    y, x = np.indices((240, 240))
    distance = np.hypot(y % 60 - 30, x % 60 - 30)
    image = (distance < 14) * (60 + x / 4) + np.random.default_rng(0).normal(20, 4, y.shape)
    strokes = np.zeros(image.shape, np.uint8)
    strokes[[2, 120, 180], 10:50], strokes[(distance < 4) & (y // 60 == x // 60)] = 1, 2
    found = Segmenter().fit(image, strokes).predict(image) == 2
    assert (found & (distance < 14)).sum() / (found | (distance < 14)).sum() > 0.85


class TestEstimate:
    def test_it_is_near_the_truth_and_says_what_was_held_out(self, model):
        assert model.estimated_accuracy_ == pytest.approx(
            agreement(model.predict(OTHER), OTHER_TRUTH), abs=0.06
        )
        assert "tested on strokes that were left out of training" in model.estimate_.summary
        assert all(0.8 < share <= 1 for share in model.estimate_.precision.values())

    def test_images_are_held_out_when_there_are_several(self, painted):
        image, strokes, _ = painted
        swapped = np.array([0, 2, 3, 1], np.uint8)[strokes]
        model = Segmenter("basic").fit([image, OTHER], [strokes, swapped])
        assert model.estimate_.basis == "images"
        assert model.estimated_accuracy_ < 0.2

    @pytest.mark.parametrize("options", [{}, {"selection": "wrapper", "folds": "random"}])
    def test_selection_does_not_flatter_it_on_noise(self, options):
        estimates = []
        for seed in range(6):
            rng = np.random.default_rng(seed)
            strokes = np.zeros((200, 200), np.uint8)
            for number, place in enumerate(rng.permutation(25)[:16]):
                strokes[place // 5 * 40 + 20, place % 5 * 40 + 5 :][:30] = 1 + number % 2
            model = Segmenter(**options).fit(rng.normal(size=strokes.shape), strokes)
            estimates.append(model.estimated_accuracy_)
        assert np.mean(estimates) < 0.65

    def test_one_stroke_per_class_is_unknown(self, painted):
        model = Segmenter().fit(painted[0], strokes_on(painted[2], rows=[40]))
        assert model.estimated_accuracy_ is None
        assert "unknown" in model.estimate_.summary
        assert agreement(model.predict(OTHER), OTHER_TRUTH) > 0.8


def test_progress_rises_to_the_end_and_raising_cancels(painted):
    seen = []
    model = Segmenter("basic").fit(*painted[:2], progress=lambda done, step: seen.append(done))
    assert np.diff(seen).min() >= -1e-9
    assert seen[-1] == pytest.approx(1)
    before = model.model_

    def cancel(done, step):
        if done > 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        model.fit(*painted[:2], progress=cancel)
    with pytest.raises(KeyboardInterrupt):
        model.predict(OTHER, progress=cancel)
    assert model.model_ is before


def test_a_quick_refit_learns_new_strokes_on_the_same_features(painted, model):
    image, strokes, truth = painted
    swap = np.array([0, 2, 1, 3], np.uint8)
    quick = model.refitted(image, swap[strokes])
    assert quick.selected_features_ == model.selected_features_
    assert agreement(quick.predict(image), swap[truth]) > 0.9
    np.testing.assert_array_equal(
        model.refitted(image, strokes).predict(OTHER), model.predict(OTHER)
    )


@pytest.mark.parametrize(
    "options",
    [
        {"selection": "best"},
        {"learner": "svm"},
        {"folds": 10},
        {"features": "all"},
        {"features": []},
        {"features": [f.Intensity(channel=2)]},
        {"smoothing": -1},
        {"random_state": -1},
    ],
    ids=str,
)
def test_wrong_options_are_refused(painted, options):
    with pytest.raises(InputError):
        Segmenter(**options).fit(*painted[:2])
