import threading

import numpy as np
import pytest
from batch_files import (
    imported_by,
    labels_in,
    run,
    save,
    scene,
    shell_words,
    speckle,
    strokes_of,
    table_in,
    trained,
    visible,
)
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QApplication, QPushButton

from napari_pixelsieve import PLUGIN
from napari_pixelsieve.controller import Controller
from napari_pixelsieve.widgets.batch.widget import BatchWidget
from pixelsieve import Segmenter
from pixelsieve.batch import read_review
from pixelsieve.batch.results.folder import ResultFolder
from pixelsieve.measurement.tables import read_table


@pytest.fixture
def widget(qtbot, viewer, tmp_path):
    qtbot.addWidget(widget := BatchWidget(viewer))
    trained().save(tmp_path / "m.sieve")
    for number in range(3):
        save(tmp_path / f"my images/s{number}.tif", speckle((40, 50), number))
    assert not widget.run_button.isEnabled()
    widget.form.model.setText(str(tmp_path / "m.sieve"))
    widget.form.add_inputs([tmp_path / "my images"])
    widget.form.output.setText(str(tmp_path / "out"))
    settle(qtbot, widget)
    return widget


def settle(qtbot, widget):
    qtbot.waitUntil(lambda: not widget.runner.is_busy, timeout=120_000)


def states(widget):
    files = widget.monitor.files.model()
    return {files.index(n, 0).data(): files.index(n, 1).data() for n in range(files.rowCount())}


def test_it_opens_from_the_menu(make_napari_viewer):
    _, opened = make_napari_viewer().window.add_plugin_dock_widget(PLUGIN, "Batch")
    assert isinstance(opened, BatchWidget)


def test_structure_is_chosen_in_the_form(widget, qtbot, tmp_path):
    widget.form.flags["thickness"].setChecked(True)
    assert not widget.run_button.isEnabled()
    widget.form.structure.setCurrentIndex(2)
    widget.run_button.click()
    settle(qtbot, widget)
    assert [row["class_id"] for row in read_table(tmp_path / "out/structure.csv")] == ["2"] * 3
    assert (tmp_path / "out/s0_thickness_2.ome.tif").exists()


def test_the_summary_has_a_plot_and_a_spot_check(widget, qtbot, tmp_path):
    widget.show()
    widget.run_button.click()
    qtbot.waitUntil(lambda: widget.summary is not None, timeout=120_000)
    panel = widget.summary
    panel.count.setValue(20)
    panel.findChild(QPushButton, "check_folder").click()
    qtbot.waitUntil(lambda: panel.answering is not None, timeout=120_000)
    qtbot.keyClicks(panel, "2b0" + "1" * 19)
    settle(qtbot, widget)
    assert "19 random points (1 more had no answer)" in widget.monitor.status.text()
    assert "19 random points" in (tmp_path / "out/methods.txt").read_text("utf-8")
    panel.plot.writer(tmp_path / "means.pdf")(None)
    assert (tmp_path / "means.pdf").read_bytes().startswith(b"%PDF")


def test_the_specimen_can_be_chosen_for_a_stored_model(widget, qtbot, tmp_path):
    widget.form.specimen.setCurrentIndex(1)
    widget.run_button.click()
    settle(qtbot, widget)
    assert {row["in_specimen"] for row in read_table(tmp_path / "out/measurements.csv")} == {"True"}


def test_the_form_can_switch_off_the_choices_of_a_stored_model(widget, qtbot, tmp_path):
    model = trained()
    model.specimen_void_, model.left_out_, model.keep_surround_ = 1, {2}, True
    model.save(tmp_path / "m.sieve")
    widget.form.specimen.setCurrentText("the whole image")
    widget.form.left_out.setCurrentText("none")
    widget.form.corners.setCurrentText("left out")
    assert widget.command.toPlainText().endswith("--no-keep-surround")
    widget.run_button.click()
    settle(qtbot, widget)
    assert sum(int(row["pixels"]) for row in table_in(tmp_path / "out")) == 3 * 40 * 50


def test_a_run_lists_its_failures_and_equals_its_command(widget, qtbot, tmp_path):
    (tmp_path / "my images/&lt;x.tif").write_text("no image")
    widget.form.flags["uncertainty"].setChecked(True)
    widget.run_button.click()
    settle(qtbot, widget)
    assert list(states(widget).values()) == ["failed", *["segmented"] * 3]
    assert widget.monitor.failures.toPlainText().startswith("&lt;x.tif: Cannot read")
    assert widget.monitor.status.text() == "4 images: 3 segmented, 1 failed."
    assert len(visible(tmp_path / "out")) == 7
    expected = trained().predict(speckle((40, 50), 2))
    np.testing.assert_array_equal(labels_in(tmp_path / "out/s2_labels.ome.tif"), expected)
    widget.copy_button.click()
    assert "3 already done" in run(*shell_words(QApplication.clipboard().text())[1:], status=1)


def test_cancel_stops_and_run_resumes(widget, qtbot, monkeypatch):
    reached, cancelled, publish = threading.Event(), threading.Event(), ResultFolder.publish
    monkeypatch.setattr(
        ResultFolder, "publish", lambda *given: (reached.set(), cancelled.wait(), publish(*given))
    )
    widget.run_button.click()
    assert reached.wait(120)
    widget.cancel_button.click()
    cancelled.set()
    assert widget.monitor.status.text().startswith("Cancelled")
    widget.run_button.click()
    settle(qtbot, widget)
    assert list(states(widget).values()) == ["already done", "segmented", "segmented"]


def test_a_bad_model_is_refused_in_plain_text(widget, qtbot, tmp_path):
    widget.form.model.setText(str(tmp_path / "<b>x.sieve"))
    widget.run_button.click()
    settle(qtbot, widget)
    for label in (widget.form.model_note, widget.monitor.status):
        assert label.text().startswith("Cannot read <b>x.sieve")
        assert label.textFormat() == Qt.TextFormat.PlainText


def test_it_asks_for_the_extra_images_of_a_model(widget, qtbot, tmp_path):
    truth = scene()[1]
    model = Segmenter("basic").fit(0 * truth, strokes_of(truth), extras={"hint": truth})
    model.save(tmp_path / "extra.sieve")
    widget.form.model.setText(str(tmp_path / "extra.sieve"))
    settle(qtbot, widget)
    widget.form.extras["hint"].setText(str(tmp_path / "hints"))
    assert shell_words(widget.command.toPlainText())[-2:] == [
        "--extra",
        f"hint={tmp_path / 'hints'}",
    ]


def test_without_a_file_it_takes_the_segment_widgets_model(
    qtbot, viewer, picture, paint, segment, tmp_path
):
    viewer.add_image(picture)
    paint(controller := Controller.of(viewer))
    qtbot.addWidget(widget := BatchWidget(viewer))
    widget.form.add_inputs([save(tmp_path / "x.tif", picture)])
    widget.form.output.setText(str(tmp_path / "out"))
    widget.run_button.click()
    qtbot.waitUntil(lambda: "1 segmented" in widget.monitor.status.text(), timeout=120_000)
    labels = labels_in(tmp_path / "out/x_labels.ome.tif")
    np.testing.assert_array_equal(labels, segment(controller).data)
    assert "1 already done" in run(*shell_words(widget.command.toPlainText())[1:])
    controller.projects.new()
    qtbot.waitUntil(lambda: widget._refresh() or widget.command.toPlainText() == "")
    controller.pause()


def test_the_projects_work_applies_to_its_images(qtbot, viewer, picture, paint, segment, tmp_path):
    viewer.open(path := save(tmp_path / "x.tif", picture), plugin="napari")
    paint(controller := Controller.of(viewer))
    (layer := segment(controller)).paint((30, 10), 2)
    qtbot.addWidget(widget := BatchWidget(viewer))
    widget.form.add_inputs([path])
    widget.form.output.setText(str(tmp_path / "out"))
    qtbot.keyClicks(widget.form.pixel_size.edit, "0,5\r")
    widget.run_button.click()
    qtbot.waitUntil(lambda: "1 segmented" in widget.monitor.status.text(), timeout=120_000)
    np.testing.assert_array_equal(labels_in(tmp_path / "out/x_labels.ome.tif"), layer.data)
    row = table_in(tmp_path / "out")[1]
    assert (row["edited"], float(row["size"])) == ("True", (layer.data == 2).sum() / 4)
    controller.pause()


def test_a_model_from_the_segment_widget_gives_its_labels_by_command(
    painted, picture, segment, tmp_path
):
    shown = segment(painted).data
    painted.saving.export_model(tmp_path / "m.sieve")
    painted.wait()
    words = "predict", tmp_path / "m.sieve", save(tmp_path / "x.tif", picture), "-o", tmp_path
    assert not {"napari", "qtpy", "PyQt6"} & imported_by(*words)
    np.testing.assert_array_equal(labels_in(tmp_path / "x_labels.ome.tif"), shown)


def test_the_thumbnails_sort_and_one_click_opens_an_image(widget, qtbot, viewer, tmp_path):
    widget.form.objects.setCurrentIndex(2)
    widget.run_button.click()
    settle(qtbot, widget)
    assert (tmp_path / "out/objects.csv").exists()
    gallery = widget.gallery
    gallery.order.setCurrentIndex(2)  # most of the first class first
    labels = {n: labels_in(tmp_path / f"out/s{n}_labels.ome.tif") for n in range(3)}
    order = sorted(labels, key=lambda n: -np.sum(labels[n] == 1))
    assert [entry.name for entry in gallery.thumbnails.entries] == [f"s{n}.tif" for n in order]
    gallery.view.clicked.emit(gallery.thumbnails.index(0))
    (controller := Controller.of(viewer)).wait()
    np.testing.assert_array_equal(controller.session.entry.result.layer.data, labels[order[0]])
    controller.pause()


def test_checked_belongs_to_the_image_in_the_viewer(widget, qtbot, viewer, picture, tmp_path):
    widget.show()
    widget.run_button.click()
    settle(qtbot, widget)
    gallery = widget.gallery
    controller = Controller.of(viewer)
    controller.images.add([tmp_path / "my images"])
    controller.wait()
    names = [entry.name for entry in gallery.thumbnails.entries]
    gallery.view.clicked.emit(gallery.thumbnails.index(names.index("s0.tif")))
    controller.wait()
    controller.attempt(controller.keys["PageDown"])
    controller.wait()
    assert controller.session.entry.name == "s1.tif"
    qtbot.waitUntil(lambda: gallery.view.currentIndex().row() == names.index("s1.tif"))
    qtbot.waitUntil(gallery.checked.isEnabled)
    shown = controller.results.shown.layer
    np.testing.assert_array_equal(shown.data, labels_in(tmp_path / "out/s1_labels.ome.tif"))
    gallery.checked.click()
    assert [x.name for x in read_review(tmp_path / "out").entries if x.checked] == ["s1.tif"]

    shown.visible = False
    qtbot.waitUntil(lambda: not gallery.checked.isEnabled())

    (tmp_path / "out/s2_labels.ome.tif").unlink()
    controller.attempt(controller.keys["PageDown"])
    controller.wait()
    qtbot.waitUntil(lambda: not gallery.checked.isChecked())
    qtbot.waitUntil(lambda: "s2_labels" in controller.session.problem)
    assert not gallery.checked.isEnabled()
    controller.images.add([save(tmp_path / "not in the batch.tif", picture)])
    controller.wait()
    qtbot.waitUntil(lambda: not gallery.checked.isEnabled())
    controller.pause()
