"""Chooses one plane's exposure. A change of content must not be taken for a change of exposure.

Each candidate has a cost: how badly it fits, plus a penalty for all that it claims. The plane as it
is claims nothing, whatever the shares of its classes are. The cheapest candidate wins, unless
another one fits as well and gives other labels. If the plane cannot be right as it is, a candidate
that restores the histogram of training has no such rivals.

The penalties are in units of a misfit. They were fitted to images whose true exposure is known.
"""

from typing import NamedTuple

import numpy as np

from pixelsieve.exposure.candidates import (
    ONE_GAIN,
    Candidate,
    Exposure,
    compare_under,
    find_candidates,
    nearest_gain,
)
from pixelsieve.exposure.fitting import OUTLIER
from pixelsieve.exposure.patches import Patches, squares_on_grid
from pixelsieve.exposure.planes import Plane
from pixelsieve.exposure.proof import SAME_HISTOGRAM, histogram_gap, is_proven
from pixelsieve.exposure.reference import LEAST_PATCHES, Reference
from pixelsieve.features.graph import PixelSize

# Limits of a misfit.
_FITS = 0.35  # below it, a plane fits as well as the painted ones do
_PLAUSIBLE = 1.0  # up to here, a candidate can be right
_IMPLAUSIBLE = 1.5  # from here on, a plane is hardly ever right as it is
_HOPELESS = 2.5  # from here on, a candidate tells nothing of the exposure

# Penalties.
_TEXTURE_PENALTY = 0.25  # for shifted textures: noise that is stretched is not a border
_FREEDOM_PENALTY = 0.1  # for each freedom beyond one gain
_MOVE_PENALTY = 0.2  # for the mean move of the tones, as small changes are commoner
_RELABEL_PENALTY = 0.5  # for giving other labels to a plane that can be right as it is
_HARM_PENALTY = 5.0  # for patches that fitted and no longer do, as where one stain differs
_CONTENT_PENALTY = 1.1  # for claiming both another exposure and other content
_OFFSET_PENALTY = 1.4  # an offset can turn any class into any other, so it needs more proof
_TIE = 0.2  # within it, another candidate fits as well

# Distances between tones.
_SAME_TONE = 0.18  # a candidate that moves no tone further only answers a change of noise
_SAME_LABELS = 0.33  # candidates that are closer on average give about the same labels
_OTHER_CLASS = 1.2  # a patch that moves further may well get another label
_FAR = 2.0  # beyond it, one change of scale is as likely as another

_STRANGE_TEXTURE = 1.8  # a texture misfit that no image of the painted one's own set reached
_SAME_CONTENT = 0.15  # so many of a like plane's patches lie in other clusters than in training

# Mere noise has more fineness, also if neighbouring pixels share some of it, and less direction.
_NOISE_FINENESS = -0.35
_NOISE_DIRECTION = 0.5
_NOISE_SPAN = 3.0  # its tones span less than so many of its deviations


class Match(NamedTuple):
    """The gain and offset chosen for one plane, and how like training the corrected plane is.

    Parameters
    ----------
    exposure
        The gains and offsets. Exactly 1 and 0 if the plane is left uncorrected.
    patches, chosen
        The plane's patches, and how they fit under `exposure`. Both are None if the plane was
        painted, or is constant or too small.
    is_painted
        Whether the model learnt from this very plane.
    is_ambiguous
        Whether two corrections fit, but would give different labels. Neither is then applied.
    is_inverted
        Whether inverting the plane's contrast fits best. The plane is then left uncorrected.
    is_stranger
        Whether the plane has another texture even after the closest correction.
    """

    exposure: Exposure
    patches: Patches | None = None
    chosen: Candidate | None = None
    is_painted: bool = False
    is_ambiguous: bool = False
    is_inverted: bool = False
    is_stranger: bool = False

    @property
    def is_decided(self) -> bool:
        """Whether the plane's gain and offset are known without its neighbouring planes."""
        if self.chosen is None:
            return self.is_painted
        return self.chosen.misfit < _HOPELESS and not (self.is_ambiguous or self.is_inverted)

    def under(self, reference: Reference, exposure: Exposure) -> Candidate:
        """Score how like the training patches the plane is, with a given gain and offset undone."""
        assert self.patches
        assert self.chosen
        if np.array_equal(exposure, self.exposure):
            return self.chosen
        return compare_under(reference, self.patches, exposure)


def match_plane(reference: Reference, plane: Plane, pixel: PixelSize) -> Match:
    """Find a plane's gain and offset relative to the training images, of pixel size `pixel`."""
    channels = reference.channels
    if known := reference.known.get(plane.fingerprint(channels)):
        return Match(Exposure(np.array(known.gains), np.array(known.offsets)), is_painted=True)
    unchanged = Exposure.unchanged(len(channels))
    patches = Patches.of(squares_on_grid(plane, channels, reference.patch_side, pixel))
    if patches.number < LEAST_PATCHES:
        return Match(unchanged)
    centres, scales = np.array([plane.windows[0].levels[channel] for channel in channels]).T
    return _match_patches(reference, patches, np.array([-centres / scales, scales]))


def _match_patches(reference: Reference, patches: Patches, units: np.ndarray) -> Match:
    """Choose the gain and offset, if any, that best match a plane's patches to training's.

    `units` holds each channel's standardised value of a raw 0, and the raw size of one unit.
    """
    as_it_is = compare_under(reference, patches, Exposure.unchanged(len(reference.channels)))
    left_alone = Match(as_it_is.exposure, patches, as_it_is)
    costs = _Costs(reference, patches, as_it_is, simpler=as_it_is)
    if as_it_is.misfit < _FITS:
        best = costs.cheapest([nearest_gain(reference, patches, units)])  # a slight drift
        if is_proven(reference, patches, best):
            return Match(best.exposure, patches, best)
        return left_alone
    if _is_dark_frame(reference, patches):
        return left_alone  # it is never stretched

    *candidates, negative = find_candidates(reference, patches, units)
    gains = [one for one in candidates if one.kind == ONE_GAIN]
    costs = costs._replace(simpler=costs.cheapest(gains))
    # More freedom can make a control look like the sample. So it must fit better to count.
    offered = gains + [one for one in candidates if one.misfit < costs.simpler.misfit]
    best = costs.cheapest(offered)
    if as_it_is.misfit > _PLAUSIBLE:
        if _is_inverted(costs, negative, best):
            return left_alone._replace(is_inverted=True)
        closest = min(candidates, key=_unlikeness)
        left_alone = left_alone._replace(is_stranger=_is_stranger(patches, closest))
    is_restored = histogram_gap(reference, patches, best.exposure) < SAME_HISTOGRAM
    is_plain = is_restored and as_it_is.misfit > _PLAUSIBLE
    rivals = [] if is_plain else [other for other in candidates if _is_rival(other, best)]
    if best is not as_it_is and not rivals:
        # The labels are settled. Of the candidates that give them, the closest fit is most exact.
        alike = [one for one in offered if tone_gap(one.tones, best.tones) < _SAME_LABELS]
        best = min(alike, key=costs.inexactness)
        if is_proven(reference, patches, best):
            return left_alone._replace(exposure=best.exposure, chosen=best)
    gap = max(tone_gap(one.tones, as_it_is.tones) for one in (best, *rivals))
    return left_alone._replace(is_ambiguous=gap > _OTHER_CLASS / 2)


def tone_gap(first: np.ndarray, second: np.ndarray) -> float:
    """Return the mean absolute difference of two (channels, n) arrays, in the worst channel."""
    return float(np.abs(first - second).sum(axis=1).max()) / first.shape[1]


class _Costs(NamedTuple):
    """Ranks a plane's possible brightness corrections (gains and offsets). The least cost wins.

    `simpler` is the correction to beat: none at all, or the best single gain.
    """

    reference: Reference
    patches: Patches
    as_it_is: Candidate
    simpler: Candidate

    def cheapest(self, candidates: list[Candidate]) -> Candidate:
        """Return the brightness correction with the best score, of `candidates` and `simpler`."""
        best = self.simpler
        least = self.cost(best)
        for candidate in sorted(candidates, key=_least_cost):
            if _least_cost(candidate) >= least:
                break
            cost = self.cost(candidate, limit=least)
            if cost < least:
                best = candidate
                least = cost
        return best

    def cost(self, candidate: Candidate, limit: float = np.inf) -> float:
        """Score a brightness correction by its mismatch with training, plus penalties.

        The penalties grow with how far pixel values move, and how far the content must differ.
        A score above `limit` may be returned as infinity.
        """
        if candidate is self.as_it_is:
            return _unlikeness(candidate)
        tones = self.patches.tones
        moves = np.abs(candidate.exposure.undone(tones) - tones).max(axis=0).clip(max=_FAR)
        if candidate.misfit >= _HOPELESS or moves.max() < _SAME_TONE:
            return np.inf
        plausibility = max(_IMPLAUSIBLE - self.as_it_is.misfit, 0)
        cost = _least_cost(candidate)
        cost += _RELABEL_PENALTY * plausibility * (moves > _OTHER_CLASS).mean()
        cost += _MOVE_PENALTY * moves.mean()
        cost += _HARM_PENALTY * self.harm(candidate)
        offset_penalty = _OFFSET_PENALTY if candidate.kind.has_offset else 0
        cost += offset_penalty * plausibility * moves.max()
        if cost >= limit:
            return np.inf  # the last part takes longest
        return cost + (_CONTENT_PENALTY + offset_penalty) * self.other_content(candidate)

    def inexactness(self, candidate: Candidate) -> float:
        """Score a brightness correction's mismatch with training, whatever it claims."""
        return _unlikeness(candidate) + _HARM_PENALTY * self.harm(candidate)

    def harm(self, candidate: Candidate) -> float:
        """Average by how much a correction makes patches fit training far worse than `simpler`."""
        return float(np.maximum(candidate.misfits - self.simpler.misfits - _PLAUSIBLE, 0).mean())

    def other_content(self, candidate: Candidate) -> float:
        """Measure from 0 to 1 how far a corrected plane's mix of content differs from training's.

        The mix is the share of the patches in each cluster of training patches. Differences up to
        `_SAME_CONTENT` count as 0. Patches that fit no cluster are left out.
        """
        exposure = candidate.exposure
        tones = exposure.undone(self.patches.tones)
        contrasts = self.patches.contrasts - np.log(np.abs(exposure.gains))[:, None]
        traits = np.vstack([tones, contrasts])[:, candidate.misfits < OUTLIER]
        clusters = self.reference.clusters
        shares = clusters.memberships(traits).sum(axis=1) / max(traits.shape[1], 1)
        common = float(np.minimum(shares, clusters.shares).sum())
        return max(1 - common - _SAME_CONTENT, 0)


def _unlikeness(candidate: Candidate) -> float:
    """Score how far a corrected plane differs from training in brightness, contrast and texture."""
    return candidate.misfit + _TEXTURE_PENALTY * candidate.texture_misfit


def _least_cost(candidate: Candidate) -> float:
    """Return a lower bound of a brightness correction's score: its mismatch plus its complexity."""
    return _unlikeness(candidate) + _FREEDOM_PENALTY * candidate.kind.freedoms


def _is_rival(other: Candidate, best: Candidate) -> bool:
    """Tell whether another gain and offset fit as well as the best, but would give other labels."""
    fits = other.misfit < _FITS and _least_cost(other) < _least_cost(best) + _TIE
    return fits and tone_gap(other.tones, best.tones) > _SAME_LABELS


def _is_inverted(costs: _Costs, negative: Candidate, best: Candidate) -> bool:
    """Tell whether inverting a plane's contrast matches training better than the `best` correction.

    Two phases in swapped shares look just like a negative. So a gain that fits is preferred.
    """
    if negative.misfit > _FITS or (best.misfit < _FITS and not best.kind.has_offset):
        return False
    return costs.other_content(negative) == 0 and costs.cost(negative) < costs.cost(best)


def _is_dark_frame(reference: Reference, patches: Patches) -> bool:
    """Tell whether a plane is mere noise, and darker than training in every channel."""
    spans = np.ptp(patches.tones, axis=1) / np.exp(np.median(patches.contrasts, axis=1))
    darkest = reference.clusters.means[:, : len(reference.channels)].min(axis=0)
    is_darker = np.median(patches.tones, axis=1) < darkest
    return bool((spans < _NOISE_SPAN).all() and is_darker.all()) and _is_noise(patches)


def _is_noise(patches: Patches) -> bool:
    """Tell whether most patches have the texture of noise."""
    fineness, _, direction, *_ = np.median(patches.textures, axis=1)
    return bool(fineness > _NOISE_FINENESS and abs(direction) < _NOISE_DIRECTION)


def _is_stranger(patches: Patches, closest: Candidate) -> bool:
    """Tell whether a plane has quite another texture than training, whatever its exposure is.

    A plane that shows mostly noise is no stranger, as one class may fill it.
    """
    is_strange = closest.misfit < _HOPELESS and closest.texture_misfit > _STRANGE_TEXTURE
    return is_strange and not _is_noise(patches)
