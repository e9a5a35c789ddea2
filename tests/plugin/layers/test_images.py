"""Axes, channels, geometry and lazy layers."""

import gc

import dask.array as da
import numpy as np
import pytest
import tifffile

from napari_pixelsieve.actions import explaining
from napari_pixelsieve.actions.gabor import GaborTool
from napari_pixelsieve.layers import strokes as stroke_layers
from napari_pixelsieve.layers.adapter import layer_image_of
from napari_pixelsieve.layers.gabor import bank
from napari_pixelsieve.state import display, image_entry
from napari_pixelsieve.workers import prediction
from pixelsieve.features.gabor_banks import gabor_filters
from pixelsieve.project.file import load_project

GEOMETRY = {
    "scale": (2, 0.5, 0.25),
    "translate": (10, -7, 3),
    "rotate": 30,
    "shear": (0, 0, 0.2),
    "affine": np.array([[1, 0, 0, 4], [0, 2, 0, 1], [0, 0, 2, 5], [0, 0, 0, 1]]),
    "units": ("um",) * 3,
}


def add_gabor(viewer, image, separate, channel=None):
    tool = GaborTool(viewer)
    tool.start(image, gabor_filters([0.25], 2, channel=channel), separate)
    while tool.is_busy:
        tool.tick()
    assert tool.problem == ""


def test_every_derived_layer_lies_on_its_image_and_follows_it(
    viewer, controller, picture, paint, segment
):
    image = viewer.add_image(np.stack([picture] * 3), **GEOMETRY)
    paint(controller, [1])
    segment(controller)
    controller.explaining.show_map("probabilities")
    controller.explaining.show_map("uncertainty")
    controller.explaining.show_feature(0)
    controller.wait()
    add_gabor(viewer, image, separate=False)
    assert len(viewer.layers) == 9
    for change in ({}, {"translate": (1, 2, 3)}, {"rotate": 70}, {"scale": (3, 1, 1)}):
        for name, value in change.items():
            setattr(image, name, value)
        for layer in viewer.layers:
            index = np.subtract((1, 20, 30), (layer.name == "preview", 0, 0))
            assert layer.data_to_world(index)[-3:] == pytest.approx(
                image.data_to_world((1, 20, 30))
            )
            assert layer.units[-3:] == image.units


@pytest.mark.parametrize(
    ("axes", "shape", "plane", "expected"),
    [
        ("CYX", (2,), [], (64, 80)),
        ("ZCYX", (3, 2), [1, 0], (3, 1, 64, 80)),
        ("TCZYX", (2, 1, 3), [0, 0, 1], (2, 1, 3, 64, 80)),
    ],
)
def test_strokes_and_results_show_on_every_channel(
    viewer, controller, picture, paint, segment, axes, shape, plane, expected
):
    data = picture * np.arange(1, 1 + np.prod(shape)).reshape(*shape, 1, 1) ** 0.1
    viewer.add_image(data, axis_labels=tuple(axes))
    paint(controller, plane)
    result = segment(controller)
    assert result.data.shape == expected
    for channel in range(shape[axes.index("C")]):
        viewer.dims.set_point(axes.index("C"), channel)
        assert result.get_value((*viewer.dims.point[:-2], 30, 70), world=True) == 2


def test_axes_that_are_assumed_are_said_to_be_and_can_be_overridden(
    viewer, controller, picture, strokes, segment
):
    viewer.add_image(np.stack([picture, -picture, picture * 0]))
    labels = np.zeros((3, *strokes.shape), np.uint8)  # as napari's own button makes it
    labels[1] = strokes
    viewer.add_labels(labels)
    assert controller.session.entry.summary.startswith("ZYX (assumed")
    controller.attempt(controller.session.set_up, axes="YX")
    assert "one letter for each axis" in controller.session.problem
    controller.session.set_up(axes="CYX")
    assert segment(controller).data[30, [10, 70]].tolist() == [1, 2]


def test_a_file_that_napari_opened_keeps_its_axes_and_spacing(viewer, tmp_path):
    metadata = {"axes": "ZCYX", "spacing": 2.0, "unit": "um"}
    data = np.zeros((5, 2, 40, 50), np.uint8)
    tifffile.imwrite(tmp_path / "a.tif", data, imagej=True, resolution=(4, 4), metadata=metadata)
    [layer] = viewer.open(tmp_path / "a.tif", plugin="napari")
    image = layer_image_of(layer).image
    assert (image.axes, image.spacing, image.units) == ("ZCYX", (2, 0.25, 0.25), "µm")
    layer.scale, layer.units = (3, 1, 500, 500), ("um", "pixel", "nm", "nm")
    assert layer_image_of(layer).image.spacing == pytest.approx((3000, 500, 500))


@pytest.mark.parametrize("lazy", [np.asarray, da.from_array])
def test_alpha_is_no_channel(viewer, lazy):
    rgba = np.random.default_rng(0).integers(255, size=(40, 50, 4), dtype=np.uint8)
    image = layer_image_of(viewer.add_image(lazy(rgba), rgb=True)).image
    assert (image.axes, image.data.shape) == ("YXC", (40, 50, 3))


def test_several_layers_are_the_channels_of_one_image(viewer, controller, picture, paint, segment):
    signal = viewer.add_image(picture)
    viewer.add_image(np.zeros_like(picture))
    controller.session.set_up(channels=[signal])
    paint(controller)
    assert (segment(controller).data[:, 44:] == 2).all()
    assert controller.trainer.trained.model.model_.calibration.channels == 2


def test_an_offered_layer_that_alone_separates_the_classes_is_selected(
    viewer, controller, picture, paint, segment
):
    viewer.add_image(np.ones_like(picture))
    paint(controller)
    viewer.add_image(picture, name="my filter")
    controller.session.configure(method="wrapper")
    controller.options.offer(["my filter"])
    assert segment(controller).data[30, [10, 70]].tolist() == [1, 2]
    assert "my filter" in controller.trainer.trained.model.selected_features_[0]


def test_gabor_layers_count_by_their_recipe(viewer, painted):
    before = painted.trainer.trained.model.explanation_.n_candidates
    add_gabor(viewer, viewer.layers["cells"], separate=True)
    painted.options.offer([layer.name for layer in painted.session.offers])
    painted.wait()
    assert painted.trainer.trained.model.explanation_.n_candidates == before + 2
    assert painted.session.entry.layers.extras == ()


def test_another_images_gabor_layer_counts_by_its_pixels(viewer, painted, picture):
    add_gabor(viewer, viewer.add_image(-picture), separate=True)
    painted.options.offer(["Gabor f=0.25 θ=0°"])
    assert (len(painted.session.entry.layers.extras), painted.session.settings.recipes) == (1, {})


def test_a_mask_and_a_dense_labelling(viewer, controller, picture, segment):
    rows, columns = np.indices(picture.shape)
    viewer.add_image(picture)
    controller.session.choose_strokes(viewer.add_labels(columns >= 40))
    controller.session.set_up(mask=viewer.add_labels(rows < 50))
    controller.session.configure(zero_is_class=True)
    assert segment(controller).data[[30, 30, 60], [10, 70, 70]].tolist() == [0, 1, 255]


class Endless:
    """A huge image that repeats a picture, and counts what is read."""

    def __init__(self, picture):
        self.picture, self.read = picture, 0
        self.shape, self.dtype, self.ndim = (40_000, 40_000), picture.dtype, 2
        self.size = self.shape[0] ** 2

    def __getitem__(self, index):
        y, x = (np.arange(self.shape[0])[cut] for cut in index)
        self.read += y.size * x.size
        return self.picture[np.ix_(y % 64, x % 80)]


def test_a_huge_multiscale_image_is_read_at_full_resolution_around_the_view(
    viewer, controller, picture, paint
):
    levels = [Endless(picture), np.zeros((400, 400), np.float32)]
    viewer.add_image(levels, multiscale=True, contrast_limits=(0, 6))
    camera = viewer.scene.camera
    camera.center, camera.zoom = (32_000, 32_000), 4
    controller.painting.start()
    controller.wait()
    layer = paint(controller, corner=(32_000 - viewer.layers[-1].translate).astype(int))
    camera.center = (6400, 8000)
    controller.wait()
    preview = viewer.layers["preview"]
    assert [preview.get_value((6430, x), world=True) for x in (8020, 8060)] == [1, 2]
    assert 0 < levels[0].read < 0.01 * levels[0].size
    layer.undo()  # must not be replayed at the window's new place
    camera.center = (32_000, 32_000)
    controller.wait()
    assert layer.get_value((32_010, 32_060), world=True) == 2
    controller.painting.remove_class(2)
    controller.wait()
    assert controller.trainer.request.counts == {1: 2}


def test_a_large_result_lies_on_disk_and_its_corrections_are_autosaved(
    viewer, controller, picture, paint, segment, monkeypatch, tmp_path
):
    viewer.add_image(da.from_array(np.tile(picture, (1, 14)), chunks=256))
    paint(controller)
    expected = segment(controller).data
    monkeypatch.setattr(prediction, "IN_MEMORY_PIXELS", 0)
    monkeypatch.setattr(image_entry, "STORED_PIXELS", 0)
    monkeypatch.setattr(display, "DENSE_PIXELS", 0)
    editable = segment(controller)
    np.testing.assert_array_equal(editable.data[:], expected)
    editable.paint((30, 10), 2)
    controller.pause()
    saved = load_project(controller.projects.autosave.path).images[0].corrections
    assert (saved[30, 10], len(saved.blocks), segment(controller).data[30, 10]) == (2 + 1, 1, 2)
    del editable
    controller.results.clear_corrections()
    monkeypatch.setattr(prediction, "WIDEST_PLANE", 1000)
    np.testing.assert_array_equal(segment(controller).data[1][:], expected[::2, ::2])
    gc.collect()
    assert len(list(tmp_path.glob("*.zarr"))) == 1


def test_on_a_large_image_strokes_are_sparse_and_maps_cover_the_view(
    viewer, controller, picture, paint, monkeypatch
):
    monkeypatch.setattr(stroke_layers, "DENSE_PIXELS", 0)
    monkeypatch.setattr(prediction, "WHOLE_PIXELS", 0)
    viewer.add_image(np.stack([picture] * 5))
    assert len(paint(controller, [2]).data.blocks) == 1
    controller.explaining.show_map("uncertainty")
    controller.explaining.show_feature(0)
    controller.wait()
    for name in ("uncertainty", controller.trainer.trained.model.selected_features_[0]):
        assert (viewer.layers[name].data.shape, viewer.layers[name].translate[0]) == (
            (1, 64, 80),
            2,
        )


def test_where_to_paint_moves_the_view_to_the_doubt(
    viewer, controller, picture, paint, monkeypatch
):
    searches, search = [], prediction.doubtful_places
    monkeypatch.setattr(prediction, "doubtful_places", lambda *a: searches.append(a) or search(*a))
    picture[20:44, 4:28] += 3
    viewer.add_image(picture, scale=(2, 2), translate=(100, 0))
    paint(controller)
    controller.explaining.show_map("uncertainty")
    centres = []
    for _ in range(2):
        controller.explaining.show_where_to_paint()
        controller.wait()
        centres.append(viewer.scene.camera.center[-2:])
    doubt = viewer.layers["uncertainty"]
    assert doubt.get_value(centres[0], world=True) > doubt.data.mean()
    assert (centres[0] != centres[1], len(searches)) == (True, 1)
    controller.painting.adjust(class_bias={1: 1})
    controller.explaining.show_where_to_paint()
    controller.wait()
    assert len(searches) == 2


def test_of_many_classes_only_the_chosen_ones_probability_is_shown(viewer, painted, monkeypatch):
    monkeypatch.setattr(explaining, "MOST_MAPS", 1)
    monkeypatch.setattr(prediction, "TILE", 48)
    painted.painting.choose_class(2)
    painted.explaining.show_map("probabilities")
    painted.wait()
    [shown] = (layer for layer in viewer.layers if layer.name.startswith("probability"))
    assert shown.name == "probability of class 2"
    expected = painted.trainer.trained.model.predict_proba(viewer.layers["cells"].data)[1]
    np.testing.assert_array_equal(shown.data, expected)


def test_the_filter_in_view_is_named_and_gives_way_to_painting(viewer, controller, picture):
    add_gabor(viewer, viewer.add_image(picture), separate=False)
    viewer.dims.set_point(0, 1)
    assert GaborTool(viewer).shown_filter == "Gabor f=0.25 θ=90°"
    controller.painting.start()
    assert [layer.visible for layer in viewer.layers] == [True, False, True]


@pytest.mark.parametrize("text", ["0.1, 0.25", "0.10,0.25", "0,1 0,25", "0,1, 0,25"])
def test_frequencies_may_have_decimal_commas(text):
    assert [one.frequency for one in bank(text, 1, 1, 0, 0)] == [0.1, 0.25]
