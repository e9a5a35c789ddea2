"""What worker threads compute for a spot check of a segmentation."""

from pixelsieve.measurement import SpotCheck, SpotResult
from pixelsieve.progress import Progress
from pixelsieve.project import Spots
from pixelsieve.segmentation import Segmentation


def draw_spots(shown: Segmentation, count: int, progress: Progress) -> Spots:
    """Draw a new spot check. Each has other points, or the answers would be known."""
    shown = shown.with_specimen(progress)
    labels = shown.measured_labels
    check = SpotCheck(labels, count, None, classes=shown.measured_classes, progress=progress)
    return Spots(check=check.to_dict([None] * count), axes=labels.axes, labels=_fingerprint(shown))


def is_source_of(shown: Segmentation, spots: Spots) -> bool:
    """Return whether a spot check was drawn from these very labels."""
    return spots.labels == _fingerprint(shown)


def spot_result(shown: Segmentation, spots: Spots | None) -> SpotResult | None:
    """Return what a spot check says, if it has answers and is one of these labels."""
    if spots is None or not spots.answered or not is_source_of(shown, spots):
        return None
    check, answers = SpotCheck.from_dict(spots.check)
    return check.score(answers)


def _fingerprint(shown: Segmentation) -> str:
    from pixelsieve.image import pixel_fingerprint

    return pixel_fingerprint(shown.measured_labels) + (" inside" if shown.left_out else "")
