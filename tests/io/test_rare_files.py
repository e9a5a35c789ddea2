"""Less common forms of the formats, each written by hand or by the format's own library."""

import h5py
import imagecodecs
import mrcfile
import numpy as np
import PIL.Image
import pytest
import tifffile
import zarr
from io_files import no_data_of, noise
from numpy.testing import assert_array_equal

from pixelsieve import InputError, read_image
from pixelsieve.io import image_paths, open_image
from pixelsieve.io.raw import missing

PLANE = noise(20, 30)


def zarr_with(path, transforms):
    group = zarr.open_group(path, mode="w")
    group.create_array("0", data=PLANE)
    axes = [{"name": name, "type": "space", "unit": "micrometer"} for name in "yx"]
    datasets = [{"path": "0", "coordinateTransformations": transforms}]
    group.attrs["ome"] = {"multiscales": [{"axes": axes, "datasets": datasets}]}
    return path


def test_ome_zarr_transforms_apply_in_their_order(tmp_path):
    shift = {"type": "translation", "translation": [1, 2]}
    scale = {"type": "scale", "scale": [3, 4]}
    sequence = {"type": "sequence", "transformations": [shift, {"type": "identity"}, scale]}
    image = read_image(zarr_with(tmp_path / "a.zarr", [sequence]))
    assert (image.spacing, image.origin, image.units) == ((3, 4), (3, 8), "µm")
    with pytest.raises(InputError, match="transformation of the type 'rotation'"):
        read_image(zarr_with(tmp_path / "b.zarr", [{"type": "rotation"}]))


def test_a_converted_file_with_one_series_is_that_image(tmp_path):
    zarr.open_group(tmp_path / "a.zarr", mode="w").attrs["bioformats2raw.layout"] = 3
    zarr_with(tmp_path / "a.zarr/0", [])
    assert_array_equal(read_image(tmp_path / "a.zarr").data, PLANE)


@pytest.mark.usefixtures("_either_process")
def test_hdf5_without_an_image_and_with_a_default_one(tmp_path):
    with h5py.File(path := tmp_path / "a.nxs", "w") as file:
        file["times"] = np.arange(4)
    with pytest.raises(InputError, match="no image in"):
        read_image(path)
    with h5py.File(path, "a") as file:
        file["dark"] = 0 * PLANE
        file["entry/scan/counts"] = PLANE
    assert image_paths(path) == ["dark", "entry/scan/counts"]
    with h5py.File(path, "a") as file:
        file.attrs["default"] = "entry"
        file["entry"].attrs["default"] = "scan"
        file["entry/scan"].attrs["signal"] = "counts"
    assert image_paths(path) == ["entry/scan/counts"]
    assert_array_equal(read_image(path).data, PLANE)


def test_hdf4_is_named(tmp_path):
    (tmp_path / "a.hdf").write_bytes(b"\x0e\x03\x13\x01" + bytes(100))
    with pytest.raises(InputError, match=r"HDF4.*h4toh5"):
        read_image(tmp_path / "a.hdf")


def test_a_12_bit_jpeg_keeps_its_range(tmp_path):
    pixels = np.full((16, 16), 3000, np.uint16)
    (tmp_path / "a.jpg").write_bytes(imagecodecs.jpeg8_encode(pixels, 100, bitspersample=12))
    assert np.abs(read_image(tmp_path / "a.jpg").data.astype(int) - 3000).max() <= 2


def test_a_1_bit_picture_is_0_and_1(tmp_path):
    PIL.Image.fromarray(PLANE > 100).save(tmp_path / "a.png")
    assert_array_equal(read_image(tmp_path / "a.png").data.view(np.uint8), PLANE > 100)


def test_an_animation_is_refused(tmp_path):
    first, second = (PIL.Image.fromarray(plane) for plane in (PLANE, PLANE[::-1]))
    first.save(tmp_path / "a.gif", save_all=True, append_images=[second])
    with pytest.raises(InputError, match="is an animation"):
        read_image(tmp_path / "a.gif")


def test_a_large_slide_with_a_transparent_corner(tmp_path, monkeypatch):
    monkeypatch.setattr(missing, "LARGEST_COVER", 100)
    pixels = noise(20, 30, 4)
    pixels[:5, :7] = 0
    tifffile.imwrite(tmp_path / "a.tif", pixels, photometric="rgb", extrasamples=["unassalpha"])
    image = read_image(tmp_path / "a.tif")
    assert_array_equal(image.data, pixels[..., :3])
    assert_array_equal(no_data_of(image).squeeze(), pixels[..., 3] == 0)


def test_skyscan_projections_have_no_step_between_them(tmp_path):
    tifffile.imwrite(tmp_path / "scan0001.tif", PLANE)
    (tmp_path / "scan.log").write_text("[Acquisition]\nImage Pixel Size (um)=4,5\n")
    image = read_image(tmp_path / "scan0001.tif")
    assert (image.spacing, image.units) == ((4.5, 4.5), "µm")
    (tmp_path / "scan.log").write_text("[Acquisition]\nExposure (ms)=400\n")
    assert read_image(tmp_path / "scan0001.tif").spacing is None


def test_bytes_in_an_old_mrc_file_are_unsigned(tmp_path):
    with mrcfile.new(tmp_path / "a.mrc", PLANE.view(np.int8)) as file:
        file.header.dmax = PLANE.max()
    assert_array_equal(read_image(tmp_path / "a.mrc").data, PLANE)


def test_a_tiff_that_changed_since_it_was_opened_is_refused(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", PLANE)
    image = open_image(tmp_path / "a.tif")
    tifffile.imwrite(tmp_path / "a.tif", PLANE[:10])
    with pytest.raises(InputError, match="changed since it was opened"):
        image.data[:5]
