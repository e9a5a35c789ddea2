"""Held-out predictions around the strokes, and the choices that are made from them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pixelsieve._compiled.threads import thread_map
from pixelsieve.dataset.samples import CELL, Site
from pixelsieve.dataset.strokes import scrambled
from pixelsieve.dataset.training_set import TrainingSet
from pixelsieve.features.graph import FULL
from pixelsieve.features.inputs import FeatureInput
from pixelsieve.image.boxes import Region, Span, Triple, grown, whole
from pixelsieve.learners.base import PixelClassifier
from pixelsieve.model.estimate import confusion
from pixelsieve.model.model import Encoding, votes
from pixelsieve.model.smoothing import smoothing_plan, weighted
from pixelsieve.progress import Progress
from pixelsieve.selection.folds import Folds

_SHARE_POWER, _LEAST_WEIGHT = 1 / 3, 0.25
_SHARE_CELLS = 8
_SHARE_LEVEL = (0, 2, 2)
_MARGIN = 24
_PROBES = np.s_[:, 3::7, 3::7]
_UNSMOOTHED_HANDICAP = 0.03
_NOISY = 0.05  # of the overlap: below this loss a narrower width is favoured, above it a wider
_TILT = 0.03


class Fitted(NamedTuple):
    """A selection of features, and the classifier that was trained on it."""

    encoding: Encoding
    classifier: PixelClassifier

    def votes(self, scene: FeatureInput, region: Region, level: Triple = FULL) -> np.ndarray:
        """The (classes, Z, Y, X) votes in a region of the grid `level`."""
        plan = self.encoding.plan(scene.pixel, level)
        window = scene.read_for(plan, region)
        return votes(self.classifier, self.encoding.codes(plan, window, region.box))


class HeldOut(NamedTuple):
    """Scores as (widths, classes, pixels), each from a model that did not see that pixel's fold.

    `rows` are the table's. `probes` has, for each fold, an even sample of the pixels around them.
    """

    rows: np.ndarray
    probes: dict[int, np.ndarray]


def class_shares(fitted: Fitted, data: TrainingSet) -> np.ndarray:
    """Each class's predicted share of the painted planes, in a sample of the painted cells."""

    def count(site: Site) -> np.ndarray:
        scene, (time, (planes, *spans)) = data.scenes[site.scene], site.region
        sides = zip(spans, CELL[1:], scene.image.volume[1:], _SHARE_LEVEL[1:], strict=True)
        cell = [
            Span((first := start - start % side) >> shift, -(-min(first + side, size) >> shift))
            for (start, _), side, size, shift in sides
        ]
        region = Region(time, (Span(planes.start, planes.start + 1), *cell))
        chosen = fitted.votes(scene, region, _SHARE_LEVEL).argmax(axis=0)
        return np.bincount(chosen.ravel(), minlength=len(data.classes))

    sites = data.samples.sites
    some = np.argsort(scrambled(np.arange(len(sites))))[:_SHARE_CELLS]
    counts = 1 + sum(thread_map(count, [sites[index] for index in some]))
    return counts / np.sum(counts)


def class_weights(shares: np.ndarray) -> np.ndarray:
    """The factor for each class's score.

    Strokes say nothing of how common a class is, so the learners weigh all alike, and overrate rare
    classes. The full correction, by the shares themselves, would lose those altogether.
    """
    return np.maximum((shares / shares.max()) ** _SHARE_POWER, _LEAST_WEIGHT).astype(np.float32)


def held_out(
    data: TrainingSet,
    folds: Folds,
    judges: dict[int, Fitted],
    weights: np.ndarray,
    widths: Sequence[float],
    progress: Progress,
) -> HeldOut:
    """Have each fold's judge score that fold's rows, under each width of smoothing."""
    jobs = []
    for fold in judges:
        if len(rows := np.flatnonzero(folds.numbers == fold)):
            sites = data.samples.subset(rows).sites
            jobs += [(fold, site._replace(rows=rows[site.rows])) for site in sites]
    scores = np.zeros((len(widths), len(data.classes), len(folds.numbers)), np.float32)
    probes: dict[int, list[np.ndarray]] = {}
    results = thread_map(
        lambda job: _site_scores(judges[job[0]], data, job[1], weights, widths), jobs
    )
    for done, ((fold, site), result) in enumerate(zip(jobs, results, strict=True), 1):
        scores[..., site.rows] = result[..., : len(site.rows)]
        probes.setdefault(fold, []).append(result[..., len(site.rows) :])
        progress(done / len(jobs), "Estimating the accuracy")
    return HeldOut(scores, {fold: np.concatenate(parts, -1) for fold, parts in probes.items()})


def _site_scores(
    fitted: Fitted, data: TrainingSet, site: Site, weights: np.ndarray, widths: Sequence[float]
) -> np.ndarray:
    """The scores of a site's rows, then of its probes. Votes are mirrored beyond a margin."""
    scene, margin = data.scenes[site.scene], min(_MARGIN, round(3 * max(widths)))
    region = site.region._replace(
        box=grown(site.region.box, (0, margin, margin), scene.image.volume)
    )
    counted = fitted.votes(scene, region)
    box = whole(counted.shape[1:])
    window = weighted(counted, weights, box, counted.shape[1:])
    rows = data.samples.within(site.rows, region)
    plan = smoothing_plan(len(counted), tuple(widths), scene.pixel)
    is_probe = np.zeros(counted.shape[1:], bool)
    is_probe[_PROBES] = True
    grids = np.unravel_index(np.flatnonzero(is_probe), is_probe.shape)
    index = [np.append(own, grid) for own, grid in zip(rows, grids, strict=True)]
    return plan.values_at(window, box, index).reshape(len(widths), len(counted), -1)


def best_width(scores: np.ndarray, labels: np.ndarray, shares: np.ndarray) -> int:
    """Which width promises the best mean IoU, given rising widths' (widths, classes, rows) scores.

    A width that loses half of a class is out: it erases thin things. Close calls go to the wider
    where the strokes are noisy, and else to the narrower, which spares unpainted details.
    No smoothing at all has to win clearly.
    """
    counts = np.array([confusion(labels, own.argmax(axis=0), len(shares)) for own in scores])
    rates = counts / np.maximum(counts.sum(axis=2, keepdims=True), 1)
    recall, areas = rates.diagonal(axis1=1, axis2=2), rates * np.sqrt(shares)[:, None]
    hits = areas.diagonal(axis1=1, axis2=2)
    overlap = (hits / np.maximum(areas.sum(axis=1) + areas.sum(axis=2) - hits, 1e-12)).mean(axis=1)
    overlap += _TILT * (1 - overlap.max() - _NOISY) * np.arange(len(overlap))
    overlap[0] -= _UNSMOOTHED_HANDICAP
    erases = ((recall < recall[0] / 2) & (recall[0] > 0.5)).any(axis=1)
    return int(np.argmax(np.where(erases, -1, overlap)))
