"""Turns the description of the painted planes in a model of version 2 into a `Reference`."""

from typing import Any

import numpy as np

from pixelsieve.exposure.reference import (
    CONTRAST_TOLERANCE,
    RAREST_SHARE,
    TONE_TOLERANCE,
    rounded,
)

_PATCH_SIDE = 16
_FEW_PATCHES = 16
_OLD_TOLERANCES = (0.05, 0.2)  # of a tone and of a contrast
_QUANTILE_COLUMNS = [1, 3, 7, 10, 12]  # where its profiles held the `QUANTILES`
_MIDDLE_COLUMNS = slice(2, -2)  # and ten even quantiles


def reference_of_version_2(appearance: dict[str, Any]) -> dict[str, Any]:
    """Keep the clusters, and add the darkest and the brightest class where they are pure.

    The file has no tones of classes. So each channel's extremes stand for those two.
    """
    count = len(appearance["channels"])
    mixture = appearance["mixture"]
    means = np.array(mixture["means"], float)
    profile = np.array(appearance["profiles"][0], float)
    tolerances = np.repeat([TONE_TOLERANCE, CONTRAST_TOLERANCE], count)
    variances = np.square(mixture["deviations"])[:, : 2 * count]
    variances = (variances - np.repeat(_OLD_TOLERANCES, count) ** 2).clip(0)
    # In a tiny plane these large patches overlapped so much that they hid how patches vary.
    widening = np.sqrt(1 + _FEW_PATCHES * _PATCH_SIDE**2 / appearance["area"])
    deviations = widening * np.vstack([np.sqrt(variances + tolerances**2), tolerances, tolerances])

    tones = means[:, :count]
    lowest, highest = profile[:count, [0, -1]].T
    widest = np.argmax(highest - lowest)
    rises = tones[tones[:, widest].argmax()] >= tones[tones[:, widest].argmin()]
    class_tones = np.array([np.where(rises, lowest, highest), np.where(rises, highest, lowest)])
    flattest = means[means[:, count : 2 * count].sum(axis=1).argmin()]
    means = np.vstack([means, *(np.append(tone, flattest[count:]) for tone in class_tones)])

    # A cluster held the first two textures. For the others, the mean of all patches is known.
    others = profile[2 * count + 2 :, _MIDDLE_COLUMNS].mean(axis=1)
    textures = np.hstack([means[:, 2 * count :], np.tile(others, (len(means), 1))])
    return {
        "channels": appearance["channels"],
        "patch_side": _PATCH_SIDE,
        "shares": np.append(mixture["shares"], [0, 0]).clip(RAREST_SHARE).tolist(),
        "means": rounded(means[:, : 2 * count]),
        "deviations": rounded(deviations),
        "textures": rounded(textures),
        "class_tones": rounded(class_tones),
        "quantiles": rounded(profile[: 2 * count, _QUANTILE_COLUMNS]),
        "painted": appearance["painted"],
        "confidence": appearance.get("confidence"),
    }
