"""Reproduce Tables 1 to 3 of Liu and Zhao (2018) on the UCI image segmentation table.

    python benchmarks/liu_zhao.py --data FOLDER --out FOLDER

The data folder holds ``uci_segment/segment.csv``. Scaling and selection happen inside each fold.
"""

import argparse
import csv
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import f1_score
from sklearn.model_selection import StratifiedKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import MinMaxScaler
from sklearn.tree import DecisionTreeClassifier

from pixelsieve import (
    CFSSelector,
    CommitteeClassifier,
    ForwardSelector,
    MultiTaskClassifier,
    PrismClassifier,
    PrismSelector,
    RippleDownRulesClassifier,
)

CLASSES = ["brickface", "sky", "foliage", "cement", "window", "path", "grass"]
MEASURES = ["accuracy", "precision", "recall", "f-measure"]
PAPER_SUBSETS = [  # for each class, a digit for each column
    "1100011011101101001",
    "0000000001000000000",
    "1111111111111111111",
    "1101111111111111011",
    "1111111111111111111",
    "0100000011001000001",
    "0100000001000000001",
]
PAPER_ACCURACY = {
    "all": {"MLP": 0.831, "tree": 0.959, "naive Bayes": 0.763, "3-NN": 0.963},
    "CFS": {"MLP": 0.788, "tree": 0.965, "naive Bayes": 0.816, "3-NN": 0.929},
}
PAPER_F_MEASURES = {  # for each class, then overall
    ("all", "3-NN"): [0.976, 1, 0.920, 0.944, 0.910, 0.992, 0.998, 0.963],
    ("CFS", "3-NN"): [0.900, 1, 0.864, 0.925, 0.837, 0.998, 0.979, 0.929],
    ("Prism", "multi-task"): [0.979, 1, 0.916, 0.934, 0.889, 0.995, 0.995, 0.958],
}

Method = tuple[str, str]
"""The selection and the learner."""


@dataclass
class Record:
    """What one method did on every fold of every repeat."""

    truth: list[np.ndarray] = field(default_factory=list)
    answers: list[np.ndarray] = field(default_factory=list)
    features: list[float] = field(default_factory=list)
    nodes: list[int] = field(default_factory=list)

    def accuracy(self) -> float:
        return (np.concatenate(self.truth) == np.concatenate(self.answers)).mean()

    def f_measures(self) -> list[float]:
        scores = f1_score(np.concatenate(self.truth), np.concatenate(self.answers), average=None)
        return [*scores, scores.mean()]


def read_table(path: Path) -> tuple[list[str], np.ndarray, np.ndarray]:
    with path.open(newline="") as file:
        header, *rows = csv.reader(file)
    values = np.array([row[:-1] for row in rows], float)
    return header[:-1], values, np.array([CLASSES.index(row[-1]) for row in rows])


def baselines() -> dict[str, object]:
    return {
        "MLP": MLPClassifier((10, 10), max_iter=100, random_state=0),
        "tree": DecisionTreeClassifier(criterion="entropy", random_state=0),
        "naive Bayes": GaussianNB(),
        "3-NN": KNeighborsClassifier(3),
    }


def methods(X: np.ndarray, y: np.ndarray) -> Iterator[tuple[Method, np.ndarray, object]]:
    """Each method's columns, selected on these rows alone, and its learner."""
    everything = np.ones(X.shape[1], bool)
    for selection, columns in ("all", everything), ("CFS", CFSSelector().fit(X, y).get_support()):
        for name, learner in baselines().items():
            yield (selection, name), columns, learner
    support = PrismSelector().fit(X, y).class_support_
    yield ("Prism", "multi-task"), everything, MultiTaskClassifier(support)
    for measure in MEASURES:
        learner = MultiTaskClassifier(support, confidence=measure)
        yield ("Prism", f"multi-task, by {measure}"), everything, learner
    for name, learner in ("3-NN", KNeighborsClassifier(3)), ("rules", RippleDownRulesClassifier()):
        yield ("wrapper", name), ForwardSelector(learner).fit(X, y).get_support(), learner
    yield ("all", "rules"), everything, RippleDownRulesClassifier()
    yield ("all", "committee"), everything, CommitteeClassifier()
    yield ("all", "Prism rules"), everything, PrismClassifier()


def cross_validate(X: np.ndarray, y: np.ndarray, repeats: int) -> dict[Method, Record]:
    records: dict[Method, Record] = defaultdict(Record)
    for seed in range(repeats):
        for train, test in StratifiedKFold(10, shuffle=True, random_state=seed).split(X, y):
            scaled = MinMaxScaler().fit(X[train]).transform(X)
            for method, columns, learner in methods(scaled[train], y[train]):
                learner.fit(scaled[train][:, columns], y[train])
                record = records[method]
                record.truth.append(y[test])
                record.answers.append(learner.predict(scaled[test][:, columns]))
                record.features.append(feature_count(learner))
                record.nodes.append(node_count(learner))
    return records


def feature_count(learner: object) -> float:
    if isinstance(learner, MultiTaskClassifier):
        return learner.class_support_.sum(axis=1).mean()
    return learner.n_features_in_


def node_count(learner: object) -> int:
    """A tree's nodes, or the rules; 0 for other learners."""
    if isinstance(learner, CommitteeClassifier):
        return sum(map(node_count, learner.estimators_))
    if isinstance(learner, DecisionTreeClassifier):
        return learner.tree_.node_count
    return len(getattr(learner, "rules_", []))


def markdown(header: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    header = list(header)
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def subsets_table(names: list[str], X: np.ndarray, y: np.ndarray) -> str:
    prism, cfs = PrismSelector().fit(X, y), CFSSelector().fit(X, y)
    ours, paper = prism.class_support_.astype(int), np.array([*map(list, PAPER_SUBSETS)], int)
    rows = [
        [name, *(f"{a} ({b})" for a, b in zip(own, theirs, strict=True))]
        for name, own, theirs in zip(
            [*names, "count"], [*ours.T, ours.sum(1)], [*paper.T, paper.sum(1)], strict=True
        )
    ]
    kept = cfs.get_feature_names_out(names)
    return (
        f"{markdown(['feature', *CLASSES], rows)}\n\nPrism has {len(prism.rules_) - 1} rules (247)."
        f" CFS keeps {len(kept)} features (8): {', '.join(kept)}."
    )


def accuracy_table(records: dict[Method, Record]) -> str:
    rows = [
        [selection, *(f"{records[selection, n].accuracy():.3f} ({paper[n]:.3f})" for n in paper)]
        for selection, paper in PAPER_ACCURACY.items()
    ]
    return markdown(["features", *PAPER_ACCURACY["all"]], rows)


def f_measure_table(records: dict[Method, Record]) -> str:
    columns = [
        [f"{a:.3f} ({b:.3f})" for a, b in zip(records[method].f_measures(), paper, strict=True)]
        for method, paper in PAPER_F_MEASURES.items()
    ]
    rows = zip([*CLASSES, "overall"], *columns, strict=True)
    return markdown(["class", "all", "CFS", "multi-task"], rows)


def methods_table(records: dict[Method, Record]) -> str:
    rows = [
        [
            *method,
            f"{r.accuracy():.4f}",
            f"{np.mean(r.features):.1f}",
            round(np.mean(r.nodes)) or "",
        ]
        for method, r in records.items()
    ]
    return markdown(["selection", "learner", "accuracy", "features", "nodes or rules"], rows)


def report(title: str, names: list[str], X: np.ndarray, y: np.ndarray, repeats: int) -> str:
    records = cross_validate(X, y, repeats)
    sections = {
        "Table 1: the features of each class, on all rows": subsets_table(names, X, y),
        "Table 2: accuracy": accuracy_table(records),
        "Table 3: F-measure of 3-NN": f_measure_table(records),
        "Every method": methods_table(records),
    }
    start = f"# {title} ({len(y)} rows)\n\nThe paper's figures are in brackets.\n"
    return start + "".join(f"\n## {name}\n\n{text}\n" for name, text in sections.items())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--repeats", type=int, default=3, help="shuffles of the 10 folds")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)  # the paper stops after 100 iterations
    names, X, y = read_table(arguments.data / "uci_segment" / "segment.csv")
    distinct = np.sort(np.unique(np.c_[X, y], axis=0, return_index=True)[1])
    arguments.out.mkdir(parents=True, exist_ok=True)
    for title, rows in ("With duplicates", slice(None)), ("Without duplicates", distinct):
        text = report(title, names, X[rows], y[rows], arguments.repeats)
        (arguments.out / f"liu-zhao-{title.lower().replace(' ', '-')}.md").write_text(text)
        print(text, flush=True)


if __name__ == "__main__":
    main()
