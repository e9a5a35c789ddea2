"""The scribble protocol: turn a labelled image set into a train/test task, and score it.

A task holds a few images with simulated brush strokes and other images with full truth.
The strokes depend on the truth and the seed alone, so every tool gets the same ones.

    from tasks import SETS, load_task, mean_iou
    task = load_task("xray_chest", seed=0, data=folder)
    model = fit(task.train_images, task.scribbles)
    print(mean_iou(task.test_truths, [predict(model, image) for image in task.test_images]))
"""

from dataclasses import dataclass
from pathlib import Path

import imageio.v3 as iio
import numpy as np
import tifffile
from scipy import ndimage
from skimage.draw import disk

SETS = (
    "brodatz4",
    "brodatz9",
    "xray_chest",
    "xct_sandstone",
    "em_isbi2012",
    "sem_uhcs",
    "fluo_nuclei",
    "blood_wbc",
    "em_vnc3d",
)
TRAIN_IMAGES, TEST_IMAGES = 3, 4
STROKES_PER_CLASS, STROKE_STEPS, BRUSH_RADIUS = 4, 60, 1.5


@dataclass(frozen=True)
class Task:
    """Images are YX, YXC (RGB) or ZYX; labels have the spatial shape, 0 = unlabelled."""

    train_images: list[np.ndarray]
    scribbles: list[np.ndarray]
    test_images: list[np.ndarray]
    test_truths: list[np.ndarray]
    spacing: tuple[float, ...] | None = None


def load_task(name: str, seed: int, data: Path) -> Task:
    """Build one task. The seed picks the images, the textures and the strokes."""
    rng = np.random.default_rng(seed)
    if name.startswith("brodatz"):
        return _texture_task(int(name.removeprefix("brodatz")), rng, data)
    if name == "em_vnc3d":
        return _volume_task(rng, data / name)
    paths = sorted((data / name / "images").iterdir())
    paths = [paths[i] for i in rng.permutation(len(paths))][: TRAIN_IMAGES + TEST_IMAGES]
    images = [iio.imread(path) for path in paths]
    truths = [iio.imread(data / name / "labels" / path.name) for path in paths]
    scribbles = [scribble(truth, rng) for truth in truths[:TRAIN_IMAGES]]
    return Task(images[:TRAIN_IMAGES], scribbles, images[TRAIN_IMAGES:], truths[TRAIN_IMAGES:])


def mean_iou(truths: list[np.ndarray], predictions: list[np.ndarray]) -> float:
    """Intersection over union per class, pooled over the images, averaged over the classes."""
    truth = np.concatenate([t.ravel() for t in truths])
    predicted = np.concatenate([np.asarray(p).ravel() for p in predictions])
    truth, predicted = truth[truth > 0], predicted[truth > 0]
    pairs = [(truth == c, predicted == c) for c in np.unique(truth)]
    return float(np.mean([(t & p).sum() / (t | p).sum() for t, p in pairs]))


def scribble(truth: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Paint wandering strokes in each class of a 2D truth image; half start at a border."""
    strokes = np.zeros_like(truth)
    for label in np.unique(truth[truth > 0]):
        mask = truth == label
        depth = ndimage.distance_transform_edt(mask)
        anywhere, near_border = np.argwhere(mask), np.argwhere(mask & (depth <= 4))
        painted = np.zeros_like(mask)
        for index in range(STROKES_PER_CLASS):
            starts = near_border if index % 2 else anywhere
            for point in walk(mask, starts[rng.integers(len(starts))], rng):
                painted[disk(point, BRUSH_RADIUS, shape=mask.shape)] = True
        strokes[painted & mask] = label
    return strokes


def walk(mask: np.ndarray, start: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    points, heading = [start.astype(float)], rng.uniform(0, 2 * np.pi)
    for _ in range(STROKE_STEPS):
        heading += rng.normal(0, 0.15)
        for turn in (0, 0.5, -0.5, 1, -1, 1.5, -1.5):
            point = points[-1] + (np.sin(heading + turn), np.cos(heading + turn))
            row, column = np.rint(point).astype(int)
            if 0 <= row < mask.shape[0] and 0 <= column < mask.shape[1] and mask[row, column]:
                points.append(point)
                heading += turn
                break
    return points


def mosaic(textures: list[np.ndarray], rng: np.random.Generator, size: int = 256):
    """A square patchwork of random crops, in random order, each scaled to one mean and spread."""
    side = round(len(textures) ** 0.5)
    cell = np.arange(size) * side // size
    truth = rng.permutation(len(textures))[cell[:, None] * side + cell]
    crops = []
    for texture in textures:
        top, left = (rng.integers(extent - size + 1) for extent in texture.shape)
        crop = texture[top : top + size, left : left + size].astype(float)
        crops.append(np.clip((crop - crop.mean()) / crop.std() * 40 + 128, 0, 255))
    return np.choose(truth, crops).astype(np.uint8), (truth + 1).astype(np.uint8)


def _texture_task(count: int, rng: np.random.Generator, data: Path) -> Task:
    paths = sorted((data / "textures").rglob("*.png"))
    textures = [iio.imread(paths[i]) for i in rng.choice(len(paths), count, replace=False)]
    upper, lower = [t[:320] for t in textures], [t[320:] for t in textures]
    train = [mosaic(upper, rng) for _ in range(TRAIN_IMAGES)]
    test = [mosaic(lower, rng) for _ in range(TEST_IMAGES)]
    scribbles = [scribble(truth, rng) for _, truth in train]
    return Task([i for i, _ in train], scribbles, [i for i, _ in test], [t for _, t in test])


def _volume_task(rng: np.random.Generator, folder: Path) -> Task:
    image = tifffile.imread(next((folder / "images").iterdir()))
    truth = tifffile.imread(next((folder / "labels").iterdir()))
    corners = [np.s_[:, y : y + 512, x : x + 512] for y in (0, 512) for x in (0, 512)]
    train, test = (corners[i] for i in rng.choice(4, 2, replace=False))
    strokes = np.zeros_like(truth[train])
    for plane in (3, 10, 16):
        strokes[plane] = scribble(truth[train][plane], rng)
    return Task([image[train]], [strokes], [image[test]], [truth[test]], (50.0, 4.6, 4.6))
