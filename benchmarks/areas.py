"""Score areas and volumes: on plain specimens beside a plain threshold, and on four volumes.

python benchmarks/areas.py [--data FOLDER] [--seeds 0 1 2] [--methods NAME ...] [--left-out FOLDER]

Without --data, only the generated specimens and the generated rock are scored.
"""

import argparse
from pathlib import Path

import analyst
import numpy as np
import specimens
import volumes
from scipy import ndimage
from scribbles import balanced_accuracy, print_table
from tasks import mean_iou

from pixelsieve import Segmenter, learnt
from pixelsieve.recipes import METHODS


class PlainThreshold:
    """The peer: a blur of sigma 1, and then the nearest of the paint's median tones."""

    def __init__(self, image: np.ndarray, strokes: np.ndarray) -> None:
        self.ids = np.unique(strokes[strokes > 0])
        values = self._blurred(image)
        self.tones = np.array([np.median(values[strokes == i], axis=0) for i in self.ids])

    def predict(self, image: np.ndarray) -> np.ndarray:
        distances = np.linalg.norm(self._blurred(image)[..., None, :] - self.tones, axis=-1)
        return self.ids[distances.argmin(axis=-1)]

    @staticmethod
    def _blurred(image: np.ndarray) -> np.ndarray:
        return ndimage.gaussian_filter(np.atleast_3d(image).astype(float), 1, axes=(0, 1))


def first_and_last(truth: np.ndarray, played: list) -> dict[str, float]:
    """Score the first and the last round: the IoU, and the error of the area."""
    columns = {}
    for name, (strokes, _, shown) in (("first", played[0]), ("corrected", played[-1])):
        columns[f"IoU, {name}"] = 100 * mean_iou([np.where(strokes, 0, truth)], [shown])
        columns[f"area error, {name}"] = specimens.area_error(truth, shown)
    return columns


def specimen_scores(method: str, case: analyst.Case) -> dict[str, float]:
    """Score one method and the plain threshold, and see how often the range holds the truth."""
    played = list(analyst.rounds(case, lambda *given: fitted(method, *given)))
    peer = first_and_last(case.truth, list(analyst.rounds(case, PlainThreshold)))
    holds = []
    for strokes, model, shown in played:
        if model.estimate_.interval:
            low, high = model.estimate_.interval
            holds.append(
                low <= balanced_accuracy([np.where(strokes, 0, case.truth)], [shown]) <= high
            )
    columns = first_and_last(case.truth, played) | {"in range": 100 * np.mean(holds)}
    return columns | {f"plain threshold's {name}": value for name, value in peer.items()}


def fitted(method: str, image: np.ndarray, strokes: np.ndarray, spacing=None) -> Segmenter:
    return Segmenter(**METHODS[method].parameters).fit(image, strokes, spacing=spacing)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=["committee"])
    parser.add_argument("--left-out", type=Path)
    arguments = parser.parse_args()
    shipped = learnt.FOLDER
    for method in arguments.methods:
        print(f"\n{method}\n")
        rows = {}
        for name in specimens.NAMES:
            cases = (specimens.load_specimen(name, seed) for seed in arguments.seeds)
            rows[name] = [specimen_scores(method, case) for case in cases]
        print_table(rows, {"mean": list(rows)})
        rows = {}
        for name in volumes.VOLUMES if arguments.data else ["rock"]:
            is_left_out = arguments.left_out and name != "rock"
            learnt.FOLDER = arguments.left_out / name if is_left_out else shipped
            rows[name] = []
            for seed in arguments.seeds:
                case = volumes.load_volume(name, seed, arguments.data)
                played = volumes.rounds(case, lambda *given, own=method: fitted(own, *given))
                rows[name].append(first_and_last(case.truth, list(played)))
        learnt.FOLDER = shipped
        print()
        print_table(rows, {"mean": list(rows)})


if __name__ == "__main__":
    main()
