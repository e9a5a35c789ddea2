"""Tables as CSV files that spreadsheets open correctly."""

import csv
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from pixelsieve.storage.atomic import replacing


def write_table(
    path: str | os.PathLike[str], columns: Sequence[str], rows: Iterable[Mapping[str, object]]
) -> None:
    """Write rows as a CSV file, atomically, in UTF-8 with a byte-order mark.

    A value that a row lacks is left empty.
    """
    with (
        replacing(path) as temporary,
        temporary.open("w", encoding="utf-8-sig", errors="replace", newline="") as file,
    ):
        table = csv.writer(file)
        table.writerow(map(cell_text, columns))
        table.writerows([cell_text(row.get(column)) for column in columns] for row in rows)


def read_table(path: Path) -> list[dict[str, str]]:
    """Return the rows of a CSV file as dicts of text, or no rows if the file cannot be read."""
    try:
        with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
            return list(csv.DictReader(file))
    except (OSError, csv.Error):
        return []


def cell_text(value: object) -> str:
    """Return a value as the text of a CSV cell. None and NaN give an empty cell.

    Text that a spreadsheet would run as a formula gets a leading apostrophe.
    """
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:.10g}"
    if isinstance(value, str) and (value[:1].isspace() or value.startswith(tuple("=+-@"))):
        return "'" + value
    return "" if value is None else str(value)
