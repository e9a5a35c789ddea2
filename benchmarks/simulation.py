"""Simulated work for the blend's rule to learn from: many specimens, painted in many ways.

Each round of painting gives a `Task`: what `fit` saw, and the true classes of some pixels.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import analyst
import generated
import numpy as np
import tasks
import volumes
from accuracy import BANK
from scipy import ndimage
from skimage.draw import disk

from pixelsieve import Segmenter
from pixelsieve.dataset.training_set import image_inputs, prepare
from pixelsieve.features import Deviation, Gaussian, Intensity
from pixelsieve.features.library import Layout, candidates
from pixelsieve.image.boxes import Region, whole
from pixelsieve.image.inputs import ImageInputs
from pixelsieve.model.image_check import check_image
from pixelsieve.model.predictor import Predictor
from pixelsieve.progress import silent
from pixelsieve.recipes import METHODS, Recipe
from pixelsieve.training.checked_recipe import checked_recipe
from pixelsieve.training.descriptors import SIGMAS
from pixelsieve.training.evidence import Evidence, blurred_margins
from pixelsieve.training.pipeline import train

Random = np.random.Generator
Labelled = tuple[np.ndarray, np.ndarray]

HABITS = ("fitted",) * 4 + ("wide", "wide", "thin", "straight", "dots", "sloppy", "sloppy", "dense")
PARAMETERS = (
    *[{}] * 14,
    {"selection": "wrapper"},
    {"selection": "prism", "features": "basic"},
    {"learner": "rdr", "features": "basic"},
    {"features": "basic"},
    {"features": [Intensity()]},
    {"features": [Intensity(), Gaussian(1), Deviation(1)]},
)
OTHER_METHODS = (
    *({"features": BANK, "selection": selection} for selection in ("wrapper", "prism") * 2),
    {"features": "gabor16", "selection": "wrapper"},
    {"features": "gabor32", "selection": "prism"},
    {"selection": "wrapper"},
    {"selection": "prism"},
    {"smoothing": 3},
    *(METHODS[name].parameters for name in ("rules", "herbrich-scheffer", "liu-zhao")),
)
"""The estimate has to be honest for these too."""

PIXELS = 3072
MAPS = ("painted", "held_out", "around")


class Pixels(NamedTuple):
    """Blurred margins of pixels with known classes, and how many of the image each stands for."""

    margins: np.ndarray
    classes: np.ndarray
    weights: np.ndarray


class Task(NamedTuple):
    """One fit. `source` names the data set, so that the set can be left out."""

    source: str
    habit: str
    round: int
    recipe: Recipe
    evidence: Evidence
    painted: Pixels
    others: Pixels


class Learner:
    """Fits as `Segmenter` does where no threshold serves, and keeps each fit as a `Task`."""

    def __init__(
        self,
        source: str,
        habit: str,
        truths: list[np.ndarray],
        others: list[Labelled],
        rng: Random,
        spacing=None,
        parameters=None,
    ) -> None:
        self.source, self.habit, self.truths, self.others = source, habit, truths, others
        self.rng, self.spacing = rng, spacing
        self.options = options = Segmenter(**parameters or {})
        recipe = checked_recipe(options.get_params(), options.resolved_learner)
        self.recipe = replace(recipe, tries_threshold=False)
        self.tasks: list[Task] = []

    def fit(self, images: list[np.ndarray], strokes: list[np.ndarray]) -> "Learner":
        data = prepare(*image_inputs(images, strokes, None, self.spacing, None, None), False, False)
        known = data.calibration
        offered = candidates(
            self.options.features, Layout(known.channels, known.pixel, known.is_volume), [], False
        )
        result = train(data, offered, self.recipe, silent)
        self.model = result.model
        painted = [
            (image, truth if self.habit == "dense" else np.where(own, 0, truth))
            for image, truth, own in zip(images, self.truths, strokes, strict=True)
        ]
        on_painted = self._pixels(painted)
        on_others = self._pixels(self.others) if self.others else on_painted
        evidence = _stored(result.evidence)
        task = Task(
            self.source, self.habit, len(self.tasks), self.recipe, evidence, on_painted, on_others
        )
        self.tasks.append(task)
        return self

    def predict(self, image: np.ndarray) -> np.ndarray:
        return Predictor(self.model, self._source(image)).compute()

    def _source(self, image: np.ndarray):
        inputs = ImageInputs(self.model.calibration.image(image))
        return check_image(self.model, np.ones(len(self.model.encoding.features)), inputs)

    def _pixels(self, labelled: list[Labelled]) -> Pixels:
        """A sample that favours rare classes."""
        truth = np.concatenate([truth.ravel() for _, truth in labelled])
        chances = np.bincount(truth).clip(1)[truth] ** -0.6 * np.isin(truth, self.model.classes)
        picks = np.sort(self.rng.choice(len(truth), PIXELS, p=chances / chances.sum()))
        sigmas = SIGMAS if self.recipe.smoothing is None else (*SIGMAS, self.recipe.smoothing)
        z_sigma = self.model.blend.widest_z_sigma
        parts, start = [], 0
        for image, own in labelled:
            source = self._source(image)
            inside = picks[(picks >= start) & (picks < start + own.size)] - start
            points = np.array(np.unravel_index(inside, source.image.volume))
            region = Region(0, whole(source.image.volume))
            parts.append(
                blurred_margins(self.model.stages, sigmas, z_sigma, source, region, points)
            )
            start += own.size
        order = self.rng.permutation(PIXELS)
        weights = 1 / chances[picks[order]]
        classes = np.searchsorted(self.model.classes, truth[picks[order]])
        return Pixels(
            np.float16(np.concatenate(parts, -1)[..., order]), classes, weights / weights.mean()
        )


def _stored(evidence: Evidence) -> Evidence:
    """Make the evidence smaller: half precision, and without what the rule never reads."""
    maps = {name: np.float16(getattr(evidence, name)) for name in MAPS}
    return evidence._replace(**maps, held_around=None, around_points=None, held_points=None)


def restored(task: Task) -> Task:
    """Bring a stored task's evidence back to single precision."""
    maps = {name: np.float32(getattr(task.evidence, name)) for name in MAPS}
    return task._replace(evidence=task.evidence._replace(**maps))


def protocol_work(name: str, seed: int, data: Path, parameters=None) -> list[Task]:
    """The interactive protocol, with smaller pieces of the other images."""
    case, rng = analyst.load_case(name, seed, data), np.random.default_rng(seed)
    image, truth = _crop((case.image, case.truth), 700, rng)
    others = [
        _crop(pair, 224, rng) for pair in zip(case.others[:4], case.other_truths, strict=False)
    ]
    learner = Learner(name, "protocol", [truth], others, rng, parameters=parameters)
    for _ in analyst.rounds(
        case._replace(image=image, truth=truth), lambda a, b: learner.fit([a], [b])
    ):
        pass
    return learner.tasks


def other_method_work(name: str, seed: int, data: Path) -> list[Task]:
    """The interactive protocol, with one of the other methods."""
    number = (seed * 5 + sum(name.encode())) % len(OTHER_METHODS)
    done = protocol_work(name, seed, data, OTHER_METHODS[number])
    return [task._replace(habit="other method") for task in done]


def volume_work(name: str, seed: int, data: Path) -> list[Task]:
    """The protocol for volumes, on a real one or on a generated one with any step along Z."""
    rng = np.random.default_rng([seed, 7])
    if name == "generated":
        step = rng.choice([1, 1, 2, 3])
        image, truth = (array[::step] for array in generated.specimen(rng, (48, 112, 112))())
        truth = np.where(np.isin(truth, _common_ids(truth[len(truth) // 2])), truth, 0)
        case = volumes.Case(image, truth, (step, 1, 1), seed)
    else:
        case = volumes.load_volume(name, seed, data)
    if len(_common_ids(case.truth)) < 2:
        return []
    learner = Learner(name, "volume", [case.truth], [], rng, case.spacing)
    for _ in volumes.rounds(case, lambda image, strokes, _: learner.fit([image], [strokes])):
        pass
    return learner.tasks


def scribble_work(name: str, seed: int, data: Path) -> list[Task]:
    """The scribble protocol, whose training images have no truth, so only others are scored."""
    task, rng = tasks.load_task(name, seed, data), np.random.default_rng(seed)
    others = [
        _crop(pair, 256, rng) for pair in zip(task.test_images, task.test_truths, strict=True)
    ]
    learner = Learner(name, "dense", task.scribbles, others, rng, task.spacing)
    (done,) = learner.fit(task.train_images, task.scribbles).tasks
    return [done._replace(habit="scribble", painted=done.others)]


def varied_work(name: str, seed: int, data: Path) -> list[Task]:
    """A real set at another magnification, with noise or fewer classes, painted in any way."""
    case, rng = analyst.load_case(name, seed, data), np.random.default_rng([seed, *name.encode()])
    zoom, noise = generated.between(rng, 0.45, 1.8), rng.choice([0, 0, 0.2, 0.6]) * case.image.std()
    ids = np.arange(256, dtype=np.uint8)
    if len(present := np.unique(case.truth[case.truth > 0])) > 2 and rng.random() < 0.5:
        gone, kept = rng.choice(present, 2, replace=False)
        ids[gone] = kept

    def varied(pair: Labelled, side: int) -> Labelled:
        image, truth = _crop(pair, round(side / zoom), rng)
        factors = (zoom, zoom, 1)[: image.ndim]
        image = ndimage.zoom(np.float32(image), factors, order=1)
        return np.float32(rng.normal(image, noise)), ids[ndimage.zoom(truth, zoom, order=0)]

    pairs = [(case.image, case.truth), *zip(case.others, case.other_truths, strict=True)]
    count = rng.choice([1, 1, 1, 1, 2, 3])
    painted = [varied(pair, 352) for pair in pairs[:count]]
    return _work(name, painted, [varied(pair, 224) for pair in pairs[count : count + 3]], rng)


def generated_work(seed: int) -> list[Task]:
    """A generated specimen, painted in any way."""
    rng = np.random.default_rng([seed, 4])
    draw = generated.specimen(rng, (288, 288))
    count = rng.choice([1, 1, 1, 1, 2, 3])
    return _work("generated", [draw() for _ in range(count)], [draw()], rng)


def plain_work(seed: int) -> list[Task]:
    """Flat tones with sharp borders, so that the estimate learns that work can be perfect."""
    rng = np.random.default_rng([seed, 6])
    draw = generated.plain_specimen(rng, (rng.choice([64, 96, 192, 288]),) * 2)
    return _work("generated", [draw()], [draw()], rng)


def hopeless_work(seed: int) -> list[Task]:
    """Classes that have nothing to do with the image, so that the estimate learns to say so."""
    rng = np.random.default_rng([seed, 5])
    image, _ = generated.specimen(rng, (256, 256))()
    image = rng.normal(image * rng.choice([0, 0, 1]), 0.3)
    scale = rng.choice([3, 10])
    fields = [generated.field((256, 256), scale, rng) for _ in range(rng.choice([2, 2, 3]))]
    pair = image, np.uint8(1 + np.argmax(fields, axis=0))
    return _work("generated", [pair], [pair], rng)


def _work(source: str, painted: list[Labelled], others: list[Labelled], rng: Random) -> list[Task]:
    """First strokes, then two rounds of corrections."""
    habit, parameters = rng.choice(HABITS), PARAMETERS[rng.integers(len(PARAMETERS))]
    images, truths = map(list, zip(*painted, strict=True))
    classes = _common_ids(np.concatenate([truth.ravel() for truth in truths]))
    if len(classes) < 2 or not any(np.isin(truth, classes).any() for _, truth in others):
        return []
    learner = Learner(source, habit, truths, others, rng, parameters=parameters)
    if habit == "dense":
        return learner.fit(images, [np.where(np.isin(t, classes), t, 0) for t in truths]).tasks
    strokes, shown = ([np.zeros_like(truth) for truth in truths] for _ in range(2))
    for count in (rng.choice([1, 2, 2, 2, 3, 5]), *rng.integers(2, 5, 2)):
        for planes in zip(strokes, truths, shown, strict=True):
            _paint_round(*planes, classes, count, habit, rng)
        if len(np.unique(np.concatenate([own[own > 0] for own in strokes]))) < 2:
            return []
        learner.fit(images, strokes)
        shown = [learner.predict(image) for image in images]
    return learner.tasks


def _paint_round(
    strokes: np.ndarray,
    truth: np.ndarray,
    shown: np.ndarray,
    classes: np.ndarray,
    count: int,
    habit: str,
    rng: Random,
) -> None:
    """So many strokes for each class, which start in its mistakes."""
    for label in classes:
        depth = analyst.depth_of(truth == label)
        appeal = analyst.depth_of((depth > 0) & (shown != label) & (strokes == 0)) ** 2
        if habit == "thin":
            appeal = np.sign(appeal)
        for _ in range(count * (2 if habit == "dots" else 1) if appeal.any() else 0):
            start = np.unravel_index(
                rng.choice(appeal.size, p=appeal.ravel() / appeal.sum()), appeal.shape
            )
            for point, radius in _dabs(habit, depth, start, rng):
                strokes[disk(point, radius, shape=strokes.shape)] = label
            if habit in ("fitted", "sloppy"):
                analyst.paint(strokes, label, depth, start, rng)


def _dabs(habit: str, depth: np.ndarray, start: tuple, rng: Random) -> Iterator[tuple]:
    """The brush's places and radii along one stroke, for the habits that the protocol lacks."""
    fitting = float(np.clip(depth[start] - 0.5, 1, 5))
    if habit == "dots":
        yield start, max(fitting, 1.5)
    elif habit == "wide":  # always 10 pixels, unless the class is nowhere that wide
        radius = 5 if np.mean(depth[depth > 0] >= 4) > 0.1 else fitting
        path = tasks.walk(depth >= min(radius, depth[start]), np.array(start), rng)
        yield from ((point, radius) for point in path)
    elif habit == "thin":
        yield from (
            (point, min(fitting, 1.5)) for point in tasks.walk(depth > 0, np.array(start), rng)
        )
    elif habit == "straight" or (habit == "sloppy" and rng.random() < 0.4):
        heading, radius = rng.uniform(0, 2 * np.pi), min(fitting, 3)
        overshoot = rng.integers(4, 20) if habit == "sloppy" else 0
        for step in range(100):
            point = np.array(start) + step * np.array([np.sin(heading), np.cos(heading)])
            if (point < 0).any() or (point >= depth.shape).any():
                return
            overshoot -= depth[tuple(point.astype(int))] < min(radius, depth[start])
            if overshoot < 0:
                return
            yield point, radius


def _common_ids(truth: np.ndarray) -> np.ndarray:
    return 1 + np.flatnonzero(np.bincount(truth.ravel())[1:] >= 200)


def _crop(pair: Labelled, side: int, rng: Random) -> Labelled:
    """Of a few random squares, the one that shows the most classes."""
    image, truth = pair
    corners = [
        [rng.integers(max(size - side, 0) + 1) for size in truth.shape[-2:]] for _ in range(6)
    ]
    planes = (slice(None),) * (truth.ndim - 2)
    cuts = [(*planes, slice(y, y + side), slice(x, x + side)) for y, x in corners]
    best = max(cuts, key=lambda cut: len(_common_ids(truth[cut])))
    return image[best], truth[best]
