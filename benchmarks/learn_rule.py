"""Rebuild the blend's rule and the estimate's calibration, from real and generated specimens.

python benchmarks/learn_rule.py --data FOLDER --work FOLDER [--rounds 8] [--left-out]

Simulated work is kept in the work folder, so an interrupted run resumes. With --left-out, that
folder also gets both for each real set, learnt without it, for benchmarks/accuracy.py.
"""

import argparse
import json
import pickle
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import analyst
import numba
import numpy as np
import simulation
import tasks
from scribbles import balanced_accuracy
from simulation import PIXELS, Pixels, Task
from sklearn.linear_model import LogisticRegression

from pixelsieve import learnt
from pixelsieve.learnt.network import Network
from pixelsieve.selection.folds import Folds
from pixelsieve.training.accuracy import Calibrator, estimate_accuracy, signs, spread_at
from pixelsieve.training.descriptors import describe
from pixelsieve.training.rule import TERMS, choose_blend, descriptor_table

REAL_SETS = (*analyst.SETS, *analyst.MORE_SETS)
REAL_VOLUMES = ("xct3d_cortex", "fibsem3d_medulla", "em_vnc3d")
FIRST_SEED = 10  # seeds 0 to 2 are only ever reported
HIDDEN, STEPS, BATCH, WINDOW = 24, 3000, 24, 1024
RATE, DECAY, INPUT_NOISE = 0.01, 0.1, 0.3
PAINTED_SHARE, CROSS_ENTROPY, SHARPNESS = 0.75, 0.05, 3
AREA_WEIGHT = 0.6  # of the absolute log ratio of a class's area to its true area
AREA_NOISE = 0.15  # a window of pixels cannot tell a smaller error, so its cost is rounded off
AREA_FLOOR = 0.1  # of the true area; it bounds the cost of a class that is lost
HABIT_WEIGHTS = {"protocol": 1.5, "volume": 1.5, "scribble": 3, "other method": 0.3}
RANGES = ((0.07, 0.93), (0.11, 0.89), (0.07, 0.93), (0.07, 0.93))
"""The quantiles of the estimate's error that each of the calibrator's ranges reaches to.

Without a narrow stage the error is larger, and a range that held as often would say little.
"""


class Example(NamedTuple):
    """A task as the rule learns from it. The first axis of the last three is painted, others."""

    source: str
    weight: float
    descriptors: np.ndarray
    margins: np.ndarray  # (2, classes, terms, pixels)
    classes: np.ndarray
    pixel_weights: np.ndarray


def example(task: Task) -> Example:
    both = Pixels(*map(np.stack, zip(task.painted, task.others, strict=True)))
    margins = both.margins[:, [0, -1]][:, TERMS]  # a lone stage counts as both
    margins = np.ascontiguousarray(margins.transpose(0, 2, 1, 3), np.float32)
    weight = 2.0 if task.round == 0 else 1.0  # the first preview depends on the rule most
    weight *= HABIT_WEIGHTS.get(task.habit, 1)
    descriptors = descriptor_table(describe(task.evidence))
    return Example(
        task.source, weight, descriptors, margins, both.classes, np.float32(both.weights)
    )


def jobs(rounds: int, data: Path) -> Iterator[tuple]:
    """Each piece of simulated work, as a function and its arguments."""
    for seed in range(FIRST_SEED, FIRST_SEED + rounds):
        for name in REAL_SETS:
            yield simulation.protocol_work, name, seed, data
            yield simulation.protocol_work, name, seed + 20, data
            yield simulation.varied_work, name, seed + 100, data
            yield simulation.other_method_work, name, seed + 40, data
            yield simulation.other_method_work, name, seed + 60, data
        for name in REAL_VOLUMES:
            yield simulation.volume_work, name, seed, data
            yield simulation.volume_work, name, seed + 20, data
        yield from ((simulation.volume_work, "generated", 100 * seed + n, data) for n in range(6))
        yield from ((simulation.scribble_work, name, seed, data) for name in tasks.SETS)
        yield from ((simulation.generated_work, 100 * seed + number) for number in range(24))
        yield from ((simulation.hopeless_work, 100 * seed + number) for number in range(6))
        yield from ((simulation.plain_work, 100 * seed + number) for number in range(8))


def simulated(rounds: int, data: Path, work: Path) -> list[Task]:
    """The tasks of all jobs. Those that are not in the work folder yet are run."""
    done = []
    for function, *arguments in jobs(rounds, data):
        path = work / f"{function.__name__}-{'-'.join(map(str, arguments[:2]))}.pickle"
        if not path.exists():
            path.write_bytes(pickle.dumps(function(*arguments)))
            print(path.stem, flush=True)
        done += map(simulation.restored, pickle.loads(path.read_bytes()))
    return done


@numba.njit(fastmath=True, cache=True)
def gradient(outputs, margins, classes, pixel_weights, start):
    """Differentiate one task's loss by the rule's outputs, on a window of its pixels.

    On the painted and on the other images, the loss is one minus the soft IoU, plus the error of
    each class's area. A little cross-entropy on the painted image makes the scores log odds.
    """
    result = np.zeros_like(outputs)
    count, terms = margins.shape[1:3]
    window = slice(start, start + WINDOW)
    for part, share in enumerate((PAINTED_SHARE, 1 - PAINTED_SHARE)):
        truth = classes[part, window]
        weights = pixel_weights[part, window]
        scores = np.empty((count, WINDOW), np.float32)
        for label in range(count):
            scores[label] = outputs[label, terms]
            for term in range(terms):
                scores[label] += outputs[label, term] * margins[part, label, term, window]
        odds = np.exp(scores.astype(np.float64))
        sharp = odds * odds * odds  # to the power SHARPNESS, which is much quicker this way
        sharp /= sharp.sum(axis=0)
        by_share = np.zeros_like(sharp)
        present = 0
        for label in range(count):
            is_own = truth == label
            if is_own.any():
                hits = (sharp[label] * weights * is_own).sum()
                union = (weights * np.where(is_own, 1.0, sharp[label])).sum()
                by_share[label] = weights * np.where(is_own, -1 / union, hits / union**2)
                true_area = (weights * is_own).sum()
                area = (sharp[label] * weights).sum() + AREA_FLOOR * true_area
                error = np.log(area / ((1 + AREA_FLOOR) * true_area))
                by_share[label] += weights * (AREA_WEIGHT * np.tanh(error / AREA_NOISE) / area)
                present += 1
        by_score = SHARPNESS * share / present * sharp * (by_share - (by_share * sharp).sum(axis=0))
        totals = odds.sum(axis=0)
        for label in range(count):
            if part == 0:
                errors = odds[label] / totals - (truth == label)
                by_score[label] += CROSS_ENTROPY / WINDOW * weights * errors
            slopes = by_score[label].astype(np.float32)
            result[label, terms] += slopes.sum()
            for term in range(terms):
                result[label, term] += np.dot(slopes, margins[part, label, term, window])
    return result


def learn(examples: list[Example]) -> Network:
    """Fit the network with AdamW. Noise on its inputs keeps it from recognising a data set."""
    rng, table = np.random.default_rng(0), np.vstack([one.descriptors for one in examples])
    terms, inputs = TERMS.sum(), table.shape[1]
    rule = Network(
        table.mean(axis=0),
        table.std(axis=0) + 1e-3,
        rng.normal(0, 0.5 / np.sqrt(inputs), (inputs, HIDDEN)),
        np.zeros(HIDDEN),
        np.zeros((HIDDEN, terms + 1)),
        np.append(np.full(terms, 1.5 / terms), 0),
    )
    means, squares = ([np.zeros_like(array) for array in rule[2:]] for _ in range(2))
    chances = np.array([one.weight for one in examples])
    for step, picks in enumerate(
        rng.choice(len(examples), (STEPS, BATCH), p=chances / chances.sum()), 1
    ):
        batch = [examples[pick] for pick in picks]
        noisy = rule.inputs(np.vstack([one.descriptors for one in batch]))
        noisy += rng.normal(0, INPUT_NOISE, noisy.shape)
        hidden = np.tanh(noisy @ rule.hidden_weights + rule.hidden_bias)
        outputs = np.float32(hidden @ rule.output_weights + rule.output_bias)
        ends, start = (
            np.cumsum([len(one.descriptors) for one in batch]),
            rng.integers(PIXELS - WINDOW),
        )
        pairs = zip(np.split(outputs, ends[:-1]), batch, strict=True)
        by_output = np.vstack([gradient(own, *one[3:], start) for own, one in pairs])
        by_hidden = by_output @ rule.output_weights.T * (1 - hidden**2)
        slopes = (
            noisy.T @ by_hidden,
            by_hidden.sum(axis=0),
            hidden.T @ by_output,
            by_output.sum(axis=0),
        )
        rate = RATE * min(1, step / 30) * (1 - step / STEPS)
        for array, slope, mean, square in zip(rule[2:], slopes, means, squares, strict=True):
            mean += 0.1 * (slope - mean)
            square += 0.01 * (slope**2 - square)
            decay = DECAY * array if array.ndim == 2 else 0
            array -= rate * (mean / (np.sqrt(square / (1 - 0.99**step)) + 1e-8) + decay)
    return rule


class Outcome(NamedTuple):
    """What a fit showed, and the balanced accuracy that it really had."""

    source: str
    is_one_image: bool
    stages: int
    signs: np.ndarray
    estimate: float
    truth: float


def outcomes(done: list[Task]) -> Iterator[Outcome]:
    """Of the tasks whose accuracy can be estimated, under the rule that is stored."""
    for task in done:
        evidence, labels = task.evidence, task.evidence.samples.labels
        descriptors = describe(evidence)
        blend = choose_blend(evidence, descriptors, task.recipe)
        scores = blend.combined(evidence.held_out), blend.combined(evidence.around)
        folds, classes = Folds(evidence.folds, ""), np.arange(len(blend.bias))
        if (said := estimate_accuracy(*scores, labels, folds, classes).accuracy) is not None:
            has_several = evidence.samples.frames.any()
            pixels = task.others if has_several else task.painted
            found = blend.combined(np.float32(pixels.margins)).argmax(axis=0)
            truth = balanced_accuracy([pixels.classes + 1], [found + 1])
            is_one_image = not has_several and task.habit != "dense"
            stages = len(evidence.painted)
            own = signs(evidence, descriptors, blend)
            yield Outcome(task.source, is_one_image, stages, own, said, truth)


def learn_calibrator(known: list[Outcome]) -> Calibrator:
    """The range for one image comes from the errors on real sets that were left out in turn."""
    single = [one for one in known if one.is_one_image]
    errors = {2: [], 1: []}  # by the number of stages
    for name in sorted({one.source for one in single} - {"generated"}):
        calibrator = _regression([one for one in single if one.source != name])
        for one in single:
            if one.source == name:
                said = calibrator.accuracy(one.signs)
                errors[one.stages].append((one.truth - said) / spread_at(said))
    others = [one for one in known if not one.is_one_image]
    recall_errors = [
        [(one.truth - one.estimate) / spread_at(one.estimate) for one in group]
        for group in (single, others)
    ]
    ranges = np.array(list(map(np.quantile, (*errors.values(), *recall_errors), RANGES)))
    return _regression(single)._replace(ranges=ranges)


def _regression(known: list[Outcome]) -> Calibrator:
    table, truth = np.array([one.signs for one in known]), np.array([one.truth for one in known])
    centres, spreads = table.mean(axis=0), table.std(axis=0) + 1e-3
    rows = np.tile(((table - centres) / spreads).clip(-4, 4), (2, 1))
    fitted = LogisticRegression(C=0.3).fit(
        rows, np.repeat([1, 0], len(truth)), np.append(truth, 1 - truth)
    )
    return Calibrator(centres, spreads, fitted.coef_[0], fitted.intercept_[0], np.zeros(0))


def write(rule: Network | Calibrator, path: Path) -> None:
    lines = [
        f' "{key}": {json.dumps(array.round(4).tolist())}' for key, array in rule._asdict().items()
    ]
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def rebuild(done: list[Task], folder: Path) -> None:
    """Write a rule, and the calibration that goes with it, into a folder."""
    folder.mkdir(exist_ok=True)
    learnt.FOLDER = folder
    examples = [example(task) for task in done if task.recipe.smoothing is None]
    write(learn(examples), folder / "rule.json")
    learnt.read.cache_clear()
    write(learn_calibrator(list(outcomes(done))), folder / "estimate.json")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--rounds", type=int, default=8)
    parser.add_argument("--left-out", action="store_true")
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    done = simulated(arguments.rounds, arguments.data, arguments.work)
    rebuild(done, learnt.FOLDER)
    for name in (*REAL_SETS, *REAL_VOLUMES) if arguments.left_out else ():
        rebuild([task for task in done if task.source != name], arguments.work / name)


if __name__ == "__main__":
    main()
