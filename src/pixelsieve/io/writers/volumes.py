"""What the writers of MRC, NIfTI and NRRD share. They write a *slab* of whole planes at a time."""

import warnings
from collections.abc import Iterator, Mapping
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from pixelsieve.errors import InputError
from pixelsieve.image.boxes import Span
from pixelsieve.image.image import Image
from pixelsieve.image.space import affine_of
from pixelsieve.io.lazy.blocks import BLOCK_PIXELS
from pixelsieve.io.lazy.source import chunk_shape
from pixelsieve.io.raw.note import note_of
from pixelsieve.progress import Progress, portion, shared_out


def check_volume(path: Path, image: Image, has_channels: bool = False) -> None:
    """Refuse to write several time points, or several channels unless the format `has_channels`."""
    if image.size("T") > 1 or (image.size("C") > 1 and not has_channels):
        raise InputError(
            f"Cannot write {path.name}: it holds one plane or volume, not {image.axes} "
            f"{tuple(image.data.shape)}. Use TIFF, OME-Zarr or NIfTI."
        )


def volume_affine(path: Path, image: Image) -> np.ndarray | None:
    """Return the index-to-position matrix for a file's header, or None if the Z step is unknown."""
    if image.size("Z") == 1 or image.pixel_size("Z") or image.spacing is None:
        return affine_of(image)
    if image.placement.plane_depths is None:
        return None
    warnings.warn(
        f"The planes of {image.name} are unevenly spaced. {path.name} spreads them evenly from the "
        "first to the last, as ITK does with the source. OME-TIFF keeps each plane's position.",
        stacklevel=2,
    )
    return affine_of(image)


def volume_note(image: Image, colours: Mapping[int, str] | None) -> dict[str, Any]:
    """Collect the metadata that NIfTI and NRRD have no field for, as a dict for JSON.

    It adds the channels' names, and the axes of unknown pixel size, to what `note_of` collects.
    """
    unknown = [axis for axis in image.spatial_axes if image.pixel_size(axis) is None]
    return note_of(image, colours) | {
        "unknown_steps": unknown,
        "channel_names": image.channel_names or (),
    }


def channel_after_channel(image: Image, progress: Progress) -> Iterator[bytes]:
    """Yield the bytes of an image's pixels in the order CTZYX, a few planes at a time."""
    volumes = list(product(range(image.size("C")), range(image.size("T"))))
    for (channel, time), share in shared_out(progress, volumes):
        for slab in slabs(image, share, time):
            yield slab[channel].tobytes()


def slabs(image: Image, progress: Progress, time: int = 0) -> Iterator[np.ndarray]:
    """Yield one time point of an image as CZYX arrays of several whole planes each.

    Their borders follow the image's chunks, so that each chunk is read only once.
    """
    depth, height, width = image.volume
    chunks = chunk_shape(image.data)
    chunk = chunks[image.axes.index("Z")] if chunks and depth > 1 else 1
    step = chunk * max(1, BLOCK_PIXELS // (chunk * height * width))
    for z in range(0, depth, step):
        progress(z / depth, "Writing")
        yield image.read(time, (Span(z, min(z + step, depth)), Span(0, height), Span(0, width)))
    progress(1.0, "Writing")


def each_plane(image: Image, progress: Progress) -> Iterator[tuple[int, int, np.ndarray]]:
    """Yield the time point, the Z index and the CYX pixels of each plane of an image."""
    count = image.size("T")
    for time in range(count):
        share = portion(progress, time / count, (time + 1) / count)
        planes = (plane for slab in slabs(image, share, time) for plane in slab.swapaxes(0, 1))
        for z, plane in enumerate(planes):
            yield time, z, plane
