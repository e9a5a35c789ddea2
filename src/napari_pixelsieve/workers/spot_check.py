"""Drawing and scoring a spot check: random points at which the user names the true class."""

from pixelsieve.measurement import SpotCheck, SpotResult
from pixelsieve.progress import Progress
from pixelsieve.project import Spots
from pixelsieve.segmentation import Segmentation


def draw_spots(shown: Segmentation, count: int, progress: Progress) -> Spots:
    """Draw `count` random points from a segmentation, for a spot check without answers yet.

    No seed is used, because the user would know the answers for points that came again.
    """
    shown = shown.with_specimen(progress)
    labels = shown.measured_labels
    check = SpotCheck(labels, count, None, classes=shown.measured_classes, progress=progress)
    return Spots(check=check.to_dict([None] * count), axes=labels.axes, labels=_fingerprint(shown))


def is_source_of(shown: Segmentation, spots: Spots) -> bool:
    """Tell whether a spot check was drawn from exactly the labels of this segmentation."""
    return spots.labels == _fingerprint(shown)


def spot_result(shown: Segmentation, spots: Spots | None) -> SpotResult | None:
    """Return a spot check's estimates of accuracy and class shares.

    Return None if it has no answers, or was drawn from other labels than this segmentation's.
    """
    if spots is None or not spots.answered or not is_source_of(shown, spots):
        return None
    check, answers = SpotCheck.from_dict(spots.check)
    return check.score(answers)


def _fingerprint(shown: Segmentation) -> str:
    """Return a hash of the measured labels. Projects store it, so its form must not change."""
    from pixelsieve.image import pixel_fingerprint

    return pixel_fingerprint(shown.measured_labels) + (" inside" if shown.left_out else "")
