"""Pictures, folders of slices, OME-Zarr, HDF5 and vendor formats."""

import json
import pickle
import subprocess
import sys
from types import SimpleNamespace

import h5py
import imagecodecs
import numpy as np
import PIL.Image
import pytest
import tifffile
import zarr
from numpy.testing import assert_array_equal

from pixelsieve import InputError, find_images, read_image, read_labels
from pixelsieve.io.discovery import unread_files

either_way = pytest.mark.parametrize("lazy", [False, True])


def noise(*shape, dtype="u1"):
    return np.random.default_rng(0).integers(0, 250, shape).astype(dtype)


def pixels(image):
    return np.asarray(pickle.loads(pickle.dumps(image.data)))


@either_way
@pytest.mark.parametrize(
    ("stored", "expected"),
    [
        (noise(9, 8, 4), noise(9, 8, 4)[..., :3]),
        (noise(9, 8, 2), noise(9, 8, 2)[..., 0]),
        (noise(9, 8, 2)[..., [0, 0, 0, 1]], noise(9, 8, 2)[..., 0]),
        (noise(9, 8, 3, dtype="u2") * 251, noise(9, 8, 3, dtype="u2") * 251),
        (noise(9, 8, 2, dtype="u2") * 251, noise(9, 8, 2, dtype="u2")[..., 0] * 251),
        (noise(9, 8, dtype="u2") * 251, noise(9, 8, dtype="u2") * 251),
    ],
)
def test_png(tmp_path, stored, expected, lazy):
    (tmp_path / "a.PNG").write_bytes(imagecodecs.png_encode(np.ascontiguousarray(stored)))
    image = read_image(tmp_path / "a.PNG", lazy)
    assert image.axes == "YXC"[: expected.ndim]
    assert_array_equal(pixels(image), expected, strict=True)


def test_one_coloured_pixel_keeps_an_image_in_colour(tmp_path):
    array = np.zeros((40, 40, 3), "u1")
    array[5, 7, 2] = 9
    PIL.Image.fromarray(array).save(tmp_path / "a.png")
    assert read_image(tmp_path / "a.png").axes == "YXC"


def test_palette_png_is_colour_as_an_image_and_indices_as_labels(tmp_path):
    indices, colours = noise(9, 8) % 3, np.array([[0, 0, 0], [255, 0, 0], [0, 9, 200]], "u1")
    picture = PIL.Image.fromarray(indices)
    picture.putpalette(colours.tobytes())
    picture.save(tmp_path / "a.png", dpi=(300, 300))
    assert_array_equal(read_image(tmp_path / "a.png").data, colours[indices])
    assert_array_equal(read_labels(tmp_path / "a.png").data, indices)
    assert read_image(tmp_path / "a.png").spacing is None


def test_jpeg_is_an_image_but_no_labels(tmp_path):
    PIL.Image.new("CMYK", (16, 8), (0, 255, 255, 0)).save(tmp_path / "a.jpg")
    np.testing.assert_allclose(read_image(tmp_path / "a.jpg").data[3, 3], (255, 0, 0), atol=2)
    with pytest.raises(InputError, match="PNG or TIFF"):
        read_labels(tmp_path / "a.jpg")


@either_way
def test_label_values(tmp_path, lazy):
    def read(array, **options):
        tifffile.imwrite(tmp_path / "a.tif", array, **options)
        return np.asarray(read_labels(tmp_path / "a.tif", lazy).data)

    ids = np.array([[0, 5], [300, 70000]], "u4")
    assert_array_equal(read(ids.astype("f4")), ids, strict=True)
    assert_array_equal(read(ids > 5), (ids > 5).astype("u1"), strict=True)
    for bad in (ids / 2, -ids.astype("i4"), ids * np.nan, ids + np.inf):
        with pytest.raises(InputError, match="whole class ids"):
            read(bad)
    with pytest.raises(InputError, match="3 different channels"):
        read(noise(9, 8, 3), photometric="rgb")


@either_way
@pytest.mark.parametrize(("ending", "shape"), [("tif", (20, 30)), ("PNG", (20, 30, 3))])
def test_folder_of_slices(tmp_path, lazy, ending, shape):
    volume = noise(3, *shape)
    for name, plane in zip(["s8", "S9", "s10"], volume, strict=True):
        PIL.Image.fromarray(plane).save(tmp_path / f"{name}.{ending}")
    for clutter in (".DS_Store", "._s1.tif", "notes.txt"):
        (tmp_path / clutter).write_text("x")
    image = read_image(tmp_path, lazy)
    assert (image.axes, image.name) == ("ZYXC"[: volume.ndim], tmp_path.name)
    assert_array_equal(pixels(image), volume)
    PIL.Image.fromarray(noise(5, 5)).save(tmp_path / "s11.png")
    with pytest.raises(InputError, match=r"not slices of one volume: s11\.png"):
        pixels(read_image(tmp_path, lazy))


def ome_zarr(path, array, zarr_format, axes, scale):
    group = zarr.open_group(path, mode="w", zarr_format=zarr_format)
    group.create_array("full", data=array, chunks=(1,) * (array.ndim - 2) + (256, 256))
    transforms = [{"type": "scale", "scale": scale}]
    levels = [{"path": "full", "coordinateTransformations": transforms}]
    attributes = {"multiscales": [{"axes": axes, "datasets": levels}]}
    group.attrs.update({"ome": attributes} if zarr_format == 3 else attributes)


@either_way
@pytest.mark.parametrize("zarr_format", [2, 3])
def test_ome_zarr(tmp_path, zarr_format, lazy):
    space = [{"name": name, "type": "space", "unit": "nanometer"} for name in "zyx"]
    axes = [{"name": "t", "type": "time"}, {"name": "stain", "type": "channel"}, *space]
    ome_zarr(tmp_path / "a", noise(1, 2, 3, 20, 30), zarr_format, axes, [1, 1, 40, 4, 5])
    image = read_image(tmp_path / "a", lazy)
    assert (image.axes, image.spacing, image.units) == ("CZYX", (40, 4, 5), "nm")
    assert_array_equal(pixels(image), noise(2, 3, 20, 30))


def test_a_zarr_window_touches_only_its_chunks(tmp_path):
    ome_zarr(tmp_path / "a.zarr", noise(512, 512), 2, ["y", "x"], [1, 1])
    (tmp_path / "a.zarr/full/1.1").write_bytes(b"damage")
    lazy = read_image(tmp_path / "a.zarr", lazy=True).data
    assert_array_equal(lazy[:256], noise(512, 512)[:256])
    with pytest.raises(InputError, match=r"a\.zarr.*damaged"):
        lazy.compute()


@either_way
@pytest.mark.usefixtures("_either_process")
def test_hdf5(tmp_path, lazy):
    path = tmp_path / "a.h5"
    with h5py.File(path, "w") as file:
        tagged = file.create_dataset("run/raw", data=noise(3, 20, 30, 1, dtype=">u2"))
        tagged.attrs["axistags"] = json.dumps({"axes": [{"key": key} for key in "txyc"]})
    image = read_image(f"{path}/run/raw", lazy)
    assert (image.axes, image.name, read_image(path).axes) == ("TXY", "a.h5/run/raw", "TXY")
    assert_array_equal(pixels(image), noise(3, 20, 30, dtype="u2"), strict=True)
    with h5py.File(path, "a") as file:
        file["volume"], file["rgb"], file["few"] = (
            noise(9, 20, 30),
            noise(20, 30, 3),
            noise(3, 20, 30),
        )
        file["volume"].attrs["element_size_um"] = [2, 0.5, 0.25]
    assert read_image(path / "volume", lazy).spacing == (2, 0.5, 0.25)
    assert read_image(path / "rgb", lazy).axes == "YXC"
    assert read_image(path / "few", lazy, axes="CYX").axes == "CYX"
    for inner, message in [("few", "Give its axes"), ("", "4 images"), ("no", r"a\.h5/few")]:
        with pytest.raises(InputError, match=message):
            read_image(path / inner, lazy)


@pytest.mark.parametrize("ending", ["czi", "nd2", "lif"])
def test_a_missing_vendor_plugin_is_named(tmp_path, monkeypatch, ending):
    monkeypatch.setitem(sys.modules, f"bioio_{ending}", None)
    (tmp_path / f"a.{ending}").write_bytes(b"x")
    with pytest.raises(InputError, match=rf"bioio-{ending}.*pixelsieve\[vendor\]"):
        read_image(tmp_path / f"a.{ending}")


def test_a_vendor_plugins_scenes_axes_and_sizes_are_passed_on(tmp_path, monkeypatch):
    ArrayLikeReader = pytest.importorskip("bioio.array_like_reader").ArrayLikeReader

    scenes = [noise(2, 3, 20, 30), noise(2, 3, 20, 30) + 1]

    class Reader(ArrayLikeReader):
        physical_pixel_sizes = (2.0, 0.5, 0.25)

        def __init__(self, path, **options):
            super().__init__(scenes, dim_order="CZYX")

    monkeypatch.setitem(sys.modules, "bioio_lif", SimpleNamespace(Reader=Reader))
    (tmp_path / "a.lif").write_bytes(b"x")
    with pytest.raises(InputError, match=r"2 images in a\.lif"):
        read_image(tmp_path / "a.lif")
    monkeypatch.setattr("pixelsieve.io.formats.lif.other_scan", lambda *_: None)
    image = read_image(tmp_path / "a.lif/1", lazy=True)
    assert (image.axes, image.spacing, image.units) == ("CZYX", (2, 0.5, 0.25), "µm")
    assert_array_equal(image.data, scenes[1])


@either_way
def test_czi_through_its_plugin(tmp_path, lazy):
    pytest.importorskip("bioio_czi")
    from pylibCZIrw import czi

    with czi.create_czi(str(tmp_path / "a.czi")) as file:
        for z, plane in enumerate(noise(3, 20, 30, 1)):
            file.write(plane, plane={"Z": z})
        file.write_metadata(scale_x=2e-7, scale_y=2e-7, scale_z=1e-6)
    image = read_image(tmp_path / "a.czi", lazy)
    assert (image.axes, image.spacing, image.units) == ("ZYX", pytest.approx((1, 0.2, 0.2)), "µm")
    assert_array_equal(pixels(image), noise(3, 20, 30))


@pytest.mark.parametrize(
    ("name", "message"),
    [("missing.tif", "no such file"), ("a.txt", "ending"), ("", "no slices"), ("a.png", "damaged")],
)
def test_what_is_no_image_is_refused(tmp_path, name, message):
    if name.startswith("a."):
        (tmp_path / name).write_text("words")
    with pytest.raises(InputError, match=message):
        read_image(tmp_path / name)


def test_finding_images(tmp_path):
    (tmp_path / "deep").mkdir()
    for name in ["s10.tif", "S2.TIF", "é 1.png", ".DS_Store", "._s2.tif", "a.csv", "deep/x.jpg"]:
        (tmp_path / name).write_text("x")
    zarr.open_group(tmp_path / "s3.zarr", mode="w")

    def found(*args, **options):
        return [path.name for path in find_images(*args, **options)]

    images = ["S2.TIF", "s3.zarr", "s10.tif", "é 1.png"]
    assert found(str(tmp_path)) == found([tmp_path / "s10.tif", tmp_path]) == images
    assert found(tmp_path, recursive=True) == ["x.jpg", *images]
    assert found([tmp_path / "s3.zarr", tmp_path / "gone.tif"]) == ["gone.tif", "s3.zarr"]
    assert unread_files(tmp_path, recursive=True) == [tmp_path / "a.csv"]
    (tmp_path / "empty").mkdir()
    with pytest.raises(InputError, match="no images in the folder"):
        find_images(tmp_path / "empty")


def test_tiff_and_png_load_no_heavy_library(tmp_path):
    script = """
import sys, numpy, pixelsieve as ps
for name in ("a.tif", "a.png"):
    ps.write_image(name, ps.Image(numpy.eye(4, dtype="u1"), "YX"))
    ps.read_image(name)
print(*{"bioio", "dask", "zarr", "pydicom", "h5py", "numba", "scipy"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path).strip() == b""
