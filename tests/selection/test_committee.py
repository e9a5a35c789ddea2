import numpy as np
import pandas as pd
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from pixelsieve import CommitteeSelector


@parametrize_with_checks([CommitteeSelector(2, n_rows=64)])
def test_scikit_learns_contract(estimator, check):
    check(estimator)


def test_planted_columns_come_first_and_keep_their_names():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(900, 40))).add_prefix("c")
    y = np.where(X.c7 > 0.4, 2, X.c31 > 0)
    pipeline = make_pipeline(CommitteeSelector(max_features=2), KNeighborsClassifier()).fit(X, y)
    assert pipeline[0].get_feature_names_out().tolist() == ["c7", "c31"]


def test_the_cheaper_of_two_copies_wins():
    X = np.repeat(np.random.default_rng(0).normal(size=(400, 1)), 8, axis=1)
    for cheap in (1, 6):
        costs = 0.01 * (np.arange(8) != cheap)
        assert CommitteeSelector(costs=costs).fit(X, X[:, 0] > 0).order_[0] == cheap


def test_groups_expose_a_column_that_only_tells_the_stroke():
    rng = np.random.default_rng(0)
    stroke = np.repeat(np.arange(6), 100)
    y = stroke % 2
    X = np.column_stack([stroke + rng.normal(0, 0.01, 600), y + rng.normal(0, 0.7, 600)])
    assert CommitteeSelector().fit(X, y).order_[0] == 0
    assert CommitteeSelector().fit(X, y, groups=stroke).order_[0] == 1
