import numpy as np
import PIL.Image
import pytest
import tifffile
from io_files import noise, write_ilp, write_labeling
from numpy.testing import assert_array_equal

from pixelsieve import Image, InputError, import_strokes, read_image, read_labels
from pixelsieve.io.importing import labels_for, match_classes, project_indices

PAINTED = np.zeros((20, 30), "u1")
PAINTED[2], PAINTED[5], PAINTED[9] = 1, 2, 3
COLOURS = np.array([[0, 0, 0], [255, 0, 0], [0, 255, 0], [0, 0, 255]], "u1")


@pytest.mark.parametrize("kind", ["rgb", "adaptive", "white", "transparent", "transparent index"])
def test_each_colour_has_its_id_and_the_background_none(tmp_path, kind):
    rgb, options = COLOURS[PAINTED], {}
    if kind != "rgb" and kind != "adaptive":
        rgb[PAINTED == 0] = 255 if kind == "white" else 90
    picture = PIL.Image.fromarray(
        np.dstack([rgb, np.uint8(255) * (PAINTED > 0)]) if kind == "transparent" else rgb
    )
    if kind in {"adaptive", "transparent index"}:
        picture = picture.convert("P", palette=PIL.Image.Palette.ADAPTIVE)
        assert picture.getpixel((0, 0)) != 0
        options = {} if kind == "adaptive" else {"transparency": picture.getpixel((0, 0))}
    picture.save(tmp_path / "a.png", **options)
    found = labels_for(Image(PAINTED, "YX"), tmp_path / "a.png")
    assert_array_equal(found.strokes.data, PAINTED)
    assert found.colours == {1: "#ff0000", 2: "#00ff00", 3: "#0000ff"}


def test_grey_strokes_on_a_transparent_sheet(tmp_path):
    grey = np.uint8([255, 0, 120, 180])[PAINTED]
    PIL.Image.fromarray(np.dstack([grey, np.uint8(255) * (PAINTED > 0)])).save(tmp_path / "a.png")
    assert_array_equal(read_labels(tmp_path / "a.png").data, np.uint8([0, 254, 120, 180])[PAINTED])


def test_lossy_labels_are_refused_under_any_name(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", PAINTED, compression="jpeg")
    PIL.Image.fromarray(PAINTED).save(tmp_path / "a.png", "JPEG")
    tifffile.imwrite(
        tmp_path / "b.tif",
        PAINTED,
        compression="jpeg2000",
        compressionargs={"level": 40, "reversible": False},
    )
    for name in ("a.tif", "a.png", "b.tif"):
        with pytest.raises(InputError, match="lossy"):
            read_labels(tmp_path / name)
    tifffile.imwrite(tmp_path / "c.tif", PAINTED, compression="jpeg2000")
    assert_array_equal(read_labels(tmp_path / "c.tif").data, PAINTED)


def test_netpbm_gives_the_stored_values(tmp_path):
    (tmp_path / "a.pgm").write_bytes(b"P5 30 20 3\n" + PAINTED.tobytes())
    assert_array_equal(read_labels(tmp_path / "a.pgm").data, PAINTED)
    deep = noise(8, 9, 3, dtype="u2") * 200
    (tmp_path / "a.ppm").write_bytes(b"P6 9 8 65535\n" + deep.astype(">u2").tobytes())
    assert_array_equal(read_image(tmp_path / "a.ppm").data, deep, strict=True)


def test_ilastik_strokes_go_to_their_own_image_only(tmp_path):
    path = write_ilp(tmp_path / "p.ilp", {"one/a": PAINTED[..., None], "c": 0 * PAINTED[..., None]})
    moved = [tmp_path / "new" / name for name in ("two/a.tif", "one/a.tif", "b.tif", "c.tif")]
    assert project_indices(path, moved) == [None, 0, None, None]
    with pytest.raises(InputError, match=r"no image named like b\.tif"):
        import_strokes(path, Image(PAINTED, "YX", name="b.tif"))
    with pytest.raises(InputError, match="Cannot tell"):
        project_indices(path, [moved[0], tmp_path / "three/a.tif"])


def test_classes_are_matched_by_name(tmp_path):
    lists = [
        {"sky": [[0, 0]], "leaf": [[1, 0]]},
        {"bug": [[2, 0]], "leaf": [[1, 0]], "Sky": [[0, 0]]},
    ]
    files = [import_strokes(write_labeling(tmp_path / "a.labeling", (3, 1), one)) for one in lists]
    assert [one.strokes.data.tolist() for one in match_classes(files)] == [[[1, 2, 0]], [[1, 2, 3]]]
    assert match_classes(files, {7: "leaf", 9: "sky"})[0].names == {9: "sky", 7: "leaf"}
