"""Laying stored strokes, masks and results out on their image."""

from typing import Any

import numpy as np

from pixelsieve.errors import InputError
from pixelsieve.image.axes import matched
from pixelsieve.image.image import Image
from pixelsieve.image.sparse_labels import SparseLabels


def stored_axes(shape: tuple[int, ...], stored: Image) -> str | None:
    """The file's axes on a layer that may have split off the channels, or kept axes of length 1."""
    for axes in (stored.axes, stored.label_axes):
        if [size for size in shape if size > 1] == [stored.size(axis) for axis in axes]:
            spare = [axis for axis in "TZC" if axis not in axes]
            if shape.count(1) <= len(spare):
                named = iter(axes)
                return "".join(next(named) if size > 1 else spare.pop(0) for size in shape)
    return None


def conformed(labels: Any, image: Image, axes: str) -> Any:
    """Labels that were laid out for another layer of the same image, along these axes.

    One layer may have a channel axis, or axes of length 1, which the other lacks.
    """
    shape = tuple(1 if axis == "C" else image.size(axis) for axis in axes)
    if labels is None or tuple(labels.shape) == shape:
        return labels
    own = stored_axes(tuple(labels.shape), image.squeezed())
    if own is None or own[-2:] != axes[-2:]:
        raise InputError(
            f"The work on {image.name} has the shape {tuple(labels.shape)}, which does not fit the "
            f"axes {image.axes} of the shape {tuple(image.data.shape)}. Correct the axes."
        )
    result = SparseLabels(shape, labels.dtype)
    for place, block in SparseLabels.of(labels).blocks.items():
        index = dict(zip(own, place, strict=True)) | {"C": 0}
        new = tuple(index.get(axis, 0) for axis in axes)
        result.blocks[new] = np.maximum(
            block.reshape(result.block_shape), result.blocks.get(new, 0)
        )
    return result


def drawn_mask(mask: SparseLabels, image: Image, name: str) -> Image:
    """Lay a project's mask on an image. One that is drawn on a single plane serves all planes.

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
