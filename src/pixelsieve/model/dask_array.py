"""Prediction as a dask array, for any of dask's schedulers."""

from dataclasses import dataclass, replace
from typing import Any

import dask.array as da
import numpy as np
from dask.delayed import delayed

from pixelsieve.features.inputs import FeatureInput
from pixelsieve.image.boxes import Region
from pixelsieve.image.image import Image, from_czyx
from pixelsieve.model.predictor import Output, Predictor

_LARGEST_REGION = (128, 2048, 2048)


@dataclass(frozen=True)
class _Excerpt:
    """Stands for a large array, of which only the slices `index` are at hand."""

    shape: tuple[int, ...]
    dtype: np.dtype
    index: tuple[slice, ...] = ()
    values: Any = None

    def __getitem__(self, index: tuple[slice, ...]) -> np.ndarray:
        assert index == self.index
        return self.values


def predict_lazily(predictor: Predictor, output: Output) -> da.Array:
    """An output whose chunks each depend on one region of the image, the extras and the mask."""
    images = _images(predictor.source)
    arrays = [da.asarray(image.data) for image in images]
    stand_ins = [replace(i, data=_Excerpt(i.data.shape, i.data.dtype)) for i in images]
    template = delayed(
        replace(predictor, source=_with(predictor.source, stand_ins), cache=None), traverse=False
    )
    count, dtype = predictor.result_type(output)
    z, y, x = map(min, predictor.region_shape, _LARGEST_REGION)
    result = predictor.wrap(output, _Excerpt(predictor.result_shape(output), dtype))
    chunk = dict(zip("TCZYX", (1, count, z, y, x), strict=True))
    grid = np.empty([-(-result.size(axis) // chunk[axis]) for axis in result.axes], object)
    for region in predictor.regions((z, y, x)):
        needed = predictor.reads(region)
        parts = [array[i.index(*needed)] for array, i in zip(arrays, images, strict=True)]
        task = delayed(_predict)(
            template, delayed(region, traverse=False), output, result.axes, *parts
        )
        cuts = result.index(*region)
        place = tuple(cut.start // chunk[axis] for axis, cut in zip(result.axes, cuts, strict=True))
        grid[place] = da.from_delayed(task, [cut.stop - cut.start for cut in cuts], dtype)
    return da.block(grid.tolist())


def _images(source: FeatureInput) -> list[Image]:
    return [source.image, *source.extras.values(), *([] if source.mask is None else [source.mask])]


def _with(source: FeatureInput, images: list[Image]) -> FeatureInput:
    extras = dict(zip(source.extras, images[1:], strict=False))
    return replace(source, image=images[0], extras=extras, mask=source.mask and images[-1])


def _predict(
    template: Predictor, region: Region, output: Output, axes: str, *parts: np.ndarray
) -> np.ndarray:
    needed = template.reads(region)
    images = [
        replace(image, data=replace(image.data, index=image.index(*needed), values=part))
        for image, part in zip(_images(template.source), parts, strict=True)
    ]
    (result,) = replace(template, source=_with(template.source, images)).run(region, (output,))
    return from_czyx(result, axes)
