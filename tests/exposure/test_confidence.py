"""An image of which the model is unsure is marked, at no cost to a prediction."""

import copy
from dataclasses import replace

import dask.array as da
import numpy as np
import pytest
from scenes import agreement, lines_on, rock

from pixelsieve import Image, Segmenter
from pixelsieve.exposure.confidence import ScoreSample, confidence_lost
from pixelsieve.exposure.examination import Examination
from pixelsieve.image.boxes import Region, split, whole, within
from pixelsieve.model.familiarity import check_of
from pixelsieve.model.predictor import Predictor

PAINTED, PAINTED_TRUTH = rock(0)
OTHER, TRUTH = rock(1)


@pytest.fixture(scope="module")
def stone():
    return Segmenter("basic", learner="trees").fit(PAINTED, lines_on(PAINTED_TRUTH))


@pytest.fixture
def tiles(monkeypatch):
    """Counts the tiles that are scored."""
    real, seen = Predictor._tile, []
    monkeypatch.setattr(Predictor, "_tile", lambda *own: seen.append(1) or real(*own))
    return seen


def test_the_loss_is_that_of_the_iou_which_the_probabilities_expect():
    rng = np.random.default_rng(0)
    shares = rng.dirichlet([2, 0.5, 0.3], 200_000).T
    truth = (rng.random(shares.shape[1]) > shares.cumsum(axis=0)).sum(axis=0)
    pairs = [(truth == label, shares.argmax(axis=0) == label) for label in range(3)]
    iou = np.mean([(a & b).sum() / (a | b).sum() for a, b in pairs])
    assert confidence_lost(np.sqrt(shares), 0.9) == pytest.approx(0.9 - iou, abs=0.005)


def test_ever_finer_pores_are_marked(stone):
    scenes = [rock(1, (192 * step, 192 * step)) for step in (1, 2, 4)]
    images, truths = (
        [own[:: len(own) // 192, :: len(own) // 192] for own in part]
        for part in zip(*scenes, strict=True)
    )
    checks = [stone.check(image) for image in images]
    first, _, last = map(agreement, map(stone.predict, images), truths)
    assert first > 0.95 > 0.9 > last
    assert checks[0].familiarity > checks[1].familiarity > checks[2].familiarity
    assert (checks[0].needs_review, checks[-1].needs_review) == (False, True)


@pytest.mark.parametrize(("probability", "is_marked"), [(0.99, False), (0.7, True)])
def test_the_models_doubt_alone_is_enough_for_a_mark(probability, is_marked):
    first = np.tile([probability, 1 - probability], 2000)
    check = check_of(Examination(confidence=0.95), np.array([first, 1 - first]))
    assert check.needs_review == ("less sure" in check.reason) == is_marked


@pytest.mark.parametrize("shares", [(0.03, 0.05), (0.8, 0.1), (0.4, 0), (0, 0)])
def test_a_rare_or_absent_class_is_no_cause_for_doubt(stone, shares):
    assert not stone.check(rock(2, shares=shares)[0]).needs_review


def test_smoothing_by_the_user_is_no_cause_for_doubt(stone):
    smoothed = copy.copy(stone)
    smoothed.extra_smoothing_ = 8
    assert not smoothed.check(OTHER).needs_review


def test_nothing_is_segmented_twice_or_for_the_sake_of_a_refusal(stone, tiles):
    predictor = stone.predictor(OTHER)
    assert not predictor.is_stranger
    assert not tiles
    predictor.compute()
    tiles.clear()
    check = predictor.check
    assert not tiles
    assert check == stone.check(OTHER)
    assert tiles


@pytest.mark.parametrize("shape", [(1, 192, 192), (6, 192, 192), (1, 1100, 1000)])
def test_tiles_and_lazy_arrays_give_the_same_check(stone, shape):
    image = np.resize(np.tile(OTHER, (6, 6))[: shape[1], : shape[2]], shape).astype(np.float32)
    image[:, 150:170, :150] = np.nan
    expected, predictor = stone.check(image), stone.predictor(image)
    for region in predictor.regions((4, 301, 157))[1:]:
        predictor.run(region)
    assert predictor.check == expected == stone.check(da.from_array(image, 300))
    assert replace(predictor, cache={}).check == expected


@pytest.mark.parametrize("shape", [(1, 30, 45), (5, 17, 9), (9, 700, 610)])
def test_the_sample_is_the_same_however_the_image_is_cut(shape):
    scores = np.arange(np.prod(shape), dtype=np.float32).reshape(1, *shape)
    gaps, found = scores[0] % 3 == 0, []
    for tile in (shape, (2, 13, 101), (1, 333, 7)):
        sample = ScoreSample(Image(scores[0], "ZYX"), 1)
        for box in split(whole(shape), tile):
            cut = within(box, whole(shape))
            sample.note(Region(0, box), scores[:, *cut], gaps[cut])
        assert not sample.unseen
        found.append(sample.scores.tolist())
    assert found[0] == found[1] == found[2]
    assert np.all(np.array(found[0]) % 3)
    assert len(set(found[0][0])) == len(found[0][0]) > 3
