"""Structure, meshes and sizes through the commands, on cores in air whose pores are known."""

from functools import partial
from math import pi
from pathlib import Path

import numpy as np
import pytest
import trimesh
from batch_files import run, save, table_in

from pixelsieve import Image, InputError, Segmenter, read_image, write_image
from pixelsieve.batch import Options, command_line
from pixelsieve.measurement.tables import read_table
from pixelsieve.structure import phase

Z, Y, X = np.ogrid[:48:2, :90, :90]
CORE = np.hypot(Y - 44.6, X - 44.3) + 0 * Z < 38
CHANNEL = np.hypot(Y - 30.3, X - 44.4) + 0 * Z < 7
EVERYTHING = ["--specimen", "pore", "--structure", "pore", "--objects", "pore", "--sizes"]


def ball(radius):
    return radius**2 > (Z - 24.5) ** 2 + (Y - 58.2) ** 2 + (X - 44.3) ** 2


def labels_with(pores):
    return np.uint8(1 + (CORE & ~pores))


def scan(name, pores):
    noise = np.random.default_rng(0).normal(0, 3, CORE.shape)
    pixels = np.uint8(80 * labels_with(pores) + noise)
    image = Image(pixels, "ZYX", (2, 1, 1), "µm", origin=(100, 0, -50))
    write_image(name, image)
    return image


@pytest.fixture
def predict():
    scan("in/a.tif", CHANNEL | ball(12))
    image = scan("in/b.tif", CHANNEL | ball(9))
    strokes = labels_with(CHANNEL | ball(9)) * ((Z == 24) & (Y % 28 == 2))
    model = Segmenter(learner="threshold").fit(image, strokes)
    model.class_names_ = {1: "pore", 2: "solid"}
    model.save("m.sieve")
    return partial(run, "predict", "m.sieve", "in", "-o", "out")


def numbers(table, column):
    return [float(row[column]) for row in read_table(Path(table))]


def test_a_batch_gives_tables_meshes_and_the_methods(predict):
    predict(*EVERYTHING, "--thickness", "--mesh", "stl", "--summary")
    closed = [ball(radius).sum() / CORE.sum() for radius in (12, 9)]
    assert numbers("out/structure.csv", "closed_fraction") == pytest.approx(closed, rel=0.03)
    shares = [float(row["fraction"]) for row in table_in(Path("out"))[::2]]
    assert numbers("out/structure.csv", "fraction") == pytest.approx(shares)
    surfaces = [pi * (14 * 48 + 24**2), pi * (14 * 48 + 18**2)]
    assert numbers("out/structure.csv", "surface") == pytest.approx(surfaces, rel=0.03)
    assert numbers("out/sizes.csv", "d50_by_volume") == pytest.approx([24, 18], rel=0.03)
    thickness = read_image("out/a_thickness_1.ome.tif")
    assert thickness.data[ball(12)].mean() == pytest.approx(24, rel=0.05)
    assert (thickness.spacing, thickness.data[0, 0, 0]) == ((2, 1, 1), 0)
    mesh = trimesh.load("out/a_mesh_1.stl")
    assert (mesh.is_watertight, mesh.body_count) == (True, 2)
    assert mesh.bounds.ravel() == pytest.approx([-17.7, 23.3, 99, 6.3, 70.2, 147], abs=0.7)
    methods = Path("out/methods.txt").read_text("utf-8")
    mean = f"{100 * np.mean(numbers('out/structure.csv', 'closed_fraction')):.3g} ± "
    for words in (mean, "along Z in 2 of 2", "The 2 whole objects", "Journal of Microscopy"):
        assert words in methods
    assert "marching cubes" in methods
    assert "fair surface design" in methods


def test_the_methods_name_no_mesh_if_none_was_made(predict):
    predict("--structure", 1, "--summary")
    assert "marching cubes" not in Path("out/methods.txt").read_text("utf-8")


def test_the_tables_follow_corrected_labels(predict):
    predict(*EVERYTHING)
    written = Path("out/b_thickness_1.svg").stat().st_mtime_ns
    save("out/a_labels.ome.tif", labels_with(CHANNEL), "ZYX")
    predict("--specimen", "pore", "--objects", "pore")
    for table in ("structure", "sizes"):
        assert [row["image"] for row in read_table(Path(f"out/{table}.csv"))] == ["b.tif"]
    predict(*EVERYTHING)
    corrected, _ = read_table(Path("out/structure.csv"))
    assert (corrected["closed_fraction"], corrected["edited"]) == ("0", "True")
    assert read_table(Path("out/sizes.csv"))[0]["d50_by_number"] == ""
    assert Path("out/b_thickness_1.svg").stat().st_mtime_ns == written
    Path("out/structure.csv").write_text("mine")
    assert "structure.csv exists" in predict(*EVERYTHING, status=1)
    predict("--specimen", "pore", "--objects", "pore", status=1)
    assert Path("out/structure.csv").read_text() == "mine"


def test_a_movie_has_a_row_for_each_time_point_and_no_mesh_of_nothing(predict):
    frames = np.stack([2 - ball(12), np.full(CORE.shape, 2)])
    save("movie.tif", np.uint8(80 * frames), "TZYX", (2, 1, 1), "µm")
    words = "--structure", 1, "--mesh", "ply", "--thickness", "--force", "--summary"
    run("predict", "m.sieve", "movie.tif", "-o", "out", *words)
    assert numbers("out/structure.csv", "surface") == pytest.approx([pi * 24**2, 0], rel=0.02)
    assert [path.name for path in Path("out").glob("*.ply")] == ["movie_mesh_1_t0.ply"]
    assert read_image("out/movie_thickness_1.ome.tif").axes == "TZYX"
    assert "could not be measured in 1 of the 2" in Path("out/methods.txt").read_text("utf-8")


def test_too_large_an_image_is_refused_before_it_is_segmented(predict, monkeypatch):
    monkeypatch.setattr(phase, "MAX_PIXELS", 1000)
    assert "the limit is 1,000" in predict("--structure", 1, status=1)
    assert not list(Path("out").glob("*_labels*"))


def test_options_that_do_not_go_together(predict):
    assert "--structure" in predict("--mesh", "stl", status=1)
    assert "--objects" in predict("--sizes", status=1)
    assert "left out" in predict("--structure", 1, "--leave-out", 1, status=1)
    with pytest.raises(InputError, match="stl or ply"):
        Options(structure=1, mesh="obj")
    line = command_line("m", [], "out", Options(structure="pore", mesh="ply", sizes=True))
    assert line.endswith("--mesh ply --structure pore --sizes")


def test_one_file_of_a_batch_is_measured_as_the_batch_did(predict):
    predict(*EVERYTHING, "--mesh", "stl")
    said = run("structure", "out/a_labels.ome.tif", "--id", 1, "-o", "a.csv", "--plot", "a.pdf")
    (row,) = read_table(Path("a.csv"))
    del row["image"]
    assert row.items() <= read_table(Path("out/structure.csv"))[0].items()
    assert "pore made up" in said
    assert "marching cubes" in run("mesh", "out/a_labels.ome.tif", "--id", 1, "-o", "a.stl")
    assert Path("a.stl").read_bytes() == Path("out/a_mesh_1.stl").read_bytes()
    whole = next(x for x in read_table(Path("out/objects.csv")) if x["touches_edge"] == "False")
    run("mesh", "out/a_objects.ome.tif", "--id", whole["id"], "-o", "b.ply")
    assert trimesh.load("b.ply").center_mass == pytest.approx([-5.7, 58.2, 124.5], abs=0.2)


def test_a_binary_mask_from_elsewhere():
    save("a.tif", np.uint8(255 * (labels_with(ball(12)) == 2)), "ZYX")
    words = "structure", "a.tif", "--id", 0, "--spacing", "2,1,1", "--units", "mm", "-o", "a.csv"
    assert "whole frame" in run(*words)
    assert numbers("a.csv", "open_fraction") == pytest.approx([1 - CORE.mean()])
    assert "--overwrite" in run(*words, status=1)
    run(*words, "--overwrite", "--specimen", 0, "--thickness", "t.nrrd")
    assert numbers("a.csv", "fraction") == pytest.approx([ball(12).sum() / CORE.sum()], rel=0.03)
    assert read_image("t.nrrd").data.max() == pytest.approx(24, rel=0.05)
    run(*words, "--overwrite", "--mask", save("mask.png", np.uint8(CORE[0])))
    assert numbers("a.csv", "fraction") == pytest.approx([ball(12).sum() / CORE.sum()])
    assert "one of the inputs" in run(*words[:4], "--thickness", "a.tif", "--overwrite", status=1)
