"""Chooses one plane's exposure. A change of content must not be taken for a change of exposure.

A learnt rule gives each candidate a merit, and the odds that it is wrong. The candidate with the
most merit is undone, unless those odds are too high. The rule has learnt that to change a control
is far worse than to leave another exposure as it is.
"""

from typing import NamedTuple

import numpy as np

from pixelsieve import learnt
from pixelsieve.exposure.candidates import Candidates, Exposure, Fit, compare_under, find_candidates
from pixelsieve.exposure.descriptors import describe, moves_between_classes
from pixelsieve.exposure.patches import Patches, squares_on_grid
from pixelsieve.exposure.planes import Plane
from pixelsieve.exposure.reference import LEAST_PATCHES, Reference
from pixelsieve.features.graph import PixelSize
from pixelsieve.learnt.network import Network

_SAFE_ODDS = 0.5  # that a candidate is wrong
_CAUTION = 1.25  # the least merit that it costs to move tones between classes by 1
_SAME_LABELS = 0.2  # candidates whose tones are closer give about the same labels
_PLAUSIBLE = 1.0  # a plane with less misfit can be right as it is, and so is no stranger
_STRANGE_TEXTURE = 2.0  # a texture misfit that no image of the painted one's own set reached
_HOPELESS = 2.5  # with more misfit, patches lie in no cluster whose texture they could have

# Mere noise has more fineness, also if neighbouring pixels share some of it, and less direction.
_NOISE_FINENESS = -0.5
_NOISE_DIRECTION = 0.5


class Match(NamedTuple):
    """The gain and offset chosen for one plane, and how like training the corrected plane is.

    Parameters
    ----------
    exposure
        The gains and offsets. Exactly 1 and 0 if the plane is left uncorrected.
    patches, fit
        The plane's patches, and how they fit under `exposure`. Both are None if the plane was
        painted, or is constant or too small.
    doubt
        The odds that `exposure` is wrong, as a multiple of the safe odds.
    is_painted
        Whether the model learnt from this very plane.
    is_inverted
        Whether the plane is left uncorrected, but is likelier a negative than right as it is.
    is_stranger
        Whether the plane has another texture even after the closest correction.
    """

    exposure: Exposure
    patches: Patches | None = None
    fit: Fit | None = None
    doubt: float = 0.0
    is_painted: bool = False
    is_inverted: bool = False
    is_stranger: bool = False

    @property
    def is_decided(self) -> bool:
        """Whether the plane's gain and offset are known without its neighbouring planes."""
        return self.is_painted or (self.fit is not None and self.doubt < 1)

    def under(self, reference: Reference, exposure: Exposure) -> Fit:
        """Score how like the training patches the plane is, with a given gain and offset undone."""
        assert self.patches
        assert self.fit
        if np.array_equal(exposure, self.exposure):
            return self.fit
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
    candidates = find_candidates(reference, patches, plane.units(channels))
    if len(candidates.kinds) == 1:
        return Match(unchanged, patches, candidates.fit(0))
    return _chosen(reference, patches, candidates)


def _chosen(reference: Reference, patches: Patches, candidates: Candidates) -> Match:
    """Choose among a plane's candidates, of which the first is the plane as it is."""
    rule = Network(**learnt.arrays("exposure"))
    merits, log_odds = rule.outputs(describe(reference, patches, candidates)).T
    doubts = np.exp(log_odds) / _SAFE_ODDS
    caution = _CAUTION / np.clip(candidates.fit(0).misfit, 0.1, _PLAUSIBLE)
    merits -= caution * moves_between_classes(reference, patches, candidates)
    best = int(merits.argmax())
    is_inverted = bool(candidates.exposure.gains[best, 0] < 0)
    chosen = best if doubts[best] < 1 and not is_inverted else 0
    fit = candidates.fit(_most_exact(patches, candidates, chosen) if chosen else 0)
    return Match(
        fit.exposure,
        patches,
        fit,
        float(doubts[chosen]),
        is_inverted=is_inverted,
        is_stranger=not is_inverted and _is_stranger(patches, candidates),
    )


def _most_exact(patches: Patches, candidates: Candidates, row: int) -> int:
    """Return the row of the correction that fits best, of those that give the labels of `row`."""
    tones = patches.tone_quantiles
    gaps = candidates.exposure.gap(tones, candidates.fit(row).exposure.undone(tones))
    unlikeness = np.where(gaps < _SAME_LABELS, candidates.unlikeness, np.inf)
    return 1 + int(unlikeness[1:].argmin())


def _is_stranger(patches: Patches, candidates: Candidates) -> bool:
    """Tell whether a plane has quite another texture than training, whatever its exposure is.

    A plane that shows mostly noise is no stranger, as one class may fill it.
    """
    misfits = candidates.misfits.mean(axis=1)
    closest = candidates.unlikeness.argmin()
    if misfits[0] < _PLAUSIBLE or misfits[closest] > _HOPELESS:
        return False
    return bool(candidates.texture_misfits[closest] > _STRANGE_TEXTURE) and not _is_noise(patches)


def _is_noise(patches: Patches) -> bool:
    """Tell whether most patches have the texture of noise."""
    fineness, _, direction, *_ = np.median(patches.textures, axis=1)
    return bool(fineness > _NOISE_FINENESS and abs(direction) < _NOISE_DIRECTION)
