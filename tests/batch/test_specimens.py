"""Scenes, plates, reconstructions, and results for other programs."""

import json
import shutil
from pathlib import Path

import mrcfile
import nibabel
import nrrd
import numpy as np
import pytest
import roifile
import tifffile
import zarr
from batch_files import (
    labels_in,
    listed,
    save,
    scene,
    speckle,
    statuses,
    stream_everything,
    table_in,
    trained,
    visible,
)
from numpy.testing import assert_array_equal

from pixelsieve import read_image
from pixelsieve.batch import Batch, read_review
from pixelsieve.batch.results import fingerprints
from pixelsieve.measurement.tables import read_table

Y, X = np.ogrid[:64, :64]
DISC = np.hypot(Y - 31.5, X - 31.5) <= 32


def test_every_scene_and_field_runs_under_its_own_name(monkeypatch):
    pictures = [speckle((40, 50), seed) for seed in range(5)]
    plate = zarr.open_group("in/p.zarr", mode="w", zarr_format=2)
    plate.attrs["plate"] = {"wells": [{"path": "A/1"}, {"path": "B/3"}]}
    for well, pixels in zip(("A/1", "B/3"), pictures, strict=False):
        plate.create_group(well).attrs["well"] = {"images": [{"path": "0"}]}
        save(Path("x.zarr"), pixels).rename(f"in/p.zarr/{well}/0")
    with tifffile.TiffWriter("in/w.ome.tif") as file:
        for pixels in pictures[2:]:
            file.write(pixels, metadata={"axes": "YX"})
    assert statuses("in") == ["segmented"] * 5
    assert listed() == ["p.zarr/A/1/0", "p.zarr/B/3/0", *(f"w.ome.tif/{n}" for n in range(3))]
    for stem, pixels in zip(["p_A_1_0", "p_B_3_0", "w_0", "w_1", "w_2"], pictures, strict=True):
        assert_array_equal(labels_in(f"out/{stem}_labels.ome.tif"), trained().predict(pixels))
    shutil.move("in", "moved")
    assert statuses("moved") == ["already done"] * 5

    reads = []
    monkeypatch.setattr(fingerprints, "_CLOCK_STEP_NS", -(10**9))
    monkeypatch.setattr(fingerprints, "_piece_digest", lambda piece: reads.append(piece) or "")
    scenes = [fingerprints.snapshot(Path(f"moved/w.ome.tif/{n}")).fingerprint() for n in range(3)]
    assert (len(set(scenes)), len(reads)) == (3, 1)


@pytest.mark.parametrize("is_streamed", [False, True])
def test_a_reconstruction_is_measured_inside_its_cylinder(monkeypatch, is_streamed):
    if is_streamed:
        stream_everything(monkeypatch.setattr)
    save("core.tif", speckle((3, 64, 64)).clip(1) * DISC, "ZYX", (2, 1, 1), "mm")
    assert Batch(trained(), "core.tif", "out").run().surrounded == 1
    statuses("core.tif", "whole", keep_surround=True, profile_plot=True)
    labels = labels_in("out/core_labels.ome.tif")
    assert_array_equal(labels, labels_in("whole/core_labels.ome.tif"))
    assert float(table_in(Path("whole"))[0]["fraction"]) == pytest.approx(np.mean(labels == 1))
    assert "depth (mm)" in Path("whole/core_profile.svg").read_text("utf-8")
    for _ in range(2):  # as made, and corrected
        pores, row = labels[:, DISC] == 1, table_in(Path("out"))[0]
        assert float(row["fraction"]) == pytest.approx(pores.mean())
        assert int(row["surround_left_out"]) == 3 * np.sum(~DISC)
        planes = read_table(Path("out/profiles.csv"))[::2]
        assert [float(row["fraction"]) for row in planes] == pytest.approx(pores.mean(axis=1))
        assert [row["depth"] for row in planes] == ["0", "2", "4"]
        assert read_review("out").entries[0].profile[1] == pytest.approx(pores.mean(1), abs=1e-3)
        labels[1] = 2
        tifffile.imwrite("out/core_labels.ome.tif", labels, photometric="minisblack")
        assert statuses("core.tif") == ["already done"]


def test_one_mask_serves_all_planes():
    save("a.tif", speckle((2, 3, 64, 64)), "TZYX")
    statuses("a.tif", mask=save("disc.png", DISC.astype(np.uint8)))
    assert_array_equal(labels_in("out/a_labels.ome.tif") > 0, np.tile(DISC, (2, 3, 1, 1)))


@pytest.mark.parametrize("is_streamed", [False, True])
def test_volume_formats_lie_on_their_source(monkeypatch, is_streamed):
    if is_streamed:
        stream_everything(monkeypatch.setattr)
    pixels = speckle((3, 40, 50))
    affine = np.array([[0, 0.5, 0, 3], [-0.5, 0, 0, 4], [0, 0, 2, 5], [0, 0, 0, 1]])
    nibabel.save(nibabel.Nifti1Image(pixels.T, affine), "a.nii.gz")
    expected = trained().predict(pixels)
    for name in ("nifti", "nrrd", "mrc", "tiff-sequence"):
        assert statuses("a.nii.gz", name, format=name, class_masks=True) == ["segmented"]
        assert statuses("a.nii.gz", name, format=name, class_masks=True) == ["already done"]
    for name, ids in (("labels", expected), ("class_2_class_2", 255 * (expected == 2))):
        written = nibabel.load(f"nifti/a_{name}.nii.gz")
        assert written.affine == pytest.approx(affine, abs=1e-6)
        assert_array_equal(written.get_fdata().T, ids)
    assert_array_equal(nrrd.read("nrrd/a_labels.nrrd", index_order="C")[0], expected)
    assert_array_equal(mrcfile.read("mrc/a_labels.mrc"), expected)
    assert_array_equal(tifffile.imread("tiff-sequence/a_labels/z0002.tif"), expected[2])
    save("t.tif", pixels, "TYX")
    assert statuses("t.tif", format="nrrd") == ["failed"]
    assert statuses("t.tif", format="nifti", probabilities=True) == ["segmented"]
    assert_array_equal(nibabel.load("out/t_labels.nii.gz").get_fdata().T[:, 0], expected)
    probabilities = nibabel.load("out/t_probabilities.nii.gz").get_fdata().T
    assert_array_equal(1 + probabilities.argmax(axis=0)[:, 0], expected)
    assert statuses("t.tif", format="nifti") == ["already done"]


def test_exports_follow_a_correction_and_replace_nothing_else():
    save("a.tif", scene()[0])
    statuses("a.tif", outlines="fiji", objects=2)
    assert len(roifile.roiread("out/a_outlines.zip")) == 2
    assert len(roifile.roiread("out/a_object_outlines.zip")) == len(
        read_table(Path("out/objects.csv"))
    )
    statuses("a.tif", class_masks=True)
    save("out/a_labels.ome.tif", np.ones((64, 80), np.uint8))
    assert statuses("a.tif", outlines="qupath", class_masks=True, objects=2) == ["segmented"]
    assert tifffile.imread("out/a_class_1_class_1.ome.tif").min() == 255
    assert len(json.loads(Path("out/a_outlines.geojson").read_text())["features"]) == 1
    Path("out/a_outlines.geojson").write_text("mine")
    assert statuses("a.tif", outlines="qupath") == ["failed"]
    assert Path("out/a_outlines.geojson").read_text() == "mine"


def test_results_that_were_copied_in_get_rows():
    statuses(save("a.tif", scene()[0]))
    statuses(save("b.tif", speckle((64, 80))), "other")
    shutil.copy("other/b_labels.ome.tif", "out")
    shutil.copy("out/a_labels.ome.tif", "out/backup_labels.ome.tif")
    save("out/strokes_labels.png", scene()[1])
    for _ in range(2):
        statuses("a.tif")
        assert listed() == ["a.tif", "b"]
    assert listed(column="pixels")[1] == listed("other", "pixels")[0]
    assert (listed(column="model")[1], listed(column="edited")[1]) == ("", "")
    assert "b_labels.ome.tif" in visible(Path("out"))


def test_zero_chunks_of_probabilities_are_data(monkeypatch):
    stream_everything(monkeypatch.setattr)
    mask = save("mask.png", (scene((64, 256))[1] == 2).astype(np.uint8))
    statuses(save("a.tif", scene((64, 256))[0]), format="ome-zarr", probabilities=True, mask=mask)
    probabilities = read_image("out/a_probabilities.ome.zarr")
    assert (probabilities.no_data, probabilities.data[..., :128].max()) == (None, 0)
    assert labels_in("out/a_labels.ome.zarr")[:, :128].max() == 0
