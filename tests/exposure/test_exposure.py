"""Another exposure is undone, and an image that fits is left alone."""

from dataclasses import replace

import dask.array as da
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scenes import agreement, lines_on, rock, well
from scipy import ndimage

from pixelsieve import Image, Segmenter
from pixelsieve import features as f
from pixelsieve.image.boxes import whole, within

FEW = [f.Gaussian(1), f.Gaussian(2), f.Deviation(2)]
PAINTED, PAINTED_TRUTH = rock(0)
OTHER, TRUTH = rock(1)
STACK, STACK_TRUTH = map(np.array, zip(*(rock(z, (128, 128)) for z in range(20)), strict=True))


def fitted(images, strokes, features=FEW, axes=None, **options):
    return Segmenter(features, "none", smoothing=1, **options).fit(images, strokes, axes)


def unmatched(model, image):
    """The probabilities that the same classifier gives for the values as they are."""
    predictor = model.predictor(image, force=True)
    return replace(predictor, source=replace(predictor.source, exposures={})).compute(
        "probabilities"
    )


@pytest.fixture(scope="module")
def stone():
    return fitted(PAINTED, lines_on(PAINTED_TRUTH))


@pytest.fixture(scope="module")
def nuclei():
    image, truth = well(0)
    return fitted(image, lines_on(truth))


@settings(max_examples=25)
@given(st.floats(-6, 6).filter(lambda power: abs(power) > 0.2), st.floats(-3, 3))
def test_a_planted_gain_and_offset_are_found(stone, power, shift):
    gain = np.exp(power)
    predictor = stone.predictor(OTHER * gain + 100 * gain * shift)
    assert predictor.check.gains[0] == pytest.approx(gain, rel=0.02)
    assert predictor.check.offsets[0] == pytest.approx(100 * gain * shift, abs=2 * gain)
    assert not predictor.check.needs_review
    assert agreement(predictor.compute(), stone.predict(OTHER)) > 0.99


@pytest.mark.parametrize(
    "image",
    [OTHER // 2, OTHER * np.uint16(257), OTHER / 255, OTHER.astype("i2") - 1024, OTHER / 1e3 + 1e6],
    ids=["half", "16 bits", "0 to 1", "signed", "large offset"],
)
def test_other_types_give_the_right_labels(stone, image):
    assert agreement(unmatched(stone, image).argmax(axis=0) + 1, TRUTH) < 0.6
    assert agreement(stone.predict(image), TRUTH) > 0.95


@pytest.mark.parametrize(
    "image",
    [
        PAINTED,
        OTHER,
        *(PAINTED[top : top + side, -side:] for top in (0, 70) for side in (24, 48, 96)),
        *(rock(2, shares=shares)[0] for shares in [(0.03, 0.05), (0.8, 0.1), (0.1, 0.8), (0, 0)]),
        np.random.default_rng(0).normal(OTHER, 6),
        np.where(np.arange(192) < 96, OTHER, 0),
    ],
)
def test_an_image_that_fits_is_left_alone(stone, image):
    check = stone.check(image)
    assert (check.gains, check.offsets, check.is_stranger) == ((1,), (0,), False)
    np.testing.assert_array_equal(stone.predict_proba(image), unmatched(stone, image))


@pytest.mark.parametrize("shares", [(0.05, 0.05), (0.7, 0.1), (0.4, 0), (0.2, 0.6)])
def test_other_shares_survive_the_matching(stone, shares):
    image = rock(3, shares=shares)[0]
    assert agreement(stone.predict(image * 0.5), stone.predict(image)) > 0.98


@pytest.mark.parametrize("gain", [1, 0.1, 0.5, 257])
def test_an_empty_well_stays_empty(nuclei, gain):
    assert (nuclei.predict(well(1, count=0)[0] * float(gain)) == 1).all()


@pytest.mark.parametrize("count", [0, 2])
def test_a_ground_that_is_about_as_bright_as_nuclei_is_left_alone_and_marked(nuclei, count):
    check = nuclei.check(well(1, count)[0] * 2.0)
    assert (check.gains, check.needs_review) == ((1,), True)


@pytest.mark.parametrize("gain", [1, 0.1, 0.5, 1.3, 16, 257])
def test_a_sparse_well_keeps_its_nuclei(nuclei, gain):
    sparse, truth = well(2, count=2)
    found = nuclei.predict(sparse * float(gain)) == 2
    assert (found & (truth == 2)).sum() > 0.75 * (found | (truth == 2)).sum()


@pytest.mark.parametrize(("level", "noise"), [(0, 0), (0, 0.4), (2, 1), (8, 6)])
def test_a_dark_frame_is_marked_but_neither_stretched_nor_refused(stone, level, noise):
    dark = np.random.default_rng(0).normal(level, noise, OTHER.shape).clip(0).round().astype("u1")
    assert (stone.predict(dark) == 1).all()
    assert stone.check(dark).gains == (1,)
    assert stone.check(dark).needs_review


def test_a_rare_bright_phase_does_not_hide_a_darker_exposure(stone):
    image = OTHER.astype(float)
    image[:36, :36] = np.random.default_rng(0).normal(215, 6, (36, 36))
    assert stone.check(image * 0.4).gains[0] == pytest.approx(0.4, rel=0.05)
    # Here the pores about keep their tone, and the grains get that of clay.
    for gain, offset in [(0.4, 8), (0.6, 12)]:
        assert "taken as it is" in stone.check(image * gain + offset).reason


def two_stains(seed, count=20):
    (one, first), (two, second) = well(seed), well(seed + 100, count)
    return np.stack([one, two]).astype(np.float32), np.where(second == 2, 3, first)


@pytest.fixture(scope="module")
def stains():
    image, truth = two_stains(0)
    return fitted(image, lines_on(truth), [f.Gaussian(1, channel=c) for c in (0, 1)])


def test_each_channel_has_its_own_exposure(stains):
    image, truth = two_stains(0)
    changed = image * [[[3.0]], [[0.5]]] + [[[0]], [[40]]]
    assert stains.check(changed).gains == pytest.approx((3, 0.5), rel=0.15)
    assert agreement(stains.predict(changed), truth) > 0.97


@pytest.mark.parametrize("gain", [1, 3])
def test_a_channel_without_signal_gets_no_objects(stains, gain):
    image, truth = two_stains(1, count=0)
    labels = stains.predict(image * gain)
    assert not (labels == 3).any()
    assert agreement(labels, truth) > 0.97


def smear(seed, red_cells=(205, 170, 170)):
    """A white cell with a dark nucleus, among red cells that cover half of the glass."""
    rng = np.random.default_rng(seed)
    field = ndimage.gaussian_filter(rng.normal(size=(256, 256)), 10)
    radius = np.hypot(*(np.indices(field.shape) - 128))
    truth = np.select([radius < 34, radius < 48, field > np.median(field)], [4, 3, 2], 1)
    colours = np.array([(230, 225, 220), red_cells, (160, 140, 190), (110, 60, 140)], float)
    return rng.normal(ndimage.gaussian_filter(colours[truth - 1], (1, 1, 0)), 3), truth


@pytest.fixture(scope="module")
def blood():
    image, truth = smear(0)
    return fitted(image, lines_on(truth), [f.Gaussian(1, channel=c) for c in range(3)], "YXC")


@pytest.mark.parametrize("red_cells", [(195, 170, 170), (190, 160, 160), (185, 170, 170)])
def test_another_stain_of_one_class_is_no_exposure(blood, red_cells):
    check = blood.check(smear(1, red_cells)[0])
    assert (check.gains, check.offsets) == ((1, 1, 1), (0, 0, 0))


def test_a_colour_cast_is_undone(blood):
    cast = (1.3, 1, 0.8)
    assert blood.check(smear(1)[0] * cast).gains == pytest.approx(cast, rel=0.03)


@pytest.mark.parametrize("gain", [0.6, 1.6])
def test_the_nucleus_is_kept_under_another_stain_and_exposure(blood, gain):
    image, truth = smear(1, (185, 170, 170))
    labels = blood.predict(image * gain)
    assert min((labels[truth == label] == label).mean() for label in (3, 4)) > 0.95


def test_a_channel_that_no_feature_reads_has_no_say():
    image, truth = two_stains(0)
    model = fitted(image, lines_on(well(0)[1]), [f.Gaussian(1, channel=0)])
    image[1] = truth
    assert model.check(image).familiarity == 1


def test_masked_pixels_have_no_say(stone):
    inside = np.broadcast_to(np.arange(192) < 130, OTHER.shape)
    one, other = (np.where(inside, OTHER / 2, outside) for outside in (0, OTHER * 9.0))
    assert stone.check(one, mask=inside) == stone.check(other, mask=inside)
    assert stone.check(one, mask=inside).gains[0] == pytest.approx(0.5, rel=0.03)


@pytest.mark.parametrize("axes", ["ZYX", "TYX"])
@pytest.mark.parametrize("features", [FEW, [f.Gaussian(1), f.Deviation(1, depth=True)]])
def test_drift_and_bleaching_are_followed(axes, features):
    stack = (STACK * np.geomspace(200, 110, 20)[:, None, None]).astype(np.uint16)
    strokes = np.zeros_like(STACK)
    strokes[0] = lines_on(STACK_TRUTH[0])
    model = fitted(stack, strokes, features if axes == "ZYX" else FEW, axes)
    labels = model.predict(stack)
    assert min(map(agreement, labels, STACK_TRUTH)) > 0.93
    assert agreement(unmatched(model, stack)[:, -1].argmax(axis=0) + 1, STACK_TRUTH[-1]) < 0.6
    assert "gain 0.5" in model.check(stack).reason
    np.testing.assert_array_equal(model.predict(da.from_array(stack, 50)).compute(), labels)
    predictor = model.predictor(stack)
    for region in predictor.regions((7, 100, 90))[-9:]:
        expected = labels[region.time][None] if axes == "TYX" else labels
        part = predictor.run(region)[0][0]
        np.testing.assert_array_equal(part, expected[within(region.box, whole(expected.shape))])


def test_a_sudden_change_is_found_at_its_plane(stone):
    stack = STACK * np.where(np.arange(20) < 11, 1, 0.5)[:, None, None]
    assert min(map(agreement, stone.predict(stack), STACK_TRUTH)) > 0.93
    assert "abruptly at or before plane 11" in stone.check(stack).reason


@pytest.mark.parametrize("axes", ["ZYX", "TYX"])
@pytest.mark.parametrize("change", [lambda plane: plane // 2, lambda plane: 255 - plane])
def test_one_odd_plane_is_marked_and_its_neighbours_are_left_alone(stone, axes, change):
    stack = np.concatenate([STACK, STACK[::-1]])
    assert not stone.check(stack, axes).needs_review
    stack[13] = change(stack[13])
    predictor = stone.predictor(stack, axes)
    assert predictor.check.needs_review
    assert " 13" in predictor.check.reason
    assert {sum(place) for place in predictor.source.exposures} <= {13}


def test_like_planes_get_like_exposures(stone):
    """Alone, some of these planes would be matched and the others left as they are."""
    gains = 0.92 + 0.015 * (-1) ** np.arange(20)
    stack = STACK * gains[:, None, None]
    assert np.ptp([stone.check(plane).gains for plane in stack]) > 0.04
    undone = stone.predictor(stack).source.exposures
    course = [undone[0, z][0].scale if (0, z) in undone else 1 for z in range(20)]
    assert np.abs(np.diff(course)).max() < 0.015


def test_a_painted_plane_keeps_the_values_that_it_was_learnt_with():
    stack = STACK * np.linspace(1.2, 0.7, 20)[:, None, None] ** 2
    strokes = np.zeros_like(STACK)
    strokes[8] = lines_on(STACK_TRUTH[8])
    undone = fitted(stack, strokes).predictor(stack).source.exposures
    assert (0, 8) not in undone
    assert {(0, 0), (0, 19)} <= undone.keys()


def test_objects_that_fade_on_a_steady_ground_are_marked(nuclei):
    truth = well(1, count=10)[1]
    empty = well(1, count=0)[0]
    shown = ndimage.gaussian_filter(30.0 * (truth - 1), 1.5)
    steady, fading = (
        np.stack([empty + shown * strength for strength in strengths])
        for strengths in ([1, 1, 1, 1, 0], [1, 0.8, 0.6, 0.45, 0.3])
    )
    assert not nuclei.check(steady, "TYX").needs_review
    assert nuclei.check(fading, "TYX").needs_review


def test_an_empty_plane_takes_the_exposure_of_its_stack(nuclei):
    stack = np.stack([well(z, count)[0] for z, count in enumerate([0, 20, 20, 0])]) / 10
    undone = nuclei.predictor(stack).source.exposures
    assert [undone[0, z][0].scale for z in range(4)] == pytest.approx([0.1] * 4, rel=0.03)
    assert (nuclei.predict(stack)[[0, 3]] == 1).all()


@pytest.mark.parametrize("second", [OTHER * np.uint16(257), OTHER / 255, OTHER // 2])
def test_painted_images_of_two_exposures_train_together(second):
    strokes = [lines_on(PAINTED_TRUTH), lines_on(TRUTH)]
    model = fitted([PAINTED, second], strokes)
    assert model.estimated_accuracy_ > 0.9
    loaded = Segmenter.from_bytes(model.to_bytes(), "x.sieve")
    assert loaded.check(second) == model.check(second)
    assert loaded.check(second).familiarity == 1
    for one in (loaded, model.refitted([PAINTED, second], strokes)):
        assert agreement(one.predict(PAINTED), PAINTED_TRUTH) > 0.95
        assert agreement(one.predict(second), TRUTH) > 0.95


def test_an_image_that_was_painted_for_a_new_class_keeps_its_brightness():
    (image, truth), bright = well(0), well(1)[0] + np.uint8(25)
    model = fitted([image, bright], [lines_on(truth), lines_on(well(1)[1] + 2)])
    assert model.check(bright).offsets == (0,)
    assert agreement(model.predict(bright), well(1)[1] + 2) > 0.9


def test_features_of_raw_values_are_matched_too(stone):
    region = stone.predictor(OTHER).regions()[0]
    values = np.empty((1, *OTHER.shape), np.float32)
    stone.predictor(OTHER * 4.0 + 50).source.read(region).fill(0, True, region.box, values)
    np.testing.assert_allclose(values[0], OTHER, atol=2)


@pytest.mark.parametrize(
    "shape", [(1, 1, 30_000, 30_000), (1, 2000, 2000, 2000), (500, 1, 999, 999)]
)
def test_only_a_sample_of_a_huge_image_is_read(stone, shape):
    class Huge:
        dtype, ndim, read = np.dtype(np.uint8), 4, 0

        def __getitem__(self, index):
            rows, columns = (np.arange(cut.start, cut.stop) for cut in index[2:])
            Huge.read += len(rows) * len(columns)
            return OTHER[np.ix_(rows % 192, columns % 192)][None, None] // 2

    Huge.shape = shape
    assert stone.check(Image(Huge(), "TZYX")).gains[0] == pytest.approx(0.5, rel=0.03)
    assert Huge.read < np.prod(shape) / 100
