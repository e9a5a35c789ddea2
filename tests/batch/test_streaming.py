"""Images that are segmented region by region, and runs that are interrupted."""

import errno
import pickle
import shutil
import tracemalloc
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import tifffile
import zarr
from batch_files import labels_in, save, speckle, stream_everything, table_in, trained, visible

from pixelsieve import Image, measure, read_image
from pixelsieve.batch import Batch, Options
from pixelsieve.batch.inputs import files as input_files
from pixelsieve.batch.running import executors, streaming, tasks, unpacking
from pixelsieve.exposure import planes
from pixelsieve.io import working_grid
from pixelsieve.io.formats import picture
from pixelsieve.io.formats.tiff import tiles as tiff_tiles
from pixelsieve.io.lazy import source as lazy_arrays
from pixelsieve.io.reading import open_image
from pixelsieve.model import predictor

PIXELS = speckle((150, 200))
REGIONS = 12


class Stop(Exception):
    pass


@pytest.fixture(autouse=True)
def filled(tmp_path, monkeypatch):
    """The numbers of the regions that were computed."""
    monkeypatch.chdir(tmp_path)
    stream_everything(monkeypatch.setattr)
    numbers, fill = [], streaming._fill
    monkeypatch.setattr(
        streaming, "_fill", lambda shared, task: numbers.append(task[0]) or fill(shared, task)
    )
    return numbers


def interrupt(filled, options=None, beyond=0.42):
    """Stop a run on x.tif. By default, 7 of its 12 regions are then on record."""

    def progress(fraction, step):
        if fraction > beyond:
            raise Stop

    with pytest.raises(Stop):
        Batch(trained(), "x.tif", "out", options).run(progress=progress)
    filled.clear()


@pytest.mark.parametrize(("ending", "file_format"), [("tif", "ome-zarr"), ("zarr", "tiff")])
@pytest.mark.parametrize(
    ("axes", "shape", "model_shape"),
    [
        ("YX", (150, 200), (64, 80)),
        ("ZTYX", (3, 2, 70, 40), (64, 80)),
        ("ZYX", (20, 40, 30), (12, 40, 48)),
    ],
)
def test_streamed_results_equal_whole_ones(
    tmp_path, filled, monkeypatch, ending, file_format, axes, shape, model_shape
):
    monkeypatch.setattr(streaming, "REGION_BYTES", 14 * 9000)
    model, spacing = trained(model_shape), (1.0, 0.5, 0.5)[-len(axes.replace("T", "")) :]
    image = read_image(save(f"x.{ending}", speckle(shape), axes, spacing, "mm"))
    options = Options(format=file_format, probabilities=True, uncertainty=True)
    (outcome,) = Batch(model, f"x.{ending}", "out", options).run()
    assert len(filled) > 1
    wholes = model.predict(image), model.predict_proba(image), model.predict_uncertainty(image)
    for path, whole in zip(outcome.files, wholes, strict=True):
        result, order = read_image(path), ("C" + image.axes)[-whole.ndim :]
        np.testing.assert_array_equal(
            result.data, whole.transpose([*map(order.index, result.axes)])
        )
        assert (result.spacing, result.units) == (spacing, "mm")
    expected = measure(image.like(wholes[0]), model.class_names_)
    counted = [(int(row["pixels"]), int(row["objects"])) for row in table_in(tmp_path / "out")]
    assert counted == [(row.pixels, row.objects) for row in expected]
    assert not list((tmp_path / "out/.pixelsieve/partial").iterdir())


def test_the_files_are_a_pyramid_and_a_tiled_bigtiff(monkeypatch):
    monkeypatch.setattr("pixelsieve.io.writers.ome_tiff._MOST_LAZY_BYTES", 0)
    monkeypatch.setattr(streaming, "REGION_BYTES", 1 << 16)
    save("x.tif", speckle((40, 1100)))
    for file_format in ("tiff", "ome-zarr", "png"):
        Batch(trained(), "x.tif", "out", Options(format=file_format)).run()
    with tifffile.TiffFile("out/x_labels.ome.tif") as tiff:
        assert tiff.is_bigtiff
        assert tiff.pages.first.is_tiled
        labels = tiff.asarray()
    np.testing.assert_array_equal(
        zarr.open("out/x_labels.ome.zarr", mode="r")["2"], labels[::4, ::4]
    )
    np.testing.assert_array_equal(labels_in("out/x_labels.png"), labels)


@pytest.mark.parametrize("file_format", ["tiff", "ome-zarr"])
@pytest.mark.parametrize(("beyond", "left"), [(0.42, 5), (0.84, 0)])
def test_an_interrupted_run_resumes(tmp_path, filled, file_format, beyond, left):
    save("x.tif", PIXELS)
    interrupt(filled, options := Options(format=file_format), beyond)
    assert visible(tmp_path / "out") == []
    (outcome,) = Batch(trained(), "x.tif", "out", options).run()
    assert len(filled) == left
    np.testing.assert_array_equal(labels_in(outcome.files[0]), trained().predict(PIXELS))


@pytest.mark.parametrize("change", ["model", "options", "input", "mask"])
def test_nothing_is_resumed_after_a_change(filled, change):
    save("x.tif", PIXELS)
    save("mask.png", np.ones_like(PIXELS))
    interrupt(filled, Options(mask="mask.png"))
    model = trained(seed=int(change == "model"))
    if change in {"input", "mask"}:
        save({"input": "x.tif", "mask": "mask.png"}[change], PIXELS[::-1] * (PIXELS > 50))
    options = Options(mask="mask.png", spacing=(2.0,) if change == "options" else None)
    (outcome,) = Batch(model, "x.tif", "out", options).run()
    assert len(filled) == REGIONS
    expected = model.predict(read_image("x.tif"), mask=read_image("mask.png"))
    np.testing.assert_array_equal(labels_in(outcome.files[0]), expected)


def test_regions_that_were_lost_on_disk_are_done_again(tmp_path, filled):
    save("x.tif", PIXELS)
    interrupt(filled)
    (row,) = tmp_path.glob("out/.pixelsieve/partial/*/*/labels/0/0")
    (row / "0").unlink()
    (row / "1").write_bytes((row / "1").read_bytes()[:20])
    (row / "2").write_bytes(b"")
    (outcome,) = Batch(trained(), "x.tif", "out").run()
    assert sorted(filled) == [0, 1, 2, *range(7, REGIONS)]
    np.testing.assert_array_equal(labels_in(outcome.files[0]), trained().predict(PIXELS))


def test_an_input_that_changes_during_the_run_gives_no_result(tmp_path):
    def progress(fraction, step):
        if "Measuring" in step:
            save("x.tif", PIXELS[::-1])

    (outcome,) = Batch(trained(), save("x.tif", PIXELS), "out").run(progress=progress)
    assert "changed while" in outcome.message
    assert visible(tmp_path / "out") == []


def test_a_full_disk_keeps_the_old_result_and_the_work(tmp_path, filled, monkeypatch):
    def full(shared, task, fill=streaming._fill):
        if task[0] >= 8:
            raise OSError(errno.ENOSPC, "No space left on device")
        return fill(shared, task)

    old = save(tmp_path / "out/x_labels.ome.tif", np.ones((9, 9), np.uint8)).read_bytes()
    batch = Batch(trained(), save("x.tif", PIXELS), "out", Options(overwrite=True))
    with monkeypatch.context() as patch:
        patch.setattr(streaming, "_fill", full)
        assert "No space left on device" in batch.run()[0].message
    assert (tmp_path / "out/x_labels.ome.tif").read_bytes() == old
    (outcome,) = batch.run()
    assert sorted(filled) == list(range(REGIONS))
    np.testing.assert_array_equal(labels_in(outcome.files[0]), trained().predict(PIXELS))


def test_checking_a_large_images_intensities_reads_it_in_pieces(monkeypatch):
    monkeypatch.setattr(lazy_arrays, "LARGEST_COVER", 1 << 16)
    pixels = np.tile(PIXELS, (20, 10)).astype(np.uint16)
    tifffile.imwrite("x.tif", pixels, tile=(128, 128))
    data, model = open_image("x.tif").data, trained()
    tracemalloc.start()
    model.predictor(Image(data, "YX"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < pixels.nbytes / 4
    np.testing.assert_array_equal(data[1900:3:-7, 5::11], pixels[1900:3:-7, 5::11])


@pytest.fixture
def decoded(monkeypatch):
    """The name of each PNG that is decoded, each time."""
    names, pixels = [], picture._pixels
    monkeypatch.setattr(
        picture, "_pixels", lambda one, path: names.append(path.name) or pixels(one, path)
    )
    return names


@pytest.mark.parametrize(("free", "is_copied"), [(10**9, True), (10**4, False)])
def test_slices_are_not_decoded_for_each_region(
    tmp_path, filled, decoded, monkeypatch, free, is_copied
):
    monkeypatch.setattr(working_grid, "_READ_AT_ONCE", 0)
    monkeypatch.setattr(streaming, "REGION_BYTES", 1 << 15)
    monkeypatch.setattr(unpacking, "BLOCK_PIXELS", 50_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=free))
    volume, model = speckle((7, 30, 700)), trained((12, 40, 48))
    for z, plane in enumerate(volume):
        save(f"x/{z}.png", plane)
    (outcome,) = Batch(model, "x", "out", Options(stack=True)).run()
    assert len(filled) > 10
    assert (decoded.count("1.png") < 9) == is_copied
    np.testing.assert_array_equal(labels_in(outcome.files[0]), model.predict(volume))
    assert not list(tmp_path.rglob("*.npy"))


@pytest.mark.parametrize("ending", ["png", "tif"])
def test_predict_and_side_views_decode_each_slice_once(decoded, monkeypatch, ending):
    monkeypatch.setattr(predictor, "_DEEP_REGIONS", ((4, 32, 256),))
    monkeypatch.setattr(planes, "_HUGE_IMAGE", 0)
    read = tiff_tiles._TiffSource.read
    monkeypatch.setattr(
        tiff_tiles._TiffSource, "read", lambda *a: decoded.append(a[0].path.name) or read(*a)
    )
    volume, model = speckle((7, 30, 700)), trained((12, 40, 48))
    Path("x").mkdir()
    for z, plane in enumerate(volume):
        if ending == "tif":
            tifffile.imwrite(f"x/{z}.tif", plane, compression="zlib")
        else:
            save(f"x/{z}.png", plane)
    image = read_image("x", lazy=True)
    np.testing.assert_array_equal(model.predict(image), model.predict(volume))
    np.testing.assert_array_equal(image.data[:, 5], volume[:, 5])
    assert decoded.count(f"1.{ending}") == 1
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(image.data))[:, 9], volume[:, 9])


def test_whole_slices_are_kept_only_once_they_are_read_again(decoded):
    volume = speckle((3, 300, 300))
    for z, plane in enumerate(volume):
        save(f"x/{z}.png", plane)
    data = read_image("x", lazy=True).data
    for _ in range(4):
        np.testing.assert_array_equal(data[1], volume[1])
    assert decoded.count("1.png") == 2


@pytest.mark.parametrize("name", ["x.png", "x.tif"])
def test_an_image_for_all_cores_is_decoded_once(decoded, monkeypatch, name):
    monkeypatch.setattr(tasks, "IN_MEMORY_BYTES", 1 << 27)
    monkeypatch.setattr(executors.Threads, "most_pixels", 1000)
    monkeypatch.setattr(input_files, "_TINY_FILE", 0)
    read = tiff_tiles._TiffSource.read
    monkeypatch.setattr(
        tiff_tiles._TiffSource, "read", lambda *a: decoded.append(a[0].path.name) or read(*a)
    )
    (outcome,) = Batch(trained(), save(name, PIXELS), "out", Options(objects=1)).run()
    assert (outcome.status, decoded.count(name)) == ("segmented", 1)
