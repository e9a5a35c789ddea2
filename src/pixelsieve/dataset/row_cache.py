"""Feature values of one image's strokes, kept from one fit to the next."""

from collections import deque
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from pixelsieve.dataset.strokes import Strokes
from pixelsieve.features.base import Feature
from pixelsieve.features.inputs import FeatureInput

_ENTRIES = 4  # the library, the selected features, and intensities for augmentation and threshold


class _Entry(NamedTuple):
    key: Any
    places: dict[Feature, int]
    pixels: np.ndarray
    values: np.ndarray


class RowCache:
    """Holds the last few tables of one image, and serves any part of them."""

    def __init__(self) -> None:
        self._entries: deque[_Entry] = deque(maxlen=_ENTRIES)

    def get(
        self, source: FeatureInput, features: tuple[Feature, ...], points: np.ndarray
    ) -> np.ndarray | None:
        """The (features, rows) values at (4, rows) TZYX points, or None unless all are known."""
        key, pixels = _key(source), _flat(source, points)
        for entry in list(self._entries):
            if entry.key == key and all(feature in entry.places for feature in features):
                rows = np.searchsorted(entry.pixels, pixels).clip(max=len(entry.pixels) - 1)
                if np.array_equal(entry.pixels[rows], pixels):
                    return entry.values[np.ix_(np.array([entry.places[f] for f in features]), rows)]
        return None

    def put(
        self,
        source: FeatureInput,
        features: tuple[Feature, ...],
        points: np.ndarray,
        values: np.ndarray,
    ) -> None:
        """Keep what `get` will give."""
        pixels, rows = np.unique(_flat(source, points), return_index=True)
        places = {feature: place for place, feature in enumerate(features)}
        self._entries.appendleft(_Entry(_key(source), places, pixels, values[:, rows]))


_caches: WeakKeyDictionary[Strokes, RowCache] = WeakKeyDictionary()


def cache_of(strokes: Strokes) -> RowCache:
    """The cache that lives as long as these strokes do."""
    return _caches.setdefault(strokes, RowCache())


def _key(source: FeatureInput) -> Any:
    """All that the values depend on. Images are compared by identity."""
    values = source.levels, source.fills, source.exposures
    return source.image, source.extras, source.picked, source.pixel, values


def _flat(source: FeatureInput, points: np.ndarray) -> np.ndarray:
    return np.ravel_multi_index(tuple(points), (source.image.size("T"), *source.image.volume))
