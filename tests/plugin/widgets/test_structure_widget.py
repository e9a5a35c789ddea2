"""The Structure widget, on a tube and two balls whose sizes are known."""

from math import pi

import numpy as np
import pytest
import trimesh
from qtpy.QtWidgets import QAbstractButton, QComboBox

from napari_pixelsieve import PLUGIN
from napari_pixelsieve.actions import meshing
from napari_pixelsieve.widgets import dialogs
from pixelsieve import Image, read_image, write_image
from pixelsieve.measurement.tables import read_table
from pixelsieve.structure import phase

Z, Y, X = np.ogrid[:48:2, :60, :80]
TUBE = np.hypot(Y - 15.3, X - 20.4) + 0 * Z < 8
SMALL = (Z - 24.5) ** 2 + (Y - 42.2) ** 2 + (X - 20.3) ** 2 < 8**2
LARGE = (Z - 24.5) ** 2 + (Y - 35.2) ** 2 + (X - 55.3) ** 2 < 12**2
PORES = TUBE | SMALL | LARGE
PLACING = {"scale": (2, 1, 1), "units": ("um",) * 3, "translate": (10, 0, 5)}


@pytest.fixture
def viewer(make_napari_viewer):
    return make_napari_viewer()


@pytest.fixture
def click(tmp_path, monkeypatch):
    """Click a button, and name the file that it asks for. Return the problem, or the file."""

    def click(widget, name, file=""):
        monkeypatch.setattr(dialogs, "file_to_save", lambda *_: tmp_path / file)
        widget.findChild(QAbstractButton, name).click()
        widget.controller.wait()
        widget._refresh()
        return widget.controller.session.problem or (file and tmp_path / file)

    return click


def with_result(viewer, labels, path):
    widget = viewer.window.add_plugin_dock_widget(PLUGIN, "Structure")[1]
    widget.controller.wait()
    write_image(path, labels)
    widget.controller.results.open_segmentation(path)
    widget.controller.wait()
    return widget


@pytest.fixture
def widget(viewer, tmp_path):
    viewer.add_image(np.random.default_rng(0).normal(-9.0 * PORES), name="scan", **PLACING)
    return with_result(viewer, Image(np.uint8(2 - PORES), "ZYX"), tmp_path / "labels.tif")


def test_the_numbers_and_the_layer_last_until_the_labels_change(viewer, widget, click):
    assert click(widget, "measure_structure") == ""
    assert widget.measuring.table.item(2, 1).text() == "Z"
    layer = viewer.layers["class 1 thickness µm"]
    assert layer.data[LARGE].mean() == pytest.approx(24, rel=0.05)
    assert layer.extent.world == pytest.approx(viewer.layers["scan"].extent.world)
    (row,) = read_table(click(widget, "save_structure", "a.csv"))
    assert float(row["open_fraction"]) == pytest.approx(TUBE.mean())
    assert float(row["surface"]) == pytest.approx(pi * (16 * 48 + 16**2 + 24**2), rel=0.03)
    saved = read_image(click(widget, "save_thickness", "a.tif"))
    assert (saved.spacing, np.array_equal(saved.data, layer.data)) == ((2, 1, 1), True)

    result = widget.controller.session.entry.result.layer
    result.refresh()
    widget.controller.wait()
    assert layer in viewer.layers
    result.data_setitem(np.nonzero(SMALL), 2)
    assert "Click Measure structure first" in click(widget, "save_structure", "b.csv")
    assert layer not in viewer.layers


def test_the_report_states_structure_and_sizes(viewer, widget, click):
    strokes = np.uint8(2 - PORES) * ((Z == 24) & (Y % 20 == 15))
    viewer.add_labels(strokes, **PLACING)
    segment = viewer.window.add_plugin_dock_widget(PLUGIN, "Segment")[1]
    assert click(segment, "segment") == click(widget, "measure_structure") == ""
    (row,) = read_table(click(widget, "measure_sizes") or click(widget, "save_sizes", "a.csv"))
    assert float(row["d10_by_number"]) == pytest.approx(16, rel=0.03)
    assert float(row["d50_by_volume"]) == pytest.approx(24, rel=0.03)
    page = click(segment, "save_report", "a.html").read_text("utf-8")
    for words in ("percolated along Z", "The 2 whole objects", "Journal of Microscopy", "Wiley"):
        assert words in page
    assert "marching cubes" not in page
    click(widget, "save_mesh", "a.stl")
    assert "marching cubes" in click(segment, "save_report", "b.html").read_text("utf-8")


def test_a_surface_shows_alone_and_leaves_the_planes_as_they_were(viewer, widget, click):
    viewer.dims.set_current_step(0, 5)
    before = viewer.dims.point, viewer.dims.range, [layer.visible for layer in viewer.layers]
    assert click(widget, "show_surface") == ""
    (surface,) = [layer for layer in viewer.layers if layer.visible]
    mesh = trimesh.load(click(widget, "save_mesh", "a.stl"))
    assert (viewer.dims.ndisplay, mesh.is_watertight, mesh.body_count) == (3, True, 3)
    assert mesh.bounds[:, ::-1] == pytest.approx(surface.extent.world, abs=0.01)
    assert [layer for layer in viewer.layers if layer.visible] == [surface]
    click(widget, "leave_surface")
    assert before == (viewer.dims.point, viewer.dims.range, [x.visible for x in viewer.layers])


def test_another_image_ends_the_surface(viewer, widget, click):
    session = widget.controller.session
    click(widget, "measure_structure")
    click(widget, "show_surface")
    other = viewer.add_image(np.zeros((4, 9, 9)), units=("um",) * 3)
    session.choose(session.entry_of(other))
    widget.controller.wait()
    assert (viewer.dims.ndisplay, widget.controller.structures.last) == (2, None)
    assert [layer for layer in viewer.layers if layer.visible] == [other]


def test_chosen_objects(widget, click):
    subject = widget.findChild(QComboBox, "mesh_of")
    subject.setCurrentText(meshing.SUBJECTS["whole"])
    assert trimesh.load(click(widget, "save_mesh", "a.ply")).body_count == 2
    found = widget.controller.objects.found
    large, small = found.objects.data[12, 35, 55], found.objects.data[12, 42, 20]
    subject.setCurrentText(meshing.SUBJECTS["picked"])
    assert "No object is picked" in click(widget, "save_mesh", "b.ply")
    widget.controller.object_tools.pick(found.row_of(small))
    assert trimesh.load(click(widget, "save_mesh", "b.ply")).extents == pytest.approx(16, abs=1.5)
    subject.setCurrentText(meshing.SUBJECTS["named"])
    widget.mesh.names.setText(f" {large} ")
    volume = trimesh.load(click(widget, "save_mesh", "c.ply")).volume
    assert volume == pytest.approx(4 / 3 * pi * 12**3, rel=0.03)
    widget.mesh.names.setText(f"{large}, clumb")
    assert "'clumb'" in click(widget, "save_mesh", "d.ply")


def test_a_large_surface_is_merged_for_the_screen_only(viewer, widget, click, monkeypatch):
    monkeypatch.setattr(meshing, "LAYER_TRIANGLES", 4000)
    click(widget, "show_surface")
    assert "merges 2³ pixels" in widget.measuring.status.text()
    mesh = trimesh.load(click(widget, "save_mesh", "a.stl"))
    assert len(viewer.layers[-1].faces) <= 4000 < len(mesh.faces)
    assert mesh.bounds[:, ::-1] == pytest.approx(viewer.layers[-1].extent.world, abs=1.5)


def test_the_time_point_on_the_screen(viewer, click, tmp_path):
    movie = np.uint8(2 - np.stack([TUBE, LARGE]))
    viewer.add_image(movie, scale=(1, 2, 1, 1))
    widget = with_result(viewer, Image(movie, "TZYX"), tmp_path / "labels.tif")
    for time in (0, 1):
        viewer.dims.set_current_step(0, time)
        click(widget, "measure_structure")
    rows = read_table(click(widget, "save_structure", "a.csv"))
    assert [(row["time"], row["percolates_z"]) for row in rows] == [("0", "True"), ("1", "False")]
    assert viewer.layers["class 1 thickness"].get_value((1, 24, 35, 55), world=True) > 22
    assert click(widget, "show_surface") == ""
    assert viewer.dims.current_step[0] == viewer.layers[-1].vertices[0, 0] == 1


def test_a_plane_has_a_structure_and_no_mesh(viewer, click, tmp_path, monkeypatch):
    viewer.add_image(np.float32(PORES[12]))
    widget = with_result(viewer, Image(np.uint8(2 - PORES[12]), "YX"), tmp_path / "labels.tif")
    assert click(widget, "measure_structure") == ""
    assert widget.measuring.table.item(3, 0).text() == "Perimeter per area"
    assert "needs a volume" in click(widget, "show_surface")
    monkeypatch.setattr(phase, "MAX_PIXELS", 1000)
    assert "the limit is 1,000" in click(widget, "measure_structure")
