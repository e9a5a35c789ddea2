"""A batch in one table, one plot and one paragraph."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pixelsieve.batch.inputs.files import ImageFiles
from pixelsieve.batch.inputs.project_work import ImageWork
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
from pixelsieve.structure.sentences import sizes_text, structure_text

TABLE, PLOT, METHODS = FILES = "summary.csv", "summary.svg", "methods.txt"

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
    """What a batch found in all its images.

    Attributes
    ----------
    means
        Each class's mean share.
    check, checked
        The spot check of these labels, and its result once it has answers. Both may be None.
    colours
        Those of the classes.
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
    """Summarises the `measured` images. `sources` has the files of each, and the work on it."""

    folder: ResultFolder
    model: Segmenter
    adjustments: Adjustments
    measured: Sequence[ImageResult]
    sources: Mapping[str, tuple[ImageFiles, ImageWork]]

    def run(self, points: int, progress: Progress) -> Summary:
        """Write the `FILES`. With `points`, draw a spot check, unless one is under way."""
        from pixelsieve.report.figures import draw_means
        from pixelsieve.report.plots import save_plot

        analysis = Analysis(list(map(self._described, self.measured)), self.adjustments)
        means = class_means(analysis.rows)
        check, note = self._check(
            {mean.class_id: mean.class_name for mean in means}, points, progress
        )
        checked = check.result() if check else None
        structure = structure_text(exported_rows(self.folder, self.measured, STRUCTURE))
        sizes = sizes_text(exported_rows(self.folder, self.measured, SIZES))
        methods = methods_paragraph(self.model, checked, analysis, [structure, sizes])
        staging, colours = self.folder.staging, self.model.class_colours_
        write_table(staging / TABLE, _COLUMNS, _rows(means, checked))
        save_plot(staging / PLOT, draw_means, means, checked, colours)
        (staging / METHODS).write_text(
            "\n\n".join([methods, *cited_in(methods)]) + "\n", "utf-8", "replace"
        )
        for name in FILES:
            self.folder.publish_table(name)
        if check and checked:
            note = checked.summary(check.names)
        return Summary(means, check, checked, colours, " ".join([*analysis.shares(), note]).strip())

    def _check(
        self, names: dict[int, str], points: int, progress: Progress
    ) -> tuple[FolderCheck | None, str]:
        """Return the spot check of these labels, and what the user has to do. Answers are kept."""
        check = FolderCheck(self.folder.path, names)
        state = json.dumps([(one.labels.task, one.labels.change) for one in self.measured])
        answers = check.answers()
        if points and not any(answers) and not (check.is_of(state) and len(answers) == points):
            results = [partial(self._result, one) for one in self.measured]
            check.draw(results, points, state, progress)
        if check.is_of(state):
            return check, f"Look at {PAGE}, write your answers into {ANSWERS}, and run again."
        outdated = f"The answers in {ANSWERS} are of other labels. Delete it to draw new points."
        return None, outdated if any(answers) else ""

    def _result(self, one: ImageResult) -> Segmentation:
        files, work = self.sources[one.source.name]
        image = work.laid_on(work.with_axes(files).open()).image
        return stored_segmentation(self.folder.path / one.labels.file, one.labels, image)

    def _described(self, one: ImageResult) -> MeasuredImage:
        files, work = self.sources[one.source.name]
        check: dict[str, Any] = one.labels.check
        gains = [name for name in check if name.startswith("gain")]
        edits = (own.is_changed or own.has_corrections for own in one.objects)
        return MeasuredImage(
            [row._replace(image=one.source.name) for row in one.rows],
            has_mask=bool(files.mask or work.stored.mask),
            is_corrected=bool(one.labels.is_edited or work.stored.specimen or any(edits)),
            exposures=[(check[x], check[x.replace("gain", "offset")]) for x in gains] or None,
        )


def _rows(means: list[ClassMean], checked: SpotResult | None) -> Iterator[dict[str, Any]]:
    for mean in means:
        row = mean._asdict() | dict(zip(_MEAN, mean.mean, strict=True))
        row["images"] = len(mean.fractions)
        row["sd"] = float(np.std(mean.fractions, ddof=1)) if mean.fractions[1:] else None
        if checked and not mean.region:
            row.update(zip(_CORRECTED, checked.fractions[mean.class_id], strict=True))
            row["checked_points"] = checked.answered
        yield row
