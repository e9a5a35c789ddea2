import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import entropy
from sklearn.metrics import normalized_mutual_info_score

from pixelsieve import CFSSelector, Segmenter
from pixelsieve.selection.discretise import discretise, symmetrical_uncertainty


def plain_cuts(x, y):
    """Fayyad and Irani's recursion, as the lowest value of every bin but the first."""

    def bits(labels):
        return entropy(np.bincount(labels), base=2)

    def left_over(cut):
        return sum(side.mean() * bits(y[side]) for side in (x < cut, x >= cut))

    if len(set(x)) < 2:
        return []
    cut = min(np.unique(x)[1:], key=left_over)
    sides = (x < cut, x >= cut)
    delta = np.log2(3 ** len(set(y)) - 2) - len(set(y)) * bits(y)
    delta += sum(len(set(y[side])) * bits(y[side]) for side in sides)
    if bits(y) - left_over(cut) <= (np.log2(len(y) - 1) + delta) / len(y):
        return []
    lower, upper = (plain_cuts(x[side], y[side]) for side in sides)
    return [*lower, cut, *upper]


@given(st.integers(0, 1000), st.sampled_from([0.3, 1, 5]))
def test_the_bins_are_those_of_the_plain_recursion(seed, noise):
    random = np.random.default_rng(seed)
    y = random.integers(0, 4, 200).astype(np.uint32)
    x = np.round(y + random.normal(0, noise, 200))
    bins, expected = discretise(x[:, None], y)[0], np.digitize(x, plain_cuts(x, y))
    assert ((bins[:, None] == bins) == (expected[:, None] == expected)).all()


def test_symmetrical_uncertainty_is_normalised_mutual_information():
    random = np.random.default_rng(0)
    other = random.integers(0, 5, 300)
    bins = ((other + random.integers(0, [[1], [2], [256]], (3, 300))) % 256).astype(np.uint8)
    expected = [normalized_mutual_info_score(column, other) for column in bins]
    assert symmetrical_uncertainty(bins, other) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_the_search_finds_the_best_of_all_subsets(seed):
    random = np.random.default_rng(seed)
    y = random.integers(0, 3, 400).astype(np.uint32)
    X = random.normal(size=(3, 7))[y] + random.normal(size=(400, 7))
    bins = discretise(X, y)
    relevance = symmetrical_uncertainty(bins, y)
    overlap = np.array([symmetrical_uncertainty(bins, column) for column in bins])
    np.fill_diagonal(overlap, 1)
    subsets = [list(s) for size in range(1, 8) for s in itertools.combinations(range(7), size)]
    merits = [relevance[s].sum() / np.sqrt(overlap[np.ix_(s, s)].sum()) for s in subsets]
    selector = CFSSelector(locally_predictive=False).fit(X, y)
    assert selector.merit_ == pytest.approx(max(merits))
    assert selector.get_support(indices=True).tolist() == subsets[np.argmax(merits)]


def test_copies_noise_and_constants_are_left_out():
    a, b, noise = np.random.default_rng(0).normal(size=(3, 400))
    X = np.c_[np.ones(400), a, noise, 2 * a, b, -b]
    assert CFSSelector().fit(X, 2 * (a > 0) + (b > 0)).get_support(indices=True).tolist() == [1, 4]


def test_a_feature_of_one_rare_class_is_locally_predictive():
    y = np.repeat([0, 1, 2], [300, 300, 12])
    X = np.c_[np.where(y == 2, np.arange(612) % 2, y), y == 2]
    assert CFSSelector(locally_predictive=False).fit(X, y).get_support().tolist() == [True, False]
    assert CFSSelector().fit(X, y).get_support().all()


def test_one_column_is_kept_when_none_helps():
    assert CFSSelector().fit(np.ones((6, 3)), [0, 1] * 3).get_support(indices=True).tolist() == [0]


def test_training_with_cfs_can_be_cancelled_during_the_search():
    image = np.random.default_rng(0).normal(size=(64, 64))
    image[:, 32:] *= 4
    strokes = np.zeros((64, 64), np.uint8)
    strokes[[10, 50], 4:28] = 1
    strokes[[10, 50], 36:60] = 2

    def cancel(done, step):
        if "Selecting features" in step:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        Segmenter("basic", selection="cfs", learner="trees").fit(image, strokes, progress=cancel)
