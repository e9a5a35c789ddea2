"""A spot check draws its points fairly, and its intervals hold the truth."""

import itertools
import json

import dask.array as da
import numpy as np
import pytest
from plain_specimens import blobs, imaged
from scipy.stats import binom
from skimage.segmentation import find_boundaries

from pixelsieve import Image, InputError, NoData, SpotCheck, measure, write_measurements
from pixelsieve.measurement import strata
from pixelsieve.measurement.stratified import stratified_share
from pixelsieve.measurement.tables import read_table


def mixed(shares, shape=(90, 110), ids=None):
    """Return random labels in which the classes have these shares."""
    ids = ids or range(1, len(shares) + 1)
    return np.random.default_rng(0).choice(np.array(ids, np.uint8), shape, p=shares)


def at(array, spots):
    """Return an array's values at a spot check's points."""
    return array[tuple(spots.points.T)]


def test_points_are_distinct_shuffled_and_favour_small_classes():
    labels = mixed([0.2, 0.56, 0.235, 0.005], ids=[0, 1, 2, 3])
    spots = SpotCheck(labels)
    assert np.unique(spots.points, axis=0).shape == (100, 2)
    assert (at(labels, spots) == spots.predicted).all()
    assert np.bincount(spots.predicted) == pytest.approx([0, 61, 34, 5], abs=1)
    assert np.count_nonzero(np.diff(spots.predicted.astype(int))) > 25
    assert spots.score(spots.predicted).left_out == np.mean(labels == 0)


def test_lazy_labels_give_the_same_points_along_their_own_axes(monkeypatch):
    monkeypatch.setattr(strata, "_VOLUME_BLOCK", (2, 16, 16))
    labels = mixed([0.7, 0.3], (2, 30, 3, 20))
    spots = SpotCheck(Image(labels, "TXZY"), 400)
    lazy = SpotCheck(Image(da.from_array(labels, 13), "TXZY"), 400)
    assert (lazy.points == spots.points).all()
    assert (at(labels, spots) == spots.predicted).all()
    assert spots.points.mean(axis=0) == pytest.approx((np.array(labels.shape) - 1) / 2, rel=0.15)


def test_with_many_points_the_edges_get_more_and_the_interval_narrows(monkeypatch):
    y, x = np.ogrid[:400, :400]
    distance = np.hypot(y % 40 - 19.5, x % 40 - 19.5)
    labels, truth = (1 + (distance < radius).astype(np.uint8) for radius in (10, 10.4))

    def intervals():
        checks = [SpotCheck(labels, 1000, seed) for seed in range(40)]
        return checks[0], np.array([one.score(at(truth, one)).fractions[2] for one in checks])

    spots, found = intervals()
    is_edge = find_boundaries(labels, mode="thick")
    assert (at(is_edge, spots) == spots.at_edge).all()
    shares = np.bincount((2 * labels + is_edge).ravel()) ** (2 / 3)
    assert spots.at_edge.mean() == pytest.approx(shares[1::2].sum() / shares.sum(), abs=0.01)
    true = np.mean(truth == 2)
    assert found[:, 0].mean() == pytest.approx(true, abs=0.002)
    assert np.mean((found[:, 1] <= true) & (true <= found[:, 2])) >= 0.9
    again, answers = SpotCheck.from_dict(json.loads(json.dumps(spots.to_dict(at(truth, spots)))))
    assert again.score(answers) == spots.score(answers)
    monkeypatch.setattr("pixelsieve.measurement.spot_check.EDGES_FROM", 10**6)
    assert np.ptp(found, axis=1).mean() < 0.9 * np.ptp(intervals()[1], axis=1).mean()


def test_a_rocks_porosity_within_one_point_takes_650_answers():
    truth = blobs(4, 0.17, (16, 96, 96))
    labels = np.uint8(1 + (imaged(truth) > 90))  # a threshold that makes the pores too large
    porosity = np.mean(truth == 2)
    assert np.mean(labels == 2) > porosity + 0.02
    checks = (SpotCheck(labels, 650, seed) for seed in range(200))
    _, low, high = np.transpose([one.score(at(truth, one)).fractions[2] for one in checks])
    assert np.mean(high - low) / 2 <= 0.01
    assert np.mean((low <= porosity) & (porosity <= high)) >= 0.95


def test_across_images_each_counts_alike():
    truths = [np.full((30, 30), 2), mixed([0.8, 0.2], (4, 100, 100)), np.zeros((5, 5), int)]
    labels = [np.ones_like(truths[0]), truths[1], truths[2]]
    spots = SpotCheck.across(labels, 2000, classes=[1, 2])
    answers = [truths[n][(z, y, x)[-truths[n].ndim :]] for n, _, _, z, y, x in spots.points]
    share = spots.score(answers).fractions[2]
    assert share.low < (1 + np.mean(truths[1] == 2)) / 2 < share.high < share.low + 0.06


def test_the_estimate_weighs_each_class_by_its_area():
    labels = np.repeat([[1, 2]], [9900, 100], axis=1)
    spots = SpotCheck(labels)
    result = spots.score(np.where(spots.predicted == 2, 7, 1))
    assert result.accuracy.value == pytest.approx(0.99)
    values = {label: share.value for label, share in result.fractions.items()}
    assert values == pytest.approx({1: 0.99, 2: 0, 7: 0.01})
    assert result.fractions[2].high > 0.03


@pytest.mark.parametrize(("points", "pixels"), [((50, 50), (1, 1)), ((95, 5), (97, 3))])
def test_the_exact_coverage_holds_down_to_no_errors(points, pixels):
    points, pixels = np.array(points), np.array(pixels) * 10**6
    outcomes = np.array(list(itertools.product(*(range(min(n, 30) + 1) for n in points))))
    _, low, high = np.transpose([stratified_share(hits, points, pixels, 0) for hits in outcomes])
    for errors in itertools.product([0, 0.003, 0.01, 0.02, 0.03, 0.05, 0.08, 0.15], repeat=2):
        truth = np.average(errors, weights=pixels)
        chances = binom.pmf(outcomes, points, errors)
        assert chances.prod(axis=1)[(low <= truth) & (truth <= high)].sum() >= 0.92, errors


def test_a_class_without_answers_may_be_all_wrong():
    spots = SpotCheck(np.repeat([[1, 2]], [700, 300], axis=1))
    result = spots.score([1 if label == 1 else None for label in spots.predicted])
    assert (result.answered, result.skipped) == (64, 36)
    assert result.accuracy.low < 0.7
    assert result.fractions[2].low == 0


def test_checking_every_pixel_leaves_no_doubt():
    spots = SpotCheck(np.array([[1, 1, 2, 2]]))
    assert spots.score(at(np.array([[1, 1, 1, 2]]), spots)).accuracy == (0.75, 0.75, 0.75)


def test_zero_as_a_class():
    assert set(SpotCheck(mixed([0.5, 0.5], ids=[0, 255])).predicted) == {0, 255}
    labels = mixed([0.3, 0.3, 0.3, 0.1], ids=[0, 1, 2, 255])
    stated = Image(labels, "YX", no_data=NoData((255, 255)))
    for spots in (SpotCheck(stated), SpotCheck(labels, classes=[0, 1, 2])):
        assert set(spots.predicted) == {0, 1, 2}
    with pytest.raises(InputError, match="`classes`"):
        SpotCheck(labels).score([0] * 100)


@pytest.mark.parametrize("answers", [[1] * 99, [None] * 100, [1.5] * 100, ["a"] * 100, [-1] * 100])
def test_bad_answers_are_refused(answers):
    with pytest.raises(InputError):
        SpotCheck(mixed([0.5, 0.5])).score(answers)


def test_the_stored_form_scores_alike():
    spots = SpotCheck(mixed([0.1, 0.5, 0.4], ids=[0, 1, 2]))
    answers = [1, None, 2, 3] * 25
    stored = json.loads(json.dumps(spots.to_dict(answers)))
    again, kept = SpotCheck.from_dict(stored)
    assert (again.points == spots.points).all()
    assert again.score(kept) == spots.score(answers)
    with pytest.raises(InputError):
        SpotCheck.from_dict(stored | {"pixels": [[1, 2]]})


@pytest.mark.parametrize(("times", "checked"), [(1, [0, 1, 2]), (2, [4, 5, 6])])
def test_the_table_gets_the_result(tmp_path, times, checked):
    labels = Image(mixed([0.5, 0.5], (times, 40, 40)), "TYX")
    result = SpotCheck(labels).score([1, 1, 2, 3] * 25)
    write_measurements(tmp_path / "a.csv", measure(labels), result)
    rows = read_table(tmp_path / "a.csv")
    assert [number for number, row in enumerate(rows) if row["accuracy"]] == checked
    highs = [float(rows[number]["corrected_fraction_high"]) for number in checked]
    assert highs == pytest.approx([share.high for share in result.fractions.values()])
