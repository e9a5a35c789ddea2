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
    """The area of an image to segment, as region ids in `data`, with their names in `regions`.

    `data` is a copy of the mask's layer, or the layer's own array if that is too large to store.
    """

    name: str
    data: Any
    regions: Mapping[int, str]

    def equals(self, other: "Mask") -> bool:
        """Tell whether two masks have equal pixels and region names. False if too large to copy."""
        are_copies = isinstance(self.data, SparseLabels) and isinstance(other.data, SparseLabels)
        return are_copies and self.data.equals(other.data) and self.regions == other.regions


class ImageEntry:
    """One image of the project, with its file, layers, strokes, mask and segmentations.

    The pixels come from a file that the plugin opens, or from layers that the user opened or made.
    The entry holds on to such layers when they leave the viewer. An image that has neither a file
    nor layers is *missing*. Only the entry's own methods change its `origin`, `work` and `layers`.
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
        """The file and the axes that the image is read from. Empty for a layer of the user's."""
        return self._origin

    @property
    def work(self) -> Work:
        """The image's segmentations and edits by hand, and strokes or a mask that have no layer."""
        return self._work

    @property
    def layers(self) -> Layers:
        """The napari layers of the image, its extra feature images, its mask and its strokes."""
        return self._layers

    @property
    def image(self) -> Any:
        """The napari layer of the image, with which its other layers are aligned, or None."""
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
        """The user's object edits, object classifier examples and spot check on this image."""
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
        """Whether the image has napari layers whose shapes fit each other and the typed axes."""
        return bool(self.summary)

    @property
    def has_strokes(self) -> bool:
        """Whether the image has training strokes: stored, or in a layer that the user confirmed."""
        has_layer = self.strokes is not None and not self._layers.is_guess
        return has_layer or self._work.strokes is not None

    @property
    def has_work(self) -> bool:
        """Whether the image has strokes, results, corrections, object edits or a spot check."""
        return bool(self.has_strokes or self.results or self.is_corrected or self.marks)

    @property
    def is_listed(self) -> bool:
        """Whether the image belongs to the project, and is not just an open layer."""
        return self._origin.setup is not None or self.has_work or self._work.shares_mask

    @property
    def is_corrected(self) -> bool:
        """Whether the user has painted into the segmentation, as of `collect_corrections`."""
        return bool(self._work.corrections and self._work.corrections.blocks)

    @property
    def has_changed_pixels(self) -> bool:
        """Whether the open image has other pixels than when its project was saved."""
        setup = self._origin.setup
        return bool(setup and setup.digest and setup.digest != self.digest)

    @property
    def correction_count(self) -> int:
        """A counter that rises whenever the user may have painted into the segmentation."""
        return self._correction_count

    @property
    def image_layers(self) -> list[Layer]:
        """The layers that show the image itself: one, or one for each channel."""
        return [] if self.image is None else with_channels(self.image, self._layers.channels)

    @property
    def sources(self) -> list[Layer]:
        """The layers that a model reads: the image's channels, extra feature images and mask."""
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
        """The image's pixels as an `Image`, from its opened file, or else from its layers."""
        return self._origin.file or self.layer_image.image

    @cached_property
    def digest(self) -> str:
        """A hash of the image's pixels, which tells whether they have changed."""
        return pixel_digest(self.pixels)

    @cached_property
    def own_mask(self) -> Mask | None:
        """The image's own mask, or None. A mask borrowed from another image does not count.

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
        """What a model reads: the image, extra feature images and mask. Cached until changed."""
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
        """Return the user's splits, merges, deletions and examples of one class's objects."""
        return _NO_MARKS if class_id is None else self.marks.objects.get(class_id, _NO_MARKS)

    def beside(self, data: Any, name: str) -> Image:
        """Wrap an array that lies on this image, such as a mask, as an `Image` with its axes.

        If the shape does not fit, an `InputError` names the layer `name`.
        """
        if (file := self._origin.file) is None:
            return self.layer_image.beside(data, name)
        return replace(matched(data, file, f"The layer '{name}' has"), name=name)

    def labels(self) -> Image | None:
        """Return the training strokes as an image of class ids, or None if none may be used."""
        if self.strokes is not None:
            return self.beside(strokes_in(self.strokes), self.strokes.name)
        if self._work.strokes is None or self._work.is_unused or not self.is_open:
            return None
        return self.beside(self._work.strokes, self.name)

    def segmentation(self, result: Result) -> Segmentation:
        """Return a result's labels joined with the image, its mask, corrections and object edits.

        The corrections are not copied, so later painting changes them. An earlier, kept result gets
        no mask and no corrections: its labels contain those made before it was kept.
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
        """Clear the cached pixels and mask, because a layer's data or geometry has changed."""
        file = self._origin.file
        if file is not None and self.image is not None:
            placed = geometry.as_placed(file, self.image, file.label_axes)
            self._origin = replace(self._origin, file=placed)
        self._drop_cached("layer_image", "inputs", "own_mask")

    def outdate_if_pixels_changed(self) -> None:
        """Mark the segmentation as out of date if the image changed since the project was saved."""
        if self.has_changed_pixels and self.result:
            self.result.put_out_of_date()

    def use_file(self, file: Image | None, axes: str | None) -> None:
        """Take the pixels from an opened file. Refuse if stored strokes or labels do not fit."""
        if file is not None:
            self._conform(file, file.label_axes)
        self._origin = replace(self._origin, file=file, axes=axes)
        self._drop_cached("layer_image", "inputs", "own_mask", "digest")

    def use_layers(self, layers: Sequence[Layer], axes: str | None) -> None:
        """Take the pixels from the user's layers. Refuse if stored strokes or labels do not fit."""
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
        """Record which napari layers show the image, one for each channel or one for all."""
        channels = tuple(layers) if len(layers) > 1 else ()
        self._layers = replace(self._layers, image=layers[0] if layers else None, channels=channels)
        self._drop_cached("layer_image")

    def release_image_layers(self) -> None:
        """Detach the layers that show the image, and store their contrast and colours."""
        self.amend(looks=tuple(map(look_of, self.image_layers)))
        self.show_as([])

    def set_up(self, **changes: Any) -> None:
        """Change the image's `axes`, or its layers of `channels`, features (`extras`) or `mask`.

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
        """Change the image's stored flags and notes (fields of `Work`), such as `is_forced`."""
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
        """Make `layer` the holder of the image's mask, and drop the stored copy of its pixels."""
        self._layers = replace(self._layers, mask=layer)
        self._work = replace(self._work, mask=None)

    def store_mask(self) -> None:
        """Copy the mask from its layer into the entry, and detach the layer."""
        self._work = replace(self._work, mask=SparseLabels.of(self._mask_pixels(self._layers.mask)))
        self._layers = replace(self._layers, mask=None)

    def use_strokes(self, layer: Labels | None, is_guess: bool = False) -> None:
        """Make a layer the image's strokes, in place of any stored strokes.

        With `is_guess` the layer is only suggested to the user, and the stored strokes stay.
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
        """Make an empty array for the user's corrections of the segmentation, if there are none."""
        if not self.is_corrected:
            self._work = replace(self._work, corrections=SparseLabels(shape, np.uint32))

    def start_outline(self, shape: tuple[int, ...]) -> SparseLabels:
        """Return the array of what the user paints into the specimen's outline, made if need be."""
        corrections = self._work.specimen
        if corrections is None or corrections.shape != shape:
            corrections = SparseLabels(shape, np.uint32)
            self._work = replace(self._work, specimen=corrections)
        self._last_outline = SparseLabels.of(corrections)
        return corrections

    def note_outline(self) -> None:
        """Increase `correction_count` if the user has changed the specimen's outline."""
        corrections = self._work.specimen
        if corrections and self._last_outline and not corrections.equals(self._last_outline):
            self._last_outline = SparseLabels.of(corrections)
            self.note_correction()

    def note_correction(self) -> None:
        """Increase `correction_count`, because the user may have painted in the segmentation."""
        self._correction_count += 1

    def collect_corrections(self, is_thorough: bool = True) -> None:
        """Record as corrections the pixels that other code changed in the segmentation's layer.

        This compares all pixels. Without `is_thorough`, it is skipped unless `correction_count`
        has risen since the last call.
        """
        layer = self.result.layer if self.result else None
        is_due = is_thorough or self._collected_count != self._correction_count
        if layer is not None and is_due and layer.take_edits():
            self.note_correction()
        self._collected_count = self._correction_count

    def clear_corrections(self) -> None:
        """Drop the user's paint in the segmentation and specimen outline. The caller redraws."""
        self._work = replace(self._work, corrections=None, specimen=None)
        self.note_correction()

    def erase_class(self, class_id: int) -> None:
        """Erase a class's stored strokes, corrections and object edits. The caller redraws."""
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
        """Rearrange the stored strokes and labels to an image's `axes`, or refuse to change any."""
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
