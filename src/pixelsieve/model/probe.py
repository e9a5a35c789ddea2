"""The probe: a linear classifier on pretrained features, which votes beside the stages.

A pixel's *embedding* is the vector of its pretrained features.
"""

from dataclasses import dataclass

import numpy as np

from pixelsieve.features.graph import PixelSize
from pixelsieve.features.inputs import LoadedRegion
from pixelsieve.image.boxes import Box, Span, extent, overlap, within
from pixelsieve.model.blend import softmax
from pixelsieve.model.embeddings import NETWORK_LOCK, NetworkInput
from pixelsieve.model.tile_cache import ArrayCache
from pixelsieve.pretrained.windows import Viewing

_STRIDE = 4  # the networks' finest layer has a value for every fourth pixel
_SHARPNESS = 4.0  # from least squares on 0 and 1 to log odds
_BLANK = 0.05  # a window with a smaller deviation is empty; the painted image has about 1

_VOTES = ArrayCache(32 << 20)
"""Recent windows' votes, as several tiles share a window."""


@dataclass(frozen=True, eq=False)
class Probe:
    """A linear classifier on the features of pretrained networks.

    It scores each class as ``(embedding - centres) / spreads @ weights + bias``.

    Parameters
    ----------
    viewing
        The scale and the mix of channels with which the networks get an image.
    centres, spreads
        Float32, for each value of an embedding.
    weights, bias
        Float32, as (values, classes) and for each class.
    """

    viewing: Viewing
    centres: np.ndarray
    spreads: np.ndarray
    weights: np.ndarray
    bias: np.ndarray

    @property
    def on_embedding(self) -> tuple[np.ndarray, np.ndarray]:
        """The weights and the bias for raw pretrained features, with the scaling folded in."""
        weights = self.weights / self.spreads[:, None]
        return weights, self.bias - np.einsum("v,vc->c", self.centres, weights)

    def votes(self, loaded: LoadedRegion, box: Box, pixel: PixelSize, keep: bool) -> np.ndarray:
        """Compute (classes, Z, Y, X) probabilities in a box. `keep` caches the networks' output."""
        votes = np.empty((len(self.bias), *extent(box)), np.float32)
        for window in self.viewing.windows(box, loaded.volume, pixel):
            coarse = self._window_votes(NetworkInput.of(self.viewing, loaded, window, pixel), keep)
            part = overlap(box, window.core)
            for axis in (2, 1):
                coarse = _stretched(coarse, axis, window.box[axis], part[axis])
            votes[:, *within(part, box)] = coarse[:, None]
        return votes

    def _window_votes(self, seen: NetworkInput, keep: bool) -> np.ndarray:
        """Return an image window's (classes, Y, X) probabilities, at the networks' coarse scale."""
        with NETWORK_LOCK:
            votes = _VOTES.get((self, seen.key))
            if votes is None:
                weights, bias = self.on_embedding
                rows, columns = (max(2, round(side / _STRIDE)) for side in seen.size)
                if _is_blank(seen.channels):
                    scores = np.zeros((len(bias), rows, columns), np.float32)
                else:
                    scores = seen.embedding(keep).projected(weights, (rows, columns))
                    scores = scores + bias[:, None, None]
                votes = as_votes(scores)
                _VOTES[self, seen.key] = votes
        return votes


def _is_blank(channels: np.ndarray) -> bool:
    """Tell whether a window is flat. The networks' features would then show only position."""
    return bool(channels.std(axis=(1, 2)).max() < _BLANK)


def forget_votes() -> None:
    """Empty the cache of the class probabilities that pretrained features gave recently."""
    _VOTES.clear()


def as_votes(scores: np.ndarray) -> np.ndarray:
    """Convert a linear classifier's (classes, ...) scores to probabilities, by a softmax."""
    return softmax(_SHARPNESS * scores)


def _stretched(values: np.ndarray, axis: int, span: Span, part: Span) -> np.ndarray:
    """Enlarge one axis of coarse values that cover `span`, linearly, to the pixels of `part`."""
    count = values.shape[axis]
    places = (np.arange(*part) - span.start + 0.5) * count / (span.stop - span.start) - 0.5
    first = np.floor(places).astype(int).clip(0, count - 2)
    result = np.diff(values, axis=axis).take(first, axis)
    result *= (places - first).clip(0, 1).astype(np.float32).reshape(-1, *[1] * (2 - axis))
    result += values.take(first, axis)
    return result
