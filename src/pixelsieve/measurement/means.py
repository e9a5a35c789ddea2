"""Each class's mean share over several images."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from pixelsieve.measurement.classes import Measurement
from pixelsieve.measurement.stratified import Interval


class ClassMean(NamedTuple):
    """The mean area or volume fraction of one class over several images.

    `fractions` has each image's fraction. `mean` has their mean with its 95% confidence interval,
    whose limits are NaN for one image. `region` names a region of the masks, or is None for all
    that was measured.
    """

    class_id: int
    class_name: str
    region: str | None
    fractions: tuple[float, ...]
    mean: Interval

    def __str__(self) -> str:
        share = self.mean if len(self.fractions) > 1 else f"{self.mean.value:.1%}"
        return f"{self.class_name} {share}"


def class_means(rows: Iterable[Measurement]) -> list[ClassMean]:
    """Average each class's fraction over the images, with Student's 95% confidence interval.

    Each image has the same weight, and counts as an independent sample. An image's time points are
    pooled.

    Parameters
    ----------
    rows
        What `measure` returned for each image. The images must have different names.

    Returns
    -------
    list of ClassMean
        One for each region and class. An image without any measured pixel does not count.

    Examples
    --------
    >>> from pixelsieve import Image, measure
    >>> images = [Image(1 + (np.arange(100)[None] < n), "YX", name=str(n)) for n in (18, 20, 22)]
    >>> print(class_means(row for image in images for row in measure(image))[1])
    Class 2 20.0% (95% CI 15.0% to 25.0%)
    """
    names: dict[int, str] = {}
    pixels: dict[str | None, dict[str, Counter[int]]] = defaultdict(lambda: defaultdict(Counter))
    for row in rows:
        names[row.class_id] = row.class_name
        pixels[row.region][row.image][row.class_id] += row.pixels
    means = []
    for region, images in pixels.items():
        measured = [counts for counts in images.values() if counts.total()]
        if not measured:
            continue
        for label in sorted(names):
            fractions = tuple(counts[label] / counts.total() for counts in measured)
            means.append(ClassMean(label, names[label], region, fractions, _mean(fractions)))
    return means


def _mean(fractions: tuple[float, ...]) -> Interval:
    """Return the mean of some fractions with Student's 95% interval, clipped to 0 and 1."""
    from scipy.special import stdtrit

    count = len(fractions)
    mean = float(np.mean(fractions))
    if count == 1:
        return Interval(mean, math.nan, math.nan)
    margin = float(stdtrit(count - 1, 0.975) * np.std(fractions, ddof=1) / math.sqrt(count))
    return Interval(mean, max(0.0, mean - margin), min(1.0, mean + margin))
