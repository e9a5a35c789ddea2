"""Results lie on their source, and labels on their image, as SimpleITK and nibabel see them."""

import itertools
import json
import pickle
from dataclasses import asdict, replace
from functools import partial

import mrcfile
import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from io_files import noise
from numpy.testing import assert_allclose, assert_array_equal
from placed_volumes import (
    ENDINGS,
    ORIENTATIONS,
    geometries,
    itk_image,
    itk_series,
    on_source,
    write_series,
)

from pixelsieve import Image, InputError, NoData, Segmenter, read_image, read_labels, write_image
from pixelsieve.image.axes import matched
from pixelsieve.image.placement import Placement
from pixelsieve.io.importing import labels_for
from pixelsieve.io.reading import open_image

VOLUME = noise(6, 20, 30)
LABELS = np.zeros_like(VOLUME)
LABELS[1:4, 3:12, 5:16] = VOLUME[1:4, 3:12, 5:16] % 3
UPRIGHT = ((0.5, 0.5, 2), (10, -20, 30), np.eye(3).ravel().tolist())
RESULT_ENDINGS = [".nii.gz", ".nrrd"]


def saved(path, pixels=VOLUME, geometry=UPRIGHT):
    sitk.WriteImage(itk_image(pixels, geometry), str(path))
    return path


def write_result(path, image):
    write_image(path, image.like(image.data), {})
    return path


@given(geometries(), ORIENTATIONS, ENDINGS, st.booleans(), st.booleans())
def test_labels_in_any_voxel_order_land_on_their_image(
    tmp_path_factory, geometry, orientation, ending, is_cropped, lazy
):
    folder = tmp_path_factory.mktemp("labels")
    labels = itk_image(LABELS, geometry)
    labels = labels[4:20, 3:12, 1:5] if is_cropped else labels
    sitk.WriteImage(sitk.DICOMOrient(labels, orientation), str(path := folder / f"labels{ending}"))
    image = read_image(saved(folder / "a.nii", VOLUME, geometry), lazy)
    assert_array_equal(labels_for(image, path).strokes.data, LABELS)


def test_a_mask_that_stays_on_disk_is_placed_too(tmp_path):
    part = itk_image(LABELS, UPRIGHT)[4:20, 3:12, 1:5]
    sitk.WriteImage(sitk.DICOMOrient(part, "IRA"), tmp_path / "mask.nii")
    image = open_image(saved(tmp_path / "a.nii"))
    mask = pickle.loads(pickle.dumps(matched(open_image(tmp_path / "mask.nii"), image, "It has")))
    assert_array_equal(mask.read(0, ((1, 3), (2, 9), (0, 12)))[0], LABELS[1:3, 2:9, :12])


def test_one_plane_in_another_voxel_order_masks_every_plane(tmp_path):
    plane = itk_image(LABELS, UPRIGHT)[:, :, 2:3]
    sitk.WriteImage(sitk.DICOMOrient(plane, "RAS"), tmp_path / "mask.nii")
    image = read_image(saved(tmp_path / "a.nii"))
    mask = matched(read_labels(tmp_path / "mask.nii"), image, "It has", repeat=True)
    assert_array_equal(mask.data, [LABELS[2]] * len(VOLUME))


def test_training_and_masks_follow_the_header(tmp_path):
    truth = 1 + (np.indices(VOLUME.shape)[1] < 7).astype("u1")
    image = read_image(saved(tmp_path / "a.nrrd", 100 * truth + VOLUME // 20))
    for name, pixels in {"labels": truth, "mask": np.sign(LABELS)}.items():
        sitk.WriteImage(
            sitk.DICOMOrient(itk_image(pixels, UPRIGHT), "RAI"), tmp_path / f"{name}.nii"
        )
    model = Segmenter("basic").fit(image, read_labels(tmp_path / "labels.nii"))
    predicted = model.predict(image, mask=read_labels(tmp_path / "mask.nii"))
    assert_array_equal(predicted, truth * np.sign(LABELS))


@pytest.mark.parametrize(
    "geometry",
    [
        ((0.5, 0.5, 2), (10.25, -20, 30), UPRIGHT[2]),
        ((0.5, 0.5, 2), (10, -20, 38), UPRIGHT[2]),
        ((1, 1, 2), UPRIGHT[1], UPRIGHT[2]),
        (*UPRIGHT[:2], sitk.Euler3DTransform((0, 0, 0), 0, 0, 0.1).GetMatrix()),
    ],
    ids=["half a voxel off", "partly outside", "another voxel size", "turned"],
)
def test_labels_off_the_grid_are_refused(tmp_path, geometry):
    image = read_image(saved(tmp_path / "a.nii"))
    with pytest.raises(InputError, match=r"b\.nii has another place in space than a\.nii"):
        labels_for(image, saved(tmp_path / "b.nii", LABELS, geometry))


def test_labels_without_a_real_header_go_by_their_shape(tmp_path):
    image = read_image(saved(tmp_path / "a.nii"))
    nibabel.save(nibabel.Nifti1Image(LABELS.T, np.eye(4)), tmp_path / "bare.nii")
    assert_array_equal(labels_for(image, tmp_path / "bare.nii").strokes.data, LABELS)
    nibabel.save(nibabel.Nifti1Image(LABELS.T[:20], np.eye(4)), tmp_path / "small.nii")
    with pytest.raises(InputError, match="the shape"):
        labels_for(image, tmp_path / "small.nii")


def test_a_result_of_an_earlier_release_goes_by_its_shape(tmp_path):
    """The widget wrote the image's voxel order under a header without its orientation."""
    header = {"space": "LPS", "space directions": np.diag([-0.5, 0.5, 2]), "pixelsieve": "{}"}
    header["space origin"] = (24.5, -20, 30)
    nrrd.write(str(tmp_path / "old.nrrd"), LABELS, header, index_order="C")
    image = read_image(saved(tmp_path / "a.nii"))
    assert_array_equal(labels_for(image, tmp_path / "old.nrrd").strokes.data, LABELS)


def test_a_pixel_size_that_the_user_gave_does_not_move_the_labels(tmp_path):
    image = replace(read_image(saved(tmp_path / "a.nii")), spacing=(7, 3, 3))
    sitk.WriteImage(sitk.DICOMOrient(itk_image(LABELS, UPRIGHT), "RAS"), tmp_path / "b.nii")
    assert_array_equal(labels_for(image, tmp_path / "b.nii").strokes.data, LABELS)


def test_no_data_moves_with_the_voxels_and_extra_images_are_not_padded(tmp_path):
    image = read_image(saved(tmp_path / "a.nii"))
    sitk.WriteImage(sitk.DICOMOrient(itk_image(VOLUME, UPRIGHT), "ARS"), tmp_path / "b.nii")
    first_columns = NoData(None, np.array([[(0, 1), (0, 6), (0, 30), (0, 4)]]))
    extra = matched(replace(read_image(tmp_path / "b.nii"), no_data=first_columns), image, "It has")
    assert extra.no_data.boxes.tolist() == [[[0, 1], [0, 6], [16, 20], [0, 30]]]
    sitk.WriteImage(itk_image(VOLUME, UPRIGHT)[2:], tmp_path / "part.nii")
    with pytest.raises(InputError, match="another place"):
        Segmenter().fit(image, LABELS, extras={"part": read_image(tmp_path / "part.nii")})


def test_cropped_labels_of_a_microscope_image_go_by_their_origin(tmp_path):
    image = Image(VOLUME, "ZYX", (2, 0.5, 0.5), "µm")
    part = Image(LABELS[1:, 3:, 4:20], "ZYX", (2000, 500, 500), "nm", origin=(2000, 1500, 2000))
    write_image(tmp_path / "part.ome.zarr", part, {})
    assert_array_equal(labels_for(image, tmp_path / "part.ome.zarr").strokes.data, LABELS)


@pytest.mark.parametrize("source", ["a.nrrd", "a.tif"])
def test_a_cropped_slicer_segmentation_keeps_its_names(tmp_path, source):
    header = {
        "space": "LPS",
        "space directions": np.diag(UPRIGHT[0]),
        "space origin": (12, -18.5, 32),
    }
    header["Segmentation_ReferenceImageExtentOffset"] = "4 3 1"
    for number, (name, label) in enumerate({"solid": 2, "pore": 1}.items()):
        entries = {"Name": name, "LabelValue": label, "Layer": 0, "Color": f"1 0 {number}"}
        header |= {f"Segment{number}_{key}": value for key, value in entries.items()}
    nrrd.write(str(tmp_path / "a.seg.nrrd"), LABELS[1:5, 3:12, 4:20], header, index_order="C")
    found = labels_for(read_image(saved(tmp_path / source)), tmp_path / "a.seg.nrrd")
    assert_array_equal(found.strokes.data, LABELS)
    assert (found.names, found.colours) == ({1: "pore", 2: "solid"}, {1: "#ff00ff", 2: "#ff0000"})


@given(geometries(), st.sampled_from([".ome.tif", ".ome.zarr"]))
def test_the_orientation_survives_a_format_that_has_none(tmp_path_factory, geometry, ending):
    folder = tmp_path_factory.mktemp("detour")
    image = read_image(source := saved(folder / "a.nrrd", VOLUME, geometry))
    stored = json.loads(json.dumps(asdict(image.placement)))
    with pytest.warns(UserWarning, match="only NIfTI and NRRD"):
        between = write_result(folder / f"b{ending}", replace(image, placement=Placement(**stored)))
    assert_array_equal(
        on_source(write_result(folder / "c.nii", read_labels(between)), source), VOLUME
    )


@pytest.mark.parametrize("spacing", [(0.5, 0.5, 2), (1, 1, 1)])
def test_a_coarser_level_lies_on_its_source(tmp_path, spacing):
    source = saved(tmp_path / "a.nii", VOLUME, (spacing, (0, 0, 0), [0, 1, 0, -1, 0, 0, 0, 0, 1]))
    result = write_result(tmp_path / "b.nii", read_image(source, level=1))
    on_source(result, sitk.BinShrink(sitk.ReadImage(source), (2, 2, 1)))


@pytest.mark.parametrize("ending", RESULT_ENDINGS)
@pytest.mark.parametrize("unit", ["mm", "micron"])
@pytest.mark.parametrize("codes", [(1, 2), (1, 4), (1, 1), (2, 0), (0, 2), (0, 0)])
def test_both_transforms_of_a_nifti_file_are_kept(tmp_path, codes, unit, ending):
    scanner = nibabel.affines.from_matvec(np.diag([0.5, 0.5, 2]), (-40, -50, -60))
    turn = nibabel.affines.from_matvec(nibabel.eulerangles.euler2mat(0.2, 0.1), (10, -20, 15))
    file = nibabel.Nifti1Image(VOLUME.T, None)
    file.header.set_qform(scanner, codes[0])
    file.header.set_sform(turn @ scanner, codes[1])
    file.header.set_xyzt_units(unit)
    nibabel.save(file, source := tmp_path / "a.nii")
    image = read_image(source)
    result = write_result(tmp_path / f"b{ending}", image)
    assert_array_equal(on_source(result, source), VOLUME)
    if ending == ".nii.gz":
        assert_allclose(nibabel.load(result).affine, nibabel.load(source).affine, atol=1e-4)
    sitk.WriteImage(sitk.DICOMOrient(sitk.ReadImage(source), "SAL"), tmp_path / "by_itk.nrrd")
    if any(codes):
        assert_array_equal(labels_for(image, tmp_path / "by_itk.nrrd").strokes.data, VOLUME)


def write_oblique_nrrd(unit, path):
    header = {"space": "RAS", "space origin": (10, -20, 30), "space units": [unit] * 3}
    header["space directions"] = nibabel.eulerangles.euler2mat(0.2, 0.1) * [[0.5], [-0.5], [2]]
    nrrd.write(str(path), VOLUME, header, index_order="C")


def write_plain_nrrd(path):
    nrrd.write(str(path), VOLUME, {"spacings": [2, 3, 4], "units": ["um"] * 3}, index_order="C")


def write_mrc(path):
    with mrcfile.new(path, VOLUME.astype("i2")) as file:
        file.voxel_size = (2, 3, 4)
        file.header.origin = (100, 50, -8)


@pytest.mark.parametrize("endings", itertools.product(RESULT_ENDINGS, repeat=2), ids="".join)
@pytest.mark.parametrize(
    ("name", "write"),
    [
        *((f"{unit}.nrrd", partial(write_oblique_nrrd, unit)) for unit in ("um", "nm", "cm", "mm")),
        ("plain.nrrd", write_plain_nrrd),
        ("a.mrc", write_mrc),
    ],
)
def test_a_source_whose_unit_itk_ignores(tmp_path, name, write, endings):
    write(source := tmp_path / name)
    image = original = read_image(source)
    for number, ending in enumerate(endings):
        result = write_result(tmp_path / f"{number}{ending}", image)
        assert_array_equal(on_source(result, source), VOLUME)
        image = read_labels(result)
        assert (image.spacing, image.units) == (pytest.approx(original.spacing), original.units)


def test_a_tilted_series(tmp_path):
    positions = np.array([(-100, -100, 5 * z) for z in range(6)])
    tilt = np.radians(20)
    folder = write_series(
        tmp_path / "ct", VOLUME, positions, (1, 0, 0, 0, np.cos(tilt), -np.sin(tilt))
    )
    image = read_image(folder)
    assert image.pixel_size("Z") == pytest.approx(5 * np.cos(tilt))
    indices = [(0, 0, z) for z in range(6)]
    nifti = write_result(tmp_path / "b.nii", image)
    assert_allclose(
        nibabel.affines.apply_affine(nibabel.load(nifti).affine, indices),
        positions * (-1, -1, 1),
        atol=1e-3,
    )
    assert_array_equal(on_source(nifti, itk_series(folder)), VOLUME)
    assert read_image(nifti).spacing == pytest.approx(image.spacing)
    sheared = sitk.ReadImage(write_result(tmp_path / "b.nrrd", image))
    assert_allclose(
        [sheared.TransformIndexToPhysicalPoint(i) for i in indices], positions, atol=1e-3
    )
    sitk.WriteImage(sitk.DICOMOrient(itk_series(folder), "RAS"), tmp_path / "by_itk.nii")
    assert_array_equal(labels_for(image, tmp_path / "by_itk.nii").strokes.data, VOLUME)


@pytest.mark.parametrize("ending", RESULT_ENDINGS)
def test_an_unevenly_spaced_series(tmp_path, ending):
    folder = write_series(tmp_path / "ct", VOLUME, [(-9, -9, z) for z in (0, 2, 4, 8, 10, 12)])
    with pytest.warns(UserWarning, match="unevenly spaced"):
        result = write_result(tmp_path / f"b{ending}", read_image(folder))
    assert_array_equal(on_source(result, itk_series(folder)), VOLUME)
    assert read_labels(result).spacing == (None, 0.5, 0.25)
    with pytest.warns(UserWarning, match="only NIfTI and NRRD"):
        text = write_result(tmp_path / "b.ome.tif", read_labels(result)).read_bytes()
    assert b'PositionZ="8.0"' in text


def test_an_unknown_step_is_not_written_as_a_real_one(tmp_path):
    image = Image(VOLUME, "ZYX", (None, 0.5, 0.25), "µm")
    header = nrrd.read_header(str(write_result(tmp_path / "a.nrrd", image)))
    assert_array_equal(header["spacings"], [0.25, 0.5, np.nan])
    with write_result(tmp_path / "a.nii", image).open("rb") as file:
        header = nibabel.Nifti1Header.from_fileobj(file, check=False)
    assert (header["pixdim"][1:4].tolist(), header["sform_code"]) == ([0.25, 0.5, 0], 0)
    for name in ("a.nrrd", "a.nii"):
        back = read_labels(tmp_path / name)
        assert (back.spacing, back.units) == (image.spacing, "µm")
        assert_array_equal(sitk.GetArrayFromImage(sitk.ReadImage(tmp_path / name)), VOLUME)


def test_swapping_the_names_of_two_axes_does_not_move_a_volume(tmp_path):
    source = saved(tmp_path / "a.nii")
    result = write_result(tmp_path / "b.nii", read_image(source, axes="YZX"))
    on_source(result, sitk.PermuteAxes(sitk.ReadImage(source), (0, 2, 1)))


@pytest.mark.parametrize(
    "words",
    [
        {"exttyp": b"FEI2", "nversion": 20140},
        {"nversion": 0, "origin": (100, 50, 0)},
        {"nxstart": -15, "nystart": 4, "nzstart": 2},
        {"mapc": 3, "mapr": 1, "maps": 2, "mx": 20, "my": 6, "mz": 30, "nxstart": 3},
        {"mapr": -2},
    ],
)
@pytest.mark.parametrize("imod_flags", [None, 1, 5])
def test_an_mrc_result_repeats_the_words_that_place_its_source(tmp_path, words, imod_flags):
    with mrcfile.new(source := tmp_path / "a.mrc", VOLUME.astype("i2")) as file:
        for name, value in words.items():
            file.header[name] = value
        file.voxel_size = (2, 3, 4)
    if imod_flags:
        with source.open("r+b") as file:
            file.seek(152)
            file.write(np.array([1146047817, imod_flags], "i4").tobytes())
    result = write_result(tmp_path / "b.mrc", read_image(source))
    placing = np.r_[0:12, 16:76, 104:208]  # all but the mode, the statistics and the labels
    assert_array_equal(*(np.fromfile(path, "u1")[placing] for path in (result, source)))
    with mrcfile.open(result) as file:
        assert_array_equal(file.data, VOLUME)


def test_each_axis_of_an_nrrd_file_has_its_own_unit(tmp_path):
    header = {"spacings": [250, 0.5, 2, 30], "units": ["nm", "um", "um", "ms"]}
    header["kinds"] = ["space", "space", "space", "time"]
    nrrd.write(str(tmp_path / "a.nrrd"), noise(2, 3, 4, 5), header, index_order="C")
    image = read_image(tmp_path / "a.nrrd")
    assert (image.spacing, image.units, image.time_step) == ((2000, 500, 250), "nm", 0.03)
    header = {
        "space": "LPS",
        "space directions": np.diag([4, 4, 2]),
        "space units": ["um", "um", "mm"],
    }
    nrrd.write(str(tmp_path / "b.nrrd"), VOLUME, header, index_order="C")
    assert read_image(tmp_path / "b.nrrd").spacing == (2000, 4, 4)
