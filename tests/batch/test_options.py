"""Options that cannot work are refused early, and the others reach the files."""

from pathlib import Path

import numpy as np
import pytest
from batch_files import run, save, scene, shell_words, speckle, statuses, table_in, trained

from pixelsieve import Image, InputError, read_labels, write_image
from pixelsieve.batch import Batch, Options, command_line, read_review


@pytest.mark.parametrize(
    ("given", "advice"),
    [
        ({"format": "jpeg"}, "Use one of auto, tiff"),
        ({"probability_bits": 12}, "Use 8, 16 or 32"),
        ({"spot_check": -1}, "Use up to 10,000"),
        ({"outlines": "gimp"}, "Use fiji or qupath"),
        ({"default_spacing": 0.5}, "has no unit"),
    ],
)
def test_a_wrong_option_is_refused_with_advice(given, advice):
    with pytest.raises(InputError, match=advice):
        Options(**given)


def test_the_command_repeats_an_option_for_each_value():
    options = Options(leave_out=["resin", 3], extras={"dapi": "nuclei"}, specimen=0, level=0)
    words = shell_words(command_line("m.sieve", ["in"], "out", options))
    assert list(zip(words[6::2], words[7::2], strict=True)) == [
        ("--specimen", "0"),
        ("--level", "0"),
        ("--leave-out", "resin"),
        ("--leave-out", "3"),
        ("--extra", f"dapi={Path('nuclei').absolute()}"),
    ]


def test_a_pixel_size_in_another_unit_leaves_the_labels_where_their_image_is():
    write_image("a.ome.zarr", Image(scene()[0], "YX", (1, 1), "µm", origin=(2000, 500)))
    statuses("a.ome.zarr", format="ome-zarr", spacing=(0.001,), units="mm")
    labels = read_labels("out/a_labels.ome.zarr")
    assert labels.units == "mm"
    assert labels.origin == pytest.approx((2, 0.5))


def test_two_masks_with_an_images_name_fail_that_image_alone():
    pixels, _ = scene()
    for name in ("a", "b"):
        save(f"in/{name}.tif", pixels)
        save(f"masks/{name}_mask.png", np.ones_like(pixels))
    save("masks/a_mask.tif", np.ones_like(pixels))
    first, second = Batch(trained(), "in", "out", Options(mask="masks")).run()
    assert (first.status, second.status) == ("failed", "segmented")
    assert "Both a_mask.png and a_mask.tif" in first.message
    assert [entry.name for entry in read_review("out").entries] == ["b.tif"]


@pytest.mark.parametrize(
    ("stored", "given", "is_measured"),
    [(True, None, True), (False, None, False), (True, False, False), (False, True, True)],
)
def test_the_corners_are_measured_as_given_or_else_as_stored(stored, given, is_measured):
    y, x = np.ogrid[:96, :96]
    save("a.tif", speckle((96, 96)).clip(1) * (np.hypot(y - 47.5, x - 47.5) < 48))
    model = trained()
    model.keep_surround_ = stored
    model.save("m.sieve")
    line = command_line("m.sieve", ["a.tif"], "out", Options(keep_surround=given, force=True))
    run(*shell_words(line)[1:])
    pixels = sum(int(row["pixels"]) for row in table_in(Path("out")))
    assert pixels == pytest.approx(96**2 if is_measured else np.pi * 48**2, rel=0.02)
