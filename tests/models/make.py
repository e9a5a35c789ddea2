"""Store a model of each kind, with its input and its predictions, for a new format version.

python tests/models/make.py

It needs the extra ``pretrained``, for the one model that lies in tests/pretrained.

A released version's folder is never written again: every later version must reproduce it.
"""

import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np

from pixelsieve import Segmenter
from pixelsieve import features as f
from pixelsieve.features.library import Layout, candidates
from pixelsieve.model.file.format import VERSION
from pixelsieve.training import probe_trial

KINDS = {
    "default": {},
    "wrapper-rdr": {"selection": "wrapper", "learner": "rdr"},
    "cfs-committee": {"selection": "cfs", "learner": "rdr-committee", "smoothing": 8},
    "wrapper-knn": {"selection": "wrapper", "learner": "knn", "smoothing": 4},
    "cfs-prism": {"selection": "cfs", "learner": "prism", "match_intensity": True},
    "prism-knn": {"selection": "prism", "learner": "knn"},
    "prism-trees": {"selection": "prism", "learner": "trees"},
}


def main():
    sys.path.insert(0, str(Path(__file__).parents[1]))
    from plain_specimens import balls, blobs, deep_strokes, imaged
    from scenes import strokes_on, three_textures

    (folder := Path(__file__).parent / f"v{VERSION}").mkdir()
    (image, truth), (other, _) = (three_textures(seed, (48, 72)) for seed in (0, 1))
    strokes = strokes_on(truth, rows=(6, 18, 30, 42))
    for name, options in KINDS.items():
        model = Segmenter(**options).fit(image, strokes)
        model.save(folder / f"{name}.sieve")
        np.savez_compressed(folder / f"{name}.npz", image=other, labels=model.predict(other))

    # A threshold alone, with every step: three colours under uneven light, in a volume.
    truth = np.where(balls(7, (16, 96, 96), gap=8) == 2, 3, blobs(4, 0.25, (16, 96, 96)))
    tones, light = ((120, 100), (30, 40), (220, 150)), np.linspace(1.2, 0.6, 96)[:, None]
    volume, again = (np.uint16(imaged(truth, tones, 1, 8, light, seed) + 100) for seed in (0, 1))
    model = Segmenter().fit(volume, deep_strokes(truth), axes="ZYXC")
    assert model.model_.threshold.decides_all
    assert model.model_.threshold.shading
    model.save(folder / "threshold.sieve")
    np.savez_compressed(folder / "threshold.npz", image=again, labels=model.predict(again))

    with patch.object(probe_trial, "helps", return_value=True):
        model = Segmenter(["auto", "pretrained"], learner="trees").fit(image, strokes)
    model.save(path := folder.parents[1] / "pretrained" / f"version-{VERSION}.sieve")
    np.savez_compressed(path.with_suffix(".npz"), image=other, shares=model.predict_proba(other))

    # One model with every family, in 2D and 3D, whose feature values are stored too.
    planes = [three_textures(seed, (24, 36))[0] for seed in range(30)]
    volume, labels = np.reshape(planes, (3, 10, 24, 36)), np.zeros((10, 24, 36), np.uint8)
    labels[5] = strokes_on(three_textures(0, (24, 36))[1], rows=(6, 18))
    offered = candidates(
        ["auto", "radiograph", "regions"], Layout(3, (2.0, 1.0, 1.0), True), [], True
    )
    extras = {"stain": volume[0] // 3}
    model = Segmenter(offered, "none").fit(volume, labels, spacing=(2, 1, 1), extras=extras)
    model.save(folder / "families.sieve")
    scene = model.predictor(volume, extras=extras).source
    np.savez_compressed(
        folder / "families.npz",
        image=volume,
        labels=model.predict(volume, extras=extras),
        values=f.responses(scene, model.model_.encoding.features)[:, 5, ::9, ::9],
        **extras,
    )


if __name__ == "__main__":
    main()
