"""Chooses a blend: a learnt rule gives its weights, which are then fitted to the labels.

The rule is a small neural network, the same for every class. Held-out strokes cannot choose the
weights, as they seldom touch a border. So the rule was learnt once, from simulated work whose truth
is known.
"""

from dataclasses import replace

import numpy as np

from pixelsieve import learnt
from pixelsieve.learnt.network import Network
from pixelsieve.model.blend import Blend
from pixelsieve.model.estimate import confusion
from pixelsieve.recipes import Recipe
from pixelsieve.training.descriptors import RAW, SIGMAS, TWO, Descriptors
from pixelsieve.training.evidence import Evidence

TERMS = np.array([[1, 0, 1, 1, 1, 1], [1, 1, 1, 1, 0, 0]], bool)
"""Which `SIGMAS` the wide and the narrow stage have.

The wide one's grid is too coarse for 1. Wide blurs of the narrow one would add halo, not accuracy.
"""

_LEAST_TRUST = 0.6
"""The least sum of a class's weights. On a task unlike all that it learnt, the rule may give less,
and the class would then follow its bias and not the image."""

# The weight of a probe on pretrained features, and how it grows with its lead on held-out paint.
_PROBE_WEIGHT = 2.3
_GROWTH_WITH_LEAD = 0.6
_WIDE_BESIDE_PROBE = 0.3  # the probe takes over most of the wide stage's work

_LEAST_WEIGHT = 0.05  # with a fixed smoothing: of a stage, and of a class's votes

_KEPT = 0.91  # of each class's paint
_MOST_STRAYED = 0.2  # a trembling brush explains this much shortfall from that, and no more
_MOST_GROWTH = 1.3  # of a class's area around the strokes, for the sake of paint that may stray
_FEW_POINTS = 0.002  # this share is added to those areas, so that a few points are no growth
_MOST_STEPS = 60
_SHARP_STEP = 0.1  # what one step adds to a class's weight on one stage's unblurred margins
_COST_OF_A_STEP = 1e-6  # of equally good blends, the least changed one wins

_MASK_STEPS = (0.4, 0.4, 0.2, 0.2)  # on a full mask, the size of the changes in each round
_LEAST_GAIN = 1e-3  # in mean IoU, for a change to be kept
_MOST_CLASSES = 16  # with more, each has too few rows to tune its own bias on


def descriptor_table(descriptors: Descriptors) -> np.ndarray:
    """Stack the named statistics of each class into a (classes, statistics) array."""
    return np.column_stack(list(descriptors.values()))


def rule_outputs(descriptors: Descriptors) -> np.ndarray:
    """Predict each class's weights of the classifiers and blurs, and its bias, by a network."""
    return Network(**learnt.arrays("rule")).outputs(descriptor_table(descriptors)).round(3)


def choose_blend(
    evidence: Evidence, descriptors: Descriptors, recipe: Recipe, probe_lead: float | None = None
) -> Blend:
    """Choose the weights with which the classifiers' blurred outputs are summed for each class.

    A shipped network predicts them, within the user's settings. They are then fitted to the labels.
    With a `probe_lead`, the last classifier reads pretrained features, and its margin on held-out
    strokes exceeds that of the filters by so much.
    """
    weights, bias = _rule_weights(descriptors, recipe.weigh_classes, probe_lead)
    if len(evidence.painted) < len(weights):  # a lone stage counts as both
        weights = np.concatenate([weights[:2].sum(axis=0, keepdims=True), weights[2:]])
    if recipe.smoothing is not None:
        return _with_one_sigma(weights, bias, recipe.smoothing, evidence.widest_z_sigma)
    blend = Blend(SIGMAS, weights, bias, widest_z_sigma=evidence.widest_z_sigma)
    if evidence.samples.is_dense:
        return _fitted_to_mask(blend, evidence, recipe.weigh_classes)
    return _fitted_to_strokes(blend, evidence, recipe.weigh_classes)


def _rule_weights(
    descriptors: Descriptors, weigh_classes: bool, probe_lead: float | None
) -> tuple[np.ndarray, np.ndarray]:
    """Predict (classifiers, sigmas, classes) weights of blurred outputs, and each class's bias."""
    outputs = rule_outputs(descriptors)
    if not weigh_classes:
        outputs[:] = np.append(outputs[:, :-1].mean(axis=0), 0)
    voters = 2 if probe_lead is None else 3
    weights = np.zeros((voters, len(SIGMAS), len(outputs)), np.float32)
    weights[:2][TERMS] = outputs[:, :-1].T
    weights[:2, TWO] += np.maximum(_LEAST_TRUST - weights.sum(axis=(0, 1)), 0) / 2
    if probe_lead is not None:  # its votes are smooth, and a blur would need the windows around
        weights[0] *= _WIDE_BESIDE_PROBE
        weights[2, RAW] = round(_PROBE_WEIGHT * np.exp(_GROWTH_WITH_LEAD * probe_lead), 3)
    return weights, outputs[:, -1].astype(np.float32)


def _with_one_sigma(weights: np.ndarray, bias: np.ndarray, sigma: float, z_sigma: float) -> Blend:
    """Combine the classifiers with the user's one blur `sigma`, in place of several scales.

    After one wide blur, a bias would move every border. So it weighs the votes instead, where it
    changes only doubtful pixels.
    """
    trust = weights.sum(axis=1).mean(axis=1).clip(_LEAST_WEIGHT)
    weights = np.tile((trust / trust.sum())[:, None, None], len(bias))
    vote_weights = np.exp((bias - bias.max()) / 2).clip(_LEAST_WEIGHT)
    return Blend((sigma,), weights, 0 * bias, vote_weights, widest_z_sigma=z_sigma)


def _fitted_to_strokes(blend: Blend, evidence: Evidence, may_favour: bool) -> Blend:
    """Tune the classifiers' weights in steps, until nearly all painted pixels keep their class.

    A class that loses painted pixels gets more weight on one classifier's unblurred outputs, which
    remember the strokes. Once most paint is kept, the steps end before a class swells: a brush
    strays over the borders of a thin class, and to follow it there would widen that class all over
    the image. Without `may_favour`, all classes change alike.
    """
    labels = evidence.samples.labels
    totals = np.bincount(labels)

    def shortfall(trial: Blend) -> np.ndarray:
        hits = np.bincount(labels, trial.combined(evidence.painted).argmax(axis=0) == labels)
        return np.maximum(_KEPT - hits / totals, 0)

    def areas(trial: Blend) -> np.ndarray:
        found = trial.combined(evidence.around).argmax(axis=0)
        return np.bincount(found, minlength=len(totals)) / len(found) + _FEW_POINTS

    largest_areas = _MOST_GROWTH * areas(blend)
    best = blend
    least_loss = np.inf
    short = shortfall(blend)
    for step in range(_MOST_STEPS):
        loss = short @ short + _COST_OF_A_STEP * step
        if loss < least_loss:
            best = blend
            least_loss = loss
        if not short.any():
            break
        is_raised = short > 0 if may_favour else np.ones(len(short), bool)
        is_far_short = short.max() > _MOST_STRAYED
        trials = []
        for stage in reversed(range(len(evidence.painted))):  # the narrow one wins a tie
            weights = blend.weights.copy()
            weights[stage, RAW, is_raised] += _SHARP_STEP
            trial = replace(blend, weights=weights)
            if is_far_short or (areas(trial) < largest_areas).all():
                trials.append((shortfall(trial), trial))
        if not trials:
            break
        short, blend = min(trials, key=lambda pair: pair[0] @ pair[0])
        if is_far_short:
            largest_areas = _MOST_GROWTH * areas(blend)
    return best


def _fitted_to_mask(blend: Blend, evidence: Evidence, may_favour: bool) -> Blend:
    """Tune the weights of unblurred outputs, and with `may_favour` the biases, for held-out IoU.

    Only a full mask allows that: its held-out blocks hold borders, and held-out strokes do not.
    Classes count by the root of their shares, since pixels near borders are overrepresented.
    """
    labels = evidence.samples.labels
    count = len(blend.bias)
    shares = 1 + np.bincount(blend.combined(evidence.around).argmax(axis=0), minlength=count)
    row_weights = (np.sqrt(shares) / np.bincount(labels))[labels]

    def mean_iou(candidate: Blend) -> float:
        predicted = candidate.combined(evidence.held_out).argmax(axis=0)
        table = confusion(labels, predicted, count, row_weights)
        hits = table.diagonal()
        return float(np.mean(hits / (table.sum(axis=0) + table.sum(axis=1) - hits)))

    moves = []
    for stage in range(len(blend.weights)):
        sharper = np.zeros_like(blend.weights)
        sharper[stage, RAW] = 1
        moves.append((sharper, 0 * blend.bias))
    if may_favour and count <= _MOST_CLASSES:
        biases = np.eye(count, dtype=np.float32)
        moves += [(0 * blend.weights, bias) for bias in (*biases, *-biases)]
    best = mean_iou(blend)
    for step in _MASK_STEPS:
        for weights, bias in moves:
            trial = replace(
                blend, weights=blend.weights + step * weights, bias=blend.bias + step * bias
            )
            score = mean_iou(trial)
            if score > best + _LEAST_GAIN:
                blend = trial
                best = score
    return blend
