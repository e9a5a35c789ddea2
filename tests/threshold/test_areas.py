"""On plain specimens, the areas are right."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from plain_specimens import area_ratio, balls, blobs, deep_strokes, imaged, iou
from scipy import ndimage

from pixelsieve import Segmenter
from pixelsieve.recipes import METHODS


def segmented(image, truth, **options):
    return Segmenter(**options).fit(image, deep_strokes(truth)).predict(image)


@pytest.mark.parametrize("method", ["committee", "wrapper", "prism", "threshold"])
@pytest.mark.parametrize("radius", [1, 3, 10])
def test_sharp_discs_are_found_pixel_for_pixel(method, radius):
    truth = balls(radius)
    labels = segmented(imaged(truth, blur=0), truth, **METHODS[method].parameters)
    np.testing.assert_array_equal(labels, truth)


@pytest.mark.parametrize("shade", [0, 0.4])
@pytest.mark.parametrize("frame", [0, 255])
def test_a_frame_that_nobody_painted_does_not_move_the_borders(frame, shade):
    truth = blobs(4, 0.15, (256, 256))
    image = imaged(truth, (180, 120), noise=4, light=1 - shade * np.linspace(0, 1, 256))
    framed = np.pad(image, 30, constant_values=frame)
    model = Segmenter().fit(framed, np.pad(deep_strokes(truth), 30))
    labels = model.predict(framed)
    assert iou(labels[38:-38, 38:-38], truth[8:-8, 8:-8]) > 0.95
    assert (labels[:20] == (1 if frame else 2)).all()


@pytest.mark.parametrize("kind", ["inclusions", "empty planes"])
def test_unpainted_parts_of_a_volume_do_not_move_the_borders(kind):
    truth = blobs(4, 0.2, (24, 96, 96))
    is_other = blobs(3, 0.02, truth.shape, seed=1) == 2
    if kind == "empty planes":
        is_other = np.indices(truth.shape)[0] < 9
    is_scored = ~ndimage.binary_dilation(is_other, iterations=3)
    other_tone = 400 if kind == "inclusions" else 0
    image = imaged(np.where(is_other, 3, truth), (200, 150, other_tone), noise=4)
    labels = Segmenter().fit(image, deep_strokes(truth) * is_scored).predict(image)
    assert iou(labels[is_scored], truth[is_scored]) > 0.93


def test_lines_of_one_pixel_are_kept():
    truth = np.ones((128, 128), np.uint8)
    truth[8::16] = truth[:, 8::32] = 2
    np.testing.assert_array_equal(segmented(imaged(truth, blur=0, noise=12), truth), truth)


@settings(max_examples=20)
@given(
    blur=st.floats(0.5, 1.8),
    contrast=st.floats(4, 60),
    share=st.floats(0.1, 0.6),
    sign=st.sampled_from([-1, 1]),
    offset=st.sampled_from([-1000, 0, 30000]),
    seed=st.integers(0, 99),
)
def test_the_area_of_blurred_noisy_patches_is_right(blur, contrast, share, sign, offset, seed):
    truth = blobs(6, share, seed=seed)
    image = imaged(truth, (offset, offset + sign * 100), blur, 100 / contrast, seed=seed)
    labels = segmented(image, truth)
    assert area_ratio(labels, truth) == pytest.approx(1, abs=0.03)
    assert iou(labels, truth) > 0.92


def test_blur_does_not_shrink_small_discs():
    truth = balls(3.5)
    image = imaged(truth, blur=1.4, noise=4)
    assert area_ratio(1 + (image > 125), truth) < 0.92
    assert area_ratio(segmented(image, truth), truth) == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize("share", [0, 0.02, 0.5, 0.98, 1])
def test_a_model_of_small_discs_finds_any_share_in_any_shape(share):
    truth = balls(5)
    model = Segmenter().fit(imaged(truth), deep_strokes(truth))
    other = np.ones((300, 300), np.uint8)
    other[:, : round(300 * share)] = 2
    labels = model.predict(imaged(other, seed=1), force=True)
    assert np.mean(labels == 2) == pytest.approx(share, abs=1e-4)


@pytest.mark.parametrize("kind", ["gain", "offset"])
@pytest.mark.parametrize("side", [256, 700])
def test_light_so_uneven_that_the_tones_overlap_is_undone(kind, side):
    truth = blobs(4, 0.2, (side, side))
    ramp = np.linspace(0, 1, side)
    if kind == "gain":
        image = imaged(truth, (200, 110), light=1 - 0.55 * ramp, noise=5)
    else:
        image = imaged(truth, (120, 20), noise=5) + np.float32(130 * ramp)
    assert image[truth == 1].min() < np.quantile(image[truth == 2], 0.9)
    labels = segmented(image, truth)
    for part in np.split(np.arange(side), 4):
        assert iou(labels[:, part], truth[:, part]) > 0.93
        assert area_ratio(labels[:, part], truth[:, part]) == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize("black", [0, 100])
@pytest.mark.parametrize(
    "tones", [(120, 30, 220), ((120, 100), (30, 40), (220, 150))], ids=["grey", "two channels"]
)
@pytest.mark.parametrize(("shape", "radius", "gap"), [((16, 64, 96), 6, 2), ((16, 96, 192), 7, 8)])
def test_three_phases_of_a_volume_are_found_in_uneven_light(shape, radius, gap, tones, black):
    truth = np.where(balls(radius, shape, gap) == 2, 3, blobs(4, 0.25, shape)).astype(np.uint8)
    light = np.linspace(1.2, 0.6, shape[2]).reshape(-1, *[1] * (np.ndim(tones) - 1))
    image = imaged(truth, tones, light=light) + black
    axes = "ZYXC"[: image.ndim]
    labels = Segmenter().fit(image, deep_strokes(truth), axes=axes).predict(image, axes=axes)
    for label in (1, 2, 3):
        assert iou(labels, truth, label) > 0.85
        assert area_ratio(labels, truth, label) == pytest.approx(1, abs=0.06)


def test_dim_and_bright_discs_are_each_cut_at_half_their_own_height():
    truth = balls(12, gap=14)
    numbers, count = ndimage.label(truth == 2)
    is_bright = numbers % 2 == 0
    heights = np.where(is_bright, 115, 85) * (truth == 2)
    image = np.random.default_rng(0).normal(ndimage.gaussian_filter(heights * 1.0, 2), 2)
    labels = segmented(image, truth)
    halves = ndimage.maximum_filter(np.where(truth == 2, 1 + is_bright, 0), 9)
    for half in (1, 2):
        assert area_ratio(labels[halves == half], truth[halves == half]) == pytest.approx(
            1, abs=0.03
        )
    assert ndimage.label(labels == 2)[1] == count


@pytest.mark.parametrize(
    "tones",
    [(120, 30, 220), ((220, 150, 190), (235, 225, 230), (110, 70, 150))],
    ids=["grey", "rgb"],
)
def test_a_middle_tone_gets_no_shell_between_the_other_two(tones):
    truth = np.ones((160, 240), np.uint8)
    truth[:, 80:] = 1 + balls(9, (160, 160), gap=12)
    labels = segmented(imaged(truth, tones, blur=1.2, noise=4), truth)
    assert not (labels[:, 86:] == 1).any()
    assert min(iou(labels, truth, label) for label in (1, 2, 3)) > 0.95


def test_many_tones_are_told_apart():
    truth = np.uint8(np.random.default_rng(0).permutation(49).reshape(7, 7) + 1)
    truth = truth.repeat(32, axis=0).repeat(32, axis=1)
    labels = segmented(imaged(truth, np.arange(49) * 100, blur=0.6, noise=5), truth)
    assert np.mean(labels == truth) > 0.98


@pytest.mark.parametrize("step", [1, 2])
def test_balls_keep_their_volume_and_stay_round(step):
    fine = balls(6, (57, 76, 76))
    image, truth = imaged(fine, (200, 80), blur=1, noise=25)[::step], fine[::step]
    model = Segmenter().fit(image, deep_strokes(truth), spacing=(step, 1, 1))
    labels = model.predict(image)
    assert area_ratio(labels, truth) == pytest.approx(1, abs=0.04)
    one = np.s_[: 19 // step + 1, :19, :19]
    spreads = [np.argwhere(own[one] == 2).std(axis=0) for own in (labels, truth)]
    np.testing.assert_allclose(*spreads, rtol=0.04)


@pytest.mark.parametrize("gap", ["mask", "nan", "surround"])
def test_pixels_outside_the_specimen_have_no_say(gap):
    truth = blobs(5, 0.2, (160, 160))
    is_inside = np.hypot(*np.indices(truth.shape) - 79.5) < 79
    image = imaged(truth, (33000, 17000), noise=4000)
    image[~is_inside] = {"mask": 1e6, "nan": np.nan, "surround": 0}[gap]
    mask = is_inside if gap == "mask" else None
    strokes = deep_strokes(truth) * is_inside
    labels = Segmenter().fit(image, strokes, mask=mask).predict(image, mask=mask)
    on_rim = is_inside & ~ndimage.binary_erosion(is_inside, iterations=2)
    assert np.mean(labels[on_rim] == truth[on_rim]) > 0.97
    assert area_ratio(labels[is_inside], truth[is_inside]) == pytest.approx(1, abs=0.02)
    assert set(labels[~is_inside].tolist()) == {2 if gap == "surround" else 0}
