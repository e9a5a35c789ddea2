"""Labels, axes and values that break comparable tools."""

import dask.array as da
import numpy as np
import pytest
from scenes import agreement, strokes_on, three_textures
from scipy import ndimage

from pixelsieve import Image, InputError, Segmenter
from pixelsieve import features as f

OTHER, OTHER_TRUTH = three_textures(seed=1)


def colour(grey):
    return np.stack([grey, 255 - grey, grey // 2], axis=-1)


class TestLabels:
    def test_large_ids_come_back(self, painted):
        image, strokes, truth = painted
        ids = np.array([0, 5, 300, 70000])
        labels = Segmenter("basic").fit(image, ids[strokes]).predict(image)
        assert labels.dtype == np.uint32
        assert agreement(labels, ids[truth]) > 0.9

    def test_whole_floats_are_ids(self, painted, model):
        again = Segmenter().fit(painted[0], painted[1].astype(np.float32))
        np.testing.assert_array_equal(again.predict(OTHER), model.predict(OTHER))

    @pytest.mark.parametrize(
        ("change", "message"),
        [
            (lambda s: 0 * s, "no strokes. Paint"),
            (lambda s: s * (s == 2), "one class.*Paint a second"),
            (lambda s: 255 * (s > 0), "zero_is_class"),
            (lambda s: np.arange(s.size).reshape(s.shape), "instance mask"),
            (lambda s: s[:-1], r"\(95, 144\).*\(96, 144\)"),
            (lambda s: s / 2, "not whole numbers"),
            (lambda s: s.astype(int) - 1, "not whole numbers"),
            (lambda s: np.where(s, s, np.nan), "not whole numbers"),
            (lambda s: "strokes.png", "read_labels"),
            (lambda s: [s, s], "1 images and 2"),
        ],
    )
    def test_refusals(self, painted, change, message):
        with pytest.raises(InputError, match=message):
            Segmenter().fit(painted[0], change(painted[1]))

    @pytest.mark.parametrize("length", [1, 8])
    @pytest.mark.parametrize("selection", ["committee", "wrapper", "prism"])
    def test_a_class_of_one_pixel_or_stroke(self, painted, length, selection):
        image, strokes = painted[0].copy(), painted[1].copy()
        image[44:52, 66:78], strokes[48, 68 : 68 + length] = 255, 4
        model = Segmenter(selection=selection).fit(image, strokes)
        assert model.predict(image)[48, 68] == 4
        assert model.estimate_.recall[4] is None
        assert model.estimated_accuracy_ > 0.8

    def test_two_single_pixels(self, painted):
        strokes = np.zeros_like(painted[1])
        strokes[40, 70], strokes[40, 120] = 1, 2
        for selection in ("committee", "wrapper", "cfs", "prism"):
            labels = Segmenter(selection=selection).fit(painted[0], strokes).predict(painted[0])
            assert labels[40, [70, 120]].tolist() == [1, 2], selection

    def test_a_class_on_one_image_only(self, painted):
        image, strokes, _ = painted
        model = Segmenter().fit([image, OTHER], [strokes, strokes * (strokes < 3)])
        assert [recall is None for recall in model.estimate_.recall.values()] == [
            False,
            False,
            True,
        ]
        assert agreement(model.predict(OTHER), OTHER_TRUTH) > 0.9

    def test_a_rare_class_in_a_dense_mask(self):
        truth = np.zeros((1500, 1500), bool)
        truth[75::150, 75::150] = True
        truth = ndimage.binary_dilation(truth, np.ones((5, 4)))
        image = 3.0 * truth + np.random.default_rng(0).normal(size=truth.shape)
        model = Segmenter("basic", zero_is_class=True).fit(image, truth * np.uint8(255))
        found = model.predict(image) == 255
        assert (found & truth).sum() / (found | truth).sum() > 0.8
        assert sum(model.explanation_.rows) < 20_000

    def test_masked_pixels_have_an_id_of_their_own_where_zero_is_a_class(self, painted):
        image, _, truth = painted
        model = Segmenter("basic", zero_is_class=True).fit(image, truth - 1)
        labels = model.predict(image, mask=np.indices(image.shape)[0] >= 10)
        assert (labels[:10] == 255).all()
        assert agreement(labels[10:], truth[10:] - 1) > 0.95
        assert model.estimate_.basis == "blocks"

    def test_strokes_outside_the_mask_are_ignored(self, painted):
        image, strokes, truth = painted
        wrong, inside = strokes.copy(), np.indices(image.shape)[0] < 70
        wrong[72:] = 4 - truth[72:]
        model = Segmenter("basic").fit(image, wrong, mask=inside)
        assert agreement(model.predict(image), truth) > 0.9
        with pytest.raises(InputError, match=r"one class.*within the mask"):
            Segmenter().fit(image, strokes, mask=truth < 2)

    def test_a_small_mask_on_dense_labels_is_sampled_in_full(self):
        labels, mask = np.ones((2, 2000, 2000), np.uint8)
        labels[:, 1000:], mask[50:], mask[:, :950], mask[:, 1050:] = 2, 0, 0, 0
        model = Segmenter([f.Intensity()]).fit(labels, labels, mask=mask)
        assert min(model.explanation_.rows) >= 2500


class TestAxes:
    @pytest.mark.parametrize("axis", [0, 2])
    def test_equal_channels_stay_channels(self, painted, axis):
        image = np.stack([painted[0]] * 2, axis)
        model = Segmenter("basic").fit(image, painted[1])
        np.testing.assert_array_equal(model.predict(image), model.predict(painted[0]))

    def test_a_coloured_bar_far_from_the_strokes(self, painted):
        image = np.dstack([np.tile(painted[0], (2, 1))] * 3)
        image[-3:, :9, 0] = 255
        model = Segmenter("basic").fit(image, np.pad(painted[1], ((0, 96), (0, 0))))
        assert agreement(model.predict(image)[:96], painted[2]) > 0.9

    def test_a_volumes_model_without_3d_filters_takes_any_planes(self, painted):
        stack, strokes = (np.stack([array] * 3) for array in painted[:2])
        model = Segmenter("basic").fit(stack, strokes, spacing=(1, 1, 1))
        coarse = model.predict(stack, spacing=(20, 1, 1))
        np.testing.assert_array_equal(coarse[0], model.predict(painted[0]))

    @pytest.fixture(scope="class")
    @classmethod
    def rgb_model(cls, painted):
        return Segmenter().fit(colour(painted[0]), painted[1])

    @pytest.mark.parametrize("axes", ["CYX", "XYC", "ZCYX", "TCZYX", "YXZC"])
    def test_axes_are_matched_by_name(self, rgb_model, axes):
        full = np.broadcast_to(colour(OTHER), (2, 3, 96, 144, 3))
        expected = np.broadcast_to(rgb_model.predict(colour(OTHER)), (2, 3, 96, 144))

        def arranged(array, own):
            array = array[tuple(slice(None) if axis in axes else 0 for axis in own)]
            own = [axis for axis in own if axis in axes]
            return array.transpose([own.index(axis) for axis in axes if axis in own])

        labels = rgb_model.predict(Image(arranged(full, "TZYXC"), axes))
        np.testing.assert_array_equal(labels, arranged(expected, "TZYX"))

    def test_the_channel_axis_is_the_one_that_the_strokes_lack(self, painted, rgb_model):
        model = Segmenter().fit(np.moveaxis(colour(painted[0]), -1, 0), painted[1])
        labels = model.predict(np.moveaxis(colour(OTHER), -1, 0))
        np.testing.assert_array_equal(labels, rgb_model.predict(colour(OTHER)))

    def test_axes_of_length_one(self, painted, model):
        image = Image(painted[0][None, None, None], "TCZYX")
        labels = Segmenter().fit(image, painted[1]).predict(image)
        np.testing.assert_array_equal(labels, model.predict(painted[0])[None, None])

    def test_ambiguous_axes_are_asked_for(self):
        for image, strokes in (
            (np.zeros((9, 9, 9)), np.ones((9, 9))),
            (np.ones((2, 3, 4, 5)),) * 2,
        ):
            with pytest.raises(InputError, match="axes"):
                Segmenter().fit(image, strokes)

    def test_alpha_is_no_feature(self, rgb_model):
        expected = rgb_model.predict(colour(OTHER))
        opaque, varied = (
            np.dstack([colour(OTHER), a])
            for a in (np.full_like(OTHER, 255), OTHER.T.reshape(96, 144))
        )
        np.testing.assert_array_equal(rgb_model.predict(opaque), expected)
        np.testing.assert_array_equal(rgb_model.predict(da.from_array(opaque)), expected)
        np.testing.assert_array_equal(rgb_model.predict(varied, axes="YXS"), expected)

    def test_grey_stored_as_colour(self, painted, model):
        as_rgba = np.dstack([OTHER] * 3 + [np.full_like(OTHER, 255)])
        np.testing.assert_array_equal(model.predict(as_rgba), model.predict(OTHER))
        again = Segmenter().fit(np.dstack([painted[0]] * 3), painted[1])
        np.testing.assert_array_equal(again.predict(OTHER), model.predict(OTHER))

    def test_other_channels_are_refused(self, model, rgb_model):
        for trained, image in (
            (model, colour(OTHER)),
            (rgb_model, colour(OTHER)[..., :2]),
            (rgb_model, OTHER),
        ):
            with pytest.raises(InputError, match="channels"):
                trained.predict(image)

    @pytest.mark.parametrize("planes", [3, 8])
    def test_thin_anisotropic_stacks(self, painted, planes):
        stack = np.stack([three_textures(seed)[0] for seed in range(planes)])
        strokes = np.zeros_like(stack)
        strokes[1] = painted[1]
        model = Segmenter().fit(stack, strokes, spacing=(12.5, 1, 1))
        assert agreement(model.predict(stack), painted[2]) > 0.9

    def test_strokes_on_one_time_point_serve_all(self, painted):
        movie = np.stack([colour(OTHER), colour(painted[0])])
        model = Segmenter("basic").fit(movie, np.stack([0 * painted[1], painted[1]]), axes="TYXC")
        assert agreement(model.predict(movie), painted[2]) > 0.9

    @pytest.mark.parametrize("shape", [(1, 1), (2, 40), (5, 3)])
    def test_images_smaller_than_the_filters(self, model, shape):
        labels = model.predict(OTHER[: shape[0], -shape[1] :])
        assert labels.shape == shape
        assert np.isin(labels, model.classes_).all()

    def test_too_many_channels(self, painted):
        with pytest.raises(InputError, match="limit is 128"):
            Segmenter().fit(np.zeros((129, 96, 144), np.uint8), painted[1])

    def test_the_one_telling_channel_among_forty(self, painted):
        _, strokes, truth = painted
        image = np.random.default_rng(0).normal(size=(40, *truth.shape))
        image[23] += 2 * truth
        model = Segmenter().fit(image, strokes)
        assert "[ch24]" in model.selected_features_[0]
        assert agreement(model.predict(image), truth) > 0.95


class TestValues:
    @pytest.mark.parametrize("dtype", ["bool", "int8", ">u2", "float64", "float16", "int64"])
    def test_types_give_the_labels_of_float32(self, painted, dtype):
        image = (painted[0] // (100 if dtype == "bool" else 2)).astype(dtype)
        image = np.repeat(image, 2, axis=1)[:, ::2]
        image.flags.writeable = False
        single = image.astype(np.float32)
        ours, peer = (Segmenter("basic").fit(array, painted[1]) for array in (image, single))
        np.testing.assert_array_equal(ours.predict(image), peer.predict(single))
        np.testing.assert_array_equal(peer.predict(image), ours.predict(single))

    @pytest.mark.parametrize(("scale", "offset"), [(1e-11, 0), (1e7, 0), (1e-3, 1e9)])
    def test_extreme_scales(self, painted, model, scale, offset):
        again = Segmenter().fit(painted[0] * scale + offset, painted[1])
        assert agreement(again.predict(OTHER * scale + offset), model.predict(OTHER)) > 0.97

    @pytest.mark.parametrize("hole", [np.nan, np.inf, -np.inf])
    def test_holes_get_no_data_and_change_nothing_far_away(self, painted, hole):
        image = painted[0].astype(np.float32)
        spoilt = image.copy()
        spoilt[10:14, 10:14] = hole
        model = Segmenter([f.Gaussian(2), f.Deviation(2)], smoothing=1).fit(spoilt, painted[1])
        labels = model.predict(spoilt)
        np.testing.assert_array_equal(labels == 0, ~np.isfinite(spoilt))
        np.testing.assert_array_equal(labels[40:], model.predict(image)[40:])
        assert np.isfinite(model.predict_proba(spoilt)).all()

    def test_huge_sentinel_values_overflow_nothing(self, model):
        image = OTHER.astype(np.float64)
        image[3, 3], image[50, 50] = 1e300, -3e38
        assert np.isfinite(model.predict_proba(image)).all()

    @pytest.mark.parametrize("value", [0, 90, 255])
    def test_a_constant_image_is_one_class(self, model, value):
        assert np.ptp(model.predict(np.full((70, 700), value, np.uint8))) == 0

    def test_another_bit_depth_is_refused_or_matched(self, painted):
        image, strokes, _ = painted
        model, wide = (
            Segmenter("basic", match_intensity=False).fit(one, strokes)
            for one in (image, image * np.uint16(257))
        )
        for trained, other in (
            (model, OTHER * np.uint16(257)),
            (model, OTHER / 255),
            (wide, OTHER),
        ):
            with pytest.raises(InputError, match="intensity matching"):
                trained.predict(other)
        assert wide.predict(OTHER.astype(np.uint16) // 50).shape == OTHER.shape
        matching = Segmenter(match_intensity=True).fit(image, strokes)
        drifting = np.stack([OTHER * 257.0, OTHER * 40.0 + 900])
        assert agreement(matching.predict(drifting, axes="TYX"), OTHER_TRUTH) > 0.9

    def test_training_images_of_two_bit_depths_are_refused_or_matched(self, painted):
        image, strokes, _ = painted
        for images in ([image, OTHER * np.uint16(257)], [OTHER * np.uint16(257), image]):
            with pytest.raises(InputError, match=r"image 2.*image 1.*intensity matching"):
                Segmenter("basic", match_intensity=False).fit(images, [strokes] * 2)
        for other, is_matched in ((OTHER * np.uint16(257), True), (OTHER.astype("f4"), False)):
            model = Segmenter("basic", match_intensity=is_matched)
            model.fit([image, other], [strokes] * 2)
            assert agreement(model.predict(other), OTHER_TRUTH) > 0.9

    def test_a_voxels_bare_shape_is_not_taken_for_its_size(self, painted):
        stack, strokes = (np.stack([array] * 3) for array in painted[:2])
        bare, real = Image(stack, "ZYX", (4, 1, 1)), Image(stack, "ZYX", (1, 0.25, 0.25), "µm")
        for own, other in ((bare, real), (real, bare)):
            model = Segmenter([f.Deviation(2), f.Gaussian(4, depth=True)], "none").fit(own, strokes)
            np.testing.assert_array_equal(model.predict_proba(other), model.predict_proba(own))

    @pytest.mark.parametrize("zoom", [0.5, 2])
    def test_filters_keep_their_physical_size(self, zoom):
        def waves(size):
            y, x = (np.indices((round(192 / size),) * 2) + 0.5) * size
            return np.sin(2 * np.pi * y / np.where(x < 96, 11.3, 22.6)), 1 + (x > 96)

        image, truth = waves(1)
        offered = f.gabor_filters([0.088, 0.044], 2)
        model = Segmenter(offered).fit(
            Image(image, "YX", (0.5, 0.5), "µm"), strokes_on(truth, range(40, 160, 20))
        )
        other, truth = waves(zoom)
        calibrated = Image(other, "YX", (500 * zoom,) * 2, "nm")
        assert agreement(model.predict(calibrated), truth) > 0.93
        assert agreement(model.predict(other), truth) < 0.75

    def test_pixels_too_large_for_the_filters_are_refused(self, painted):
        model = Segmenter([f.Gabor(0.177, 90)]).fit(*painted[:2], spacing=(1, 1))
        for size in (4, 50):
            with pytest.raises(InputError, match="pixel size"):
                model.predict(OTHER, spacing=(size, size))


def test_training_reads_only_around_the_strokes(painted):
    class Huge:
        shape, dtype, ndim, read = (3000, 3000), np.dtype(np.uint8), 2, 0

        def __getitem__(self, index):
            rows, columns = (np.arange(3000)[cut] for cut in index)
            Huge.read += len(rows) * len(columns)
            return painted[0][np.ix_(rows % 96, columns % 144)]

    strokes = da.pad(da.from_array(painted[1]), ((0, 3000 - 96), (0, 3000 - 144)))
    model = Segmenter().fit(Huge(), strokes)
    assert Huge.read < 3000 * 3000 / 3
    assert agreement(model.predict(OTHER), OTHER_TRUTH) > 0.85
