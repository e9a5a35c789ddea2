"""One image of the project, with all the work on it, whether or not it has layers."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from napari.layers import Labels, Layer

from napari_pixelsieve.layers import geometry
from napari_pixelsieve.layers.adapter import LayerImage, layer_image_of, pixels_on, with_channels
from napari_pixelsieve.layers.basics import path_of, pixels, plugin_metadata
from napari_pixelsieve.layers.files import look_of
from napari_pixelsieve.layers.strokes import erase_stored, strokes_in
from napari_pixelsieve.state.entry_parts import Layers, Origin, Work
from napari_pixelsieve.state.result import Result
from pixelsieve.errors import InputError
from pixelsieve.image import Image, ImageInputs, SparseLabels, matched
from pixelsieve.project import Marks, ObjectMarks, conformed, drawn_mask, pixel_digest
from pixelsieve.segmentation import Segmentation

STORED_PIXELS = 1 << 28
"""A larger mask or result does not go into a project."""

_NO_MARKS = ObjectMarks()


class Mask(NamedTuple):
    """A copy of a mask as it was last drawn, or a layer's own array if that is too large.

    `regions` names its ids.
    """

    name: str
    data: Any
    regions: Mapping[int, str]


class ImageEntry:
    """An image to learn from or to segment. Only its own methods change its three parts.

    Its pixels come from a file that the project opens, or from layers that the user opened or made.
    Those are kept here when they leave the viewer. With neither, the image is missing.
    """

    def __init__(
        self, origin: Origin | None = None, work: Work | None = None, layers: Layers | None = None
    ) -> None:
        self._origin = origin or Origin()
        self._work = work or Work()
        self._layers = layers or Layers()
        self._last_mask: Mask | None = None
        self._borrowed_mask: Mask | None = None
        self._correction_count = 0
        self._collected_count = 0
        self._last_outline: SparseLabels | None = None

    @property
    def origin(self) -> Origin:
        """Where its pixels come from."""
        return self._origin

    @property
    def work(self) -> Work:
        """The work on it that no layer holds."""
        return self._work

    @property
    def layers(self) -> Layers:
        """The layers that show it."""
        return self._layers

    @property
    def image(self) -> Any:
        """The layer that its other layers lie on, if it has one."""
        return self._layers.image

    @property
    def strokes(self) -> Labels | None:
        """The layer that holds its strokes."""
        return self._layers.strokes

    @property
    def result(self) -> Result | None:
        """Its present segmentation."""
        return self._work.result

    @property
    def results(self) -> list[Result]:
        """The kept segmentations, and then the present one."""
        return [*self._work.kept, *filter(None, [self.result])]

    @property
    def marks(self) -> Marks:
        """The edits and examples of its objects, and its spot check."""
        return self._work.marks

    @property
    def name(self) -> str:
        """What the list calls it."""
        setup = self._origin.setup
        if setup and (self._origin.path or self.image is None):
            return setup.image.name
        whole = plugin_metadata(self.image).get("name") if self._layers.channels else None
        return whole or self.image.name

    @property
    def location(self) -> str | None:
        """The file that it comes from."""
        if self.image is not None:
            return path_of(self.image)
        return self._origin.setup.image.path if self._origin.setup else None

    @property
    def is_open(self) -> bool:
        """Whether its pixels are at hand."""
        return self._origin.file is not None or self.image is not None

    @property
    def has_strokes(self) -> bool:
        """Whether it has strokes, or a layer for them, that are not merely proposed."""
        has_layer = self.strokes is not None and not self._layers.is_guess
        return has_layer or self._work.strokes is not None

    @property
    def has_work(self) -> bool:
        """Whether there is anything to lose."""
        return bool(self.has_strokes or self.results or self.is_corrected or self.marks)

    @property
    def is_listed(self) -> bool:
        """Whether it belongs to the project, and is not just a layer that is open."""
        return self._origin.setup is not None or self.has_work or self._work.shares_mask

    @property
    def is_corrected(self) -> bool:
        """Whether it has corrections, as far as they have been collected."""
        return bool(self._work.corrections and self._work.corrections.blocks)

    @property
    def correction_count(self) -> int:
        """A number that rises whenever the corrections may have changed."""
        return self._correction_count

    @property
    def image_layers(self) -> list[Layer]:
        """The layers that make up the image."""
        return [] if self.image is None else with_channels(self.image, self._layers.channels)

    @property
    def sources(self) -> list[Layer]:
        """The layers that `inputs` comes from."""
        return [*self.image_layers, *self._layers.extras, *filter(None, [self._layers.mask])]

    @cached_property
    def layer_image(self) -> LayerImage:
        """The image as the viewer shows it."""
        if self.image is None:
            raise InputError(f"'{self.name}' is not open. Open it, or choose another image.")
        if (file := self._origin.file) is None:
            return layer_image_of(self.image, self._origin.axes, self._layers.channels)
        return LayerImage(self.image, file, file.label_axes, is_assumed=False)

    @property
    def pixels(self) -> Image:
        """The image, which has to be open. It need not have layers."""
        return self._origin.file or self.layer_image.image

    @cached_property
    def digest(self) -> str:
        """What tells its pixels from those of another image."""
        return pixel_digest(self.pixels)

    @cached_property
    def own_mask(self) -> Mask | None:
        """Its mask. It stays the same object for as long as the same is drawn."""
        layer = self._layers.mask
        setup = self._origin.setup
        regions = self.marks.regions
        if layer is not None:
            data = self._mask_pixels(layer)
            mask = Mask(
                layer.name, SparseLabels.of(data) if is_storable(data.shape) else data, regions
            )
        elif self._work.mask is not None:
            mask = Mask(
                setup.mask.name if setup and setup.mask else "mask", self._work.mask, regions
            )
        else:
            return None
        last = self._last_mask
        is_copy = last and all(isinstance(x.data, SparseLabels) for x in (last, mask))
        if not (last and is_copy and last.data.equals(mask.data) and last.regions == regions):
            self._last_mask = mask
        return self._last_mask

    def _mask_pixels(self, layer: Layer) -> Any:
        """Return a mask on the image's grid, or else as it is, so that it can still be saved."""
        with suppress(InputError):
            return pixels_on(layer, self.pixels)
        return pixels(layer)

    @cached_property
    def inputs(self) -> ImageInputs:
        """What a model reads. It stays the same object until the image changes."""
        image = self.pixels
        extras = {x.name: self.beside(pixels_on(x, image), x.name) for x in self._layers.extras}
        if self._layers.mask is not None:
            pixels_on(self._layers.mask, image)  # refuses a mask from another place
        mask = self.own_mask or self._borrowed_mask
        if mask is None:
            return ImageInputs(image, extras)
        if isinstance(mask.data, SparseLabels):
            return ImageInputs(image, extras, drawn_mask(mask.data, image, mask.name), mask.regions)
        return ImageInputs(image, extras, self.beside(mask.data, mask.name), mask.regions)

    @property
    def summary(self) -> str:
        """The axes and the pixel size in words, or nothing if the layers make up no image."""
        try:
            return self.layer_image.summary
        except InputError:
            return ""

    def object_marks(self, class_id: int | None) -> ObjectMarks:
        """Return the edits and examples of a class's objects."""
        return _NO_MARKS if class_id is None else self.marks.objects.get(class_id, _NO_MARKS)

    def beside(self, data: Any, name: str) -> Image:
        """Wrap strokes, a mask or an extra image."""
        if (file := self._origin.file) is None:
            return self.layer_image.beside(data, name)
        return replace(matched(data, file, f"The layer '{name}' has"), name=name)

    def labels(self) -> Image | None:
        """Return its strokes as they are now, if it has any to learn from."""
        if self.strokes is not None:
            return self.beside(strokes_in(self.strokes), self.strokes.name)
        if self._work.strokes is None or self._work.is_unused or not self.is_open:
            return None
        return self.beside(self._work.strokes, self.name)

    def segmentation(self, result: Result) -> Segmentation:
        """Return a result with the mask and the marks. Its corrections are the entry's very own.

        A kept result has the corrections of its time in its labels.
        """
        inputs = self.inputs
        is_own = result is self.result
        return Segmentation(
            replace(inputs.image, name=self.name),
            self.beside(result.finest, result.title),
            {class_id: f"class {class_id}" for class_id in result.ids},
            mask=inputs.mask if is_own else None,
            corrections=self._work.corrections if is_own else None,
            region_names=inputs.region_names,
            specimen_corrections=self._work.specimen if is_own else None,
        ).with_marks(self.marks)

    # All changes follow.

    def forget(self) -> None:
        """Read the layers again when they are next needed."""
        file = self._origin.file
        if file is not None and self.image is not None:
            placed = geometry.as_placed(file, self.image, file.label_axes)
            self._origin = replace(self._origin, file=placed)
        self._drop_cached("layer_image", "inputs", "own_mask")

    def use_file(self, file: Image | None, axes: str | None) -> None:
        """Take the pixels from a file that was opened with these axes, or refuse if they misfit."""
        if file is not None:
            self._conform(file, file.label_axes)
        self._origin = replace(self._origin, file=file, axes=axes)
        self._drop_cached("layer_image", "inputs", "own_mask", "digest")

    def use_layers(self, layers: Sequence[Layer], axes: str | None) -> None:
        """Take the pixels from the user's layers from now on, or refuse if they do not fit."""
        parent = layer_image_of(layers[0], axes, layers if layers[1:] else ())
        self._conform(parent.image, parent.axes)
        self._origin = Origin(self._origin.setup, axes=axes)
        self.show_as(layers)
        self._drop_cached("inputs", "own_mask", "digest")

    def leave_file(self) -> None:
        """Note that the user has put other pixels into the image's layer."""
        self._origin = replace(self._origin, path=None, file=None)
        self._drop_cached("layer_image", "inputs", "digest")

    def set_pixel_size(self, image: Image) -> None:
        """Give the open file the spacing and the units of another image."""
        if file := self._origin.file:
            sized = replace(file, spacing=image.spacing, units=image.units)
            self._origin = replace(self._origin, file=sized)
            self._drop_cached("layer_image", "inputs")

    def show_as(self, layers: Sequence[Layer]) -> None:
        """Set the layers that show the image. That alone does not change what a model reads."""
        channels = tuple(layers) if layers[1:] else ()
        self._layers = replace(self._layers, image=next(iter(layers), None), channels=channels)
        self._drop_cached("layer_image")

    def hide(self) -> None:
        """Let go of the layers of the project's own file, and remember how they looked."""
        self.amend(looks=tuple(map(look_of, self.image_layers)))
        self.show_as([])

    def set_up(self, **changes: Any) -> None:
        """Change the `axes`, or the layers that are its `channels`, `extras` or `mask`.

        A mask may come with the names of its `regions`.
        """
        if "axes" in changes:
            self._origin = replace(self._origin, axes=changes.pop("axes"))
        if "mask" in changes:
            marks = self.marks.model_copy(update={"regions": changes.pop("regions", {})})
            is_shared = self._work.shares_mask and changes["mask"] is not None
            self._work = replace(self._work, mask=None, shares_mask=is_shared, marks=marks)
        lists: dict[str, Any] = {x: tuple(changes[x]) for x in changes.keys() - {"mask"}}
        self._layers = replace(self._layers, **(changes | lists))
        self.forget()
        if changes.keys() - {"mask", "extras"} or not changes:
            self._drop_cached("digest")

    def amend(self, **changes: Any) -> None:
        """Change fields of the work that no layer depends on, such as its `marks`."""
        assert not changes.keys() & {"strokes", "mask", "corrections", "result", "kept"}
        self._work = replace(self._work, **changes)

    def borrow_mask(self, mask: Mask | None) -> None:
        """Use the mask of all images, unless the image has its own."""
        if mask is not self._borrowed_mask:
            self._borrowed_mask = mask
            if self.own_mask is None:
                self._drop_cached("inputs")

    def inherit_mask(self, mask: Mask) -> None:
        """Become the image whose mask serves all."""
        marks = self.marks.model_copy(update={"regions": mask.regions})
        data = SparseLabels.of(mask.data)
        self._work = replace(self._work, mask=data, shares_mask=True, marks=marks)
        self._drop_cached("own_mask", "inputs")

    def show_mask(self, layer: Layer) -> None:
        """Have a layer with the stored mask's pixels hold that mask."""
        self._layers = replace(self._layers, mask=layer)
        self._work = replace(self._work, mask=None)

    def store_mask(self) -> None:
        """Take the mask out of its layer."""
        self._work = replace(self._work, mask=SparseLabels.of(self._mask_pixels(self._layers.mask)))
        self._layers = replace(self._layers, mask=None)

    def use_strokes(self, layer: Labels | None, is_guess: bool = False) -> None:
        """Make a layer its strokes, or propose it. Chosen strokes replace any that are stored."""
        self._layers = replace(self._layers, strokes=layer, is_guess=is_guess and layer is not None)
        if layer is not None and not is_guess:
            self._work = replace(self._work, strokes=None, is_unused=False)

    def store_strokes(self) -> None:
        """Take the strokes out of their layer."""
        if self.strokes is not None and not self._layers.is_guess:
            copy = SparseLabels.of(strokes_in(self.strokes))
            self._work = replace(self._work, strokes=copy if copy.blocks else None)
        self.use_strokes(None)

    def set_result(self, result: Result) -> None:
        """Make a result the present one. The corrections go on lying over it."""
        corrections = self._work.corrections if self.is_corrected else None
        if corrections is not None and self.image is not None:
            corrections = conformed(corrections, self.layer_image.image, self.layer_image.axes)
        self._work = replace(self._work, result=result, corrections=corrections)

    def keep(self, result: Result) -> None:
        """Add a copy of a result to those that are kept."""
        self._work = replace(self._work, kept=(*self._work.kept, result))

    def drop_kept(self, result: Result) -> None:
        """Drop a kept result."""
        kept = tuple(other for other in self._work.kept if other is not result)
        self._work = replace(self._work, kept=kept)

    def start_corrections(self, shape: tuple[int, ...]) -> None:
        """Have an array of corrections, into which the result's layer can paint."""
        if not self.is_corrected:
            self._work = replace(self._work, corrections=SparseLabels(shape, np.uint32))

    def start_outline(self, shape: tuple[int, ...]) -> SparseLabels:
        """Return the corrections of the specimen, into which its layer can paint."""
        marks = self._work.specimen
        if marks is None or marks.shape != shape:
            marks = SparseLabels(shape, np.uint32)
            self._work = replace(self._work, specimen=marks)
        self._last_outline = SparseLabels.of(marks)
        return marks

    def note_outline(self) -> None:
        """Note a correction if the specimen has been painted in. A mere redraw is none."""
        marks, last = self._work.specimen, self._last_outline
        if marks and last and not marks.equals(last):
            self._last_outline = SparseLabels.of(marks)
            self.note_correction()

    def note_correction(self) -> None:
        """Note that the result's layer may have been painted in."""
        self._correction_count += 1

    def collect_corrections(self, is_thorough: bool = True) -> None:
        """Find what has been written straight into the array of the result's layer.

        That compares all its pixels. Unless `is_thorough`, it is done only after an event.
        """
        layer = self.result.layer if self.result else None
        if layer is not None and (is_thorough or self._collected_count != self._correction_count):
            self._correction_count += layer.take_edits()
        self._collected_count = self._correction_count

    def clear_corrections(self) -> None:
        """Drop all corrections, also of the specimen. The result has to be shown anew."""
        self._work = replace(self._work, corrections=None, specimen=None)
        self.note_correction()

    def erase_class(self, class_id: int) -> None:
        """Take a class out of the stored work. The result has to be shown anew."""
        self.collect_corrections()
        work = self._work
        for labels, value in [(work.strokes, class_id), (work.corrections, class_id + 1)]:
            if labels is not None:
                erase_stored(labels, value)
        others = {i: own for i, own in work.marks.objects.items() if i != class_id}
        self.amend(marks=work.marks.model_copy(update={"objects": others}))
        self.note_correction()

    def _conform(self, image: Image, axes: str) -> None:
        """Lay all stored work out along these axes of an image, or refuse and change nothing."""
        work = self._work
        strokes = conformed(work.strokes, image, axes)
        corrections = conformed(work.corrections, image, axes)
        specimen = conformed(work.specimen, image, axes)
        results = [result for result in self.results if not result.is_pyramid]
        labels = [conformed(result.labels, image, axes) for result in results]
        self._work = replace(work, strokes=strokes, corrections=corrections, specimen=specimen)
        for result, array in zip(results, labels, strict=True):
            result.labels = array

    def _drop_cached(self, *names: str) -> None:
        for name in names:
            vars(self).pop(name, None)


def is_storable(shape: Sequence[int]) -> bool:
    """Whether a mask or a result is small enough to go into a project."""
    return math.prod(shape) <= STORED_PIXELS
