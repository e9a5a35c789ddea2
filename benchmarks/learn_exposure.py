"""Rebuild the rule that matches exposures, from generated and real specimens. It needs torch.

python benchmarks/learn_exposure.py --data FOLDER --work FOLDER [--left-out]

The examples are kept in the work folder, so an interrupted run resumes. With --left-out, that
folder also gets a rule for each real set, learnt without it, as with learn_rule.py.
"""

import argparse
import pickle
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import islice, product
from pathlib import Path
from typing import NamedTuple

import analyst
import numpy as np
import torch
from exposure_scenes import Scene, experiment, log_uniform, random_exposure
from learn_rule import FIRST_SEED, REAL_SETS, REAL_VOLUMES, write
from tasks import mean_iou
from torch import nn

from pixelsieve import Image, Segmenter, learnt
from pixelsieve.dataset.training_set import image_inputs, prepare
from pixelsieve.exposure.candidates import Candidates, Exposure, find_candidates
from pixelsieve.exposure.course import to_undo
from pixelsieve.exposure.descriptors import describe, moves_between_classes
from pixelsieve.exposure.painted import learn_reference
from pixelsieve.exposure.patches import Patches, squares_on_grid
from pixelsieve.exposure.planes import Plane
from pixelsieve.exposure.reference import LEAST_PATCHES, Reference
from pixelsieve.features.inputs import FeatureInput
from pixelsieve.learnt.network import Network

GENERATED_JOBS, SPECIMENS, SCENES = 80, 100, 12
REAL_SEEDS, CROPS = range(FIRST_SEED, FIRST_SEED + 6), 24
NETWORKS, HIDDEN, EPOCHS, BATCHES, RATE, DECAY = 3, 20, 40, 240, 0.02, 0.03
FOLDS = 4

TONE_ERROR, IOU_ERROR = 0.07, 0.04
"""A candidate that is so much worse than the best one is e times less worth choosing."""
WRONG_TONE, WRONG_IOU = 0.5, 0.25
WEIGHTS = {
    "control": (16, 3),
    "unchanged": (1, 3),
    "exposed": (1.5, 4),
    "inverted": (3, 3),
    "dark": (2, 3),
    "real": (40, 18),
}
"""How much an example counts for the merits, and for the odds of being wrong.

A control has other content, at the painted exposure. Real examples are few.
"""


class Example(NamedTuple):
    """A plane's candidates. An error is a gap in tone, or for a real image the loss of IoU."""

    source: str
    kind: str
    reference: Reference
    patches: Patches
    candidates: Candidates
    errors: np.ndarray


def examined(reference: Reference, source: FeatureInput) -> Iterator[tuple[Patches, Candidates]]:
    """An image's patches and candidates, if there is a choice."""
    plane = Plane.read(source, 0, 0)
    squares = squares_on_grid(plane, reference.channels, reference.patch_side, source.pixel)
    patches = Patches.of(squares)
    if patches.number >= LEAST_PATCHES:
        candidates = find_candidates(reference, patches, plane.units(reference.channels))
        if len(candidates.kinds) > 1:
            yield patches, candidates._replace(members=np.uint8(candidates.members))


def planted(name: str, reference: Reference, like: FeatureInput, scene: Scene) -> Iterator[Example]:
    """The example of a scene whose exposure is known. `like` is a training image."""
    source = replace(like, image=Image(np.float32(np.atleast_3d(scene.image)), "YXC"))
    for patches, candidates in examined(reference, source):
        errors = np.full(len(candidates.kinds), np.inf)
        kind = "dark"
        if scene.exposure:
            kind = "control" if scene.has_other_content else "unchanged"
            zeros, scales = Plane.read(source, 0, 0).units(reference.channels)
            gains, offsets = np.array(scene.exposure)[:, reference.channels]
            true = Exposure(gains, offsets / scales + zeros * (1 - gains))
            tones = patches.tone_quantiles
            errors = candidates.exposure.gap(tones, true.undone(tones))
            if true.is_changed:
                kind = "exposed" if gains[0] > 0 else "inverted"
        yield Example(name, kind, reference, patches, candidates, errors)


def strokes_on(truth: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Two strokes deep in each class, and half the time four more near its borders."""
    strokes = np.zeros_like(truth)
    count = rng.choice([2, 6])
    for label in np.unique(truth):
        depth = analyst.depth_of(truth == label)
        for number in range(count):
            appeal = depth**2 if number < 2 else 1.0 * ((depth > 0) & (depth < 3))
            start = rng.choice(appeal.size, p=appeal.ravel() / appeal.sum())
            analyst.paint(strokes, label, depth, np.unravel_index(start, depth.shape), rng)
    return strokes


def generated(seed: int) -> Iterator[Example]:
    rng = np.random.default_rng([seed, 26])
    for _ in range(SPECIMENS):
        image, truth, scenes = experiment(rng)
        strokes = strokes_on(truth, rng)
        inputs = image_inputs(Image(np.float32(image), "YXC"), strokes, None, None, None, None)
        training = prepare(*inputs, False, "auto")
        count = image.shape[2]
        read = np.unique(rng.integers(count, size=2) if rng.random() < 0.3 else range(count))
        pixel = training.calibration.pixel
        reference = learn_reference(training.sources, training.samples, read.tolist(), pixel)
        for scene in islice(scenes, SCENES):
            yield from planted("generated", reference, training.sources[0], scene)


def real_scenes(case: analyst.Case, rng: np.random.Generator) -> Iterator[Scene]:
    """The painted image turned round, and crops of it with very little or very much of a class."""
    channels = np.atleast_3d(case.image).shape[2]
    unchanged = Exposure.unchanged(channels)
    turned = np.atleast_3d(case.image)[::-1, ::-1]
    top = np.iinfo(turned.dtype).max
    yield Scene(top - turned, Exposure(-unchanged.gains, unchanged.offsets + top), False)
    for number in range(CROPS):
        side = int(min(log_uniform(rng, 64, 400), min(case.truth.shape) - 1))
        corners = rng.integers(np.subtract(case.truth.shape, side), size=(rng.choice([1, 8]), 2))
        windows = [np.s_[y : y + side, x : x + side] for y, x in corners]
        is_class = case.truth == rng.choice(np.unique(case.truth))
        window = (min, max)[rng.integers(2)](windows, key=lambda cut: is_class[cut].mean())
        image = turned if number % 6 == 0 else np.atleast_3d(case.image[window])
        exposure = unchanged if number % 2 else random_exposure(rng, channels, turned.std())
        yield Scene(image * exposure.gains + exposure.offsets, exposure, True)


def real(name: str, seed: int, data: Path) -> Iterator[Example]:
    """The exposures of a set's other images are not known, so each candidate's IoU is measured."""
    rng = np.random.default_rng([seed, 27])
    case = analyst.load_case(name, seed, data)
    *_, (_, model, _) = analyst.rounds(case, Segmenter(match_intensity=False).fit)
    known = model.model_.calibration
    reference = known.reference
    painted = model.predictor(case.image)
    for scene in real_scenes(case, rng):
        yield from planted(name, reference, painted.source, scene)
    for image, truth in zip(case.others, case.other_truths, strict=True):
        exposures = (
            Exposure.unchanged(known.channels),
            random_exposure(rng, known.channels, case.image.std()),
        )
        for gains, offsets in exposures if truth.any() else ():
            changed = Image(np.float32(np.atleast_3d(image) * gains + offsets), "YXC")
            source = replace(painted.source, image=changed)
            for patches, candidates in examined(reference, source):
                ious = candidate_ious(painted, source, patches, candidates, truth)
                yield Example(name, "real", reference, patches, candidates, ious.max() - ious)


def candidate_ious(predictor, source, patches: Patches, candidates: Candidates, truth):
    """Candidates with the same tones are segmented once. Those that fit nothing get 0."""
    channels = predictor.model.calibration.reference.channels
    ious = np.zeros(len(candidates.kinds))
    done = {}
    for row in range(len(ious)):
        exposure, misfits, _ = candidates.fit(row)
        if row == 0 or (misfits.mean() < 3 and exposure.gains[0] > 0):
            tones = np.rint(exposure.undone(patches.tone_quantiles[:, 1::2]) / 0.15).tobytes()
            if tones not in done:
                undone = to_undo(Exposure(*np.array(exposure)[:, None, None]), channels, source)
                labels = replace(predictor, source=replace(source, exposures=undone)).compute()
                done[tones] = mean_iou([truth[::2, ::2]], [labels.squeeze()[::2, ::2]])
            ious[row] = done[tones]
    return ious


def run_job(job: tuple[str, int], data: Path, work: Path) -> Path:
    name, seed = job
    path = work / f"exposure-{name}-{seed}.pickle"
    if not path.exists():
        examples = generated(seed) if name == "generated" else real(name, seed, data)
        path.write_bytes(pickle.dumps(list(examples)))
        print(path.stem, flush=True)
    return path


class Lesson(NamedTuple):
    """An example as the network learns it. The arrays have a row for each candidate."""

    source: str
    weights: tuple[float, float]
    descriptors: np.ndarray
    worths: np.ndarray  # logarithms; the best is 0
    losses: np.ndarray
    is_wrong: np.ndarray


def lesson(example: Example) -> Lesson:
    """A plane without a right candidate is best left alone."""
    is_real = example.kind == "real"
    unit, limit = (IOU_ERROR, WRONG_IOU) if is_real else (TONE_ERROR, WRONG_TONE)
    is_wrong = example.errors > limit
    plane = example.reference, example.patches, example.candidates
    harms = example.errors
    if example.kind == "control":
        harms = moves_between_classes(*plane) + 0.01 * harms.clip(max=1)
    errors = np.where(harms > limit, 2 * limit + 1, harms)
    errors[0] = min(errors[0], 2 * limit)
    worths = (errors.min() - errors) / unit
    losses = 16 * harms if is_real else 2 * np.sqrt(harms.clip(0.02, 1))
    return Lesson(example.source, WEIGHTS[example.kind], describe(*plane), worths, losses, is_wrong)


def learn(lessons: list[Lesson]) -> Network:
    """Fit a few networks, and join them to one that gives their mean. Each alone has odd faults."""
    table = np.vstack([one.descriptors for one in lessons])
    scaling = Network(table.mean(axis=0), table.std(axis=0), *[None] * 4)
    batches = []
    for picks in np.array_split(np.random.default_rng(0).permutation(len(lessons)), BATCHES):
        _, weights, descriptors, *columns = zip(*(lessons[n] for n in picks), strict=True)
        is_candidate = padded([np.ones(len(rows)) for rows in descriptors]) > 0
        inputs = torch.tensor(scaling.inputs(np.vstack(descriptors)), dtype=torch.float32)
        batches.append((inputs, is_candidate, torch.tensor(weights), *map(padded, columns)))
    networks = [fitted(batches, seed) for seed in range(NETWORKS)]
    hidden_weights, hidden_bias, output_weights, output_bias = zip(*networks, strict=True)
    return scaling._replace(
        hidden_weights=np.hstack(hidden_weights),
        hidden_bias=np.hstack(hidden_bias),
        output_weights=np.vstack(output_weights) / NETWORKS,
        output_bias=np.mean(output_bias, axis=0),
    )


def padded(rows: list[np.ndarray]) -> torch.Tensor:
    tensors = [torch.tensor(row, dtype=torch.float32) for row in rows]
    return nn.utils.rnn.pad_sequence(tensors, batch_first=True)


def fitted(batches: list[tuple], seed: int) -> list[np.ndarray]:
    """The first output is the merit, and the second the log odds that a candidate is wrong.

    Those odds matter only for the plane as it is, and for the candidates that may be chosen.
    """
    torch.manual_seed(seed)
    inputs = batches[0][0].shape[1]
    network = nn.Sequential(nn.Linear(inputs, HIDDEN), nn.Tanh(), nn.Linear(HIDDEN, 2))
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=DECAY)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, RATE, EPOCHS * BATCHES)
    for number in torch.cat([torch.randperm(BATCHES) for _ in range(EPOCHS)]):
        inputs, is_candidate, weights, worths, losses, is_wrong = batches[number]
        merits, log_odds = (
            torch.full(worths.shape, -1e4).masked_scatter(is_candidate, output)
            for output in network(inputs).T
        )
        log_chances = merits.log_softmax(1)
        chances = log_chances.exp()
        of_choice = (chances * losses).sum(1) - (log_chances + worths).logsumexp(1)
        matters = chances.detach().index_fill(1, torch.tensor(0), 1)
        of_odds = nn.functional.binary_cross_entropy_with_logits(
            log_odds, is_wrong, matters, reduction="none"
        ).sum(1)
        optimiser.zero_grad()
        (weights[:, 0] * of_choice + weights[:, 1] * of_odds).mean().backward()
        optimiser.step()
        schedule.step()
    return [part.detach().double().numpy().T for part in network.parameters()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--left-out", action="store_true")
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    jobs = [*product(["generated"], range(GENERATED_JOBS)), *product(REAL_SETS, REAL_SEEDS)]
    with ProcessPoolExecutor() as pool:
        paths = list(pool.map(partial(run_job, data=arguments.data, work=arguments.work), jobs))
    lessons = [lesson(example) for path in paths for example in pickle.loads(path.read_bytes())]
    shipped = learn(lessons)
    write(shipped, learnt.FOLDER / "exposure.json")
    if arguments.left_out:
        rules = dict.fromkeys(REAL_VOLUMES, shipped)
        for fold in range(FOLDS):
            names = REAL_SETS[fold::FOLDS]
            rule = learn([one for one in lessons if one.source not in names])
            rules |= dict.fromkeys(names, rule)
        for name, rule in rules.items():
            (arguments.work / name).mkdir(exist_ok=True)
            write(rule, arguments.work / name / "exposure.json")


if __name__ == "__main__":
    main()
