"""By every route, SimpleITK finds a result on its source, or the user is told that it cannot."""

import mrcfile
import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK as sitk
from batch_files import run, scene, trained
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from io_files import write_dicom
from numpy.testing import assert_allclose
from placed_volumes import (
    ENDINGS,
    corners,
    geometries,
    itk_image,
    itk_series,
    on_source,
    write_series,
)

from napari_pixelsieve.contributions.readers import read_layers
from pixelsieve import read_image, write_image
from pixelsieve.io.result_formats import RESULT_FORMATS

PIXELS, TRUTH = scene((3, 64, 80))
FORMATS = {"nifti": ".nii.gz", "nrrd": ".nrrd"}


@pytest.fixture
def save_in_widget(new_controller, segment):
    def save(source, model, target):
        controller = new_controller()
        data, options, _ = read_layers(str(source))[0]
        controller.session.viewer.add_image(data, **options)
        controller.projects.load_model(model)
        controller.wait()
        segment(controller)
        controller.saving.save_segmentation(target)
        controller.wait()

    return save


@settings(max_examples=10, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(geometries(), ENDINGS, st.sampled_from(list(FORMATS)))
def test_every_route(tmp_path_factory, save_in_widget, geometry, ending, format_name):
    folder = tmp_path_factory.mktemp("volume")
    source = folder / f"a{ending}"
    sitk.WriteImage(itk_image(PIXELS, geometry), str(source))
    suffix = FORMATS[format_name]
    model = trained()
    model.save(folder / "m.sieve")

    image = read_image(source)
    write_image(folder / f"api{suffix}", image.like(model.predict(image)))

    printed = run(
        "predict",
        folder / "m.sieve",
        source,
        "-o",
        folder / "out",
        "--format",
        format_name,
        "--objects",
        2,
        "--class-masks",
        "--probabilities",
    )
    assert "orientation" not in printed

    save_in_widget(source, folder / "m.sieve", folder / f"widget{suffix}")

    for name in ("api", "out/a_labels", "widget"):
        assert np.mean(on_source(folder / f"{name}{suffix}", source) == TRUTH) > 0.95
    for name in ("out/a_objects", "out/a_class_2_class_2"):
        assert np.mean((on_source(folder / f"{name}{suffix}", source) > 0) == (TRUTH == 2)) > 0.95
    probabilities = on_source(folder / f"out/a_probabilities{suffix}", source)
    assert np.mean(1 + probabilities.argmax(axis=-1) == TRUTH) > 0.95
    assert read_image(folder / f"out/a_probabilities{suffix}").channel_names == (
        "class 1",
        "class 2",
    )


@settings(max_examples=8, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(geometries(), ENDINGS)
def test_a_batch_chooses_a_format_for_each_image(tmp_path_factory, geometry, ending):
    folder = tmp_path_factory.mktemp("mixed")
    source = folder / f"a{ending}"
    sitk.WriteImage(itk_image(PIXELS, geometry), str(source))
    write_image(folder / "plain.tif", PIXELS[0])
    trained().save(model := folder / "m.sieve")

    images = source, folder / "plain.tif"
    printed = run("predict", model, *images, "-o", folder / "out", "--objects", 2, "--class-masks")

    assert "orientation" not in printed
    assert (folder / "out/plain_labels.ome.tif").exists()
    (labels,), (objects,), (mask,) = (
        (folder / "out").glob(f"a_{name}.*") for name in ("labels", "objects", "class_2_*")
    )
    assert np.mean(on_source(labels, source) == TRUTH) > 0.95
    for path in (objects, mask):
        assert np.mean((on_source(path, source) > 0) == (TRUTH == 2)) > 0.95


def mrc_source(folder):
    with mrcfile.new(folder / "a.mrc", PIXELS.astype("f4")) as file:
        file.voxel_size = 3, 4, 20
        file.header.origin = 30, -80, 100
    return folder / "a.mrc", sitk.ReadImage(str(folder / "a.mrc"))


def nrrd_in_micrometres(folder):
    header = {"space": "RAS", "space directions": np.diag([0.5, 0.5, 2]), "space units": ["um"] * 3}
    nrrd.write(str(folder / "a.nrrd"), PIXELS.T, header | {"space origin": [5, 6, 7]})
    return folder / "a.nrrd", sitk.ReadImage(str(folder / "a.nrrd"))


def flipped_dicom(folder):
    positions = [(5, 6, 7 - 2 * plane) for plane in range(3)]
    series = write_series(folder / "a", PIXELS, positions, (-1, 0, 0, 0, 1, 0))
    return series, itk_series(series)


def nifti_movie(folder):
    affine = np.diag([0.5, -0.5, 2, 1])
    affine[:3, 3] = 5, 6, 7
    movie = nibabel.Nifti1Image(np.stack([PIXELS, PIXELS[:, ::-1]]).T, affine)
    movie.header.set_xyzt_units("mm", "msec")
    movie.header["pixdim"][4] = 250
    nibabel.save(movie, folder / "a.nii")
    return folder / "a.nii", sitk.ReadImage(str(folder / "a.nii"))


@pytest.mark.parametrize("write", [mrc_source, nrrd_in_micrometres, flipped_dicom, nifti_movie])
def test_the_default_format_lies_on_each_kind_of_source(tmp_path, write):
    source, in_itk = write(tmp_path)
    trained().save(model := tmp_path / "m.sieve")

    run("predict", model, source, "-o", tmp_path / "out")

    (labels,) = (tmp_path / "out").glob("*_labels.*")
    result = sitk.ReadImage(str(labels))
    assert_allclose(corners(result), corners(in_itk), atol=1e-4)
    truth = np.stack([TRUTH, TRUTH[:, ::-1]]) if write is nifti_movie else TRUTH
    assert np.mean(sitk.GetArrayFromImage(result) == truth) > 0.95


def test_a_radiograph_and_earlier_tiff_labels_stay_tiff(tmp_path):
    source, _ = nrrd_in_micrometres(tmp_path)
    radiograph = write_dicom(tmp_path / "b.dcm", PIXELS[0].astype("u2"))
    trained().save(model := tmp_path / "m.sieve")
    run("predict", model, source, "-o", tmp_path / "out", "--format", "tiff")

    printed = run("predict", model, source, radiograph, "-o", tmp_path / "out")

    names = sorted(path.name for path in (tmp_path / "out").glob("*_labels.*"))
    assert names == ["a_labels.ome.tif", "b_labels.ome.tif"]
    assert "Use the format nifti or nrrd for: a.nrrd." in printed


@pytest.mark.parametrize("format_name", ["tiff", "png", "ome-zarr", "mrc"])
def test_every_route_tells_of_a_format_without_orientation(tmp_path, save_in_widget, format_name):
    source = tmp_path / "a.nrrd"
    flipped = (0.5, 0.5, 2), (10, -20, 30), np.diag([-1, 1, 1]).ravel().tolist()
    sitk.WriteImage(itk_image(PIXELS[:1], flipped), str(source))
    write_image(tmp_path / "plain.tif", PIXELS[0])
    trained().save(model := tmp_path / "m.sieve")
    target = tmp_path / f"result{RESULT_FORMATS[format_name]}"

    with pytest.warns(UserWarning, match="Use .nii.gz or .nrrd for a"):
        write_image(target, read_image(source).like(TRUTH[0]))
    with pytest.warns(UserWarning, match="Use .nii.gz or .nrrd for a"):
        save_in_widget(source, model, target)
    images = source, tmp_path / "plain.tif"
    printed = run("predict", model, *images, "-o", tmp_path / "out", "--format", format_name)
    assert "Use the format nifti or nrrd for: a.nrrd." in printed
