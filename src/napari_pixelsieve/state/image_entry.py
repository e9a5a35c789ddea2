"""One image of the project with all the work on it, whether or not the viewer shows it."""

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
"""A mask or a result with more pixels is not saved in a project."""

_NO_MARKS = ObjectMarks()


class Mask(NamedTuple):
    """An image's mask. `regions` has the name of each id in it.

    `data` is a copy of the mask's layer, or the layer's own array if that is too large to store.
    """

    name: str
    data: Any
    regions: Mapping[int, str]

    def equals(self, other: "Mask") -> bool:
        """Tell whether both masks are copies with equal pixels and equal region names."""
        are_copies = isinstance(self.data, SparseLabels) and isinstance(other.data, SparseLabels)
        return are_copies and self.data.equals(other.data) and self.regions == other.regions


class ImageEntry:
    """An image to learn from or to segment. Only its own methods change its three parts.

    The pixels come from a file that the plugin opens, or from layers that the user opened or made.
    The entry holds on to such layers when they leave the viewer. An image that has neither a file
    nor layers is *missing*.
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
        """Where the image's pixels come from."""
        return self._origin

    @property
    def work(self) -> Work:
        """The user's work on the image, apart from what its layers hold."""
        return self._work

    @property
    def layers(self) -> Layers:
        """The layers of the image, its extras, its mask and its strokes."""
        return self._layers

    @property
    def image(self) -> Any:
        """The image layer with which the entry's other layers are aligned, or None."""
        return self._layers.image

    @property
    def strokes(self) -> Labels | None:
        """The layer that holds the image's strokes, or None."""
        return self._layers.strokes

    @property
    def result(self) -> Result | None:
        """The image's present segmentation, or None."""
        return self._work.result

    @property
    def results(self) -> list[Result]:
        """The kept copies of earlier segmentations, followed by the present segmentation."""
        return [*self._work.kept, self.result] if self.result else list(self._work.kept)

    @property
    def marks(self) -> Marks:
        """The edits and examples of the image's objects, and its spot check."""
        return self._work.marks

    @property
    def name(self) -> str:
        """The image's name in the project's list."""
        setup = self._origin.setup
        if setup and (self._origin.path or self.image is None):
            return setup.image.name
        name_of_file = plugin_metadata(self.image).get("name") if self._layers.channels else None
        return name_of_file or self.image.name

    @property
    def location(self) -> str | None:
        """The path or the web address of the image's file, or None if it has no file."""
        if self.image is not None:
            return path_of(self.image)
        return self._origin.setup.image.path if self._origin.setup else None

    @property
    def is_open(self) -> bool:
        """Whether the image's pixels are available, from an opened file or from a layer."""
        return self._origin.file is not None or self.image is not None

    @property
    def has_valid_layers(self) -> bool:
        """Whether the image has layers that fit each other and the given axes."""
        return bool(self.summary)

    @property
    def has_strokes(self) -> bool:
        """Whether the image has stored strokes, or a strokes layer that is not only proposed."""
        has_layer = self.strokes is not None and not self._layers.is_guess
        return has_layer or self._work.strokes is not None

    @property
    def has_work(self) -> bool:
        """Whether the image has strokes, results, corrections or marks."""
        return bool(self.has_strokes or self.results or self.is_corrected or self.marks)

    @property
    def is_listed(self) -> bool:
        """Whether the image belongs to the project, and is not just an open layer."""
        return self._origin.setup is not None or self.has_work or self._work.shares_mask

    @property
    def is_corrected(self) -> bool:
        """Whether the result has corrections by hand, as of the last `collect_corrections`."""
        return bool(self._work.corrections and self._work.corrections.blocks)

    @property
    def has_changed_pixels(self) -> bool:
        """Whether the open image has other pixels than when its project was saved."""
        setup = self._origin.setup
        return bool(setup and setup.digest and setup.digest != self.digest)

    @property
    def correction_count(self) -> int:
        """A number that rises whenever the corrections may have changed."""
        return self._correction_count

    @property
    def image_layers(self) -> list[Layer]:
        """The layers that show the image itself: one, or one for each channel."""
        return [] if self.image is None else with_channels(self.image, self._layers.channels)

    @property
    def sources(self) -> list[Layer]:
        """The layers that a model reads: the image's channels, its extras and its mask."""
        masks = [] if self._layers.mask is None else [self._layers.mask]
        return [*self.image_layers, *self._layers.extras, *masks]

    @cached_property
    def layer_image(self) -> LayerImage:
        """The image with its layer and the layer's axes. Raises `InputError` if it has no layer."""
        if self.image is None:
            raise InputError(f"'{self.name}' is not open. Open it, or choose another image.")
        if (file := self._origin.file) is None:
            return layer_image_of(self.image, self._origin.axes, self._layers.channels)
        return LayerImage(self.image, file, file.label_axes, is_assumed=False)

    @property
    def pixels(self) -> Image:
        """The `Image` in the opened file, or else in the layers. The entry has to be open."""
        return self._origin.file or self.layer_image.image

    @cached_property
    def digest(self) -> str:
        """A hash of the image's pixels, which tells whether they have changed."""
        return pixel_digest(self.pixels)

    @cached_property
    def own_mask(self) -> Mask | None:
        """The image's mask, not counting a mask that another image shares.

        It stays the same object until the mask is drawn differently.
        """
        mask = self._read_mask()
        if mask is None:
            return None
        if self._last_mask is None or not self._last_mask.equals(mask):
            self._last_mask = mask
        return self._last_mask

    @cached_property
    def inputs(self) -> ImageInputs:
        """The image, its extras and its mask, as one object that is kept until they change."""
        image = self.pixels
        extras = {x.name: self.beside(pixels_on(x, image), x.name) for x in self._layers.extras}
        if self._layers.mask is not None:
            pixels_on(self._layers.mask, image)  # refuses a mask whose file lies elsewhere in space
        mask = self.own_mask or self._borrowed_mask
        if mask is None:
            return ImageInputs(image, extras)
        if isinstance(mask.data, SparseLabels):
            return ImageInputs(image, extras, drawn_mask(mask.data, image, mask.name), mask.regions)
        return ImageInputs(image, extras, self.beside(mask.data, mask.name), mask.regions)

    @property
    def summary(self) -> str:
        """The image's axes and pixel size as text, or "" if it has no valid layers."""
        try:
            return self.layer_image.summary
        except InputError:
            return ""

    def object_marks(self, class_id: int | None) -> ObjectMarks:
        """Return the edits and examples of one class's objects on this image."""
        return _NO_MARKS if class_id is None else self.marks.objects.get(class_id, _NO_MARKS)

    def beside(self, data: Any, name: str) -> Image:
        """Return an array of strokes, a mask or an extra as an `Image` with this image's axes.

        If the shape does not fit, an `InputError` names the layer `name`.
        """
        if (file := self._origin.file) is None:
            return self.layer_image.beside(data, name)
        return replace(matched(data, file, f"The layer '{name}' has"), name=name)

    def labels(self) -> Image | None:
        """Return the image's present strokes, or None if it has none that training may use."""
        if self.strokes is not None:
            return self.beside(strokes_in(self.strokes), self.strokes.name)
        if self._work.strokes is None or self._work.is_unused or not self.is_open:
            return None
        return self.beside(self._work.strokes, self.name)

    def segmentation(self, result: Result) -> Segmentation:
        """Return a result together with the image's mask, corrections and marks.

        The corrections are not copied, so later painting changes them. A kept copy gets no mask
        and no corrections: its labels contain the corrections made before it was kept.
        """
        inputs = self.inputs
        is_present = result is self.result
        return Segmentation(
            replace(inputs.image, name=self.name),
            self.beside(result.finest, result.title),
            {class_id: f"class {class_id}" for class_id in result.ids},
            mask=inputs.mask if is_present else None,
            corrections=self._work.corrections if is_present else None,
            region_names=inputs.region_names,
            specimen_corrections=self._work.specimen if is_present else None,
        ).with_marks(self.marks)

    # The methods below change the entry.

    def note_changed_layers(self) -> None:
        """Drop all that was read from the layers, because their data or geometry has changed."""
        file = self._origin.file
        if file is not None and self.image is not None:
            placed = geometry.as_placed(file, self.image, file.label_axes)
            self._origin = replace(self._origin, file=placed)
        self._drop_cached("layer_image", "inputs", "own_mask")

    def outdate_if_pixels_changed(self) -> None:
        """Mark the result as out of date if the pixels have changed since the project was saved."""
        if self.has_changed_pixels and self.result:
            self.result.put_out_of_date()

    def use_file(self, file: Image | None, axes: str | None) -> None:
        """Take the pixels from a file opened with these axes. Refuse if the work does not fit."""
        if file is not None:
            self._conform(file, file.label_axes)
        self._origin = replace(self._origin, file=file, axes=axes)
        self._drop_cached("layer_image", "inputs", "own_mask", "digest")

    def use_layers(self, layers: Sequence[Layer], axes: str | None) -> None:
        """Take the pixels from the user's layers from now on. Refuse if the work does not fit."""
        parent = layer_image_of(layers[0], axes, layers if len(layers) > 1 else ())
        self._conform(parent.image, parent.axes)
        self._origin = Origin(self._origin.setup, axes=axes)
        self.show_as(layers)
        self._drop_cached("inputs", "own_mask", "digest")

    def leave_file(self) -> None:
        """Stop reading the file, because the user has put other pixels into the image's layer."""
        self._origin = replace(self._origin, path=None, file=None)
        self._drop_cached("layer_image", "inputs", "digest")

    def set_pixel_size(self, image: Image) -> None:
        """Give the opened file's image the spacing and the units of `image`."""
        if file := self._origin.file:
            sized = replace(file, spacing=image.spacing, units=image.units)
            self._origin = replace(self._origin, file=sized)
            self._drop_cached("layer_image", "inputs")

    def show_as(self, layers: Sequence[Layer]) -> None:
        """Set the layers that show the image. The cached `inputs` stay as they are."""
        channels = tuple(layers) if len(layers) > 1 else ()
        self._layers = replace(self._layers, image=layers[0] if layers else None, channels=channels)
        self._drop_cached("layer_image")

    def release_image_layers(self) -> None:
        """Detach the layers that show the image, and store their contrast and colours."""
        self.amend(looks=tuple(map(look_of, self.image_layers)))
        self.show_as([])

    def set_up(self, **changes: Any) -> None:
        """Change the image's `axes`, or the layers that are its `channels`, `extras` or `mask`.

        With a `mask`, `regions` may give the name of each id in it.
        """
        changes_pixels = "axes" in changes or "channels" in changes
        if "axes" in changes:
            self._origin = replace(self._origin, axes=changes.pop("axes"))
        if "mask" in changes:
            marks = self.marks.model_copy(update={"regions": changes.pop("regions", {})})
            is_shared = self._work.shares_mask and changes["mask"] is not None
            self._work = replace(self._work, mask=None, shares_mask=is_shared, marks=marks)
        for name in changes.keys() & {"channels", "extras"}:
            changes[name] = tuple(changes[name])
        self._layers = replace(self._layers, **changes)
        self.note_changed_layers()
        if changes_pixels:
            self._drop_cached("digest")

    def amend(self, **changes: Any) -> None:
        """Change fields of `work` that no layer shows, such as `marks` or `is_forced`."""
        assert not changes.keys() & {"strokes", "mask", "corrections", "result", "kept"}
        self._work = replace(self._work, **changes)

    def borrow_mask(self, mask: Mask | None) -> None:
        """Set the project's shared mask, which applies unless this image has its own mask."""
        if mask is not self._borrowed_mask:
            self._borrowed_mask = mask
            if self.own_mask is None:
                self._drop_cached("inputs")

    def inherit_mask(self, mask: Mask) -> None:
        """Store the shared mask of an image that was removed, and go on sharing that mask."""
        marks = self.marks.model_copy(update={"regions": mask.regions})
        data = SparseLabels.of(mask.data)
        self._work = replace(self._work, mask=data, shares_mask=True, marks=marks)
        self._drop_cached("own_mask", "inputs")

    def show_mask(self, layer: Layer) -> None:
        """Use a layer that shows the stored mask as the mask, and drop the stored copy."""
        self._layers = replace(self._layers, mask=layer)
        self._work = replace(self._work, mask=None)

    def store_mask(self) -> None:
        """Copy the mask from its layer into the entry, and detach the layer."""
        self._work = replace(self._work, mask=SparseLabels.of(self._mask_pixels(self._layers.mask)))
        self._layers = replace(self._layers, mask=None)

    def use_strokes(self, layer: Labels | None, is_guess: bool = False) -> None:
        """Make a layer the image's strokes, in place of any stored strokes.

        With `is_guess` the layer is only proposed, and the stored strokes stay.
        """
        self._layers = replace(self._layers, strokes=layer, is_guess=is_guess and layer is not None)
        if layer is not None and not is_guess:
            self._work = replace(self._work, strokes=None, is_unused=False)

    def store_strokes(self) -> None:
        """Copy the strokes from their layer into the entry, and detach the layer."""
        if self.strokes is not None and not self._layers.is_guess:
            copy = SparseLabels.of(strokes_in(self.strokes))
            self._work = replace(self._work, strokes=copy if copy.blocks else None)
        self.use_strokes(None)

    def set_result(self, result: Result) -> None:
        """Make `result` the present segmentation. The existing corrections apply to it too."""
        corrections = self._work.corrections if self.is_corrected else None
        if corrections is not None and self.image is not None:
            corrections = conformed(corrections, self.layer_image.image, self.layer_image.axes)
        self._work = replace(self._work, result=result, corrections=corrections)

    def keep(self, result: Result) -> None:
        """Add a result to the kept copies of earlier segmentations."""
        self._work = replace(self._work, kept=(*self._work.kept, result))

    def drop_kept(self, result: Result) -> None:
        """Remove a result from the kept copies of earlier segmentations."""
        kept = tuple(other for other in self._work.kept if other is not result)
        self._work = replace(self._work, kept=kept)

    def start_corrections(self, shape: tuple[int, ...]) -> None:
        """Make an empty array for the result's corrections, unless there are corrections."""
        if not self.is_corrected:
            self._work = replace(self._work, corrections=SparseLabels(shape, np.uint32))

    def start_outline(self, shape: tuple[int, ...]) -> SparseLabels:
        """Return the array that holds the corrections of the specimen. It is made if need be."""
        corrections = self._work.specimen
        if corrections is None or corrections.shape != shape:
            corrections = SparseLabels(shape, np.uint32)
            self._work = replace(self._work, specimen=corrections)
        self._last_outline = SparseLabels.of(corrections)
        return corrections

    def note_outline(self) -> None:
        """Raise `correction_count` if the specimen's corrections differ from those last seen."""
        corrections = self._work.specimen
        if corrections and self._last_outline and not corrections.equals(self._last_outline):
            self._last_outline = SparseLabels.of(corrections)
            self.note_correction()

    def note_correction(self) -> None:
        """Raise `correction_count`, because the user may have painted in the result's layer."""
        self._correction_count += 1

    def collect_corrections(self, is_thorough: bool = True) -> None:
        """Add to the corrections what other code has written straight into the result's array.

        This compares all pixels. Without `is_thorough`, it is skipped unless `correction_count`
        has risen since the last call.
        """
        layer = self.result.layer if self.result else None
        is_due = is_thorough or self._collected_count != self._correction_count
        if layer is not None and is_due and layer.take_edits():
            self.note_correction()
        self._collected_count = self._correction_count

    def clear_corrections(self) -> None:
        """Remove all corrections of the result and the specimen. The caller redraws the result."""
        self._work = replace(self._work, corrections=None, specimen=None)
        self.note_correction()

    def erase_class(self, class_id: int) -> None:
        """Erase a class's stored strokes, corrections and marks. The caller redraws the result."""
        self.collect_corrections()
        work = self._work
        if work.strokes is not None:
            erase_stored(work.strokes, class_id)
        if work.corrections is not None:
            erase_stored(work.corrections, class_id + 1)
        others = {i: marks for i, marks in work.marks.objects.items() if i != class_id}
        self.amend(marks=work.marks.model_copy(update={"objects": others}))
        self.note_correction()

    def _read_mask(self) -> Mask | None:
        """Return the mask in the mask layer, or else the stored mask, or None."""
        if (layer := self._layers.mask) is not None:
            data = self._mask_pixels(layer)
            if is_storable(data.shape):
                data = SparseLabels.of(data)
            return Mask(layer.name, data, self.marks.regions)
        if self._work.mask is None:
            return None
        setup = self._origin.setup
        name = setup.mask.name if setup and setup.mask else "mask"
        return Mask(name, self._work.mask, self.marks.regions)

    def _mask_pixels(self, layer: Layer) -> Any:
        """Return a mask layer's array, oriented like the image.

        A mask that does not fit the image is returned as it is, so that it can still be saved.
        """
        with suppress(InputError):
            return pixels_on(layer, self.pixels)
        return pixels(layer)

    def _conform(self, image: Image, axes: str) -> None:
        """Rearrange all stored arrays to an image's `axes`, or else refuse and change nothing."""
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
    """Tell whether a mask or a result of this shape is small enough to be saved in a project."""
    return math.prod(shape) <= STORED_PIXELS
