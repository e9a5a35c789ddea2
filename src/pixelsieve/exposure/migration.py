"""Turns the description of the painted planes in a model of version 2 into a `Reference`."""

from dataclasses import asdict
from typing import Any

import numpy as np

from pixelsieve.exposure.reference import CONTRAST_TOLERANCE, Clusters, Reference, tolerances

_PATCH_SIDE = 16
_FEW_PATCHES = 16  # in a plane with room for so many, the clusters had half the true variance
_OLD_TOLERANCES = (0.05, 0.2)  # of a tone and of a contrast
_QUANTILE_COLUMNS = [1, 3, 7, 10, 12]  # where its profiles held the `QUANTILES`
_MIDDLE_COLUMNS = slice(2, -2)  # and ten even quantiles


def reference_of_version_2(appearance: dict[str, Any]) -> dict[str, Any]:
    """Convert a version 2 model file's statistics of its training images to `Reference` fields.

    The clusters of patches are kept, and get the present minimum deviations.
    """
    count = len(appearance["channels"])
    mixture = appearance["mixture"]
    means, textures = np.hsplit(np.array(mixture["means"], float), [2 * count])
    profile = np.array(appearance["profiles"][0], float)
    variances = np.square(mixture["deviations"])[:, : 2 * count]
    variances = (variances - np.repeat(_OLD_TOLERANCES, count) ** 2).clip(0)
    widening = 1 + _FEW_PATCHES * _PATCH_SIDE**2 / appearance["area"]
    deviations = np.sqrt(widening * (variances + tolerances(count) ** 2))
    # A cluster held the first two textures. Of the others, the mean over all patches is known.
    others = profile[2 * count + 2 :, _MIDDLE_COLUMNS].mean(axis=1)
    textures = np.hstack([textures, np.tile(others, (len(means), 1))])
    seen = Clusters(np.array(mixture["shares"], float), means, deviations, textures)
    pure = _pure_classes(means, profile[:count, 0], profile[:count, -1])
    quantiles = profile[: 2 * count, _QUANTILE_COLUMNS]
    reference = Reference.completed(appearance["channels"], _PATCH_SIDE, seen, pure, quantiles)
    kept = {"painted": appearance["painted"], "confidence": appearance.get("confidence")}
    return asdict(reference) | kept


def _pure_classes(means: np.ndarray, lowest: np.ndarray, highest: np.ndarray) -> np.ndarray:
    """Guess each class's brightness and log contrast, which an old model file does not store.

    There is a row for the darkest and the brightest value, and for each low-contrast cluster.
    """
    tones, contrasts = np.hsplit(means, 2)
    widest = tones[:, np.argmax(highest - lowest)]
    rises = tones[widest.argmax()] >= tones[widest.argmin()]
    extremes = np.where(rises, lowest, highest), np.where(rises, highest, lowest)
    roughness = contrasts.mean(axis=1)
    noise = contrasts[roughness.argmin()]
    flat = means[roughness < roughness.min() + CONTRAST_TOLERANCE]
    return np.vstack([*(np.append(tone, noise) for tone in extremes), flat])
