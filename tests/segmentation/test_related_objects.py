"""A `Segmentation` relates, tracks, sorts and edits the objects of several classes."""

import json

import numpy as np
import pytest
from object_scenes import ball

from pixelsieve import Image, InputError, Segmentation
from pixelsieve.model.adjustments import Adjustments
from pixelsieve.model.objects import Condition, ObjectRule, ObjectRules, ObjectSettings
from pixelsieve.objects.edits import Delete

SHAPES = pytest.mark.parametrize("shape", [(40, 70), (30, 40, 70)])
NAMES = {1: "background", 2: "cytoplasm", 3: "nucleus", 4: "focus"}
RELATED = {
    2: ObjectSettings(with_classes=(3, 4), seeds=3),
    3: ObjectSettings(with_classes=(4,), parent=2),
    4: ObjectSettings(parent=3),
}


def segmentation(labels, axes, settings, **fields):
    image = Image(np.zeros(labels.shape), axes)
    return Segmentation(image, labels, NAMES, adjustments=Adjustments(objects=settings), **fields)


def two_cells(shape, settings=RELATED, **fields):
    """Return a slab of cytoplasm with a large nucleus that has two foci, and a small nucleus."""
    labels = np.ones(shape, np.uint8)
    labels[..., 5:35, 5:65] = 2
    labels[ball(shape, (20, 20), 11) | ball(shape, (20, 50), 6)] = 3
    labels[ball(shape, (15, 20), 2) | ball(shape, (25, 20), 2)] = 4
    return segmentation(labels, "ZYX"[-len(shape) :], settings, **fields)


@SHAPES
def test_cells_nuclei_and_foci_name_each_other(shape):
    result = two_cells(shape)
    cells, nuclei, foci = (result.find_objects(label).table for label in (2, 3, 4))
    assert cells["count_of_3"].tolist() == [1, 1]
    assert sorted(nuclei["parent"]) == [1, 2]
    assert nuclei["count_of_4"].tolist() == [2, 0]
    assert foci["parent"].tolist() == [1, 1]


@SHAPES
def test_a_deleted_nucleus_is_no_seed(shape):
    middle = shape[0] // 2 if len(shape) == 3 else 0
    result = two_cells(shape, edits={3: [Delete(((middle, 20, 50),))]})
    assert result.find_objects(2).counts == [1]


def test_given_objects_take_the_place_of_a_class_as_seeds():
    seeds = np.zeros((40, 70), np.uint32)
    seeds[20, [10, 35, 60]] = 1, 2, 3
    result = two_cells(seeds.shape, given_objects={3: Image(seeds, "YX")})
    assert result.find_objects(2).table["count_of_3"].tolist() == [1, 1, 1]


def test_objects_cannot_be_their_own_seeds():
    result = two_cells((40, 70), {2: ObjectSettings(seeds=3), 3: ObjectSettings(seeds=2)})
    with pytest.raises(InputError, match="own seeds"):
        result.find_objects(2)


def test_tracked_daughters_name_their_mother_and_each_frame_counts_its_specks():
    shape = (40, 70)
    mother = ball(shape, (20, 30), 12) | ball(shape, (3, 60), 0.5)
    daughters = ball(shape, (20, 22), 6) | ball(shape, (20, 38), 6)
    labels = 1 + np.stack([mother, daughters]).astype(np.uint8)
    table = segmentation(labels, "TYX", {2: ObjectSettings(track=True)}).find_objects(2).table
    assert table[["time", "id", "divided_from", "specks_dropped"]].to_numpy().tolist() == [
        [0, 1, 0, 1],
        [1, 2, 1, 0],
        [1, 3, 1, 0],
    ]


def test_outlines_carry_the_kind_and_the_measurements(tmp_path):
    rules = ObjectRules((ObjectRule("small", (Condition("area", up_to=200),)),), "large")
    result = two_cells((40, 70), {3: ObjectSettings(with_classes=(4,), rules=rules)})
    result.write(tmp_path / "a.geojson", result.find_objects(3))
    features = json.loads((tmp_path / "a.geojson").read_text())["features"]
    by_kind = {
        feature["properties"]["classification"]["name"]: feature["properties"]["measurements"]
        for feature in features
    }
    assert by_kind["large"]["area px^2"] == ball((40, 70), (20, 20), 11).sum()
    assert by_kind["small"]["area px^2"] == ball((40, 70), (20, 50), 6).sum()
