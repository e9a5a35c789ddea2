"""Read an image that has a file for each channel."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from pixelsieve.errors import InputError, as_input_error
from pixelsieve.io.formats import read_raw
from pixelsieve.io.lazy.rearranged import stacked
from pixelsieve.io.paths import channel_files
from pixelsieve.io.raw.axes import resolve_axes
from pixelsieve.io.raw.raw_image import RawImage


def read(path: Path, inner: str, lazy: bool) -> RawImage:
    """Stack the files that match the pattern `inner`, such as ``a_w{c}.tif``, as channels.

    `path` is the first of them, and gives the pixel size and the position.
    """
    files = channel_files(path.with_name(inner))
    parts = list(map(_channel, files))
    first = parts[0]
    for file, part in zip(files, parts, strict=True):
        if part.data.shape != first.data.shape:
            raise InputError(
                f"The channels of {inner} differ in shape: {file.name} is {part.data.shape}, but "
                f"{path.name} is {first.data.shape}. Move the odd file away."
            )
    data = stacked(str(path.with_name(inner)), [part.data for part in parts])
    raw = first.with_data(data if lazy else np.asarray(data), "C" + first.axes, (len(parts),))
    return replace(raw, channel_names=list(files.values()), linked=tuple(files))


def _channel(file: Path) -> RawImage:
    with as_input_error(file):
        raw = read_raw(file, lazy=True).squeezed().with_tables_applied().without_alpha()
    if set(raw.axes) == {"?"}:
        return replace(raw, axes=resolve_axes(raw.axes, raw.data.shape, file.name))
    return raw
