"""By every route, SimpleITK finds a result on its source, or the user is told that it cannot."""

import numpy as np
import pytest
import SimpleITK as sitk
from batch_files import run, scene, trained
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from placed_volumes import ENDINGS, geometries, itk_image, on_source

from napari_pixelsieve.contributions.readers import read_layers
from pixelsieve import read_image, write_image
from pixelsieve.batch.options import RESULT_FORMATS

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
