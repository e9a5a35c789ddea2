"""Every estimator keeps scikit-learn's contract."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from pixelsieve import (
    CFSSelector,
    CommitteeClassifier,
    ForwardSelector,
    MultiTaskClassifier,
    PrismClassifier,
    PrismSelector,
    RippleDownRulesClassifier,
)

SELECTORS = [
    ForwardSelector(KNeighborsClassifier(3)),
    ForwardSelector(RippleDownRulesClassifier()),
    ForwardSelector(GaussianNB(), cv=2, max_features=1),
    PrismSelector(),
    CFSSelector(),
]
RULE_LEARNERS = [RippleDownRulesClassifier(), PrismClassifier(), CommitteeClassifier()]
CLASSIFIERS = [*RULE_LEARNERS, MultiTaskClassifier(), MultiTaskClassifier(confidence="precision")]


@pytest.fixture
def frame():
    values = np.random.default_rng(0).normal(size=(120, 3))
    table = pd.DataFrame(values, columns=["noise", "grey", "hiss"])
    return table, np.where(table["grey"] > 0, "bone", "air")


@parametrize_with_checks([*SELECTORS, *CLASSIFIERS])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("selector", SELECTORS, ids=repr)
def test_a_selector_passes_column_names_down_a_pipeline(selector, frame):
    pipeline = make_pipeline(clone(selector), RippleDownRulesClassifier())
    pipeline.set_output(transform="pandas").fit(*frame)
    assert list(pipeline[-1].feature_names_in_) == ["grey"]
    assert pipeline.score(*frame) == 1


@pytest.mark.parametrize("classifier", CLASSIFIERS, ids=repr)
def test_a_classifier_knows_its_columns_in_a_pipeline(classifier, frame):
    table, labels = frame
    pipeline = make_pipeline(StandardScaler().set_output(transform="pandas"), clone(classifier))
    assert pipeline.fit(table, labels).score(table, labels) > 0.95
    with pytest.raises(ValueError, match="feature names should match"):
        pipeline[-1].predict(table.iloc[:, ::-1])


@pytest.mark.parametrize("learner", RULE_LEARNERS, ids=repr)
def test_rules_print_with_the_column_names(learner, frame):
    assert "except if grey " in clone(learner).fit(*frame).rules_text()


@pytest.mark.parametrize("estimator", [*SELECTORS[:2], *SELECTORS[3:], *CLASSIFIERS], ids=repr)
def test_codes_with_a_class_of_one_row(estimator):
    codes = np.random.default_rng(0).integers(0, 256, (200, 4), np.uint8)
    labels = (codes[:, 2] > 100).astype(int)
    labels[0] = 2
    fitted = clone(estimator).fit(codes, labels)
    if hasattr(fitted, "predict"):
        assert fitted.score(codes, labels) > 0.95
    else:
        assert fitted.get_support()[2]


@pytest.mark.parametrize("estimator", [SELECTORS[0], SELECTORS[2], *SELECTORS[3:]], ids=repr)
def test_progress_rises_to_one_and_cancels_by_raising(estimator, frame):
    seen = []
    clone(estimator).fit(*frame, progress=lambda fraction, step: seen.append(fraction))
    assert len(seen) > 1
    assert seen == sorted(seen)
    assert 0 <= seen[0] < seen[-1] == 1

    def cancel(fraction, step):
        raise InterruptedError

    with pytest.raises(InterruptedError):
        clone(estimator).fit(*frame, progress=cancel)


@pytest.mark.parametrize(
    ("estimator", "argument", "value"),
    [
        (SELECTORS[0], "criterion", "gini"),
        (SELECTORS[0], "patience", 0),
        (SELECTORS[0], "max_features", 0),
        (SELECTORS[0], "cv", 1),
        (SELECTORS[0], "cv", [([0, 1], [])]),
        (RippleDownRulesClassifier(), "pruning", -1),
        (CommitteeClassifier(), "n_estimators", 0),
        (PrismSelector(), "nominal", ["colour"]),
        (PrismSelector(), "min_coverage", 0),
        (PrismSelector(), "min_purity", 1.5),
        (PrismSelector(), "max_features", 0),
        (MultiTaskClassifier(), "confidence", "luck"),
        (MultiTaskClassifier(), "n_neighbors", 0),
        (MultiTaskClassifier(), "selector", np.ones((3, 3), bool)),
        (CFSSelector(), "patience", 0),
    ],
)
def test_a_bad_argument_is_named(estimator, argument, value, frame):
    with pytest.raises(ValueError, match=argument):
        clone(estimator).set_params(**{argument: value}).fit(*frame)
