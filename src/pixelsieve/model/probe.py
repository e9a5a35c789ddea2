"""The probe: a linear classifier on pretrained features, which votes beside the stages."""

from dataclasses import dataclass

import numpy as np

from pixelsieve.features.graph import PixelSize
from pixelsieve.features.inputs import LoadedRegion
from pixelsieve.image.boxes import Box, Span, extent, overlap, within
from pixelsieve.model.blend import softmax
from pixelsieve.model.embeddings import NETWORK_LOCK, Sight
from pixelsieve.model.tile_cache import ArrayCache
from pixelsieve.pretrained.windows import Viewing

_STRIDE = 4  # that of the finest layer
_SHARPNESS = 4.0  # from least squares on 0 and 1 to log odds
_BLANK = 0.05  # a deviation in standardised values, where the painted image has about 1

_VOTES = ArrayCache(32 << 20)
"""Recent windows' votes, as several tiles share a window."""


@dataclass(frozen=True, eq=False)
class Probe:
    """Scores each class as ``(embedding - centres) / spreads @ weights + bias``.

    Parameters
    ----------
    viewing
        How the networks see an image.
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
        """The weights and the bias that apply to an embedding as it is."""
        weights = self.weights / self.spreads[:, None]
        return weights, self.bias - np.einsum("v,vc->c", self.centres, weights)

    def votes(self, loaded: LoadedRegion, box: Box, pixel: PixelSize, keep: bool) -> np.ndarray:
        """The (classes, Z, Y, X) votes in a box. With `keep`, embeddings are cached."""
        votes = np.empty((len(self.bias), *extent(box)), np.float32)
        for window in self.viewing.windows(box, loaded.volume, pixel):
            coarse = self._window_votes(Sight.of(self.viewing, loaded, window, pixel), keep)
            part = overlap(box, window.core)
            for axis in (2, 1):
                coarse = _stretched(coarse, axis, window.box[axis], part[axis])
            votes[(slice(None), *within(part, box))] = coarse[:, None]
        return votes

    def _window_votes(self, sight: Sight, keep: bool) -> np.ndarray:
        with NETWORK_LOCK:
            if (votes := _VOTES.get((self, sight.key))) is None:
                weights, bias = self.on_embedding
                rows, columns = (max(2, round(side / _STRIDE)) for side in sight.size)
                scores = np.zeros((len(bias), rows, columns), np.float32)
                if not _is_blank(sight.channels):
                    scores = sight.embedding(keep).projected(weights, (rows, columns))
                    scores = scores + bias[:, None, None]
                _VOTES[self, sight.key] = votes = as_votes(scores)
        return votes


def _is_blank(channels: np.ndarray) -> bool:
    """Tell whether a window shows nothing. The networks would then tell only a pixel's place."""
    return bool(channels.std(axis=(1, 2)).max() < _BLANK)


def forget_votes() -> None:
    """Free the cache."""
    _VOTES.clear()


def as_votes(scores: np.ndarray) -> np.ndarray:
    """From a probe's (classes, ...) scores to shares of 1."""
    return softmax(_SHARPNESS * scores)


def _stretched(values: np.ndarray, axis: int, span: Span, part: Span) -> np.ndarray:
    """Interpolate an axis that covers `span`, at the pixels of `part`."""
    count = values.shape[axis]
    places = (np.arange(*part) - span.start + 0.5) * count / (span.stop - span.start) - 0.5
    first = np.floor(places).astype(int).clip(0, count - 2)
    result = np.diff(values, axis=axis).take(first, axis)
    result *= (places - first).clip(0, 1).astype(np.float32).reshape(-1, *[1] * (2 - axis))
    result += values.take(first, axis)
    return result
