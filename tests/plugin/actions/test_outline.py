"""The specimen and the regions in the window, and in a batch of its project."""

import numpy as np
import pytest
import tifffile
from roifile import ImagejRoi

from pixelsieve.batch import Batch
from pixelsieve.measurement.tables import read_table


def do(controller, action, *arguments):
    controller.attempt(action, *arguments)
    controller.wait()
    assert controller.session.problem == ""


def table(controller):
    do(controller, controller.results.measure)
    return [(row.region or "", row.class_id, row.pixels) for row in controller.results.table.rows]


@pytest.fixture
def block(controller, picture, paint, segment, tmp_path):
    """Air on the left, and on the right a solid with one pore."""
    picture[25:35, 55:65] -= 6
    tifffile.imwrite(tmp_path / "a.tif", picture)
    controller.session.configure(method="threshold")
    do(controller, controller.images.add, [tmp_path / "a.tif"])
    paint(controller)
    segment(controller)
    return controller


@pytest.fixture
def check_everywhere(opened, tmp_path):
    def check(controller):
        shown = table(controller)
        do(controller, controller.projects.save, tmp_path / "p.sieveproj")
        assert table(opened(tmp_path / "p.sieveproj")) == shown
        Batch.of_project(tmp_path / "p.sieveproj", tmp_path / "out").run()
        rows = read_table(tmp_path / "out" / "measurements.csv")
        assert [(r["region"], int(r["class_id"]), int(r["pixels"])) for r in rows] == shown

    return check


def test_the_outline_shows_and_its_corrections_last(block, segment, check_everywhere):
    do(block, block.outline.choose_void, 1)
    (_, _, pores), (_, _, solid) = before = table(block)
    assert pores == pytest.approx(100, abs=25)
    assert block.outline.layer.data.sum() == pores + solid
    do(block, block.outline.correct)
    layer = block.outline.layer
    layer.brush_size = 1
    layer.paint((5, 5), 1)
    assert table(block)[0][2] == pores + 1
    layer.undo()
    assert table(block) == before
    layer.data_setitem(tuple(np.mgrid[:5, 70:80].reshape(2, -1)), 0)
    segment(block)
    assert table(block)[1][2] == solid - 50
    check_everywhere(block)
    do(block, block.results.clear_corrections)
    assert table(block) == before
    do(block, block.outline.choose_void, None)
    assert block.outline.layer is None
    assert sum(pixels for _, _, pixels in table(block)) == 64 * 80


def test_shapes_and_rois_are_regions(block, viewer, check_everywhere, tmp_path):
    boxes = [[[-0.5, -0.5], [19.5, 79.5]], [[39.5, -0.5], [63.5, 79.5]]]
    shapes = viewer.add_shapes(boxes, features={"name": ["top", "bottom"]})
    do(block, block.importing.regions_from_shapes, shapes)
    rows = table(block)
    assert [name for name, _, _ in rows[::2]] == ["", "top", "bottom"]
    assert [rows[i][2] + rows[i + 1][2] for i in (0, 2, 4)] == [44 * 80, 20 * 80, 24 * 80]
    check_everywhere(block)
    ImagejRoi.frompoints([[0, 0], [80, 0], [80, 60], [0, 60]]).tofile(tmp_path / "r.roi")
    do(block, block.importing.regions_from_file, tmp_path / "r.roi")
    assert sum(pixels for _, _, pixels in table(block)) == 60 * 80
