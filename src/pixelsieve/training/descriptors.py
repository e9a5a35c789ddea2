"""Computes the *descriptors*: the numbers that describe each class's task to the blend's rule.

The rule and the estimate were learnt on exactly these numbers, in this order. After any change to
one, or to a constant here, run ``benchmarks/learn_rule.py`` again.
"""

import numpy as np

from pixelsieve.model.blend import Blend, margins, softmax
from pixelsieve.selection.folds import NEVER
from pixelsieve.training.depth import MOST_PLANES
from pixelsieve.training.evidence import Evidence

SIGMAS = (0.0, 1.0, 2.0, 4.0, 8.0, 16.0)
"""The scales at which the stages' margins are blurred."""

RAW, ONE, TWO, FOUR, EIGHT, SIXTEEN = range(len(SIGMAS))
"""Their places in `SIGMAS`."""

_LEAST_SHARE = 0.003  # about the least that the points around the paint can measure
_LEAST_RELATIVE_SHARE = 0.02  # the same, as a multiple of an equal share for each class
_LEAST_RIM = 0.05  # any thicker brush counts as this one
_MOST_STROKES = 24  # more strokes count as so many
_PSEUDO_COUNT = 5  # is added to counts of points, so that a ratio of a few points is not extreme
_ON_BORDER = 0.5  # a point with a smaller margin lies on a border

# These keep the standardised log gradient finite in flat areas.
_EDGE_FLOOR = 0.2  # as a share of the mean gradient
_LEAST_EDGE_SPREAD = 0.05

Descriptors = dict[str, np.ndarray]
"""Each descriptor's value for each class."""


def describe(evidence: Evidence) -> Descriptors:
    """Compute named statistics of each class's strokes, and of the classifiers' outputs there.

    A small network predicts from them how to weigh and smooth the classifiers. A lone classifier
    gives both the "wide" and the "narrow" statistics.
    """
    is_class = _is_painted_as(evidence)
    edges, painted_edges = _edge_strengths(evidence)
    descriptors = _paint(evidence, is_class)
    for stage, name in ((0, "wide"), (-1, "narrow")):
        of_stage = _held_out(evidence.held_out[stage], is_class, evidence.folds != NEVER)
        of_stage |= _in_sample(evidence.painted[stage], evidence.around[stage], is_class, edges)
        descriptors |= {f"{name} {key}": values for key, values in of_stage.items()}
    around = evidence.around[:, ONE].mean(axis=0)
    inside = (around > 0) & (around < 1)  # points that a class wins, but not surely
    outside = (around < 0) & (around > -1)
    doubt_ratio = (inside.sum(axis=1) + _PSEUDO_COUNT) / (outside.sum(axis=1) + _PSEUDO_COUNT)
    edges_within = _mean(edges, _wins(around))
    shares = _wins(evidence.around[:, TWO].mean(axis=0)).mean(axis=1)
    return descriptors | {
        "share": np.log(shares + _LEAST_SHARE),
        "planes blended": np.full(len(is_class), _plane_density(evidence)),
        "agreement": _overlap(_wins(evidence.around[0, ONE]), _wins(evidence.around[-1, ONE])),
        "doubt inside over outside": np.log(doubt_ratio),
        "edges inside less outside": _mean(edges, inside) - _mean(edges, outside),
        "edges within": edges_within,
        "edges under paint": _mean(painted_edges, is_class) - edges_within,
    }


def probe_lead(evidence: Evidence, filters: Blend) -> float:
    """Measure how much better pretrained features do on held-out strokes than the filters do.

    The result is a difference in the painted class's mean lead over the next class. The pretrained
    features' classifier is the last in `evidence`, and `filters` weighs the others.
    """
    of_filters = margins(softmax(filters.combined(evidence.held_out[:-1])))
    of_probe = evidence.held_out[-1, RAW]
    is_counted = _is_painted_as(evidence) & (evidence.folds != NEVER)
    return float(_mean(of_probe - of_filters, is_counted).mean())


def _is_painted_as(evidence: Evidence) -> np.ndarray:
    """Return the training pixels' painted classes as a one-hot boolean (classes, pixels) array."""
    return evidence.samples.labels == np.arange(evidence.painted.shape[2])[:, None]


def _plane_density(evidence: Evidence) -> float:
    """Return 1 for cubic voxels, less for thicker planes, and 0 if nothing is blurred along Z."""
    return MOST_PLANES / evidence.widest_z_sigma if evidence.widest_z_sigma else 0.0


def _paint(evidence: Evidence, is_class: np.ndarray) -> Descriptors:
    """Compute named statistics of each class's strokes, such as their number and thinness."""
    samples = evidence.samples
    classes = len(is_class)
    strokes = [len(np.unique(samples.strokes[rows])) for rows in is_class]
    return {
        "classes": np.full(classes, np.log(classes)),
        "several images": np.full(classes, float(samples.frames.any())),
        "held out": (is_class & (evidence.folds != NEVER)).any(axis=1).astype(float),
        "thin brush": np.log(np.maximum(_mean(samples.on_rim, is_class), _LEAST_RIM)),
        "strokes": np.log(np.minimum(strokes, _MOST_STROKES)),
        "painted share": np.log(is_class.mean(axis=1) * classes),
        "dense": _mean(samples.in_area, is_class),
    }


def _held_out(maps: np.ndarray, is_class: np.ndarray, is_held: np.ndarray) -> Descriptors:
    """Compute, by class, one classifier's skill on held-out strokes and its gain from blurring."""

    def recall(sigma: int) -> np.ndarray:
        return _mean(_wins(maps[sigma]), is_class)

    return {
        "skill": _mean(maps[ONE], is_class & is_held),
        "false alarms": _mean(np.maximum(maps[ONE], -1), ~is_class & is_held),
        "gain from a little smoothing": recall(TWO) - recall(RAW),
        "gain from wide smoothing": recall(SIXTEEN) - recall(ONE),
    }


def _in_sample(
    painted: np.ndarray, around: np.ndarray, is_class: np.ndarray, edges: np.ndarray
) -> Descriptors:
    """Compute, by class, one classifier's fit to its strokes, and its confidence around them."""
    wins = _wins(around[ONE])
    return {
        "fit": _mean(painted[RAW], is_class),
        "paint lost by smoothing": _mean(painted[RAW] - painted[FOUR], is_class),
        "share": np.log(wins.mean(axis=1) * len(wins) + _LEAST_RELATIVE_SHARE),
        "confidence": _mean(around[ONE], wins),
        "smoothness": _overlap(wins, _wins(around[EIGHT])),
        "edges at borders": _mean(edges, np.abs(around[TWO]) < _ON_BORDER),
    }


def _edge_strengths(evidence: Evidence) -> tuple[np.ndarray, np.ndarray]:
    """Return the standardised log gradient magnitude around the strokes, and under them."""
    floor = _EDGE_FLOOR * evidence.around_edges.mean() + 1e-6
    around = np.log(evidence.around_edges + floor)
    painted = np.log(evidence.painted_edges + floor)
    centre = around.mean()
    spread = around.std() + _LEAST_EDGE_SPREAD
    return (around - centre) / spread, (painted - centre) / spread


def _wins(margins: np.ndarray) -> np.ndarray:
    """Return a boolean (classes, pixels) array that is True at each pixel's best class."""
    return margins.argmax(axis=0) == np.arange(len(margins))[:, None]


def _mean(values: np.ndarray, where: np.ndarray) -> np.ndarray:
    """Average `values` over each class's pixels in the (classes, pixels) mask; 0 without any."""
    return (values * where).sum(axis=1, dtype=float) / np.maximum(where.sum(axis=1), 1)


def _overlap(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return each class's intersection over union, for two boolean (classes, pixels) arrays."""
    return (a & b).sum(axis=1) / ((a | b).sum(axis=1) + _PSEUDO_COUNT)
