"""A results folder that is added to, copied, moved and corrected, and the table that it keeps."""

import os
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
import tifffile
from batch_files import (
    copy_plainly,
    labels_in,
    listed,
    run,
    save,
    scene,
    speckle,
    statuses,
    strokes_of,
    table_in,
    trained,
    visible,
)
from scipy import ndimage

from pixelsieve import InputError, Segmenter
from pixelsieve.batch import Batch, Options, Reading, find_labelled, read_review, summary
from pixelsieve.batch.results import fingerprints
from pixelsieve.batch.results.entries import PlainEntry
from pixelsieve.batch.results.record import Record, _line
from pixelsieve.features import Gaussian
from pixelsieve.storage import journal

SHAPE = (40, 44)


def plate(number, folder=None):
    folder = folder or f"screen/plate{number}"
    for well in (1, 2):
        save(f"{folder}/A{well}.tif", speckle(SHAPE, 10 * number + well))
    return folder


def count_of(seed):
    return str((trained().predict(speckle(SHAPE, seed)) == 1).sum())


@pytest.mark.parametrize("together", [True, False])
@pytest.mark.parametrize("overwrite", [True, False])
def test_a_second_plate_leaves_the_names_of_the_first(together, overwrite):
    statuses(plate(2))
    later = plate(1)
    statuses("screen" if together else later, recursive=True, overwrite=overwrite)
    assert listed() == ["A1.tif", "A2.tif", "plate1/A1.tif", "plate1/A2.tif"]
    assert listed(column="pixels") == [count_of(seed) for seed in (21, 22, 11, 12)]
    (outcome,) = Batch(trained(), "screen/plate1/A2.tif", "out").run()
    assert outcome[:2] == ("plate1/A2.tif", "already done")
    assert len(visible(Path("out"))) == 5


def test_a_name_stays_when_its_namesake_leaves():
    plate(1), plate(2)
    statuses("screen", recursive=True)
    shutil.rmtree("screen/plate1")
    assert statuses("screen", recursive=True) == ["already done"] * 2
    assert len(listed()) == 4


def test_equal_blank_wells_of_two_plates_are_two_images():
    for number in (1, 2):
        tifffile.imwrite(f"{plate(number)}/A1.tif", np.full(SHAPE, 80, np.uint8))
        assert statuses(f"screen/plate{number}") == ["segmented"] * 2
    assert len(listed()) == 4


def test_deleted_results_free_their_name():
    inputs = [save(name, speckle(SHAPE, n)) for n, name in enumerate(["x.tif", "x.png", "b/x.tif"])]
    statuses(inputs[:2])
    Path("out/x_tif_labels.ome.tif").unlink()
    statuses(inputs[2])
    assert listed() == ["x.png", "x.tif"]
    assert statuses(inputs) == ["segmented", "already done", "already done"]
    assert len(set(listed())) == 3


def test_another_ending_gives_another_image():
    statuses(save("x.tif", speckle(SHAPE, 1)))
    (outcome,) = Batch(trained(), save("x.png", speckle(SHAPE, 2)), "out").run()
    assert (outcome.files[0].name, listed()) == ("x_png_labels.ome.tif", ["x.png", "x.tif"])


@pytest.mark.parametrize("change", ["moved", "copied", "touched"])
def test_a_folder_that_moves_as_a_whole_counts_once(change):
    statuses(plate(1, "in"))
    before, folder = table_in(Path("out")), "new" if change in {"moved", "copied"} else "in"
    if change == "touched":
        os.utime("in/A1.tif", (1, 1))
    else:
        (shutil.move if change == "moved" else copy_plainly)("in", "new")
    assert statuses(folder) == ["already done"] * 2
    assert table_in(Path("out")) == before


def test_a_moved_folder_may_have_lost_an_image_but_another_plate_is_no_moved_one():
    save(f"{plate(1, 'in')}/A3.tif", speckle(SHAPE))
    statuses("in")
    shutil.move("in", "new")
    Path("new/A3.tif").unlink()
    assert statuses("new") == ["already done"] * 2
    shutil.rmtree("new")
    assert statuses(plate(2, "other")) == ["segmented"] * 2
    assert len(listed()) == 5


def test_a_row_is_that_of_the_file_that_now_has_its_name():
    statuses(plate(1, "in"))
    Path("in/A2.tif").rename("in/A3.tif")
    Path("in/A1.tif").rename("in/A2.tif")
    said = summary(Batch(trained(), "in/A3.tif", "out").run())
    assert "images that are gone: A1.tif." in said
    assert "changed since they were segmented: A2.tif." in said
    assert listed() == ["A1.tif", "A3.tif"]
    assert statuses("in") == ["failed", "already done"]
    assert statuses("in", overwrite=True) == ["segmented", "already done"]
    assert listed() == ["A1.tif", "A2.tif", "A3.tif"]
    assert listed(column="pixels") == [count_of(seed) for seed in (11, 11, 12)]


def test_a_default_pixel_size_is_for_the_files_that_state_none():
    save("in/a.tif", speckle(SHAPE), spacing=(2, 2), units="nm")
    save("in/b.tif", speckle(SHAPE))
    assert "no pixel size (--default-spacing): b.tif." in summary(Batch(trained(), "in", "x").run())
    for expected in ("segmented", "already done"):
        assert statuses("in", default_spacing=0.5, units="um") == [expected] * 2
    sides = [float(row["size"]) / int(row["pixels"]) for row in table_in(Path("out"))[::2]]
    assert (sides, listed(column="unit")) == ([4, 0.25], ["nm²", "µm²"])
    with pytest.raises(InputError, match="positive numbers"):
        Options(spacing="fine")


def test_a_model_from_inside_a_mask_says_when_it_measures_a_whole_frame():
    model = trained()
    model.needs_mask_ = True
    outcomes = Batch(model, save("a.tif", scene()[0]), "out").run()
    assert "trained inside a mask" in summary(outcomes)
    assert listed(column="needs_review") == ["True"]
    assert "trained inside a mask" in listed(column="reason")[0]
    masked = Batch(model, "a.tif", "masked", Options(mask=save("m.png", scene()[1]))).run()
    assert summary(masked) == "1 image: 1 segmented."


def test_reading_a_folder_writes_nothing():
    statuses(save("in/a.tif", speckle(SHAPE)))
    save("out/a_labels.ome.tif", np.ones(SHAPE, np.uint8))
    files = {path: path.read_bytes() for path in Path("out").rglob("*") if path.is_file()}
    Batch(trained(), "in", "out")
    assert len(find_labelled("in", ["out"], Reading())[0]) == len(read_review("out").entries) == 1
    assert {path: path.read_bytes() for path in Path("out").rglob("*") if path.is_file()} == files


@pytest.mark.parametrize("file_format", ["tiff", "ome-zarr"])
def test_a_copied_project_is_added_to(file_format):
    options = {"format": file_format, "probabilities": True}
    statuses(plate(1, "old/in"), "old/out", **options)
    copy_plainly("old", "new")
    save("new/in/B.tif", speckle(SHAPE))
    assert statuses("new/in", "new/out", **options) == ["already done"] * 2 + ["segmented"]
    assert table_in(Path("new/out"))[:4] == table_in(Path("old/out"))
    assert listed("new/out", "edited") == ["False"] * 3


def test_a_corrected_result_is_kept_and_measured_as_it_is():
    save("in/a.tif", speckle((2, *SHAPE)), "TYX", (0.5, 0.5), "µm")
    statuses("in")
    labels = labels_in(path := Path("out/a_labels.ome.tif"))
    tifffile.imwrite(path, labels.astype(np.uint16))
    assert statuses("in") == ["already done"]
    assert listed(column="edited") == ["False"] * 2
    model = listed(column="model")
    labels[1, :9], labels[1, 20:25, :7], labels[0, -3:] = 2, 7, 0
    times = path.stat()
    tifffile.imwrite(path, labels.astype(np.uint16))
    os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert statuses("in") == ["already done"]
    rows = table_in(Path("out"))
    planes = [plane == label for plane in labels for label in (1, 2, 7)]
    assert [(float(row["size"]), int(row["objects"])) for row in rows] == [
        (0.25 * plane.sum(), ndimage.label(plane, np.ones((3, 3)))[1]) for plane in planes
    ]
    assert {(row["edited"], row["model"]) for row in rows} == {("True", model[0])}
    assert statuses("in", overwrite=True) == ["already done"]
    assert listed(column="edited") == ["True"] * 2


def test_a_result_that_cannot_be_measured_is_named_in_any_run():
    statuses(save("a.tif", speckle(SHAPE)))
    save("out/a_labels.ome.tif", np.ones((5, 5), np.uint8))
    trained().save("m.sieve")
    said = run("predict", "m.sieve", save("b.tif", speckle(SHAPE, 1)), "-o", "out", status=1)
    assert "a.tif: Its labels were changed, and cannot be measured" in said
    assert listed() == ["b.tif"]


def test_each_row_names_its_model():
    other = trained(seed=1)
    other.class_names_[1] = "pore"
    statuses(save("a.tif", speckle(SHAPE)))
    statuses("a.tif", format="ome-zarr")
    statuses(save("b.tif", speckle(SHAPE, 1)), model=other)
    statuses("a.tif", model=other, format="png")
    assert listed() == ["a.tif", "a.tif", "b.tif"]
    assert listed(column="class_name") == ["class 1", "pore", "pore"]
    first, second, third = listed(column="model")
    other.save("other.sieve")
    assert first != second == third
    assert second in run("inspect", "other.sieve")


@pytest.mark.parametrize("file_format", ["tiff", "ome-zarr"])
def test_no_output_of_another_model_stays_beside_new_labels(file_format):
    statuses(save("x.tif", speckle(SHAPE)), probabilities=True, format=file_format)
    assert statuses("x.tif", overwrite=True, format=file_format) == ["already done"]
    assert len(visible(Path("out"))) == 3
    assert statuses("x.tif", model=trained(seed=1), format="png") == ["failed"]
    assert statuses("x.tif", model=trained(seed=1), overwrite=True) == ["segmented"]
    assert visible(Path("out")) == ["measurements.csv", "x_labels.ome.tif"]


@pytest.mark.parametrize("file_format", ["png", "tiff"])
def test_overwriting_sets_a_correction_aside_and_says_so(file_format):
    statuses(save("in/x.tif", speckle(SHAPE)), "in/out", format="png")
    PIL.Image.fromarray(np.ones(SHAPE, np.uint8)).save("in/out/x_labels.png")
    options = Options(overwrite=True, format=file_format, recursive=True)
    said = summary(Batch(trained(seed=1), "in", "in/out", options).run())
    assert "moved to 'earlier corrections': x_labels.png" in said
    (kept,) = Path("in/out/earlier corrections").iterdir()
    assert (labels_in(kept) == 1).all()
    assert listed("in/out", "edited") == ["False"]
    assert summary(Batch(trained(seed=1), "in", "in/out", options).run()).startswith("1 image:")


def test_a_stopped_run_leaves_no_table_of_replaced_results():
    def stop(outcome):
        raise KeyboardInterrupt

    statuses(save("x.tif", speckle(SHAPE)))
    with pytest.raises(KeyboardInterrupt):
        Batch(trained(seed=1), "x.tif", "out", Options(overwrite=True)).run(report=stop)
    assert visible(Path("out")) == ["x_labels.ome.tif"]


def test_results_in_other_folders_are_no_images():
    statuses(plate(1, "in"), "in/first")
    outcomes = Batch(trained(), "in", "in/second", Options(recursive=True)).run()
    assert summary(outcomes) == "2 images: 2 segmented."


def test_files_that_are_not_read_are_counted_and_named():
    save("in/a.tif", scene()[0])
    for name in ("b.xyz", ".hidden", *(f"{n}.txt" for n in range(12))):
        Path("in", name).write_text("?")
    trained().save("m.sieve")
    save("labels/a.png", scene()[1])
    for said in (
        summary(Batch(trained(), "in", "in").run()),
        run("predict", "m.sieve", "in", "-o", "in"),
        run("evaluate", "m.sieve", "in", "--labels", "labels"),
    ):
        assert "13 files were not read" in said
        assert "9.txt, 2 more .txt, b.xyz" in said


def test_unchanged_files_are_not_read_again(monkeypatch):
    read, digest = [], fingerprints._piece_digest
    monkeypatch.setattr(fingerprints, "_CLOCK_STEP_NS", 0)
    monkeypatch.setattr(fingerprints, "_piece_digest", lambda p: read.append(p[0]) or digest(p))
    statuses(plate(1, "in"))
    assert [path.name for path in read].count("A1.tif") == 1
    read.clear()
    assert statuses("in") == ["already done"] * 2
    assert {path.suffix for path in read} == {".csv", ".html"}


def test_every_byte_of_a_large_file_counts(monkeypatch):
    monkeypatch.setattr(fingerprints, "_PIECE_BYTES", 4)
    contents = set()
    for place in range(10):
        Path("x.tif").write_bytes(bytes(place) + b"\1" + bytes(9 - place))
        contents.add(fingerprints.snapshot(Path("x.tif")).fingerprint().content)
    assert len(contents) == 10


def test_a_model_with_ones_own_feature_runs_and_resumes():
    @dataclass(frozen=True)
    class Own(Gaussian):
        pass

    pixels, truth = scene()
    model = Segmenter([Own(1.0)], "none").fit(pixels, strokes_of(truth))
    assert statuses(save("x.tif", pixels), model=model) == ["segmented"]
    np.testing.assert_array_equal(labels_in("out/x_labels.ome.tif"), model.predict(pixels))
    assert statuses("x.tif", model=model) == ["already done"]
    assert statuses("x.tif", model=model.fit(pixels, 3 - truth)) == ["failed"]


def test_further_values_need_no_new_version():
    statuses(save("x.tif", speckle(SHAPE)))
    record = Record(Path("out"))
    (labels,) = record.entries_of("x")
    record.append(replace(labels, check={"gain": 2.5}))
    assert statuses("x.tif") == ["already done"]
    assert listed(column="gain") == ["2.5"]


def test_a_newer_or_damaged_record_is_refused():
    statuses(save("x.tif", speckle(SHAPE)))
    record = Path("out/.pixelsieve/results.jsonl")
    text = record.read_text()
    record.write_text(text.replace('"version": 3', '"version": 4'))
    with pytest.raises(InputError, match="format version 4"):
        statuses("x.tif")
    record.write_text(text)
    outside = PlainEntry(file="x", kind="export", content="")
    object.__setattr__(outside, "file", "../x_labels")
    journal.append(record, _line(outside))
    with pytest.raises(InputError, match="not the name of a file in the folder"):
        statuses("x.tif")


def test_a_damaged_entry_puts_no_wrong_number_into_the_table():
    statuses(save("x.tif", speckle(SHAPE)))
    counts, record = listed(column="pixels"), Path("out/.pixelsieve/results.jsonl")
    record.write_text(record.read_text().replace(f'"class 1", {counts[0]}', '"class 1", 1'))
    assert statuses("x.tif") == ["failed"]
    assert listed(column="pixels") == counts
