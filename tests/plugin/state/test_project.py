"""A project of many images, of which the viewer shows one."""

import dataclasses
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pytest
import tifffile
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from napari.layers._layer_actions import _duplicate_layer, _split_stack

from napari_pixelsieve import PLUGIN
from napari_pixelsieve.workers import training
from pixelsieve import Image, load_model, read_labels, write_image
from pixelsieve.model.explanation import DisputedStroke
from pixelsieve.recipes import METHODS
from pixelsieve.sample_data import nuclei, textures


@pytest.fixture
def folder(tmp_path, picture):
    """Three images of different sizes. The last has a grey that the others lack."""
    (folder := tmp_path / "study").mkdir()
    for number, pixels in enumerate([picture, picture[:60] + 0.1, (picture[:56] - 3) / 3 + 3]):
        tifffile.imwrite(folder / f"{number}.tif", pixels)
    return folder


@pytest.fixture
def project(controller, folder, paint):
    controller.images.add([folder])
    controller.wait()
    paint(controller)
    return controller


def step(controller, count=1):
    controller.attempt(controller.images.step, count)
    controller.wait()
    return controller.session.entry


def names(controller):
    return [layer.name for layer in controller.session.viewer.layers]


def test_only_the_current_image_has_layers_and_the_brush_stays_as_it_is(project):
    project.painting.choose_class(2)
    project.session.entry.strokes.brush_size = 7
    strokes = step(project).strokes
    assert names(project) == ["1.tif", "preview", "1.tif strokes"]
    assert (strokes.mode, strokes.selected_label, strokes.brush_size) == ("paint", 2, 7)


def test_layers_that_are_taken_over_hold_nothing_of_the_image_before(project, segment, folder):
    first = project.session.entry.strokes.data
    before = first.copy()
    segment(project)
    entry = step(project)
    entry.strokes.undo()
    assert not entry.strokes.data.any()
    np.testing.assert_array_equal(first, before)  # a worker thread may still be reading it
    np.testing.assert_array_equal(entry.image.data, pixels := tifffile.imread(folder / "1.tif"))
    assert entry.image.contrast_limits == pytest.approx([pixels.min(), pixels.max()])
    segment(project)
    entry = step(project, -1)
    assert (entry.result.layer.name, entry.result.layer.data.shape) == (
        "0.tif segmentation",
        (64, 80),
    )


def test_going_from_image_to_image_adds_and_removes_no_layer(project, viewer, segment, strokes):
    labels, changes = segment(project).data.copy(), []
    project.session.entry.strokes.mode = "pan_zoom"
    for event in (viewer.layers.events.inserted, viewer.layers.events.removed):
        event.connect(lambda event: changes.append(event.value.name))
    step(project), step(project)
    assert names(project) == ["2.tif", "preview", "no segmentation yet", "no strokes yet"]
    assert not any(layer.visible or layer.data.any() for layer in viewer.layers[2:])
    assert project.session.labels == []
    project.painting.start()
    project.session.entry.strokes.paint((30, 10), 1)
    assert project.session.entry.strokes.mode == "paint"
    assert segment(project).data.shape == (56, 80)
    entry = step(project)
    np.testing.assert_array_equal(entry.strokes.data, strokes)
    np.testing.assert_array_equal(entry.result.layer.data, labels)
    assert changes == []


def test_switching_neither_trains_nor_searches_and_a_stroke_is_searched_once(
    project, paint, monkeypatch
):
    step(project)
    paint(project)
    trained, searches, search = project.trainer.trained, [], training.find_strokes
    monkeypatch.setattr(training, "find_strokes", lambda *a: searches.append(a) or search(*a))
    step(project), step(project)
    assert (project.trainer.trained, searches) == (trained, [])
    project.session.entry.strokes.paint((30, 10), 1)
    project.wait()
    assert (len(searches), project.trainer.trained.model.explanation_.n_images) == (1, 2)
    assert list(project.trainer.request.strokes) == list(trained.request.strokes)


def test_the_image_that_the_model_doubts_most_is_suggested(project):
    project.explaining.suggest_image()
    project.wait()
    assert project.session.entry.name == "2.tif"


@pytest.mark.parametrize("way", ["deleted", "left open", "another sample", "painted"])
def test_a_samples_ready_strokes_teach_nothing_about_other_images(viewer, controller, picture, way):
    session = controller.session
    controller.preview.switch(False)
    viewer.open_sample(PLUGIN, "textures")
    if way == "painted":
        session.entry.strokes.paint((3, 3), 1)
    if way in ("deleted", "painted"):
        viewer.layers.clear()
        controller.wait()
        assert bool(session.classes) == (way == "painted")
    if way == "another sample":
        viewer.open_sample(PLUGIN, "nuclei")
    else:
        viewer.add_image(picture)
    controller.attempt(controller.painting.start)
    controller.wait()
    expected = {"another sample": nuclei().class_names, "painted": textures().class_names}
    assert session.classes.names == expected.get(way, {1: "class 1", 2: "class 2"})
    assert len(controller.trainer.request.strokes) == (way in expected)
    if way == "left open":
        assert "are gone" in session.note


def test_a_sample_leaves_the_classes_of_a_painted_project_alone(viewer, controller):
    session = controller.session
    controller.preview.switch(False)
    viewer.open_sample(PLUGIN, "tissue")
    session.entry.strokes.paint((3, 3), 1)
    names = dict(session.classes.names)
    viewer.open_sample(PLUGIN, "nuclei")
    controller.wait()
    assert session.classes.names == names
    assert len(controller.trainer.request.strokes) == 1
    assert "New project" in session.note


def test_an_image_of_several_layers_is_exported(viewer, controller, tmp_path):
    viewer.open_sample(PLUGIN, "foci")
    controller.attempt(controller.results.segment)
    controller.wait()
    controller.attempt(controller.exporting.export, tmp_path)
    controller.wait()
    [labels] = tmp_path.glob("*_labels.ome.tif")
    np.testing.assert_array_equal(
        read_labels(labels).data, controller.session.entry.result.layer.data
    )


def test_the_brush_is_put_down_in_the_3d_view(viewer, controller, picture):
    viewer.add_image(np.stack([picture] * 3))
    controller.painting.start()
    viewer.dims.ndisplay = 3
    assert controller.session.entry.strokes.mode == "pan_zoom"


def test_dialogs_start_beside_the_project_or_the_image(project, folder, tmp_path):
    assert project.folder == str(folder)
    project.projects.save(tmp_path / "p.sieveproj")
    project.wait()
    assert project.folder == str(tmp_path)


def test_a_hidden_image_cannot_be_painted_for(viewer, painted, picture):
    strokes = viewer.layers["cells strokes"]
    viewer.add_image(-picture, name="other")
    viewer.layers.selection.active, strokes.mode = strokes, "paint"
    painted.wait()
    assert (strokes.mode, "'cells' is hidden" in painted.session.note) == (
        "pan_zoom",
        True,
    )
    painted.painting.start()
    assert viewer.layers.selection.active.name == "other strokes"


def test_the_users_own_strokes_layer_cannot_be_painted_for_a_hidden_image(
    viewer, controller, picture, strokes
):
    first, session = viewer.add_image(picture), controller.session
    session.choose_strokes(own := viewer.add_labels(strokes))
    session.choose(session.entry_of(second := viewer.add_image(-picture)))
    for is_seen in (False, True):
        first.visible, second.visible = is_seen, not is_seen
        own.visible, viewer.layers.selection.active, own.mode = True, own, "paint"
        controller.wait()
        assert (own.mode == "paint", session.entry.image is first) == (is_seen, is_seen)


def test_a_duplicate_of_the_result_is_the_users_own(project, viewer, segment):
    viewer.layers.selection.active = segment(project)
    _duplicate_layer(viewer.layers)
    step(project)
    assert "0.tif segmentation copy" in [layer.name for layer in project.session.labels]


def test_corrections_outlast_segmenting_switching_and_reopening(
    project, segment, measured, opened, folder
):
    layer = segment(project)
    layer.data_setitem(tuple(np.indices((3, 3)).reshape(2, -1)), 2)
    project.session.entry.strokes.paint((30, 20), 1)
    project.wait()
    assert "out of date" in project.results.describe(
        project.session.entry, project.session.entry.result
    )
    assert (segment(project), layer.data[1, 1]) == (layer, 2)
    expected = measured(project)
    assert expected[1] == (2, (layer.data == 2).sum(), 2)
    step(project)
    assert project.results.table is None
    project.projects.save(folder / "a.sieveproj")
    project.wait()
    again = opened(folder / "a.sieveproj")
    entry = step(again, -1)
    assert (measured(again), again.trainer.is_current(entry)) == (expected, True)
    assert (
        again.results.describe(entry, entry.result) == "'0.tif segmentation', with your corrections"
    )
    again.results.clear_corrections()
    assert measured(again)[1] == (2, expected[1][1] - 9, 1)


def test_a_kept_result_stays_as_it_was_and_is_measured_when_it_is_shown(project, segment, measured):
    step(project, -1)  # where the model is in doubt
    layer = segment(project)
    before = measured(project)
    project.results.keep()
    project.painting.adjust(class_bias={2: 3}, extra_smoothing=6)
    assert measured(project) != before
    layer.visible, project.session.viewer.layers["2.tif Correlation (CFS)"].visible = False, True
    assert project.results.table is None
    assert measured(project) == before


def test_sliders_act_without_training_and_go_with_the_model(project, viewer, opened, folder):
    step(project, -1)
    trained, before = project.trainer.trained, (viewer.layers["preview"].data == 2).sum()
    project.painting.adjust(class_bias={2: 3}, extra_smoothing=4, background=1)
    project.wait()
    assert project.trainer.trained is trained
    assert (viewer.layers["preview"].data == 2).sum() > before
    project.session.entry.strokes.paint((30, 20), 1)
    project.wait()
    project.projects.save(folder / "a.sieveproj")
    project.wait()
    shown = viewer.layers["preview"].data
    np.testing.assert_array_equal(
        opened(folder / "a.sieveproj").session.viewer.layers["preview"].data, shown
    )
    project.saving.export_model(folder / "m.sieve")
    project.wait()
    model = load_model(folder / "m.sieve")
    assert (model.class_bias_[2], model.extra_smoothing_, model.background_) == (3, 4, 1)


def test_the_background_is_transparent_and_not_counted(painted, segment, measured):
    painted.painting.restyle(1, name="Background")
    layer = segment(painted)
    assert [layer.get_color(i)[3] for i in (1, 2)] == [0, 1]
    assert [row[2] for row in measured(painted)] == [None, 1]
    painted.painting.show_outlines(True)
    painted.preview.toggle()
    assert (layer.contour, layer.visible) == (1, False)


def test_disputed_paint_is_shown_on_its_image(project, viewer):
    step(project)
    model, disputed = project.trainer.trained.model, (DisputedStroke(0, (0, 0, 50, 9), 1, 2, 5),)
    model.explanation_ = dataclasses.replace(model.explanation_, disputed=disputed)
    project.explaining.show_disputed()
    project.wait()
    assert (project.session.entry.name, viewer.scene.camera.center[-2:]) == ("0.tif", (50, 9))


def test_candidates_can_be_narrowed(painted):
    painted.session.configure(method="none", families=("Edges",))
    painted.wait()
    kept = painted.trainer.trained.model.model_.encoding.features
    assert {type(x).__name__ for x in kept} == {"GradientMagnitude", "StructureTensor"}
    painted.session.configure(families=())
    painted.wait()
    assert "no filters to choose from" in painted.session.problem


def test_methods_are_compared_on_the_present_strokes(textures, viewer):
    trained = textures.trainer.trained
    textures.explaining.compare_methods()
    textures.wait()
    trials = {trial.method: trial for trial in textures.explaining.trials}
    assert (list(trials), textures.trainer.trained) == (list(METHODS), trained)
    assert trials["cfs"].filters == len(trained.model.selected_features_) < trials["none"].filters
    viewer.layers["cells strokes"].paint((30, 10), 1)
    textures.wait()
    assert textures.explaining.trials == []


@pytest.mark.parametrize("way", ["list", "reader"])
def test_channels_are_one_calibrated_image_also_after_moving_the_project(
    viewer, controller, picture, paint, opened, segment, tmp_path, way
):
    data = np.stack([np.stack([picture * 0 + n for n in range(3)]), np.stack([picture] * 3)])
    path, metadata = tmp_path / "a" / "x.ome.tif", {"Channel": {"Name": ["DAPI", "GFP"]}}
    path.parent.mkdir()
    sizes = {"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5}
    tifffile.imwrite(
        path, data, metadata=metadata | sizes | {"axes": "CTYX"}, photometric="minisblack"
    )
    if way == "list":
        controller.images.add([path])
    else:
        viewer.open(path, plugin=PLUGIN)
    controller.wait()
    paint(controller, [1])
    green = controller.session.entry.layers.channels[1]
    green.colormap, green.contrast_limits = "cyan", (1, 5)
    expected = segment(controller).data
    controller.projects.save(path.with_name("p.sieveproj"))
    controller.wait()
    again = opened(Path(shutil.move(path.parent, tmp_path / "b")) / "p.sieveproj")
    for one in (controller, again):
        [entry] = one.session.entries
        image, green = entry.inputs.image, entry.layers.channels[1]
        assert entry.name == "x.ome.tif"
        assert (image.axes, image.spacing, image.channel_names) == (
            "CTYX",
            (0.5, 0.5),
            ("DAPI", "GFP"),
        )
        assert (green.colormap.name, green.contrast_limits) == ("cyan", [1, 5])
        assert green.scale.tolist() == entry.strokes.scale.tolist() == [1, 0.5, 0.5]
    np.testing.assert_array_equal(segment(again).data, expected)
    assert expected[1, 30, [10, 70]].tolist() == [1, 2]


def test_split_stack_makes_a_new_image_and_loses_no_stroke(viewer, controller, picture, paint):
    viewer.add_image(np.stack([picture] * 2), name="both", axis_labels=tuple("CYX"))
    paint(controller)
    viewer.layers.selection.active = viewer.layers["both"]
    _split_stack(viewer.layers)
    controller.wait()
    old, new = controller.session.entries
    assert (old.has_strokes, len(new.layers.channels)) == (True, 2)
    assert controller.trainer.request.counts == {1: 2, 2: 2}


def test_a_thumbnail_shows_the_image_without_opening_it_in_the_viewer(project):
    entry = project.session.entries[1]
    project.images.draw_thumbnail([entry])
    project.wait()
    thumbnail = project.images.thumbnails[entry]
    assert (thumbnail.shape, entry.image) == ((40, 40, 3), None)
    assert thumbnail[:, :20].mean() + 100 < thumbnail[:, 20:].mean()


def test_a_typed_pixel_size_and_unrelated_planes_last(controller, picture, paint, opened, tmp_path):
    write_image(tmp_path / "x.tif", Image(np.stack([picture] * 3), "ZYX"))
    controller.images.add([tmp_path / "x.tif"])
    controller.wait()
    paint(controller, [1])
    controller.options.set_pixel_size([2, 0.5], "nm")
    assert controller.session.entry.strokes.scale.tolist() == [2, 0.5, 0.5]
    controller.images.declare_unrelated()
    controller.wait()
    controller.projects.save(tmp_path / "p.sieveproj")
    controller.wait()
    again = opened(tmp_path / "p.sieveproj")
    image = again.session.entry.inputs.image
    assert (image.axes, image.spacing, image.units) == ("TYX", (0.5, 0.5), "nm")
    assert again.trainer.request.counts == {1: 2, 2: 2}
    paint(again, [0]), paint(again, [2])
    assert again.trainer.trained.model.estimate_.basis == "images"


def test_an_unreadable_file_says_why_and_can_be_removed(project, folder):
    (folder / "1.tif").write_text("no image")
    step(project)
    assert (names(project), "1.tif" in project.session.problem) == ([], True)
    project.images.remove()
    project.wait()
    assert [entry.name for entry in project.session.entries] == ["0.tif", "2.tif"]


ACTIONS = ["paint", "undo", "switch", "delete", "segment", "correct", "measure", "reopen"]


@settings(max_examples=12, suppress_health_check=list(HealthCheck))
@given(
    st.lists(
        st.tuples(st.sampled_from(ACTIONS), st.integers(0, 55), st.booleans()),
        min_size=10,
        max_size=16,
    )
)
def test_no_sequence_loses_a_stroke_or_measures_a_stale_result(
    new_controller, folder, paint, measured, opened, strokes, actions
):
    controller = new_controller()
    controller.images.add([folder])
    controller.wait()
    paint(controller)
    planted = {f"{n}.tif": np.zeros((size, 80), int) for n, size in enumerate([64, 60, 56])}
    planted["0.tif"][:] = strokes
    corrected, undone = {name: {} for name in planted}, []
    for action, row, waits in actions:
        session, layers = controller.session, controller.session.viewer.layers
        controller.attempt(controller.painting.start)
        entry = session.entry
        truth = planted[entry.name]
        if action == "paint":
            column = 10 if row % 2 else 60
            if (truth[row, column : column + 5] != 2 - row % 2).any():
                undone.append((entry.strokes, truth.copy()))
                entry.strokes.data_setitem((np.full(5, row), column + np.arange(5)), 2 - row % 2)
                truth[row, column : column + 5] = 2 - row % 2
        elif action == "undo" and undone and undone[-1][0] is entry.strokes:
            entry.strokes.undo()
            truth[:] = undone.pop()[1]
        elif action == "switch":
            step(controller, 1 + row % 2)
            undone.clear()
        elif action == "delete":
            layers.remove(layers[row % len(layers)])
            controller.attempt(controller.images.choose, entry)
        elif action == "segment":
            controller.attempt(controller.results.segment)
        elif action == "correct" and entry.result and (layer := entry.result.layer):
            if row not in corrected[entry.name]:
                corrected[entry.name][row] = 3 - int(layer.data[row, 0])
                layer.data_setitem((np.r_[row], np.r_[0]), corrected[entry.name][row])
        elif action == "measure":
            rows = measured(controller)
            expected = controller.trainer.settled.model.predict(
                tifffile.imread(folder / entry.name)
            )
            for place, class_id in corrected[entry.name].items():
                expected[place, 0] = class_id
            np.testing.assert_array_equal(controller.results.shown.layer.data, expected)
            assert [x[1] for x in rows] == [(expected == i).sum() for i in (1, 2)]
        elif action == "reopen":
            controller.projects.save(path := Path(tempfile.mkdtemp(dir=folder.parent)) / "p")
            controller.wait()
            controller = opened(path)
        if waits:
            controller.wait()
    controller.wait()
    assert controller.session.problem == ""
    learnt = {
        x.image.name: s.labels.data for x, s in controller.trainer.settled.request.strokes.items()
    }
    assert learnt.keys() == {name for name, truth in planted.items() if truth.any()}
    for name, labels in learnt.items():
        np.testing.assert_array_equal(labels, planted[name])
