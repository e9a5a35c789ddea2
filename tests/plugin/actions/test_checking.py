import csv
import json

import numpy as np
import pytest
import tifffile
from napari.utils.key_bindings import coerce_keybinding
from scenes import lines_on, rock, three_textures
from skimage.draw import ellipse

from pixelsieve import load_model
from pixelsieve.image.view import View


def do(controller, action, *arguments, problem=""):
    controller.attempt(action, *arguments)
    controller.wait()
    assert problem in controller.session.problem if problem else not controller.session.problem


def rows_of(path):
    with path.open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def answer(controller, count, border):
    """Press the key for the middle of the view. Class 2 truly starts at `border`."""
    viewer = controller.session.viewer
    for _ in range(count):
        assert [layer.name for layer in viewer.layers if layer.visible] == ["cells", "spot check"]
        sight = viewer.layers.selection.active
        key = "2" if viewer.scene.camera.center[-1] >= border else "1"
        sight.keymap[coerce_keybinding(key)](sight)
        controller.tick()


def test_a_spot_check_corrects_the_shares_and_lasts(painted, opened, picture, tmp_path):
    checking = painted.checking
    do(painted, checking.start, 120)
    answer(painted, 50, border=20)
    do(painted, painted.projects.save, tmp_path / "p.sieveproj")
    again = opened(tmp_path / "p.sieveproj")
    again.session.viewer.add_image(picture, name="cells")
    again.wait()
    do(again, again.checking.resume)
    answer(again, 70, border=20)
    again.wait()
    assert again.session.entry.result.layer.visible
    assert "120 random points" in again.checking.summary
    do(again, again.saving.save_measurements, tmp_path / "t.csv")
    row = rows_of(tmp_path / "t.csv")[1]
    assert float(row["fraction"]) == pytest.approx(0.5, abs=0.03)
    assert float(row["corrected_fraction"]) == pytest.approx(0.75, abs=0.18)  # 5.5 deviations
    do(again, again.saving.save_report, tmp_path / "r.html")
    assert "120 random points" in (tmp_path / "r.html").read_text("utf-8")

    again.session.entry.result.layer.paint((3, 3), 2)
    do(again, again.saving.save_measurements, tmp_path / "t.csv")
    assert "corrected_fraction" not in rows_of(tmp_path / "t.csv")[0]
    assert "other labels" in again.checking.summary
    do(again, again.checking.resume, problem="have changed")


def test_scores_against_a_truth_layer(painted, viewer, segment):
    labels, truth = segment(painted).data, np.zeros((64, 80), np.uint8)
    truth[8:, :20], truth[8:, 20:] = 1, 2
    do(painted, painted.checking.score, viewer.add_labels(truth))
    expected = [
        np.sum((labels == i) & (truth == i)) / np.sum(((labels == i) | (truth == i)) & (truth > 0))
        for i in (1, 2)
    ]
    assert [row.iou for row in painted.checking.scores[1].classes] == pytest.approx(expected)


def test_a_stranger_is_previewed_but_segmented_only_by_force_or_paint(controller, viewer):
    (image, truth), session = rock(), controller.session

    def go_to(pixels):
        entry = session.entry_of(viewer.add_image(pixels))
        do(controller, controller.images.choose, entry)
        return entry

    def paint():
        controller.painting.start()
        session.entry.strokes.data = lines_on(truth)
        controller.wait()

    go_to(image)
    paint()
    assert "on this image" in controller.status
    assert controller.familiarity.doubt(go_to(image // 2)) == ""
    assert "on the painted image" in controller.status
    stripes = three_textures(0, (192, 576))[0][: len(image), : image.shape[1]]
    other = go_to((stripes - stripes.mean()) / stripes.std() * image.std() + image.mean())
    assert viewer.layers["preview"].visible
    assert controller.familiarity.is_refused(other)
    do(controller, controller.results.segment, problem="Segment anyway")
    assert other.result is None
    do(controller, controller.results.force)
    assert "needs review" in controller.results.describe(other, other.result)
    other.amend(is_forced=False)
    paint()
    do(controller, controller.results.segment)
    assert (other.result.review, controller.familiarity.doubt(other)) == ("", "")


def test_shapes_are_painted_over_the_strokes(painted, viewer, strokes):
    shapes = viewer.add_shapes(scale=(2, 2), features={"class": []})
    shapes.add_ellipses([[15, 10], [3.2, 4.2]])
    shapes.features = {"class": ["hole"]}
    do(painted, painted.importing.from_shapes, shapes)
    expected = strokes.copy()
    expected[ellipse(30, 20, 6.4, 8.4)] = 3
    np.testing.assert_array_equal(painted.session.entry.strokes.data, expected)
    assert painted.session.classes[3].name == "hole"


def test_a_stack_with_one_mask_and_a_surround(controller, viewer, paint, opened, tmp_path):
    y, x = np.ogrid[:96, :96]
    inside, mask = np.hypot(y - 47.5, x - 47.5) <= 48, np.broadcast_to(y < 80, (96, 96))
    noise = np.random.default_rng(0).integers(10, 30, (3, 96, 96))
    tifffile.imwrite(
        tmp_path / "a.tif",
        ((noise + 99 * (x >= 48)) * inside).astype("u1"),
        imagej=True,
        metadata={"axes": "ZYX"},
    )
    do(controller, controller.images.add, [tmp_path / "a.tif"])
    controller.session.set_up(mask=viewer.add_labels(mask.astype("u1")))
    paint(controller, plane=(1,), corner=(14, 8))
    do(controller, controller.projects.save, tmp_path / "p.sieveproj")
    again = opened(tmp_path / "p.sieveproj")
    do(again, again.saving.save_profile, tmp_path / "p.csv")
    assert sum(int(row["pixels"]) for row in rows_of(tmp_path / "p.csv")) == 3 * np.sum(
        inside & mask
    )
    again.objects.configure(neck=0, min_size=0, max_hole=0)
    for is_kept, measured in [(False, inside & mask), (True, mask)]:
        again.painting.adjust(keep_surround=is_kept)
        again.wait() if is_kept else do(again, again.objects.find)
        expected = (again.session.entry.result.labels == 1) & measured
        np.testing.assert_array_equal(again.objects.layer.data > 0, expected)
    do(again, again.results.measure)
    assert sum(row.pixels for row in again.results.table.rows) == 3 * mask.sum()
    do(again, again.saving.save_masks, tmp_path / "m.tif")
    expected = 255 * (again.session.entry.result.labels == 2)
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "m_2_class_2.tif"), expected)


def test_the_working_level_and_channels(controller, viewer, picture, paint, opened, tmp_path):
    fine = np.stack([0 * picture, picture]).repeat(2, 1).repeat(2, 2)
    tifffile.imwrite(tmp_path / "a.tif", fine, imagej=True, metadata={"axes": "CYX"})
    view = View(level=1, channels=(2,))
    do(controller, controller.images.add, [tmp_path / "a.tif"])
    do(controller, controller.images.set_view, view)
    np.testing.assert_allclose(controller.session.entry.image.data, picture)
    paint(controller)
    do(controller, controller.images.set_view, View(), problem="does not fit")
    do(controller, controller.projects.save, tmp_path / "p.sieveproj")
    again = opened(tmp_path / "p.sieveproj")
    do(again, again.saving.export_model, tmp_path / "m.sieve")
    assert load_model(tmp_path / "m.sieve").view_ == view
    do(again, again.saving.save_segmentation, tmp_path / "o.geojson")
    drawn = json.loads((tmp_path / "o.geojson").read_text())["features"][1]["geometry"]
    assert np.max(drawn["coordinates"][0][0], axis=0).tolist() == [160, 128]
    labels = again.session.entry.result.labels
    do(again, again.importing.from_file, tmp_path / "o.geojson")
    assert np.mean(again.session.entry.strokes.data == labels) > 0.99
    own = controller.session.entry_of(viewer.add_image(picture))
    do(controller, controller.images.choose, own, problem="a layer of your own")
