"""Calls to napari's private API. Each does nothing if a later napari removes what it calls.

The only other use of that API is in `result_layer`.
"""

from contextlib import suppress

from napari.components import ViewerModel
from napari.layers import Labels


def clear_undo_history(layer: Labels) -> None:
    """Empty a layer's undo history, so that napari cannot undo old edits on new data."""
    with suppress(AttributeError):
        layer._reset_history()


def take_gl_context(viewer: ViewerModel) -> None:
    """Make the canvas's OpenGL context current, before a layer is removed.

    napari 0.10 frees a removed layer's buffers in whichever context is current. After painting
    that may be another than the canvas's, and the next redraw then crashes.
    """
    with suppress(AttributeError):
        viewer.window._qt_viewer.canvas.native.makeCurrent()
