"""The one object through which results are measured, scored and written."""

import json

import dask.array as da
import numpy as np
import pytest
from batch_files import scene, strokes_of
from hypothesis import given
from hypothesis import strategies as st

from pixelsieve import Image, InputError, Segmentation, Segmenter, read_labels, write_image
from pixelsieve.image.sparse_labels import SparseLabels
from pixelsieve.model.adjustments import Adjustments
from pixelsieve.model.objects import ObjectSettings, Separation
from pixelsieve.objects.edits import Split

Y, X = np.ogrid[:40, :90]
DISCS = np.any([np.hypot(Y - 20, X - at) < 9 for at in (14, 29, 70)], axis=0)  # two of them touch
IMAGE = Image(100 * DISCS, "YX", (0.5, 0.5), "µm", "discs")
LABELS = 1 + DISCS.astype(np.uint8)
NAMES = {1: "Background", 2: "cell"}


@given(st.sampled_from(["TZYX", "ZTYX", "YXZT"]), st.booleans(), st.integers(0, 99))
def test_corrections_and_the_mask_agree_with_plain_numpy(axes, is_lazy, seed):
    rng = np.random.default_rng(seed)
    shape = tuple({"T": 2, "Z": 3, "Y": 5, "X": 7}[axis] for axis in axes)
    labels = rng.integers(1, 3, shape, np.uint8)
    mask = rng.random(shape) < 0.7
    given_labels = da.from_array(labels, 2) if is_lazy else labels
    result = Segmentation(Image(np.zeros(shape), axes), given_labels, {1: "a", 2: "b"}, mask=mask)
    expected = labels.astype(int)
    for class_id in (2, 300, 0):
        where = rng.random(shape) < 0.2
        result = result.corrected(where, class_id)
        expected[where] = class_id
    expected[~mask] = 0
    np.testing.assert_array_equal(result.labels.data, expected)
    np.testing.assert_array_equal(result.editable[1, ..., 1:], expected[1, ..., 1:])
    frames = np.moveaxis(expected, axes.index("T"), 0)
    counted = [(frame == label).sum() for frame in frames for label in (1, 2, 300)]
    assert [row.pixels for row in result.measure()] == counted


def test_a_correction_holds_where_it_changed_nothing():
    first = Segmentation(IMAGE, LABELS, NAMES)
    erased = first.corrected(np.s_[:, 50:], 1)
    grown = Segmentation(IMAGE, 2 + 0 * LABELS, NAMES, corrections=erased.corrections)
    assert grown.measure()[1].pixels == 40 * 50
    assert first.corrections is None


def test_a_row_says_what_it_counts():
    cut = Split(((0, 5, 70), (0, 35, 70)))
    result = Segmentation(IMAGE, LABELS, NAMES, edits={2: [cut]})
    assert [(row.objects, row.counted_by) for row in result.measure()] == [
        (None, None),
        (2, "connected parts"),
    ]
    objects = result.find_objects(2)
    cells = result.measure([objects])[1]
    assert (cells.objects, cells.counted_by) == (4, "separated objects")
    assert objects.table["area"].sum() == cells.size == DISCS.sum() / 4


def test_files_hold_the_corrected_labels_and_no_outline_of_the_background(tmp_path):
    result = Segmentation(IMAGE, LABELS, NAMES).corrected(np.s_[:, 50:], 1)
    result.write(tmp_path / "a.ome.tif")
    written = read_labels(tmp_path / "a.ome.tif")
    np.testing.assert_array_equal(written.data, 1 + (DISCS & (X < 50)))
    assert written.spacing == (0.5, 0.5)
    for objects, count in [(None, 1), (result.find_objects(2), 2)]:
        result.write(tmp_path / "a.geojson", objects)
        features = json.loads((tmp_path / "a.geojson").read_text())["features"]
        assert [x["properties"]["classification"]["name"] for x in features] == ["cell"] * count


def test_scores_count_only_what_is_labelled_and_inside_the_mask():
    truth = np.where(X < 50, LABELS, 1) * (Y >= 20)
    assert Segmentation(IMAGE, LABELS, NAMES, mask=(X < 50) & (Y >= 0)).score(truth).mean_iou == 1
    cell = Segmentation(IMAGE, LABELS, NAMES).score(truth).classes[1]
    assert (cell.recall, cell.precision) == (1, (truth == 2).sum() / DISCS[20:].sum())
    with pytest.raises(InputError, match="labels no pixel"):
        Segmentation(IMAGE, LABELS, NAMES).score(0 * truth)


def test_a_model_remembers_that_it_was_trained_inside_a_mask():
    image, truth = scene()
    mask = np.indices(image.shape)[0] < 48
    trained = Segmenter("basic", "cfs").fit(image, strokes_of(truth), mask=mask)
    model = Segmenter.from_bytes(trained.to_bytes(), "the model")
    assert sum(row.pixels for row in Segmentation.of(model, image, mask=mask).measure()) == 48 * 80
    with pytest.warns(UserWarning, match="trained inside a mask"):
        Segmentation.of(model, image)
    assert not trained.fit(image, strokes_of(truth)).needs_mask_


def test_strokes_outside_the_mask_of_a_stack_are_warned_of():
    image, truth = scene((3, 64, 80))
    mask = np.zeros_like(truth)
    mask[1] = 1
    with pytest.warns(UserWarning, match="576 painted pixels .* outside the mask"):
        Segmenter("basic", "cfs").fit(image, strokes_of(truth), mask=mask)


def test_whole_numbers_are_saved_as_sizes(model):
    copy = Segmenter.from_bytes(model.to_bytes(), "the model")
    copy.adjustments_ = Adjustments(objects={2: ObjectSettings(Separation(min_size=20))})
    again = Segmenter.from_bytes(copy.to_bytes(), "the model")
    assert again.object_settings_[2].separation.min_size == 20


def test_a_bare_plane_is_written_and_a_bare_stack_is_refused(tmp_path):
    write_image(tmp_path / "a.tif", LABELS)
    np.testing.assert_array_equal(read_labels(tmp_path / "a.tif").data, LABELS)
    with pytest.raises(InputError, match=r"image\.like"):
        write_image(tmp_path / "b.tif", np.stack([LABELS] * 2))


def test_an_edited_copy_gives_corrections_only_where_it_differs():
    array = Segmentation(IMAGE, LABELS, NAMES, corrections=SparseLabels((40, 90), "u4")).editable
    edited = LABELS.copy()
    edited[0, :3] = 2
    assert (array.take_edits(edited), np.count_nonzero(array.corrections)) == (True, 3)
    assert (array.take_edits(LABELS), array.corrections.blocks) == (True, {})
