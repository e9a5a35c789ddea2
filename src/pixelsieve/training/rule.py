"""The rule that gives a blend's weights: a small network, the same for every class.

Held-out strokes cannot choose the weights, as they seldom touch a border. So the rule was learnt
once, from simulated work whose truth is known. ``benchmarks/learn_rule.py`` rebuilds ``rule.json``.
"""

import json
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pixelsieve.model.blend import Blend
from pixelsieve.recipes import Recipe
from pixelsieve.training.agreement import agreeing
from pixelsieve.training.dense_masks import tuned
from pixelsieve.training.descriptors import SIGMAS, describe
from pixelsieve.training.evidence import Evidence

RULE_FILE = Path(__file__).with_name("rule.json")

TERMS = np.array([[1, 0, 1, 1, 1, 1], [1, 1, 1, 1, 0, 0]], bool)
"""Which `SIGMAS` the wide and the narrow stage have.

The wide one's grid is too coarse for 1. Wide blurs of the narrow one would add halo, not accuracy.
"""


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
        """For each class, the weights of the `TERMS` and then the bias."""
        hidden = np.tanh(self.inputs(descriptors) @ self.hidden_weights + self.hidden_bias)
        return hidden @ self.output_weights + self.output_bias


@cache
def read_rule(path: Path) -> Rule:
    """Read a rule's JSON file."""
    return Rule(**{key: np.array(value) for key, value in json.loads(path.read_bytes()).items()})


def descriptor_table(evidence: Evidence) -> np.ndarray:
    """The rule's (classes, descriptors) input."""
    return np.column_stack(list(describe(evidence).values()))


def choose_blend(evidence: Evidence, recipe: Recipe) -> Blend:
    """The rule's blend, within what the recipe allows, and made to agree with the paint."""
    stages, _, classes, _ = evidence.painted.shape
    outputs = read_rule(RULE_FILE).outputs(descriptor_table(evidence)).round(3)
    if not recipe.weigh_classes:
        outputs[:] = np.append(outputs[:, :-1].mean(axis=0), 0)
    weights = np.zeros((*TERMS.shape, classes), np.float32)
    weights[TERMS], bias = outputs[:, :-1].T, outputs[:, -1].astype(np.float32)
    if stages == 1:
        weights = weights.sum(axis=0, keepdims=True)
    if recipe.smoothing is None:
        finish = tuned if evidence.samples.is_dense else agreeing
        return finish(Blend(SIGMAS, weights, bias), evidence, recipe.weigh_classes)
    # After one wide blur, a bias would move every border. On the votes it sways only doubtful ones.
    trust = weights.sum(axis=1).mean(axis=1).clip(0.05)
    weights = np.tile((trust / trust.sum())[:, None, None], classes)
    return Blend((recipe.smoothing,), weights, 0 * bias, np.exp((bias - bias.max()) / 2).clip(0.05))
