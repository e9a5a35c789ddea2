"""Describes the painted planes by clusters of patches, with which later images are compared.

How often each cluster occurs has no part in a misfit. So an image that shows the same things in
other shares, from none to all, fits as well as the painted ones.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pixelsieve.exposure.patches import (
    QUANTILES,
    TEXTURES,
    Patches,
    blur_losses,
    extreme_tones,
    pure_classes,
)

PATCH_SIDE = 6  # small, so that even thin structures have patches of one class alone
LEAST_PATCHES = 4
TONE_TOLERANCE = 0.1  # the least deviation of a cluster; the painted planes' tones span about 4
CONTRAST_TOLERANCE = 0.4  # in the logarithm, so that half as much noise again still fits
MOST_CLASS_TONES = 8

_RAREST_SHARE = 0.005
_BORDER_PARTS = 3  # clusters along the way from one class's tone to another's
_BORDER_CONTRAST = 1.1  # of a border that is blurred over a pixel or two; see `_borders`
_NEW_CLUSTER = 0.2  # an expected cluster with less misfit to the others adds nothing to them
_LIGHT_STEPS = 8  # clusters along the way from a class's painted colour to its clearest
_CLUSTERS = 12
_CLUSTER_PATCHES = 30  # it takes so many to learn a cluster
_ROUNDS = 10
_ROUGH_DEVIATION = 1.3  # standardised tones lie within about 2 of 0
_LARGEST = 1e6  # a stored number; no real image comes near it

Rows = tuple[tuple[float, ...], ...]
Relight = Callable[[int, np.ndarray], np.ndarray]
"""Maps a class's index and painted colour to its clearest colour under an uneven light."""


class PaintedPlane(NamedTuple):
    """A training plane's position and checksum, and the gains and offsets undone in training."""

    time: int
    z: int
    fingerprint: int
    gains: tuple[float, ...]
    offsets: tuple[float, ...]


class Clusters(NamedTuple):
    """A Gaussian mixture of image patches' brightness and contrast, with a row for each cluster."""

    shares: np.ndarray
    means: np.ndarray
    deviations: np.ndarray
    textures: np.ndarray

    @property
    def rarities(self) -> np.ndarray:
        """For each cluster, minus the logarithm of its density at its mean, plus a constant."""
        return np.log(self.deviations).sum(axis=1) - np.log(self.shares)

    def memberships(self, traits: np.ndarray) -> np.ndarray:
        """Return the (clusters, patches) probability that an image patch is in each cluster."""
        weights = 0.5 / self.deviations**2
        constants = self.rarities + (weights * self.means**2).sum(axis=1)
        surprises = weights @ traits**2 - 2 * (weights * self.means) @ traits + constants[:, None]
        odds = np.exp((surprises.min(axis=0) - surprises).clip(-40))  # none is quite 0
        return odds / odds.sum(axis=0)


@dataclass(frozen=True)
class Reference:
    """What the training images look like, as clusters of small patches, in standardised values.

    New images are compared with it, to correct their brightness and to notice unfamiliar ones.

    Parameters
    ----------
    channels
        The channels that are described: those that the model reads.
    patch_side
        The side of a patch, in pixels.
    shares
        Each cluster's share of the patches.
    means, deviations
        Each cluster's mean and deviation of each channel's brightness, then of its log contrast.
    textures
        Each cluster's mean `TEXTURES`. Empty if they are not known.
    class_tones
        The brightness of each class, away from its borders.
    quantiles
        The `QUANTILES` of each channel's brightness, and then of each channel's log contrast.
    painted
        The training planes, with the checksums by which they are recognised.
    confidence
        The model's confidence on those planes, from 0 to 1. None if images are judged without it.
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
        cls,
        channels: Sequence[int],
        squares: np.ndarray,
        class_squares: Mapping[int, np.ndarray],
        relight: Relight | None = None,
    ) -> "Reference | None":
        """Summarise the training images by clustering small squares that were cut from them.

        `squares` lie all over the planes, and `class_squares` around each class's strokes. A class
        may later lie anywhere in an uneven light, which `relight` describes. The result is
        None if the planes are too small or too flat.
        """
        spread = Patches.of(squares)
        if spread.number < LEAST_PATCHES:
            return None
        painted = {label: own for label, own in class_squares.items() if own.size} or {0: squares}
        squares = np.concatenate([squares, *class_squares.values()], axis=-1)
        pure = pure_classes(list(painted.values()))
        losses = blur_losses(list(painted.values()))
        pure[:, : len(channels)] += losses
        extremes = extreme_tones(squares)
        relit = _relit(dict(zip(painted, pure, strict=True)), relight, extremes) if relight else ()
        seen = _clusters(Patches.of(squares))
        pure = _with_extremes(pure, extremes)
        return cls.completed(channels, PATCH_SIDE, seen, pure, spread.quantiles, losses, relit)

    @classmethod
    def completed(
        cls,
        channels: Sequence[int],
        patch_side: int,
        seen: Clusters,
        pure: np.ndarray,
        quantiles: np.ndarray,
        errors: Iterable[np.ndarray] = (),
        others: Iterable[tuple[np.ndarray, np.ndarray]] = (),
    ) -> "Reference":
        """Summarise the training images: the `seen` clusters of patches, plus expected ones.

        A cluster is added for each class alone, which may fill the next image, and for the borders
        between classes, which may meet there. `pure` holds each class's brightness and contrast.
        The first classes' brightness may be off by their `errors`. `others` are the means and
        deviations of more clusters to expect.
        """
        count = len(channels)
        means = [*seen.means, *pure]
        deviations = [*seen.deviations, *map(_pure_deviations, pure)]
        for number, error in enumerate(errors):
            deviations[len(seen.means) + number] = _pure_deviations(pure[number], error)
        for mean, deviation in [*_borders(pure[:MOST_CLASS_TONES], patch_side), *others]:
            misfits = np.square((mean - means) / deviations).mean(axis=1)
            if misfits.min() > _NEW_CLUSTER:
                means.append(mean)
                deviations.append(deviation)
        contrasts = np.array(means)[:, count:].sum(axis=1)
        most_alike = np.abs(contrasts[:, None] - contrasts[: len(seen.means)]).argmin(axis=1)
        most_alike[len(seen.means) :][: len(pure)] = contrasts[: len(seen.means)].argmin()
        shares = np.pad(seen.shares, (0, len(means) - len(seen.means))).clip(_RAREST_SHARE)
        return cls(
            channels=tuple(channels),
            patch_side=patch_side,
            shares=_rounded(shares[None])[0],
            means=_rounded(means),
            deviations=_rounded(deviations),
            textures=_rounded(seen.textures[most_alike]),
            class_tones=_rounded(pure[:MOST_CLASS_TONES, :count]),
            quantiles=_rounded(quantiles),
        )

    @classmethod
    def rough(cls, channels: Sequence[int]) -> "Reference":
        """Make a stand-in for a model that stored no statistics of its training images.

        Any image patch fits it whose standardised brightness is in the usual range.
        """
        count = len(channels)
        return cls(
            channels=tuple(channels),
            patch_side=PATCH_SIDE,
            shares=(1.0,),
            means=((0.0,) * 2 * count,),
            deviations=((_ROUGH_DEVIATION,) * count + (_LARGEST,) * count,),
            textures=(),
            class_tones=((0.0,) * count,),
            quantiles=((-1.5, -1.0, 0.0, 1.0, 1.5),) * count + ((-1.0,) * 5,) * count,
        )

    @cached_property
    def clusters(self) -> Clusters:
        """The training patches' clusters, as arrays of shares, means, deviations and textures."""
        parts = self.shares, self.means, self.deviations, self.textures
        return Clusters(*(np.array(part, float) for part in parts))

    @cached_property
    def known(self) -> dict[int, PaintedPlane]:
        """The training planes, by the checksums of their pixels."""
        return {plane.fingerprint: plane for plane in self.painted}

    def check(self, channels: int) -> None:
        """Raise ValueError if the stored shapes or values are invalid for so many channels."""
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
            and 1 <= len(self.class_tones) <= MOST_CLASS_TONES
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


def tolerances(channels: int) -> np.ndarray:
    """Return the least deviations of a cluster of patches: in brightness, then in log contrast."""
    return np.repeat([TONE_TOLERANCE, CONTRAST_TOLERANCE], channels)


def _pure_deviations(mean: np.ndarray, error: np.ndarray | float = 0) -> np.ndarray:
    """Return how far the brightness and log contrast of patches inside one class may deviate.

    `mean` holds the class's values. A brightness from a few pixels is uncertain by their noise,
    and by any further `error`.
    """
    count = len(mean) // 2
    tone_errors = np.hypot(np.exp(mean[count:]) / 3, error)
    return np.hypot(np.append(tone_errors, np.zeros(count)), tolerances(count))


def _relit(
    pure: Mapping[int, np.ndarray], relight: Relight, extremes: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the expected mean and deviation of patches inside each class, in better light.

    Only colours beyond the painted planes' `extremes` are added. With more colours between the
    classes, one class at another exposure would pass for another.
    """
    for label, own in list(pure.items())[:MOST_CLASS_TONES]:
        colour, noise = np.split(own, 2)
        colours, step = np.linspace(colour, relight(label, colour), _LIGHT_STEPS, retstep=True)
        shown = colours.clip(extremes.min(axis=0), extremes.max(axis=0))
        for lit in colours[np.abs(colours - shown).max(axis=1) > TONE_TOLERANCE]:
            mean = np.append(lit, noise)
            yield mean, _pure_deviations(mean, step / 2)


def _with_extremes(pure: np.ndarray, extremes: np.ndarray) -> np.ndarray:
    """Add rows to `pure` for the images' darkest and brightest colours, if no class is near them.

    A row of `pure` holds a class's brightness, then its noise, in each channel. A new row gets the
    nearest class's noise. Strokes can miss the places where a thin class is at its brightest.
    """
    count = extremes.shape[1]
    for tone in extremes:
        nearest = pure[np.abs(pure[:, :count] - tone).max(axis=1).argmin()]
        if (np.abs(nearest[:count] - tone) > 2 * _pure_deviations(nearest)[:count]).any():
            pure = np.vstack([pure, np.append(tone, nearest[count:])])
    return pure


def _borders(pure: np.ndarray, side: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the expected mean and deviation of image patches across each border of two classes.

    Both hold brightness, then log contrast, as the classes' rows in `pure` do. A border adds to the
    squared contrast by its length, which is greatest through a patch's middle.
    """
    count = pure.shape[1] // 2
    for first, second in combinations(pure, 2):
        step = (second - first)[:count]
        spread = np.append(np.abs(step) / _BORDER_PARTS / 3, np.zeros(count))
        for part in (np.arange(_BORDER_PARTS) + 0.5) / _BORDER_PARTS:
            mean = first + part * (second - first)
            border = _BORDER_CONTRAST * step * np.sqrt(part * (1 - part) / side)
            mean[count:] = np.log(np.hypot(np.exp(mean[count:]), border))
            yield mean, np.hypot(spread, tolerances(count))


def _rounded(array: ArrayLike) -> Rows:
    """Round a 2D array and turn it into tuples, as a model file stores it."""
    return tuple(map(tuple, np.clip(array, -_LARGEST, _LARGEST).round(4).tolist()))


def _clusters(patches: Patches) -> Clusters:
    """Fit a Gaussian mixture to the brightness and log contrast of image patches."""
    traits = patches.traits.clip(-_LARGEST, _LARGEST)
    least = tolerances(len(patches.tones))
    count = min(max(patches.number // _CLUSTER_PATCHES, 1), _CLUSTERS)
    order = np.argsort(patches.tones.sum(axis=0), kind="stable")
    means = traits[:, order[((np.arange(count) + 0.5) * len(order) / count).astype(int)]].T
    deviations = np.tile(np.hypot(traits.std(axis=1) / 2, least), (count, 1))
    found = Clusters(np.ones(count), means, deviations, np.empty(0))
    for _ in range(_ROUNDS):
        weights = found.memberships(traits)
        shares = weights.mean(axis=1)
        weights /= weights.sum(axis=1, keepdims=True)
        means = weights @ traits.T
        variances = (weights @ np.square(traits.T) - means**2).clip(0)
        deviations = np.sqrt(variances + least**2)
        found = Clusters(shares, means, deviations, weights @ patches.textures.T)
    return found
