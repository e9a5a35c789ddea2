"""Held-out predictions around the strokes, and the choices that are made from them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pixelsieve.estimate import Estimate, confusion
from pixelsieve.image import Span, grown
from pixelsieve.learners.compact import PixelClassifier
from pixelsieve.model import Encoding, votes
from pixelsieve.painted import scrambled
from pixelsieve.parallel import thread_map
from pixelsieve.samples import CELL, Samples, Site
from pixelsieve.scene import Region, Scene, Window
from pixelsieve.selection.folds import Folds
from pixelsieve.smoothing import smoothing_plan

SHARE_POWER = 0.25
"""Strokes say nothing of how common a class is, so the learners weigh all alike. Scores are then
multiplied by this power of each class's share of the image: the full correction loses rare ones."""

_LEAST_WEIGHT = 0.4
_MARGIN = 24
_SHARE_CELLS = 12
_SHARE_LEVEL = (0, 2, 2)


class Fitted(NamedTuple):
    """A selection of features, and the classifier that was trained on it."""

    encoding: Encoding
    classifier: PixelClassifier


def _votes(fitted: Fitted, scene: Scene, region: Region, level: tuple = (0, 0, 0)) -> np.ndarray:
    plan, volume = fitted.encoding.plan(scene.pixel, level), scene.image.volume
    window = scene.read(Region(region.time, plan.input_box(region.box, volume)))
    return votes(fitted.classifier, fitted.encoding.codes(plan, window, region.box))


def class_shares(fitted: Fitted, scenes: Sequence[Scene], samples: Samples) -> np.ndarray:
    """Each class's predicted share of the painted planes, in a sample of the painted cells."""

    def count(site: Site) -> np.ndarray:
        scene, (time, (planes, *spans)) = scenes[site.scene], site.region
        sides = zip(spans, CELL[1:], scene.image.volume[1:], _SHARE_LEVEL[1:], strict=True)
        cell = [
            Span((first := start - start % side) >> shift, -(-min(first + side, size) >> shift))
            for (start, _), side, size, shift in sides
        ]
        region = Region(time, (Span(planes.start, planes.start + 1), *cell))
        chosen = _votes(fitted, scene, region, _SHARE_LEVEL).argmax(axis=0)
        return np.bincount(chosen.ravel(), minlength=fitted.classifier.n_classes)

    some = np.argsort(scrambled(np.arange(len(samples.sites))))[:_SHARE_CELLS]
    counts = 1 + sum(thread_map(count, [samples.sites[index] for index in some]))
    return counts / np.sum(counts)


def class_weights(shares: np.ndarray) -> np.ndarray:
    """The factor for each class's score."""
    return np.maximum((shares / shares.max()) ** SHARE_POWER, _LEAST_WEIGHT).astype(np.float32)


def smoothed_scores(
    fitted: Fitted, scene: Scene, samples: Samples, site: Site, widths: Sequence[float]
) -> np.ndarray:
    """The (widths, classes, rows) scores of a site's rows, under each width of smoothing."""
    margin = min(_MARGIN, round(3 * max(widths)))
    box = grown(site.region.box, (0, margin, margin), scene.image.volume)
    counted = _votes(fitted, scene, Region(site.region.time, box))
    local = tuple(Span(0, size) for size in counted.shape[1:])  # mirrored beyond the margin
    window = Window(dict(enumerate(counted)), None, local, counted.shape[1:])
    index = samples.within(site.rows, Region(site.region.time, box))
    scores = np.empty((len(widths), len(counted), len(site.rows)), np.float32)
    for place, values in smoothing_plan(len(counted), tuple(widths), scene.pixel).run(
        window, local
    ):
        scores[divmod(place, len(counted))] = values[index]
    return scores


def best_width(predicted: np.ndarray, labels: np.ndarray, shares: np.ndarray) -> int:
    """Which row of predicted classes, one for each width, promises the best mean IoU.

    A width that loses half of what another finds of some class is out: it erases thin things.
    """
    counts = np.array([confusion(labels, row, len(shares)) for row in predicted])
    rates = counts / np.maximum(counts.sum(axis=2, keepdims=True), 1)
    recall, areas = rates.diagonal(axis1=1, axis2=2), rates * np.sqrt(shares)[:, None]
    hits = areas.diagonal(axis1=1, axis2=2)
    overlap = hits / np.maximum(areas.sum(axis=1) + areas.sum(axis=2) - hits, 1e-12)
    erases = ((recall < recall[0] / 2) & (recall[0] > 0.5)).any(axis=1)
    return int(np.argmax(np.where(erases, -1, overlap.mean(axis=1))))


def assess(
    predicted: np.ndarray, labels: np.ndarray, folds: Folds, shares: np.ndarray, classes: np.ndarray
) -> Estimate:
    """The estimate. Each fold is scored at the width that the other folds would choose."""
    counts, pairs = np.zeros((len(classes),) * 2, int), folds.pairs()
    for rest, held in pairs:
        width = best_width(predicted[:, rest], labels[rest], shares)
        counts += confusion(labels[held], predicted[width, held], len(classes))
    return Estimate(
        tuple(classes.tolist()), tuple(map(tuple, counts.tolist())), folds.basis, len(pairs)
    )
