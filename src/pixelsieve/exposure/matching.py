"""Chooses one plane's exposure. A change of content is never taken for a change of exposure.

A plane that fits as it is stays so. Otherwise each kind of reading, from the simplest on, may take
the place of the best so far, if it fits clearly better and spoils little that fitted.
"""

from typing import NamedTuple

import numpy as np

from pixelsieve.exposure.patches import TEXTURES, Patches, squares_on_grid
from pixelsieve.exposure.planes import Plane
from pixelsieve.exposure.readings import (
    ONE_GAIN,
    ONE_OFFSET,
    Exposure,
    Kind,
    Reading,
    find_readings,
    read_as,
)
from pixelsieve.exposure.reference import LEAST_PATCHES, Reference, quantiles_of
from pixelsieve.features.graph import PixelSize

# Limits of a misfit.
_FITS = 0.4  # below it, a plane fits as well as the painted ones do
_PLAUSIBLE = 1.0  # up to here, a reading can be right
_HOPELESS = 2.5  # from here on, a reading is no evidence of an exposure

# Prices, in units of a misfit.
_LEAD = 0.05  # by which a reading must beat a simpler one
_TIE = 0.15  # within which a rival is as good
_TEXTURE_PRICE = 0.3  # of the textures' shifts: noise that is stretched is not a border
_HARM_PRICE = 4.0  # of the misfit that a reading adds: another stain spoils the other classes
_MOVE_PRICE = 0.2  # of the distance that the tones move, as small changes are commoner
_SHARE_PRICE = 0.5  # of the divergence from the learnt shares; only a negative is told by it

# Distances between standardised tones. Those of the painted planes span about 4.
_SAME_TONE = 0.1  # a reading that moves no tone further only answers a change of noise
_OTHER_CLASS = 1.0  # tones that lie further apart may well get other labels
_FAR = 2.0  # beyond it, one change of scale is as likely as another

_LEAST_COMMON_SHARE = 0.4  # of the clusters, in a plane and in the painted planes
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
    is_explained
        Whether the learnt classes can explain it as it is. It is then never refused.
    is_blank
        Whether it shows nothing but noise.
    is_ambiguous
        Whether two readings fit and would give different labels. It is then left alone.
    is_inverted
        Whether its negative is the best reading. It is then left alone.
    """

    exposure: Exposure
    patches: Patches | None = None
    reading: Reading | None = None
    is_painted: bool = False
    is_explained: bool = False
    is_blank: bool = False
    is_ambiguous: bool = False
    is_inverted: bool = False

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
    left_alone = Match(unchanged, patches, as_it_is, is_explained=as_it_is.misfit < _PLAUSIBLE)
    if as_it_is.misfit < _FITS:
        return left_alone
    left_alone = left_alone._replace(is_blank=_is_blank(reference, patches))
    if left_alone.is_blank and _is_darker_than_learnt(reference, patches):
        return left_alone  # a dark frame is never stretched

    centres, scales = np.array([plane.windows[0].levels[channel] for channel in channels]).T
    readings, negative = find_readings(reference, patches, -centres / scales, scales)
    tones = quantiles_of(patches)[: len(channels), ::2]
    # An offset could give a plane of one tone that of any class.
    offered = {ONE_GAIN: readings[ONE_GAIN]} if left_alone.is_blank else readings
    best, kind = _best(as_it_is, offered, tones)
    has_other_labels = _gap(best, as_it_is, tones) > _OTHER_CLASS
    if not (left_alone.is_explained or left_alone.is_blank):
        by_shares = has_other_labels and kind is not ONE_GAIN
        if _is_better(negative, best, reference, by_shares):
            return left_alone._replace(is_inverted=True)
    largest_move = np.abs(best.exposure.undone(patches.tones) - patches.tones).max()
    if largest_move < _SAME_TONE or best.misfit >= _HOPELESS:
        return left_alone

    others = [as_it_is, *readings[ONE_GAIN], *readings[ONE_OFFSET], *readings[kind]]
    has_rival = any(_is_rival(other, best, tones) for other in others)
    # The noise of a blank plane is too little evidence against the plane as it is.
    has_rival |= left_alone.is_blank and left_alone.is_explained and has_other_labels
    # Only tones that are known to be several classes can tell an offset from other content.
    has_rival |= kind.has_offset and _common_share(best, reference) < _LEAST_COMMON_SHARE
    if has_rival:
        return left_alone._replace(is_ambiguous=True)
    return left_alone._replace(exposure=best.exposure, reading=best)


def tone_gap(first: np.ndarray, second: np.ndarray) -> float:
    """Measure how far (channels, n) tones lie apart, in the channel where they do most."""
    return float(np.abs(first - second).mean(axis=1).max())


def _best(
    as_it_is: Reading, readings: dict[Kind, list[Reading]], tones: np.ndarray
) -> tuple[Reading, Kind]:
    """Return the best reading and its kind. The plane as it is has one gain, of 1."""
    best = as_it_is
    best_kind = ONE_GAIN
    for kind, offered in readings.items():
        costs = [_cost(reading, best, tones) for reading in offered]
        if min(costs) + _LEAD < _unlikeness(best):
            best = offered[int(np.argmin(costs))]
            best_kind = kind
    return best, best_kind


def _is_rival(other: Reading, best: Reading, tones: np.ndarray) -> bool:
    """Tell whether another reading fits as well as the best, and would give other labels."""
    fits = _unlikeness(other) < min(_unlikeness(best) + _TIE, _PLAUSIBLE)
    return fits and _gap(other, best, tones) > _OTHER_CLASS


def _unlikeness(reading: Reading) -> float:
    return reading.misfit + _TEXTURE_PRICE * reading.texture_misfit


def _cost(reading: Reading, simpler: Reading, tones: np.ndarray) -> float:
    """Add to a reading's unlikeness what it costs to take it in place of a simpler one."""
    harm = float((reading.misfits - simpler.misfits - _PLAUSIBLE).clip(0).mean())
    move = min(_gap(reading, simpler, tones), _FAR)
    return _unlikeness(reading) + _HARM_PRICE * harm + _MOVE_PRICE * move


def _gap(first: Reading, second: Reading, tones: np.ndarray) -> float:
    return tone_gap(first.exposure.undone(tones), second.exposure.undone(tones))


def _common_share(reading: Reading, reference: Reference) -> float:
    return float(np.minimum(reading.shares, reference.clusters.shares).sum())


def _is_better(negative: Reading, best: Reading, reference: Reference, by_shares: bool) -> bool:
    """Tell whether the plane's negative fits, and better than its best reading.

    The negative of two phases is just like those phases in swapped shares, under a large offset.
    Where the best reading needs such an offset, the shares have a say too.
    """
    lead = _unlikeness(best) - _unlikeness(negative)
    if not by_shares:
        return negative.misfit < _FITS and lead > _PLAUSIBLE
    usual = reference.clusters.shares
    divergence = usual @ np.log((negative.shares + usual / 10) / (best.shares + usual / 10))
    return bool(negative.misfit < _FITS and lead + _SHARE_PRICE * divergence > _LEAD)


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
