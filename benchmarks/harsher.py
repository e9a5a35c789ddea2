"""A harsher form of the scribble protocol, nearer to how analysts really paint.

There is one training image, strokes overshoot their class by up to 2 pixels, and the mosaics have
curved borders and keep each texture's own brightness.
"""

from pathlib import Path

import imageio.v3 as iio
import numpy as np
from scipy import ndimage
from tasks import TEST_IMAGES, Task, load_task, scribble

OVERSHOOT = 2


def load_harsher_task(name: str, seed: int, data: Path) -> Task:
    """Like `tasks.load_task`. The training image is the first that has the most classes."""
    rng = np.random.default_rng([seed, 1])
    if name.startswith("brodatz"):
        paths = sorted((data / "textures").rglob("*.png"))
        picks = rng.choice(len(paths), int(name.removeprefix("brodatz")), replace=False)
        textures = [iio.imread(paths[i]) for i in picks]
        image, truth = curved_mosaic([t[:320] for t in textures], rng)
        tests = [curved_mosaic([t[320:] for t in textures], rng) for _ in range(TEST_IMAGES)]
        images, truths = zip(*tests, strict=True)
        return Task([image], [sloppy_strokes(truth, rng)], list(images), list(truths))
    task = load_task(name, seed, data)
    if task.spacing:  # the volume: strokes on one plane of one corner, scored on the other
        strokes = np.zeros_like(task.test_truths[0])
        strokes[10] = sloppy_strokes(task.test_truths[0][10], rng)
        other = _truth_of(task.train_images[0], data / name)
        return Task(task.test_images, [strokes], task.train_images, [other], task.spacing)
    pairs = list(zip(task.test_images, task.test_truths, strict=True))
    chosen = int(np.argmax([len(np.unique(truth[truth > 0])) for _, truth in pairs]))
    image, truth = pairs.pop(chosen)
    return Task([image], [sloppy_strokes(truth, rng)], *map(list, zip(*pairs, strict=True)))


def _truth_of(corner: np.ndarray, folder: Path) -> np.ndarray:
    image, truth = (iio.imread(next((folder / part).iterdir())) for part in ("images", "labels"))
    cuts = (np.s_[:, y : y + 512, x : x + 512] for y in (0, 512) for x in (0, 512))
    return next(truth[cut] for cut in cuts if np.array_equal(image[cut], corner))


def sloppy_strokes(truth: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each class's strokes, painted as if the class reached `OVERSHOOT` pixels further."""
    strokes = np.zeros_like(truth)
    for label in np.unique(truth[truth > 0]):
        near = ndimage.distance_transform_edt(truth != label) <= OVERSHOOT
        strokes[scribble(near.astype(np.uint8), rng) > 0] = label
    return strokes


def curved_mosaic(textures: list[np.ndarray], rng: np.random.Generator, size: int = 256):
    """A patchwork whose grid is bent by a smooth random field, and its truth."""
    side = round(len(textures) ** 0.5)
    bend = ndimage.gaussian_filter(rng.normal(size=(2, size, size)), (0, 16, 16))
    places = (np.indices((size, size)) + 10 * bend / bend.std()).clip(0, size - 1)
    rows, columns = (places * side // size).astype(int)
    truth = rng.permutation(len(textures))[rows * side + columns]
    corners = [[rng.integers(extent - size + 1) for extent in t.shape] for t in textures]
    crops = [t[y : y + size, x : x + size] for t, (y, x) in zip(textures, corners, strict=True)]
    return np.choose(truth, crops), (truth + 1).astype(np.uint8)
