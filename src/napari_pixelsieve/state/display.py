"""Putting the current image's work into the viewer, and taking it out again."""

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
    """Makes and removes the layers of an image.

    napari takes long over each layer. So the entries get their layers at once, and the viewer
    gets them one in each `step`. The next image takes over the last one's layers where it can.

    Attributes
    ----------
    has_outlines
        Whether previews and results show as outlines, in place of a wash.
    """

    def __init__(self, viewer: ViewerModel, classes: Classes) -> None:
        self._viewer, self._classes = viewer, classes
        self._steps: deque[Callable[[], object]] = deque()
        self._spares = SpareLayers(viewer)
        self._shown: ImageEntry | None = None
        self._brush_size: int | None = None
        self.has_outlines = False

    @property
    def is_busy(self) -> bool:
        """Whether the viewer has yet to catch up."""
        return bool(self._steps)

    def later(self, step: Callable[[], object]) -> None:
        """Queue a change of the viewer."""
        self._steps.append(step)

    def step(self) -> None:
        """Make the next change."""
        self._steps.popleft()()

    def flush(self) -> None:
        """Make all changes now."""
        while self._steps:
            self.step()

    def forget_brush(self) -> None:
        """Let the next strokes start with the brush that suits their image."""
        self._brush_size = None

    def put_away(self, entry: ImageEntry) -> None:
        """Store the work on an image, and remove the layers that the plugin made for it."""
        entry.collect_corrections()
        own = [x for x in self._viewer.layers if entry.image and derived.lies_on(x, entry.image)]
        doomed = [layer for layer in own if role_of(layer) not in ("strokes", "mask", "gabor")]
        is_guess = entry.layers.is_guess
        if (strokes := entry.strokes) is not None and not is_guess:
            self._brush_size = strokes.brush_size
            own.append(strokes)
        if strokes is not None and (is_guess or role_of(strokes)):
            doomed += [] if is_guess else [strokes]
            entry.store_strokes()
        if (mask := entry.layers.mask) is not None and role_of(mask) == "mask":
            doomed.append(mask)
            entry.store_mask()
        for result in entry.results:
            result.name, result.layer, result.objects_layer = result.title, None, None
        if entry.origin.path and entry.image is not None:
            doomed += entry.image_layers
            entry.hide()
        for layer in own:
            if isinstance(layer, Labels):
                layer.mode = "pan_zoom"
            if layer not in doomed or role_of(layer) == "preview":
                layer.visible = False
        stays = any(layer not in doomed and role_of(layer) for layer in own)
        self._spares.offer(layer for layer in doomed if role_of(layer) or not stays)
        self._shown = None
        self.later(partial(self._clear, [x for x in doomed if stays and not role_of(x)]))

    def bring_out(self, entry: ImageEntry, view: View) -> None:
        """Show an image with its mask, its results and its strokes."""
        self._shown = entry
        origin = entry.origin
        if origin.path and origin.file and entry.image is None:
            shown = files.image_layers(origin.file, entry.name, origin.path, view)
            entry.show_as(list(map(self._spares.image_layer, shown)))
            files.apply_looks(entry.image_layers, entry.work.looks)
            for layer in entry.image_layers:
                note(layer, is_ours=True)
        for layer in entry.image_layers:
            self.later(partial(self._add, layer))
        if not entry.summary:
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

    def _show_mask(self, entry: ImageEntry, mask: Mask) -> None:
        parent = entry.layer_image
        data = mask.data
        if data.ndim > 2 and stored_axes(data.shape, parent.image.squeezed()):
            data = conformed(data, parent.image, parent.axes)
        patch = derived.Patch(np.asarray(data))
        if data.ndim == 2 or data.shape == parent.shape:
            options = {"name": mask.name, "visible": False}
            entry.show_mask(
                layer := derived.new_labels(parent.for_array(data), "mask", patch, **options)
            )
            self.later(partial(self._add, layer))

    def lay_strokes(self, entry: ImageEntry, painted: Any) -> None:
        """Give an image a new layer with these strokes."""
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
        """Show a result under the corrections, in its layer if it has one."""
        is_editable = result is entry.result and not result.is_pyramid
        data: Any = result.labels
        corrected = None
        if is_editable:
            entry.start_corrections(tuple(data.shape))
            data = corrected = entry.segmentation(result).editable
        if not result.is_pyramid and math.prod(data.shape) <= DENSE_PIXELS:
            data = np.array(data)
        layer, parent = result.layer, entry.layer_image
        if layer is None and result is entry.result and not result.is_pyramid:
            layer = self._spares.take("result", entry)
        is_flat = layer is not None and not (layer.multiscale or result.is_pyramid)
        if layer is not None and is_flat and layer.ndim == len(parent.shape):
            derived.relocate(layer, parent, derived.Patch(data))
            self.style(layer)
            if layer is not result.layer:
                layer.name = result.name
                derived.set_visible(layer, True)
        else:
            if layer is not None:
                self.later(partial(self.remove, layer))
            options = {"name": result.name, "visible": result is entry.result, "opacity": OPACITY}
            layer = derived.new_labels(parent, "result", derived.Patch(data), **options)
            derived.recolour(layer, self._classes.foreground_colours)
            self.later(lambda: derived.add_below(self._viewer, layer, entry.strokes))
            self.later(partial(self.style, layer))  # or napari would trace the outlines twice
        assert isinstance(layer, ResultLayer)
        layer.correct_in(corrected)
        layer.editable = is_editable
        result.layer = layer

    def follow_mask(self, entry: ImageEntry) -> None:
        """Show the result again if it was shown inside another mask than the present one."""
        result = entry.result
        corrected = result and result.layer and result.layer.corrected
        if result and corrected and corrected.mask is not entry.inputs.mask:
            entry.collect_corrections()
            self.show_result(entry, result)

    def replace_result(self, entry: ImageEntry, result: Result) -> Result | None:
        """Make a result the image's own. It takes over the layer of the one before.

        If that one cannot be made again as it is, a copy of it is kept, and returned.
        """
        entry.collect_corrections()
        old = entry.result
        kept = None
        # The corrections of an edited result cannot be told from its labels.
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
        """Keep a copy of the image's result as it is now, named after its method."""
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
        if same := [other for other in entry.work.kept if other.labels is labels]:
            return same[0]
        name = f"{entry.name} {result.method or 'earlier segmentation'}"
        entry.keep(kept := Result(name, ids, labels, result.method, review=result.review))
        if result.layer is not None:
            self.show_result(entry, kept)
        return kept

    def style(self, layer: Labels) -> None:
        """Show a preview or a result in the classes' colours, as a wash or as outlines."""
        derived.recolour(layer, self._classes.foreground_colours)
        if bool(layer.contour) != self.has_outlines:
            layer.contour, layer.opacity = (1, 1) if self.has_outlines else (0, OPACITY)

    def restyle(self) -> None:
        """Do so for all of them."""
        for layer in derived.find(self._viewer, "preview") + derived.find(self._viewer, "result"):
            self.style(layer)

    def remove(self, *layers: Layer) -> None:
        """Take those layers out of the viewer that are still there.

        napari collects all garbage after a removal, which is slow, but only once for a batch.
        """
        shown = self._viewer.layers
        if present := [layer for layer in shown if layer in layers]:
            with shown.batched_update():
                for layer in reversed(present):
                    shown.remove(layer)

    def _clear(self, layers: list[Layer]) -> None:
        self.remove(*layers, *self._spares.leftovers(self._shown))

    def _add(self, layer: Layer) -> None:
        if layer not in self._viewer.layers:
            self._viewer.layers.append(layer)
