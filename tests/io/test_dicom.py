import pickle
from pathlib import Path

import imagecodecs
import numpy as np
import pydicom
import pytest
from io_files import write_dicom
from numpy.testing import assert_array_equal

from pixelsieve import InputError, find_images, read_image

VOLUME = np.random.default_rng(0).integers(0, 4096, (4, 10, 12)).astype("u2")
SAGITTAL = [0, 1, 0, 0, 0, -1]  # whose normal points along -x


def write_series(folder, places, uid="1.2.3"):
    folder.mkdir(exist_ok=True)
    for number, place in enumerate(places):
        write_dicom(
            folder / f"IM{uid[-1]}{number}",
            VOLUME[number],
            SeriesInstanceUID=uid,
            InstanceNumber=number,
            ImagePositionPatient=[-place, 5, 5],
            ImageOrientationPatient=SAGITTAL,
            PixelSpacing=[0.5, 0.25],
            RescaleSlope=number + 1,
            RescaleIntercept=-1024,
        )
    return VOLUME * np.arange(1, 5)[:, None, None] - 1024


def item(**attributes):
    dataset = pydicom.Dataset()
    dataset.update(attributes)
    return [dataset]


def test_monochrome1_is_inverted(tmp_path):
    path = write_dicom(tmp_path / "a.DCM", VOLUME[0], "MONOCHROME1")
    assert_array_equal(read_image(path).data, 4095 - VOLUME[0], strict=True)


@pytest.mark.parametrize(
    ("attributes", "spacing"),
    [
        ({"PixelSpacing": [0.2, 0.1]}, (0.2, 0.1)),
        ({"ImagerPixelSpacing": [0.2, 0.1]}, (0.2, 0.1)),
        ({"PixelSpacing": [0, 0], "ImagerPixelSpacing": [0.2, 0.1]}, (0.2, 0.1)),
        ({"PixelSpacing": [1, 1], "ImagePositionPatient": [0, 0, 0]}, (1, 1)),
        ({"PixelSpacing": [1, 1]}, None),
        ({"PixelSpacing": [0, 0]}, None),
        ({"PixelSpacing": [0.5]}, None),
        ({"PixelSpacing": None}, None),
    ],
)
def test_spacing(tmp_path, attributes, spacing):
    image = read_image(write_dicom(tmp_path / "a.dcm", VOLUME[0], **attributes))
    assert (image.spacing, image.units) == (spacing, spacing and "mm")


@pytest.mark.parametrize("lazy", [False, True])
def test_a_folder_is_in_position_order_with_each_slice_rescaled(tmp_path, lazy):
    values = write_series(tmp_path, [4, 0, 6, 2])
    image = read_image(tmp_path, lazy)
    assert (image.axes, image.spacing, image.units) == ("ZYX", (2, 0.5, 0.25), "mm")
    assert_array_equal(pickle.loads(pickle.dumps(image.data)), values[[1, 3, 0, 2]])


def test_uneven_and_repeated_positions(tmp_path):
    write_series(tmp_path, [0, 2, 4, 8])
    assert read_image(tmp_path).spacing == (None, 0.5, 0.25)
    write_series(tmp_path, [3, 3, 3, 3])
    assert read_image(tmp_path).axes == "TYX"
    write_series(tmp_path, [0, 0, 2, 2])
    with pytest.raises(InputError, match="same position"):
        read_image(tmp_path)


def test_multi_frame(tmp_path):
    assert read_image(write_dicom(tmp_path / "a.dcm", VOLUME, FrameTime=40)).axes == "TYX"
    shared = item(
        PixelMeasuresSequence=item(PixelSpacing=[0.5, 0.5]),
        PixelValueTransformationSequence=item(RescaleSlope=2, RescaleIntercept=1),
    )
    places = [
        item(PlanePositionSequence=item(ImagePositionPatient=[0, 0, -z]))[0] for z in range(4)
    ]
    groups = {"SharedFunctionalGroupsSequence": shared, "PerFrameFunctionalGroupsSequence": places}
    image = read_image(write_dicom(tmp_path / "b.dcm", VOLUME, **groups), lazy=True)
    assert (image.axes, image.spacing) == ("ZYX", (1, 0.5, 0.5))
    assert_array_equal(image.data, 2 * VOLUME[::-1] + 1)


def test_colour_and_deflated_files(tmp_path):
    rgb = VOLUME[:3].T.astype("u1")
    file = pydicom.dcmread(write_dicom(tmp_path / "a.dcm", rgb, "RGB", 8))
    file.file_meta.TransferSyntaxUID = pydicom.uid.DeflatedExplicitVRLittleEndian
    file.save_as(tmp_path / "b.dcm")
    for name in ("a.dcm", "b.dcm"):
        assert_array_equal(read_image(tmp_path / name).data, rgb)


def test_palette_colour(tmp_path):
    indices, colours = VOLUME[0].astype("u1"), VOLUME.ravel()[:256, None] * np.uint16([1, 5, 16])
    tables = {}
    for name, column in zip(["Red", "Green", "Blue"], colours.T, strict=True):
        tables[f"{name}PaletteColorLookupTableDescriptor"] = [256, 0, 16]
        tables[f"{name}PaletteColorLookupTableData"] = column.tobytes()
    path = write_dicom(tmp_path / "a.dcm", indices, "PALETTE COLOR", 8, **tables)
    assert_array_equal(read_image(path).data, colours[indices])


def test_jpeg_2000_with_negative_values(tmp_path):
    values = VOLUME[0].astype("i2") - 2000
    file = pydicom.dcmread(write_dicom(tmp_path / "a.dcm", values, bits=16))
    file.PixelData = pydicom.encaps.encapsulate(
        [imagecodecs.jpeg2k_encode(values, codecformat="j2k")]
    )
    file.file_meta.TransferSyntaxUID = pydicom.uid.JPEG2000Lossless
    file.save_as(tmp_path / "a.dcm")
    assert_array_equal(read_image(tmp_path / "a.dcm").data, values, strict=True)


def test_a_series_is_one_image_and_radiographs_are_many(tmp_path):
    ct = tmp_path / "ct"
    values = write_series(ct, [0, 1, 2])
    views = [write_dicom(tmp_path / f"view{i}.dcm", VOLUME[i]) for i in range(2)]
    assert find_images(ct) == [ct]
    assert find_images(tmp_path) == [ct, *views]
    write_series(ct, [0, 1], uid="1.2.4")
    assert find_images(ct) == [ct / "1.2.3", ct / "1.2.4"]
    assert_array_equal(read_image(ct / "1.2.4").data, values[:2])
    with pytest.raises(InputError, match=r"2 DICOM series.*1\.2\.3"):
        read_image(ct)


def test_a_damaged_slice_is_named(tmp_path):
    write_series(tmp_path, [0, 1, 2])
    (tmp_path / "IM31").write_bytes((tmp_path / "IM31").read_bytes()[:-50])
    with pytest.raises(InputError, match=r"IM31.*damaged"):
        read_image(tmp_path)


@pytest.mark.parametrize("gap", [0.001, 0.0004, 0.00002])
def test_slices_under_a_micrometre_apart_are_planes(tmp_path, gap):
    for z, plane in enumerate(VOLUME):
        place = [0, 0, f"{-z * gap:.6f}"]
        write_dicom(
            tmp_path / f"{z}.dcm", plane, ImagePositionPatient=place, PixelSpacing=[gap] * 2
        )
    image = read_image(tmp_path)
    assert (image.axes, image.spacing) == ("ZYX", (gap,) * 3)
    assert_array_equal(image.data, VOLUME[::-1])
    write_dicom(tmp_path / "3.dcm", plane, ImagePositionPatient=place, PixelSpacing=[2 * gap] * 2)
    with pytest.raises(InputError, match="differ in pixel size"):
        read_image(tmp_path)


def test_a_slides_tiles_are_one_plane_and_its_levels_one_image(tmp_path):
    for name, rows in {"full": 18, "small": 9}.items():
        write_dicom(tmp_path / name, VOLUME, TotalPixelMatrixRows=rows, TotalPixelMatrixColumns=24)
    assert find_images(tmp_path) == [tmp_path / "full"]
    plane = np.block([[*VOLUME[:2]], [*VOLUME[2:]]])[:18]
    assert_array_equal(read_image(tmp_path / "full", lazy=True).data, plane)
    with pytest.raises(InputError, match="several focal planes"):
        read_image(tmp_path / "small")


@pytest.mark.parametrize("syntax", ["JPEGExtended12Bit", "HTJ2KLossless"])
def test_12_bit_jpeg_and_htj2k(tmp_path, syntax):
    if syntax == "HTJ2KLossless" and not hasattr(imagecodecs, "htj2k_encode"):
        pytest.skip("this imagecodecs decodes HTJ2K, but cannot encode the test's file")
    file, is_jpeg = pydicom.dcmread(write_dicom(tmp_path / "a.dcm", VOLUME[0])), "12" in syntax
    jpeg = imagecodecs.jpeg8_encode(VOLUME[0], 100, bitspersample=12)
    file.PixelData = pydicom.encaps.encapsulate(
        [jpeg if is_jpeg else imagecodecs.htj2k_encode(VOLUME[0])]
    )
    file.file_meta.TransferSyntaxUID = getattr(pydicom.uid, syntax)
    file.save_as(tmp_path / "a.dcm")
    np.testing.assert_allclose(
        read_image(tmp_path / "a.dcm").data.astype(int), VOLUME[0], atol=2 * is_jpeg
    )


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "name",
    [
        *("MR_small_RLE", "MR_small_bigendian", "MR_small_jp2klossless", "image_dfl"),
        *("MR_small_jpeg_ls_lossless", "SC_rgb_jpeg", "SC_rgb_rle_2frame", "examples_ybr_color"),
    ],
)
def test_the_files_that_pydicom_ships(name):
    path = Path(pydicom.__file__).parent / "data" / "test_files" / f"{name}.dcm"
    np.testing.assert_array_equal(read_image(path).data, pydicom.dcmread(path).pixel_array)
