"""The grid of windows, and the parts of a probe that need no network."""

import io
import json
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge

from pixelsieve import InputError, Segmenter
from pixelsieve.image.boxes import Span, whole, within
from pixelsieve.pretrained import weights
from pixelsieve.pretrained.windows import LAYER_WIDTHS, Viewing, colour_mix
from pixelsieve.training import probe as training

SIDES = st.integers(1, 1700)
GREY = colour_mix(np.empty((1, 0)))


@given(SIDES, SIDES, st.sampled_from([0.5, 1, 4]), st.floats(0.125, 8), st.integers(0, 99))
def test_each_pixel_has_one_window_however_it_is_asked_for(height, width, scale, size, seed):
    viewing, volume, pixel = Viewing(scale, GREY, ()), (1, height, width), (1, size, 1)
    owners, windows = np.zeros(volume, int), viewing.windows(whole(volume), volume, pixel)
    for number, window in enumerate(windows, 1):
        assert not owners[within(window.core, whole(volume))].any()
        owners[within(window.core, whole(volume))] = number
    assert owners.all()
    y, x = np.random.default_rng(seed).integers((height, width)).tolist()
    box, own = (Span(0, 1), Span(y, y + 1), Span(x, x + 1)), windows[owners[0, y, x] - 1]
    assert viewing.windows(box, volume, pixel) == [own]
    assert viewing.input_box(box, volume, pixel) == own.box
    corner = viewing.corners(np.array([[y], [x]]), volume, pixel)
    assert corner.ravel().tolist() == [span.start for span in own.core[1:]]


def test_many_channels_are_shown_as_their_principal_components():
    rng = np.random.default_rng(0)
    values = rng.normal(0, 0.4, (7, 3)) @ rng.normal(size=(3, 900)) + rng.normal(0, 0.05, (7, 900))
    ours, theirs = colour_mix(values) @ values, PCA(3).fit_transform(values.T).T
    np.testing.assert_allclose(abs(np.corrcoef(ours, theirs)[:3, 3:]), np.eye(3), atol=0.01)


def blank(rows, classes):
    return training._blank(Viewing(1, GREY, ()), rows, classes)


@pytest.mark.parametrize("count", [40, 1400])
def test_the_probe_is_a_ridge_regression(count):
    rng = np.random.default_rng(0)
    rows = rng.normal(3, 2, (count, sum(LAYER_WIDTHS))).astype(np.float32)
    labels = np.arange(count) % 4 // 3
    probe = training._taught(blank(rows, 2), rows, np.eye(2)[labels])
    table = np.column_stack([(rows - probe.centres) / probe.spreads, np.ones(count)])
    ridge = Ridge(training._PENALTY, fit_intercept=False)
    ridge.fit(table, labels - 0.5, 1 / np.bincount(labels)[labels])
    np.testing.assert_allclose(
        training._scores(probe, rows)[1], ridge.predict(table) + 0.5, atol=1e-3
    )


@pytest.fixture
def with_probe(model):
    """The bytes of a model that was given a probe of random weights."""
    rows = np.random.default_rng(0).normal(size=(9, sum(LAYER_WIDTHS))).astype(np.float32)
    probe = training._taught(blank(rows, 3), rows, np.eye(3)[np.arange(9) % 3])
    other, blend = Segmenter.from_bytes(model.to_bytes(), "m"), model.model_.blend
    blend = replace(blend, weights=blend.weights[[0, 1, 1]])
    other.model_ = replace(other.model_, probe=probe, blend=blend)
    return other.to_bytes()


def changed(content, name, change):
    with (
        zipfile.ZipFile(io.BytesIO(content)) as old,
        zipfile.ZipFile(out := io.BytesIO(), "w") as new,
    ):
        for own in old.namelist():
            new.writestr(own, change(old.read(own)) if own == name else old.read(own))
    return out.getvalue()


def test_a_file_names_the_networks_and_opens_without_them(with_probe):
    manifest = json.loads(zipfile.ZipFile(io.BytesIO(with_probe)).read("model.json"))
    assert manifest["probe"]["networks"][0]["name"] == "facebook/dinov2-with-registers-small"
    assert len(with_probe) < 200_000
    assert Segmenter.from_bytes(with_probe, "m").to_bytes() == with_probe


def test_a_file_for_other_weights_is_refused(with_probe):
    revision = weights.DINO.revision.encode()
    other = changed(with_probe, "model.json", lambda text: text.replace(revision, b"0" * 40))
    with pytest.raises(InputError, match="pretrained networks are not the ones"):
        Segmenter.from_bytes(other, "m")


@pytest.mark.parametrize("name", ["mix", "centres", "spreads", "weights", "bias"])
@pytest.mark.parametrize("damage", [lambda a: a[1:], lambda a: a * np.nan, np.float64])
def test_a_damaged_probe_is_refused(with_probe, name, damage):
    def change(content):
        np.save(out := io.BytesIO(), damage(np.load(io.BytesIO(content))))
        return out.getvalue()

    with pytest.raises(InputError, match="probe's"):
        Segmenter.from_bytes(changed(with_probe, f"probe/{name}.npy", change), "m")


def test_without_the_extra_one_message_says_what_to_install(with_probe, painted, monkeypatch):
    monkeypatch.setattr(weights, "find_spec", lambda name: None)
    model = Segmenter.from_bytes(with_probe, "m").set_params(features=["auto", "pretrained"])
    before = model.model_
    for work in (lambda: model.predict(painted[0]), lambda: model.fit(*painted[:2])):
        with pytest.raises(InputError, match=r"pip install \"napari-pixelsieve\[pretrained\]\""):
            work()
    assert model.model_ is before
