"""The strata from which a spot check draws its points: each class's edge, and its inside."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from pixelsieve.dataset.strokes import check_class_count
from pixelsieve.errors import InputError
from pixelsieve.image.boxes import Region, grown, split, whole, within
from pixelsieve.image.image import Image
from pixelsieve.objects.arrays import read_ids
from pixelsieve.objects.regions import run_starts
from pixelsieve.progress import Progress, shared_out

# The blocks are fixed, so that the points do not depend on how the labels are stored.
_PLANE_BLOCK = (1, 2048, 2048)
_VOLUME_BLOCK = (32, 512, 512)


class Stratum(NamedTuple):
    """A group of pixels for stratified sampling: the edge of one class, or its inside.

    A pixel is at the edge if it shares a side with a pixel of another value.
    """

    label: int
    at_edge: bool


class Strata:
    """Counts the pixels of each class in a label image, and samples random pixels of each.

    With `by_edge`, each class's edge pixels are counted and drawn apart from its other pixels.

    Attributes
    ----------
    sizes, class_sizes
        The number of pixels of each stratum, and of each id.
    """

    def __init__(self, labels: Image, by_edge: bool, progress: Progress) -> None:
        self._labels = labels
        self._by_edge = by_edge
        boxes = split(whole(labels.volume), _VOLUME_BLOCK if labels.size("Z") > 1 else _PLANE_BLOCK)
        regions = [Region(time, box) for time in range(labels.size("T")) for box in boxes]
        self._counts: dict[Region, Counter[Stratum]] = {}
        self.sizes: Counter[Stratum] = Counter()
        self.class_sizes: Counter[int] = Counter()
        for region, share in shared_out(progress, regions):
            share(0, "Drawing points")
            self._counts[region] = self._counted(region)
            self.sizes.update(self._counts[region])
            for stratum, count in self._counts[region].items():
                self.class_sizes[stratum.label] += count
            check_class_count(sum(label > 0 for label in self.class_sizes), labels.name)

    def drawn(
        self, counts: Mapping[Stratum, int], rng: np.random.Generator
    ) -> Iterator[tuple[Stratum, tuple[int, ...]]]:
        """Sample `counts` different random pixels from each stratum: a class's edge or inside.

        Yield each pixel's stratum, and its index along T, C, Z, Y and X.
        """
        # A pixel is drawn by its rank in its stratum, counted from the start of the present block.
        ranks = {
            stratum: rng.choice(self.sizes[stratum], min(count, self.sizes[stratum]), replace=False)
            for stratum, count in counts.items()
            if count
        }
        for region, sizes in self._counts.items():
            here = {}
            for stratum, rank in ranks.items():
                here[stratum] = rank[(rank >= 0) & (rank < sizes[stratum])]
                ranks[stratum] = rank - sizes[stratum]
            if not any(map(len, here.values())):
                continue
            ids, at_edge = self._read(region)
            for stratum, rank in here.items():
                places = np.flatnonzero((ids == stratum.label) & (at_edge == stratum.at_edge))[rank]
                points = np.transpose(np.unravel_index(places, ids.shape))
                for point in (points + [start for start, _ in region.box]).tolist():
                    yield stratum, (region.time, 0, *point)

    def _counted(self, region: Region) -> Counter[Stratum]:
        """Return the pixel counts of each class's edge and inside, in one block of the labels."""
        block, at_edge = self._read(region)
        starts = run_starts(block)
        ids, places = np.unique(block.ravel()[starts], return_inverse=True)
        if ids.dtype.kind == "f" and not (np.isfinite(ids) & (ids == np.rint(ids))).all():
            raise InputError(f"There are fractions or NaN in {self._labels.name}. Give class ids.")
        sizes = np.bincount(places, np.diff(starts, append=block.size))
        edges = np.bincount(ids.searchsorted(block[at_edge]), minlength=len(ids))
        counts: Counter[Stratum] = Counter()
        for label, size, edge in zip(map(int, ids), map(int, sizes), map(int, edges), strict=True):
            counts.update({Stratum(label, False): size - edge, Stratum(label, True): edge})
        return +counts  # without the empty strata

    def _read(self, region: Region) -> tuple[np.ndarray, np.ndarray]:
        """Return a block's ZYX class ids, and a mask of the pixels at the edge of their class."""
        if not self._by_edge:
            ids = read_ids(self._labels, *region)
            return ids, np.zeros(ids.shape, bool)
        wider = grown(region.box, (1, 1, 1), self._labels.volume)
        ids = read_ids(self._labels, region.time, wider)
        at_edge = np.zeros(ids.shape, bool)
        for axis in range(3):
            values = np.moveaxis(ids, axis, 0)
            marks = np.moveaxis(at_edge, axis, 0)
            differs = values[1:] != values[:-1]
            marks[1:] |= differs
            marks[:-1] |= differs
        cut = within(region.box, wider)
        return ids[cut], at_edge[cut]
