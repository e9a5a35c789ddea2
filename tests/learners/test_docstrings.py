"""What the public estimators and the filter families promise in their docstrings."""

import inspect
import re

import pytest
from sklearn.exceptions import NotFittedError

import pixelsieve as ps
from pixelsieve.features.library import FAMILIES

ESTIMATORS = [
    ps.CFSSelector(),
    ps.CommitteeClassifier(),
    ps.ForwardSelector(ps.PrismClassifier()),
    ps.MultiTaskClassifier(),
    ps.PrismClassifier(),
    ps.PrismSelector(),
    ps.RippleDownRulesClassifier(),
]


def section(thing, title):
    """The names that a section of a docstring lists."""
    found = re.search(rf"{title}\n-+\n(.*?)(\n\n|$)", inspect.getdoc(thing), re.DOTALL)
    heads = re.findall(r"^\S[^:\n]*", found[1] if found else "", re.MULTILINE)
    return {name.strip() for head in heads for name in head.split(",")}


def arguments(thing):
    return set(inspect.signature(thing).parameters) - {"self"}


@pytest.mark.parametrize("family", FAMILIES)
def test_a_family_lists_its_parameters(family):
    assert arguments(family) - {"depth"} <= section(family, "Parameters") <= arguments(family)


@pytest.mark.parametrize("kind", [*map(type, ESTIMATORS), ps.Image, ps.NoData])
def test_a_class_and_its_methods_list_parameters_and_returns(kind):
    assert section(kind, "Parameters") == arguments(kind)
    for name, method in inspect.getmembers(kind, inspect.isfunction):
        if not name.startswith("_") and method.__module__.startswith("pixelsieve"):
            assert section(method, "Parameters") == arguments(method), name
            assert section(method, "Returns"), name


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_an_estimator_cites_its_source(estimator):
    assert section(type(estimator), "References")


@pytest.mark.parametrize("estimator", [*ESTIMATORS, ps.CommitteeSelector()], ids=repr)
def test_learnt_attributes_raise_before_fit(estimator):
    for name in {"n_features_in_", *section(type(estimator), "Attributes")}:
        with pytest.raises(NotFittedError, match=name):
            getattr(estimator, name)
    with pytest.raises(AttributeError, match="no attribute"):
        _ = estimator.misspelt
