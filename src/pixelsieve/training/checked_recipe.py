"""Checks `Segmenter`'s parameters, and turns them into a `Recipe`."""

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
    """Turn `Segmenter`'s parameters into a `Recipe`, or raise an `InputError` for a wrong one.

    `learner` is the given learner, or the default if None was given.
    """
    _check("selection", given["selection"], SELECTIONS)
    _check("folds", given["folds"], FOLDS)
    if given["match_intensity"] not in (True, False):
        _check("match_intensity", given["match_intensity"], ["auto"], ", True or False")
    if not _is_classifier(learner):
        _check("learner", learner, LEARNER_NAMES, ", or a scikit-learn classifier")
    smoothing = _checked_smoothing(given["smoothing"])
    is_automatic = given["learner"] is None and smoothing is None
    return Recipe(
        selection=given["selection"],
        learner=learner,
        folds=given["folds"],
        smoothing=smoothing,
        weigh_classes=given["weigh_classes"],
        seed=_checked_seed(given["random_state"]),
        pretrained=offers_pretrained(given["features"]),
        tries_threshold=is_automatic and given["folds"] != "random",
    )


def _checked_smoothing(smoothing: Any) -> float | None:
    """Return the sigma of a fixed smoothing, or None for "auto"."""
    if isinstance(smoothing, Real) and 0 <= float(smoothing) <= MAX_SCALE:
        return float(smoothing)
    _check("smoothing", smoothing, ["auto"], f", or a number from 0 to {MAX_SCALE:g}")
    return None


def _checked_seed(seed: Any) -> int:
    """Return `random_state` as an integer. None gives a new random seed."""
    if seed is None:
        return int(np.random.default_rng().integers(2**31))
    if not (isinstance(seed, Integral) and 0 <= int(seed) < 2**32):
        raise InputError(f"random_state is {seed!r}. Use a whole number from 0 to 2**32 - 1.")
    return int(seed)


def filters_of(features: str | Sequence[Feature | str]) -> str | Sequence[Feature | str]:
    """Return `Segmenter`'s `features` without the entry "pretrained".

    Pretrained features cannot place a border. So if nothing else is left, the result is "auto".
    """
    if not offers_pretrained(features):
        return features
    others = [] if isinstance(features, str) else [one for one in features if one != PRETRAINED]
    return others or "auto"


def _is_classifier(learner: Any) -> bool:
    """Tell whether `learner` is a scikit-learn classifier. For a string, nothing is imported."""
    if not hasattr(learner, "__sklearn_tags__"):
        return False
    from sklearn.base import is_classifier

    return is_classifier(learner)


def _check(name: str, value: Any, options: Any, others: str = "") -> None:
    """Raise an `InputError` unless `value` is in `options`. `others` names more valid values."""
    if not (isinstance(value, str) and value in options):
        raise InputError(f"{name} is {value!r}. Use one of {', '.join(options)}{others}.")
