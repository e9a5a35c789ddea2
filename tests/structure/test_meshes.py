"""Meshes as trimesh reads them."""

from dataclasses import replace

import numpy as np
import pytest
import SimpleITK
import trimesh
from solids import ball, labelled, positions, torus

from pixelsieve import InputError, read_labels, write_mesh
from pixelsieve.structure import meshes


def written(path, *arguments, **keywords):
    write_mesh(path, *arguments, **keywords)
    mesh = trimesh.load(path)
    assert mesh.is_watertight
    assert mesh.is_volume  # so its faces look outwards
    return mesh


@pytest.mark.parametrize(("name", "step"), [("a.stl", 1), ("a.PLY", 4)])
def test_a_ball_has_its_size_and_place(name, step, tmp_path):
    inside = ball(*positions(step))
    mesh = written(tmp_path / name, labelled(inside, step, origin=(100, -20, 3)), 2)
    assert mesh.volume == pytest.approx(4 / 3 * np.pi * 20**3, rel=0.02)
    assert mesh.area == pytest.approx(4 * np.pi * 20**2, rel=0.03)
    centre = np.argwhere(inside).mean(axis=0) * (step, 1, 1) + (100, -20, 3)
    assert mesh.center_mass == pytest.approx(centre[::-1], abs=0.1)


def test_a_torus_keeps_its_hole(tmp_path):
    assert written(tmp_path / "a.stl", torus(*positions(1)), 1).euler_number == 0


@pytest.mark.parametrize("name", ["a.stl", "a.ply"])
@pytest.mark.parametrize("seed", range(3))
def test_noise_is_watertight_and_stays_in_the_image(name, seed, tmp_path):
    noise = np.random.default_rng(seed).random((12, 13, 14)) < 0.3 + 0.2 * seed
    mesh = written(tmp_path / name, noise, 1)
    assert mesh.bounds.ravel() == pytest.approx([-0.5] * 3 + [13.5, 12.5, 11.5], abs=0.01)


def test_chosen_objects_in_a_mask(tmp_path):
    z, y, x = positions(1)
    ids = sum(n * ball(z, y, x - at, 12) for n, at in ((1, -30), (2, 0), (3, 30)))
    mesh = written(tmp_path / "a.ply", ids, [1, 3], mask=z > 0)
    assert mesh.body_count == 2
    assert mesh.volume == pytest.approx((np.isin(ids, [1, 3]) & (z > 0)).sum(), rel=0.03)


def test_a_mirrored_volume_lies_where_itk_puts_it(tmp_path):
    z, y, x = positions(2)
    inside = ball(z - 10, y + 15, x, 12)
    volume = SimpleITK.GetImageFromArray(1 + inside.astype(np.uint8))
    volume.SetSpacing((0.5, 0.5, 1))
    volume.SetOrigin((7, -8, 9))
    volume.SetDirection((0, 1, 0, 1, 0, 0, 0, 0, 1))
    SimpleITK.WriteImage(volume, tmp_path / "a.nii.gz")
    mesh = written(tmp_path / "a.stl", read_labels(tmp_path / "a.nii.gz"), 2)
    middle = np.argwhere(inside).mean(axis=0)[::-1].tolist()
    assert mesh.center_mass == pytest.approx(
        volume.TransformContinuousIndexToPhysicalPoint(middle), abs=0.05
    )


def test_without_a_z_step_all_is_in_pixels(tmp_path):
    labels = replace(labelled(ball(*positions(1))), spacing=(None, 0.1, 0.1))
    assert written(tmp_path / "a.stl", labels, 2).extents == pytest.approx([40] * 3, abs=1)


def test_refusals_write_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(meshes, "MAX_TRIANGLES", 100)
    volume = np.ones((5, 5, 5), int)
    for name, labels, label, message in [
        ("a.obj", volume, 1, ".stl or .ply"),
        ("a.stl", volume[0], 1, "needs a volume"),
        ("a.stl", volume, 2, "no measured pixel"),
        ("a.stl", volume, 1, "300 triangles"),
    ]:
        with pytest.raises(InputError, match=message):
            write_mesh(tmp_path / name, labels, label)
    assert not list(tmp_path.iterdir())
