"""OME-Zarr 0.4: a full resolution that is filled in any order, and a pyramid made from it."""

import itertools
import math
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pixelsieve.colours import CYCLE
from pixelsieve.image.image import AXES, Image, no_data_id
from pixelsieve.io.lazy.blocks import BLOCK_PIXELS, block_shape, regions
from pixelsieve.io.lazy.source import Slices
from pixelsieve.io.raw.note import CREATOR, note_of
from pixelsieve.io.raw.units import UNIT_NAMES, Length, seconds
from pixelsieve.io.writers.palettes import rgb
from pixelsieve.progress import Progress, portion, silent

SMALLEST_LEVEL = 512  # The pyramid ends when a plane fits in this square.

_VOLUME_CHUNKS = {"Z": 32, "Y": 256, "X": 256}
_PLANE_CHUNKS = {"Y": 1024, "X": 1024}
_FULL_LEVEL_SHARE = 0.8  # of the progress bar; the pyramid has the rest


@dataclass(frozen=True)
class Canvas:
    """An OME-Zarr image that is being written. Assign to its slices, in the order of `axes`.

    It can be pickled. Threads and processes may assign to it at once, as long as no two of them
    touch the same chunk. It does not open as an image until `finish` has returned.
    """

    folder: Path
    level: Image
    axes: str

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(self.level.size, self.axes))

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(self.level.data.dtype)

    @property
    def chunks(self) -> tuple[int, ...]:
        return tuple(self.level.data.chunks[self.level.axes.index(axis)] for axis in self.axes)

    def __setitem__(self, region: Slices, block: np.ndarray) -> None:
        order = [self.axes.index(axis) for axis in self.level.axes]
        self.level.data[tuple(region[i] for i in order)] = block.transpose(order)

    def finish(self, colours: Mapping[int, str] | None = None, progress: Progress = silent) -> None:
        """Complete the OME-Zarr image: write its pyramid, and then its metadata.

        With `colours` the values are class ids, which the pyramid samples instead of averaging.
        It is safe to call this again, as after an interruption.
        """
        import zarr

        pyramid = _pyramid(self.level)
        labels = colours is not None
        finer = self.level.data
        for number, (before, factors) in enumerate(itertools.pairwise(pyramid), start=1):
            steps = tuple(b // a for a, b in zip(before, factors, strict=True))
            # Each level has a quarter of the pixels of the level before.
            share = portion(progress, 1 - 4 ** (1 - number), 1 - 4**-number)
            finer = _add_level(
                self.folder / str(number), finer, self.level.axes, steps, labels, share
            )
        attributes: dict[str, Any] = {"multiscales": [_multiscale(self.level, pyramid, colours)]}
        if self.level.channel_names:
            attributes["omero"] = _omero(self.level, finer)
        if colours is not None:
            listed = [{"label-value": int(i), "rgba": [*rgb(c), 255]} for i, c in colours.items()]
            attributes["image-label"] = {"version": "0.4", "colors": listed}
        zarr.open_group(self.folder, mode="r+").update_attributes(attributes)
        progress(1.0, "Making the pyramid")


def open_canvas(
    folder: str | os.PathLike[str],
    image: Image,
    chunks: tuple[int, ...] | None = None,
    resume: bool = False,
) -> Canvas:
    """Start an empty OME-Zarr image, to be filled block by block. It replaces what `folder` holds.

    Parameters
    ----------
    folder
        It is written to directly, and not under a temporary name.
    image
        Gives the shape, type, axes, geometry and no-data id. Its pixels are not read.
    chunks
        In the order of the image's axes. The default is 1024 x 1024 in planes, and
        32 x 256 x 256 in volumes.
    resume
        Open the canvas that an earlier call made for the same image, and keep its pixels.

    Returns
    -------
    Canvas
        To be filled, and then finished.
    """
    import zarr

    axes = "".join(axis for axis in AXES if axis in image.axes)
    if resume:
        array = zarr.open_array(Path(folder) / "0", mode="r+")
    else:
        usual = _VOLUME_CHUNKS if image.size("Z") > 1 else _PLANE_CHUNKS
        sizes = dict(zip(image.axes, chunks, strict=True)) if chunks else usual
        zarr.open_group(Path(folder), mode="w", zarr_format=2)
        shape = tuple(map(image.size, axes))
        chunks = tuple(sizes.get(axis, 1) for axis in axes)
        array = _create(Path(folder) / "0", shape, chunks, image.data.dtype, no_data_id(image))
    return Canvas(Path(folder).absolute(), image.rearranged(array, axes), image.axes)


def write(path: Path, image: Image, colours: Mapping[int, str] | None, progress: Progress) -> None:
    """Write an image as OME-Zarr with a pyramid, block by block."""
    canvas = open_canvas(path, image)
    blocks = regions(canvas.shape, block_shape(image.data, image.axes, canvas.chunks, BLOCK_PIXELS))
    for done, region in enumerate(blocks):
        progress(_FULL_LEVEL_SHARE * done / len(blocks), "Writing")
        canvas[region] = np.asarray(image.data[region])
    canvas.finish(colours, portion(progress, _FULL_LEVEL_SHARE, 1))


def _create(
    path: Path, shape: tuple[int, ...], chunks: tuple[int, ...], dtype: Any, no_data: int | None
) -> Any:
    """Create an empty zarr array. Chunks that are not written read as `no_data`, or else as 0."""
    import zarr
    from numcodecs import Blosc

    if no_data is not None and not np.can_cast(np.min_scalar_type(no_data), dtype):
        no_data = None
    return zarr.create_array(
        path.absolute(),
        shape=shape,
        chunks=tuple(map(min, chunks, shape)),
        dtype=dtype,
        fill_value=no_data or 0,
        zarr_format=2,
        compressors=Blosc("zstd", 1),
        chunk_key_encoding={"name": "v2", "separator": "/"},
        overwrite=True,
    )


def _pyramid(image: Image) -> list[tuple[int, ...]]:
    """List, for each level of an image's pyramid, how many times smaller each axis is.

    Each level halves Y and X. It halves Z too, once the voxels are about as wide as they are deep.
    """
    depth = image.pixel_size("Z")
    width = image.pixel_size("X")
    factors = dict.fromkeys(image.axes, 1)
    levels = [tuple(factors.values())]
    while max(image.size(axis) / factors[axis] for axis in "YX") > SMALLEST_LEVEL:
        is_wide = depth and width and depth * factors["Z"] <= math.sqrt(2) * width * factors["X"]
        if is_wide and factors["Z"] < image.size("Z"):
            factors["Z"] *= 2
        factors["Y"] = factors["X"] = 2 * factors["X"]
        levels.append(tuple(factors.values()))
    return levels


def _add_level(
    path: Path, finer: Any, axes: str, steps: tuple[int, ...], labels: bool, progress: Progress
) -> Any:
    """Write and return a pyramid level that is `steps` times smaller than the array `finer`."""
    shape = tuple(-(-size // step) for size, step in zip(finer.shape, steps, strict=True))
    coarser = _create(path, shape, finer.chunks, finer.dtype, None)
    blocks = regions(shape, block_shape(coarser, axes, coarser.chunks, BLOCK_PIXELS // 8))
    for done, region in enumerate(blocks):
        progress(done / len(blocks), "Making the pyramid")
        pairs = zip(region, steps, strict=True)
        block = finer[tuple(slice(part.start * step, part.stop * step) for part, step in pairs)]
        sampled = block[tuple(slice(None, None, step) for step in steps)]
        coarser[region] = sampled if labels else _averaged(block, steps)
    return coarser


def _averaged(block: np.ndarray, steps: tuple[int, ...]) -> np.ndarray:
    """Bin a block by `steps` along each axis, by the mean. The block's edge is repeated to fit."""
    missing = [(0, -size % step) for size, step in zip(block.shape, steps, strict=True)]
    padded = np.pad(block, missing, "edge")
    corners = itertools.product(*([slice(i, None, step) for i in range(step)] for step in steps))
    weight = np.result_type(block.dtype, np.float32).type(1 / math.prod(steps))
    mean = sum(padded[corner] * weight for corner in corners)
    return np.asarray(mean if block.dtype.kind == "f" else np.rint(mean), block.dtype)


def _multiscale(
    image: Image, pyramid: list[tuple[int, ...]], colours: Mapping[int, str] | None
) -> dict[str, Any]:
    """Return OME-Zarr's ``multiscales`` entry: the axes, and each level's pixel size and origin."""
    labels = colours is not None
    starts, sizes, units = zip(*(_geometry(image, axis) for axis in image.axes), strict=True)
    datasets = []
    for number, factors in enumerate(map(np.array, pyramid)):
        # A mean lies in the middle of its pixels, and a sample on the first of them.
        shift = np.array(starts) + np.array(sizes) * (0 if labels else (factors - 1) / 2)
        transforms = [
            {"type": "scale", "scale": np.multiply(sizes, factors).tolist()},
            {"type": "translation", "translation": shift.tolist()},
        ]
        datasets.append({"path": str(number), "coordinateTransformations": transforms})
    return {
        "version": "0.4",
        "name": image.name,
        "axes": list(map(_axis, image.axes, units)),
        "datasets": datasets,
        "type": "nearest" if labels else "mean",
        "metadata": {"creator": CREATOR} | note_of(image, colours),
    }


def _geometry(image: Image, axis: str) -> tuple[float, float, str | None]:
    """Return the origin and the step along one axis, and their unit as OME-Zarr spells it."""
    if axis == "T":
        stated = image.placement.time_axis
        if stated and seconds(Length(*stated[1:])) == image.time_step:
            return stated
        return (0.0, image.time_step, "second") if image.time_step else (0.0, 1.0, None)
    start = image.start(axis) if axis in "ZYX" else 0.0
    size = image.pixel_size(axis)
    unit = UNIT_NAMES[image.units] if image.units and size else None
    return start, size or 1.0, unit


def _axis(axis: str, unit: str | None) -> dict[str, str]:
    described = {"name": axis.lower(), "type": {"T": "time", "C": "channel"}.get(axis, "space")}
    return described | {"unit": unit} if unit else described


def _omero(image: Image, coarsest: Any) -> dict[str, Any]:
    """Return OME-Zarr's ``omero`` entry: each channel's name, colour and display range."""
    channels = []
    for number, name in enumerate(image.channel_names or ()):
        middle = {"C": number, "T": 0, "Z": coarsest.shape[-3] // 2 if "Z" in image.axes else 0}
        plane = coarsest[tuple(middle.get(axis, slice(None)) for axis in image.axes)]
        values = np.nan_to_num(plane)
        low = float(values.min())
        high = max(float(values.max()), low + 1)
        window = {"min": low, "start": low, "max": high, "end": high}
        colour = CYCLE[number % len(CYCLE)][1:].upper()
        channels.append({"label": name, "color": colour, "window": window, "active": True})
    return {"channels": channels}
