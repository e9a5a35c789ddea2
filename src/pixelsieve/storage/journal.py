"""A file with one JSON record on each line. A kill or a full disk loses only the last record."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from pixelsieve.storage.atomic import replacing


def append(path: Path, record: Any) -> None:
    """Append a record to a JSON-lines file. It starts a new line, as the last may be incomplete."""
    with path.open("ab") as file:
        file.write(b"\n" + json.dumps(record).encode())


def rewrite(path: Path, content: list[Any]) -> None:
    """Replace all records in a JSON-lines file. If writing fails, the old records stay."""
    with replacing(path) as temporary:
        temporary.write_text("\n".join(map(json.dumps, content)), "ascii")


def records(path: Path) -> list[Any]:
    """Return the records of a JSON-lines file, without any line that was only partly written.

    Each record must be a list or a mapping, or a part of it could still be valid JSON.
    """
    found = []
    for line in path.read_bytes().splitlines() if path.exists() else ():
        with suppress(ValueError):
            found.append(json.loads(line))
    return found
