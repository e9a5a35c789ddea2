"""Stored work fits its image again, whichever axes and pixel size its layer had."""

import numpy as np
import pytest

from pixelsieve import Image, InputError
from pixelsieve.image import SparseLabels
from pixelsieve.project import LayerReference, Setup, as_worked_on, conformed, drawn_mask

VOLUME = Image(np.zeros((4, 2, 70, 90), np.uint8), "ZCYX", name="scan")


def setup_of(shape, **layer):
    return Setup(image=LayerReference(name="scan", shape=shape, **layer))


def test_strokes_on_several_channels_are_merged():
    strokes = np.zeros((4, 2, 70, 90), np.uint8)
    strokes[1, 0, 10:20, 5] = 1
    strokes[1, 1, 15:30, 5] = 2
    strokes[3, 1, 69, 89] = 3
    np.testing.assert_array_equal(conformed(strokes, VOLUME, "ZYX"), strokes.max(axis=1))


def test_strokes_gain_an_axis_for_a_layer_that_shows_the_channels():
    strokes = np.random.default_rng(0).integers(0, 3, (4, 70, 90), np.uint8)
    np.testing.assert_array_equal(conformed(strokes, VOLUME, "ZCYX"), strokes[:, None])


def test_strokes_of_another_shape_are_refused():
    with pytest.raises(InputError, match=r"scan has the shape \(4, 90, 70\)"):
        conformed(np.ones((4, 90, 70), np.uint8), VOLUME, "ZYX")


def test_a_mask_on_several_planes_holds_only_there():
    mask = np.zeros((4, 1, 70, 90), np.uint8)
    mask[0, 0, :10] = 1
    mask[2, 0, 30:] = 1
    laid = drawn_mask(SparseLabels.of(mask), VOLUME, "mask")
    np.testing.assert_array_equal(laid.data, mask[:, 0])


def test_a_layers_scale_becomes_the_pixel_size_in_the_unit_of_x():
    units = "millimeter", "micrometer", "micrometer"
    image = as_worked_on(setup_of((4, 70, 90), scale=(0.002, -0.5, 0.5), units=units), VOLUME)
    assert image.spacing == pytest.approx((2, 0.5, 0.5))
    assert image.units == "µm"


@pytest.mark.parametrize(("scale", "spacing"), [((3, 1, 1), (3, 1, 1)), ((1, 1, 1), None)])
def test_a_scale_in_pixels_gives_no_unit(scale, spacing):
    image = as_worked_on(setup_of((4, 70, 90), scale=scale, units=("pixel",) * 3), VOLUME)
    assert (image.spacing, image.units) == (spacing, None)


def test_a_file_that_has_another_shape_now_is_refused():
    with pytest.raises(InputError, match="Put the old file back"):
        as_worked_on(setup_of((5, 70, 90)), VOLUME)
