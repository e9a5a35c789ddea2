"""What the painted planes look like: clusters of patches, to which later images are compared.

How often each cluster occurs has no part in a misfit. So an image that shows the same things in
other shares, from none to all, fits as well as the painted ones.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pixelsieve.exposure.patches import TEXTURES, Patches, pure_class

PATCH_SIDE = 6  # small, so that even thin structures have patches of one class alone
LEAST_PATCHES = 4
QUANTILES = (0.02, 0.15, 0.55, 0.85, 0.98)
TONE_TOLERANCE = 0.1  # the least deviation of a cluster; the painted planes' tones span about 4
CONTRAST_TOLERANCE = 0.4  # in the logarithm, so that half as much noise again still fits
RAREST_SHARE = 0.005

_CLUSTERS = 12
_CLUSTER_PATCHES = 30  # it takes so many to learn a cluster
_ROUNDS = 10
_ROUGH_DEVIATION = 1.3  # standardised tones lie within about 2 of 0
_LARGEST = 1e6  # a stored number; no real image comes near it

Rows = tuple[tuple[float, ...], ...]


class PaintedPlane(NamedTuple):
    """A plane that was learnt from, and the gain and offset of each channel that were undone."""

    time: int
    z: int
    fingerprint: int
    gains: tuple[float, ...]
    offsets: tuple[float, ...]


class Clusters(NamedTuple):
    """The arrays of a `Reference`, with one row for each cluster."""

    shares: np.ndarray
    means: np.ndarray
    deviations: np.ndarray
    textures: np.ndarray


@dataclass(frozen=True)
class Reference:
    """The patches of the painted planes, in standardised values.

    Parameters
    ----------
    channels
        The channels that are described: those that the model reads.
    patch_side
        The side of a patch, in pixels.
    shares
        Each cluster's share of the patches.
    means, deviations
        For each cluster, those of each channel's tone, and then of each channel's contrast.
    textures
        Each cluster's mean `TEXTURES`. Empty if they are not known.
    class_tones
        The tone of each class where it is pure.
    quantiles
        The `QUANTILES` of each channel's tone, and then of each channel's contrast.
    painted
        The planes that are known again by their fingerprints.
    confidence
        How sure the model is of them, from 0 to 1. None if images are judged without that.
    """

    channels: tuple[int, ...]
    patch_side: int
    shares: tuple[float, ...]
    means: Rows
    deviations: Rows
    textures: Rows
    class_tones: Rows
    quantiles: Rows
    painted: tuple[PaintedPlane, ...] = ()
    confidence: float | None = None

    @classmethod
    def of(
        cls, channels: Sequence[int], squares: np.ndarray, class_squares: Sequence[np.ndarray]
    ) -> "Reference | None":
        """Learn from squares all over the planes, and from those around each class's paint.

        Returns None if the planes are too small or too flat for that.
        """
        spread = Patches.of(squares)
        if spread.number < LEAST_PATCHES:
            return None
        patches = Patches.of(np.concatenate([squares, *class_squares], axis=-1))
        tolerances = np.repeat([TONE_TOLERANCE, CONTRAST_TOLERANCE], len(channels))
        found = _clusters(patches, tolerances)
        # A class that was painted only in small spots may fill the next image.
        pure = [pure_class(own) for own in class_squares if own.size]
        means = np.vstack([found.means, *pure])
        deviations = np.vstack([found.deviations, *[tolerances] * len(pure)])
        contrasts = means[:, len(channels) :].sum(axis=1)
        most_alike = np.abs(contrasts[:, None] - contrasts[: len(found.means)]).argmin(axis=1)
        shares = np.append(found.shares, np.zeros(len(pure))).clip(RAREST_SHARE)
        return cls(
            channels=tuple(channels),
            patch_side=PATCH_SIDE,
            shares=rounded(shares[None])[0],
            means=rounded(means),
            deviations=rounded(deviations),
            textures=rounded(found.textures[most_alike]),
            class_tones=rounded(means[len(found.means) :, : len(channels)]),
            quantiles=rounded(quantiles_of(spread)),
        )

    @classmethod
    def rough(cls, channels: Sequence[int]) -> "Reference":
        """Stand in where only the standardisation is known: one wide cluster, of any contrast."""
        count = len(channels)
        return cls(
            channels=tuple(channels),
            patch_side=PATCH_SIDE,
            shares=(1.0,),
            means=((0.0,) * 2 * count,),
            deviations=((_ROUGH_DEVIATION,) * count + (_LARGEST,) * count,),
            textures=(),
            class_tones=(),
            quantiles=((-1.5, -1.0, 0.0, 1.0, 1.5),) * count + ((-1.0,) * 5,) * count,
        )

    @cached_property
    def clusters(self) -> Clusters:
        """The clusters as arrays."""
        parts = self.shares, self.means, self.deviations, self.textures
        return Clusters(*(np.array(part, float) for part in parts))

    @cached_property
    def known(self) -> dict[int, PaintedPlane]:
        """`painted` by fingerprint."""
        return {plane.fingerprint: plane for plane in self.painted}

    def check(self, channels: int) -> None:
        """Raise ValueError unless the parts fit together, and suit a model of so many channels."""
        count = len(self.channels)
        shares, means, deviations, textures = self.clusters
        exposures = np.array([(plane.gains, plane.offsets) for plane in self.painted], float)
        numbers = shares, means, deviations, textures, self.class_tones, self.quantiles
        if not (
            count == len(set(self.channels) & set(range(channels))) > 0
            and 2 <= self.patch_side <= 16
            and 1 <= len(shares) <= 1024
            and means.shape == deviations.shape == (len(shares), 2 * count)
            and textures.shape == (len(shares), len(TEXTURES))
            and len(self.class_tones) <= len(shares)
            and all(len(tone) == count for tone in self.class_tones)
            and np.shape(self.quantiles) == (2 * count, len(QUANTILES))
            and all(np.abs(part).max(initial=0) <= _LARGEST for part in numbers)
            and min(shares.min(), deviations.min()) >= 1e-4
            and 0 <= (self.confidence or 0) <= 1
            and exposures.shape[1:] == (2, count)
            and exposures[:, 0].min() > 1e-20
            and np.abs(exposures).max() < 1e20
            and min(min(plane.time, plane.z) for plane in self.painted) >= 0
        ):
            raise ValueError("its description of the training images is not valid")


def quantiles_of(patches: Patches) -> np.ndarray:
    """Return the `QUANTILES` of each channel's tone, and then of each channel's contrast."""
    ordered = np.sort(np.vstack([patches.tones, patches.contrasts]), axis=1)
    return ordered[:, np.rint(np.multiply(QUANTILES, patches.number - 1)).astype(int)]


def distances(traits: np.ndarray, means: np.ndarray, deviations: np.ndarray) -> np.ndarray:
    """Return half the squared distance, in deviations, of each patch from each cluster.

    `traits` is (traits, patches), and the clusters are (..., clusters, traits).
    """
    weights = 0.5 / deviations**2
    constants = (weights * means**2).sum(axis=-1, keepdims=True)
    factors = np.concatenate([weights, -2 * weights * means, constants], axis=-1)
    terms = np.vstack([traits**2, traits, np.ones(traits.shape[1])])
    flat = factors.reshape(-1, len(terms)) @ terms
    return flat.reshape(*means.shape[:-1], -1)


def memberships(distances: np.ndarray, shares: np.ndarray, deviations: np.ndarray) -> np.ndarray:
    """Return the (..., clusters, patches) probabilities that each patch is of each cluster."""
    odds = (np.log(shares) - np.log(deviations).sum(axis=-1))[:, None] - distances
    odds -= odds.max(axis=-2, keepdims=True)
    odds = np.exp(odds.clip(-40), dtype=np.float32)  # smaller ones would be subnormal, and slow
    return odds / odds.sum(axis=-2, keepdims=True)


def rounded(array: np.ndarray) -> Rows:
    """Return a 2D array as it is stored in a model file."""
    return tuple(map(tuple, array.clip(-_LARGEST, _LARGEST).round(4).tolist()))


def _clusters(patches: Patches, tolerances: np.ndarray) -> Clusters:
    """Fit a Gaussian mixture, starting from patches that go from dark to bright."""
    traits = np.vstack([patches.tones, patches.contrasts]).clip(-_LARGEST, _LARGEST)
    count = min(max(patches.number // _CLUSTER_PATCHES, 1), _CLUSTERS)
    order = np.argsort(patches.tones.sum(axis=0), kind="stable")
    means = traits[:, order[((np.arange(count) + 0.5) * len(order) / count).astype(int)]].T
    deviations = np.tile(np.hypot(traits.std(axis=1) / 2, tolerances), (count, 1))
    shares = np.ones(count)
    for _ in range(_ROUNDS):
        weights = memberships(distances(traits, means, deviations), shares, deviations)
        sizes = weights.sum(axis=1, dtype=float)
        shares = sizes / sizes.sum()
        weights = weights / sizes[:, None]
        means = weights @ traits.T
        variances = (weights @ np.square(traits.T) - means**2).clip(0)
        deviations = np.sqrt(variances + tolerances**2)
    return Clusters(shares, means, deviations, weights @ patches.textures.T)
