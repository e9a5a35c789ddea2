"""What follows when the user opens or deletes layers in napari."""

import numpy as np
import tifffile

from napari_pixelsieve import PLUGIN
from pixelsieve.image import Image
from pixelsieve.io import write_image


def test_a_deleted_mask_or_extra_layer_is_no_longer_used(controller, viewer, picture, paint):
    entry = controller.session.entry_of(viewer.add_image(picture, name="cells"))
    paint(controller)
    hint = viewer.add_image(-picture, name="hint", opacity=0.5)
    mask = viewer.add_labels(np.ones(picture.shape, np.uint8))
    controller.attempt(controller.options.offer, ["hint"])
    controller.attempt(controller.session.set_up, mask=mask)
    controller.wait()
    [inputs] = controller.trainer.trained.request.strokes
    assert (list(inputs.extras), inputs.mask is not None) == (["hint"], True)

    viewer.layers.remove(hint)
    controller.wait()
    assert (list(entry.inputs.extras), entry.inputs.mask is not None) == ([], True)
    viewer.layers.remove(mask)
    controller.wait()
    [inputs] = controller.trainer.trained.request.strokes
    assert (list(inputs.extras), inputs.mask) == ([], None)
    assert controller.session.problem == ""


def test_deleting_a_kept_copy_drops_it_but_closing_its_image_does_not(painted, viewer, segment):
    entry = painted.session.entry
    for corner in (3, 30):
        segment(painted).paint((corner, 3), 2)
        painted.attempt(painted.results.keep)
        painted.wait()
    first, second = entry.work.kept
    viewer.layers.remove(first.layer)
    painted.wait()
    assert entry.work.kept == (second,)
    viewer.layers.clear()
    painted.wait()
    assert entry.work.kept == (second,)


def test_opened_labels_become_the_result_of_the_image_that_they_are_named_after(
    controller, viewer, picture, measured, tmp_path, monkeypatch
):
    monkeypatch.setattr("napari.current_viewer", lambda: viewer)
    labels = np.ones(picture.shape, np.uint8)
    labels[:, 50:] = 2
    write_image(tmp_path / "a_labels.ome.tif", Image(labels, "YX"), {1: "#ff0000", 2: "#00ff00"})
    for name in ("a.tif", "b.tif"):
        tifffile.imwrite(tmp_path / name, picture)
        viewer.open(tmp_path / name, plugin=PLUGIN)
        controller.wait()
    first, second = controller.session.entries
    viewer.open(tmp_path / "a_labels.ome.tif", plugin=PLUGIN)
    controller.wait()
    assert (controller.session.current, second.result) == (first, None)
    assert [row[:2] for row in measured(controller)] == [(1, 64 * 50), (2, 64 * 30)]


def test_a_file_of_another_size_does_not_get_the_strokes(
    controller, viewer, picture, strokes, paint, tmp_path
):
    tifffile.imwrite(tmp_path / "a.tif", picture)
    viewer.open(tmp_path / "a.tif", plugin="napari")
    paint(controller)
    entry = controller.session.entry
    viewer.layers.clear()
    controller.wait()
    (tmp_path / "a.tif").unlink()
    tifffile.imwrite(tmp_path / "a.tif", picture[:30])
    [smaller] = viewer.open(tmp_path / "a.tif", plugin="napari")
    controller.wait()
    assert controller.session.entry_of(smaller) is not entry
    np.testing.assert_array_equal(entry.work.strokes, strokes)
