"""What ImageJ's description in a TIFF says: calibrated values, time steps and channels' names."""

import os
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.polynomial.polynomial import polyval

from pixelsieve.errors import UnsupportedError
from pixelsieve.io.lazy.rearranged import looked_up
from pixelsieve.io.raw.raw_image import RawImage
from pixelsieve.io.raw.units import Length

_UNCALIBRATED = 20
_OPTICAL_DENSITY = 21
_MOST_TERMS = 10  # coefficients of a calibration function
_CURVES: dict[int, Callable[..., np.ndarray]] = {  # by their numbers in ij.measure.Calibration
    **dict.fromkeys(range(4), lambda x, *terms: polyval(x, terms)),
    4: lambda x, a, b: a * np.exp(b * x),
    5: lambda x, a, b: a * x**b,
    6: lambda x, a, b: a * np.log(b * np.maximum(x, 0.5)),
    7: lambda x, a, b, c, d: d + (a - d) / (1 + (x / c) ** b),
    9: lambda x, a, b, c: a + b * np.log(x - c),
    10: lambda x, a, b, c, d: np.where(x > a, c * ((a - x) / (x - d)) ** (1 / b), 0),
    11: lambda x, a, b, c: a * np.exp(-b * x) + c,
    13: lambda x, a, b, c: a * (1 - np.exp(-b * x)) + c,
    _OPTICAL_DENSITY: lambda x, *_: np.log10(255 / np.maximum(x, 0.5)),
}


def described(raw: RawImage, entries: dict[str, Any]) -> RawImage:
    """Add the origin, time step, channel names and intensity calibration that ImageJ stored."""
    origin = {}
    for axis, length in raw.sizes.items():
        zero_pixel = entries.get(f"{axis.lower()}origin")  # the pixel at which a coordinate is 0
        if zero_pixel is not None:
            origin[axis] = Length(-float(zero_pixel) * length.size, length.unit)
    step = Length(float(entries.get("finterval", 0)), str(entries.get("tunit", "s")))
    names = _channel_names(entries)
    raw = replace(raw, origin=origin, sizes=raw.sizes | {"T": step}, channel_names=names)
    return _with_calibration(raw, entries)


def _with_calibration(raw: RawImage, entries: dict[str, Any]) -> RawImage:
    """Add ImageJ's intensity calibration, as a table with the measured value of each stored one."""
    function = entries.get("cf", _UNCALIBRATED)
    if function == _UNCALIBRATED or raw.data.dtype not in (np.uint8, np.uint16):
        return raw
    raw = replace(raw, value_unit=str(entries.get("vunit", "")))
    terms = [float(entries[f"c{i}"]) for i in range(_MOST_TERMS) if f"c{i}" in entries]
    if (function, terms, raw.data.dtype) == (0, [-32768, 1], np.uint16):  # signed 16-bit pixels
        return replace(raw, data=looked_up(raw.data, np.arange(-32768, 32768).astype(np.int16)))
    if function not in _CURVES:
        raise UnsupportedError(
            f"ImageJ's calibration function {function}", "Convert it to 32-bit in Fiji."
        )
    with np.errstate(all="ignore"):
        values = _CURVES[function](np.arange(256.0**raw.data.dtype.itemsize), *terms)
        if entries.get("zeroclip"):
            values = np.maximum(values, 0)
        return replace(raw, value_table=values.astype(np.float32), palette=None)


def _channel_names(entries: dict[str, Any]) -> list[str]:
    """Return ImageJ's slice labels as the channels' names, or no names if they are something else.

    Labels are names if they repeat with the channels, and are not made from a file's name.
    """
    count = entries.get("channels", 1)
    labels = entries.get("Labels")
    if count < 2 or not isinstance(labels, list):
        return []
    labels = [label.partition("\n")[0] for label in labels]
    names = labels[:count]
    repeats = all(label == names[i % count] for i, label in enumerate(labels))
    is_derived = any(re.search(r"c:\d+/\d+|\.[a-zA-Z]\w{1,3}$", name) for name in names)
    shares_stem = re.search(r"[_-]", os.path.commonprefix(names))  # noqa: RUF071
    return names if repeats and not is_derived and not shares_stem else []
