"""The strata of a segmentation, from which a spot check draws: each class, and its edge."""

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
_PLANE_BLOCK, _VOLUME_BLOCK = (1, 2048, 2048), (32, 512, 512)


class Stratum(NamedTuple):
    """A class's pixels that share a side with another value, or else its other pixels."""

    label: int
    at_edge: bool


class Strata:
    """Counts the strata of some labels block by block. Without `by_edge`, no pixel is at an edge.

    Attributes
    ----------
    sizes, class_sizes
        The number of pixels of each stratum, and of each id.
    """

    def __init__(self, labels: Image, by_edge: bool, progress: Progress) -> None:
        self._labels, self._by_edge = labels, by_edge
        boxes = split(whole(labels.volume), _VOLUME_BLOCK if labels.size("Z") > 1 else _PLANE_BLOCK)
        regions = [Region(time, box) for time in range(labels.size("T")) for box in boxes]
        self._counts: dict[Region, Counter[Stratum]] = {}
        self.sizes: Counter[Stratum] = Counter()
        self.class_sizes: Counter[int] = Counter()
        for region, share in shared_out(progress, regions):
            share(0, "Drawing points")
            self._counts[region] = self._counted(region)
            self.sizes.update(self._counts[region])
            for key, count in self._counts[region].items():
                self.class_sizes[key.label] += count
            check_class_count(sum(label > 0 for label in self.class_sizes), labels.name)

    def drawn(
        self, counts: Mapping[Stratum, int], rng: np.random.Generator
    ) -> Iterator[tuple[Stratum, tuple[int, ...]]]:
        """Draw so many different pixels from each stratum, as indices along T, C, Z, Y and X."""
        ranks = {
            key: rng.choice(self.sizes[key], min(count, self.sizes[key]), replace=False)
            for key, count in counts.items()
            if count
        }
        for region, sizes in self._counts.items():
            here = {key: own[(own >= 0) & (own < sizes[key])] for key, own in ranks.items()}
            ranks = {key: own - sizes[key] for key, own in ranks.items()}
            if not any(map(len, here.values())):
                continue
            ids, at_edge = self._read(region)
            for key, own in here.items():
                places = np.flatnonzero((ids == key.label) & (at_edge == key.at_edge))[own]
                points = np.transpose(np.unravel_index(places, ids.shape))
                for point in (points + [start for start, _ in region.box]).tolist():
                    yield key, (region.time, 0, *point)

    def _counted(self, region: Region) -> Counter[Stratum]:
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
        return +counts

    def _read(self, region: Region) -> tuple[np.ndarray, np.ndarray]:
        """Return a region's ZYX ids, and which of them lie at an edge."""
        wider = grown(region.box, (int(self._by_edge),) * 3, self._labels.volume)
        ids = read_ids(self._labels, region.time, wider)
        at_edge = np.zeros(ids.shape, bool)
        for axis in range(3 if self._by_edge else 0):
            values, marks = np.moveaxis(ids, axis, 0), np.moveaxis(at_edge, axis, 0)
            differs = values[1:] != values[:-1]
            marks[1:] |= differs
            marks[:-1] |= differs
        cut = within(region.box, wider)
        return ids[cut], at_edge[cut]
