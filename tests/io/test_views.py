import dask
import numpy as np
import pytest
import tifffile
from io_files import no_data_of, noise
from numpy.testing import assert_allclose, assert_array_equal
from skimage.measure import block_reduce

from pixelsieve import Image, InputError, NoData, read_image, write_image
from pixelsieve.image.boxes import whole
from pixelsieve.image.view import View
from pixelsieve.io.lazy import coarser
from pixelsieve.io.lazy.coarser import on_coarser_grid
from pixelsieve.io.views import open_view


@pytest.mark.parametrize(("size", "shape"), [(0.1, 64), (1, 32), (2.1, 16), (3, 10), (4, 8)])
def test_a_pixel_size_takes_the_stored_level_that_suits_it(tmp_path, size, shape):
    with tifffile.TiffWriter(path := tmp_path / "a.svs") as file:
        for side, value in ((64, 10), (8, 0), (16, 20)):
            pixels, tile = np.full((side, side), value, "u1"), (16, 16) if value else None
            file.write(pixels, tile=tile, metadata=None, description="Aperio Image\r\n|MPP = 0.5")
    image = open_view(path, View(pixel_size=size))
    assert image.data.shape == (shape, shape)
    assert image.spacing == (64 // shape / 2,) * 2
    assert np.asarray(image.data)[0, 0] == (20 if shape in {16, 8} else 10)


@pytest.mark.parametrize("axes", ["CYX", "YXC"])
def test_channels_by_name_and_number(tmp_path, axes):
    pixels = noise(5, 5, 5)
    write_image(path := tmp_path / "a.tif", Image(pixels, axes, channel_names=tuple("vwxyz")))
    image = open_view(path, View(channels=("y", 1)))
    assert image.channel_names == ("y", "v")
    assert_array_equal(image.data, np.moveaxis(pixels, axes.index("C"), 0)[[3, 0]])
    with pytest.raises(InputError, match="no channel 0"):
        open_view(path, View(channels=(0,)))
    with pytest.raises(InputError, match="unknown"):
        open_view(path, View(pixel_size=2))


def test_labels_and_extras_follow_to_a_coarser_grid(monkeypatch):
    monkeypatch.setattr(coarser, "LARGEST_COVER", 100)
    fine, coarse = noise(30, 41), Image(np.zeros((7, 10)), "YX")
    means = on_coarser_grid(Image(fine, "YX"), coarse, "mean").data
    assert_allclose(means, block_reduce(fine[:28, :40], 4, np.mean))
    strokes = np.zeros_like(fine)
    strokes[8], strokes[16:19], strokes[19] = 1, 2, 3
    merged = on_coarser_grid(Image(strokes.T, "XY"), coarse, "strokes")
    assert np.asarray(merged.data)[0].tolist() == [0, 0, 1, 0, 2, 0, 0]


def test_a_lazy_file_is_read_without_dask_until_the_array_is_changed(tmp_path):
    pixels = np.arange(600, dtype="u2").reshape(20, 30)
    write_image(tmp_path / "a.tif", Image(pixels, "YX"))
    image, box = read_image(tmp_path / "a.tif", lazy=True), whole((1, 20, 30))
    with dask.config.set(scheduler=pytest.fail):
        np.testing.assert_array_equal(image.read(0, box)[0, 0], pixels)
    image.data[0] = pixels[0] = 7
    np.testing.assert_array_equal(image.read(0, box)[0, 0], pixels)


def test_a_coarse_pixel_is_no_data_if_any_of_its_block_is(tmp_path):
    boxes = np.array([[(0, 1), (0, 1), (3, 5), (7, 8)]])
    fine = Image(np.ones((8, 12), np.uint8), "YX", no_data=NoData(boxes=boxes))
    write_image(tmp_path / "a.tif", fine)
    coarse = read_image(tmp_path / "a.tif", level=1)
    for image in (coarse, on_coarser_grid(fine, coarse, "mean")):
        assert np.argwhere(no_data_of(image).squeeze()).tolist() == [[1, 3], [2, 3]]
    with pytest.raises(InputError, match="16 times smaller"):
        read_image(tmp_path / "a.tif", level=4)


def test_a_no_data_value_is_never_averaged(tmp_path):
    pixels = np.random.default_rng(0).choice(np.uint8([10, 255]), (8, 12))
    fine = Image(pixels, "YX", no_data=NoData((255, 255)))
    write_image(tmp_path / "a.tif", fine)
    coarse = read_image(tmp_path / "a.tif", level=1)
    for image in (coarse, on_coarser_grid(fine, coarse, "mean")):
        np.testing.assert_array_equal(image.data, pixels[1::2, 1::2])
