"""Run the scribble protocol, and print its tables.

python benchmarks/scribbles.py --data FOLDER [--seeds 0 1 2] [--methods NAME ...]
"""

import argparse
from itertools import product
from pathlib import Path

import numpy as np
from analyst import load_case
from baseline import Baseline
from tasks import SETS, Task, load_task, mean_iou

from pixelsieve import Segmenter
from pixelsieve.recipes import METHODS

OPTIONS = {name: method.parameters for name, method in METHODS.items()}
OPTIONS["position"] = {"position": True}
FULLY_LABELLED = ("fluo_nuclei", "xct_sandstone", "sem_uhcs", "fundus_vessels", "em_isbi2012")
SMOOTHINGS = (1, 2, 4, 8)


def balanced_accuracy(truths: list[np.ndarray], predictions: list[np.ndarray]) -> float:
    truth, found = (np.concatenate([a.ravel() for a in arrays]) for arrays in (truths, predictions))
    return float(np.mean([np.mean(found[truth == c] == c) for c in np.unique(truth[truth > 0])]))


def score(method: str, task: Task) -> dict[str, float]:
    """The columns that one method adds to the table, in percent."""
    if method == "baseline":
        peer = Baseline().fit(task.train_images, task.scribbles)
        shares = [peer.probabilities(image) for image in task.test_images]
        return {
            f"baseline σ={sigma}": 100
            * mean_iou(task.test_truths, [peer.labels(s, sigma) for s in shares])
            for sigma in (0, *SMOOTHINGS)
        }
    model = Segmenter(**OPTIONS[method]).fit(
        task.train_images, task.scribbles, spacing=task.spacing
    )
    found = [model.predict(image, force=True) for image in task.test_images]
    columns = {method: 100 * mean_iou(task.test_truths, found)}
    if method == "committee":
        true, said = balanced_accuracy(task.test_truths, found), model.estimated_accuracy_
        said = np.nan if said is None else said
        columns |= {"true": 100 * true, "estimated": 100 * said, "error": 100 * abs(true - said)}
    return columns


def full_masks(seeds: list[int], data: Path) -> None:
    """Train on one image's whole truth, and score that same image."""
    rows = {name: [] for name in FULLY_LABELLED}
    for name, seed in product(rows, seeds):
        image, truth, *_ = load_case(name, seed, data)
        found = Segmenter().fit(image, truth).predict(image)
        rows[name].append({"full mask": 100 * mean_iou([truth], [found])})
    print_table(rows, {})


def print_table(runs: dict[str, list[dict[str, float]]], groups: dict[str, list[str]]) -> None:
    """Each set's mean over its runs, then the mean of each group of sets."""
    columns = list(next(iter(runs.values()))[0])
    rows = {
        name: {c: np.mean([run[c] for run in own]) for c in columns} for name, own in runs.items()
    }
    means = {
        title: {column: np.mean([rows[name][column] for name in names]) for column in columns}
        for title, names in groups.items()
        if names
    }
    print("| set |", " | ".join(columns), "|\n|---|" + "---:|" * len(columns))
    for name, row in (rows | means).items():
        print(f"| {name} |", " | ".join(f"{row[column]:.1f}" for column in columns), "|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    choices = [*OPTIONS, "baseline"]
    parser.add_argument("--methods", nargs="+", choices=choices, default=choices)
    arguments = parser.parse_args()
    rows = {}
    for name in arguments.sets:
        tasks = (load_task(name, seed, arguments.data) for seed in arguments.seeds)
        rows[name] = [
            {k: v for method in arguments.methods for k, v in score(method, task).items()}
            for task in tasks
        ]
    real = [name for name in rows if "brodatz" not in name]
    print_table(rows, {"mean without textures": real, "mean": list(rows)})
    print()
    full_masks(arguments.seeds, arguments.data)


if __name__ == "__main__":
    main()
