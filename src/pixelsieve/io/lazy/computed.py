"""Labels and masks that are computed from other labels, box by box."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pixelsieve.image.boxes import Region, Span
from pixelsieve.image.image import Image, from_czyx
from pixelsieve.io.lazy.source import Slices, Source, chunk_shape

_CHUNK_SIDE = 1024  # in pixels, for labels that have no chunks


@dataclass(frozen=True, eq=False)
class _Computed(Source):
    axes: str
    function: Callable[[Region], np.ndarray]

    def read(self, region: Slices) -> np.ndarray:
        spans = dict.fromkeys("TZ", Span(0, 1))
        spans |= {a: Span(cut.start, cut.stop) for a, cut in zip(self.axes, region, strict=True)}
        box = tuple(spans[axis] for axis in "ZYX")
        frames = [
            from_czyx(self.function(Region(time, box))[None], self.axes)
            for time in range(*spans["T"])
        ]
        return np.concatenate(frames, self.axes.index("T")) if "T" in self.axes else frames[0]


def computed(labels: Image, dtype: Any, function: Callable[[Region], np.ndarray]) -> Image:
    """Return an image with the geometry of `labels`, whose pixels `function` computes.

    `function` takes a ZYX box at one time point, and returns its values. If the labels are in
    memory, so is the result. Otherwise each box is computed when it is read.
    """
    shape = tuple(labels.data.shape)
    plane = tuple(_CHUNK_SIDE if axis in "YX" else 1 for axis in labels.axes)
    chunks = tuple(map(min, shape, chunk_shape(labels.data) or plane))
    data = _Computed(labels.name, shape, np.dtype(dtype), chunks, labels.axes, function)
    is_in_memory = isinstance(labels.data, np.ndarray)
    return replace(labels, data=np.asarray(data) if is_in_memory else data, no_data=None)
