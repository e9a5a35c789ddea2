"""Axes, steps and units are as a file states them, and a placeholder is no pixel size."""

import struct
from datetime import timedelta
from pathlib import Path
from types import SimpleNamespace

import h5py
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
import tifffile
from io_files import gatan_tags, jeol_tags, noise, write_dicom, write_imaris, write_lif
from numpy.testing import assert_array_equal

from pixelsieve import InputError, read_image, write_image
from pixelsieve.io.formats import vendor
from pixelsieve.io.reading import read_pyramid

VOLUME = noise(5, 20, 30)


@pytest.mark.parametrize(
    ("names", "units", "expected"),
    [
        ("y x wavelength", "um um nm", ("YXC", (0.5, 1), None)),
        ("loss row column", "eV um um", ("CYX", (1, 1.5), None)),
        ("t y x", "ms um um", ("TYX", (1, 1.5), 0.0005)),
        ("rotation y x", "degree um um", ("TYX", (1, 1.5), None)),
        ("x y z", "um um um", ("XYZ", (0.5, 1, 1.5), None)),
        ("depth qy qx", "um 1/nm 1/nm", ("ZYX", None, None)),
    ],
)
@pytest.mark.usefixtures("_either_process")
def test_nexus(tmp_path, names, units, expected):
    with h5py.File(tmp_path / "a.nxs", "w") as file:
        file["data/counts"] = VOLUME
        file["data"].attrs.update(signal="counts", axes=names.split())
        for number, (name, unit) in enumerate(zip(names.split(), units.split(), strict=True)):
            file["data"][name] = 0.5 * (number + 1) * np.arange(VOLUME.shape[number])
            file["data"][name].attrs["units"] = unit
    image = read_image(tmp_path / "a.nxs")
    assert (image.axes, image.spacing, image.time_step) == expected


@pytest.mark.parametrize(
    ("tags", "spacing"),
    [
        (gatan_tags("nm"), (3, 2.5)),
        (gatan_tags("1/nm"), None),
        (jeol_tags("MAG"), (0.5, 0.5)),
        (jeol_tags("DIFF"), None),
        ({"description": "ImageJ=1.53t\nunit=null\n", "resolutionunit": "none"}, None),
    ],
)
def test_a_makers_tags_win_over_the_resolution(tmp_path, tags, spacing):
    options = {"resolution": (1000, 1000), "resolutionunit": "centimeter", "metadata": None}
    tifffile.imwrite(tmp_path / "a.tif", VOLUME[0], **options | tags)
    image = read_image(tmp_path / "a.tif")
    assert (image.spacing, image.units) == (spacing, spacing and "nm")


def test_olympus(tmp_path):
    """The tag's value is a header, which points to a record of the pixel size."""
    record = struct.pack("<10xhdd8xdH34s32s", -9, 2.5, 2.5, 1000, 0, b"", b"")
    header = struct.pack("<4s6xhhhhh6x32sh", b"SIS0", 0, 0, 1, 0, 120, b"", 1)
    path = tmp_path / "a.tif"
    for _ in range(2):  # The second time, the record's place is known.
        place = path.stat().st_size if path.exists() else 0
        value = header + struct.pack("<hhI", 1, 1, place)
        tifffile.imwrite(path, VOLUME[0], extratags=[(33560, "B", len(value), value, True)])
    path.write_bytes(path.read_bytes() + record)
    image = read_image(path)
    assert (image.spacing, image.units) == ((2.5, 2.5), "nm")


@pytest.mark.parametrize(
    ("planned", "times", "step"),
    [(0, [1, 1.5, 2], 0.5), (60, [0, 60.2, 120.1], 60), (1, [0, 3, 6], 3), (1, [0, 1, 2, 60], 0)],
    ids=["no delay", "as planned", "too slow", "a pause"],
)
def test_the_time_step_of_an_nd2_movie_is_the_one_that_was_kept(monkeypatch, planned, times, step):
    monkeypatch.setattr(vendor, "_nd2_times", lambda *_: times)
    movie = SimpleNamespace(time_interval=timedelta(seconds=planned))
    assert vendor._time_step(Path("a.nd2"), movie, 0) == step


def test_the_frame_times_of_a_real_nd2_movie(data):
    pytest.importorskip("bioio_nd2")
    assert read_image(data / "formats/example-timelapse.nd2").time_step == pytest.approx(0.5, 0.01)


@pytest.mark.parametrize(
    ("numbers", "axes", "spacing"),
    [
        ((1, 3, 2), "YZX", (2, 0.5, 0.5)),
        ((1, 2, 5), "CYX", (0.5, 0.5)),
        ((1, 3, 4), "TYX", (0.5, 0.5)),
    ],
)
def test_leica_scans_along_other_axes(tmp_path, numbers, axes, spacing):
    pytest.importorskip("bioio_lif")
    path = write_lif(tmp_path / "a.lif", VOLUME, numbers[2], rows=numbers[1])
    image = read_image(path, lazy=True)
    assert (image.axes, image.spacing) == (axes, spacing)
    assert_array_equal(image.data[1:4, 3:, 5:], VOLUME[1:4, 3:, 5:])


@pytest.mark.parametrize("lazy", [False, True])
def test_several_rgb_channels_of_a_czi(tmp_path, lazy):
    czi, pixels = pytest.importorskip("pylibCZIrw.czi"), noise(2, 20, 24, 3)
    with czi.create_czi(str(tmp_path / "a.czi")) as file:
        for channel, rgb in enumerate(pixels):
            file.write(np.ascontiguousarray(rgb[..., ::-1]), plane={"C": channel})
    image = read_image(tmp_path / "a.czi", lazy)
    expected = np.array(
        [pixels[channel, ..., colour] for channel in (0, 1) for colour in (0, 1, 2)]
    )
    assert image.axes == "CYX"
    assert_array_equal(image.data, expected)
    assert_array_equal(image.data[2:5, 3:9], expected[2:5, 3:9])


@pytest.mark.parametrize("order", ["C", "F"])
def test_numpy(tmp_path, order):
    np.save(tmp_path / "a.npy", np.array(VOLUME, ">u2", order=order))
    assert_array_equal(read_image(tmp_path / "a.npy", lazy=True).data[1:, 2:9], VOLUME[1:, 2:9])
    np.save(tmp_path / "objects.npy", VOLUME.astype(object))
    with pytest.raises(InputError, match="Python objects"):
        read_image(tmp_path / "objects.npy")


@pytest.mark.usefixtures("_either_process")
def test_imaris(tmp_path):
    pixels = noise(2, 3, 5, 20, 30)
    full, half = read_pyramid(write_imaris(tmp_path / "a.ims", pixels))
    assert (full.axes, full.spacing, full.origin) == ("TCZYX", (2, 0.5, 0.5), (11, 10.25, 10.25))
    assert (full.time_step, full.channel_names) == (1.5, ("dye A", "dye B", "dye C"))
    assert_array_equal(full.data, pixels)
    assert (half.spacing, half.data.shape) == ((2, 1, 1), (2, 3, 5, 10, 15))


def test_another_format_is_told_how_to_convert(tmp_path):
    (tmp_path / "a.oib").write_bytes(bytes(200))
    with pytest.raises(InputError, match=r"reads TIFF.*Bio-Formats"):
        read_image(tmp_path / "a.oib")


@pytest.mark.parametrize("compressor", ["JPEG", "JPEG2000"])
@pytest.mark.parametrize("kind", ["u1", "u2", "i2", "rgb"])
def test_lossless_dicom_that_itk_compressed(tmp_path, compressor, kind):
    pixels = {
        "u1": VOLUME[0],
        "u2": 250 * VOLUME[0].astype("u2"),
        "i2": 9 * VOLUME[0].astype("i2") - 999,
    }
    values = pixels.get(kind, noise(20, 30, 3))
    writer = sitk.ImageFileWriter()
    writer.SetCompressor(compressor)
    writer.SetFileName(str(tmp_path / "a.dcm"))
    writer.UseCompressionOn()
    writer.Execute(sitk.GetImageFromArray(values, isVector=kind == "rgb"))
    assert pydicom.dcmread(tmp_path / "a.dcm").file_meta.TransferSyntaxUID.is_compressed
    assert_array_equal(read_image(tmp_path / "a.dcm").data, values)


@pytest.mark.parametrize(
    ("attributes", "unit"),
    [
        ({"RescaleIntercept": -1024}, "HU"),
        ({"RescaleIntercept": 0, "RescaleType": "US"}, None),
        ({"RescaleIntercept": 0, "Units": "BQML"}, "BQML"),
        ({}, None),
    ],
)
def test_the_unit_of_the_values(tmp_path, attributes, unit):
    image = read_image(write_dicom(tmp_path / "a.dcm", VOLUME[0], bits=8, **attributes))
    write_image(tmp_path / "a.tif", image)
    assert (image.value_unit, read_image(tmp_path / "a.tif").value_unit) == (unit, unit)
    assert image.like(image.data).value_unit is None
