"""The corners around a reconstruction's circle are found, and are not measured."""

import dask.array as da
import numpy as np
import pytest
from skimage.transform import iradon

from pixelsieve import Image, find_surround, measure, measure_with_profile


def core(radius=48, shape=(4, 96, 96)):
    y, x = np.ogrid[:96, :96]
    inside = np.hypot(y - 47.5, x - 47.5) <= radius
    values = np.random.default_rng(0).normal(50, 25, shape).clip(0, 255)
    return (values * inside).astype(np.uint8), inside


@pytest.mark.parametrize("radius", [48, 45])
def test_the_surround_is_left_out_of_every_plane(radius):
    pixels, inside = core(radius)
    image = Image(da.from_array(pixels, (2, 40, 40)), "ZYX", (2, 1, 1), "mm")
    labels = 1 + (image.data > np.array([30, 40, 50, 60])[:, None, None]).astype(np.uint8)
    rows, profile = measure_with_profile(image.like(labels), surround=find_surround(image))
    pores = labels.compute()[:, inside] == 1
    assert (rows[0].pixels, rows[0].fraction) == (pores.sum(), pores.mean())
    assert rows[0].surround_left_out == 4 * (~inside).sum()
    assert profile.fractions[0, :, 0] == pytest.approx(pores.mean(axis=1))
    assert [row["depth"] for row in profile.rows()][::2] == [0, 2, 4, 6]


@pytest.mark.parametrize("side", [64, 65])
def test_a_real_back_projection(side):
    plane = iradon(np.random.default_rng(0).random((side, 20)))
    image = Image(plane, "YX")
    (row,) = measure(image.like(np.ones(plane.shape, np.uint8)), surround=find_surround(image))
    assert row.pixels == np.count_nonzero(plane)


def test_other_dark_frames_are_no_surround():
    pixels, _ = core()
    speck = pixels.copy()
    speck[0, -2, -2] = 1
    square = np.pad(pixels[0, 20:-20, 20:-20], 20)[None]
    for other in (core(30)[0], pixels * (pixels > 60), speck, square, 0 * pixels, core(99)[0]):
        assert find_surround(Image(other, "ZYX")) is None


def test_grey_slices_that_are_stored_as_colour_have_one_too():
    pixels, _ = core()
    expected = find_surround(Image(pixels, "ZYX"))
    assert find_surround(Image(np.stack([pixels] * 3), "CZYX")) == expected is not None
    assert find_surround(Image(np.stack([pixels, pixels, pixels // 2]), "CZYX")) is None
