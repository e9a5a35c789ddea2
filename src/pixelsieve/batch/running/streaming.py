"""Segment an image of any size, region by region, into arrays on disk that outlast the process."""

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
_CHUNK_SIDE = 1024


def bytes_per_pixel(predictor: Predictor, outputs: Sequence[Output]) -> int:
    """The memory that a pixel of the image and of its results takes."""
    source = predictor.source
    inputs = [(i.size("C"), i.data.dtype) for i in (source.image, *source.extras.values())]
    return sum(n * dtype.itemsize for n, dtype in [*inputs, *map(predictor.result_type, outputs)])


def _blank(predictor: Predictor, output: Output) -> Image:
    """A placeholder with a result's shape, type and geometry, which takes no memory."""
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
    """Fill a canvas of the given name for each output, below `folder`.

    The regions that an earlier call with the same `fingerprint` finished are kept, if they still
    read back as they were written. Anything else in the folder is removed. `scratch` takes what
    is of no use to a later call.
    """
    shape, chunk = _grid(predictor, list(names))
    own = folder / short_name(f"{fingerprint} {shape}")
    for other in set(folder.glob("*")) - {own}:
        shutil.rmtree(other, ignore_errors=True)  # macOS leaves files of its own here
    canvases = {o: _canvas(own / name, _blank(predictor, o), chunk) for o, name in names.items()}
    regions, log = predictor.regions(shape), own / "regions.jsonl"
    sums = dict(journal.records(log))
    missing = []
    for number, region in enumerate(regions):
        if number in sums:
            progress(number / len(regions), "Checking the interrupted run")
        if not all(_holds(c, region, sums.get(number, {}).get(o)) for o, c in canvases.items()):
            missing.append((number, region))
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
    for leftover in list(own.rglob("*.partial")):  # chunks that zarr was writing at a kill
        leftover.unlink(missing_ok=True)
    return canvases


def in_own_order(canvas: Canvas) -> Image:
    """A canvas's pixels in the order of the image's axes, rather than OME-Zarr's."""
    level, axes = canvas.level, canvas.axes
    data = transposed(level.data, [level.axes.index(axis) for axis in axes], str(canvas.folder))
    return level.rearranged(data, axes)


def _grid(predictor: Predictor, outputs: Sequence[Output]) -> tuple[Triple, Triple]:
    """The shapes of a region and of a chunk, chosen so that no two regions share a chunk."""
    volume, sides = predictor.source.image.volume, list(predictor.region_shape)
    most = max(1, REGION_BYTES // bytes_per_pixel(predictor, outputs))
    while math.prod(used := list(map(min, sides, volume))) > most:
        sides[used.index(max(used))] //= 2
    y, x = (math.gcd(side, _CHUNK_SIDE) for side in sides[1:])
    z = min(sides[0], _CHUNK_SIDE**2 // (min(y, volume[1]) * min(x, volume[2])))
    return (sides[0] - sides[0] % z, sides[1], sides[2]), (z, y, x)


def _canvas(path: Path, result: Image, chunk: Triple) -> Canvas:
    sides = dict(zip("ZYX", chunk, strict=True))
    chunks = tuple(sides.get(axis, 1) for axis in result.axes)
    return open_canvas(path, result, chunks, resume=(path / "0" / ".zarray").exists())


def _fill(
    shared: tuple[Predictor, dict[Output, Canvas]], task: tuple[int, Region]
) -> tuple[int, dict[Output, int]]:
    """Write one region. Doing so twice does no harm."""
    (predictor, canvases), (number, region) = shared, task
    parts = dict(zip(canvases, predictor.run(region, list(canvases)), strict=True))
    for output, canvas in canvases.items():
        check_shared(canvas.folder)
        level = canvas.level
        level.data[level.index(*region)] = from_czyx(parts[output], level.axes)
    return number, {output: _checksum(part) for output, part in parts.items()}


def _holds(canvas: Canvas, region: Region, checksum: int | None) -> bool:
    try:
        return checksum is not None and checksum == _checksum(canvas.level.read(*region))
    except (RuntimeError, ValueError):  # a chunk that a power cut has left incomplete
        return False


def _checksum(part: np.ndarray) -> int:
    return zlib.crc32(np.ascontiguousarray(part).data)
