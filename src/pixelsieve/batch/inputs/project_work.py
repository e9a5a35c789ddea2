"""What a project brings to a batch: the work on each of its images, and its model."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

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

_DENSE_PIXELS = 1 << 26
_UNTOUCHED = StoredImage(Setup(image=LayerReference(name="")))


@dataclass(frozen=True, eq=False)
class ImageWork:
    """A project's work on one image. The default is none. It can be sent to a cluster's workers.

    `stored.mask` is the mask that applies, which may be another image's. `classes` are all
    the project's: a correction may hold one that the model lacks.
    """

    stored: StoredImage = _UNTOUCHED
    classes: Mapping[int, ClassStyle] = field(default_factory=dict)

    @property
    def is_forced(self) -> bool:
        """Whether the image is segmented even if the model does not know it."""
        return self.stored.setup.is_forced or self.stored.strokes is not None

    @property
    def has_corrections(self) -> bool:
        """Whether its labels were corrected by hand."""
        corrections = self.stored.corrections
        return bool(corrections and corrections.blocks) or self._given_labels is not None

    @property
    def _given_labels(self) -> SparseLabels | None:
        """The labels that were opened from a file, if they are still the image's result."""
        result = self.stored.result
        return result.labels if result and result.is_current and result.method is None else None

    @cached_property
    def digest(self) -> str:
        """A digest of all in the work that decides the results."""
        stored = self.stored
        setup = stored.setup
        arrays = stored.mask, stored.corrections, self._given_labels
        marks = {i: own.model_dump_json() for i, own in stored.marks.objects.items()}
        names = [self.classes.get(label) for label in sorted(corrected_ids(stored.corrections))]
        facts = setup.file_axes or setup.axes, setup.image.scale, setup.image.units, marks, names
        digest = hashlib.sha256(repr(facts).encode())
        digest.update(repr(stored.marks.regions).encode() if stored.marks.regions else b"")
        for labels in (*arrays, *filter(None, [stored.specimen])):
            blocks = labels.blocks if labels else {}
            digest.update(repr((labels and labels.shape, sorted(blocks))).encode())
            for place in sorted(blocks):
                digest.update(blocks[place].astype("<u4").tobytes())
        return digest.hexdigest()

    def with_axes(self, files: ImageFiles) -> ImageFiles:
        """Return the files with the axes that the image has in the project."""
        setup = self.stored.setup
        if not (setup.file_axes or setup.axes):
            return files

        def given(axes: str | None) -> ImageFiles:
            return replace(files, reading=replace(files.reading, axes=axes))

        return given(opened_as(setup, lambda axes: given(axes).open_full())[1])

    def laid_on(self, inputs: ImageInputs) -> ImageInputs:
        """Give an opened image its pixel size and its mask."""
        stored = self.stored
        inputs = replace(inputs, image=as_worked_on(stored.setup, inputs.image))
        if stored.mask is None:
            return inputs
        name = stored.setup.mask.name if stored.setup.mask else "mask"
        mask = drawn_mask(stored.mask, inputs.image, name)
        return replace(inputs, mask=mask, region_names=stored.marks.regions)

    def applied_to(self, result: Segmentation, mask: Image | None) -> Segmentation:
        """Return a model's result as the project shows it. The model has heeded the `mask`."""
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


class ProjectWork:
    """A project as a batch sees it."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._by_path = {_place(image.setup.image): image for image in project.images}
        self._sharing = next((image for image in project.images if image.setup.shares_mask), None)

    @property
    def key(self) -> str:
        """What marks the results that a later export may replace. Another method's stay."""
        project = self._project
        return project.study.key and f"{project.study.key} {project.settings.method}"

    def items(self) -> list[Item]:
        """Return the project's images, under the names that it gives them."""
        if not self._by_path:
            raise InputError("The project has no images. Add some under Images.")
        return [self.named(item) for item in items_at(self._by_path)]

    def named(self, item: Item) -> Item:
        """Return an image under its name in the project, if it has one."""
        stored = self._by_path.get(item.path)
        return item._replace(name=stored.setup.image.name) if stored else item

    def options(self, given: Options) -> Options:
        """Fill in the project's pixel size and class of objects, where none are given."""
        project = self._project
        if project.study.spacing and not (given.spacing or given.default_spacing):
            given = replace(given, default_spacing=project.study.spacing, units=project.study.units)
        if given.objects is None:
            marked = (label for image in project.images for label in image.marks.objects)
            counted = project.study.objects
            given = replace(given, objects=next(marked, None) if counted is None else counted)
        return given

    def on(self, item: Item) -> ImageWork:
        """Return the work on an image. One outside the project gets only the shared mask."""
        stored = self._by_path.get(item.path, _UNTOUCHED)
        if self._sharing and stored.mask is None and stored.setup.mask is None:
            setup = stored.setup.model_copy(update={"mask": self._sharing.setup.mask})
            marks = stored.marks.model_copy(update={"regions": self._sharing.marks.regions})
            stored = stored._replace(setup=setup, mask=self._sharing.mask, marks=marks)
        return ImageWork(stored._replace(kept=()), self._project.classes)

    def completed(self, files: ImageFiles, needed: list[str]) -> ImageFiles:
        """Add the files of an image's mask, and of the extra layers that are `needed`."""
        stored = self.on(files.item).stored
        setup = stored.setup
        if files.item.path in self._by_path:
            _file_of(setup.image)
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
        images = self._project.images
        return [x for x in images if x.strokes is not None and not x.setup.is_unused]

    @property
    def _extra_names(self) -> list[str]:
        """The names by which a model knows the extra layers: those of the first painted image."""
        return [reference.name for image in self._painted[:1] for reference in image.setup.extras]

    def _trained(self, progress: Progress) -> Segmenter:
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
            opened = work.laid_on(work.with_axes(files).open())
            labels = opened.image.like(
                conformed(image.strokes, opened.image, opened.image.label_axes)
            )
            inputs.append(opened)
            strokes.append(find_strokes(labels, settings.zero_is_class, opened.mask))
        return fit_strokes(inputs, strokes, settings, progress)


def _laid_out(image: Image, labels: SparseLabels) -> Image:
    """Labels of a moderate size are quicker to measure and to write as a plain array."""
    data = conformed(labels, image, image.label_axes)
    return image.like(np.asarray(data) if data.size <= _DENSE_PIXELS else data)


def _place(reference: LayerReference) -> Path:
    """An image's path. One without a file gets its name, so that it can fail alone."""
    return absolute(reference.path or reference.name or "image")


def _file_of(reference: LayerReference) -> Path:
    if reference.path is None:
        raise InputError(
            f"The layer '{reference.name}' has no file. Export the project from the Segment "
            "widget, or save that layer and use its file."
        )
    return absolute(reference.path)
