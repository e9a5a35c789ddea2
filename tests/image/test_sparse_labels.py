import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from pixelsieve.dataset.strokes import find_strokes
from pixelsieve.image.image import Image
from pixelsieve.image.sparse_labels import SparseLabels

SHAPE = (3, 200, 300)
INDICES = arrays.basic_indices(SHAPE) | arrays.integer_array_indices(SHAPE)


@given(st.lists(st.tuples(INDICES, st.integers(0, 3)), max_size=6), INDICES)
def test_sparse_labels_behave_like_an_array(writes, read):
    sparse, dense = SparseLabels(SHAPE), np.zeros(SHAPE, np.uint8)
    for index, value in writes:
        sparse[index] = dense[index] = value
    np.testing.assert_array_equal(sparse[read], dense[read], strict=True)
    np.testing.assert_array_equal(sparse, dense)
    assert sparse.equals(SparseLabels.of(dense))


def test_a_copy_keeps_its_strokes_and_a_window_shares_them():
    strokes = SparseLabels((10**6, 10**6))
    strokes[500_000, 500_000] = 1
    copy = SparseLabels.of(strokes)
    strokes.window((499_990, 499_990), (20, 20))[10, 10:12] = 2
    assert strokes[500_000, 500_000:500_002].tolist() == [2, 2]
    assert copy[500_000, 500_000:500_002].tolist() == [1, 0]
    assert find_strokes(Image(copy, "YX")).points.T.tolist() == [[0, 0, 500_000, 500_000]]


def test_an_index_out_of_bounds_is_refused():
    with pytest.raises(IndexError):
        SparseLabels(SHAPE)[3]
