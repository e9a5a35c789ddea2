import numpy as np
import tifffile
import zarr
from io_files import noise
from numpy.testing import assert_array_equal

from pixelsieve import Image, find_images, read_image, write_image
from pixelsieve.io.discovery import images_in
from pixelsieve.io.reading import read_pyramid


def test_each_scene_of_a_file_is_listed(tmp_path):
    with tifffile.TiffWriter(path := tmp_path / "a.ome.tif") as file:
        for n, name in enumerate(["left", "label", "right"]):
            file.write(noise(8, 9) + n, metadata={"axes": "YX", "Name": name})
    assert find_images(tmp_path, scenes=True) == [path / "0", path / "2"]
    assert_array_equal(read_image(path / "2").data, noise(8, 9) + 2)


def test_each_field_of_a_plate_is_listed(tmp_path):
    plate = zarr.open_group(path := tmp_path / "p.zarr", mode="w", zarr_format=2)
    plate.attrs["plate"] = {"wells": [{"path": "A/1"}, {"path": "B/3"}]}
    for well in ("A/1", "B/3"):
        plate.create_group(well).attrs["well"] = {"images": [{"path": "0"}]}
        write_image(path / well / "x.zarr", Image(noise(8, 9), "YX"))
        (path / well / "x.zarr").rename(path / well / "0")
    assert images_in(path) == [path / "A/1/0", path / "B/3/0"]
    assert images_in(path / "B/3/0") == [path / "B/3/0"]
    assert_array_equal(read_image(path / "B/3/0").data, noise(8, 9))


def test_a_slides_levels_are_its_own_and_then_made(tmp_path):
    levels = [noise(64, 96, 3), noise(16, 24, 3)]
    with tifffile.TiffWriter(path := tmp_path / "a.svs") as file:
        for pixels in (levels[0], noise(8, 12, 3), levels[1]):
            tile = (16, 16) if len(pixels) > 8 else None
            file.write(
                pixels, tile=tile, metadata=None, description="Aperio Image Library\r\n|MPP = 0.5"
            )
    assert [(one.spacing, one.origin) for one in read_pyramid(path)] == [
        ((0.5, 0.5), None),
        ((2, 2), (0.75, 0.75)),
    ]
    assert_array_equal(read_image(path, level=1).data, levels[1])
    made = read_image(path, level=2)
    assert (made.spacing, made.origin) == ((4, 4), (1.75, 1.75))
    assert_array_equal(made.data, np.rint(levels[1].reshape(8, 2, 12, 2, 3).mean(axis=(1, 3))))
