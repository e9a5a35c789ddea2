"""Tries pretrained features, and decides whether they are kept."""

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

# Both are mean margins on held-out strokes, of which 2 is the most.
_LEAST_LEAD = -0.6  # a probe that is further behind the filters may be dropped
_GOOD_SKILL = 0.8  # but only if the narrow stage reaches this


class Blended(NamedTuple):
    """A model, together with its classifiers' outputs at and around the strokes."""

    model: Model
    evidence: Evidence


def try_pretrained(
    filters: Blended,
    descriptors: Descriptors,
    data: TrainingSet,
    recipe: Recipe,
    progress: Progress,
) -> tuple[Blended, PretrainedTrial]:
    """Add a classifier on pretrained features to a model of filters, if that helps.

    Return the model to keep, and the held-out recalls with and without the pretrained features.
    """
    probe, evidence = train_probe(data, filters.evidence, filters.model.blend, progress)
    lead = probe_lead(evidence, filters.model.blend)
    blend = choose_blend(evidence, descriptors, recipe, lead)
    both = Blended(replace(filters.model, blend=blend, probe=probe), evidence)
    trial = PretrainedTrial(probe.viewing.scale, _recalls(filters), _recalls(both))
    is_kept = helps(lead, descriptors["narrow skill"].mean())
    return (both if is_kept else filters), trial


def helps(lead: float, narrow_skill: float) -> bool:
    """Tell whether to keep pretrained features, given their `lead` over the filters.

    They are dropped if they are well behind on held-out strokes, and the narrow filters do well by
    themselves. Wide filters alone can be far ahead on a few strokes, and still be wrong everywhere
    else.
    """
    return lead > _LEAST_LEAD or narrow_skill < _GOOD_SKILL


def _recalls(blended: Blended) -> dict[int, float]:
    """Return, for each class id, the share of its held-out pixels that the model gets right."""
    model, evidence = blended
    is_held = evidence.folds != NEVER
    labels = evidence.samples.labels[is_held]
    is_right = model.blend.combined(evidence.held_out).argmax(axis=0)[is_held] == labels
    return {
        int(model.classes[label]): round(float(is_right[labels == label].mean()), 4)
        for label in np.unique(labels)
    }
