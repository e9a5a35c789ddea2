"""Training a model on the strokes."""

from typing import NamedTuple

from napari_pixelsieve.state.requests import TrainedModel, TrainingRequest
from pixelsieve.progress import Progress
from pixelsieve.project import fit_strokes


class Trial(NamedTuple):
    """How a method did on the present strokes. `problem` says why it did not run."""

    method: str
    filters: int = 0
    accuracy: float | None = None
    seconds: float = 0
    problem: str = ""
    interval: tuple[float, float] | None = None


def train(request: TrainingRequest, progress: Progress) -> TrainedModel:
    """Select features and learn, on a worker thread."""
    progress(0, "Preparing the filters")
    return TrainedModel(fit_strokes(*request.arguments(), request.settings, progress), request)
