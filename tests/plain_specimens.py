"""Specimens of flat tones whose true areas are known, and strokes that never touch a border."""

import numpy as np
from scipy import ndimage


def balls(radius, shape=(192, 192), gap=5, seed=0):
    """Class 2 in discs or balls on a jittered grid, and class 1 around them."""
    pitch = int(2 * radius + gap + 2)
    places = np.indices(shape)
    jitter = np.random.default_rng(seed).uniform(-1, 1, (len(shape), *np.array(shape) // pitch + 1))
    offsets = places % pitch - pitch / 2 + jitter[:, *(places // pitch)]
    return np.uint8(1 + (np.linalg.norm(offsets, axis=0) <= radius))


def blobs(scale=5, share=0.25, shape=(192, 192), seed=0):
    """Class 2 in irregular patches that cover a share of the image."""
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), scale)
    return np.uint8(1 + (field < np.quantile(field, share)))


def imaged(truth, tones=(50, 200), blur=0.8, noise=8, light=1, seed=0):
    """The truth as an instrument shows it. A tone is a number or a colour."""
    image = ndimage.gaussian_filter(np.float32(tones)[truth - 1], blur, axes=range(truth.ndim))
    return np.float32(np.random.default_rng(seed).normal(image * light, noise))


def deep_strokes(truth, count=3, seed=0):
    """A few short strokes in the thickest parts of each class, on the middle plane of a volume."""
    rng, strokes = np.random.default_rng(seed), np.zeros_like(truth)
    plane = (len(truth) // 2,) if truth.ndim == 3 else ()
    for label in np.unique(truth):
        depth = ndimage.distance_transform_edt(truth == label)[plane]
        is_deep = depth >= min(3, 0.8 * depth.max())
        for y, x in rng.permutation(np.argwhere(depth >= 0.8 * depth.max()))[:count]:
            cut = np.s_[max(y - 1, 0) : y + 2, max(x - 10, 0) : x + 10]
            strokes[plane][cut][is_deep[cut]] = label
    return strokes


def area_ratio(labels, truth, label=2):
    return np.sum(labels == label) / np.sum(truth == label)


def iou(labels, truth, label=2):
    return np.sum((labels == label) & (truth == label)) / np.sum(
        (labels == label) | (truth == label)
    )
