"""Trains the probe: a linear classifier on pretrained features.

A few strokes cover a few dozen of DINOv2's patches, too few for a thousand weights. So the probe
also learns from unpainted points around them, with the classes that it and the filters expect.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from pixelsieve.dataset.samples import feature_values
from pixelsieve.dataset.strokes import scrambled
from pixelsieve.dataset.training_set import TrainingSet
from pixelsieve.features.inputs import FeatureInput
from pixelsieve.features.intensity import Gaussian
from pixelsieve.model.blend import Blend, for_classes, margins, softmax
from pixelsieve.model.embeddings import embeddings_at
from pixelsieve.model.probe import Probe, as_votes
from pixelsieve.pretrained.windows import LAYER_WIDTHS, Viewing, colour_mix
from pixelsieve.progress import Progress, portion, silent
from pixelsieve.selection.folds import NEVER
from pixelsieve.training.evidence import Evidence, located, some_rows

_ROWS = 600  # painted pixels in all
_CLASS_ROWS = (16, 120)  # the least and the most of one class
_PENALTY = 0.05  # of the ridge regression, where each class's paint weighs 1
_LEAST_VARIANCE = 0.01  # keeps a layer's standardisation finite

# Self-training: learning from unpainted points, with the classes that are expected there.
_UNPAINTED = 2500
_ROUNDS = 2
_UNPAINTED_WEIGHT = 3.0  # of all those points, as a multiple of that of all paint
_PROBE_TRUST = 3.5  # the weight of the probe's margins in that expectation; the filters' is 1
_RARITY = 0.6  # a point's weight falls with this power of its class's size
_FEW_POINTS = 30  # is added to that size

# The scales that are tried beside 1: the size of the networks' pixels, in the image's.
_COARSER = (2.0, 4.0, 8.0)
_FINER = 0.5
_CLEAR_GAIN = 0.05  # in held-out skill, for another scale to be chosen
_LEAST_SIDE = 160  # of a plane, in the networks' pixels


class _Trial(NamedTuple):
    """A cross-validation of the linear classifier on pretrained features, at one image scale.

    It holds the untrained classifier, the painted pixels' features (`rows`), the classifier that
    was trained without each fold, and their held-out `skill` from 0 to 1.
    """

    probe: Probe
    rows: np.ndarray
    fold_probes: dict[int, Probe]
    skill: float


def train_probe(
    data: TrainingSet, evidence: Evidence, filters: Blend, progress: Progress
) -> tuple[Probe, Evidence]:
    """Train a linear classifier on pretrained features, at the image scale that works best.

    Return it, and `evidence` (the other classifiers' outputs near the strokes) with its own added.
    """
    picks = _balanced(evidence.samples.labels)
    samples = evidence.samples.subset(picks)
    folds = evidence.folds[picks]
    mix = _mix(data)

    def trial(scale: float, report: Progress) -> _Trial:
        viewing = Viewing.of(scale, mix, data.calibration)
        rows = _rows(viewing, data.sources, located(samples), report)
        return _trial(_blank(viewing, rows, len(data.classes)), rows, samples.labels, folds)

    side = min(np.multiply(data.sources[0].image.volume, data.sources[0].pixel)[1:])
    first = trial(1.0, portion(progress, 0, 0.4))
    best = first
    for scale in _COARSER:
        if side / scale < _LEAST_SIDE:
            break
        coarser = trial(scale, portion(progress, 0.4, 0.5))
        if coarser.skill < best.skill + _CLEAR_GAIN:
            break
        best = coarser
    if best is first and 0 < first.skill < 1 - _CLEAR_GAIN:
        finer = trial(_FINER, portion(progress, 0.5, 0.8))
        best = finer if finer.skill > first.skill + _CLEAR_GAIN else first
    points = np.argsort(scrambled(np.arange(evidence.around.shape[-1])))[:_UNPAINTED]
    unpainted = _rows(
        best.probe.viewing,
        data.sources,
        evidence.around_points[:, points],
        portion(progress, 0.8, 0.9),
    )
    expected = margins(softmax(filters.combined(evidence.around[..., points])))
    probe = _self_trained(best.probe, best.rows, samples.labels, unpainted, expected)
    return probe, _joined(
        evidence, probe, best.fold_probes, data.sources, portion(progress, 0.9, 1)
    )


def updated(probe: Probe, before: list[int], data: TrainingSet) -> Probe:
    """Update a classifier on pretrained features for new strokes, by learning its errors there.

    `before` holds the class ids that the classifier was trained for.
    """
    samples = data.samples.subset(some_rows(data.samples, len(data.classes), by_plane=True))
    samples = samples.subset(_balanced(samples.labels))
    now = data.classes.tolist()
    weights = for_classes(probe.weights, before, now, 0)
    bias = for_classes(probe.bias, before, now, 0)
    probe = replace(probe, weights=weights, bias=bias)
    rows = _rows(probe.viewing, data.sources, located(samples), silent)
    with _libraries().limit(limits=1, user_api="blas"):  # or its threads spin through the preview
        return _taught(probe, rows, np.eye(len(now))[samples.labels])


_libraries = cache(ThreadpoolController)


def _balanced(labels: np.ndarray) -> np.ndarray:
    """Return the sorted indices of a few random training pixels, with one limit for each class."""
    order = np.argsort(scrambled(np.arange(len(labels))))
    classes = np.unique(labels)
    most = np.clip(_ROWS // len(classes), *_CLASS_ROWS)
    return np.sort(np.concatenate([order[labels[order] == label][:most] for label in classes]))


def _mix(data: TrainingSet) -> np.ndarray:
    """Find the (3, channels) weights that turn the image's channels into the networks' RGB."""
    channels = data.calibration.channels
    if channels <= 3:
        return colour_mix(np.empty((channels, 0)))
    tones = tuple(Gaussian(1, channel=channel) for channel in range(channels))
    return colour_mix(feature_values(data.sources, data.samples, tones, silent, data.caches))


def _rows(
    viewing: Viewing, sources: Sequence[FeatureInput], points: np.ndarray, progress: Progress
) -> np.ndarray:
    """Compute (n, features) pretrained features at (5, n) points: image index, T, Z, Y and X."""
    rows = np.empty((points.shape[1], sum(LAYER_WIDTHS)), np.float32)
    for embedding, columns, places in embeddings_at(viewing, sources, points, progress):
        rows[columns] = embedding.rows(places)
    return rows


def _blank(viewing: Viewing, rows: np.ndarray, classes: int) -> Probe:
    """Make an untrained linear classifier that scales each network layer's features alike."""
    layers = np.split(rows.var(axis=0), np.cumsum(LAYER_WIDTHS)[:-1])
    variances = [len(layers) * layer.sum() + _LEAST_VARIANCE for layer in layers]
    spreads = np.sqrt(variances, dtype=np.float32).repeat(LAYER_WIDTHS)
    weights = np.zeros((rows.shape[1], classes), np.float32)
    bias = np.full(classes, 1 / classes, np.float32)
    return Probe(viewing, rows.mean(axis=0), spreads, weights, bias)


def _scores(probe: Probe, rows: np.ndarray) -> np.ndarray:
    """Apply a linear classifier to (pixels, features) values; return (classes, pixels) scores."""
    weights, bias = probe.on_embedding
    return (rows @ weights + bias).T


def _taught(
    probe: Probe, rows: np.ndarray, targets: np.ndarray, row_weights: np.ndarray | None = None
) -> Probe:
    """Fit a ridge regression to a linear classifier's errors, and return it with that fit added.

    `rows` holds (pixels, features) pretrained features, and `targets` the wanted (pixels, classes)
    scores. By default each class's pixels weigh 1 together.
    """
    if row_weights is None:
        row_weights = targets @ (1 / targets.sum(axis=0).clip(1))
    roots = np.sqrt(row_weights, dtype=np.float32)[:, None]
    table = np.pad((rows - probe.centres) / probe.spreads, ((0, 0), (0, 1)), constant_values=1)
    table = table * roots
    errors = (targets - _scores(probe, rows).T).astype(np.float32) * roots
    is_wide = len(table) < table.shape[1]  # then the dual form is the smaller system
    gram = table @ table.T if is_wide else table.T @ table
    gram[np.diag_indices_from(gram)] += _PENALTY
    if is_wide:
        change = table.T @ np.linalg.solve(gram, errors)
    else:
        change = np.linalg.solve(gram, table.T @ errors)
    return replace(probe, weights=probe.weights + change[:-1], bias=probe.bias + change[-1])


def _trial(blank: Probe, rows: np.ndarray, labels: np.ndarray, folds: np.ndarray) -> _Trial:
    """Cross-validate a linear classifier on the painted pixels' pretrained features, `rows`.

    Its skill is the held-out share of the votes for the right class, averaged over the classes.
    """
    targets = np.eye(len(blank.bias))[labels]
    right = np.zeros(len(labels))
    probes = {}
    for fold in np.unique(folds[folds != NEVER]).tolist():
        held = folds == fold
        probes[fold] = _taught(blank, rows[~held], targets[~held])
        right[held] = (as_votes(_scores(probes[fold], rows[held])).T * targets[held]).sum(axis=1)
    shares = [right[labels == label].mean() for label in np.unique(labels[folds != NEVER])]
    return _Trial(blank, rows, probes, float(np.mean(shares)) if shares else 0.0)


def _self_trained(
    blank: Probe, rows: np.ndarray, labels: np.ndarray, unpainted: np.ndarray, expected: np.ndarray
) -> Probe:
    """Train a linear classifier on painted pixels, then also on unpainted ones with guesses.

    `rows` and `unpainted` hold their pretrained features. The guessed classes combine the
    classifier's own outputs with those of the model of filters, `expected`.
    """
    classes = len(blank.bias)
    targets = np.eye(classes)[labels]
    all_rows = np.vstack([rows, unpainted])
    probe = _taught(blank, rows, targets)
    for _ in range(_ROUNDS):
        of_probe = margins(as_votes(_scores(probe, unpainted)))
        guesses = softmax(expected + _PROBE_TRUST * of_probe).T
        weights = guesses @ (guesses.sum(axis=0) + _FEW_POINTS) ** -_RARITY
        weights *= _UNPAINTED_WEIGHT * classes / weights.sum()
        weights = np.append(1 / np.bincount(labels)[labels], weights)
        probe = _taught(blank, all_rows, np.vstack([targets, guesses]), weights)
    return probe


def _margins_at(
    probes: Sequence[Probe],
    sources: Sequence[FeatureInput],
    points: np.ndarray,
    which: np.ndarray,
    progress: Progress,
) -> np.ndarray:
    """Compute each class's lead over the next by pretrained features, as (classes, points).

    `points` is (5, n): image index, T, Z, Y and X. `which` holds the index of the linear classifier
    to use at each.
    """
    weights, biases = zip(*(probe.on_embedding for probe in probes), strict=True)
    side_by_side = np.hstack(weights)
    scores = np.array(biases)[which]
    for embedding, columns, places in embeddings_at(probes[0].viewing, sources, points, progress):
        every = embedding.projected_rows(side_by_side, places)
        every = every.reshape(len(columns), len(probes), -1)
        scores[columns] += every[np.arange(len(columns)), which[columns]]
    return margins(as_votes(scores.T))


def _with_voter(maps: np.ndarray, of_probe: np.ndarray) -> np.ndarray:
    """Append one classifier's (classes, pixels) outputs to the others', alike for each sigma."""
    return np.concatenate([maps, np.broadcast_to(of_probe, (1, *maps.shape[1:]))])


def _joined(
    evidence: Evidence,
    probe: Probe,
    fold_probes: dict[int, Probe],
    sources: Sequence[FeatureInput],
    progress: Progress,
) -> Evidence:
    """Add the outputs of the classifier on pretrained features to the others' in `evidence`.

    A held-out point is scored by the classifier that was trained without its fold.
    """
    paint = located(evidence.samples)
    points = [paint, paint, evidence.around_points, evidence.held_points[:5]]
    folds = [
        np.full(paint.shape[1], NEVER),
        evidence.folds,
        np.full(evidence.around.shape[-1], NEVER),
        evidence.held_points[5],
    ]
    all_folds = np.hstack(folds)
    which = np.zeros(len(all_folds), int)
    for number, fold in enumerate(fold_probes, 1):
        which[all_folds == fold] = number
    probes = [probe, *fold_probes.values()]
    at_all_points = _margins_at(probes, sources, np.hstack(points), which, progress)
    ends = np.cumsum([len(part) for part in folds])[:-1]
    painted, held_out, around, held_around = np.split(at_all_points, ends, axis=1)
    return evidence._replace(
        painted=_with_voter(evidence.painted, painted),
        held_out=_with_voter(evidence.held_out, held_out),
        around=_with_voter(evidence.around, around),
        held_around=_with_voter(evidence.held_around, held_around),
    )
