"""Open a zarr array. A chunk that is not stored holds the fill value."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from pixelsieve.errors import UnsupportedError
from pixelsieve.io.lazy_arrays import Slices, Source


@dataclass(frozen=True, eq=False)
class _ZarrSource(Source):
    array: Any

    def read(self, region: Slices) -> np.ndarray:
        return np.asarray(self.array[region])


def open_node(path: Path) -> Any:
    """The group or array in a folder."""
    try:
        return zarr.open(path, mode="r")
    except (ValueError, KeyError) as error:
        if not re.search("unknown codec|codec.* not available", str(error), re.I):
            raise
        advice = "Install the package that registers it with zarr, or save it with Blosc."
        raise UnsupportedError(f"a codec that zarr lacks ({error})", advice) from error


def zarr_source(path: Path, array: Any) -> Source:
    """An array that reports damage under the name `path`."""
    return _ZarrSource(str(path), array.shape, array.dtype.newbyteorder("="), array.chunks, array)
