"""Run the interactive protocol, and print its table.

python benchmarks/accuracy.py --data FOLDER [--seeds 0 1 2] [--methods NAME ...] [--left-out FOLDER]
    [--sets NAME ... | --more-sets]

With --left-out, each set is scored by the rules that benchmarks/learn_rule.py learnt without it.
"""

import argparse
from pathlib import Path

import numpy as np
from analyst import MORE_SETS, SETS, Case, load_case, rounds
from scribbles import balanced_accuracy, print_table
from specimens import area_error
from tasks import mean_iou

from pixelsieve import Segmenter, learnt
from pixelsieve.features import BANKS, gabor_filters
from pixelsieve.recipes import METHODS

BANK = gabor_filters(*BANKS[32], smoothing=4)
OPTIONS = {name: method.parameters for name, method in METHODS.items()}
OPTIONS |= {f"gabor-{name}": {"features": BANK, "selection": name} for name in ("wrapper", "prism")}


def score(method: str, case: Case) -> dict[str, float]:
    """The protocol's three scores, how often a class lost paint, and how good the estimate was."""
    scores, losses, estimates = [], [], []
    for strokes, model, shown in rounds(case, Segmenter(**OPTIONS[method]).fit):
        unpainted = np.where(strokes, 0, case.truth)
        scores.append(mean_iou([unpainted], [shown]))
        losses.append(any(np.mean(shown[strokes == i] == i) < 0.9 for i in model.classes_))
        if model.estimate_.interval:
            true, (low, high) = balanced_accuracy([unpainted], [shown]), model.estimate_.interval
            estimates.append(
                [abs(model.estimated_accuracy_ - true), low <= true <= high, high - low]
            )
    carried = mean_iou(case.other_truths, [model.predict(i, force=True) for i in case.others])
    columns = {
        "first": scores[0],
        "corrected": scores[-1],
        "carried": carried,
        "area error": area_error(case.truth, shown) / 100,
        "lost paint": np.mean(losses),
    }
    columns |= dict(zip(("error", "in range", "width"), np.mean(estimates, axis=0), strict=True))
    return {name: 100 * float(value) for name, value in columns.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--sets", nargs="+", choices=SETS + MORE_SETS, default=SETS)
    parser.add_argument("--more-sets", action="store_const", const=MORE_SETS, dest="sets")
    parser.add_argument("--methods", nargs="+", choices=OPTIONS, default=["committee"])
    parser.add_argument("--left-out", type=Path)
    arguments = parser.parse_args()
    for method in arguments.methods:
        rows = {}
        for name in arguments.sets:
            if arguments.left_out:
                learnt.FOLDER = arguments.left_out / name
            rows[name] = [
                score(method, load_case(name, seed, arguments.data)) for seed in arguments.seeds
            ]
        print(f"\n{method}\n")
        print_table(rows, {"mean": list(rows)})
        errors = [run["area error"] for runs in rows.values() for run in runs]
        print(f"\nThe median area error, when corrected, is {np.median(errors):.1f}%.")


if __name__ == "__main__":
    main()
