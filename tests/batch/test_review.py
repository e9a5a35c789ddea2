"""Strangers, review marks, and the page."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from batch_files import labels_in, run, save, scene, statuses, stream_everything, table_in, trained
from imagecodecs import imread
from scenes import agreement, lines_on, rock, three_textures

from pixelsieve import Image, Segmenter, segmenter
from pixelsieve.batch import Batch, read_review, set_checked, summary
from pixelsieve.exposure.examination import Doubt, Examination
from pixelsieve.report.thumbnails import thumbnail

CHECKS = {
    "good.tif": Examination((Doubt(1 / 9, "It fits"),), (2.0,), (-3.0,)),
    "odd.tif": Examination((Doubt(7 / 3, "It is odd"),), (1.0,), (0.0,)),
    "alien.tif": Examination((Doubt(99, "It is alien"),), (1.0,), (0.0,), is_stranger=True),
}


@pytest.fixture
def checked(monkeypatch):
    """Three images, each with a planted check."""
    real = segmenter.Segmenter.predictor

    def predictor(self, opened, force):
        found = real(self, opened, force=force)
        object.__setattr__(found, "examination", CHECKS[opened.image.name])
        return found

    monkeypatch.setattr(segmenter.Segmenter, "predictor", predictor)
    for seed, name in enumerate(CHECKS):
        save(f"in/{name}", scene(seed=seed)[0])


@pytest.mark.parametrize("is_streamed", [False, True])
def test_a_stranger_fails_alone_and_a_doubtful_image_is_marked(checked, monkeypatch, is_streamed):
    if is_streamed:
        stream_everything(monkeypatch.setattr)
    for status in ("segmented", "already done"):
        outcomes = Batch(trained(), "in", "out").run()
        assert [outcome.status for outcome in outcomes] == ["failed", status, status]
        assert "--force" in outcomes[0].message
        assert "1 marked for review: odd.tif." in summary(outcomes)
    columns = "image", "familiarity", "needs_review", "reason", "gain", "offset"
    assert [[row[name] for name in columns] for row in table_in(Path("out"))[::2]] == [
        ["good.tif", "0.9", "False", "It looks like the training images.", "2", "-3"],
        ["odd.tif", "0.3", "True", "It is odd.", "1", "0"],
    ]
    entries = read_review("out").entries
    assert [entry.name for entry in entries] == ["alien.tif", "odd.tif", "good.tif"]
    assert [entry.labels and entry.labels.exists() for entry in entries] == [None, True, True]
    assert all(entry.path.samefile(f"in/{entry.name}") for entry in entries)
    assert {imread(entry.thumbnail).shape for entry in entries} == {(64, 80, 3)}


def test_a_stranger_stays_in_the_review_until_it_is_forced(checked):
    statuses("in")
    statuses("in/good.tif")
    shutil.move("out", "moved")
    stranger = read_review("moved").entries[0]
    assert (stranger.name, stranger.labels, stranger.thumbnail.exists()) == (
        "alien.tif",
        None,
        True,
    )
    trained().save("m.sieve")
    assert "2 marked for review" in run("predict", "m.sieve", "in", "-o", "moved", "--force")
    assert [entry.labels.exists() for entry in read_review("moved").entries] == [True] * 3
    assert statuses("in", "moved") == ["already done"] * 3


def test_the_command_refuses_real_strangers_and_matches_a_dim_image():
    (painted, truth), (other, other_truth) = rock(0), rock(1)
    Segmenter("basic").fit(painted, lines_on(truth)).save("m.sieve")
    stripes = three_textures(0, (192, 576))[0][:, :192]
    stripes = (stripes - stripes.mean()) / stripes.std() * painted.std() + painted.mean()
    images = {"same": other, "dim": other // 2, "negative": 255 - other, "stripes": stripes}
    for name, image in images.items():
        save(f"in/{name}.tif", image)
    printed = run("predict", "m.sieve", "in", "-o", "out", status=1)
    assert re.search(r"stripes\.tif.*--force", printed)
    rows = {row["image"]: row for row in table_in(Path("out"))}
    assert {name: row["needs_review"] for name, row in rows.items()} == {
        "dim.tif": "False",
        "negative.tif": "True",
        "same.tif": "False",
    }
    assert float(rows["dim.tif"]["gain"]) == pytest.approx(0.5, rel=0.03)
    entries = read_review("out").entries
    assert {entry.name for entry in entries[:2]} == {"negative.tif", "stripes.tif"}
    assert [entry.name for entry in entries if entry.labels is None] == ["stripes.tif"]
    assert any("inverted" in entry.reason for entry in entries[:2])
    assert all(agreement(labels_in(entry.labels), other_truth) > 0.95 for entry in entries[2:])
    assert "2 marked for review" in run("predict", "m.sieve", "in", "-o", "out", "--force")
    assert len(list(Path("out").glob("*_labels.ome.tif"))) == 4


@pytest.mark.parametrize("is_streamed", [False, True])
def test_the_table_has_the_familiarity_that_check_gives(monkeypatch, is_streamed):
    if is_streamed:
        stream_everything(monkeypatch.setattr)
    image = scene(seed=1)[0]
    statuses(save("a.tif", image))
    assert trained().model_.calibration.reference.confidence
    listed = float(table_in(Path("out"))[0]["familiarity"])
    assert listed == pytest.approx(trained().check(image).familiarity, abs=1e-4)


def test_the_page_holds_names_as_text_and_no_paths(tmp_path):
    model = trained()
    model.class_names_[1] = name = "</script><b>x<!--"
    statuses(save("in/a&b.tif", scene()[0]), model=model)
    page = Path("out/review.html").read_text("utf-8")
    data = json.loads(re.search('application/json">(.*?)</script>', page, re.DOTALL)[1])
    assert (data["classes"]["1"][0], data["entries"][0]["name"]) == (name, "a&b.tif")
    assert data["entries"][0]["fractions"]["1"] == pytest.approx(0.5, abs=0.05)
    assert data["entries"][0]["picture"].startswith("data:image/jpeg;base64,")
    assert name not in page
    assert tmp_path.name not in page


def test_the_thumbnail_has_outlines_at_the_border():
    model = trained()
    model.class_colours_ = {1: "#ff0000", 2: "#0000ff"}
    statuses(save("a.tif", scene()[0]), model=model)
    red, _, blue = imread(read_review("out").entries[0].thumbnail)[5:-5, 5:-5].mean(axis=0).T
    assert 5 + np.argmax(red - blue) == pytest.approx(39, abs=1)
    assert 5 + np.argmax(blue - red) == pytest.approx(40, abs=1)
    assert abs(red - blue)[5:25].max() < 10


def test_a_new_run_shows_what_it_changed_and_a_tick_lapses_with_the_labels():
    for name in "abc":
        save(f"in/{name}.tif", scene()[0])
    statuses("in")
    first = {entry.name: entry for entry in read_review("out").entries}
    assert not any(entry.before or entry.checked for entry in first.values())
    for entry in first.values():
        set_checked("out", entry)
    save("in/a.tif", scene()[0][:, :60])
    save("in/b.tif", scene()[0][:, :50])
    for _ in range(2):  # a run that changes nothing keeps the comparison
        statuses("in", overwrite=True)
        a, b, c = sorted(read_review("out").entries, key=lambda entry: entry.name)
        assert (a.before.fractions, c.before) == (first["a.tif"].fractions, None)
        assert [x.share_change for x in (a, b, c)] == pytest.approx([1 / 6, 0.3, 0], abs=0.03)
        assert [imread(x).shape[1] for x in (b.before.thumbnail, b.thumbnail)] == [80, 50]
        assert [x.checked for x in (a, b, c)] == [False, False, True]
    assert Path("out/review.html").read_text("utf-8").count("data:image/jpeg") == 5
    set_checked("out", c, False)
    assert not any(entry.checked for entry in read_review("out").entries)


@pytest.mark.parametrize("dtype", ["u1", "u2"])
def test_a_thumbnail_keeps_the_hue_of_a_colour_picture(dtype):
    pink = (np.linspace(0.5, 1, 64)[:, None, None] * np.ones((64, 3)) * (250, 120, 180)).astype(
        dtype
    )
    red, green, blue = imread(thumbnail(Image(pink, "YXC"), None, {}))[40, 30].astype(int)
    assert red > blue + 30 > green + 60


def test_a_page_of_ones_own_is_not_replaced():
    trained().save("m.sieve")
    Path("review.html").write_text("mine")
    assert "review.html exists" in run(
        "predict", "m.sieve", save("a.tif", scene()[0]), "-o", ".", status=1
    )


@pytest.mark.parametrize("is_poor", [False, True])
def test_the_summary_says_so_if_the_model_is_poor_by_its_own_estimate(is_poor):
    image, truth = rock(0)
    if is_poor:
        truth = rock(5)[1]  # strokes that have nothing to do with the image
    model = Segmenter("basic").fit(image, lines_on(truth))
    outcomes = Batch(model, save("a.tif", image), "out").run()
    assert ("poor by its own estimate" in summary(outcomes)) == is_poor
