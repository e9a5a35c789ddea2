"""Store the measurements of one file's objects beside the record, as one array per column."""

import zipfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pixelsieve.errors import InputError, as_input_error

if TYPE_CHECKING:
    import pandas as pd

_ROWS_AT_ONCE = 10_000


def save_rows(path: Path, table: "pd.DataFrame") -> None:
    """Write a table's columns, in their order and without their names, into an .npz file."""
    columns = (column.to_numpy() for _, column in table.items())
    arrays = [column.astype(str) if column.dtype == object else column for column in columns]
    with path.open("wb") as file:
        np.savez_compressed(file, *arrays)


def are_whole(path: Path) -> bool:
    """Return whether an .npz file of object measurements exists and is undamaged."""
    with suppress(InputError), as_input_error(path), zipfile.ZipFile(path) as stored:
        names = stored.namelist()
        is_complete = names == [f"arr_{index}.npy" for index in range(len(names))]
        return is_complete and stored.testzip() is None
    return False


def stored_rows(path: Path, columns: list[str]) -> Iterator[dict[str, Any]]:
    """Read an .npz file of object measurements, and yield a dict with `columns` for each object."""
    with as_input_error(path), np.load(path) as stored:
        arrays = [stored[f"arr_{index}"] for index in range(len(columns))]
    for start in range(0, len(arrays[0]), _ROWS_AT_ONCE):
        values = (array[start : start + _ROWS_AT_ONCE].tolist() for array in arrays)
        yield from (dict(zip(columns, row, strict=True)) for row in zip(*values, strict=True))
