"""Weighs how one plane differs from the painted ones, once its exposure is matched."""

from typing import NamedTuple

import numpy as np

from pixelsieve.dataset.appearance import BODY, MIDDLE, Appearance
from pixelsieve.dataset.exposure import GOOD_FIT, Look, Match, inverted_fit, range_gap

REVIEW_BELOW = 0.5
EMPTY = "It holds little more than noise"


class Kind(NamedTuple):
    """A way in which planes differ: the weight of its root, and what a reason calls it."""

    weight: float
    subject: str
    needs_same_pixels: bool = False


KINDS = (
    Kind(2.3, "Its fine contrast", True),
    Kind(0.1, "The size of its details", True),
    Kind(1.9, "Its balance of bright and dark details"),
    Kind(2.1, "The direction of its texture"),
    Kind(1.35, "Its noise or sharpness", True),
    Kind(1.25, "The relation between its channels"),
    Kind(2.0, "Its range of brightness"),
    Kind(0.85, "Its texture", True),
    Kind(0.65, "Its mix of textures"),
)
"""In the order of `differences`. ``benchmarks/exposure.py --learn`` finds such weights."""

_REVIEW, _STRANGE = 6.45, 10.5  # weighted sums
_POOR_FIT = -1.0
_SMALL, _TINY = 10_000, 3_000  # pixels: a small plane differs by chance, a tiny one says little
_OTHER_SHARES = 0.3  # the most that is taken off the sum where all patches are typical


class Verdict(NamedTuple):
    """A plane's familiarity, the reason without its full stop, and whether to refuse it."""

    familiarity: float
    reason: str
    is_stranger: bool = False


def judge(appearance: Appearance, match: Match, is_rescaled: bool) -> Verdict:
    """Judge a plane. One of another pixel size than in training is never refused."""
    if (look := match.look) is None:
        return Verdict(1.0, "It is one of the training images")
    weights = [0 if is_rescaled and kind.needs_same_pixels else kind.weight for kind in KINDS]
    terms = np.sqrt(differences(appearance, match)) * weights
    terms = terms[terms.sum(axis=1).argmin()]
    distance, score, count = float(terms.sum()), look.fit.score, len(appearance.channels)
    distance *= min(look.patches.area / _SMALL, 1) ** 0.25
    if look.keeps_zero:
        distance *= 1 - _OTHER_SHARES * min(max(score, 0), 1)
    familiarity = _familiarity(distance)
    if match.is_blank:
        is_dark = (look.profile <= appearance.quantiles[0])[:count, MIDDLE].all()
        if is_dark or score > _POOR_FIT:
            return Verdict(max(familiarity, REVIEW_BELOW), EMPTY)
        return Verdict(min(familiarity, 0.4), f"{EMPTY}, at an unfamiliar brightness")
    may_refuse = look.patches.area > _TINY and not is_rescaled
    if (
        may_refuse
        and (not look.keeps_zero or score < 2 * _POOR_FIT)
        and _is_inverted(appearance, look)
    ):
        return Verdict(
            min(familiarity, _familiarity(_STRANGE)), "Its contrast seems inverted", True
        )
    if distance <= _REVIEW:
        return Verdict(familiarity, "It looks like the training images")
    subject = KINDS[int(terms.argmax())].subject
    is_stranger = may_refuse and distance > _STRANGE and (score < _POOR_FIT or not look.keeps_zero)
    degree = "is unlike" if is_stranger else "differs from"
    return Verdict(familiarity, f"{subject} {degree} that of the training images", is_stranger)


def differences(appearance: Appearance, match: Match) -> np.ndarray:
    """The (profiles, kinds) differences of a plane that was not painted from those that were."""
    assert match.look is not None
    (_, profile, fit, _), count, usual = match.look, len(appearance.channels), appearance.quantiles
    gaps = np.abs(usual[BODY] - profile[BODY])[:, count:]
    gaps = gaps.sum(axis=2) / gaps.shape[2]
    result = np.empty((len(usual), len(KINDS)))
    result[:, 0], result[:, 1:-3] = gaps[:, :count].sum(axis=1) / count, gaps[:, count:]
    result[:, -3] = range_gap(profile, usual, count)
    result[:, -2] = max(-fit.score, 0)
    result[:, -1] = np.abs(fit.shares - appearance.mixture.shares).sum()
    return result


def _is_inverted(appearance: Appearance, look: Look) -> bool:
    """Whether a plane's negative fits well, and clearly better than the plane."""
    needed = min(max(look.fit.score + 0.4, GOOD_FIT), max(look.fit.score + 1, _POOR_FIT))
    return needed < 0 and inverted_fit(appearance, look.patches).score > needed


def _familiarity(distance: float) -> float:
    return 1 / (1 + (distance / _REVIEW) ** 4)
