"""Getting the pretrained networks ready. They are downloaded only when the user has agreed."""

import os
from contextlib import suppress
from pathlib import Path

import numpy as np

from napari_pixelsieve.jobs import JobQueue, in_words
from napari_pixelsieve.storage import remembered
from pixelsieve.errors import InputError
from pixelsieve.pretrained import weights
from pixelsieve.progress import Progress
from pixelsieve.recipes import METHODS, offers_pretrained

MISSING = "The pretrained networks are not ready. Click Download, or choose a folder that has them."


class Networks:
    """Looks for the networks once they are needed, and downloads or loads them on a thread.

    Attributes
    ----------
    is_ready
        Whether they are loaded. Until then nothing may use them, as the core would download them.
    """

    def __init__(self) -> None:
        self.queue, self.is_ready = JobQueue(self._fail), False
        self._is_sought, self._problem = False, ""
        self._missing: list[weights.Network] = []

    @property
    def obstacle(self) -> str:
        """What stands in the way, or the question whether to download."""
        if self.is_ready or self.queue.job:
            return ""
        return self._problem or (
            weights.download_question(self._missing) if self._missing else MISSING
        )

    @property
    def refusal(self) -> InputError:
        """The answer to a button that needs them."""
        return InputError(MISSING if weights.is_installed() else weights.INSTALL_HINT)

    def seek(self) -> None:
        """Load them if they are on this machine. Only the first call does anything."""
        if not self._is_sought:
            self._is_sought = True
            self.queue.start(_load_if_present, self._adopt)

    def download(self) -> None:
        """Download what is missing, and load them."""

        def work(progress: Progress) -> list[weights.Network]:
            weights.download(progress)
            return _load_if_present(progress)

        self._problem = ""
        self.queue.restart(work, self._adopt)

    def use_folder(self, folder: Path) -> None:
        """Load them from a folder, now and when napari next starts."""

        def work(progress: Progress) -> list[weights.Network]:
            weights.use_folder(folder)
            remembered.weights_folder(folder)
            return _load_if_present(progress)

        self._problem = ""
        self.queue.restart(work, self._adopt)

    def _adopt(self, missing: list[weights.Network]) -> None:
        self._missing, self.is_ready = missing, not missing

    def _fail(self, error: BaseException) -> None:
        self._problem = in_words(error)


def uses_networks(method: str) -> bool:
    """Whether one of the `METHODS` tries the pretrained networks."""
    return offers_pretrained(METHODS[method].parameters.get("features", ()))


def require_networks(progress: Progress) -> None:
    """Load them on this worker thread, or refuse if they would have to be downloaded."""
    if _load_if_present(progress):
        raise InputError(MISSING)


def load() -> None:
    """Import torch, and read the weights."""
    from pixelsieve.pretrained import embed

    embed(np.zeros((3, 32, 32), np.float32), (32, 32))


def _load_if_present(progress: Progress) -> list[weights.Network]:
    """Returns the networks that are not on this machine."""
    progress(0, "Loading the networks")
    if not os.environ.get(weights.FOLDER_VARIABLE) and (folder := remembered.weights_folder()):
        with suppress(InputError, OSError):  # if it has gone, the user is asked again
            weights.use_folder(folder)
    if not (missing := weights.missing_downloads()):
        load()
    return missing
