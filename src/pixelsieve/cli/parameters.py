"""The arguments and options that several commands share."""

import math
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pixelsieve.batch.outcome import unread_note
from pixelsieve.cli.terminal import warn
from pixelsieve.errors import InputError

if TYPE_CHECKING:
    from pixelsieve.batch.labelled.pairing import LabelledImage


def panel_option(panel: str, text: str, *names: str, metavar: str | None = None) -> Any:
    """Return a Typer option with the help `text`, which ``--help`` lists under `panel`."""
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
        help="The labels: an image of class ids or colours, or a file from ilastik, Labkit, Fiji "
        "or QuPath. For several images, repeat this option, or give a folder with x.png or "
        "x_labels.tif for the image x.",
    ),
]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace existing files, but never an input.")
]
Axes = Annotated[
    str | None,
    _reading(
        "The order of the axes, such as TYX, if the files state it wrongly.", metavar="LETTERS"
    ),
]
Spacing = Annotated[
    str | None,
    _reading(
        "The pixel size, in place of the files' own: one number, or Z,Y,X as in 2,0.5,0.5.",
        metavar="SIZES",
    ),
]
DefaultSpacing = Annotated[
    str | None, _reading("The pixel size of only those files that state none.", metavar="SIZES")
]
Units = Annotated[str | None, _reading("The pixel size's unit, such as um or mm.", metavar="UNIT")]
Mask = Annotated[
    Path | None,
    _reading(
        "Work only where this image is not 0, or inside these ROIs or GeoJSON areas. A mask of one "
        "plane serves all planes. Each region is measured separately.",
        metavar="FILE_OR_DIR",
    ),
]
Specimen = Annotated[
    str | None,
    typer.Option(
        metavar="CLASS",
        help="Measure only inside the specimen. CLASS is the class of its pores and the air. "
        "Give none to measure the whole image, whatever the model has stored.",
    ),
]
LeaveOut = Annotated[
    list[str] | None,
    typer.Option(
        metavar="CLASS",
        help="Leave this class out of all fractions, such as resin. Repeatable. Give none to "
        "measure all classes, whatever the model has stored.",
    ),
]
Extra = Annotated[
    list[str] | None,
    _reading(
        "A further image to learn from, or a folder with one for each image. Repeatable.",
        metavar="NAME=FILE",
    ),
]
Recursive = Annotated[bool, _reading("Search subfolders too.", "--recursive", "-r")]
Stack = Annotated[bool, _reading("Read each folder as one volume of slices.", "--stack")]
ChannelsBy = Annotated[
    str | None,
    _reading(
        "Merge files into the channels of one image: _w joins a_w1.tif and a_w2.tif.",
        metavar="TEXT",
    ),
]
Level = Annotated[
    int | None, _reading("Work at this level of the pyramid; 0 is the finest.", metavar="N")
]
PixelSize = Annotated[
    float | None, _reading("Bin the pixels to about this size, in micrometres.", metavar="SIZE")
]
Channels = Annotated[
    str | None, _reading("Work on these channels: names, or numbers from 1.", metavar="A,B")
]


def reading_fields(given: dict[str, Any]) -> dict[str, Any]:
    """Parse a command's options for reading images into the keyword arguments of `Reading`."""
    unchanged = "axes", "units", "mask", "recursive", "stack", "channels_by", "level", "pixel_size"
    fields = {name: given[name] for name in unchanged}
    extras = pairs(given["extra"], "--extra", "NAME=FILE")
    fields["extras"] = {name: Path(file).expanduser() for name, file in extras.items()}
    channels = map(str.strip, given["channels"].split(",") if given["channels"] else ())
    fields["channels"] = tuple(int(word) if word.isdecimal() else word for word in channels)
    fields["spacing"] = sizes_in(given["spacing"], "--spacing")
    fields["default_spacing"] = sizes_in(given["default_spacing"], "--default-spacing")
    return fields


def find_examples(
    images: list[Path], labels: list[Path], fields: dict[str, Any]
) -> "list[LabelledImage]":
    """Return a command's images paired with their label files, and warn of files left out."""
    from pixelsieve.batch import Reading, find_labelled
    from pixelsieve.batch.inputs.naming import find_unread
    from pixelsieve.batch.results.record import result_detector

    examples, unlabelled = find_labelled(images, labels, Reading(**fields))
    if unlabelled:
        warn(f"Left out for lack of labels: {', '.join(unlabelled)}", "yellow")
    used = {example.path for example in examples}
    unread = find_unread(images, Reading(**fields), result_detector())
    unread = [path for path in unread if path not in used]
    if unread:
        warn(unread_note(unread), "yellow")
    return examples


def pairs(texts: list[str] | None, option: str, form: str) -> dict[str, str]:
    """Parse the ``KEY=VALUE`` texts of a repeated option. `form` shows that pattern in errors."""
    values: dict[str, str] = {}
    for text in texts or ():
        key, _, value = text.partition("=")
        if not (key and value):
            raise typer.BadParameter(f"{text!r} does not have the form {form}.", param_hint=option)
        if key in values:
            raise typer.BadParameter(f"{key!r} is given twice.", param_hint=option)
        values[key] = value
    return values


def sizes_in(text: str | None, option: str) -> tuple[float, ...] | None:
    """Parse pixel sizes between commas, such as "2,0.5,0.5". Return None if none were given."""
    if text is None:
        return None
    with suppress(ValueError):
        sizes = tuple(map(float, text.split(",")))
        if all(0 < size < math.inf for size in sizes):
            return sizes
    raise typer.BadParameter(
        f"{text!r} is not a pixel size. Give positive numbers, as in 0.5 or 2,0.5,0.5.",
        param_hint=option,
    )


def check_free(target: Path, overwrite: bool, inputs: Iterable[Path]) -> None:
    """Raise `InputError` if `target` is a folder or an input, or exists without `overwrite`."""
    if not target.exists():
        return
    if target.is_dir():
        raise InputError(f"{target} is a folder. Give the name of the file to write.")
    if any(path.exists() and target.samefile(path) for path in inputs):
        raise InputError(f"{target} is one of the inputs. Choose another name.")
    if not overwrite:
        raise InputError(f"{target} exists. Choose another name, or add --overwrite.")
