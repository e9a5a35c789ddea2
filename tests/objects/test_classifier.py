"""`ObjectClassifier` finds the planted columns, and its rules are all that it needs."""

import numpy as np
import pandas as pd
import pytest
from pydantic import TypeAdapter
from sklearn.exceptions import NotFittedError

from pixelsieve import InputError, ObjectClassifier
from pixelsieve.model.objects import ObjectRules

KINDS = np.repeat(["single", "clump", "debris"], 50)
CLICKED = {row + 1: KINDS[row] for row in range(0, 150, 5)}


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    columns = {f"mean_{n}": rng.normal(size=150) for n in range(6)}
    columns["area"] = np.where(KINDS == "debris", 10, 90) + rng.uniform(0, 30, 150)
    columns["solidity"] = np.where(KINDS == "clump", 0.7, 0.9) + rng.uniform(0, 0.1, 150)
    columns["roundness"] = np.where(rng.random(150) < 0.2, np.nan, 1)
    place = {"image": "a", "id": np.arange(1, 151), "centroid_x": np.arange(150.0), "unit": "µm"}
    return pd.DataFrame(place | columns)


@pytest.mark.parametrize("selection", ["wrapper", "prism"])
def test_the_planted_columns_sort_the_other_objects(table, selection):
    sorter = ObjectClassifier(selection).fit(table, CLICKED)
    assert sorted(sorter.columns_) == ["area", "solidity"]
    assert sorter.predict(table).tolist() == KINDS.tolist()
    assert "debris if area ≤ 6" in sorter.rules_text()
    assert len(ObjectClassifier(selection, 1).fit(table, CLICKED).columns_) == 1


def test_stored_rules_sort_a_table_in_another_unit(table):
    stored = TypeAdapter(ObjectRules)
    rules = stored.validate_json(stored.dump_json(ObjectClassifier().fit(table, CLICKED).rules_))
    sorter = ObjectClassifier.from_rules(rules)
    other = table.assign(area=table["area"] * 1e6, unit="nm")
    assert sorter.predict(pd.concat([table, other])).tolist() == 2 * KINDS.tolist()
    assert len(sorter.predict(table[:0])) == 0
    with pytest.raises(InputError, match=r"area in µm.*measured in px"):
        sorter.predict(table.assign(unit="px"))
    with pytest.raises(InputError, match="'solidity'"):
        sorter.predict(table.drop(columns="solidity"))


def test_one_example_of_each_kind_gives_a_rule_on_size(table):
    table = table[["id", "unit", "area", *(f"mean_{n}" for n in range(6))]]
    sorter = ObjectClassifier().fit(table, {1: np.int64(1), 150: np.int64(2)})
    assert sorter.predict(table).tolist() == [1] * 100 + [2] * 50


def test_examples_are_named_without_doubt(table):
    both = pd.concat([table, table.assign(image="b")])
    with pytest.raises(InputError, match="2 objects with the id 1"):
        ObjectClassifier().fit(both, CLICKED)
    sorter = ObjectClassifier().fit(both, {("b", key): kind for key, kind in CLICKED.items()})
    assert sorter.rules_ == ObjectClassifier().fit(table, CLICKED).rules_
    with pytest.raises(InputError, match="0 objects with the id 999"):
        ObjectClassifier().fit(table, {1: "a", 999: "b"})
    with pytest.raises(InputError, match="at least two kinds"):
        ObjectClassifier().fit(table, {1: "a", 2: "a"})
    with pytest.raises(NotFittedError):
        ObjectClassifier().predict(table)
