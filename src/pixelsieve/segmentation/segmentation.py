"""`Segmentation`: what the API, the widgets and the batch measure, score and export.

This file decides which pixels count: it applies the corrections, the mask, the surround and the
specimen to the labels. `object_finder`, `scores` and `files` do the work on those pixels.
"""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from pixelsieve.colours import default_colours
from pixelsieve.errors import InputError
from pixelsieve.image.axes import matched
from pixelsieve.image.boxes import Region
from pixelsieve.image.image import Image
from pixelsieve.image.no_data import NoData
from pixelsieve.image.sparse_labels import SparseLabels
from pixelsieve.image.surround import Surround, find_surround
from pixelsieve.io import exporting
from pixelsieve.io.lazy.computed import computed
from pixelsieve.io.paths import PathLike
from pixelsieve.measurement.classes import (
    Measurement,
    measure_regions,
    measure_with_profile,
    with_object_counts,
)
from pixelsieve.measurement.profiles import Profile
from pixelsieve.measurement.regions import Regions, regions_of
from pixelsieve.measurement.specimen import specimen_of
from pixelsieve.model.adjustments import WHOLE_FRAME, Adjustments, background_of
from pixelsieve.model.resolution import resolved_pixels
from pixelsieve.objects.edits import Delete, Edit, Merge, Split
from pixelsieve.progress import Progress, portion, silent
from pixelsieve.project.records import Example, Marks, ObjectEdit
from pixelsieve.segmentation.class_objects import ClassObjects
from pixelsieve.segmentation.corrections import CorrectedLabels, corrected_ids
from pixelsieve.segmentation.files import write_classes, write_objects
from pixelsieve.segmentation.object_finder import FinalIds, ObjectFinder
from pixelsieve.segmentation.scores import Scores, score_labels

if TYPE_CHECKING:
    from pixelsieve.objects.separation import Separated
    from pixelsieve.segmenter import Segmenter


@dataclass(frozen=True, eq=False)
class Segmentation:
    """An image's labels, with their corrections, mask and settings. It is immutable.

    Its methods measure the classes, find objects, score against true labels, and write files.

    Parameters
    ----------
    image
        The pixels. Their name, pixel size and place are those of all tables and files.
    predicted : Image or array
        The class ids before any correction.
    names, colours
        For each class id, a name and a colour ("#rrggbb").
    adjustments
        The background, the settings of objects, and what is left out of the measurements.
    mask : Image or array, optional
        Only pixels where it is not 0 have a class. One plane serves all planes. If it holds
        several ids, each id is a region that is also measured alone.
    corrections
        In the shape of `predicted`: the corrected id plus 1, and 0 elsewhere. `corrected` sets it.
    edits, examples
        For some class ids: the edits of its objects, and the objects that were
        classified by hand.
    surround
        What lies outside a CT scan's circle. By default it is looked for in `image`.
    given_objects
        For some class ids: object ids, used where that class gives seeds, parents or children.
    region_names
        For some ids of the mask, the name of that region.
    region_ids
        The regions, if they are not those of `mask`.
    found_specimen
        The specimen before any correction, if it has been found. `with_specimen` sets it.
    specimen_corrections
        In the shape of `predicted`: 2 where the specimen was painted in, 1 where it was painted
        out, and 0 elsewhere.
    resolved_pixels
        For some class ids, the pixel count of the smallest object that the model resolves. It
        raises the automatic minimum size of objects. `of` sets it.

    Examples
    --------
    >>> image = Image(np.zeros((2, 3)), "YX", (0.5, 0.5), "µm")
    >>> result = Segmentation(image, np.array([[1, 2, 1], [1, 2, 2]]), {1: "gap", 2: "cell"})
    >>> [row.size for row in result.corrected(np.s_[0, :], 2).measure()]
    [0.25, 1.25]
    """

    image: Image
    predicted: Any
    names: Mapping[int, str]
    colours: Mapping[int, str] = field(default_factory=dict)
    adjustments: Adjustments = field(default_factory=Adjustments)
    mask: Any = None
    corrections: SparseLabels | None = None
    edits: Mapping[int, Sequence[Edit]] = field(default_factory=dict)
    examples: Mapping[int, Sequence[Example]] = field(default_factory=dict)
    surround: Surround | Literal["auto"] | None = "auto"
    given_objects: Mapping[int, Image] = field(default_factory=dict)
    region_names: Mapping[int, str] = field(default_factory=dict)
    region_ids: Image | None = None
    found_specimen: Image | None = None
    specimen_corrections: SparseLabels | None = None
    resolved_pixels: Mapping[int, int] = field(default_factory=dict)

    @classmethod
    def of(cls, model: "Segmenter", image: Any, **keywords: Any) -> Self:
        """Segment an image, and take over the model's classes and settings.

        Parameters
        ----------
        model
            A fitted `Segmenter`. If it was trained inside a mask and gets none, this warns.
        image
            As for `Segmenter.predict`.
        **keywords
            The `axes`, `spacing`, `extras`, `mask` and `force` of `Segmenter.predict`.

        Returns
        -------
        Segmentation
        """
        predictor = model.predictor(image, **keywords)
        source = predictor.source
        if model.needs_mask_ and source.mask is None:
            warnings.warn(f"{WHOLE_FRAME} Pass a mask.", stacklevel=2)
        labels = predictor.wrap("labels", predictor.compute("labels"))
        names = {label: model.class_names_[label] for label in model.classes_.tolist()}
        colours = dict(model.class_colours_)
        return cls(
            source.image,
            labels,
            names,
            colours,
            model.adjustments_,
            source.mask,
            surround=predictor.found_surround(),
            region_names=source.region_names,
            resolved_pixels=resolved_pixels(model.model_, model.estimate_, source.image),
        )

    def corrected(self, where: Any, class_id: int) -> Self:
        """Return a copy in which some pixels are corrected to a class.

        Parameters
        ----------
        where
            An index into the labels, or a boolean array of their shape.
        class_id
            The class that they get.

        Returns
        -------
        Segmentation
            A copy with this correction over the earlier ones.
        """
        if isinstance(where, np.ndarray) and where.dtype == bool:
            where = np.nonzero(where)
        corrections = SparseLabels.of(self.editable.corrections)
        corrections[where] = class_id + 1
        return replace(self, corrections=corrections, found_specimen=None)

    def is_corrected_like(self, other: "Segmentation") -> bool:
        """Return whether `other` has the same hand corrections, of labels and specimen outline.

        Parameters
        ----------
        other
            A segmentation of the same image.

        Returns
        -------
        bool
        """
        empty = SparseLabels(self.editable.shape)
        pairs = [
            (self.corrections, other.corrections),
            (self.specimen_corrections, other.specimen_corrections),
        ]
        return all((mine or empty).equals(theirs or empty) for mine, theirs in pairs)

    def with_marks(self, marks: Marks) -> Self:
        """Return a copy with a project's splits, merges, deletions and hand-classified objects.

        Parameters
        ----------
        marks
            What the user has marked in one of the project's images.

        Returns
        -------
        Segmentation
        """
        edits = {label: tuple(map(_edit, marked.edits)) for label, marked in marks.objects.items()}
        examples = {label: marked.examples for label, marked in marks.objects.items()}
        return replace(self, edits=edits, examples=examples)

    def with_specimen(self, progress: Progress = silent) -> Self:
        """Return a copy that holds the specimen's mask, if the air around it is to be left out.

        Without this call, the mask is computed when it is first needed, and reports no progress.

        Parameters
        ----------
        progress
            As for `measure`.

        Returns
        -------
        Segmentation
        """
        void = self.adjustments.specimen_void
        if void is None or self.found_specimen:
            return self
        voids = {void, *self.adjustments.left_out}
        scanned = self.left_out.left_out_of(self.labels) if self.left_out else self.labels
        found = specimen_of(scanned, voids, self.classes.keys() - voids, progress)
        return replace(self, found_specimen=found, surround=self.left_out)

    @cached_property
    def classes(self) -> dict[int, str]:
        """The name of each class by rising id, including ids that occur only in corrections."""
        ids = sorted({*self.names, *corrected_ids(self.corrections)})
        return {label: self.names.get(label, f"class {label}") for label in ids}

    @property
    def palette(self) -> dict[int, str]:
        """The colour of each class by id, as "#rrggbb"."""
        return {i: self.colours.get(i, usual) for i, usual in default_colours(self.classes).items()}

    @property
    def background(self) -> int | None:
        """The id of the background class, which has no objects and no outlines, or None."""
        return background_of(self.classes, self.adjustments.background)

    @cached_property
    def editable(self) -> CorrectedLabels:
        """The labels as a lazy array. Writing to the array changes only `corrections`."""
        predicted = matched(self.predicted, self.image, "The labels have")
        corrections = self.corrections or SparseLabels(predicted.data.shape, np.uint32)
        mask = self.mask
        if mask is not None:
            mask = matched(mask, self.image, "The mask has", repeat=True)
        return CorrectedLabels(predicted, corrections, mask, self._no_data_id(predicted))

    @cached_property
    def labels(self) -> Image:
        """The class ids with the corrections and the mask applied, with the image's geometry."""
        data: Any = self.editable
        axes = data.labels.axes
        marked = None if data.no_data in self.classes else NoData((data.no_data, data.no_data))
        if data.mask is None and not data.corrections.blocks:
            data = data.labels.data
        elif isinstance(data.labels.data, np.ndarray):
            data = np.asarray(data)
        return replace(self.image.rearranged(data, axes), channel_names=None, no_data=marked)

    @cached_property
    def left_out(self) -> Surround | None:
        """The area outside a CT reconstruction's circle, or None if there is none to leave out."""
        if self.adjustments.keep_surround:
            return None
        return find_surround(self.image) if self.surround == "auto" else self.surround

    @cached_property
    def specimen(self) -> Image | None:
        """The mask of the specimen without the air around it, or None if all is measured."""
        found = self.with_specimen().found_specimen
        if found is None or not (self.specimen_corrections and self.specimen_corrections.blocks):
            return found
        corrected = replace(found, data=CorrectedLabels(found, self.specimen_corrections))
        return computed(found, bool, lambda region: corrected.read(*region)[0] != 0)

    @cached_property
    def regions(self) -> Regions | None:
        """The numbered areas of the mask, each measured separately, or None for fewer than two."""
        ids = self.region_ids or self.editable.mask
        return regions_of(ids, self.region_names) if ids else None

    @cached_property
    def measured_classes(self) -> dict[int, str]:
        """The class names by id, except the classes that the user excluded from measurements."""
        left_out = self.adjustments.left_out
        if self.classes and not self.classes.keys() - left_out:
            raise InputError("All classes are left out of the shares. Keep at least one.")
        return {label: name for label, name in self.classes.items() if label not in left_out}

    @cached_property
    def measured_labels(self) -> Image:
        """The labels with no-data in excluded classes, CT scan corners and around the specimen."""
        left_out = self.adjustments.left_out
        return self._without(left_out) if left_out else self._inside

    @cached_property
    def _inside(self) -> Image:
        """The labels with no-data in a CT scan's corners and in the air around the specimen.

        Objects are found in these. Classes that are excluded from measurements stay, or an object
        next to one would count as cut off by a border.
        """
        return self._without(())

    def _without(self, classes: Sequence[int]) -> Image:
        """Return the labels with no-data in `classes`, CT scan corners and around the specimen."""
        labels = self.labels
        specimen = self.specimen
        no_data_id = self.editable.no_data

        def read(region: Region) -> np.ndarray:
            ids = labels.read(*region)[0]
            is_kept = np.isin(ids, classes, invert=True)
            if specimen:
                is_kept = is_kept & specimen.read(*region)[0]
            return np.where(is_kept, ids, no_data_id)

        kept = labels
        if specimen or classes:
            kept = replace(computed(labels, labels.data.dtype, read), no_data=labels.no_data)
        return self.left_out.left_out_of(kept) if self.left_out else kept

    def measure(
        self, objects: Iterable[ClassObjects] = (), progress: Progress = silent
    ) -> list[Measurement]:
        """Measure each class's size, fraction and object count, by time point and mask region.

        Parameters
        ----------
        objects
            From `find_objects`. Their classes count these objects, and not their connected parts.
        progress
            Called with the fraction done and the step's name. It cancels by raising.

        Returns
        -------
        list of Measurement
        """
        return self.measure_with_profile(objects, progress)[0]

    def measure_with_profile(
        self, objects: Iterable[ClassObjects] = (), progress: Progress = silent
    ) -> tuple[list[Measurement], Profile]:
        """Measure each class as `measure` does, and also count its pixels in each plane.

        Parameters
        ----------
        objects, progress
            As for `measure`.

        Returns
        -------
        rows : list of Measurement
        profile : Profile
        """
        labels = self.measured_labels
        classes = self.measured_classes
        regions = self.regions
        middle = 0.5 if regions else 1
        rows, profile = measure_with_profile(
            labels, classes or None, portion(progress, 0, middle), background=self.background
        )
        surround = self.left_out.pixels_in(labels) if self.left_out else None
        rows = [row._replace(surround_left_out=surround) for row in rows]
        if regions:
            rest = portion(progress, middle, 1)
            rows += measure_regions(labels, profile.names, regions, self.background, rest)
        rows = [row._replace(in_specimen=self.specimen is not None) for row in rows]
        for found in objects:
            rows = with_object_counts(rows, found.class_id, found.counts, found.specks)
        return rows, profile

    def separate(self, class_id: int, out: Any = None, progress: Progress = silent) -> "Separated":
        """Give each object of a class an id, without the user's splits, merges and deletions.

        Parameters
        ----------
        class_id, out, progress
            As for `label_objects`.

        Returns
        -------
        Separated
            The `ids`, an array of uint32, and the `specks` that were dropped.
        """
        return self._finder.separate(class_id, out, progress)

    def find_objects(
        self, class_id: int, separated: "Separated | None" = None, progress: Progress = silent
    ) -> ClassObjects:
        """Separate, edit, track, measure and classify the objects of a class.

        Parameters
        ----------
        class_id
            The class.
        separated
            What `separate` gave, if it has run. Ids that are no numpy array are edited in place.
        progress
            As for `measure`.

        Returns
        -------
        ClassObjects
        """
        if separated is None:
            return self._finder.find(class_id, progress)
        final = self._finder.edit_and_track(class_id, separated)
        return self._finder.measure(class_id, final, progress)

    def measure_objects(
        self, class_id: int, ids: Image, progress: Progress = silent
    ) -> ClassObjects:
        """Measure and classify the objects in an image of ids, without separating or editing them.

        Parameters
        ----------
        class_id
            Their class.
        ids
            An id for each object.
        progress
            As for `measure`.

        Returns
        -------
        ClassObjects
        """
        return self._finder.measure(class_id, FinalIds(ids), progress)

    def score(self, truth: Any, progress: Progress = silent) -> Scores:
        """Compare the labels with true labels.

        Parameters
        ----------
        truth : Image or array
            Class ids. 0 is unlabelled, unless it is a class.
        progress
            As for `measure`.

        Returns
        -------
        Scores
            Each class's IoU, Dice, precision and recall, and their means.
        """
        if not isinstance(truth, Image):
            truth = matched(truth, self.image, "The truth has")
        return score_labels(self.labels, truth, self.classes, progress)

    def write(
        self,
        path: PathLike,
        objects: ClassObjects | None = None,
        full: Image | None = None,
        progress: Progress = silent,
    ) -> None:
        """Write the labels, as pixels or as outlines.

        Parameters
        ----------
        path
            Any ending of `write_image`, or ``.zip`` or ``.geojson`` for outlines. Those leave
            out the background.
        objects
            From `find_objects`, to write these in place of the classes.
        full
            If `image` is a coarser level: the image at full resolution, on which outlines lie.
        progress
            As for `measure`.
        """
        if objects is not None:
            write_objects(path, objects, self.palette, full, progress)
            return
        names = {i: name for i, name in self.classes.items() if i != self.background}
        write_classes(path, self.labels, names, self.palette, full, progress)

    def write_masks(self, path: PathLike) -> list[Path]:
        """Write a binary mask for each class.

        Parameters
        ----------
        path
            As for `pixelsieve.io.exporting.write_masks`.

        Returns
        -------
        list of Path
        """
        return exporting.write_masks(path, self.labels, self.classes)

    @cached_property
    def _finder(self) -> ObjectFinder:
        """The `ObjectFinder` of these labels, cached so that each class is separated only once."""
        return ObjectFinder(
            self.image,
            self._inside,
            self.classes,
            self.adjustments.objects,
            self.edits,
            self.examples,
            self.given_objects,
            self.resolved_pixels,
        )

    def _no_data_id(self, predicted: Image) -> int:
        """Return the id for pixels without a class.

        That is the id that the labels state, or else 0, or the type's largest value if 0 is a
        class.
        """
        if predicted.no_data and predicted.no_data.values:
            return int(predicted.no_data.values[0])
        return int(np.iinfo(predicted.data.dtype).max) if 0 in self.names else 0


def _edit(stored: ObjectEdit) -> Edit:
    """Convert an edit from a project file into a `Split`, a `Merge` or a `Delete`."""
    if stored.action == "delete":
        return Delete(stored.points, stored.time)
    if stored.action == "merge":
        return Merge(stored.points, stored.time)
    return Split(stored.points, stored.time, stored.through)
