"""Training from a folder that holds results of predict beside the strokes."""

import shutil
from pathlib import Path

import pytest
from batch_files import copy_plainly, labels_in, run, save, scene, speckle, strokes_of


def train(images, labels, status=0):
    words = "--features", "basic", "--learner", "trees", "-o", "new.sieve", "--overwrite"
    return run("train", images, "--labels", labels, "-r", *words, status=status)


@pytest.fixture(autouse=True)
def _results_beside_strokes(_in_a_folder_with_an_example):
    save("in/x.tif", scene()[0])
    save("in/y.tif", speckle((64, 80)))
    save("work/x_strokes.png", strokes_of(scene()[1]))
    run("predict", "m.sieve", "in", "-o", "work")
    copy_plainly("work", "copy")


@pytest.mark.parametrize("with_hidden_files", [True, False])
def test_a_copy_gives_the_same_model(with_hidden_files):
    if not with_hidden_files:
        shutil.rmtree("copy/.pixelsieve")
    said = train("in", "copy")
    assert "x.tif: labels from x_strokes.png" in said
    assert "lack of labels: y.tif" in said
    assert Path("new.sieve").read_bytes() == Path("m.sieve").read_bytes()


def test_a_result_of_unknown_history_is_not_preferred_to_strokes():
    shutil.rmtree("copy/.pixelsieve")
    Path("copy/measurements.csv").unlink()
    assert "whether it was corrected" in train("in", "copy", status=1)


def test_a_correction_goes_to_its_own_image():
    save("later/y.tif", speckle((64, 80), 1))
    run("predict", "m.sieve", "later", "-o", "copy")
    for stem in ("y", "later_y"):
        save(path := f"copy/{stem}_labels.ome.tif", strokes_of(labels_in(path)))
    assert "y.tif: labels from later_y_labels.ome.tif" in train("later", "copy")
    assert "y.tif: labels from y_labels.ome.tif" in train("in", "copy")


def test_a_result_without_its_record_is_not_learnt_silently():
    Path("bare").mkdir()
    shutil.copy("work/y_labels.ome.tif", "bare")
    assert "whether it was corrected" in train("in", "bare", status=1)
    shutil.move("bare/y_labels.ome.tif", "bare/truth.tif")
    said = run("evaluate", "m.sieve", "in/y.tif", "--labels", "bare/truth.tif")
    assert "this model's own result" in said
    assert "own result" not in run("evaluate", "m.sieve", "x.tif", "--labels", "truth.png")
