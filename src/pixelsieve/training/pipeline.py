"""Training: computes the candidates, trains the final stages and those of each fold, and blends."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pixelsieve.dataset.augmentation import with_exposure_noise
from pixelsieve.dataset.samples import feature_values
from pixelsieve.dataset.slips import NO_RIVAL, find_slips
from pixelsieve.dataset.table import Table
from pixelsieve.dataset.training_set import TrainingSet
from pixelsieve.features.base import Feature
from pixelsieve.features.quantisation import Quantiser
from pixelsieve.learners.base import PixelClassifier
from pixelsieve.learners.methods import learn
from pixelsieve.model.blend import Blend
from pixelsieve.model.estimate import Estimate
from pixelsieve.model.explanation import Explanation
from pixelsieve.model.model import Model
from pixelsieve.model.stage import Encoding, Stage
from pixelsieve.progress import Progress, portion, shared_out, silent
from pixelsieve.recipes import Recipe
from pixelsieve.selection.folds import Folds, estimate_folds
from pixelsieve.training.accuracy import estimate_accuracy
from pixelsieve.training.agreement import disputed_strokes, unfollowed
from pixelsieve.training.calibrated_estimate import calibrated
from pixelsieve.training.descriptors import SIGMAS
from pixelsieve.training.evidence import Evidence, gather_evidence
from pixelsieve.training.importance import explain
from pixelsieve.training.rule import choose_blend
from pixelsieve.training.stages import narrow_forest, train_stages

_FOLDS = 4


class TrainingResult(NamedTuple):
    """A model, what is known about it, and the evidence from which its blend was chosen."""

    model: Model
    estimate: Estimate
    explanation: Explanation
    evidence: Evidence


def train(
    data: TrainingSet, candidates: tuple[Feature, ...], recipe: Recipe, progress: Progress
) -> TrainingResult:
    """Select and learn, and estimate the result by doing both again without each fold."""
    painted = data.samples
    data, slips = _without_slips(data, recipe)
    values = feature_values(
        data.sources, data.samples, candidates, portion(progress, 0, 0.3), data.caches
    )
    library = Encoding(candidates, Quantiser.fit(values), data.calibration.channels)
    table = _table(values, library, data, recipe)
    final = train_stages(table, library, recipe, portion(progress, 0.3, 0.5))
    folds = estimate_folds(data.samples, recipe.folds, _FOLDS)
    fold_stages = _fold_stages(table, folds, library, recipe, portion(progress, 0.5, 0.8))
    sigmas = SIGMAS if recipe.smoothing is None else (*SIGMAS, recipe.smoothing)
    evidence = gather_evidence(
        data, folds.numbers, final.stages, fold_stages, sigmas, portion(progress, 0.8, 1)
    )
    blend = choose_blend(evidence, recipe)
    model = Model(data.calibration, final.stages, blend, data.classes)
    used = np.s_[:, -len(blend.sigmas) :]
    held, around = (
        blend.combined(maps[used]) for maps in (evidence.held_out, evidence.held_around)
    )
    estimate = estimate_accuracy(
        held, around, evidence.samples.labels, folds._replace(numbers=evidence.folds), data.classes
    )
    estimate = calibrated(estimate, evidence, blend)
    rivals = unfollowed(evidence, blend.combined(evidence.painted[used]))
    disputed = disputed_strokes([(painted, slips), (evidence.samples, rivals)], data.classes)
    explanation = replace(explain(model, final, table, library, recipe.seed), disputed=disputed)
    return TrainingResult(model, estimate, explanation, evidence)


def retrain(data: TrainingSet, model: Model, support: np.ndarray | None, recipe: Recipe) -> Model:
    """Learn new strokes on a model's features, keeping the blend of each class that it has.

    `support` is (classes, features), where each class has a subset of its own. A new class gets
    all features, the others' mean weights and no bias.
    """
    data, _ = _without_slips(data, recipe)
    values = feature_values(
        data.sources, data.samples, model.encoding.features, silent, data.caches
    )
    table = _table(values, model.encoding, data, recipe)
    is_known = np.isin(data.classes, model.classes)
    places = np.where(is_known, np.searchsorted(model.classes, data.classes), 0)
    stages = []
    for number, stage in enumerate(model.stages):
        columns = np.array(model.columns(stage))
        if number:
            classifier: PixelClassifier = narrow_forest(table.columns(columns), recipe.seed)
        else:
            own = None if support is None else support[np.ix_(places, columns)] | ~is_known[:, None]
            classifier = learn(table.columns(columns), recipe.learner, own, recipe.seed).classifier
        stages.append(replace(stage, classifier=classifier))
    blend = model.blend
    if not np.array_equal(data.classes, model.classes):
        weights = np.where(
            is_known, blend.weights[..., places], blend.weights.mean(axis=2, keepdims=True)
        )
        votes = (
            None
            if blend.vote_weights is None
            else np.where(is_known, blend.vote_weights[places], 1)
        )
        blend = Blend(blend.sigmas, weights, np.where(is_known, blend.bias[places], 0), votes)
    return Model(model.calibration, tuple(stages), blend, data.classes)


def _without_slips(data: TrainingSet, recipe: Recipe) -> tuple[TrainingSet, np.ndarray]:
    """The rows to learn from, and for each of all rows its rival class or `NO_RIVAL`."""
    if recipe.is_as_published:
        return data, np.full(len(data.samples.labels), NO_RIVAL)
    rivals, has_slipped = find_slips(data)
    kept = data.samples.subset(~has_slipped) if has_slipped.any() else data.samples
    return replace(data, samples=kept), rivals


def _table(values: np.ndarray, encoding: Encoding, data: TrainingSet, recipe: Recipe) -> Table:
    if not recipe.is_as_published:
        values = with_exposure_noise(values, encoding.features, data, recipe.seed)
    return Table(encoding.quantiser.table(values), data.samples, encoding.features)


def _fold_stages(
    table: Table, folds: Folds, library: Encoding, recipe: Recipe, progress: Progress
) -> dict[int, tuple[Stage, ...]]:
    """For each fold, the stages that the other folds give."""
    stages, trial = {}, replace(recipe, is_trial=True)
    for (rest, held), report in shared_out(_named(progress), folds.pairs()):
        trained = train_stages(table.rows(rest), library, trial, report)
        stages[int(folds.numbers[held[0]])] = trained.stages
    return stages


def _named(progress: Progress) -> Progress:
    return lambda fraction, step: progress(fraction, "Estimating the accuracy")
