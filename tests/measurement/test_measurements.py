"""Areas, volumes and counts of classes agree with scipy's, however the labels are read."""

import csv
import tracemalloc
from unittest import mock

import dask.array as da
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from pixelsieve import Image, InputError, measure, write_measurements
from pixelsieve.image.no_data import NoData
from pixelsieve.measurement import classes as measurements

triples = st.tuples(*[st.integers(1, 9)] * 3)


@settings(max_examples=60)
@given(triples, triples, st.integers(0, 99), st.sampled_from([4, 8, 16]))
def test_counts_agree_with_scipy_however_the_volume_is_cut(shape, block, seed, values):
    volume = np.random.default_rng(seed).integers(0, values, shape) * 35000
    ids = [0, 70000, 105000]
    block = tuple(max(step, size // 3) for step, size in zip(block, shape, strict=True))
    with mock.patch.object(measurements, "block_shape", return_value=block):
        rows = measure(Image(volume, "ZYX"), ids)
    truth = [((volume == i).sum(), ndimage.label(volume == i, np.ones((3, 3, 3)))[1]) for i in ids]
    assert [(row.pixels, row.objects) for row in rows] == truth


@pytest.mark.parametrize("flip", [(), (0,), (1,), (2,)])
def test_a_diagonal_through_the_corners_of_blocks_is_one_object(flip):
    volume = np.zeros((6, 6, 6), "u1")
    volume[np.diag_indices(6, 3)] = 1
    with mock.patch.object(measurements, "block_shape", return_value=(2, 2, 2)):
        assert measure(Image(np.flip(volume, flip), "ZYX"), [1])[0].objects == 1


def test_volumes_and_fractions_per_time_point():
    labels = np.zeros((4, 5, 2, 2), "u1")
    labels[0, :2, :, 0] = 1
    labels[3, 4, 0, 0] = 1
    labels[2, 0, 0, 0] = 2
    rows = measure(Image(labels, "YXZT", (0.5, 0.5, 2), "µm", "a.tif"), {2: "pore", 1: "grain"})
    assert {row.seconds for row in rows} == {None}
    assert [row[:9] for row in rows] == [
        ("a.tif", 0, 1, "grain", 5, 2.5, "µm³", 5 / 6, 2),
        ("a.tif", 0, 2, "pore", 1, 0.5, "µm³", 1 / 6, 1),
        ("a.tif", 1, 1, "grain", 0, 0, "µm³", 0, 0),
        ("a.tif", 1, 2, "pore", 0, 0, "µm³", 0, 0),
    ]


@pytest.mark.parametrize(
    ("spacing", "units"), [(None, None), ((None, 2, 2), "nm"), ((2, 2, 2), None)]
)
def test_no_size_is_made_up(spacing, units):
    (row,) = measure(Image(np.ones((2, 3, 4), "u1"), "ZYX", spacing, units), [1])
    assert (row.pixels, row.size, row.unit) == (24, None, None)


def test_the_background_has_no_objects():
    rows = measure(Image(np.array([[1, 2, 1]]), "YX"), background=1)
    assert [(row.pixels, row.objects) for row in rows] == [(2, None), (1, 1)]


def test_channels_are_refused():
    with pytest.raises(InputError, match="3 channels"):
        measure(Image(np.ones((3, 4, 4), "u1"), "CYX"), [1])


def test_lazy_labels_are_measured_in_bounded_memory(monkeypatch):
    monkeypatch.setattr(measurements, "_COUNTED_AT_ONCE", 2**20)
    tile = np.full((1024, 1024), 2, "u1")
    tile[:9, :9] = tile[-9:, :9] = tile[:9, -9:] = tile[-9:, -9:] = 1
    lazy = da.block([[da.from_array(tile)] * 6] * 6)
    measure(Image(da.from_array(tile), "YX"), [1])  # dask imports its schedulers on first use
    tracemalloc.start()
    rows = measure(Image(lazy, "YX"), [1, 2])
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (rows[0].pixels, rows[0].objects, rows[1].objects) == (36 * 4 * 81, 49, 1)
    assert peak < lazy.nbytes / 4


def test_text_stays_text_in_csv(tmp_path):
    names = {1: "=1+1", 2: '-a,"b"\n', 3: "@x", 4: "\t=1", 5: "Hülle"}
    labels = Image(np.array([[1, 2, 2]]), "YX", (0.1, 0.1), "µm", "+a.tif")
    write_measurements(tmp_path / "a.csv", measure(labels, names))
    with (tmp_path / "a.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["class_name"] for row in rows] == ["'=1+1", '\'-a,"b"\n', "'@x", "'\t=1", "Hülle"]
    assert [rows[1][key] for key in ("image", "size", "unit")] == ["'+a.tif", "0.02", "µm²"]


def test_no_data_is_left_out_and_time_is_in_seconds():
    labels = np.array([[[0, 0, 255, 9], [0, 255, 255, 255]]] * 2, "u1")
    last_column = np.array([[(1, 2), (0, 1), (0, 2), (3, 4)]])
    rows = measure(Image(labels, "TYX", time_step=1.5, no_data=NoData((9, 9), last_column)))
    assert [(row.seconds, row.class_id, row.pixels, row.fraction) for row in rows] == [
        (0, 0, 3, 3 / 7),
        (0, 255, 4, 4 / 7),
        (1.5, 0, 3, 0.5),
        (1.5, 255, 3, 0.5),
    ]
    assert [row.class_id for row in measure(Image(labels[0], "YX"))] == [9, 255]
