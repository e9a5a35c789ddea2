"""Time reading, writing and measuring, each beside a peer in the same run.

    python benchmarks/files.py [--quick]

A ratio below 1 means that pixelsieve is the faster. The bioio rows need the packages
bioio-tifffile and bioio-imageio. The large files take about 2 GB in the temporary folder.
"""

import argparse
import importlib.util
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import dask.array as da
import numpy as np
import PIL.Image
import tifffile
import zarr
from scipy import ndimage
from skimage.measure import label

from pixelsieve import Image, measure, read_image, write_image
from pixelsieve.io.reading import open_image

COLOURS = {1: "#e69f00", 2: "#56b4e9", 3: "#009e73"}


def milliseconds(function, items):
    """The time per item, after one call to warm up."""
    function(items[0])
    start = time.perf_counter()
    for item in items:
        function(item)
    return 1e3 * (time.perf_counter() - start) / len(items)


def compare(task, items, ours, peer_name, peer):
    mine, theirs = milliseconds(ours, items), milliseconds(peer, items)
    print(f"| {task} | {mine:.2f} | {peer_name} | {theirs:.2f} | {mine / theirs:.2f} |", flush=True)


def blobs(shape):
    """Three classes in rounded patches, like a segmentation."""
    field = ndimage.gaussian_filter(np.random.default_rng(0).random(shape, np.float32), 4)
    return np.digitize(field, np.quantile(field, [0.4, 0.7])).astype(np.uint8) + 1


def small_files(folder, count):
    labels = blobs((256, 256))
    picture = labels * 50 + np.random.default_rng(0).integers(0, 20, labels.shape, np.uint8)
    tiffs, pngs = ([folder / f"{i}.{ending}" for i in range(count)] for ending in ("tif", "png"))

    def write(path):
        write_image(path, Image(labels, "YX", (0.5, 0.5), "µm"), COLOURS)

    def write_tiff(path):
        tifffile.imwrite(path, labels, ome=True, compression="zlib")

    def read_png(path):
        with PIL.Image.open(path) as opened:
            return np.asarray(opened)

    compare("write 256² labels, TIFF", tiffs, write, "tifffile", write_tiff)
    compare("write 256² labels, PNG", pngs, write, "Pillow", PIL.Image.fromarray(labels).save)
    for tiff, png in zip(tiffs, pngs, strict=True):
        tifffile.imwrite(tiff, picture)
        PIL.Image.fromarray(picture).save(png)
    compare("read 256² TIFF", tiffs, read_image, "tifffile", tifffile.imread)
    compare("read 256² PNG", pngs, read_image, "Pillow", read_png)
    if all(map(importlib.util.find_spec, ["bioio_tifffile", "bioio_imageio"])):
        against_bioio(tiffs[:20], pngs[:20])


def against_bioio(tiffs, pngs):
    import bioio_imageio
    import bioio_tifffile
    from bioio import BioImage

    for name, paths, reader in [("TIFF", tiffs, bioio_tifffile), ("PNG", pngs, bioio_imageio)]:

        def peer(path, reader=reader):
            return BioImage(path, reader=reader.Reader).data

        compare(f"read 256² {name}", paths, read_image, "bioio", peer)

    def fresh(code):
        command = [sys.executable, "-c", f"import sys; {code}"]
        return lambda path: subprocess.run([*command, path], check=True, capture_output=True)

    ours = fresh("import pixelsieve; pixelsieve.read_image(sys.argv[1])")
    peer = fresh("import bioio; bioio.BioImage(sys.argv[1]).data")
    compare("start Python and read one TIFF", tiffs[:1], ours, "bioio", peer)


def large_files(folder, side):
    lazy = da.tile(da.from_array(blobs((1024, 1024))), (side // 1024, side // 1024))
    write_image(folder / "tiled.tif", Image(lazy, "YX"), COLOURS)
    write_image(folder / "large.zarr", Image(lazy, "YX"), COLOURS)
    da.store(lazy, tifffile.memmap(folder / "raw.tif", shape=lazy.shape, dtype=lazy.dtype))
    corners = np.random.default_rng(0).integers(0, side - 500, (30, 2))
    windows = [np.s_[y : y + 500, x : x + 500] for y, x in corners.tolist()]
    for name in ("tiled.tif", "raw.tif", "large.zarr"):
        path = folder / name
        store = path / "0" if path.is_dir() else tifffile.imread(path, aszarr=True)
        ours, peer = read_image(path, lazy=True).data, da.from_zarr(zarr.open(store, mode="r"))
        task = f"500² window of {side}² {name}"
        compare(task, windows, window_reader(ours), "dask on zarr", window_reader(peer))
        ours, peer = open_image(path).data, zarr.open(store, mode="r")
        compare(f"{task}, without dask", windows, ours.__getitem__, "zarr", peer.__getitem__)


def window_reader(array):
    return lambda window: array[window].compute()


def measurements(shapes):
    for shape in shapes:
        compare(
            f"measure {shape} labels",
            [blobs(shape)] * 3,
            lambda labels: measure(Image(labels, "ZYX"[-labels.ndim :]), COLOURS),
            "skimage label",
            label,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="small sizes, to see that it runs")
    quick = parser.parse_args().quick
    print("| task | pixelsieve, ms | peer | peer, ms | ratio |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        small_files(Path(folder), 20 if quick else 200)
        large_files(Path(folder), 4096 if quick else 32768)
    measurements([(1024, 1024), (64, 128, 128)] if quick else [(4096, 4096), (256, 256, 256)])


if __name__ == "__main__":
    main()
