"""Each class's mean share over several images."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from pixelsieve.measurement.classes import Measurement
from pixelsieve.measurement.stratified import Interval


class ClassMean(NamedTuple):
    """One class over several images, in one `region` or, if that is None, in all that was measured.

    `fractions` has each image's share. `mean` has their mean with its 95% interval, whose limits
    are NaN for one image.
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
    """Average each class's share over the images, with Student's 95% interval.

    Each image counts alike, and is taken for an independent sample. Its time points are pooled.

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
        counted = [own for own in images.values() if own.total()]
        for label in sorted(names) if counted else ():
            fractions = tuple(own[label] / own.total() for own in counted)
            means.append(ClassMean(label, names[label], region, fractions, _mean(fractions)))
    return means


def _mean(fractions: tuple[float, ...]) -> Interval:
    from scipy.special import stdtrit

    count, mean = len(fractions), float(np.mean(fractions))
    if count == 1:
        return Interval(mean, math.nan, math.nan)
    margin = float(stdtrit(count - 1, 0.975) * np.std(fractions, ddof=1) / math.sqrt(count))
    return Interval(mean, max(0.0, mean - margin), min(1.0, mean + margin))
