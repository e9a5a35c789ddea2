"""Slides, generated with the marks and the layout by which tifffile knows each maker."""

import io
import re
import struct

import numpy as np
import PIL.Image
import pytest
import tifffile
from io_files import noise
from numpy.testing import assert_array_equal

from pixelsieve import find_images, read_image
from pixelsieve.io.reading import read_pyramid

RGB = noise(64, 96, 3)
PER_CM = {"resolution": (20_000, 20_000), "resolutionunit": "CENTIMETER"}


def write_pages(path, *pages, **common):
    with tifffile.TiffWriter(path, bigtiff=True) as file:
        for pixels, own in pages:
            file.write(pixels, **{"tile": (32, 32), "metadata": None} | common | own)


def check(path, levels, size=0.5):
    """It is one image, with these levels."""
    assert find_images(path.parent, scenes=True) == [path]
    found = read_pyramid(path)
    for number, (level, pixels) in enumerate(zip(found, levels, strict=True)):
        assert_array_equal(level.data, pixels)
        assert_array_equal(level.data[..., 5:21, 1:], pixels[..., 5:21, 1:])
        assert (level.spacing, level.units) == (pytest.approx((size * 2**number,) * 2), "µm")
    assert_array_equal(read_image(path).data, levels[0])
    return found[0]


def test_qptiff(tmp_path):
    def channels(pixels):
        tag = "PerkinElmer-QPI-ImageDescription"
        texts = (f"<{tag}><Name>{name}</Name></{tag}>" for name in ("DAPI", "Opal 520"))
        return [(plane, {"description": text}) for plane, text in zip(pixels, texts, strict=True)]

    levels, side = [noise(2, 64, 96), noise(2, 32, 48)], (noise(60, 90, 3), {"tile": None})
    pages = *channels(levels[0]), side, *channels(levels[1]), side, side
    write_pages(tmp_path / "a.qptiff", *pages, software="PerkinElmer-QPI", **PER_CM)
    assert check(tmp_path / "a.qptiff", levels).channel_names == ("DAPI", "Opal 520")


def test_scn_is_not_its_overview(tmp_path):
    xml = """<scn xmlns="http://www.leica-microsystems.com/scn/2010/10/01"><collection>
        <image name="image_0"><pixels><dimension sizeX="100" sizeY="70" r="0" ifd="0"/></pixels>
        </image><image name="image_1"><pixels>
        <dimension sizeX="{1}" sizeY="{0}" r="0" ifd="1"/>
        <dimension sizeX="{3}" sizeY="{2}" r="1" ifd="2"/>
        </pixels></image></collection></scn>"""
    levels = [RGB, RGB[::2, ::2]]
    xml = xml.format(*levels[0].shape[:2], *levels[1].shape[:2])
    overview = noise(70, 100, 3), {"description": xml}
    write_pages(tmp_path / "a.scn", overview, *((pixels, PER_CM) for pixels in levels))
    check(tmp_path / "a.scn", levels)


def write_bif(path, scene, overlaps):
    """Two rows of three tiles of 32, which the scanner numbers in a snake from the lower left."""
    down, across = overlaps
    rows, columns = (
        np.add.outer(np.arange(n) * (32 - overlap), np.arange(32)).ravel()
        for n, overlap in ((2, down), (3, across))
    )
    joints = [("RIGHT", *pair, across, 0) for pair in ((1, 2), (2, 3), (6, 5), (5, 4))]
    joints += [("UP", *pair, 0, down) for pair in ((1, 6), (2, 5), (3, 4))]
    joint = '<TileJointInfo Direction="{}" Tile1="{}" Tile2="{}" OverlapX="{}" OverlapY="{}" '
    layout = (
        '<EncodeInfo Ver="2"><SlideStitchInfo><ImageInfo AOIScanned="1" Width="32" Height="32" '
        'NumRows="2" NumCols="3" Pos-X="0" Pos-Y="0">'
        + "".join(joint.format(*one) + 'FlagJoined="1" Confidence="90"/>' for one in joints)
        + '</ImageInfo></SlideStitchInfo><AoiOrigin><AOI0 OriginX="0" OriginY="0"/></AoiOrigin>'
        "</EncodeInfo>"
    )

    def marks(description, xml):
        return {"description": description, "extratags": [(700, "B", len(xml), xml.encode())]}

    stored = scene[rows][:, columns]
    write_pages(
        path,
        (noise(60, 90, 3), marks("Label Image", '<iScan Magnification="20" ScanRes="0.25"/>')),
        (stored, marks("level=0 mag=20 quality=90", layout)),
        (stored[::2, ::2], {"description": "level=1 mag=10 quality=90"}),
    )


@pytest.mark.parametrize(("down", "across"), [(0, 0), (4, 6)])
def test_bif_shows_nothing_twice(tmp_path, down, across):
    scene = RGB[: 64 - down, : 96 - 2 * across]
    write_bif(tmp_path / "a.bif", scene, (down, across))
    check(tmp_path / "a.bif", [scene, scene[::2, ::2]], 0.25)


def write_ndpi(path, pictures):
    """Each page is one JPEG with restart markers, and its offsets have 64 bits."""
    content, link, shown = bytearray(b"II*\0" + bytes(8)), 4, []
    for magnification, pixels in pictures:
        encoded = io.BytesIO()
        PIL.Image.fromarray(pixels).save(encoded, "jpeg", subsampling=0, restart_marker_blocks=2)
        shown.append(np.array(PIL.Image.open(encoded)))
        jpeg = encoded.getvalue()
        starts = [jpeg.index(b"\xff\xda") + 14]
        starts += [marker.end() for marker in re.finditer(rb"\xff[\xd0-\xd7]", jpeg)]
        height, width, _ = pixels.shape
        tags = {256: [width], 257: [height], 258: [8] * 3, 259: [7], 262: [6], 271: b"Hamamatsu\0"}
        tags |= {273: [len(content)], 277: [3], 278: [height], 279: [len(jpeg)]}
        tags |= {282: (20_000, 1), 283: (20_000, 1), 296: [3], 530: [1, 1], 65420: [1]}
        tags |= {65421: float(magnification), 65426: starts}
        content += jpeg
        entries = b""
        for code, value in tags.items():
            kind, dtype = {bytes: (2, "u1"), tuple: (5, "<u4"), float: (11, "<f4")}.get(
                type(value), (4, "<u4")
            )
            values = np.array(list(value) if kind == 2 else value, dtype)
            field = values.tobytes() if values.nbytes <= 4 else struct.pack("<I", len(content))
            content += values.tobytes()
            entries += struct.pack("<HHI", code, kind, 1 if kind == 5 else values.size) + field
        content[link : link + 8] = struct.pack("<Q", len(content))
        content += struct.pack("<H", len(tags)) + entries
        link = len(content)
        content += bytes(8 + 4 * len(tags))
    path.write_bytes(content)
    return shown


def test_ndpi_is_read_between_its_restart_markers(tmp_path):
    pictures = [(20, RGB), (10, RGB[::2, ::2]), (-1, noise(40, 160, 3)), (-2, noise(48, 144, 3))]
    shown = write_ndpi(tmp_path / "a.ndpi", pictures)
    check(tmp_path / "a.ndpi", shown[:2])
