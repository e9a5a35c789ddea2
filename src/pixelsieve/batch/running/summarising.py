"""Summarise a batch: a table and a plot of each class's mean fraction, and a methods paragraph."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pixelsieve.batch.inputs.project_work import ImageJob
from pixelsieve.batch.options import MESH_FORMATS
from pixelsieve.batch.results.entries import PlainEntry
from pixelsieve.batch.results.folder import SIZES, STRUCTURE, ResultFolder
from pixelsieve.batch.results.labels import stored_segmentation
from pixelsieve.batch.results.spot_check import ANSWERS, PAGE, FolderCheck
from pixelsieve.batch.results.tables import ImageResult, exported_rows
from pixelsieve.measurement.means import ClassMean, class_means
from pixelsieve.measurement.spot_check import SpotResult
from pixelsieve.measurement.tables import write_table
from pixelsieve.model.adjustments import Adjustments
from pixelsieve.progress import Progress
from pixelsieve.report.analysis import Analysis, MeasuredImage
from pixelsieve.report.references import cited_in
from pixelsieve.report.summary import methods_paragraph
from pixelsieve.segmentation.segmentation import Segmentation
from pixelsieve.segmenter import Segmenter
from pixelsieve.structure.sentences import mesh_text, sizes_text, structure_text

TABLE = "summary.csv"
PLOT = "summary.svg"
METHODS = "methods.txt"
FILES = (TABLE, PLOT, METHODS)

_MEAN = ("mean_fraction", "mean_fraction_low", "mean_fraction_high")
_CORRECTED = ("corrected_fraction", "corrected_fraction_low", "corrected_fraction_high")
_COLUMNS = (
    "class_id",
    "class_name",
    "region",
    "images",
    *_MEAN,
    "sd",
    *_CORRECTED,
    "checked_points",
)


class Summary(NamedTuple):
    """A batch's mean class fractions over all its images, with any check of their accuracy.

    Attributes
    ----------
    means
        Each class's mean fraction of the measured area or volume.
    check, checked
        The spot check of these labels, and its result once it has answers. Both may be None.
    colours
        The colour of each class, by its id.
    text
        The result in a few sentences.
    """

    means: list[ClassMean]
    check: FolderCheck | None
    checked: SpotResult | None
    colours: Mapping[int, str]
    text: str


@dataclass(frozen=True)
class Summariser:
    """Writes a batch's mean class fractions as a table and a plot, and a methods paragraph.

    `jobs` has each image's input files and corrections, by its name.
    """

    folder: ResultFolder
    model: Segmenter
    adjustments: Adjustments
    results: Sequence[ImageResult]
    jobs: Mapping[str, ImageJob]

    def run(self, points: int, progress: Progress) -> Summary:
        """Write the table and plot of mean class fractions and the methods text. Return the means.

        It also samples `points` random pixels for the user to check, unless such a check is under
        way.
        """
        from pixelsieve.report.figures import draw_means
        from pixelsieve.report.plots import save_plot

        analysis = Analysis(list(map(self._described, self.results)), self.adjustments)
        means = class_means(analysis.rows)
        names = {mean.class_id: mean.class_name for mean in means}
        check, note = self._spot_check(names, points, progress)
        checked = check.result() if check else None
        structure = structure_text(exported_rows(self.folder, self.results, STRUCTURE))
        sizes = sizes_text(exported_rows(self.folder, self.results, SIZES))
        meshes = mesh_text() if any(map(self._has_mesh, self.results)) else ""
        methods = methods_paragraph(self.model, checked, analysis, [structure, sizes, meshes])
        staging = self.folder.staging
        colours = self.model.class_colours_
        write_table(staging / TABLE, _COLUMNS, _rows(means, checked))
        save_plot(staging / PLOT, draw_means, means, checked, colours)
        with_references = "\n\n".join([methods, *cited_in(methods)]) + "\n"
        (staging / METHODS).write_text(with_references, "utf-8", "replace")
        for name in FILES:
            self.folder.publish_table(name)
        if check and checked:
            note = checked.summary(check.names)
        return Summary(means, check, checked, colours, " ".join([*analysis.shares(), note]).strip())

    def _spot_check(
        self, names: dict[int, str], points: int, progress: Progress
    ) -> tuple[FolderCheck | None, str]:
        """Return the random points at which the user checks the labels, or None, and a hint.

        New points are sampled only while no answer has been given, so answers are never lost.
        """
        check = FolderCheck(self.folder.path, names)
        state = json.dumps([(one.labels.task, one.labels.change) for one in self.results])
        answers = check.answers()
        is_drawn = check.is_of(state) and len(answers) == points
        if points and not is_drawn and not any(answers):
            openers = [partial(self._segmentation, result) for result in self.results]
            check.draw(openers, points, state, progress)
        if check.is_of(state):
            return check, f"Look at {PAGE}, write your answers into {ANSWERS}, and run again."
        outdated = f"The answers in {ANSWERS} are of other labels. Delete it to draw new points."
        return None, outdated if any(answers) else ""

    def _segmentation(self, result: ImageResult) -> Segmentation:
        files, work = self.jobs[result.image.name]
        image = work.open(files).image
        return stored_segmentation(self.folder.path / result.labels.file, result.labels, image)

    def _has_mesh(self, result: ImageResult) -> bool:
        """Return whether a mesh was written from an image's present labels."""
        return any(
            isinstance(entry, PlainEntry)
            and entry.file.endswith(MESH_FORMATS)
            and entry.follows(result.labels)
            for entry in self.folder.entries_of(result.labels.stem)
        )

    def _described(self, result: ImageResult) -> MeasuredImage:
        """Return an image's measurements, exposure and use of masks or edits, for the methods."""
        files, work = self.jobs[result.image.name]
        check: dict[str, Any] = result.labels.check
        gain_columns = [name for name in check if name.startswith("gain")]
        exposures = [(check[name], check[name.replace("gain", "offset")]) for name in gain_columns]
        has_edited_objects = any(one.is_changed or one.has_corrections for one in result.objects)
        return MeasuredImage(
            [row._replace(image=result.image.name) for row in result.rows],
            has_mask=bool(files.mask or work.stored.mask),
            is_corrected=bool(
                result.labels.is_edited or work.stored.specimen or has_edited_objects
            ),
            exposures=exposures or None,
        )


def _rows(means: list[ClassMean], checked: SpotResult | None) -> Iterator[dict[str, Any]]:
    """Yield a table row with each class's mean fraction, and any estimate from a spot check."""
    for mean in means:
        row = mean._asdict() | dict(zip(_MEAN, mean.mean, strict=True))
        row["images"] = len(mean.fractions)
        row["sd"] = float(np.std(mean.fractions, ddof=1)) if len(mean.fractions) > 1 else None
        if checked and not mean.region:
            row.update(zip(_CORRECTED, checked.fractions[mean.class_id], strict=True))
            row["checked_points"] = checked.answered
        yield row
