import json
import pickle
import tracemalloc
from dataclasses import replace

import dask.array as da
import numpy as np
import PIL.Image
import pytest
import tifffile
import zarr
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from pixelsieve import Image, InputError, read_image, read_labels, write_image
from pixelsieve.colours import default_colours
from pixelsieve.io.reading import open_image
from pixelsieve.io.writers import ome_tiff, ome_zarr
from pixelsieve.storage.atomic import replacing

ENDINGS = [".ome.tif", ".png", ".ome.zarr"]
COLOURS = {1: "#ff0010", 2: "#0082c8"}


def noise(*shape, dtype="u1", top=3):
    return np.random.default_rng(0).integers(0, top, shape).astype(dtype)


@st.composite
def images(draw):
    axes = "".join(
        draw(st.permutations(["Y", "X", *sorted(draw(st.sets(st.sampled_from("TCZ"))))]))
    )
    shape = [draw(st.integers(2, 4)) for _ in axes]
    dtype = draw(st.sampled_from(["u1", ">u2", "i1", "i8", "f2", "f4", "f8"]))
    sizes = {
        "Z": draw(st.sampled_from([None, 1.0, 2.5])),
        "Y": 1.0,
        "X": draw(st.sampled_from([1.0, 0.3])),
    }
    units = draw(st.sampled_from([None, "µm", "Å", "mm"]))
    spacing = units and tuple(sizes[axis] for axis in axes if axis in sizes)
    return Image(noise(*shape, dtype=dtype, top=100), axes, spacing, units)


@given(image=images(), lazy=st.booleans())
@pytest.mark.parametrize("ending", [".ome.tif", ".ome.zarr"])
def test_values_axes_and_spacing_come_back(tmp_path_factory, ending, image, lazy):
    path = tmp_path_factory.mktemp("written") / f"a{ending}"
    write_image(path, replace(image, data=da.from_array(image.data, 3)) if lazy else image)
    back = read_image(path)
    assert_array_equal(back.data.transpose([back.axes.index(a) for a in image.axes]), image.data)
    assert [back.pixel_size(a) for a in "ZYX"] == [image.pixel_size(a) for a in "ZYX"]
    assert back.units == image.units


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("top", [2, 300])
@pytest.mark.parametrize("units", [None, "nm"])
def test_labels_come_back_as_ids(tmp_path, ending, top, units):
    labels = Image(np.array([[0, 1, top], [1, 1, 0]]), "YX", (0.5, 0.25), units)
    write_image(tmp_path / f"a{ending}", labels, {1: "#ff0010", top: "#0082c8"})
    for read in (read_labels, read_image):
        back = read(tmp_path / f"a{ending}")
        assert_array_equal(back.data, labels.data)
        assert (back.axes, back.spacing, back.units) == ("YX", (0.5, 0.25), units)


@pytest.mark.parametrize("lazy", [False, True])
def test_other_programs_show_the_colours_of_a_png(tmp_path, lazy):
    labels = noise(300, 280)
    write_image(tmp_path / "a.png", Image(da.from_array(labels) if lazy else labels, "YX"), COLOURS)
    with PIL.Image.open(tmp_path / "a.png") as picture:
        shown = np.array([[0, 0, 0], [255, 0, 16], [0, 130, 200]])[labels]
        assert_array_equal(picture.convert("RGB"), shown)


@pytest.mark.parametrize(
    ("name", "image", "colours", "message"),
    [
        ("a.png", Image(noise(2, 5, 5), "ZYX"), None, "Use TIFF or OME-Zarr"),
        ("a.png", Image(np.full((5, 5), 70000), "YX"), {}, "Use TIFF or OME-Zarr"),
        ("a.jpg", Image(noise(5, 5), "YX"), None, "names no format"),
        ("a.tif", Image(noise(5, 5), "YX"), {1: "red"}, "#rrggbb"),
        ("a.tif", Image(np.ones((5, 5)), "YX"), COLOURS, "whole class ids"),
    ],
)
def test_refusals_leave_nothing(tmp_path, name, image, colours, message):
    with pytest.raises(InputError, match=message):
        write_image(tmp_path / name, image, colours)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_full_disk_leaves_the_old_file_and_success_replaces_it(tmp_path, ending):
    def fill_up(fraction, step):
        if fraction == 1:
            raise OSError(28, "No space left on device")

    path, old = tmp_path / f"a{ending}", noise(9, 8)
    write_image(path, Image(old, "YX"))
    with pytest.raises(InputError, match="No space left"):
        write_image(path, Image(old + 1, "YX"), progress=fill_up)
    assert_array_equal(read_image(path).data, old)
    write_image(path, Image(old + 2, "YX"))
    assert_array_equal(read_image(path).data, old + 2)
    assert list(tmp_path.iterdir()) == [path]


def test_a_folder_of_other_files_is_not_replaced(tmp_path):
    with replacing(tmp_path / "mine.zarr/notes.txt") as temporary:
        temporary.write_text("keep")
    with pytest.raises(InputError, match="folder of other files"):
        write_image(tmp_path / "mine.zarr", Image(noise(5, 5), "YX"))
    assert (tmp_path / "mine.zarr/notes.txt").read_text() == "keep"


def test_a_lazy_volume_becomes_tiled_bigtiff_with_each_chunk_computed_once(tmp_path, monkeypatch):
    monkeypatch.setattr(ome_tiff, "BLOCK_PIXELS", 2**18)
    monkeypatch.setattr(ome_tiff, "_MOST_LAZY_BYTES", 2**18)
    volume, computed = noise(6, 300, 520), []
    lazy = da.from_array(volume, (4, 256, 256)).map_blocks(
        lambda block, block_id: computed.append(block_id) or block, meta=volume[:0, :0, :0]
    )
    write_image(tmp_path / "a.tif", Image(lazy, "ZYX"), COLOURS)
    assert len(computed) == len(set(computed)) == 12
    with tifffile.TiffFile(tmp_path / "a.tif") as file:
        assert (file.is_bigtiff, file.is_ome, file.pages[0].is_tiled) == (True, True, True)
        assert_array_equal(file.asarray(), volume)


@pytest.mark.parametrize(("ending", "writer"), [(".tif", ome_tiff), (".zarr", ome_zarr)])
def test_memory_stays_far_below_the_images_size(tmp_path, monkeypatch, ending, writer):
    monkeypatch.setattr(writer, "BLOCK_PIXELS", 2**20)
    lazy = da.ones((4096, 8192), dtype="u1", chunks=1024) + 1
    tracemalloc.start()
    write_image(tmp_path / f"a{ending}", Image(lazy, "YX"), COLOURS)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < lazy.nbytes / 2
    assert read_labels(tmp_path / f"a{ending}", lazy=True).data[-1, -1].compute() == 2


@pytest.mark.parametrize("ending", ENDINGS)
def test_zarr_arrays_and_opened_files_can_be_written(tmp_path, ending):
    write_image(tmp_path / f"a{ending}", Image(zarr.array(noise(9, 8, dtype="i8")), "YX"), COLOURS)
    write_image(tmp_path / f"b{ending}", open_image(tmp_path / f"a{ending}"))
    assert_array_equal(read_image(tmp_path / f"b{ending}").data, noise(9, 8), strict=True)


def test_pyramids_average_images_and_sample_labels(tmp_path):
    array = noise(4, 1101, 40, top=200)
    image = Image(array, "ZYX", (2, 1, 1), "µm")
    write_image(tmp_path / "image.zarr", image)
    write_image(tmp_path / "labels.zarr", image, COLOURS)
    means = array[:, :1100].reshape(4, 550, 2, 20, 2).mean(axis=(2, 4))
    assert_array_equal(zarr.open(tmp_path / "image.zarr/1")[:, :550], np.rint(means))
    assert_array_equal(zarr.open(tmp_path / "labels.zarr/2")[:], array[::2, ::4, ::4])
    attributes = json.loads((tmp_path / "labels.zarr/.zattrs").read_text())
    levels = attributes["multiscales"][0]["datasets"]
    scales = [level["coordinateTransformations"][0]["scale"] for level in levels]
    assert scales == [[2, 1, 1], [2, 2, 2], [4, 4, 4]]
    assert attributes["image-label"]["colors"][0] == {"label-value": 1, "rgba": [255, 0, 16, 255]}


def test_a_canvas_is_filled_by_others_resumed_and_only_then_an_image(tmp_path):
    path, image = tmp_path / "a.zarr", Image(noise(30, 20, 2), "XYT", (0.5, 2), "nm")
    canvas = ome_zarr.open_canvas(path, image, chunks=(16, 8, 1))
    assert (canvas.shape, canvas.chunks) == ((30, 20, 2), (16, 8, 1))
    pickle.loads(pickle.dumps(canvas))[:16, :, :] = image.data[:16]
    with pytest.raises(InputError, match="unfinished"):
        read_labels(path)
    canvas = ome_zarr.open_canvas(path, image, resume=True)
    canvas[16:, :, :] = image.data[16:]
    canvas.finish(COLOURS)
    back = read_labels(path)
    assert (back.axes, back.spacing) == ("TYX", (2, 0.5))
    assert_array_equal(back.data, image.data.T)


@given(st.sets(st.integers(0, 20) | st.integers(0, 70000), max_size=12))
def test_default_colours_differ(ids):
    assert len(set(default_colours(ids).values())) == len(ids)
