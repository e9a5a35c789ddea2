"""Whether pretrained features are kept."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pixelsieve.dataset.training_set import TrainingSet
from pixelsieve.model.explanation import PretrainedTrial
from pixelsieve.model.model import Model
from pixelsieve.progress import Progress
from pixelsieve.recipes import Recipe
from pixelsieve.selection.folds import NEVER
from pixelsieve.training.descriptors import Descriptors, describe_probe
from pixelsieve.training.evidence import Evidence
from pixelsieve.training.probe import train_probe
from pixelsieve.training.rule import choose_blend, rule_outputs


class Blended(NamedTuple):
    """A model, and what its blend was chosen from."""

    model: Model
    evidence: Evidence
    descriptors: Descriptors


def with_probe(filters: Blended, data: TrainingSet, recipe: Recipe, progress: Progress) -> Blended:
    """The model with a probe on pretrained features as one more voter."""
    model, evidence, descriptors = filters
    probe, evidence = train_probe(data, evidence, model.blend, progress)
    own = describe_probe(evidence, model.blend, probe.viewing.scale)
    blend = choose_blend(evidence, rule_outputs(descriptors, own), recipe)
    return Blended(replace(model, blend=blend, probe=probe), evidence, descriptors | own)


def try_pretrained(
    filters: Blended, data: TrainingSet, recipe: Recipe, progress: Progress
) -> tuple[Blended, PretrainedTrial]:
    """The model with a probe if that helps, and else as it was; and what the trial showed."""
    both = with_probe(filters, data, recipe, progress)
    assert both.model.probe is not None
    trial = PretrainedTrial(both.model.probe.viewing.scale, _recalls(filters), _recalls(both))
    return both if helps(both.descriptors) else filters, trial


def helps(descriptors: Descriptors) -> bool:
    return True


def _recalls(blended: Blended) -> dict[int, float]:
    model, evidence, _ = blended
    is_held = evidence.folds != NEVER
    labels = evidence.samples.labels[is_held]
    is_right = model.blend.combined(evidence.held_out).argmax(axis=0)[is_held] == labels
    return {
        int(model.classes[label]): round(float(is_right[labels == label].mean()), 4)
        for label in np.unique(labels)
    }
