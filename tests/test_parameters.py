"""A `Segmenter` treats its parameters as scikit-learn's own estimators do."""

import pytest
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.utils.validation import check_is_fitted

from pixelsieve import Segmenter

Peer = type("Segmenter", (BaseEstimator,), {"__init__": Segmenter.__init__})


def test_getting_setting_and_printing():
    changes = {"learner__C": 3, "learner": LogisticRegression(), "folds": "blocks"}
    ours, peer = (kind(position=True).set_params(**changes) for kind in (Segmenter, Peer))
    assert ours.get_params() == peer.get_params()
    assert ours.get_params(deep=False) == peer.get_params(deep=False)
    assert repr(ours) == repr(peer)
    with pytest.raises(ValueError, match="'selector' is not a parameter"):
        ours.set_params(selector="cfs")


def test_a_clone_is_not_fitted(model):
    check_is_fitted(model)
    copy = clone(model)
    assert copy.get_params() == model.get_params()
    with pytest.raises(NotFittedError):
        check_is_fitted(copy)
