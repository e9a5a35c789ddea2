"""How like the training images another image is, and what to tell the user of it."""

import math
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from pixelsieve.dataset.calibration import Calibration
from pixelsieve.dataset.drift import exposures_of, in_own_values, match_planes
from pixelsieve.dataset.normalisation import is_empty, normalisation_of
from pixelsieve.dataset.patches import Plane, is_rescaled
from pixelsieve.errors import InputError
from pixelsieve.features.inputs import FeatureInput
from pixelsieve.model.confidence import confidence_lost
from pixelsieve.model.likeness import DOUBTFUL, EMPTY, REVIEW_BELOW, Verdict, judge

_HARMFUL_SHIFT = 0.3  # of the logarithm of the gain, plus the offset in standardised values
_OTHER_SPREAD = 1.6  # the ratio beyond which an extra image is on another scale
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
        From 0 to 1: how like the training images it is after any matching, both in its looks and
        in how sure the model is of it.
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


class Examination(NamedTuple):
    """What an image's looks tell, before any of it is segmented.

    `gains` and `offsets` are those of `Check`, and `matching` ends its reason. `usual` is the
    model's confidence on the training images, or None if that on this image has no say.
    """

    verdict: Verdict
    gains: tuple[float, ...] = ()
    offsets: tuple[float, ...] = ()
    matching: str = ""
    usual: float | None = None

    def check(self, probabilities: np.ndarray | None = None) -> Check:
        """The result, given a sample's (classes, pixels) probabilities if they have a say."""
        verdict = self.verdict
        if probabilities is not None and self.usual is not None:
            verdict = verdict.given(confidence_lost(probabilities, self.usual))
        reason = f"{verdict.reason}{self.matching}."
        return Check(verdict.familiarity, reason, self.gains, self.offsets, verdict.is_stranger)


UNEXAMINED = Examination(Verdict(1.0, "It was not compared with the training images"))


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


def examine(known: Calibration, source: FeatureInput) -> tuple[FeatureInput, Examination]:
    """Compare an image with the training images. Returns it with any other exposure undone."""
    appearance = known.appearance
    found = appearance and match_planes(appearance, source, known.pixel)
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
    verdict, matching = verdicts[len(verdicts) // 4]._replace(is_stranger=is_stranger), ""
    gains, offsets = _levelling(known, source)
    if any(one.is_changed for one in matches):
        if known.undoes_exposure:
            exposures = exposures_of(found.course, appearance.channels, source.levels[0])
            source = replace(source, exposures=exposures)
            levels = [known.levels[channel] for channel in appearance.channels]
            own = np.array(in_own_values(found.course, levels)).reshape(2, -1, len(levels))
            medians = own[:, 0] if own.shape[1] == 1 else np.median(own, axis=1)
            gains[list(appearance.channels)], offsets[list(appearance.channels)] = medians
            matching = _matching(own[0]) if exposures and not is_stranger else ""
        elif (doubt := _unmatched(found.course)) < REVIEW_BELOW:
            is_worse = doubt < verdict.familiarity and not is_stranger
            verdict = Verdict(doubt, _NOT_MATCHED) if is_worse else verdict._replace(is_final=True)
    if may_refuse and not is_stranger and (name := _rescaled_extra(known, source)):
        reason = f"The values of its extra image {name!r} differ from those in training"
        verdict, matching = Verdict(min(verdict.familiarity, DOUBTFUL), reason), ""
    usual = None if verdict.is_final or is_stranger else appearance.confidence
    exposure = tuple(gains.tolist()), tuple(offsets.tolist())
    return source, Examination(verdict, *exposure, matching, usual)


def _matching(gains: np.ndarray) -> str:
    """The end of a reason, given all gains that were undone."""
    low, high = f"{gains.min():.3g}", f"{gains.max():.3g}"
    return f", after its exposure was matched (gain {low if low == high else f'{low} to {high}'})"


def _unmatched(course: np.ndarray) -> float:
    """The most familiarity that is left to an image whose exposure is not undone."""
    shift = np.abs(np.log(course[..., 0, :])) + np.abs(course[..., 1, :])
    return float(1 / (1 + (shift.max() / _HARMFUL_SHIFT) ** 2))


def _rescaled_extra(known: Calibration, source: FeatureInput) -> str | None:
    """An extra image whose values have another spread than in training, or miss their median."""
    if not source.extras:
        return None
    time, z = (source.image.size(axis) // 2 for axis in "TZ")
    samples = Plane.read(source, time, z, with_extras=True).values()
    for name in source.extras:
        values, usual = samples[name], known.extra_levels[name]
        if not is_empty(values, usual):
            ratio = normalisation_of(values).scale / usual.scale
            gap = max(values.min() - usual.offset, usual.offset - values.max())
            if max(ratio, 1 / ratio) > _OTHER_SPREAD or gap > usual.scale / 2:
                return name
    return None


def _levelling(known: Calibration, source: FeatureInput) -> tuple[np.ndarray, np.ndarray]:
    """The gains and offsets that ``match_intensity=True`` undid, or else ones and zeros."""
    if not known.match_intensity:
        return np.ones(known.channels), np.zeros(known.channels)
    pairs = list(enumerate(known.levels))
    own = np.median([[frame.get(*pair) for pair in pairs] for frame in source.levels], axis=0)
    (centres, scales), (usual_centres, usual_scales) = own.T, np.array(known.levels).T
    return scales / usual_scales, centres - usual_centres * scales / usual_scales


def _by_values(known: Calibration, source: FeatureInput) -> Examination:
    """Judge an image by the training values' range and spread, where nothing else is known."""
    gains, offsets = (tuple(part.tolist()) for part in _levelling(known, source))
    if known.match_intensity:
        return Examination(UNEXAMINED.verdict, gains, offsets)
    shifts, times, depth = [], source.image.size("T"), source.image.size("Z")
    planes = {(n * (times - 1) // 2, n * (depth - 1) // 2) for n in range(3)}
    samples = (Plane.read(source, *plane).values().items() for plane in planes)
    for key, values in chain.from_iterable(samples):
        usual, own = known.levels[int(key)], normalisation_of(values)
        if not is_empty(values, usual):
            shift = abs(own.offset - usual.offset) / usual.scale
            shifts.append(math.hypot(shift, 1.5 * math.log(own.scale / usual.scale)))
    if not shifts:
        return Examination(Verdict(REVIEW_BELOW, EMPTY), gains, offsets)
    familiarity = 1 / (1 + min(max(shifts), 1e6) ** 2)
    likeness = "differ from" if familiarity < REVIEW_BELOW else "are like"
    reason = f"Its brightness and contrast {likeness} those of the training images"
    return Examination(Verdict(familiarity, reason), gains, offsets)
