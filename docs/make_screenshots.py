"""Make the pictures in docs/images from the sample data.

xvfb-run -a -s "-screen 0 1400x1000x24" python docs/make_screenshots.py
"""

import tempfile
from pathlib import Path

import napari
import numpy as np
from PIL import Image
from qtpy.QtCore import QEventLoop, QTimer
from qtpy.QtWidgets import QAbstractButton

from napari_pixelsieve import PLUGIN
from napari_pixelsieve.actions import autosave
from pixelsieve.sample_data import tissue

FOLDER = Path(__file__).parent / "images"


def spin(seconds=1.0):
    loop = QEventLoop()
    QTimer.singleShot(int(1000 * seconds), loop.quit)
    loop.exec()


def opened(sample, name="Segment", **options):
    viewer = napari.Viewer()
    viewer.window.resize(1240, 760)
    viewer.open_sample(PLUGIN, sample, **options)
    widget = viewer.window.add_plugin_dock_widget(PLUGIN, name)[1]
    spin()
    viewer.reset_view()
    return viewer, widget


def click(widget, name):
    widget.findChild(QAbstractButton, name).click()
    widget.controller.wait()


def save(viewer, name):
    spin()
    picture = Image.fromarray(viewer.screenshot(canvas_only=False, flash=False)).convert("RGB")
    picture = picture.quantize(255, Image.Quantize.FASTOCTREE, dither=Image.Dither.NONE)
    picture.save(FOLDER / f"{name}.png", optimize=True)


def painting():
    viewer, widget = opened("tissue", strokes=False)
    click(widget, "start_painting")
    save(viewer, "start")
    sample = tissue()
    for class_id, name in sample.class_names.items():
        widget.controller.painting.restyle(class_id, name=name)
    viewer.layers["tissue strokes"].data = sample.strokes
    widget.controller.wait()
    save(viewer, "preview")
    viewer.close()


def segmenting():
    viewer, widget = opened("textures")
    click(widget, "start_painting")
    click(widget, "segment")
    save(viewer, "segment")
    widget.controller.explaining.show_feature(0)
    widget.controller.wait()
    spin(3)
    widget.ensureWidgetVisible(widget.why.plot)
    save(viewer, "why")
    viewer.close()


def listing(scratch):
    pixels, strokes = tissue().image.data, tissue().strokes
    for turn in range(4):
        Image.fromarray(np.rot90(pixels, turn)).save(scratch / f"section {turn + 1}.png")
    viewer = napari.Viewer()
    viewer.window.resize(1240, 860)
    widget = viewer.window.add_plugin_dock_widget(PLUGIN, "Segment")[1]
    controller = widget.controller
    spin()
    controller.images.add([scratch])
    click(widget, "images")
    click(widget, "start_painting")
    for class_id, name in tissue().class_names.items():
        controller.painting.restyle(class_id, name=name)
    controller.session.entry.strokes.data = strokes
    click(widget, "segment")
    click(widget, "why")
    controller.painting.show_outlines(True)
    click(widget, "next_image")
    save(viewer, "images")
    viewer.close()


def counting():
    viewer, widget = opened("phantom")
    click(widget, "segment")
    dock, objects = viewer.window.add_plugin_dock_widget(PLUGIN, "Objects")
    dock.raise_()
    objects.finding.classes.setCurrentText("grain")
    click(objects, "find_objects")
    viewer.layers["phantom strokes"].visible = False
    spin()
    objects.listing.column.setCurrentText("area")
    objects.controller.object_tools.pick(len(objects.listing.rows.order) // 2)
    objects.controller.wait()
    save(viewer, "objects")
    viewer.close()


def filtering():
    viewer, widget = opened("phantom", "Gabor features", strokes=False)
    widget.run.native.click()
    while widget.tool.is_busy:
        spin()
    viewer.dims.set_current_step(0, 9)
    save(viewer, "gabor")
    viewer.close()


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        autosave.folder = lambda: Path(scratch, "data", "autosave")
        for scene in (painting, segmenting, counting, filtering):
            scene()
        listing(Path(scratch))
