import numpy as np
import PIL.Image
import pytest
import tifffile
from io_files import noise
from numpy.testing import assert_array_equal

from pixelsieve import InputError, read_image
from pixelsieve.io.discovery import unread_files
from pixelsieve.io.reading import open_image


def folder(path, planes):
    for name, value in planes.items():
        tifffile.imwrite(path / f"{name}.tif", np.full((8, 9), value, "u1"))
    return path


@pytest.mark.parametrize(
    "names",
    [
        "z0.5 z0.75 z1.0 z1.25",
        "z-2 z-1 z0 z1",
        "z_-3 z_-2 z_-1",
        "s-8 s-9 s-10",
        "s0 s5 s10",
        "v1.8 v1.9 v1.10 v1.11",
        "s1_1207 s2_1211 s3_1260",
        "scan7_001 scan7_002",
        "a b c",
    ],
)
def test_slices_are_in_numeric_order(tmp_path, names):
    planes = {name: z for z, name in enumerate(names.split())}
    assert read_image(folder(tmp_path, planes)).data[:, 0, 0].tolist() == list(planes.values())


def test_other_files_are_named_and_left_out(tmp_path):
    folder(tmp_path, {"s1": 0, "s2": 1, "s3": 2, "s2 (1)": 9, "dark": 9})
    PIL.Image.new("L", (4, 4)).save(tmp_path / "s1.jpg")
    with pytest.warns(UserWarning, match=r"dark\.tif, s1\.jpg, s2 \(1\)\.tif"):
        assert read_image(tmp_path).data[:, 0, 0].tolist() == [0, 1, 2]
    assert len(unread_files(tmp_path, stack=True)) == 3


def test_numbered_times_and_channels_become_axes(tmp_path):
    values = np.arange(12).reshape(2, 3, 2)
    planes = {f"s_t{t}_z{z}_ch{c:02}": v for (t, z, c), v in np.ndenumerate(values)}
    image = read_image(folder(tmp_path, planes), lazy=True)
    assert image.axes == "TZCYX"
    assert_array_equal(image.data[..., 0, 0], values)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ("s0 s1 s2 s4", "gap between s2.tif and s4.tif"),
        ("z0_ch0 z0_ch1 z1_ch0", "gap"),
        ("a1 a2 b1 b2", "same place"),
        ("w1_z1 w1_z2 w1_z02", "same place"),
        ("p1_1 p1_2 p2_1 p2_2", "same place"),
    ],
)
def test_gaps_and_rival_volumes_are_refused(tmp_path, names, message):
    with pytest.raises(InputError, match=message):
        read_image(folder(tmp_path, dict.fromkeys(names.split(), 1)))


def test_a_png_slice_is_decoded_once_for_all_its_windows(tmp_path):
    volume = noise(2, 8, 9)
    for z, plane in enumerate(volume):
        PIL.Image.fromarray(plane).save(tmp_path / f"{z}.png")
    data = open_image(tmp_path).data
    assert_array_equal(data[:, :4], volume[:, :4])
    (tmp_path / "1.png").unlink()
    assert_array_equal(data[:, 4:], volume[:, 4:])
