"""The readings of a plane: the exposures under which it could be what the model has learnt.

With a gain and an offset for each channel, any two tones can be mapped onto any two others. So the
readings are of a few kinds, each of which a microscope can cause.
"""

from typing import NamedTuple

import numpy as np

from pixelsieve.exposure.patches import TEXTURES, Patches
from pixelsieve.exposure.reference import Reference, distances, memberships, quantiles_of

OUTLIER = 4.0
"""The most misfit that one patch can have, so that a speck of dirt does not rule the mean."""

_ROUNDS = 5
_LARGEST_STEP = 0.5  # of the logarithm of a gain, in one round
_MOST_CLASS_TONES = 8  # from which readings start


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


class Exposure(NamedTuple):
    """A plane's standardised values are ``gains * training values + offsets``.

    Both arrays have the channels last. Further axes hold several exposures.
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
        For each patch, half its squared distance from the nearest cluster, for each channel.
    texture_shifts
        By how much each texture differs on average from that of the nearest clusters.
    shares
        Each cluster's share of the patches. Like the shifts, it leaves out the outliers.
    """

    exposure: Exposure
    misfits: np.ndarray
    texture_shifts: np.ndarray
    shares: np.ndarray

    @property
    def misfit(self) -> float:
        """The mean misfit: about 0.3 for a painted plane, and at most `OUTLIER`."""
        return float(self.misfits.mean())

    @property
    def texture_misfit(self) -> float:
        """The sum of the textures' shifts: about 0.2 for another image of the same kind."""
        return float(np.abs(self.texture_shifts).sum())


def read_as(reference: Reference, patches: Patches, exposure: Exposure) -> Reading:
    """Compare patches with a reference under one exposure."""
    return _readings(reference, patches, Exposure(*np.array(exposure)[:, None]))[0]


def _readings(reference: Reference, patches: Patches, exposures: Exposure) -> list[Reading]:
    found = _distances(reference, patches, exposures)
    nearest = found.min(axis=1, keepdims=True)
    members = (found == nearest) & (nearest < OUTLIER)
    sizes = np.count_nonzero(members, axis=2)
    totals = sizes.sum(axis=1, keepdims=True).clip(1)
    shares = sizes / totals
    textures = members.any(axis=1) @ patches.textures.T / totals
    textures[:, TEXTURES.index("skew")] *= np.sign(exposures.gains[:, 0])
    shifts = textures - shares @ reference.clusters.textures if reference.textures else 0 * textures
    each = map(Exposure, *exposures)
    return list(map(Reading, each, nearest[:, 0].clip(0, OUTLIER), shifts, shares))


def _distances(reference: Reference, patches: Patches, exposure: Exposure) -> np.ndarray:
    """Return the (..., clusters, patches) distances, for each channel, under some exposures.

    It is cheaper to expose the few clusters than to undo the exposure in the many patches.
    """
    count = len(reference.channels)
    _, means, deviations, _ = reference.clusters
    centre = patches.tones[:, :1]  # taken off, so that a large offset costs no precision
    gains = exposure.gains[..., None, :]
    tones = gains * means[:, :count] + (exposure.offsets - centre[:, 0])[..., None, :]
    contrasts = means[:, count:] + np.log(np.abs(gains))
    stretch = np.concatenate([np.abs(gains), np.ones_like(gains)], axis=-1)
    traits = np.vstack([patches.tones - centre, patches.contrasts])
    exposed = np.concatenate([tones, contrasts], axis=-1)
    return distances(traits, exposed, stretch * deviations * np.sqrt(count))


def find_readings(
    reference: Reference, patches: Patches, zeros: np.ndarray, scales: np.ndarray
) -> tuple[dict[Kind, list[Reading]], Reading]:
    """Guess some exposures of each kind, and improve them. Also returns the plane's negative.

    `zeros` holds each channel's standardised value of a pixel without light, and `scales` the
    size of its standardised unit in the image's own values.
    """
    kinds, *guesses = zip(*_guesses(reference, patches, zeros, scales), strict=True)
    exposures = Exposure(*map(np.array, guesses))
    shares, _, deviations, _ = reference.clusters
    for _ in range(_ROUNDS):
        found = _distances(reference, patches, exposures)
        weights = memberships(found * len(zeros), shares, deviations)
        nearness = 1 / (1 + np.square(np.square(found.min(axis=1).clip(max=1e4) / OUTLIER)))
        weights *= nearness[:, None].astype(np.float32)
        exposures = _improved(reference, patches, kinds, exposures, weights, zeros, scales)
    *readings, negative = _readings(reference, patches, exposures)
    by_kind: dict[Kind, list[Reading]] = {kind: [] for kind in KINDS if kind in kinds}
    for kind, reading in zip(kinds[:-1], readings, strict=True):
        by_kind[kind].append(reading)
    return by_kind, negative


def _guesses(
    reference: Reference, patches: Patches, zeros: np.ndarray, scales: np.ndarray
) -> list[tuple[Kind, np.ndarray, np.ndarray]]:
    """Guess that some tone of the plane is some tone of the training images, in each kind.

    The same quantiles pair up if the shares are as in training. The plane's median pairs up with
    one class's tone if that class fills most of it. The last guess is the negative.
    """
    count = len(zeros)
    ones = np.ones(count)
    own = quantiles_of(patches).T
    usual = np.transpose(reference.quantiles)
    darkest, *middle, brightest = own[:, :count]
    usual_darkest, *usual_middle, usual_brightest = usual[:, :count]
    pairs = list(zip(middle, usual_middle, strict=True))
    pairs += [(middle[1], np.array(tone)) for tone in reference.class_tones[:_MOST_CLASS_TONES]]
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
    return np.divide(own, usual, out=otherwise.copy(), where=own * usual > 1e-30)


def _improved(
    reference: Reference,
    patches: Patches,
    kinds: tuple[Kind, ...],
    exposures: Exposure,
    weights: np.ndarray,
    zeros: np.ndarray,
    scales: np.ndarray,
) -> Exposure:
    """Take one step of least squares, which moves each cluster's patches towards that cluster.

    `weights` is (readings, clusters, patches). A gain stretches the tones around a pivot: no light
    at all, or the mean tone where the offset is free too.
    """
    count = len(zeros)
    has_gain, has_offset, is_per_channel = np.array(kinds, bool).T[..., None]
    _, means, deviations, _ = reference.clusters
    centre = patches.tones[:, :1]
    terms = np.vstack([np.ones(patches.number), patches.tones - centre, patches.contrasts])
    sums = weights @ terms.T
    sizes = sums[..., :1]
    tones = sums[..., 1 : 1 + count] / sizes + centre[:, 0]
    tones = (tones - exposures.offsets[:, None]) / exposures.gains[:, None]
    contrasts = sums[..., 1 + count :] / sizes - np.log(np.abs(exposures.gains))[:, None]
    tone_weights = sizes / deviations[:, :count] ** 2
    contrast_weights = sizes / deviations[:, count:] ** 2
    tone_errors = tone_weights * (means[:, :count] - tones)
    contrast_errors = contrast_weights * (means[:, count:] - contrasts)

    def solved(pulls: np.ndarray, stiffness: np.ndarray) -> np.ndarray:
        together = pulls.sum(axis=(1, 2)) / stiffness.sum(axis=(1, 2))
        each = pulls.sum(axis=1) / stiffness.sum(axis=1)
        return np.where(is_per_channel, each, together[:, None])

    pivots = np.where(has_offset, solved(tone_weights * tones, tone_weights), zeros)
    levers = tones - pivots[:, None]
    log_stretch = solved(
        tone_errors * levers + contrast_errors, tone_weights * levers**2 + contrast_weights
    )
    gains = exposures.gains / np.exp(has_gain * log_stretch.clip(-_LARGEST_STEP, _LARGEST_STEP))
    shifts = has_offset * solved(tone_errors / scales, tone_weights / scales**2) / scales
    offsets = exposures.offsets + (exposures.gains - gains) * pivots - gains * shifts
    return Exposure(gains, offsets)
