"""Fit a project's stored strokes, masks and results to the axes of their image."""

from typing import Any

import numpy as np

from pixelsieve.errors import InputError
from pixelsieve.image.axes import matched
from pixelsieve.image.image import Image
from pixelsieve.image.sparse_labels import SparseLabels


def stored_axes(shape: tuple[int, ...], stored: Image) -> str | None:
    """Return the axis letters of a napari layer of this `shape` that shows the image `stored`.

    The layer may lack the channel axis, and may have further axes of length 1. Return None if the
    shape does not fit the image.

    >>> stored_axes((1, 4, 5), Image(np.zeros((3, 4, 5)), "CYX"))
    'TYX'
    """
    for axes in (stored.axes, stored.label_axes):
        if [size for size in shape if size > 1] == [stored.size(axis) for axis in axes]:
            spare = [axis for axis in "TZC" if axis not in axes]
            if shape.count(1) <= len(spare):
                named = iter(axes)
                return "".join(next(named) if size > 1 else spare.pop(0) for size in shape)
    return None


def conformed(labels: Any, image: Image, axes: str) -> Any:
    """Rearrange an image's stored labels to the given `axes`. None stays None.

    The labels may have been painted on a layer with other axes: with or without a channel axis, or
    axes of length 1. Labels on several channels are merged, and the highest id wins.
    """
    shape = tuple(1 if axis == "C" else image.size(axis) for axis in axes)
    if labels is None or tuple(labels.shape) == shape:
        return labels
    old_axes = stored_axes(tuple(labels.shape), image.squeezed())
    if old_axes is None or old_axes[-2:] != axes[-2:]:
        raise InputError(
            f"The work on {image.name} has the shape {tuple(labels.shape)}, which does not fit the "
            f"axes {image.axes} of the shape {tuple(image.data.shape)}. Correct the axes."
        )
    result = SparseLabels(shape, labels.dtype)
    for place, block in SparseLabels.of(labels).blocks.items():
        index = dict(zip(old_axes, place, strict=True)) | {"C": 0}
        new = tuple(index.get(axis, 0) for axis in axes)
        result.blocks[new] = np.maximum(
            block.reshape(result.block_shape), result.blocks.get(new, 0)
        )
    return result


def drawn_mask(mask: SparseLabels, image: Image, name: str) -> Image:
    """Return a project's mask as an image with the shape of `image`.

    A mask that was drawn on a single plane serves all planes.

    >>> mask = SparseLabels((3, 2, 2))
    >>> mask[1, 0] = 1
    >>> drawn_mask(mask, Image(np.zeros((5, 2, 2)), "ZYX"), "mask").data.sum().item()
    10
    """
    planes = {place[:-2] for place in mask.blocks}
    subject = f"The mask '{name}' has"
    if mask.ndim == 2 or len(planes) == 1:
        plane = np.asarray(mask[next(iter(planes), ())])
        return matched(plane, image, subject, repeat=True)
    if stored_axes(mask.shape, image.squeezed()):
        mask = conformed(mask, image, image.label_axes)
    return matched(mask, image, subject)
