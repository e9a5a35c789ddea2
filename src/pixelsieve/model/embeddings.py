"""The networks' embeddings of windows, cached by their content."""

import hashlib
import threading
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pixelsieve.errors import needing_extra
from pixelsieve.features.graph import PixelSize
from pixelsieve.features.inputs import FeatureInput, LoadedRegion
from pixelsieve.image.boxes import Region, Span, extent
from pixelsieve.model.tile_cache import ArrayCache
from pixelsieve.pretrained.windows import Viewing, Window
from pixelsieve.progress import Progress

if TYPE_CHECKING:
    from pixelsieve.pretrained.networks import Embedding

_EMBEDDINGS: Any = ArrayCache(512 << 20)  # about 100 windows

NETWORK_LOCK = threading.RLock()
"""Torch uses all cores for one window, and two tiles may ask for the same one."""


class Sight(NamedTuple):
    """One window as the networks will see it. Equal keys give equal embeddings."""

    viewing: Viewing
    channels: np.ndarray
    size: tuple[float, float]
    key: Any

    @classmethod
    def of(
        cls, viewing: Viewing, loaded: LoadedRegion, window: Window, pixel: PixelSize
    ) -> "Sight":
        """Read a window."""
        channels, size = viewing.channels(loaded, window), viewing.size(window, pixel)
        key = hashlib.sha256(channels.data).digest(), channels.shape, size, viewing.mix.tobytes()
        return cls(viewing, channels, size, key)

    def embedding(self, keep: bool) -> "Embedding":
        """Its embedding. Only painting comes back to one, so prediction does not `keep` it."""
        with needing_extra("pretrained", "Using pretrained features"):
            from pixelsieve.pretrained.networks import embed

        with NETWORK_LOCK:
            if (found := _EMBEDDINGS.get(self.key)) is None:
                found = embed(self.viewing.colours(self.channels), self.size)
                if keep:
                    _EMBEDDINGS[self.key] = found
        return found


def embeddings_at(
    viewing: Viewing,
    sources: Sequence[FeatureInput],
    points: np.ndarray,
    progress: Progress,
) -> Iterator[tuple["Embedding", np.ndarray, np.ndarray]]:
    """For each window that holds points: its embedding, their columns, and their places in it.

    `points` is (5, points): the index of each one's source, and its place along T, Z, Y and X.
    """
    corners = points.copy()
    for index in np.unique(points[0]).tolist():
        own, source = points[0] == index, sources[index]
        corners[3:, own] = viewing.corners(points[3:, own], source.image.volume, source.pixel)
    order = np.lexsort(corners)
    groups = np.split(order, np.flatnonzero(np.diff(corners[:, order]).any(axis=0)) + 1)
    for done, columns in enumerate(groups if len(order) else ()):
        progress(done / len(groups), "Running the pretrained networks")
        index, time, *corner = corners[:, columns[0]].tolist()
        source, pixel = sources[index], tuple(Span(at, at + 1) for at in corner)
        (window,) = viewing.windows(pixel, source.image.volume, source.pixel)
        sight = Sight.of(viewing, source.read(Region(time, window.box)), window, source.pixel)
        starts = [span.start for span in window.box[1:]]
        places = (points[3:, columns].T - starts + 0.5) / extent(window.box)[1:]
        yield sight.embedding(keep=True), columns, places.T


def forget_embeddings() -> None:
    """Free the cache."""
    _EMBEDDINGS.clear()
