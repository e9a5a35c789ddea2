"""One image of the project, with all the work on it, whether or not it has layers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from napari.layers import Labels, Layer

from napari_pixelsieve.layers import geometry
from napari_pixelsieve.layers.adapter import LayerImage, layer_image_of, with_channels
from napari_pixelsieve.layers.basics import path_of, pixels, plugin_metadata, shape_of
from napari_pixelsieve.layers.files import look_of
from napari_pixelsieve.layers.results import CorrectedLabels
from napari_pixelsieve.layers.strokes import strokes_in
from napari_pixelsieve.state.references import reference_to, reference_to_file
from napari_pixelsieve.state.result import Result, Table
from pixelsieve.errors import InputError
from pixelsieve.image.axes import matched
from pixelsieve.image.image import Image
from pixelsieve.image.inputs import ImageInputs
from pixelsieve.image.sparse_labels import SparseLabels
from pixelsieve.project.layout import conformed
from pixelsieve.project.records import Look, Marks, ObjectMarks, Reference, Setup, StoredImage

STORED_PIXELS = 1 << 28
"""A larger mask or result does not go into a project."""

_NO_MARKS = ObjectMarks()


@dataclass(eq=False)
class ImageEntry:
    """An image to learn from or to segment.

    Its pixels come from a file that the project opens (`path`, and `file` once it is open), or
    from layers that the user opened or made. Those are kept here when they leave the viewer. With
    neither, the image is missing, and `setup` says what to look for.

    Attributes
    ----------
    image, channels
        The layer that others lie on, and all layers of the image in order if there are several.
    strokes, stored_strokes
        The layer that holds its strokes, and the strokes while there is no such layer. `mask` and
        `stored_mask` are alike.
    is_guess
        Whether `strokes` is a layer that the user has neither chosen nor painted in.
    is_unused
        Whether its strokes stay out of training until painting starts on it.
    corrections
        What the user has painted into its results, as `CorrectedLabels` holds it.
    correction_count, collected_count
        Rises whenever the corrections may have changed, and what it was when they were collected.
    marks
        The edits and examples of its objects, and its spot check.
    sample_classes
        The classes' names, if it is a sample that came with strokes.
    is_forced
        Whether the user wants it segmented although the model does not know it.
    """

    setup: Setup | None = None
    path: Path | None = None
    file: Image | None = None
    image: Any = None
    channels: Sequence[Layer] = field(default_factory=list)
    axes: str | None = None
    looks: Sequence[Look] = ()
    extras: Sequence[Layer] = field(default_factory=list)
    mask: Layer | None = None
    stored_mask: SparseLabels | None = None
    strokes: Labels | None = None
    stored_strokes: SparseLabels | None = None
    is_guess: bool = False
    is_unused: bool = False
    result: Result | None = None
    kept: list[Result] = field(default_factory=list)
    corrections: SparseLabels | None = None
    correction_count: int = 0
    collected_count: int = 0
    marks: Marks = field(default_factory=Marks)
    sample_classes: dict[int, str] = field(default_factory=dict)
    is_forced: bool = False
    table: Table | None = None
    thumbnail: np.ndarray | None = None

    @property
    def name(self) -> str:
        """What the list calls it."""
        if self.setup and (self.path or self.image is None):
            return self.setup.image.name
        return (self.channels and plugin_metadata(self.image).get("name")) or self.image.name

    @property
    def location(self) -> str | None:
        """The file that it comes from."""
        if self.image is not None:
            return path_of(self.image)
        return self.setup.image.path if self.setup else None

    @property
    def is_open(self) -> bool:
        """Whether its pixels are at hand."""
        return self.file is not None or self.image is not None

    @property
    def has_strokes(self) -> bool:
        """Whether it has strokes, or a layer for them, that are not merely proposed."""
        return self.stored_strokes is not None or (self.strokes is not None and not self.is_guess)

    @property
    def has_work(self) -> bool:
        """Whether there is anything to lose."""
        return bool(self.has_strokes or self.results or self.is_corrected or self.marks)

    @property
    def is_listed(self) -> bool:
        """Whether it belongs to the project, and is not just a layer that is open."""
        return self.setup is not None or self.has_work

    @property
    def is_corrected(self) -> bool:
        """Whether it has corrections, as far as they have been collected."""
        return bool(self.corrections and self.corrections.blocks)

    @property
    def results(self) -> list[Result]:
        """The kept ones, and then the present one."""
        return [*self.kept, self.result] if self.result else list(self.kept)

    @property
    def image_layers(self) -> list[Layer]:
        """The layers that make up the image."""
        return [] if self.image is None else with_channels(self.image, self.channels)

    @property
    def sources(self) -> list[Layer]:
        """The layers that `inputs` comes from."""
        return [*self.image_layers, *self.extras, *filter(None, [self.mask])]

    @cached_property
    def layer_image(self) -> LayerImage:
        """The image as the viewer shows it."""
        if self.image is None:
            raise InputError(f"'{self.name}' is not open. Open it, or choose another image.")
        if self.file is None:
            return layer_image_of(self.image, self.axes, self.channels)
        return LayerImage(self.image, self.file, self.file.label_axes, is_assumed=False)

    @cached_property
    def inputs(self) -> ImageInputs:
        """What a model reads. It stays the same object until the image changes."""
        extras = {layer.name: self.beside(pixels(layer), layer.name) for layer in self.extras}
        mask = self.stored_mask if self.mask is None else pixels(self.mask)
        name = "mask" if self.mask is None else self.mask.name
        image = self.file or self.layer_image.image
        if mask is not None and len(mask.shape) == 2 < len(image.label_shape):
            return ImageInputs(image, extras, matched(mask, image, f"'{name}' has", repeat=True))
        return ImageInputs(image, extras, None if mask is None else self.beside(mask, name))

    @property
    def summary(self) -> str:
        """The axes and the pixel size in words, or nothing if the layers make up no image."""
        try:
            return self.layer_image.summary
        except InputError:
            return ""

    def object_marks(self, class_id: int | None) -> ObjectMarks:
        """The edits and examples of a class's objects."""
        return _NO_MARKS if class_id is None else self.marks.objects.get(class_id, _NO_MARKS)

    def forget(self) -> None:
        """Read the layers again when they are next needed."""
        if self.file is not None and self.image is not None:
            self.file = geometry.as_placed(self.file, self.image, self.file.label_axes)
        vars(self).pop("layer_image", None)
        vars(self).pop("inputs", None)

    def show_as(self, layers: Sequence[Layer]) -> None:
        """Set the layers that show the image. That alone does not change what a model reads."""
        self.image, self.channels = next(iter(layers), None), list(layers) if layers[1:] else []
        vars(self).pop("layer_image", None)

    def beside(self, data: Any, name: str) -> Image:
        """Wrap strokes, a mask or an extra image."""
        if self.file is None:
            return self.layer_image.beside(data, name)
        return replace(matched(data, self.file, f"The layer '{name}' has"), name=name)

    def labels(self) -> Image | None:
        """Its strokes as they are now, if it has any to learn from."""
        if self.strokes is not None:
            return self.beside(strokes_in(self.strokes), self.strokes.name)
        if self.stored_strokes is None or self.is_unused or not self.is_open:
            return None
        return self.beside(self.stored_strokes, self.name)

    def conform(self, image: Image, axes: str) -> None:
        """Lay all stored work out along these axes of an image, or refuse and change nothing."""
        names = ["stored_strokes", "corrections"]
        if self.stored_mask is not None and self.stored_mask.ndim > 2:  # one plane serves them all
            names.append("stored_mask")
        arrays = {name: conformed(getattr(self, name), image, axes) for name in names}
        results = [x for x in self.results if not x.is_pyramid]
        labels = [conformed(result.labels, image, axes) for result in results]
        vars(self).update(arrays)
        for result, array in zip(results, labels, strict=True):
            result.labels = array

    def store_strokes(self) -> None:
        """Take the strokes out of their layer."""
        if self.strokes is not None and not self.is_guess:
            copy = SparseLabels.of(strokes_in(self.strokes))
            self.stored_strokes = copy if copy.blocks else None
        self.strokes, self.is_guess = None, False

    def corrected(self, result: Result) -> CorrectedLabels:
        """A result under the corrections. A kept one has those of its time in its labels."""
        shape = tuple(result.finest.shape)
        if result is not self.result:
            return CorrectedLabels(result.finest, SparseLabels(shape, np.uint32))
        if self.corrections is None or (not self.is_corrected and self.corrections.shape != shape):
            self.corrections = SparseLabels(shape, np.uint32)
        return CorrectedLabels(result.finest, self.corrections)

    def collect_corrections(self) -> None:
        """Find what has been painted into the result's layer, where that is a plain array."""
        result = self.result
        shown = result.layer.data if result and result.layer is not None else None
        if result and isinstance(shown, np.ndarray) and shown.shape == tuple(result.finest.shape):
            self.correction_count += self.corrected(result).take_edits(shown)
        self.collected_count = self.correction_count

    def record(self, is_current: bool) -> StoredImage:
        """What a project keeps of it. `is_current` tells whether its result is up to date."""
        strokes = self.stored_strokes if self.strokes is None else strokes_in(self.strokes)
        mask = pixels(self.mask) if self.mask and is_storable(shape_of(self.mask)) else None
        return StoredImage(
            self._setup(),
            strokes,
            self.stored_mask if self.mask is None else mask,
            self.corrections and SparseLabels.of(self.corrections),
            self.result.stored(is_current) if self.result else None,
            tuple(result.stored(False) for result in self.kept),
            self.marks,
        )

    def _setup(self) -> Setup:
        if not self.is_open:
            assert self.setup is not None
            return self.setup
        mask = self.mask and reference_to(self.mask)
        if mask is None and self.stored_mask is not None:
            mask = (self.setup and self.setup.mask) or Reference(name="mask", is_labels=True)
        image = self.file or (self.layer_image.image if self.summary else None)
        is_own = self.path and self.file
        return Setup(
            image=reference_to_file(self.name, self.path, self.file)
            if self.path and self.file
            else reference_to(self.image),
            axes=self.axes,
            file_axes=self._file_axes(image.squeezed().axes) if image else None,
            channel_count=image.size("C") if image else None,
            channels=() if is_own else tuple(map(reference_to, self.channels)),
            extras=tuple(map(reference_to, self.extras)),
            mask=mask,
            looks=tuple(map(look_of, self.image_layers)) or tuple(self.looks),
            is_unused=self.is_unused,
        )

    def _file_axes(self, axes: str) -> str:
        """Layers of channels are stacked along a first axis, wherever their file has it."""
        in_file = "" if self.file else plugin_metadata(self.image).get("file_axes", "")
        if "C" not in in_file or "C" not in axes:
            return axes
        place, others = in_file.index("C"), axes.replace("C", "")
        return others[:place] + "C" + others[place:]


def is_storable(shape: Sequence[int]) -> bool:
    """Whether a mask or a result is small enough to go into a project."""
    return math.prod(shape) <= STORED_PIXELS
