"""Finds the gain and offset of one plane, or decides to leave it alone."""

import math
from typing import NamedTuple

import numpy as np

from pixelsieve.dataset.appearance import (
    BODY,
    ENDS,
    EXTREMES,
    HIGH,
    LEAST_PATCHES,
    LOW,
    MIDDLE,
    Appearance,
    profile_of,
)
from pixelsieve.dataset.mixture import Fit
from pixelsieve.dataset.patches import SKEW, Patches, Plane
from pixelsieve.features.graph import PixelSize

GOOD_FIT = -0.5

_CLEAR_GAIN = 0.1  # the least rise of the score for which a whole plane is changed
_SURE_GAIN = 1.5  # the same for a small crop, or one that shows only part of what was learnt
_CHANCE = 2000  # over a plane's area: by how much its score differs by chance
_SKEW_CHANCE = 0.05
_LARGE_AREA = 1 << 20
_NEAR, _DOUBTFUL, _FAR = 0.12, 0.6, 0.8  # values of `range_gap`
_OTHER_CONTENT = 2.0  # a range that is so many times off a fit's gain tells nothing of exposure
_MOST_BRIGHTENING = 2.5  # of a channel that holds nothing but noise


class Look(NamedTuple):
    """A plane's patches as they are, and their profile and fit once its exposure is undone.

    `keeps_zero` tells that the exposure is about a gain alone. A chance match seldom is.
    """

    patches: Patches
    profile: np.ndarray
    fit: Fit
    keeps_zero: bool


class Match(NamedTuple):
    """What was found for one plane.

    Parameters
    ----------
    gains, offsets
        For each channel of the `Appearance`, in standardised values: the plane is
        ``gain * training + offset``. They are exactly 1 and 0 if it is left alone.
    look
        None if the plane was painted, or has too few patches.
    is_painted
        Whether the model learnt from this very plane.
    is_blank
        Whether it holds little more than noise.
    """

    gains: np.ndarray
    offsets: np.ndarray
    look: Look | None = None
    is_painted: bool = False
    is_blank: bool = False

    @property
    def is_changed(self) -> bool:
        """Whether there is an exposure to undo."""
        return bool((self.gains != 1).any() or self.offsets.any())

    @property
    def is_sure(self) -> bool:
        """Whether its exposure can stand for that of the planes around it."""
        is_good = self.look is not None and self.look.fit.score > GOOD_FIT
        return self.is_painted or (is_good and not self.is_blank)


def match_plane(appearance: Appearance, plane: Plane, pixel: PixelSize) -> Match:
    """Match a plane, given the training images' pixel size."""
    if known := appearance.known.get(plane.fingerprint(appearance.channels)):
        return Match(np.array(known.gains), np.array(known.offsets), is_painted=True)
    patches, count = plane.patches(appearance.channels, pixel), len(appearance.channels)
    if patches.traits.shape[1] < LEAST_PATCHES:
        return Match(np.ones(count), np.zeros(count))
    profile, usual = profile_of(patches), appearance.quantiles[0]
    fit = as_it_is = appearance.mixture.scored(patches.traits, np.ones(count), np.zeros(count))
    is_faint, keeps_zero = _is_faint(profile, usual, count), True
    if found := _better_fit(appearance, patches, profile, as_it_is):
        levels = [plane.windows[0].levels[key] for key in appearance.channels]
        zero = np.array([-offset / scale for offset, scale in levels])
        is_kept = is_faint & _is_stretched(profile[:count, MIDDLE], found, zero)
        gains, offsets = np.where(is_kept, 1, found.gains), np.where(is_kept, 0, found.offsets)
        fit = appearance.mixture.scored(patches.traits, gains, offsets) if is_kept.any() else found
        profile = Patches(profile, 0).undone(gains, offsets).traits
        keeps_zero = bool((np.abs((zero - offsets) / gains - zero) < 0.2 + np.abs(zero) / 10).all())
        is_faint |= keeps_zero & _is_faint(profile, usual, count)
    look = Look(patches, profile, fit, keeps_zero)
    return Match(fit.gains, fit.offsets, look, is_blank=bool(is_faint.all()))


def better_negative(appearance: Appearance, look: Look) -> Look | None:
    """The plane's negative, if that fits clearly better than the plane does under any exposure.

    The worse both fit, and the smaller the plane, the larger the lead has to be.
    """
    patches, usual, count = look.patches, appearance.quantiles[0], look.patches.channels
    skews = look.profile[2 * count + SKEW][BODY], usual[2 * count + SKEW][BODY]
    if np.abs(skews[0][::-1] + skews[1]).mean() > np.abs(skews[0] - skews[1]).mean() + _SKEW_CHANCE:
        return None  # most planes end here, at little cost
    negative = patches.undone(-np.ones(count), np.zeros(count))
    own, inverted = profile_of(patches), profile_of(negative)
    fit, size = _best_fit(appearance, negative, inverted), _size(own, usual, count)
    lead = _CLEAR_GAIN + 0.2 * max(-fit.score, 0) + _CHANCE / patches.area
    rival = _evidence(fit, _size(inverted, usual, count)) - lead
    if _evidence(look.fit, size) > rival:
        return None
    if _evidence(_best_fit(appearance, patches, own), size) > rival:
        return None
    return Look(negative, Patches(inverted, 0).undone(fit.gains, fit.offsets).traits, fit, False)


def _best_fit(appearance: Appearance, patches: Patches, profile: np.ndarray) -> Fit:
    """Climb from a few guesses: by the range, and by the contrast at three levels."""
    count, usual, mixture = patches.channels, appearance.quantiles[0], appearance.mixture
    gains = np.exp((profile - usual)[count : 2 * count, MIDDLE])
    starts = [(np.ones(count), np.zeros(count)), _by_range(profile, usual, count)]
    starts += [(gains, profile[:count, n] - gains * usual[:count, n]) for n in (LOW, MIDDLE, HIGH)]
    tried = [mixture.improved(patches.traits, *start, rounds=5) for start in starts]
    size = _size(profile, usual, count)
    best = max(tried, key=lambda fit: _evidence(fit, size))
    return mixture.improved(patches.traits, best.gains, best.offsets, 16, best.shares)


def range_gap(profile: np.ndarray, usual: np.ndarray, count: int) -> np.ndarray:
    """How far the ends of a profile's range of brightness lie from others', over the mean width."""
    return _channel_gaps(profile, usual, count).sum(axis=-1) / count


def _channel_gaps(profile: np.ndarray, usual: np.ndarray, count: int) -> np.ndarray:
    own, other = profile[:count][ENDS], usual[..., :count, :][ENDS]
    widths = np.sqrt((own[:, 1] - own[:, 0] + 0.01) * (other[..., 1] - other[..., 0] + 0.01))
    return np.abs(own - other).sum(axis=-1) / widths


def _better_fit(
    appearance: Appearance, patches: Patches, profile: np.ndarray, as_it_is: Fit
) -> Fit | None:
    """The exposure to undo, or None if there is no clear evidence of one.

    A crop differs from the whole by chance, so the smaller it is, the more evidence it takes.
    """
    count, usual, mixture = patches.channels, appearance.quantiles[0], appearance.mixture
    size = _size(profile, usual, count)
    smallness = max(min(appearance.area, _LARGE_AREA) / patches.area, 1)
    chance = _CHANCE / min(patches.area, appearance.area)
    clear = min(_CLEAR_GAIN * smallness**0.6 + chance, _SURE_GAIN)
    # The better it fits as it is, the less a still better fit means.
    clear *= 1 + min(max(as_it_is.score + 0.1, 0) * 10, 2)
    needed = _evidence(as_it_is, size) + clear
    if as_it_is.score > GOOD_FIT:
        near = mixture.improved(patches.traits, *as_it_is[1:3], 4, as_it_is.shares)
        if _evidence(near, size) < needed - clear / 2:
            return None
    best = _best_fit(appearance, patches, profile)
    matched = Patches(profile, 0).undone(best.gains, best.offsets).traits
    gaps = [_channel_gaps(one, usual, count) for one in (profile, matched)]
    before, after = (own.sum() / count for own in gaps)
    is_good, has_colour = best.score > GOOD_FIT, count > 1
    # Another stain can fit well, but another exposure seldom leaves all channels' ranges in place.
    if (has_colour or not is_good) and before < _NEAR and (gaps[1] - gaps[0]).max() > 2 * _NEAR:
        return None
    if after < (_FAR if is_good else _DOUBTFUL):
        if _evidence(best, size) <= needed:
            return None
        may_be_stain = has_colour and not is_good and after > _NEAR
        return _halfway_to_range(appearance, patches, profile, best) if may_be_stain else best
    if is_good:  # it shows only some of what was learnt
        return best if min(best.score, 0) > as_it_is.score + _SURE_GAIN else None
    # The texture is not that of the training images, so it misleads. The range remains.
    ranged = mixture.scored(patches.traits, *_by_range(profile, usual, count))
    if as_it_is.score < GOOD_FIT and before > 3 * _NEAR:
        needed -= clear - GOOD_FIT
    return ranged if _evidence(ranged, size) > needed else None


def _halfway_to_range(
    appearance: Appearance, patches: Patches, profile: np.ndarray, fit: Fit
) -> Fit:
    """The exposure whose result is the mean of a fit's and that of matching the ranges.

    Another stain moves the classes' colours by unlike amounts. A fit then follows the tones that
    cover most of the plane, and carries their gain on to rare ones, such as a dark nucleus, which
    may end far from where they were learnt. The range errs the other way.
    """
    gains, offsets = _by_range(profile, appearance.quantiles[0], patches.channels)
    is_usable = np.maximum(gains / fit.gains, fit.gains / gains) < _OTHER_CONTENT
    gains, offsets = np.where(is_usable, [gains, offsets], [fit.gains, fit.offsets])
    both = gains + fit.gains
    gains, offsets = (
        2 * gains * fit.gains / both,
        (offsets * fit.gains + fit.offsets * gains) / both,
    )
    return appearance.mixture.scored(patches.traits, gains, offsets)


def _evidence(fit: Fit, size: np.ndarray) -> float:
    """What exposures are compared by, given the plane's `_size`.

    Squeezing a plane into one component raises its score, so the change of scale is paid for.
    """
    stretch = fit.inliers * np.log(size / fit.gains).sum() / math.sqrt(len(size))
    return fit.score - fit.price + stretch


def _size(profile: np.ndarray, usual: np.ndarray, count: int) -> np.ndarray:
    """A rough gain for each channel: the larger ratio of the ranges and of the contrasts."""
    contrasts = np.exp(profile[count : 2 * count, MIDDLE] - usual[count : 2 * count, MIDDLE])
    return np.maximum(_by_range(profile, usual, count)[0], contrasts)


def _by_range(profile: np.ndarray, usual: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The gains and offsets under which the ranges of brightness agree."""
    (low, high), (usual_low, usual_high) = profile[:count][ENDS].T, usual[:count][ENDS].T
    is_flat = (high <= low) | (usual_high <= usual_low)
    gains = np.divide(high - low, usual_high - usual_low, out=np.ones(count), where=~is_flat)
    return gains, low - gains * usual_low


def _is_faint(profile: np.ndarray, usual: np.ndarray, count: int) -> np.ndarray:
    """For each channel, whether it varies far less than in training, and hardly above its noise."""
    both = np.array([profile, usual])
    extremes, noise = both[:, :count][EXTREMES], np.exp(both[:, count : 2 * count, MIDDLE])
    signal = extremes[..., 1] - extremes[..., 0]
    spread, clarity = np.hypot(signal, 4 * noise), signal / noise
    return (spread[0] < spread[1] / 2) & (clarity[0] < np.maximum(clarity[1] / 3, 1))


def _is_stretched(level: np.ndarray, fit: Fit, zero: np.ndarray) -> np.ndarray:
    """For each channel, whether undoing a fit makes its noise or its level much stronger."""
    before, after = level - zero, (level - fit.offsets) / fit.gains - zero
    is_lifted = after - before > (_MOST_BRIGHTENING - 1) * np.abs(before)
    return is_lifted | (fit.gains < 1 / _MOST_BRIGHTENING)
