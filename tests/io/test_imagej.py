"""ROIs and TIFFs, as the real ImageJ writes and reads them."""

import base64
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import dask.array as da
import mrcfile
import numpy as np
import PIL.Image
import pytest
import SimpleITK as sitk
import tifffile
from io_files import noise
from numpy.testing import assert_allclose, assert_array_equal
from placed_volumes import write_series

from pixelsieve import Image, InputError, import_strokes, read_image, write_image
from pixelsieve.io.exporting import write_outlines

JAR = Path(os.environ.get("IJ_JAR", "/usr/share/java/ij.jar"))
COLOURS = {1: "#ff0010", 2: "#0082c8"}


@pytest.fixture
def imagej(tmp_path):
    """Run a macro, in which `folder` is the test's. Return the words of each line that it says."""
    if not (JAR.is_file() and shutil.which("java")):
        pytest.skip("needs Java and ImageJ: install libij-java, or set IJ_JAR to ij.jar")
    if sys.platform == "linux" and not os.environ.get("DISPLAY"):
        pytest.skip("ImageJ needs a display: use xvfb-run")

    def run(macro):
        start = f'folder = "{tmp_path.as_posix()}/"; function say(text) {{ print(">>" + text); }}\n'
        (tmp_path / "test.ijm").write_text(start + macro)
        command = [
            "java",
            f"-Duser.home={tmp_path}",
            "-Dfile.encoding=UTF-8",
            "-Dstdout.encoding=UTF-8",
            "-cp",
            JAR,
            "ij.ImageJ",
            "-batch",
            "test.ijm",
        ]
        said = subprocess.check_output(command, cwd=tmp_path, encoding="utf-8", timeout=120)
        return [line[2:].split() for line in said.splitlines() if line.startswith(">>")]

    return run


FILL_EACH_ROI = """
roiManager("open", folder + "outlines.zip");
run("Select None");
for (n = 1; n <= nSlices; n++) { setSlice(n); run("Set...", "value=0 slice"); }
setSlice(1);
for (i = 0; i < roiManager("count"); i++) {
    roiManager("select", i); run("Set...", "value=1 slice");
}
run("Select None");
saveAs("tiff", folder + "filled.tif");
"""


@pytest.mark.parametrize(
    ("shown_axes", "axes"),
    [("TYX", "TYX"), ("ZYX", "ZYX"), ("ZYX", "TYX"), ("TCYX", "TCYX"), ("TZYX", "TZYX")],
)
def test_outlines_land_on_their_planes(tmp_path, imagej, shown_axes, axes):
    pixels = noise(*(3, 2)[: len(axes) - 2], 12, 14)
    tifffile.imwrite(tmp_path / "a.tif", pixels, imagej=True, metadata={"axes": shown_axes})
    image = read_image(tmp_path / "a.tif", axes=axes)
    labels = image.like(noise(*image.label_shape) % 2)
    write_outlines(tmp_path / "outlines.zip", labels, {1: "cell"})
    imagej('open(folder + "a.tif");' + FILL_EACH_ROI)
    filled = tifffile.imread(tmp_path / "filled.tif")
    assert_array_equal(filled[:, 0] if "C" in axes else filled, labels.data)
    assert_array_equal(import_strokes(tmp_path / "outlines.zip", image).strokes.data, labels.data)


def test_outlines_of_a_dicom_series_that_imagej_sorts_otherwise(tmp_path, imagej):
    planes = 100 * (noise(4, 12, 14) % 2)
    image = read_image(write_series(tmp_path / "ct", planes, [(0, 0, -z) for z in (2, 0, 4, 6)]))
    labels = image.like(np.sign(image.data))
    write_outlines(tmp_path / "outlines.zip", labels, {1: "lesion"})
    opening = 'File.openSequence(folder + "ct"); saveAs("tiff", folder + "shown.tif");'
    imagej(opening + FILL_EACH_ROI)
    shown = tifffile.imread(tmp_path / "shown.tif")
    assert not np.array_equal(shown, image.data)
    assert_array_equal(tifffile.imread(tmp_path / "filled.tif"), np.sign(shown))
    assert_array_equal(import_strokes(tmp_path / "outlines.zip", image).strokes.data, labels.data)


def test_outlines_for_qupath_follow_the_slice_location_as_bio_formats_does(tmp_path):
    planes = np.zeros((4, 12, 14))
    planes[0, 2:5, 3:6] = 1
    image = read_image(write_series(tmp_path / "ct", planes, [(0, 0, z) for z in (2, 0, 4, 6)]))
    write_outlines(tmp_path / "a.geojson", image, {1: "lesion"})
    (feature,) = json.loads((tmp_path / "a.geojson").read_text())["features"]
    assert feature["geometry"]["plane"]["z"] == sorted([-2, 0, -4, -6]).index(-2)
    assert_array_equal(import_strokes(tmp_path / "a.geojson", image).strokes.data, image.data)


def test_outlines_of_mrc_count_rows_from_the_last_as_bio_formats_does(tmp_path):
    pixels = np.zeros((41, 50), "i2")
    pixels[4:10, 6:16] = 1
    mrcfile.write(tmp_path / "a.mrc", pixels, voxel_size=5)
    for level in (1, 0):
        image = read_image(tmp_path / "a.mrc", level=level)
        write_outlines(tmp_path / "a.geojson", image, {1: "particle"}, scale=(2**level,) * 2)
        (feature,) = json.loads((tmp_path / "a.geojson").read_text())["features"]
        rows = np.array(feature["geometry"]["coordinates"][0][0])[:, 1]
        assert (rows.min(), rows.max()) == (41 - 10, 41 - 4)
    assert_array_equal(import_strokes(tmp_path / "a.geojson", image).strokes.data, pixels)


AREAS = {
    "spline": 'makePolygon(20,25, 90,20, 100,75, 50,60, 15,80); run("Fit Spline");',
    "rounded": "makeRectangle(10, 10, 80, 40, 50);",
    "oval": "makeOval(10, 15, 71, 40);",
    "fractional": "makeRectangle(10.7, 10.2, 30.6, 20.6);",
    "ellipse": "makeEllipse(20, 20, 90, 70, 0.4);",
    "turned": "makeRotatedRectangle(20, 30, 90, 70, 25);",
    "ring": 'makeOval(10, 10, 80, 80); setKeyDown("alt"); makeOval(30, 30, 30, 30);',
    "line": "makeLine(20, 40, 90, 60, 20);",
    "bent": "makeLine(15,20, 60,70, 105,25); Roi.setStrokeWidth(14);",
    "curve": 'makeLine(15,80, 50,15, 100,80); run("Fit Spline"); Roi.setStrokeWidth(12);',
}


def test_rois_give_the_pixels_that_imagej_fills(tmp_path, imagej):
    imagej(
        "".join(
            f"""newImage("a", "8-bit black", 120, 100, 1); setKeyDown("none"); {making}
            saveAs("Selection", folder + "{name}.roi");
            if (is("line")) run("Line to Area");
            setColor(1); fill();
            run("Select None"); saveAs("tiff", folder + "{name}.tif");
            """
            for name, making in AREAS.items()
        )
    )
    overlaps = {}
    for name in AREAS:
        filled = read_image(tmp_path / f"{name}.tif")
        painted = import_strokes(tmp_path / f"{name}.roi", filled).strokes.data
        overlaps[name] = (painted & filled.data).sum() / (painted | filled.data).sum()
    assert {name: overlap for name, overlap in overlaps.items() if overlap < 0.96} == {}


POINTS = (
    "SW91dADkCgAADAAKABcAHwACAAAAAAAAAAAAAAAAAAAAAAABAAAAAAAAAAAAAAAAAAAEgAAAAAAAAAAAAAAAWAAA"
    "ABQAAAAKQSAAAEHwAABBQAAAQbAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"
    "AAAAAAAAAJgAAAAAAAAAAAAAAAAAAAMAAAAYAQ=="
)
"""Two points that ImageJ 1.53t saved. Its macros cannot set a point's counter."""


def test_each_point_has_its_counter_and_its_slice(tmp_path):
    (tmp_path / "points.roi").write_bytes(base64.b64decode(POINTS))
    found = import_strokes(tmp_path / "points.roi", Image(np.zeros((4, 3, 2, 40, 50)), "TZCYX"))
    places = {
        name: np.argwhere(found.strokes.data == i).tolist() for i, name in found.names.items()
    }
    assert places == {"counter 0": [[0, 1, 12, 10]], "counter 1": [[3, 2, 22, 30]]}


def test_only_annotations_of_qupath_are_strokes(tmp_path):
    def feature(name, side, **more):
        ring = [[0, 0], [side, 0], [side, side], [0, side]]
        geometry = {"type": "Polygon", "coordinates": [ring]}
        return {"geometry": geometry, "properties": {"classification": {"name": name}, **more}}

    others = [feature("Positive", 2, objectType="cell"), feature("Negative", 3, object_type="tile")]
    others.append(feature("Old", 4) | {"id": "PathDetectionObject"})
    drawn = [feature("Region*", 9, objectType="annotation"), feature("Tumor", 5)]
    image = Image(np.zeros((10, 10)), "YX")
    (path := tmp_path / "a.geojson").write_text(json.dumps(drawn + others))
    found = import_strokes(path, image)
    assert (found.names, found.strokes.data.sum()) == ({1: "Tumor"}, 25)
    path.write_text(json.dumps(others))
    with pytest.raises(InputError, match="only detections"):
        import_strokes(path, image)


def test_imagej_reads_ids_sizes_colours_and_names(tmp_path, imagej):
    labels = Image(da.from_array(noise(2, 3, 20, 30) % 3), "TZYX", (2, 0.5, 0.25), "µm")
    write_image(tmp_path / "labels.ome.tif", labels, COLOURS)
    ids = Image(300 * noise(20, 30, dtype="u4"), "YX", (40, 40), "nm")
    write_image(tmp_path / "ids.ome.tif", ids, {})
    shares = Image(noise(2, 20, 30, dtype="f4"), "CYX", channel_names=("pore", "grain"))
    write_image(tmp_path / "shares.ome.tif", shares)
    sizes, colour, id_size, names = imagej(
        """
        open(folder + "labels.ome.tif"); getVoxelSize(x, y, z, unit); getLut(r, g, b);
        getDimensions(width, height, channels, slices, frames);
        sizes = d2s(x, -6) + " " + d2s(y, -6) + " " + d2s(z, -6);
        say(sizes + " " + slices + " " + frames + " " + unit);
        say("" + r[2] + " " + g[2] + " " + b[2]); saveAs("raw", folder + "labels.raw");
        open(folder + "ids.ome.tif"); getPixelSize(unit, x, y);
        say(d2s(x, -6) + " " + getPixel(7, 5) + " " + unit);
        open(folder + "shares.ome.tif");
        found = indexOf(getImageInfo(), "pore"); say(d2s(minOf(found, 1), 0));
        """
    )
    assert (sizes[-1], id_size[-1]) == ("µm", "µm")
    assert_allclose(np.array(sizes[:3], float), (0.25, 0.5, 2), rtol=1e-5)
    assert (sizes[3:5], colour, names) == (["3", "2"], ["0", "130", "200"], ["1"])
    assert_array_equal(np.fromfile(tmp_path / "labels.raw", "u1"), labels.data.ravel())
    assert float(id_size[0]) == pytest.approx(0.04)
    assert float(id_size[1]) == ids.data[5, 7]


@pytest.mark.parametrize("shape", [(20, 30), (3, 20, 30)])
@pytest.mark.parametrize("scale", [1, 200])
def test_itk_and_pillow_read_ids_as_numbers_with_their_size(tmp_path, shape, scale):
    spacing = (2, 0.5, 0.25)[-len(shape) :]
    labels = Image(scale * noise(*shape, dtype="u2"), "ZYX"[-len(shape) :], spacing, "µm")
    write_image(tmp_path / "a.ome.tif", labels, COLOURS)
    read = sitk.ReadImage(tmp_path / "a.ome.tif")
    assert_array_equal(sitk.GetArrayFromImage(read), labels.data)
    assert_allclose(read.GetSpacing()[:2], (0.25e-3, 0.5e-3), rtol=1e-6)
    with PIL.Image.open(tmp_path / "a.ome.tif") as picture:
        assert picture.mode in ("L", "I;16")
