"""Ventana's BIF, whose tiles overlap. They are laid out by their mean overlap, as in OpenSlide."""

from dataclasses import replace
from typing import Any
from xml.etree import ElementTree

import numpy as np

from pixelsieve.io.lazy.rearranged import taken
from pixelsieve.io.raw.raw_image import RawImage

_DIRECTIONS = {"Y": {"UP", "DOWN"}, "X": {"LEFT", "RIGHT"}}


def without_overlaps(raw: RawImage, page: Any) -> RawImage:
    """Drop the rows and columns that neighbouring tiles of a Ventana slide repeat.

    `raw` may be any level of the pyramid. `page` is the TIFF page of the full resolution.
    """
    text = page.tags.valueof("XMP", b"")
    text = text if isinstance(text, bytes) else text.encode()
    if b"TileJointInfo" not in text:
        return raw
    joints = ElementTree.fromstring(text.rstrip(b"\0")).findall(".//TileJointInfo")
    tiles = {"Y": (page.imagelength, page.tilelength), "X": (page.imagewidth, page.tilewidth)}
    for axis, (size, tile) in tiles.items():
        along_axis = [
            joint.attrib for joint in joints if joint.get("Direction") in _DIRECTIONS[axis]
        ]
        weights = [float(joint["Confidence"]) for joint in along_axis]
        overlaps = [float(joint[f"Overlap{axis}"]) for joint in along_axis]
        overlap = float(np.average(overlaps, weights=weights)) if sum(weights) else 0
        if 0 < overlap < tile:
            place = raw.axes.index(axis)
            factor = round(size / raw.data.shape[place])
            kept = _kept(raw.data.shape[place], tile / factor, (tile - overlap) / factor)
            missing = None if raw.missing is None else raw.missing.copy()
            if missing is not None:
                missing[:, place] = kept.searchsorted(missing[:, place])
            raw = replace(raw, data=taken(raw.data, kept, place), missing=missing)
    return raw


def _kept(size: int, tile: float, advance: float) -> np.ndarray:
    """Return the indices to keep along an axis of overlapping tiles, which start `advance` apart.

    >>> _kept(8, 4, 3).tolist()
    [0, 1, 2, 4, 5, 6, 7]
    """
    centres = np.arange(size) + 0.5
    numbers = np.minimum(centres // advance, np.ceil(size / tile) - 1)
    stored = (centres + numbers * (tile - advance)).astype(np.int64)
    return np.asarray(stored[stored < size])
