"""Time the table estimators beside their peers, in one run, with all cores for each side.

    python benchmarks/tables.py [--size small|large] [--only NAME ...]

Our side is warm, and the best of three. A peer runs once, after its workers have started.
"""

import argparse
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from sklearn.datasets import make_classification
from sklearn.feature_selection import SequentialFeatureSelector, mutual_info_classif
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier
from timing import once

from pixelsieve import (
    CFSSelector,
    ForwardSelector,
    MultiTaskClassifier,
    PrismSelector,
    RippleDownRulesClassifier,
)
from pixelsieve._compiled.threads import thread_map

CLASSES = 4
TILE = 128


class Timing(NamedTuple):
    work: str
    peer: str
    seconds: float
    peer_seconds: float
    note: str

    def row(self) -> str:
        times = f"{self.seconds:.3f} | {self.peer_seconds:.2f}"
        ratio = self.peer_seconds / self.seconds
        return f"| {self.work} | {self.peer} | {times} | {ratio:.1f} | {self.note} |"


def best_of_three(work: Callable[[], object]) -> float:
    return min(once(work) for _ in range(3))


def table(rows: int, columns: int) -> tuple[np.ndarray, np.ndarray]:
    """Overlapping classes, with a fifth of the columns informative and a fifth redundant."""
    return make_classification(
        rows,
        columns,
        n_informative=min(columns // 5, 20),
        n_redundant=columns // 5,
        n_classes=CLASSES,
        n_clusters_per_class=1,
        random_state=0,
    )


def time_wrapper(name: str, ours: object, theirs: object, large: bool) -> Timing:
    """Both sides take the same number of steps, with 10 folds."""
    rows, columns, steps = (1000, 64, 14) if large else (300, 16, 4)
    X, y = table(rows, columns)
    selector = ForwardSelector(ours, patience=steps, max_features=steps)
    seconds = best_of_three(lambda: selector.fit(X, y))
    peer = SequentialFeatureSelector(theirs, n_features_to_select=1, cv=10, n_jobs=-1)
    peer.fit(X[:, :2], y)
    peer_seconds = once(lambda: peer.set_params(n_features_to_select=steps).fit(X, y))
    shared = peer.get_support()[selector.path_].sum()
    return Timing(
        f"wrapper with {name}, {rows} x {columns}",
        f"SequentialFeatureSelector({type(theirs).__name__})",
        seconds,
        peer_seconds,
        f"{shared} of {steps} picks the same",
    )


def wrapper_neighbours(large: bool) -> Timing:
    return time_wrapper("3-NN", KNeighborsClassifier(3), KNeighborsClassifier(3), large)


def wrapper_rules(large: bool) -> Timing:
    tree = DecisionTreeClassifier(criterion="entropy", random_state=0)
    return time_wrapper("ripple-down rules", RippleDownRulesClassifier(), tree, large)


def feature_planes(side: int, columns: int) -> tuple[np.ndarray, np.ndarray]:
    """Codes like those of a filter bank: regions plus noise, blurred by 1 to 8 pixels."""
    random = np.random.default_rng(0)
    fields = ndimage.gaussian_filter(random.normal(size=(CLASSES, side, side)), (0, 24, 24))
    labels = fields.argmax(axis=0)
    planes = []
    for sigma in np.resize([1, 2, 4, 8], columns):
        noise = ndimage.gaussian_filter(random.normal(size=labels.shape), sigma)
        signal = ndimage.gaussian_filter(random.normal(size=CLASSES)[labels], sigma)
        planes.append(128 + 25 * (signal + noise / noise.std()))
    return np.clip(planes, 0, 255).astype(np.uint8), labels


def multitask_prediction(large: bool) -> Timing:
    side, rows, subset = (512, 10_000, 12) if large else (256, 2000, 6)
    codes, labels = feature_planes(side, 32)
    pixels, random = codes.reshape(len(codes), -1).T, np.random.default_rng(1)
    drawn = random.choice(len(pixels), rows, replace=False)
    X, y = pixels[drawn], labels.ravel()[drawn]
    support = random.permuted(np.tile(np.arange(len(codes)) < subset, (CLASSES, 1)), axis=1)
    model = MultiTaskClassifier(support, scale=False).fit(X, y).to_neighbours()
    peers = [
        KNeighborsClassifier(3, n_jobs=-1).fit(X[:, own], y == label)
        for label, own in enumerate(support)
    ]
    strips = np.split(codes, side // TILE, axis=1)
    ours, theirs = [], []
    seconds = best_of_three(lambda: ours.append(list(thread_map(model.scores, strips))))
    tasks = zip(peers, support, strict=True)
    peer_seconds = once(lambda: theirs.extend(p.predict_proba(pixels[:, s]) for p, s in tasks))
    shares = np.array(theirs)[:, :, 1]
    same = np.concatenate(ours[0], axis=1).argmax(axis=0).ravel() == shares.argmax(axis=0)
    return Timing(
        f"multi-task 3-NN, {side} x {side} pixels, {rows} rows, {subset} columns a class",
        "KNeighborsClassifier on the same subsets",
        seconds,
        peer_seconds,
        f"{same[shares.any(axis=0)].mean():.1%} the same where a class has a vote",
    )


def time_prism(name: str, selector: PrismSelector, large: bool) -> Timing:
    X, y = table(10_000, 1500) if large else table(1000, 150)
    tree = DecisionTreeClassifier(criterion="entropy", random_state=0)
    return Timing(
        f"Prism, {name}, {X.shape[0]} x {X.shape[1]}",
        "one entropy tree (it has no use for a second core)",
        best_of_three(lambda: selector.fit(X, y)),
        once(lambda: tree.fit(X, y)),
        f"{len(selector.rules_) - 1} rules, {selector.support_.sum()} columns",
    )


def prism_pure(large: bool) -> Timing:
    return time_prism("pure rules", PrismSelector(), large)


def prism_limited(large: bool) -> Timing:
    selector = PrismSelector(criterion="gain", min_coverage=0.05, min_purity=0.9, max_features=12)
    return time_prism("with limits", selector, large)


def cfs(large: bool) -> Timing:
    X, y = table(10_000, 1500) if large else table(1000, 150)
    selector = CFSSelector()
    return Timing(
        f"CFS, {X.shape[0]} x {X.shape[1]}",
        "mutual_info_classif (relevance only)",
        best_of_three(lambda: selector.fit(X, y)),
        once(lambda: mutual_info_classif(X, y, random_state=0, n_jobs=-1)),
        f"{selector.support_.sum()} columns",
    )


BENCHMARKS = {
    run.__name__: run
    for run in (
        wrapper_neighbours,
        wrapper_rules,
        multitask_prediction,
        prism_pure,
        prism_limited,
        cfs,
    )
}


def report(names: list[str], sizes: list[str]) -> None:
    print("\n| work | peer | ours (s) | peer (s) | ratio | note |\n" + "|---" * 6 + "|")
    for name in names:
        for size in sizes:
            print(BENCHMARKS[name](size == "large").row(), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--size", nargs="+", choices=["small", "large"], default=["small", "large"])
    parser.add_argument("--only", nargs="+", choices=BENCHMARKS, default=list(BENCHMARKS))
    arguments = parser.parse_args()
    report(arguments.only, arguments.size)


if __name__ == "__main__":
    main()
