"""`ObjectClassifier`: learn from a few objects of each kind, and sort the rest by plain rules."""

import math
from collections.abc import Mapping
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy.special import softmax
from scipy.stats import rankdata
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import scale
from sklearn.utils.validation import check_is_fitted

from pixelsieve.errors import InputError
from pixelsieve.learners._validation import check_choice
from pixelsieve.learners.prism import PrismClassifier
from pixelsieve.learners.rules import Rule
from pixelsieve.model.objects import PIXELS, Condition, ObjectRule, ObjectRules
from pixelsieve.objects.grid import unit_factor
from pixelsieve.objects.table import PLACE_COLUMNS, length_power
from pixelsieve.selection.forward import ForwardSelector

if TYPE_CHECKING:
    import pandas as pd

_UNDEFINED = 1e30
"""Stands for NaN. A shape's ratio is undefined where it has no width, so it counts as large."""

_SECOND_CHOICE = (
    *("axis_", "feret_", "perimeter", "surface_area", "roundness", "solidity"),
    *("area_of_", "volume_of_", "sum_", "std_", "min_", "max_", "median_"),
)
"""Columns that start so mostly repeat the size, concavity, aspect ratio and mean. Among so many
similar columns, one wins by luck on a few examples. So they must lower the error clearly."""
_CLEAR_GAIN = 0.15
"""By how much the second-choice columns must lower the error."""
_LEAST_COVERAGE = 0.2
"""A rule must cover this share of its kind, so that one odd example gets no rule to itself."""
_LEAST_PURITY = 0.9
"""This share of the examples that a rule covers must be of the rule's kind."""
_MOST_FOLDS = 5
_MOST_SCALED = 3
"""The wrapper clips its compressed values here, so that no outlier decides a distance."""


class ObjectClassifier(BaseEstimator):
    """Classifies objects into kinds, such as single, clump and debris, by a few measurements.

    Parameters
    ----------
    selection : {"wrapper", "prism"}
        How the columns are chosen. The wrapper adds the one that most helps to tell held-out
        examples apart, until none does. Prism takes those that its rules need.
    max_columns
        The most columns that the rules may use.

    Attributes
    ----------
    rules_ : ObjectRules
        Prism's rules on the chosen columns, as plain data.
    columns_ : list of str
        The columns that they test.

    References
    ----------
    .. [1] R. Herbrich and T. Scheffer, "Generation of task-specific segmentation procedures as a
       model selection task", Workshop on Visual Information Processing, Sydney, 1997.
    .. [2] H. Liu and H. Zhao, "Multi-task feature selection for advancing performance of image
       segmentation", 2018.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"id": [1, 2, 3, 4], "unit": "µm", "area": [90, 12, 50, 20]})
    >>> sorter = ObjectClassifier().fit(table, {1: "nucleus", 2: "debris", 3: "nucleus"})
    >>> print(sorter.rules_text())
    debris if area ≤ 31 µm²
    otherwise nucleus
    >>> sorter.predict(table).tolist()
    ['nucleus', 'debris', 'nucleus', 'debris']
    """

    rules_: ObjectRules

    def __init__(self, selection: str = "wrapper", max_columns: int = 4) -> None:
        self.selection = selection
        self.max_columns = max_columns

    @classmethod
    def from_rules(cls, rules: ObjectRules) -> Self:
        """Return a fitted classifier that applies the given rules.

        Parameters
        ----------
        rules
            The `rules_` of another classifier, such as the rules that a model keeps.

        Returns
        -------
        ObjectClassifier
        """
        classifier = cls()
        classifier.rules_ = rules
        return classifier

    @property
    def columns_(self) -> list[str]:
        """The names of the measurements (columns of the object table) that the rules test."""
        return list(dict.fromkeys(c.column for rule in self.rules_.rules for c in rule.conditions))

    def fit(self, table: "pd.DataFrame", kinds: Mapping[Any, str | int]) -> Self:
        """Choose the columns that tell the examples' kinds apart, and learn rules on them.

        Parameters
        ----------
        table
            What `measure_objects` returned, or several such tables joined. Every numeric column
            is a candidate, but for those that name and place the objects.
        kinds
            The kind of each example, by its id, or by (image, id) if ids repeat in the table.

        Returns
        -------
        self
            The fitted classifier.
        """
        check_choice("selection", self.selection, ("wrapper", "prism"))
        if not isinstance(self.max_columns, Integral) or self.max_columns < 1:
            raise InputError(f"max_columns is {self.max_columns!r}. Give a whole number from 1.")
        names = list(dict.fromkeys(np.asarray(kind).item() for kind in kinds.values()))
        if len(names) < 2:
            raise InputError("To sort objects, mark some examples of at least two kinds.")
        examples = _examples(table, kinds)
        labels = np.array([names.index(kind) for kind in kinds.values()])
        unit = str(_units(examples)[0])
        values = {name: _values(examples, name, unit) for name in _candidates(examples)}
        values = {name: column for name, column in values.items() if column.min() < column.max()}
        if not values:
            raise InputError("The examples are alike in every column. Mark other objects.")
        matrix = np.column_stack(list(values.values()))
        choose = _by_wrapper if self.selection == "wrapper" else _by_prism
        chosen, error = choose(matrix, labels, self.max_columns)
        preferred = np.flatnonzero([not str(name).startswith(_SECOND_CHOICE) for name in values])
        if 0 < len(preferred) < len(values):
            simpler, simpler_error = choose(matrix[:, preferred], labels, self.max_columns)
            if simpler_error <= error + _CLEAR_GAIN:
                chosen = preferred[simpler]
        columns = [list(values)[index] for index in chosen]
        self.rules_ = _rules(_prism().fit(matrix[:, chosen], labels), columns, names, unit)
        return self

    def predict(self, table: "pd.DataFrame") -> np.ndarray:
        """Return the kind of each object in a table.

        Parameters
        ----------
        table
            What `measure_objects` returned. Its sizes are converted to the rules' unit.

        Returns
        -------
        ndarray
            A kind for each row.
        """
        check_is_fitted(self, "rules_")
        values = {name: _values(table, name, self.rules_.unit) for name in self.columns_}
        rules = self.rules_.rules
        deciding = np.full(len(table), len(rules))
        for number, rule in reversed(list(enumerate(rules))):
            applies = np.ones(len(table), bool)
            for test in rule.conditions:
                if test.above is not None:
                    applies &= values[test.column] > test.above
                if test.up_to is not None:
                    applies &= values[test.column] <= test.up_to
            deciding[applies] = number
        kinds = [*(rule.kind for rule in rules), self.rules_.default]
        are_one_type = len(set(map(type, kinds))) == 1
        return np.array(kinds, None if are_one_type else object)[deciding]

    def rules_text(self) -> str:
        """Return the rules in words.

        Returns
        -------
        str
            Plain text, with a line for each rule. The first that applies decides.
        """
        check_is_fitted(self, "rules_")
        lines = [
            f"{rule.kind} if " + " and ".join(_text(c, self.rules_.unit) for c in rule.conditions)
            for rule in self.rules_.rules
        ]
        return "\n".join([*lines, f"otherwise {self.rules_.default}"])


def _examples(table: "pd.DataFrame", kinds: Mapping[Any, Any]) -> "pd.DataFrame":
    """Return the object table's row for each labelled example, keyed by id or by (image, id)."""
    ids = _column(table, "id").to_numpy()
    rows = []
    for key in kinds:
        image, number = key if isinstance(key, tuple) else (None, key)
        matches = np.flatnonzero(ids == number)
        if image is not None:
            matches = matches[_column(table, "image").iloc[matches] == image]
        if len(matches) != 1:
            raise InputError(
                f"The table has {len(matches)} objects with the id {key!r}. Name each example by "
                "an id that occurs once, or by (image, id)."
            )
        rows.append(matches[0])
    return table.iloc[rows]


def _candidates(table: "pd.DataFrame") -> list[str]:
    """Return the names of the numeric columns that a rule may use.

    Ids and positions are left out. So are the pixel count and the equivalent diameter, which only
    repeat the area or volume.
    """
    repeats = ("pixels", "equivalent_diameter") if {"area", "volume"} & set(table) else ()
    numeric = table.select_dtypes(["number", "bool"])
    return [name for name in numeric if name not in (*PLACE_COLUMNS, *repeats)]


def _column(table: "pd.DataFrame", name: str) -> "pd.Series":
    if name not in table:
        raise InputError(
            f"Sorting needs the column {name!r}, which the table of objects lacks. Measure an "
            "image with the same axes and channel names, or sort its objects anew."
        )
    return table[name]


def _units(table: "pd.DataFrame") -> np.ndarray:
    """Return each row's unit of length. A table without the column ``unit`` is in pixels."""
    return np.asarray(table["unit"].fillna("")) if "unit" in table else np.full(len(table), PIXELS)


def _values(table: "pd.DataFrame", name: str, unit: str) -> np.ndarray:
    """Return a column as finite floats, with lengths, areas and volumes converted to `unit`."""
    values = _column(table, name).to_numpy(np.float64, copy=True)
    power = length_power(name)
    if power:
        units = _units(table)
        for measured_in in set(units):
            factor = unit_factor(measured_in, unit)
            if factor is None:
                raise InputError(
                    f"The rules take {name} in {unit or 'an unnamed unit'}, but the objects were "
                    f"measured in {measured_in or 'an unnamed unit'}. Give both a pixel size, or "
                    "neither."
                )
            values[units == measured_in] *= factor**power
    return np.nan_to_num(values, nan=_UNDEFINED, posinf=_UNDEFINED, neginf=-_UNDEFINED)


def _prism(most: int | None = None) -> PrismClassifier:
    """Return an unfitted Prism rule learner for objects, with `most` as its `max_features`."""
    return PrismClassifier(
        criterion="gain", min_coverage=_LEAST_COVERAGE, min_purity=_LEAST_PURITY, max_features=most
    )


def _by_wrapper(matrix: np.ndarray, labels: np.ndarray, most: int) -> tuple[np.ndarray, float]:
    """Choose up to `most` columns by forward selection. Return their indices and their error.

    The error is the Brier score on held-out examples, as counts of errors tie on so few examples.
    """
    typical = np.median(np.abs(matrix), axis=0).clip(1e-30)
    compressed = np.arcsinh(matrix / typical).clip(-_MOST_SCALED, _MOST_SCALED)
    # Ranks withstand outliers, and values show how wide a margin is.
    scaled = scale(rankdata(matrix, axis=0)) + scale(compressed)
    folds = min(_MOST_FOLDS, np.bincount(labels).min())
    all_rows = np.arange(len(labels))
    cv = StratifiedKFold(folds) if folds > 1 else [(all_rows, all_rows)]
    selector = ForwardSelector(
        _NearestMean(), cv, criterion="brier", max_features=most, balanced=True
    )
    selector.fit(scaled, labels)
    return selector.order_, float(selector.errors_[len(selector.order_) - 1])


class _NearestMean(ClassifierMixin, BaseEstimator):
    """A classifier whose probabilities fall with the distance to each class's mean.

    It needs no variance, so it works with a single example of a class.
    """

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.classes_ = np.unique(y)
        self.means_ = np.array([X[y == label].mean(axis=0) for label in self.classes_])
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return np.asarray(softmax(-((X[:, None] - self.means_) ** 2).mean(axis=2), axis=1))


def _by_prism(matrix: np.ndarray, labels: np.ndarray, most: int) -> tuple[np.ndarray, float]:
    """Choose up to `most` columns that Prism's best rules use. Return their indices and error.

    The error is the share of misclassified examples, plus a penalty for each column, because enough
    columns fit any few examples.
    """
    rules = sorted(_prism(most).fit(matrix, labels).rules_, key=lambda rule: -rule.correct)
    used = dict.fromkeys(term.column for rule in rules for term in rule.terms)
    chosen = np.array(list(used)[:most] or [0])
    accuracy = _prism().fit(matrix[:, chosen], labels).score(matrix[:, chosen], labels)
    return chosen, 1 - accuracy + _CLEAR_GAIN / 2 * len(chosen)


def _rules(prism: PrismClassifier, columns: list[str], kinds: list[Any], unit: str) -> ObjectRules:
    """Convert a fitted Prism learner into plain rules that name their columns and kinds."""

    def limit(value: float) -> float | None:
        return float(value) if math.isfinite(value) else None

    default, *ordered = prism.rules_
    # A rule for the default kind matters only if it keeps objects from a later rule.
    learnt = [
        rule
        for place, rule in enumerate(ordered)
        if rule.label != default.label
        or any(other.label != rule.label and _overlap(rule, other) for other in ordered[place:])
    ]
    rules = [
        ObjectRule(
            kinds[rule.label],
            tuple(Condition(columns[t.column], limit(t.low), limit(t.high)) for t in rule.terms),
        )
        for rule in learnt
    ]
    return ObjectRules(tuple(rules), kinds[default.label], unit)


def _overlap(rule: Rule, other: Rule) -> bool:
    """Return whether one object could meet the conditions of both rules."""
    pairs = ((a, b) for a in rule.terms for b in other.terms if a.column == b.column)
    return all(max(a.low, b.low) < min(a.high, b.high) for a, b in pairs)


def _text(test: Condition, unit: str) -> str:
    """Return a condition as text with its unit, such as "area ≤ 31 µm²"."""
    power = length_power(test.column)
    exponent = {2: "²", 3: "³"}.get(power, "")
    suffix = f" {unit}{exponent}" if power and unit else ""
    if test.above is None:
        return f"{test.column} ≤ {test.up_to:.4g}{suffix}"
    if test.up_to is None:
        return f"{test.column} > {test.above:.4g}{suffix}"
    return f"{test.above:.4g}{suffix} < {test.column} ≤ {test.up_to:.4g}{suffix}"
