"""Examines an image before it is segmented: which exposure to undo, and what is in doubt."""

import math
from dataclasses import replace
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from pixelsieve.dataset.calibration import Calibration
from pixelsieve.dataset.normalisation import normalisation_of
from pixelsieve.exposure.candidates import Exposure, Fit
from pixelsieve.exposure.course import Course, follow, in_own_values, to_undo
from pixelsieve.exposure.levelling import is_empty
from pixelsieve.exposure.matching import Match
from pixelsieve.exposure.patches import is_rescaled
from pixelsieve.exposure.planes import Plane
from pixelsieve.exposure.reference import Reference
from pixelsieve.features.inputs import FeatureInput

_CERTAIN = 1.5  # the odds of a doubt that alone is enough for a mark
# A misfit and a texture misfit, either of which is enough for a mark. Few good results reach them.
_DOUBTFUL = (2.5, 2.0)
_DOUBTFUL_WITHOUT_CONFIDENCE = (1.8, 1.5)  # where the model's confidence is not there to help
_INVERTED = 20.0  # the odds of a negative, which is so listed before other doubts
_EXTREMES = 7  # patches; more than half of them are more than a speck of dirt
_FADED = 1.5  # their misfit
_TINY = 3000  # pixels; a smaller plane says too little to be refused
_OTHER_SPREAD = 1.6  # the ratio beyond which an extra image is on another scale


class Doubt(NamedTuple):
    """A reason why the user should review a result, and its weight. `odds` above 1 flag it."""

    odds: float
    reason: str


class Examination(NamedTuple):
    """The result of comparing an image's brightness and texture with the training images'.

    Parameters
    ----------
    doubts
        The reasons to review the result. Their odds add up.
    gains, offsets, is_stranger
        Each channel's brightness correction, and whether the image is too unlike to segment.
    undone
        The least and the greatest gain that was undone, or None if no plane was changed.
    confidence
        The model's confidence on the training images. None if this image is judged without it.
    is_painted
        Whether every examined plane is one that the model was trained on.
    """

    doubts: tuple[Doubt, ...] = ()
    gains: tuple[float, ...] = ()
    offsets: tuple[float, ...] = ()
    is_stranger: bool = False
    undone: tuple[float, float] | None = None
    confidence: float | None = None
    is_painted: bool = False


UNEXAMINED = Examination()


def examine(known: Calibration, source: FeatureInput) -> tuple[FeatureInput, Examination]:
    """Compare an image's brightness and texture with the training images'.

    Return the image with any other gain and offset set to be undone, and the findings.
    """
    reference = known.reference or Reference.rough([*(source.picked or range(known.channels))])
    course = follow(reference, replace(source, extras={}), known.pixel)
    matches = course.matches.values()
    is_painted = any(one.is_painted for one in matches)
    is_readable = is_painted or any(one.patches for one in matches)
    may_undo = known.undoes_exposure and bool(known.reference) and not source.image.value_unit
    if not (may_undo and is_readable):
        known.check_intensities(source)
    exposure = _levelled(known, source)
    if not is_readable:
        doubt = Doubt(_CERTAIN, "It is constant, or too small to compare with the training images")
        gains, offsets = (tuple(part.tolist()) for part in exposure)
        return source, Examination((doubt,), gains, offsets)

    doubts, is_stranger = _doubts(reference, course, is_rescaled(source.pixel, known.pixel))
    undone = None
    if course.exposure.is_changed and may_undo:
        source = replace(source, exposures=to_undo(course.exposure, reference.channels, source))
        unscaled = in_own_values(course.exposure, [known.levels[key] for key in reference.channels])
        for part, values in zip(exposure, unscaled, strict=True):
            part[list(reference.channels)] = np.median(values, axis=(0, 1))
        undone = float(unscaled.gains.min()), float(unscaled.gains.max())
    elif course.exposure.is_changed and not known.match_intensity:
        doubts.append(_not_undone(source))
    if not is_painted:
        doubts += _rescaled_extras(known, source)

    is_tiny = math.prod(source.image.volume[1:]) < _TINY
    is_stranger &= bool(known.reference) and not (is_painted or is_tiny)
    is_all_painted = all(one.is_painted for one in matches)
    return source, Examination(
        doubts=tuple(doubts),
        gains=tuple(exposure.gains.tolist()),
        offsets=tuple(exposure.offsets.tolist()),
        is_stranger=is_stranger,
        undone=undone,
        confidence=None if is_all_painted or is_stranger else reference.confidence,
        is_painted=is_all_painted,
    )


def _doubts(reference: Reference, course: Course, is_rescaled: bool) -> tuple[list[Doubt], bool]:
    """List reasons to review an image, and tell whether most planes are quite unlike training.

    The worst quarter of a volume's planes is ignored, as its outer planes often show little. A
    movie is judged by its worst time point.
    """
    length, depth, _ = course.exposure.gains.shape
    by_time: dict[int, list[Doubt]] = {}
    strangers = []
    for place, match in course.matches.items():
        if match.patches:
            exposure = Exposure(course.exposure.gains[place], course.exposure.offsets[place])
            fit = match.under(reference, exposure)
            doubt = _appearance_doubt(reference, match, fit, is_rescaled)
            if length > 1 and _has_faded(reference, match, fit):
                doubt = max(doubt, Doubt(_CERTAIN, "Its objects seem to have faded"))
            by_time.setdefault(place[0], []).append(doubt)
            strangers.append(match.is_stranger and not is_rescaled)
    is_stranger = 2 * sum(strangers) > len(strangers)
    doubts = []
    matches = [one for one in course.matches.values() if one.fit or one.is_painted]
    surest = min(matches, key=attrgetter("doubt"))
    if surest.doubt > 1 and not (is_stranger or surest.is_inverted):
        reason = "It may have another exposure or other content, so it is taken as it is"
        doubts.append(Doubt(surest.doubt, reason))
    elif by_time:
        each_time = {
            time: sorted(planes, reverse=True)[len(planes) // 4] for time, planes in by_time.items()
        }
        time = max(each_time, key=each_time.__getitem__)
        odds, reason = each_time[time]
        doubts.append(Doubt(odds, f"{reason} at time point {time}" if length > 1 else reason))
    if course.jumps:
        time, z = course.jumps[0]
        axes = {f"time point {time}": length, f"plane {z}": depth}
        places = [place for place, size in axes.items() if size > 1]
        doubts.append(Doubt(_CERTAIN, f"It changes abruptly at or before {', '.join(places)}"))
    return doubts, is_stranger


def _appearance_doubt(reference: Reference, match: Match, fit: Fit, is_rescaled: bool) -> Doubt:
    """Return a weighted warning on how far a corrected plane differs from the training planes.

    Brightness, noise and texture count, but not texture if the pixel size differs (`is_rescaled`).
    """
    if match.is_inverted:
        return Doubt(_INVERTED, "Its contrast seems inverted")
    limits = _DOUBTFUL if reference.confidence else _DOUBTFUL_WITHOUT_CONFIDENCE
    tones = fit.misfit / limits[0]
    texture = 0.0 if is_rescaled else fit.texture_misfit / limits[1]
    subject = "Its texture differs" if texture > tones else "Its brightness or noise differs"
    odds = (tones**2 + texture**2) ** 2
    if match.is_stranger:
        odds = max(odds, _CERTAIN)
    return Doubt(odds, f"{subject} from that of the training images")


def _has_faded(reference: Reference, match: Match, fit: Fit) -> bool:
    """Tell whether a plane's objects seem to have faded on a steady background.

    A channel's darkest or brightest patches then match no training patch, though they lie in the
    training range. They are too few to show in the mean over all patches.
    """
    assert match.patches
    tones = fit.exposure.undone(match.patches.tones)
    learnt = reference.clusters.means[:, : len(tones), None]
    is_between = (learnt.min(axis=0) < tones) & (tones < learnt.max(axis=0))
    has_faded = is_between & (fit.misfits > _FADED)
    ordered = np.take_along_axis(has_faded, np.argsort(tones, axis=1), axis=1)
    ends = np.vstack([ordered[:, :_EXTREMES], ordered[:, -_EXTREMES:]])
    return bool(ends.mean(axis=1).max() > 0.5)


def _not_undone(source: FeatureInput) -> Doubt:
    """Return a warning that says why an image's different brightness was left uncorrected."""
    reason = "Its brightness or contrast differs from the training images'"
    if unit := source.image.value_unit:
        return Doubt(_CERTAIN, f"{reason}, and values in a physical unit ({unit}) are not rescaled")
    return Doubt(_CERTAIN, f'{reason}, which only a model with match_intensity="auto" makes up for')


def _rescaled_extras(known: Calibration, source: FeatureInput) -> list[Doubt]:
    """Warn of each extra input image whose spread or range of values differs from training's."""
    if not source.extras:
        return []
    plane = Plane.read(source, source.image.size("T") // 2, source.image.size("Z") // 2)
    doubts = []
    for name in source.extras:
        values = plane.values(name)
        usual = known.extra_levels[name]
        if not is_empty(values, usual):
            ratio = normalisation_of(values).scale / usual.scale
            gap = max(values.min() - usual.offset, usual.offset - values.max())
            if max(ratio, 1 / ratio) > _OTHER_SPREAD or gap > usual.scale / 2:
                reason = f"The values of its extra image {name!r} differ from those in training"
                doubts.append(Doubt(_CERTAIN, reason))
    return doubts


def _levelled(known: Calibration, source: FeatureInput) -> Exposure:
    """Return the raw gains and offsets that ``match_intensity=True`` undid, or else 1 and 0."""
    if not known.match_intensity:
        return Exposure.unchanged(known.channels)
    usual = list(enumerate(known.levels))
    levels = [[frame.get(*pair) for pair in usual] for frame in source.levels]
    centres, scales = np.median(levels, axis=0).T
    usual_centres, usual_scales = np.array(known.levels).T
    gains = scales / usual_scales
    return Exposure(gains, centres - usual_centres * gains)
