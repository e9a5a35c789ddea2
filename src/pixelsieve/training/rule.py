"""The rule that gives a blend's weights: a small network, the same for every class.

Held-out strokes cannot choose the weights, as they seldom touch a border. So the rule was learnt
once, from simulated work whose truth is known.
"""

from typing import NamedTuple

import numpy as np

from pixelsieve.model.blend import Blend
from pixelsieve.recipes import Recipe
from pixelsieve.training import learnt
from pixelsieve.training.agreement import agreeing
from pixelsieve.training.dense_masks import tuned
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
_PROBE_WEIGHT, _GROWTH_WITH_LEAD = 2.3, 0.6
_WIDE_BESIDE_PROBE = 0.3  # the probe takes over most of the wide stage's work


class BlendRule(NamedTuple):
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
        """For each class, the weights of the `TERMS` and then the bias."""
        hidden = np.tanh(self.inputs(descriptors) @ self.hidden_weights + self.hidden_bias)
        return hidden @ self.output_weights + self.output_bias


def descriptor_table(descriptors: Descriptors) -> np.ndarray:
    """A rule's (classes, descriptors) input."""
    return np.column_stack(list(descriptors.values()))


def rule_outputs(descriptors: Descriptors) -> np.ndarray:
    """`BlendRule.outputs` of the stored rule."""
    return BlendRule(**learnt.arrays("rule")).outputs(descriptor_table(descriptors)).round(3)


def choose_blend(
    evidence: Evidence, descriptors: Descriptors, recipe: Recipe, probe_lead: float | None = None
) -> Blend:
    """The rule's blend, within what the recipe allows, and made to agree with the paint.

    With a `probe_lead`, the last voter is a probe that is so far ahead of the filters.
    """
    outputs, (voters, _, classes, _) = rule_outputs(descriptors), evidence.painted.shape
    if not recipe.weigh_classes:
        outputs[:] = np.append(outputs[:, :-1].mean(axis=0), 0)
    weights = np.zeros((2 if probe_lead is None else 3, len(SIGMAS), classes), np.float32)
    weights[:2][TERMS], bias = outputs[:, :-1].T, outputs[:, -1].astype(np.float32)
    weights[:2, TWO] += np.maximum(_LEAST_TRUST - weights.sum(axis=(0, 1)), 0) / 2
    if probe_lead is not None:  # its votes are smooth, and a blur would need the windows around
        weights[0] *= _WIDE_BESIDE_PROBE
        weights[2, RAW] = round(_PROBE_WEIGHT * np.exp(_GROWTH_WITH_LEAD * probe_lead), 3)
    if voters < len(weights):  # a lone stage counts as both
        weights = np.concatenate([weights[:2].sum(axis=0, keepdims=True), weights[2:]])
    if recipe.smoothing is None:
        finish = tuned if evidence.samples.is_dense else agreeing
        blend = Blend(SIGMAS, weights, bias, widest_z_sigma=evidence.widest_z_sigma)
        return finish(blend, evidence, recipe.weigh_classes)
    # After one wide blur, a bias would move every border. On the votes it sways only doubtful ones.
    trust = weights.sum(axis=1).mean(axis=1).clip(0.05)
    weights = np.tile((trust / trust.sum())[:, None, None], classes)
    vote_weights = np.exp((bias - bias.max()) / 2).clip(0.05)
    return Blend(
        (recipe.smoothing,), weights, 0 * bias, vote_weights, widest_z_sigma=evidence.widest_z_sigma
    )
