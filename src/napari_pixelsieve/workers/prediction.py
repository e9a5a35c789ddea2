"""Running a model on an image, for layers to show: labels, probabilities, uncertainty, filters.

A `Patch` is an array with the axes of the image's layers, and its offset in the image. `parent` is
the image that the patch lies on. `view` is the region on the screen, or None in the 3D view.
"""

import math
import shutil
import weakref
from typing import Any

import numpy as np

from napari_pixelsieve.layers.adapter import LayerImage
from napari_pixelsieve.layers.derived import Patch
from napari_pixelsieve.layers.strokes import WIDEST_PLANE
from napari_pixelsieve.layers.viewport import patch_of
from napari_pixelsieve.storage.folders import new_result_folder
from napari_pixelsieve.workers.images import middle_of
from pixelsieve.errors import InputError
from pixelsieve.features import Feature, plan_for, responses
from pixelsieve.image import Image, Region, extent, split, whole, within
from pixelsieve.model import TILE, Output, Predictor, where_to_paint
from pixelsieve.progress import Progress, shared_out

IN_MEMORY_PIXELS = 1 << 28
"""A segmentation with more pixels is kept on disk."""

WHOLE_PIXELS = 1 << 24
"""On an image with more pixels, filters and probabilities are computed for the view only."""

_CONTRAST_QUANTILES = (0.005, 0.995)  # of a filter's values; they are shown as black and white
_CONTRAST_STEP = 7  # only every so many pixels are sorted for those quantiles
_SHOW_IN_2D = "Switch to the 2D view, show a part of the image, and click again."


def segmentation(predictor: Predictor, parent: LayerImage, progress: Progress) -> Patch:
    """Return the labels of a whole image, as a numpy array or, if they are large, a zarr array.

    If a plane is too wide for napari to draw, the labels are a pyramid: a list of zarr arrays.
    """
    widest = max(parent.shape[-2:])
    if math.prod(parent.shape) <= IN_MEMORY_PIXELS and widest <= WIDEST_PLANE:
        return Patch(predictor.compute("labels", progress).reshape(parent.shape))
    level_count = 1 if widest <= WIDEST_PLANE else math.ceil(math.log2(widest / TILE))
    levels = _temporary_pyramid(parent.shape, predictor.model.label_dtype, level_count)
    for region, part in shared_out(progress, predictor.regions()):
        patch = patch_of(predictor.run(region, progress=part)[0][0], region, parent)
        for depth, level in enumerate(levels):
            _write_subsampled(patch, level, 2**depth)
    return Patch(levels if level_count > 1 else levels[0])


def maps(
    predictor: Predictor,
    output: Output,
    parent: LayerImage,
    view: Region | None,
    progress: Progress,
) -> list[Patch]:
    """Return the model's "uncertainty" image, or each class's image of "probabilities", in a list.

    They cover the whole image, or only the region on the screen, `view`, if the image is large.
    """
    if (region := _view_if_large(parent, view)) is None:
        values = predictor.compute(output, progress)
        return [Patch(channel) for channel in values.reshape(-1, *parent.shape)]
    [values] = predictor.run(region, [output], progress)
    return [patch_of(channel, region, parent) for channel in values]


def probability(
    predictor: Predictor, index: int, parent: LayerImage, view: Region | None, progress: Progress
) -> Patch:
    """Return the probability image of the model's class number `index`, for the visible region.

    To save memory with many classes, all classes' probabilities are held for one tile at a time.
    """
    if view is None:
        raise InputError(f"With so many classes, only the visible part is computed. {_SHOW_IN_2D}")
    values = np.empty(extent(view.box), np.float32)
    for box, part in shared_out(progress, split(view.box, (TILE, TILE, TILE))):
        [probabilities] = predictor.run(Region(view.time, box), ["probabilities"], part)
        values[within(box, view.box)] = probabilities[index]
    return patch_of(values, view, parent)


def response(
    predictor: Predictor,
    feature: Feature,
    parent: LayerImage,
    view: Region | None,
    progress: Progress,
) -> Patch:
    """Return one filter's response as the model gets it: of a large image, the visible part."""
    source = predictor.source
    if (region := _view_if_large(parent, view)) is None:
        return Patch(responses(source, [feature], progress).reshape(parent.shape))
    plan = plan_for((feature,), source.channels, source.pixel)
    [values] = plan.values(source.read_for(plan, region), region.box)
    return patch_of(values, region, parent)


def contrast_limits(values: np.ndarray) -> tuple[float, float]:
    """Return the display range for a filter's values, without the most extreme ones."""
    low, high = np.quantile(values.ravel()[::_CONTRAST_STEP], _CONTRAST_QUANTILES).tolist()
    return low, high if high > low else low + 1


def searched_region(parent: LayerImage, view: Region | None) -> Region:
    """Return where to seek uncertain pixels: the shown time point, or what is visible if large."""
    time = view.time if view else 0
    return _view_if_large(parent, view) or Region(time, whole(parent.image.volume))


def doubtful_places(
    predictor: Predictor, strokes: Image | None, region: Region, progress: Progress
) -> list[dict[str, int]]:
    """Return the unpainted places in a region where the model is least sure, best first.

    A place is the image's index along each of the axes T, Z, Y and X.
    """
    uncertainty = predictor.run(region, ["uncertainty"], progress)[0][0]
    painted = strokes.read(*region)[0] if strokes else None
    corner = np.array([span.start for span in region.box])
    pixels = [(corner + offset).tolist() for offset in where_to_paint(uncertainty, painted)]
    return [dict(zip("TZYX", [region.time, *pixel], strict=True)) for pixel in pixels]


def mean_uncertainty(predictor: Predictor, image: Image, progress: Progress) -> float:
    """Return the model's mean uncertainty in one tile at the middle of an image."""
    [uncertainty] = predictor.run(middle_of(image, TILE), ["uncertainty"], progress)
    return float(uncertainty.mean())


def _view_if_large(parent: LayerImage, view: Region | None) -> Region | None:
    """Return the region on the screen if the image is too large to compute whole, or else None."""
    if math.prod(parent.shape) <= WHOLE_PIXELS:
        return None
    if view is None:
        raise InputError(f"On so large an image, only the visible part is computed. {_SHOW_IN_2D}")
    return view


def _temporary_pyramid(shape: tuple[int, ...], dtype: np.dtype, count: int) -> list[Any]:
    """Make `count` empty zarr arrays on disk, each with half the height and width of the last.

    Their files are deleted once nothing refers to the arrays.
    """
    import zarr

    folder = new_result_folder()
    group = zarr.create_group(folder)
    weakref.finalize(group.store, shutil.rmtree, folder, ignore_errors=True)
    return [
        group.create_array(
            str(depth),
            shape=(*shape[:-2], *(math.ceil(size / 2**depth) for size in shape[-2:])),
            chunks=(1,) * (len(shape) - 2) + (TILE, TILE),
            dtype=dtype,
        )
        for depth in range(count)
    ]


def _write_subsampled(patch: Patch, level: Any, step: int) -> None:
    """Write every `step`-th row and column of a tile into its place in a pyramid's `level`."""
    *leading, y, x = patch.origin
    values = patch.data[..., -y % step :: step, -x % step :: step]
    starts = (*leading, math.ceil(y / step), math.ceil(x / step))
    box = (slice(start, start + size) for start, size in zip(starts, values.shape, strict=True))
    level[tuple(box)] = values
