"""Time each kind of work beside its peer in one run, with all cores for each side.

python benchmarks/speed.py --data FOLDER [--only NAME ...]

The peers need the dependency group `benchmarks`, and APOC an OpenCL driver such as PoCL.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numba
import numpy as np
import scale
import tables
from baseline import Baseline
from scipy import ndimage
from skimage.filters import gabor_kernel
from tasks import SETS, load_task, scribble
from timing import compare, cost, heading, once

from pixelsieve import Image, Segmenter, gabor_bank
from pixelsieve._compiled.threads import thread_count
from pixelsieve.features import BANKS, responses
from pixelsieve.features.library import FAMILIES, Layout, candidates

SEED = 100  # none that the defaults were tuned on
FLAT_SETS = [name for name in SETS if name != "em_vnc3d"]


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


def sets(data: Path) -> None:
    heading("default model", "baseline")
    for name in FLAT_SETS:
        task = load_task(name, SEED, data)
        ours, peer = Segmenter(), Baseline()
        fits = [cost(partial(m.fit, task.train_images, task.scribbles)) for m in (ours, peer)]
        compare(f"fit, {name}", *fits)
        runs = [cost(partial(each, m.predict, task.test_images)) for m in (ours, peer)]
        compare(f"predict, {name}", *runs)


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
    script = (
        "import pixelsieve; from pixelsieve.sample_data import SAMPLES; s = SAMPLES['textures']();"
        "pixelsieve.Segmenter().fit(s.image, s.strokes).predict(s.image)"
    )
    print("\n| first result in a new process | seconds |\n|---|---:|")
    with tempfile.TemporaryDirectory() as cache:
        environment = {**os.environ, "NUMBA_CACHE_DIR": cache}
        run = partial(subprocess.run, [sys.executable, "-c", script], env=environment, check=True)
        print(f"| after installing, with compilation | {once(run):.1f} |")
        print(f"| from then on | {once(run):.1f} |")


def folder(data: Path) -> None:
    print()
    with tempfile.TemporaryDirectory() as scratch:
        scale.small(Path(scratch))


def estimators(data: Path) -> None:
    tables.report(list(tables.BENCHMARKS), ["small", "large"])


PARTS = {
    f.__name__: f
    for f in (sets, sizes, apoc, gabor, rules, cores, families, start, folder, estimators)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    arguments = parser.parse_args()
    for name in arguments.only:
        PARTS[name](arguments.data)


if __name__ == "__main__":
    main()
