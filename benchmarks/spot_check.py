"""How often the spot check's 95% intervals hold the truth, and how wide they are, in simulation.

Each case is a segmentation with known errors. It exits with 1 if an interval covers less than 92%,
or if the mean width over all cases is above 14 points.

    python benchmarks/spot_check.py [--runs 1000] [--points 100]
"""

import argparse
import sys

import numpy as np

from pixelsieve import SpotCheck

LEAST_COVERAGE, MOST_WIDTH = 0.92, 0.14
SIDE = 200
CASES = {  # each predicted class's share of the image, and the share of its pixels that are wrong
    "two halves, 1% wrong": ([0.5, 0.5], [0.01, 0.01]),
    "two halves, 5% wrong": ([0.5, 0.5], [0.05, 0.05]),
    "two halves, 10% wrong": ([0.5, 0.5], [0.1, 0.1]),
    "two halves, 20% wrong": ([0.5, 0.5], [0.2, 0.2]),
    "errors one way only": ([0.7, 0.3], [0.0, 0.25]),
    "a rare class, often missed": ([0.97, 0.03], [0.03, 0.2]),
    "a rare class, mostly false": ([0.9, 0.1], [0.005, 0.6]),
    "three phases": ([0.6, 0.3, 0.1], [0.04, 0.1, 0.25]),
    "five classes": ([0.5, 0.25, 0.15, 0.08, 0.02], [0.03, 0.08, 0.1, 0.2, 0.3]),
}


def scene(shares, errors, rng):
    """Predicted and true ids. A wrong pixel is truly of any other class."""
    predicted = rng.choice(len(shares), (SIDE, SIDE), p=shares)
    others = (predicted + rng.integers(1, len(shares), predicted.shape)) % len(shares)
    truth = np.where(rng.random(predicted.shape) < np.take(errors, predicted), others, predicted)
    return predicted.astype(np.uint8) + 1, truth + 1


def simulate(predicted, truth, runs, points):
    """The coverage and the mean width of the accuracy's interval, and of each fraction's."""
    ids = np.unique(predicted).tolist()
    wanted = np.array([np.mean(predicted == truth), *(np.mean(truth == i) for i in ids)])
    found = []
    for seed in range(runs):
        spots = SpotCheck(predicted, points, seed)
        result = spots.score(truth[tuple(spots.points.T)])
        found.append([result.accuracy, *result.fractions.values()])
    _, low, high = np.moveaxis(found, 2, 0)
    return ((low <= wanted) & (wanted <= high)).mean(axis=0), (high - low).mean(axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--points", type=int, default=100)
    options, rng = parser.parse_args(), np.random.default_rng(0)
    print("| case | accuracy: covered | width | fractions: least covered | mean width |")
    coverages, widths = [], []
    for name, case in CASES.items():
        covered, width = simulate(*scene(*case, rng), options.runs, options.points)
        cells = covered[0], width[0], covered[1:].min(), width[1:].mean()
        print(f"| {name} | {' | '.join(f'{100 * cell:.1f}' for cell in cells)} |", flush=True)
        coverages += covered.tolist()
        widths.append(cells[1::2])
    accuracy, fractions = np.mean(widths, axis=0)
    print(f"Least coverage {min(coverages):.1%}; mean widths {accuracy:.1%} and {fractions:.1%}")
    return int(min(coverages) < LEAST_COVERAGE or max(accuracy, fractions) > MOST_WIDTH)


if __name__ == "__main__":
    sys.exit(main())
