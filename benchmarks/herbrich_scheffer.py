"""Reproduce the experiments of Herbrich and Scheffer (1997): tables on stdout, figures in a folder.

python benchmarks/herbrich_scheffer.py --data FOLDER [--out results]

As in the paper, 1,000 random pixels train ripple-down rules, and the wrapper uses 10 folds.
Errors are measured on pixels that were not drawn.
"""

import argparse
from itertools import combinations
from pathlib import Path

import imageio.v3 as iio
import numpy as np
from matplotlib.figure import Figure
from skimage.transform import resize
from sklearn.tree import DecisionTreeClassifier
from tasks import mosaic

from pixelsieve import CommitteeClassifier, ForwardSelector, Image, RippleDownRulesClassifier
from pixelsieve.features import BANKS, PRESETS, Gabor, gabor_filters, responses
from pixelsieve.features.library import Layout

SAMPLE, SEEDS, SIZES, SIDE = 1000, (0, 1, 2), (500, 1000, 2000, 4000), 256


class Trial:
    """One random sample of the pixels, and the learners' results on all the others."""

    def __init__(self, table: np.ndarray, truth: np.ndarray, seed: int, size: int = SAMPLE) -> None:
        order = np.random.default_rng(seed).permutation(len(truth))
        self.table, self.truth, self.drawn, self.rest = table, truth, order[:size], order[size:]
        wrapper = ForwardSelector(RippleDownRulesClassifier())
        self.wrapper = wrapper.fit(table[self.drawn], truth[self.drawn])
        self.pictures: dict[str, np.ndarray] = {}

    def run(self, title: str, learner, selected: bool) -> float:
        """The error in percent."""
        table = self.table[:, self.wrapper.order_] if selected else self.table
        found = learner.fit(table[self.drawn], self.truth[self.drawn]).predict(table)
        self.pictures[title] = found[: SIDE * SIDE].reshape(SIDE, SIDE)
        return 100 * np.mean(found[self.rest] != self.truth[self.rest])

    def results(self) -> dict[str, float]:
        rules, tree = (
            RippleDownRulesClassifier(),
            DecisionTreeClassifier(criterion="entropy", random_state=0),
        )
        return {
            "no selection": self.run("no selection", rules, False),
            "selection": self.run("selection", RippleDownRulesClassifier(), True),
            "selection, committee": self.run("committee", CommitteeClassifier(), True),
            "features kept": len(self.wrapper.order_),
            "tree, no selection": self.run("tree", tree, False),
            "rules": len(rules.rules_),
            "tree nodes": tree.tree_.node_count,
        }


def table_of(images: list[np.ndarray], features) -> np.ndarray:
    planes = [responses(Image(image, "YX"), features) for image in images]
    return np.concatenate([plane.reshape(len(features), -1).T for plane in planes])


def print_rows(heading: str, rows: dict[str, list[dict[str, float]]]) -> None:
    columns = list(next(iter(rows.values()))[0])
    print(f"\n| {heading} |", " | ".join(columns), "|\n|---|" + "---:|" * len(columns))
    for name, runs in rows.items():
        means = (np.mean([run[column] for run in runs]) for column in columns)
        print(f"| {name} |", " | ".join(f"{mean:.1f}" for mean in means), "|")


def draw(path: Path, rows: dict[str, tuple[np.ndarray, Trial]]) -> None:
    figure = Figure((15, 2.6 * len(rows)), layout="constrained")
    panels = figure.subplots(len(rows), 6, squeeze=False)
    for axes, (name, (image, trial)) in zip(panels, rows.items(), strict=True):
        pictures = {name: image, "truth": trial.truth[: SIDE * SIDE].reshape(SIDE, SIDE)}
        for panel, (title, picture) in zip(
            axes[:5], (pictures | trial.pictures).items(), strict=False
        ):
            style = {"cmap": "gray"} if title == name else {"cmap": "tab10", "vmin": 0, "vmax": 10}
            panel.imshow(picture, interpolation="nearest", **style)
            panel.set(title=title, xticks=[], yticks=[])
        errors = trial.wrapper.errors_
        axes[5].plot(range(1, len(errors) + 1), 100 * errors, "o-")
        axes[5].set(xlabel="features", ylabel="cross-validated error (%)")
    figure.savefig(path, dpi=80)


def stability(table: np.ndarray, truth: np.ndarray, size: int) -> list[dict[str, float]]:
    """How alike the subsets from independent samples of one size are."""
    trials = [Trial(table, truth, seed, size) for seed in SEEDS]
    subsets = [set(trial.wrapper.order_) for trial in trials]
    overlap = np.mean([100 * len(a & b) / len(a | b) for a, b in combinations(subsets, 2)])
    return [
        {
            "error": trial.run("", RippleDownRulesClassifier(), True),
            "features kept": len(subset),
            "overlap of subsets (%)": overlap,
        }
        for trial, subset in zip(trials, subsets, strict=True)
    ]


def textures(data: Path, out: Path) -> None:
    paths = sorted((data / "textures").rglob("*.png"))
    rows, shown, growth = {}, {}, {}
    for count in (4, 9):
        for seed in SEEDS:
            rng = np.random.default_rng(seed)
            picks = rng.choice(len(paths), count, replace=False)
            image, truth = mosaic([iio.imread(paths[i]) for i in picks], rng, SIDE)
            for size, bank in BANKS.items():
                table, name = (
                    table_of([image], gabor_filters(*bank)),
                    f"{count} textures, {size} filters",
                )
                trial = Trial(table, truth.ravel(), seed)
                rows.setdefault(name, []).append(trial.results())
                shown.setdefault(name, (image, trial))
                if (count, size, seed) == (4, 32, SEEDS[0]):
                    growth = {str(n): stability(table, truth.ravel(), n) for n in SIZES}
    print_rows("mosaic", rows)
    print_rows("pixels drawn (4 textures, 32 filters)", growth)
    draw(out / "herbrich_scheffer_textures.png", shown)


def radiographs(data: Path, out: Path) -> None:
    def read(path: Path, order: int) -> np.ndarray:
        return resize(iio.imread(path), (SIDE, SIDE), order, preserve_range=True)

    paths = sorted((data / "xray_chest" / "images").iterdir())[:9]
    images = [read(path, 1) for path in paths]
    truth = np.concatenate(
        [read(data / "xray_chest" / "labels" / p.name, 0).ravel() for p in paths]
    )
    offset, scale = np.median(images), np.std(images)
    features = PRESETS["radiograph"](Layout())
    table = table_of([(image - offset) / scale for image in images], features)
    trials = [Trial(table, truth, seed) for seed in SEEDS]
    kept = [[features[column] for column in trial.wrapper.order_] for trial in trials]
    gabors = [{"Gabor kept": sum(isinstance(f, Gabor) for f in own)} for own in kept]
    print_rows(
        "radiographs", {"9 images": [t.results() | g for t, g in zip(trials, gabors, strict=True)]}
    )
    print_rows("pixels drawn (radiographs)", {str(n): stability(table, truth, n) for n in SIZES})
    for seed, own in zip(SEEDS, kept, strict=True):
        print(f"\nSample {seed} kept:", "; ".join(feature.name for feature in own))
    draw(out / "herbrich_scheffer_radiographs.png", {"radiograph": (images[0], trials[0])})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--out", type=Path, default=Path("results"))
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    textures(arguments.data, arguments.out)
    radiographs(arguments.data, arguments.out)


if __name__ == "__main__":
    main()
