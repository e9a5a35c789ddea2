"""Channels go by name, pixels without data are left out, and other scales are refused."""

import dask.array as da
import numpy as np
import pytest
from scipy import ndimage

from pixelsieve import Image, InputError, NoData, Segmenter, load_model
from pixelsieve.features import Gaussian, Intensity
from pixelsieve.image.fill_values import FillValues

RNG = np.random.default_rng(0)
TRUTH = (ndimage.gaussian_filter(RNG.normal(size=(96, 96)), 5) > 0).astype(np.uint8) + 1
GREY = np.rint(TRUTH * 60 + 20 + RNG.normal(0, 12, TRUTH.shape))
STROKES = np.where(np.arange(96)[:, None] % 16 == 8, TRUTH, 0)
PLANES = {"DAPI": GREY, "GFP": 250 - GREY, "RFP": RNG.normal(100, 30, GREY.shape)}
GAP = np.broadcast_to(np.arange(96) >= 70, GREY.shape)


def fitted(image, strokes=STROKES, features=None, mask=None, **options):
    features = features or [Intensity(), Gaussian(2)]
    return Segmenter(features, selection="none", **options).fit(image, strokes, mask=mask)


def named(*names, wrap=np.asarray):
    planes = np.stack([PLANES[name.strip().upper()] for name in names])
    return Image(wrap(planes), "CYX", channel_names=names)


BOTH = [Gaussian(1, channel=0), Gaussian(1, channel=1)]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "named.sieve"
    fitted(named("DAPI", "GFP"), features=BOTH).save(path)
    return load_model(path)


@pytest.mark.parametrize("wrap", [np.asarray, da.from_array])
@pytest.mark.parametrize("names", [("GFP", "DAPI"), ("RFP", "gfp ", "DAPI")])
def test_channels_are_found_by_name(model, names, wrap):
    expected = model.predict(named("DAPI", "GFP").data)
    assert (expected == TRUTH).mean() > 0.9
    np.testing.assert_array_equal(model.predict(named(*names, wrap=wrap)), expected)


@pytest.mark.parametrize("names", [("DAPI",), ("DAPI", "RFP"), ("DAPI", "GFP", "GFP")])
def test_a_missing_or_ambiguous_channel_is_refused(model, names):
    with pytest.raises(InputError, match="needs the channel 'GFP'"):
        model.predict(named(*names))


def test_a_channel_that_no_feature_reads_may_be_missing():
    model = fitted(named("RFP", "DAPI"), features=BOTH[1:])
    np.testing.assert_array_equal(model.predict(named("DAPI")), model.predict(named("RFP", "DAPI")))


def test_a_model_of_one_channel_finds_it():
    model = fitted(named("DAPI"))
    np.testing.assert_array_equal(model.predict(named("GFP", "DAPI")), model.predict(GREY))
    with pytest.raises(InputError, match="'DAPI'"):
        model.predict(named("GFP"))


def test_training_images_are_matched_by_name():
    usual = named("DAPI", "GFP")
    one = fitted([usual, usual], [STROKES] * 2, BOTH)
    other = fitted([named("GFP", "RFP", "DAPI"), usual], [STROKES] * 2, BOTH)
    np.testing.assert_array_equal(one.predict_proba(usual), other.predict_proba(usual))
    with pytest.raises(InputError, match="'GFP'"):
        fitted([usual, named("DAPI", "RFP")], [STROKES] * 2)


def filled(value, dtype, no_data=None):
    return Image(np.where(GAP, value, GREY).astype(dtype), "YX", no_data=no_data)


@pytest.mark.parametrize("match_intensity", [False, True])
@pytest.mark.parametrize(
    "image",
    [
        *(filled(value, "f4") for value in (-9999, -3.4e38, 1e30, 9.97e36, 1e10, -1e6)),
        filled(-32768, "i2"),
        filled(4000, "u2", NoData((4000, 4000))),
        filled(255, "u1", NoData(boxes=np.array([[(0, 1), (0, 1), (0, 96), (70, 96)]]))),
    ],
)
def test_no_data_is_treated_as_nan_is(image, match_intensity):
    with_nan = filled(np.nan, "f4")
    expected = fitted(with_nan, match_intensity=match_intensity).predict_proba(with_nan)
    model = fitted(image, match_intensity=match_intensity)
    np.testing.assert_array_equal(model.predict_proba(image), expected)
    labels = model.predict(image.rearranged(da.from_array(image.data), "YX")).compute()
    assert not labels[GAP].any()
    assert (labels == TRUTH)[~GAP].mean() > 0.9


def test_fill_is_found_although_training_saw_none():
    np.testing.assert_array_equal(fitted(GREY).predict(filled(-9999, "f8")) == 0, GAP)


@pytest.mark.parametrize(
    ("low", "high", "real"),
    [
        (0, 20, np.array([255, 9999, 65535, 2**32 - 1], "u4")),
        (0, 1, np.array([9999, 32767, 65535, 1e7], "f4")),
        (0, 100, np.array([-999, -1000, -3024, 32767], "i2")),
        (-31000, -20000, np.array([-32768, -9999], "i2")),
        (1e25, 1e30, np.array([0, 1e31], "f4")),
    ],
)
def test_real_extremes_are_no_fill(low, high, real):
    assert FillValues.of(np.linspace(low, high, 50)).where(real) is None


def test_masked_pixels_have_no_say_in_matching():
    model = fitted(GREY, features=[Intensity()], mask=~GAP, match_intensity=True, smoothing=0)
    one, other = (model.predict(filled(value, "f8"), mask=~GAP) for value in (0, 5000))
    np.testing.assert_array_equal(one, other)
    assert (one == TRUTH)[~GAP].mean() > 0.9


@pytest.mark.parametrize("gain", [0.5, 1, 16])
def test_matching_invents_no_objects_in_an_empty_well(gain):
    rng = np.random.default_rng(1)
    nuclei = ndimage.gaussian_filter(rng.normal(size=GREY.shape), 4) > 0.06
    well = rng.normal(17 + 30 * nuclei, 1.5)
    model = fitted(well, (STROKES > 0) * (nuclei + 1), match_intensity=True)
    assert (model.predict(well * gain) == nuclei + 1).mean() > 0.95
    assert (model.predict(rng.normal(17, 1.5, well.shape) * gain) == 1).all()
    assert (model.predict(np.full(well.shape, 17 * gain)) == 1).all()


@pytest.mark.parametrize("value", [np.nan, -9999])
def test_a_class_that_is_painted_only_where_there_is_no_data_is_refused(value):
    strokes = np.where(GAP & (STROKES > 0), 7, STROKES)
    with pytest.raises(InputError, match="All strokes of class 7 lie on pixels that hold no data"):
        fitted(np.where(GAP, value, GREY), strokes)


def test_strokes_on_fill_values_are_not_trained_on():
    model = fitted(np.where(GAP, -9999, GREY))
    assert model.explanation_.rows == tuple(np.bincount(STROKES[~GAP])[1:])


BYTES = GREY.clip(0, 255).astype(np.uint8)
WORDS = BYTES.astype(np.uint16) * 100


@pytest.mark.parametrize(
    ("trained", "other"),
    [(BYTES, WORDS), (WORDS, BYTES), (BYTES, BYTES / 255), (BYTES, BYTES * 100.0)],
    ids=["8 to 16 bits", "16 to 8 bits", "from 0 to 1", "large floats"],
)
def test_an_image_of_another_type_and_scale_is_refused(trained, other):
    with pytest.raises(InputError, match="are on another scale than those of the model"):
        fitted(trained, match_intensity=False).predict(other)
    with pytest.raises(InputError, match="are on another scale than those of image 1"):
        fitted([trained, other], [STROKES, STROKES], match_intensity=False)


@pytest.mark.parametrize("dtype", [np.uint16, np.float32])
def test_the_same_values_in_another_type_give_the_same_labels(dtype):
    model = fitted(BYTES, match_intensity=False)
    np.testing.assert_array_equal(model.predict(BYTES.astype(dtype)), model.predict(BYTES))
