import numpy as np
import pytest
from napari.components import ViewerModel
from npe2 import PluginManifest

from napari_pixelsieve import PLUGIN
from napari_pixelsieve.actions import training
from napari_pixelsieve.actions.warm_up import WarmUp
from napari_pixelsieve.controller import Controller


@pytest.fixture(autouse=True)
def _isolated(tmp_path, monkeypatch):
    monkeypatch.setattr("platformdirs.user_data_path", lambda *_, **__: tmp_path / "data")
    monkeypatch.setattr("platformdirs.user_cache_dir", lambda *_, **__: str(tmp_path))
    monkeypatch.setattr(training, "QUIET_SECONDS", 0)


@pytest.fixture(autouse=True)
def start_warm_up(monkeypatch):
    """Warning filters are not thread-safe, so a warm-up would race with napari's own."""
    start = WarmUp.start
    monkeypatch.setattr(WarmUp, "start", lambda *_: None)
    return start


@pytest.fixture(autouse=True)
def _plugins(npe2pm):
    for name in ("napari", PLUGIN):
        npe2pm.register(PluginManifest.from_distribution(name))


@pytest.fixture
def picture():
    """Dark on the left and bright on the right."""
    values = np.random.default_rng(0).normal(size=(64, 80)).astype(np.float32)
    values[:, 40:] += 6
    return values


@pytest.fixture
def textures(viewer, controller, picture, paint):
    """Like `painted`, on two sides that no threshold tells apart: smooth and rough."""
    picture[:, 40:] = 6 * (picture[:, 40:] - 6)
    viewer.add_image(picture, name="cells")
    paint(controller)
    return controller


@pytest.fixture
def strokes():
    labels = np.zeros((64, 80), np.uint8)
    labels[[10, 50], 4:30], labels[[10, 50], 50:76] = 1, 2
    return labels


@pytest.fixture
def viewer():
    return ViewerModel()


@pytest.fixture
def method():
    """The quickest. The tests of the live loop also run the default."""
    return "cfs"


@pytest.fixture
def new_controller(method):
    made = []

    def make(viewer=None):
        made.append(Controller(viewer or ViewerModel()))
        made[-1].session.configure(method=method)
        return made[-1]

    yield make
    for controller in made:
        controller.pause()


@pytest.fixture
def controller(viewer, new_controller):
    return new_controller(viewer)


@pytest.fixture
def paint(strokes):
    """Start painting on the current image, put the usual strokes on a plane, and wait."""

    def paint(controller, plane=(), corner=(0, 0)):
        controller.painting.start()
        layer = controller.session.entry.strokes
        for class_id in (1, 2):
            rows, columns = np.argwhere(strokes == class_id).T + np.c_[list(corner)]
            leading = (np.full(len(rows), index) for index in plane)
            layer.data_setitem((*leading, rows, columns), class_id)
        controller.wait()
        return layer

    return paint


@pytest.fixture
def painted(viewer, controller, picture, paint):
    """A controller whose preview has settled."""
    viewer.add_image(picture, name="cells")
    paint(controller)
    return controller


@pytest.fixture
def segment():
    """Click Segment, and get the result's layer."""

    def segment(controller):
        controller.attempt(controller.results.segment)
        controller.wait()
        assert controller.session.problem == ""
        return controller.session.entry.result.layer

    return segment


@pytest.fixture
def measured():
    """Click Measure, and get each class's id, pixels and objects."""

    def measured(controller):
        controller.attempt(controller.results.measure)
        controller.wait()
        assert controller.session.problem == ""
        return [(row.class_id, row.pixels, row.objects) for row in controller.results.table.rows]

    return measured


@pytest.fixture
def opened(new_controller):
    """Open a project, by default in a new viewer."""

    def opened(path, controller=None):
        controller = controller or new_controller()
        controller.projects.open(path)
        controller.wait()
        return controller

    return opened
