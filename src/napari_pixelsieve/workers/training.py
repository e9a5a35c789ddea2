"""Reading the strokes into a `TrainingRequest`, and training a model from that request."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from napari_pixelsieve.state.requests import TrainedModel, TrainingRequest
from pixelsieve.dataset import find_strokes, share_cache
from pixelsieve.image import Image, ImageInputs, SparseLabels
from pixelsieve.progress import Progress
from pixelsieve.project import Settings, fit_strokes
from pixelsieve.recipes import METHODS

if TYPE_CHECKING:
    from pixelsieve.segmenter import Segmenter


class Trial(NamedTuple):
    """How one training method did on the user's strokes, for the table that compares methods.

    `filters` is the number of filters that it kept, and `seconds` the time of training. `accuracy`
    is the estimate from 0 to 1, with its `interval`. `problem` says why the method did not run.
    """

    method: str
    filters: int = 0
    accuracy: float | None = None
    seconds: float = 0
    problem: str = ""
    interval: tuple[float, float] | None = None


def read_strokes(
    painted: Sequence[tuple[ImageInputs, Image]],
    settings: Settings,
    earlier: Sequence[TrainingRequest],
) -> TrainingRequest:
    """Copy the painted labels, split them into separate strokes, and return a training request.

    Unchanged labels keep their `Strokes` from an `earlier` request. If nothing at all has changed,
    that earlier request itself is returned.
    """
    comparable = [old for old in earlier if old.settings.zero_is_class == settings.zero_is_class]
    strokes = {}
    for inputs, labels in painted:
        data = labels.data
        if labels.size("C") > 1:  # napari's own new Labels layers have every channel
            data = np.max(data, axis=labels.axes.index("C"), keepdims=True)
        copy = SparseLabels.of(data)
        if not copy.blocks:
            continue
        before = [old.strokes[inputs] for old in comparable if inputs in old.strokes]
        found = next((old for old in before if _are_equal(old.labels.data, copy)), None)
        if found is None:
            found = find_strokes(replace(labels, data=copy), settings.zero_is_class, inputs.mask)
            if before:
                share_cache(before[0], found)
        strokes[inputs] = found
    request = TrainingRequest(strokes, settings)
    request = next((old for old in earlier if old == request), request)
    _ = request.counts  # counted here, off the GUI thread
    return request


def train(request: TrainingRequest, progress: Progress) -> TrainedModel:
    """Select the filters and train a model on a request's strokes."""
    progress(0, "Preparing the filters")
    return TrainedModel(fit_strokes(*request.arguments(), request.settings, progress), request)


def refitted(trained: TrainedModel, request: TrainingRequest) -> "Segmenter | None":
    """Return a quick model for newer strokes, which uses the filters that `trained` has selected.

    Return None if only a full training will do, as after a change of the settings.
    """
    if trained.answers(request):
        return trained.model
    old = trained.request
    shares_an_image = bool(old.strokes.keys() & request.strokes)
    if trained.file or request.settings != old.settings or not shares_an_image:
        return None
    return trained.model.refitted(*request.arguments())


def run_trial(request: TrainingRequest, progress: Progress) -> Trial:
    """Train with a request's method, and return the model's filter count, accuracy and time."""
    method = request.settings.method
    start = time.perf_counter()
    model = train(request, lambda fraction, _: progress(fraction, METHODS[method].title)).model
    seconds = time.perf_counter() - start
    filter_count = len(model.selected_features_)
    interval = model.estimate_.interval
    return Trial(method, filter_count, model.estimated_accuracy_, seconds, interval=interval)


def _are_equal(old: SparseLabels, new: SparseLabels) -> bool:
    """Tell whether two sparse label arrays are equal. Blocks that they share make this quick."""
    is_shared = all(block is old.blocks.get(index) for index, block in new.blocks.items())
    return (is_shared and len(old.blocks) == len(new.blocks)) or old.equals(new)
