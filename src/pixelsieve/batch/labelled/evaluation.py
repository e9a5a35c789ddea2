"""Compare a model's predictions with labels that it was not trained on."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pixelsieve.batch.inputs.files import for_channels
from pixelsieve.batch.labelled.pairing import LabelledImage
from pixelsieve.batch.outcome import FAILURES, Outcome, failed
from pixelsieve.batch.results.record import result_detector
from pixelsieve.image.boxes import Region
from pixelsieve.image.image import no_data_id
from pixelsieve.io.importing import match_classes
from pixelsieve.progress import Progress, shared_out, silent
from pixelsieve.segmentation.scores import Pairs, Scores, class_scores, count_pairs
from pixelsieve.segmenter import Segmenter


class Evaluation(NamedTuple):
    """A model's scores on labelled images.

    Attributes
    ----------
    pooled
        The scores over the pixels of all images together, or None if all images failed.
    images
        The scores of each image, by its name.
    failures
        The images that could not be scored.
    circular
        The names of the images whose labels are this model's own result, and so prove nothing.
    """

    pooled: Scores | None
    images: dict[str, Scores]
    failures: list[Outcome]
    circular: list[str]


def evaluate(
    model: Segmenter, examples: Sequence[LabelledImage], progress: Progress = silent
) -> Evaluation:
    """Score a model on the labelled pixels of image files, in bounded memory.

    Parameters
    ----------
    model
        A fitted `Segmenter`. Pixels labelled 0 count only if 0 is one of its classes.
    examples
        The images and their labels, from `find_labelled`.
    progress
        Called with the fraction done and the step's name. It cancels by raising.

    Returns
    -------
    Evaluation
        The scores, and the images that could not be scored.
    """
    counts: dict[str, Pairs] = {}
    circular = []
    failures = []
    for example, share in shared_out(progress, examples):
        name = example.files.item.name
        try:
            counts[name], is_circular = _count(model, example, share)
        except FAILURES as error:
            failures.append(failed(name, error))
            continue
        if is_circular:
            circular.append(name)
    images = {name: class_scores(pairs, model.class_names_) for name, pairs in counts.items()}
    pooled = class_scores(sum(counts.values(), Pairs()), model.class_names_) if counts else None
    return Evaluation(pooled, images, failures, circular)


def _count(model: Segmenter, example: LabelledImage, progress: Progress) -> tuple[Pairs, bool]:
    """Segment one labelled image, and count its pixels by true and predicted class id.

    Return the counts, and whether the true labels are just a saved copy of this model's prediction.
    """
    files = replace(example.files, reading=example.files.reading.with_defaults(model.view_))
    opened = for_channels(files.open(), model.model_.calibration.channels)
    zero_is_class = bool(model.classes_[0] == 0)
    imported = example._replace(files=files).read(opened.image, zero_is_class)
    (imported,) = match_classes([imported], known=model.class_names_)
    predictor = model.predictor(opened, force=True)
    labels = replace(imported.strokes, name=example.path.name)

    def predicted(region: Region, share: Progress) -> np.ndarray:
        return predictor.run(region, progress=share)[0][0]

    pairs = count_pairs(labels, predictor.regions(), predicted, model.classes_.tolist(), progress)
    is_result = no_data_id(labels) is not None or result_detector()(example.path)
    return pairs, is_result and all(true == given for true, given in pairs)
