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
from pixelsieve.training.descriptors import Descriptors, probe_lead
from pixelsieve.training.evidence import Evidence
from pixelsieve.training.probe import train_probe
from pixelsieve.training.rule import choose_blend

_LEAST_LEAD, _GOOD_SKILL = -0.6, 0.8  # held-out margins, of which 2 is the most


class Blended(NamedTuple):
    """A model, and the evidence from which its blend was chosen."""

    model: Model
    evidence: Evidence


def try_pretrained(
    filters: Blended,
    descriptors: Descriptors,
    data: TrainingSet,
    recipe: Recipe,
    progress: Progress,
) -> tuple[Blended, PretrainedTrial]:
    """The model with a probe if that helps, and else as it was; and what the trial showed."""
    probe, evidence = train_probe(data, filters.evidence, filters.model.blend, progress)
    lead = probe_lead(evidence, filters.model.blend)
    blend = choose_blend(evidence, descriptors, recipe, lead)
    both = Blended(replace(filters.model, blend=blend, probe=probe), evidence)
    trial = PretrainedTrial(probe.viewing.scale, _recalls(filters), _recalls(both))
    return both if helps(lead, descriptors["narrow skill"].mean()) else filters, trial


def helps(lead: float, narrow_skill: float) -> bool:
    """A probe is dropped if it is well behind, and the narrow filters do well by themselves.

    Wide filters alone can be far ahead on a few strokes, and still be wrong everywhere else.
    """
    return lead > _LEAST_LEAD or narrow_skill < _GOOD_SKILL


def _recalls(blended: Blended) -> dict[int, float]:
    model, evidence = blended
    is_held = evidence.folds != NEVER
    labels = evidence.samples.labels[is_held]
    is_right = model.blend.combined(evidence.held_out).argmax(axis=0)[is_held] == labels
    return {
        int(model.classes[label]): round(float(is_right[labels == label].mean()), 4)
        for label in np.unique(labels)
    }
