"""Finds a plane's candidates: the exposures under which it could show what the model has learnt.

With a gain and an offset for each channel, any two tones can be mapped onto any two others. So the
candidates are of a few kinds, each of which a microscope can cause.

The `units` of a plane are a (2, channels) array: the tone of a pixel without light, and the size of
one standardised unit in the image's own values.
"""

from typing import NamedTuple

import numpy as np

from pixelsieve.exposure.fitting import OUTLIER, fit_exposures
from pixelsieve.exposure.patches import TEXTURES, Patches
from pixelsieve.exposure.reference import Reference

_ROUNDS = 5  # in which a guess is improved
_ROUGH_PATCHES = 128  # so many are enough for all rounds but the last
_ALIKE = 0.1  # improved guesses whose tones are equal within this step count as one


class Kind(NamedTuple):
    """A kind of brightness change: a gain, an offset or both, for all channels or for each."""

    has_gain: bool = False
    has_offset: bool = False
    is_per_channel: bool = False

    @property
    def freedoms(self) -> int:
        """The count of extras beyond one common gain: an offset, and a value for each channel."""
        return int(self.has_offset) + int(self.is_per_channel)


ONE_GAIN = Kind(has_gain=True)  # another exposure time, lamp or bit depth
ONE_OFFSET = Kind(has_offset=True)  # another black level
CHANNEL_GAINS = Kind(has_gain=True, is_per_channel=True)  # another white balance
FREE = Kind(has_gain=True, has_offset=True, is_per_channel=True)

_Guess = tuple[Kind, np.ndarray, np.ndarray]  # with gains and offsets


class Exposure(NamedTuple):
    """A change of brightness: a plane's standardised values are ``gains * training + offsets``.

    Both arrays have the channels last. Further axes hold several exposures, or planes.
    """

    gains: np.ndarray
    offsets: np.ndarray

    @classmethod
    def unchanged(cls, channels: int) -> "Exposure":
        """Return the exposure of the training images: gains of 1, and offsets of 0."""
        return cls(np.ones(channels), np.zeros(channels))

    @property
    def is_changed(self) -> bool:
        """Whether any gain differs from 1, or any offset from 0."""
        return bool((self.gains != 1).any() or self.offsets.any())

    def undone(self, tones: np.ndarray) -> np.ndarray:
        """Undo the gains and offsets in (channels, n) brightness values, and return the result."""
        return (tones - self.offsets[..., None]) / self.gains[..., None]


class Candidate(NamedTuple):
    """A possible gain and offset of a plane, and how like training the plane is without them.

    The plane's patches (small squares) are compared with the clusters of the training patches.

    Parameters
    ----------
    kind, exposure
        Which gains and offsets were fitted, and their values.
    misfits
        For each patch and per channel, half its squared distance from the nearest cluster, in
        that cluster's deviations. It is at most `OUTLIER`.
    misfit
        The mean of the `misfits`: about 0.3 for a painted plane.
    texture_misfit
        The summed differences in texture between the patches and their clusters: about 0.2.
    tones
        The plane's dark, middle and bright value in each channel, with the exposure undone.
    """

    kind: Kind
    exposure: Exposure
    misfits: np.ndarray
    misfit: float
    texture_misfit: float
    tones: np.ndarray


def compare_under(reference: Reference, patches: Patches, exposure: Exposure) -> Candidate:
    """Undo a gain and offset in an image's patches, and score their fit to the training patches."""
    return _fitted(reference, patches, [(ONE_GAIN, *exposure)], np.ones((2, 1)), rounds=0)[0]


def nearest_gain(reference: Reference, patches: Patches, units: np.ndarray) -> Candidate:
    """Find the gain near 1 that best matches an image's patches to the training patches."""
    guess = ONE_GAIN, *Exposure.unchanged(len(reference.channels))
    return _fitted(reference, patches, [guess], units, _ROUNDS)[0]


def find_candidates(reference: Reference, patches: Patches, units: np.ndarray) -> list[Candidate]:
    """Fit several gains and offsets that could map the training patches to a plane's patches.

    Each comes with a score of its fit. The last one has a negative gain: inverted contrast.
    """
    guesses = _guesses(reference, patches, *units)
    spread = np.linspace(0, patches.number - 1, min(patches.number, _ROUGH_PATCHES))
    few = patches.traits.take(spread.astype(int), axis=1)
    exposures, _, _ = _improved(reference, few, guesses, units, _ROUNDS - 2)
    tones = exposures.undone(patches.quantiles[: len(reference.channels), ::2])
    steps = np.rint(tones / _ALIKE)
    distinct: dict[tuple[Kind, bytes], _Guess] = {}
    for (kind, _, _), step, gains, offsets in zip(guesses, steps, *exposures, strict=True):
        distinct[kind, step.tobytes()] = kind, gains, offsets
    return _fitted(reference, patches, list(distinct.values()), units, rounds=1)


def _improved(
    reference: Reference, traits: np.ndarray, guesses: list[_Guess], units: np.ndarray, rounds: int
) -> tuple[Exposure, np.ndarray, np.ndarray]:
    """Refine guessed gains and offsets, so that image patches match the training patches.

    `traits` holds the patches' brightness and log contrast. Return the gains and offsets and, as
    (guesses, patches), the distance to the nearest training cluster and the likeliest one's index.
    """
    clusters = reference.clusters
    fitted = np.array([guess[1:] for guess in guesses])
    misfits = np.empty((len(guesses), traits.shape[1]), np.float32)
    members = np.empty(misfits.shape, np.int32)
    fit_exposures(
        traits,
        np.array([clusters.means, clusters.deviations**-2]),
        clusters.rarities,
        units,
        np.array([guess[0] for guess in guesses]),
        rounds,
        fitted,
        misfits,
        members,
    )
    return Exposure(fitted[:, 0], fitted[:, 1]), misfits, members


def _fitted(
    reference: Reference, patches: Patches, guesses: list[_Guess], units: np.ndarray, rounds: int
) -> list[Candidate]:
    """Refine guessed gains and offsets, and score how each matches `patches` to training's."""
    clusters = reference.clusters
    kinds = [guess[0] for guess in guesses]
    exposures, misfits, members = _improved(reference, patches.traits, guesses, units, rounds)
    shifts = np.zeros((len(guesses), len(TEXTURES)))
    if reference.textures:
        fits = misfits < OUTLIER
        weights = fits / fits.sum(axis=1, keepdims=True).clip(1)
        shifts = weights @ patches.textures.T
        shifts[:, TEXTURES.index("skew")] *= np.sign(exposures.gains[:, 0])
        shifts -= (weights[:, None] @ clusters.textures.take(members, axis=0))[:, 0]
    means = misfits.mean(axis=1).tolist()
    textures = np.abs(shifts).sum(axis=1).tolist()
    tones = exposures.undone(patches.quantiles[: len(reference.channels), ::2])
    return list(map(Candidate, kinds, map(Exposure, *exposures), misfits, means, textures, tones))


def _guesses(
    reference: Reference, patches: Patches, zeros: np.ndarray, scales: np.ndarray
) -> list[_Guess]:
    """List starting values for fitting a plane's gains and offsets against the training images.

    Each maps a training brightness onto one of the plane: a quantile onto the same quantile, or a
    class's brightness onto the median, in case that class fills the plane. The last one inverts.
    """
    count = len(zeros)
    ones = np.ones(count)
    quantiles = patches.quantiles.T
    usual = np.transpose(reference.quantiles)
    darkest, *middle, brightest = quantiles[:, :count]
    usual_darkest, *usual_middle, usual_brightest = usual[:, :count]
    pairs = list(zip(middle, usual_middle, strict=True))
    pairs += [(middle[1], np.array(tone)) for tone in reference.class_tones]
    by_contrast = np.exp(quantiles[2, count:] - usual[2, count:])
    guesses = [(ONE_GAIN, ones, 0 * ones)]
    for tone, usual_tone in pairs:
        gains = _ratio(tone - zeros, usual_tone - zeros, by_contrast)
        gain = np.exp(np.log(gains).mean()) * ones
        guesses.append((ONE_GAIN, gain, zeros * (1 - gain)))
        guesses.append((ONE_OFFSET, ones, np.mean((tone - usual_tone) * scales) / scales))
        if count > 1:
            guesses.append((CHANNEL_GAINS, gains, zeros * (1 - gains)))
        guesses.append((FREE, by_contrast, tone - by_contrast * usual_tone))
    by_range = _ratio(brightest - darkest, usual_brightest - usual_darkest, by_contrast)
    guesses.append((FREE, by_range, darkest - by_range * usual_darkest))
    guesses.append((FREE, -by_range, brightest + by_range * usual_darkest))
    return guesses


def _ratio(tones: np.ndarray, usual: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    """Return `tones / usual` where that is above 0 and so can be a gain, and else `otherwise`."""
    is_gain = (np.sign(tones) == np.sign(usual)) & (np.minimum(abs(tones), abs(usual)) > 1e-15)
    return np.divide(tones, usual, out=otherwise.copy(), where=is_gain)
