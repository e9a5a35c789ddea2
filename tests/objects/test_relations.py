"""Objects of several classes, one object for each seed, and parents with their children."""

import dask.array as da
import numpy as np
import pytest
from object_scenes import ball, balls
from scipy import ndimage

from pixelsieve import InputError, label_objects, measure_objects

SHAPES = [(60, 110), (44, 60, 110)]
BACKGROUND, CYTOPLASM, NUCLEUS, FOCUS = 1, 2, 3, 4


def cells(shape):
    """Two cells that touch, with three foci and none; a stray focus; cytoplasm with no nucleus."""
    labels = np.full(shape, BACKGROUND)
    for class_id, centre, radius in [
        *[(CYTOPLASM, (30, 25), 20), (CYTOPLASM, (30, 56), 14), (CYTOPLASM, (15, 95), 8)],
        *[(NUCLEUS, (30, 23), 11), (NUCLEUS, (30, 56), 6)],
        *[(FOCUS, centre, 2) for centre in [(25, 20), (35, 20), (30, 32), (50, 95)]],
    ]:
        labels[ball(shape, centre, radius)] = class_id
    return labels


@pytest.mark.parametrize("shape", SHAPES)
def test_foci_are_counted_in_each_nucleus(shape, small_blocks):
    labels = cells(shape)
    size = "area" if len(shape) == 2 else "volume"
    nuclei = label_objects(labels, (NUCLEUS, FOCUS), min_size=40)
    foci = label_objects(labels, FOCUS)
    table = measure_objects(nuclei, labels=labels, children={"foci": foci})
    assert table["count_of_foci"].tolist() == [3, 0]
    assert table[f"{size}_of_{FOCUS}"].tolist() == [3 * ball(shape, (9, 9), 2).sum(), 0]
    assert table.filter(like=f"{size}_of_").sum(axis=1).tolist() == table[size].tolist()
    assert sorted(measure_objects(foci, parents=nuclei)["parent"]) == [0, 1, 1, 1]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("classes", [(CYTOPLASM, NUCLEUS, FOCUS), CYTOPLASM])
def test_each_nucleus_gets_its_cell(shape, classes):
    labels = cells(shape)
    nuclei = label_objects(labels, (NUCLEUS, FOCUS), min_size=40)
    found = label_objects(labels, classes, seeds=nuclei)
    large, small = ball(shape, (30, 25), 20), ball(shape, (30, 56), 14)
    np.testing.assert_array_equal(found > 0, large | small)
    assert (found[large & ~small] == 1).mean() > 0.99
    assert (found[small & ~large] == 2).mean() > 0.99
    assert measure_objects(nuclei, parents=found)["parent"].tolist() == [1, 2]


def test_a_sheet_without_necks_is_divided_halfway_between_its_seeds():
    seeds = np.zeros((40, 60), int)
    seeds[(5, 30, 18), (8, 14, 50)] = 70_000, 3, 9
    nearest = ndimage.distance_transform_edt(seeds == 0, (3, 1), return_indices=True)[1]
    found = label_objects(np.ones_like(seeds), 1, seeds=seeds, spacing=(3, 1))
    assert found.max() == 3
    np.testing.assert_array_equal(found, found[tuple(nearest)])


def test_seeds_give_the_same_objects_in_small_blocks(request):
    planted = balls((120, 130), 40, (6, 9), overlap=0.5)
    seeds = planted * (ndimage.minimum_filter(planted, 5) == ndimage.maximum_filter(planted, 5))
    seeds[seeds % 5 == 0] = 0
    expected = label_objects(planted > 0, 1, seeds=seeds)
    assert expected.max() == len(np.unique(seeds)) - 1
    request.getfixturevalue("small_blocks")
    found = label_objects(da.from_array(planted > 0, 50), 1, seeds=da.from_array(seeds, 40))
    np.testing.assert_array_equal(found, expected)


def test_no_seeds_give_no_objects_and_an_empty_table():
    labels = cells(SHAPES[0])
    found = label_objects(labels, CYTOPLASM, seeds=np.zeros_like(labels))
    table = measure_objects(found, labels=labels, parents=found, children={"foci": found})
    assert table.empty
    assert {"parent", "count_of_foci", "area_of_4"} < set(table)


def test_related_arrays_of_another_shape_are_refused():
    ids = np.ones((5, 6), int)
    with pytest.raises(InputError, match="seeds have"):
        label_objects(ids, 1, seeds=ids.T)
    with pytest.raises(InputError, match="parents have"):
        measure_objects(ids, parents=ids.T)
    with pytest.raises(InputError, match="one or more classes"):
        label_objects(ids, ())
