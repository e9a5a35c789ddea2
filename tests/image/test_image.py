import numpy as np
import pytest

from pixelsieve import Image, InputError, NoData
from pixelsieve.image import View, matched

STACK = np.zeros((2, 4, 5))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"axes": "ZZX"}, "at most once"),
        ({"axes": "YX"}, "one letter for each axis"),
        ({"data": STACK.astype(complex)}, "no real numbers"),
        ({"data": STACK[:0]}, "no real numbers"),
        ({"units": "inch"}, "Unknown unit 'inch'"),
        ({"spacing": (1, None, 1)}, "one positive number for each of Z, Y, X"),
        ({"spacing": (1, 1)}, "one positive number for each of Z, Y, X"),
        ({"origin": (1, 1)}, "one entry for each spatial axis"),
        ({"axes": "CYX", "channel_names": "ab"}, "one entry for each channel"),
        ({"time_step": 0}, "Give seconds"),
    ],
)
def test_metadata_that_does_not_fit_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        Image(**{"data": STACK, "axes": "ZYX"} | arguments)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"level": -1}, "no level -1"),
        ({"pixel_size": 0}, "Give a size"),
        ({"level": 1, "pixel_size": 2}, "Give only one"),
        ({"channels": [1, 1]}, "Give each once"),
    ],
)
def test_an_impossible_view_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        View(**arguments)


def test_one_plane_of_a_mask_serves_all_planes_without_its_no_data():
    plane = np.ones((4, 5), np.uint8)
    plane[1, 2] = 255
    mask = Image(plane, "YX", no_data=NoData((255, 255)))
    repeated = matched(mask, Image(STACK, "ZYX"), "The mask has", repeat=True)
    np.testing.assert_array_equal(repeated.data, [plane == 1] * 2)
