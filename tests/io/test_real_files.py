"""Files made by other programs, against what their sources state about them."""

import h5py
import numpy as np
import PIL.Image
import pydicom
import pytest

from pixelsieve import import_strokes, read_image, read_labels

FILES = {
    "xyzc_16bit__spots.tif": ("ZCYX", (17, 2, 88, 89), "u2", (0.4, 0.094134, 0.094134), "µm"),
    "xyz_8bit__mitotic_plate_calibrated.tif": (
        "ZYX",
        (6, 263, 263),
        "u1",
        (3, 0.085196, 0.085196),
        "µm",
    ),
    "xyc_16bit__cell_dna_mts_actin.tif": ("CYX", (3, 350, 350), "u2", (0.13249, 0.13249), "µm"),
    "xyt_8bit_polyp.tif": ("TYX", (3, 313, 313), "u1", None, None),
    "xy_rgb__cells.tif": ("YXC", (257, 280, 3), "u1", None, None),
    "xy_float__h2b_bg_corr.tif": ("YX", (42, 60), "f4", None, None),
    "xy_16bit__embryo_transmission.tif": ("YX", (223, 237), "u2", (0.39, 0.39), "µm"),
    "multi-channel-z-series.ome.tif": ("CZYX", (3, 5, 167, 439), "i1", None, None),
    "shapes_jpg.tif": ("YXC", (72, 128, 3), "u1", None, None),
    "shapes_lzw_palette.tif": ("YXC", (72, 128, 3), "u1", None, None),
    "test_image.ome.tif": ("CYX", (3, 513, 639), "u1", None, None),
    "Osteosarcoma_01.tif": ("YXC", (1104, 1376, 3), "u1", None, None),
    "imc_channels.ome.tiff": ("CYX", (5, 60, 60), "f4", None, None),
    "2a_paralelos.jpg": ("YXC", (1200, 1600, 3), "u1", None, None),
    "RG1_J2KI.dcm": ("YX", (1955, 1841), "u2", None, None),
    "RG3_J2KI.dcm": ("YX", (1760, 1760), "u2", None, None),
    "693_J2KR.dcm": ("YX", (512, 512), "f4", (0.478516, 0.478516), "mm"),
    "MR2_J2KI.dcm": ("YX", (1024, 1024), "f4", (0.195313, 0.195313), "mm"),
    "emri_small.dcm": ("ZYX", (10, 64, 64), "u2", None, None),
    "emri_small_RLE.dcm": ("ZYX", (10, 64, 64), "u2", None, None),
    "JPEG-LL.dcm": ("YX", (1024, 256), "i2", (2.26, 2.26), "mm"),
    "tubhiswt4D_sub.zarr": ("TZYX", (3, 2, 512, 512), "u1", None, None),
    "6001240_labels_v0.5.zarr": (
        "CZYX",
        (2, 236, 68, 67),
        "u2",
        (0.500203, 1.441593, 1.441593),
        "µm",
    ),
    "ilastik/mitocheck_2d+t/mitocheck_small_2D+t.h5/exported_data": (
        "TXY",
        (9, 99, 105),
        "u2",
        None,
        None,
    ),
    "labkit/leaf.tif": ("YXC", (446, 507, 3), "u1", None, None),
    "dsb_rgba.png": ("YX", (256, 256), "u1", None, None),
    "grey16.png": ("YX", (1040, 1392), "u2", None, None),
    "palette_converted.png": ("YXC", (257, 280, 3), "u1", None, None),
}


@pytest.fixture
def formats(data):
    return data / "formats"


@pytest.mark.parametrize("name", FILES)
def test_axes_shape_type_and_spacing(formats, name):
    axes, shape, dtype, spacing, units = FILES[name]
    image, lazy = read_image(formats / name), read_image(formats / name, lazy=True)
    for one in (image, lazy):
        assert (one.axes, one.data.shape, one.data.dtype, one.units) == (axes, shape, dtype, units)
        assert one.spacing == (spacing and pytest.approx(spacing, rel=1e-4))
    window = tuple(slice(size // 2, size // 2 + 9) for size in shape)
    np.testing.assert_array_equal(lazy.data[window], image.data[window])


@pytest.mark.parametrize(
    "name", ["shapes_lzw_palette.tif", "palette_converted.png", "Osteosarcoma_01.tif"]
)
def test_colours_are_those_that_pillow_shows(formats, name):
    with PIL.Image.open(formats / name) as picture:
        np.testing.assert_array_equal(read_image(formats / name).data, picture.convert("RGB"))


def test_dicom_values(formats):
    def both(name):
        return read_image(formats / name).data, pydicom.dcmread(formats / name).pixel_array

    shown, stored = both("RG3_J2KI.dcm")
    np.testing.assert_array_equal(shown, 1023 - stored)
    shown, stored = both("693_J2KR.dcm")
    np.testing.assert_array_equal(shown, stored - 1024.0)
    np.testing.assert_array_equal(both("emri_small_RLE.dcm")[0], both("emri_small.dcm")[1])


def test_labels_inside_an_ome_zarr(formats):
    labels = read_labels(formats / "tubhiswt4D_sub.zarr/labels/embryo")
    assert (labels.axes, labels.data.shape) == ("TZYX", (3, 2, 512, 512))


@pytest.mark.parametrize(
    ("name", "counts", "names", "colour"),
    [
        ("ilastik/pc.ilp", [294, 838], ["Label 1", "Label 2"], "#ffe119"),
        ("ilastik/mitocheckPixelClassification.ilp", [74, 39], ["Label 1", "Label 2"], "#ff0000"),
        ("labkit/leaf.tif.labeling", [197, 219], ["background", "foreground"], "#004aff"),
    ],
)
def test_imported_strokes(formats, name, counts, names, colour):
    imported = import_strokes(formats / name)
    assert np.bincount(imported.strokes.data.ravel())[1:].tolist() == counts
    assert (list(imported.names.values()), imported.colours[1]) == (names, colour)
    assert imported.strokes.data.shape == read_image(imported.source).label_shape


def test_ilastik_strokes_lie_where_the_project_says(formats):
    path = formats / "ilastik/mitocheckPixelClassification.ilp"
    with h5py.File(path) as project:
        block = project["PixelClassification/LabelSets/labels000/block0000"][0, :, :, 0, 0]
    np.testing.assert_array_equal(import_strokes(path).strokes.data[2, 42:49, 50:63], block)
