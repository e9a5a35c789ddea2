"""The multi-task classifier, and the compact form of nearest neighbours."""

import dataclasses

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from plain_neighbours import plain_shares
from scipy import ndimage
from sklearn import metrics
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier

from pixelsieve import InputError, MultiTaskClassifier
from pixelsieve.learners._knn_search import NeighbourSearch
from pixelsieve.learners.neighbours import Neighbours, arbitrate

SUPPORT = np.array([[1, 1, 0, 0], [0, 1, 1, 1], [0, 0, 0, 1]], bool)


def scene(seed, levels=256, shape=(21, 30), rows=400):
    """Smooth planes of codes, and noisily labelled rows drawn from them."""
    random = np.random.default_rng(seed)
    planes = ndimage.gaussian_filter(random.normal(size=(4, *shape)), (0, 3, 3))
    codes = ((planes - planes.min()) / np.ptp(planes) * (levels - 1)).round().astype(np.uint8)
    drawn = random.integers(0, codes[0].size, rows)
    labels = planes[:3].reshape(3, -1).argmax(axis=0)[drawn]
    labels[:6] = [0, 1, 2, 0, 1, 2][:rows]
    return codes, pixels(codes)[drawn], labels


def pixels(planes):
    return planes.reshape(len(planes), -1).T


@pytest.fixture(scope="module")
def floats():
    return make_classification(
        400, 4, n_informative=4, n_redundant=0, n_classes=3, flip_y=0.1, random_state=0
    )


@given(
    st.integers(0, 1000),
    st.sampled_from([2, 8, 256]),
    st.sampled_from([1, 3, 15, 60]),
    st.sampled_from([2, 40, 600]),
)
def test_plain_votes_are_exact(seed, levels, k, rows):
    codes, X, y = scene(seed, levels, rows=rows)
    model = Neighbours.plain(X, y, 4, k)  # the last class has no rows
    model.check(4)
    expected = plain_shares(X, y, pixels(codes), 4, k)
    np.testing.assert_allclose(pixels(model.scores(codes)), expected, atol=1e-6)


@pytest.mark.parametrize("columns", [1, 256, 257])
def test_the_furthest_bytes_and_fractions_between_them_are_exact(columns):
    random = np.random.default_rng(0)
    X, queries = random.choice(np.uint8([0, 1, 254, 255]), (2, 70, columns))
    search = NeighbourSearch(X, y := random.integers(3, size=70), 3, 3)
    for own in (queries, np.where(np.arange(columns), queries, 100.5)):
        np.testing.assert_allclose(search.shares(own.T).T, plain_shares(X, y, own, 3, 3), atol=1e-6)


def test_classes_with_the_same_columns_vote_as_if_alone():
    (codes, X, y), support = scene(0, 12), SUPPORT[[0, 1, 0]]
    shares = [
        plain_shares(X[:, own], y == label, pixels(codes)[:, own], 2, 3)[:, 1]
        for label, own in enumerate(support)
    ]
    scores = Neighbours(X, y, support, np.zeros(0), 3, 3).scores(codes)
    expected = arbitrate(np.array(shares), np.zeros(0), np.bincount(y))
    np.testing.assert_allclose(scores.reshape(3, -1), expected, atol=1e-6)


@pytest.mark.parametrize("confidence", ["instance", "f-measure"])
@pytest.mark.parametrize("levels", [6, 256])
def test_the_compact_form_equals_the_classifier(confidence, levels):
    codes, X, y = scene(0, levels)
    classifier = MultiTaskClassifier(SUPPORT, confidence=confidence, scale=False).fit(X, y)
    model = classifier.to_neighbours()
    model.check(4)
    scores = model.scores(codes)
    np.testing.assert_allclose(pixels(scores), classifier.predict_proba(pixels(codes)), atol=1e-6)
    np.testing.assert_allclose(scores.sum(axis=0), 1, atol=1e-6)
    assert (scores.argmax(axis=0).ravel() == classifier.predict(pixels(codes))).all()
    for crop in np.s_[:, 3:14, 5:], np.s_[:, 7:8, 9:10]:
        assert (model.scores(codes[crop]) == scores[crop]).all()


@pytest.mark.parametrize(
    "damage",
    [
        {"labels": np.full(400, 3)},
        {"labels": np.full(400, -1)},
        {"labels": np.zeros(399, int)},
        {"labels": np.zeros(400)},
        {"codes": np.zeros((400, 5), np.uint8)},
        {"codes": np.full((400, 4), np.nan)},
        {"codes": np.zeros((0, 4), np.uint8), "labels": np.zeros(0, int)},
        {"support": SUPPORT[:2]},
        {"support": SUPPORT.astype(int)},
        {"confidence": np.ones(2)},
        {"confidence": np.array([1, np.nan, 1])},
        {"n_neighbors": 0},
        {"n_neighbors": 2.5},
        {"n_classes": 2},
        {"n_classes": 3.0},
    ],
    ids=lambda damage: "-".join(damage),
)
def test_a_damaged_form_is_refused(damage):
    model = Neighbours(*scene(0)[1:], SUPPORT, np.ones(3), 3, 3)
    model.check(4)
    with pytest.raises(ValueError, match=r"out of range|wrong types"):
        dataclasses.replace(model, **damage).check(4)


def test_only_a_fit_on_plain_codes_has_a_compact_form():
    with pytest.raises(InputError, match="scale=False"):
        MultiTaskClassifier(SUPPORT).fit(*scene(0)[1:]).to_neighbours()


def test_the_votes_are_those_of_scikit_learn(floats):
    X, y = floats
    ours, theirs = (
        MultiTaskClassifier(SUPPORT, estimator).fit(X[:300], y[:300]).predict_proba(X[300:])
        for estimator in (None, KNeighborsClassifier(3))
    )
    np.testing.assert_allclose(ours, theirs, atol=1e-6)


@pytest.mark.parametrize("measure", ["accuracy", "precision", "recall", "f-measure"])
def test_the_classifiers_are_measured_out_of_fold(floats, measure):
    (X, y), groups, cv = floats, np.arange(400) // 25, GroupKFold(4)
    model = MultiTaskClassifier(SUPPORT, confidence=measure, cv=cv, scale=False).fit(X, y, groups)
    score = getattr(metrics, measure.replace("f-measure", "f1") + "_score")
    for label, own in enumerate(SUPPORT):
        claims = cross_val_predict(
            KNeighborsClassifier(3), X[:, own], y == label, groups=groups, cv=cv
        )
        assert model.confidence_[label] == pytest.approx(score(y == label, claims))


@pytest.mark.parametrize(
    ("shares", "confidence", "winner"),
    [
        ([0.7, 1.0, 0.0], [], 1),
        ([0.7, 1.0, 0.0], [0.9, 0.8, 1.0], 0),
        ([0.0, 0.7, 0.4], [0.9, 0.0, 1.0], 1),
        ([0.1, 0.3, 0.0], [0.9, 0.1, 1.0], 1),
        ([0.0, 0.0, 0.0], [], 2),
        ([1.0, 1.0, 0.0], [], 0),
    ],
)
def test_who_wins_a_conflict_or_an_unclaimed_row(shares, confidence, winner):
    scores = arbitrate(np.array(shares)[:, None], np.array(confidence), np.array([5, 5, 9]))
    assert scores.argmax() == winner
    assert scores.sum() == pytest.approx(1)


def test_each_class_ignores_the_noise_that_defeats_plain_neighbours():
    random = np.random.default_rng(0)
    y, X = random.integers(0, 3, 400), random.random((400, 40))
    X[:, :3] = X[:, :3] * 0.8 + np.eye(3)[y]
    model = MultiTaskClassifier().fit(X[:60], y[:60])
    assert (model.class_support_ == np.eye(3, 40)).all()
    assert model.score(X[60:], y[60:]) == 1
    assert KNeighborsClassifier(3).fit(X[:60], y[:60]).score(X[60:], y[60:]) < 1


def test_scaling_makes_the_units_irrelevant(floats):
    X, y = floats
    first, second = (
        MultiTaskClassifier().fit(table[:300], y[:300]).predict(table[300:])
        for table in (X, X * [1, 1024, 2**-10, 4])
    )
    assert (first == second).all()


@pytest.mark.parametrize("estimator", [None, LogisticRegression(), RidgeClassifier()])
def test_a_class_without_columns_or_absent_from_a_fold(estimator):
    X, y = np.arange(41.0)[:, None], np.repeat([0, 1, 2], [20, 20, 1])
    model = MultiTaskClassifier([[1], [1], [0]], estimator, confidence="recall").fit(X, y)
    assert model.predict([[3], [33]]).tolist() == [0, 1]
    assert model.confidence_[2] == 0
