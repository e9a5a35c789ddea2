"""How like the training images another image is, and what to tell the user of it."""

from dataclasses import dataclass

import numpy as np

from pixelsieve.dataset.calibration import Calibration
from pixelsieve.dataset.normalisation import frame_sample
from pixelsieve.errors import InputError
from pixelsieve.features.inputs import FeatureInput

REVIEW_BELOW = 0.5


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


def check_values(known: Calibration, source: FeatureInput) -> Check:
    """Judge an image by the range of the training values."""
    values = np.concatenate(list(frame_sample(source, source.image.size("T") // 2).values()))
    values, (low, high) = values[np.isfinite(values)], known.value_range
    share = 1.0
    if values.size and not known.match_intensity:
        share = float(np.mean((low <= values) & (values <= high)))
    reason = f"{share:.0%} of its values lie in the range of the training images."
    return Check(share, reason, (1.0,) * known.channels, (0.0,) * known.channels)
