"""Training: tries a threshold first, and trains forests for what that cannot tell apart."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from pixelsieve.dataset.augmentation import with_exposure_noise
from pixelsieve.dataset.samples import feature_values
from pixelsieve.dataset.table import Table
from pixelsieve.dataset.training_set import TrainingSet
from pixelsieve.errors import InputError
from pixelsieve.exposure.painted import learn_reference
from pixelsieve.features.base import Channel, Feature
from pixelsieve.features.quantisation import Quantiser
from pixelsieve.learners.methods import learn
from pixelsieve.model.blend import Blend, for_classes
from pixelsieve.model.estimate import Estimate
from pixelsieve.model.explanation import Explanation
from pixelsieve.model.familiarity import usual_confidence
from pixelsieve.model.model import Model
from pixelsieve.model.stage import Encoding, Stage
from pixelsieve.pretrained.weights import download
from pixelsieve.progress import Progress, portion, shared_out, silent
from pixelsieve.recipes import THRESHOLD, Recipe
from pixelsieve.selection.folds import Folds, estimate_folds
from pixelsieve.threshold.search import (
    FittedThreshold,
    brightness_channels,
    find_threshold,
    threshold_alone,
    with_new_paint,
)
from pixelsieve.threshold.shading_search import clearest_colour
from pixelsieve.threshold.windows import TrainingImages
from pixelsieve.training.accuracy import calibrated, estimate_accuracy
from pixelsieve.training.depth import widest_z_sigma
from pixelsieve.training.descriptors import SIGMAS, describe
from pixelsieve.training.disputes import disputed_strokes, rival_classes
from pixelsieve.training.evidence import Evidence, gather_evidence, some_rows
from pixelsieve.training.importance import explain, paint_counted
from pixelsieve.training.probe import updated
from pixelsieve.training.probe_trial import Blended, try_pretrained
from pixelsieve.training.rule import choose_blend
from pixelsieve.training.stages import narrow_forest, train_stages
from pixelsieve.training.threshold_report import threshold_estimate, with_threshold

_FOLDS = 4  # of the cross-validation behind the estimate


class TrainingResult(NamedTuple):
    """A trained model, with its estimated accuracy and its explanation.

    `evidence` holds the classifiers' outputs around the strokes. It is None for a threshold alone.
    """

    model: Model
    estimate: Estimate
    explanation: Explanation
    evidence: Evidence | None


def train(
    data: TrainingSet, candidates: tuple[Feature, ...], recipe: Recipe, progress: Progress
) -> TrainingResult:
    """Learn the simplest model that does the job: a threshold, forests, or both."""
    z_sigma = 0.0 if recipe.is_as_published else widest_z_sigma(data, candidates)
    images = TrainingImages(data)
    fitted = None
    if recipe.tries_threshold or recipe.learner == THRESHOLD:
        progress(0, "Trying a threshold")
        fitted = _threshold_for(recipe, images, brightness_channels(candidates), z_sigma > 0)
    if fitted is None:
        return _train_forests(data, candidates, z_sigma, recipe, progress)
    samples = data.samples.subset(some_rows(data.samples, len(data.classes), by_plane=False))
    if fitted.threshold.decides_all:
        folds = estimate_folds(samples, recipe.folds, _FOLDS)
        result = TrainingResult(
            Model(data.calibration, (), Blend.empty(len(data.classes)), data.classes),
            threshold_estimate(fitted, images, samples, folds),
            paint_counted(data.samples, len(candidates)),
            evidence=None,
        )
    else:
        result = _train_forests(data, candidates, z_sigma, recipe, progress)
    model = replace(result.model, threshold=fitted.threshold)
    explanation = with_threshold(result.explanation, model, fitted, images, samples)
    progress(1, "Estimating the accuracy")
    return result._replace(model=model, explanation=explanation)


def with_reference(result: TrainingResult, data: TrainingSet) -> Model:
    """Return the trained model with image statistics of the painted planes added.

    Later images are compared with those statistics, to undo another exposure and to mark images for
    review. They cover only the channels that the model reads, so they are measured after training.
    """
    model = result.model
    channels = model.encoding_channels
    known = data.calibration
    relight = None
    if model.threshold and model.threshold.shading:
        relight = partial(clearest_colour, model.threshold, known, channels)
    reference = learn_reference(data.sources, data.samples, channels, known.pixel, relight)
    if reference is None:
        return model
    if result.evidence is not None:
        reference = replace(reference, confidence=usual_confidence(model, result.evidence.around))
    return replace(model, calibration=replace(model.calibration, reference=reference))


def _threshold_for(
    recipe: Recipe, images: TrainingImages, channels: tuple[Channel, ...], is_deep: bool
) -> FittedThreshold | None:
    """Find a threshold if one separates classes well or the user asks for one; else None."""
    if recipe.learner != THRESHOLD:
        return find_threshold(images, channels, is_deep, recipe.weigh_classes) if channels else None
    if not channels:
        raise InputError(
            "A threshold goes by brightness, but no Intensity or Gaussian is among the filters. "
            "Offer one, or choose another method."
        )
    return threshold_alone(images, channels, is_deep, recipe.weigh_classes, recipe.smoothing)


def _train_forests(
    data: TrainingSet,
    candidates: tuple[Feature, ...],
    z_sigma: float,
    recipe: Recipe,
    progress: Progress,
) -> TrainingResult:
    """Select features and train the classifiers. Cross-validate both to estimate the accuracy."""
    overall = progress
    if recipe.pretrained:
        download(overall)
        progress = portion(overall, 0, 0.3)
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
        data,
        folds.numbers,
        final.stages,
        fold_stages,
        sigmas,
        z_sigma,
        by_plane=recipe.pretrained,
        progress=portion(progress, 0.8, 1),
    )
    descriptors = describe(evidence)
    blend = choose_blend(evidence, descriptors, recipe)
    result = Blended(Model(data.calibration, final.stages, blend, data.classes), evidence)
    trial = None
    if recipe.pretrained:
        result, trial = try_pretrained(result, descriptors, data, recipe, portion(overall, 0.3, 1))

    model = result.model
    estimate = calibrated(_held_out_estimate(result, folds), result.evidence, descriptors, model)
    rivals = rival_classes(evidence, model.blend.combined(result.evidence.painted))
    disputed = disputed_strokes(evidence.samples, rivals, data.classes)
    explanation = explain(model, final, table, library, recipe.seed)
    explanation = replace(explanation, disputed=disputed, pretrained=trial)
    return TrainingResult(model, estimate, explanation, result.evidence)


def _held_out_estimate(result: Blended, folds: Folds) -> Estimate:
    """Score the model on the painted pixels that the cross-validation held out."""
    model, evidence = result
    scores = model.blend.combined(evidence.held_out)
    around = model.blend.combined(evidence.held_around)
    folds = folds._replace(numbers=evidence.folds)
    return estimate_accuracy(scores, around, evidence.samples.labels, folds, model.classes)


def retrain(data: TrainingSet, model: Model, recipe: Recipe) -> Model:
    """Train a model's classifiers again on new strokes, without selecting features again.

    Each class keeps its classifier weights and smoothing. Where each class has a subset of the
    features, it keeps that subset, and a new class gets all features. A threshold alone is learnt
    again. A threshold beside forests is kept, unless the classes have changed.
    """
    threshold = model.threshold
    if threshold is not None and not model.stages:
        images = TrainingImages(data)
        fitted = threshold_alone(
            images, threshold.channels, threshold.is_deep, recipe.weigh_classes, threshold.sigma
        )
        blend = Blend.empty(len(data.classes))
        return Model(model.calibration, (), blend, data.classes, threshold=fitted.threshold)
    before = model.classes.tolist()
    now = data.classes.tolist()
    stages = _retrained_stages(data, model, recipe)
    probe = updated(model.probe, before, data) if model.probe else None
    if threshold is not None:
        threshold = with_new_paint(threshold, TrainingImages(data)) if before == now else None
    blend = model.blend.for_classes(before, now)
    return Model(model.calibration, stages, blend, data.classes, probe, threshold)


def _retrained_stages(data: TrainingSet, model: Model, recipe: Recipe) -> tuple[Stage, ...]:
    """Train each of a model's classifiers again on new strokes, with the same features."""
    features = model.encoding.features
    values = feature_values(data.sources, data.samples, features, silent, data.caches)
    table = _table(values, model.encoding, data, recipe)
    wide, *narrow = (np.array(model.columns(stage)) for stage in model.stages)
    old_support = getattr(model.stages[0].classifier, "support", ())
    support = None
    if len(old_support):
        before = model.classes.tolist()
        support = for_classes(np.transpose(old_support), before, data.classes.tolist(), True).T
    classifiers = [
        learn(table.columns(wide), recipe.learner, support, recipe.seed).classifier,
        *(narrow_forest(table.columns(columns), recipe.seed) for columns in narrow),
    ]
    return tuple(
        replace(stage, classifier=classifier)
        for stage, classifier in zip(model.stages, classifiers, strict=True)
    )


def _table(values: np.ndarray, encoding: Encoding, data: TrainingSet, recipe: Recipe) -> Table:
    """Quantise (features, pixels) values into the training table, after random gain and offset."""
    if not recipe.is_as_published:
        values = with_exposure_noise(values, encoding.features, data, recipe.seed)
    return Table(encoding.quantiser.table(values), data.samples, encoding.features)


def _fold_stages(
    table: Table, folds: Folds, library: Encoding, recipe: Recipe, progress: Progress
) -> dict[int, tuple[Stage, ...]]:
    """Select features and train once without each fold. Return the classifiers by fold number."""

    def as_estimating(fraction: float, step: str) -> None:
        progress(fraction, "Estimating the accuracy")

    trial = replace(recipe, is_trial=True)
    stages = {}
    for (rest, held), report in shared_out(as_estimating, folds.pairs()):
        trained = train_stages(table.rows(rest), library, trial, report)
        stages[int(folds.numbers[held[0]])] = trained.stages
    return stages
