import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scenes import agreement, three_textures
from sklearn.linear_model import LogisticRegression

from pixelsieve import InputError, Segmenter, load_model
from pixelsieve import features as f
from pixelsieve.features.library import FAMILIES
from pixelsieve.model.file.format import MAX_BYTES
from pixelsieve.recipes import LEARNERS, SELECTIONS

OTHER = three_textures(seed=1)[0]
STORED = sorted((Path(__file__).parents[1] / "models").glob("v*/*.sieve"))
FEW = [f.Gaussian(np.int64(2)), f.Deviation(2), f.Gabor(0.177, 90, smoothing=2)]


def members(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def packed(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


def npy(array):
    np.save(stream := io.BytesIO(), array)
    return stream.getvalue()


@pytest.mark.parametrize(
    "options",
    [{"selection": selection} for selection in SELECTIONS]
    + [{"selection": s, "learner": learner} for s in ("none", "prism") for learner in LEARNERS],
    ids=str,
)
def test_everything_survives_saving(painted, tmp_path, options):
    model = Segmenter(FEW, **options).fit(*painted[:2], spacing=(0.5, 0.5))
    model.class_names_[2], model.class_colours_[2] = "=<b>résine", "#123456"
    model.save(tmp_path / "a.sieve")
    loaded = load_model(tmp_path / "a.sieve")
    np.testing.assert_array_equal(loaded.predict_proba(OTHER), model.predict_proba(OTHER))
    for name in ("class_names_", "class_colours_", "class_features_", "estimate_", "rules_"):
        assert getattr(loaded, name) == getattr(model, name)
    assert loaded.get_params() == model.get_params()
    assert loaded.model_.calibration == model.model_.calibration


@pytest.mark.parametrize("path", STORED, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_stored_models_still_give_their_predictions(path):
    model, stored = load_model(path), np.load(path.with_suffix(".npz"))
    keywords = {"extras": {"stain": stored["stain"]}} if "stain" in stored else {}
    assert agreement(model.predict(stored["image"], **keywords), stored["labels"]) > 0.999
    if "values" in stored:
        scene = model.predictor(stored["image"], **keywords).source
        values = f.responses(scene, model.model_.encoding.features)[:, 5, ::9, ::9]
        np.testing.assert_allclose(values, stored["values"], rtol=1e-4, atol=1e-5)


def test_a_prism_model_of_version_1_still_says_that_it_uses_neighbours():
    model = load_model(Path(__file__).parents[1] / "models" / "v1" / "prism-knn.sieve")
    assert model.resolved_learner == "knn"


def test_the_stored_models_cover_every_family():
    used = {type(x) for path in STORED for x in load_model(path).model_.encoding.features}
    assert used == set(FAMILIES)


def test_a_foreign_classifier_cannot_be_saved_and_the_old_file_stays(painted, tmp_path):
    (path := tmp_path / "a.sieve").write_text("old")
    with pytest.raises(InputError, match="your own classifier"):
        Segmenter(FEW, "none", LogisticRegression()).fit(*painted[:2]).save(path)
    assert path.read_text() == "old"


def test_damaged_foreign_and_newer_files_are_refused(model, tmp_path):
    whole = model.to_bytes()
    files = members(whole)
    children = np.load(io.BytesIO(files["stages/0/children.npy"]))
    newer = json.dumps({"format": "pixelsieve-model", "version": 4})
    huge = npy(np.zeros(1)).replace(b"(1,), }" + b" " * 12, b"(1000000000000,), }")
    cases = [
        (whole[: len(whole) // 2], "damaged"),
        (b"\x89PNG", "damaged"),
        (packed({"a.txt": b""}), "model.json"),
        (packed({"model.json": newer}), "version 4.*Upgrade"),
        (packed(files | {"bomb": bytes(MAX_BYTES)}), "more than a model may"),
        (packed(files | {"stages/0/children.npy": npy(children * 0)}), "cycle"),
        (packed(files | {"stages/0/children.npy": npy(children + 10**6)}), "out of range"),
        (packed(files | {"centres.npy": npy(np.array([print]))}), "damaged"),
        (packed(files | {"widths.npy": huge}), "cut short"),
    ]
    for content, message in cases:
        with pytest.raises(InputError, match=f"x.sieve.*{message}"):
            Segmenter.from_bytes(content, "x.sieve")
    with pytest.raises(InputError, match=r"missing\.sieve"):
        load_model(tmp_path / "missing.sieve")


@pytest.mark.parametrize("channel", [-1, 64])
def test_a_channel_that_the_model_lacks_is_refused_in_every_family(channel):
    files = members(next(path for path in STORED if path.stem == "families").read_bytes())
    entries = json.loads(files["model.json"])["features"]
    for index in {entry["family"]: index for index, entry in enumerate(entries)}.values():
        manifest = json.loads(files["model.json"])
        manifest["features"][index]["channel"] = channel
        with pytest.raises(InputError, match=r"x\.sieve"):
            Segmenter.from_bytes(packed(files | {"model.json": json.dumps(manifest)}), "x.sieve")


def places(value):
    keys = value if isinstance(value, dict) else range(min(len(value), 3))
    for key in keys:
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


@settings(max_examples=250)
@given(
    st.sampled_from([p for p in STORED if p.stem != "families"]), st.randoms(use_true_random=False)
)
def test_a_damaged_model_works_or_is_refused(path, random):
    files = members(path.read_bytes())
    name = "model.json" if random.random() < 0.6 else random.choice(sorted(files))
    if name == "model.json":
        manifest = json.loads(files[name])
        holder, key = random.choice(list(places(manifest)))
        holder[key] = random.choice(
            [None, -1, 0, 3, 1e-300, 1e300, 2**70, "", "Z", [], {}, [1, -1], True]
        )
        files[name] = json.dumps(manifest)
    else:
        data = bytearray(files[name])
        data[random.randrange(len(data))] = random.randrange(256)
        files[name] = bytes(data)
    try:
        loaded = Segmenter.from_bytes(packed(files), "x.sieve")
        labels = loaded.predict(OTHER[:20, :20])
    except InputError:
        return
    assert np.isin(labels, loaded.classes_).all()
