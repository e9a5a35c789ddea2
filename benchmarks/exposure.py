"""Other exposures, other shares and strangers, and what checking costs.

python benchmarks/exposure.py --data FOLDER [--seeds 0 1 2] [--parts PART ...] [--left-out WORK]

The parts are shares, controls, protocol, rock and speed. The first two need no data. WORK is the
folder of learn_rule.py and learn_exposure.py, whose rules the protocol then uses.
"""

import argparse
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, count, product
from pathlib import Path
from typing import NamedTuple

import exposure_scenes as scenes
import numpy as np
from analyst import SETS, Case, exposed, load_case, rounds
from scipy import ndimage
from scipy.stats import spearmanr
from scribbles import print_table
from specimens import FINE, SIDE, blobs, discs
from tasks import mean_iou
from timing import once

from pixelsieve import Image, Segmenter, learnt, write_image
from pixelsieve.batch import Batch
from pixelsieve.dataset.training_set import image_inputs, prepare
from pixelsieve.exposure.painted import learn_reference
from pixelsieve.model.familiarity import Check

TRAINED_SHARES = (0.1, 0.5, 0.85)
APPLIED_SHARES = (0, 0.01, 0.05, 0.1, 0.3, 0.5, 0.7, 0.85, 0.95, 0.99, 1)
SPOTTED_SPECIMENS, SPOTTED_SHARES = 40, (0.5, 0.8, 0.95, 0.99, 1)
RANDOM_SPECIMENS, CONTROLS = 100, 10
BLOB_SIZES = (3, 8)
ROCK_GAINS = (0.5, 0.8, 0.95, 1.05, 1.25, 1.6, 2, 16)


class Stain(NamedTuple):
    """The tones of a plain specimen's classes, and its noise. None stands for that of photons.

    With three tones, the last two share the cells, as negative and positive ones.
    """

    tones: tuple
    noise: float | None
    dtype: str = "uint8"


STAINS = {
    "grey, bright": Stain((40, 160), 8),
    "grey, dark": Stain((170, 70), 8),
    "grey, faint": Stain((100, 140), 8),
    "grey, photons": Stain((120, 900), None, "uint16"),
    "colour": Stain(((235, 225, 230), (150, 110, 70)), 4),
    "colour, positive cells": Stain(((220, 215, 230), (110, 105, 170), (115, 75, 55)), 4),
    "two channels": Stain(((100, 400), (900, 150)), 20, "uint16"),
    "two channels, positive cells": Stain(((100, 110), (700, 130), (700, 900)), None, "uint16"),
}


class Seen(NamedTuple):
    """One image as one run's model saw it. A stranger's IoU is NaN."""

    run: tuple[str, int]
    check: Check
    iou: float = np.nan
    is_good: bool = False


def specimen(stain: Stain, share: float, size: float, seed: list[int]) -> tuple[np.ndarray, ...]:
    """Return an image in which the last class has this share, and its truth."""
    rng = np.random.default_rng(seed)

    def patches(share: float, size: float) -> np.ndarray:
        field = ndimage.gaussian_filter(rng.normal(size=(256, 256)), size)
        return field.argsort(axis=None).argsort().reshape(field.shape) < share * field.size

    classes = patches(share, size).astype(int)
    if len(stain.tones) == 3:
        classes = patches(0.4, size) * (1 + patches(share, 2 * size))
    image = ndimage.gaussian_filter(np.array(stain.tones, float)[classes], 0.8, axes=(0, 1))
    image = rng.normal(image, stain.noise or np.sqrt(image))
    return image.round().clip(0, np.iinfo(stain.dtype).max).astype(stain.dtype), 1 + classes


def shares(seeds: list[int]) -> None:
    """Train on one share of a class, and apply to all others at the same exposure.

    The loss is in points, against the same model without matching: of the mean IoU, or of the
    pixels that are right if that is more.
    """
    print("| specimen | images | changed | marked | refused | largest loss |\n|---|" + "---:|" * 5)
    for name, stain in STAINS.items():
        checks = []
        losses = []
        for seed, size, trained in product(seeds, BLOB_SIZES, TRAINED_SHARES):
            _, model, _ = painted(Case(*specimen(stain, trained, size, [seed, 0]), [], [], seed))
            for number, share in enumerate(APPLIED_SHARES, 1):
                image, truth = specimen(stain, share, size, [seed, number])
                predictor = model.predictor(image, force=True)
                both = unmatched(model, image), predictor.compute()
                scores = [(mean_iou([truth], [one]), (one == truth).mean()) for one in both]
                losses.append(100 * np.subtract(*scores).max())
                check = predictor.check
                checks.append(
                    (bool(predictor.source.exposures), check.needs_review, check.is_stranger)
                )
        counts = " | ".join(map(str, np.sum(checks, axis=0)))
        print(f"| {name} | {len(checks)} | {counts} | {max(losses):.1f} |", flush=True)
    print()


def spotted(seed: int) -> Iterator[tuple[Case, list[tuple[np.ndarray, np.ndarray]]]]:
    """A class is painted in small spots under uneven light, and then covers half or more.

    Its bulk then has a brightness that training never saw.
    """
    for number in range(SPOTTED_SPECIMENS):
        rng = np.random.default_rng([seed, number, 8])
        tones = rng.permutation(rng.uniform(30, 130) + np.array([0, rng.uniform(45, 120)]))
        light = np.linspace(rng.choice([1, 0.85, 0.7, 0.6]), 1, SIDE)
        optics = tones, rng.uniform(0.8, 2), light, rng.choice([0.2, 0.3, 0.6, 1]), rng
        classes = discs(rng, rng.choice([2, 3, 4, 6]), 250)[::FINE, ::FINE]
        case = Case(imaged(classes, *optics), np.uint8(1 + classes), [], [], seed)
        fields = (blobs(rng, 8, share)[::FINE, ::FINE] for share in SPOTTED_SHARES)
        yield case, [(imaged(field, *optics), 1 + field) for field in fields]


def random_controls(seed: int) -> Iterator[tuple[Case, list[tuple[np.ndarray, np.ndarray]]]]:
    """New specimens of the kind that the rule learnt from, in any shares of their classes."""
    for number in range(RANDOM_SPECIMENS):
        rng = np.random.default_rng([seed, number, 9])
        specimen = scenes.random_specimen(rng, is_natural=False)
        layout = scenes.random_layout(rng, len(specimen.tones))
        layouts = [layout, *(scenes.other_layout(layout, False, rng) for _ in range(CONTROLS))]
        fields = [scenes.drawn(one, rng) for one in layouts]
        first, *others = [
            (Image(np.float32(scenes.imaged(specimen, field, rng)), "YXC"), np.uint8(1 + field))
            for field in fields
        ]
        yield Case(*first, [], [], seed), others


def controls(seeds: list[int]) -> None:
    """Apply models to other content at the same exposure, and count what matching spoils."""
    print("| specimens | images | changed | marked | refused | over 2 points worse | unmarked |")
    print("|---|" + "---:|" * 6)
    for specimens in (spotted, random_controls):
        counts = []
        for case, others in chain.from_iterable(map(specimens, seeds)):
            _, model, _ = painted(case)
            for image, truth in others:
                predictor = model.predictor(image, force=True)
                both = unmatched(model, image), predictor.compute()
                is_harmed = np.subtract(*((one == truth).mean() for one in both)) > 0.02
                check = predictor.check
                found = bool(predictor.source.exposures), check.needs_review, check.is_stranger
                counts.append((1, *found, is_harmed, is_harmed and not check.needs_review))
        cells = " | ".join(map(str, np.sum(counts, axis=0)))
        print(f"| {specimens.__name__} | {cells} |", flush=True)
    print()


def imaged(classes: np.ndarray, tones, blur: float, light, noise: float, rng) -> np.ndarray:
    """Blur and shade the classes' tones, and add photon noise that neighbouring pixels share."""
    image = ndimage.gaussian_filter(tones[classes], blur) * light
    grain = ndimage.gaussian_filter(rng.normal(size=image.shape), 0.6)
    return np.float32(image + noise * np.sqrt(image) * grain / grain.std())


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


def protocol(data: Path, seeds: list[int], left_out: Path | None) -> None:
    rows, images, negatives = {name: [] for name in SETS}, [], []
    for seed in seeds:
        cases = {name: load_case(name, seed, data) for name in SETS}
        for name, case in cases.items():
            if left_out:
                learnt.FOLDER = left_out / name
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
                images.append(Seen(run, model.check(image), iou, iou >= least))
            others = [other.others[0] for other in cases.values() if other is not case]
            images += [Seen(run, model.check(disguised(image, case.image))) for image in others]
            negatives += [Seen(run, model.check(~image)) for image in case.others[:2]]
    print_table(rows, {"mean": list(rows)})
    report(images, negatives)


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
        percents = np.mean(
            [(one.check.is_stranger, one.check.needs_review) for one in group], axis=0
        )
        print(f"| {title} | {len(group)} | {100 * percents[0]:.1f} | {100 * percents[1]:.1f} |")
    runs = [[one for one in own if one.run == run] for run in {one.run for one in own}]
    ranks = [spearmanr([(one.check.familiarity, one.iou) for one in run])[0] for run in runs]
    print(f"\nRank correlation of familiarity and IoU within a run: {np.mean(ranks):.2f}\n")


def rock(data: Path, seeds: list[int]) -> None:
    """The largest change of the sandstone's pore fraction (its darkest class), in points."""
    rows = []
    for seed in seeds:
        case = load_case("xct_sandstone", seed, data)
        _, model, shown = painted(case)
        pore = min(model.classes_, key=lambda label: case.image[shown == label].mean())
        stack = np.stack(case.others * 4)[:, :512, :512].astype(np.float32)
        changes = {f"x {gain}": (stack[:6], gain) for gain in ROCK_GAINS}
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
    arguments = training.sources, training.samples, known.reference.channels, known.pixel
    times = {"fit": (least(lambda: learn_reference(*arguments)), fitting)}
    fits = case.image[::-1].copy()  # the painted image itself would be known at once
    for title, image in {"fits": fits, "matched": fits // 2}.items():
        looking = least(partial(model.predictor, image, force=True))
        (done := model.predictor(image, force=True)).compute()
        checking = looking + least(partial(getattr, done, "check"))
        whole = least(lambda image=image: model.predict(image, force=True))
        times[f"predict, {title}"] = looking, whole
        with tempfile.TemporaryDirectory() as folder:
            (source := Path(folder, "in")).mkdir()
            for number in range(8):
                axes = "YXC"[: image.ndim]
                write_image(source / f"{number}.tif", Image(np.roll(image, number, 0), axes))
            targets = (Path(folder, str(number)) for number in count())
            batch = least(lambda s=source, t=targets: Batch(model, s, next(t)).run(), 3)
        times[f"batch, {title}"] = 8 * checking, batch
    added = {title: 100 * part / (whole - part) for title, (part, whole) in times.items()}
    alone, predicting = (least(partial(work, fits)) for work in (model.check, model.predict))
    return added | {"check alone, of predict": 100 * alone / predicting}


def main() -> None:
    parts = ["shares", "controls", "protocol", "rock", "speed"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--left-out", type=Path)
    arguments = parser.parse_args()
    if arguments.data is None and not set(arguments.parts) <= {"shares", "controls"}:
        parser.error("all parts but shares and controls need --data")
    if "shares" in arguments.parts:
        shares(arguments.seeds)
    if "controls" in arguments.parts:
        controls(arguments.seeds)
    if "protocol" in arguments.parts:
        protocol(arguments.data, arguments.seeds, arguments.left_out)
    if "rock" in arguments.parts:
        rock(arguments.data, arguments.seeds)
    if "speed" in arguments.parts:
        speed(arguments.data)


if __name__ == "__main__":
    main()
