import json

import numpy as np
import pytest
import roifile
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from io_files import (
    noise,
)
from numpy.testing import assert_array_equal

from pixelsieve import (
    Image,
    InputError,
    import_strokes,
    read_labels,
)
from pixelsieve.io.exporting import write_masks, write_outlines, write_sequence

NAMES, BLANK = {1: "a", 2: "b"}, Image(np.zeros((20, 30), "u1"), "YX")


@given(seed=st.integers(0, 99))
@pytest.mark.parametrize("ending", [".zip", ".geojson"])
def test_outlines_fill_to_the_same_pixels(tmp_path_factory, ending, seed):
    labels = Image(np.random.default_rng(seed).choice(3, (2, 7, 9), p=[0.2, 0.65, 0.15]), "ZYX")
    path = tmp_path_factory.mktemp("outlines") / f"a{ending}"
    write_outlines(path, labels, NAMES, {1: "#102030"})
    back = import_strokes(path, labels)
    assert_array_equal(back.strokes.data, labels.data)
    assert (back.names, back.colours[1]) == (NAMES, "#102030")


def test_fijis_rectangles_ovals_and_lines(tmp_path):
    box = {"left": 2, "top": 3, "right": 12, "bottom": 9}
    line = roifile.ImagejRoi.frompoints([[0, 15], [29, 15]], name="b-1")
    line.roitype = roifile.ROI_TYPE.POLYLINE
    rectangle = roifile.ImagejRoi(roitype=roifile.ROI_TYPE.RECT, name="a-1", **box)
    oval = roifile.ImagejRoi(
        roitype=roifile.ROI_TYPE.OVAL, name="a-2", left=16, top=2, right=26, bottom=12
    )
    roifile.roiwrite(tmp_path / "a.zip", [line, rectangle, oval])
    y, x = np.ogrid[:20, :30]
    expected = (np.hypot(y - 6.5, x - 20.5) < 5).astype("u1")
    expected[3:9, 2:12], expected[15] = 1, 2
    found = import_strokes(tmp_path / "a.zip", BLANK)
    assert_array_equal(found.strokes.data, expected)
    assert found.names == NAMES
    with pytest.raises(InputError, match="none of the planes"):
        import_strokes(tmp_path / "a.zip", Image(noise(2, 20, 30), "ZYX"))


def test_qupaths_polygons_have_holes_and_need_a_class(tmp_path):
    def feature(name, *boxes):
        rings = [[[a, a], [b, a], [b, b], [a, b], [a, a]] for a, b in boxes]
        geometry = {"type": "Polygon", "coordinates": rings}
        return {"geometry": geometry, "properties": {"classification": name and {"name": name}}}

    (path := tmp_path / "a.geojson").write_text(
        json.dumps([feature("a", (2, 9), (4, 6)), feature(None, (0, 20))])
    )
    expected = BLANK.data.copy()
    expected[2:9, 2:9], expected[4:6, 4:6] = 1, 0
    assert_array_equal(import_strokes(path, BLANK).strokes.data, expected)
    path.write_text(json.dumps([feature("a", (200, 900))]))
    with pytest.raises(InputError, match="lies outside"):
        import_strokes(path, BLANK)


def test_a_mask_for_each_class(tmp_path):
    labels = Image(noise(8, 9) % 3, "YX")
    paths = write_masks(tmp_path / "a.ome.tif", labels, {1: "../pore", 2: "grain"})
    assert paths == [tmp_path / "a_1_pore.ome.tif", tmp_path / "a_2_grain.ome.tif"]
    assert_array_equal(tifffile.imread(paths[1]), 255 * (labels.data == 2))


def test_a_sequence_is_a_folder_of_slices(tmp_path):
    labels = Image(
        noise(3, 8, 9, dtype="u2") * np.uint16([1, 9, 1])[:, None, None], "ZYX", (3, 2, 2), "nm"
    )
    write_sequence(tmp_path / "out", labels, {})
    back = read_labels(tmp_path / "out")
    assert (back.axes, back.spacing) == ("ZYX", (3, 2, 2))
    assert_array_equal(back.data, labels.data)
    with pytest.raises(InputError, match="holds other files"):
        write_sequence(tmp_path, labels)
