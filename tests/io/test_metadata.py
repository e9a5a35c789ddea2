import numpy as np
import pytest
import tifffile
import zarr
from io_files import noise
from numpy.testing import assert_allclose, assert_array_equal

from pixelsieve import Image, find_images, read_image, read_labels, write_image
from pixelsieve.io.reading import label_colours, read_pyramid


@pytest.mark.parametrize("ending", [".ome.tif", ".ome.zarr"])
def test_names_origin_and_time_step_come_back(tmp_path, ending):
    image = Image(
        noise(2, 2, 3, 8, 9), "TCZYX", (2, 0.5, 0.5), "nm", "a", ("DAPI", "a<b"), (7, -3, 9), 30
    )
    write_image(tmp_path / f"a{ending}", image)
    back = read_image(tmp_path / f"a{ending}")
    assert (back.channel_names, back.origin, back.time_step) == (("DAPI", "a<b"), (7, -3, 9), 30)


def test_a_png_keeps_its_origin(tmp_path):
    write_image(tmp_path / "a.png", Image(noise(8, 9), "YX", (2, 2), "nm", origin=(5, 6)), {})
    assert read_labels(tmp_path / "a.png").origin == (5, 6)


@pytest.mark.parametrize("names", [["Channel:0:0", "Channel:0:1"], ["C1", "ch 2"], ["GFP", "GFP"]])
def test_placeholders_are_no_names(tmp_path, names):
    tifffile.imwrite(
        tmp_path / "a.ome.tif", noise(2, 8, 9), metadata={"axes": "CYX", "Channel": {"Name": names}}
    )
    assert read_image(tmp_path / "a.ome.tif").channel_names is None


def imagej(path, pixels, **entries):
    tifffile.imwrite(path / "a.tif", pixels, imagej=True, resolution=(5, 5), metadata=entries)
    return path / "a.tif"


def test_imagejs_labels_origin_and_interval(tmp_path):
    entries = {"axes": "TCYX", "unit": "um", "xorigin": -10, "finterval": 2, "tunit": "min"}
    image = read_image(imagej(tmp_path, noise(2, 2, 8, 9), Labels=["DAPI", "GFP"] * 2, **entries))
    assert (image.channel_names, image.origin, image.time_step) == (("DAPI", "GFP"), (0, 2), 120)
    assert (
        read_image(imagej(tmp_path, noise(2, 8, 9), Labels=["A1_a", "A1_b"])).channel_names is None
    )


@pytest.mark.parametrize("lazy", [False, True])
def test_imagejs_calibrated_values(tmp_path, lazy):
    stored = noise(8, 9, dtype="u2")
    signed = read_image(imagej(tmp_path, stored + 32000, cf=0, c0=-32768, c1=1), lazy)
    assert_array_equal(np.asarray(signed.data), stored.astype("i2") - 768, strict=True)
    path = imagej(tmp_path, stored, cf=1, c0=1, c1=0.5, c2=2)
    assert_allclose(read_image(path, lazy).data, 1 + stored / 2 + 2.0 * stored**2)
    assert_array_equal(read_labels(path, lazy).data, stored)


def pyramid(path, version, **attributes):
    group = zarr.open_group(path, mode="w", zarr_format=2 if version == "0.4" else 3)
    axes = [{"name": "t", "type": "time", "unit": "minute"}]
    axes += [{"name": name, "type": "space", "unit": "micrometer"} for name in "yx"]
    datasets = []
    for n in range(2):
        group.create_array(str(n), data=noise(2, 16 >> n, 16 >> n))
        steps = [
            {"type": "scale", "scale": [3, 0.5 * 2**n, 0.5 * 2**n]},
            {"type": "translation", "translation": [6, 120, 80]},
        ]
        if version == "0.6":
            steps = [{"type": "sequence", "transformations": steps, "output": {"name": "lab"}}]
        datasets.append({"path": str(n), "coordinateTransformations": steps})
    systems = {"coordinateSystems": [{"name": "lab", "axes": axes}]}
    attributes["multiscales"] = [
        {"datasets": datasets} | (systems if version == "0.6" else {"axes": axes})
    ]
    group.attrs.update(attributes if version == "0.4" else {"ome": attributes})
    return path


@pytest.mark.parametrize("version", ["0.4", "0.5", "0.6"])
def test_a_result_lies_on_its_ome_zarr(tmp_path, version):
    image = read_image(pyramid(tmp_path / "a.zarr", version))
    assert (image.spacing, image.origin, image.time_step) == ((0.5, 0.5), (120, 80), 180)
    write_image(tmp_path / "b.zarr", image.like(image.data), {})
    (written,) = zarr.open(tmp_path / "b.zarr").attrs["multiscales"]
    scale, shift = written["datasets"][0]["coordinateTransformations"]
    assert (scale["scale"], shift["translation"]) == ([3, 0.5, 0.5], [6, 120, 80])
    assert written["axes"][0]["unit"] == "minute"


def test_other_programs_pyramids_and_labels(tmp_path):
    root = tmp_path / "a.zarr"
    zarr.open_group(root, mode="w", zarr_format=2).attrs["bioformats2raw.layout"] = 3
    pyramid(root / "0", "0.4")
    zarr.open_group(root / "0/labels", mode="w", zarr_format=2).attrs["labels"] = ["cells"]
    cells = pyramid(root / "0/labels/cells", "0.4", **{"image-label": {}})
    assert [level.spacing for level in read_pyramid(root)] == [(0.5, 0.5), (1, 1)]
    assert (label_colours(cells), label_colours(root)) == ({}, None)
    assert_array_equal(read_pyramid(cells, labels=True)[1].data, noise(2, 8, 8))


@pytest.mark.parametrize("companion", [False, True])
def test_an_ome_tiff_in_several_files_counts_once(tmp_path, companion):
    planes, start = noise(3, 8, 9), '<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06"'
    links = "".join(
        f'<TiffData FirstC="{c}" IFD="0" PlaneCount="1">'
        f'<UUID FileName="s{c}.tif">u{c}</UUID></TiffData>'
        for c in range(3)
    )
    body = (
        '<Image ID="Image:0"><Pixels DimensionOrder="XYCZT" Type="uint8" SizeX="9" SizeY="8" '
        f'SizeC="3" SizeZ="1" SizeT="1">{links}</Pixels></Image></OME>'
    )
    if companion:
        (tmp_path / "s.companion.ome").write_text(f'{start} UUID="all">{body}')
        body = '<BinaryOnly MetadataFile="s.companion.ome" UUID="all"/></OME>'
    for c, plane in enumerate(planes):
        tifffile.imwrite(
            tmp_path / f"s{c}.tif", plane, description=f'{start} UUID="u{c}">{body}', metadata=None
        )
    assert find_images(tmp_path) == find_images(tmp_path / "s2.tif") == [tmp_path / "s0.tif"]
    assert_array_equal(read_image(tmp_path / "s1.tif", lazy=True).data, planes)
