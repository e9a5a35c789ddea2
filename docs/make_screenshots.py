"""Work through the manual's examples in napari, for their pictures and the figures they quote.

xvfb-run -a -s "-screen 0 1400x1000x24" python docs/make_screenshots.py [SCENE ...]
"""

import sys
import tempfile
from pathlib import Path

import napari
import numpy as np
from PIL import Image
from qtpy.QtCore import QEventLoop, QPoint, Qt, QTimer
from qtpy.QtWidgets import QAbstractButton, QComboBox

from napari_pixelsieve import PLUGIN
from napari_pixelsieve.actions import autosave
from napari_pixelsieve.widgets import dialogs
from pixelsieve import sample_data
from pixelsieve.recipes import METHODS

FOLDER = Path(__file__).parent / "images"


def spin(seconds=1.0):
    loop = QEventLoop()
    QTimer.singleShot(int(1000 * seconds), loop.quit)
    loop.exec()


def opened(sample, name="Segment", height=760, **options):
    viewer = napari.Viewer()
    viewer.window.resize(1240, height)
    if sample:
        viewer.open_sample(PLUGIN, sample, **options)
    widget = raised(viewer, name)
    viewer.reset_view()
    return viewer, widget


def raised(viewer, name):
    dock, widget = viewer.window.add_plugin_dock_widget(PLUGIN, name)
    spin(0.3)
    dock.raise_()
    spin()
    return widget


def click(widget, *names):
    for name in names:
        widget.findChild(QAbstractButton, name).click()
        widget.controller.wait()


def choose(widget, name, text):
    widget.findChild(QComboBox, name).setCurrentText(text)
    widget.controller.wait()


def scroll_to(widget, control):
    """Bring a control to the lower edge of its dock."""
    spin(2)
    bottom = control.mapTo(widget.widget(), QPoint(0, control.height())).y()
    widget.verticalScrollBar().setValue(bottom - widget.viewport().height() + 8)


def store(pixels, name):
    picture = Image.fromarray(pixels).convert("RGB")
    picture = picture.quantize(128, Image.Quantize.FASTOCTREE, dither=Image.Dither.NONE)
    picture.save(FOLDER / f"{name}.png", optimize=True)


def save(viewer, name):
    spin()
    store(viewer.screenshot(canvas_only=False, flash=False), name)


def labels_of(viewer, sample):
    return np.asarray(viewer.layers[f"{sample} segmentation"].data)


def first():
    viewer, widget = opened("tissue", strokes=False)
    click(widget, "start_painting")
    save(viewer, "start")
    sample = sample_data.tissue()
    for class_id, name in sample.class_names.items():
        widget.controller.painting.restyle(class_id, name=name)
    viewer.layers["tissue strokes"].data = sample.strokes
    widget.controller.wait()
    save(viewer, "preview")
    viewer.close()

    viewer, widget = opened("textures")
    click(widget, "start_painting", "segment")
    save(viewer, "segment")
    viewer.close()


def folder():
    image, strokes, names = sample_data.tissue()
    viewer, widget = opened(None, height=860)
    controller = widget.controller
    with tempfile.TemporaryDirectory() as sections:
        for turn in range(4):
            Image.fromarray(np.rot90(image.data, turn)).save(f"{sections}/section {turn + 1}.png")
        controller.images.add([Path(sections)])
        click(widget, "images", "start_painting")
        for class_id, name in names.items():
            controller.painting.restyle(class_id, name=name)
        controller.session.entry.strokes.data = strokes
        click(widget, "segment", "why")
        controller.painting.show_outlines(True)
        click(widget, "next_image")
        spin(5)  # for the thumbnails
        save(viewer, "images")
        viewer.close()


def threshold():
    viewer, widget = opened("rock", height=860)
    click(widget, "start_painting", "segment")
    widget.controller.painting.show_outlines(True)
    scroll_to(widget, widget.why.plot)
    save(viewer, "threshold")
    viewer.close()


def nuclei():
    viewer, widget = opened("nuclei")
    click(widget, "start_painting")
    save(viewer, "nuclei")
    click(widget, "segment", "measure")
    print(*widget.controller.results.table.rows, sep="\n")
    objects = raised(viewer, "Objects")
    choose(objects, "object_class", "nucleus")
    click(objects, "find_objects")
    viewer.layers["nuclei strokes"].visible = False
    spin()
    objects.listing.column.setCurrentText("area")
    objects.controller.object_tools.pick(len(objects.listing.rows.order) // 2)
    objects.controller.wait()
    print(objects.finding.status.text())
    save(viewer, "objects")
    viewer.close()


def spots():
    viewer, widget = opened("foci", height=900)
    click(widget, "start_painting", "segment")
    objects = raised(viewer, "Objects")
    click(objects, "relate")
    choose(objects, "object_class", "spot")
    spin()
    choose(objects, "parent", "nucleus")
    choose(objects, "object_class", "nucleus")
    spin()
    objects.relating.with_classes.item(0).setCheckState(Qt.CheckState.Checked)
    click(objects, "find_objects")
    viewer.layers["foci strokes"].visible = False
    spin()
    objects.listing.column.setCurrentText("count of spot")
    objects.controller.wait()
    print(objects.finding.status.text())
    print(objects.controller.objects.found.table["count_of_3"].value_counts())
    save(viewer, "spots")
    viewer.close()


def porosity():
    viewer, widget = opened("core", height=860)
    checking, truth = widget.controller.checking, sample_data.true_core()
    click(widget, "start_painting", "segment", "why", "result", "measure")
    print("With the air:", widget.controller.results.table.rows[0].fraction)
    choose(widget, "specimen", "Inside the specimen (air is pore)")
    print(*widget.controller.results.table.rows, sep="\n")
    print("True porosity:", (truth == 1).sum() / (truth > 0).sum())
    scroll_to(widget, widget.measuring.plot)
    save(viewer, "porosity")
    click(widget, "result", "check")
    widget.checking.count.setValue(400)
    click(widget, "spot_check")
    scroll_to(widget, widget.checking.answers)
    save(viewer, "spot-check")
    for point in checking.spots.check["points"]:
        checking.answer(2 if truth[tuple(point)] == 2 else 1)
    widget.controller.wait()

    structure = raised(viewer, "Structure")
    choose(structure, "structure_class", "pore")
    click(structure, "measure_structure", "mesh", "show_surface")
    spin(3)
    save(viewer, "pores")
    click(structure, "leave_surface")
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch, "report.html")
        dialogs.file_to_save = lambda *_: report
        click(raised(viewer, "Segment"), "save_report")
        print(report.read_text("utf-8").partition("Methods")[2].partition("Figures")[0])
    viewer.close()


def structure():
    viewer, widget = opened("rock", height=860)
    click(widget, "segment")
    widget = raised(viewer, "Structure")
    click(widget, "measure_structure")
    for name in ("rock strokes", "rock segmentation"):
        viewer.layers[name].visible = False
    spin(2)
    save(viewer, "thickness")
    click(widget, "mesh", "show_surface")
    viewer.canvas.overlays.scale_bar.visible = True
    spin(2)
    save(viewer, "surface")
    viewer.close()


def textures():
    viewer, widget = opened("textures", height=860)
    gabor = raised(viewer, "Gabor features")
    gabor.smoothing.value = 4
    gabor.run.native.click()
    while gabor.tool.is_busy:
        spin()
    viewer.dims.set_current_step(0, 2)
    save(viewer, "gabor")
    viewer.layers["textures Gabor bank"].visible = False
    raised(viewer, "Segment")
    click(widget, "start_painting", "options", "only_gabor", "options")
    plots = {"wrapper": "Error as filters are added", "prism": "What decides each class"}
    for method, plot in plots.items():
        choose(widget, "method", METHODS[method].title)
        click(widget, "segment")
        choose(widget, "plot_kind", plot)
        model = widget.controller.trainer.trained.model
        right = (labels_of(viewer, "textures") == sample_data.true_textures()).mean()
        print(method, right, model.estimate_.summary, model.selected_features_)
        print(model.class_features_)
        scroll_to(widget, widget.why.plot)
        save(viewer, method)
    viewer.close()


SCENES = {
    scene.__name__: scene
    for scene in (first, folder, threshold, nuclei, spots, porosity, structure, textures)
}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        autosave.folder = lambda: Path(tempfile.mkdtemp(dir=scratch))
        for name in sys.argv[1:] or SCENES:
            SCENES[name]()
