"""Write the ``pixelsieve predict`` command that runs a batch with given options."""

import os
import re
import shlex
import shutil
import sysconfig
from collections.abc import Iterable
from pathlib import Path

from pixelsieve.batch.options import Options
from pixelsieve.io.paths import PathLike

_FLAGS = (
    *("probabilities", "uncertainty", "class_masks", "profile_plot"),
    *("thickness", "sizes", "summary", "force", "recursive", "stack", "overwrite"),
)
"""The fields of `Options` that are switches in the command, and take no value."""


def command_line(
    model: PathLike, inputs: Iterable[PathLike], output: PathLike, options: Options
) -> str:
    """Return the ``pixelsieve predict`` command for a batch, quoted for this system's shell.

    Parameters
    ----------
    model
        The ``.sieve`` or ``.sieveproj`` file.
    inputs, output, options
        As for `Batch`.

    Returns
    -------
    str
        A command with absolute paths.
    """
    words = [_program(), "predict", *map(_absolute, [model, *inputs]), "-o", _absolute(output)]
    for name, value in _single_values(options).items():
        if value is not None:
            words += [f"--{name}", str(value)]
    for choice in options.object_classes:
        words += ["--objects", str(choice)]
    for choice in options.structure:
        words += ["--structure", str(choice)]
    for choice in options.leave_out:
        words += ["--leave-out", str(choice)]
    for name, path in options.extras.items():
        words += ["--extra", f"{name}={_absolute(path)}"]
    words += [f"--{flag.replace('_', '-')}" for flag in _FLAGS if getattr(options, flag)]
    if options.keep_surround is not None:
        words.append("--keep-surround" if options.keep_surround else "--no-keep-surround")
    return _for_windows(words) if os.name == "nt" else shlex.join(words)


def _single_values(options: Options) -> dict[str, object]:
    """Return the values of the command-line options that take one value, or None for unset ones."""
    bits = options.probability_bits
    return {
        "format": None if options.format == Options.format else options.format,
        "probability-bits": None if bits == Options.probability_bits else bits,
        "spot-check": options.spot_check or None,
        "outlines": options.outlines,
        "mesh": options.mesh,
        "specimen": options.specimen,
        "level": options.level,
        "pixel-size": options.pixel_size or None,
        "channels": _with_commas(options.channels),
        "channels-by": options.channels_by or None,
        "axes": options.axes or None,
        "spacing": _with_commas(options.spacing),
        "default-spacing": _with_commas(options.default_spacing),
        "units": options.units or None,
        "mask": _absolute(options.mask) if options.mask else None,
    }


def _with_commas(values: Iterable[object] | None) -> str | None:
    return ",".join(map(str, values or ())) or None


def _program() -> str:
    """Return "pixelsieve" to start a shell command, or its whole path if it is not on the PATH."""
    installed = shutil.which("pixelsieve", path=sysconfig.get_path("scripts"))
    return installed if installed and not shutil.which("pixelsieve") else "pixelsieve"


def _absolute(path: PathLike) -> str:
    return str(Path(path).absolute())


def _for_windows(words: list[str]) -> str:
    r"""Join words into a command for PowerShell. It suits cmd too, unless it starts with ``&``.

    >>> print(_for_windows(["pixelsieve", r"C:\my scans"]))
    pixelsieve "C:\my scans"
    >>> print(_for_windows(["pixelsieve", "$(a) it's", "%b%"]))
    & pixelsieve '$(a) it''s' '%b%'
    """
    quoted = list(map(_windows_word, words))
    suits_cmd = quoted[0] == words[0] and not any(word.startswith("'") for word in quoted)
    return " ".join(quoted if suits_cmd else ["&", *quoted])


def _windows_word(word: str) -> str:
    """Quote one word for PowerShell, which treats typographic quotation marks as plain ones."""
    if re.search('[$`%"\u201c-\u201e]', word):
        return "'" + re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", word) + "'"
    return word if re.fullmatch(r"[\w.:\\-]+", word) else f'"{word}"'
