"""Write the exports: files that are made from an image's labels or objects.

They are outlines, a mask for each class, plots, thickness images and meshes.
"""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

from pixelsieve.batch.inputs.files import ImageFiles
from pixelsieve.batch.options import OUTLINE_FORMATS
from pixelsieve.batch.results.entries import Entry, LabelsEntry, ObjectsEntry, PlainEntry
from pixelsieve.batch.results.fingerprints import file_content
from pixelsieve.batch.results.folder import SIZES, STRUCTURE
from pixelsieve.batch.results.labels import on_geometry, stored_segmentation
from pixelsieve.batch.running.planning import Planner
from pixelsieve.batch.running.structure import Rows, sizes_rows, structure_rows
from pixelsieve.batch.running.tasks import Task
from pixelsieve.io.exporting import class_mask, mask_paths
from pixelsieve.io.result_formats import RESULT_FORMATS, float_ending
from pixelsieve.io.writing import write_in_place
from pixelsieve.progress import Progress
from pixelsieve.segmentation.class_objects import ClassObjects
from pixelsieve.segmentation.segmentation import Segmentation
from pixelsieve.structure.mesh_files import write_mesh


class _Export(NamedTuple):
    """One file to export: its `name`, the result that it is made from, and how to `write` it.

    If the file's numbers belong in one of the folder's tables, `write` returns their rows.
    """

    name: str
    source: Entry
    write: Callable[[Path], Any]
    table: str = ""


@dataclass(frozen=True)
class Exporter:
    """Writes one image's outlines, class masks, plots and meshes from its labels and objects."""

    planner: Planner
    task: Task
    labels: LabelsEntry
    colours: dict[int, str]
    progress: Progress

    def run(self) -> list[Path]:
        """Write missing or outdated outlines, masks, plots and meshes. Return the paths of all."""
        planner = self.planner
        folder = planner.folder
        paths = []
        for name, source, write, table in self._exports():
            paths.append(folder.path / name)
            folder.check_no_input(name, planner.inputs)
            old = folder.current(name)
            is_foreign = old is None and os.path.lexists(folder.path / name)
            if is_foreign and not planner.may_replace(name):
                raise folder.in_the_way(name)
            if isinstance(old, PlainEntry) and old.follows(source):
                continue
            staged = folder.staging / name
            rows = write(staged)
            entry = PlainEntry(
                file=name,
                kind="export",
                content=file_content(staged),
                stem=source.stem,
                model=source.model,
                task=source.task,
                project=source.project,
                made_from=source.content,
                table=table,
                rows=rows if table else [],
            )
            folder.publish(staged, entry)
        return paths

    def _exports(self) -> Iterator[_Export]:
        """Yield the name and the writer of each wanted outline, mask, plot and mesh file."""
        options = self.planner.options
        labels = self.labels
        stem = labels.stem
        if options.outlines:
            ending = OUTLINE_FORMATS[options.outlines]
            yield _Export(f"{stem}_outlines{ending}", labels, partial(self._outlines, None))
            for suffix, objects in self._objects():
                name = f"{stem}_object_outlines{suffix}{ending}"
                yield _Export(name, objects, partial(self._outlines, objects))
        if options.class_masks:
            common = Path(f"{stem}_class{RESULT_FORMATS[self.task.format] or '.ome.tif'}")
            for label, path in mask_paths(common, labels.names).items():
                yield _Export(path.name, labels, partial(self._mask, label))
        if options.profile_plot and labels.planes:
            yield _Export(f"{stem}_profile.svg", labels, partial(self._plot, "draw_profile"))
        if options.profile_plot and any(row.time for row in labels.rows):
            course = partial(self._plot, "draw_time_course")
            yield _Export(f"{stem}_time_course.svg", labels, course)
        for label in map(int, options.structure):
            yield from self._of_structure(label)
        if options.sizes:
            for _, objects in self._objects():
                name = f"{stem}_sizes_{objects.class_id}.svg"
                yield _Export(name, objects, partial(self._sizes, objects), SIZES)

    def _of_structure(self, label: int) -> Iterator[_Export]:
        """Yield a class's files to export: its thickness plot, and any thickness image or mesh."""
        options = self.planner.options
        labels = self.labels
        name = f"{labels.stem}_thickness_{label}"
        yield _Export(f"{name}.svg", labels, partial(self._structure, label), STRUCTURE)
        if options.thickness:
            ending = float_ending(self.task.format)
            yield _Export(f"{name}{ending}", labels, partial(self._thickness, label))
        if not options.mesh:
            return
        rows = [row for row in labels.rows if row.class_id == label and not row.region]
        for row in rows:
            time = f"_t{row.time}" if len(rows) > 1 else ""
            name = f"{labels.stem}_mesh_{label}{time}.{options.mesh}"
            if row.pixels:  # a class has no mesh at a time point at which it is absent
                yield _Export(name, labels, partial(self._mesh, label, row.time))

    def _objects(self) -> Iterator[tuple[str, ObjectsEntry]]:
        """Yield a name suffix, such as "_2" or "", and the log entry of each object id file."""
        for output, name in self.planner.file_names(self.labels.stem, self.task.format).items():
            entry = self.planner.folder.current(name)
            if isinstance(entry, ObjectsEntry):
                yield output.removeprefix("objects"), entry

    @cached_property
    def _files(self) -> ImageFiles:
        return self.task.work.with_axes(self.task.files)

    @cached_property
    def _result(self) -> Segmentation:
        """The image's labels as they are in the folder, with any corrections."""
        image = self.task.work.laid_on(self._files.open()).image
        path = self.planner.folder.path / self.labels.file
        result = stored_segmentation(path, self.labels, image)
        return replace(result, colours=self.colours)

    def _class_objects(self, entry: ObjectsEntry) -> ClassObjects:
        """Read a file of objects, with its stored measurements."""
        import pandas as pd

        folder = self.planner.folder
        ids = on_geometry(folder.path / entry.file, self.labels.geometry)
        table = pd.DataFrame(list(folder.rows_of(entry)), columns=entry.columns)
        placed = replace(self._result.labels, data=ids.data, no_data=None)
        return ClassObjects(entry.class_id, placed, table)

    def _outlines(self, entry: ObjectsEntry | None, path: Path) -> None:
        objects = self._class_objects(entry) if entry else None
        self._result.write(path, objects, self._files.open_full())

    def _structure(self, label: int, path: Path) -> Rows:
        name = self.labels.names[label]
        return structure_rows(self._result.measured_labels, None, label, name, path, self.progress)

    def _sizes(self, entry: ObjectsEntry, path: Path) -> Rows:
        name = self.labels.names[entry.class_id]
        return sizes_rows(self._class_objects(entry), self._result.measured_labels, name, path)

    def _thickness(self, label: int, path: Path) -> None:
        from pixelsieve.structure.thickness import local_thickness, thickness_image

        labels = self._result.measured_labels
        values = local_thickness(labels, label, progress=self.progress)
        write_in_place(path, thickness_image(labels, values), None, self.progress)

    def _mesh(self, label: int, time: int, path: Path) -> None:
        write_mesh(path, self._result.measured_labels, label, time=time, progress=self.progress)

    def _mask(self, label: int, path: Path) -> None:
        write_in_place(path, class_mask(self._result.labels, label), None)

    def _plot(self, function: str, path: Path) -> None:
        """Plot the classes' fractions with the function of that name in `report.figures`."""
        from pixelsieve.report import figures
        from pixelsieve.report.plots import save_plot

        save_plot(path, getattr(figures, function), self.labels.profile(), self._result.palette)
