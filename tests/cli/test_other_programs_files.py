"""Commands on plates, on a series that Fiji sorts otherwise, and under the rules of Windows."""

import os
from pathlib import Path

import numpy as np
import roifile
from batch_files import labels_in, run, save, scene, strokes_of, table_in
from placed_volumes import write_series

from pixelsieve.batch.running import tasks


def test_a_plate_is_trained_on_and_segmented_by_site():
    pixels, truth = scene()
    for site, step in {1: 1, 2: -1}.items():
        save(f"plate/A01_s{site}_w1.tif", np.full_like(pixels, 9))
        save(f"plate/A01_s{site}_w2.tif", pixels[:, ::step])
    save("painted/A01_s1_labels.tif", strokes_of(truth))
    joining = "--channels-by", "_w"
    run("train", "plate", "--labels", "painted", "-o", "p.sieve", "--features", "basic", *joining)
    predicting = "predict", "p.sieve", *sorted(Path("plate").iterdir()), "-o", "out", *joining
    run(*predicting)
    assert len({row["image"] for row in table_in(Path("out"))}) == 2
    assert np.mean(labels_in("out/A01_s2_labels.ome.tif") == truth[:, ::-1]) > 0.95
    save("plate/A01_s2_w2.tif", pixels)
    run(*predicting, "--overwrite")
    assert np.mean(labels_in("out/A01_s2_labels.ome.tif") == truth) > 0.95


def test_the_commands_outlines_are_on_fijis_slice():
    pixels, _ = scene((3, 64, 80))
    pixels[1:] = pixels[1:, :, :40].repeat(2, axis=2)  # Only the first instance has class 2.
    write_series(Path("ct"), pixels, [(0, 0, -z) for z in range(3)])
    run("predict", "m.sieve", "ct", "-o", "out", "--outlines", "fiji")
    rois = [roi for roi in roifile.roiread("out/ct_outlines.zip") if roi.group == 2]
    assert max(rois, key=lambda roi: roi.shape_roi_size).position == 1


def test_a_streamed_result_leaves_a_hundred_characters_for_the_folder(monkeypatch):
    """Windows allows 260 characters for a path. zarr writes each chunk under a longer name."""
    lengths = []
    rename = os.replace

    def replace(source, target):
        lengths.append(len(os.path.relpath(source, "out")))
        rename(source, target)

    monkeypatch.setattr(tasks, "IN_MEMORY_BYTES", 0)
    monkeypatch.setattr(os, "replace", replace)
    image = save(f"{'n' * 30}.tif", scene((2, 2, 64, 80))[0], "TZYX")
    run("predict", "m.sieve", image, "-o", "out", "--format", "ome-zarr", "--probabilities")
    assert 100 < max(lengths) < 260 - 100


def test_a_table_that_is_open_in_excel(monkeypatch):
    rename = Path.replace

    def replace(source, target):
        if Path(target).name == "measurements.csv":
            raise PermissionError(13, "Access is denied", str(source))
        return rename(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", replace)
        said = " ".join(run("predict", "m.sieve", "x.tif", "-o", "out", status=1).split())
    assert "such as Excel" in said
    assert "disk has room" not in said
    run("predict", "m.sieve", "x.tif", "-o", "out")
    assert len(table_in(Path("out"))) == 2
