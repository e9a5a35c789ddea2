"""What the small text headers of MetaImage, VGStudio and SkyScan share."""

from pathlib import Path
from typing import NoReturn

_MOST_BYTES = 2**20


class Entries(dict[str, str]):
    """A header's values by their keys in lower case. Asking for an absent one names it."""

    def __missing__(self, key: str) -> NoReturn:
        raise ValueError(f"its header has no entry {key!r}")


def header_lines(path: Path) -> list[str]:
    """The lines of a header, stripped. Its keys and numbers are ASCII."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return [line.strip() for line in file.read(_MOST_BYTES).splitlines()]


def decimals(text: str) -> list[float]:
    """Numbers between spaces. Programs on some computers write a decimal comma.

    >>> decimals("0,5 2.5e-1")
    [0.5, 0.25]
    """
    return [float(word.replace(",", ".")) for word in text.split()]
