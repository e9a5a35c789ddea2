import multiprocessing
import pickle
import sys
from dataclasses import replace
from weakref import WeakSet

import dask.array as da
import numpy as np
import pytest
import zarr
from hypothesis import given
from hypothesis import strategies as st
from scenes import fibres, three_textures

from pixelsieve import Image, Segmenter
from pixelsieve._compiled import threads as parallel
from pixelsieve.features.inputs import FeatureInput
from pixelsieve.image.boxes import whole, within
from pixelsieve.model import dask_array as lazy
from pixelsieve.model.adjustments import Adjustments
from pixelsieve.model.stage import Stage

LARGE = np.tile(three_textures(seed=2)[0], (7, 9))[:650, :1270]


def with_smoothing(model, sigma):
    predictor = model.predictor(LARGE[:203, :301])
    return replace(predictor, model=Adjustments(extra_smoothing=sigma).applied_to(predictor.model))


@given(st.integers(40, 210), st.integers(40, 310), st.sampled_from([0, 1, 4, 16]))
def test_any_regions_give_the_whole(model, height, width, sigma):
    predictor = with_smoothing(model, sigma)
    full = predictor.compute("probabilities")[:, None]
    for region in predictor.regions((1, height, width))[-3:]:
        (part,) = predictor.run(region, ["probabilities"])
        np.testing.assert_array_equal(part, full[:, *within(region.box, whole(full.shape[1:]))])


def test_dask_zarr_and_pickles_give_the_same(model, monkeypatch):
    monkeypatch.setattr(lazy, "_LARGEST_REGION", (1, 400, 500))
    expected, mask = model.predict(LARGE), LARGE > 70
    chunked = da.from_array(LARGE, (111, 333))
    result = model.predict(chunked, mask=mask)
    assert result.numblocks == (2, 3)
    np.testing.assert_array_equal(result.compute(), model.predict(LARGE, mask=mask))
    np.testing.assert_array_equal(result.compute() > 0, mask)
    np.testing.assert_array_equal(model.predict(zarr.array(LARGE, chunks=(256, 256))), expected)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(LARGE), expected)
    np.testing.assert_array_equal(
        model.predict_proba(chunked.T, axes="XY").compute().swapaxes(1, 2),
        model.predict_proba(LARGE),
    )


def test_a_volume_in_pieces_is_the_whole():
    volume, truth = fibres()
    strokes = np.zeros_like(truth)
    strokes[20, 6::12] = truth[20, 6::12]
    model = Segmenter().fit(volume, strokes)
    predictor, full = model.predictor(volume), model.predict(volume)
    for region in predictor.regions((17, 33, 40)):
        np.testing.assert_array_equal(
            predictor.run(region)[0][0], full[within(region.box, whole(full.shape))]
        )
    np.testing.assert_array_equal(model.predict(da.from_array(volume, 16)).compute(), full)


@pytest.mark.parametrize("threads", [1, 3])
def test_threads_change_neither_the_model_nor_the_labels(painted, model, monkeypatch, threads):
    expected = model.predict(LARGE)
    monkeypatch.setattr(parallel.numba.config, "NUMBA_NUM_THREADS", threads)
    assert Segmenter.to_bytes(Segmenter().fit(*painted[:2])) == model.to_bytes()
    np.testing.assert_array_equal(model.predict(LARGE), expected)


@pytest.mark.parametrize("threads", [1, 3])
def test_in_small_tiles_each_pixel_is_voted_on_once(model, monkeypatch, threads):
    image, votes, counted = LARGE[:202, :300], Stage.votes, []
    expected = model.predict_proba(image)

    def counting(stage, bins):
        counted.append(bins[0].size)
        return votes(stage, bins)

    monkeypatch.setattr(parallel.numba.config, "NUMBA_NUM_THREADS", threads)
    monkeypatch.setattr("pixelsieve.model.predictor.TILE", 48)
    monkeypatch.setattr(Stage, "votes", counting)
    np.testing.assert_array_equal(model.predict_proba(image), expected)
    assert len(counted) > 20
    assert sum(counted) == image.size + image.size // 4


def test_a_large_region_is_let_go_before_the_next_is_read(model, monkeypatch):
    predictor, read, held = model.predictor(LARGE), FeatureInput.read, WeakSet()
    expected, counts = predictor.compute(), []

    def reading(source, region):
        counts.append(len(held))
        held.add(loaded := read(source, region))
        return loaded

    monkeypatch.setattr("pixelsieve.model.predictor._REGION_PIXELS", 512**2)
    monkeypatch.setattr("pixelsieve.model.predictor._READ_AHEAD_BYTES", 1000)
    monkeypatch.setattr(parallel.numba.config, "NUMBA_NUM_THREADS", 2)
    monkeypatch.setattr(FeatureInput, "read", reading)
    np.testing.assert_array_equal(predictor.compute(), expected)
    assert counts == [0] * 6


def test_lazy_training_data_give_the_same_model(painted, model):
    chunked = (da.from_array(array, 50) for array in painted[:2])
    assert Segmenter.to_bytes(Segmenter().fit(*chunked)) == model.to_bytes()


def test_the_far_half_does_not_matter(model):
    dark = LARGE.copy()
    dark[:, 900:] = 0
    np.testing.assert_array_equal(model.predict(dark)[:, :400], model.predict(LARGE)[:, :400])


def test_a_plane_alone_or_in_its_stack(model):
    stack = np.stack([three_textures(seed)[0] for seed in range(5)])
    planes = [model.predict(plane) for plane in stack]
    np.testing.assert_array_equal(model.predict(stack), planes)
    np.testing.assert_array_equal(model.predict(Image(stack, "TYX")), planes)


def test_cached_features_serve_a_refitted_model(painted, model):
    cache, quick = {}, model.refitted(painted[0], np.array([0, 2, 1, 3])[painted[1]])
    replace(model.predictor(LARGE), cache=cache).compute()
    kept = dict(cache)
    labels = replace(quick.predictor(LARGE), cache=cache).compute()
    np.testing.assert_array_equal(labels, quick.predict(LARGE))
    assert kept
    assert all(kept[key] is codes for key, codes in cache.items())


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks safely")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_gives_the_same(model):
    expected = model.predict(LARGE)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_array_equal(pool.apply_async(model.predict, [LARGE]).get(120), expected)


def test_a_tile_may_start_before_the_votes_that_it_needs(model, monkeypatch):
    """That happens when a thread is held up between taking a job and starting it."""
    image = LARGE[:203, :301]
    expected = model.predictor(image).compute("probabilities")
    monkeypatch.setattr(
        "pixelsieve.model.predictor.thread_map",
        lambda function, jobs, _: map(function, reversed(list(jobs))),
    )
    np.testing.assert_array_equal(model.predictor(image).compute("probabilities"), expected)
