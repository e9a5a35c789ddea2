"""Files in napari have the values, the geometry and the names that a batch reads from them."""

import h5py
import imagecodecs
import numpy as np
import pytest
import tifffile
import zarr
from io_files import write_dicom
from npe2 import PluginManifest

from napari_pixelsieve import PLUGIN
from napari_pixelsieve.contributions.readers import image_reader
from napari_pixelsieve.layers.adapter import layer_image_of
from pixelsieve import Image, read_image, read_labels, write_image
from pixelsieve.image.no_data import NoData
from pixelsieve.io.paths import FORMATS

VALUES = np.random.default_rng(0).integers(4000, size=(40, 50, 3)).astype("u2")


def ome_zarr(group, shapes, dtype="u1", axes="yx", transforms=()):
    datasets = []
    for number, shape in enumerate(shapes):
        group.create_array(str(number), shape=shape, dtype=dtype)
        own = list(transforms) or [{"type": "scale", "scale": [2.0**number] * 2}]
        datasets.append({"path": str(number), "coordinateTransformations": own})
    kinds = {"t": {"type": "time", "unit": "second"}}
    named = [{"name": a} | kinds.get(a, {"type": "space", "unit": "micrometer"}) for a in axes]
    group.attrs["multiscales"] = [{"version": "0.4", "axes": named, "datasets": datasets}]
    return group


@pytest.mark.filterwarnings("ignore:The legacy `DICOM` plugin")
@pytest.mark.parametrize("name", ["monochrome1.dcm", "deep colour.png"])
def test_a_file_that_napari_reads_differently_trains_as_a_batch_reads_it(viewer, tmp_path, name):
    if name.endswith("dcm"):
        write_dicom(tmp_path / name, VALUES[..., 0].copy(), "MONOCHROME1", InstanceNumber=1)
    else:
        (tmp_path / name).write_bytes(imagecodecs.png_encode(VALUES))
    [layer] = viewer.open(tmp_path / name, plugin="napari")
    expected = read_image(tmp_path / name).data
    assert not np.array_equal(layer.data, expected)
    np.testing.assert_array_equal(layer_image_of(layer).image.data, expected)
    layer.data = layer.data // 2  # the user's own values count as they are
    np.testing.assert_array_equal(layer_image_of(layer).image.data, layer.data)


@pytest.mark.parametrize(
    ("placing", "expected"),
    [
        ({"affine": np.diag([2, 0.5, 0.5, 1]), "units": "um"}, ("ZYX", (2, 0.5, 0.5), "µm", None)),
        (
            {"scale": (2, 0.5, -0.5), "affine": np.diag([1, 2, 2, 1]), "rotate": 30},
            ("ZYX", (2, 1, 1), None, None),
        ),
        ({"scale": (2, 1, 1), "units": "inch"}, ("ZYX", (50.8, 25.4, 25.4), "mm", None)),
        ({"scale": (2, 1, 1), "units": ("min", "nm", "nm")}, ("TYX", (1, 1), "nm", 120)),
    ],
)
def test_the_pixel_size_includes_the_affine_and_any_unit(viewer, placing, expected):
    image = layer_image_of(viewer.add_image(np.zeros((4, 40, 50)), **placing)).image
    axes, spacing, *rest = expected
    assert (image.axes, image.spacing, image.units, image.time_step) == (
        axes,
        pytest.approx(spacing),
        *rest,
    )


def test_a_translation_and_a_time_step_reach_the_layers_and_the_saved_result(
    viewer, controller, picture, paint, segment, tmp_path
):
    transforms = [
        {"type": "scale", "scale": [30.0, 0.5, 0.5]},
        {"type": "translation", "translation": [0.0, 1200.0, 800.0]},
    ]
    group = zarr.open_group(tmp_path / "a.zarr", mode="w", zarr_format=2)
    ome_zarr(group, [(3, 64, 80)], "f4", "tyx", transforms)["0"][:] = np.stack([picture] * 3)
    viewer.open(tmp_path / "a.zarr", plugin=PLUGIN)
    paint(controller, [1])
    assert segment(controller).data_to_world((2, 0, 2)) == (60, 1200, 801)
    controller.saving.save_segmentation(tmp_path / "out.zarr")
    controller.wait()
    saved = read_labels(tmp_path / "out.zarr")
    assert (saved.origin, saved.time_step) == ((1200, 800), 30)


def test_labels_without_geometry_are_laid_on_a_calibrated_file(viewer, controller, tmp_path):
    image = Image(VALUES[..., 0], "YX", (2, 2), "nm", origin=(100, 50))
    write_image(tmp_path / "a.zarr", image)
    viewer.open(tmp_path / "a.zarr", plugin=PLUGIN)
    labels = viewer.add_labels(np.zeros((40, 50), int))
    controller.wait()
    assert labels.data_to_world((1, 1)) == (102, 52)


def test_a_files_no_data_is_not_segmented(viewer, controller, picture, paint, segment, tmp_path):
    values = (100 * picture + 1000).astype("i2")
    values[:4] = -2000
    write_dicom(tmp_path / "a.dcm", values, "MONOCHROME2", PixelPaddingValue=-2000)
    viewer.open(tmp_path / "a.dcm", plugin=PLUGIN)
    paint(controller)
    assert np.array_equal(segment(controller).data == 0, values == -2000)


def test_other_programs_pyramids_and_labels_show_whole(viewer, tmp_path):
    wide = [(40_000 >> n,) * 2 for n in range(6)]
    root = zarr.open_group(tmp_path / "slide.zarr", mode="w", zarr_format=2)
    root.attrs["bioformats2raw.layout"] = 3
    ome_zarr(root.create_group("0"), wide)
    for name, shapes in {"big": wide, "nuclei": [(20, 20)]}.items():
        group = ome_zarr(
            zarr.open_group(tmp_path / f"{name}.zarr", mode="w", zarr_format=2), shapes, "u2"
        )
        group.attrs["image-label"] = {"version": "0.4"}
    group["0"][:] = ids = np.arange(1, 401, dtype="u2").reshape(20, 20)
    for name in ("slide", "big"):
        path = str(tmp_path / f"{name}.zarr")
        [(levels, *_)] = image_reader(path)(path)
        assert [level.shape for level in levels] == wide
    [layer] = viewer.open(tmp_path / "nuclei.zarr", plugin=PLUGIN)
    assert layer.colormap.map(ids)[..., 3].all()


def test_a_dropped_result_states_its_no_data_id(viewer, tmp_path):
    labels = Image(np.array([[0, 255], [255, 7]], "u1"), "YX", no_data=NoData((7, 7)))
    write_image(tmp_path / "x_labels.ome.tif", labels, {0: "#ff0000", 255: "#00ff00"})
    [layer] = viewer.open(tmp_path / "x_labels.ome.tif", plugin=PLUGIN)
    assert (layer.get_color(255).tolist(), layer.get_color(7)[3]) == ([0, 1, 0, 1], 0)


def test_the_reader_is_offered_for_every_format_but_plain_pictures():
    [reader, _] = PluginManifest.from_distribution(PLUGIN).contributions.readers
    wanted = {f"*{ending}" for ending, kind in FORMATS.items() if kind != "picture"}
    assert wanted <= set(reader.filename_patterns)


def test_a_folder_without_images_and_a_stack_of_tiffs_are_left_to_other_readers(tmp_path):
    assert image_reader(str(tmp_path)) is None
    assert image_reader([str(tmp_path / f"{n}.tif") for n in (1, 2)]) is None


@pytest.mark.parametrize("name", ["positions.ome.tif", "datasets.h5"])
def test_each_scene_becomes_a_layer_and_the_first_is_shown(tmp_path, viewer, name):
    scenes = [np.full((8, 9), number, "u2") for number in range(3)]
    with tifffile.TiffWriter(tmp_path / "positions.ome.tif") as tiff:
        for scene in scenes:
            tiff.write(scene, metadata={"axes": "YX"})
    with h5py.File(tmp_path / "datasets.h5", "w") as file:
        file.update({str(number): scene for number, scene in enumerate(scenes)})
    viewer.open(tmp_path / name, plugin=PLUGIN)
    shown = [(layer.name, layer.data.max(), layer.visible) for layer in reversed(viewer.layers)]
    assert shown == [(f"{name}/{number}", number, number == 0) for number in range(3)]
