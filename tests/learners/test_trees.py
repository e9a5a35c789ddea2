import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import make_classification
from sklearn.ensemble import ExtraTreesClassifier

from pixelsieve._compiled.simd import padded
from pixelsieve.features.quantisation import Quantiser
from pixelsieve.learners._forest_vote import EARLY_EXIT
from pixelsieve.learners.forest import Forest
from pixelsieve.learners.trees import grow_trees
from pixelsieve.model.blend import winners


def walk(forest, pixel):
    answers = []
    for node in forest.roots:
        while node >= 0:
            node = forest.children[node, int(pixel[forest.columns[node]] > forest.thresholds[node])]
        answers.append(-1 - node)
    if len(set(answers[:EARLY_EXIT])) == 1:
        answers = answers[:1] * len(answers)
    return np.bincount(answers, minlength=forest.n_classes)


@given(st.integers(0, 99), st.integers(1, 30), st.integers(1, 19), st.integers(1, 19))
def test_votes_are_those_of_a_plain_walk(seed, trees, height, width):
    rng = np.random.default_rng(seed)
    table = rng.integers(256, size=(4, 200), dtype=np.uint8)
    forest = grow_trees(table, (table[0] // 100 + (rng.random(200) < 0.1)) % 3, 3, seed, trees)
    forest.check(4)
    codes = rng.integers(256, size=(4, height, width), dtype=np.uint8)
    truth = np.apply_along_axis(lambda pixel: walk(forest, pixel), 0, codes)
    np.testing.assert_array_equal(forest.scores(codes), truth)


def test_trees_are_as_good_as_scikit_learns():
    X, y = make_classification(4000, 12, n_informative=6, n_classes=4, random_state=0)
    codes = Quantiser.fit(X.T.astype(np.float32)).table(X.T)
    ours = grow_trees(codes[:, :2000], y[:2000], 4, 0).scores(codes[:, None, 2000:]).argmax(axis=0)
    peer = ExtraTreesClassifier(48, min_samples_split=12, random_state=0).fit(X[:2000], y[:2000])
    assert np.mean(ours == y[2000:]) > peer.score(X[2000:], y[2000:]) - 0.025


def test_rows_that_cannot_be_told_apart_give_a_valid_forest():
    forest = grow_trees(np.zeros((2, 9), np.uint8), np.arange(9) % 2, 2, 0, 3)
    forest.check(2)
    assert forest.scores(np.zeros((2, 1, 1), np.uint8)).sum() == 3


@pytest.mark.parametrize(
    "children", [[[0, -1], [-1, -2]], [[1, -1], [0, -2]], [[2, -1], [-1, -2]], [[1, -3], [-1, -2]]]
)
def test_cycles_and_strays_are_found(children):
    with pytest.raises(ValueError, match="out of range"):
        Forest(np.array([0]), np.zeros(2, int), np.zeros(2, int), np.array(children), 2).check(1)


@given(st.integers(1, 5), st.integers(1, 5000))
def test_winners_is_argmax(classes, size):
    scores = np.random.default_rng(size).integers(3, size=(classes, 1, size)).astype(np.float32)
    (safe := padded(scores.shape))[...] = scores
    for ids in (np.arange(classes) + 3, np.arange(classes) * 300):
        np.testing.assert_array_equal(winners(safe, ids), ids[scores.argmax(axis=0)])
