"""Training: features, then selection, then the learner, once for each fold and once for good."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pixelsieve.dataset.augmentation import drifted
from pixelsieve.dataset.samples import feature_values
from pixelsieve.dataset.table import Table
from pixelsieve.dataset.training_set import TrainingSet
from pixelsieve.features.base import Feature
from pixelsieve.features.quantisation import Quantiser
from pixelsieve.learners.methods import Learnt, learn
from pixelsieve.model.estimate import Estimate
from pixelsieve.model.explanation import Explanation
from pixelsieve.model.model import Encoding, Model
from pixelsieve.model.smoothing import WIDTHS
from pixelsieve.progress import Progress, portion, shared_out, silent
from pixelsieve.recipes import SELECTIONS, Recipe
from pixelsieve.selection.folds import NEVER, Folds, estimate_folds
from pixelsieve.selection.methods import Choice
from pixelsieve.training import cross_validation as validation
from pixelsieve.training import importance
from pixelsieve.training.accuracy import assess
from pixelsieve.training.cross_validation import Fitted

_FOLDS = 4


class Trained(NamedTuple):
    """A model, and what is known about it."""

    model: Model
    estimate: Estimate
    explanation: Explanation


class _Run(NamedTuple):
    choice: Choice
    learnt: Learnt
    fitted: Fitted


def train(
    data: TrainingSet, candidates: tuple[Feature, ...], recipe: Recipe, progress: Progress
) -> Trained:
    """Select, learn, and estimate the result by doing both again without each fold."""
    values = feature_values(data.scenes, data.samples, candidates, portion(progress, 0, 0.3))
    library = Encoding(candidates, Quantiser.fit(values), data.calibration.channels)
    table = _table(values, library, data, recipe)
    final = _run(table, library, recipe, portion(progress, 0.3, 0.5))
    shares = validation.class_shares(final.fitted, data)
    weights = validation.class_weights(shares if recipe.weigh_classes else np.ones_like(shares))
    folds = estimate_folds(data.samples, recipe.folds, _FOLDS)
    widths = WIDTHS if recipe.smoothing is None else (recipe.smoothing,)
    judges = _judges(table, folds, library, recipe, portion(progress, 0.5, 0.85))
    scores = validation.held_out(
        data, folds, judges | {NEVER: final.fitted}, weights, widths, portion(progress, 0.85, 1)
    )
    width = widths[validation.best_width(scores.rows, table.labels, shares)]
    model = Model(data.calibration, *final.fitted, data.classes, width, weights)
    account = _explain(final, table, library, model, recipe.seed)
    return Trained(model, assess(scores, data, folds, shares), account)


def retrain(data: TrainingSet, trained: Trained, recipe: Recipe) -> Model:
    """Learn again on new strokes, keeping the features, the smoothing and the class weights."""
    encoding = trained.model.encoding
    values = feature_values(data.scenes, data.samples, encoding.features, silent)
    support = np.array(trained.explanation.support) if recipe.selection == "prism" else None
    learnt = learn(_table(values, encoding, data, recipe), recipe.learner, support, recipe.seed)
    return replace(trained.model, classifier=learnt.classifier)


def _table(values: np.ndarray, encoding: Encoding, data: TrainingSet, recipe: Recipe) -> Table:
    if not recipe.is_as_published:
        values = drifted(values, encoding.features, data, recipe.seed)
    return Table(encoding.quantiser.table(values), data.samples, encoding.features)


def _judges(
    table: Table, folds: Folds, library: Encoding, recipe: Recipe, progress: Progress
) -> dict[int, Fitted]:
    """For each fold, the features and the classifier that the other folds give."""
    judges, trial = {}, replace(recipe, is_trial=True)
    for (rest, held), report in shared_out(_named(progress), folds.pairs()):
        run = _run(table.rows(rest), library, trial, report)
        judges[int(folds.numbers[held[0]])] = run.fitted
    return judges


def _named(progress: Progress) -> Progress:
    return lambda fraction, step: progress(fraction, "Estimating the accuracy")


def _run(table: Table, library: Encoding, recipe: Recipe, progress: Progress) -> _Run:
    choice = SELECTIONS[recipe.selection].load()(table, recipe, portion(progress, 0, 0.8))
    if not len(choice.columns):  # nothing tells the classes apart
        choice = Choice(np.argsort(table.costs)[:1])
    progress(0.8, "Training the classifier")
    learnt = learn(table.columns(choice.columns), recipe.learner, choice.support, recipe.seed)
    return _Run(choice, learnt, Fitted(library.subset(choice.columns), learnt.classifier))


def _explain(run: _Run, table: Table, library: Encoding, model: Model, seed: int) -> Explanation:
    choice, samples = run.choice, table.samples
    relevance = importance.relevance(model.classifier, table.columns(choice.columns), seed)
    support = importance.relied_on(relevance) if choice.support is None else choice.support
    sources = ((run.learnt.rules, model.encoding), (choice.rules, library))
    rules = [
        importance.printed_rules(estimator, encoding, model.calibration, model.classes.tolist())
        for estimator, encoding in sources
        if estimator is not None
    ]
    own = [samples.strokes[samples.labels == label] for label in range(table.n_classes)]
    return Explanation(
        n_candidates=len(library.features),
        n_images=len(np.unique(samples.scenes)),
        rows=tuple(map(len, own)),
        strokes=tuple(len(np.unique(strokes)) for strokes in own),
        relevance=tuple(map(tuple, relevance.astype(float).round(4).tolist())),
        support=tuple(map(tuple, support.tolist())),
        errors=tuple(tuple(curve.tolist()) for curve in choice.errors),
        error_name=choice.error_name,
        rules="\n\n".join(rules),
    )
