"""Seeded damage to small files ends in a result or in a refusal that names the file."""

from functools import partial

import h5py
import imagecodecs
import nrrd
import numpy as np
import PIL.Image
import pydicom
import pytest
import roifile
import SimpleITK as sitk
import tifffile
from io_files import (
    gatan_tags,
    jeol_tags,
    write_dicom,
    write_dm,
    write_ilp,
    write_imaris,
    write_labeling,
    write_lif,
    write_ole,
)

from pixelsieve import Image, InputError, import_strokes, read_image, read_labels, write_image
from pixelsieve.io.exporting import write_outlines

VOLUME = np.random.default_rng(0).integers(0, 3, (5, 20, 30)).astype("u1")
SPECK = VOLUME[:2, :5, :6]
"""So small that most damage hits the header."""


def write_hdf5(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("raw", data=VOLUME, compression="gzip")


def write_nexus(path):
    with h5py.File(path, "w") as file:
        file["entry/data"] = VOLUME
        file["entry"].attrs.update(signal="data", axes=list("zyx"))
        for name, size in zip("zyx", VOLUME.shape, strict=True):
            file["entry"].create_dataset(name, data=np.arange(size) / 2).attrs["units"] = "um"


def write_txm(path):
    counts = {"NoOfImages": 2, "ImageHeight": 64, "ImageWidth": 64, "DataType": 3}
    info = {key: np.uint32(count).tobytes() for key, count in counts.items()}
    write_ole(
        path, {"ImageInfo": info, "ImageData1": {"Image1": bytes(4096), "Image2": bytes(4096)}}
    )


def write_vgi(path):
    VOLUME.tofile(path.with_name("a.vol"))
    path.write_text(
        "{volume1}\n[file1]\nSize = 30 20 5\nName = a.vol\nDatatype = unsigned integer\n"
        "BitsPerElement = 8\n[geometry]\nresolution = 0.1 0.2 0.3\nunit = mm\n"
    )


def write_volume(path):
    write_image(path, Image(SPECK, "ZYX", (2, 1, 1), "mm", origin=(1, 2, 3)), {})


def write_by_itk(path, compressed=False):
    sitk.WriteImage(sitk.GetImageFromArray(SPECK), str(path), compressed)


def write_segmentation(path):
    header = {"space": "RAS", "space directions": np.eye(3), "space units": ["um", "um", "mm"]}
    header |= {"Segment0_Name": "pore", "Segment0_LabelValue": 1, "Segment0_Color": "1 0 0.5"}
    nrrd.write(str(path), SPECK, header | {"Segmentation_ReferenceImageExtentOffset": "1 2 3"})


def write_placed(path):
    write_by_itk(path.with_name("source.nii"))
    write_image(path, read_image(path.with_name("source.nii")), {})


def write_packed_dicom(path, syntax, encode):
    file = pydicom.dcmread(write_dicom(path, VOLUME[0], bits=8))
    file.PixelData = pydicom.encaps.encapsulate([encode(VOLUME[0])])
    file.file_meta.TransferSyntaxUID = getattr(pydicom.uid, syntax)
    file.save_as(path)


def write_spline(path):
    roi = roifile.ImagejRoi.frompoints([[0.5, 0], [5, 1], [4, 4], [1, 3]])
    roi.options |= roifile.ROI_OPTIONS.SPLINE_FIT
    roi.tofile(path)


def write_shapes(path):
    write_outlines(path, Image(SPECK[0], "YX"), {1: "pore", 2: "grain"}, {1: "#ff0000"})


def write_colour_mask(path):
    PIL.Image.fromarray(np.eye(3, dtype="u1")[VOLUME[0]] * 255).save(path)


WRITERS = {
    "plain.tif": lambda path: tifffile.imwrite(path, VOLUME, tile=(16, 16), compression="zlib"),
    "imagej.tif": lambda path: tifffile.imwrite(path, VOLUME, imagej=True),
    "own.ome.tif": lambda path: write_image(path, Image(VOLUME, "ZYX", (2, 1, 1), "nm"), {}),
    "own.png": lambda path: write_image(path, Image(VOLUME[0], "YX", (2, 2), "nm"), {}),
    "photo.jpg": lambda path: PIL.Image.fromarray(VOLUME[0]).save(path),
    "scan.dcm": lambda path: write_dicom(path, VOLUME[:2], bits=8, PixelSpacing=[2, 2]),
    "jpeg.dcm": partial(
        write_packed_dicom, syntax="JPEGBaseline8Bit", encode=imagecodecs.jpeg8_encode
    ),
    "ls.dcm": partial(
        write_packed_dicom, syntax="JPEGLSLossless", encode=imagecodecs.jpegls_encode
    ),
    "j2k.dcm": partial(
        write_packed_dicom, syntax="JPEG2000Lossless", encode=imagecodecs.jpeg2k_encode
    ),
    "gatan.tif": lambda path: tifffile.imwrite(path, SPECK[0], **gatan_tags("nm")),
    "jeol.tif": lambda path: tifffile.imwrite(path, SPECK[0], metadata=None, **jeol_tags("MAG")),
    "a.lif": partial(write_lif, planes=SPECK, dimension=5),
    "spline.roi": write_spline,
    "data.h5": write_hdf5,
    "project.ilp": lambda path: write_ilp(path, {"a": VOLUME[0, ..., None]}),
    "leaf.labeling": lambda path: write_labeling(path, (9, 9), {"a": [[1, 2]], "b": [[3, 4]]}),
    **dict.fromkeys(["a.mrc", "a.nii", "a.nii.gz", "a.nrrd"], write_volume),
    **dict.fromkeys(["itk.nrrd", "a.mha", "a.mhd", "a.nhdr"], write_by_itk),
    "packed.mha": partial(write_by_itk, compressed=True),
    "a.nxs": write_nexus,
    "a.ims": partial(write_imaris, pixels=SPECK[None, None]),
    "a.npy": lambda path: np.save(path, SPECK[0]),
    "a.seg.nrrd": write_segmentation,
    "placed.ome.tif": write_placed,
    "a.txm": write_txm,
    "a.dm3": partial(write_dm, pixels=SPECK[0], version=3),
    "a.dm4": partial(write_dm, pixels=SPECK, version=4),
    "a.vgi": write_vgi,
    **dict.fromkeys(["a.zip", "a.geojson"], write_shapes),
    "mask.png": write_colour_mask,
    "mask.tif": write_colour_mask,
}


def damaged(whole, rng):
    if rng.random() < 0.3:
        return whole[: rng.integers(len(whole))]
    broken = np.frombuffer(whole, "u1").copy()
    places = rng.choice(np.flatnonzero(broken), rng.integers(1, 4))
    broken[places] = rng.integers(0, 256, len(places))
    return broken.tobytes()


def load(path, lazy):
    if path.suffix in {".ilp", ".labeling"}:
        return import_strokes(path).strokes
    if path.suffix in {".zip", ".roi", ".geojson"}:
        return import_strokes(path, Image(SPECK[0], "YX")).strokes
    image = (read_labels if "mask" in path.name else read_image)(path, lazy)
    np.asarray(image.data[(slice(30),) * image.data.ndim])
    return image


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", WRITERS)
def test_damaged_files(tmp_path, name):
    if ".dm" in name:
        pytest.importorskip("rsciio")
    if ".lif" in name:
        pytest.importorskip("bioio_lif")
    WRITERS[name](tmp_path / name)
    whole, rng, refusals = (tmp_path / name).read_bytes(), np.random.default_rng(1), []
    for attempt in range(60):
        path = tmp_path / f"{attempt}-{name}"
        path.write_bytes(damaged(whole, rng))
        try:
            load(path, lazy=attempt % 2 == 1)
        except InputError as error:
            refusals.append((path.name, str(error)))
    assert len(refusals) > 10
    assert [message for name, message in refusals if name not in message] == []


def test_a_jp2_box_of_length_0_is_refused(tmp_path):
    WRITERS["j2k.dcm"](path := tmp_path / "a.dcm")
    path.write_bytes(path.read_bytes().replace(b"\0\0\0\x14ftyp", b"\0\0\0\0ftyp"))
    with pytest.raises(InputError, match=r"a\.dcm"):
        read_image(path)
