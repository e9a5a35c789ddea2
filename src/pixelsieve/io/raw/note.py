"""The note: JSON that this package adds to its files, for facts that the format cannot hold."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from pixelsieve.image.image import Image, length_factor
from pixelsieve.image.placement import Placement
from pixelsieve.io.raw.raw_image import RawImage
from pixelsieve.io.raw.units import standard_unit

CREATOR = "pixelsieve"
"""The creator's name in the files that this package writes."""


NOTE_KEY = f"{CREATOR} note"


_NOTED_PLACEMENT = ("affine", "units", "volume", "plane_depths", "to_qform", "header", "itk_units")


def note_of(image: Image, colours: Mapping[int, str] | None) -> dict[str, Any]:
    """Collect the metadata that file formats have no field for, as a dict for JSON.

    It holds the class colours, the no-data, the unit of the values and the orientation. Each writer
    stores it, and `with_note` reads it back.
    """
    note: dict[str, Any] = {}
    if colours is not None:
        note["colours"] = {str(int(class_id)): colour for class_id, colour in colours.items()}
    if image.no_data and image.no_data.values:
        note["no_data"] = list(map(float, image.no_data.values))
    if image.no_data and len(image.no_data.boxes):
        note["no_data_boxes"] = image.no_data.boxes.tolist()
    if image.value_unit:
        note["value_unit"] = image.value_unit
    if image.placement.affine is not None:
        note["placement"] = {name: getattr(image.placement, name) for name in _NOTED_PLACEMENT}
    return note


def with_note(raw: RawImage, note: Mapping[str, Any]) -> RawImage:
    """Return the image with the metadata in `note`, a dict that this package wrote into its file.

    That is the class colours, the no-data, the unit of the values and the orientation.
    """
    if "colours" in note:
        colours = {int(i): bytes.fromhex(colour[1:]) for i, colour in note["colours"].items()}
        raw = replace(raw, colours=(raw.colours or {}) | colours)
    if "no_data" in note:
        low, high = (int(v) if float(v).is_integer() else v for v in note["no_data"])
        raw = replace(raw, padding=(low, high))
    if "value_unit" in note:
        raw = replace(raw, value_unit=str(note["value_unit"]))
    if "placement" in note:
        raw = replace(raw, placement=_with_noted(raw.placement, note["placement"]))
    for box in note.get("no_data_boxes", ()):
        raw = raw.with_no_data(dict(zip("TZYX", box, strict=True)))
    return raw


def with_volume_note(raw: RawImage, note: Mapping[str, Any]) -> RawImage:
    """Return a `RawImage` with the metadata that this package stored in a NIfTI or NRRD file."""
    raw = with_note(raw, note)
    if "unknown_steps" in note:
        known = raw.sizes.keys() - set(note["unknown_steps"])
        sizes = {axis: raw.sizes[axis] for axis in known}
        return replace(raw, sizes=sizes, channel_names=note["channel_names"])
    # Earlier releases could write a wrong orientation, but always kept the image's voxel order.
    header = {**raw.placement.header, "in_image_order": True}
    return replace(raw, placement=replace(raw.placement, header=header))


def _with_noted(placement: Placement, noted: Mapping[str, Any]) -> Placement:
    """Return a file's orientation, completed from `noted`, a copy that this package wrote into it.

    If the file's header has a matrix, that is kept, because other programs keep it up to date.
    """
    depths = noted["plane_depths"]
    if depths:
        depths = [float(depth) for depth in depths]
    if placement.affine is not None:
        factor = length_factor(noted["units"], placement.units)
        if depths:
            depths = [factor * depth for depth in depths]
        return replace(placement, plane_depths=depths)
    depth, height, width = map(int, noted["volume"])
    return replace(
        placement,
        affine=_invertible(noted["affine"]),
        units=standard_unit(noted["units"]),
        volume=(depth, height, width),
        plane_depths=depths,
        to_qform=noted["to_qform"] and _invertible(noted["to_qform"]),
        header=dict(noted["header"]),
        itk_units=standard_unit(noted.get("itk_units")),
    )


def _invertible(rows: Any) -> list[list[float]]:
    """Return a stored 4 x 4 matrix as lists of floats. Refuse one that has no inverse."""
    matrix = np.array(rows, float).reshape(4, 4)
    if not (np.isfinite(matrix).all() and np.linalg.det(matrix)):
        raise ValueError("its orientation is not valid")
    return [row.tolist() for row in matrix]
