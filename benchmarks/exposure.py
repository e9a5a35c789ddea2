"""Other exposures and strangers on the interactive protocol, and what checking costs.

python benchmarks/exposure.py --data FOLDER [--seeds 0 1 2] [--parts protocol rock speed] [--learn]

With --learn, it also prints weights for model/likeness.py, from the same runs.
"""

import argparse
import tempfile
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np
from analyst import SETS, Case, exposed, load_case, rounds
from scipy.optimize import minimize
from scipy.stats import spearmanr
from scribbles import print_table
from tasks import mean_iou
from timing import once

from pixelsieve import Image, Segmenter, write_image
from pixelsieve.batch import Batch
from pixelsieve.dataset.alignment import describe
from pixelsieve.dataset.drift import match_planes
from pixelsieve.dataset.training_set import image_inputs, prepare
from pixelsieve.model import likeness
from pixelsieve.model.familiarity import Check


class Seen(NamedTuple):
    """One image as one run's model saw it. A stranger's IoU is NaN."""

    run: tuple[str, int]
    check: Check
    differences: np.ndarray
    iou: float = np.nan
    is_good: bool = False


def painted(case: Case) -> tuple[np.ndarray, Segmenter, np.ndarray]:
    """The analyst's last strokes, the model, and its labels for the painted image."""
    *_, last = rounds(case, Segmenter().fit)
    return last


def unmatched(model: Segmenter, image: np.ndarray) -> np.ndarray:
    predictor = model.predictor(image, force=True)
    return replace(predictor, source=replace(predictor.source, exposures={})).compute()


def disguised(image: np.ndarray, like: np.ndarray) -> np.ndarray:
    """An image with another's channels, type, mean and spread."""
    if image.ndim != like.ndim:
        image = image.mean(axis=-1) if image.ndim == 3 else np.dstack([image] * 3)
    values = (image - image.mean()) / image.std() * like.std() + like.mean()
    return values.round().clip(0, np.iinfo(like.dtype).max).astype(like.dtype)


def seen(run: tuple[str, int], model: Segmenter, image: np.ndarray, *score: float) -> Seen:
    known, predictor = model.model_.calibration, model.predictor(image, force=True)
    (match,) = match_planes(known.appearance, predictor.source, known.pixel).matches
    return Seen(run, predictor.check, likeness.differences(known.appearance, match.look)[0], *score)


def protocol(data: Path, seeds: list[int], learn: bool) -> None:
    rows, images, negatives = {name: [] for name in SETS}, [], []
    for seed in seeds:
        cases = {name: load_case(name, seed, data) for name in SETS}
        for name, case in cases.items():
            strokes, model, shown = painted(case)
            least = mean_iou([np.where(strokes, 0, case.truth)], [shown]) - 0.1
            changed, run = exposed(case).others, (name, seed)
            labels = {
                "unchanged, not matched": [unmatched(model, image) for image in case.others],
                "unchanged": [model.predict(image, force=True) for image in case.others],
                "exposed, not matched": [unmatched(model, image) for image in changed],
                "exposed": [model.predict(image, force=True) for image in changed],
            }
            rows[name].append({k: 100 * mean_iou(case.other_truths, v) for k, v in labels.items()})
            own = zip(case.others, case.other_truths, labels["unchanged"], strict=True)
            for image, truth, found in own:
                iou = mean_iou([truth], [found])
                images.append(seen(run, model, image, iou, iou >= least))
            others = [other.others[0] for other in cases.values() if other is not case]
            images += [seen(run, model, disguised(image, case.image)) for image in others]
            negatives += [seen(run, model, ~image) for image in case.others[:2]]
    print_table(rows, {"mean": list(rows)})
    report(images, negatives)
    if learn:
        print("\nweights", weights(images).round(2).tolist())


def report(images: list[Seen], negatives: list[Seen]) -> None:
    own = [one for one in images if not np.isnan(one.iou)]
    groups = {
        "of other sets": [one for one in images if np.isnan(one.iou)],
        "of the set, inverted": negatives,
        "of the set, within 10 points of the painted one": [one for one in own if one.is_good],
        "of the set, worse": [one for one in own if not one.is_good],
    }
    print("\n| images | number | refused (%) | refused or marked (%) |\n|---|---:|---:|---:|")
    for title, group in groups.items():
        shares = np.mean([(one.check.is_stranger, one.check.needs_review) for one in group], axis=0)
        print(f"| {title} | {len(group)} | {100 * shares[0]:.1f} | {100 * shares[1]:.1f} |")
    runs = [[one for one in own if one.run == run] for run in {one.run for one in own}]
    ranks = [spearmanr([(one.check.familiarity, one.iou) for one in run])[0] for run in runs]
    print(f"\nRank correlation of familiarity and IoU within a run: {np.mean(ranks):.2f}\n")


def weights(images: list[Seen]) -> np.ndarray:
    """Weights of the differences' roots that tell strangers from good images, and rank by IoU."""
    roots = np.sqrt([one.differences for one in images])
    scale, own = roots.std(axis=0), [n for n, one in enumerate(images) if not np.isnan(one.iou)]
    roots /= scale
    strange, good = np.delete(roots, own, axis=0), roots[[one.is_good for one in images]]
    pairs = [(a, b) for a in own for b in own if images[a].run == images[b].run]
    steps = np.array([roots[b] - roots[a] for a, b in pairs if images[a].iou > images[b].iou])

    def loss(values: np.ndarray) -> float:
        each, limit, slope = values[:-2], *values[-2:]
        errors = limit - strange @ each, good @ each - limit, -slope * steps @ each
        costs = [np.logaddexp(0, error).mean() for error in errors]
        return np.dot([1, 1, 4], costs) + 0.03 * each @ each

    start = np.append(np.full(len(scale), 0.3), [3, 0.5])
    return minimize(loss, start, bounds=[(0, None)] * len(start)).x[:-2] / scale


def rock(data: Path, seeds: list[int]) -> None:
    """The largest change of the sandstone's pore fraction (its darkest class), in points."""
    rows = []
    for seed in seeds:
        case = load_case("xct_sandstone", seed, data)
        _, model, shown = painted(case)
        pore = min(model.classes_, key=lambda label: case.image[shown == label].mean())
        stack = np.stack(case.others * 4)[:, :512, :512].astype(np.float32)
        changes = {f"x {gain}": (stack[:6], gain) for gain in (0.5, 0.8, 0.95, 1.05, 2, 16)}
        changes["drift of 20%"] = stack, np.linspace(1, 0.8, len(stack))[:, None, None]
        row = {}
        for title, (planes, gain) in changes.items():
            before, after = (model.predict(np.rint(planes * g)) == pore for g in (1, gain))
            row[title] = 100 * np.abs(before.mean(axis=(1, 2)) - after.mean(axis=(1, 2))).max()
        rows.append(row)
    print_table({f"seed {seed}": [row] for seed, row in zip(seeds, rows, strict=True)}, {})


def speed(data: Path) -> None:
    """Checking and matching as a share (%) of the time without them, by the least of some runs."""
    rows = {name: [shares_of_time(load_case(name, 10, data))] for name in SETS[2:11:2]}
    print_table(rows, {})


def shares_of_time(case: Case) -> dict[str, float]:
    def least(work, repeats=15):
        return min(once(work) for _ in range(repeats))

    strokes = np.where(np.indices(case.truth.shape)[0] % 64 == 32, case.truth, 0)
    model = Segmenter()
    fitting = least(lambda: model.fit(case.image, strokes), 3)
    known = model.model_.calibration
    training = prepare(*image_inputs(case.image, strokes, None, None, None, None), False, "auto")
    arguments = training.sources, training.samples, known.appearance.channels, known.pixel
    shares = {"fit": (least(lambda: describe(*arguments)), fitting)}
    fits = case.image[::-1].copy()  # the painted image itself would be known at once
    for title, image in {"fits": fits, "matched": fits // 2}.items():
        looking = least(partial(model.predictor, image, force=True))
        (done := model.predictor(image, force=True)).compute()
        checking = looking + least(partial(getattr, done, "check"))
        whole = least(lambda image=image: model.predict(image, force=True))
        shares[f"predict, {title}"] = looking, whole
        with tempfile.TemporaryDirectory() as folder:
            (source := Path(folder, "in")).mkdir()
            for number in range(8):
                axes = "YXC"[: image.ndim]
                write_image(source / f"{number}.tif", Image(np.roll(image, number, 0), axes))
            targets = (Path(folder, str(number)) for number in count())
            batch = least(lambda s=source, t=targets: Batch(model, s, next(t)).run(), 3)
        shares[f"batch, {title}"] = 8 * checking, batch
    added = {title: 100 * part / (whole - part) for title, (part, whole) in shares.items()}
    alone, predicting = (least(partial(work, fits)) for work in (model.check, model.predict))
    return added | {"check alone, of predict": 100 * alone / predicting}


def main() -> None:
    parts = ["protocol", "rock", "speed"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--learn", action="store_true")
    arguments = parser.parse_args()
    if "protocol" in arguments.parts:
        protocol(arguments.data, arguments.seeds, arguments.learn)
    if "rock" in arguments.parts:
        rock(arguments.data, arguments.seeds)
    if "speed" in arguments.parts:
        speed(arguments.data)


if __name__ == "__main__":
    main()
