"""What each command does with good input, and how it refuses bad input."""

import json
import re
import sys
import types
import zipfile
from importlib import import_module
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
from batch_files import (
    labels_in,
    run,
    save,
    scene,
    shell_words,
    speckle,
    strokes_of,
    table_in,
    trained,
    visible,
)
from sklearn.metrics import balanced_accuracy_score, jaccard_score

from pixelsieve import load_model
from pixelsieve.batch import Batch, Options, command_line
from pixelsieve.recipes import METHODS

AS_THE_EXAMPLE = "--features", "basic", "--learner", "trees"
TRAIN = ["train", "x.tif", "--labels", "strokes.png", *AS_THE_EXAMPLE, "-o", "new.sieve"]
MARKUP = "[bold]<b>x:smile:[/red]"
demo = import_module("pixelsieve.cli.demo")


def test_training_gives_the_model_of_the_api_and_keeps_an_old_one():
    run(*TRAIN)
    assert Path("new.sieve").read_bytes() == Path("m.sieve").read_bytes()
    assert "--overwrite" in run(*TRAIN, "--seed", 1, status=1)
    assert "one of the inputs" in run(*TRAIN, "-o", "strokes.png", "--overwrite", status=1)
    run(*TRAIN, "--seed", 1, "--overwrite")
    assert load_model("new.sieve").random_state == 1


def test_options_take_the_place_of_a_methods_parts():
    run(
        *TRAIN,
        *[
            "--method",
            "liu-zhao",
            "--smoothing",
            "2",
            "--position",
            "--spacing",
            "2",
            "--units",
            "um",
        ],
    )
    model = load_model("new.sieve")
    wanted = METHODS["liu-zhao"].parameters | {
        "features": "basic",
        "smoothing": 2,
        "position": True,
    }
    assert wanted.items() <= model.get_params().items()
    assert (model.model_.calibration.spacing, model.model_.calibration.units) == ((2, 2), "µm")


def test_labels_are_found_by_name_or_by_order():
    for number in (10, 2, 3):
        save(f"in/s{number}.tif", scene(seed=number)[0])
    strokes = strokes_of(scene()[1])
    save("in/s10_labels.png", strokes)
    save("in/S2.png", 3 * strokes)
    said = run("train", "in/s2.tif", "in/s3.tif", "in/s10.tif", "--labels", "in", *TRAIN[4:])
    assert "lack of labels: s3.tif" in said
    words = ["in/s2.tif", "in/s10.tif", "--labels", "in/S2.png", "--labels", "in/s10_labels.png"]
    run("train", *words, *TRAIN[4:-1], "ordered.sieve")
    assert Path("ordered.sieve").read_bytes() == Path("new.sieve").read_bytes()
    assert "2 images and 1 label files" in run("train", *words[:4], "-o", "a.sieve", status=1)


def test_a_prediction_never_takes_the_place_of_painted_labels():
    Path("strokes.png").rename("x_strokes.png")
    run("predict", "m.sieve", "x.tif", "-o", ".")
    run("train", "x.tif", "--labels", ".", *AS_THE_EXAMPLE, "-o", "new.sieve")
    assert Path("new.sieve").read_bytes() == Path("m.sieve").read_bytes()
    Path("x_strokes.png").unlink()
    assert "corrected them" in run("evaluate", "m.sieve", "x.tif", "--labels", ".", status=1)
    assert "IoU 100.0%" in run("evaluate", "m.sieve", "x.tif", "--labels", "x_labels.ome.tif")
    save("x_labels.ome.tif", 3 - labels_in("x_labels.ome.tif"))
    assert "Mean IoU 0.0%" in run("evaluate", "m.sieve", "x.tif", "--labels", ".")


def test_a_slip_in_the_labels_path_is_named():
    slip = run("train", "x.tif", "truth.png", "--labels", "lables", "-o", "new.sieve", status=1)
    assert "no file or folder lables" in slip
    slip = run("train", "x.tif", "--labels", "x.tif", "-o", "new.sieve", status=1)
    assert "both as an image and as its labels" in slip


def test_labkit_strokes_bring_their_names():
    strokes = strokes_of(scene()[1])
    points = {n: np.argwhere(i == strokes.T).tolist() for i, n in ((1, "pore"), (2, "grain"))}
    Path("x.tif.labeling").write_text(
        json.dumps({"interval": {"min": [0, 0], "max": [79, 63], "n": 2}, "labels": points})
    )
    run(*TRAIN[:3], "x.tif.labeling", *TRAIN[4:], "--class-name", "2=quartz")
    assert load_model("new.sieve").class_names_ == {1: "pore", 2: "quartz"}


def test_labkit_files_that_list_their_classes_differently_agree():
    strokes = strokes_of(scene()[1])
    for stem, classes in (("a", [(1, "pore"), (2, "grain")]), ("b", [(2, "grain"), (1, "pore")])):
        save(f"in/{stem}.tif", scene()[0])
        points = {name: np.argwhere(i == strokes.T).tolist() for i, name in classes}
        interval = {"min": [0, 0], "max": [79, 63], "n": 2}
        Path(f"in/{stem}.labeling").write_text(json.dumps({"interval": interval, "labels": points}))
    run("train", "in", "--labels", "in", *TRAIN[4:])
    model = load_model("new.sieve")
    assert model.class_names_ == {1: "pore", 2: "grain"}
    assert (model.predict(scene()[0]) == scene()[1]).mean() > 0.95
    scores = json.loads(run("evaluate", "new.sieve", "in/b.tif", "--labels", "in", "--json"))
    assert scores["pooled"]["mean_iou"] > 0.95


def test_an_ilastik_project_trains(data):
    folder = data / "formats" / "ilastik"
    run(
        "train",
        folder / "2d_cells_apoptotic_1channel.png",
        "--labels",
        folder / "pc.ilp",
        *TRAIN[4:],
    )
    assert len(load_model("new.sieve").classes_) >= 2


def test_an_extra_image_is_asked_for_by_name():
    truth = scene()[1]
    save("x.tif", np.full_like(truth, 7))
    save("hints/x.tif", truth)
    run(*TRAIN, "--extra", "hint=truth.png")
    assert "--extra NAME=FILE" in run("predict", "new.sieve", "x.tif", "-o", "out", status=1)
    run("predict", "new.sieve", "x.tif", "-o", "out", "--extra", "hint=hints")
    np.testing.assert_array_equal(labels_in("out/x_labels.ome.tif"), truth)


@pytest.mark.parametrize("ending", ["ome.tif", "png", "ome.zarr"])
def test_each_format_holds_the_labels(ending):
    name = {"ome.tif": "tiff", "ome.zarr": "ome-zarr"}.get(ending, ending)
    run("predict", "m.sieve", "x.tif", "-o", "out", "--format", name)
    assert visible(Path("out")) == ["measurements.csv", f"x_labels.{ending}"]
    assert (labels_in(f"out/x_labels.{ending}") == trained().predict(scene()[0])).all()


def test_a_stack_is_refused_as_png():
    save("z.tif", speckle((5, 30, 30)), "ZYX")
    said = run("predict", "m.sieve", "z.tif", "-o", "out", "--format", "png", status=1)
    assert "Use the format tiff or ome-zarr" in said


def test_a_messy_folder():
    for name in ("s10.tif", "s2.TIF", "é b.Png"):
        save(f"in/{name}", scene()[0])
    for name in (".DS_Store", "._s2.tif", "notes.txt", "[bold]cut.tif"):
        Path("in", name).write_bytes(Path("x.tif").read_bytes()[:90])
    said = run("predict", "m.sieve", "in", "gone.tif", "-o", "out", status=1)
    assert "5 images: 3 segmented, 2 failed" in said
    assert "Failed: [bold]cut.tif, gone.tif" in said
    assert [row["image"] for row in table_in(Path("out"))[::2]] == ["s2.TIF", "s10.tif", "é b.Png"]


def test_the_copyable_command_is_the_same_batch():
    source = save("-it's $HOME; a.tif", speckle((3, 30, 30)), "ZYX")
    mask = save("m a.tif", np.ones((3, 30, 30), np.uint8), "ZYX")
    options = Options(format="ome-zarr", axes="TYX", spacing=(0.1, 0.1), units="mm", mask=mask)
    Batch(load_model("m.sieve"), source, "o ut", options).run()
    words = shell_words(command_line("m.sieve", [source], "o ut", options))
    assert "1 already done" in run(*words[1:])


def test_evaluation_agrees_with_scikit_learn():
    truth = scene()[1]
    truth[:5], truth[-5:] = 0, 7
    save("in/a.tif", speckle(truth.shape))
    save("in/b.tif", speckle((9, 9)))
    for name in "ab":
        save(f"truth/{name}.png", truth)
    said = run("evaluate", "m.sieve", "in", "--labels", "truth", "--json", status=1)
    result = json.JSONDecoder().raw_decode(said)[0]
    pair = truth[truth > 0], trained().predict(speckle(truth.shape))[truth > 0]
    assert result["pooled"]["mean_iou"] == pytest.approx(jaccard_score(*pair, average="macro"))
    assert result["pooled"]["balanced_accuracy"] == pytest.approx(balanced_accuracy_score(*pair))
    assert list(result["failures"]) == ["b.tif"]
    assert "not in the model" in run("evaluate", "m.sieve", "in/a.tif", "--labels", "truth")


def test_names_stay_text_and_the_report_stands_alone():
    names = "--class-name", f"1={MARKUP}", "--class-name", "2==1+1"
    assert MARKUP in run(*TRAIN, "--method", "rules", *names)
    model, said = load_model("new.sieve"), run("inspect", "new.sieve", "-o", "report.html")
    assert model.rules_ in said
    assert f"Features of {MARKUP}, most relevant first\n  {model.class_features_[1][0]}" in said
    page = Path("report.html").read_text(encoding="utf-8")
    assert "<b>" not in page
    assert "classes ([bold]&lt;b&gt;x:smile:[/red], =1+1)" in page
    assert "{:.0%} to {:.0%}".format(*load_model("new.sieve").estimate_.interval) in page
    assert re.findall(r'(?:src|href)="(\w*)', page) == ["data"] * 4
    assert "--overwrite" in run("inspect", "new.sieve", "-o", "report.html", status=1)
    run("predict", "new.sieve", "x.tif", "-o", "out")
    assert [row["class_name"] for row in table_in(Path("out"))] == [MARKUP, "'=1+1"]


@pytest.mark.parametrize("damage", ["truncated", "foreign", "newer", "missing"])
@pytest.mark.parametrize("words", ["inspect", "predict x.tif -o out", "evaluate x.tif --labels t"])
def test_a_bad_model_is_one_message(damage, words):
    with zipfile.ZipFile("m.sieve") as archive:
        manifest = json.loads(archive.read("model.json"))
    with zipfile.ZipFile("newer.sieve", "w") as archive:
        archive.writestr("model.json", json.dumps(manifest | {"version": 99}))
    Path("truncated.sieve").write_bytes(Path("m.sieve").read_bytes()[:500])
    Path("foreign.sieve").write_text("text")
    command, *rest = words.split()
    said = run(command, f"{damage}.sieve", *rest, status=1)
    assert said.startswith((f"Error: {damage}.sieve", f"Error: Cannot read {damage}.sieve"))
    assert said.count("\n") == 1
    assert not Path("out").exists()


@pytest.mark.parametrize(
    "words", ["--spacing 0", "--spacing a", "--extra x", "--class-name a=b", "--method x"]
)
def test_wrong_usage_has_the_status_2(words):
    assert words.split()[0] in run(*TRAIN, *words.split(), status=2)


def test_the_demo_writes_a_picture_without_a_display(monkeypatch):
    monkeypatch.setattr(demo, "_has_display", lambda: False)
    own = save(Path("d/strokes.png"), np.ones((4, 4), np.uint8)).read_bytes()
    assert "no display" in run("demo", "-o", "d")
    with PIL.Image.open("d/demo.png") as picture:
        assert np.ptp(np.asarray(picture.convert("RGB")), axis=2).mean() > 20
    assert Path("d/strokes.png").read_bytes() == own
    assert "1 segmented" in run("predict", "d/textures.sieve", "d/textures.tif", "-o", "out")


def test_the_demo_opens_napari_or_says_how_to_get_qt(monkeypatch):
    opened = []
    plugin = types.SimpleNamespace(open_demo=lambda: opened.append(True))
    monkeypatch.setitem(sys.modules, "napari_pixelsieve.contributions.demo", plugin)
    monkeypatch.setattr(demo, "_has_display", lambda: True)
    monkeypatch.setattr(demo, "find_spec", lambda name: name == "PySide6")
    run("demo")
    monkeypatch.setattr(demo, "find_spec", lambda name: None)
    assert "napari-pixelsieve[qt]" in run("demo", status=1)
    assert opened == [True]
