"""The numbers that describe each class's task to the blend's rule."""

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

Descriptors = dict[str, np.ndarray]
"""Each descriptor's value for each class."""


def describe(evidence: Evidence) -> Descriptors:
    """Describe the paint and the stages. A lone stage counts as both wide and narrow."""
    samples = evidence.samples
    is_own = samples.labels == np.arange(evidence.painted.shape[2])[:, None]
    edges, painted_edges = _edge_strengths(evidence)
    found = _paint(evidence, is_own)
    for stage, name in ((0, "wide"), (-1, "narrow")):
        own = _held_out(evidence.held_out[stage], is_own, evidence.folds != NEVER)
        own |= _in_sample(evidence.painted[stage], evidence.around[stage], is_own, edges)
        found |= {f"{name} {key}": values for key, values in own.items()}
    margins = evidence.around[:, ONE].mean(axis=0)
    inside, outside = (margins > 0) & (margins < 1), (margins < 0) & (margins > -1)
    edges_within = _mean(edges, _wins(margins))
    shares = _wins(evidence.around[:, TWO].mean(axis=0)).mean(axis=1)
    return found | {
        "share": np.log(shares + _LEAST_SHARE),
        "planes blended": np.full(len(is_own), _plane_density(evidence)),
        "agreement": _overlap(*(_wins(evidence.around[stage, ONE]) for stage in (0, -1))),
        "doubt inside over outside": np.log((inside.sum(axis=1) + 5) / (outside.sum(axis=1) + 5)),
        "edges inside less outside": _mean(edges, inside) - _mean(edges, outside),
        "edges within": edges_within,
        "edges under paint": _mean(painted_edges, is_own) - edges_within,
    }


def probe_lead(evidence: Evidence, filters: Blend) -> float:
    """How far the last voter's margin on held-out paint exceeds that of the `filters`' blend."""
    is_own = evidence.samples.labels == np.arange(evidence.painted.shape[2])[:, None]
    theirs = margins(softmax(filters.combined(evidence.held_out[:-1])))
    return float(
        _mean(evidence.held_out[-1, RAW] - theirs, is_own & (evidence.folds != NEVER)).mean()
    )


def _plane_density(evidence: Evidence) -> float:
    """Return 1 for a volume of cubic voxels, less for thicker planes, and 0 for a flat blend."""
    return MOST_PLANES / evidence.widest_z_sigma if evidence.widest_z_sigma else 0.0


def _paint(evidence: Evidence, is_own: np.ndarray) -> Descriptors:
    """How the class was painted. A thin brush means a thin structure."""
    samples, classes = evidence.samples, len(is_own)
    strokes = [len(np.unique(samples.strokes[own])) for own in is_own]
    return {
        "classes": np.full(classes, np.log(classes)),
        "several images": np.full(classes, float(samples.frames.any())),
        "held out": (is_own & (evidence.folds != NEVER)).any(axis=1).astype(float),
        "thin brush": np.log(np.maximum(_mean(samples.on_rim, is_own), 0.05)),
        "strokes": np.log(np.minimum(strokes, 24)),
        "painted share": np.log(is_own.mean(axis=1) * classes),
        "dense": _mean(samples.in_area, is_own),
    }


def _held_out(maps: np.ndarray, is_own: np.ndarray, is_held: np.ndarray) -> Descriptors:
    """A stage's skill on paint that it has not seen, and what smoothing adds to that."""
    recall = _mean(_wins(maps[ONE]), is_own)
    return {
        "skill": _mean(maps[ONE], is_own & is_held),
        "false alarms": _mean(np.maximum(maps[ONE], -1), ~is_own & is_held),
        "gain from a little smoothing": _mean(_wins(maps[TWO]), is_own)
        - _mean(_wins(maps[RAW]), is_own),
        "gain from wide smoothing": _mean(_wins(maps[SIXTEEN]), is_own) - recall,
    }


def _in_sample(
    painted: np.ndarray, around: np.ndarray, is_own: np.ndarray, edges: np.ndarray
) -> Descriptors:
    """What a stage makes of its own paint, and of the image around it."""
    wins = _wins(around[ONE])
    return {
        "fit": _mean(painted[RAW], is_own),
        "paint lost by smoothing": _mean(painted[RAW] - painted[FOUR], is_own),
        "share": np.log(wins.mean(axis=1) * len(wins) + 0.02),
        "confidence": _mean(around[ONE], wins),
        "smoothness": _overlap(wins, _wins(around[EIGHT])),
        "edges at borders": _mean(edges, np.abs(around[TWO]) < 0.5),
    }


def _edge_strengths(evidence: Evidence) -> tuple[np.ndarray, np.ndarray]:
    """The standardised log gradient around the paint, and under it."""
    floor = 0.2 * evidence.around_edges.mean() + 1e-6
    around, painted = np.log(evidence.around_edges + floor), np.log(evidence.painted_edges + floor)
    centre, spread = around.mean(), around.std() + 0.05
    return (around - centre) / spread, (painted - centre) / spread


def _wins(margins: np.ndarray) -> np.ndarray:
    return margins.argmax(axis=0) == np.arange(len(margins))[:, None]


def _mean(values: np.ndarray, where: np.ndarray) -> np.ndarray:
    """For each class, over its row of `where`. It is 0 where that is empty."""
    return (values * where).sum(axis=1, dtype=float) / np.maximum(where.sum(axis=1), 1)


def _overlap(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return (a & b).sum(axis=1) / ((a | b).sum(axis=1) + 5)
