"""By every route, SimpleITK finds a result on its source."""

import numpy as np
import SimpleITK as sitk
from batch_files import run, scene, trained
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from placed_volumes import ENDINGS, geometries, itk_image, on_source

from napari_pixelsieve.contributions.readers import read_layers
from pixelsieve import read_image, write_image

PIXELS, TRUTH = scene((3, 64, 80))
FORMATS = {"nifti": ".nii.gz", "nrrd": ".nrrd"}


@settings(max_examples=10, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(geometries(), ENDINGS, st.sampled_from(list(FORMATS)))
def test_every_route(tmp_path_factory, new_controller, segment, geometry, ending, format_name):
    folder = tmp_path_factory.mktemp("volume")
    source = folder / f"a{ending}"
    sitk.WriteImage(itk_image(PIXELS, geometry), str(source))
    suffix = FORMATS[format_name]
    model = trained()
    model.save(folder / "m.sieve")

    image = read_image(source)
    write_image(folder / f"api{suffix}", image.like(model.predict(image)))

    run(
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

    controller = new_controller()
    data, options, _ = read_layers(str(source))[0]
    controller.session.viewer.add_image(data, **options)
    controller.projects.load_model(folder / "m.sieve")
    controller.wait()
    segment(controller)
    controller.saving.save_segmentation(folder / f"widget{suffix}")
    controller.wait()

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
