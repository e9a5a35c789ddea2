import csv
import json
from types import SimpleNamespace

import numpy as np
import pytest
import tifffile
from napari.utils.interactions import (
    mouse_move_callbacks,
    mouse_press_callbacks,
    mouse_release_callbacks,
)
from object_scenes import ball
from qtpy.QtCore import Qt

from napari_pixelsieve.layers import derived
from napari_pixelsieve.layers.viewport import ImagePoint
from napari_pixelsieve.state.result import Result
from napari_pixelsieve.widgets.objects.widget import ObjectsWidget
from pixelsieve import load_model
from pixelsieve.batch import Options
from pixelsieve.project.file import load_project
from pixelsieve.segmentation import Segmentation

DISCS = [(20, 12), (41, 12), (80, 13), (115, 5), (140, 6)]  # the first two touch


def discs():
    y, x = np.ogrid[:60, :160]
    return 1 + np.any([np.hypot(y - 30, x - at) < r for at, r in DISCS], axis=0).astype(np.uint8)


def at(x, y=30):
    return ImagePoint(0, (0, y, x))


def do(controller, action, *arguments, **keywords):
    controller.attempt(action, *arguments, **keywords)
    controller.wait()
    assert controller.session.problem == ""
    return controller.objects.found


@pytest.fixture
def counted(controller, tmp_path):
    """A controller that has found the five discs of a file."""
    calibration = {"resolution": (2, 2), "imagej": True, "metadata": {"unit": "um"}}
    tifffile.imwrite(tmp_path / "a.tif", 100 * discs(), **calibration)
    tifffile.imwrite(tmp_path / "labels.tif", discs())
    do(controller, controller.images.add, [tmp_path / "a.tif"])
    do(controller, controller.results.open_segmentation, tmp_path / "labels.tif")
    controller.painting.restyle(1, name="background")
    do(controller, controller.objects.find)
    return controller


def test_the_objects_follow_their_settings_and_corrections(counted):
    objects = counted.objects
    assert objects.found.table["area"].iloc[0] == np.sum(discs()[:, 60:100] == 2) / 4
    assert len(objects.found.table) == 5
    assert len(do(counted, objects.configure, neck=0).table) == 4
    assert len(do(counted, objects.configure, min_size=50).table) == 2
    assert objects.settings.separation.units == "µm"
    counted.session.entry.result.layer.data_setitem(tuple(np.mgrid[:60, 60:100].reshape(2, -1)), 1)
    counted.wait()
    assert np.unique(objects.layer.data).tolist() == [0, 1]
    counted.session.viewer.layers.remove(objects.layer)
    counted.wait()
    assert objects.found is None


def test_edits_and_examples_outlast_a_new_result_and_the_project(counted, opened, tmp_path):
    tools = counted.object_tools
    do(counted, tools.split, [at(80, 25), at(80, 35)])
    tools.choose_tool("merge")
    for x in (20, 41):
        do(counted, tools.click, at(x))
    tools.choose_tool("mark")
    for tools.kind, x in [("=big", 20), ("debris", 115), ("=big", 85)]:
        found = do(counted, tools.click, at(x))
    assert found.rules_text.startswith(("debris if", "=big if"))
    do(counted, counted.results.open_segmentation, tmp_path / "labels.tif")
    do(counted, counted.projects.save, tmp_path / "p.sieveproj")
    again = opened(tmp_path / "p.sieveproj")
    do(again, again.objects.save_table, tmp_path / "t.csv")
    ids = again.objects.layer.data[30]
    assert ids[20] == ids[41]
    assert ids[75] != ids[85]
    with (tmp_path / "t.csv").open(encoding="utf-8-sig") as file:
        kinds = {int(row["id"]): row["kind"] for row in csv.DictReader(file)}
    assert [kinds[ids[x]] for x in (20, 115, 140)] == ["'=big", "debris", "debris"]
    do(again, again.objects.save_objects, tmp_path / "o.geojson")
    assert len(json.loads((tmp_path / "o.geojson").read_text())["features"]) == 5
    do(again, again.object_tools.undo)
    assert again.objects.layer.data[30, 20] != again.objects.layer.data[30, 41]


def test_edits_are_autosaved(counted):
    do(counted, counted.object_tools.split, [at(80, 25), at(80, 35)])
    counted.pause()
    assert len(load_project(counted.projects.autosave.path).images[0].marks.objects[2].edits) == 1


def test_examples_on_other_images_teach_too(counted, tmp_path):
    tools = counted.object_tools
    tools.choose_tool("mark")
    do(counted, tools.click, at(80))
    (tmp_path / "b.tif").write_bytes((tmp_path / "a.tif").read_bytes())
    do(counted, counted.images.add, [tmp_path / "b.tif"])
    assert counted.objects.found is None
    do(counted, counted.results.open_segmentation, tmp_path / "labels.tif")
    do(counted, counted.objects.find)
    tools.kind = "debris"
    assert set(do(counted, tools.click, at(140)).table["kind"]) == {"single", "debris"}
    assert "kind" not in do(counted, tools.click, at(140)).table


def test_the_settings_go_with_the_model(painted, tmp_path):
    do(painted, painted.objects.configure, drop_edge=True)
    do(painted, painted.saving.export_model, tmp_path / "m.sieve")
    assert load_model(tmp_path / "m.sieve").object_settings_[1].separation.drop_edge


def test_the_models_minimum_size_holds_in_the_window_and_its_export(textures, segment, tmp_path):
    strokes = textures.session.entry.strokes
    strokes.data_setitem(np.nonzero(strokes.data), 0)
    for class_id, columns in ((1, slice(4, 30)), (2, slice(50, 76))):  # wide strokes blur more
        strokes.data_setitem(tuple(np.mgrid[24:36, columns].reshape(2, -1)), class_id)
    segment(textures)
    (shown,) = do(textures, textures.objects.find).table["specks_below"].unique()
    model = textures.trainer.trained.model
    result = Segmentation.of(model, textures.session.entry.inputs.image)
    assert shown == result.resolved_pixels[textures.objects.class_id] > 4
    do(textures, textures.exporting.export, tmp_path / "out", Options())
    with (tmp_path / "out" / "objects.csv").open(encoding="utf-8-sig") as file:
        assert {float(row["specks_below"]) for row in csv.DictReader(file)} == {shown}


def test_a_series_with_channels_in_the_middle(controller, viewer):
    labels = np.tile(discs(), (2, 1, 1, 1))
    viewer.add_image(np.tile(labels, (1, 2, 1, 1)), axis_labels=tuple("TCYX"))
    controller.wait()
    controller.session.classes.restyle(1, name="background")
    controller.session.classes.include([2])
    controller.session.entry.set_result(Result("r", (1, 2), labels))
    found = do(controller, controller.objects.find)
    assert found.table["time"].tolist() == [0] * 5 + [1] * 5
    do(controller, controller.object_tools.pick, 7, look=True)
    assert viewer.dims.point[0] == 1


def test_the_table_and_the_layer_are_linked(counted, qtbot, monkeypatch):
    monkeypatch.setattr("napari_pixelsieve.controller.Controller.of", lambda viewer: counted)
    qtbot.addWidget(widget := ObjectsWidget(counted.session.viewer))
    listing, viewer, layer = widget.listing, counted.session.viewer, counted.objects.layer
    listing.view.sortByColumn(1, listing.view.horizontalHeader().sortIndicatorOrder())
    listing.view.selectRow(0)
    counted.wait()
    assert viewer.scene.camera.center[-1] == pytest.approx(115 / 2, abs=0.5)
    do(counted, counted.object_tools.click, at(80))
    listing.column.setCurrentText("area")
    counted.wait()
    listing.refresh()
    assert listing.view.currentIndex().row() == 4
    assert listing.histogram.counts.sum() == 5
    smallest, largest = (layer.get_color(layer.data[30, x]) for x in (115, 80))
    np.testing.assert_allclose(
        [smallest[:3], largest[:3]], [(0.27, 0, 0.33), (0.99, 0.91, 0.14)], atol=0.02
    )


def test_a_setting_that_leaves_no_objects_or_is_no_number(counted, qtbot, monkeypatch):
    monkeypatch.setattr("napari_pixelsieve.controller.Controller.of", lambda viewer: counted)
    qtbot.addWidget(widget := ObjectsWidget(counted.session.viewer))
    counted.object_tools.choose_tool("mark")
    for counted.object_tools.kind, x in [("big", 80), ("small", 115)]:
        do(counted, counted.object_tools.click, at(x))
    field = widget.separating.numbers["min_size"]
    qtbot.keyClicks(field, "9999,5\r")
    counted.wait()
    qtbot.waitUntil(lambda: widget.finding.status.text().startswith("0 objects"))
    qtbot.keyClicks(field, "x\r")
    assert counted.session.problem.startswith("Cannot read")
    assert counted.objects.settings.separation.min_size == 9999.5


def test_a_deleted_object_stays_away_in_the_saved_project(counted, opened, tmp_path):
    tools = counted.object_tools
    tools.choose_tool("delete")
    assert len(do(counted, tools.click, at(80)).table) == 4
    do(counted, counted.projects.save, tmp_path / "p.sieveproj")
    again = opened(tmp_path / "p.sieveproj")
    assert len(do(again, again.objects.find).table) == 4
    assert again.objects.layer.data[30, 80] == 0
    assert len(do(again, again.object_tools.undo).table) == 5


def test_spots_are_counted_in_tracked_nuclei(controller, qtbot, tmp_path, monkeypatch):
    monkeypatch.setattr("napari_pixelsieve.controller.Controller.of", lambda viewer: controller)
    movie = np.ones((3, 60, 90), np.uint8)
    discs_by_frame = [[(30, 30, 14)], [(30, 32, 16)], [(30, 21, 9), (30, 43, 9)]]
    for frame, nuclei in zip(movie, discs_by_frame, strict=True):
        for *centre, radius in nuclei:
            frame[ball(frame.shape, centre, radius)] = 2
        frame[ball(frame.shape, (30, 22), 2)] = 3
    for name, pixels in (("a.tif", 50 * movie), ("labels.tif", movie)):
        tifffile.imwrite(tmp_path / name, pixels, imagej=True, metadata={"axes": "TYX"})
    do(controller, controller.images.add, [tmp_path / "a.tif"])
    do(controller, controller.results.open_segmentation, tmp_path / "labels.tif")
    controller.painting.restyle(1, name="background")
    viewer, objects = controller.session.viewer, controller.objects
    qtbot.addWidget(widget := ObjectsWidget(viewer))
    do(controller, objects.choose_class, 3)
    do(controller, objects.relate, parent=2)
    do(controller, objects.choose_class, 2)
    widget.relating.refresh()
    widget.relating.with_classes.item(0).setCheckState(Qt.CheckState.Checked)
    do(controller, objects.relate, track=True)
    table = do(controller, objects.find).table
    assert objects.settings.with_classes == (3,)
    assert table[["id", "divided_from", "count_of_3"]].to_numpy().tolist() == [
        *([1, 0, 1], [1, 0, 1], [2, 1, 1], [3, 1, 0])
    ]
    (tracks,) = derived.find(viewer, "tracks")
    assert tracks.graph == {2: [1], 3: [1]}
    np.testing.assert_allclose(tracks.data[1], [1, 1, 30, 32])
    controller.session.entry.layer_image.layer.scale = (1, 2, 3)
    np.testing.assert_allclose(tracks.data_to_world(tracks.data[1, 1:]), [1, 60, 96])
    table = do(controller, objects.find).table
    widget.listing.refresh()
    assert widget.listing.plot.lines[1].tolist() == table[["time", "area"]][:2].to_numpy().tolist()
    assert list(widget.listing.rows.columns)[4:7] == ["area", "area_of_2", "area_of_3"]
    widget.listing.plot.grab()
    do(controller, controller.object_tools.click, ImagePoint(1, (0, 30, 32)))
    assert controller.object_tools.picked == 1
    do(controller, objects.relate, track=False)
    assert not derived.find(viewer, "tracks")


def test_relations_reach_the_count_and_the_saved_project(controller, opened, tmp_path):
    labels = np.ones((60, 90), np.uint8)
    for class_id, x, radius in [(2, 45, 26), (3, 33, 7), (3, 57, 4)]:  # one cell with two nuclei
        labels[ball(labels.shape, (30, x), radius)] = class_id
    tifffile.imwrite(tmp_path / "a.tif", 50 * labels)
    tifffile.imwrite(tmp_path / "labels.tif", labels)
    do(controller, controller.images.add, [tmp_path / "a.tif"])
    do(controller, controller.results.open_segmentation, tmp_path / "labels.tif")
    objects = controller.objects

    def cells():
        do(controller, objects.choose_class, 2)
        do(controller, controller.results.measure)
        return controller.results.table.rows[1].objects

    do(controller, objects.choose_class, 2)
    do(controller, objects.relate, seeds=3)
    do(controller, controller.projects.save, tmp_path / "p.sieveproj")
    assert opened(tmp_path / "p.sieveproj").objects.settings.seeds == 3
    assert cells() == 2
    do(controller, objects.choose_class, 3)
    do(controller, objects.configure, min_size=100)
    assert cells() == 1
    do(controller, objects.choose_class, 3)
    do(controller, objects.find)
    controller.object_tools.choose_tool("delete")
    do(controller, controller.object_tools.click, ImagePoint(0, (0, 30, 33)))
    assert cells() == 0


def drag(layer, path, button=1):
    """Press, move and release the mouse along (y, x) pixels, at 3 screen pixels for each."""
    event = SimpleNamespace(button=button, modifiers=(), is_dragging=False)
    steps = [("mouse_press", mouse_press_callbacks, path[0])]
    steps += [("mouse_move", mouse_move_callbacks, pixel) for pixel in path[1:]]
    steps += [("mouse_release", mouse_release_callbacks, path[-1])]
    for event.type, callbacks, pixel in steps:
        event.is_dragging = event.type == "mouse_move"
        event.position = tuple(layer.data_to_world(pixel))
        event.pos = 3 * np.array(pixel[::-1])
        callbacks(layer, event)


def test_a_click_deletes_an_object_but_a_pan_or_the_right_button_does_not(counted):
    do(counted, counted.object_tools.choose_tool, "delete")
    layer = counted.objects.layer
    drag(layer, [(30, 80), (30, 83)])
    drag(layer, [(30, 80)], button=2)
    drag(layer, [(5, 80)])
    counted.wait()
    assert len(counted.objects.found.table) == 5
    drag(layer, [(30, 80), (30, 81)])
    counted.wait()
    assert (layer.data[30, [20, 41, 80, 115, 140]] > 0).tolist() == [True, True, False, True, True]


def test_a_drag_splits_an_object_along_its_path(counted):
    do(counted, counted.object_tools.choose_tool, "split")
    layer = counted.objects.layer
    assert not layer.mouse_pan
    drag(layer, [(30, 80)])
    assert "hold the mouse button down" in counted.session.problem
    drag(layer, [(30, x) for x in range(64, 97, 4)])
    counted.wait()
    above, below = layer.data[[24, 36], 80]
    assert 0 != above != below != 0
    assert layer.data[24, 75] == layer.data[24, 85] == above


def test_forgetting_the_kinds_clears_the_examples_of_all_images(counted, tmp_path):
    tools = counted.object_tools
    tools.choose_tool("mark")
    do(counted, tools.click, at(80))
    first = counted.session.entry
    (tmp_path / "b.tif").write_bytes((tmp_path / "a.tif").read_bytes())
    do(counted, counted.images.add, [tmp_path / "b.tif"])
    do(counted, counted.results.open_segmentation, tmp_path / "labels.tif")
    do(counted, tools.choose_tool, "mark")
    tools.kind = "debris"
    assert "kind" in do(counted, tools.click, at(140)).table
    assert "kind" not in do(counted, tools.forget_kinds).table
    assert counted.objects.settings.rules is None
    assert first.object_marks(2).examples == ()


def test_the_status_counts_what_was_left_out_or_left_alone(counted):
    objects = counted.objects
    do(counted, objects.configure, min_size=50, max_clump_pixels=1000)
    do(counted, counted.object_tools.split, [at(150, 2), at(155, 2)])
    # The two small discs have 20 and 28 µm². Only the touching pair's box has over 1000 pixels.
    assert objects.status.startswith("2 objects in 'labels.tif'")
    assert "minimum size of 50 µm²: 2." in objects.status
    assert "Edits that change nothing: 1 of 1." in objects.status
    assert "too large for the watershed: 1." in objects.status


def test_objects_are_hidden_after_a_failure_and_come_back(counted, monkeypatch):
    def fail(*_, **__):
        raise MemoryError

    objects = counted.objects
    with monkeypatch.context() as patch:
        patch.setattr(Segmentation, "separate", fail)
        counted.attempt(objects.configure, neck=0)
        counted.wait()
    assert "not enough memory" in counted.session.problem
    assert (objects.found, objects.layer.visible) == (None, False)
    assert len(do(counted, objects.configure, min_size=50).table) == 2
    assert objects.layer.visible
