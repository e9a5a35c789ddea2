"""Many small files: names, failures, and what may be replaced."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import tifffile
from batch_files import (
    labels_in,
    save,
    scene,
    speckle,
    statuses,
    table_in,
    trained,
    visible,
    write_linked_planes,
)
from sklearn.naive_bayes import GaussianNB

from pixelsieve import InputError, Segmenter, read_image
from pixelsieve.batch import Batch, Options
from pixelsieve.batch.results import folder


def test_results_equal_those_of_the_api(tmp_path):
    model, pixels = trained(), speckle((50, 70))
    save("a.tif", pixels, spacing=(0.5, 0.5), units="µm")
    options = Options(probabilities=True, uncertainty=True)
    (outcome,) = Batch(model, "a.tif", "out", options).run()
    labels, probabilities, uncertainty = map(read_image, outcome.files)
    np.testing.assert_array_equal(labels.data, model.predict(pixels))
    np.testing.assert_array_equal(probabilities.data, model.predict_proba(pixels))
    np.testing.assert_array_equal(uncertainty.data, model.predict_uncertainty(pixels))
    assert (labels.spacing, labels.units) == ((0.5, 0.5), "µm")
    areas = [float(row["size"]) for row in table_in(tmp_path / "out")]
    assert areas == [0.25 * (labels.data == label).sum() for label in (1, 2)]


@pytest.mark.parametrize(
    ("inputs", "stems"),
    [
        (["a/x.tif", "b/x.tif"], ["a_x", "b_x"]),
        (["x.tif", "x.png"], ["x_tif", "x_png"]),
        (["x.tif", "x.ome.tif"], ["x_tif", "x_ome_tif"]),
        (["a/x.tif", "b/X.tif"], ["a_x", "b_X"]),
        (["a/x.tif", "b/x.tif", "a_x.tif"], ["a_x_2", "b_x", "a_x"]),
        (["a/s/x.tif", "b/s/x.tif", "b/s/x.png"], ["a_s_x", "b_s_x_tif", "b_s_x_png"]),
        (["day 1.5.tif", "day 1.6.tif"], ["day 1.5", "day 1.6"]),
    ],
)
def test_like_names_give_separate_results(tmp_path, inputs, stems):
    images = [speckle((40, 40), seed) for seed in range(len(inputs))]
    statuses([save(name, image) for name, image in zip(inputs, images, strict=True)])
    for stem, image in zip(stems, images, strict=True):
        assert (labels_in(f"out/{stem}_labels.ome.tif") == trained().predict(image)).all()
    assert len({row["image"] for row in table_in(tmp_path / "out")}) == len(inputs)


def test_a_rerun_does_only_what_is_missing(tmp_path):
    inputs = [save(f"in/{name}.tif", speckle((40, 40))) for name in "ab"]
    assert statuses(inputs[0]) == ["segmented"]
    written = (tmp_path / "out/a_labels.ome.tif").stat().st_mtime_ns
    assert statuses("in") == ["already done", "segmented"]
    assert statuses("in", uncertainty=True) == ["segmented"] * 2
    assert (tmp_path / "out/a_labels.ome.tif").stat().st_mtime_ns == written
    (tmp_path / "out/b_labels.ome.tif").unlink()
    assert statuses(inputs[1]) == ["segmented"]
    assert [row["image"] for row in table_in(tmp_path / "out")] == ["a.tif"] * 2 + ["b.tif"] * 2


@pytest.mark.parametrize("change", ["model", "options", "input", "result"])
def test_other_results_are_replaced_only_on_request(tmp_path, change):
    tifffile.imwrite(source := tmp_path / "x.tif", speckle((40, 40)))
    statuses(source)
    result, keywords = tmp_path / "out/x_labels.ome.tif", {}
    if change == "model":
        keywords["model"] = trained(seed=1)
    elif change == "options":
        keywords["spacing"] = (2.0,)
    elif change == "input":
        before = source.stat()
        tifffile.imwrite(source, speckle((40, 40), 1))
        os.utime(source, ns=(before.st_atime_ns, before.st_mtime_ns))
    else:
        save(result, np.ones((9, 9), np.uint8))
    content = result.read_bytes()
    assert statuses(source, **keywords) == ["failed"]
    assert result.read_bytes() == content
    assert statuses(source, overwrite=True, **keywords) == ["segmented"]
    assert result.read_bytes() != content


def test_a_table_that_the_user_changed_is_kept(tmp_path):
    statuses(save("x.tif", speckle((40, 40))))
    (tmp_path / "out/measurements.csv").write_text("my notes")
    with pytest.raises(InputError, match=r"measurements\.csv exists.*--overwrite"):
        statuses("x.tif")
    assert (tmp_path / "out/measurements.csv").read_text() == "my notes"


@pytest.mark.parametrize("role", ["image", "mask"])
def test_an_input_is_never_replaced(tmp_path, role):
    other = save(tmp_path / "x_labels.ome.tif", speckle((40, 40)))
    content, inputs = other.read_bytes(), [save("x.tif", speckle((40, 40)))]
    options = Options(overwrite=True, mask=other if role == "mask" else None)
    outcome, *_ = Batch(trained(), inputs + [other] * (role == "image"), ".", options).run()
    assert "would replace the input" in outcome.message
    assert other.read_bytes() == content


def test_results_beside_the_images_are_not_taken_for_images():
    save("in/x.tif", speckle((40, 40)))
    assert statuses("in", "in") == ["segmented"]
    assert statuses("in", "in") == ["already done"]


def test_a_folder_of_slices_is_one_volume_and_no_place_for_results():
    volume = speckle((3, 40, 40))
    for number, plane in zip((9, 10, 11), volume, strict=True):
        save(f"core/s{number}.png", plane)
    assert statuses("core", stack=True) == ["segmented"]
    np.testing.assert_array_equal(labels_in("out/core_labels.ome.tif"), trained().predict(volume))
    with pytest.raises(InputError, match="part of the image"):
        statuses("core", "core", stack=True)


def test_masks_are_matched_by_name():
    pixels, truth = scene()
    for name in "ab":
        save(f"in/{name}.tif", pixels)
    save("masks/a_mask.png", truth - 1)
    done, lacking = Batch(trained(), "in", "out", Options(mask="masks")).run()
    np.testing.assert_array_equal(labels_in(done.files[0]) == 0, truth == 1)
    assert "is named after b.tif" in lacking.message


def test_a_second_run_into_one_folder_is_refused():
    def intrude(outcome):
        statuses("x.tif")

    with pytest.raises(InputError, match="Another run is writing"):
        Batch(trained(), save("x.tif", speckle((40, 40))), "out").run(report=intrude)
    assert statuses("x.tif") == ["already done"]


def test_a_stop_just_before_the_move_keeps_the_old_result_known(tmp_path, monkeypatch):
    def stop(source, target):
        raise KeyboardInterrupt

    statuses(save("x.tif", speckle((40, 40))))
    with monkeypatch.context() as patch:
        patch.setattr(folder, "move", stop)
        with pytest.raises(KeyboardInterrupt):
            statuses("x.tif", model=trained(seed=1), overwrite=True)
    with (tmp_path / "out/.pixelsieve/results.jsonl").open("a") as journal:
        journal.write('\n{"name": "x_lab')
    assert statuses("x.tif", model=trained(seed=1)) == ["failed"]
    assert statuses("x.tif") == ["already done"]
    assert visible(tmp_path / "out") == ["measurements.csv", "x_labels.ome.tif"]


def test_a_moved_output_folder_is_still_known():
    statuses(save("x.tif", speckle((40, 40))))
    shutil.move("out", "elsewhere")
    assert statuses("x.tif", "elsewhere") == ["already done"]


def test_a_model_with_ones_own_classifier_runs():
    pixels, truth = scene()
    model = Segmenter("basic", "none", GaussianNB()).fit(pixels, truth)
    assert statuses(save("x.tif", pixels), model=model) == ["segmented"]
    np.testing.assert_array_equal(labels_in("out/x_labels.ome.tif"), model.predict(pixels))


def test_a_change_to_any_file_of_an_ome_tiff_is_noticed(tmp_path):
    write_linked_planes(tmp_path, speckle((2, 30, 40)))
    assert [statuses("0.ome.tif") for _ in range(2)] == [["segmented"], ["already done"]]
    write_linked_planes(tmp_path, planes := speckle((2, 30, 40), 2), only=[1])
    assert statuses("0.ome.tif", overwrite=True) == ["segmented"]
    expected = trained().predict(planes[1])
    np.testing.assert_array_equal(labels_in("out/0_labels.ome.tif")[1], expected)


def test_a_batch_of_small_tiffs_loads_no_library_that_it_does_not_need():
    script = "import sys, pixelsieve.batch.running.batch; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"pandas", "zarr", "dask", "matplotlib"} & set(loaded)
