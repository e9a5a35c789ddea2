"""The command ``pixelsieve demo``, which segments a sample image with or without napari."""

import os
import sys
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from pixelsieve.cli.terminal import progress_bars, say, warn
from pixelsieve.errors import InputError

_SAMPLE = "textures"


def demo(
    no_gui: Annotated[
        bool, typer.Option("--no-gui", help="Write a picture, and open no window.")
    ] = False,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="Where to write the picture.")
    ] = Path("pixelsieve-demo"),
) -> None:
    """Open napari on a sample image with ready strokes.

    Without a display, it segments the sample and writes a picture.
    """
    if no_gui:
        _write_demo(output)
    elif not _has_display():
        warn("There is no display, so the demo runs without napari.", "yellow")
        _write_demo(output)
    elif find_spec("PyQt6") or find_spec("PySide6"):
        import_module("napari_pixelsieve.contributions.demo").open_demo()
    else:
        raise InputError(
            'napari needs a Qt binding. Get one with: pip install "napari-pixelsieve[qt]". '
            "Or run the demo without a window: pixelsieve demo --no-gui"
        )


def _has_display() -> bool:
    named = os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    return sys.platform in {"win32", "darwin"} or bool(named)


def _write_demo(folder: Path) -> None:
    """Segment the sample. Write a picture, the image, its strokes and the model into `folder`."""
    from pixelsieve import Segmenter, write_image
    from pixelsieve.report.figures import overview
    from pixelsieve.report.summary import facts
    from pixelsieve.sample_data import SAMPLES
    from pixelsieve.storage.atomic import replacing

    image, strokes, names = SAMPLES[_SAMPLE]()
    with progress_bars() as (bar,):
        model = Segmenter().fit(image, strokes, progress=bar)
        labels = model.predict(image, progress=bar)
    model.class_names_.update(names)
    say(f"{model.estimate_.summary}\nKept {facts(model)['Features']}.")

    def write_picture(path: Path) -> None:
        with replacing(path) as temporary:
            overview(model, image.data, strokes, labels).savefig(temporary)

    writers: dict[str, Callable[[Path], None]] = {
        "demo.png": write_picture,
        f"{_SAMPLE}.tif": lambda path: write_image(path, image),
        "strokes.png": lambda path: write_image(path, image.like(strokes), model.class_colours_),
        f"{_SAMPLE}.sieve": model.save,
    }
    for name, write in writers.items():
        path = folder / name
        if path.exists():
            say(f"Kept {path}, which was there already")
        else:
            write(path)
            say(f"Wrote {path}")
