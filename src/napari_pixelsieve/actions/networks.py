"""Getting the pretrained networks ready. They are downloaded only when the user has agreed."""

import os
from contextlib import suppress
from pathlib import Path

import numpy as np

from napari_pixelsieve.actions import autosave
from napari_pixelsieve.jobs import JobQueue, in_words
from napari_pixelsieve.storage import remembered
from pixelsieve.errors import InputError
from pixelsieve.pretrained import weights
from pixelsieve.progress import Progress
from pixelsieve.recipes import METHODS, offers_pretrained

MISSING = "The pretrained networks are not ready. Click Download, or choose a folder that has them."


class Networks:
    """Looks for the pretrained networks once they are needed, and downloads or loads them.

    Attributes
    ----------
    is_ready
        Whether the networks are loaded. Until then nothing may use them, because the core would
        download them without asking.
    """

    def __init__(self) -> None:
        self.queue = JobQueue(self._fail)
        self.is_ready = False
        self._is_sought = False
        self._problem = ""
        self._missing: list[weights.Network] = []

    @property
    def obstacle(self) -> str:
        """The text that asks to download the pretrained networks, or why they failed, or ""."""
        if self.is_ready or self.queue.job:
            return ""
        if self._problem:
            return self._problem
        return weights.download_question(self._missing) if self._missing else MISSING

    @property
    def refusal(self) -> InputError:
        """The error to show when an action needs pretrained networks that are not ready."""
        return InputError(MISSING if weights.is_installed() else weights.INSTALL_HINT)

    def seek(self) -> None:
        """Start loading the pretrained networks if they are on disk. Later calls do nothing."""
        if not self._is_sought:
            self._is_sought = True
            self.queue.start(_load_if_present, self._adopt)

    def download(self) -> None:
        """Start downloading the missing pretrained networks, and then load them all."""

        def work(progress: Progress) -> list[weights.Network]:
            weights.download(progress)
            return _load_if_present(progress)

        self._problem = ""
        self.queue.restart(work, self._adopt)

    def use_folder(self, folder: Path) -> None:
        """Start loading the pretrained networks from a folder, and remember that folder."""

        def work(progress: Progress) -> list[weights.Network]:
            weights.use_folder(folder)
            remembered.weights_folder(autosave.home(), folder)
            return _load_if_present(progress)

        self._problem = ""
        self.queue.restart(work, self._adopt)

    def _adopt(self, missing: list[weights.Network]) -> None:
        self._missing = missing
        self.is_ready = not missing

    def _fail(self, error: BaseException) -> None:
        self._problem = in_words(error)


def uses_networks(method: str) -> bool:
    """Tell whether a training method, a key of `METHODS`, needs the pretrained neural networks."""
    return offers_pretrained(METHODS[method].parameters.get("features", ()))


def require_networks(progress: Progress) -> None:
    """Load the pretrained networks on this thread, or refuse if they need a download."""
    if _load_if_present(progress):
        raise InputError(MISSING)


def load() -> None:
    """Import torch and read the networks' weights, by running the networks on a tiny image."""
    from pixelsieve.pretrained import embed

    embed(np.zeros((3, 32, 32), np.float32), (32, 32))


def _load_if_present(progress: Progress) -> list[weights.Network]:
    """Load the pretrained networks if all are on disk. Return those that need a download."""
    progress(0, "Loading the pretrained networks")
    folder = remembered.weights_folder(autosave.home())
    if folder and not os.environ.get(weights.FOLDER_VARIABLE):
        with suppress(InputError, OSError):  # if the folder has gone, the user is asked again
            weights.use_folder(folder)
    missing = weights.missing_downloads()
    if not missing:
        load()
    return missing
