"""However a plan shares out or skips its work, the values stay the same."""

import tracemalloc

import numpy as np
import pytest

from pixelsieve import Image
from pixelsieve._compiled.workspace import Workspace
from pixelsieve.features.base import plan_for
from pixelsieve.features.engine import program
from pixelsieve.features.engine.plan import Plan
from pixelsieve.features.graph import Graph
from pixelsieve.features.inputs import FeatureInput, Normalisation
from pixelsieve.features.library import Layout, candidates
from pixelsieve.features.quantisation import Quantiser
from pixelsieve.image.boxes import Region, Span, whole

FEATURES = candidates(["auto", "regions"], Layout(is_volume=True), (), True)


def loaded(pixels, **options):
    return FeatureInput(Image(pixels, "ZYX"), **options).read(Region(0, whole(pixels.shape)))


def noise(*shape):
    return loaded(np.random.default_rng(0).normal(size=shape))


@pytest.mark.parametrize("every", [1, 7, 23])
def test_every_second_pixel_has_the_values_of_the_whole_grid(every):
    source, half = noise(3, 37, 70), (0, 1, 1)
    for first in range(0, every, 3):
        features, graph = FEATURES[first::every], Graph()
        plain = Plan(graph, [feature.build(graph).sampled(half) for feature in features], half)
        plan = plan_for(features, level=half)
        for box in whole((3, 19, 35)), (Span(1, 2), Span(5, 18), Span(9, 30)):
            np.testing.assert_array_equal(plan.values(source, box), plain.values(source, box))
        assert every > 1 or plan.cost < plain.cost


def test_slabs_and_halves_give_the_same_to_every_sink(monkeypatch):
    source, plan = noise(5, 41, 70), plan_for(FEATURES)
    box = (Span(1, 5), Span(2, 41), Span(3, 66))
    values = plan.values(source, box)
    table = values.reshape(len(values), -1)
    quantiser = Quantiser.fit(table)
    monkeypatch.setattr(program, "KEPT_BYTES", 0)
    monkeypatch.setattr(program, "_SLAB_PIXELS", 1)
    monkeypatch.setattr(program, "_LEAST_SIDE", 16)
    plan = plan_for.__wrapped__(FEATURES)
    np.testing.assert_array_equal(plan.values(source, box), values)
    index = np.unravel_index(np.arange(0, table.shape[1], 13), values.shape[1:])
    np.testing.assert_array_equal(plan.values_at(source, box, index), table[:, ::13])
    bins = plan.run(source, box, quantiser.sink(np.empty(values.shape, np.uint8)))
    np.testing.assert_array_equal(bins.reshape(table.shape), quantiser.table(table))


def test_filters_within_the_plane_need_no_more_memory_for_more_planes(monkeypatch):
    plan, peaks = plan_for(tuple(feature for feature in FEATURES if not feature.depth)[:60]), []
    for planes in (2, 2, 12):  # the first run loads the kernels
        source = noise(planes, 256, 256)
        monkeypatch.setattr(program, "_memory", Workspace())
        tracemalloc.start()
        plan.values_at(source, source.box, [[0], [0], [0]])
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.5 * peaks[1]


@pytest.mark.parametrize("dtype", ["u1", "u2", ">u2"])
@pytest.mark.parametrize("offset", [0.0, 100.0, 100.1])
def test_whole_numbers_in_any_layout_are_normalised_like_floats(dtype, offset):
    pixels = np.random.default_rng(0).integers(np.iinfo(dtype).max + 1, size=(2, 9, 111))
    unaligned = np.frombuffer(b" " + pixels.astype(dtype).tobytes(), dtype, offset=1)
    pixels, levels = pixels.astype(dtype), [{0: Normalisation(offset, 7.3)}]
    pixels.flags.writeable = False
    for own in pixels, pixels[..., ::3], pixels[:, ::-1, ::-1], unaligned.reshape(pixels.shape):
        out = np.empty(own.shape, np.float32)
        loaded(own, levels=levels).fill(0, False, whole(own.shape), out)
        np.testing.assert_array_equal(out, np.float32(own - offset) * np.float32(1 / 7.3))
