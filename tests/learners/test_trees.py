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


def walk(forest, codes):
    """The (classes, pixels) votes, each pixel followed from node to node."""
    codes = codes.reshape(len(codes), -1)
    nodes, pixels = np.repeat(forest.roots[:, None], codes.shape[1], 1), np.arange(codes.shape[1])
    while (is_inner := nodes >= 0).any():
        at = nodes.clip(0)
        sides = (codes[forest.columns[at], pixels] > forest.thresholds[at]).astype(int)
        nodes = np.where(is_inner, forest.children[at, sides], nodes)
    is_settled = (nodes[:EARLY_EXIT] == nodes[0]).all(axis=0)
    answers = -1 - np.where(is_settled, nodes[0], nodes)
    return np.array([(answers == label).sum(axis=0) for label in range(forest.n_classes)])


SIZES = st.sampled_from([1, 9, 10, 11, 26, 43, 255]), st.integers(1, 35), st.integers(1, 70)


@given(st.integers(0, 99), *SIZES)
def test_votes_are_those_of_a_plain_walk(seed, trees, height, width):
    rng = np.random.default_rng(seed)
    table = rng.integers(256, size=(4, 200), dtype=np.uint8)
    forest = grow_trees(table, (table[0] // 100 + (rng.random(200) < 0.1)) % 3, 3, seed, trees)
    forest.check(4)
    codes = rng.integers(256, size=(4, height, width), dtype=np.uint8)
    np.testing.assert_array_equal(forest.scores(codes).reshape(3, -1), walk(forest, codes))


@given(st.integers(0, 99), *SIZES)
def test_so_are_those_of_graphs_that_share_nodes(seed, graphs, height, width):
    rng, size = np.random.default_rng(seed), 12
    nodes = np.arange(graphs * size)[:, None]
    steps = rng.integers(1, 4, (len(nodes), 2))
    children = np.where(nodes % size + steps < size, nodes + steps, -steps)
    tests = rng.integers(4, size=len(nodes)), rng.integers(256, size=len(nodes))
    forest = Forest(nodes[::size, 0], *tests, children, 3)
    forest.check(4)
    codes = rng.integers(256, size=(4, height, width), dtype=np.uint8)
    np.testing.assert_array_equal(forest.scores(codes).reshape(3, -1), walk(forest, codes))


def test_trees_in_which_each_pixel_of_a_block_takes_its_own_way():
    rng, size, trees = np.random.default_rng(0), 2**11 - 1, 43
    nodes = np.arange(size)
    children = 2 * nodes[:, None] + [1, 2]
    roots = size * np.arange(trees)
    votes = -1 - rng.integers(3, size=(trees, size, 2))
    children = np.where(children < size, children + roots[:, None, None], votes).reshape(-1, 2)
    depths = np.tile(np.log2(nodes + 1).astype(int), trees)
    forest = Forest(roots, depths, np.full(len(depths), 127), children, 3)
    forest.check(11)
    codes = np.uint8(255 * (np.arange(512) >> np.arange(11)[:, None] & 1)).reshape(11, 16, 32)
    np.testing.assert_array_equal(forest.scores(codes).reshape(3, -1), walk(forest, codes))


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
