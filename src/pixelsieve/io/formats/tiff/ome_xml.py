"""What OME-XML says about a TIFF: its images, the files that hold them, and their metadata."""

import json
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from pixelsieve.io.raw.note import CREATOR, with_note
from pixelsieve.io.raw.raw_image import RawImage
from pixelsieve.io.raw.units import Length, standard_unit


def metadata_file(path: Path, xml: str) -> Path | None:
    """Return the other file that holds an OME-TIFF's metadata, or None if it holds its own."""
    link = ElementTree.fromstring(xml).find("{*}BinaryOnly") if "BinaryOnly" in xml else None
    return None if link is None else path.parent / link.attrib["MetadataFile"]


def image_files(path: Path, xml: str) -> list[list[Path]]:
    """List, for each image in the OME-XML of the file `path`, the files that hold its planes."""
    root = ElementTree.fromstring(xml)

    def holder(link: Element | None) -> Path:
        if link is None or link.text == root.get("UUID"):  # even if the file has been renamed
            return path
        return path.parent / link.get("FileName", path.name)

    files = []
    for pixels in root.findall("{*}Image/{*}Pixels[{*}TiffData]"):
        holders = (holder(planes.find("{*}UUID")) for planes in pixels.findall("{*}TiffData"))
        files.append(list(dict.fromkeys(holders)))
    return files


def described(raw: RawImage, xml: str, index: int) -> RawImage:
    """Add the pixel size, position and channel names that OME-XML gives for the image `index`."""
    root = ElementTree.fromstring(xml)
    pixels = root.findall("{*}Image/{*}Pixels[{*}TiffData]")[index]
    sizes = {
        axis: Length(float(size), pixels.get(f"PhysicalSize{axis}Unit", "µm"))
        for axis in "ZYX"
        if (size := pixels.get(f"PhysicalSize{axis}"))
    }
    origin = _position(pixels, sizes)
    if step := pixels.get("TimeIncrement"):
        sizes["T"] = Length(float(step), pixels.get("TimeIncrementUnit", "s"))
    names = [
        channel.get("Name") or channel.get("Fluor") for channel in pixels.findall("{*}Channel")
    ]
    is_ours = root.get("Creator") == CREATOR
    raw = replace(raw, sizes=sizes, calibrated=is_ours, origin=origin, channel_names=names)
    note = root.findtext(f".//{{*}}M[@K='{CREATOR}']")
    return with_note(raw, json.loads(note)) if is_ours and note else raw


def _position(pixels: Element, sizes: dict[str, Length]) -> dict[str, Length]:
    """Return the position of an image's first plane along each axis for which OME-XML states it.

    A position without a unit of length is in the unit of the pixel size.
    """
    planes = pixels.findall("{*}Plane")
    first = next((p.attrib for p in planes if p.get("TheZ") == p.get("TheT") == "0"), {})
    usual = sizes["X"].unit if "X" in sizes else None
    return {
        axis: Length(float(place), standard_unit(first.get(f"Position{axis}Unit")) or usual)
        for axis in "ZYX"
        if (place := first.get(f"Position{axis}"))
    }
