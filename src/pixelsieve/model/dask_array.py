"""Builds a prediction as a lazy dask array, for any of dask's schedulers."""

from dataclasses import dataclass, replace
from typing import Any

import dask.array as da
import numpy as np
from dask.delayed import delayed

from pixelsieve.image.boxes import Region
from pixelsieve.image.file_backed import unwrapped
from pixelsieve.image.image import Image, from_czyx
from pixelsieve.model.predictor import Output, Predictor

_LARGEST_REGION = (128, 2048, 2048)  # the largest ZYX shape of a chunk


@dataclass(frozen=True)
class _Excerpt:
    """Stands in for a large array, of which only the part at the slices `index` is loaded."""

    shape: tuple[int, ...]
    dtype: np.dtype
    index: tuple[slice, ...] = ()
    values: Any = None

    def __getitem__(self, index: tuple[slice, ...]) -> np.ndarray:
        assert index == self.index
        return self.values


def predict_lazily(predictor: Predictor, output: Output) -> da.Array:
    """Return labels, probabilities or uncertainty as a dask array that is predicted by chunk."""
    graphed: list[Image] = []

    def stand_in(image: Image) -> Image:
        """Let a task read a file directly. Any other array reaches it through dask's graph."""
        pixels = unwrapped(image.data)
        if pixels is not image.data:
            return replace(image, data=pixels)
        graphed.append(replace(image, data=da.asarray(image.data)))
        return replace(image, data=_Excerpt(image.data.shape, image.data.dtype))

    source = predictor.source.each_replaced(stand_in)
    template = delayed(replace(predictor, source=source, cache=None), traverse=False)
    count, dtype = predictor.result_type(output)
    z, y, x = map(min, predictor.region_shape, _LARGEST_REGION)
    result = predictor.wrap(output, _Excerpt(predictor.result_shape(output), dtype))
    chunk = dict(zip("TCZYX", (1, count, z, y, x), strict=True))
    grid = np.empty([-(-result.size(axis) // chunk[axis]) for axis in result.axes], object)
    for region in predictor.regions((z, y, x)):
        needed = predictor.reads(region)
        parts = [image.data[image.index(*needed)] for image in graphed]
        task = delayed(_predict)(
            template, delayed(region, traverse=False), output, result.axes, *parts
        )
        cuts = result.index(*region)
        place = tuple(cut.start // chunk[axis] for axis, cut in zip(result.axes, cuts, strict=True))
        grid[place] = da.from_delayed(task, [cut.stop - cut.start for cut in cuts], dtype)
    return da.block(grid.tolist())


def _predict(
    template: Predictor, region: Region, output: Output, axes: str, *parts: np.ndarray
) -> np.ndarray:
    """Predict one dask chunk with `template`, a predictor whose image pixels are in `parts`."""
    needed = template.reads(region)
    remaining = iter(parts)

    def filled(image: Image) -> Image:
        if not isinstance(image.data, _Excerpt):
            return image
        excerpt = replace(image.data, index=image.index(*needed), values=next(remaining))
        return replace(image, data=excerpt)

    predictor = replace(template, source=template.source.each_replaced(filled))
    (result,) = predictor.run(region, (output,))
    return from_czyx(result, axes)
