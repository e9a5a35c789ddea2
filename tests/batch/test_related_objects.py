"""Several kinds of object in one batch: their relations, their tracks and their exports."""

import copy
import json
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from batch_files import labels_in, run, save, statuses, stream_everything
from object_scenes import ball

from pixelsieve import InputError, Segmenter, load_model, read_image
from pixelsieve.batch import Options, command_line
from pixelsieve.features import Gaussian
from pixelsieve.model.objects import ObjectSettings, Separation

SHAPE = (60, 110)
NAMES = {1: "background", 2: "cytoplasm", 3: "nucleus", 4: "focus"}
SETTINGS = {
    2: ObjectSettings(with_classes=(3, 4), seeds=3),
    3: ObjectSettings(Separation(min_size=60), with_classes=(4,), parent=2, track=True),
    4: ObjectSettings(parent=3),
}


def cells(shift=0):
    """Two cells that touch, with two foci and none, and a stray focus."""
    labels = np.ones(SHAPE, np.uint8)
    discs = [(2, 30, 25, 22), (2, 30, 59, 15), (3, 30, 25, 14), (3, 30, 59, 8)]
    for class_id, y, x, radius in [*discs, (4, 24, 25, 3), (4, 36, 25, 3), (4, 50, 95, 3)]:
        labels[ball(SHAPE, (y, x + shift), radius)] = class_id
    return labels


def picture(labels):
    return (50 * labels + np.random.default_rng(0).normal(0, 2, labels.shape)).astype("u1")


@cache
def fitted():
    model = Segmenter([Gaussian(0.3)], "none", learner="trees", smoothing=0)
    model.fit(picture(cells()), cells())
    model.class_names_ = NAMES
    model.object_settings_ = SETTINGS
    return model


def rows(name):
    table = pd.read_csv("out/objects.csv")
    return table[table["class"] == name]


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("format", ["tiff", "ome-zarr"])
def test_a_saved_model_finds_all_related_objects(streamed, format, monkeypatch):
    if streamed:
        stream_everything(monkeypatch.setattr)
    fitted().save("m.sieve")
    assert load_model("m.sieve").object_settings_ == SETTINGS
    save("in/a.tif", picture(np.stack([cells(), cells(3)])), "TYX")
    run("predict", "m.sieve", "in", "-o", "out", "--objects", "focus", "--format", format)
    nuclei = rows("nucleus")
    assert nuclei["id"].tolist() == [1, 2, 1, 2]
    assert nuclei["count_of_4"].tolist() == [2, 0, 2, 0]
    assert nuclei["parent"].tolist() == rows("cytoplasm")["id"].tolist() == [1, 2, 3, 4]
    assert rows("focus")["parent"].tolist() == [1, 1, 0, 1, 1, 0]
    assert rows("cytoplasm")["area_of_3"].tolist() == nuclei["area_of_3"].tolist()
    assert np.asarray(labels_in(Path("out", nuclei["file"].iloc[0])))[:, 30, 59].tolist() == [2, 2]
    classes = pd.read_csv("out/measurements.csv").query("time == 0 and class_id > 1")
    assert classes["objects"].tolist() == [2, 2, 3]
    assert classes["specks_dropped"].tolist() == [0, 1, 0]
    assert classes["specks_below"].tolist() == [4, 60, 4]
    assert statuses("in", model=load_model("m.sieve"), objects=3, format=format) == ["already done"]


def test_a_corrected_file_of_nuclei_changes_their_relatives():
    save("in/a.tif", picture(cells()))
    statuses("in", model=fitted(), objects=3)
    nuclei = labels_in("out/a_objects_3.ome.tif")
    tifffile.imwrite("out/a_objects_3.ome.tif", np.where(nuclei == 1, 7, 0).astype("u4"))
    statuses("in", model=fitted(), objects=3)
    assert rows("focus")["parent"].tolist() == [7, 7, 0]
    assert len(rows("cytoplasm")) == 1


def test_unrelated_classes_each_get_their_rows_and_measured_outlines():
    model = copy.copy(fitted())
    model.object_settings_ = {}
    model.save("m.sieve")
    save("in/a.tif", picture(cells()), spacing=(0.5, 0.5), units="µm")
    options = Options(objects=["nucleus", 4], outlines="qupath")
    run(*command_line("m.sieve", ["in"], "out", options).split()[1:])
    assert [len(rows("nucleus")), len(rows("focus"))] == [2, 3]
    features = json.loads(Path("out/a_object_outlines_4.geojson").read_text())["features"]
    measured = pd.DataFrame([feature["properties"]["measurements"] for feature in features])
    assert measured["area µm^2"].tolist() == [ball(SHAPE, (9, 9), 3).sum() / 4] * 3
    assert measured["median_intensity"].tolist() == rows("focus")["median_intensity"].tolist()


@pytest.mark.parametrize(
    ("settings", "message"),
    [({3: replace(SETTINGS[3], seeds=2)}, "own seeds"), ({4: ObjectSettings(parent=9)}, "class 9")],
)
def test_impossible_relations_are_refused(settings, message):
    model = copy.copy(fitted())
    model.object_settings_ = SETTINGS | settings
    with pytest.raises(InputError, match=message):
        model.save("m.sieve")


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize(("bits", "format"), [(8, "tiff"), (16, "tiff"), (16, "ome-zarr")])
def test_probabilities_as_whole_numbers(bits, format, streamed, monkeypatch):
    if streamed:
        stream_everything(monkeypatch.setattr)
    image = np.linspace(40, 210, 60 * 110, dtype="f4").reshape(SHAPE)
    save("in/a.tif", image)
    statuses("in", model=fitted(), probability_bits=bits, format=format, force=True)
    (path,) = Path("out").glob(f"a_probabilities_{bits}bit.*")
    written = read_image(path)
    assert (written.data.dtype, written.channel_names) == (f"uint{bits}", tuple(NAMES.values()))
    expected = fitted().predict_proba(image, force=True) * (2**bits - 1)
    np.testing.assert_allclose(np.asarray(written.data), expected, atol=0.51)
