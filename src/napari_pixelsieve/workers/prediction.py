"""What worker threads compute from a model, as patches that layers can show."""

import math
import shutil
import tempfile
import weakref
from typing import Any

import numpy as np

from napari_pixelsieve.actions import autosave
from napari_pixelsieve.layers.adapter import LayerImage
from napari_pixelsieve.layers.derived import Patch
from napari_pixelsieve.layers.strokes import WIDEST_PLANE
from napari_pixelsieve.layers.viewport import patch_of
from pixelsieve.errors import InputError
from pixelsieve.features import Feature, plan_for, responses
from pixelsieve.image import Image, Region, Span, extent, grown, split, whole, within
from pixelsieve.model import TILE, Output, Predictor, where_to_paint
from pixelsieve.progress import Progress, shared_out

IN_MEMORY_PIXELS = 1 << 28
"""A larger segmentation is kept on disk."""

WHOLE_PIXELS = 1 << 24
"""Of a larger image, features and probabilities are computed for the view only."""


def segmentation(predictor: Predictor, parent: LayerImage, progress: Progress) -> Patch:
    """The labels of a whole image: an array, or a zarr array, or a pyramid for a huge plane."""
    widest = max(parent.shape[-2:])
    if math.prod(parent.shape) <= IN_MEMORY_PIXELS and widest <= WIDEST_PLANE:
        return Patch(predictor.compute("labels", progress).reshape(parent.shape))
    count = 1 if widest <= WIDEST_PLANE else math.ceil(math.log2(widest / TILE))
    levels = _on_disk(parent.shape, predictor.model.label_dtype, count)
    for region, part in shared_out(progress, predictor.regions()):
        patch = patch_of(predictor.run(region, progress=part)[0][0], region, parent)
        for depth, level in enumerate(levels):
            _store(patch, level, 2**depth)
    return Patch(levels if count > 1 else levels[0])


def maps(
    predictor: Predictor,
    output: Output,
    parent: LayerImage,
    view: Region | None,
    progress: Progress,
) -> list[Patch]:
    """The uncertainty, or each class's probability."""
    if (region := _scope(parent, view)) is None:
        values = predictor.compute(output, progress)
        return [Patch(one) for one in values.reshape(-1, *parent.shape)]
    return [patch_of(one, region, parent) for one in predictor.run(region, [output], progress)[0]]


def probability(
    predictor: Predictor, index: int, parent: LayerImage, view: Region | None, progress: Progress
) -> Patch:
    """One class's probability in the view. Those of all classes are held for one tile only."""
    if view is None:
        raise InputError("With so many classes this is computed for the view. Show a part in 2D.")
    values = np.empty(extent(view.box), np.float32)
    for box, part in shared_out(progress, split(view.box, (TILE, TILE, TILE))):
        [every] = predictor.run(Region(view.time, box), ["probabilities"], part)
        values[within(box, view.box)] = every[index]
    return patch_of(values, view, parent)


def response(
    predictor: Predictor,
    feature: Feature,
    parent: LayerImage,
    view: Region | None,
    progress: Progress,
) -> Patch:
    """A feature as the model sees it."""
    source = predictor.source
    if (region := _scope(parent, view)) is None:
        return Patch(responses(source, [feature], progress).reshape(parent.shape))
    plan = plan_for((feature,), source.channels, source.pixel)
    [values] = plan.values(source.read_for(plan, region), region.box)
    return patch_of(values, region, parent)


def searched_region(parent: LayerImage, view: Region | None) -> Region:
    """Where to look for doubt: all of the shown time point, or the view of a large image."""
    return _scope(parent, view) or Region(view.time if view else 0, whole(parent.image.volume))


def doubtful_places(
    predictor: Predictor, strokes: Image | None, region: Region, report: Progress
) -> list[dict[str, int]]:
    """Where in a region another stroke would help most, as indices by axis."""
    doubt = predictor.run(region, ["uncertainty"], report)[0][0]
    places = where_to_paint(doubt, strokes and strokes.read(*region)[0])
    starts = np.array([span.start for span in region.box])
    return [dict(zip("TZYX", [region.time, *(starts + at).tolist()], strict=True)) for at in places]


def middle_of(image: Image, side: int) -> Region:
    """A square in the middle plane of the first time point."""
    middle = tuple(Span(size // 2, size // 2 + 1) for size in image.volume)
    return Region(0, grown(middle, (0, side // 2, side // 2), image.volume))


def _scope(parent: LayerImage, view: Region | None) -> Region | None:
    """The view, or None for all of the image."""
    if math.prod(parent.shape) <= WHOLE_PIXELS:
        return None
    if view is None:
        raise InputError("On so large an image this is computed for the view. Show a part in 2D.")
    return view


def _on_disk(shape: tuple[int, ...], dtype: np.dtype, count: int) -> list[Any]:
    """Zarr arrays of halving planes. They are deleted once nothing refers to them."""
    import zarr

    folder = tempfile.mkdtemp(".zarr", f"result-{autosave.owner()}", autosave.cache_folder())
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


def _store(patch: Patch, level: Any, step: int) -> None:
    *leading, y, x = patch.origin
    values = patch.data[..., -y % step :: step, -x % step :: step]
    starts = (*leading, math.ceil(y / step), math.ceil(x / step))
    level[tuple(slice(a, a + size) for a, size in zip(starts, values.shape, strict=True))] = values
