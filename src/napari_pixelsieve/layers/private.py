"""Two things for which napari has no public call. Each is skipped if napari drops its own.

The third is the brush's whole footprint, in `result_layer`.
"""

from contextlib import suppress

from napari.components import ViewerModel
from napari.layers import Labels


def clear_undo_history(layer: Labels) -> None:
    """Keep napari from replaying edits on other data than they were made on."""
    with suppress(AttributeError):
        layer._reset_history()


def take_gl_context(viewer: ViewerModel) -> None:
    """Make the canvas's OpenGL context current, before a layer is removed.

    napari 0.10 frees a removed layer's buffers in whichever context is current. After painting
    that may be another than the canvas's, and the next redraw then crashes.
    """
    with suppress(AttributeError):
        viewer.window._qt_viewer.canvas.native.makeCurrent()
