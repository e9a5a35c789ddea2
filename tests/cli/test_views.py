"""Working at a coarser level, and on some channels."""

import json
from pathlib import Path

import numpy as np
import pytest
from batch_files import run, save, scene, strokes_of

from pixelsieve import load_model, read_labels
from pixelsieve.image.view import View


@pytest.mark.parametrize(
    ("words", "view"),
    [(("--level", 1), View(1, None, (2,))), (("--pixel-size", 1), View(0, 1, (2,)))],
)
def test_the_model_remembers_its_view(words, view):
    pixels, truth = scene((128, 161))
    save("in/a.tif", np.stack([pixels[:, ::-1], pixels]), "CYX")
    save("in/a_masks.tif", strokes_of(truth))
    save("full.png", truth)
    size = "--spacing", 500, "--units", "nm"
    chosen = *words, "--channels", 2, "--features", "basic", *size
    run("train", "in", "--labels", "in", "-o", "v.sieve", *chosen)
    assert load_model("v.sieve").view_ == view
    assert "Channels:           2" in run("inspect", "v.sieve")

    save("b.tif", np.stack([pixels, pixels]), "CYX")
    mask = save("mask.png", (np.indices(truth.shape)[0] < 100).astype(np.uint8))
    run("predict", "v.sieve", "b.tif", "-o", "out", "--outlines", "qupath", "--mask", mask, *size)
    labels = read_labels("out/b_labels.ome.tif")
    assert (labels.data.shape, labels.spacing) == ((64, 80), (1000, 1000))
    assert np.mean(labels.data[:50] == truth[:100:2, :160:2]) > 0.97
    assert not labels.data[50:].any()
    outline = json.loads(Path("out/b_outlines.geojson").read_text())["features"][1]
    assert np.max(outline["geometry"]["coordinates"][0][0], axis=0).tolist() == [160, 100]
    said = run("evaluate", "v.sieve", "b.tif", "--labels", "full.png", "--json", *size)
    assert json.loads(said)["pooled"]["mean_iou"] > 0.95
