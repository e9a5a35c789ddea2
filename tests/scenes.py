"""Generated images with known answers, for tests of the whole pipeline."""

import numpy as np
from scipy import ndimage


def three_textures(seed=0, shape=(96, 144)):
    """Stripes, smooth blobs and bright noise side by side, and which is where."""
    rng = np.random.default_rng(seed)
    truth = np.broadcast_to(1 + np.arange(shape[1]) * 3 // shape[1], shape).astype(np.uint8)
    stripes = 25 * np.sin(np.arange(shape[0]) * 1.1)[:, None]
    blobs = 90 * ndimage.gaussian_filter(rng.normal(size=shape), 2)
    image = 90 + np.choose(truth - 1, [stripes + 0 * blobs, blobs, 50 + 0 * blobs])
    return (image + rng.normal(0, 6, shape)).clip(0, 255).astype(np.uint8), truth


def strokes_on(truth, rows=(12, 36, 60, 84)):
    """Some rows of the truth, with gaps at the borders: one stroke per class and row."""
    strokes = np.zeros_like(truth)
    strokes[..., list(rows), :] = truth[..., list(rows), :]
    strokes[ndimage.maximum_filter1d(truth, 5) != ndimage.minimum_filter1d(truth, 5)] = 0
    return strokes


def fibres(seed=0, size=40):
    """Two slabs of fibres that lean along +X and -X with depth. Each plane of both looks alike."""
    rng = np.random.default_rng(seed)
    pattern = ndimage.gaussian_filter(rng.normal(size=(2, 2 * size, 4 * size)), (0, 1.2, 1.2))
    z, y, x = np.indices((size, 2 * size, size))
    truth = (1 + (y >= size)).astype(np.uint8)
    volume = np.where(truth == 1, pattern[0, y, size + x + z], pattern[1, y, size + x - z])
    return (volume + rng.normal(0, 0.02, volume.shape)).astype(np.float32), truth


def agreement(a, b):
    return float(np.mean(np.asarray(a) == np.asarray(b)))


def rock(seed=0, shape=(192, 192), shares=(0.3, 0.2)):
    """Pores, clay and grains at grey 30, 90 and 130 with noise, and which is where."""
    rng = np.random.default_rng(seed)
    field = ndimage.gaussian_filter(rng.normal(size=shape), 6)
    truth = (np.digitize(field, np.quantile(field, np.cumsum(shares))) + 1).astype(np.uint8)
    grey = ndimage.gaussian_filter(np.array([0, 30, 90, 130.0])[truth], 0.8)
    return rng.normal(grey, 6).clip(0, 255).astype(np.uint8), truth


def well(seed=0, count=20, shape=(256, 256)):
    """So many bright nuclei on a dark, noisy background, and which is where."""
    rng = np.random.default_rng(seed)
    rows, columns = np.indices(shape)
    truth = np.ones(shape, np.uint8)
    for row, column in rng.integers(10, min(shape) - 10, (count, 2)):
        truth[np.hypot(rows - row, columns - column) < 11] = 2
    bright = 30 * np.exp(15 * ndimage.gaussian_filter(rng.normal(size=shape), 15))
    grey = 17 + ndimage.gaussian_filter((truth - 1) * bright, 1.5)
    return rng.normal(grey, 1.5).clip(0, 255).astype(np.uint8), truth


def lines_on(truth):
    """Every 24th row of the truth."""
    return np.where(np.arange(truth.shape[-2])[:, None] % 24 == 12, truth, 0)
