"""Making a few strokes stand for the many that could have been painted.

A wide filter hardly changes along a stroke, so its hundreds of rows are one observation, and trees
would use it to recognise the stroke. Two kinds of noise take that away, and leave what holds across
the strokes of a class.
"""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from pixelsieve.table import Table

SPREAD = 0.6
SWAPS = 0.04

_NORMAL = ndtri((np.arange(256) + 0.5) / 256).astype(np.float32)


def jittered(table: Table, seed: int, spread: float = SPREAD, swaps: float = SWAPS) -> Table:
    """The table with noise, class by class. Positions stay exact: they are there to tell the place.

    Each value moves by `spread` times its feature's deviation between the class's strokes, scaled
    by the share of the variance that lies between strokes. Then a share `swaps` of the values is
    taken from another row of the class.
    """
    random = np.random.default_rng(seed)
    result = np.empty_like(table.codes)
    for label in range(table.n_classes):
        rows = np.flatnonzero(table.labels == label)
        rows = rows[np.argsort(table.samples.strokes[rows], kind="stable")]
        values = table.codes[:, rows].astype(np.float32)
        _, starts, sizes = np.unique(
            table.samples.strokes[rows], return_index=True, return_counts=True
        )
        means = np.add.reduceat(values, starts, axis=1) / sizes
        between = np.average((means - values.mean(axis=1)[:, None]) ** 2, axis=1, weights=sizes)
        width = spread * between**1.5 / (values.var(axis=1) + 1e-3)
        noise, dice = random.integers(256, size=(2, *values.shape), dtype=np.uint8)
        values += _NORMAL[noise] * width.astype(np.float32)[:, None]
        codes = (values + 0.5).clip(0, 255).astype(np.uint8)
        shuffled = codes[:, random.permutation(len(rows))]
        others = np.stack([np.roll(column, random.integers(len(rows))) for column in shuffled])
        result[:, rows] = np.where(dice < 256 * swaps, others, codes)
    result[table.positions] = table.codes[table.positions]
    return replace(table, codes=result)
