"""Plates, and labels in another voxel order, in the widgets."""

import numpy as np
import pytest
import SimpleITK as sitk
from batch_files import save, scene
from numpy.testing import assert_array_equal
from placed_volumes import itk_image
from qtpy.QtWidgets import QAbstractButton, QFileDialog, QInputDialog

from napari_pixelsieve import PLUGIN
from napari_pixelsieve.layers.adapter import could_label
from napari_pixelsieve.widgets import dialogs
from napari_pixelsieve.widgets.batch.widget import BatchWidget
from napari_pixelsieve.widgets.segment.widget import SegmentWidget
from pixelsieve.batch import command_line

PIXELS, TRUTH = scene((3, 64, 80))
TRUTH[:, :9] = 0
GEOMETRY = ((0.5, 0.5, 2), (10, -20, 30), np.eye(3).ravel().tolist())


@pytest.fixture
def plate(tmp_path):
    for site, channel in np.ndindex(2, 3):
        save(tmp_path / f"plate/A01_s{site}_w{channel}.tif", PIXELS[channel])
    return tmp_path / "plate"


def test_a_plate_joins_a_project_and_opens_again(
    make_napari_viewer, monkeypatch, plate, paint, opened, tmp_path
):
    widget = make_napari_viewer().window.add_plugin_dock_widget(PLUGIN, "Segment")[1]
    controller = widget.controller
    controller.session.configure(method="cfs")
    monkeypatch.setattr(dialogs, "folder_to_open", lambda *_: [plate])
    monkeypatch.setattr(QInputDialog, "getText", lambda *_, text: (text, True))
    widget.findChild(QAbstractButton, "add_plate").click()
    controller.wait()
    paint(controller)
    controller.projects.save(tmp_path / "a.sieveproj")
    controller.wait()
    for session in (controller.session, opened(tmp_path / "a.sieveproj").session):
        assert len(session.entries) == 2
        assert_array_equal(session.entry.inputs.image.data[...], PIXELS)
        assert session.entry.has_strokes


@pytest.mark.parametrize(
    ("source", "ending"), [("a.nii", ".nii.gz"), ("a.mha", ".nrrd"), ("a.tif", ".ome.tif")]
)
def test_a_name_without_an_ending_gets_one_that_lies_on_the_image(
    qtbot, viewer, monkeypatch, paint, segment, tmp_path, source, ending
):
    sitk.WriteImage(itk_image(PIXELS, GEOMETRY), str(tmp_path / source))
    qtbot.addWidget(widget := SegmentWidget(viewer))
    controller = widget.controller
    controller.session.configure(method="cfs")
    controller.images.add([tmp_path / source])
    controller.wait()
    paint(controller, [1])
    segment(controller)
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "saved"), ""))
    widget.findChild(QAbstractButton, "save_segmentation").click()
    controller.wait()
    widget._pause()
    assert [path.name for path in tmp_path.glob("saved*")] == [f"saved{ending}"]


def test_the_batch_form_joins_channels(qtbot, viewer, plate):
    qtbot.addWidget(widget := BatchWidget(viewer))
    widget.form.channels_by.setText("_w")
    assert "--channels-by _w" in command_line("m.sieve", [plate], "out", widget.form.options)


@pytest.mark.parametrize("name", ["drawn.seg.nrrd", "drawn_labels.nii.gz", "organ.nii"])
def test_dropped_labels_in_another_voxel_order_are_used_in_their_place(
    make_napari_viewer, new_controller, tmp_path, name
):
    viewer = make_napari_viewer()
    controller = new_controller(viewer)
    sitk.WriteImage(itk_image(PIXELS, GEOMETRY), tmp_path / "ct.nii")
    sitk.WriteImage(sitk.DICOMOrient(itk_image(TRUTH, GEOMETRY), "RAS"), tmp_path / name)
    (image,) = viewer.open(tmp_path / "ct.nii", plugin=PLUGIN)
    controller.wait()
    (labels,) = viewer.open(tmp_path / name, plugin=PLUGIN)
    is_laid_on_the_image = name != "organ.nii"
    if not is_laid_on_the_image:  # as napari's Convert to Labels does
        viewer.layers.remove(labels)
        labels = viewer.add_labels(labels.data, metadata=labels.metadata)
    assert np.array_equal(labels.data, TRUTH) == could_label(labels, image) == is_laid_on_the_image
    controller.wait()
    controller.session.set_up(mask=labels, extras=[labels])
    entry = controller.session.entry
    assert (entry.image, entry.result) == (image, None)
    assert_array_equal(np.asarray(entry.inputs.mask.data) > 0, TRUTH > 0)
    assert_array_equal(entry.inputs.extras[labels.name].data, TRUTH)
