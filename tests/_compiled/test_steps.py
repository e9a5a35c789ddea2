"""Compiled steps fail loudly, and stay inside their arrays."""

from dataclasses import dataclass

import numpy as np
import pytest

from pixelsieve import Image, InputError
from pixelsieve._compiled.simd import LANES
from pixelsieve._compiled.step_abi import step_kernel, view
from pixelsieve.features.base import Feature, plan_for
from pixelsieve.features.compute import responses
from pixelsieve.features.engine import program
from pixelsieve.features.engine.steps import Call, CompiledStep, PythonStep
from pixelsieve.features.inputs import FeatureInput
from pixelsieve.features.library import Layout, candidates
from pixelsieve.features.quantisation import Quantiser
from pixelsieve.features.ranks import Entropy
from pixelsieve.image.boxes import Region, whole

GUARD = 64 * LANES


@step_kernel
def copy_unless_negative(outs, ins, numbers, weights):
    source, out = view(ins, 0), view(outs, 0)
    for y in range(out.shape[1]):
        for x in range(out.shape[2]):
            if source[0, y, x] < 0:
                raise ValueError("a negative pixel")
            out[0, y, x] = source[0, y, x]


@dataclass(frozen=True)
class Copy(CompiledStep):
    count: int = 1

    @property
    def outputs(self):
        return self.count

    @property
    def call(self):
        return Call(copy_unless_negative)


@dataclass(frozen=True)
class Total(PythonStep):
    def fill(self, out, inputs, box, source):
        out[...] = sum(inputs)


@dataclass(frozen=True)
class Custom(Feature):
    step: object
    inputs: int = 1

    def build(self, graph):
        return graph.add(self.step, *[self.signal(graph)] * self.inputs)[0]


ONES = Image(np.ones((5, 7), np.float32), "YX")


def test_a_failing_step_raises():
    assert (responses(ONES, [Custom(Copy(8), 8)]) == 1).all()
    with pytest.raises(ValueError, match="a negative pixel"):
        responses(Image(-ONES.data, "YX"), [Custom(Copy())])


@pytest.mark.parametrize("feature", [Custom(Copy(), 9), Custom(Copy(9))])
def test_a_compiled_step_with_too_many_arrays_is_refused(feature):
    with pytest.raises(InputError, match="at most 8"):
        responses(ONES, [feature])


def test_a_python_step_takes_any_number_of_inputs():
    assert (responses(ONES, [Custom(Total(), 40)]) == 40).all()


@pytest.mark.parametrize("shape", [(1, 1, 1), (2, 3, 15), (3, 9, 17), (2, 5, 64), (4, 2, 65)])
def test_vector_code_stays_inside_its_arrays(shape, monkeypatch):
    features = (*candidates("auto", Layout(is_volume=True), (), False), Entropy(2))
    pixels = np.random.default_rng(0).normal(size=shape)
    plan, box = plan_for(features), whole(shape)
    loaded = FeatureInput(Image(pixels, "ZYX")).read(Region(0, box))
    expected = plan.values(loaded, box).copy()
    quantiser = Quantiser.fit(expected.reshape(len(features), -1))
    guards = []

    def take(shape):
        (size,) = shape
        floats = np.full(size + 2 * GUARD + LANES, np.nan, np.float32)
        floats = floats[-(floats.ctypes.data // 4) % LANES :]
        floats[:GUARD] = floats[GUARD + size :] = 77
        guards.extend([floats[:GUARD], floats[GUARD + size :]])
        return floats[GUARD : GUARD + size]

    def guarded(dtype):
        rows = np.full((*expected.shape[:-1], shape[2] + 2 * GUARD), 77, dtype)
        guards.extend([rows[..., :GUARD], rows[..., -GUARD:]])
        return rows[..., GUARD:-GUARD]

    sink = quantiser.sink(np.empty(expected.shape, np.uint8))
    bins = plan.run(loaded, box, sink)
    monkeypatch.setattr(program._memory, "take", take)
    np.testing.assert_array_equal(plan.values(loaded, box, guarded(np.float32)), expected)
    np.testing.assert_array_equal(plan.run(loaded, box, sink._replace(out=guarded("u1"))), bins)
    assert all((guard == 77).all() for guard in guards)
