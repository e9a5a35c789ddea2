"""Drawing and scoring a spot check: random points at which the user names the true class."""

from pixelsieve.measurement import SpotCheck, SpotResult
from pixelsieve.progress import Progress
from pixelsieve.project import Spots
from pixelsieve.segmentation import Segmentation


def draw_spots(shown: Segmentation, count: int, progress: Progress) -> Spots:
    """Pick `count` random pixels of a segmentation, at which the user will name the true class.

    No seed is used, because the user would know the answers for points that came again.
    """
    shown = shown.with_specimen(progress)
    labels = shown.measured_labels
    check = SpotCheck(labels, count, None, classes=shown.measured_classes, progress=progress)
    return Spots(check=check.to_dict([None] * count), axes=labels.axes, labels=_fingerprint(shown))


def is_source_of(shown: Segmentation, spots: Spots) -> bool:
    """Tell whether a spot check's random points were sampled from exactly this segmentation."""
    return spots.labels == _fingerprint(shown)


def spot_result(shown: Segmentation, spots: Spots | None) -> SpotResult | None:
    """Return the accuracy and class shares estimated from the user's answers at random points.

    Return None if there are no answers, or the points were sampled from another segmentation.
    """
    if spots is None or not spots.answered or not is_source_of(shown, spots):
        return None
    check, answers = SpotCheck.from_dict(spots.check)
    return check.score(answers)


def _fingerprint(shown: Segmentation) -> str:
    """Hash the measured pixels of a segmentation. Projects store it, so its form must stay."""
    from pixelsieve.image import pixel_fingerprint

    return pixel_fingerprint(shown.measured_labels) + (" inside" if shown.left_out else "")
