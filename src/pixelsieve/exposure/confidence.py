"""Measures how sure a model is of an image, by the IoU that its own probabilities expect.

Each class counts alike, as in the true score. A mean over pixels would be ruled by the background.
"""

from bisect import bisect_left

import numpy as np

from pixelsieve.image.boxes import Region, Span, whole
from pixelsieve.image.image import Image

_STEP = 8  # between the sampled pixels
_PLACES = 4  # planes or windows that are sampled
_WINDOW = 256  # the side of a window
_WHOLE = 1 << 20  # planes are sampled all over, while they hold no more pixels together
_RARE = 1e-4  # a class that is not even suspected on this share of the pixels counts little
_FEW = 200  # sampled pixels; so few differ by chance, and count half
_UNSEEN, _GAP, _DATA = range(3)


class ScoreSample:
    """Collects class scores at a sparse grid of pixels, to estimate a model's confidence.

    It is filled as an image's tiles are predicted. The grid depends only on the image's shape.
    """

    def __init__(self, image: Image, classes: int) -> None:
        self._parts = {}
        for region in _regions(image):
            shape = [len(range(*span, _STEP)) for span in region.box[1:]]
            self._parts[region] = np.empty((classes, *shape), np.float32), np.zeros(shape, np.uint8)

    def note(self, tile: Region, scores: np.ndarray, gaps: np.ndarray | None) -> None:
        """Store a predicted tile's (classes, Z, Y, X) scores at the pixels of the sampling grid."""
        for (time, (planes, *spans)), (kept, states) in self._parts.items():
            if time == tile.time and tile.box[0].start <= planes.start < tile.box[0].stop:
                cuts = map(_shared, spans, tile.box[1:])
                (rows, tile_rows), (columns, tile_columns) = cuts
                place = planes.start - tile.box[0].start, tile_rows, tile_columns
                kept[:, rows, columns] = scores[:, *place]
                states[rows, columns] = _DATA if gaps is None else _DATA - gaps[place]

    @property
    def unseen(self) -> list[Region]:
        """The sampled regions that have not been predicted yet."""
        return [region for region, (_, states) in self._parts.items() if _UNSEEN in states]

    @property
    def scores(self) -> np.ndarray:
        """The (classes, pixels) scores of the sampled pixels that have data."""
        return np.hstack([kept[:, states == _DATA] for kept, states in self._parts.values()])


def expected_iou(probabilities: np.ndarray) -> float:
    """Estimate a segmentation's mean IoU from its (classes, pixels) probabilities alone.

    Only the classes that are present count.
    """
    overlaps, unions = _expected(probabilities)
    return float((overlaps / (unions + _RARE)).sum() / (unions / (unions + _RARE)).sum())


def confidence_lost(probabilities: np.ndarray, usual: float) -> float:
    """Estimate the mean IoU from (classes, pixels) probabilities, and return its drop from `usual`.

    `usual` is that estimate on the training images. A class that is plainly absent adds no loss.
    """
    count = probabilities.shape[1]
    if not count:
        return 0.0
    overlaps, unions = _expected(probabilities)
    losses = (usual * unions - overlaps) / (unions + _RARE)
    return float(losses.mean()) * count / (count + _FEW)


def _expected(probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Estimate each class's intersection and union with the truth, as shares of all pixels.

    The probabilities are squared first, or a little doubt all over would outweigh a small class.
    """
    shares = np.square(probabilities, dtype=float)
    shares /= shares.sum(axis=0)
    wins = shares.argmax(axis=0) == np.arange(len(shares))[:, None]
    overlaps = (shares * wins).mean(axis=1)
    return overlaps, shares.mean(axis=1) + wins.mean(axis=1) - overlaps


def _regions(image: Image) -> list[Region]:
    """Choose a few evenly spaced planes, or windows of large ones, to sample class scores in."""
    depth, height, width = image.volume
    planes = depth * image.size("T")
    regions = []
    is_whole = min(planes, _PLACES) * height * width <= _WHOLE
    for number in range(_PLACES):
        time, z = divmod((2 * number + 1) * planes // (2 * _PLACES), depth)
        _, rows, columns = whole(image.volume)
        if not is_whole:
            rows = _window(number // 2, height)
            columns = _window(number % 2, width)
        regions.append(Region(time, (Span(z, z + 1), rows, columns)))
    return regions


def _window(half: int, size: int) -> Span:
    """Return the span of a window in the middle of an axis's first (0) or second (1) half."""
    start = max(min(size * (1 + 2 * half) // 4 - _WINDOW // 2, size - _WINDOW), 0)
    return Span(start, min(start + _WINDOW, size))


def _shared(span: Span, tile: Span) -> tuple[slice, slice]:
    """Slice the sampling grid's points in a tile, along one axis: in the grid, and in the tile."""
    places = range(*span, _STEP)
    first, last = (bisect_left(places, end) for end in tile)
    start = span.start + first * _STEP - tile.start
    return slice(first, last), slice(start, start + (last - first) * _STEP, _STEP)
