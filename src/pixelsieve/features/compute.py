"""Computing features on a whole image."""

from collections.abc import Sequence

import numpy as np

from pixelsieve._compiled.threads import thread_map
from pixelsieve.errors import InputError
from pixelsieve.features.base import Feature, plan_for
from pixelsieve.features.inputs import FeatureInput
from pixelsieve.image.boxes import Region, split, whole
from pixelsieve.image.image import Image, to_czyx
from pixelsieve.image.inputs import ImageInputs
from pixelsieve.progress import Progress, silent

MAX_BYTES = 8 << 30
"""The size of the largest array that `responses` returns."""

# The ZYX shape that one thread computes at a time.
_TILE = (1, 128, 1024)
_TILE_FOR_3D_FILTERS = (32, 128, 256)


def responses(
    image: Image | FeatureInput, features: Sequence[Feature], progress: Progress = silent
) -> np.ndarray:
    """Compute features on all of an image.

    Parameters
    ----------
    image
        The image. An `Image` is filtered in its own values, without normalisation.
    features
        The features to compute.
    progress
        Called with the share that is done, and a message.

    Returns
    -------
    ndarray of float32
        One entry for each feature, then the image's axes without C.
    """
    source = image if isinstance(image, FeatureInput) else FeatureInput.of(ImageInputs(image))
    image = source.image
    shape = (image.size("T"), len(features), *image.volume)
    size = 4 * np.prod(shape, dtype=float)  # in bytes
    if size > MAX_BYTES:
        raise InputError(
            f"{len(features)} features of {image.name} would take {size / 2**30:.0f} GB, and the "
            f"limit is {MAX_BYTES >> 30} GB. Crop the image, or choose fewer features."
        )
    plan = plan_for(tuple(features), source.channels, source.pixel)
    out = np.empty((len(features), *image.label_shape), np.float32)
    stacked = Image(out, "C" + image.label_axes)

    def fill(region: Region) -> None:
        part = to_czyx(out[stacked.index(*region)], stacked.axes)
        plan.values(source.read_for(plan, region), region.box, part)

    tile = _TILE_FOR_3D_FILTERS if any(feature.depth for feature in features) else _TILE
    regions = [Region(t, box) for t in range(shape[0]) for box in split(whole(image.volume), tile)]
    for done, _ in enumerate(thread_map(fill, regions), 1):
        progress(done / len(regions), "Computing features")
    return out
