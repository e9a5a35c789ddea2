"""Training the probe on pretrained features.

A few strokes cover a few dozen of DINOv2's patches, too few for a thousand weights. So the probe
also learns from unpainted points around them, with the classes that it and the filters expect.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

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

_ROWS, _CLASS_ROWS, _UNPAINTED = 600, (16, 120), 2500
_PENALTY = 0.05  # where each class's paint weighs 1
_ROUNDS, _UNPAINTED_WEIGHT, _OWN_SAY = 2, 3.0, 3.5
_FEW_POINTS = 30
_COARSER, _FINER = (2.0, 4.0, 8.0), 0.5
_CLEAR_GAIN = 0.05  # in held-out skill, for another scale to be chosen
_LEAST_SIDE = 160  # of a plane, in the networks' pixels


class _Trial(NamedTuple):
    """The paint's rows at one scale, and the probes that they give without each fold."""

    probe: Probe
    rows: np.ndarray
    fold_probes: dict[int, Probe]
    skill: float


def train_probe(
    data: TrainingSet, evidence: Evidence, filters: Blend, progress: Progress
) -> tuple[Probe, Evidence]:
    """The probe at the best scale, and the evidence with it as one more voter."""
    picks = _balanced(evidence.samples.labels)
    samples, folds = evidence.samples.subset(picks), evidence.folds[picks]
    mix, classes = _mix(data), len(data.classes)

    def trial(scale: float, report: Progress) -> _Trial:
        viewing = Viewing.of(scale, mix, data.calibration)
        rows = _rows(viewing, data.sources, located(samples), report)
        return _trial(_blank(viewing, rows, classes), rows, samples.labels, folds)

    side = min(np.multiply(data.sources[0].image.volume, data.sources[0].pixel)[1:])
    best = first = trial(1.0, portion(progress, 0, 0.4))
    for scale in (own for own in _COARSER if side / own >= _LEAST_SIDE):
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
    """A probe for the class ids `before`, corrected by what it gets wrong of the present paint."""
    samples = data.samples.subset(some_rows(data.samples, len(data.classes), by_plane=True))
    samples, now = samples.subset(_balanced(samples.labels)), data.classes.tolist()
    weights, bias = (for_classes(own, before, now, 0) for own in (probe.weights, probe.bias))
    rows = _rows(probe.viewing, data.sources, located(samples), silent)
    probe = replace(probe, weights=weights, bias=bias)
    with _libraries().limit(limits=1, user_api="blas"):  # or its threads spin through the preview
        return _taught(probe, rows, np.eye(len(now))[samples.labels])


_libraries = cache(ThreadpoolController)


def _balanced(labels: np.ndarray) -> np.ndarray:
    """A few rows of each class."""
    order, classes = np.argsort(scrambled(np.arange(len(labels)))), np.unique(labels)
    most = np.clip(_ROWS // len(classes), *_CLASS_ROWS)
    return np.sort(np.concatenate([order[labels[order] == label][:most] for label in classes]))


def _mix(data: TrainingSet) -> np.ndarray:
    channels = data.calibration.channels
    if channels <= 3:
        return colour_mix(np.empty((channels, 0)))
    tones = tuple(Gaussian(1, channel=channel) for channel in range(channels))
    return colour_mix(feature_values(data.sources, data.samples, tones, silent, data.caches))


def _rows(
    viewing: Viewing, sources: Sequence[FeatureInput], points: np.ndarray, progress: Progress
) -> np.ndarray:
    """The (points, values) embeddings."""
    rows = np.empty((points.shape[1], sum(LAYER_WIDTHS)), np.float32)
    for embedding, columns, places in embeddings_at(viewing, sources, points, progress):
        rows[columns] = embedding.rows(places)
    return rows


def _blank(viewing: Viewing, rows: np.ndarray, classes: int) -> Probe:
    """A probe that has learnt nothing, in which each layer has an equal part of the variance."""
    layers = np.split(rows.var(axis=0), np.cumsum(LAYER_WIDTHS)[:-1])
    spreads = np.sqrt([len(layers) * own.sum() + 0.01 for own in layers], dtype=np.float32)
    weights, bias = np.zeros((rows.shape[1], classes), np.float32), np.zeros(classes, np.float32)
    return Probe(
        viewing, rows.mean(axis=0), spreads.repeat(LAYER_WIDTHS), weights, bias + 1 / classes
    )


def _scores(probe: Probe, rows: np.ndarray) -> np.ndarray:
    """As (classes, rows)."""
    weights, bias = probe.on_embedding
    return (rows @ weights + bias).T


def _taught(
    probe: Probe, rows: np.ndarray, targets: np.ndarray, row_weights: np.ndarray | None = None
) -> Probe:
    """Add the ridge regression of a probe's errors. By default each class's rows weigh 1."""
    if row_weights is None:
        row_weights = targets @ (1 / targets.sum(axis=0).clip(1))
    roots = np.sqrt(row_weights, dtype=np.float32)[:, None]
    table = np.pad((rows - probe.centres) / probe.spreads, ((0, 0), (0, 1)), constant_values=1)
    table, errors = table * roots, (targets - _scores(probe, rows).T).astype(np.float32) * roots
    is_wide = len(table) < table.shape[1]
    gram = table @ table.T if is_wide else table.T @ table
    gram[np.diag_indices_from(gram)] += _PENALTY
    change = (
        table.T @ np.linalg.solve(gram, errors)
        if is_wide
        else np.linalg.solve(gram, table.T @ errors)
    )
    return replace(probe, weights=probe.weights + change[:-1], bias=probe.bias + change[-1])


def _trial(blank: Probe, rows: np.ndarray, labels: np.ndarray, folds: np.ndarray) -> _Trial:
    """The skill is the held-out share of the votes for the right class, averaged over classes."""
    targets, right = np.eye(len(blank.bias))[labels], np.zeros(len(labels))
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
    """Learn the paint, and then `unpainted` rows too, given the filters' margins for those."""
    classes = len(blank.bias)
    targets, both = np.eye(classes)[labels], np.vstack([rows, unpainted])
    probe = _taught(blank, rows, targets)
    for _ in range(_ROUNDS):
        guesses = softmax(expected + _OWN_SAY * margins(as_votes(_scores(probe, unpainted)))).T
        weights = guesses @ (guesses.sum(axis=0) + _FEW_POINTS) ** -0.6  # rare classes count more
        weights *= _UNPAINTED_WEIGHT * classes / weights.sum()
        weights = np.append(1 / np.bincount(labels)[labels], weights)
        probe = _taught(blank, both, np.vstack([targets, guesses]), weights)
    return probe


def _margins_at(
    probes: Sequence[Probe],
    sources: Sequence[FeatureInput],
    points: np.ndarray,
    which: np.ndarray,
    progress: Progress,
) -> np.ndarray:
    """The (classes, points) margins at `located` points, each by the probe that `which` names."""
    weights, biases = zip(*(probe.on_embedding for probe in probes), strict=True)
    side_by_side, scores = np.hstack(weights), np.array(biases)[which]
    for embedding, columns, places in embeddings_at(probes[0].viewing, sources, points, progress):
        every = embedding.projected_rows(side_by_side, places)
        every = every.reshape(len(columns), len(probes), -1)
        scores[columns] += every[np.arange(len(columns)), which[columns]]
    return margins(as_votes(scores.T))


def _with_voter(maps: np.ndarray, own: np.ndarray) -> np.ndarray:
    """Add (classes, pixels) margins, which are never blurred, to those of the stages."""
    return np.concatenate([maps, np.broadcast_to(own, (1, *maps.shape[1:]))])


def _joined(
    evidence: Evidence,
    probe: Probe,
    fold_probes: dict[int, Probe],
    sources: Sequence[FeatureInput],
    progress: Progress,
) -> Evidence:
    paint = located(evidence.samples)
    parts = {
        "painted": (paint, np.full(paint.shape[1], NEVER)),
        "held_out": (paint, evidence.folds),
        "around": (evidence.around_points, np.full(evidence.around.shape[-1], NEVER)),
        "held_around": (evidence.held_points[:5], evidence.held_points[5]),
    }
    points, folds = (np.hstack(own) for own in zip(*parts.values(), strict=True))
    which = np.zeros(len(folds), int)
    for number, fold in enumerate(fold_probes, 1):
        which[folds == fold] = number
    found = _margins_at([probe, *fold_probes.values()], sources, points, which, progress)
    pieces = np.split(found, np.cumsum([len(own) for _, own in parts.values()])[:-1], axis=1)
    maps: dict[str, Any] = {
        name: _with_voter(getattr(evidence, name), own)
        for name, own in zip(parts, pieces, strict=True)
    }
    return evidence._replace(**maps)
