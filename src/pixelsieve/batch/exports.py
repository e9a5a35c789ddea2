"""Files for other programs that follow from an image's results: outlines, masks and a plot."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

from pixelsieve.batch.fingerprints import snapshot
from pixelsieve.batch.folder import ResultFolder
from pixelsieve.batch.inputs import ImageFiles
from pixelsieve.batch.labels import MEASUREMENTS, on_geometry, profile_of
from pixelsieve.batch.options import OUTLINE_FORMATS, RESULT_FORMATS, Options
from pixelsieve.batch.record import Result
from pixelsieve.image.image import Image
from pixelsieve.io.exporting import class_mask, mask_paths, write_outlines
from pixelsieve.io.views import reduction
from pixelsieve.io.writing import write_in_place

EXPORT = "export"

_Export = tuple[str, Result, Callable[[Path], object]]
"""A file's name, the result that it follows from, and the function that writes it."""


@dataclass(frozen=True)
class Exporter:
    """Keeps one image's exports in step with its results, also when those are corrected."""

    folder: ResultFolder
    files: ImageFiles
    options: Options
    colours: dict[int, str]

    def run(self, inputs: set[Path]) -> list[Path]:
        """Write those that are missing or out of date. Return all of them."""
        folder, paths = self.folder, []
        for name, source, write in self._exports():
            paths.append(folder.path / name)
            folder.check_no_input(name, inputs)
            if folder.has_export(name, source, self.options.overwrite):
                continue
            write(staged := folder.staging / name)
            content = snapshot(staged, follow_links=False).fingerprint().content
            facts = source.stem, source.model, source.task, content, source.content
            folder.publish(staged, Result(name, EXPORT, *facts))
        return paths

    def _exports(self) -> Iterator[_Export]:
        options, stem = self.options, self.files.item.stem
        if not (options.outlines or options.class_masks or options.profile_plot):
            return
        wanted = options.file_names(stem)
        task = self.folder.record.history[wanted["labels"]][-1].task
        labels = next(result for result in self.folder.labels_of(stem) if result.task == task)
        names = {row["class_id"]: row["class_name"] for row in labels.tables[MEASUREMENTS]}
        if options.outlines:
            ending = OUTLINE_FORMATS[options.outlines]
            yield f"{stem}_outlines{ending}", labels, partial(self._classes, labels)
            if "objects" in wanted and (objects := self.folder.current(wanted["objects"])):
                write = partial(self._objects, labels, objects)
                yield f"{stem}_object_outlines{ending}", objects, write
        if options.class_masks:
            common = Path(f"{stem}_class{RESULT_FORMATS[options.format] or '.ome.tif'}")
            for label, path in mask_paths(common, names).items():
                yield path.name, labels, partial(self._mask, labels, label)
        if options.profile_plot and labels.planes:
            yield f"{stem}_profile.svg", labels, partial(self._plot, labels)

    @cached_property
    def _image(self) -> Image:
        return self.files.open().image

    @cached_property
    def _scale(self) -> tuple[float, float]:
        """Outlines are opened on the image's file, so they are in its pixels at any level."""
        full = self.files.open_full()
        return reduction(full, self._image, "Y"), reduction(full, self._image, "X")

    def _ids(self, labels: Result, file: str) -> Image:
        ids = on_geometry(self.folder.path / file, labels.geometry)
        return replace(ids, placement=self._image.placement)

    def _classes(self, labels: Result, path: Path) -> None:
        rows = (row for row in labels.tables[MEASUREMENTS] if row["objects"] is not None)
        names = {row["class_id"]: row["class_name"] for row in rows}
        write_outlines(path, self._ids(labels, labels.file), names, self.colours, scale=self._scale)

    def _objects(self, labels: Result, objects: Result, path: Path) -> None:
        label = objects.objects["class_id"]
        name = next(r["class_name"] for r in labels.tables[MEASUREMENTS] if r["class_id"] == label)
        names = {row["id"]: row.get("kind", name) for row in self.folder.rows_of(objects)}
        colours = dict.fromkeys(names, self.colours[label])
        ids = self._ids(labels, objects.file)
        write_outlines(path, ids, names, colours, objects=True, scale=self._scale)

    def _mask(self, labels: Result, label: int, path: Path) -> None:
        mask = class_mask(self._ids(labels, labels.file), label)
        placed = self._image.rearranged(mask.data, mask.axes)
        write_in_place(path, placed.like(mask.data), None)

    def _plot(self, labels: Result, path: Path) -> None:
        from matplotlib.figure import Figure

        from pixelsieve.report.figures import draw_profile

        draw_profile(figure := Figure((6, 3.5)), profile_of(labels), self.colours)
        figure.savefig(path, metadata={"Date": None})
