"""A committee of classifiers with a majority vote.

As in the paper, a member of the committee is called a hypothesis.
"""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, clone
from sklearn.utils import check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted

from pixelsieve.errors import InputError
from pixelsieve.learners._validation import Estimator, map_for, query_table, training_table
from pixelsieve.learners.forest import Forest
from pixelsieve.learners.ripple import RippleDownRulesClassifier
from pixelsieve.learners.rules import RuleClassifier, Value, column_names, forest_of


class CommitteeClassifier(ClassifierMixin, Estimator):
    """The majority vote of several classifiers, as in Herbrich and Scheffer (1997).

    The paper calls them hypotheses, and does not say how they come to differ. Here each one learns
    from a bootstrap sample, drawn within each class so that no class is lost. A tied vote goes to
    the first class.

    Parameters
    ----------
    estimator : classifier, optional
        The learner. Ripple-down rules by default.
    n_estimators : int
        The number of hypotheses.
    random_state : int, RandomState or None
        Seeds the samples, and the learners that take a seed.

    Attributes
    ----------
    estimators_ : list of classifiers
        The hypotheses. They predict indices into `classes_`.

    References
    ----------
    .. [1] R. Herbrich and T. Scheffer, "Generation of task-specific segmentation procedures as a
       model selection task", Workshop on Visual Information Processing, Sydney, 1997.
    """

    def __init__(
        self, estimator: Any = None, n_estimators: int = 10, random_state: Any = 0
    ) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Train each classifier of the committee on its own bootstrap sample of the table.

        Parameters
        ----------
        X : array-like, (rows, features)
            The table.
        y : array-like, (rows,)
            The class of each row.

        Returns
        -------
        self
            The fitted estimator.
        """
        check_scalar(self.n_estimators, "n_estimators", Integral, min_val=1)
        table, self.classes_, labels = training_table(self, X, y)
        learner = RippleDownRulesClassifier() if self.estimator is None else self.estimator
        seeded = [name for name in learner.get_params() if name.endswith("random_state")]
        rows_by_class = [np.flatnonzero(labels == label) for label in range(len(self.classes_))]

        def learn(seed: int) -> Any:
            random = np.random.default_rng(seed)
            rows = np.concatenate([random.choice(group, len(group)) for group in rows_by_class])
            member = clone(learner).set_params(**dict.fromkeys(seeded, seed))
            return member.fit(table[rows], labels[rows])

        seeds = check_random_state(self.random_state).randint(2**31 - 1, size=self.n_estimators)
        self.estimators_ = list(map_for(self.estimator)(learn, seeds.tolist()))
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Return each class's share of the members' votes, for each row.

        Parameters
        ----------
        X : array-like, (rows, features)
            The table.

        Returns
        -------
        ndarray, (rows, classes)
            In the order of `classes_`. Each row sums to 1.
        """
        table = query_table(self, X)
        votes = np.zeros((len(table), len(self.classes_)))
        map_all = map_for(self.estimator)
        for labels in map_all(lambda member: member.predict(table), self.estimators_):
            votes[np.arange(len(table)), labels] += 1
        return votes / len(self.estimators_)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the class with the most votes, for each row.

        Parameters
        ----------
        X : array-like, (rows, features)
            The table.

        Returns
        -------
        ndarray, (rows,)
            Entries of `classes_`.
        """
        winners = self.predict_proba(X).argmax(axis=1)
        return self.classes_[winners]

    def to_forest(self) -> Forest:
        """Convert the members' rules to a `Forest`, which classifies images of binned features.

        Returns
        -------
        Forest
            It predicts indices into `classes_`. For up to 10 members, its votes are those of
            `predict_proba`. With more, a pixel on which the first 10 agree gets all votes.
        """
        return forest_of([member.graph_ for member in self._rule_sets()], len(self.classes_))

    def rules_text(
        self,
        feature_names: Sequence[str] | None = None,
        class_names: Sequence[Any] | None = None,
        value: Value | None = None,
    ) -> str:
        """Return the rules of every member as text.

        Parameters
        ----------
        feature_names
            A name for each column.
        class_names
            A name for each class, in the order of `classes_`.
        value
            ``value(column, threshold)`` gives the number or word to print for a threshold.

        Returns
        -------
        str
            The text of `RuleClassifier.rules_text` for each hypothesis.
        """
        members = self._rule_sets()
        names = column_names(self) if feature_names is None else feature_names
        classes = list(self.classes_) if class_names is None else class_names
        return "\n\n".join(
            f"Hypothesis {number}\n{member.rules_text(names, classes, value)}"
            for number, member in enumerate(members, 1)
        )

    def _rule_sets(self) -> list[RuleClassifier]:
        check_is_fitted(self)
        if not isinstance(self.estimators_[0], RuleClassifier):
            raise InputError(f"A committee of {self.estimator!r} has no rules. Use a rule learner.")
        return self.estimators_
