"""Chooses one plane's exposure. A change of content is never taken for a change of exposure.

A plane that fits as it is stays so. Otherwise each kind of reading, from the simplest on, may take
the place of the best so far, if it fits clearly better and spoils little that fitted.
"""

from typing import NamedTuple

import numpy as np

from pixelsieve.exposure.fitting import OUTLIER
from pixelsieve.exposure.patches import TEXTURES, Patches, squares_on_grid
from pixelsieve.exposure.planes import Plane
from pixelsieve.exposure.readings import (
    KINDS,
    ONE_GAIN,
    ONE_OFFSET,
    Exposure,
    Kind,
    Reading,
    find_readings,
    nearest_gain,
    read_as,
)
from pixelsieve.exposure.reference import LEAST_PATCHES, Reference
from pixelsieve.features.graph import PixelSize

# Limits of a misfit.
_FITS = 0.4  # below it, a plane fits as well as the painted ones do
_PLAUSIBLE = 1.0  # up to here, a reading can be right
_HOPELESS = 2.5  # from here on, a reading is no evidence of an exposure

# Prices, in units of a misfit.
_LEAD = 0.02  # by which a reading must beat a simpler one
_NEGATIVE_LEAD = 0.05  # and a negative the best reading
_TIE = 0.15  # within which a rival is as good
_TEXTURE_PRICE = 0.4  # of the textures' shifts: noise that is stretched is not a border
_HARM_PRICE = 6.0  # of the misfit that a reading adds: another stain spoils the other classes
_MOVE_PRICE = 0.1  # of the distance that the tones move, as small changes are commoner
_SHARE_PRICE = 0.5  # of the divergence from the learnt shares; only a negative is told by it

# Distances between standardised tones. Those of the painted planes span about 4.
_SAME_TONE = 0.15  # a reading that moves no tone further only answers a change of noise
_SAME_CLASS = 0.5  # by so much a class in bulk can differ from the thin spots that were painted
_OTHER_CLASS = 1.2  # tones that lie further apart may well get other labels
_FAR = 2.0  # beyond it, one change of scale is as likely as another

_STRANGE_TEXTURE = 1.8  # a texture misfit that no image of the painted one's own set reached

# The share of the clusters that a plane has in common with the painted planes.
_LIKE_SHARES = 0.75  # from here on, it shows the same content
_OTHER_SHARES = 0.4  # below it, it shows other content

_BLANK_SPAN = 3.0  # the tones of mere noise span less than so many of its deviations
_BLANK_DIRECTION = 0.5  # and it has less direction than this


class Match(NamedTuple):
    """What was found for one plane.

    Parameters
    ----------
    exposure
        Exactly 1 and 0 if the plane is left alone.
    patches, reading
        The plane's patches, and how they fit under `exposure`. Both are None if the plane was
        painted, or is constant or too small.
    is_painted
        Whether the model learnt from this very plane.
    is_ambiguous
        Whether two readings fit and would give different labels. It is then left alone.
    is_inverted
        Whether its negative is the best reading. It is then left alone.
    is_stranger
        Whether it is inverted, or has another texture even under its best reading. A plane that is
        blank, or that can be right as it is, is no stranger.
    """

    exposure: Exposure
    patches: Patches | None = None
    reading: Reading | None = None
    is_painted: bool = False
    is_ambiguous: bool = False
    is_inverted: bool = False
    is_stranger: bool = False

    @property
    def is_decided(self) -> bool:
        """Whether the plane itself tells its exposure."""
        if self.reading is None:
            return self.is_painted
        return self.reading.misfit < _HOPELESS and not (self.is_ambiguous or self.is_inverted)

    def under(self, reference: Reference, exposure: Exposure) -> Reading:
        """Read the plane's patches under any exposure. It must have patches."""
        assert self.patches
        assert self.reading
        if np.array_equal(exposure, self.exposure):
            return self.reading
        return read_as(reference, self.patches, exposure)


def match_plane(reference: Reference, plane: Plane, pixel: PixelSize) -> Match:
    """Find the exposure of a plane, given the training images' pixel size."""
    channels = reference.channels
    if known := reference.known.get(plane.fingerprint(channels)):
        return Match(Exposure(np.array(known.gains), np.array(known.offsets)), is_painted=True)
    unchanged = Exposure.unchanged(len(channels))
    patches = Patches.of(squares_on_grid(plane, channels, reference.patch_side, pixel))
    if patches.number < LEAST_PATCHES:
        return Match(unchanged)
    as_it_is = read_as(reference, patches, unchanged)
    left_alone = Match(unchanged, patches, as_it_is)
    centres, scales = np.array([plane.windows[0].levels[channel] for channel in channels]).T
    zeros = -centres / scales
    if as_it_is.misfit < _FITS:
        # Only with the content of the painted planes can a slight drift be told from a stain.
        drifted = nearest_gain(reference, patches, zeros, scales)
        lead = _LEAD + 1 / patches.number  # a few patches fit better by chance
        is_better = drifted.misfit + lead < as_it_is.misfit
        is_needed = _largest_move(drifted, patches) > _SAME_TONE
        if is_better and is_needed and _common_share(reference, patches, drifted) > _LIKE_SHARES:
            return Match(drifted.exposure, patches, drifted)
        return left_alone
    is_blank = _is_blank(reference, patches)
    if is_blank and _is_darker_than_learnt(reference, patches):
        return left_alone  # a dark frame is never stretched
    readings, negative = find_readings(reference, patches, zeros, scales)
    return _chosen(reference, patches, as_it_is, readings, negative, is_blank)


def _chosen(
    reference: Reference,
    patches: Patches,
    as_it_is: Reading,
    readings: dict[Kind, list[Reading]],
    negative: Reading,
    is_blank: bool,
) -> Match:
    """Choose the reading of a plane that does not fit as it is."""
    best = simple = _cheapest(as_it_is, readings[ONE_GAIN])
    kind = ONE_GAIN
    if not is_blank:  # an offset could give a plane of one tone that of any class
        for freer in KINDS[1:]:
            if (found := _cheapest(best, readings[freer])) is not best:
                best = found
                kind = freer
    left_alone = Match(as_it_is.exposure, patches, as_it_is)
    if as_it_is.misfit > _PLAUSIBLE and not is_blank:
        by_shares = _has_other_labels(best, simple)
        if _is_inverted(reference, patches, negative, best, by_shares):
            return left_alone._replace(is_inverted=True, is_stranger=True)
        is_strange = best.misfit < _HOPELESS and best.texture_misfit > _STRANGE_TEXTURE
        left_alone = left_alone._replace(is_stranger=is_strange)
    common_share = _common_share(reference, patches, best)
    is_like_training = common_share > _LIKE_SHARES and best.misfit < _PLAUSIBLE
    least_move = _SAME_TONE if is_like_training else _SAME_CLASS
    if best.misfit >= _HOPELESS or _largest_move(best, patches) < least_move:
        return left_alone

    others = [as_it_is, *readings[ONE_GAIN], *readings[ONE_OFFSET], *readings[kind]]
    is_ambiguous = any(_is_rival(other, best) for other in others)
    if not _has_other_labels(simple, as_it_is):
        # The plane as it is, or nearly so, is a rival even if it fits less well.
        is_ambiguous |= simple.misfit < _PLAUSIBLE and _has_other_labels(best, simple)
    elif np.ptp(best.tones, axis=1).max() < _OTHER_CLASS:
        # The plane has one tone, so little but its noise speaks against it as it is.
        is_ambiguous |= as_it_is.misfit < _PLAUSIBLE
    # With other shares and an offset at once, nothing tells which tone is which class.
    is_ambiguous |= kind.has_offset and common_share < _OTHER_SHARES
    if is_ambiguous:
        return left_alone._replace(is_ambiguous=best.misfit < _PLAUSIBLE)
    return left_alone._replace(exposure=best.exposure, reading=best)


def tone_gap(first: np.ndarray, second: np.ndarray) -> float:
    """Measure how far (channels, n) tones lie apart, in the channel where they do most."""
    return float(np.abs(first - second).sum(axis=1).max()) / first.shape[1]


def _cheapest(simpler: Reading, offered: list[Reading]) -> Reading:
    """Return the offered reading that costs least, unless the simpler one is about as good."""
    best = simpler
    least = _unlikeness(simpler) - _LEAD
    for reading in sorted(offered, key=_unlikeness):
        if _unlikeness(reading) < least and (cost := _cost(reading, simpler)) < least:
            best = reading
            least = cost
    return best


def _unlikeness(reading: Reading) -> float:
    return reading.misfit + _TEXTURE_PRICE * reading.texture_misfit


def _cost(reading: Reading, simpler: Reading) -> float:
    """Add to a reading's unlikeness what it costs to take it in place of a simpler one."""
    harms = np.maximum(reading.misfits - simpler.misfits - _PLAUSIBLE, 0)
    move = min(tone_gap(reading.tones, simpler.tones), _FAR)
    return _unlikeness(reading) + _HARM_PRICE * float(harms.mean()) + _MOVE_PRICE * move


def _is_rival(other: Reading, best: Reading) -> bool:
    """Tell whether another reading fits as well as the best, and would give other labels."""
    fits = other.misfit < _FITS + _TIE and _unlikeness(other) < _unlikeness(best) + _TIE
    return fits and tone_gap(other.tones, best.tones) > _OTHER_CLASS


def _has_other_labels(first: Reading, second: Reading) -> bool:
    return bool(np.abs(first.tones - second.tones).max() > _OTHER_CLASS)


def _largest_move(reading: Reading, patches: Patches) -> float:
    return float(np.abs(reading.exposure.undone(patches.tones) - patches.tones).max())


def _common_share(reference: Reference, patches: Patches, reading: Reading) -> float:
    return float(np.minimum(_shares(reference, patches, reading), reference.clusters.shares).sum())


def _shares(reference: Reference, patches: Patches, reading: Reading) -> np.ndarray:
    """Return each cluster's share of the patches that fit any."""
    tones = reading.exposure.undone(patches.tones)
    contrasts = patches.contrasts - np.log(np.abs(reading.exposure.gains))[:, None]
    traits = np.vstack([tones, contrasts])[:, reading.misfits < OUTLIER]
    return reference.clusters.memberships(traits).sum(axis=1) / max(traits.shape[1], 1)


def _is_inverted(
    reference: Reference, patches: Patches, negative: Reading, best: Reading, by_shares: bool
) -> bool:
    """Tell whether the plane's negative fits, and better than its best reading.

    The negative of two phases is just like those phases in swapped shares, under a large offset.
    Where the best reading needs such an offset, the shares have a say too.
    """
    lead = _unlikeness(best) - _unlikeness(negative)
    if negative.misfit > _FITS or not by_shares:
        return negative.misfit < _FITS and lead > _PLAUSIBLE
    usual = reference.clusters.shares
    turned, straight = (_shares(reference, patches, one) + usual / 10 for one in (negative, best))
    return bool(lead + _SHARE_PRICE * (usual @ np.log(turned / straight)) > _NEGATIVE_LEAD)


def _is_blank(reference: Reference, patches: Patches) -> bool:
    """Tell whether the tones vary hardly more than noise, and far less than the learnt ones."""
    count = len(reference.channels)
    spans = np.ptp(patches.tones, axis=1) / np.exp(np.median(patches.contrasts, axis=1))
    usual_noise = np.exp(np.median(reference.quantiles[count:], axis=1))
    usual_spans = np.ptp(reference.clusters.means[:, :count], axis=0) / usual_noise
    is_even = (spans < _BLANK_SPAN).all() and (spans < usual_spans / 2).any()
    direction = patches.textures[TEXTURES.index("direction")].mean()
    return bool(is_even and abs(direction) < _BLANK_DIRECTION)


def _is_darker_than_learnt(reference: Reference, patches: Patches) -> bool:
    darkest = reference.clusters.means[:, : len(reference.channels)].min(axis=0)
    return bool((np.median(patches.tones, axis=1) < darkest).all())
