"""Get the pretrained networks before a command needs them."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from pixelsieve.cli.terminal import progress_bars, warn
from pixelsieve.pretrained import weights

Weights = Annotated[
    Path | None,
    typer.Option(
        "--weights",
        metavar="FOLDER",
        help="A folder that holds the pretrained networks, for a computer that is offline.",
    ),
]


def get_networks(folder: Path | None) -> None:
    """Use the pretrained networks in `folder`, and download missing ones. Ask first on a TTY."""
    if folder:
        weights.use_folder(folder)
    if missing := weights.missing_downloads():
        if sys.stdin.isatty():
            typer.confirm(weights.download_question(missing), default=True, abort=True, err=True)
        else:
            warn(f"Downloading {' and '.join(network.name for network in missing)}.", None)
        with progress_bars() as (bar,):
            weights.download(bar)
