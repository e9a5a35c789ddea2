"""A batch that measures inside the specimen, or in regions."""

import json
from pathlib import Path

import numpy as np
import pytest
import tifffile
from batch_files import labels_in, run, save, statuses, stream_everything, table_in
from imagecodecs import imread
from plain_specimens import blobs, deep_strokes, imaged
from roifile import ImagejRoi, roiwrite
from typer.testing import CliRunner

from pixelsieve import InputError, Segmentation, Segmenter, load_model, read_image, with_regions
from pixelsieve.batch import Batch, Options, read_review
from pixelsieve.cli import app
from pixelsieve.measurement.tables import read_table

Y, X = np.ogrid[:80, :80]


def scan(name, radius):
    """Save a disc in air with one pore of 100 pixels in each plane. Return the disc."""
    disc = np.hypot(Y - 40, X - 40) < radius
    solid = disc.copy()
    solid[35:45, 35:45] = False
    noise = np.random.default_rng(radius).normal(50, 3, (3, 80, 80))
    save(name, (noise + 100 * solid).astype(np.uint8), "ZYX", (4, 1, 1), "µm")
    return disc


@pytest.fixture
def model():
    scan("in/a.tif", 30)
    strokes = np.zeros((3, 80, 80), np.uint8)
    strokes[1, [3, 76], 5:75], strokes[1, [25, 55], 30:50] = 1, 2
    save("strokes.tif", strokes, "ZYX")
    model = Segmenter(learner="threshold").fit(read_image("in/a.tif"), strokes)
    model.class_names_ = {1: "pore", 2: "solid"}
    return model


def shares(folder="out"):
    rows = table_in(Path(folder))
    return {(r["image"], r["region"]): float(r["fraction"]) for r in rows if r["class_id"] == "1"}


@pytest.mark.parametrize("is_streamed", [False, True])
def test_each_scan_has_its_own_specimen(model, monkeypatch, is_streamed):
    if is_streamed:
        stream_everything(monkeypatch.setattr)
    sizes = {"a.tif": scan("in/a.tif", 30).sum(), "b.tif": scan("in/b.tif", 20).sum()}
    options = Options(specimen="pore", objects=1)
    Batch(model, "in", "out", options).run()
    assert shares() == pytest.approx({(name, ""): 100 / n for name, n in sizes.items()}, rel=0.06)
    assert len(read_table(Path("out/objects.csv"))) == 2
    model.specimen_void_ = 1
    (pore, _) = Segmentation.of(model, read_image("in/a.tif")).measure()
    assert shares()["a.tif", ""] == pytest.approx(pore.fraction)

    model.specimen_void_ = None
    labels = labels_in("out/a_labels.ome.tif")
    labels[:, 35:45, 30:35] = 1
    tifffile.imwrite("out/a_labels.ome.tif", labels, photometric="minisblack")
    Batch(model, "in", "out", options).run()
    assert shares()["a.tif", ""] == pytest.approx(150 / sizes["a.tif"], rel=0.06)
    assert {outcome.status for outcome in Batch(model, "in", "out").run()} == {"failed"}


def test_the_review_shows_the_specimen_in_white(model):
    for folder, options in {"whole": Options(), "inside": Options(specimen=1)}.items():
        Batch(model, "in", folder, options).run()
        (entry,) = read_review(folder).entries
        rim = imread(entry.thumbnail)[38:43, 11]
        assert (rim.min() > 200) == (folder == "inside")


def test_the_commands_save_the_choice_with_the_model(model):
    def run(line):
        return CliRunner().invoke(app, line.split())

    train = "train in/a.tif --labels strokes.tif -o m.sieve --method threshold --class-name 1=air"
    assert "Give the id of one of" in run(f"{train} --specimen hole").output
    assert run(f"{train} --specimen air --leave-out 1").exit_code == 0
    saved = load_model("m.sieve")
    assert (saved.specimen_void_, saved.left_out_) == (1, {1})
    assert run("predict m.sieve in -o out").exit_code == 0
    rows = table_in(Path("out"))
    assert [(r["class_id"], r["fraction"], r["in_specimen"]) for r in rows] == [("2", "1", "True")]


@pytest.mark.parametrize("file", ["regions.zip", "regions.geojson"])
def test_named_outlines_get_rows(model, file):
    boxes = {"core-1": (30, 50), "=core-2": (0, 10)}
    rings = {name: [[a, a], [b, a], [b, b], [a, b]] for name, (a, b) in boxes.items()}
    roiwrite("regions.zip", [ImagejRoi.frompoints(ring, name=name) for name, ring in rings.items()])
    features = [
        {"properties": {"name": name}, "geometry": {"type": "Polygon", "coordinates": [ring]}}
        for name, ring in rings.items()
    ]
    Path("regions.geojson").write_text(json.dumps(features))
    Batch(model, "in", "out", Options(mask=file)).run()
    expected = {("a.tif", ""): 0.4, ("a.tif", "core-1"): 0.25, ("a.tif", "'=core-2"): 1}
    assert shares() == pytest.approx(expected, abs=0.015)
    rows = Segmentation.of(model, with_regions(read_image("in/a.tif"), file)).measure()
    assert [row.fraction for row in rows[::2]] == pytest.approx(list(shares().values()))
    save("out/a_labels.ome.tif", np.full((3, 80, 80), 2, np.uint8), "ZYX")
    Batch(model, "in", "out", Options(mask=file)).run()
    assert shares() == dict.fromkeys(expected, 0)


def test_a_movie_gets_a_plot_against_time():
    save("a.tif", np.random.default_rng(0).normal(100, 5, (3, 40, 50)).astype("u1"), "TYX")
    statuses("a.tif", profile_plot=True, force=True)
    assert "frame" in Path("out/a_time_course.svg").read_text("utf-8")


@pytest.mark.parametrize("choice", ["solid", 2])
def test_one_class_to_leave_out_needs_no_list(model, choice):
    Batch(model, "in", "out", Options(leave_out=choice)).run()
    assert [(row["class_name"], float(row["fraction"])) for row in table_in(Path("out"))] == [
        ("pore", 1)
    ]


def test_a_batch_can_switch_off_what_the_model_does_not_measure(model):
    Batch(model, "in", "whole").run()
    model.specimen_void_, model.left_out_ = 1, {1}
    model.save("m.sieve")
    Batch(model, "in", "stored").run()
    assert [row["class_name"] for row in table_in(Path("stored"))] == ["solid"]
    Batch(model, "in", "off", Options(specimen="none", leave_out="none")).run()
    run("predict", "m.sieve", "in", "-o", "typed", "--specimen", "none", "--leave-out", "none")
    assert shares("off") == shares("typed") == shares("whole")
    assert shares("whole")["a.tif", ""] == pytest.approx(1 - 2709 / 6400, abs=0.01)


def test_none_is_refused_if_a_class_has_that_name(model):
    model.class_names_[1] = "none"
    with pytest.raises(InputError, match="Give that class's id"):
        Batch(model, "in", "out", Options(leave_out="none"))


def test_a_porous_core_in_air_gives_its_porosity_with_no_drawn_mask():
    _, y, x = np.ogrid[:1, :128, :128]
    radius = np.hypot(y - 62, x - 67)
    is_pore = blobs(2.5, 0.16, (32, 128, 128)) == 2
    is_core = np.broadcast_to(radius < 50, is_pore.shape)
    phases = np.where(is_core & ~is_pore, 2, 1).astype(np.uint8)
    cupping = 1 + 0.1 * (radius / 50).clip(max=1) ** 2
    rings = 4 * np.sin(radius)
    save("core.tif", imaged(phases, (60, 160), noise=15, light=cupping) + np.float32(rings), "ZYX")
    strokes = deep_strokes(np.uint8(phases * is_core))
    model = Segmenter().fit(read_image("core.tif"), strokes)
    model.specimen_void_ = 1
    porosity = pytest.approx(is_pore[is_core].mean(), abs=0.015)
    assert Segmentation.of(model, read_image("core.tif")).measure()[0].fraction == porosity
    Batch(model, "core.tif", "out").run()
    assert shares() == {("core.tif", ""): porosity}
