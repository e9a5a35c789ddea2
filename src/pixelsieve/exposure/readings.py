"""The readings of a plane: the exposures under which it could be what the model has learnt.

With a gain and an offset for each channel, any two tones can be mapped onto any two others. So the
readings are of a few kinds, each of which a microscope can cause.
"""

from typing import NamedTuple

import numpy as np

from pixelsieve.exposure.fitting import OUTLIER, fit_exposures
from pixelsieve.exposure.patches import TEXTURES, Patches
from pixelsieve.exposure.reference import Reference

_ROUNDS = 5


class Kind(NamedTuple):
    """What a reading may change."""

    has_gain: bool = False
    has_offset: bool = False
    is_per_channel: bool = False


ONE_GAIN = Kind(has_gain=True)  # another exposure time, lamp or bit depth
ONE_OFFSET = Kind(has_offset=True)  # another black level
CHANNEL_GAINS = Kind(has_gain=True, is_per_channel=True)  # another white balance
FREE = Kind(has_gain=True, has_offset=True, is_per_channel=True)
KINDS = (ONE_GAIN, ONE_OFFSET, CHANNEL_GAINS, FREE)
"""From the simplest to the freest."""

_Guess = tuple[Kind, np.ndarray, np.ndarray]  # with gains and offsets


class Exposure(NamedTuple):
    """A plane's standardised values are ``gains * training values + offsets``.

    Both arrays have the channels last. Further axes hold several exposures, or planes.
    """

    gains: np.ndarray
    offsets: np.ndarray

    @classmethod
    def unchanged(cls, channels: int) -> "Exposure":
        """Return the exposure of the training images."""
        return cls(np.ones(channels), np.zeros(channels))

    @property
    def is_changed(self) -> bool:
        """Whether there is anything to undo."""
        return bool((self.gains != 1).any() or self.offsets.any())

    def undone(self, tones: np.ndarray) -> np.ndarray:
        """Return (channels, n) tones as they would be in the training images."""
        return (tones - self.offsets[..., None]) / self.gains[..., None]


class Reading(NamedTuple):
    """How well some patches agree with a reference, once an exposure is undone.

    Parameters
    ----------
    exposure
        What is undone.
    misfits
        For each patch and per channel, half its squared distance from the nearest cluster, in
        that cluster's deviations. It is at most `OUTLIER`.
    misfit
        Their mean: about 0.3 for a painted plane.
    texture_misfit
        The sum of the shifts of the textures from those of the patches' clusters: about 0.2.
    tones
        The plane's dark, middle and bright tone in each channel, with the exposure undone.
    """

    exposure: Exposure
    misfits: np.ndarray
    misfit: float
    texture_misfit: float
    tones: np.ndarray


def read_as(reference: Reference, patches: Patches, exposure: Exposure) -> Reading:
    """Compare patches with a reference under one exposure."""
    return _fitted(reference, patches, [(ONE_GAIN, *exposure)], np.ones((2, 1)), rounds=0)[0]


def nearest_gain(
    reference: Reference, patches: Patches, zeros: np.ndarray, scales: np.ndarray
) -> Reading:
    """Improve one gain, starting from 1. The arguments are those of `find_readings`."""
    guess = ONE_GAIN, np.ones(len(zeros)), np.zeros(len(zeros))
    return _fitted(reference, patches, [guess], np.array([zeros, scales]), _ROUNDS)[0]


def find_readings(
    reference: Reference, patches: Patches, zeros: np.ndarray, scales: np.ndarray
) -> tuple[dict[Kind, list[Reading]], Reading]:
    """Guess some exposures of each kind, and improve them. Also returns the plane's negative.

    `zeros` holds each channel's standardised value of a pixel without light, and `scales` the
    size of its standardised unit in the image's own values.
    """
    guesses = _guesses(reference, patches, zeros, scales)
    *readings, negative = _fitted(reference, patches, guesses, np.array([zeros, scales]), _ROUNDS)
    by_kind: dict[Kind, list[Reading]] = {kind: [] for kind in KINDS}
    for (kind, _, _), reading in zip(guesses, readings, strict=False):
        by_kind[kind].append(reading)
    return by_kind, negative


def _fitted(
    reference: Reference, patches: Patches, guesses: list[_Guess], units: np.ndarray, rounds: int
) -> list[Reading]:
    clusters = reference.clusters
    fitted = np.array([guess[1:] for guess in guesses])
    misfits = np.empty((len(guesses), patches.number), np.float32)
    members = np.empty(misfits.shape, np.int32)
    fit_exposures(
        patches.traits,
        np.array([clusters.means, clusters.deviations**-2]),
        clusters.rarities,
        units,
        np.array([guess[0] for guess in guesses]),
        rounds,
        fitted,
        misfits,
        members,
    )
    exposures = Exposure(fitted[:, 0], fitted[:, 1])
    shifts = np.zeros((len(guesses), len(TEXTURES)))
    if reference.textures:
        weights = misfits < OUTLIER
        weights = weights / weights.sum(axis=1, keepdims=True).clip(1)
        shifts = weights @ patches.textures.T
        shifts[:, TEXTURES.index("skew")] *= np.sign(exposures.gains[:, 0])
        shifts -= (weights[:, None] @ clusters.textures.take(members, axis=0))[:, 0]
    means = misfits.mean(axis=1).tolist()
    textures = np.abs(shifts).sum(axis=1).tolist()
    tones = exposures.undone(patches.quantiles[: len(reference.channels), ::2])
    return list(map(Reading, map(Exposure, *exposures), misfits, means, textures, tones))


def _guesses(
    reference: Reference, patches: Patches, zeros: np.ndarray, scales: np.ndarray
) -> list[_Guess]:
    """Guess that some tone of the plane is some tone of the training images, in each kind.

    The same quantiles pair up if the shares are as in training. The plane's median pairs up with
    one class's tone if that class fills most of it. The last guess is the negative.
    """
    count = len(zeros)
    ones = np.ones(count)
    own = patches.quantiles.T
    usual = np.transpose(reference.quantiles)
    darkest, *middle, brightest = own[:, :count]
    usual_darkest, *usual_middle, usual_brightest = usual[:, :count]
    pairs = list(zip(middle, usual_middle, strict=True))
    pairs += [(middle[1], np.array(tone)) for tone in reference.class_tones]
    by_contrast = np.exp(own[2, count:] - usual[2, count:])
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


def _ratio(own: np.ndarray, usual: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    """Divide where the result is a gain, which is above 0."""
    is_gain = (np.sign(own) == np.sign(usual)) & (np.minimum(abs(own), abs(usual)) > 1e-15)
    return np.divide(own, usual, out=otherwise.copy(), where=is_gain)
