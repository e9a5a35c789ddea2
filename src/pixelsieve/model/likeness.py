"""Weighs how one plane differs from the painted ones, once its exposure is matched."""

import math
from typing import NamedTuple

import numpy as np

from pixelsieve.dataset.appearance import BODY, MIDDLE, Appearance
from pixelsieve.dataset.exposure import Look, Match, better_negative, range_gap

REVIEW_BELOW = 0.5
DOUBTFUL = 0.4  # the familiarity that a plain reason for doubt leaves at most
EMPTY = "It holds little more than noise"
_FAMILIAR = "It looks like the training images"
_UNSURE = "The model is less sure of its classes than in the training images"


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
_REVIEW_IF_SURE = 8.0  # where the model's confidence is known, a sum may come close to this
_HARMFUL_LOSS, _LOSS_STEP = 0.09, 0.08  # of confidence: enough for a mark, and for e times the odds
_POOR_FIT = -1.0
_SAME_RANGE = 0.2  # of `range_gap`
_SHARPNESS = 4  # a place in `KINDS`
_OTHER_FOCUS = 1.5  # a term there that good images seldom reach
_SMALL, _TINY = 10_000, 3_000  # pixels: a small plane differs by chance, a tiny one says little
_OTHER_SHARES = 0.3  # the most that is taken off the sum where all patches are typical


class Verdict(NamedTuple):
    """A plane's familiarity, the reason without its full stop, and whether to refuse it.

    Unless it `is_final`, the model's confidence may raise or lower it.
    """

    familiarity: float
    reason: str
    is_stranger: bool = False
    is_final: bool = True

    def given(self, loss: float) -> "Verdict":
        """The verdict once `confidence_lost` is known. The odds of both kinds of doubt add up."""
        unlike = ((1 / self.familiarity - 1) * (_REVIEW / _REVIEW_IF_SURE) ** 4) ** 2
        unsure = math.exp((loss - _HARMFUL_LOSS) / _LOSS_STEP)
        familiarity = 1 / (1 + unlike + unsure)
        if familiarity >= REVIEW_BELOW:
            return Verdict(familiarity, _FAMILIAR)
        return Verdict(familiarity, self.reason if unlike > unsure else _UNSURE)


def judge(appearance: Appearance, match: Match, is_rescaled: bool) -> Verdict:
    """Judge a plane. One of another pixel size than in training is never refused."""
    if (look := match.look) is None:
        return Verdict(1.0, "It is one of the training images")
    weights = [0 if is_rescaled and kind.needs_same_pixels else kind.weight for kind in KINDS]
    terms = _terms(appearance, look, weights)
    distance, score, count = float(terms.sum()), look.fit.score, len(appearance.channels)
    distance *= min(look.patches.area / _SMALL, 1) ** 0.25
    if look.keeps_zero:
        distance *= 1 - _OTHER_SHARES * min(max(score, 0), 1)
    familiarity = _familiarity(distance)
    if match.is_blank:
        is_dark = (look.profile <= appearance.quantiles[0])[:count, MIDDLE].all()
        if is_dark or score > _POOR_FIT:
            return Verdict(max(familiarity, REVIEW_BELOW), EMPTY)
        return Verdict(min(familiarity, DOUBTFUL), f"{EMPTY}, at an unfamiliar brightness")
    may_refuse = look.patches.area > _TINY and not is_rescaled
    if may_refuse and _is_inverted(appearance, look, terms):
        least = min(familiarity, _familiarity(_STRANGE))
        return Verdict(least, "Its contrast seems inverted", is_stranger=True)
    if distance <= _REVIEW:
        return Verdict(familiarity, _FAMILIAR, is_final=False)
    subject = KINDS[int(terms.argmax())].subject
    is_stranger = may_refuse and distance > _STRANGE and (score < _POOR_FIT or not look.keeps_zero)
    degree = "is unlike" if is_stranger else "differs from"
    reason = f"{subject} {degree} that of the training images"
    is_blurred = terms[_SHARPNESS] > _OTHER_FOCUS  # borders move, though the model may stay sure
    return Verdict(familiarity, reason, is_stranger, is_final=bool(is_stranger or is_blurred))


def differences(appearance: Appearance, look: Look) -> np.ndarray:
    """The (profiles, kinds) differences of a plane that was not painted from those that were."""
    (_, profile, fit, _), count, usual = look, len(appearance.channels), appearance.quantiles
    gaps = np.abs(usual[BODY] - profile[BODY])[:, count:]
    gaps = gaps.sum(axis=2) / gaps.shape[2]
    result = np.empty((len(usual), len(KINDS)))
    result[:, 0], result[:, 1:-3] = gaps[:, :count].sum(axis=1) / count, gaps[:, count:]
    result[:, -3] = range_gap(profile, usual, count)
    result[:, -2] = max(-fit.score, 0)
    result[:, -1] = np.abs(fit.shares - appearance.mixture.shares).sum()
    return result


def _terms(appearance: Appearance, look: Look, weights: list[float]) -> np.ndarray:
    """The weighted differences from the nearest painted plane."""
    terms = np.sqrt(differences(appearance, look)) * weights
    return terms[terms.sum(axis=1).argmin()]


def _is_inverted(appearance: Appearance, look: Look, terms: np.ndarray) -> bool:
    """Whether a plane's negative both fits better and is more familiar than the plane.

    Tones that lie where they were learnt, but for a gain, are no negative: two phases that have
    swapped their shares look just like one.
    """
    if look.keeps_zero and (
        look.fit.score > _POOR_FIT
        or range_gap(look.profile, appearance.quantiles[0], look.patches.channels) < _SAME_RANGE
    ):
        return False
    negative, weights = better_negative(appearance, look), [kind.weight for kind in KINDS]
    return negative is not None and bool(_terms(appearance, negative, weights).sum() < terms.sum())


def _familiarity(distance: float) -> float:
    return 1 / (1 + (distance / _REVIEW) ** 4)
