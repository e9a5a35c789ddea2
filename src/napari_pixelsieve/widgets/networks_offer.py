"""What the Segment and Batch widgets show while they wait for the pretrained networks."""

from qtpy.QtWidgets import QVBoxLayout, QWidget

from napari_pixelsieve.actions.networks import Networks
from napari_pixelsieve.widgets import controls, dialogs
from napari_pixelsieve.widgets.panel import JobBar
from pixelsieve.pretrained import weights


class NetworksOffer(QWidget):
    """An offer to download the pretrained networks, or a note on which package they need."""

    def __init__(self, networks: Networks) -> None:
        super().__init__()
        self._networks = networks
        self._is_installed = weights.is_installed()
        self.text = controls.label("networks")
        self._bar = JobBar(networks.queue.cancel)
        tip = "Download the networks from Hugging Face. This is needed only once."
        download = controls.button("download_networks", "Download", tip, networks.download)
        tip = "Without internet: choose a folder that holds a copy of the networks."
        folder = controls.button("networks_folder", "Use a folder…", tip, self._choose_folder)
        self._choices = controls.row(download, folder)
        self._choices.setStyleSheet("QPushButton { padding: 1px }")  # so that the question fits
        controls.lay_out(QVBoxLayout(self), self._choices, self.text, self._bar)
        self.layout().setSpacing(0)

    def follow(self, is_needed: bool) -> None:
        """Show the download offer while the pretrained networks are needed but not available."""
        networks = self._networks
        is_shown = is_needed and not networks.is_ready
        self.setVisible(is_shown)
        if is_shown:
            controls.show_text(self.text, networks.obstacle)
            self._choices.setVisible(self._is_installed and not networks.queue.job)
            self._bar.follow(networks.queue.job)

    def _choose_folder(self) -> None:
        for folder in dialogs.folder_to_open(self):
            self._networks.use_folder(folder)
