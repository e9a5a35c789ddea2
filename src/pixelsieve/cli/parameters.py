"""The arguments and options that several commands share."""

import math
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pixelsieve.batch.outcome import unread_note
from pixelsieve.cli.terminal import warn
from pixelsieve.errors import InputError

if TYPE_CHECKING:
    from pixelsieve.batch.labelled.training import LabelledImage


def panel_option(panel: str, text: str, *names: str, metavar: str | None = None) -> Any:
    """An option that ``--help`` lists under the heading `panel`."""
    return typer.Option(*names, help=text, metavar=metavar, rich_help_panel=panel)


_reading = partial(panel_option, "Reading the images")

Model = Annotated[Path, typer.Argument(metavar="MODEL", help="A .sieve file.")]
Images = Annotated[
    list[Path],
    typer.Argument(metavar="IMAGE", help="Image files, or folders of them.", readable=False),
]
Labels = Annotated[
    list[Path],
    typer.Option(
        metavar="FILE_OR_DIR",
        help="Class ids or colours as an image, or a file from ilastik, Labkit, Fiji or QuPath. "
        "For several images, repeat it, or give a folder with x.png or x_labels.tif for the "
        "image x.",
    ),
]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace files that are in the way, except inputs.")
]
Axes = Annotated[
    str | None, _reading("Axes in place of the files' own, such as TYX.", metavar="LETTERS")
]
Spacing = Annotated[
    str | None,
    _reading("Pixel size in place of the files' own, such as 0.5 or 2,0.5,0.5.", metavar="SIZES"),
]
DefaultSpacing = Annotated[
    str | None, _reading("Pixel size for the files that state none.", metavar="SIZES")
]
Units = Annotated[str | None, _reading("The pixel size's unit, such as um or mm.", metavar="UNIT")]
Mask = Annotated[
    Path | None,
    _reading(
        "Work only where this image is not 0, or inside these ROIs or GeoJSON areas. One plane "
        "serves all. Several regions get rows of their own.",
        metavar="FILE_OR_DIR",
    ),
]
Specimen = Annotated[
    str | None,
    typer.Option(
        metavar="CLASS", help="Measure inside the specimen only. CLASS is that of pores and air."
    ),
]
LeaveOut = Annotated[
    list[str] | None,
    typer.Option(metavar="CLASS", help="A class that has no share, such as resin. Repeatable."),
]
Extra = Annotated[
    list[str] | None,
    _reading("Another image, or a folder of them, as a feature. Repeatable.", metavar="NAME=FILE"),
]
Recursive = Annotated[bool, _reading("Search subfolders too.", "--recursive", "-r")]
Stack = Annotated[bool, _reading("Read each folder as one volume of slices.", "--stack")]
ChannelsBy = Annotated[
    str | None,
    _reading("Join files that differ only in the word after this, such as _w.", metavar="TEXT"),
]
Level = Annotated[
    int | None, _reading("Work at this level of the pyramid; 0 is the finest.", metavar="N")
]
PixelSize = Annotated[
    float | None, _reading("Merge pixels to about this size, in micrometres.", metavar="SIZE")
]
Channels = Annotated[
    str | None, _reading("Work on these channels: names, or numbers from 1.", metavar="A,B")
]


def reading_fields(given: dict[str, Any]) -> dict[str, Any]:
    """The fields of `Reading`, from a command's parameters by name."""
    extras = pairs(given["extra"], "--extra", "NAME=FILE")
    plain = "axes", "units", "mask", "recursive", "stack", "channels_by", "level", "pixel_size"
    channels = map(str.strip, given["channels"].split(",") if given["channels"] else ())
    return {
        **{name: given[name] for name in plain},
        "channels": tuple(int(word) if word.isdecimal() else word for word in channels),
        "spacing": given["spacing"] and sizes_in(given["spacing"], "--spacing"),
        "default_spacing": given["default_spacing"]
        and sizes_in(given["default_spacing"], "--default-spacing"),
        "extras": {name: Path(file).expanduser() for name, file in extras.items()},
    }


def find_examples(
    images: list[Path], labels: list[Path], fields: dict[str, Any]
) -> "list[LabelledImage]":
    """Pair a command's images with their labels, and name the files that are left out."""
    from pixelsieve.batch import Reading, find_labelled
    from pixelsieve.batch.inputs.naming import find_unread
    from pixelsieve.batch.results.record import result_detector

    examples, unlabelled = find_labelled(images, labels, Reading(**fields))
    if unlabelled:
        warn(f"Left out for lack of labels: {', '.join(unlabelled)}", "yellow")
    used = {example.path for example in examples}
    unread = find_unread(images, Reading(**fields), result_detector())
    if unread := [path for path in unread if path not in used]:
        warn(unread_note(unread), "yellow")
    return examples


def pairs(texts: list[str] | None, option: str, form: str) -> dict[str, str]:
    """The values of a repeated ``KEY=VALUE`` option."""
    found: dict[str, str] = {}
    for text in texts or ():
        key, _, value = text.partition("=")
        if not (key and value) or key in found:
            raise typer.BadParameter(f"{text!r} is not a new {form}.", param_hint=option)
        found[key] = value
    return found


def sizes_in(text: str, option: str) -> tuple[float, ...]:
    """The pixel sizes in the text of an option."""
    try:
        sizes = tuple(map(float, text.split(",")))
    except ValueError:
        sizes = (0,)
    if not all(0 < size < math.inf for size in sizes):
        raise typer.BadParameter(
            f"{text!r} is not positive numbers between commas.", param_hint=option
        )
    return sizes


def check_free(target: Path, overwrite: bool, inputs: Iterable[Path]) -> None:
    """Refuse, before the work starts, a file that may not be replaced."""
    if not target.exists():
        return
    if target.is_dir():
        raise InputError(f"{target} is a folder. Give the name of the file to write.")
    if any(path.exists() and target.samefile(path) for path in inputs):
        raise InputError(f"{target} is one of the inputs. Choose another name.")
    if not overwrite:
        raise InputError(f"{target} exists. Choose another name, or add --overwrite.")
