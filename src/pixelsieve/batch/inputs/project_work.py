"""What a project brings to a batch: its images, the user's work on each of them, and its model.

The *work* on an image is all that the user did to it in the Segment widget: its mask, corrections,
edits of objects, axes and pixel size.
"""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pixelsieve.batch.inputs.files import ImageFiles
from pixelsieve.batch.inputs.naming import Item, absolute, items_at
from pixelsieve.batch.options import Options
from pixelsieve.dataset.strokes import find_strokes
from pixelsieve.errors import InputError
from pixelsieve.image.image import Image
from pixelsieve.image.inputs import ImageInputs
from pixelsieve.image.sparse_labels import SparseLabels
from pixelsieve.progress import Progress
from pixelsieve.project.layout import conformed, drawn_mask
from pixelsieve.project.opening import as_worked_on, is_replaced, opened_as
from pixelsieve.project.records import ClassStyle, LayerReference, Project, Setup, StoredImage
from pixelsieve.project.training import fit_strokes, styled
from pixelsieve.segmentation.corrections import corrected_ids
from pixelsieve.segmentation.segmentation import Segmentation
from pixelsieve.segmenter import Segmenter

_DENSE_PIXELS = 1 << 26  # stored labels up to this size become a plain array
_UNTOUCHED = StoredImage(Setup(image=LayerReference(name="")))


@dataclass(frozen=True, eq=False)
class ImageWork:
    """A project's mask, corrections, axes and pixel size for one image, to apply in a batch.

    ``ImageWork()`` applies nothing. `stored.mask` may be shared from another image. `classes` holds
    all classes of the project, because a correction may use one that the model lacks. It can be
    sent to a cluster's workers.
    """

    stored: StoredImage = _UNTOUCHED
    classes: Mapping[int, ClassStyle] = field(default_factory=dict)

    @property
    def is_forced(self) -> bool:
        """Whether the image is segmented even if it is very different from the training images."""
        return self.stored.setup.is_forced or self.stored.strokes is not None

    @property
    def has_corrections(self) -> bool:
        """Whether the image's labels were corrected by hand, or were opened from a file."""
        corrections = self.stored.corrections
        return bool(corrections and corrections.blocks) or self._given_labels is not None

    @property
    def _given_labels(self) -> SparseLabels | None:
        """The image's current segmentation if the user loaded it from a file, or else None."""
        result = self.stored.result
        return result.labels if result and result.is_current and result.method is None else None

    @cached_property
    def digest(self) -> str:
        """A hash of the image's mask, corrections, axes and pixel size, to detect old results.

        It is stored in results folders, and includes the `repr` of each corrected class's style.
        """
        stored = self.stored
        setup = stored.setup
        marks = {label: marks.model_dump_json() for label, marks in stored.marks.objects.items()}
        styles = [self.classes.get(label) for label in sorted(corrected_ids(stored.corrections))]
        facts = setup.file_axes or setup.axes, setup.image.scale, setup.image.units, marks, styles
        digest = hashlib.sha256(repr(facts).encode())
        if stored.marks.regions:
            digest.update(repr(stored.marks.regions).encode())
        arrays = [stored.mask, stored.corrections, self._given_labels]
        if stored.specimen:
            arrays.append(stored.specimen)
        for labels in arrays:
            blocks = labels.blocks if labels else {}
            digest.update(repr((labels and labels.shape, sorted(blocks))).encode())
            for place in sorted(blocks):
                digest.update(blocks[place].astype("<u4").tobytes())
        return digest.hexdigest()

    def with_axes(self, files: ImageFiles) -> ImageFiles:
        """Return `files`, set to read the image with the axes that it has in the project."""
        setup = self.stored.setup
        if not (setup.file_axes or setup.axes):
            return files

        def given(axes: str | None) -> ImageFiles:
            return replace(files, reading=replace(files.reading, axes=axes))

        _, needed_axes = opened_as(setup, lambda axes: given(axes).open_full())
        return given(needed_axes)

    def open(self, files: ImageFiles) -> ImageInputs:
        """Open an image with the axes, the pixel size and the mask that it has in the project."""
        return self.laid_on(self.with_axes(files).open())

    def laid_on(self, inputs: ImageInputs) -> ImageInputs:
        """Give an opened image the pixel size and the mask that it has in the project."""
        stored = self.stored
        inputs = replace(inputs, image=as_worked_on(stored.setup, inputs.image))
        if stored.mask is None:
            return inputs
        name = stored.setup.mask.name if stored.setup.mask else "mask"
        mask = drawn_mask(stored.mask, inputs.image, name)
        return replace(inputs, mask=mask, region_names=stored.marks.regions)

    def applied_to(self, result: Segmentation, mask: Image | None) -> Segmentation:
        """Return a segmentation with the project's corrections, object edits, names and colours.

        If the project holds current labels for the image, they replace the model's. `mask` is for
        those labels and the corrections only, because the model has applied it already.
        """
        stored = self.stored
        image = result.image
        names = dict(result.names)
        if stored.result and stored.result.is_current and not is_replaced(stored.setup, image):
            result = replace(result, predicted=_laid_out(image, stored.result.labels), mask=mask)
            names = {label: f"class {label}" for label in stored.result.ids}
        if stored.corrections is not None:
            corrections = conformed(stored.corrections, image, image.label_axes)
            result = replace(result, corrections=corrections, mask=mask)
        ids = {*names, *corrected_ids(stored.corrections)}
        styles = {label: style for label, style in self.classes.items() if label in ids}
        names |= {label: style.name for label, style in styles.items()}
        colours = {**result.colours, **{label: style.colour for label, style in styles.items()}}
        outline = conformed(stored.specimen, image, image.label_axes)
        result = replace(result, names=names, colours=colours, specimen_corrections=outline)
        return result.with_marks(stored.marks)


class ImageJob(NamedTuple):
    """One image of a batch: its input files, and the mask and corrections saved in a project."""

    files: ImageFiles
    work: ImageWork


class ProjectWork:
    """Gives a batch a saved project's images, options, model, masks and corrections."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._by_path = {_place(image.setup.image): image for image in project.images}
        self._sharing = next((image for image in project.images if image.setup.shares_mask), None)

    @property
    def key(self) -> str:
        """The project's id and segmentation method, as a text that tags its exported files.

        A later export replaces only files with the same tag.
        """
        project = self._project
        return project.study.key and f"{project.study.key} {project.settings.method}"

    def items(self) -> list[Item]:
        """Return the project's images as inputs of a batch, under their names in the project."""
        if not self._by_path:
            raise InputError("The project has no images. Add some under Images.")
        return [self.named(item) for item in items_at(self._by_path)]

    def named(self, item: Item) -> Item:
        """Return a batch's image renamed to its name in the project, if it is in the project."""
        stored = self._by_path.get(item.path)
        return item._replace(name=stored.setup.image.name) if stored else item

    def options(self, given: Options) -> Options:
        """Return batch options with the project's pixel size and class to count, where unset."""
        project = self._project
        if project.study.spacing and not (given.spacing or given.default_spacing):
            given = replace(given, default_spacing=project.study.spacing, units=project.study.units)
        if given.objects is None:
            class_id = project.study.objects
            if class_id is None:
                edited = (label for image in project.images for label in image.marks.objects)
                class_id = next(edited, None)
            given = replace(given, objects=class_id)
        return given

    def on(self, item: Item) -> ImageWork:
        """Return the mask, corrections, axes and pixel size that the project holds for an image.

        An image outside the project gets only the mask that all images share.
        """
        stored = self._by_path.get(item.path, _UNTOUCHED)
        if self._sharing and stored.mask is None and stored.setup.mask is None:
            setup = stored.setup.model_copy(update={"mask": self._sharing.setup.mask})
            marks = stored.marks.model_copy(update={"regions": self._sharing.marks.regions})
            stored = stored._replace(setup=setup, mask=self._sharing.mask, marks=marks)
        return ImageWork(stored._replace(kept=()), self._project.classes)

    def completed(self, files: ImageFiles, needed: list[str]) -> ImageFiles:
        """Return `files` with the project's paths of the mask and the `needed` extra images."""
        stored = self.on(files.item).stored
        setup = stored.setup
        if files.item.path in self._by_path:
            _file_of(setup.image)  # refuses an image that has no file
        if any(channel.path != setup.image.path for channel in setup.channels):
            raise InputError(
                f"The channels of {setup.image.name} come from several files. Export the project "
                "from the Segment widget."
            )
        extras = {reference.name: reference for reference in setup.extras}
        extras |= dict(zip(self._extra_names, setup.extras, strict=False))
        paths = {name: _file_of(extras[name]) for name in needed if name in extras}
        files = replace(files, extras=files.extras | paths)
        if stored.mask is not None:
            return replace(files, mask=None)
        return replace(files, mask=_file_of(setup.mask)) if setup.mask else files

    def model(self, progress: Progress) -> Segmenter:
        """Return the project's model. If it was saved before training had ended, train it."""
        project = self._project
        return styled(
            project.model or self._trained(progress), project.classes, project.adjustments
        )

    @cached_property
    def _painted(self) -> list[StoredImage]:
        """The images whose strokes train the model."""
        images = self._project.images
        return [x for x in images if x.strokes is not None and not x.setup.is_unused]

    @property
    def _extra_names(self) -> list[str]:
        """The names of the model's extra feature images, taken from the first training image."""
        return [reference.name for image in self._painted[:1] for reference in image.setup.extras]

    def _trained(self, progress: Progress) -> Segmenter:
        """Train a model on the project's strokes, with the images read from their files."""
        settings = self._project.settings
        if not self._painted:
            raise InputError(
                "The project has neither a model nor strokes. Paint some, and save it."
            )
        reading = self.options(Options()).with_defaults(settings.view)
        inputs: list[ImageInputs] = []
        strokes = []
        for image in self._painted:
            item = Item(_place(image.setup.image), image.setup.image.name, "")
            work = self.on(item)
            files = self.completed(ImageFiles(item, reading, None, {}), self._extra_names)
            opened = work.open(files)
            painted = conformed(image.strokes, opened.image, opened.image.label_axes)
            labels = opened.image.like(painted)
            inputs.append(opened)
            strokes.append(find_strokes(labels, settings.zero_is_class, opened.mask))
        return fit_strokes(inputs, strokes, settings, progress)


def _laid_out(image: Image, labels: SparseLabels) -> Image:
    """Return stored labels with the axes of `image`. Small ones become a quicker, dense array."""
    data = conformed(labels, image, image.label_axes)
    return image.like(np.asarray(data) if data.size <= _DENSE_PIXELS else data)


def _place(reference: LayerReference) -> Path:
    """Return the absolute path of an image layer's file.

    A layer without a file gets a path made of its name, so that only this image fails in a batch.
    """
    return absolute(reference.path or reference.name or "image")


def _file_of(reference: LayerReference) -> Path:
    """Return the absolute path of a layer's file, or raise `InputError` if it has no file."""
    if reference.path is None:
        raise InputError(
            f"The layer '{reference.name}' has no file. Export the project from the Segment "
            "widget, or save that layer and use its file."
        )
    return absolute(reference.path)
