"""Files for other programs that follow from an image's results: outlines, masks and a plot."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

from pixelsieve.batch.entries import Entry, LabelsEntry, ObjectsEntry, PlainEntry
from pixelsieve.batch.fingerprints import snapshot
from pixelsieve.batch.inputs import ImageFiles
from pixelsieve.batch.labels import on_geometry, stored_segmentation
from pixelsieve.batch.options import OUTLINE_FORMATS, RESULT_FORMATS
from pixelsieve.batch.planning import Planner
from pixelsieve.batch.tasks import Task
from pixelsieve.io.exporting import class_mask, mask_paths
from pixelsieve.io.writing import write_in_place
from pixelsieve.segmentation.class_objects import ClassObjects
from pixelsieve.segmentation.segmentation import Segmentation

_Export = tuple[str, Entry, Callable[[Path], object]]
"""A file's name, the result that it follows from, and the function that writes it."""


@dataclass(frozen=True)
class Exporter:
    """Keeps one image's exports in step with its `labels` and objects, also when corrected."""

    planner: Planner
    task: Task
    labels: LabelsEntry
    colours: dict[int, str]

    def run(self) -> list[Path]:
        """Write those that are missing or out of date. Return all of them."""
        planner = self.planner
        folder = planner.folder
        paths = []
        for name, source, write in self._exports():
            paths.append(folder.path / name)
            folder.check_no_input(name, planner.inputs)
            old = folder.current(name)
            if (
                old is None
                and os.path.lexists(folder.path / name)
                and not planner.may_replace(name)
            ):
                raise folder.in_the_way(name)
            if isinstance(old, PlainEntry) and (old.task, old.made_from) == (
                source.task,
                source.content,
            ):
                continue
            write(staged := folder.staging / name)
            entry = PlainEntry(
                file=name,
                kind="export",
                content=snapshot(staged, follow_links=False).fingerprint().content,
                stem=source.stem,
                model=source.model,
                task=source.task,
                project=source.project,
                made_from=source.content,
            )
            folder.publish(staged, entry)
        return paths

    def _exports(self) -> Iterator[_Export]:
        options = self.planner.options
        labels = self.labels
        stem = labels.stem
        if options.outlines:
            ending = OUTLINE_FORMATS[options.outlines]
            yield f"{stem}_outlines{ending}", labels, partial(self._outlines, None)
            for output, name in self.planner.file_names(stem, self.task.format).items():
                if isinstance(objects := self.planner.folder.current(name), ObjectsEntry):
                    own = f"{stem}_object_outlines{output.removeprefix('objects')}{ending}"
                    yield own, objects, partial(self._outlines, objects)
        if options.class_masks:
            common = Path(f"{stem}_class{RESULT_FORMATS[self.task.format] or '.ome.tif'}")
            for label, path in mask_paths(common, labels.names).items():
                yield path.name, labels, partial(self._mask, label)
        if options.profile_plot and labels.planes:
            yield f"{stem}_profile.svg", labels, partial(self._plot, "draw_profile")
        if options.profile_plot and any(row.time for row in labels.rows):
            yield f"{stem}_time_course.svg", labels, partial(self._plot, "draw_time_course")

    @cached_property
    def _files(self) -> ImageFiles:
        return self.task.work.with_axes(self.task.files)

    @cached_property
    def _result(self) -> Segmentation:
        image = self.task.work.laid_on(self._files.open()).image
        result = stored_segmentation(
            self.planner.folder.path / self.labels.file, self.labels, image
        )
        return replace(result, colours=self.colours)

    def _outlines(self, entry: ObjectsEntry | None, path: Path) -> None:
        objects = None
        if entry:
            import pandas as pd

            folder = self.planner.folder
            ids = on_geometry(folder.path / entry.file, self.labels.geometry)
            table = pd.DataFrame(list(folder.rows_of(entry)), columns=entry.columns)
            placed = replace(self._result.labels, data=ids.data, no_data=None)
            objects = ClassObjects(entry.class_id, placed, table)
        self._result.write(path, objects, self._files.open_full())

    def _mask(self, label: int, path: Path) -> None:
        write_in_place(path, class_mask(self._result.labels, label), None)

    def _plot(self, function: str, path: Path) -> None:
        from pixelsieve.report import figures
        from pixelsieve.report.plots import save_plot

        save_plot(path, getattr(figures, function), self.labels.profile(), self._result.palette)
