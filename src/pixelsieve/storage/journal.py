"""A file with one JSON record on each line. A kill or a full disk loses only the last record."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from pixelsieve.storage.atomic import replacing


def append(path: Path, record: Any) -> None:
    """Add a record to the file, on a new line, because the last line may have been cut short."""
    with path.open("ab") as file:
        file.write(b"\n" + json.dumps(record).encode())


def rewrite(path: Path, content: list[Any]) -> None:
    """Replace all records in the file. If writing fails, the old records stay."""
    with replacing(path) as temporary:
        temporary.write_text("\n".join(map(json.dumps, content)), "ascii")


def records(path: Path) -> list[Any]:
    """Return the records in the file, without any that was cut short.

    Each record must be a list or a mapping, or a part of it could still be valid JSON.
    """
    found = []
    for line in path.read_bytes().splitlines() if path.exists() else ():
        with suppress(ValueError):
            found.append(json.loads(line))
    return found
