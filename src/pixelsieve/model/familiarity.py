"""How like the training images another image is, and what to tell the user of it."""

import math
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from pixelsieve.dataset.calibration import Calibration
from pixelsieve.dataset.drift import exposures_of, in_own_values, survey
from pixelsieve.dataset.normalisation import is_empty, normalisation_of
from pixelsieve.dataset.patches import Plane, is_rescaled
from pixelsieve.errors import InputError
from pixelsieve.features.inputs import FeatureInput
from pixelsieve.model.likeness import EMPTY, REVIEW_BELOW, judge

_HARMFUL_SHIFT = 0.3  # of the logarithm of the gain, plus the offset in standardised values
_NOT_MATCHED = (
    "Its brightness or contrast differs from the training images', which only a model with "
    'match_intensity="auto" makes up for'
)


@dataclass(frozen=True)
class Check:
    """What `Segmenter.check` says of an image.

    Parameters
    ----------
    familiarity
        From 0 to 1: how like the training images it is, after any matching.
    reason
        One plain sentence.
    gains, offsets
        For each of the model's channels, the exposure that was undone: the image's values are
        ``gain * training values + offset``. They are 1 and 0 for an image that is left alone, and
        the medians over the planes where those differ.
    is_stranger
        Whether the image is unlike anything learnt, so that it is segmented only by force.
    """

    familiarity: float
    reason: str
    gains: tuple[float, ...]
    offsets: tuple[float, ...]
    is_stranger: bool = False

    @property
    def needs_review(self) -> bool:
        """Whether someone should look at the result. It is true of every stranger."""
        return self.familiarity < REVIEW_BELOW


UNCHECKED = Check(1.0, "It was not compared with the training images.", (), ())


class StrangerError(InputError):
    """An image is unlike anything learnt. The arguments are its name and its `Check`."""

    @property
    def check(self) -> Check:
        """What was found."""
        return self.args[1]

    def __str__(self) -> str:
        return (
            f"The model does not know {self.args[0]}. {self.check.reason} Paint a few strokes on "
            "it and train again, or segment it anyway with force=True (--force)."
        )


def examine(known: Calibration, source: FeatureInput) -> tuple[FeatureInput, Check]:
    """Compare an image with the training images. Returns it with any other exposure undone."""
    appearance = known.appearance
    found = appearance and survey(appearance, source, known.pixel)
    matches = [one for one in found.matches if one.look or one.is_painted] if found else []
    if not (matches and known.undoes_exposure):
        known.check_intensities(source)
    if not (appearance and found and matches):
        return source, _by_values(known, source)
    may_refuse = not any(one.is_painted for one in matches)
    rescaled = is_rescaled(source.pixel, known.pixel)
    filled = [one for one in matches if not one.is_blank] or matches
    verdicts = sorted(judge(appearance, one, rescaled) for one in filled)
    is_stranger = may_refuse and 2 * sum(one.is_stranger for one in verdicts) > len(verdicts)
    familiarity, reason, _ = verdicts[len(verdicts) // 4]
    gains, offsets = _levelling(known, source)
    if any(one.is_changed for one in matches):
        if known.undoes_exposure:
            exposures = exposures_of(found.course, appearance.channels, source.levels[0])
            source = replace(source, exposures=exposures)
            levels = [known.levels[channel] for channel in appearance.channels]
            own_gains, own_offsets = in_own_values(found.course, levels)
            gains[list(appearance.channels)] = np.median(own_gains, axis=(0, 1))
            offsets[list(appearance.channels)] = np.median(own_offsets, axis=(0, 1))
            reason = (
                f"{reason}, {_matching(own_gains)}" if exposures and not is_stranger else reason
            )
        elif (doubt := _unmatched(found.course)) < min(familiarity, REVIEW_BELOW):
            familiarity = doubt
            reason = reason if is_stranger else _NOT_MATCHED
    check = Check(
        familiarity, f"{reason}.", tuple(gains.tolist()), tuple(offsets.tolist()), is_stranger
    )
    return source, check


def _matching(gains: np.ndarray) -> str:
    """The end of a reason, given the (T, Z, channels) gains that were undone."""
    low, high = f"{gains.min():.3g}", f"{gains.max():.3g}"
    return f"after its exposure was matched (gain {low if low == high else f'{low} to {high}'})"


def _unmatched(course: np.ndarray) -> float:
    """The most familiarity that is left to an image whose exposure is not undone."""
    shift = np.abs(np.log(course[..., 0, :])) + np.abs(course[..., 1, :])
    return float(1 / (1 + (shift.max() / _HARMFUL_SHIFT) ** 2))


def _levelling(known: Calibration, source: FeatureInput) -> tuple[np.ndarray, np.ndarray]:
    """The gains and offsets that ``match_intensity=True`` undid, or else ones and zeros."""
    if not known.match_intensity:
        return np.ones(known.channels), np.zeros(known.channels)
    pairs = list(enumerate(known.levels))
    own = np.median([[frame.get(*pair) for pair in pairs] for frame in source.levels], axis=0)
    (centres, scales), (usual_centres, usual_scales) = own.T, np.array(known.levels).T
    return scales / usual_scales, centres - usual_centres * scales / usual_scales


def _by_values(known: Calibration, source: FeatureInput) -> Check:
    """Judge an image by the training values' range and spread, where nothing else is known."""
    gains, offsets = (tuple(part.tolist()) for part in _levelling(known, source))
    if known.match_intensity:
        return replace(UNCHECKED, gains=gains, offsets=offsets)
    shifts, times, depth = [], source.image.size("T"), source.image.size("Z")
    planes = {(n * (times - 1) // 2, n * (depth - 1) // 2) for n in range(3)}
    samples = (Plane.read(source, *plane).values().items() for plane in planes)
    for key, values in chain.from_iterable(samples):
        usual, own = known.levels[int(key)], normalisation_of(values)
        if not is_empty(values, usual):
            shift = abs(own.offset - usual.offset) / usual.scale
            shifts.append(math.hypot(shift, 1.5 * math.log(own.scale / usual.scale)))
    if not shifts:
        return Check(REVIEW_BELOW, f"{EMPTY}.", gains, offsets)
    familiarity = 1 / (1 + min(max(shifts), 1e6) ** 2)
    likeness = "differ from" if familiarity < REVIEW_BELOW else "are like"
    reason = f"Its brightness and contrast {likeness} those of the training images."
    return Check(familiarity, reason, gains, offsets)
