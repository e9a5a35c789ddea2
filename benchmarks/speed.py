"""Time each kind of work beside its peer in one run, with all cores for each side.

python benchmarks/speed.py --data FOLDER [--only NAME ...]

By default it runs `QUICK`, in about ten minutes on two cores. The peers need the dependency group
`benchmarks`, and APOC an OpenCL driver such as PoCL.
"""

import argparse
import multiprocessing
import os
import platform
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from unittest.mock import patch

import analyst
import numba
import numpy as np
import scale
import specimens
import tables
import volumes
from baseline import Baseline
from scipy import ndimage
from skimage.filters import gabor_kernel, threshold_multiotsu
from tasks import SETS, load_task, scribble
from timing import Cost, compare, cost, heading, once

from pixelsieve import Image, Segmenter, gabor_bank
from pixelsieve._compiled.threads import thread_count
from pixelsieve.features import BANKS, responses
from pixelsieve.features.library import FAMILIES, Layout, candidates
from pixelsieve.recipes import METHODS

SEED = 100  # none that the defaults were tuned on
FLAT_SETS = [name for name in SETS if name != "em_vnc3d"]
AVX2_ONLY = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2"}  # else, the host's count
SCRIPT = """
import sys, numpy as np
from {module} import {model}
image, strokes = np.load(sys.argv[1])
{model}().fit([image], [strokes]).predict(image)
"""


def generated(shape: tuple[int, ...], classes: int = 3, channels: int = 0):
    """Smooth regions that differ a little in brightness and grain, and their truth."""
    rng = np.random.default_rng(SEED)
    fields = rng.normal(size=(classes, *(size // 8 for size in shape)))
    fields = np.stack([ndimage.zoom(ndimage.gaussian_filter(f, 3), 8, order=1) for f in fields])
    truth = fields.argmax(axis=0)
    planes = [
        rng.uniform(100, 150, classes)[truth]
        + rng.uniform(10, 30, classes)[truth] * rng.standard_normal(shape, np.float32)
        for _ in range(channels or 1)
    ]
    image = np.stack(planes, axis=-1).clip(0, 255).astype(np.uint8)
    return image if channels else image[..., 0], (truth + 1).astype(np.uint8)


def each(predict, images) -> list:
    return [predict(image) for image in images]


def on_set(kind: type, name: str, data: Path, repeats: int = 7) -> tuple[Cost, Cost]:
    """What it costs a kind of model to predict the test images, and to fit."""
    task, model = load_task(name, SEED, data), kind()
    fit = partial(model.fit, task.train_images, task.scribbles)
    fitting = cost(fit)
    return cost(partial(each, model.predict, task.test_images), repeats), fitting


def with_avx2_only(data: Path) -> list[tuple[Cost, Cost]]:
    """`on_set` for each set, in a process whose kernels are compiled for an older CPU."""
    with (
        tempfile.TemporaryDirectory() as cache,
        patch.dict(os.environ, AVX2_ONLY, NUMBA_CACHE_DIR=cache),
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as child,
    ):
        return list(child.map(partial(on_set, Segmenter, data=data), FLAT_SETS))


def sets(data: Path) -> None:
    sides = [
        [on_set(Segmenter, name, data) for name in FLAT_SETS],
        [on_set(Baseline, name, data, 3) for name in FLAT_SETS],
    ]
    if platform.machine() in ("x86_64", "AMD64"):
        sides.append(with_avx2_only(data))
    titles = ["ours (s)", "baseline (s)", "ratio", "ratio, AVX2 only"][: len(sides) + 1]
    works = zip(("predict", "fit"), np.moveaxis(sides, 2, 0), strict=True)
    for work, (ours, peer, *older) in works:
        print(f"\n| {work} | {' | '.join(titles)} | MB, ours / baseline |")
        print("|---|" + "---:|" * (len(titles) + 1))
        ratios = np.array([peer[:, 0] / side[:, 0] for side in (ours, *older)])
        for name, own, other, quotients in zip(FLAT_SETS, ours, peer, ratios.T, strict=True):
            times = f"{own[0]:.3f} | {other[0]:.2f} | {cells(quotients)}"
            print(f"| {name} | {times} | {own[1]:.0f} / {other[1]:.0f} |")
        print(f"| **geometric mean** | | | {cells(map(statistics.geometric_mean, ratios))} | |")


def cells(ratios) -> str:
    return " | ".join(f"{ratio:.1f}" for ratio in ratios)


def plain(data: Path) -> None:
    """Time images and a volume in which brightness is enough, so that no forest is needed."""
    heading("predict a plain specimen, 1152 x 1152", "baseline")
    for name in specimens.NAMES:
        case = specimens.load_specimen(name, SEED)
        strokes, model, _ = next(analyst.rounds(case, Segmenter().fit))
        peer = Baseline().fit([case.image], [strokes])
        image = three_by_three(case.others[0])
        compare(name, cost(partial(model.predict, image), 9), cost(partial(peer.predict, image), 1))

    heading("predict a plain volume", "scipy's Gaussian and Otsu's threshold")
    case = volumes.load_volume("rock", SEED, data)
    _, model, _ = next(volumes.rounds(case, fit_volume))
    for volume in (case.image, np.pad(case.image, [(0, 192), (0, 160), (0, 160)], "symmetric")):
        costs = (cost(partial(predict, volume)) for predict in (model.predict, gaussian_and_otsu))
        compare(f"rock, {' x '.join(map(str, volume.shape))}", *costs)


def three_by_three(image: np.ndarray) -> np.ndarray:
    """Mirror an image at its edges, to three times its height and width."""
    margins = [(size, size) for size in image.shape[:2]] + [(0, 0)] * (image.ndim - 2)
    return np.pad(image, margins, "symmetric")


def gaussian_and_otsu(volume: np.ndarray) -> np.ndarray:
    blurred = ndimage.gaussian_filter(volume, 1, output=np.float32)
    return np.digitize(blurred, threshold_multiotsu(blurred)).astype(np.uint8)


def fit_volume(image: np.ndarray, strokes: np.ndarray, spacing: tuple[float, ...]) -> Segmenter:
    return Segmenter().fit(image, strokes, spacing=spacing)


def deep(data: Path) -> None:
    """Time the real volumes, after the last round of corrections. The baseline filters in 3D."""
    heading("predict a volume", "baseline")
    for name in list(volumes.VOLUMES)[1:]:
        case = volumes.load_volume(name, SEED, data)
        *_, (strokes, model, _) = volumes.rounds(case, fit_volume)
        peer = Baseline(in_depth=True).fit([case.image], [strokes])
        compare(
            name,
            cost(partial(model.predict, case.image)),
            cost(partial(peer.predict, case.image), 1),
        )


def methods(data: Path) -> None:
    kinds = {name: METHODS[name].parameters for name in ("committee", "prism", "liu-zhao")}
    kinds['prism, `learner="knn"`'] = {"selection": "prism", "learner": "knn"}
    print(f"\n| time to predict, as a multiple of the default's | {' | '.join(list(kinds)[1:])} |")
    print("|---|" + "---:|" * (len(kinds) - 1))
    ratios = []
    for name in FLAT_SETS:
        task, times = load_task(name, SEED, data), []
        for parameters in kinds.values():
            model = Segmenter(**parameters).fit(task.train_images, task.scribbles)
            times.append(cost(partial(each, model.predict, task.test_images)).seconds)
        ratios.append(np.divide(times[1:], times[0]))
        print(f"| {name} | {cells(ratios[-1])} |", flush=True)
    print(f"| **geometric mean** | {cells(map(statistics.geometric_mean, np.transpose(ratios)))} |")


def sizes(data: Path) -> None:
    heading("generated input", "baseline")
    cases = {
        "256 x 256": generated((256, 256)),
        "2048 x 2048": generated((2048, 2048)),
        "20 classes, 512 x 512": generated((512, 512), classes=20),
        "40 channels, 256 x 256": generated((256, 256), channels=40),
        "isotropic volume, 128 x 128 x 128": generated((128, 128, 128)),
    }
    for name, (image, truth) in cases.items():
        rng, strokes = np.random.default_rng(SEED), np.zeros_like(truth)
        for plane in (32, 64, 96) if truth.ndim == 3 else (...,):
            strokes[plane] = scribble(truth[plane], rng)
        ours, peer = Segmenter(), Baseline(in_depth=True)
        fits = [cost(partial(m.fit, [image], [strokes]), 1 + 2 * (m is ours)) for m in (ours, peer)]
        compare(f"fit, {name}", *fits)
        runs = [cost(partial(m.predict, image), 1 + 2 * (m is ours)) for m in (ours, peer)]
        compare(f"predict, {name}", *runs)
    image, truth = generated((512, 512))
    fits = [cost(partial(m.fit, [image], [truth]), 1) for m in (Segmenter(), Baseline())]
    compare("fit, dense mask, 512 x 512", *fits)


def apoc(data: Path) -> None:
    from apoc import PixelClassifier

    heading("predict, default model", "APOC")
    features = "original gaussian_blur=1 sobel_of_gaussian_blur=1 laplace_box_of_gaussian_blur=1"
    for name in FLAT_SETS:
        task = load_task(name, SEED, data)
        if task.train_images[0].ndim == 3:
            continue
        ours = Segmenter().fit(task.train_images, task.scribbles)
        with tempfile.TemporaryDirectory() as folder:
            peer = PixelClassifier(str(Path(folder) / "model.cl"))
            peer.train(features, task.scribbles[0], task.train_images[0])
            predictors = ours.predict, lambda image, peer=peer: np.asarray(peer.predict(image))
            compare(name, *(cost(partial(each, p, task.test_images)) for p in predictors))


def gabor(data: Path) -> None:
    import cv2

    heading("32 Gabor amplitudes", "OpenCV filter2D")
    frequencies, turns = BANKS[32]
    kernels = [gabor_kernel(f, np.pi * turn / turns) for f in frequencies for turn in range(turns)]

    def opencv(image: np.ndarray) -> np.ndarray:
        out = np.empty((len(kernels), *image.shape), np.float32)

        def amplitude(index: int) -> None:
            parts = (part.astype(np.float32) for part in (kernels[index].real, kernels[index].imag))
            filtered = (cv2.filter2D(image, -1, p, borderType=cv2.BORDER_REFLECT) for p in parts)
            cv2.magnitude(*filtered, out[index])

        with ThreadPoolExecutor(thread_count()) as pool:
            list(pool.map(amplitude, range(len(kernels))))
        return out

    for side in (256, 1024):
        image = generated((side, side))[0].astype(np.float32)
        ours = partial(gabor_bank, image, frequencies, turns)
        np.testing.assert_allclose(ours(), opencv(image), atol=0.01)
        compare(f"{side} x {side}", cost(ours, 5), cost(partial(opencv, image), 5))


def rules(data: Path) -> None:
    heading("predict", "default model")
    for name in ("brodatz4", "xct_sandstone", "sem_uhcs"):
        task = load_task(name, SEED, data)
        times = {}
        for learner in ("trees", "rdr", "rdr-committee", "prism"):
            model = Segmenter(learner=learner).fit(task.train_images, task.scribbles)
            times[learner] = cost(partial(each, model.predict, task.test_images), 5)
        for learner in list(times)[1:]:
            compare(f"{learner}, {name}", times[learner], times["trees"])


def cores(data: Path) -> None:
    heading("all cores", "one core")
    task, threads = load_task("sem_uhcs", SEED, data), thread_count()
    model, large = Segmenter(), np.tile(task.test_images[0], (4, 4))
    works = {
        "fit, sem_uhcs": partial(model.fit, task.train_images, task.scribbles),
        "predict, sem_uhcs": partial(each, model.predict, task.test_images),
        "predict, 5 Mpixel": partial(model.predict, large),
    }
    for name, work in works.items():
        both = cost(work, 5)
        numba.config.NUMBA_NUM_THREADS = 1
        compare(name, both, cost(work, 5))
        numba.config.NUMBA_NUM_THREADS = threads


def families(data: Path) -> None:
    print("\n| family, each member alone | least (ns per pixel) | most | most, in Gaussians |")
    print("|---|---:|---:|---:|")
    image = Image(generated((1024, 1024))[0].astype(np.float32), "YX")
    peer = cost(partial(ndimage.gaussian_filter, image.data, 2)).seconds
    library = candidates(["auto", "radiograph", "regions"], Layout(), [], position=True)
    for family in FAMILIES:
        members = [feature for feature in library if type(feature) is family]
        if times := [cost(partial(responses, image, [f])).seconds for f in members]:
            least, most = (1e9 * t / image.data.size for t in (min(times), max(times)))
            print(f"| {family.__name__} | {least:.1f} | {most:.1f} | {max(times) / peer:.2f} |")


def start(data: Path) -> None:
    """Both sides keep their byte code, as after an install with pip."""
    image, truth = generated((512, 512))
    print("\n| a whole script | ours (s) | baseline (s) | ours over the baseline's |")
    print("|---|---:|---:|---:|")
    with tempfile.TemporaryDirectory() as scratch:
        np.save(
            file := Path(scratch, "in.npy"), [image, scribble(truth, np.random.default_rng(SEED))]
        )

        def run(module: str, model: str, kernels: str) -> float:
            command = [sys.executable, "-c", SCRIPT.format(module=module, model=model), file]
            settings = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": scratch}
            settings |= {"NUMBA_CACHE_DIR": str(Path(scratch, kernels))}
            options = {"env": os.environ | settings, "cwd": Path(__file__).parent, "check": True}
            return once(partial(subprocess.run, command, **options))

        ours = partial(run, "pixelsieve", "Segmenter")
        rounds = [
            [run("baseline", "Baseline", cache), ours(cache), ours(cache)] for cache in "abcd"
        ]
    peer, *times = np.median(rounds[1:], axis=0)  # the first round writes the byte code
    for name, own in zip(("first run after installing", "from then on"), times, strict=True):
        print(f"| {name} | {own:.1f} | {peer:.1f} | {own / peer:.2f} |")


def folder(data: Path) -> None:
    print()
    with tempfile.TemporaryDirectory() as scratch:
        scale.small(Path(scratch))


def neighbours(data: Path) -> None:
    tables.report(["multitask_prediction"], ["small", "large"])


def estimators(data: Path) -> None:
    tables.report(list(tables.BENCHMARKS), ["small", "large"])


QUICK = {f.__name__: f for f in (sets, plain, deep, methods, start, gabor, neighbours)}
PARTS = QUICK | {f.__name__: f for f in (sizes, apoc, rules, cores, families, folder, estimators)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(QUICK))
    arguments = parser.parse_args()
    for name in arguments.only:
        PARTS[name](arguments.data)


if __name__ == "__main__":
    main()
