"""Volumes that lie anywhere in space, and ITK's judgement of where a result lies."""

import itertools

import numpy as np
import SimpleITK as sitk
from hypothesis import strategies as st
from io_files import write_dicom
from numpy.testing import assert_allclose

ENDINGS = st.sampled_from([".nii.gz", ".nrrd", ".mha"])
ORIENTATIONS = st.sampled_from(
    [
        "".join(letters)
        for pairs in itertools.permutations(["LR", "PA", "SI"])
        for letters in itertools.product(*pairs)
    ]
)


def _three(low, high, step):
    return st.tuples(*[st.integers(low, high).map(lambda count: count * step)] * 3)


@st.composite
def geometries(draw):
    """The spacing, origin and direction of a flipped, permuted and perhaps oblique volume."""
    angles = draw(st.just((0, 0, 0)) | _three(-6, 6, 0.1))
    turn = np.reshape(sitk.Euler3DTransform((0, 0, 0), *angles).GetMatrix(), (3, 3))
    order = draw(st.permutations(range(3)))
    signs = draw(st.tuples(*[st.sampled_from([-1, 1])] * 3))
    direction = turn @ np.eye(3)[:, order] * signs
    return draw(_three(4, 9, 0.125)), draw(_three(-90, 90, 1.3)), direction.ravel().tolist()


def itk_image(pixels, geometry):
    image = sitk.GetImageFromArray(pixels)
    image.SetSpacing(geometry[0])
    image.SetOrigin(geometry[1])
    image.SetDirection(geometry[2])
    return image


def corners(image):
    ends = itertools.product(*[(0, size - 1) for size in image.GetSize()])
    return np.array([image.TransformIndexToPhysicalPoint(index) for index in ends])


def on_source(result, source):
    """Check that a result has its source's grid in ITK, and return it as ITK lays it on that."""
    result = sitk.ReadImage(str(result))
    source = source if isinstance(source, sitk.Image) else sitk.ReadImage(str(source))
    assert_allclose(
        corners(result), corners(source), rtol=1e-5, atol=1e-3 * min(source.GetSpacing())
    )
    laid = sitk.Resample(result, source, sitk.Transform(), sitk.sitkNearestNeighbor)
    return sitk.GetArrayFromImage(laid)


def write_series(folder, planes, positions, directions=(1, 0, 0, 0, 1, 0)):
    """Write a DICOM file for each plane, with instance numbers in the order given."""
    folder.mkdir()
    for number, (plane, position) in enumerate(zip(planes, positions, strict=True), start=1):
        write_dicom(
            folder / f"{number:02}.dcm",
            plane.astype("u2"),
            ImageOrientationPatient=[round(float(cosine), 6) for cosine in directions],
            ImagePositionPatient=[float(place) for place in position],
            PixelSpacing=[0.5, 0.25],
            InstanceNumber=number,
            SliceLocation=-float(position[2]),
        )
    return folder


def itk_series(folder):
    return sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder)))
