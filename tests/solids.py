"""Shapes whose surface, thickness and length are known, in a cube that is 96 µm wide."""

import numpy as np

from pixelsieve import Image

SIDE = 96


def positions(step, seed=0):
    """Z, Y and X from a centre that lies between the pixels. The planes are `step` apart."""
    shift = np.random.default_rng(seed).random(3) * (step, 1, 1)
    axes = np.ogrid[:SIDE:step, :SIDE, :SIDE]
    return np.broadcast_arrays(*(a - SIDE / 2 - s for a, s in zip(axes, shift, strict=True)))


def labelled(inside, step=1, **fields):
    """The shape as class 2, in class 1."""
    return Image(1 + inside.astype(np.uint8), "ZYX", (step, 1, 1), "µm", **fields)


def ball(z, y, x, radius=20):
    return z**2 + y**2 + x**2 < radius**2


def torus(axis, one, other, radius=12, ring=28):
    return np.hypot(np.hypot(one, other) - ring, axis) < radius
