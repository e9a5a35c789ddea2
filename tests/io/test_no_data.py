import json
import pickle

import h5py
import hdf5plugin
import numpy as np
import pydicom
import pytest
import tifffile
import zarr
from io_files import no_data_of, noise, write_dicom
from numpy.testing import assert_array_equal

from pixelsieve import (
    Image,
    InputError,
    NoData,
    read_image,
    read_labels,
    write_image,
)
from pixelsieve.io.reading import label_colours
from pixelsieve.io.writers.ome_zarr import open_canvas

VOLUME = noise(6, 20, 30)


@pytest.mark.usefixtures("_either_process")
def test_hdf5_links_are_followed(tmp_path):
    with h5py.File(tmp_path / "part.h5", "w") as file:
        file["data"] = VOLUME
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["entry/volume"] = h5py.ExternalLink("part.h5", "/data")
        file["entry/loop"] = h5py.SoftLink("/entry")
    assert_array_equal(read_image(tmp_path / "a.h5").data, VOLUME)
    with h5py.File(tmp_path / "a.h5", "a") as file:
        file["data"] = 0 * VOLUME
    assert_array_equal(read_image(tmp_path / "a.h5/entry/volume").data, VOLUME)
    (tmp_path / "part.h5").unlink()
    with pytest.raises(InputError, match=r"part\.h5, which is missing"):
        read_image(tmp_path / "a.h5/entry/volume")


@pytest.mark.usefixtures("_either_process")
def test_a_virtual_dataset_needs_its_sources_and_its_gaps_are_no_data(tmp_path):
    layout = h5py.VirtualLayout((8, 20, 30), "u1")
    with h5py.File(tmp_path / "part.h5", "w") as file:
        file["data"] = VOLUME
    layout[1:7] = h5py.VirtualSource("part.h5", "data", VOLUME.shape)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_virtual_dataset("all", layout)
    image = read_image(tmp_path / "a.h5")
    assert_array_equal(image.data[1:7], VOLUME)
    assert_array_equal(no_data_of(image), image.data == 0)
    (tmp_path / "part.h5").unlink()
    with pytest.raises(InputError, match=r"part\.h5, which is missing"):
        read_image(tmp_path / "a.h5")


@pytest.mark.parametrize("kind", ["hdf5", "tiff"])
def test_chunks_that_were_never_stored_are_no_data(tmp_path, kind):
    path, pixels = tmp_path / {"hdf5": "a.h5", "tiff": "a.tif"}[kind], noise(40, 48)
    pixels[16:32, 16:], pixels[32:, :16] = 0, 0
    tiles = [np.s_[y : y + 16, x : x + 16] for y in (0, 16, 32) for x in (0, 16, 32)]
    if kind == "hdf5":
        with h5py.File(path, "w") as file:
            dataset = file.create_dataset("d", (1, 40, 48), "u1", chunks=(1, 16, 16))
            for tile in (tile for tile in tiles if pixels[tile].any()):
                dataset[0, *tile] = pixels[tile]
    else:
        stored = (pixels[tile] if pixels[tile].any() else None for tile in tiles)
        tifffile.imwrite(path, stored, shape=(40, 48), dtype="u1", tile=(16, 16))
    assert_array_equal(no_data_of(read_image(path))[0], pixels == 0)
    assert read_labels(path).no_data is None


@pytest.mark.parametrize("layout", [{"zarr_format": 2}, {"zarr_format": 3}, {"shards": (32, 32)}])
@pytest.mark.parametrize("fill", [0, 7])
def test_the_chunks_that_zarr_leaves_out_are_pixels(tmp_path, layout, fill):
    pixels = noise(64, 48)
    pixels[16:] = fill
    zarr.create_array(tmp_path / "a.zarr", data=pixels, chunks=(16, 16), fill_value=fill, **layout)
    image = read_image(tmp_path / "a.zarr")
    assert image.no_data is None
    assert_array_equal(image.data, pixels)


def test_our_own_black_image_is_data(tmp_path):
    black = Image(np.zeros((8, 9), "u1"), "YX")
    canvas = pickle.loads(pickle.dumps(open_canvas(tmp_path / "a.zarr", black)))
    canvas[:, :] = black.data
    canvas.finish()
    assert read_image(tmp_path / "a.zarr").no_data is None


@pytest.mark.parametrize(
    ("code", "text"),
    [
        (34682, "[Image]\r\nResolutionX=30\r\nResolutionY=16\r\n"),
        (34682, "[PrivateFei]\r\nDatabarHeight=4\r\n"),
        (50431, "ImageStripSize=4\r\n"),
    ],
)
def test_an_info_bar_is_no_data(tmp_path, code, text):
    for z in range(2):
        tifffile.imwrite(tmp_path / f"{z}.tif", VOLUME[z], extratags=[(code, "s", 0, text, True)])
    for path in (tmp_path / "0.tif", tmp_path):
        assert no_data_of(read_image(path)).all(axis=(0, 2)).tolist() == [False] * 16 + [True] * 4


def test_gdals_fill_value_is_no_data(tmp_path):
    pixels = np.where(VOLUME[0] < 50, -9999, VOLUME[0].astype("f4"))
    tifffile.imwrite(tmp_path / "a.tif", pixels, extratags=[(42113, "s", 0, "-9999", True)])
    assert_array_equal(no_data_of(read_image(tmp_path / "a.tif"))[0], VOLUME[0] < 50)


@pytest.mark.parametrize("slopes", [(1, 1), (1, 2)])
def test_dicom_padding_is_no_data(tmp_path, slopes):
    pixels = np.where(VOLUME[0] < 50, -2000, VOLUME[0].astype("i2"))
    for z, slope in enumerate(slopes):
        path = write_dicom(
            tmp_path / f"{z}.dcm", pixels, bits=16, RescaleSlope=slope, RescaleIntercept=-1024
        )
        file = pydicom.dcmread(path)
        file.add_new("PixelPaddingValue", "US", 65536 - 2000)
        file.save_as(path)
    image = read_image(tmp_path)
    assert_array_equal(no_data_of(image) | np.isnan(image.data), [VOLUME[0] < 50] * 2)


@pytest.mark.parametrize("ending", [".ome.tif", ".png", ".ome.zarr"])
@pytest.mark.parametrize("no_data", [1, 65535])
def test_a_result_states_its_no_data_id(tmp_path, ending, no_data):
    path, colours = tmp_path / f"a{ending}", {0: "#0000ff", 255: "#ff0000"}
    labels = Image(np.array([[0, 255, no_data]], "u2"), "YX", no_data=NoData((no_data, no_data)))
    write_image(path, labels, colours)
    back, shown = read_labels(path), label_colours(path)
    assert (back.data.tolist(), back.no_data.values) == (labels.data.tolist(), (no_data, no_data))
    assert (shown[0], shown[255], no_data in shown) == (*colours.values(), False)


@pytest.mark.usefixtures("_either_process")
def test_compressed_hdf5_is_read_and_an_unknown_filter_is_named(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("blosc", data=VOLUME, **hdf5plugin.Blosc())
        file.create_dataset("odd", VOLUME.shape, "u1", compression=40000, allow_unknown_filter=True)
    assert_array_equal(read_image(tmp_path / "a.h5/blosc").data, VOLUME)
    with pytest.raises(InputError, match=r"filter 40000.*cannot decode.*install"):
        read_image(tmp_path / "a.h5/odd")


def test_sound_files_that_cannot_be_decoded_are_not_called_damaged(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", VOLUME[0])
    with tifffile.TiffFile(tmp_path / "a.tif", mode="r+") as file:
        file.pages[0].tags["Compression"].overwrite(34661)
    zarr.create_array(tmp_path / "a.zarr", data=VOLUME, zarr_format=2)
    header = tmp_path / "a.zarr/.zarray"
    header.write_text(json.dumps(json.loads(header.read_text()) | {"compressor": {"id": "odd"}}))
    file = pydicom.dcmread(write_dicom(tmp_path / "a.dcm", VOLUME[0], bits=8))
    file.PixelData = pydicom.encaps.encapsulate([b"film"])
    file.file_meta.TransferSyntaxUID = pydicom.uid.MPEG4HP41
    file.save_as(tmp_path / "a.dcm")
    for name in ("a.tif", "a.zarr", "a.dcm"):
        with pytest.raises(InputError, match="which PixelSieve cannot decode"):
            read_image(tmp_path / name)


def test_each_sparse_slice_has_its_own_gaps(tmp_path):
    tile, expected = noise(16, 16).tobytes(), np.zeros((3, 16, 32), bool)
    expected[0, :, :16] = expected[2, :, 16:] = True
    for z, tiles in enumerate([(b"", tile), (tile, tile), (tile, b"")]):
        tifffile.imwrite(
            tmp_path / f"s{z}.tif", iter(tiles), shape=(16, 32), dtype="u1", tile=(16, 16)
        )
    assert_array_equal(no_data_of(read_image(tmp_path, lazy=True)), expected)
