"""Segmentations and masks that outlast the viewer: in projects, and as files of their own."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
from batch_files import run, save, scene, trained

from napari_pixelsieve import PLUGIN
from napari_pixelsieve.controller import Controller
from napari_pixelsieve.state import image_entry
from napari_pixelsieve.widgets.batch.widget import BatchWidget
from pixelsieve import Image, write_image

PIXELS = scene()[0]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def corrected(viewer, controller, picture, paint, segment):
    """A controller whose image has a painted mask, and a segmentation that was painted in."""
    viewer.open(save("cells.tif", picture), plugin="napari")
    paint(controller)
    mask = viewer.add_labels((np.indices(picture.shape)[0] < 56).astype("u1"), name="roi")
    controller.session.set_up(mask=mask)
    segment(controller).data_setitem(tuple(np.indices((5, 6)).reshape(2, -1)), 2)
    return controller


@pytest.mark.parametrize("way", ["project", "autosave"])
def test_corrections_and_a_painted_mask_are_kept(corrected, new_controller, segment, measured, way):
    corrected.projects.keep()
    expected = measured(corrected)
    if way == "project":
        corrected.projects.save(path := Path("a.sieveproj"))
        corrected.wait()
        assert corrected.session.note == "Saved a.sieveproj."
    else:
        path = corrected.projects.autosave.path
    again = new_controller()
    for _ in range(2):  # the second time, the layers are there already
        again.projects.open(path)
        again.wait()
    assert (again.session.problem, measured(again), expected[1][2]) == ("", expected, 2)
    names = [layer.name for layer in again.session.viewer.layers]
    assert names == ["cells", "roi", "cells segmentation", "cells strokes"]
    assert segment(again).data[[50, 60, 2], [70, 70, 2]].tolist() == [2, 0, 2]


def test_saving_names_what_a_project_cannot_hold(corrected, viewer, picture, monkeypatch):
    corrected.session.set_up(extras=[viewer.add_image(-picture, name="my filter")])
    monkeypatch.setattr(image_entry, "STORED_PIXELS", 100)
    corrected.projects.save(Path("a.sieveproj"))
    corrected.wait()
    assert "lacks 'cells segmentation', 'my filter', 'roi'" in corrected.session.note


def test_a_correction_takes_the_old_measurements_away(corrected, viewer, measured):
    layer = viewer.layers["cells segmentation"]
    for change in (lambda: layer.data_setitem((np.r_[30], np.r_[5]), 2), layer.undo):
        assert measured(corrected)
        change()
        assert corrected.results.table is None


@pytest.mark.parametrize("name", ["fixed.ome.tif", "fixed.png", "fixed.zarr"])
def test_saved_labels_are_opened_and_measured_again(
    corrected, new_controller, picture, measured, name
):
    corrected.painting.restyle(2, colour="#123456")
    corrected.saving.save_segmentation(Path(name))
    expected, again = measured(corrected), new_controller()
    again.session.viewer.add_image(picture)
    again.results.open_segmentation(Path(name))
    again.wait()
    assert measured(again) == expected
    colour = again.session.viewer.layers[-1].get_color(2)
    assert (255 * colour[:3]).round().tolist() == [0x12, 0x34, 0x56]


@pytest.mark.parametrize("kind", ["tiff", "ome-zarr"])
def test_a_dropped_result_lies_on_its_image(viewer, monkeypatch, kind):
    monkeypatch.setattr("napari.current_viewer", lambda: viewer)
    data = np.stack(
        [np.stack([PIXELS] * 2), np.stack([PIXELS[:, ::-1]] * 2), 0 * np.stack([PIXELS] * 2)]
    )
    metadata = {"axes": "ZCYX", "spacing": 2.0, "unit": "um"}
    tifffile.imwrite("s1.tif", data, imagej=True, resolution=(4, 4), metadata=metadata)
    trained().save("m.sieve")
    run("predict", "m.sieve", "s1.tif", "-o", "out", "--format", kind)
    [path] = Path("out").glob("s1_labels*")
    [alone] = viewer.open(path, plugin=PLUGIN)
    assert (alone.scale.tolist(), alone.get_value((2, 8, 2), world=True)) == ([2, 0.25, 0.25], 2)
    viewer.layers.clear()
    viewer.open("s1.tif", plugin="napari")
    viewer.add_image(data, name="s10", scale=(9,) * 4)
    [labels] = viewer.open(path, plugin=PLUGIN)
    for z in (0, 1):
        viewer.dims.point = z, 1, 0, 0
        assert labels.get_value((z, 1, 30, 8), world=True) == 1 + z


def test_a_result_in_which_zero_is_a_class_has_that_class(viewer, controller, measured):
    labels = np.array([[0, 0, 1], [255, 1, 1]], np.uint8)
    write_image("x.png", Image(labels, "YX"), {0: "#ff0000", 1: "#00ff00"})
    viewer.add_image(np.zeros((2, 3)))
    controller.results.open_segmentation(Path("x.png"))
    controller.wait()
    assert measured(controller) == [(0, 2, 1), (1, 3, 1)]


def test_a_result_of_0_and_255_has_both_classes(viewer, controller, measured, segment, picture):
    viewer.add_image(picture)
    controller.session.choose_strokes(viewer.add_labels((np.indices(picture.shape)[1] >= 40) * 255))
    controller.session.configure(zero_is_class=True)
    segment(controller)
    expected = measured(controller)
    controller.saving.save_segmentation(Path("x.ome.tif"))
    controller.wait()
    controller.results.open_segmentation(Path("x.ome.tif"))
    controller.wait()
    assert measured(controller) == expected
    assert [row[0] for row in expected] == [0, 255]
    assert viewer.layers["x.ome.tif"].get_color(255)[3] > 0


def test_a_double_click_in_the_batch_shows_a_result_on_its_image(viewer, qtbot):
    qtbot.addWidget(widget := BatchWidget(viewer))
    trained().save("m.sieve")
    widget.form.add_inputs(
        [save(f"{n}.tif", PIXELS[:, :: 2 * n - 1], "YX", (2, 2), "nm") for n in (0, 1)]
    )
    widget.form.model.setText("m.sieve")
    widget.form.output.setText("out")
    widget.run_button.click()
    qtbot.waitUntil(lambda: not widget.runner.is_busy, timeout=120_000)
    for row in (0, 1, 0):
        widget.monitor.files.doubleClicked.emit(widget.monitor.files.model().index(row, 0))
        Controller.of(viewer).wait()
        _, labels = viewer.layers
        assert labels.get_value((60, 140), world=True) == 1 + row
    (controller := Controller.of(viewer)).painting.start()
    assert (controller.session.entry.name, viewer.layers[-1].name) == ("0.tif", "0.tif strokes")
    controller.pause()
