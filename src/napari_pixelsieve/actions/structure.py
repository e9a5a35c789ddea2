"""The structure of a class, and the sizes of its objects, in the result that is shown."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from napari_pixelsieve.actions.objects import Objects
from napari_pixelsieve.actions.results import Results
from napari_pixelsieve.actions.saving import Saving
from napari_pixelsieve.layers import derived, viewport
from napari_pixelsieve.layers.structure import new_thickness
from napari_pixelsieve.state.result import Result
from napari_pixelsieve.state.session import Session
from napari_pixelsieve.workers.objects import FoundObjects, ShownLabels
from pixelsieve.errors import InputError
from pixelsieve.image import Image
from pixelsieve.io import write_image
from pixelsieve.measurement import write_table
from pixelsieve.progress import Progress
from pixelsieve.segmentation import Segmentation
from pixelsieve.structure import (
    SizeDistribution,
    check_size,
    size_distribution,
    sizes_text,
    structure_text,
)

if TYPE_CHECKING:
    from pixelsieve.structure import Structure


class ClassStructure(NamedTuple):
    """The `structure` of a class at a time point, and its local `thickness` as an image."""

    class_id: int
    time: int
    structure: "Structure"
    thickness: Image


class Structures:
    """Keeps what was measured for as long as the labels stay the same. Then all of it goes.

    Attributes
    ----------
    source
        The labels that are measured, with their specimen.
    last
        The latest measurement.
    """

    def __init__(
        self, session: Session, results: Results, objects: Objects, saving: Saving
    ) -> None:
        self._session, self._results, self.objects = session, results, objects
        self._saving, self.queue = saving, results.queue
        self.source: ShownLabels | None = None
        self.last: ClassStructure | None = None
        self._rows: dict[tuple[int, int], dict[str, Any]] = {}
        self._sized: tuple[FoundObjects, SizeDistribution] | None = None
        self._chosen: int | None = None
        self._checked: object = None

    @property
    def class_id(self) -> int | None:
        """The chosen class, or else that of the pores, or else that of the objects."""
        classes = self._session.classes
        wanted = [self._chosen, classes.adjustments.specimen_void, self.objects.class_id, *classes]
        return next((class_id for class_id in wanted if class_id in classes), None)

    @property
    def sizes(self) -> SizeDistribution | None:
        """The size distribution, for as long as its objects are those that are shown."""
        found = self.objects.found
        is_theirs = found and self._sized and self._sized[0].measured is found.measured
        return self._sized[1] if self._sized and is_theirs else None

    @property
    def status(self) -> str:
        """What was measured."""
        entry = self._session.current
        if not (entry and self.source and self.last):
            return ""
        shown = self.source.segmentation
        name = self._session.classes.names.get(self.last.class_id, "")
        inside = " inside the specimen" if shown.found_specimen else ""
        time = f", at time point {self.last.time}" if shown.image.size("T") > 1 else ""
        return (
            f"Measured {name}{inside} in {self._results.describe(entry, self.source.result)}{time}."
        )

    def choose_class(self, class_id: int) -> None:
        """Work on another class."""
        self._chosen = class_id
        self._session.changed()

    def sentences(self, result: Result) -> list[str]:
        """Return the methods and the results of all that was measured in a result."""
        self.advance()
        is_measured = self.source and self.source.result is result
        is_sized = self.sizes and self._sized and self._sized[0].request.source.result is result
        return [
            structure_text(self._structure_rows() if is_measured else []),
            sizes_text([self._sizes_row()] if is_sized else []),
        ]

    def with_labels(self, then: Callable[[Segmentation, int, int], object]) -> None:
        """Call `then` with the result and its specimen, the chosen class, and the time point."""
        session, entry = self._session, self._session.entry
        check_size(entry.layer_image.image)
        time = viewport.place_at(session.viewer, entry.layer_image, session.viewer.dims.point).time

        def hand_over(source: ShownLabels) -> None:
            if source is not self.source:
                self._forget()
                self.source = source
            self.check_unchanged(source)
            class_id = self.class_id
            if class_id is None or class_id not in source.segmentation.measured_classes:
                raise InputError("This class is not measured in the result. Choose another.")
            then(source.segmentation, class_id, time)

        def start(result: Result, shown: Segmentation) -> None:
            new = ShownLabels(result, shown, entry.inputs)
            if self.source and self.source.is_like(new):
                return hand_over(self.source)
            self.queue.start(
                lambda progress: replace(new, segmentation=shown.with_specimen(progress)), hand_over
            )

        self.advance()
        if self.source and session.viewer.dims.ndisplay == 3 and not self._results.shown:
            return hand_over(self.source)  # its surface stands in for it
        self._results.with_shown(start)

    def with_objects(self, then: Callable[[FoundObjects], object]) -> None:
        """Call `then` with the objects of the chosen class. They are found if need be."""
        objects = self.objects
        if self.class_id not in objects.class_ids:
            raise InputError("The background has no objects. Choose another class.")
        if objects.found and objects.class_id == self.class_id and not objects.queue.job:
            then(objects.found)
        elif self.class_id is not None:
            objects.choose_class(self.class_id)
            objects.find(then)

    def measure(self) -> None:
        """Measure the chosen class at the time point on the screen, and show its thickness."""

        def start(shown: Segmentation, class_id: int, time: int) -> None:
            self.queue.start(
                partial(_measured, shown, class_id, time), partial(self._adopt, self.source)
            )

        self.with_labels(start)

    def measure_sizes(self) -> None:
        """Give the size distribution of the chosen class's objects."""

        def start(found: FoundObjects) -> None:
            labels = found.request.source.segmentation

            def adopt(sizes: SizeDistribution) -> None:
                self._sized = found, sizes

            self.queue.start(
                lambda _: size_distribution(found.table, labels.measured_labels), adopt
            )

        self.with_objects(start)

    def save_table(self, path: Path) -> None:
        """Write a row for each class and time point that has been measured, as CSV."""
        self.advance()
        self._write_rows(path, self._structure_rows())

    def save_sizes(self, path: Path) -> None:
        """Write the percentiles of the sizes as CSV."""
        self._write_rows(path, [self._sizes_row()] if self.sizes else [])

    def save_thickness(self, path: Path) -> None:
        """Write the local thickness as an image."""
        self.advance()
        if (last := self.last) is None:
            raise InputError("There is no thickness yet. Click Measure structure first.")
        self._saving.write(path, lambda progress: write_image(path, last.thickness, None, progress))

    def advance(self) -> None:
        """Forget all once the labels have changed. A mere redraw counts as a correction."""
        entry, source = self._session.current, self.source
        if source is None:
            return
        if entry is None or not entry.summary or source.result not in entry.results:
            return self._forget()
        counting = self._session.classes.adjustments.counting
        if (state := (source, entry.correction_count, entry.inputs, counting)) != self._checked:
            self._checked = state
            shown = self._results.segmentation(entry, source.result)
            if not source.is_like(ShownLabels(source.result, shown, entry.inputs)):
                self._forget()

    def check_unchanged(self, source: ShownLabels | None) -> None:
        """Refuse finished work if the labels are no longer the `source` that it started from."""
        self.advance()
        if source is None or source is not self.source:
            raise InputError("The labels have changed in the meantime. Click again.")

    def _forget(self) -> None:
        session = self._session
        layers = derived.find(session.viewer, "thickness") + derived.find(session.viewer, "surface")
        if layers:
            session.display.later(partial(session.display.remove, *layers))
        self.source = self.last = self._checked = None
        self._rows = {}
        session.changed()

    def _adopt(self, source: ShownLabels | None, measured: ClassStructure) -> None:
        self.check_unchanged(source)
        self.last = measured
        self._rows[measured.class_id, measured.time] = measured.structure.row()
        self._session.display.later(partial(self._show_thickness, measured))

    def _show_thickness(self, measured: ClassStructure) -> None:
        session, entry = self._session, self._session.entry
        session.display.remove(*derived.find(session.viewer, "thickness"))
        if measured.structure.mean_thickness > 0:
            class_name = session.classes[measured.class_id].name
            name = f"{class_name} thickness {measured.structure.unit}".rstrip()
            layer = new_thickness(entry.layer_image, measured.thickness, measured.time, name)
            derived.add_below(session.viewer, layer, entry.strokes)

    def _structure_rows(self) -> list[dict[str, Any]]:
        return [self._named(i) | {"time": time} | row for (i, time), row in self._rows.items()]

    def _sizes_row(self) -> dict[str, Any]:
        assert self._sized is not None
        found, sizes = self._sized
        return self._named(found.request.class_id) | sizes.row()

    def _named(self, class_id: int) -> dict[str, Any]:
        name = self._session.classes.names.get(class_id, f"class {class_id}")
        return {"image": self._session.entry.name, "class_id": class_id, "class_name": name}

    def _write_rows(self, path: Path, rows: list[dict[str, Any]]) -> None:
        if not rows:
            raise InputError("There is nothing to save yet. Measure first.")
        self._saving.write(path, lambda _: write_table(path, list(rows[0]), rows))


def _measured(shown: Segmentation, class_id: int, time: int, progress: Progress) -> ClassStructure:
    from pixelsieve.structure import measure_structure, thickness_image

    labels = shown.measured_labels
    structure = measure_structure(labels, class_id, time=time, progress=progress)
    return ClassStructure(
        class_id, time, structure, thickness_image(labels, structure.local_thickness)
    )
