"""Opening napari with a sample and the Segment widget, for ``pixelsieve demo``."""

import napari
from qtpy.QtCore import QTimer

from napari_pixelsieve import PLUGIN


def open_demo(sample: str = "textures") -> None:
    """Open napari with a sample of `pixelsieve.sample_data.SAMPLES`. Return when it is closed."""
    viewer = napari.Viewer()
    viewer.open_sample(PLUGIN, sample)
    _, widget = viewer.window.add_plugin_dock_widget(PLUGIN, "Segment")
    widget.controller.painting.start()
    QTimer.singleShot(0, viewer.reset_view)  # after the dock has narrowed the canvas
    napari.run()
