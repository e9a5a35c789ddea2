"""Batches that separate objects: their files, their table, and what later changes do to both."""

import copy
import shutil
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from batch_files import (
    copy_plainly,
    labels_in,
    run,
    save,
    speckle,
    statuses,
    stream_everything,
    trained,
    visible,
)
from object_scenes import balls

from pixelsieve import InputError, Segmenter, label_objects, measure_objects, read_image
from pixelsieve.batch import Batch, Options, command_line
from pixelsieve.batch.results.folder import ResultFolder
from pixelsieve.features import Gaussian
from pixelsieve.model.objects import Condition, ObjectRule, ObjectRules, ObjectSettings, Separation

LABELS, OBJECTS = "out/a_labels.ome.tif", "out/a_objects.ome.tif"


def picture(count, seed=0):
    mask = balls((70, 90), count, (6, 9), seed=seed) > 0
    return (50 + 100 * mask + np.random.default_rng(seed).normal(0, 4, mask.shape)).astype("u1")


@cache
def _fitted():
    image = picture(6)
    return Segmenter([Gaussian(0.7)], "none", smoothing=0).fit(image, 1 + (image > 100))


@pytest.fixture
def model():
    model = copy.copy(_fitted())
    model.class_names_, model.background_ = {1: "gap", 2: "=cell"}, 1
    save("in/a.tif", picture(6), spacing=(0.5, 0.5), units="µm")
    save("in/b.tif", picture(4, seed=1), spacing=(0.5, 0.5), units="µm")
    return model


def counts(folder="out"):
    """Each image's rows in objects.csv, once measurements.csv is seen to agree."""
    rows = pd.read_csv(f"{folder}/objects.csv").groupby("image").size().to_dict()
    classes = pd.read_csv(f"{folder}/measurements.csv").set_index(["class_id", "image"])["objects"]
    assert classes[1].isna().all()
    assert classes[2][list(rows)].to_dict() == rows
    return rows


def erase_an_object(path, value):
    tifffile.imwrite(path, np.where(labels_in(OBJECTS) == 1, value, labels_in(path)))


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("format", ["tiff", "png", "ome-zarr"])
def test_files_and_rows_are_those_of_the_functions(model, format, streamed, monkeypatch):
    if streamed:
        stream_everything(monkeypatch.setattr)
    outcome, _ = Batch(model, "in", "out", Options(objects="=cell", format=format)).run()
    image = read_image("in/a.tif")
    objects = label_objects(model.predict(image), 2, image)
    np.testing.assert_array_equal(labels_in(outcome.files[-1]), objects)
    assert counts() == {"a.tif": 6, "b.tif": 4}
    expected = measure_objects(objects, image, class_name="'=cell").assign(image="a.tif")
    table = pd.read_csv("out/objects.csv")[:6]
    pd.testing.assert_frame_equal(table[list(expected)], expected, check_dtype=False)
    assert set(table["file"]) == {outcome.files[-1].name}


def test_the_models_settings_and_rules_are_applied(model):
    rules = ObjectRules(
        (ObjectRule("clump", (Condition("solidity", None, 0.92),)),), "single", "µm"
    )
    model.object_settings_ = {2: ObjectSettings(Separation(neck=0), rules)}
    statuses("in", model=model, objects=2)
    table = pd.read_csv("out/objects.csv")
    assert counts()["a.tif"] < 6
    assert "clump" in set(table["kind"])
    assert (table["kind"] == "clump").equals(table["solidity"] <= 0.92)


def test_the_command_takes_the_class(model):
    model.save("m.sieve")
    assert "--objects 2" in command_line("m.sieve", ["in"], "out", Options(objects=2))
    run("predict", "m.sieve", "in", "-o", "out", "--objects", "2")
    assert len(pd.read_csv("out/objects.csv")) == 10


def test_time_points_are_counted_apart(model):
    save("film.tif", np.stack([picture(6), picture(0), picture(4, seed=1)]), "TYX")
    statuses("film.tif", model=model, objects=2)
    classes = pd.read_csv("out/measurements.csv")
    assert classes[classes["class_id"] == 2]["objects"].tolist() == [6, 0, 4]
    assert pd.read_csv("out/objects.csv")["time"].tolist() == [0] * 6 + [2] * 4


def test_objects_are_added_to_earlier_labels_and_outlast_other_runs(model):
    statuses("in", model=model)
    assert pd.read_csv("out/measurements.csv")["objects"][1] < 6
    stamp = Path(LABELS).stat().st_mtime_ns
    assert statuses("in", model=model, objects=2) == ["segmented"] * 2
    assert Path(LABELS).stat().st_mtime_ns == stamp
    copy_plainly("out", "copy")
    Path("copy/objects.csv").unlink()
    assert statuses("in", "copy", model, objects=2) == ["already done"] * 2
    assert statuses("in/b.tif", "copy", model) == ["already done"]
    statuses("in", "copy", model, objects=2, format="ome-zarr")
    assert counts("copy") == counts() == {"a.tif": 6, "b.tif": 4}
    shutil.rmtree("out/.pixelsieve/objects")
    assert statuses("in", model=model, objects=2) == ["segmented"] * 2


@pytest.mark.parametrize(("path", "value"), [(LABELS, 1), (OBJECTS, 0)])
def test_corrections_are_kept_and_measured(model, path, value):
    statuses("in", model=model, objects=2)
    erase_an_object(path, value)
    corrected = Path(path).read_bytes()
    *_, stale = Batch(model, "in/b.tif", "out").run()
    assert (stale.name, stale.status, "--objects" in stale.message) == ("a.tif", "failed", True)
    assert counts() == {"b.tif": 4}
    assert statuses("in", model=model, objects=2) == ["segmented", "already done"]
    assert statuses("in", model=model, objects=2) == ["already done"] * 2
    assert counts() == {"a.tif": 5, "b.tif": 4}
    table = pd.read_csv("out/objects.csv")
    assert (table["edited"].tolist(), set(table["unit"])) == ([True] * 5 + [False] * 4, {"µm"})
    assert Path(path).read_bytes() == corrected
    assert statuses("in", model=model, objects=2, overwrite=True) == ["already done"] * 2
    model.class_names_ = {1: "another", 2: "model"}
    statuses("in", model=model, objects=2, overwrite=True)
    assert counts() == {"a.tif": 6, "b.tif": 4}
    assert [x.read_bytes() for x in Path("out/earlier corrections").iterdir()] == [corrected]


def test_objects_that_were_only_saved_again_are_not_edited(model):
    statuses("in", model=model, objects=2)
    erase_an_object(OBJECTS, 1)
    statuses("in", model=model, objects=2)
    assert not pd.read_csv("out/objects.csv")["edited"].any()


def test_nothing_is_replaced_unasked_and_no_outdated_objects_stay(model):
    model.background_ = None
    save(OBJECTS, picture(1))
    assert statuses("in", model=model, objects=2) == ["failed", "segmented"]
    assert statuses("in/b.tif", model=model, objects=1, format="ome-zarr") == ["failed"]
    statuses("in/b.tif", model=model, objects=1, format="ome-zarr", overwrite=True)
    assert set(pd.read_csv("out/objects.csv")["class"]) == {"gap"}
    model.class_names_ = {1: "another", 2: "model"}
    statuses("in/b.tif", model=model, overwrite=True)
    assert visible(Path("out")) == ["a_objects.ome.tif", "b_labels.ome.tif", "measurements.csv"]
    Path("out/objects.csv").write_text("mine")
    with pytest.raises(InputError, match=r"objects\.csv exists"):
        statuses("in/b.tif", model=model, objects=2)


def test_a_run_that_stops_between_objects_and_labels_resumes(model, monkeypatch):
    publish = ResultFolder.publish

    def stop(folder, staged, result):
        if result.kind == "labels":
            raise KeyboardInterrupt
        publish(folder, staged, result)

    with monkeypatch.context() as patch:
        patch.setattr(ResultFolder, "publish", stop)
        with pytest.raises(KeyboardInterrupt):
            statuses("in", model=model, objects=2)
    assert statuses("in", model=model, objects=2) == ["segmented"] * 2
    assert counts() == {"a.tif": 6, "b.tif": 4}


@pytest.mark.parametrize(("choice", "message"), [("pore", r"1 \(gap\), 2"), (1, "background")])
def test_the_class_must_have_objects(model, choice, message):
    with pytest.raises(InputError, match=message):
        Batch(model, "in", "out", Options(objects=choice))


def test_damaged_rows_are_measured_again(tmp_path):
    path, options = save(tmp_path / "x.tif", speckle((40, 40))), Options(objects=1)
    Batch(trained(), path, tmp_path / "out", options).run()
    table = (tmp_path / "out/objects.csv").read_text("utf-8").splitlines()
    (rows,) = tmp_path.glob("out/.pixelsieve/objects/*")
    rows.write_bytes(rows.read_bytes()[:-30])
    assert Batch(trained(), path, tmp_path / "out", options).run()[0].status == "segmented"
    again = (tmp_path / "out/objects.csv").read_text("utf-8").splitlines()
    assert [line[:80] for line in again] == [line[:80] for line in table]
