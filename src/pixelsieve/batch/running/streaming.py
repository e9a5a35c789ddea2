"""Segment an image of any size, region by region, into arrays on disk that outlast the process.

A *canvas* is such an array: the finest level of an OME-Zarr, which several workers fill at once.
"""

import math
import shutil
import zlib
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from pixelsieve.batch.running.executors import Executor, check_shared
from pixelsieve.batch.running.unpacking import unpacked
from pixelsieve.image.boxes import Region, Triple, extent
from pixelsieve.image.image import Image, from_czyx
from pixelsieve.io.lazy.rearranged import transposed
from pixelsieve.io.writers.ome_zarr import Canvas, open_canvas
from pixelsieve.model.predictor import Output, Predictor
from pixelsieve.progress import Progress, portion
from pixelsieve.storage import journal
from pixelsieve.storage.digests import short_name

REGION_BYTES = 1 << 27
"""The most memory that one region of the image and of its results may take."""
_CHUNK_SIDE = 1024  # a canvas's chunk has at most the square of this many pixels


def bytes_per_pixel(predictor: Predictor, outputs: Sequence[Output]) -> int:
    """Return the bytes that one pixel takes in the image, its extra images and the `outputs`."""
    source = predictor.source
    images = [source.image, *source.extras.values()]
    layouts = [(image.size("C"), image.data.dtype) for image in images]
    layouts += map(predictor.result_type, outputs)
    return sum(channels * dtype.itemsize for channels, dtype in layouts)


def _blank(predictor: Predictor, output: Output) -> Image:
    """Return an image of zeros, taking no memory, with an output's shape, type and pixel size."""
    _, dtype = predictor.result_type(output)
    return predictor.wrap(output, np.broadcast_to(dtype.type(0), predictor.result_shape(output)))


def stream(
    predictor: Predictor,
    names: Mapping[Output, str],
    folder: Path,
    scratch: Path,
    fingerprint: str,
    executor: Executor,
    progress: Progress,
) -> dict[Output, Canvas]:
    """Predict an image region by region into an OME-Zarr array for each output, and return these.

    They lie below `folder`, under their `names`. Regions that an earlier call with the same
    `fingerprint` finished are kept, if they still read back as they were written. Anything else in
    the folder is removed. `scratch` is for temporary files.
    """
    shape, chunk = _grid(predictor, list(names))
    subfolder = folder / short_name(f"{fingerprint} {shape}")
    for other in set(folder.glob("*")) - {subfolder}:
        shutil.rmtree(other, ignore_errors=True)  # macOS leaves files of its own here
    canvases = {
        output: _canvas(subfolder / name, _blank(predictor, output), chunk)
        for output, name in names.items()
    }
    regions = predictor.regions(shape)
    log = subfolder / "regions.jsonl"
    missing = _missing_regions(regions, canvases, log, progress)
    kept = len(regions) - len(missing)
    progress(kept / len(regions), "Segmenting")
    reads = [predictor.reads(region) for _, region in missing]
    largest = max((math.prod(extent(region.box)) for region in reads), default=0)
    overlap = largest * bytes_per_pixel(predictor, []) <= REGION_BYTES
    copies = scratch / "unpacked"
    copies.mkdir(exist_ok=True)
    try:
        waiting = portion(progress, kept / len(regions), kept / len(regions))
        source = predictor.source.each_replaced(
            lambda image: unpacked(image, reads, copies, executor, waiting)
        )
        shared = replace(predictor, source=source), canvases
        with closing(executor.regions(_fill, shared, missing, overlap)) as filled:
            for done, record in enumerate(filled, kept + 1):
                journal.append(log, record)
                progress(done / len(regions), "Segmenting")
    finally:
        shutil.rmtree(copies, ignore_errors=True)
    for leftover in list(subfolder.rglob("*.partial")):  # chunks that zarr was writing at a kill
        leftover.unlink(missing_ok=True)
    return canvases


def _missing_regions(
    regions: Sequence[Region], canvases: dict[Output, Canvas], log: Path, progress: Progress
) -> list[tuple[int, Region]]:
    """Return the numbered regions still to predict: those whose output fails `log`'s checksum."""
    logged = dict(journal.records(log))
    missing = []
    for number, region in enumerate(regions):
        if number in logged:
            progress(number / len(regions), "Checking the interrupted run")
        checksums = logged.get(number, {})
        if not all(
            _holds(canvas, region, checksums.get(output)) for output, canvas in canvases.items()
        ):
            missing.append((number, region))
    return missing


def canvas_as_image(canvas: Canvas) -> Image:
    """Return an OME-Zarr output as an image, with its axes in the source image's order."""
    level = canvas.level
    order = [level.axes.index(axis) for axis in canvas.axes]
    return level.rearranged(transposed(level.data, order, str(canvas.folder)), canvas.axes)


def _grid(predictor: Predictor, outputs: Sequence[Output]) -> tuple[Triple, Triple]:
    """Return the ZYX shapes of a region that is predicted at once, and of a Zarr chunk.

    No two regions share a chunk, so they can be written in parallel.
    """
    volume = predictor.source.image.volume
    sides = list(predictor.region_shape)
    most_pixels = max(1, REGION_BYTES // bytes_per_pixel(predictor, outputs))
    while True:
        clipped = list(map(min, sides, volume))
        if math.prod(clipped) <= most_pixels:
            break
        sides[clipped.index(max(clipped))] //= 2
    chunk_y = math.gcd(sides[1], _CHUNK_SIDE)
    chunk_x = math.gcd(sides[2], _CHUNK_SIDE)
    chunk_area = min(chunk_y, volume[1]) * min(chunk_x, volume[2])
    chunk_z = min(sides[0], _CHUNK_SIDE**2 // chunk_area)
    depth = sides[0] - sides[0] % chunk_z
    return (depth, sides[1], sides[2]), (chunk_z, chunk_y, chunk_x)


def _canvas(path: Path, result: Image, chunk: Triple) -> Canvas:
    """Create the OME-Zarr array that a result is written into, or reopen an interrupted run's."""
    sides = dict(zip("ZYX", chunk, strict=True))
    chunks = tuple(sides.get(axis, 1) for axis in result.axes)
    return open_canvas(path, result, chunks, resume=(path / "0" / ".zarray").exists())


def _fill(
    shared: tuple[Predictor, dict[Output, Canvas]], task: tuple[int, Region]
) -> tuple[int, dict[Output, int]]:
    """Predict one region into the output arrays on disk. Return its number and its checksums.

    It does no harm if a region is written twice.
    """
    predictor, canvases = shared
    number, region = task
    parts = dict(zip(canvases, predictor.run(region, list(canvases)), strict=True))
    for output, canvas in canvases.items():
        check_shared(canvas.folder)
        level = canvas.level
        level.data[level.index(*region)] = from_czyx(parts[output], level.axes)
    return number, {output: _checksum(part) for output, part in parts.items()}


def _holds(canvas: Canvas, region: Region, checksum: int | None) -> bool:
    """Return whether a region of an output array on disk has the given checksum."""
    try:
        return checksum is not None and checksum == _checksum(canvas.level.read(*region))
    except (RuntimeError, ValueError):  # a chunk that a power cut has left incomplete
        return False


def _checksum(part: np.ndarray) -> int:
    return zlib.crc32(np.ascontiguousarray(part).data)
