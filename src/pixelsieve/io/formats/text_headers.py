"""Parse the small text headers of MetaImage, VGStudio and SkyScan."""

from pathlib import Path
from typing import NoReturn

MOST_HEADER_BYTES = 2**20


class Entries(dict[str, str]):
    """A header's values by their lower-case keys. A missing key raises an error that names it."""

    def __missing__(self, key: str) -> NoReturn:
        raise ValueError(f"its header has no entry {key!r}")


def header_lines(path: Path) -> list[str]:
    """Read the lines of a text header, without the spaces around each."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return [line.strip() for line in file.read(MOST_HEADER_BYTES).splitlines()]


def decimals(text: str) -> list[float]:
    """Parse the numbers in a text that separates them by spaces. A decimal comma is allowed.

    >>> decimals("0,5 2.5e-1")
    [0.5, 0.25]
    """
    return [float(word.replace(",", ".")) for word in text.split()]
