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
    """The master or companion file to which a ``BinaryOnly`` file leaves its metadata."""
    link = ElementTree.fromstring(xml).find("{*}BinaryOnly") if "BinaryOnly" in xml else None
    return None if link is None else path.parent / link.attrib["MetadataFile"]


def image_files(path: Path, xml: str) -> list[list[Path]]:
    """For each image in the XML of `path`, the files that hold its planes, without repeats."""
    root = ElementTree.fromstring(xml)

    def holder(link: Element | None) -> Path:
        if link is None or link.text == root.get("UUID"):  # even if the file has been renamed
            return path
        return path.parent / link.get("FileName", path.name)

    planes = (pixels.findall("{*}TiffData") for pixels in root.findall("{*}Image/{*}Pixels"))
    return [list(dict.fromkeys(holder(p.find("{*}UUID")) for p in each)) for each in planes if each]


def described(raw: RawImage, xml: str, index: int) -> RawImage:
    """Add the sizes, the position and the channels' names of image number `index`."""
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
    ours = root.get("Creator") == CREATOR
    raw = replace(raw, sizes=sizes, calibrated=ours, origin=origin, channel_names=names)
    note = root.findtext(f".//{{*}}M[@K='{CREATOR}']")
    return with_note(raw, json.loads(note)) if ours and note else raw


def _position(pixels: Element, sizes: dict[str, Length]) -> dict[str, Length]:
    """That of the first plane. One without a unit of length is in that of the pixel size."""
    planes = pixels.findall("{*}Plane")
    first = next((p.attrib for p in planes if p.get("TheZ") == p.get("TheT") == "0"), {})
    usual = sizes["X"].unit if "X" in sizes else None
    return {
        axis: Length(float(place), standard_unit(first.get(f"Position{axis}Unit")) or usual)
        for axis in "ZYX"
        if (place := first.get(f"Position{axis}"))
    }
