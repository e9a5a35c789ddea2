"""Plates with a file for each channel."""

import uuid

import numpy as np
import pytest
import tifffile
from io_files import noise
from numpy.testing import assert_array_equal

from pixelsieve import InputError, find_images, read_image
from pixelsieve.io.discovery import source_files

SITES = noise(2, 3, 8, 9, dtype="u2")


def write_plate(folder, pattern, channels=(1, 2, 3)):
    for site, planes in enumerate(SITES, start=1):
        for channel, plane in zip(channels, planes, strict=True):
            unique = str(uuid.uuid5(uuid.NAMESPACE_OID, f"{site} {channel}")).upper()
            tifffile.imwrite(folder / pattern.format(s=site, c=channel, id=unique), plane)


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize(
    ("pattern", "marker", "channels", "names"),
    [
        ("my_well_A01_s{s}_w{c}.TIF", "_w", (1, 2, 10), None),
        ("plate_A01_s{s}_w{c}{id}.tif", "_w", (1, 2, 3), None),
        ("run_w{c}_s{s}.TIF", "_w", ("1DAPI", "2Cy5", "3GFP"), ("1DAPI", "2Cy5", "3GFP")),
        ("r01c01f01p01-ch{c}sk{s}fk1fl1.tiff", "-ch", (1, 2, 3), None),
        ("field {s}_{c}.tif", "_", ("Cy5", "DAPI", "GFP"), ("Cy5", "DAPI", "GFP")),
    ],
)
def test_the_files_of_a_site_are_its_channels(tmp_path, pattern, marker, channels, names, lazy):
    write_plate(tmp_path, pattern, channels)
    found = find_images(tmp_path, scenes=True, channels_by=marker)
    images = [read_image(path, lazy) for path in found]
    assert [(image.axes, image.channel_names) for image in images] == [("CYX", names)] * 2
    assert_array_equal([image.data for image in images], SITES)
    assert len(source_files(found[0])) == 2


def test_what_cannot_be_joined_is_refused(tmp_path):
    write_plate(tmp_path, "A01_s{s}_w{c}.tif")
    with pytest.raises(InputError, match="no channels to join"):
        find_images(tmp_path, channels_by="_ch")
    tifffile.imwrite(tmp_path / "A01_s1_w2.tif", np.zeros((4, 4), "u2"))
    with pytest.raises(InputError, match=r"A01_s1_w2\.tif is \(4, 4\)"):
        read_image(tmp_path / "A01_s1_w{c}.tif")
    with pytest.raises(InputError, match="no such file"):
        read_image(tmp_path / "B01_s1_w{c}.tif")


@pytest.mark.parametrize(
    "pattern",
    [
        "p_A01_s{s}_w{c}.tif",
        "p_B0{s}_w{c}.tif",
        "a_w{c}_s{s}.tif",
        "r01c01f0{s}p01-ch{c}.tif",
        "field{s}_ch{c}.tif",
    ],
)
def test_sites_never_become_planes(tmp_path, pattern):
    write_plate(tmp_path, pattern)
    with pytest.raises(InputError, match="wells or sites"):
        read_image(tmp_path)


@pytest.mark.parametrize("pattern", ["s{s}_ch{c}.tif", "p_A01_s1_w{c}_z{s}.tif"])
def test_planes_stay_planes(tmp_path, pattern):
    write_plate(tmp_path, pattern)
    image = read_image(tmp_path)
    assert image.axes == "ZCYX"
    assert_array_equal(image.data, SITES)
