"""Masks, axes and bad input, and agreement with slow and plain versions."""

import dask.array as da
import numpy as np
import pytest
from scipy import ndimage
from skimage.measure import euler_number
from solids import SIDE, ball, labelled, positions

from pixelsieve import Image, InputError, NoData, local_thickness, measure_structure
from pixelsieve.objects import grid
from pixelsieve.progress import silent
from pixelsieve.structure.phase import read_phase
from pixelsieve.structure.thinning import centre_lines


def pores(shape, seed, sigma=3, level=0.0):
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), sigma)
    return field > level * field.std()


@pytest.mark.parametrize("seed", range(3))
def test_open_fraction_and_percolation_are_scipys(seed):
    inside = pores((30, 40, 50), seed, 1.5, 1.1)
    parts, _ = ndimage.label(inside, np.ones((3, 3, 3)))
    ends = [[set(parts.take(end, axis).ravel()) - {0} for end in (0, -1)] for axis in range(3)]
    is_open = np.isin(parts, list(set().union(*ends[0], *ends[1], *ends[2])))
    found = measure_structure(inside, 1)
    assert found.open_fraction == pytest.approx(is_open.mean())
    assert 0 < found.closed_fraction == pytest.approx((inside & ~is_open).mean())
    assert list(found.percolates.values()) == [bool(first & last) for first, last in ends]


@pytest.mark.parametrize("shape", [(40, 44, 48), (150, 160)])
def test_thickness_is_near_that_from_every_ball(shape):
    inside = pores(shape, 0, 6)
    depth = ndimage.distance_transform_edt(inside)
    slow = np.zeros(shape)
    for radius in np.unique(depth[inside]):
        slow[ndimage.distance_transform_edt(depth < radius) < radius] = 2 * radius
    found = local_thickness(inside, 1)
    assert np.array_equal(found > 0, inside)
    assert found[inside].mean() == pytest.approx(slow[inside].mean(), rel=0.05)
    assert np.corrcoef(found[inside], slow[inside])[0, 1] > 0.95


@pytest.mark.parametrize("seed", range(3))
def test_thinning_keeps_the_parts_and_loops(seed):
    inside = np.pad(pores((30, 30, 30), seed, 1.5, 0.5), 1)
    phase = read_phase(labelled(inside), 2, None, None, silent)
    lines = np.zeros_like(inside)
    lines[tuple(centre_lines(phase.depth(), phase.grid, silent).T)] = True
    assert not (lines & ~inside).any()
    assert lines.sum() < inside.sum() / 5
    assert euler_number(lines, 3) == euler_number(inside, 3)
    assert len({ndimage.label(mask, np.ones((3, 3, 3)))[1] for mask in (lines, inside)}) == 1


def test_a_core_in_air():
    """The air has the pores' class. One channel leads through, and one pore is closed."""
    z, y, x = positions(1)
    core = (np.hypot(y, x) < 40) & (abs(z + 0.05 * x) < 40)
    channel, pore = np.hypot(y, x - 20) < 8, ball(z, y, x + 15, 12)
    labels = labelled(~core | channel | pore)
    found = measure_structure(labels, 2, mask=core)
    assert found.open_fraction == pytest.approx((channel & core).sum() / core.sum())
    assert found.closed_fraction == pytest.approx(pore.sum() / core.sum())
    assert found.percolates == {"Z": True, "Y": False, "X": False}
    assert found.surface == pytest.approx(2 * np.pi * 8 * 80 + 4 * np.pi * 12**2, rel=0.03)
    assert found.skeleton_length == pytest.approx(80, rel=0.05)
    assert found.local_thickness[channel & core].mean() == pytest.approx(16, rel=0.05)
    assert not found.local_thickness[~core].any()
    marked = labelled(labels.data - 1, no_data=NoData((0, 0)))
    marked.data[~core] = 0
    assert measure_structure(marked, 2).row() == found.row()
    assert all(measure_structure(labels, 2).percolates.values())


def test_a_channel_that_stops_short_does_not_percolate():
    z, y, x = positions(1)
    inside = (np.hypot(y - SIDE / 2, x) < 8) & (z < 44)
    assert not measure_structure(labelled(inside), 2).percolates["Z"]


def test_blocks_laziness_and_the_order_of_axes_change_nothing(monkeypatch):
    movie = np.stack([pores((20, 30, 40), seed) for seed in range(2)])
    plain = measure_structure(movie[1], 1, spacing=(2, 1, 1))
    monkeypatch.setattr(grid, "VOLUME_BLOCK", (8, 16, 16))
    turned = Image(da.from_array(movie.transpose(3, 0, 1, 2), 9), "XTZY", (1, 2, 1))
    assert measure_structure(turned, 1, time=1).row() == pytest.approx(plain.row(), nan_ok=True)
    thickness = local_thickness(turned, 1)
    assert np.array_equal(thickness[:, 1].transpose(1, 2, 0), plain.local_thickness)


def test_lengths_follow_the_pixel_size():
    inside = pores((20, 30, 40), 0)
    pixels = measure_structure(inside, 1)
    metres = measure_structure(Image(inside, "ZYX", (3e-7,) * 3, "m"), 1)
    assert (pixels.unit, metres.unit) == ("px", "m")
    for name in ("mean_thickness", "skeleton_length", "mean_intercept"):
        assert getattr(metres, name) == pytest.approx(3e-7 * getattr(pixels, name), rel=1e-4)
    assert metres.surface_per_volume == pytest.approx(pixels.surface_per_volume / 3e-7)


@pytest.mark.parametrize("shape", [(1, 1), (5, 6), (4, 5, 6)])
def test_a_class_that_is_absent_or_everywhere(shape):
    absent, full = (measure_structure(np.ones(shape, int), label) for label in (2, 1))
    assert (absent.fraction, full.open_fraction) == (0, 1)
    assert (any(absent.percolates.values()), all(full.percolates.values())) == (False, True)
    for found in (absent, full):
        assert (found.surface, found.skeleton_length) == (0, 0)
        assert np.isnan([found.mean_thickness, found.mean_intercept]).all()
        assert "no surface" in found.summary("pore")


@pytest.mark.parametrize(
    ("labels", "keywords", "message"),
    [
        (da.zeros((2000, 2000, 2000), dtype="u1"), {}, "8,000,000,000 pixels"),
        (np.ones((2, 3, 4, 5), int), {}, "2 time points"),
        (np.ones((4, 5), int), {"mask": np.zeros((4, 5))}, "No pixel"),
        (np.ones((4, 5), int), {"mask": np.ones((5, 5))}, "The mask has the shape"),
        (np.full((4, 5), 0.5), {}, "not whole numbers"),
        (np.ones((4, 5), int), {"class_id": "pore"}, "whole number"),
    ],
)
def test_refusals(labels, keywords, message):
    with pytest.raises(InputError, match=message):
        measure_structure(labels, **{"class_id": 1} | keywords)
