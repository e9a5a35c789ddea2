"""Time and peak memory of ``pixelsieve predict`` from disk to disk, with default models.

It generates a 1-gigapixel image, a 512-cubed volume, 200 small images and a reconstruction of
2 GB. Each case runs in a process of its own, after a warm-up that leaves imports and compilation
out of the time but not out of the memory. It needs Linux or macOS and 3 GB of disk, and exits with
1 if a limit is missed. "Prediction alone" is `Segmenter.predict` on the image in memory.

    python benchmarks/scale.py [--share 0.1] [--only CASE...] [--scratch DIR]

The cases are image, volume, folder, serial, core and napari. The last needs a display.
"""

import argparse
import contextlib
import io
import itertools
import math
import multiprocessing
import os
import resource
import shutil
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

LARGE = {"image": (2, 10**9, 1.0), "volume": (3, 512**3, 2.0)}  # axes, pixels, most GB
MOST_GROWTH = 11
MOST_OVERHEAD = 1.3  # of the command over prediction alone, on the large image and the small ones
CORE_SIDE, MOST_CORE_MEMORY = 800, 1.5
SERIAL_PIXELS = 1 << 28
TILE = 256


def apart(function, *arguments):
    """Call a function in a new process. This one stays small, as children inherit its peak."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def scene(ndim):
    """An image that can be repeated, and strokes: the texture sample, or blobs of three grains."""
    import numpy as np
    from scipy import ndimage

    from pixelsieve.sample_data import textures

    if ndim == 2:
        sample = textures()
        return sample.image.data, sample.strokes
    rng = np.random.default_rng(0)

    def noise(sigma):
        field = ndimage.gaussian_filter(rng.normal(size=(64, TILE, TILE)), sigma, mode="wrap")
        return field / field.std()

    phase = np.digitize(noise(12), [-0.4, 0.4])
    volume = 120 + 25 * np.choose(phase, [noise(0.7), noise(1.5), noise(0.7) + 0.7])
    strokes = np.zeros(phase.shape, np.uint8)
    strokes[8::16, 16::48] = phase[8::16, 16::48] + 1
    return volume.clip(0, 255).astype(np.uint8), strokes


def write_model(folder, ndim):
    """Train a default model, and write a small image to warm up on."""
    from pixelsieve import Image, Segmenter, write_image

    pixels, strokes = scene(ndim)
    image = Image(pixels, "ZYX"[-ndim:])
    model = Segmenter().fit(image, strokes)
    model.save(folder / "model.sieve")
    write_image(folder / "warm.tif", image)
    return len(model.selected_features_)


def write_large(path, shape):
    """Repeat the scene in a tiled, compressed TIFF, tile by tile."""
    import numpy as np
    import tifffile

    planes = scene(len(shape))[0]
    planes = planes.reshape(-1, *planes.shape[-2:])
    side = planes.shape[-1]
    tiles = (
        planes[z % len(planes), y * TILE % side :, x * TILE % side :][:TILE, :TILE]
        for z, y, x in np.ndindex(math.prod(shape[:-2]), *(-(-n // TILE) for n in shape[-2:]))
    )
    layout = {"shape": shape, "dtype": "u1", "tile": (TILE, TILE), "bigtiff": True}
    tifffile.imwrite(path, tiles, compression="zlib", compressionargs={"level": 1}, **layout)


def command(folder, source, file_format):
    """The seconds that the command takes on a file or a folder."""
    from pixelsieve.cli import app

    output = folder / "results"
    words = ["predict", folder / "model.sieve", source, "-o", output, "--format", file_format]
    start = time.perf_counter()
    with contextlib.redirect_stdout(io.StringIO()):
        status = app(list(map(str, words)), standalone_mode=False)
    seconds = time.perf_counter() - start
    if status:
        raise RuntimeError(f"The command failed on {source}.")
    shutil.rmtree(output)
    return seconds


def measured(folder, source, file_format):
    """The command's seconds, and the process's peak memory in GB."""
    import zarr  # noqa: F401  (the small image would leave this import to the timed run)

    command(folder, folder / "warm.tif", file_format)
    seconds = command(folder, source, file_format)
    return seconds, peak_memory()


def prediction_alone(folder):
    """The seconds that the large image takes from memory to memory."""
    from pixelsieve import load_model, read_image

    model, image = load_model(folder / "model.sieve"), read_image(folder / "large.tif")
    model.predict(read_image(folder / "warm.tif"))
    start = time.perf_counter()
    model.predict(image)
    return time.perf_counter() - start


def peak_memory():
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (1e9 if sys.platform == "darwin" else 1e9 / 1024)


def large(folder, name, share):
    """Segment a tenth of the size and the whole. Return whether the limits hold."""
    ndim, pixels, most_memory = LARGE[name]
    print(f"{name}: {apart(write_model, folder, ndim)} features")
    results = {"ome-zarr": [], "tiff": []}
    alone = []
    for part in (0.1, 1):
        shape = (round((pixels * share * part) ** (1 / ndim)),) * ndim
        apart(write_large, folder / "large.tif", shape)
        seconds = apart(prediction_alone, folder)
        alone.append(seconds / math.prod(shape))
        print(f"  {shape}, prediction alone: {seconds:.1f} s", flush=True)
        for file_format, runs in results.items():
            seconds, peak = apart(measured, folder, folder / "large.tif", file_format)
            runs.append((seconds / math.prod(shape), peak))
            print(f"  {shape} to {file_format}: {seconds:.1f} s, peak {peak:.2f} GB", flush=True)
    print(f"  prediction alone, 10 x the pixels: {10 * alone[1] / alone[0]:.2f}")
    holds = []
    for file_format, ((tenth, _), (whole, peak)) in results.items():
        holds.append(verdict(f"{file_format}, peak GB", peak, most_memory))
        holds.append(verdict(f"{file_format}, 10 x the pixels", 10 * whole / tenth, MOST_GROWTH))
        if name == "image":
            holds.append(
                verdict(f"{file_format}, command / alone", whole / alone[1], MOST_OVERHEAD)
            )
    return all(holds)


def bare_loop(folder, model):
    """The seconds of the least that any program does: tifffile in, predict, tifffile to disk."""
    import tifffile

    from pixelsieve._compiled.threads import thread_map

    def one(path):
        with (folder / "bare" / path.name).open("wb") as file:
            tifffile.imwrite(file, model.predict(tifffile.imread(path)), compression="zlib")
            file.flush()
            os.fsync(file.fileno())

    (folder / "bare").mkdir()
    start = time.perf_counter()
    list(thread_map(one, (folder / "small").iterdir()))
    seconds = time.perf_counter() - start
    shutil.rmtree(folder / "bare")
    return seconds


def folder_times(folder, count=200, rounds=5):
    """The median seconds for small images: by the API, by `bare_loop` and by command, in turns."""
    import numpy as np
    import tifffile

    from pixelsieve import load_model

    pixels, model = scene(2)[0], load_model(folder / "model.sieve")
    corners = np.random.default_rng(0).integers(0, len(pixels) - TILE, (count, 2))
    arrays = [pixels[y : y + TILE, x : x + TILE].copy() for y, x in corners]
    (folder / "small").mkdir()
    for number, array in enumerate(arrays):
        tifffile.imwrite(folder / "small" / f"s{number}.tif", array)
    times = []
    for _ in range(1 + rounds):
        start = time.perf_counter()
        for array in arrays:
            model.predict(array)
        api = time.perf_counter() - start
        times.append((api, bare_loop(folder, model), command(folder, folder / "small", "tiff")))
    return [statistics.median(column) for column in zip(*times[1:], strict=True)]


def small(folder):
    """Compare the command with the API. Return whether the limit holds."""
    print(f"folder: {apart(write_model, folder, 2)} features")
    api, bare, by_command = apart(folder_times, folder)
    print(f"  200 images of {TILE} x {TILE}: API {api:.2f} s, command {by_command:.2f} s")
    print(f"  a bare loop over the files / API: {bare / api:.2f}")
    return verdict("command / API", by_command / api, MOST_OVERHEAD)


def steps(folder):
    """Return each step's seconds and CPU seconds in a large job with objects, in their order."""
    from pixelsieve import load_model
    from pixelsieve.batch import Batch, Options

    model = load_model(folder / "model.sieve")
    options = Options(format="ome-zarr", objects=[int(model.classes_[-1])])
    Batch(model, folder / "warm.tif", folder / "warm", options).run()
    marks = []

    def note(done, step):
        marks.append((step.split(": ")[-1], time.perf_counter(), time.process_time()))

    note(0, "Opening, and checking the exposure")
    Batch(model, folder / "large.tif", folder / "results", options).run(progress=note)
    note(1, "Done")
    totals = {}
    for (step, *start), (_, *stop) in itertools.pairwise(marks):
        sums = totals.setdefault(step, [0, 0])
        sums[0] += stop[0] - start[0]
        sums[1] += stop[1] - start[1]
    return totals


def serial(folder, share):
    """Print each step's share of a large job, and how many cores it keeps busy."""
    apart(write_model, folder, 2)
    apart(write_large, folder / "large.tif", (round((SERIAL_PIXELS * share) ** 0.5),) * 2)
    totals = apart(steps, folder)
    work = sum(cpu for _, cpu in totals.values())
    print("| step | seconds | share of the CPU time (%) | busy cores |\n|---|---:|---:|---:|")
    for step, (seconds, cpu) in totals.items():
        print(f"| {step} | {seconds:.2f} | {100 * cpu / work:.1f} | {cpu / seconds:.1f} |")


def write_core(folder, planes):
    """Repeat the scene in a cylinder with a surround of 0, as a float32 MRC."""
    import dask.array as da
    import numpy as np

    from pixelsieve import Image, write_image

    pixels, steps = scene(3)[0], np.arange(CORE_SIDE)
    disc = np.hypot(*np.meshgrid(*[steps - steps.mean()] * 2)) <= CORE_SIDE / 2
    slab = pixels[:, steps % TILE][..., steps % TILE] * disc
    slabs = [da.from_array(slab, (16, -1, -1))] * math.ceil(planes / len(slab))
    write_image(folder / "core.mrc", Image(da.concatenate(slabs)[:planes].astype("f4"), "ZYX"))
    write_image(folder / "warm.tif", Image(pixels.astype("f4"), "ZYX"))


def strokes_to_profile(folder):
    """Train on the lazy volume, and measure its lazy labels. Return the seconds and peak GB."""
    from pixelsieve import Segmenter, find_surround, measure_with_profile, read_image
    from pixelsieve.image.sparse_labels import SparseLabels

    image, start = read_image(folder / "core.mrc", lazy=True), time.perf_counter()
    strokes = SparseLabels(image.label_shape)
    strokes[:64, TILE : 2 * TILE, TILE : 2 * TILE] = scene(3)[1]
    model = Segmenter().fit(image, strokes)
    model.save(folder / "model.sieve")
    labels, surround = image.like(model.predict(image)), find_surround(image)
    rows, _ = measure_with_profile(labels, model.class_names_, surround=surround)
    print(f"  fractions {[round(row.fraction, 3) for row in rows]}, left out {rows[0][-1]:,}")
    return time.perf_counter() - start, peak_memory()


def in_napari(folder):
    """Open the volume in a window, paint, segment and save the profile. Return as above."""
    import napari
    import numpy as np

    from napari_pixelsieve import PLUGIN

    def settled(action, *arguments):
        action(*arguments)
        controller.wait(3600)
        if controller.session.problem:
            raise RuntimeError(controller.session.problem)

    viewer, strokes, start = napari.Viewer(), scene(3)[1], time.perf_counter()
    controller = viewer.window.add_plugin_dock_widget(PLUGIN, "Segment")[1].controller
    viewer.open(folder / "core.mrc", plugin=PLUGIN)
    settled(controller.painting.start)
    for class_id in (1, 2, 3):
        z, y, x = np.nonzero(strokes == class_id)
        settled(controller.session.entry.strokes.data_setitem, (z, y + TILE, x + TILE), class_id)
    settled(controller.results.segment)
    settled(controller.saving.save_profile, folder / "profile.csv")
    print(f"  {len((folder / 'profile.csv').read_bytes().splitlines()) - 1} rows in the profile")
    controller.pause()
    viewer.close()
    return time.perf_counter() - start, peak_memory()


def core(folder, name, share):
    """From strokes to a profile, in napari or by the API and the command. Return if it holds."""
    apart(write_core, folder, max(64, round(CORE_SIDE * share)))
    print(f"core: {(folder / 'core.mrc').stat().st_size / 1e9:.2f} GB", flush=True)
    if name == "napari":
        seconds, peak = apart(in_napari, folder)
        return verdict(f"napari in {seconds:.0f} s, peak GB", peak, MOST_CORE_MEMORY)
    seconds, peak = apart(strokes_to_profile, folder)
    holds = verdict(f"API in {seconds:.0f} s, peak GB", peak, MOST_CORE_MEMORY)
    seconds, peak = apart(measured, folder, folder / "core.mrc", "mrc")
    return verdict(f"command in {seconds:.0f} s, peak GB", peak, MOST_CORE_MEMORY) and holds


def verdict(what, value, limit):
    print(
        f"  {what}: {value:.2f} (limit {limit:g}){'' if value <= limit else ' MISSED'}", flush=True
    )
    return value <= limit


def main():
    cases = [*LARGE, "folder", "serial", "core", "napari"]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--share", type=float, default=1, help="of the full number of pixels")
    parser.add_argument("--only", nargs="+", choices=cases, default=cases)
    parser.add_argument("--scratch", type=Path, help="where the files go while it runs")
    options = parser.parse_args()
    holds = []
    for name in options.only:
        with tempfile.TemporaryDirectory(dir=options.scratch) as scratch:
            folder = Path(scratch)
            if name in LARGE:
                holds.append(large(folder, name, options.share))
            elif name == "serial":
                serial(folder, options.share)
            else:
                holds.append(
                    small(folder) if name == "folder" else core(folder, name, options.share)
                )
    return 0 if all(holds) else 1


if __name__ == "__main__":
    sys.exit(main())
