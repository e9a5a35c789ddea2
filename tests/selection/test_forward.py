import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from plain_neighbours import plain_shares
from sklearn.datasets import make_classification
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, KFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from pixelsieve import ForwardSelector, RippleDownRulesClassifier

LEARNERS = [KNeighborsClassifier(3), RippleDownRulesClassifier(), GaussianNB()]


def table(rows=150, columns=7, seed=0):
    return make_classification(rows, columns, n_informative=4, n_classes=3, random_state=seed)


@pytest.mark.parametrize(
    "learner",
    [*LEARNERS, KNeighborsClassifier(4), KNeighborsClassifier(3, p=1, weights="distance")],
    ids=repr,
)
def test_the_picks_are_those_of_scikit_learn(learner):
    X, y = table()
    ours = ForwardSelector(learner, cv=3, patience=3, max_features=3).fit(X, y)
    theirs = SequentialFeatureSelector(learner, n_features_to_select=3, cv=3).fit(X, y)
    assert sorted(ours.path_) == theirs.get_support(indices=True).tolist()
    for step, error in enumerate(ours.errors_, 1):
        columns = np.sort(ours.path_[:step])
        assert error == pytest.approx(1 - cross_val_score(learner, X[:, columns], y, cv=3).mean())


@pytest.mark.parametrize("criterion", ["error", "brier"])
@pytest.mark.parametrize("learner", LEARNERS[:2], ids=repr)
def test_the_compiled_paths_equal_refitting(learner, criterion):
    X, y = table(200, 18)
    y[:3] = 3  # a class that the first fold does not train on
    X = X * 1e-3 + 1e3
    folds = [(np.r_[60:200, 60:150], np.arange(60)), (np.arange(60), np.arange(60, 200))]
    fast, slow = (
        ForwardSelector(each, folds, criterion=criterion, max_features=2).fit(X, y)
        for each in (learner, make_pipeline(learner))
    )
    assert fast.path_.tolist() == slow.path_.tolist()
    assert fast.errors_ == pytest.approx(slow.errors_)


@given(st.integers(0, 1000), st.sampled_from([1, 3, 15, 200]), st.sampled_from([2, 9, 256]))
def test_tied_neighbours_share_their_votes(seed, k, levels):
    random = np.random.default_rng(seed)
    X, y = random.integers(0, levels, (120, 5)).astype(np.uint8), random.integers(0, 3, 120)
    train, test = np.arange(80), np.arange(80, 120)
    selector = ForwardSelector(
        KNeighborsClassifier(k), [(train, test)], criterion="brier", patience=5
    ).fit(X, y)

    def brier(columns):
        shares = plain_shares(X[train][:, columns], y[train], X[test][:, columns], 3, k)
        return ((shares - np.eye(3)[y[test]]) ** 2).sum(axis=1).mean()

    for step, error in enumerate(selector.errors_):
        chosen = selector.path_[:step].tolist()
        best = min(brier([*chosen, column]) for column in range(5) if column not in chosen)
        assert error == pytest.approx(best, abs=1e-6)


@pytest.mark.parametrize("learner", LEARNERS, ids=repr)
def test_it_finds_the_planted_features_and_not_their_copies(learner):
    random = np.random.default_rng(0)
    y = random.integers(0, 4, 200)
    X = random.random((200, 6))
    X[:, 4] += 3 * (y % 2)
    X[:, 1] += 3 * (y // 2)
    X[:, 5] = X[:, 4]
    selector = ForwardSelector(learner, cv=4).fit(X, y)
    assert sorted(selector.order_) == [1, 4]
    assert selector.errors_[1:].tolist() == [0, 0]  # the step that did not improve is recorded


def test_patience_crosses_a_step_that_does_not_improve():
    bits = np.tile(np.indices((2, 2, 2)).reshape(3, -1).T, (10, 1))
    parity = bits.sum(axis=1) % 2
    hasty, patient = (
        ForwardSelector(KNeighborsClassifier(3), KFold(5), patience=patience).fit(bits, parity)
        for patience in (1, 2)
    )
    assert (hasty.order_.tolist(), hasty.errors_.tolist()) == ([0], [0.5, 0.5])
    assert (patient.order_.tolist(), patient.errors_.tolist()) == ([0, 1, 2], [0.5, 0.5, 0])


@pytest.mark.parametrize("cv", [5, GroupKFold(5)])
def test_holding_out_groups_exposes_a_feature_that_memorises_them(cv):
    random = np.random.default_rng(0)
    groups = np.repeat(np.arange(10), 30)
    y = groups % 2
    X = np.c_[groups + random.random(300) / 10, y + random.normal(0, 0.4, 300)]
    by_row = ForwardSelector(KNeighborsClassifier(3), KFold(5, shuffle=True, random_state=0))
    assert by_row.fit(X, y).order_[0] == 0
    assert ForwardSelector(KNeighborsClassifier(3), cv).fit(X, y, groups).order_[0] == 1


def test_balanced_errors_are_those_of_balanced_accuracy():
    X, y = make_classification(200, 4, weights=[0.85], random_state=0)
    learner = KNeighborsClassifier(3)
    selector = ForwardSelector(learner, 4, balanced=True, max_features=1).fit(X, y)
    scores = cross_val_score(learner, selector.transform(X), y, cv=4, scoring="balanced_accuracy")
    assert selector.errors_ == pytest.approx([1 - scores.mean()])


def test_a_training_fold_with_one_class_counts_as_wrong():
    X, y = np.arange(8.0)[:, None], np.repeat([0, 1], 4)
    assert ForwardSelector(LogisticRegression(), KFold(2)).fit(X, y).errors_.tolist() == [1]
