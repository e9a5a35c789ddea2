import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from skimage import measure

from pixelsieve import Image, where_to_paint
from pixelsieve.dataset.strokes import DENSE, find_strokes


@given(st.integers(0, 999), st.integers(1, 30), st.integers(1, 30))
def test_strokes_are_the_connected_patches_of_each_id(seed, height, width):
    labels = np.random.default_rng(seed).choice([0, 0, 0, 2, 9], (height, width))
    found = find_strokes(Image(labels, "YX"))
    np.testing.assert_array_equal(found.points[2:], np.nonzero(labels))
    np.testing.assert_array_equal(found.ids, labels[labels > 0])
    truth = measure.label(labels, connectivity=2)[labels > 0]
    assert (
        len(set(zip(truth, found.strokes, strict=True)))
        == len(set(truth))
        == len(set(found.strokes))
    )


def test_the_sample_of_a_dense_mask_does_not_depend_on_how_it_is_stored():
    class Sparse(np.ndarray):
        def painted_slices(self):
            return [np.s_[600:, :], np.s_[:600, :]]

    labels = np.ones((1100, 300), np.uint8)
    labels[5, 5] = 2
    found, other = (find_strokes(Image(array, "YX")) for array in (labels, labels.view(Sparse)))
    assert np.bincount(found.ids).tolist() == [0, DENSE, 1]
    np.testing.assert_array_equal(found.points, other.points)
    np.testing.assert_array_equal(found.points, find_strokes(Image(labels.T, "XY")).points)


def test_suggestions_prefer_wide_unpainted_doubt_to_thin_borders():
    doubt, strokes = np.zeros((2, 2, 200, 200))
    doubt[0, :, 100], doubt[1, 20:31, 20:31], doubt[1, 150:161, 150:161] = 1, 0.9, 0.6
    assert where_to_paint(doubt, count=2) == [(1, 25, 25), (1, 155, 155)]
    strokes[1, 18:33, 18:33] = 1
    assert where_to_paint(doubt, strokes)[0] == (1, 155, 155)
    assert where_to_paint(strokes[0]) == []
