"""Putting the current image's layers into the viewer, and taking them out again."""

import math
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Labels, Layer

from napari_pixelsieve.layers import derived, files
from napari_pixelsieve.layers.basics import note, role_of
from napari_pixelsieve.layers.result_layer import ResultLayer
from napari_pixelsieve.layers.results import OPACITY
from napari_pixelsieve.layers.strokes import DENSE_PIXELS, new_strokes
from napari_pixelsieve.state.classes import Classes
from napari_pixelsieve.state.image_entry import ImageEntry, Mask
from napari_pixelsieve.state.result import Result
from napari_pixelsieve.state.spare_layers import SpareLayers
from pixelsieve.errors import InputError
from pixelsieve.image import SparseLabels, View
from pixelsieve.project import conformed, stored_axes


class Display:
    """Adds and removes the napari layers of an image, its strokes, mask and segmentations.

    napari is slow to add or remove a layer, so these changes are queued, and each `step` makes one.
    Where it can, the next image reuses layers.

    Attributes
    ----------
    has_outlines
        Whether previews and results are drawn as outlines, and not as translucent areas.
    """

    def __init__(self, viewer: ViewerModel, classes: Classes) -> None:
        self._viewer = viewer
        self._classes = classes
        self._steps: deque[Callable[[], object]] = deque()
        self._spares = SpareLayers(viewer)
        self._shown: ImageEntry | None = None
        self._brush_size: int | None = None
        self.has_outlines = False

    @property
    def is_busy(self) -> bool:
        """Whether changes of the viewer, such as adding a layer, are still queued."""
        return bool(self._steps)

    def later(self, step: Callable[[], object]) -> None:
        """Queue a function that changes the viewer, such as by adding a layer."""
        self._steps.append(step)

    def step(self) -> None:
        """Run the oldest queued function that changes the viewer, such as by adding a layer."""
        self._steps.popleft()()

    def flush(self) -> None:
        """Run all queued functions that change the viewer, such as by adding layers, now."""
        while self._steps:
            self.step()

    def forget_brush(self) -> None:
        """Forget the user's brush size, so that the next strokes layer gets its default size."""
        self._brush_size = None

    def put_away(self, entry: ImageEntry) -> None:
        """Store an image's strokes, mask and corrections, and remove or hide its layers."""
        entry.collect_corrections()
        attached = [
            layer
            for layer in self._viewer.layers
            if entry.image and derived.lies_on(layer, entry.image)
        ]
        leaving = [x for x in attached if role_of(x) not in ("strokes", "mask", "gabor")]
        if entry.strokes is not None and not entry.layers.is_guess:
            self._brush_size = entry.strokes.brush_size
            attached.append(entry.strokes)
        leaving += _release_layers(entry)
        for layer in attached:
            if isinstance(layer, Labels):
                layer.mode = "pan_zoom"
            if layer not in leaving or role_of(layer) == "preview":
                layer.visible = False
        # While one of the plugin's layers stays on the image layer, no other image may reuse that.
        has_followers = any(layer not in leaving and role_of(layer) for layer in attached)
        not_reusable = [layer for layer in leaving if has_followers and not role_of(layer)]
        self._spares.offer(layer for layer in leaving if layer not in not_reusable)
        self._shown = None
        self.later(partial(self._remove_with_spares, not_reusable))

    def bring_out(self, entry: ImageEntry, view: View) -> None:
        """Show an image in the viewer, with its mask, its results and its strokes."""
        self._shown = entry
        origin = entry.origin
        if origin.path and origin.file and entry.image is None:
            channels = files.image_layers(origin.file, entry.name, origin.path, view)
            entry.show_as(list(map(self._spares.image_layer, channels)))
            files.apply_looks(entry.image_layers, entry.work.looks)
            for layer in entry.image_layers:
                note(layer, is_ours=True)
        for layer in entry.image_layers:
            self.later(partial(self._add, layer))
        if not entry.has_valid_layers:
            return
        self._spares.take_empty("preview", entry)
        if entry.layers.mask is None and entry.own_mask:
            self._show_mask(entry, entry.own_mask)
        for result in entry.results:
            if result.layer is None and result.finest.shape == entry.layer_image.shape:
                with suppress(InputError):  # a mask that does not fit is refused when it is used
                    self.show_result(entry, result)
        work = entry.work
        if entry.strokes is None and work.strokes is not None and not work.is_unused:
            self.lay_strokes(entry, work.strokes)
        elif entry.strokes is not None:
            derived.set_visible(entry.strokes, True)

    def lay_strokes(self, entry: ImageEntry, painted: Any) -> None:
        """Give an image a new strokes layer that holds a copy of the `painted` labels."""
        if entry.strokes is not None and not entry.layers.is_guess:
            self._brush_size = entry.strokes.brush_size
        is_whole = painted.shape == entry.layer_image.shape
        spare = self._spares.take("strokes", entry) if is_whole else None
        layer = new_strokes(entry.layer_image, painted, f"{entry.name} strokes", spare)
        layer.brush_size = self._brush_size or layer.brush_size
        self._classes.show_in(layer)
        entry.use_strokes(layer)
        self.later(partial(self._add, layer))

    def show_result(self, entry: ImageEntry, result: Result) -> None:
        """Show a segmentation with the user's corrections, in a new layer if it has none."""
        is_editable = result is entry.result and not result.is_pyramid
        data: Any = result.labels
        corrected = None
        if is_editable:
            entry.start_corrections(tuple(data.shape))
            data = corrected = entry.segmentation(result).editable
        if not result.is_pyramid and math.prod(data.shape) <= DENSE_PIXELS:
            data = np.array(data)
        layer = self._layer_showing(entry, result, derived.Patch(data))
        assert isinstance(layer, ResultLayer)
        layer.correct_in(corrected)
        layer.editable = is_editable
        result.layer = layer

    def follow_mask(self, entry: ImageEntry) -> None:
        """Redraw an image's segmentation if the mask has changed since it was drawn."""
        result = entry.result
        corrected = result and result.layer and result.layer.corrected
        if result and corrected and corrected.mask is not entry.inputs.mask:
            entry.collect_corrections()
            self.show_result(entry, result)

    def replace_result(self, entry: ImageEntry, result: Result) -> Result | None:
        """Make `result` the image's segmentation, in the layer of the old one.

        If the old one came from another training method, or has corrections inside its labels, it
        cannot be made again. Then a copy of it is kept, and is returned.
        """
        entry.collect_corrections()
        old = entry.result
        kept = None
        if old and (old.is_edited or old.method not in (None, result.method)):
            kept = self.keep_result(entry)
        entry.set_result(result)
        if old and old.layer is not None:
            if result.layer is None:
                result.layer = old.layer
            else:
                self.later(partial(self.remove, old.layer))
            if old.name != result.name:
                result.layer.name = result.name
        if result.layer is not None:
            self.show_result(entry, result)
        return kept

    def keep_result(self, entry: ImageEntry) -> Result:
        """Keep and return a copy of an image's corrected segmentation, named after its method."""
        entry.collect_corrections()
        result = entry.result
        assert result is not None
        labels = result.labels
        ids = result.ids
        if entry.is_corrected and not result.is_pyramid:
            shown = entry.segmentation(result)
            shown = replace(shown, corrections=SparseLabels.of(shown.corrections))
            labels = shown.editable
            ids = tuple(shown.classes)
        for earlier in entry.work.kept:
            if earlier.labels is labels:
                return earlier
        name = f"{entry.name} {result.method or 'earlier segmentation'}"
        kept = Result(name, ids, labels, result.method, review=result.review)
        entry.keep(kept)
        if result.layer is not None:
            self.show_result(entry, kept)
        return kept

    def style(self, layer: Labels) -> None:
        """Draw a preview or result layer in the classes' colours, as areas or as outlines."""
        derived.recolour(layer, self._classes.foreground_colours)
        if bool(layer.contour) != self.has_outlines:
            layer.contour = 1 if self.has_outlines else 0
            layer.opacity = 1 if self.has_outlines else OPACITY

    def restyle(self) -> None:
        """Draw all preview and result layers in the classes' present colours and style."""
        for layer in derived.find(self._viewer, "preview") + derived.find(self._viewer, "result"):
            self.style(layer)

    def remove(self, *layers: Layer) -> None:
        """Remove layers from the viewer now. A layer that is no longer there is skipped."""
        in_viewer = self._viewer.layers
        if present := [layer for layer in in_viewer if layer in layers]:
            # napari collects all garbage after a removal. That is slow, but a batch does it once.
            with in_viewer.batched_update():
                for layer in reversed(present):
                    in_viewer.remove(layer)

    def _show_mask(self, entry: ImageEntry, mask: Mask) -> None:
        """Give a stored mask a hidden layer, if the mask is one plane or fits the image."""
        parent = entry.layer_image
        data = mask.data
        if data.ndim > 2 and stored_axes(data.shape, parent.image.squeezed()):
            data = conformed(data, parent.image, parent.axes)
        if data.ndim == 2 or data.shape == parent.shape:
            patch = derived.Patch(np.asarray(data))
            layer = derived.new_labels(
                parent.for_array(data), "mask", patch, name=mask.name, visible=False
            )
            entry.show_mask(layer)
            self.later(partial(self._add, layer))

    def _layer_showing(self, entry: ImageEntry, result: Result, patch: derived.Patch) -> Labels:
        """Put a segmentation's pixels into its own, a reused or a new layer, and return that."""
        parent = entry.layer_image
        is_present = result is entry.result
        layer = result.layer
        if layer is None and is_present and not result.is_pyramid:
            layer = self._spares.take("result", entry)
        if layer is not None:
            has_one_level = not (layer.multiscale or result.is_pyramid)
            if has_one_level and layer.ndim == len(parent.shape):
                derived.relocate(layer, parent, patch)
                self.style(layer)
                if layer is not result.layer:
                    layer.name = result.name
                    derived.set_visible(layer, True)
                return layer
            self.later(partial(self.remove, layer))
        new = derived.new_labels(
            parent, "result", patch, name=result.name, visible=is_present, opacity=OPACITY
        )
        derived.recolour(new, self._classes.foreground_colours)
        self.later(lambda: derived.add_below(self._viewer, new, entry.strokes))
        self.later(partial(self.style, new))  # after adding, or napari traces the outlines twice
        return new

    def _remove_with_spares(self, layers: list[Layer]) -> None:
        self.remove(*layers, *self._spares.leftovers(self._shown))

    def _add(self, layer: Layer) -> None:
        if layer not in self._viewer.layers:
            self._viewer.layers.append(layer)


def _release_layers(entry: ImageEntry) -> list[Layer]:
    """Detach an image from the layers that the plugin made, and store their contents in `entry`.

    Return the released layers of its strokes, its mask and its image.
    """
    released: list[Layer] = []
    if entry.layers.is_guess:
        entry.use_strokes(None)
    elif entry.strokes is not None and role_of(entry.strokes):
        released.append(entry.strokes)
        entry.store_strokes()
    mask = entry.layers.mask
    if mask is not None and role_of(mask) == "mask":
        released.append(mask)
        entry.store_mask()
    for result in entry.results:
        result.release_layers()
    if entry.origin.path and entry.image is not None:
        released += entry.image_layers
        entry.release_image_layers()
    return released
