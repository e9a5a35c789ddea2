"""Projects, autosave, models, imported strokes, measurements and the DICOM reader."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile

from napari_pixelsieve.actions import autosave
from napari_pixelsieve.layers.adapter import layer_image_of
from pixelsieve import Image, load_model, read_image, write_image
from pixelsieve.project.file import (
    PaintedImage,
    Project,
    Reference,
    Settings,
    Setup,
    load_project,
    save_project,
)


@pytest.fixture
def on_file(viewer, controller, picture, paint, tmp_path):
    """A controller with strokes on an image from a file."""
    (tmp_path / "study").mkdir()
    tifffile.imwrite(tmp_path / "study" / "cells.tif", picture)
    [layer] = viewer.open(tmp_path / "study" / "cells.tif", plugin="napari")
    layer.scale, layer.units = (0.5, 0.5), ("um", "um")
    paint(controller)
    controller.painting.restyle(1, name="=1+1", colour="#123456")
    return controller


def opened(controller, path):
    controller.projects.open(path)
    controller.wait()
    return controller


def test_a_project_survives_moving_its_folder(on_file, new_controller, segment, strokes, tmp_path):
    on_file.projects.save(tmp_path / "study" / "a.sieveproj")
    expected = segment(on_file).data
    moved = Path(shutil.move(tmp_path / "study", tmp_path / "é moved"))
    again = opened(new_controller(), moved / "a.sieveproj")
    np.testing.assert_array_equal(again.session.entry.strokes.data, strokes)
    np.testing.assert_array_equal(segment(again).data, expected)
    assert again.session.classes == on_file.session.classes
    assert again.session.entry.layer_image.image.spacing == (0.5, 0.5)
    assert again.trainer.trained.model.class_names_[1] == "=1+1"  # loaded, not trained again


def test_strokes_wait_for_an_image_that_has_no_file(
    painted, new_controller, picture, strokes, tmp_path
):
    painted.projects.save(tmp_path / "a.sieveproj")
    painted.wait()
    again = opened(new_controller(), tmp_path / "a.sieveproj")
    assert "Open or make 'cells'" in again.status
    again.projects.save(tmp_path / "b.sieveproj")
    again.session.viewer.add_image(picture, name="cells")
    again.wait()
    np.testing.assert_array_equal(again.session.entry.strokes.data, strokes)
    np.testing.assert_array_equal(load_project(tmp_path / "b.sieveproj").images[0].strokes, strokes)


def test_opening_a_project_overwrites_no_stroke(viewer, painted, strokes, tmp_path):
    painted.projects.save(tmp_path / "a.sieveproj")
    painted.wait()
    (layer := viewer.layers["cells strokes"]).paint((30, 10), 1)
    opened(painted, tmp_path / "a.sieveproj")
    np.testing.assert_array_equal(painted.session.entry.strokes.data, strokes)
    assert layer in viewer.layers
    assert layer.data[30, 10] == 1


def test_a_project_never_opens_a_script(controller, strokes, tmp_path):
    script = tmp_path / "image.py"
    script.write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    reference = Reference(name="image", shape=strokes.shape, path=str(script), reader="napari")
    project = Project([PaintedImage(Setup(image=reference), strokes)], {}, Settings())
    save_project(project, tmp_path / "a.sieveproj")
    assert opened(controller, tmp_path / "a.sieveproj").projects.waiting
    assert not (tmp_path / "ran").exists()


def test_strokes_are_offered_back_after_a_crash(
    viewer, on_file, new_controller, strokes, monkeypatch
):
    monkeypatch.setattr(autosave, "SECONDS", 0)
    on_file.wait()
    assert autosave.leftovers() == []  # its napari still runs
    orphan = on_file.projects.autosave.path.rename(autosave.folder() / "1-0-dead.sieveproj")
    again = new_controller()
    again.wait()
    again.projects.recover()
    again.wait()
    np.testing.assert_array_equal(again.session.entry.strokes.data, strokes)
    assert again.session.classes[1].name == "=1+1"
    assert not orphan.exists()
    assert load_project(again.projects.autosave.path).images


def test_recovery_leaves_out_an_image_that_had_been_removed(
    viewer, on_file, new_controller, picture, paint
):
    on_file.session.choose_image(viewer.add_image(picture, name="newer"))
    viewer.layers.remove("cells")
    paint(on_file).paint((30, 10), 1)
    on_file.pause()
    again = opened(new_controller(), on_file.projects.autosave.path)
    assert [image.setup.image.name for image in again.projects.waiting] == ["newer"]
    assert [image.setup.image.name for image in again.session.inactive_strokes.values()] == [
        "cells"
    ]


def test_saving_keeps_the_copy_of_strokes_that_were_set_aside(
    viewer, on_file, picture, paint, tmp_path
):
    on_file.session.choose_image(viewer.add_image(picture, name="newer"))
    viewer.layers.remove("cells")
    paint(on_file).paint((30, 10), 1)
    on_file.projects.save(tmp_path / "a.sieveproj")
    on_file.wait()
    kept = load_project(on_file.projects.autosave.path).images
    assert "cells" in [image.setup.image.name for image in kept]


def test_saved_work_leaves_no_autosave(viewer, on_file, tmp_path):
    on_file.projects.save(tmp_path / "a.sieveproj")
    on_file.wait()
    viewer.layers.clear()
    on_file.pause()
    assert list(autosave.folder().iterdir()) == []


def test_a_model_is_exported_and_applied_to_any_layer(
    on_file, new_controller, picture, strokes, segment, tmp_path
):
    on_file.results.export_model(tmp_path / "a.sieve")
    on_file.wait()
    assert load_model(tmp_path / "a.sieve").class_colours_[1] == "#123456"
    other = new_controller()
    other.projects.load_model(tmp_path / "a.sieve")
    other.wait()
    other.session.viewer.add_image(picture[:, ::-1])
    other.session.viewer.add_labels(strokes * 3)  # open, but not meant as strokes
    assert segment(other).data[30, [10, 70]].tolist() == [2, 1]
    assert other.status.startswith("a.sieve uses")


@pytest.mark.parametrize("action", ["open", "load_model"])
def test_a_bad_file_is_refused_and_changes_nothing(painted, tmp_path, action):
    (tmp_path / "bad").write_bytes(b"PK nonsense")
    trained = painted.trainer.trained
    getattr(painted.projects, action)(tmp_path / "bad")
    painted.wait()
    assert "bad" in painted.session.problem
    assert painted.trainer.trained is trained


def test_labkit_strokes_are_imported(viewer, controller, picture, tmp_path):
    interval = {"min": [0, 0], "max": [79, 63], "n": 2}
    labels = {"dark": [[5, 10], [6, 10]], "bright": [[70, 10]]}
    (tmp_path / "a.labeling").write_text(json.dumps({"interval": interval, "labels": labels}))
    viewer.add_image(picture)
    controller.painting.import_from(tmp_path / "a.labeling")
    controller.wait()
    assert controller.session.classes.names == {1: "dark", 2: "bright"}
    assert controller.session.entry.strokes.data[10, [5, 70]].tolist() == [1, 2]


def test_an_import_arms_the_brush_and_names_the_strokes_that_it_sets_aside(painted, tmp_path):
    interval = {"min": [0, 0], "max": [79, 63], "n": 2}
    labels = {"dark": [[5, 10]], "bright": [[70, 10]]}
    (tmp_path / "a.labeling").write_text(json.dumps({"interval": interval, "labels": labels}))
    session, old = painted.session, painted.session.entry.strokes
    painted.painting.import_from(tmp_path / "a.labeling")
    painted.wait()
    assert f"'{old.name}' is hidden" in session.note
    assert old.data.any()
    assert session.entry.strokes.mode == "paint"


def test_the_saved_table_is_never_that_of_older_labels(painted, segment, tmp_path):
    segment(painted)
    painted.results.measure()
    painted.wait()
    result = segment(painted)
    assert painted.results.measurements == []
    painted.results.measure()
    painted.wait()
    result.data[:] = 2
    painted.painting.restyle(2, name="all")
    painted.results.save_measurements(tmp_path / "a.csv")
    painted.wait()
    assert f"cells,0,2,all,{result.data.size}," in (tmp_path / "a.csv").read_text("utf-8")


def test_measurements_and_labels_are_saved_in_physical_units(on_file, segment, tmp_path):
    result = segment(on_file)
    on_file.results.measure()
    on_file.wait()
    on_file.results.save_measurements(tmp_path / "a.csv")
    on_file.results.save_segmentation(tmp_path / "a.ome.tif")
    on_file.wait()
    pixels = (result.data == 1).sum()
    assert f"cells,0,1,'=1+1,{pixels},{pixels / 4:g},µm²" in (tmp_path / "a.csv").read_text("utf-8")
    assert read_image(tmp_path / "a.ome.tif").spacing == (0.5, 0.5)


def test_dicom_opens_with_its_spacing_as_a_file_and_as_a_folder(viewer, tmp_path):
    from pydicom import examples

    scan = examples.ct
    for number in range(3):
        scan.ImagePositionPatient, scan.SOPInstanceUID = [0, 0, 2 * number], f"1.2.{number + 1}"
        scan.save_as(tmp_path / f"{number}.dcm")
    [plane] = viewer.open(tmp_path / "0.dcm", plugin="napari-pixelsieve")
    [stack] = viewer.open(tmp_path, plugin="napari-pixelsieve")
    assert plane.data.min() < -800  # Hounsfield units
    image = layer_image_of(stack).image
    assert (image.axes, image.units) == ("ZYX", "mm")
    assert image.spacing == pytest.approx((2, 0.661468, 0.661468))


def test_a_wide_ome_zarr_opens_as_a_pyramid(viewer, tmp_path):
    write_image(tmp_path / "a.zarr", Image(np.ones((2, 64, 5000), "u1"), "TYX", (2, 2), "nm"))
    [layer] = viewer.open(tmp_path / "a.zarr", plugin="napari-pixelsieve")
    image = layer_image_of(layer).image
    assert [level.shape for level in layer.data][:2] == [(2, 64, 5000), (2, 32, 2500)]
    assert (image.axes, image.spacing, image.units) == ("TYX", (2, 2), "nm")
