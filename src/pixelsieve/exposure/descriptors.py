"""Describes a plane's candidates by the numbers on which the learnt rule decides."""

import numpy as np

from pixelsieve.exposure.candidates import Candidates
from pixelsieve.exposure.fitting import OUTLIER
from pixelsieve.exposure.patches import TEXTURES, Patches
from pixelsieve.exposure.reference import Reference

_OTHER_LABELS = 0.5  # candidates whose tones lie further apart may well give other labels
_UNIT = 0.1  # larger tones, contrasts and misfits count by their logarithm


def describe(reference: Reference, patches: Patches, candidates: Candidates) -> np.ndarray:
    """Return a (candidates, descriptors) table for a plane's possible gains and offsets.

    A row says how like training the corrected plane is, and what the correction claims. It ends
    with what all rows share: how like training the uncorrected plane is, and what both show.
    """
    likeness = _likeness(reference, patches, candidates)
    shared = [*likeness[0], *_content(patches), *_training(reference)]
    claims = _claims(reference, patches, candidates)
    table = np.hstack([likeness, claims, np.tile(shared, (len(claims), 1))])
    return np.arcsinh(table / _UNIT)


def _likeness(reference: Reference, patches: Patches, candidates: Candidates) -> np.ndarray:
    """Measure how far the plane is from the training planes, with each candidate undone."""
    usual_tones, usual_contrasts = np.split(np.array(reference.quantiles), 2)
    learnt_tones = reference.clusters.means[:, : len(usual_tones)]
    tones = np.sort(candidates.exposure.undone(patches.tone_quantiles))
    darkest, _, middle, _, brightest = np.moveaxis(tones, 2, 0)
    contrast_gaps = (patches.contrast_quantiles - usual_contrasts).mean(axis=0)
    log_gains = np.log(np.abs(candidates.exposure.gains)).mean(axis=1)
    _, noise_gaps, _, _, border_gaps = contrast_gaps[:, None] - log_gains
    columns = [
        candidates.misfits.mean(axis=1),
        *_leads(candidates, tones),
        (candidates.misfits >= OUTLIER).mean(axis=1),
        candidates.texture_misfits,
        noise_gaps,
        border_gaps,
        np.abs(tones - usual_tones).mean(axis=(1, 2)),
        np.abs(middle[:, None] - reference.class_tones).max(axis=2).min(axis=1),
        (brightest - learnt_tones.max(axis=0)).max(axis=1),
        (learnt_tones.min(axis=0) - darkest).max(axis=1),
        _other_shares(reference, candidates),
        reference.clusters.shares[candidates.members].mean(axis=1),
    ]
    return np.transpose(columns)


def _leads(candidates: Candidates, tones: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return how much better each candidate fits than the best of all, and than its best rival.

    `tones` holds each candidate's (channels, n) corrected tones. A rival gives other labels.
    """
    unlikeness = candidates.unlikeness
    is_rival = np.abs(tones[:, None] - tones).mean(axis=3).max(axis=2) > _OTHER_LABELS
    rivals = np.where(is_rival, unlikeness, OUTLIER).min(axis=1)
    return unlikeness.min() - unlikeness, rivals - unlikeness


def _other_shares(reference: Reference, candidates: Candidates) -> np.ndarray:
    """Return the share of patches that lie in other clusters than in training, by candidate."""
    usual = reference.clusters.shares
    pairs = zip(candidates.members, candidates.misfits < OUTLIER, strict=True)
    counts = np.array([np.bincount(members, fits, len(usual)) for members, fits in pairs])
    return 1 - np.minimum(counts / candidates.members.shape[1], usual).sum(axis=1)


def _claims(reference: Reference, patches: Patches, candidates: Candidates) -> np.ndarray:
    """Measure each candidate's kind, its size, and how much it spoils patches that fitted."""
    log_gains = np.log(np.abs(candidates.exposure.gains))
    columns = [
        *candidates.kinds.T,
        candidates.exposure.gains[:, 0] < 0,
        log_gains.mean(axis=1),
        np.ptp(log_gains, axis=1),
        candidates.exposure.gap(patches.tone_quantiles, patches.tone_quantiles),
        moves_between_classes(reference, patches, candidates),
        candidates.spoilt(0),
    ]
    return np.transpose(columns)


def moves_between_classes(
    reference: Reference, patches: Patches, candidates: Candidates
) -> np.ndarray:
    """Return how far each candidate moves the plane's tones within the range of the classes' tones.

    A move beyond that range changes no label.
    """
    class_tones = np.transpose(reference.class_tones)
    limits = class_tones.min(axis=1, keepdims=True), class_tones.max(axis=1, keepdims=True)
    tones = candidates.exposure.undone(patches.tone_quantiles).clip(*limits)
    return np.abs(tones - tones[0]).mean(axis=2).max(axis=1)


def _content(patches: Patches) -> list[float]:
    """Measure how much a plane shows besides noise."""
    _, low, _, high, _ = patches.contrast_quantiles.mean(axis=0)
    return [high - low, patches.textures[TEXTURES.index("fineness")].mean()]


def _training(reference: Reference) -> list[float]:
    """Measure the training planes' contrasts, and how surely their classes' tones are known."""
    count = len(reference.channels)
    _, low, _, high, _ = np.mean(reference.quantiles[count:], axis=0)
    tones, contrasts = np.hsplit(reference.clusters.means, 2)
    of_classes = np.abs(tones[:, None] - reference.class_tones).sum(axis=2).argmin(axis=0)
    noises = contrasts[of_classes].mean(axis=1)
    deviations = reference.clusters.deviations[of_classes, :count].mean(axis=1)
    return [count > 1, low, high - low, noises.min(), noises.max(), deviations.max()]
