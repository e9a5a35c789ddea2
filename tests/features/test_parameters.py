"""A filter with parameters that it cannot honour is refused when it is made."""

import pytest

from pixelsieve import InputError
from pixelsieve.features.derivatives import Hessian, Slope
from pixelsieve.features.gabor import Gabor, GaborEnergy, RelativeEnergy
from pixelsieve.features.intensity import Extra, Gaussian, Intensity, Position
from pixelsieve.features.library import Layout, candidates, feature_from_json, feature_to_json
from pixelsieve.features.morphology import Morphology
from pixelsieve.features.ranks import Entropy, Median
from pixelsieve.features.uci_descriptors import RegionDescriptor


@pytest.mark.parametrize(
    ("family", "arguments", "keywords", "named"),
    [
        (GaborEnergy, (0.2, "avg"), {}, "pool"),
        (Morphology, (2, "erosion"), {}, "operation"),
        (RegionDescriptor, ("red",), {}, "descriptor"),
        (RegionDescriptor, ("hue-mean",), {"channel": 1}, "channel"),
        (RegionDescriptor, ("hue-mean",), {"depth": True}, "depth"),
        (Median, (1,), {"depth": True}, "depth"),
        (Entropy, (1,), {"depth": True}, "depth"),
        (Extra, ("height",), {"depth": True}, "depth"),
        (Position, ("X",), {"channel": 1}, "channel"),
        (Position, ("x",), {}, "axis"),
        (Slope, (2, "Z"), {}, "depth"),
        (Gabor, (0.2,), {"elevation": 45}, "depth"),
        (Gabor, (0.2,), {"exact": "no"}, "exact"),
        (RelativeEnergy, (0.2, 1, 0), {}, "smoothing"),
        (Hessian, (2, 1.5), {}, "rank"),
        (Gaussian, ("2",), {}, "sigma"),
        *((Intensity, (), {"channel": c}, "channel") for c in (-1, 0.5, "GFP", [0, 1], (0, 1, 2))),
    ],
)
def test_a_wrong_parameter_is_named(family, arguments, keywords, named):
    with pytest.raises(InputError, match=named):
        family(*arguments, **keywords)


def test_a_stored_filter_keeps_a_parameter_that_it_ignores():
    entry = {**feature_to_json(Median(4)), "depth": True}
    assert feature_to_json(feature_from_json(entry)) == entry


@pytest.mark.parametrize(
    ("wanted", "message"),
    [
        (["basic", "gabor"], "'gabor', which is not known.*gabor8"),
        ([], "There are 0 features"),
        ([Intensity(channel=(0, 2))], "needs 3 channels, and the image has 2"),
        ([RegionDescriptor("hue-mean")], "needs 3 channels, and the image has 2"),
        ([Gaussian(2, depth=True)], "needs a Z stack, and the image is 2D"),
        ([Extra("height")], "'height' needs an image of that name"),
    ],
)
def test_features_that_the_image_cannot_give_are_refused(wanted, message):
    with pytest.raises(InputError, match=message):
        candidates(wanted, Layout(channels=2), extras=(), position=False)
