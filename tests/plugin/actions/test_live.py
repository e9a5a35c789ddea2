"""The live loop and the Segment button, without a window."""

import subprocess
import sys
import threading

import numpy as np
import pytest

from napari_pixelsieve.actions import training, warm_up
from napari_pixelsieve.jobs import JobQueue
from napari_pixelsieve.workers import warm_up as rehearsal
from pixelsieve import Segmenter
from pixelsieve.features.engine.plan import Plan

both_methods = pytest.mark.parametrize("method", ["cfs", "committee"])


@both_methods
def test_two_classes_of_strokes_give_a_preview_with_no_further_click(viewer, painted):
    assert viewer.layers["preview"].data[30, [10, 70]].tolist() == [1, 2]
    assert painted.trainer.request.counts == {1: 2, 2: 2}
    assert painted.trainer.trained.model.estimate_.summary in painted.status
    assert painted.trainer.trained.model.estimate_.recall == {1: 1, 2: 1}


@both_methods
def test_the_result_is_the_preview_and_what_the_api_gives(
    viewer, painted, picture, strokes, segment, method
):
    trained = painted.trainer.trained
    result = segment(painted).data
    assert painted.trainer.trained is trained
    np.testing.assert_array_equal(result, viewer.layers["preview"].data)
    model = Segmenter(selection=method).fit(picture, strokes)
    np.testing.assert_array_equal(result, model.predict(picture))


def test_the_strokes_stay_on_top_with_the_brush_active(viewer, painted, segment):
    result = segment(painted)
    layer = viewer.layers["cells strokes"]
    assert viewer.layers[-1] is viewer.layers.selection.active is layer
    assert (layer.mode, result.visible, viewer.layers["preview"].visible) == ("paint", True, False)
    layer.paint((30, 10), 1)
    painted.wait()
    assert (result.visible, viewer.layers["preview"].visible) == (False, True)


@both_methods
def test_the_preview_follows_undo_and_redo(viewer, painted):
    layer, preview = viewer.layers["cells strokes"], viewer.layers["preview"]
    before = preview.data.copy()
    layer.paint_polygon([(20, 50), (20, 76), (40, 76), (40, 50)], 3)
    painted.wait()
    assert 3 in preview.data
    layer.undo()
    painted.wait()
    np.testing.assert_array_equal(preview.data, before)
    layer.redo()
    painted.wait()
    assert 3 in preview.data


@pytest.mark.parametrize("method", ["threshold", "rules"])
def test_a_new_class_shows_before_the_features_are_selected_again(
    viewer, controller, picture, paint, monkeypatch
):
    picture[18:43, 48:79] += 6
    viewer.add_image(picture, name="cells")
    paint(controller)
    monkeypatch.setattr(training, "QUIET_SECONDS", np.inf)
    trained = controller.trainer.trained
    viewer.layers["cells strokes"].paint_polygon([(20, 50), (20, 76), (40, 76), (40, 50)], 3)
    controller.tick()
    while controller.trainer.reading.job or controller.preview.queue.job:
        controller.tick()
    assert (controller.trainer.trained, viewer.layers["preview"].data[30, 60]) == (trained, 3)


def test_the_preview_goes_when_one_class_is_left(viewer, painted):
    viewer.layers["cells strokes"].undo()
    painted.wait()
    assert not viewer.layers["preview"].visible
    assert "two or more classes" in painted.status


@both_methods
def test_a_stroke_shows_before_the_features_are_selected_again(
    viewer, painted, strokes, monkeypatch
):
    monkeypatch.setattr(training, "QUIET_SECONDS", np.inf)
    trained, preview = painted.trainer.trained, viewer.layers["preview"]
    viewer.layers["cells strokes"].data = np.choose(strokes, [0, 2, 1]).astype(np.uint8)
    painted.tick()
    while painted.trainer.reading.job or painted.preview.queue.job:
        painted.tick()
    assert preview.data[30, [10, 70]].tolist() == [2, 1]
    assert painted.trainer.trained is trained


@both_methods
def test_another_plane_is_previewed_without_training(viewer, controller, picture, paint):
    viewer.add_image(np.stack([picture, picture, picture[:, ::-1]]), axis_labels=tuple("TYX"))
    paint(controller, [1])
    trained, preview = controller.trainer.trained, viewer.layers["preview"]
    viewer.dims.set_point(0, 2)
    controller.wait()
    assert [preview.get_value((2, 30, x), world=True) for x in (10, 70)] == [2, 1]
    assert controller.trainer.trained is trained


def test_a_side_view_shows_the_planes_at_the_mouse_first(viewer, controller, picture, paint):
    viewer.add_image(np.stack([picture] * 100), axis_labels=tuple("ZYX"))
    paint(controller, [1])
    preview, shown = viewer.layers["preview"], []
    preview.events.set_data.connect(lambda _: shown.append(preview.data.copy()))
    viewer.cursor.position = (70, 30, 10)
    viewer.dims.order = (1, 0, 2)
    viewer.reset_view()
    controller.wait()
    first, *_, last = (labels for labels in shown if len(labels) == 100)
    assert np.flatnonzero(first.any(axis=(1, 2))).tolist() == list(range(62, 78))
    np.testing.assert_array_equal(first[62:78], last[62:78])
    labels = controller.trainer.trained.model.predict(viewer.layers[0].data)
    np.testing.assert_array_equal(last[:, 0], labels[:, round(viewer.dims.point[1])])


@both_methods
def test_a_new_stroke_reuses_feature_values_and_gives_what_a_fresh_training_does(
    viewer, painted, picture, monkeypatch
):
    monkeypatch.setattr(training, "QUIET_SECONDS", np.inf)
    model, layer = painted.trainer.trained.model, viewer.layers["cells strokes"]
    sizes, values_at = [], Plan.values_at

    def counted(plan, source, box, index):
        sizes.append(len(index[0]))
        return values_at(plan, source, box, index)

    monkeypatch.setattr(Plan, "values_at", counted)
    layer.data_setitem((np.full(5, 3), np.arange(3, 8)), 1)
    painted.tick()
    while painted.trainer.reading.job or painted.preview.queue.job:
        painted.tick()
    assert 5 in sizes  # the new pixels alone
    fresh = model.refitted(picture, np.asarray(layer.data))
    np.testing.assert_array_equal(viewer.layers["preview"].data, fresh.predict(picture))


def test_an_existing_labels_layer_is_enough(viewer, controller, picture, strokes, segment):
    viewer.add_image(picture)
    own = viewer.add_labels(np.choose(strokes, [0, 5, 70000]).astype(np.int32))
    controller.wait()
    assert len(viewer.layers) == 2
    result = segment(controller)
    assert result.data[30, [10, 70]].tolist() == [5, 70000]
    for class_id in (5, 70000):
        assert result.get_color(class_id) == pytest.approx(own.get_color(class_id), abs=0.005)


def test_start_painting_leaves_the_users_own_labels_alone(viewer, controller, picture, strokes):
    viewer.add_image(picture)
    own = viewer.add_labels(strokes)
    controller.painting.start()
    assert controller.session.entry.strokes is not own
    assert not controller.session.entry.strokes.data.any()


def test_a_stray_labels_layer_never_joins_the_training(viewer, painted, picture, strokes):
    painted.session.choose(painted.session.entry_of(viewer.add_image(picture[::-1])))
    viewer.add_labels(strokes * 3)
    painted.wait()
    assert painted.trainer.request.counts == {1: 2, 2: 2}


@pytest.mark.parametrize(
    ("labels", "words"),
    [
        (None, "no strokes"),
        (np.zeros((64, 80), int), "no strokes"),
        (np.eye(64, 80, dtype=int), "Only one class"),
        (np.eye(30, 31, dtype=int), r"(30, 31), but 'cells' (YX) needs (64, 80)"),
        (np.arange(64 * 80).reshape(64, 80), "instance mask"),
    ],
)
def test_unusable_labels_get_a_plain_message(viewer, controller, picture, labels, words):
    viewer.add_image(picture, name="cells")
    if labels is not None:
        viewer.add_labels(labels)
    controller.attempt(controller.results.segment)
    controller.wait()
    assert words in controller.session.problem


@both_methods
def test_several_images_each_keep_their_strokes(viewer, painted, picture, paint, strokes):
    painted.session.choose(
        painted.session.entry_of(viewer.add_image(picture[::-1] + 1, name="more"))
    )
    paint(painted)
    painted.session.choose(painted.session.entry_of(viewer.layers["cells"]))
    painted.wait()
    assert painted.trainer.trained.model.explanation_.n_images == 2
    assert [x.name for x in viewer.layers if x.visible] == ["cells", "preview", "cells strokes"]
    np.testing.assert_array_equal(painted.session.entries[1].work.strokes, strokes)


@pytest.mark.parametrize("doomed", ["cells", "cells strokes", "preview"])
def test_renaming_and_deleting_while_work_runs_loses_no_stroke(viewer, painted, doomed):
    image, layer = viewer.layers["cells"], viewer.layers["cells strokes"]
    layer.paint((30, 10), 1)
    before = layer.data.copy()
    painted.results.segment()
    while not painted.work.job:
        painted.tick()
    viewer.layers.remove(doomed)
    image.name, layer.name = "<b>x", "=1+1"
    painted.wait()
    painted.images.choose(painted.session.entries[0])
    painted.painting.start()
    painted.wait()
    assert painted.session.problem == ""
    np.testing.assert_array_equal(painted.session.entry.strokes.data, before)


def test_removing_a_class_erases_its_strokes_until_undo(viewer, painted, strokes):
    layer = viewer.layers["cells strokes"]
    painted.painting.remove_class(2)
    painted.wait()
    assert (list(painted.session.classes), layer.data.max()) == ([1], 1)
    layer.undo()
    painted.wait()
    np.testing.assert_array_equal(layer.data, strokes)
    assert list(painted.session.classes) == [1, 2]


def test_keys_switch_the_class(viewer, painted):
    painted.painting.add_class()
    layer, brushes = viewer.layers["cells strokes"], []
    for key in ("N", "N", "Alt-3"):
        painted.keys[key]()
        brushes.append(layer.selected_label)
    assert brushes == [1, 2, 3]


def test_cancel_adds_nothing(viewer, painted, monkeypatch):
    def endless(request, progress):
        while True:
            progress(0, "")

    monkeypatch.setattr(training, "train", endless)
    painted.session.configure(method="wrapper")
    painted.results.segment()
    while not painted.job:
        painted.tick()
    painted.cancel()
    painted.wait()
    assert (len(viewer.layers), painted.session.problem) == (3, "")


def test_the_warm_up_shows_until_each_rehearsal_has_run_once(controller, start_warm_up):
    runs, own = [], controller.warm_up
    rehearsals = rehearsal.showing, rehearsal.segmenting, rehearsal.counting, rehearsal.filtering
    start_warm_up(own, *rehearsals, runs.append, runs.append)
    assert own.note == warm_up.NOTE
    controller.wait()
    assert (len(runs), own.note, controller.session.problem) == (1, "", "")


def test_a_job_queue_drops_stale_work():
    queue, gate, results = JobQueue(pytest.fail), threading.Event(), []
    queue.start(lambda _: gate.wait(), results.append)
    queue.restart(lambda _: "new", results.append)
    gate.set()
    queue.join()
    while queue.deliver():
        pass
    assert results == ["new"]


def test_the_widgets_import_neither_scikit_learn_nor_dask_arrays_on_the_gui_thread():
    code = (
        "import sys, napari_pixelsieve.widgets.segment.widget, napari_pixelsieve.widgets.gabor;"
        "print('sklearn' in sys.modules or 'dask.array' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
