"""The pretrained method in the widgets. Stand-ins take the place of the hub and of torch."""

import threading
from dataclasses import replace

import pytest
from qtpy.QtWidgets import QPushButton

import pixelsieve
from napari_pixelsieve.actions import explaining, networks, training
from napari_pixelsieve.widgets.batch.widget import BatchWidget
from napari_pixelsieve.widgets.segment.running import RunningPanel
from pixelsieve import InputError, Segmenter
from pixelsieve.features import Gaussian
from pixelsieve.pretrained import weights
from pixelsieve.recipes import METHODS


class Hub:
    """Notes what is downloaded, loaded and trained."""

    def __init__(self):
        self.missing, self.steps, self.features = list(weights.NETWORKS), [], None
        self.is_online, self.gate = True, threading.Event()
        self.gate.set()

    def download(self, progress):
        progress(0.5, "Downloading")
        self.gate.wait()
        progress(1, "Downloading")
        if not self.is_online:
            raise InputError("Could not download.")
        self.missing = []
        self.steps.append("download")

    def use_folder(self, folder):
        if not folder.is_dir():
            raise InputError("There is no such folder.")
        self.missing = []
        self.steps.append(folder.name)


@pytest.fixture
def hub(monkeypatch):
    hub, fit = Hub(), Segmenter.fit

    def fit_without_networks(model, *arguments, **keywords):
        if "pretrained" in model.features:
            hub.steps.append("fit")
            hub.features = model.features
        return fit(Segmenter([Gaussian(1)], selection="none"), *arguments, **keywords)

    monkeypatch.delenv(weights.FOLDER_VARIABLE, raising=False)
    monkeypatch.setattr(weights, "is_installed", lambda: True)
    monkeypatch.setattr(weights, "missing_downloads", lambda: hub.missing)
    monkeypatch.setattr(weights, "download", hub.download)
    monkeypatch.setattr(weights, "use_folder", hub.use_folder)
    monkeypatch.setattr(networks, "load", lambda: hub.steps.append("load"))
    monkeypatch.setattr(Segmenter, "fit", fit_without_networks)
    return hub


@pytest.fixture
def model_file(painted, monkeypatch, tmp_path):
    """Loads as a model that has kept the networks. Any use of them raises."""
    model = painted.trainer.styled(painted.trainer.trained.model)
    model.model_ = replace(model.model_, probe=object())
    monkeypatch.setattr(pixelsieve, "load_model", lambda path: model)
    return tmp_path / "m.sieve"


def choose(controller, qtbot):
    qtbot.addWidget(panel := RunningPanel(controller))
    panel.method.setCurrentIndex(list(METHODS).index("pretrained"))
    controller.wait()
    panel.follow()
    return panel


def click(panel, name):
    button = panel.findChild(QPushButton, name)
    assert button.isVisibleTo(panel)
    button.click()


def test_without_the_extra_the_entry_says_what_to_install(painted, qtbot, monkeypatch, segment):
    monkeypatch.setattr(weights, "is_installed", lambda: False)
    panel = choose(painted, qtbot)
    assert panel.method.currentText().endswith("(not installed)")
    assert panel.networks.text.text() == weights.INSTALL_HINT
    assert not panel.findChild(QPushButton, "download_networks").isVisibleTo(panel)
    painted.attempt(painted.results.segment)
    painted.wait()
    assert painted.session.problem == weights.INSTALL_HINT
    painted.session.configure(method="cfs")
    assert segment(painted).data[30, [10, 70]].tolist() == [1, 2]


def test_nothing_is_downloaded_or_trained_before_the_user_agrees(hub, painted, qtbot, viewer):
    painted.session.configure(families=("Edges",))
    panel = choose(painted, qtbot)
    assert panel.networks.text.text() == weights.download_question(list(weights.NETWORKS))
    viewer.layers["cells strokes"].paint((30, 10), 1)
    painted.attempt(painted.results.segment)
    painted.wait()
    assert (hub.steps, painted.session.problem) == ([], networks.MISSING)
    click(panel, "download_networks")
    painted.wait()
    panel.follow()
    assert (hub.steps, panel.networks.isHidden()) == (["download", "load", "fit"], True)
    assert hub.features[-1] == "pretrained"
    assert (viewer.layers["preview"].visible, painted.session.problem) == (True, "")


def test_a_cancelled_or_failed_download_can_be_tried_again(hub, painted, qtbot):
    panel, own = choose(painted, qtbot), painted.trainer.networks
    hub.gate.clear()
    click(panel, "download_networks")
    qtbot.waitUntil(lambda: own.queue.job.fraction == 0.5)
    panel.follow()
    click(panel.networks, "cancel")
    hub.gate.set()
    assert own.obstacle.startswith("Download facebook")
    for hub.is_online, obstacle in [(False, "Could not download."), (True, "")]:
        own.download()
        painted.wait()
        assert own.obstacle == obstacle
    assert hub.steps == ["download", "load", "fit"]


def test_a_named_folder_is_remembered(hub, tmp_path):
    (folder := tmp_path / "weights").mkdir()

    def is_ready_after(action, *arguments):
        hub.missing, own = list(weights.NETWORKS), networks.Networks()
        action(own, *arguments)
        own.queue.finish()
        return own.is_ready

    assert not is_ready_after(networks.Networks.use_folder, tmp_path / "nowhere")
    assert not is_ready_after(networks.Networks.seek)
    assert is_ready_after(networks.Networks.use_folder, folder)
    assert is_ready_after(networks.Networks.seek)
    folder.rmdir()
    assert not is_ready_after(networks.Networks.seek)


@pytest.mark.parametrize("is_there", [False, True])
def test_comparing_the_methods_downloads_nothing(hub, painted, monkeypatch, is_there):
    monkeypatch.setattr(explaining, "METHODS", {"pretrained": METHODS["pretrained"]})
    hub.missing = [] if is_there else hub.missing
    painted.explaining.compare_methods()
    painted.wait()
    [trial] = painted.explaining.trials
    expected = (["load", "fit"], "") if is_there else ([], networks.MISSING)
    assert (hub.steps, trial.problem) == expected


def test_a_loaded_model_waits_for_its_networks(hub, model_file, new_controller, picture):
    controller = new_controller()
    controller.session.viewer.add_image(picture)
    controller.projects.load_model(model_file)
    controller.wait()
    assert (controller.trainer.state, controller.session.problem) == (
        training.State.READY,
        "",
    )
    assert controller.trainer.networks.obstacle.startswith("Download facebook")
    controller.attempt(controller.results.segment)
    controller.wait()
    assert (controller.session.problem, hub.steps) == (networks.MISSING, [])


def test_the_batch_asks_for_a_models_networks(hub, model_file, viewer, qtbot, tmp_path):
    qtbot.addWidget(widget := BatchWidget(viewer))
    widget.form.model.setText(str(model_file))
    widget.form.add_inputs([tmp_path])
    widget.form.output.setText(str(tmp_path / "out"))
    for name in ("run", "download_networks"):
        qtbot.waitUntil(lambda: not widget.runner.is_busy)
        assert (widget.networks.text.text().startswith("Download"), hub.steps) == (True, [])
        click(widget, name)
    assert widget.runner.message == networks.MISSING
    widget.show()
    qtbot.waitUntil(widget.networks.isHidden)
    assert hub.steps == ["download", "load"]
