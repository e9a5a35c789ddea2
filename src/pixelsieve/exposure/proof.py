"""Asks whether more than a good fit speaks for correcting a plane's brightness.

A class that was painted in thin places, or under other light, has a brightness in bulk that
training never saw. Where that class fills much of a plane, some correction makes it fit.
"""

import numpy as np

from pixelsieve.exposure.candidates import Candidate, Exposure
from pixelsieve.exposure.patches import Patches
from pixelsieve.exposure.reference import Reference

# Distances between tones.
_AT_CLASS_TONE = 0.3
SAME_HISTOGRAM = 0.25  # the mean gap between quantiles, for a plane with the content of training
_LIKE_HISTOGRAM = 0.5  # the same for like content
_OTHER_SCALE = 4.0  # beyond the learnt tones by as much as they span; no content explains that

# Shares of the patches.
_FEW = 0.1
_MANY = 0.2
_BULK = 0.3
_MOST = 0.5

# Differences between contrasts, which are logarithms.
_ONLY_NOISE = 0.5  # the contrasts of most patches of mere noise lie within it
_OTHER_NOISE = 0.22  # a change of noise that chance does not explain


def is_proven(reference: Reference, patches: Patches, candidate: Candidate) -> bool:
    """Tell whether a gain and offset may be undone in a plane.

    The correction must not spoil the noise, and it needs a witness: it gives the plane the
    histogram of training, or the noise of training. The noise alone cannot take the class from a
    plane that has that class's tone. One class may fill a plane without borders, and a dark class
    has less noise too. So such a plane gets another class only if a gain alone explains a noise
    that was too high.
    """
    if _is_on_another_scale(reference, patches):
        return True
    count = len(reference.channels)
    exposure = candidate.exposure
    contrasts = patches.quantiles[count:]
    log_gain = np.log(np.abs(exposure.gains)).mean()
    noise_change = (contrasts - reference.quantiles[count:])[:, :2].mean()
    noise_left = abs(noise_change - log_gain)
    noise_mended = abs(noise_change) - noise_left
    if noise_mended < -_OTHER_NOISE:
        return False
    is_relabelled, is_at_class_tone = _class_changes(reference, patches, exposure)
    is_explained = np.mean(is_relabelled & is_at_class_tone) > _MOST
    noise_speaks = bool(noise_left < _OTHER_NOISE < noise_mended and not is_explained)
    _, low, _, high, _ = contrasts.mean(axis=0)
    if high - low < _ONLY_NOISE and is_relabelled.mean() > _BULK:
        return noise_speaks and log_gain > 0 and not candidate.kind.has_offset
    return noise_speaks or histogram_gap(reference, patches, exposure) < _LIKE_HISTOGRAM


def may_be_content(reference: Reference, patches: Patches, exposure: Exposure) -> bool:
    """Tell whether a correction changes many patches' class without restoring the histogram."""
    is_relabelled, _ = _class_changes(reference, patches, exposure)
    return (
        is_relabelled.mean() > _MANY
        and histogram_gap(reference, patches, exposure) > SAME_HISTOGRAM
        and not _is_on_another_scale(reference, patches)
    )


def histogram_gap(reference: Reference, patches: Patches, exposure: Exposure) -> float:
    """Return the mean gap between training's quantiles of tones and those of a corrected plane."""
    count = len(reference.channels)
    tones = exposure.undone(patches.quantiles[:count])
    return float(np.abs(tones - reference.quantiles[:count]).mean())


def _is_on_another_scale(reference: Reference, patches: Patches) -> bool:
    """Tell whether many of a plane's patches are far brighter or darker than any in training."""
    learnt = reference.clusters.means[:, : len(reference.channels), None]
    beyond = np.maximum(learnt.min(axis=0) - patches.tones, patches.tones - learnt.max(axis=0))
    return bool(np.mean(beyond.max(axis=0) > _OTHER_SCALE) > _FEW)


def _class_changes(reference: Reference, patches: Patches, exposure: Exposure) -> np.ndarray:
    """Mark the patches that a correction brings nearest to another class's tone.

    A second row marks the patches that have a class's tone without the correction.
    """
    if not reference.class_tones:
        return np.zeros((2, patches.number), bool)
    tones = np.array([patches.tones, exposure.undone(patches.tones)])
    gaps = tones - np.array(reference.class_tones)[:, None, :, None]
    before, after = np.square(gaps).sum(axis=2).argmin(axis=0)
    return np.array([before != after, np.abs(gaps[:, 0]).max(axis=1).min(axis=0) < _AT_CLASS_TONE])
