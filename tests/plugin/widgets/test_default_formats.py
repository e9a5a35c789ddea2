"""If the user chooses no format, SimpleITK finds each result on its source."""

import numpy as np
import SimpleITK as sitk
from batch_files import scene, trained
from hypothesis import HealthCheck, given, settings
from napari.components import ViewerModel
from placed_volumes import ENDINGS, geometries, itk_image, on_source
from qtpy.QtWidgets import QAbstractButton, QFileDialog

from napari_pixelsieve.widgets import dialogs
from napari_pixelsieve.widgets.segment.widget import SegmentWidget
from napari_pixelsieve.widgets.structure import StructureWidget
from pixelsieve.batch import Batch

PIXELS, TRUTH = scene((3, 64, 80))

any_volume = given(geometry=geometries(), ending=ENDINGS)


def source_in(folder, geometry, ending):
    sitk.WriteImage(itk_image(PIXELS, geometry), str(folder / f"a{ending}"))
    return folder / f"a{ending}"


def only(folder, pattern):
    (path,) = folder.glob(pattern)
    return path


@settings(max_examples=8)
@any_volume
def test_a_batch_in_python(tmp_path_factory, geometry, ending):
    folder = tmp_path_factory.mktemp("python")
    source = source_in(folder, geometry, ending)
    Batch(trained(), source, folder / "out").run()
    assert np.mean(on_source(only(folder, "out/a_labels.*"), source) == TRUTH) > 0.95


@settings(max_examples=4, suppress_health_check=[HealthCheck.function_scoped_fixture])
@any_volume
def test_the_buttons_that_write_images(qtbot, monkeypatch, tmp_path_factory, geometry, ending):
    folder = tmp_path_factory.mktemp("widget")
    source = source_in(folder, geometry, ending)
    trained().save(folder / "m.sieve")
    viewer = ViewerModel()
    qtbot.addWidget(segmenting := SegmentWidget(viewer))
    qtbot.addWidget(structure := StructureWidget(viewer))
    controller = segmenting.controller

    def click(widget, name):
        """Click a button, and answer its dialog with a name that has no ending."""
        monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(folder / name), ""))
        monkeypatch.setattr(dialogs, "folder_to_open", lambda *_: [folder / name])
        widget._refresh()
        widget.findChild(QAbstractButton, name).click()
        controller.wait()
        assert controller.session.problem == ""

    try:
        controller.images.add([source])
        controller.wait()
        controller.projects.load_model(folder / "m.sieve")
        controller.wait()
        controller.results.segment()
        controller.wait()
        for name in ("save_segmentation", "save_masks", "export_project"):
            click(segmenting, name)
        for name in ("measure_structure", "save_thickness"):
            click(structure, name)
    finally:
        controller.pause()

    for pattern in ("save_segmentation.*", "export_project/a_labels.*"):
        assert np.mean(on_source(only(folder, pattern), source) == TRUTH) > 0.95
    for pattern in ("save_masks_1_*", "save_thickness.*"):
        assert np.mean((on_source(only(folder, pattern), source) > 0) == (TRUTH == 1)) > 0.95
