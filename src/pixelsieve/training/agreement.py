"""Makes a blend agree with the paint."""

from dataclasses import replace

import numpy as np

from pixelsieve.model.blend import Blend
from pixelsieve.training.descriptors import RAW
from pixelsieve.training.evidence import Evidence

_KEPT = 0.91  # of each class's paint; to keep more of a trembling stroke would swell a thin class
_STEPS = 60
_BIAS_STEP, _SHARP_STEP = 0.05, 0.06


def agreeing(blend: Blend, evidence: Evidence, may_favour: bool) -> Blend:
    """The blend, changed in small steps until each class keeps nearly all of its paint.

    A class that loses paint gets more weight on one stage's raw margins, which remember the
    strokes, and with `may_favour` a higher bias too. Without it, all classes change alike.
    """
    labels, maps = evidence.samples.labels, evidence.painted
    totals = np.bincount(labels)

    def shortfall(one: Blend) -> np.ndarray:
        hits = np.bincount(labels, one.combined(maps).argmax(axis=0) == labels)
        return np.maximum(_KEPT - hits / totals, 0)

    best, least, short = blend, np.inf, shortfall(blend)
    for step in range(_STEPS):
        if (loss := short @ short + 1e-6 * step) < least:
            best, least = blend, loss
        if not short.any():
            break
        raised = (short > 0) | (not may_favour)
        bias = blend.bias + np.float32(_BIAS_STEP * may_favour) * raised
        trials = []
        for stage in reversed(range(len(maps))):  # the narrow one wins a tie with the wide
            weights = blend.weights.copy()
            weights[stage, RAW, raised] += _SHARP_STEP
            trial = replace(blend, weights=weights, bias=bias)
            trials.append((shortfall(trial), trial))
        short, blend = min(trials, key=lambda pair: pair[0] @ pair[0])
    return best
