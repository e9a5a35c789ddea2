"""CZI, LIF and ND2 through their real plugins."""

import numpy as np
import pytest
from io_files import no_data_of, noise, write_lif, write_nd2
from numpy.testing import assert_array_equal

from pixelsieve import read_image


def test_colour_czi_is_rgb(tmp_path):
    czi, rgb = pytest.importorskip("pylibCZIrw.czi"), noise(20, 30, 3)
    with czi.create_czi(str(tmp_path / "a.czi")) as file:
        file.write(np.ascontiguousarray(rgb[..., ::-1]), plane={"C": 0, "Z": 0, "T": 0})
        file.write_metadata()
    assert_array_equal(read_image(tmp_path / "a.czi").data, rgb)


@pytest.mark.parametrize("samples", [1, 3])
def test_nd2(tmp_path, samples):
    pytest.importorskip("bioio_nd2")
    pixels = noise(20, 32, samples)
    image = read_image(write_nd2(tmp_path / "a.nd2", pixels[..., ::-1]))
    assert_array_equal(image.data, pixels.squeeze())
    assert (image.spacing, image.channel_names) == ((0.5, 0.5), ("DAPI",) if samples == 1 else None)


def test_lif_stack(tmp_path):
    pytest.importorskip("bioio_lif")
    image = read_image(write_lif(tmp_path / "a.lif", noise(5, 8, 9), 3))
    assert (image.spacing, image.channel_names) == (pytest.approx((2, 0.5, 0.5)), None)
    assert_array_equal(image.data, noise(5, 8, 9))


@pytest.mark.parametrize("flip", [0, 1])
def test_lif_tiles_lie_where_the_stage_was(tmp_path, flip):
    pytest.importorskip("bioio_lif")
    plane, corners = noise(70, 70), [(0, 0), (0, 30), (30, 0)]
    plane[40:, 40:] = 0
    places = "".join(
        f'<Tile FieldX="{x // 30}" FieldY="{y // 30}" '
        f'PosX="{(-1) ** flip * x / 2e6}" PosY="{y / 2e6}"/>'
        for y, x in corners
    )
    scan = (
        f'<Attachment Name="TileScanInfo" FlipX="{flip}" FlipY="0" SwapXY="0">{places}</Attachment>'
    )
    tiles = np.stack([plane[y : y + 40, x : x + 40] for y, x in corners])
    image = read_image(write_lif(tmp_path / "a.lif", tiles, 10, scan), lazy=True)
    assert_array_equal(image.data, plane)
    assert_array_equal(no_data_of(image)[0], plane == 0)


def test_the_gaps_of_a_czi_mosaic_hold_no_data(tmp_path):
    czi, tiles = pytest.importorskip("pylibCZIrw.czi"), noise(2, 3, 20, 30, 1) | 1
    with czi.create_czi(path := str(tmp_path / "a.czi")) as file:
        for channel, own in enumerate(tiles):
            for tile, corner in zip(own, [(-5, 7), (20, 7), (-5, 22)], strict=True):
                file.write(tile, location=corner, plane={"C": channel, "Z": 0, "T": 0})
        file.write_metadata()
    image = read_image(path, lazy=True)
    with czi.open_czi(path) as file:
        assert_array_equal(image.data[1], expected := file.read(plane={"C": 1})[..., 0])
    assert_array_equal(no_data_of(image)[0], expected == 0)
    assert expected[-1, -1] == 0


def test_deltavision_with_two_channels_of_one_wavelength(tmp_path):
    pytest.importorskip("bioio_dv")
    pixels, header = noise(2, 3, 8, 9, dtype="u2"), np.zeros(512, "<i2")
    header.view("<i4")[:4], header.view("<f4")[10:13] = (9, 8, 6, 6), (0.25, 0.25, 0.5)
    header.view("<i4")[23] = 6 * 160  # the bytes of the planes' own headers
    header[[48, 64, 65, 90, 98]] = -16224, 8, 32, 1, 2  # the mark, their fields, times, channels
    (tmp_path / "a.dv").write_bytes(header.tobytes() + bytes(6 * 160) + pixels.tobytes())
    image = read_image(tmp_path / "a.dv")
    assert (image.axes, image.spacing, image.channel_names) == ("CZYX", (0.5, 0.25, 0.25), None)
    assert_array_equal(image.data, pixels)
