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

_FITS = 0.35  # below this misfit, a plane fits as well as the painted ones do
_ROUGH_ROUNDS = 3  # in which a guess is improved on a few patches, before one round on all
_ROUGH_PATCHES = 128
_SAME_TONE = 0.18  # a guess that moves no tone further is the plane as it is
_TEXTURE_WEIGHT = 0.25  # of a texture misfit, beside the misfit
_SPOILT_WEIGHT = 5.0  # a patch that no longer fits counts so many times more
_ALIKE = 0.1  # improved guesses whose tones are equal within this step count as one


class Kind(NamedTuple):
    """A kind of brightness change: a gain, an offset or both, for all channels or for each."""

    has_gain: bool = False
    has_offset: bool = False
    is_per_channel: bool = False


AS_IT_IS = Kind()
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

    def gap(self, tones: np.ndarray, target: np.ndarray) -> np.ndarray:
        """Return how far (channels, n) `tones` are from `target` once the exposure is undone.

        The gap is the mean absolute difference in the worst channel.
        """
        return np.abs(self.undone(tones) - target).mean(axis=-1).max(axis=-1)


class Fit(NamedTuple):
    """How like the training patches a plane's patches are, once a gain and an offset are undone.

    Parameters
    ----------
    exposure
        The gains and offsets.
    misfits
        For each patch and per channel, half its squared distance from the nearest cluster, in
        that cluster's deviations. It is at most `OUTLIER`, and about 0.3 in a painted plane.
    texture_misfit
        The summed differences in texture between the patches and their clusters: about 0.2.
    """

    exposure: Exposure
    misfits: np.ndarray
    texture_misfit: float

    @property
    def misfit(self) -> float:
        """The mean of the patches' misfits."""
        return float(self.misfits.mean())


class Candidates(NamedTuple):
    """A plane's possible gains and offsets, with a row for each. The first is the plane as it is.

    `kinds` holds the fields of `Kind`, and `members` the index of each patch's likeliest cluster.
    `Fit` explains the rest.
    """

    kinds: np.ndarray
    exposure: Exposure
    misfits: np.ndarray
    members: np.ndarray
    texture_misfits: np.ndarray

    @property
    def unlikeness(self) -> np.ndarray:
        """For each candidate, how far the plane differs from training, in texture too."""
        return self.misfits.mean(axis=1) + _TEXTURE_WEIGHT * self.texture_misfits

    def spoilt(self, row: int) -> np.ndarray:
        """Average by how much each candidate makes patches fit far worse than that in `row`."""
        return (self.misfits - self.misfits[row] - 1).clip(0).mean(axis=1)

    def fit(self, row: int) -> Fit:
        """Return the gains and offsets in one row, and how the plane fits under them."""
        exposure = Exposure(self.exposure.gains[row], self.exposure.offsets[row])
        return Fit(exposure, self.misfits[row], float(self.texture_misfits[row]))


def compare_under(reference: Reference, patches: Patches, exposure: Exposure) -> Fit:
    """Undo a gain and offset in an image's patches, and score their fit to the training patches."""
    return _fitted(reference, patches, [(ONE_GAIN, *exposure)], np.ones((2, 1)), rounds=0).fit(0)


def find_candidates(reference: Reference, patches: Patches, units: np.ndarray) -> Candidates:
    """Fit several gains and offsets that could map the training patches to a plane's patches.

    A plane that fits as it is gets no other candidate, however well a correction would fit.
    """
    unchanged = Exposure.unchanged(len(reference.channels))
    as_it_is = _fitted(reference, patches, [(AS_IT_IS, *unchanged)], units, rounds=0)
    if as_it_is.misfits.mean() <= _FITS:
        return as_it_is
    guesses = [(ONE_GAIN, *unchanged), *_guesses(reference, patches, *units)]
    few = patches.traits[:, :: -(-patches.number // _ROUGH_PATCHES)].copy()
    exposures, _, _ = _improved(reference, few, guesses, units, _ROUGH_ROUNDS)
    tones = patches.tone_quantiles[:, ::2]
    distinct: dict[tuple[Kind, bytes], _Guess] = {}
    rows = zip(guesses, exposures.undone(tones), *exposures, strict=True)
    for (kind, _, _), undone, gains, offsets in rows:
        if np.abs(undone - tones).max() > _SAME_TONE:
            distinct[kind, np.rint(undone / _ALIKE).tobytes()] = kind, gains, offsets
    if not distinct:
        return as_it_is
    guesses = [(AS_IT_IS, *unchanged), *distinct.values()]
    return _without_needless(_fitted(reference, patches, guesses, units, rounds=1))


def _without_needless(candidates: Candidates) -> Candidates:
    """Drop each freer kind of correction that fits no better than none, or than a single gain.

    More freedom can make a control look like the sample, or mend one class's stain at the cost of
    the others. A negative stays, as it is never undone.
    """
    misfits = candidates.misfits.mean(axis=1)
    is_simple = ~candidates.kinds[:, 1:].any(axis=1)
    best = int(np.where(is_simple, misfits, np.inf).argmin())
    is_better = misfits + _SPOILT_WEIGHT * candidates.spoilt(best) < misfits[best]
    rows = is_simple | is_better | (candidates.exposure.gains[:, 0] < 0)
    kinds, (gains, offsets), *fits = candidates
    exposure = Exposure(gains[rows], offsets[rows])
    return Candidates(kinds[rows], exposure, *(part[rows] for part in fits))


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
) -> Candidates:
    """Refine guessed gains and offsets, and score how each matches `patches` to training's."""
    clusters = reference.clusters
    kinds = np.array([guess[0] for guess in guesses])
    exposures, misfits, members = _improved(reference, patches.traits, guesses, units, rounds)
    shifts = np.zeros((len(guesses), len(TEXTURES)))
    if reference.textures:
        fits = misfits < OUTLIER
        weights = fits / fits.sum(axis=1, keepdims=True).clip(1)
        shifts = weights @ patches.textures.T
        shifts[:, TEXTURES.index("skew")] *= np.sign(exposures.gains[:, 0])
        shifts -= (weights[:, None] @ clusters.textures.take(members, axis=0))[:, 0]
    return Candidates(kinds, exposures, misfits, members, np.abs(shifts).sum(axis=1))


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
    guesses = []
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
