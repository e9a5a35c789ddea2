"""Ripple-down rules and their committee, and the forms that all rule learners share."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

from pixelsieve import CommitteeClassifier, InputError, PrismClassifier, RippleDownRulesClassifier


def read_rules(rules, row):
    """Apply the rules as a reader of their text would."""
    current = rules[0]
    scope = 0  # the depth of the deepest rule whose exceptions are being read
    for rule in rules[1:]:
        if rule.depth <= scope:
            break
        if rule.depth == scope + 1 and all(t.low < row[t.column] <= t.high for t in rule.terms):
            current, scope = rule, rule.depth
    return current.label


def noisy_codes(seed, classes=4):
    random = np.random.default_rng(seed)
    X = random.integers(0, 256, (300, 3), np.uint8)
    X[:, 2] %= 3
    return X, (X[:, 0] // 64 + X[:, 1] // 128 + X[:, 2] + (random.random(300) < 0.1)) % classes


@pytest.fixture(scope="module")
def overlapping():
    X, y = make_classification(4000, 12, n_informative=6, n_classes=4, random_state=0)
    return X[:1000], y[:1000], X[1000:], y[1000:]


def test_an_exception_to_an_exception():
    X = np.indices((30, 30)).reshape(2, -1).T
    ring = np.abs(X - 14.5).max(axis=1)
    y = np.where((ring < 8) & (ring > 2), "cell", "medium")
    model = RippleDownRulesClassifier().fit(X, y)
    _, cell, hole = model.rules_
    assert [(rule.depth, model.classes_[rule.label]) for rule in model.rules_] == [
        (0, "medium"),
        (1, "cell"),
        (2, "medium"),
    ]
    assert sorted(cell.terms) == [(0, 6.5, 22.5), (1, 6.5, 22.5)]
    assert sorted(hole.terms) == [(0, 12.5, 16.5), (1, 12.5, 16.5)]
    assert model.rules_text().splitlines()[2].startswith("    except if 12.5 < ")


def test_pruning_ignores_stray_rows():
    X = np.arange(200.0)[:, None]
    y = (X[:, 0] >= 120) ^ np.isin(X[:, 0], [20, 70, 160])
    assert RippleDownRulesClassifier(pruning=0).fit(X, y).score(X, y) == 1
    assert [r.terms for r in RippleDownRulesClassifier().fit(X, y).rules_[1:]] == [
        ((0, 119.5, np.inf),)
    ]


def test_neighbouring_floats_are_told_apart():
    X = np.repeat([np.nextafter(1, 0), 1, -1e308, 1e308], 3)[:, None]
    y = np.repeat([0, 1, 2, 3], 3)
    for learner in RippleDownRulesClassifier(), PrismClassifier():
        with np.errstate(over="ignore", invalid="ignore"):  # scikit-learn sums the table
            assert learner.fit(X, y).score(X, y) == 1


def test_the_first_cut_is_that_of_an_entropy_tree(overlapping):
    X, y = overlapping[:2]
    stump = DecisionTreeClassifier(criterion="entropy", max_depth=1).fit(X, y).tree_
    graph = RippleDownRulesClassifier().fit(X, y).graph_
    assert graph.columns[0] == stump.feature[0]
    assert graph.thresholds[0] == pytest.approx(stump.threshold[0], rel=1e-5)


def test_rules_match_a_tree_with_fewer_nodes_and_a_committee_beats_them(overlapping):
    X, y, *held_out = overlapping
    tree = DecisionTreeClassifier(random_state=0).fit(X, y)
    rules = RippleDownRulesClassifier().fit(X, y)
    assert rules.score(*held_out) > tree.score(*held_out) - 0.02
    assert len(rules.rules_) < tree.get_n_leaves() / 2
    assert CommitteeClassifier().fit(X, y).score(*held_out) > rules.score(*held_out) + 0.03


@pytest.mark.parametrize("learner", [RippleDownRulesClassifier(), PrismClassifier(nominal=[2])])
@given(seed=st.integers(0, 1000))
def test_the_printed_rules_are_the_ones_applied(learner, seed):
    model = clone(learner).fit(*noisy_codes(seed))
    queries = noisy_codes(seed + 1)[0][:60]
    assert model.predict(queries).tolist() == [read_rules(model.rules_, row) for row in queries]


@pytest.mark.parametrize("classes", [1, 4])
@pytest.mark.parametrize(
    "learner",
    [
        RippleDownRulesClassifier(),
        PrismClassifier(nominal=[2]),
        CommitteeClassifier(),
        CommitteeClassifier(PrismClassifier(criterion="gain"), n_estimators=12),
    ],
)
def test_the_forest_gives_the_same_labels(learner, classes):
    model = clone(learner).fit(*noisy_codes(0, classes))
    rows = noisy_codes(1)[0]
    forest = model.to_forest()
    forest.check(3)
    scores = forest.scores(rows.T.reshape(3, 15, 20))
    assert (scores.argmax(axis=0).ravel() == model.predict(rows)).all()
    assert (scores.sum(axis=0) == len(forest.roots)).all()


def test_thresholds_print_as_real_values():
    codes = np.repeat([10, 20], [5, 3]).astype(np.uint8)[:, None]
    model = RippleDownRulesClassifier().fit(codes, codes[:, 0] > 15)
    assert model.rules_text(["grey"], ["air", "bone"], lambda column, code: code / 100) == (
        "by default: air (5/8)\n  except if grey > 0.15: bone (3/3)"
    )


def test_a_committee_is_the_majority_of_ten_different_hypotheses():
    X, y = noisy_codes(0)
    committee = CommitteeClassifier().fit(X, y)
    votes = np.array([member.predict(X) for member in committee.estimators_])
    assert len(np.unique(votes, axis=0)) == 10
    assert committee.predict(X).tolist() == [np.bincount(row).argmax() for row in votes.T]
    assert committee.rules_text().count("by default") == 10


def test_a_committee_seeds_its_learners():
    X, y = noisy_codes(0)
    first, second = (CommitteeClassifier(ExtraTreeClassifier()).fit(X, y) for _ in range(2))
    assert (first.predict_proba(X) == second.predict_proba(X)).all()


def test_a_committee_of_other_learners_has_no_rules():
    with pytest.raises(InputError, match="has no rules"):
        CommitteeClassifier(GaussianNB()).fit(*noisy_codes(0)).to_forest()


def test_a_committee_whose_votes_would_overflow_a_byte_makes_no_forest():
    codes = np.repeat([10, 20], 5).astype(np.uint8)[:, None]
    committee = CommitteeClassifier(n_estimators=255).fit(codes, codes[:, 0] > 15)
    assert committee.to_forest().scores(codes.T[:, None])[1, 0].tolist() == [0] * 5 + [255] * 5
    committee.set_params(n_estimators=256).fit(codes, codes[:, 0] > 15)
    with pytest.raises(InputError, match="at most 255"):
        committee.to_forest()
