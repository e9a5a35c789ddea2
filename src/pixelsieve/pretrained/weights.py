"""Which networks are used, and getting their weights. Nothing here imports torch."""

import hashlib
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from pixelsieve.errors import InputError
from pixelsieve.progress import Progress, portion, silent


class Network(NamedTuple):
    """A model's name and revision on the Hugging Face Hub, and the SHA-256 of its weights."""

    name: str
    revision: str
    sha256: str


DINO = Network(
    "facebook/dinov2-with-registers-small",
    "0d9846e56b43a21fa46d7f3f5070f0506a5795a9",
    "78e7f952c5af83cf6da38f08ff52b062bbe00c1adf39c4c7e0361969f27abae7",
)
RESNET = Network(
    "microsoft/resnet-18",
    "65a5785d9156231087c481e0c7dd33a5ff6f7e3e",
    "1cf00ee468998c23d084361b02cffadabacb5074105564c596b8079f77ecb126",
)
NETWORKS = (DINO, RESNET)
MEGABYTES = {DINO: 88, RESNET: 47}

FOLDER_VARIABLE = "PIXELSIEVE_WEIGHTS"
INSTALL_HINT = (
    "Pretrained features need the extra 'pretrained'. "
    'Install it with: pip install "napari-pixelsieve[pretrained]"'
)

_WEIGHTS = "model.safetensors"
_FILES = ("config.json", _WEIGHTS)


def is_installed() -> bool:
    """Tell whether the packages of the extra ``pretrained``, such as torch, are installed."""
    return all(map(find_spec, ("torch", "transformers", "huggingface_hub")))


def use_folder(folder: str | os.PathLike[str]) -> None:
    """Take the networks' weights from a folder from now on, so that nothing is downloaded.

    That holds for this process, and for the processes that it starts later.

    Parameters
    ----------
    folder
        Holds ``dinov2-with-registers-small`` and ``resnet-18``, each with its ``config.json`` and
        ``model.safetensors``. The variable ``PIXELSIEVE_WEIGHTS`` names it too.
    """
    for network in NETWORKS:
        _check_weights(_within(Path(folder), network), network)
    os.environ[FOLDER_VARIABLE] = str(Path(folder).resolve())


def missing_downloads() -> list[Network]:
    """List the networks that would have to be downloaded.

    Returns
    -------
    list of Network
        Empty if they are in the Hugging Face cache, or if a folder is named.
    """
    if not is_installed():
        raise InputError(INSTALL_HINT)
    if os.environ.get(FOLDER_VARIABLE):
        return []
    return [network for network in NETWORKS if _cached(network) is None]


def download_question(networks: list[Network]) -> str:
    """Return the question that asks the user for permission to download these networks."""
    names = " and ".join(network.name for network in networks)
    size = sum(MEGABYTES[network] for network in networks)
    return f"Download {names} ({size} MB, once) from Hugging Face? No image is sent."


def download(progress: Progress = silent) -> None:
    """Put the networks that are missing into the Hugging Face cache.

    Parameters
    ----------
    progress
        Called with the fraction done and the step's name. Raising cancels.
    """
    missing = missing_downloads()
    for number, network in enumerate(missing):
        _fetch(network, portion(progress, number / len(missing), (number + 1) / len(missing)))


def checked_folder(network: Network) -> Path:
    """Return the folder with a network's files. Download them if needed, and check the weights."""
    download()
    named = os.environ.get(FOLDER_VARIABLE)
    folder = _within(Path(named), network) if named else _cached(network)
    assert folder is not None
    _check_weights(folder, network)
    return folder


def _cached(network: Network) -> Path | None:
    """Return a network's folder in the Hugging Face cache, or None if a file is not there."""
    from huggingface_hub import try_to_load_from_cache

    paths = [try_to_load_from_cache(network.name, f, revision=network.revision) for f in _FILES]
    return Path(paths[0]).parent if all(isinstance(path, str) for path in paths) else None


def _within(folder: Path, network: Network) -> Path:
    """Return a network's subfolder of `folder`. Raise `InputError` if a file is not there."""
    subfolder = folder / network.name.split("/")[1]
    absent = [name for name in _FILES if not (subfolder / name).is_file()]
    if absent:
        raise InputError(
            f"There is no {subfolder / absent[0]}. On a machine that is online, run: hf download "
            f"{network.name} {' '.join(_FILES)} --revision {network.revision} --local-dir "
            f"{subfolder.name}. Then copy that folder into {folder}."
        )
    return subfolder


def _check_weights(folder: Path, network: Network) -> None:
    """Raise `InputError` unless the weights in `folder` have the network's checksum."""
    with (folder / _WEIGHTS).open("rb") as file:
        if hashlib.file_digest(file, "sha256").hexdigest() != network.sha256:
            raise InputError(
                f"The weights in {folder} are damaged, or not those of {network.name} at revision "
                f"{network.revision[:7]}. Delete them, and download or copy them again."
            )


def _fetch(network: Network, progress: Progress) -> None:
    """Download a network's files into the Hugging Face cache. An error in `progress` cancels."""
    from huggingface_hub import hf_hub_download
    from huggingface_hub.utils import tqdm

    step = f"Downloading {network.name}"
    cancels = []

    class Bar(tqdm):
        def __init__(self, **arguments: Any) -> None:
            super().__init__(**arguments | {"disable": True})

        def update(self, n: Any = 1) -> None:
            self.n += n
            try:
                progress(min(self.n / (MEGABYTES[network] * 1e6), 1), step)
            except Exception as cancel:
                cancels.append(cancel)
                raise

    progress(0, step)
    try:
        with _quiet_http():
            for name in _FILES:
                hf_hub_download(network.name, name, revision=network.revision, tqdm_class=Bar)
    except Exception as error:  # the errors of the HTTP client have no common base
        if error in cancels:
            raise
        raise InputError(
            f"Could not download {network.name} ({type(error).__name__}). Check the connection and "
            "the free disk space, and try again. On a machine that is offline, name a folder with "
            f"the weights (--weights, or the variable {FOLDER_VARIABLE})."
        ) from error


@contextmanager
def _quiet_http() -> Iterator[None]:
    """Within this block, make Hugging Face download without Xet, and log no retries.

    Xet, its other way to download, uses threads that cannot be cancelled.
    """
    from huggingface_hub import constants

    logger = logging.getLogger("huggingface_hub")
    level = logger.level
    was_xet_disabled = constants.HF_HUB_DISABLE_XET
    logger.setLevel(logging.CRITICAL)
    constants.HF_HUB_DISABLE_XET = True
    try:
        yield
    finally:
        logger.setLevel(level)
        constants.HF_HUB_DISABLE_XET = was_xet_disabled
