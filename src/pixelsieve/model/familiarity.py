"""Tells users how like the training images an image is, and whether to review its result.

A *doubt* is one reason to think that the image differs, with its odds. A *stranger* is an image so
unlike the training images that it is segmented only with ``force=True``.
"""

import math
from dataclasses import dataclass

import numpy as np

from pixelsieve.errors import InputError
from pixelsieve.exposure.confidence import confidence_lost, expected_iou
from pixelsieve.exposure.examination import Doubt, Examination
from pixelsieve.model.estimate import Estimate
from pixelsieve.model.model import Model

REVIEW_BELOW = 0.5
"""An image with a lower familiarity is marked for review."""

# The loss of confidence that is enough for a mark. A model that was unsure of the painted image
# varies more from one image to the next, so a part of that unsureness is added.
_HARMFUL_LOSS = 0.065
_HARMFUL_PART = 0.18
_POOR_ACCURACY = 0.75  # a model below it misses a quarter of each class, even where it was painted


@dataclass(frozen=True)
class Check:
    """How like the training images an image is, as `Segmenter.check` reports it.

    Parameters
    ----------
    familiarity
        From 0 to 1: how like the training images it is after any matching, both in brightness and
        texture and in how sure the model is of it.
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
        """Whether the image differs so much from training that its result should be looked at."""
        return self.familiarity < REVIEW_BELOW


class StrangerError(InputError):
    """An image was refused as unlike all training images. The arguments: its name, its `Check`."""

    @property
    def check(self) -> Check:
        """The comparison with the training images that led to the refusal."""
        return self.args[1]

    def __str__(self) -> str:
        return (
            f"The model does not know {self.args[0]}. {self.check.reason} Paint a few strokes on "
            "it and train again, or segment it anyway with force=True (--force)."
        )


def check_of(examination: Examination, probabilities: np.ndarray | None = None) -> Check:
    """Rate how like the training images an image is, from 0 to 1, and give the main reason.

    If the (classes, pixels) `probabilities` of a sample are given, the model's confidence counts
    too.
    """
    doubts = list(examination.doubts)
    if probabilities is not None and examination.confidence is not None:
        loss = confidence_lost(probabilities, examination.confidence)
        harmful = _HARMFUL_LOSS + _HARMFUL_PART * (1 - examination.confidence)
        odds = math.exp(loss / harmful - 1)
        doubts.append(Doubt(odds, "The model is less sure of its classes than in training"))
    familiarity = 1 / (1 + sum(doubt.odds for doubt in doubts))
    # What is seen in the image tells the user more than the model's doubt, which follows from it.
    is_seen_in_image = any(doubt.odds > 1 for doubt in examination.doubts)
    if familiarity < REVIEW_BELOW:
        reason = max(examination.doubts if is_seen_in_image else doubts).reason
    elif examination.is_painted:
        reason = "It is one of the training images"
    else:
        reason = "It looks like the training images"
    if examination.undone and not examination.is_stranger:
        gains = " to ".join(dict.fromkeys(f"{gain:.3g}" for gain in examination.undone))
        reason += f", after its exposure was matched (gain {gains})"
    return Check(
        familiarity, f"{reason}.", examination.gains, examination.offsets, examination.is_stranger
    )


def is_telling(model: Model) -> bool:
    """Tell whether a model's confidence is used to judge if an image needs review.

    It is not used with filters along Z or pretrained features, where segmenting a sample takes too
    long. Nor is it used with a smoothing that the user chose, which blurs the probabilities in a
    way that the outputs kept from training do not show.
    """
    is_smoothed = model.blend.vote_weights is not None or model.blend.extra_smoothing
    return not (model.is_deep or model.probe or is_smoothed)


def usual_confidence(model: Model, margins: np.ndarray) -> float | None:
    """Return the IoU that a model expects of itself around its strokes, by its probabilities.

    `margins` are the classifiers' outputs there. Later images are marked for review if they get
    much less. The result is None if this model's confidence is not used for that.
    """
    if not is_telling(model):
        return None
    return round(expected_iou(model.blend.probabilities(model.blend.combined(margins))), 4)


def poor_estimate_note(estimate: Estimate) -> str:
    """Return a warning if a model's estimated accuracy is poor, and else an empty string.

    Only images that differ from the training images are marked for review, but such a model may
    fail on the others too.
    """
    if estimate.accuracy is None or estimate.accuracy >= _POOR_ACCURACY:
        return ""
    return (
        f"The model is poor by its own estimate (balanced accuracy {estimate.accuracy:.0%}), so "
        "results may be wrong even where they are not marked."
    )
