"""Splits and merges change only their objects, and outlast a new segmentation."""

import numpy as np
import pytest
import zarr
from pydantic import TypeAdapter

from pixelsieve import InputError
from pixelsieve.objects.edits import Delete, Edit, Merge, Split, apply_edits

Y, X = np.ogrid[:60, :100]


def scene(radius, ids):
    discs = [np.hypot(Y - 30, X - x) < r for x, r in ((25, radius), (60, 8), (85, 8))]
    return sum(number * disc for number, disc in zip(ids, discs, strict=True))


@pytest.mark.parametrize(("radius", "ids"), [(12, (1, 2, 3)), (22, (9, 4, 7))])
def test_stored_edits_apply_to_a_new_segmentation(radius, ids, small_blocks):
    stored = TypeAdapter(list[Edit])
    edits = [Split(((0, 18, 28), (0, 42, 28))), Merge(((0, 30, 60), (0, 30, 85)))]
    before = scene(radius, ids)
    after, missed = apply_edits(before, stored.validate_json(stored.dump_json(edits)))
    expected = scene(radius, (ids[0], ids[1], ids[1]))
    expected[(before == ids[0]) & (X > 28)] = max(ids) + 1
    assert missed == []
    np.testing.assert_array_equal(after > 0, before > 0)
    np.testing.assert_array_equal(np.delete(after, 28, 1), np.delete(expected, 28, 1))
    np.testing.assert_array_equal(before, scene(radius, ids))


def test_a_line_that_overshoots_cuts_one_object_and_later_edits_see_the_parts():
    before = scene(20, (1, 2, 3))
    cut = Split(((0, 5, -50), (0, 28, 20), (0, 33, 75)))
    after = apply_edits(before, [cut]).objects
    assert np.unique(after[before == 1]).tolist() == [1, 4]
    np.testing.assert_array_equal(after[before != 1], before[before != 1])
    rejoined = apply_edits(before, [cut, Merge(((0, 45, 25), (0, 15, 25)))]).objects
    assert len(np.unique(rejoined[before == 1])) == 1


def test_edits_that_find_nothing_are_returned():
    before = scene(12, (1, 2, 3))
    edits = [
        Split(((0, 2, 2), (0, 2, 90))),
        Split(((0, 30, 25), (0, 30, 25))),
        Merge(((0, 30, 25), (0, 31, 25), (0, 500, 0))),
        Merge(((0, 30, 25), (0, 30, 60)), time=4),
    ]
    after, missed = apply_edits(before, edits)
    assert missed == edits
    np.testing.assert_array_equal(after, before)


def test_a_cut_goes_through_a_volume_on_disk_at_one_time_point(tmp_path):
    ids = np.zeros((2, 8, 6, 10), np.uint32)
    ids[0, 1:7, 1:5, 1:9] = 1
    ids[1, 1:7, 1:5, 1:9] = 2
    stored = zarr.create_array(tmp_path, data=ids)
    apply_edits(stored, [Split(((5, 2, 0), (5, 2, 9)), through="Y")], in_place=True)
    ids[0, 6, 1:5, 1:9] = 3
    np.testing.assert_array_equal(np.delete(stored, 5, 1), np.delete(ids, 5, 1))


@pytest.mark.parametrize("points", [((0, 1, 2),), ((1, 2), (3, 4)), ((0, 0, 0), (0, np.nan, 1))])
def test_bad_points_are_refused(points):
    with pytest.raises(InputError, match="two or more"):
        Split(points)


@pytest.mark.parametrize("shape", [(1, 4, 6), (3, 4, 6)])
def test_a_deletion_removes_the_whole_object_under_its_point(shape):
    ids = np.broadcast_to([1, 1, 0, 2, 2, 1], shape)
    edits = [Delete(((0, 1, 0),)), Delete(((0, 1, 5),))]
    result, missed = apply_edits(ids, edits)
    np.testing.assert_array_equal(result, ids * (ids == 2))
    assert missed == edits[1:]
    stored = TypeAdapter(list[Edit])
    assert stored.validate_json(stored.dump_json(edits)) == edits
