"""What worker threads compute from a result's labels: sizes, spot checks, scores and files."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pixelsieve.dataset.strokes import check_class_count
from pixelsieve.errors import InputError
from pixelsieve.image.boxes import Region
from pixelsieve.image.image import Image
from pixelsieve.image.surround import Surround, find_surround
from pixelsieve.io.exporting import write_outlines
from pixelsieve.io.paths import ending
from pixelsieve.io.views import reduction
from pixelsieve.io.writing import write_image
from pixelsieve.measurement.classes import Measurement, measure_with_profile
from pixelsieve.measurement.profiles import Profile
from pixelsieve.measurement.spot_check import SpotCheck, SpotResult
from pixelsieve.model.adjustments import Adjustments
from pixelsieve.objects.frames import Grid, read_ids
from pixelsieve.progress import Progress, shared_out
from pixelsieve.project.records import Spots

if TYPE_CHECKING:
    from pixelsieve.segmentation.scores import Scores


class Segmentation(NamedTuple):
    """A result's labels at one moment, with all that decides how they are measured."""

    labels: Image
    names: dict[int, str]
    image: Image
    adjustments: Adjustments

    def measure(self, progress: Progress) -> tuple[list[Measurement], Profile]:
        """Each class's row, and its fraction in each plane."""
        background, surround = self.adjustments.background, self._surround()
        return measure_with_profile(
            self.labels, self.names, progress, background=background, surround=surround
        )

    def draw_spots(self, count: int, progress: Progress) -> Spots:
        """A new spot check. Each has other points, or the answers would be known."""
        labels = measured_part(self.labels, self.image, self.adjustments.keep_surround)
        check = SpotCheck(labels, count, None, classes=self.names, progress=progress)
        return Spots(check=check.to_dict([None] * count), axes=labels.axes, labels=self._print())

    def is_source_of(self, spots: Spots) -> bool:
        """Whether a spot check was drawn from these very labels."""
        return spots.labels == self._print()

    def spot_result(self, spots: Spots | None) -> SpotResult | None:
        """What a spot check says, if it has answers and is one of these labels."""
        if spots is None or not spots.answered or not self.is_source_of(spots):
            return None
        check, answers = SpotCheck.from_dict(spots.check)
        return check.score(answers)

    def score(self, truth: Image, progress: Progress) -> "Scores":
        """Compare with true labels, in which 0 is unlabelled unless it is a class."""
        from pixelsieve.segmentation.scores import class_scores

        blocks, pairs = Grid.of(self.labels).blocks(), Counter[tuple[int, int]]()
        regions = [Region(time, box) for time in range(self.labels.size("T")) for box in blocks]
        for region, share in shared_out(progress, regions):
            share(0, "Scoring")
            true, given = truth.read(*region).max(axis=0), read_ids(self.labels, *region)
            for label in self.names:
                ids, counts = np.unique(true[given == label], return_counts=True)
                found = zip(map(int, ids), counts.tolist(), strict=True)
                pairs.update({(i, label): n for i, n in found if i or 0 in self.names})
            check_class_count(len({true for true, _ in pairs}), truth.name)
        if not pairs:
            raise InputError(f"'{truth.name}' has no labels where the result has. Choose another.")
        return class_scores(pairs, self.names)

    def _surround(self) -> Surround | None:
        return None if self.adjustments.keep_surround else find_surround(self.image)

    def _print(self) -> str:
        from pixelsieve.batch.fingerprints import pixel_fingerprint

        return pixel_fingerprint(self.labels) + (" inside" if self._surround() else "")


def measured_part(labels: Image, image: Image, keep_surround: bool) -> Image:
    """Labels with a reconstruction's surround as no-data, unless that is to be kept."""
    surround = None if keep_surround else find_surround(image)
    return surround.left_out_of(labels) if surround else labels


def write_labels(
    path: Path,
    labels: Image,
    names: dict[int, str],
    colours: dict[int, str] | None,
    finest: Callable[[], Image],
    progress: Progress,
) -> None:
    """Write classes, or without colours objects, as pixels or outlines: the ending says which.

    Outlines are in the pixels of the `finest` level, on which other programs open them.
    """
    if ending(path) in (".zip", ".geojson"):
        full = finest()
        scale = reduction(full, labels, "Y"), reduction(full, labels, "X")
        write_outlines(path, labels, names, colours, colours is None, progress, scale)
    else:
        write_image(path, labels, colours or {}, progress)
