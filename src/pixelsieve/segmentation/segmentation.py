"""`Segmentation`: what the API, the widgets and the batch measure, score and export."""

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
from pixelsieve.io.lazy.coarser import reduction
from pixelsieve.io.lazy.computed import computed
from pixelsieve.io.paths import PathLike, ending
from pixelsieve.io.writing import write_image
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
from pixelsieve.model.objects import ObjectSettings, check_seeds
from pixelsieve.objects.arrays import paired, read_ids
from pixelsieve.objects.edits import Delete, Edit, Merge, Split, apply_edits
from pixelsieve.objects.grid import Grid
from pixelsieve.progress import Progress, portion, silent
from pixelsieve.project.records import Example, Marks, ObjectEdit
from pixelsieve.segmentation.class_objects import (
    ClassObjects,
    Finished,
    named_numbers,
    with_examples,
    with_kinds,
)
from pixelsieve.segmentation.corrections import CorrectedLabels, corrected_ids
from pixelsieve.segmentation.scores import Scores, class_scores, count_pairs

if TYPE_CHECKING:
    from pixelsieve.objects.separation import Separated
    from pixelsieve.segmenter import Segmenter

_OUTLINE_ENDINGS = (".zip", ".geojson")


@dataclass(frozen=True, eq=False)
class Segmentation:
    """An image's labels, with all that decides how they are measured. It never changes.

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
        several ids, each is a region that gets rows of its own.
    corrections
        In the shape of `predicted`: the corrected id plus 1, and 0 elsewhere. `corrected` sets it.
    edits, examples
        For some class ids: the edits of its objects, and the objects that were
        given a kind by hand.
    surround
        What lies outside a reconstruction's circle. By default it is looked for in `image`.
    given_objects
        For some class ids: objects to take as they are where they are seeds, parents or children.
    region_names
        For some ids of the mask, the name of that region.
    region_ids
        The regions, if they are not those of `mask`.
    found_specimen
        The specimen before any correction, if it has been found. `with_specimen` sets it.
    specimen_corrections
        In the shape of `predicted`: 2 where the specimen was painted in, 1 where it was painted
        out, and 0 elsewhere.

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
        )

    def corrected(self, where: Any, class_id: int) -> Self:
        """Give some pixels a class by hand.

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
        """Tell whether both have the same corrections, of the labels and of the specimen.

        Parameters
        ----------
        other
            A segmentation of the same image.

        Returns
        -------
        bool
        """
        none = SparseLabels(self.editable.shape)
        pairs = [(self.corrections, other.corrections)]
        pairs.append((self.specimen_corrections, other.specimen_corrections))
        return all((one or none).equals(two or none) for one, two in pairs)

    def with_marks(self, marks: Marks) -> Self:
        """Take over the edits and examples that a project holds for this image.

        Parameters
        ----------
        marks
            Those of one of the project's images.

        Returns
        -------
        Segmentation
        """
        edits = {label: tuple(map(_edit, own.edits)) for label, own in marks.objects.items()}
        examples = {label: own.examples for label, own in marks.objects.items()}
        return replace(self, edits=edits, examples=examples)

    def with_specimen(self, progress: Progress = silent) -> Self:
        """Find the specimen now, if one is measured. Otherwise that is done when it is needed.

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
        """The name of each class, by rising id. A corrected id is one too."""
        ids = sorted({*self.names, *corrected_ids(self.corrections)})
        return {label: self.names.get(label, f"class {label}") for label in ids}

    @property
    def palette(self) -> dict[int, str]:
        """The colour of each of the `classes`."""
        return {i: self.colours.get(i, usual) for i, usual in default_colours(self.classes).items()}

    @property
    def background(self) -> int | None:
        """The class that has no objects and no outlines."""
        return background_of(self.classes, self.adjustments.background)

    @cached_property
    def editable(self) -> CorrectedLabels:
        """The labels as a lazy array. What is written to it goes into `corrections`."""
        predicted = matched(self.predicted, self.image, "The labels have")
        corrections = self.corrections or SparseLabels(predicted.data.shape, np.uint32)
        mask = self.mask
        if mask is not None:
            mask = matched(mask, self.image, "The mask has", repeat=True)
        return CorrectedLabels(predicted, corrections, mask, self._no_data_id(predicted))

    @cached_property
    def labels(self) -> Image:
        """The class ids with the corrections and the mask, placed like the image."""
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
        """The surround that is not measured, if there is one."""
        if self.adjustments.keep_surround:
            return None
        return find_surround(self.image) if self.surround == "auto" else self.surround

    @cached_property
    def specimen(self) -> Image | None:
        """Where the specimen is, with its corrections, or None if the air is measured too."""
        found = self.with_specimen().found_specimen
        if found is None or not (self.specimen_corrections and self.specimen_corrections.blocks):
            return found
        corrected = replace(found, data=CorrectedLabels(found, self.specimen_corrections))
        return computed(found, bool, lambda region: corrected.read(*region)[0] != 0)

    @cached_property
    def regions(self) -> Regions | None:
        """The regions that get rows of their own, if there are several."""
        ids = self.region_ids or self.editable.mask
        return regions_of(ids, self.region_names) if ids else None

    @cached_property
    def measured_classes(self) -> dict[int, str]:
        """Those of the `classes` that have a share."""
        left_out = self.adjustments.left_out
        if self.classes and not self.classes.keys() - left_out:
            raise InputError("All classes are left out of the shares. Keep at least one.")
        return {label: name for label, name in self.classes.items() if label not in left_out}

    @cached_property
    def measured_labels(self) -> Image:
        """`labels`, with all that is left out of the shares as no-data."""
        return (
            self._without(self.adjustments.left_out) if self.adjustments.left_out else self._inside
        )

    @cached_property
    def _inside(self) -> Image:
        """The labels in which objects are found. A class that is left out cuts no object."""
        return self._without(())

    def _without(self, classes: Sequence[int]) -> Image:
        """Return the labels with the surround, the air and these classes as no-data."""
        labels, specimen, gap = self.labels, self.specimen, self.editable.no_data

        def read(region: Region) -> np.ndarray:
            ids = labels.read(*region)[0]
            is_kept = np.isin(ids, classes, invert=True)
            return np.where(is_kept & specimen.read(*region)[0] if specimen else is_kept, ids, gap)

        kept = labels
        if specimen or classes:
            kept = replace(computed(labels, labels.data.dtype, read), no_data=labels.no_data)
        return self.left_out.left_out_of(kept) if self.left_out else kept

    def measure(
        self, objects: Iterable[ClassObjects] = (), progress: Progress = silent
    ) -> list[Measurement]:
        """Measure each class at each time point, and then the same in each region.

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
        """Like `measure`, and count each plane in the same pass.

        Parameters
        ----------
        objects, progress
            As for `measure`.

        Returns
        -------
        rows : list of Measurement
        profile : Profile
        """
        labels, classes, regions = self.measured_labels, self.measured_classes, self.regions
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
        """Give each object of a class an id, without the edits.

        Parameters
        ----------
        class_id, out, progress
            As for `label_objects`.

        Returns
        -------
        Separated
            The `ids`, an array of uint32, and the `specks` that were dropped.
        """
        from pixelsieve.objects.separation import separate

        check_seeds(self.adjustments.objects)
        settings = self._settings(class_id)
        seeds = None if settings.seeds is None else self._related(settings.seeds)
        labels, image = paired(self._inside, self.image, None, None)
        class_ids = (class_id, *settings.with_classes)
        return separate(labels, class_ids, image, seeds, settings.separation, out, progress)

    def find_objects(
        self, class_id: int, separated: "Separated | None" = None, progress: Progress = silent
    ) -> ClassObjects:
        """Separate, edit, track, measure and sort the objects of a class.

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
        if separated is not None:
            return self._measured(class_id, self._finish(class_id, separated), progress)
        if class_id not in self._finished:
            separated = self.separate(class_id, progress=portion(progress, 0, 0.7))
            self._finished[class_id] = self._finish(class_id, separated)
            progress = portion(progress, 0.7, 1)
        return self._measured(class_id, self._finished[class_id], progress)

    def measure_objects(
        self, class_id: int, ids: Image, progress: Progress = silent
    ) -> ClassObjects:
        """Measure and sort objects as they are.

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
        return self._measured(class_id, Finished(ids), progress)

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
        labels = self.labels
        if not isinstance(truth, Image):
            truth = matched(truth, self.image, "The truth has")
        if any(truth.size(axis) != labels.size(axis) for axis in "TZYX"):
            raise InputError(f"{truth.name} has another shape than {labels.name}. Choose another.")
        blocks = Grid.of(labels).blocks()
        regions = [Region(time, box) for time in range(labels.size("T")) for box in blocks]
        pairs = count_pairs(
            truth, regions, lambda region, _: read_ids(labels, *region), self.classes, progress
        )
        return class_scores(pairs, self.classes)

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
        colours = self.palette
        if objects is None:
            ids = self.labels
            names = {i: name for i, name in self.classes.items() if i != self.background}
        else:
            ids = objects.ids
            kinds = objects.table.get("kind", objects.table["class"])
            names = dict(zip(objects.table["id"].tolist(), kinds, strict=True))
            colours = dict.fromkeys(names, colours.get(objects.class_id, "#ffffff"))
        if ending(Path(path)) in _OUTLINE_ENDINGS:
            scale = reduction(full or ids, ids, "Y"), reduction(full or ids, ids, "X")
            numbers = named_numbers(objects.table) if objects else None
            exporting.write_outlines(
                path, ids, names, colours, bool(objects), progress, scale, numbers
            )
        else:
            write_image(path, ids, {} if objects else colours, progress)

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
    def _finished(self) -> dict[int, Finished]:
        """The objects found so far, so that related classes share the work."""
        return {}

    def _finish(self, class_id: int, separated: "Separated") -> Finished:
        from pixelsieve.objects.tracking import track_objects

        ids = replace(self.labels, data=separated.ids, no_data=None)
        missed: list[Edit] = []
        if edits := self.edits.get(class_id):
            data, missed = apply_edits(ids, edits, in_place=not isinstance(ids.data, np.ndarray))
            ids = replace(ids, data=data)
        if not (self._settings(class_id).track and ids.size("T") > 1):
            return Finished(ids, missed, separated.specks)
        data, divisions = track_objects(ids, return_divisions=True)
        return Finished(replace(ids, data=data), missed, separated.specks, divisions)

    def _related(self, class_id: int) -> Image:
        """Return the objects of a class that are the seeds, parents or children of another's."""
        if class_id in self.given_objects:
            return self.given_objects[class_id]
        if class_id not in self._finished:
            self._finished[class_id] = self._finish(class_id, self.separate(class_id))
        return self._finished[class_id].ids

    def _measured(self, class_id: int, found: Finished, progress: Progress) -> ClassObjects:
        from pixelsieve.objects.table import measure_objects

        settings = self._settings(class_id)
        children = [i for i, own in self.adjustments.objects.items() if own.parent == class_id]
        table = measure_objects(
            found.ids,
            self.image,
            labels=self._inside,
            parents=None if settings.parent is None else self._related(settings.parent),
            children={child: self._related(child) for child in sorted(children)},
            class_ids=list(self.classes),
            class_name=self.classes.get(class_id, f"class {class_id}"),
            max_clump_pixels=settings.separation.max_clump_pixels,
            progress=progress,
        )
        table = with_kinds(found.described_in(table), settings.rules)
        table = with_examples(table, found.ids, self.examples.get(class_id, ()))
        return ClassObjects(class_id, found.ids, table, list(found.missed), found.specks)

    def _settings(self, class_id: int) -> ObjectSettings:
        return self.adjustments.objects.get(class_id, ObjectSettings())

    def _no_data_id(self, predicted: Image) -> int:
        """The id that the labels state, or else 0, or the type's largest if 0 is a class."""
        if predicted.no_data and predicted.no_data.values:
            return int(predicted.no_data.values[0])
        return int(np.iinfo(predicted.data.dtype).max) if 0 in self.names else 0


def _edit(stored: ObjectEdit) -> Edit:
    if stored.action == "delete":
        return Delete(stored.points, stored.time)
    if stored.action == "merge":
        return Merge(stored.points, stored.time)
    return Split(stored.points, stored.time, stored.through)
