"""Turn earlier versions of an output folder's record into the next."""

from pathlib import Path
from typing import Any

from pixelsieve.batch.fingerprints import snapshot
from pixelsieve.batch.naming import stem_of
from pixelsieve.measurement.tables import cell_text, read_table

_TABLE = "measurements.csv"
_COLUMNS = "image time class_id class_name pixels size unit fraction objects".split()  # noqa: SIM905


def from_unnumbered(lines: list[Any], folder: Path) -> list[Any]:
    """Version 1 to 2.

    A line of version 1 has a file's name, its rows, and two digests of file times, which a copy
    changes: "stamp" of the result, and "recipe" of the model, options and input. So the rows take
    over as the evidence of what a file held, and the recipe only tells which files go together.
    """
    # An image that was renamed when a namesake joined it has one recipe under two names.
    last = {line["recipe"]: line for line in lines if line["rows"]}
    images = {_parts(line)[0]: line["rows"][0][0] for line in last.values()}
    entries = [{"image": {"stem": stem, "name": name}} for stem, name in images.items()]
    for line in {line["name"]: line for line in lines if line["name"] != _TABLE}.values():
        rows = [dict(zip(_COLUMNS[1:], row[1:], strict=True)) for row in line["rows"]]
        result = {
            "file": line["name"],
            "output": _parts(line)[1],
            "stem": _parts(last.get(line["recipe"], line))[0],
            "task": line["recipe"],
            "tables": {_TABLE: rows} if rows else {},
        }
        entries.append({"file": result})
    if lines and _is_as_written(folder / _TABLE, lines):
        content = snapshot(folder / _TABLE).fingerprint().content
        entries.append({"file": {"file": _TABLE, "output": "table", "content": content}})
    return entries


def _parts(line: dict[str, Any]) -> list[str]:
    """A file's stem and its output."""
    return stem_of(line["name"]).rsplit("_", 1)


def _is_as_written(table: Path, lines: list[Any]) -> bool:
    written = {tuple(map(cell_text, row)) for line in lines for row in line["rows"]}
    rows = read_table(table)
    return bool(rows) and all(
        list(row) == _COLUMNS and tuple(row.values()) in written for row in rows
    )
