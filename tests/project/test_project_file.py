import json
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from pixelsieve import InputError
from pixelsieve.model.adjustments import Adjustments
from pixelsieve.project import LayerReference, Setup, StoredImage, load_project, save_project
from pixelsieve.project import file as project_file

VERSION_1 = Path(__file__).with_name("version-1.sieveproj")


def rewritten(path, change):
    with zipfile.ZipFile(VERSION_1) as old, zipfile.ZipFile(path, "w") as new:
        manifest = json.loads(old.read("project.json"))
        change(manifest)
        new.writestr("project.json", json.dumps(manifest))
        for name in ("strokes/0", "mask/0", "result/0"):
            new.writestr(name, old.read(name))
    return path


def test_version_1_still_loads():
    project = load_project(VERSION_1)
    [(setup, strokes, mask, corrections, result, kept, marks, _)] = project.images
    assert (bool(marks), project.settings.match_intensity) == (False, False)
    assert (setup.image.name, setup.axes, strokes.shape) == ("cells", "TYX", (2, 150, 300))
    assert np.argwhere(np.asarray(strokes) == 300).tolist() == [[1, 149, 298], [1, 149, 299]]
    assert (project.classes[300].name, project.settings.method) == ("cell", "prism")
    planted = np.zeros(strokes.shape, int)
    planted[1, 140:, 280:] = 1
    np.testing.assert_array_equal(mask, planted)
    np.testing.assert_array_equal(result.labels, 300 * planted)
    assert (result.is_edited, corrections, kept) == (True, None, ())
    assert (setup.mask.name, result.name) == ("roi", "cells segmentation")


def test_version_2_still_loads():
    project = load_project(VERSION_1.with_name("version-2.sieveproj"))
    [(setup, strokes, mask, corrections, result, [kept], marks, _), unopened] = project.images
    y, x = np.ogrid[:60, :160]
    discs = np.any([np.hypot(y - 30, x - at) < 12 for at in (20, 60, 100, 140)], axis=0)
    assert np.bincount(np.ravel(strokes)).tolist()[1:] == [280, 26]
    np.testing.assert_array_equal(mask, np.broadcast_to(y < 56, (60, 160)))
    labels = np.asarray(result.labels)
    assert np.sum(labels[:56] != 1 + discs[:56]) == 138
    np.testing.assert_array_equal(corrections, 2 * ((labels == 2) & (x >= 120)))
    assert (kept.name, kept.labels.equals(result.labels)) == ("a.tif Correlation (CFS)", True)
    image = (50 + 100 * discs + (7 * y + 3 * x) % 11).astype(np.uint8)
    np.testing.assert_array_equal(project.model.predict(image, mask=np.asarray(mask)), labels)
    assert (setup.image.scale, setup.looks[0].colormap) == ((0.5, 0.5), "green")
    assert (unopened.setup.image.relative, unopened.has_work) == ("b.tif", False)
    [edit], examples = marks.objects[2].edits, marks.objects[2].examples
    assert (edit.points, len(examples), marks.spots.answered) == (((0, 15, 60), (0, 45, 60)), 4, 5)
    settings, adjustments = project.settings, project.adjustments
    assert (settings.families, list(settings.recipes)) == (("Brightness",), ["Gabor"])
    assert (adjustments.background, adjustments.class_bias) == (1, {2: 0.5})
    assert adjustments.objects[2].rules.default == "whole"
    assert project.classes[2].colour == "#ff0000"


def test_version_3_still_loads():
    project = load_project(VERSION_1.with_name("version-3.sieveproj"))
    painted, corrected, split = project.images
    y, x = np.indices((48, 96))
    assert np.unique(np.nonzero(np.asarray(painted.strokes))[0]).tolist() == [4, 20, 24]
    np.testing.assert_array_equal(painted.mask, (y < 43) & (x > 4))
    np.testing.assert_array_equal(corrected.corrections, 2 * (np.hypot(y - 22, x - 64) <= 13.5))
    assert split.marks.objects[2].edits[0].points == ((0, 8, 44), (0, 36, 44))
    assert [image.setup.shares_mask for image in project.images] == [True, False, False]
    assert all(image.setup.digest and image.setup.has_study_spacing for image in project.images)
    study = project.study
    assert (study.spacing, study.units, study.objects) == ((0.5, 0.5), "µm", 2)
    assert (project.model.needs_mask_, project.classes[2].name) == (True, "cell")


def test_all_of_a_project_comes_back(tmp_path):
    old = load_project(VERSION_1)
    [first] = old.images
    kept = first.result._replace(name="cells Prism", method="Prism", is_current=False)
    first = first._replace(corrections=3 * np.asarray(first.mask, "u4"), kept=(kept,))
    unopened = StoredImage(Setup(image=LayerReference(name="b.tif", path=str(tmp_path / "b.tif"))))
    adjustments = Adjustments(background=1, class_bias={300: -0.5}, extra_smoothing=2)
    project = old._replace(images=[unopened, first], adjustments=adjustments, current=1)
    save_project(project, tmp_path / "a.sieveproj")
    again = load_project(tmp_path / "a.sieveproj")
    assert again[1:] == project[1:]
    assert (again.images[0].setup.image.relative, again.images[0].painted) == ("b.tif", {})
    for name, array in first.painted.items():
        np.testing.assert_array_equal(again.images[1].painted[name], array)
    [stored] = again.images[1].kept
    assert stored._replace(labels=None) == kept._replace(labels=None)
    assert stored.labels.equals(kept.labels)


def test_an_image_inside_a_file_moves_with_the_project(tmp_path):
    (old := tmp_path / "old").mkdir()
    (old / "a.h5").touch()
    image = StoredImage(Setup(image=LayerReference(name="a", path=str(old / "a.h5" / "raw"))))
    save_project(load_project(VERSION_1)._replace(images=[image]), old / "p")
    new = old.rename(tmp_path / "new")
    assert load_project(new / "p").images[0].setup.image.path == str(new / "a.h5" / "raw")


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    save_project(project := load_project(VERSION_1), path := tmp_path / "a.sieveproj")

    def disk_full(*arguments):
        raise OSError("No space left on device")

    monkeypatch.setattr(zipfile.ZipFile, "writestr", disk_full)
    with pytest.raises(OSError, match="No space"):
        save_project(project._replace(images=[]), path)
    assert load_project(path).images[0].strokes.equals(project.images[0].strokes)
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda m: m.update(version=4), "Upgrade"),
        (lambda m: m.update(format="other"), "damaged"),
        (lambda m: m["settings"].update(method="magic"), "not known"),
        (lambda m: m["settings"].update(recipes={"a": [{"family": "Exec"}]}), "not known"),
        (lambda m: m["images"][0].update(shape=[2, 9, 9]), "outside its image"),
        (lambda m: m["images"][0]["blocks"].pop(), "damaged"),
    ],
)
def test_a_newer_or_inconsistent_project_is_refused(tmp_path, change, words):
    with pytest.raises(InputError, match=words):
        load_project(rewritten(tmp_path / "a.sieveproj", change))


def test_a_project_that_unpacks_to_too_much_is_refused(monkeypatch):
    small = replace(project_file._CONTAINER, max_bytes=10 * VERSION_1.stat().st_size)
    monkeypatch.setattr(project_file, "_CONTAINER", small)
    with pytest.raises(InputError, match="more than a project may"):
        load_project(VERSION_1)


def test_damaged_bytes_load_as_they_were_or_are_refused(tmp_path):
    rng, content, whole = np.random.default_rng(0), VERSION_1.read_bytes(), load_project(VERSION_1)
    for _ in range(300):
        damaged = np.frombuffer(content, np.uint8).copy()
        damaged[rng.integers(len(content), size=2)] = rng.integers(256, size=2)
        (path := tmp_path / "a").write_bytes(damaged[: rng.integers(5 * len(content))].tobytes())
        try:
            project = load_project(path)
        except InputError:
            continue
        assert project.classes == whole.classes
        assert project.images[0].strokes.equals(whole.images[0].strokes)


def test_damaged_values_load_or_are_refused(tmp_path):
    rng = np.random.default_rng(0)
    odd = [None, -1, 0, 2**70, 1e308, "", "../x", [], [[0]], [2**31] * 5, {}, True]

    def damage(node):
        key = list(node if isinstance(node, dict) else range(len(node)))[rng.integers(len(node))]
        if isinstance(node[key], dict | list) and node[key] and rng.random() < 0.85:
            return damage(node[key])
        node[key] = odd[rng.integers(len(odd))]

    for _ in range(300):
        try:
            project = load_project(rewritten(tmp_path / "a", damage))
        except InputError:
            continue
        for labels in (array for image in project.images for array in image.painted.values()):
            assert all(labels[cuts].any() for cuts in labels.painted_slices())
