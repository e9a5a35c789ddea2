"""What the Segment and Batch widgets show while they wait for the pretrained networks."""

from qtpy.QtWidgets import QVBoxLayout, QWidget

from napari_pixelsieve.actions.networks import Networks
from napari_pixelsieve.widgets import controls, dialogs
from napari_pixelsieve.widgets.panel import JobBar
from pixelsieve.pretrained import weights


class NetworksOffer(QWidget):
    """Says what to install, or asks whether to download and then shows the progress."""

    def __init__(self, networks: Networks) -> None:
        super().__init__()
        self._networks, self._is_installed = networks, weights.is_installed()
        self.text, self._bar = controls.label("networks"), JobBar(networks.queue.cancel)
        tip = "Get the networks from Hugging Face. They stay in its cache on this machine."
        download = controls.button("download_networks", "Download", tip, networks.download)
        tip = "For a machine that is offline: choose a folder to which the networks were copied."
        folder = controls.button("networks_folder", "Use a folder…", tip, self._choose_folder)
        self._choices = controls.row(download, folder)
        self._choices.setStyleSheet("QPushButton { padding: 1px }")  # so that the question fits
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        for widget in (self._choices, self.text, self._bar):
            layout.addWidget(widget)

    def follow(self, is_needed: bool) -> None:
        """Catch up with the networks."""
        networks = self._networks
        self.setVisible(is_shown := is_needed and not networks.is_ready)
        if is_shown:
            controls.say(self.text, networks.obstacle)
            self._choices.setVisible(self._is_installed and not networks.queue.job)
            self._bar.follow(networks.queue.job)

    def _choose_folder(self) -> None:
        for folder in dialogs.folder_to_open(self):
            self._networks.use_folder(folder)
