"""A stranger is refused, and a doubtful image is marked."""

import io
import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest
from scenes import agreement, lines_on, rock, three_textures, well
from scipy import ndimage

from pixelsieve import InputError, Segmenter, load_model
from pixelsieve import features as f

PAINTED, TRUTH = rock(0)
OTHER = rock(1)[0]
STRIPES = three_textures(0, (192, 576))[0][:, :192]
VERSION_1 = Path(__file__).parents[1] / "models" / "v1"


def fitted(image=PAINTED, **options):
    return Segmenter([f.Gaussian(1), f.Deviation(2)], "none", **options).fit(image, lines_on(TRUTH))


@pytest.fixture(scope="module")
def stone():
    return fitted()


def like_the_rock(image):
    return (image - image.mean()) / image.std() * PAINTED.std() + PAINTED.mean()


@pytest.mark.parametrize("method", ["predict", "predict_proba", "predict_uncertainty", "predictor"])
def test_a_stranger_is_refused_unless_forced(stone, method):
    stranger = like_the_rock(STRIPES)
    with pytest.raises(InputError, match=r"the image.*Paint.*force=True") as refusal:
        getattr(stone, method)(stranger)
    check = pickle.loads(pickle.dumps(refusal.value)).check
    assert check == stone.check(stranger) == stone.predictor(stranger, force=True).check
    assert check.is_stranger
    assert check.needs_review
    assert check.reason in str(refusal.value)
    assert getattr(stone, method)(stranger, force=True) is not None


@pytest.mark.parametrize("match_intensity", ["auto", True, False])
def test_inverted_contrast_is_marked(match_intensity):
    check = fitted(match_intensity=match_intensity).check(255 - OTHER)
    assert check.needs_review
    assert "inverted" in check.reason


def test_dark_nuclei_on_a_bright_ground_are_marked():
    image, truth = well(0)
    model = Segmenter("basic").fit(image, lines_on(truth))
    assert not model.check(well(1)[0]).needs_review
    assert model.check(255 - well(1)[0]).needs_review


@pytest.mark.parametrize("seed", range(1, 5))
def test_three_phases_are_told_from_their_negative_at_any_exposure(seed):
    (image, truth), other = rock(0, (256, 256)), rock(seed, (256, 256))[0]
    model = Segmenter([f.Gaussian(1)], "none").fit(image * 16.0, lines_on(truth))
    for gain, offset in [(16.0, 0), (3.0, 500)]:
        assert "inverted" in model.check((255 - other) * gain + offset).reason
        assert not model.check(other * gain + offset).needs_review


@pytest.mark.parametrize("gain", [1, 2])
def test_two_phases_that_swap_their_shares_are_no_negative(gain):
    (image, truth), (other, other_truth) = (
        rock(seed, (256, 256), (share, 0)) for seed, share in enumerate([0.8, 0.2])
    )
    model = Segmenter([f.Gaussian(1)], "none").fit(image, lines_on(truth))
    assert agreement(model.predict(other * float(gain)), other_truth) > 0.95


def test_an_extra_image_on_another_scale_is_marked():
    def hint(truth):
        return ndimage.gaussian_filter(100.0 * truth, 1)

    offered = [f.Gaussian(1), f.Extra("hint")]
    model = Segmenter(offered, "none", "trees")
    model.fit(PAINTED, lines_on(TRUTH), extras={"hint": hint(TRUTH)})
    image, truth = rock(1, shares=(0.4, 0.3))
    assert not model.check(image, extras={"hint": hint(truth)}).needs_review
    for changed in (hint(truth) / 2, hint(truth) + 500):
        check = model.check(image, extras={"hint": changed})
        assert check.needs_review
        assert "'hint'" in check.reason


def test_familiarity_falls_as_the_focus_is_lost(stone):
    images = [ndimage.gaussian_filter(OTHER.astype(float), sigma) for sigma in (0, 1, 2, 3)]
    checks = [stone.check(image) for image in (PAINTED, *images)]
    assert (np.diff([check.familiarity for check in checks]) < 0).all()
    assert [checks[n].needs_review for n in (0, 1, -1)] == [False, False, True]


def test_a_stack_with_some_strange_planes_is_marked_and_one_with_many_refused(stone):
    some, many = (np.stack([OTHER] * n + [like_the_rock(STRIPES)] * (6 - n)) for n in (4, 2))
    assert stone.check(some).needs_review
    assert not stone.check(some).is_stranger
    assert stone.check(many).is_stranger


def test_a_painted_stack_is_never_refused():
    stack, strokes = np.stack([PAINTED] + [STRIPES] * 3), np.zeros((4, 192, 192), np.uint8)
    strokes[0] = lines_on(TRUTH)
    assert not Segmenter([f.Gaussian(1)]).fit(stack, strokes).check(stack).is_stranger


def test_without_matching_another_exposure_is_marked_and_not_changed():
    model = fitted(match_intensity=False)
    check = model.check(OTHER // 2)
    assert (check.needs_review, check.is_stranger, check.gains) == (True, False, (1,))
    assert "match_intensity" in check.reason
    assert not model.predictor(OTHER // 2).source.exposures
    assert not model.check(OTHER).needs_review


def test_levelling_states_its_gain():
    check = fitted(match_intensity=True).check(OTHER * 3.0)
    assert check.gains[0] == pytest.approx(3, rel=0.05)
    assert not check.needs_review


def test_another_value_of_match_intensity_is_refused():
    with pytest.raises(InputError, match="match_intensity is 'yes'"):
        fitted(match_intensity="yes")


def test_a_model_of_version_1_marks_but_neither_matches_nor_refuses():
    model = load_model(VERSION_1 / "default.sieve")
    image = np.load(VERSION_1 / "default.npz")["image"]
    assert model.match_intensity is False
    assert not model.check(image).needs_review
    assert not model.check(0 * image).is_stranger
    dim = model.predictor(image // 2)
    assert dim.check.needs_review
    assert not dim.source.exposures
    assert not model.check(STRIPES).is_stranger


@pytest.mark.parametrize(
    ("path", "value"),
    [
        (["channels"], [1]),
        (["quantiles"], []),
        (["confidence"], 1e9),
        (["shares"], [1.0]),
        (["means", 0], [0.0]),
        (["deviations", 0, 0], 0),
        (["painted", 0, 3], [0.0]),
    ],
)
def test_a_damaged_description_is_refused_on_loading(stone, path, value):
    with zipfile.ZipFile(io.BytesIO(stone.to_bytes())) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(files["model.json"])
    holder = manifest["calibration"]["reference"]
    for key in path[:-1]:
        holder = holder[key]
    holder[path[-1]] = value
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, data in (files | {"model.json": json.dumps(manifest)}).items():
            archive.writestr(name, data)
    with pytest.raises(InputError, match=r"x\.sieve"):
        Segmenter.from_bytes(content.getvalue(), "x.sieve")


def test_a_tiny_image_is_never_refused_and_its_check_holds_plain_values(stone):
    check = stone.check(like_the_rock(STRIPES)[:40, :44])
    assert json.loads(json.dumps([check.is_stranger, check.needs_review]))[0] is False
