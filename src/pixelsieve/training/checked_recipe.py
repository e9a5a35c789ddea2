"""From `Segmenter`'s parameters to a `Recipe`, or to an error that names the wrong one."""

from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from pixelsieve.errors import InputError
from pixelsieve.features.base import MAX_SCALE, Feature
from pixelsieve.recipes import (
    FOLDS,
    LEARNER_NAMES,
    PRETRAINED,
    SELECTIONS,
    Recipe,
    offers_pretrained,
)


def checked_recipe(given: Mapping[str, Any], learner: Any) -> Recipe:
    """The recipe of the parameters `given`, with the `learner` that None stands for."""
    _check("selection", given["selection"], SELECTIONS)
    _check("folds", given["folds"], FOLDS)
    if given["match_intensity"] not in (True, False):
        _check("match_intensity", given["match_intensity"], ["auto"], ", True or False")
    if not _is_classifier(learner):
        _check("learner", learner, LEARNER_NAMES, ", or a scikit-learn classifier")
    width: Any = given["smoothing"]
    if not (isinstance(width, Real) and 0 <= float(width) <= MAX_SCALE):
        _check("smoothing", width, ["auto"], f", or a number from 0 to {MAX_SCALE:g}")
    seed: Any = (
        np.random.default_rng().integers(2**31)
        if given["random_state"] is None
        else given["random_state"]
    )
    if not (isinstance(seed, Integral) and 0 <= int(seed) < 2**32):
        raise InputError(f"random_state is {seed!r}. Use a whole number from 0 to 2**32 - 1.")
    smoothing = None if width == "auto" else float(width)
    is_open = given["learner"] is None
    pretrained = offers_pretrained(given["features"])
    return Recipe(
        given["selection"],
        learner,
        given["folds"],
        smoothing,
        given["weigh_classes"],
        int(seed),
        pretrained,
        tries_threshold=is_open and smoothing is None and given["folds"] != "random",
    )


def filters_of(features: str | Sequence[Feature | str]) -> str | Sequence[Feature | str]:
    """The `features` without "pretrained". Those place no border, so alone they get "auto"."""
    if not offers_pretrained(features):
        return features
    others = [] if isinstance(features, str) else [one for one in features if one != PRETRAINED]
    return others or "auto"


def _is_classifier(learner: Any) -> bool:
    if not hasattr(learner, "__sklearn_tags__"):
        return False
    from sklearn.base import is_classifier

    return is_classifier(learner)


def _check(name: str, value: Any, options: Any, others: str = "") -> None:
    if not (isinstance(value, str) and value in options):
        raise InputError(f"{name} is {value!r}. Use one of {', '.join(options)}{others}.")
