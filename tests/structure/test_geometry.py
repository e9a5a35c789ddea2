"""Each measure against geometry with a known answer, on cubic pixels and at a spacing of 4:1."""

from math import pi

import numpy as np
import pytest
from solids import SIDE, ball, labelled, positions, torus

from pixelsieve import Image, measure_objects, measure_structure

STEPS = pytest.mark.parametrize("step", [1, 4])
AXES = pytest.mark.parametrize("axis", [0, 2])


def turned(step, axis, seed=0):
    """Return the pixels' positions along an axis, and then along the two other axes."""
    all_axes = list(positions(step, seed))
    return all_axes.pop(axis), *all_axes


def check(found, volume, surface, thickness):
    assert found.fraction == pytest.approx(volume / SIDE**3, rel=0.03)
    assert found.surface_per_volume == pytest.approx(surface / SIDE**3, rel=0.03)
    assert found.mean_intercept == pytest.approx(4 * volume / surface, rel=0.03)
    assert found.mean_thickness == pytest.approx(thickness, rel=0.05)
    assert found.thickness.percentile(50) == pytest.approx(thickness, rel=0.05)


@STEPS
@pytest.mark.parametrize("seed", range(3))
def test_ball(step, seed):
    labels = labelled(ball(*positions(step, seed)), step)
    found = measure_structure(labels, 2)
    check(found, 4 / 3 * pi * 20**3, 4 * pi * 20**2, 40)
    assert found.surface == pytest.approx(4 * pi * 20**2, rel=0.02)
    assert (found.open_fraction, found.closed_fraction) == (0, found.fraction)
    assert (found.skeleton_length, any(found.percolates.values())) == (0, False)
    row = measure_objects(labels.like(labels.data - 1)).iloc[0]
    assert row["surface_area"] == pytest.approx(found.surface)
    assert row["roundness"] == pytest.approx(1, abs=0.02)


@STEPS
@AXES
@pytest.mark.parametrize("thickness", [4, 12, 16])
def test_slab_has_no_surface_where_it_is_cut(step, axis, thickness):
    across, *_ = turned(step, axis)
    found = measure_structure(labelled(abs(across) < thickness / 2, step), 2)
    check(found, thickness * SIDE**2, 2 * SIDE**2, thickness)
    assert found.open_fraction == found.fraction
    assert list(found.percolates.values()) == [other != axis for other in range(3)]


@STEPS
def test_tilted_slab(step):
    z, y, x = positions(step)
    normal = np.array([3, 1, 0.2]) / np.linalg.norm([3, 1, 0.2])
    inside = abs(z * normal[0] + y * normal[1] + x * normal[2]) < 12
    area = SIDE**2 / normal[0]
    check(measure_structure(labelled(inside, step), 2), 24 * area, 2 * area, 24)


@STEPS
@AXES
def test_tube(step, axis):
    _, one, other = turned(step, axis)
    found = measure_structure(labelled(np.hypot(one, other) < 16, step), 2)
    check(found, pi * 16**2 * SIDE, 2 * pi * 16 * SIDE, 32)
    assert found.skeleton_length == pytest.approx(SIDE, rel=0.03)
    assert list(found.percolates.values()) == [other == axis for other in range(3)]


@STEPS
def test_tilted_tube(step):
    z, y, x = positions(step)
    along = (z + 2 * y + 5 * x) / 30**0.5
    length = SIDE * 30**0.5 / 5
    found = measure_structure(labelled(z**2 + y**2 + x**2 - along**2 < 12**2, step), 2)
    check(found, pi * 12**2 * length, 2 * pi * 12 * length, 24)
    assert found.skeleton_length == pytest.approx(length, rel=0.03)


@STEPS
@AXES
def test_torus(step, axis):
    found = measure_structure(labelled(torus(*turned(step, axis)), step), 2)
    check(found, 2 * pi**2 * 28 * 12**2, 4 * pi**2 * 28 * 12, 24)
    assert found.skeleton_length == pytest.approx(2 * pi * 28, rel=0.03)


def test_a_cross_of_even_width_keeps_its_arms_and_not_its_bumps():
    z, y, x = np.broadcast_arrays(*(axis - 47.5 for axis in np.ogrid[:SIDE, :SIDE, :SIDE]))
    inside = (np.hypot(z, y) < 6) | (np.hypot(z, x) < 6) | ball(z - 6, y, x - 25, 3)
    found = measure_structure(labelled(inside), 2)
    assert found.skeleton_length == pytest.approx(2 * SIDE, rel=0.03)


def test_a_cavity_adds_nothing_to_the_skeleton():
    z, y, x = positions(1)
    inside = (np.hypot(z, y) < 14) & ~ball(z, y, x, 6)
    assert measure_structure(labelled(inside), 2).skeleton_length == pytest.approx(SIDE, rel=0.03)


@STEPS
def test_ring_in_a_plane(step):
    y, x = np.ogrid[:200:step, :200]
    inside = abs(np.hypot(y - 100.3, x - 99.8) - 70) < 15
    found = measure_structure(Image(inside, "YX", (step, 1), "µm"), 1)
    assert found.surface == pytest.approx(4 * pi * 70, rel=0.02)
    assert found.mean_thickness == pytest.approx(30, rel=0.05)
    assert found.skeleton_length == pytest.approx(2 * pi * 70, rel=0.03)
    assert found.mean_intercept == pytest.approx(pi * 30 / 2, rel=0.03)
    assert found.percolates == {"Y": False, "X": False}


def test_astm_number():
    """By its definition, a mean intercept of 0.32 mm is G = 0, and half of that is G = 2."""
    y, x = np.ogrid[:120, :120]
    disc = np.hypot(y - 60.2, x - 60.4) < 50
    size = 160 / (pi * 50 / 2)
    found = measure_structure(Image(disc, "YX", (size, size), "µm"), 1)
    assert found.astm_grain_size == pytest.approx(2, abs=0.05)
    assert np.isnan(measure_structure(disc, 1).astm_grain_size)
