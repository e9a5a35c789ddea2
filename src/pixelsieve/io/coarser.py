"""An image at a coarser pixel size than its file stores."""

from dataclasses import replace
from typing import Any

import numpy as np

from pixelsieve.errors import InputError
from pixelsieve.image.image import Image
from pixelsieve.image.no_data import NoData
from pixelsieve.io.lazy_arrays import as_dask


def downsampled(image: Image, factor: int, labels: bool = False) -> Image:
    """Reduce Y and X lazily. Rows and columns that do not fill a block are dropped.

    Parameters
    ----------
    image
        Any image.
    factor
        The side of the blocks of pixels that become one.
    labels
        Take a pixel from the middle of each block, in place of their mean. So it is with an image
        that has padding values, too.

    Returns
    -------
    Image
        A dask array of the same type, with its spacing, origin and no-data.
    """
    import dask.array as da

    if not 0 < factor <= min(image.volume[1:]):
        raise InputError(f"Cannot make {image.name} {factor} times smaller. Give a finer level.")
    data, steps = as_dask(image.data), [factor if axis in "YX" else 1 for axis in image.axes]
    data = data[tuple(slice(n - n % step) for n, step in zip(data.shape, steps, strict=True))]
    if labels or (image.no_data and image.no_data.values):
        data = data[tuple(slice(step // 2, None, step) for step in steps)]
    else:
        means = da.coarsen(np.mean, data, dict(enumerate(steps)))
        data = (means if data.dtype.kind == "f" else da.rint(means)).astype(data.dtype)
    spacing, origin, no_data = image.spacing, image.origin, image.no_data
    if spacing:
        grown = np.array([factor if axis in "YX" else 1 for axis in image.spatial_axes])
        sizes = np.array([size or 0 for size in spacing])
        origin = tuple(np.add(origin or 0, sizes * (grown - 1) / 2))
        spacing = tuple(float(size) or None for size in sizes * grown)
    elif image.placement.affine is not None:
        origin = None  # The reduced placement has it.
    if no_data:
        boxes = no_data.boxes.copy()
        boxes[:, 2:] = (boxes[:, 2:] + np.array([0, factor - 1])) // factor
        no_data = NoData(no_data.values, boxes)
    geometry: dict[str, Any] = {
        "spacing": spacing,
        "origin": origin,
        "placement": image.placement.reduced(factor),
    }
    return replace(image, data=data, no_data=no_data, **geometry)
