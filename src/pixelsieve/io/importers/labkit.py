"""A Labkit ``.labeling`` file: JSON that lists each class's pixels."""

import json
import re
from pathlib import Path

import numpy as np

from pixelsieve.errors import InputError
from pixelsieve.io.importers.base import MAX_CLASSES, ListedStrokes

MAX_BYTES = 2**26  # The whole file is parsed in memory.


def read(path: Path) -> ListedStrokes:
    """Read the painted pixels of a Labkit file.

    Classes are numbered from 1 in the file's order. Where classes overlap, the last one counts.
    """
    if path.stat().st_size > MAX_BYTES:
        raise InputError(
            f"{path} is larger than {MAX_BYTES >> 20} MB, too large for strokes. "
            "Export the labelling from Labkit as TIFF, and open that as labels."
        )
    labeling = json.loads(path.read_text("utf-8-sig", errors="replace"))
    low = np.array(labeling["interval"]["min"], np.int64)
    high = np.array(labeling["interval"]["max"], np.int64)
    names = dict(enumerate(labeling["labels"], start=1))
    if not 2 <= len(low) <= 4 or len(names) > MAX_CLASSES:
        raise ValueError(f"it has {len(low)} axes and {len(names)} classes")
    points = [np.array(p, np.int64).reshape(len(p), len(low)) for p in labeling["labels"].values()]
    colours = {i: str(labeling.get("colors", {}).get(name)).lower() for i, name in names.items()}
    source = path.with_suffix("")  # Labkit adds its ending to the image's name.
    return ListedStrokes(
        axes="XYZT"[: len(low)][::-1],
        shape=tuple((high - low + 1)[::-1].tolist()),
        points=(np.concatenate([np.empty((0, len(low)), np.int64), *points]) - low)[:, ::-1],
        ids=np.repeat(np.array(list(names), np.uint8), [len(p) for p in points]),
        names=names,
        colours={i: c for i, c in colours.items() if re.fullmatch(r"#[0-9a-f]{6}", c)},
        source=source if source.is_file() else None,
    )
