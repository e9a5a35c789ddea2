import itertools
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pixelsieve import PrismClassifier, PrismSelector


def possible_terms(values, nominal):
    levels = np.unique(values)
    if nominal:
        return [lambda x, v=v: x == v for v in levels if len(levels) > 1]
    cuts = (levels[1:] + levels[:-1]) / 2
    return [lambda x, t=t: x <= t for t in cuts] + [lambda x, t=t: x > t for t in cuts[::-1]]


def plain_prism(X, positive, nominal):
    """The published steps. Gives (rows covered, columns tested) for each pure rule."""
    left, rules, used = np.ones(len(X), bool), [], set()
    while (left & positive).any():
        inside, own = left.copy(), set()
        while not positive[inside].all():
            columns = sorted(range(X.shape[1]), key=lambda c: c not in used | own)
            options = [
                (inside & term(X[:, c]), c)
                for c in columns
                for term in possible_terms(X[inside, c], c in nominal)
            ]
            inside, column = max(options, key=lambda o: (positive[o[0]].mean(), o[0].sum()))
            own.add(column)
        rules.append((int(inside.sum()), sorted(own)))
        used |= own
        left &= ~inside
    return rules


@settings(max_examples=12)
@given(st.integers(0, 1000), st.sampled_from([(), (0,), (0, 1, 2)]))
def test_the_rules_are_those_of_a_plain_prism(seed, nominal):
    random = np.random.default_rng(seed)
    X = np.unique(random.integers(0, [3, 6, 12], (90, 3)), axis=0)
    y = (X[:, 1] + random.integers(0, 4, len(X))) // 3
    model = PrismClassifier(nominal=nominal).fit(X, y)
    for label, name in enumerate(model.classes_):
        rules = [rule for rule in model.rules_[1:] if rule.label == label]
        found = [(rule.covered, sorted(term.column for term in rule.terms)) for rule in rules]
        assert sorted(found) == sorted(plain_prism(X, y == name, nominal))
    assert (model.predict(X) == y).all()


@given(st.integers(0, 1000))
def test_gain_takes_the_most_informative_term(seed):
    random = np.random.default_rng(seed)
    X = random.integers(0, 60, (300, 3))
    y = X[:, 1] + random.normal(0, 10, 300) > 35
    terms = [term(x) for x in X.T for term in possible_terms(x, False)]
    gains = [y[t].sum() * math.log(y[t].mean() / y.mean()) for t in terms if y[t].any()]
    rules = PrismClassifier(criterion="gain", min_purity=0).fit(X, y).rules_[1:]
    first = max((rule for rule in rules if rule.label == 1), key=lambda rule: rule.correct)
    gain = first.correct * math.log(first.correct / first.covered / y.mean())
    assert gain == pytest.approx(max(gains))


def test_nominal_terms_print_as_equalities():
    table = pd.DataFrame(itertools.product(range(3), repeat=3), columns=["a", "b", "c"])
    model = PrismClassifier(nominal=["a", "b", "c"]).fit(table, (table.a == 1) & (table.b == 0))
    text = model.rules_text(class_names=["no", "yes"], value=lambda column, v: "xyz"[int(v)])
    assert "  except if a = y and b = x: yes (3/3)" in text.splitlines()


def test_a_feature_that_matters_to_one_class_only():
    random = np.random.default_rng(0)
    y = np.repeat(["sky", "grass", "path"], 100)
    X = random.random((300, 6))
    X[:, 1] += (y == "sky") * 2
    X[:, 4] += (y == "grass") * 2 - (y == "path") * 2
    selector = PrismSelector().fit(X, y)
    subsets = dict(zip(selector.classes_, selector.class_support_, strict=True))
    assert {name: np.flatnonzero(own).tolist() for name, own in subsets.items()} == {
        "sky": [1],
        "grass": [4],
        "path": [4],
    }
    assert selector.get_support(indices=True).tolist() == [1, 4]


def test_a_redundant_copy_is_left_out():
    X = np.random.default_rng(0).normal(size=(200, 2))
    selector = PrismSelector().fit(np.c_[X, X], X.sum(axis=1) > 0)
    assert selector.get_support(indices=True).tolist() == [0, 1]


def test_contradictory_rows_go_to_their_majority():
    X = np.repeat([0, 1, 2], [10, 4, 2])[:, None]
    y = list("aaaaaaaaaa" + "bbba" + "cc")
    assert PrismClassifier().fit(X, y).predict([[0], [1], [2]]).tolist() == ["a", "b", "c"]


def test_identical_rows_give_only_the_default():
    model = PrismClassifier().fit(np.ones((5, 2)), [0, 1, 1, 1, 0])
    assert model.rules_text() == "by default: 1 (3/5)"
    assert model.predict([[7, 7]]) == [1]


@pytest.fixture
def noisy_corner():
    random = np.random.default_rng(0)
    X = random.normal(size=(1500, 40))
    return X, ((X[:, 3] > 0) & (X[:, 8] > 0)) ^ (random.random(1500) < 0.03)


def test_limits_keep_noise_out_of_the_rules(noisy_corner):
    assert PrismSelector().fit(*noisy_corner).class_support_.sum(axis=1).min() > 20
    limited = PrismSelector(criterion="gain", min_coverage=0.1, min_purity=0.9).fit(*noisy_corner)
    assert limited.get_support(indices=True).tolist() == [3, 8]
    sizes = np.bincount(noisy_corner[1])
    assert all(r.correct >= max(0.9 * r.covered, 0.1 * sizes[r.label]) for r in limited.rules_[1:])


@pytest.mark.parametrize("criterion", ["probability", "gain"])
def test_the_cap_on_features_holds_for_each_class(noisy_corner, criterion):
    selector = PrismSelector(criterion=criterion, max_features=3).fit(*noisy_corner)
    assert selector.class_support_.sum(axis=1).tolist() == [3, 3]


def test_a_class_that_no_rule_fits_still_gets_a_feature(noisy_corner):
    selector = PrismSelector(criterion="gain", min_coverage=0.9).fit(*noisy_corner)
    assert selector.class_support_.any(axis=1).all()
