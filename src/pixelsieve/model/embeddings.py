"""Computes the pretrained networks' features (embeddings) of windows, and caches them."""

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


class NetworkInput(NamedTuple):
    """One window of an image as the pretrained networks get it, with its key in the cache."""

    viewing: Viewing
    channels: np.ndarray
    size: tuple[float, float]
    key: Any

    @classmethod
    def of(
        cls, viewing: Viewing, loaded: LoadedRegion, window: Window, pixel: PixelSize
    ) -> "NetworkInput":
        """Take a window's standardised channels from a loaded region, and hash them for the key."""
        channels = viewing.channels(loaded, window)
        size = viewing.size(window, pixel)
        key = hashlib.sha256(channels.data).digest(), channels.shape, size, viewing.mix.tobytes()
        return cls(viewing, channels, size, key)

    def embedding(self, keep: bool) -> "Embedding":
        """Run the pretrained networks on this window, or take their features from the cache.

        With `keep` the result is cached. Training comes back to a window, but prediction does not.
        """
        with needing_extra("pretrained", "Using pretrained features"):
            from pixelsieve.pretrained.networks import embed

        with NETWORK_LOCK:
            embedding = _EMBEDDINGS.get(self.key)
            if embedding is None:
                embedding = embed(self.viewing.colours(self.channels), self.size)
                if keep:
                    _EMBEDDINGS[self.key] = embedding
        return embedding


def embeddings_at(
    viewing: Viewing,
    sources: Sequence[FeatureInput],
    points: np.ndarray,
    progress: Progress,
) -> Iterator[tuple["Embedding", np.ndarray, np.ndarray]]:
    """Run the pretrained networks on each window that holds some of the points.

    `points` is (5, points): the index of each one's source, and its position along T, Z, Y and X.
    For each window this yields its features, the indices of its points, and their (2, n) positions
    in the window, from 0 to 1.
    """
    if not points.shape[1]:
        return
    corners = points.copy()
    for index in np.unique(points[0]).tolist():
        source = sources[index]
        is_in_image = points[0] == index
        in_plane = points[3:, is_in_image]
        corners[3:, is_in_image] = viewing.corners(in_plane, source.image.volume, source.pixel)
    order = np.lexsort(corners)
    groups = np.split(order, np.flatnonzero(np.diff(corners[:, order]).any(axis=0)) + 1)
    for done, columns in enumerate(groups):
        progress(done / len(groups), "Running the pretrained networks")
        index, time, *corner = corners[:, columns[0]].tolist()
        source = sources[index]
        corner_box = tuple(Span(at, at + 1) for at in corner)
        (window,) = viewing.windows(corner_box, source.image.volume, source.pixel)
        seen = NetworkInput.of(viewing, source.read(Region(time, window.box)), window, source.pixel)
        starts = [span.start for span in window.box[1:]]
        places = (points[3:, columns].T - starts + 0.5) / extent(window.box)[1:]
        yield seen.embedding(keep=True), columns, places.T


def forget_embeddings() -> None:
    """Empty the cache of the pretrained networks' features."""
    _EMBEDDINGS.clear()
