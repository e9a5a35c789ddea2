import pickle
from concurrent.futures import ThreadPoolExecutor

import dask.array as da
import numpy as np
import PIL.Image
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from pixelsieve import InputError, read_image, read_labels
from pixelsieve.io.reading import open_image


def noise(*shape, dtype="u1"):
    return np.random.default_rng(0).integers(0, 250, shape).astype(dtype)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "é scan.TIF"


GREY = {"photometric": "minisblack"}
LAYOUTS = {
    "raw": ((5, 70, 90), "ZYX", GREY),
    "big-endian": ((5, 70, 90), "ZYX", GREY | {"byteorder": ">"}),
    "raw tiles": ((2, 70, 90), "ZYX", {"tile": (32, 16)}),
    "strips": ((2, 70, 90), "ZYX", {"compression": "lzw", "rowsperstrip": 16, "predictor": True}),
    "deep tiles": ((20, 70, 90), "ZYX", {"tile": (16, 32, 32), "volumetric": True}),
    "rgb tiles": (
        (70, 90, 3),
        "YXC",
        {"photometric": "rgb", "tile": (32, 32), "compression": "zlib"},
    ),
    "planar": (
        (2, 3, 70, 90),
        "ZCYX",
        {"photometric": "rgb", "planarconfig": "separate", "compression": "zlib"},
    ),
    "hyperstack": ((2, 3, 2, 70, 90), "TZCYX", {"imagej": True, "metadata": {"axes": "TZCYX"}}),
    "one entry": (
        (4, 70, 90),
        "TYX",
        {"imagej": True, "truncate": True, "metadata": {"axes": "TYX"}},
    ),
    "ome": (
        (2, 5, 70, 90),
        "CTYX",
        {"ome": True, "compression": "zstd", "metadata": {"axes": "CTYX"}},
    ),
}


@pytest.fixture(scope="module", params=LAYOUTS)
def layout(request, tmp_path_factory):
    shape, axes, options = LAYOUTS[request.param]
    path, array = tmp_path_factory.mktemp("tiff") / "a.tif", noise(*shape, dtype="u2")
    tifffile.imwrite(path, array, **options)
    return path, array, axes


def test_every_layout_reads_the_same_eagerly_and_lazily(layout):
    path, array, axes = layout
    eager, lazy = read_image(str(path)), read_image(path, lazy=True)
    assert (eager.axes, lazy.axes, eager.name) == (axes, axes, "a.tif")
    assert isinstance(lazy.data, da.Array)
    assert_array_equal(eager.data, array, strict=True)
    assert_array_equal(pickle.loads(pickle.dumps(lazy.data)).compute(), array, strict=True)


@given(st.data())
def test_any_window_of_a_source(layout, data):
    path, array, _ = layout
    key = tuple(data.draw(st.slices(size) | st.integers(0, size - 1)) for size in array.shape)
    assert_array_equal(open_image(path).data[key], array[key])


def test_a_window_touches_only_its_tiles_from_any_thread(path):
    array = noise(1024, 1024)
    tifffile.imwrite(path, array, tile=(256, 256), compression="zlib")
    with tifffile.TiffFile(path) as file:
        offsets = file.pages[0].dataoffsets
    with path.open("r+b") as file:
        for number in set(range(16)) - {5, 6, 9, 10}:
            file.seek(offsets[number])
            file.write(b"\xff" * 50)
    lazy = read_image(path, lazy=True).data
    windows = [np.s_[256 + i : 756 + i, 260:760] for i in range(8)]
    with ThreadPoolExecutor(4) as pool:
        for window, read in zip(
            windows, pool.map(lambda w: lazy[w].compute(), windows), strict=True
        ):
            assert_array_equal(read, array[window])
    with pytest.raises(InputError, match=r"scan\.TIF.*damaged"):
        lazy[:10, :10].compute()


def test_sparse_tiles_are_empty(path):
    tiles = iter([np.ones((16, 16), "u1"), None])
    tifffile.imwrite(path, tiles, shape=(16, 32), dtype="u1", tile=(16, 16), compression="zlib")
    assert read_image(path, lazy=True).data[0].compute().tolist() == [1] * 16 + [0] * 16


@pytest.mark.parametrize("lazy", [False, True])
def test_plain_pages_are_a_stack(path, lazy):
    array = noise(3, 20, 30)
    first, *rest = map(PIL.Image.fromarray, array)
    first.save(path, save_all=True, append_images=rest)
    assert read_image(path, lazy).axes == "ZYX"
    assert read_image(path, lazy, axes="cyx").axes == "CYX"
    path.unlink()
    for plane in array:
        tifffile.imwrite(path, plane, append=True)
    assert_array_equal(read_image(path, lazy).data, array)


@pytest.mark.parametrize(("shape", "axes"), [((2, 5, 20, 30), "TZYX"), ((20, 30, 5), "YXC")])
def test_ambiguous_axes_are_refused_until_given(path, shape, axes):
    tifffile.imwrite(path, noise(*shape), **GREY)
    with pytest.raises(InputError, match=r"scan\.TIF has the shape.*Give its axes"):
        read_image(path)
    assert_array_equal(read_image(path, axes=axes).data, noise(*shape))
    with pytest.raises(InputError, match="do not fit"):
        read_image(path, axes="YX")


@pytest.mark.parametrize("axes", [None, "ZYX", "TZCYX"])
@pytest.mark.parametrize("lazy", [False, True])
def test_axes_of_length_one_go(path, axes, lazy):
    tifffile.imwrite(path, noise(1, 6, 1, 20, 30))
    image = read_image(path, lazy, axes)
    assert image.axes == "ZYX"
    assert_array_equal(image.data, noise(6, 20, 30))


@pytest.mark.parametrize("lazy", [False, True])
def test_alpha_goes_but_a_fourth_channel_stays(path, lazy):
    tifffile.imwrite(path, noise(20, 30, 4), photometric="rgb")
    assert_array_equal(read_image(path, lazy).data, noise(20, 30, 4)[..., :3])
    tifffile.imwrite(path, noise(4, 20, 30), photometric="rgb", planarconfig="separate")
    assert_array_equal(read_image(path, lazy).data, noise(4, 20, 30))


def test_grey_stored_as_rgb(path):
    grey = noise(20, 30)
    tifffile.imwrite(path, np.dstack([grey] * 3), photometric="rgb")
    assert_array_equal(read_image(path).data, grey)
    assert_array_equal(read_image(path, axes="YX").data, grey)
    assert_array_equal(read_labels(path, lazy=True).data, grey)


@pytest.mark.parametrize("lazy", [False, True])
def test_palettes_are_shown_but_imagej_lookup_tables_are_not(path, lazy):
    indices, colours = noise(20, 30), noise(256, 3)
    tifffile.imwrite(path, indices, colormap=colours.T.astype("u2") * 257)
    assert_array_equal(read_image(path, lazy).data, colours[indices])
    assert_array_equal(read_labels(path, lazy).data, indices)
    green = np.outer([0, 257, 0], np.arange(256))
    tifffile.imwrite(path, indices, imagej=True, colormap=green)
    assert_array_equal(read_image(path, lazy).data, indices)


def imagej(resolution, **metadata):
    return {"imagej": True, "resolution": resolution, "metadata": {"axes": "ZYX"} | metadata}


def ome(**sizes):
    return {
        "ome": True,
        "metadata": {"axes": "ZYX"} | {f"PhysicalSize{k}": v for k, v in sizes.items()},
    }


@pytest.mark.parametrize(
    ("options", "spacing", "units"),
    [
        ({}, None, None),
        ({"resolution": (72, 72), "resolutionunit": "inch"}, None, None),
        ({"resolution": (600, 600), "resolutionunit": "inch"}, None, None),
        ({"resolution": (118.11, 118.11), "resolutionunit": "centimeter"}, None, None),
        ({"resolution": (40000, 20000), "resolutionunit": "centimeter"}, (None, 0.5, 0.25), "µm"),
        (imagej((300, 300), unit="inch"), None, None),
        (imagej((4, 2), unit="micron", spacing=3), (3, 0.5, 0.25), "µm"),
        (imagej((4, 4), unit="\\u00B5m"), (1, 0.25, 0.25), "µm"),
        (imagej((4, 4), unit="nm", zunit="um", spacing=2), (2000, 0.25, 0.25), "nm"),
        (imagej((1, 1), unit="pixel", spacing=5), (5, 1, 1), None),
        (ome(X=1, Y=1, Z=1), None, None),
        (ome(X=0.2, Y=0.3, Z=500, ZUnit="nm"), (0.5, 0.3, 0.2), "µm"),
        (ome(X=0.2, Y=0.2, Z=0), (None, 0.2, 0.2), "µm"),
    ],
)
def test_spacing(path, options, spacing, units):
    tifffile.imwrite(path, noise(2, 20, 30), **options)
    image = read_image(path)
    assert (image.spacing, image.units) == (spacing and pytest.approx(spacing), units)


def test_spacing_follows_overridden_axes(path):
    tifffile.imwrite(path, noise(2, 20, 30), **imagej((4, 2), unit="um", spacing=3))
    assert read_image(path, axes="TYX").spacing == (0.5, 0.25)
    assert read_image(path, axes="YXZ").spacing == (3, 0.5, 0.25)


def test_one_of_several_images_must_be_chosen_but_a_thumbnail_is_no_rival(path):
    def write(second):
        with tifffile.TiffWriter(path, ome=True) as writer:
            writer.write(noise(40, 60))
            writer.write(second, metadata={"PhysicalSizeX": 2, "PhysicalSizeY": 2})

    write(noise(8, 12))
    assert read_image(path).data.shape == (40, 60)
    write(noise(40, 60) + 1)
    with pytest.raises(InputError, match=r"2 images.*scan\.TIF/1"):
        read_image(path)
    second = read_image(path / "1", lazy=True)
    assert second.spacing == (2, 2)
    assert_array_equal(second.data, noise(40, 60) + 1)


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"metadata": None, "compression": "zlib"},
        {"imagej": True},
        {"imagej": True, "truncate": True},
        {"ome": True},
    ],
)
def test_a_truncated_stack_is_not_read_as_a_shorter_one(path, options, lazy):
    tifffile.imwrite(path, noise(8, 200, 200), **options)
    path.write_bytes(path.read_bytes()[:200_000])
    with pytest.raises(InputError, match=r"scan\.TIF.*damaged"):
        np.asarray(read_image(path, lazy).data)
