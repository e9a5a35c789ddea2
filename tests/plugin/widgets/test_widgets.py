"""The widgets in a real viewer."""

import re

import numpy as np
import pytest
from qtpy.QtCore import QPoint, Qt
from qtpy.QtWidgets import (
    QAbstractButton,
    QApplication,
    QComboBox,
    QLabel,
    QLineEdit,
    QPushButton,
    QSlider,
    QWidget,
)

from napari_pixelsieve import PLUGIN
from napari_pixelsieve.contributions import demo
from napari_pixelsieve.widgets import dialogs
from napari_pixelsieve.widgets.plot import render
from napari_pixelsieve.widgets.segment.explanation import PLOTS
from pixelsieve import Image, InputError, write_image
from pixelsieve.batch import read_review
from pixelsieve.project.file import load_project
from pixelsieve.recipes import METHODS
from pixelsieve.sample_data import SAMPLES


@pytest.fixture
def viewer(make_napari_viewer):
    return make_napari_viewer()


def dock(viewer, name="Segment"):
    return viewer.window.add_plugin_dock_widget(PLUGIN, name)[1]


def click(widget, name):
    widget.findChild(QAbstractButton, name).click()
    widget.controller.wait()


def test_gabor_layers_and_both_selections_on_the_sample(viewer, qtbot):
    viewer.open_sample(PLUGIN, "phantom")
    gabor, widget = dock(viewer, "Gabor features"), dock(viewer)
    gabor.bank.value = 8
    gabor.run.native.click()
    qtbot.waitUntil(lambda: "phantom Gabor bank" in viewer.layers, timeout=60_000)
    assert viewer.layers["phantom Gabor bank"].data.shape == (8, 512, 512)
    widget.findChild(QWidget, "live_preview").setChecked(False)
    widget.options.extras.item(0).setCheckState(Qt.CheckState.Checked)
    for method in ("wrapper", "prism"):
        widget.running.method.setCurrentText(METHODS[method].title)
        click(widget, "segment")
        model = widget.controller.trainer.trained.model
        assert (model.selection, len(model.features)) == (method, 1 + 8)
        assert viewer.layers[-2].data[[10, 440, 385, 330], [10, 256, 375, 230]].tolist() == [
            1,
            2,
            3,
            4,
        ]
    qtbot.waitUntil(lambda: "fibres" in widget.why.rules.toPlainText())
    assert widget.why.features.rowCount() == len(model.selected_features_)
    widget.why.features.cellClicked.emit(1, 0)
    widget.controller.wait()
    assert model.selected_features_[1] in viewer.layers
    assert "'fibres' relies most on the" in widget.why.scales.text()
    for function in PLOTS.values():
        picture = render(function, (model,), 300, 2, ("#000000", "#ffffff", "#ff0000"))
        assert picture.shape[1] == 600


def test_one_click_leaves_only_the_gabor_layers(viewer, picture, qtbot):
    viewer.add_image(picture, name="cells")
    gabor, widget = dock(viewer, "Gabor features"), dock(viewer)
    click(widget, "only_gabor")
    assert "no Gabor layer" in widget.controller.session.problem
    gabor.run.native.click()
    qtbot.waitUntil(lambda: "cells Gabor bank" in viewer.layers, timeout=60_000)
    click(widget, "only_gabor")
    settings = widget.controller.session.settings
    assert (settings.families, list(settings.recipes)) == ((), ["cells Gabor bank"])


def test_the_first_view_is_small_and_every_control_has_a_tooltip(viewer, picture):
    viewer.add_image(picture)
    widget = dock(viewer)
    click(widget, "start_painting")
    kinds = (QPushButton, QComboBox, QLineEdit)
    controls = [control for kind in kinds for control in widget.findChildren(kind)]
    assert widget.findChild(QPushButton).objectName() == "start_painting"
    assert all(control.toolTip() or control.parent().toolTip() for control in controls)
    assert widget.widget().sizeHint().height() < 600
    assert viewer.layers.selection.active.mode == "paint"


def test_no_button_moves_while_the_user_works(viewer, picture, paint):
    widget = dock(viewer)
    widget.widget().resize(340, 900)

    def places():
        widget._tick()
        widget.widget().layout().activate()
        names = ("add_class", "segment", "where_to_paint", "images", "files")
        buttons = [widget.findChild(QAbstractButton, name) for name in names]
        return [button.mapTo(widget.widget(), QPoint()).y() for button in buttons]

    viewer.window.show()
    before = places()
    viewer.add_image(picture)
    paint(widget.controller)
    for _ in range(6):
        click(widget, "add_class")
    widget.controller.session.messages.fail(InputError("A long problem. " * 30))
    QApplication.processEvents()
    assert places() == before


def test_sliders_list_and_save_through_the_controls(viewer, picture, paint, tmp_path, monkeypatch):
    write_image(tmp_path / "a.tif", Image(picture, "YX"))
    answers = [tmp_path / "p.sieveproj"]
    monkeypatch.setattr(dialogs, "files_to_open", lambda *_: [tmp_path / "a.tif"])
    monkeypatch.setattr(dialogs, "file_to_save", lambda *_: answers.pop())
    widget = dock(viewer)
    for name in ("images", "adjust", "add_images"):
        click(widget, name)
    paint(widget.controller)
    click(widget, "save_project")
    widget._tick()
    assert [widget.images.table.item(0, n).text() for n in (0, 1)] == ["a.tif", "2 / 2"]
    widget.findChild(QSlider, "bias_2").setValue(-15)
    click(widget, "save_project")  # which does not ask again
    assert load_project(tmp_path / "p.sieveproj").adjustments.class_bias == {2: -1.5}


def test_a_long_message_is_shown_whole(viewer, qtbot):
    widget = dock(viewer)
    viewer.window.show()
    widget.controller.session.messages.fail(InputError("A long problem. " * 30))
    label = widget.findChild(QLabel, "problem")
    qtbot.waitUntil(lambda: label.height() >= label.heightForWidth(label.width()) > 100)
    qtbot.waitUntil(lambda: label.visibleRegion().boundingRect() == label.rect())


@pytest.mark.filterwarnings("ignore:.*setActiveWindow:DeprecationWarning")  # by PySide6
def test_the_keys_work_wherever_the_focus_is_and_the_table_follows_the_brush(
    viewer, picture, qtbot
):
    viewer.add_image(picture)
    widget = dock(viewer)
    viewer.window.show()
    click(widget, "start_painting")
    table = widget.painting.classes
    strokes = widget.controller.session.entry.strokes
    QApplication.setActiveWindow(widget.window())
    for key, class_id in [(Qt.Key.Key_N, 2), (Qt.Key.Key_Up, 1)]:
        table.setFocus()
        qtbot.keyClick(table, key)
        widget._tick()
        assert (strokes.selected_label, table.selectedIndexes()[0].row()) == (
            class_id,
            class_id - 1,
        )
    strokes.selected_label = 7
    widget._tick()
    assert table.selectedIndexes() == []


def test_export_mend_and_tick_in_one_dock(viewer, picture, paint, qtbot, tmp_path, monkeypatch):
    for name in "ab":
        write_image(tmp_path / "in" / f"{name}.tif", Image(picture, "YX"))
    answers = [[tmp_path / "out"], [tmp_path / "in"]]
    monkeypatch.setattr(dialogs, "folder_to_open", lambda *_: answers.pop())
    widget = dock(viewer)
    viewer.window.show()
    controller = widget.controller
    gallery = widget.exporting.gallery
    controller.session.configure(method="cfs")
    for name in ("export", "add_image_folder"):
        click(widget, name)
    paint(controller)
    click(widget, "export_project")
    qtbot.waitUntil(lambda: len(gallery.thumbnails.entries) == 2)
    names = [entry.name for entry in gallery.thumbnails.entries]
    gallery.view.clicked.emit(gallery.thumbnails.index(names.index("b.tif")))
    controller.wait()
    widget._tick()
    click(widget, "mend_correct")
    layer = viewer.layers.selection.active
    assert layer.name == "b.tif segmentation"
    layer.paint_polygon([(0, 0), (0, 19), (63, 19), (63, 0)], 2)
    widget.findChild(QAbstractButton, "export_project").click()  # which does not ask again
    qtbot.waitUntil(lambda: any(entry.before for entry in gallery.thumbnails.entries))
    first = gallery.thumbnails.index(0)
    before, after = map(float, re.match(r"b.tif\nclass 1 (.*)% → (.*)%", first.data()).groups())
    assert before - after == pytest.approx(25, abs=0.1)
    layer.visible = False
    gallery.view.clicked.emit(first)
    controller.wait()
    widget._tick()
    gallery.checked.click()
    assert [x.name for x in read_review(tmp_path / "out").entries if x.checked] == ["b.tif"]
    assert layer.visible
    controller.attempt(controller.keys["PageDown"])
    qtbot.waitUntil(lambda: controller.session.entry.name == "a.tif")
    qtbot.waitUntil(lambda: gallery.checked.isEnabled() and not gallery.checked.isChecked())
    assert controller.results.shown.name == "a.tif segmentation"


def test_problems_and_names_show_as_plain_text(viewer, picture, qtbot):
    viewer.add_image(picture)
    widget = dock(viewer)
    viewer.add_labels(np.eye(9, dtype=int), name="<b>x")
    click(widget, "segment")
    problem = widget.findChild(QLabel, "problem")
    qtbot.waitUntil(lambda: "'<b>x' has the shape (9, 9)" in problem.text())
    assert problem.textFormat() == Qt.TextFormat.PlainText


def test_closing_the_dock_while_work_runs_loses_nothing(viewer, picture, paint, strokes):
    viewer.add_image(picture)
    controller = (widget := dock(viewer)).controller
    layer = paint(controller)
    controller.painting.restyle(1, name="dark")
    layer.paint((30, 10), 1)
    controller.results.segment()
    while not controller.job:
        controller.tick()
    viewer.window.remove_dock_widget(widget)
    assert controller.job is None
    saved = load_project(controller.projects.autosave.path)
    np.testing.assert_array_equal(saved.images[0].strokes, layer.data)
    assert dock(viewer).painting.classes.item(0, 1).text() == "dark"


def test_a_dropped_model_loads_into_the_widget(viewer, picture, strokes, tmp_path):
    from pixelsieve import Segmenter

    Segmenter("basic", "cfs").fit(picture, strokes).save(tmp_path / "a.sieve")
    viewer.add_image(picture)
    viewer.open(tmp_path / "a.sieve", plugin=PLUGIN)
    dock(viewer).controller.wait()
    assert viewer.layers["preview"].data[30, [10, 70]].tolist() == [1, 2]


@pytest.mark.parametrize("key", SAMPLES)
def test_the_demo_opens_a_sample_ready_to_paint(viewer, key, monkeypatch):
    monkeypatch.setattr("napari.Viewer", lambda: viewer)
    monkeypatch.setattr("napari.run", lambda: None)
    demo.open_demo(key)
    assert dock(viewer).controller.session.classes.names == SAMPLES[key]().class_names
    assert viewer.layers.selection.active is viewer.layers[f"{key} strokes"]


def test_a_raw_volume_is_added_with_the_shape_that_is_typed(viewer, tmp_path, monkeypatch):
    (volume := np.arange(5 * 40 * 50, dtype="<u2").reshape(5, 40, 50)).tofile(tmp_path / "a.raw")
    monkeypatch.setattr(dialogs, "files_to_open", lambda *_: [tmp_path / "a.raw"])
    monkeypatch.setattr("qtpy.QtWidgets.QInputDialog.getText", lambda *_: ("5 x 40 x 50-uint16", 1))
    click(widget := dock(viewer), "add_images")
    np.testing.assert_array_equal(widget.controller.session.entry.image.data, volume)


def test_no_title_in_the_batch_form_is_cut_off(viewer, qtbot):
    form = dock(viewer, "Batch").form
    viewer.window.show()
    for name in ("writing", "structure_and_sizes", "reading"):
        form.findChild(QAbstractButton, name).click()
    titles = [label for label in form.findChildren(QLabel) if label.isVisible()]
    assert "Channel marker" in [title.text() for title in titles]
    qtbot.waitUntil(lambda: all(title.width() >= title.sizeHint().width() for title in titles))


@pytest.mark.parametrize(
    ("typed", "saved"), [("", None), ("a", "a.pdf"), ("a.SVG", "a.SVG"), ("taken", None)]
)
def test_a_saved_file_gets_the_chosen_ending_and_replaces_nothing_unasked(
    typed, saved, tmp_path, monkeypatch
):
    (tmp_path / "taken.pdf").touch()
    answer = typed and str(tmp_path / typed), "PDF (*.pdf)"
    monkeypatch.setattr("qtpy.QtWidgets.QFileDialog.getSaveFileName", lambda *_: answer)
    monkeypatch.setattr(dialogs, "confirmed", lambda *_: False)
    assert dialogs.file_to_save(None, "SVG (*.svg);;PDF (*.pdf)") == (saved and tmp_path / saved)


def test_the_options_reach_the_settings(viewer, picture):
    viewer.add_image(picture, name="cells")
    widget = dock(viewer)
    options = widget.options
    session = widget.controller.session
    click(widget, "start_painting")
    second = viewer.add_image(-picture, name="second")
    options.refresh()
    options.channels.item(0).setCheckState(Qt.CheckState.Checked)
    options.families.item(0).setCheckState(Qt.CheckState.Unchecked)
    options.matching.setCurrentText("Take the values as they are")
    click(widget, "position")
    assert second in session.entry.layers.channels
    assert (session.settings.position, session.settings.match_intensity) == (True, False)
    assert "Edges" in session.settings.families
    assert "Brightness" not in session.settings.families
