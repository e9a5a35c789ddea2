"""Projects, autosave, models, imported strokes, measurements and the DICOM reader."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile

from napari_pixelsieve.actions import autosave
from napari_pixelsieve.layers.adapter import layer_image_of
from napari_pixelsieve.storage import folders, remembered
from pixelsieve import Image, load_model, read_image, write_image
from pixelsieve.project.file import load_project, save_project
from pixelsieve.project.records import LayerReference, Project, Settings, Setup, StoredImage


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


def test_a_project_survives_moving_its_folder(on_file, opened, segment, strokes, tmp_path):
    on_file.projects.save(tmp_path / "study" / "a.sieveproj")
    expected = segment(on_file).data
    moved = Path(shutil.move(tmp_path / "study", tmp_path / "é moved"))
    again = opened(moved / "a.sieveproj")
    np.testing.assert_array_equal(again.session.entry.strokes.data, strokes)
    np.testing.assert_array_equal(segment(again).data, expected)
    assert again.session.classes == on_file.session.classes
    assert again.session.entry.layer_image.image.spacing == (0.5, 0.5)
    assert again.trainer.trained.model.class_names_[1] == "=1+1"  # loaded, not trained again


def test_strokes_wait_for_an_image_that_has_no_file(painted, opened, picture, strokes, tmp_path):
    painted.projects.save(tmp_path / "a.sieveproj")
    painted.wait()
    again = opened(tmp_path / "a.sieveproj")
    assert "cannot find 'cells'" in again.status
    again.projects.save(tmp_path / "b.sieveproj")
    again.session.viewer.add_image(picture, name="cells")
    again.wait()
    np.testing.assert_array_equal(again.session.entry.strokes.data, strokes)
    np.testing.assert_array_equal(load_project(tmp_path / "b.sieveproj").images[0].strokes, strokes)


@pytest.mark.parametrize("way", ["open", "new"])
def test_work_that_is_left_for_another_project_is_offered_back(
    viewer, painted, opened, strokes, tmp_path, way
):
    painted.projects.save(tmp_path / "a.sieveproj")
    painted.wait()
    viewer.layers["cells strokes"].paint((30, 10), 1)
    if way == "open":
        opened(tmp_path / "a.sieveproj", painted)
        np.testing.assert_array_equal(painted.session.entry.strokes.data, strokes)
    else:
        painted.projects.new()
        painted.wait()
        assert ([x.name for x in viewer.layers], painted.session.classes) == (["cells"], {})
    assert [leftover.names for leftover in painted.projects.leftovers] == [("cells",)]
    painted.projects.recover()
    painted.wait()
    assert (painted.session.entry.strokes.data[30, 10], painted.projects.leftovers) == (1, [])


def test_a_project_never_opens_a_script(opened, strokes, tmp_path):
    script = tmp_path / "image.py"
    script.write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    reference = LayerReference(name="image", shape=strokes.shape, path=str(script), reader="napari")
    project = Project([StoredImage(Setup(image=reference), strokes)], {}, Settings())
    save_project(project, tmp_path / "a.sieveproj")
    assert opened(tmp_path / "a.sieveproj").session.missing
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
    assert again.projects.leftovers[0].names == ("cells",)
    again.projects.recover()
    again.wait()
    np.testing.assert_array_equal(again.session.entry.strokes.data, strokes)
    assert again.session.classes[1].name == "=1+1"
    assert not orphan.exists()
    assert load_project(again.projects.autosave.path).images


def test_a_painted_image_whose_layers_are_deleted_stays_in_the_project_and_in_training(
    viewer, on_file, opened, picture, paint, strokes, tmp_path
):
    viewer.layers.clear()
    on_file.wait()
    tifffile.imwrite(tmp_path / "newer.tif", picture + 0.1)
    viewer.open(tmp_path / "newer.tif", plugin="napari")[0].scale = 0.5, 0.5
    paint(on_file)
    assert on_file.trainer.trained.model.explanation_.n_images == 2
    on_file.projects.save(tmp_path / "a.sieveproj")
    on_file.wait()
    again = opened(tmp_path / "a.sieveproj")
    assert again.trainer.request.counts == {1: 4, 2: 4}
    np.testing.assert_array_equal(again.session.entries[0].work.strokes, strokes)


def test_a_sample_and_an_extra_layer_from_a_file_are_opened_again(
    viewer, controller, opened, tmp_path
):
    image, strokes = viewer.open_sample("napari-pixelsieve", "textures")
    tifffile.imwrite(tmp_path / "hint.tif", image.data.T)
    session, entry = controller.session, controller.session.entry
    controller.preview.switch(False)
    viewer.open(tmp_path / "hint.tif", plugin="napari")
    session.choose(entry)
    controller.options.offer(["hint"])
    controller.projects.save(tmp_path / "a.sieveproj")
    controller.wait()
    again = opened(tmp_path / "a.sieveproj").session.entry
    np.testing.assert_array_equal(again.strokes.data, strokes.data)
    np.testing.assert_array_equal(again.inputs.extras["hint"].data, image.data.T)


def test_strokes_come_back_on_another_kind_of_layer_of_their_file(
    viewer, controller, opened, picture, paint, strokes, tmp_path
):
    write_image(path := tmp_path / "a.tif", Image(np.array([[picture] * 2] * 3), "TCYX"))
    viewer.open(path, plugin="napari")
    assert paint(controller, [2, 0]).data.shape == (3, 1, 64, 80)
    controller.projects.save(tmp_path / "a.sieveproj")
    controller.wait()
    again = opened(tmp_path / "a.sieveproj")
    np.testing.assert_array_equal(again.session.entry.strokes.data[2], strokes)
    again.session.viewer.open(path, plugin="napari")
    again.wait()
    [entry] = again.session.entries
    np.testing.assert_array_equal(entry.strokes.data[2, 0], strokes)


def test_a_version_1_project_opens_whole(viewer, controller, opened, measured, tmp_path):
    shutil.copy(Path(__file__).parents[2] / "project" / "version-1.sieveproj", tmp_path)
    tifffile.imwrite(tmp_path / "cells.tif", np.zeros((2, 150, 300), "u1"))
    entry = opened(tmp_path / "version-1.sieveproj", controller).session.entry
    image = entry.inputs.image
    assert (image.axes, image.spacing, image.units) == ("TYX", (0.5, 0.5), "µm")
    assert np.argwhere(entry.strokes.data == 300).tolist() == [[1, 149, 298], [1, 149, 299]]
    assert (entry.layers.mask.name, entry.layers.mask.data.sum()) == ("roi", 200)
    assert measured(controller)[-1] == (300, 200, 1)


def test_a_version_2_project_opens_whole(opened, measured, tmp_path):
    shutil.copy(Path(__file__).parents[2] / "project" / "version-2.sieveproj", tmp_path)
    y, x = np.ogrid[:60, :160]
    discs = np.any([np.hypot(y - 30, x - at) < 12 for at in (20, 60, 100, 140)], axis=0)
    tifffile.imwrite(tmp_path / "a.tif", (50 + 100 * discs + (7 * y + 3 * x) % 11).astype("u1"))
    controller = opened(tmp_path / "version-2.sieveproj")
    entry = controller.session.entry
    assert (controller.trainer.is_current(entry), entry.image.contrast_limits) == (True, [20, 200])
    assert measured(controller) == [(1, 7544, None), (2, 1416, 3)]  # a correction erased one disc
    controller.objects.find()
    controller.wait()
    assert sorted(controller.objects.found.table["kind"]) == ["half", "half", "whole", "whole"]


def test_saved_work_leaves_no_autosave(viewer, on_file, tmp_path):
    on_file.projects.save(tmp_path / "a.sieveproj")
    on_file.wait()
    viewer.layers.clear()
    on_file.wait()
    on_file.pause()
    assert list(autosave.folder().iterdir()) == []
    assert remembered.recent_projects(autosave.home()) == [tmp_path / "a.sieveproj"]


def test_an_opened_project_leaves_no_autosave_until_it_changes(on_file, opened, tmp_path):
    on_file.projects.save(tmp_path / "a.sieveproj")
    on_file.wait()
    again = opened(tmp_path / "a.sieveproj")
    layer = again.session.entry.strokes
    for change, is_kept in [(lambda: layer.paint((30, 10), 1), True), (layer.undo, False)]:
        change()
        again.pause()
        assert again.projects.autosave.path.exists() == is_kept


def test_large_results_of_a_napari_that_has_died_are_deleted(tmp_path):
    own, orphan = (
        tmp_path / f"result-{folders.process_prefix()}a.zarr",
        tmp_path / "result-1-0-a.zarr",
    )
    own.mkdir(), orphan.mkdir()
    autosave.leftovers()
    assert (own.exists(), orphan.exists()) == (True, False)


def test_a_model_is_exported_and_applied_to_any_layer(
    on_file, new_controller, picture, strokes, segment, tmp_path
):
    on_file.saving.export_model(tmp_path / "a.sieve")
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
    controller.importing.from_file(tmp_path / "a.labeling")
    controller.wait()
    assert controller.session.classes.names == {1: "dark", 2: "bright"}
    assert controller.session.entry.strokes.data[10, [5, 70]].tolist() == [1, 2]


def test_an_import_arms_the_brush_and_names_the_strokes_that_it_sets_aside(painted, tmp_path):
    interval = {"min": [0, 0], "max": [79, 63], "n": 2}
    labels = {"dark": [[5, 10]], "bright": [[70, 10]]}
    (tmp_path / "a.labeling").write_text(json.dumps({"interval": interval, "labels": labels}))
    session, old = painted.session, painted.session.entry.strokes
    painted.importing.from_file(tmp_path / "a.labeling")
    painted.wait()
    assert f"'{old.name}' is hidden" in session.note
    assert old.data.any()
    assert session.entry.strokes.mode == "paint"


def test_the_saved_table_is_never_that_of_older_labels(painted, segment, tmp_path):
    segment(painted)
    painted.results.measure()
    painted.wait()
    result = segment(painted)
    assert painted.results.table is None
    painted.results.measure()
    painted.wait()
    result.data[:] = 2
    painted.painting.restyle(2, name="all")
    painted.saving.save_measurements(tmp_path / "a.csv")
    painted.wait()
    assert f"cells,0,2,all,{result.data.size}," in (tmp_path / "a.csv").read_text("utf-8")


def test_measurements_and_labels_are_saved_in_physical_units(on_file, segment, tmp_path):
    result = segment(on_file)
    on_file.results.measure()
    on_file.wait()
    on_file.saving.save_measurements(tmp_path / "a.csv")
    on_file.saving.save_segmentation(tmp_path / "a.ome.tif")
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
