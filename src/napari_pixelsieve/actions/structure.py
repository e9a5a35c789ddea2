"""Measuring a class's structure, and the sizes of its objects, in the shown result."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from napari_pixelsieve.actions.objects import Objects
from napari_pixelsieve.actions.results import Results
from napari_pixelsieve.actions.saving import Saving
from napari_pixelsieve.layers import derived, viewport
from napari_pixelsieve.layers.structure import new_thickness
from napari_pixelsieve.state.result import Result
from napari_pixelsieve.state.session import Session
from napari_pixelsieve.workers.objects import FoundObjects, ShownLabels
from napari_pixelsieve.workers.structure import ClassStructure, measure_class
from pixelsieve.errors import InputError
from pixelsieve.io import write_image
from pixelsieve.measurement import write_table
from pixelsieve.progress import Progress
from pixelsieve.segmentation import Segmentation
from pixelsieve.structure import (
    SizeDistribution,
    check_size,
    mesh_text,
    size_distribution,
    sizes_text,
    structure_text,
)


class _Sizes(NamedTuple):
    """A size distribution, and the objects that it was measured on."""

    found: FoundObjects
    distribution: SizeDistribution


class Structures:
    """Measures a class's connectivity, surface, thickness, skeleton and object sizes.

    The numbers are kept until the segmentation changes.

    Attributes
    ----------
    source
        The segmentation that is measured, with the specimen's mask if one is used.
    last
        The latest measurement of structure.
    meshed
        The `source` from which a mesh was last made, for the report.
    """

    def __init__(
        self, session: Session, results: Results, objects: Objects, saving: Saving
    ) -> None:
        self._session = session
        self._results = results
        self.objects = objects
        self._saving = saving
        self.queue = results.queue
        self.source: ShownLabels | None = None
        self.last: ClassStructure | None = None
        self.meshed: ShownLabels | None = None
        self._rows: dict[tuple[int, int], dict[str, Any]] = {}  # by class id and time point
        self._sizes: _Sizes | None = None
        self._chosen: int | None = None
        self._source_key: object = None

    @property
    def class_id(self) -> int | None:
        """The class to measure: the user's choice, else the pores, else the Objects widget's."""
        classes = self._session.classes
        wanted = [self._chosen, classes.adjustments.specimen_void, self.objects.class_id, *classes]
        return next((class_id for class_id in wanted if class_id in classes), None)

    @property
    def sizes(self) -> SizeDistribution | None:
        """The objects' last size distribution, or None if the objects have changed since."""
        sizes = self._present_sizes()
        return sizes.distribution if sizes else None

    @property
    def status(self) -> str:
        """The status line: which class was last measured, in which result and at which time."""
        entry = self._session.current
        if not (entry and self.source and self.last):
            return ""
        shown = self.source.segmentation
        name = self._session.classes.names.get(self.last.class_id, "")
        inside = " inside the specimen" if shown.found_specimen else ""
        result = self._results.describe(entry, self.source.result)
        time = f", at time point {self.last.time}" if shown.image.size("T") > 1 else ""
        return f"Measured {name}{inside} in {result}{time}."

    def choose_class(self, class_id: int) -> None:
        """Choose the class whose thickness, connectivity, object sizes and mesh are computed."""
        self._chosen = class_id
        self._session.changed()

    def sentences(self, result: Result) -> list[str]:
        """Return the report's three texts on a segmentation: structure, object sizes and mesh.

        A text is "" if that was not computed for this segmentation.
        """
        self.advance()
        is_measured = self.source and self.source.result is result
        sizes = self._present_sizes()
        is_sized = sizes and sizes.found.request.source.result is result
        return [
            structure_text(self._structure_rows() if is_measured else []),
            sizes_text(self._size_rows() if is_sized else []),
            mesh_text() if is_measured and self.meshed is self.source else "",
        ]

    def with_labels(self, then: Callable[[Segmentation, int, int], object]) -> None:
        """Call `then` with the shown segmentation, the class id to measure, and the time point.

        If only the inside of the specimen is measured, the specimen is found first.
        """
        session = self._session
        viewer = session.viewer
        entry = session.entry
        check_size(entry.layer_image.image)
        time = viewport.place_at(viewer, entry.layer_image, viewer.dims.point).time

        def hand_over(source: ShownLabels) -> None:
            if source is not self.source:
                self._forget()
                self.source = source
            self.check_unchanged(source)
            class_id = self.class_id
            if class_id is None or class_id not in source.segmentation.measured_classes:
                raise InputError(
                    "This class is not in the result, or is ticked as not measured under "
                    "Image and options. Choose another class."
                )
            then(source.segmentation, class_id, time)

        def start(result: Result, shown: Segmentation) -> None:
            new = ShownLabels(result, shown, entry.inputs)

            def find_specimen(progress: Progress) -> ShownLabels:
                return replace(new, segmentation=shown.with_specimen(progress))

            if self.source and self.source.is_like(new):
                hand_over(self.source)
            else:
                self.queue.start(find_specimen, hand_over)

        self.advance()
        if self.source and viewer.dims.ndisplay == 3 and not self._results.shown:
            hand_over(self.source)  # the result is hidden, because its surface is shown
        else:
            self._results.with_shown(start)

    def with_objects(self, then: Callable[[FoundObjects], object]) -> None:
        """Call `then` with the objects of the chosen class. They are found first if need be."""
        objects = self.objects
        if self.class_id not in objects.class_ids:
            raise InputError("The background has no objects. Choose another class.")
        if objects.found and objects.class_id == self.class_id and not objects.queue.job:
            then(objects.found)
        elif self.class_id is not None:
            objects.choose_class(self.class_id)
            objects.find(then)

    def measure(self) -> None:
        """Measure the chosen class's connectivity, surface, skeleton and local thickness.

        Only the shown time point is measured. The thickness is added as a layer.
        """

        def start(shown: Segmentation, class_id: int, time: int) -> None:
            work = partial(measure_class, shown, class_id, time)
            self.queue.start(work, partial(self._adopt, self.source))

        self.with_labels(start)

    def measure_sizes(self) -> None:
        """Start measuring the size distribution of the chosen class's objects, for `sizes`."""

        def start(found: FoundObjects) -> None:
            shown = found.request.source.segmentation

            def adopt(distribution: SizeDistribution) -> None:
                self._sizes = _Sizes(found, distribution)

            self.queue.start(lambda _: size_distribution(found.table, shown.measured_labels), adopt)

        self.with_objects(start)

    def save_table(self, path: Path) -> None:
        """Write connectivity, surface, thickness and skeleton as CSV, a row per class and time."""
        self.advance()
        self._write_rows(path, self._structure_rows(), "Measure structure")

    def save_sizes(self, path: Path) -> None:
        """Write the percentiles of the objects' sizes as one row of CSV."""
        self._write_rows(path, self._size_rows(), "Measure sizes")

    def save_thickness(self, path: Path) -> None:
        """Write the last measured local thickness as an image."""
        self.advance()
        if (last := self.last) is None:
            raise InputError("There is no thickness yet. Click Measure structure first.")
        self._saving.write(path, lambda progress: write_image(path, last.thickness, None, progress))

    def advance(self) -> None:
        """Drop the structure measurements and their layers once the segmentation has changed."""
        entry = self._session.current
        source = self.source
        if source is None:
            return
        if entry is None or not entry.has_valid_layers or source.result not in entry.results:
            self._forget()
            return
        counting = self._session.classes.adjustments.counting
        key = source, entry.correction_count, entry.inputs, counting
        if key != self._source_key:
            self._source_key = key
            # A mere redraw also raises `correction_count`, so the labels are compared.
            shown = self._results.segmentation(entry, source.result)
            if not source.is_like(ShownLabels(source.result, shown, entry.inputs)):
                self._forget()

    def check_unchanged(self, source: ShownLabels | None) -> None:
        """Raise `InputError` if the segmentation has changed since a job started from `source`."""
        self.advance()
        if source is None or source is not self.source:
            raise InputError("The labels changed while this was being computed. Click again.")

    def _forget(self) -> None:
        session = self._session
        layers = derived.find(session.viewer, "thickness") + derived.find(session.viewer, "surface")
        if layers:
            session.display.later(partial(session.display.remove, *layers))
        self.source = self.meshed = self.last = self._source_key = None
        self._rows = {}
        session.changed()

    def _adopt(self, source: ShownLabels | None, measured: ClassStructure) -> None:
        self.check_unchanged(source)
        self.last = measured
        self._rows[measured.class_id, measured.time] = measured.structure.row()
        self._session.display.later(partial(self._show_thickness, measured))

    def _show_thickness(self, measured: ClassStructure) -> None:
        session = self._session
        entry = session.entry
        session.display.remove(*derived.find(session.viewer, "thickness"))
        if measured.structure.mean_thickness > 0:
            class_name = session.classes[measured.class_id].name
            name = f"{class_name} thickness {measured.structure.unit}".rstrip()
            layer = new_thickness(entry.layer_image, measured.thickness, measured.time, name)
            derived.add_below(session.viewer, layer, entry.strokes)

    def _present_sizes(self) -> _Sizes | None:
        found = self.objects.found
        if found and self._sizes and self._sizes.found.measured is found.measured:
            return self._sizes
        return None

    def _structure_rows(self) -> list[dict[str, Any]]:
        return [
            self._first_columns(class_id) | {"time": time} | row
            for (class_id, time), row in self._rows.items()
        ]

    def _size_rows(self) -> list[dict[str, Any]]:
        if (sizes := self._present_sizes()) is None:
            return []
        return [self._first_columns(sizes.found.request.class_id) | sizes.distribution.row()]

    def _first_columns(self, class_id: int) -> dict[str, Any]:
        name = self._session.classes.names.get(class_id, f"class {class_id}")
        return {"image": self._session.entry.name, "class_id": class_id, "class_name": name}

    def _write_rows(self, path: Path, rows: list[dict[str, Any]], button: str) -> None:
        if not rows:
            raise InputError(f"There is nothing to save yet. Click {button} first.")
        self._saving.write(path, lambda _: write_table(path, list(rows[0]), rows))
