"""The rule that gives a blend's weights: a small network, the same for every class.

Held-out strokes cannot choose the weights, as they seldom touch a border. So the rule was learnt
once, from simulated work whose truth is known. Where there is a probe on pretrained features, a
second network corrects the first one's weights, and gives the probe's.
"""

from typing import NamedTuple

import numpy as np

from pixelsieve.model.blend import Blend
from pixelsieve.recipes import Recipe
from pixelsieve.training import learnt
from pixelsieve.training.agreement import agreeing
from pixelsieve.training.dense_masks import tuned
from pixelsieve.training.descriptors import SIGMAS, Descriptors
from pixelsieve.training.evidence import Evidence

TERMS = np.array([[1, 0, 1, 1, 1, 1], [1, 1, 1, 1, 0, 0]], bool)
"""Which `SIGMAS` the wide and the narrow stage have.

The wide one's grid is too coarse for 1. Wide blurs of the narrow one would add halo, not accuracy.
"""

TERMS_WITH_PROBE = np.vstack([TERMS, np.equal(SIGMAS, 0)])
"""A probe's votes are smooth already, and a blur would need the windows all around."""

_LEAST_TRUST = 0.01


class Rule(NamedTuple):
    """One hidden layer, from standardised descriptors to a weight for each term and a bias."""

    centres: np.ndarray
    spreads: np.ndarray
    hidden_weights: np.ndarray
    hidden_bias: np.ndarray
    output_weights: np.ndarray
    output_bias: np.ndarray

    def inputs(self, descriptors: np.ndarray) -> np.ndarray:
        """Standardise (classes, descriptors), within the range that was learnt."""
        return ((descriptors - self.centres) / self.spreads).clip(-3, 3)

    def outputs(self, descriptors: np.ndarray) -> np.ndarray:
        """For each class, the weights of the `TERMS`, that of any probe, and then the bias."""
        hidden = np.tanh(self.inputs(descriptors) @ self.hidden_weights + self.hidden_bias)
        return hidden @ self.output_weights + self.output_bias


def descriptor_table(descriptors: Descriptors) -> np.ndarray:
    """A rule's (classes, descriptors) input."""
    return np.column_stack(list(descriptors.values()))


def rule_outputs(descriptors: Descriptors, of_probe: Descriptors | None = None) -> np.ndarray:
    """`Rule.outputs` for a fit, without or with a probe."""
    outputs = Rule(**learnt.arrays("rule")).outputs(descriptor_table(descriptors))
    if of_probe is None:
        return outputs
    corrector = Rule(**learnt.arrays("pretrained_rule"))
    return np.insert(outputs, -1, 1, axis=1) + corrector.outputs(
        descriptor_table(descriptors | of_probe)
    )


def choose_blend(evidence: Evidence, outputs: np.ndarray, recipe: Recipe) -> Blend:
    """The blend of `rule_outputs`, within what the recipe allows, made to agree with the paint."""
    voters, _, classes, _ = evidence.painted.shape
    outputs = outputs.round(3)
    if not recipe.weigh_classes:
        outputs[:] = np.append(outputs[:, :-1].mean(axis=0), 0)
    has_probe = outputs.shape[1] > TERMS.sum() + 1
    terms = TERMS_WITH_PROBE if has_probe else TERMS
    weights = np.zeros((*terms.shape, classes), np.float32)
    weights[terms], bias = outputs[:, :-1].T, outputs[:, -1].astype(np.float32)
    if has_probe:
        weights[-1, 0] = weights[-1, 0].clip(_LEAST_TRUST)
    if voters < len(terms):  # a lone stage counts as both
        weights = np.concatenate([weights[:2].sum(axis=0, keepdims=True), weights[2:]])
    if recipe.smoothing is None:
        finish = tuned if evidence.samples.is_dense else agreeing
        return finish(Blend(SIGMAS, weights, bias), evidence, recipe.weigh_classes)
    # After one wide blur, a bias would move every border. On the votes it sways only doubtful ones.
    trust = weights.sum(axis=1).mean(axis=1).clip(0.05)
    weights = np.tile((trust / trust.sum())[:, None, None], classes)
    return Blend((recipe.smoothing,), weights, 0 * bias, np.exp((bias - bias.max()) / 2).clip(0.05))
