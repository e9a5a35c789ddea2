"""OME-TIFF: in strips when it is small, and as tiled BigTIFF when it is large."""

import itertools
import json
import math
import tempfile
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any

import imagecodecs
import numpy as np
import tifffile

from pixelsieve.errors import InputError
from pixelsieve.image.image import Image, length_factor
from pixelsieve.io.lazy.blocks import BLOCK_PIXELS, block_shape, regions
from pixelsieve.io.lazy.source import Slices
from pixelsieve.io.raw.note import CREATOR, note_of
from pixelsieve.io.writers.plain_tags import plain_options
from pixelsieve.progress import Progress

_TILE = 256  # the side of a tile, in pixels
_DEFLATE_LEVEL = 1  # Labels shrink well at the fastest level.

# Plain ImageJ opens neither tiles nor BigTIFF, so images up to these sizes are written in strips.
_MOST_BYTES = 2**30
_MOST_LAZY_BYTES = 2**27  # for pixels that have to be loaded first
_MOST_PLANE_PIXELS = 2**24


def write(path: Path, image: Image, colours: Mapping[int, str] | None, progress: Progress) -> None:
    """Write an image as OME-TIFF, with Y and X last. Three unnamed 8-bit channels stay RGB."""
    dtype = image.data.dtype
    if dtype.kind in "iu" and dtype.itemsize == 8:
        raise InputError(f"Cannot write {path.name}: its values need 64 bits. Use OME-Zarr.")
    is_rgb = image.axes.endswith("C") and image.size("C") == 3 and dtype == np.uint8
    is_rgb &= image.channel_names is None
    page = "YXC" if is_rgb else "YX"
    axes = "".join(axis for axis in image.axes if axis not in page) + page
    options = _options(image, axes, is_rgb, colours)
    most_bytes = _MOST_BYTES if isinstance(image.data, np.ndarray) else _MOST_LAZY_BYTES
    is_small = math.prod(image.data.shape) * dtype.itemsize < most_bytes
    if is_small and image.size("Y") * image.size("X") <= _MOST_PLANE_PIXELS:
        data = _loaded(image, progress).transpose([image.axes.index(axis) for axis in axes])
        tifffile.imwrite(path, data, compressionargs={"level": _DEFLATE_LEVEL}, **options)
    else:
        # TIFF wants its tiles plane by plane, but a volume is computed in deep blocks.
        with tempfile.TemporaryFile(dir=path.parent) as spool:
            tiles = _replayed(spool, _spooled(spool, image, axes, page, progress))
            shape = tuple(map(image.size, axes))
            layout: dict[str, Any] = {"shape": shape, "dtype": dtype, "tile": (_TILE, _TILE)}
            tifffile.imwrite(path, tiles, bigtiff=True, **layout, **options)
    progress(1.0, "Writing")


def _loaded(image: Image, progress: Progress) -> np.ndarray:
    """Read all of an image's pixels into memory, block by block, and report the progress."""
    if isinstance(image.data, np.ndarray):
        return image.data
    data = np.empty(image.data.shape, image.data.dtype)
    block = block_shape(image.data, image.axes, (1,) * data.ndim, BLOCK_PIXELS // 4)
    blocks = regions(data.shape, block)
    for done, region in enumerate(blocks):
        progress(done / len(blocks), "Writing")
        data[region] = np.asarray(image.data[region])
    return data


def _options(
    image: Image, axes: str, is_rgb: bool, colours: Mapping[int, str] | None
) -> dict[str, Any]:
    """Return tifffile's options for an image's metadata and compression. `axes` are the file's."""
    metadata: dict[str, Any] = {"axes": axes.replace("C", "S") if is_rgb else axes}
    for axis in image.spatial_axes:
        if size := image.pixel_size(axis):
            metadata[f"PhysicalSize{axis}"] = size
            metadata[f"PhysicalSize{axis}Unit"] = image.units or "pixel"
    if image.channel_names:
        metadata["Channel"] = {"Name": list(image.channel_names)}
    if image.time_step:
        metadata |= {"TimeIncrement": image.time_step, "TimeIncrementUnit": "s"}
    if image.origin:
        metadata["Plane"] = _positions(image, axes[: axes.index("Y")])
    if note := note_of(image, colours):
        metadata["MapAnnotation"] = {CREATOR: json.dumps(note)}
    return plain_options(image, axes[: axes.index("Y")], colours) | {
        "ome": True,
        # tifffile's own UUID would give away the computer's network address.
        "metadata": metadata | {"Creator": CREATOR, "UUID": str(uuid.uuid4())},
        "photometric": "rgb" if is_rgb else "minisblack",
        "compression": "zlib",
    }


def _positions(image: Image, outer: str) -> dict[str, list[Any]]:
    """Return OME-XML's ``PositionX``, Y and Z and their units, as lists with an entry per page.

    `outer` has the letters of the axes along which the TIFF's pages follow each other.
    """
    shape = tuple(map(image.size, outer))
    if "Z" in outer:
        planes = np.indices(shape)[outer.index("Z")].ravel()
    else:
        planes = np.zeros(math.prod(shape), int)
    positions: dict[str, list[Any]] = {}
    for axis, start in zip(image.spatial_axes, image.origin or (), strict=True):
        offsets = _depths(image)[planes] if axis == "Z" else np.zeros(len(planes))
        positions[f"Position{axis}"] = (start + offsets).tolist()
        positions[f"Position{axis}Unit"] = [image.units or "pixel"] * len(planes)
    return positions


def _depths(image: Image) -> np.ndarray:
    """Return the distance of each plane from the first, or zeros if that is unknown."""
    step = image.pixel_size("Z")
    stated = image.placement.plane_depths or ()
    if step is None and len(stated) == image.size("Z"):
        return np.array(stated) * length_factor(image.placement.units, image.units)
    return np.arange(image.size("Z")) * (step or 0.0)


def _spooled(
    spool: IO[bytes], image: Image, axes: str, page: str, progress: Progress
) -> np.ndarray:
    """Compress all tiles of an image into the temporary file `spool`.

    Return an (n, 2) array with each tile's offset and length in that file, in the TIFF's order.
    """
    from pixelsieve._compiled.threads import thread_map  # loads numba

    steps = dict.fromkeys(axes, 1) | {"Y": _TILE, "X": _TILE}
    if "C" in page:
        steps["C"] = 3
    multiple = tuple(steps[axis] for axis in image.axes)
    pixels = BLOCK_PIXELS // 4  # Several blocks are in hand at a time.
    blocks = regions(image.data.shape, block_shape(image.data, image.axes, multiple, pixels))
    order = [image.axes.index(axis) for axis in axes]
    tile = tuple(steps[axis] for axis in axes)
    places = np.zeros([*(math.ceil(image.size(a) / steps[a]) for a in axes), 2], np.int64)

    def encode(job: tuple[np.ndarray, Slices]) -> list[tuple[tuple[int, ...], bytes]]:
        block, region = job
        return list(_tiles(block.transpose(order), tuple(region[i] for i in order), tile))

    # Read on this thread, as lazy labels need the pool's threads to be computed.
    read = ((np.asarray(image.data[region]), region) for region in blocks)
    for done, tiles in enumerate(thread_map(encode, read)):
        progress(done / len(blocks), "Writing")
        for number, encoded in tiles:
            places[number] = spool.tell(), spool.write(encoded)
    return places.reshape(-1, 2)


def _tiles(
    block: np.ndarray, region: Slices, tile: tuple[int, ...]
) -> Iterator[tuple[tuple[int, ...], bytes]]:
    """Cut a block of pixels into TIFF tiles. Yield each tile's grid index and compressed bytes.

    `region` has the block's slices in the image, and `tile` is the tiles' shape.
    """
    numbers = (range(p.start // n, -(-p.stop // n)) for p, n in zip(region, tile, strict=True))
    for number, part in zip(itertools.product(*numbers), regions(block.shape, tile), strict=True):
        pixels = block[part]
        padded = np.zeros(tile, block.dtype)
        padded[tuple(map(slice, pixels.shape))] = pixels
        yield number, bytes(imagecodecs.deflate_encode(padded.tobytes(), _DEFLATE_LEVEL))


def _replayed(spool: IO[bytes], places: np.ndarray) -> Iterator[bytes]:
    """Yield the compressed tiles from the temporary file, at these offsets and lengths."""
    for offset, length in places:
        spool.seek(offset)
        yield spool.read(length)
