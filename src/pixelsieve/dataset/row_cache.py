"""Keeps the feature values at one image's strokes from one fit to the next."""

from collections import deque
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from pixelsieve.dataset.strokes import Strokes
from pixelsieve.features.base import Feature
from pixelsieve.features.inputs import FeatureInput

_ENTRIES = 4  # the library, the selected features, and intensities for augmentation and threshold


class _Entry(NamedTuple):
    """Cached (features, pixels) values, with each feature's index and each pixel's flat index."""

    key: Any
    places: dict[Feature, int]
    pixels: np.ndarray
    values: np.ndarray


class RowCache:
    """Caches the feature values at one image's training pixels, from one training to the next."""

    def __init__(self) -> None:
        self._entries: deque[_Entry] = deque(maxlen=_ENTRIES)

    def get(
        self, source: FeatureInput, features: tuple[Feature, ...], points: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Look up (4, n) TZYX points. Return which are cached, and their (features, m) values."""
        key = _key(source)
        pixels = _flat(source, points)
        for entry in list(self._entries):
            places = [entry.places.get(feature, -1) for feature in features]
            if entry.key == key and -1 not in places:
                rows = np.searchsorted(entry.pixels, pixels).clip(max=len(entry.pixels) - 1)
                is_found = entry.pixels[rows] == pixels
                return is_found, entry.values[np.ix_(places, rows[is_found])]
        return np.zeros(len(pixels), bool), np.empty((len(features), 0), np.float32)

    def put(
        self,
        source: FeatureInput,
        features: tuple[Feature, ...],
        points: np.ndarray,
        values: np.ndarray,
    ) -> None:
        """Cache (features, n) values at (4, n) TZYX points. A full cache drops its oldest."""
        pixels, rows = np.unique(_flat(source, points), return_index=True)
        places = {feature: place for place, feature in enumerate(features)}
        self._entries.appendleft(_Entry(_key(source), places, pixels, values[:, rows]))


_caches: WeakKeyDictionary[Strokes, RowCache] = WeakKeyDictionary()


def cache_of(strokes: Strokes) -> RowCache:
    """Return the cache of feature values for these strokes. It is freed together with them."""
    return _caches.setdefault(strokes, RowCache())


def share_cache(old: Strokes, new: Strokes) -> None:
    """Let new strokes on an unchanged image use the feature values cached for its old strokes."""
    _caches[new] = cache_of(old)


def _key(source: FeatureInput) -> Any:
    """Make the cache key of an image's features: its identity, pixel size and normalisation."""
    values = source.levels, source.fills, source.exposures
    return source.image, source.extras, source.picked, source.pixel, values


def _flat(source: FeatureInput, points: np.ndarray) -> np.ndarray:
    """Turn (4, n) TZYX points into flat indices into the image."""
    return np.ravel_multi_index(tuple(points), (source.image.size("T"), *source.image.volume))
