"""Small scenes, models and shortcuts for the tests of batches and commands."""

import copy
import csv
import os
import re
import shlex
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import tifffile
from typer.testing import CliRunner

from pixelsieve import Image, Segmenter, read_labels, write_image
from pixelsieve.batch import Batch, Options
from pixelsieve.batch.running import executors, streaming, tasks
from pixelsieve.cli import app
from pixelsieve.features import Gaussian


def scene(shape=(64, 80), seed=0):
    """Dark and smooth on the left, bright and rough on the right, with true ids 1 and 2."""
    truth = np.broadcast_to(1 + (np.arange(shape[-1]) >= shape[-1] // 2), shape).astype(np.uint8)
    noise = np.random.default_rng(seed).normal(size=shape)
    return (40 + 40 * truth + 12 * truth * noise).clip(0, 255).astype(np.uint8), truth


def speckle(shape, seed=0):
    """Both classes all over, so that a misplaced or missing region shows."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(1, 3, [-(-size // 11) for size in shape])
    truth = truth[np.ix_(*(np.arange(size) // 11 for size in shape))]
    return (40 + 40 * truth + 12 * truth * rng.normal(size=shape)).clip(0, 255).astype(np.uint8)


def strokes_of(truth):
    strokes = np.zeros_like(truth)
    strokes[..., 8::16, 4:-4] = truth[..., 8::16, 4:-4]
    return strokes


@cache
def _trained(shape, seed):
    image, truth = scene(shape)
    deep = [Gaussian(1.0, depth=True), Gaussian(3.0, depth=True)], "none"
    model = Segmenter(*(deep if len(shape) == 3 else ["basic"]), learner="trees", random_state=seed)
    return model.fit(image, strokes_of(truth))


def trained(shape=(64, 80), seed=0):
    model = copy.copy(_trained(shape, seed))
    model.class_names_ = dict(model.class_names_)
    return model


def save(path, pixels, axes="YX", spacing=None, units=None):
    write_image(path, Image(pixels, axes, spacing, units))
    return path


def labels_in(path):
    return read_labels(path).data


def table_in(folder):
    with (folder / "measurements.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def listed(folder="out", column="image"):
    """A column of the table, once for each image and time point."""
    return [row[column] for row in table_in(Path(folder)) if row["class_id"] == "1"]


def visible(folder):
    """The names in a folder, without hidden ones and the review page."""
    names = (path.name for path in folder.iterdir())
    return sorted(name for name in names if not name.startswith(".") and name != "review.html")


def stream_everything(set_attribute, region_bytes=2 * 64 * 64):
    """Make small images take the way of those that are larger than memory."""
    set_attribute(tasks, "IN_MEMORY_BYTES", 0)
    set_attribute(executors.Cluster, "most_pixels", 0)
    set_attribute(streaming, "REGION_BYTES", region_bytes)


def run(*words, status=0):
    """Run a command in this process, and return all that it printed."""
    result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def shell_words(line):
    """Split a command as this system's shell does, which is PowerShell on Windows."""
    if os.name != "nt":
        return shlex.split(line)
    words = re.findall(r"""'((?:[^']|'')*)'|"([^"]*)"|(\S+)""", line.removeprefix("& "))
    return [single.replace("''", "'") + double + bare for single, double, bare in words]


def python(*words, **environment):
    environment = os.environ | environment
    return subprocess.run(
        [sys.executable, *words], capture_output=True, text=True, env=environment, timeout=300
    )


def imported_by(*words, **environment):
    result = python("-X", "importtime", "-m", "pixelsieve", *map(str, words), **environment)
    assert result.returncode == 0, result.stderr[-2000:]
    return {line.split("|")[-1].strip().split(".")[0] for line in result.stderr.splitlines()}


def statuses(inputs, output="out", model=None, **options):
    outcomes = Batch(model or trained(), inputs, output, Options(**options)).run()
    return [outcome.status for outcome in outcomes]


def copy_plainly(source, target):
    """Copy a folder without its files' times, as ``cp -r`` does."""
    shutil.copytree(source, target, copy_function=shutil.copy, dirs_exist_ok=True)


def write_linked_planes(folder, planes, only=None):
    """An OME-TIFF with a file for each plane: 0.ome.tif, 1.ome.tif and so on."""
    folder.mkdir(exist_ok=True)
    depth, height, width = planes.shape
    links = "".join(
        f'<TiffData FirstZ="{z}" IFD="0" PlaneCount="1">'
        f'<UUID FileName="{z}.ome.tif">urn:uuid:{z}</UUID></TiffData>'
        for z in range(depth)
    )
    for z in only or range(depth):
        description = (
            f'<?xml version="1.0"?><OME UUID="urn:uuid:{z}"><Image ID="Image:0"><Pixels '
            f'DimensionOrder="XYZCT" Type="uint8" SizeX="{width}" SizeY="{height}" '
            f'SizeZ="{depth}" SizeC="1" SizeT="1">{links}</Pixels></Image></OME>'
        )
        tifffile.imwrite(folder / f"{z}.ome.tif", planes[z], description=description, metadata=None)
