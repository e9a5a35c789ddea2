import json
import os
import subprocess
import sys

import h5py
import numpy as np
import pytest
import tifffile
from io_files import axistags, write_ilp, write_labeling
from numpy.testing import assert_array_equal

from pixelsieve import Image, InputError, import_strokes, read_image
from pixelsieve.io.formats import child_process

STROKES = np.zeros((20, 30, 1), "u1")
STROKES[3, 4:9], STROKES[10:12, 25] = 1, 2


@pytest.mark.usefixtures("_either_process")
def test_ilastik_project(tmp_path):
    imported = import_strokes(write_ilp(tmp_path / "a.ILP", {"blank": 0 * STROKES, "b": STROKES}))
    assert_array_equal(imported.strokes.data, STROKES[..., 0])
    assert imported.names == {1: "cell", 2: "Hülle"}
    assert imported.colours == {1: "#ff0010", 2: "#0082c8"}
    assert imported.source == tmp_path / "b.tif"


def test_strokes_take_the_images_axes(tmp_path):
    path = write_ilp(tmp_path / "a.ilp", {"a": STROKES}, axes="xyc")
    image = Image(np.zeros((3, 30, 20)), "CYX", (2, 2), "nm")
    strokes = import_strokes(path, image).strokes
    assert (strokes.axes, strokes.spacing) == ("YX", (2, 2))
    assert_array_equal(strokes.data, STROKES[..., 0].T)
    with pytest.raises(InputError, match=r"\(20, 30, 1\).*\(40, 40\)"):
        import_strokes(path, Image(np.zeros((40, 40)), "YX"))


@pytest.mark.usefixtures("_either_process")
def test_a_blocks_own_axes_win(tmp_path):
    path = write_ilp(tmp_path / "a.ilp", {"a": STROKES}, with_shape=False)
    with h5py.File(path, "a") as project:
        project["PixelClassification/LabelSets/labels000/block0000"].attrs["axistags"] = axistags(
            "xyc"
        )
    strokes = import_strokes(path, Image(np.zeros((30, 20)), "YX")).strokes
    assert_array_equal(strokes.data, STROKES[..., 0].T)


@pytest.mark.usefixtures("_either_process")
def test_choosing_among_a_projects_images(tmp_path):
    path = write_ilp(tmp_path / "a.ilp", {"first": STROKES, "second": STROKES[::-1]})
    with pytest.raises(InputError, match=r"0 \(first\), 1 \(second\)"):
        import_strokes(path)
    named = Image(np.zeros((20, 30)), "YX", name="second.tif")
    for imported in (import_strokes(path, index=1), import_strokes(path, named)):
        assert_array_equal(imported.strokes.data, STROKES[::-1, :, 0])


@pytest.mark.usefixtures("_either_process")
def test_an_old_project_takes_its_size_from_the_linked_image(tmp_path):
    path = write_ilp(tmp_path / "a.ilp", {"raw": STROKES}, with_shape=False)
    with pytest.raises(InputError, match="Give the image"):
        import_strokes(path)
    tifffile.imwrite(tmp_path / "raw.tif", np.zeros((20, 30), "u1"))
    assert_array_equal(import_strokes(path).strokes.data, STROKES[..., 0])


def test_labkit_lists_x_first_and_its_third_axis_may_be_time(tmp_path):
    labels = {"sky": [[4, 1, 0], [5, 1, 0]], "unused": [], "leaf": [[0, 2, 1]]}
    path = write_labeling(tmp_path / "a.labeling", (6, 3, 2), labels)
    expected = np.zeros((2, 3, 6), "u1")
    expected[0, 1, 4:], expected[1, 2, 0] = 1, 3
    for image, axes in [(None, "ZYX"), (Image(expected, "TYX"), "TYX")]:
        imported = import_strokes(path, image)
        assert imported.strokes.axes == axes
        assert_array_equal(imported.strokes.data, expected)
    assert imported.names == {1: "sky", 2: "unused", 3: "leaf"}
    assert (imported.colours[1], len(set(imported.colours.values()))) == ("#004aff", 3)


@pytest.mark.parametrize(
    ("size", "point", "message"),
    [
        ((10**6, 10**6), [0, 0], "credible size"),
        ((5, 5), [5, 0], "not fit"),
        ((5, 5), [-1, 0], "not fit"),
    ],
)
def test_impossible_labelings_are_refused(tmp_path, size, point, message):
    with pytest.raises(InputError, match=message):
        import_strokes(write_labeling(tmp_path / "a.labeling", size, {"a": [point]}))


def test_a_huge_block_is_refused_unread(tmp_path):
    path = write_ilp(tmp_path / "a.ilp", {"a": STROKES})
    with h5py.File(path, "a") as project:
        blocks = project["PixelClassification/LabelSets/labels000"]
        blocks.create_dataset("block0001", (10**6, 10**6, 1), "u1", chunks=True)
    with pytest.raises(InputError, match="claim more than"):
        import_strokes(path)


@pytest.mark.parametrize(("name", "read"), [("a.ilp", import_strokes), ("a.h5", read_image)])
def test_a_file_on_which_hdf5_loops_is_refused(tmp_path, monkeypatch, name, read):
    path = write_ilp(tmp_path / name, {"a": STROKES})
    if read is read_image:
        with h5py.File(path, "w") as file:
            file.create_dataset("raw", data=STROKES).attrs["axistags"] = axistags("yxc")
    whole = bytearray(path.read_bytes())
    first_string = whole.index(b"GCOL") + 16
    whole[first_string : first_string + 16] = bytes(16)  # free space of length 0, in the heap
    path.write_bytes(whole)
    monkeypatch.setattr(child_process, "MAX_SECONDS", 3)
    with pytest.raises(InputError, match=f"{name}.*did not end.*damaged"):
        read(path)


def test_a_reader_that_dies_is_a_refusal_and_the_next_file_is_read(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="crashed"):
        child_process.read_in_child(os._exit, 7)
    for folder in (tmp_path, tmp_path / "other"):  # the child follows the working folder
        folder.mkdir(exist_ok=True)
        monkeypatch.chdir(folder)
        write_ilp("a.ilp", {folder.name: STROKES})
        assert import_strokes("a.ilp").source.stem == folder.name


def test_a_script_needs_no_main_guard(tmp_path):
    write_ilp(tmp_path / "a.ilp", {"a": STROKES})
    script = "import pixelsieve\nprint(pixelsieve.import_strokes('a.ilp').names[1])"
    (tmp_path / "script.py").write_text(script)
    printed = subprocess.check_output([sys.executable, "script.py"], cwd=tmp_path, text=True)
    assert printed == "cell\n"


@pytest.mark.usefixtures("_either_process")
def test_a_project_may_hold_its_image(tmp_path):
    path = write_ilp(tmp_path / "a.ilp", {"a": STROKES})
    with h5py.File(path, "a") as project:
        project["Input Data/local_data/abc"] = np.arange(600).reshape(20, 30)
        info = project["Input Data/infos/lane0000/Raw Data"]
        info.update(location="ProjectInternal", datasetId="abc")
    assert_array_equal(read_image(import_strokes(path).source).data, np.arange(600).reshape(20, 30))


@pytest.mark.usefixtures("_either_process")
@pytest.mark.parametrize(
    ("part", "value", "message"),
    [
        ("PixelClassification/LabelSets", None, "holds no strokes"),
        ("PixelClassification/LabelSets/labels000/block0000", [[[300]]], "no class ids"),
        ("PixelClassification/LabelNames", np.zeros(2000, "S1"), "too large"),
    ],
)
def test_an_unusable_project_is_refused_with_its_cause(tmp_path, part, value, message):
    path = write_ilp(tmp_path / "a.ilp", {"a": STROKES})
    with h5py.File(path, "a") as project:
        del project[part]
        if value is not None:
            project[part] = value
    with pytest.raises(InputError, match=message):
        import_strokes(path)


def test_geojson_points_and_lines_in_a_collection(tmp_path):
    point = {"type": "Point", "coordinates": [2.5, 1.5]}
    line = {"type": "LineString", "coordinates": [[4.5, 3.5], [7.5, 3.5]]}
    geometry = {"type": "GeometryCollection", "geometries": [point, line]}
    feature = {"type": "Feature", "geometry": geometry, "properties": {"classification": "pore"}}
    (path := tmp_path / "a.geojson").write_text(json.dumps(feature))
    imported = import_strokes(path, Image(np.zeros((6, 9)), "YX"))
    assert imported.names == {1: "pore"}
    assert np.argwhere(imported.strokes.data).tolist() == [[1, 2], [3, 4], [3, 5], [3, 6], [3, 7]]
    with pytest.raises(InputError, match="Give the image as well"):
        import_strokes(path)
