"""The formats of tomography, against their own libraries and ITK."""

import pickle
from pathlib import Path

import h5py
import mrcfile
import nibabel
import nrrd
import numpy as np
import PIL.Image
import pydicom
import pytest
import SimpleITK as sitk
import tifffile
from io_files import noise, write_dicom, write_dm, write_ole
from numpy.testing import assert_allclose, assert_array_equal

from pixelsieve import Image, InputError, NoData, find_images, read_image, read_labels, write_image
from pixelsieve.io.discovery import source_files, unread_files
from pixelsieve.io.reading import open_image

VOLUME = noise(5, 20, 30, dtype="i2")


def itk_volume(path, compressed=False):
    volume = sitk.GetImageFromArray(VOLUME)
    volume.SetSpacing((0.25, 0.5, 2))
    volume.SetOrigin((10, -20, 30))
    volume.SetDirection(sitk.Euler3DTransform((0, 0, 0), 0.3, -0.2, 1.1).GetMatrix())
    sitk.WriteImage(volume, str(path), compressed)
    return volume


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("ending", [".nii", ".nii.gz", ".nrrd", ".nhdr", ".mha", ".mhd"])
def test_what_itk_wrote_is_read_and_labels_lie_on_it(tmp_path, ending, compressed):
    source = itk_volume(path := tmp_path / f"a{ending}", compressed)
    assert (find_images(tmp_path), unread_files(tmp_path)) == ([path], [])
    image = pickle.loads(pickle.dumps(open_image(path)))
    assert (image.axes, image.spacing, image.units) == ("ZYX", pytest.approx((2, 0.5, 0.25)), "mm")
    assert_array_equal(image.data[1:4, 3:, ::2], VOLUME[1:4, 3:, ::2], strict=True)
    for name in ("b.nii.gz", "b.nrrd"):
        write_image(tmp_path / name, image.like(VOLUME % 3), {1: "#ff0000"})
        back = sitk.ReadImage(str(tmp_path / name))
        assert_array_equal(sitk.GetArrayFromImage(back), VOLUME % 3)
        for part in ("GetOrigin", "GetSpacing", "GetDirection"):
            assert_allclose(getattr(back, part)(), getattr(source, part)(), atol=1e-4)


@pytest.mark.parametrize("ending", [".mrc", ".nii", ".nrrd"])
def test_written_volumes_keep_their_no_data_id_and_size(tmp_path, ending):
    labels = Image(noise(30, 20, 5), "XYZ", (2, 3, 4), "µm", no_data=NoData((255, 255)))
    write_image(tmp_path / f"a{ending}", labels, {})
    back = read_labels(tmp_path / f"a{ending}")
    assert_array_equal(back.data, labels.data.T)
    assert back.no_data.values == (255, 255)
    assert back.spacing == pytest.approx(np.array([4, 3, 2]) * (1e4 if ending == ".mrc" else 1))


def test_mrc(tmp_path):
    with mrcfile.new(tmp_path / "a.mrc", VOLUME) as file:
        file.voxel_size, file.header.origin = (2, 3, 4), (10, 20, 30)
    image = read_image(tmp_path / "a.mrc", lazy=True)
    assert (image.axes, image.spacing, image.origin) == ("ZYX", (4, 3, 2), (30, 20, 10))
    write_image(tmp_path / "b.mrc", image.like(image.data), {})
    with mrcfile.open(tmp_path / "b.mrc") as file:
        assert (file.voxel_size.item(), file.header.origin.item()) == ((2, 3, 4), (10, 20, 30))
        assert_array_equal(file.data, VOLUME)


def test_real_nifti_files_are_scaled_as_nibabel_scales_them():
    folder = Path(nibabel.__file__).parent / "tests/data"
    for name, axes in {"anatomical.nii": "ZYX", "functional.nii": "TZYX"}.items():
        image = read_image(folder / name)
        assert image.axes == axes
        assert_allclose(image.data, nibabel.load(folder / name).get_fdata().T, rtol=1e-6)


def test_nrrd_in_ras_with_channels(tmp_path):
    steps = np.array([[np.nan] * 3, [-2, 0, 0], [0, -3, 0], [0, 0, 4]])
    header = {
        "space": "right-anterior-superior",
        "space directions": steps,
        "space origin": [1, 2, 3],
    }
    nrrd.write(str(tmp_path / "a.nrrd"), noise(5, 6, 7, 2), header, index_order="C")
    image = read_image(tmp_path / "a.nrrd")
    assert (image.axes, image.spacing, image.origin) == ("ZYXC", (4, 3, 2), (3, -2, -1))


def test_raw_volumes(tmp_path):
    (path := tmp_path / "a.vol").write_bytes(bytes(8) + VOLUME.tobytes())
    assert_array_equal(read_image(path / "5x20x30-int16+8").data, VOLUME)
    for inner, message in {"": "no .vgi header", "5x20x30-uint8": "6008 bytes"}.items():
        with pytest.raises(InputError, match=message):
            read_image(path / inner)
    (tmp_path / "a.vgi").write_text(
        "{volume1}\n[file1]\nSkipHeader = 8\nSize = 30 20 5\nName = D:\\scans\\a.vol\n"
        "Datatype = unsigned integer\nBitsPerElement = 16\n"
        "{volumeprimitive1}\n[geometry]\nresolution = 0.1 0.2 0.3\nunit = mm\n"
    )
    image = read_image(path)
    assert (image.spacing, source_files(tmp_path / "a.vgi")) == ((0.3, 0.2, 0.1), [path])
    assert_array_equal(image.data, VOLUME)
    header = tmp_path / "a.vgi"
    header.write_text(header.read_text().replace("Size =", "FileFormat = tiff\nSize ="))
    with pytest.raises(InputError, match="not raw"):
        read_image(header)


@pytest.mark.usefixtures("_either_process")
def test_nexus_names_its_main_dataset_and_its_axes(tmp_path):
    with h5py.File(tmp_path / "a.nxs", "w") as file:
        file["entry/dark"], file["entry/scan/data"] = VOLUME[0], VOLUME
        group = file["entry/scan"]
        group.attrs.update(signal="data", axes=list("zyx"))
        for name, size in zip("zyx", VOLUME.shape, strict=True):
            group.create_dataset(name, data=np.arange(size) * 0.65).attrs["units"] = "um"
    image = read_image(tmp_path / "a.nxs")
    assert (image.axes, image.spacing, image.units) == ("ZYX", (0.65,) * 3, "µm")


@pytest.mark.parametrize(("ending", "axes"), [("txm", "ZYX"), ("xrm", "TYX")])
def test_xradia(tmp_path, ending, axes):
    volume = noise(3, 32, 64, dtype="u2")
    counts = {"NoOfImages": 3, "ImageHeight": 32, "ImageWidth": 64, "DataType": 5}
    info = {key: np.uint32(n).tobytes() for key, n in counts.items()}
    info["PixelSize"] = np.float32(0.7).tobytes()
    planes = {f"Image{z + 1}": plane.tobytes() for z, plane in enumerate(volume)}
    image = read_image(
        write_ole(tmp_path / f"a.{ending}", {"ImageInfo": info, "ImageData1": planes})
    )
    assert (image.axes, image.spacing) == (axes, (0.7,) * len(axes.strip("T")))
    assert_array_equal(image.data, volume)


@pytest.mark.parametrize("version", [3, 4])
def test_digital_micrograph(tmp_path, version):
    pytest.importorskip("rsciio")
    image = read_image(write_dm(tmp_path / f"a.dm{version}", VOLUME[0], version))
    assert (image.spacing, image.units) == ((0.25, 0.25), "nm")
    assert_array_equal(image.data, VOLUME[0])


@pytest.mark.parametrize(("unit", "axes"), [("nm", "ZYX"), ("eV", "CYX"), ("s", "TYX")])
def test_the_third_axis_of_a_digital_micrograph(tmp_path, unit, axes):
    pytest.importorskip("rsciio")
    assert read_image(write_dm(tmp_path / "a.dm4", VOLUME, 4, unit)).axes == axes


@pytest.mark.parametrize("size", ["=9.0", " = 9,000"])
def test_a_skyscan_log_gives_the_voxel_size(tmp_path, size):
    for z in range(2):
        PIL.Image.fromarray(noise(8, 9)).save(tmp_path / f"s1_rec{z:04}.bmp")
    log = f"Image Pixel Size (um)=4.5\r\n[Reconstruction]\r\nPixel Size (um){size}\r\n"
    (tmp_path / "s1_rec.log").write_text(log)
    assert read_image(tmp_path).spacing == (9, 9, 9)


@pytest.mark.parametrize(
    ("code", "text", "size"),
    [
        (34682, "[Scan]\r\nPixelWidth=2.5e-008\r\nPixelHeight=2.5e-008\r\n", (25, "nm")),
        (34118, "0\r\nAP_IMAGE_PIXEL_SIZE\r\nImage Pixel Size = 25.00 nm\r\n", (25, "nm")),
        (270, "Aperio Image Library v12\r\n30x20 RAW|AppMag = 20|MPP = 0.4990", (0.499, "µm")),
    ],
)
def test_makers_tags_give_the_pixel_size(tmp_path, code, text, size):
    tags = {"description": text} if code == 270 else {"extratags": [(code, "s", 0, text, True)]}
    tifffile.imwrite(tmp_path / "a.tif", VOLUME[0], tile=(16, 16), metadata=None, **tags)
    image = read_image(tmp_path / "a.tif")
    assert (image.pixel_size("X"), image.units) == size


def test_dicom_without_a_preamble(tmp_path):
    file = pydicom.dcmread(write_dicom(tmp_path / "IM1", VOLUME[0], bits=16))
    file.preamble, file.file_meta = None, pydicom.FileMetaDataset()
    file.save_as(tmp_path / "IM1", implicit_vr=True)
    assert_array_equal(read_image(*find_images(tmp_path)).data, VOLUME[0])
