"""An image layer with the layers that go with it, and how a project refers to them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from napari.layers import Image as ImageLayer
from napari.layers import Labels, Layer

from napari_pixelsieve.layers.adapter import LayerImage, layer_image_of, pixels, shape_of
from napari_pixelsieve.layers.derived import path_of
from napari_pixelsieve.layers.strokes import strokes_in
from pixelsieve.errors import InputError
from pixelsieve.image.image import Image
from pixelsieve.image.inputs import ImageInputs
from pixelsieve.image.sparse_labels import SparseLabels
from pixelsieve.project.file import PaintedImage, Reference, Setup

STORED_PIXELS = 1 << 28


@dataclass(eq=False)
class ImageEntry:
    """One image to learn from or to segment.

    `channels` are all the layers that make up the image, in order, or none if it is one layer.
    `is_guess` marks a strokes layer that the user has neither chosen nor painted in. It moves on
    when another image is chosen.
    """

    image: Layer
    strokes: Labels | None = None
    is_guess: bool = False
    axes: str | None = None
    channels: Sequence[Layer] = field(default_factory=list)
    extras: Sequence[Layer] = field(default_factory=list)
    mask: Layer | None = None
    segmented_with: object = None

    @cached_property
    def layer_image(self) -> LayerImage:
        """The image with its channels and axes."""
        return layer_image_of(self.image, self.axes, self.channels)

    @cached_property
    def inputs(self) -> ImageInputs:
        """What a model reads."""
        extras = {layer.name: self._beside(layer) for layer in self.extras}
        return ImageInputs(self.layer_image.image, extras, self.mask and self._beside(self.mask))

    @property
    def summary(self) -> str:
        """The axes and the pixel size in words, or nothing if the layers make up no image."""
        try:
            channels = [f"ch{number}: {layer.name}" for number, layer in self._numbered]
            return "\n".join([self.layer_image.summary, *channels])
        except InputError:
            return ""

    @property
    def sources(self) -> list[Layer]:
        """The layers that `inputs` comes from."""
        return [self.image, *self.channels, *self.extras, *filter(None, [self.mask])]

    def forget(self) -> None:
        """Read the layers again when they are next needed."""
        for name in ("layer_image", "inputs", "_numbered"):
            vars(self).pop(name, None)

    def painted(self) -> tuple[ImageInputs, Image]:
        """The inputs, and the strokes on them."""
        assert self.strokes is not None
        return self.inputs, self.layer_image.beside(strokes_in(self.strokes), self.strokes.name)

    def record(self) -> PaintedImage:
        """What a project keeps of it."""
        setup = Setup(
            image=reference_to(self.image),
            axes=self.axes,
            channels=tuple(map(reference_to, self.channels)),
            extras=tuple(map(reference_to, self.extras)),
            mask=self.mask and reference_to(self.mask),
        )
        strokes = (
            SparseLabels(self.layer_image.shape)
            if self.strokes is None
            else strokes_in(self.strokes)
        )
        mask = pixels(self.mask) if self.mask and is_storable(self.mask) else None
        return PaintedImage(setup, strokes, mask)

    def restore(self, setup: Setup, present: Sequence[Layer]) -> list[str]:
        """Take over what a project says goes with the image, and name what is not present."""
        found = {reference: best_match(reference, present) for reference in setup.references}
        self.axes, self.mask = setup.axes, found[setup.mask] if setup.mask else None
        self.channels = list(filter(None, map(found.get, setup.channels)))
        self.extras = list(filter(None, map(found.get, setup.extras)))
        self.forget()
        return [reference.name for reference, layer in found.items() if layer is None]

    def fits(self, shape: tuple[int, ...]) -> bool:
        """Whether strokes of this shape can lie on the image."""
        return bool(self.summary and self.layer_image.axes_for(shape))

    @cached_property
    def _numbered(self) -> list[tuple[int, Layer]]:
        """Each of `channels` with the number of its first channel."""
        numbered, number = [], 1
        for layer in self.channels:
            numbered.append((number, layer))
            number += layer_image_of(layer, self.layer_image.layer_axes).image.size("C")
        return numbered

    def _beside(self, layer: Layer) -> Image:
        return self.layer_image.beside(pixels(layer), layer.name)


def is_storable(labels: Layer) -> bool:
    """Whether a mask or a result is small enough to go into a project."""
    return math.prod(shape_of(labels)) <= STORED_PIXELS


def has_origin(layer: Layer) -> bool:
    """Whether a layer came from a file or a sample, so that a project can open it again."""
    return bool(path_of(layer) or layer.source.sample)


def reference_to(layer: Layer) -> Reference:
    """Where a layer came from."""
    return Reference(
        name=layer.name,
        shape=shape_of(layer),
        is_labels=isinstance(layer, Labels),
        path=path_of(layer),
        reader=layer.source.reader_plugin,
        sample=layer.source.sample,
        scale=tuple(layer.scale),
        units=tuple(unit if unit.isidentifier() else "pixel" for unit in map(str, layer.units)),
    )


def best_match(reference: Reference, layers: Sequence[Layer]) -> Layer | None:
    """The layer of that shape from that file, or else the one of that name."""
    kind = Labels if reference.is_labels else ImageLayer
    alike = [x for x in layers if isinstance(x, kind) and shape_of(x) == reference.shape]
    named = [layer for layer in alike if layer.name == reference.name]
    if reference.path and Path(reference.path).exists():
        return next((layer for layer in named + alike if path_of(layer) == reference.path), None)
    return next(iter(named), None)
