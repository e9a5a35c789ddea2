"""A batch's means, its methods paragraph, and one spot check across its images."""

import json
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
from batch_files import save, table_in
from scipy import stats

from pixelsieve import InputError, Segmenter
from pixelsieve.batch import Batch, Options, summary
from pixelsieve.measurement.tables import read_table

WIDTHS = [10, 14, 20, 24]


def stripe(width, size=60):
    return np.broadcast_to(1 + (np.arange(size) < width), (size, size)).astype(np.uint8)


@pytest.fixture
def run():
    rng = np.random.default_rng(0)
    images = [rng.normal(100 * stripe(width), 3).astype(np.uint8) for width in WIDTHS]
    for number, image in enumerate(images):
        save(f"in/{number}.tif", image)
    model = Segmenter(learner="threshold").fit(images[2], stripe(20) * (np.c_[:60] % 20 == 9))
    model.class_names_ = {1: "=gap", 2: "<b>cell"}
    return lambda **options: Batch(model, "in", "out", Options(**options)).run()


def test_the_means_have_students_interval_and_follow_the_folder(run):
    run()
    assert not Path("out/summary.csv").exists()
    assert "mean class fractions over 4 images" in summary(run(summary=True, objects=2))
    shares = [float(row["fraction"]) for row in table_in(Path("out"))[1::2]]
    assert shares == pytest.approx(np.divide(WIDTHS, 60))
    row = read_table(Path("out/summary.csv"))[1]
    limits = [float(row[f"mean_fraction_{end}"]) for end in ("low", "high")]
    assert limits == pytest.approx(stats.ttest_1samp(shares, 0).confidence_interval())
    assert "95% interval" in Path("out/summary.svg").read_text("utf-8")
    methods = Path("out/methods.txt").read_text("utf-8")
    for words in ("strokes", "No correction of the exposure", "watershed", "4 objects", "28.3%"):
        assert words in methods
    save("out/0_labels.ome.tif", stripe(30))
    run(objects=2)
    assert "corrected by hand in 1 of 4 images" in Path("out/methods.txt").read_text("utf-8")
    Path("out/methods.txt").write_text("mine")
    with pytest.raises(InputError, match=r"methods\.txt exists"):
        run(summary=True)


def test_one_spot_check_corrects_the_mean(run):
    check = run(spot_check=500).means.check
    assert "<b>cell" not in Path("out/spot_check.html").read_text("utf-8")
    points = json.loads(Path("out/.pixelsieve/spot_check/points.json").read_text())["check"][
        "points"
    ]
    for index, (number, *_, x) in enumerate(points[:40]):
        middle = np.asarray(PIL.Image.open(check.picture(index)))[142, 142, 0]
        assert abs(x - WIDTHS[number]) > 25 or (middle > 128) == (x < WIDTHS[number])
    check.write_answers(["2" if x < WIDTHS[n] + 6 else "=gap" for n, *_, x in points])
    share = run(spot_check=100).means.checked.fractions[2]
    assert share.low < (np.mean(WIDTHS) + 6) / 60 < share.high < share.low + 0.08
    row = read_table(Path("out/summary.csv"))[1]
    assert (float(row["corrected_fraction"]), row["checked_points"]) == (
        pytest.approx(share.value),
        "500",
    )
    assert "Remote Sensing of Environment" in Path("out/methods.txt").read_text("utf-8")

    answers = check.answers()
    check.write_answers(["bone", *answers[1:]])
    with pytest.raises(InputError, match="'bone'"):
        run()
    check.write_answers(answers)
    save("out/0_labels.ome.tif", stripe(30))
    assert "are of other labels" in summary(run(spot_check=500))
    assert check.answers() == answers
    assert read_table(Path("out/summary.csv"))[1]["corrected_fraction"] == ""


def test_answers_saved_with_semicolons_are_refused_and_kept(run):
    run(spot_check=20)
    answers = Path("out/spot_check.csv")
    answers.write_text("point;answer\n1;2\n")
    with pytest.raises(InputError, match="Save it with commas"):
        run(spot_check=20)
    assert answers.read_text() == "point;answer\n1;2\n"


def test_a_spot_check_does_not_replace_a_page_of_the_users(run):
    run()
    Path("out/spot_check.html").write_text("mine")
    with pytest.raises(InputError, match="Move it away"):
        run(spot_check=20)
    assert Path("out/spot_check.html").read_text() == "mine"
