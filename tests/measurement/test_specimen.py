"""The specimen's envelope, on geometry with a known answer."""

from dataclasses import replace

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import ndimage

from pixelsieve import Image, InputError, Segmentation, SpotCheck, find_specimen
from pixelsieve.measurement import envelope, specimen
from pixelsieve.model.adjustments import Adjustments

Z, Y, X = np.mgrid[:96, :96, :96] - 47.5
RADIUS = np.sqrt(X**2 + Y**2 + Z**2)
CUBE = (abs(X) < 40) & (abs(Y) < 40) & (abs(Z) < 40)
SHAPES = {
    "cylinder": np.hypot(X, Y) < 42,
    "turned block": (abs(0.8 * X + 0.6 * Y) < 32) & (abs(0.8 * Y - 0.6 * X) < 26) & (abs(Z) < 40),
    "lobed piece": 36 + 7 * np.sin(3 * np.arctan2(Y, X)) * np.hypot(X, Y) / RADIUS > RADIUS,
    "angle": CUBE & ((X < 0) | (Y < 0)),
    "two rods": (np.hypot(X - 26, Y - 26) < 18) | (np.hypot(X + 26, Y + 26) < 18),
}
NOISE = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=X.shape), 1.5)
PORES = np.quantile(NOISE, 0.2) > NOISE


def labelled(shape, pores=PORES):
    return (1 + (shape & ~pores)).astype(np.uint8)


@pytest.mark.parametrize("step", [1, 4])
@pytest.mark.parametrize("name", SHAPES)
def test_the_volume_and_the_porosity_are_right(name, step):
    shape, labels = SHAPES[name][::step], labelled(SHAPES[name])[::step]
    inside = find_specimen(Image(labels, "ZYX", (step, 1, 1)), void=1)
    assert np.sum(inside != shape) < 0.03 * shape.sum()
    assert np.mean(labels[inside] == 1) == pytest.approx(np.mean(labels[shape] == 1), abs=0.01)


def test_pieces_that_lie_apart_are_specimens_each_but_a_crack_is_a_pore():
    y, x = np.mgrid[:300, :300]
    discs = [(225, 225, 60), (195, 75, 52), (68, 150, 45)]
    pieces = np.any([np.hypot(y - row, x - column) < size for row, column, size in discs], axis=0)
    cracked = labelled(pieces, abs(x - 150) < 3)
    assert np.sum(find_specimen(cracked, 1) != pieces) < 0.005 * pieces.sum()


@pytest.mark.parametrize("ndim", [2, 3])
@pytest.mark.parametrize("centres", [[14], [14, 80]])
def test_air_far_from_small_pieces_is_outside(centres, ndim):
    places = np.indices((96,) * ndim)
    pieces = np.any([np.linalg.norm(places - centre, axis=0) < 12 for centre in centres], axis=0)
    pores = (places % 6 < 2).all(axis=0)
    labels = labelled(pieces, pores)
    inside = find_specimen(labels, 1)
    assert np.sum(inside != pieces) < 0.03 * pieces.sum()
    assert np.mean(labels[inside] == 1) == pytest.approx(pores[pieces].mean(), abs=0.015)


def test_a_dense_part_gains_next_to_no_pores_in_its_hollows():
    labels = labelled(SHAPES["angle"], RADIUS < 0)
    assert np.mean(labels[find_specimen(labels, 1)] == 1) < 0.002


def test_open_channels_and_a_large_cave_belong_to_the_specimen():
    channels = (np.hypot(Y % 20 - 10, Z % 20 - 10) < 4) | (RADIUS < 25)
    inside = find_specimen(labelled(CUBE, channels), 1)
    assert inside[CUBE & channels].mean() > 0.98
    assert not inside[~CUBE].any()


@pytest.mark.parametrize("part", [np.s_[:], np.s_[40], np.s_[40:43]])
def test_a_specimen_that_fills_the_frame_is_all_of_it(part):
    assert find_specimen(labelled(RADIUS > 0)[part], 1).all()


def test_dust_is_outside_and_changes_nothing():
    labels = labelled(SHAPES["cylinder"])
    dusty = labels.copy()
    dusty[::7, ::9, [0, -1]] = 2
    assert_array_equal(find_specimen(dusty, 1), find_specimen(labels, 1))


def test_each_time_point_has_its_own_specimen_in_any_order_of_axes():
    discs = np.stack([np.hypot(X[0], Y[0]) < 40, np.hypot(X[0] - 9, Y[0]) < 20, X[0] > 99])
    labels = np.moveaxis(labelled(discs, RADIUS[:3] < 0), 0, 1)
    assert_array_equal(np.moveaxis(find_specimen(labels, 1, "YTX"), 1, 0), discs)


def test_zero_is_no_data_unless_it_is_one_of_two_classes():
    labels = labelled(SHAPES["cylinder"])[0]
    expected = find_specimen(labels, 1)
    assert_array_equal(find_specimen(labels == 2, 0), expected)
    assert_array_equal(find_specimen(labels == 1, 1), expected)
    labels[40:50, 40:50] = 0
    assert_array_equal(find_specimen(labels, 1), expected & (labels > 0))
    with pytest.raises(InputError, match="id of the class"):
        find_specimen(labels, "pore")


def test_a_large_lazy_volume_is_sampled(monkeypatch):
    monkeypatch.setattr(specimen, "MOST_SAMPLES", 40**3)
    monkeypatch.setattr("pixelsieve.objects.grid.VOLUME_BLOCK", (50, 50, 50))
    shape, labels = SHAPES["cylinder"], labelled(SHAPES["cylinder"])
    inside = find_specimen(da.from_array(labels, 40), 1)
    assert_array_equal(inside, find_specimen(labels, 1))
    assert inside[~shape].sum() < 0.01 * shape.sum()
    assert inside[labels == 2].mean() > 0.99
    assert np.mean(labels[inside] == 1) == pytest.approx(PORES[shape].mean(), abs=0.015)
    monkeypatch.setattr(specimen, "MOST_KEPT", 1000)
    with pytest.raises(InputError, match="too many time points"):
        find_specimen(labels, 1, "TYX")


def test_the_lowest_parabolas_are_those_of_a_plain_search():
    rng = np.random.default_rng(0)
    heights = np.where(rng.random((40, 9)) < 0.7, 1e30, rng.normal(0, 9, (40, 9))).astype("f4")
    given, wanted = np.sort(rng.uniform(0, 9, 9)), np.linspace(-3, 12, 23)
    plain = (heights[:, None] + (wanted[:, None] - given) ** 2).min(axis=2)
    assert envelope._lowest(heights, [None, given], [None, wanted], [1]) == pytest.approx(plain)


def test_shares_objects_and_the_spot_check_leave_out_the_same():
    labels = np.full((60, 60), 3, np.uint8)
    labels[10:50, 10:50] = 2
    labels[20:24, 20:30] = 1
    labels[24:28, 20:30] = 3
    labels[:, :4] = 1
    names = {1: "pore", 2: "solid", 3: "resin"}
    result = Segmentation(
        Image(labels, "YX"), labels, names, adjustments=Adjustments(left_out=(3,))
    )
    assert [row.fraction for row in result.measure()] == [280 / 1800, 1520 / 1800]
    result = replace(result, adjustments=Adjustments(specimen_void=1, left_out=(3,)))
    assert [(row.pixels, row.in_specimen) for row in result.measure()] == [(40, True), (1520, True)]
    assert SpotCheck(result.measured_labels).pixels == {1: 40, 2: 1520}
    assert result.find_objects(1).table["touches_edge"].tolist() == [False]
    wider = result.with_specimen().corrected(np.s_[10:50, 50:55], 2)
    assert wider.measure()[1].pixels == 1720
    with pytest.raises(InputError, match="All classes"):
        replace(result, adjustments=Adjustments(left_out=(1, 2, 3))).measure()


def test_each_region_of_a_mask_has_the_rows_of_that_region_alone():
    rng = np.random.default_rng(0)
    labels = rng.integers(1, 3, (2, 3, 20, 30), np.uint8)
    mask = np.repeat([[300, 0, 7]], 10, axis=1).repeat(20, axis=0)
    image = Image(labels, "TZYX", (2, 1, 1), "mm")
    result = Segmentation(image, labels, {1: "a", 2: "b"}, mask=mask, region_names={300: "left"})
    for name, part in [(None, mask > 0), ("left", mask == 300), ("region 7", mask == 7)]:
        rows = [row._replace(region=None) for row in result.measure() if row.region == name]
        assert rows == replace(result, mask=part).measure()
