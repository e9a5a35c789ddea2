"""Training and prediction with the real networks."""

from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import dask.array as da
import numpy as np
import pytest
from batch_files import labels_in, run, save, stream_everything
from scenes import agreement, lines_on, rock, strokes_on, three_textures, well
from scipy import ndimage
from skimage.draw import polygon

from pixelsieve import Segmenter, load_model
from pixelsieve.model.embeddings import forget_embeddings
from pixelsieve.model.probe import forget_votes
from pixelsieve.pretrained import weights
from pixelsieve.report.summary import methods_paragraph, pretrained_sentences
from pixelsieve.training import probe_trial

pytestmark = pytest.mark.usefixtures("networks")
FEATURES = ["auto", "pretrained"]


def kept(*arguments, **options):
    """A model that keeps its probe, whether that helps or not."""
    with patch.object(probe_trial, "helps", return_value=True):
        return Segmenter(FEATURES, learner="trees").fit(*arguments, **options)


@pytest.fixture(scope="module")
def textures(painted):
    return kept(*painted[:2])


@pytest.fixture
def windows(monkeypatch):
    """The sizes of the windows that the networks are run on, from now on."""
    from pixelsieve.pretrained import networks

    forget_embeddings()
    forget_votes()
    sizes, embed = [], networks.embed
    monkeypatch.setattr(networks, "embed", lambda *given: sizes.append(given[1]) or embed(*given))
    return sizes


def test_a_blank_frame_gets_one_class(textures):
    assert len(np.unique(textures.predict(np.full((300, 400), 90), force=True))) == 1


def shapes(seed):
    """Discs (2) and squares (3) of the same area and grey, turned and shifted at random."""
    rng, truth = np.random.default_rng(seed), np.ones((512, 512), np.uint8)
    strokes = np.zeros_like(truth)
    for number, label in enumerate(rng.permutation(16) % 2 + 2):
        y, x = np.array(divmod(number, 4)) * 128 + rng.integers(54, 74, 2)
        corners, radius = (60, 40) if label == 2 else (4, 50)
        angles = rng.uniform(0, 7) + np.arange(corners) * 2 * np.pi / corners
        truth[polygon(y + radius * np.sin(angles), x + radius * np.cos(angles))] = label
        strokes[y - 2 : y + 2, x - 30 : x + 30] = label
    strokes[126:130, 20:200] = strokes[300:480, 254:258] = strokes[382:386, 20:200] = 1
    return rng.normal(60 + 100 * ndimage.gaussian_filter(1.0 * (truth > 1), 1), 8), strokes, truth


def test_they_are_kept_where_shape_decides():
    (image, strokes, _), (other, _, truth) = shapes(0), shapes(1)
    models = [Segmenter(features).fit(image, strokes) for features in ("auto", FEATURES)]
    without, with_them = (agreement(m.predict(other)[truth > 1], truth[truth > 1]) for m in models)
    assert with_them > max(without + 0.03, 0.85)
    models[1].class_names_[2] = "disc"
    assert "of the score of 'disc'. Its recall is" in pretrained_sentences(models[1])[2]
    assert weights.DINO.name in methods_paragraph(models[1])


def test_where_grey_decides_they_are_dropped_and_never_run_again(windows):
    image, truth = rock(shape=(256, 256))
    model = Segmenter(FEATURES).fit(image, lines_on(truth))
    assert "were dropped" in pretrained_sentences(model)[0]
    windows.clear()
    other = rock(1)[0]
    expected = Segmenter().fit(image, lines_on(truth)).predict_proba(other)
    with patch.object(weights, "find_spec", return_value=None):
        found = Segmenter.from_bytes(model.to_bytes(), "m").predict_proba(other)
    np.testing.assert_array_equal(found, expected)
    assert not windows


def test_an_embedding_is_what_the_library_gives_for_those_layers(networks):
    import torch
    import transformers

    from pixelsieve.pretrained.networks import embed

    colours = np.random.default_rng(0).normal(size=(3, 112, 112)).astype(np.float32)
    for network, size, layers, own in (
        (weights.DINO, 160, (7, 10), slice(2)),
        (weights.RESNET, 112, (1, 2), slice(2, None)),
    ):
        whole = transformers.AutoModel.from_pretrained(networks[network])
        with torch.inference_mode():
            states = whole(torch.from_numpy(colours)[None], output_hidden_states=True).hidden_states
        for layer, ours in zip(layers, embed(colours, (size, size)).maps[own], strict=True):
            theirs = states[layer][0].numpy()
            if network == weights.DINO:
                theirs = theirs[5:].T.reshape(-1, 8, 8)
                theirs = (theirs - theirs.mean(axis=0)) / np.sqrt(theirs.var(axis=0) + 1e-5)
            np.testing.assert_allclose(ours[0].cpu().numpy(), theirs, rtol=0.02, atol=0.02)


@pytest.mark.parametrize("version", [2, 3])
def test_a_stored_model_still_gives_its_probabilities(version):
    path = Path(__file__).with_name(f"version-{version}.sieve")
    model = load_model(path)
    assert model.model_.probe
    with np.load(path.with_suffix(".npz")) as stored:
        np.testing.assert_allclose(
            model.predict_proba(stored["image"]), stored["shares"], atol=0.01
        )


def test_regions_and_dask_agree_with_the_whole_and_embed_each_window_once(textures, windows):
    image = np.tile(three_textures(1)[0], (1, 8))
    image = image + np.random.default_rng(0).integers(3, size=image.shape, dtype=np.uint8)
    whole = textures.predict_proba(image)
    assert len(windows) == len(
        set(
            textures.model_.probe.viewing.corners(
                np.indices(image.shape).reshape(2, -1), (1, *image.shape), (1, 1, 1)
            )[1]
        )
    )
    predictor = textures.predictor(image)
    for region in predictor.regions((1, 70, 333)):
        forget_votes()
        (part,) = predictor.run(region, ["probabilities"])
        np.testing.assert_array_equal(part[:, 0], whole[:, *(slice(*s) for s in region.box[1:])])
    lazy = textures.predict_proba(da.from_array(image, (50, 400)))
    np.testing.assert_array_equal(lazy.compute(), whole)


def test_a_cluster_and_a_saved_model_give_the_same_labels(textures, tmp_path):
    from distributed import Client

    image = three_textures(2)[0]
    loaded = Segmenter.from_bytes(textures.to_bytes(), "m")
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path}
    with Client(n_workers=1, set_as_default=False, **options) as client:
        labels = client.compute(loaded.predict(da.from_array(image))).result()
    assert agreement(labels, textures.predict(image)) > 0.9995  # a worker has fewer threads


def test_strokes_and_a_new_class_are_learnt_without_running_the_networks(painted, windows):
    image, strokes, truth = painted
    model = kept(image, np.where(strokes == 2, 0, strokes))
    windows.clear()
    other = model.refitted(image, strokes)
    labels = replace(other.predictor(image), cache={}).compute()
    assert agreement(labels, truth) > 0.9
    assert not windows


@pytest.mark.parametrize("channels", [2, 3, 6])
def test_any_number_of_channels_in_16_bits(channels):
    def scene(seed):
        image, truth = three_textures(seed)
        values = np.random.default_rng(seed).normal(2000, 50, (channels, *image.shape))
        values[-1] = image * 200.0
        return values.astype(np.uint16), truth

    (image, truth), (other, _) = scene(0), scene(1)
    model = kept(image, strokes_on(truth), axes="CYX")
    assert agreement(model.predict(other), truth) > 0.9
    assert agreement(alone(model).predict(other), truth) > 0.85


def alone(model):
    """The model with next to no say for the filters."""
    other, blend = Segmenter.from_bytes(model.to_bytes(), "m"), model.model_.blend
    weights = blend.weights * np.array([1e-4, 1e-4, 1], np.float32)[:, None, None]
    other.model_ = replace(other.model_, blend=replace(blend, weights=weights, bias=0 * blend.bias))
    return other


def test_a_stack_is_seen_plane_by_plane(textures):
    planes = np.array([three_textures(seed)[0] for seed in (1, 2)])
    planes[1] = planes[1, :, ::-1]
    labels = textures.predict(planes, axes="ZYX")
    np.testing.assert_array_equal(labels, [textures.predict(plane) for plane in planes])


def test_smaller_pixels_are_shown_to_the_networks_at_the_trained_size(painted, windows):
    image, strokes, truth = painted
    model = alone(kept(image, strokes, spacing=(1, 1)))
    finer, scale = ndimage.zoom(three_textures(1)[0], 2, order=1), model.model_.probe.viewing.scale
    labels = model.predict(finer, spacing=(0.5, 0.5), force=True)
    assert windows[-1] == (96 / scale, 144 / scale)
    assert agreement(labels[::2, ::2], truth) > 0.85


def test_masked_and_missing_pixels_get_no_class_and_spoil_no_others(textures, painted):
    image, truth = np.float32(three_textures(1)[0]), painted[2]
    image[40:44, 10:20], mask = np.nan, np.ones(image.shape, bool)
    mask[:10] = False
    labels, has_data = textures.predict(image, mask=mask), mask & ~np.isnan(image)
    assert not labels[~has_data].any()
    assert agreement(labels[has_data], truth[has_data]) > 0.9


def test_an_empty_well_stays_empty():
    image, truth = well()
    model = kept(image, lines_on(truth))
    for empty in (well(1, count=0)[0], np.full_like(image, 17)):
        assert (model.predict(empty) == 1).all()


@pytest.mark.parametrize("shape", [(1, 1), (3, 700), (40, 2)])
def test_tiny_and_thin_images(textures, shape):
    labels = textures.predict(np.resize(three_textures(1)[0], shape), force=True)
    assert labels.shape == shape
    assert labels.all()


@pytest.mark.parametrize(
    "parameters", [{"smoothing": 2}, {"learner": "rdr"}, {"selection": "prism"}]
)
def test_other_recipes_take_a_probe_too(painted, parameters):
    with patch.object(probe_trial, "helps", return_value=True):
        model = Segmenter(["basic", "pretrained"], **parameters).fit(*painted[:2])
    loaded = Segmenter.from_bytes(model.refitted(*painted[:2]).to_bytes(), "m")
    assert agreement(loaded.predict(three_textures(1)[0]), painted[2]) > 0.85


@pytest.mark.parametrize("kind", ["one stroke each", "full mask", "ZYX", "TYX", "two images"])
def test_every_way_of_labelling(painted, kind):
    (image, strokes, truth), other = painted, three_textures(1)[0]
    if kind in ("ZYX", "TYX"):
        stack = np.array([three_textures(seed)[0] for seed in range(4)])
        model = kept(stack, np.array([strokes, 0 * strokes, 0 * strokes, strokes]), axes=kind)
        other = stack[::-1]
    elif kind == "two images":
        model = kept([image, image[:70, :130]], [strokes, strokes[:70, :130]])
    else:
        model = kept(image, truth if kind == "full mask" else strokes_on(truth, rows=(48,)))
    loaded = Segmenter.from_bytes(model.to_bytes(), "m")
    assert len(pretrained_sentences(loaded)) == 4
    assert agreement(loaded.predict(other), truth) > 0.85


def test_a_streamed_batch_gives_the_labels_of_predict(textures, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    stream_everything(monkeypatch.setattr)
    save("x.tif", image := np.tile(three_textures(1)[0], (2, 3)))
    textures.save("m.sieve")
    run("predict", "m.sieve", "x.tif", "-o", "out")
    np.testing.assert_array_equal(labels_in("out/x_labels.ome.tif"), textures.predict(image))
