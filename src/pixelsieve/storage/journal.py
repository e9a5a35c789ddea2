"""A file of JSON records that survives a kill or a full disk at any moment."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from pixelsieve.storage.atomic import replacing


def append(path: Path, record: Any) -> None:
    """Add a record. It starts a line, in case the one before was cut short."""
    with path.open("ab") as file:
        file.write(b"\n" + json.dumps(record).encode())


def rewrite(path: Path, content: list[Any]) -> None:
    """Replace all records, atomically."""
    with replacing(path) as temporary:
        temporary.write_text("\n".join(map(json.dumps, content)), "ascii")


def records(path: Path) -> list[Any]:
    """The records that were written whole. Each must be a list or a mapping."""
    found = []
    for line in path.read_bytes().splitlines() if path.exists() else ():
        with suppress(ValueError):
            found.append(json.loads(line))
    return found
