"""Awkward labels, axes and values, from files and through the commands."""

import io
import zipfile
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
import tifffile
from batch_files import labels_in, run, save, scene, speckle, strokes_of, trained
from io_files import write_dicom

from pixelsieve import Image, load_model, read_image

PIXELS, TRUTH = scene()
STROKES = strokes_of(TRUTH)


def train(labels, *words, image="x.tif", status=0):
    quick = "--features", "basic", "--method", "cfs"
    return run("train", image, "--labels", labels, "-o", "n.sieve", *quick, *words, status=status)


def predict(image, *words, model="m.sieve"):
    run("predict", model, image, "-o", "out", "--overwrite", *words)
    return read_image(f"out/{Path(image).stem}_labels.ome.tif")


def refusal(image, model="m.sieve"):
    return run("predict", model, image, "-o", "refused", status=1)


def agreement(labels, truth=TRUTH):
    return (labels.data == truth).mean()


def test_large_ids_saved_as_floats_come_back():
    ids = np.array([0, 300, 70000])
    train(save("ids.tif", ids[STROKES].astype(np.float32)))
    assert agreement(predict("x.tif", model="n.sieve"), ids[TRUTH]) > 0.95


def test_a_palette_gives_its_indices_and_one_stroke_an_unknown_accuracy():
    strokes = STROKES.copy()
    strokes[30, 10:20] = 5
    picture = PIL.Image.fromarray(strokes)
    picture.putpalette(bytes(range(255, 0, -1)))
    picture.save("palette.png")
    assert "unknown" in train("palette.png")
    assert load_model("n.sieve").classes_.tolist() == [1, 2, 5]


@pytest.mark.parametrize(
    ("labels", "words"),
    [
        (0 * STROKES, "paint"),
        (STROKES == 1, "paint"),
        (255 * (TRUTH - 1), "--zero-is-class"),
        (np.arange(TRUTH.size, dtype=np.uint16).reshape(TRUTH.shape), "instance mask"),
        (STROKES[:50], "bad.png has the shape (50, 80), but x.tif has the shape (64, 80)"),
    ],
)
def test_unusable_labels_are_refused(labels, words):
    assert words in train(save("bad.png", labels), status=1).lower()
    assert not Path("n.sieve").exists()


def test_a_dense_mask_with_zero_as_a_class():
    train(save("mask.png", mask := 255 * (TRUTH - 1)), "--zero-is-class")
    assert agreement(predict("x.tif", model="n.sieve"), mask) > 0.95
    assert "Mean IoU" in run("evaluate", "n.sieve", "x.tif", "--labels", "mask.png")


def test_channels_are_matched_by_name_and_counted():
    colour = np.stack([PIXELS, scene(seed=1)[0], 255 - PIXELS])
    train("strokes.png", image=save("cyx.tif", colour, "CYX"))
    first = predict("cyx.tif", model="n.sieve").data
    last = predict(save("yxc.png", np.moveaxis(colour, 0, -1), "YXC"), model="n.sieve").data
    np.testing.assert_array_equal(first, last)
    assert "needs 3 channels" in refusal(save("two.tif", colour[:2], "CYX"), "n.sieve")
    assert "different channels" in refusal("cyx.tif")


def test_time_stays_time_and_axes_can_be_overridden():
    frames = speckle((5, 30, 40))
    planes = np.stack([trained().predict(frame) for frame in frames])
    result = predict(save("t.tif", frames[:, None, None], "TCZYX"))
    assert (result.axes, agreement(result, planes)) == ("TYX", 1)
    result = predict("t.tif", "--axes", "ZYX")
    assert (result.axes, agreement(result, planes)) == ("ZYX", 1)


def test_ambiguous_axes_are_refused_until_they_are_given():
    tifffile.imwrite("u.tif", speckle((2, 5, 30, 40)))
    assert "does not say what each axis is" in refusal("u.tif")
    assert predict("u.tif", "--axes", "TZYX").axes == "TZYX"


def test_three_planes_that_the_file_takes_for_colours():
    volume, truth = scene((3, 40, 48))
    for name, array in (("v.tif", volume), ("l.tif", strokes_of(truth))):
        tifffile.imwrite(name, array, photometric="rgb", planarconfig="separate")
    words = "--axes", "ZYX", "--spacing", "12.5,1,1"
    train("l.tif", *words, image="v.tif")
    assert agreement(predict("v.tif", *words, model="n.sieve"), truth) > 0.9


def test_a_3d_model_refuses_a_plane():
    trained((12, 40, 48)).save("deep.sieve")
    assert "has one plane" in refusal("x.tif", "deep.sieve")


@pytest.mark.parametrize("kind", ["rgba", ">u2", "f8"])
def test_the_way_of_storing_changes_no_label(kind):
    if kind == "rgba":
        PIL.Image.fromarray(PIXELS).convert("RGBA").save("y.tif")
    else:
        tifffile.imwrite("y.tif", PIXELS.astype(kind))
    assert agreement(predict("y.tif"), trained().predict(PIXELS)) == 1


def test_a_small_signal_on_a_large_offset():
    train("strokes.png", image=save("y.tif", 1e9 + PIXELS / 100))
    assert agreement(predict("y.tif", model="n.sieve")) > 0.95


def test_missing_values_constant_and_tiny_images():
    pixels = PIXELS.astype(np.float32)
    pixels[3, 3], pixels[9, 9] = np.nan, np.inf
    assert np.argwhere(predict(save("y.tif", pixels)).data == 0).tolist() == [[3, 3], [9, 9]]
    assert len(np.unique(predict(save("dark.tif", 0 * PIXELS)).data)) == 1
    assert predict(save("tiny.tif", PIXELS[:2, :3])).data.shape == (2, 3)


def test_a_stretched_image_is_matched():
    assert agreement(predict(save("y.tif", PIXELS.astype(np.uint16) * 257))) > 0.95
    train("strokes.png", "--match-intensity")
    assert agreement(predict("y.tif", model="n.sieve")) > 0.95


def test_the_files_pixel_size_reaches_the_filters():
    train("strokes.png", "--spacing", "1", "--units", "um", "--method", "none")
    model, fine = load_model("n.sieve"), speckle((60, 60))
    result = predict(save("y.tif", fine, "YX", (500, 500), "nm"), model="n.sieve")
    assert agreement(result, model.predict(Image(fine, "YX", (0.5, 0.5), "µm"))) == 1
    assert agreement(result, model.predict(fine)) < 1


def test_a_multi_frame_dicom(data):
    source = data / "formats" / "emri_small.dcm"
    train("strokes.png", "--match-intensity")
    run("predict", "n.sieve", source, "-o", "out")
    expected = load_model("n.sieve").predict(read_image(source))
    np.testing.assert_array_equal(labels_in("out/emri_small_labels.ome.tif"), expected)


def test_a_dicom_folder_is_read_in_position_order_as_a_viewer_shows_it():
    Path("series").mkdir()
    planes = speckle((3, 40, 48))
    for number, place in enumerate([2, 0, 1]):
        stored = (4095 - 2 * planes[place].astype("u2")).astype("u2")
        tags = {"ImagePositionPatient": [0, 0, place], "PixelSpacing": [0, 0], "RescaleSlope": 0.5}
        write_dicom(f"series/{number}.dcm", stored, "MONOCHROME1", **tags)
    result = predict("series")
    assert (result.spacing, agreement(result, trained().predict(planes))) == (None, 1)


def test_a_rare_class_in_a_dense_mask():
    y, x = np.indices((1500, 1500))
    truth = 1 + ((y % 150 < 5) & (x % 150 < 4)).astype(np.uint8)
    noise = np.random.default_rng(0).normal(size=truth.shape)
    train(save("dense.png", truth), image=save("y.tif", (4.0 * truth + noise).astype("f4")))
    found = predict("y.tif", model="n.sieve").data == 2
    assert (found & (truth == 2)).sum() / (found | (truth == 2)).sum() > 0.7


def test_a_class_on_one_image_only():
    pixels, strokes = scene(seed=1)[0], STROKES.copy()
    pixels[26:38, 10:30], strokes[[29, 35], 12:28] = 255, 7
    said = train("strokes.png", save("y.tif", pixels), "--labels", save("y.png", strokes))
    assert [line.split()[0] for line in said.splitlines() if "unknown" in line] == ["7"]
    assert predict("y.tif", model="n.sieve").data[32, 20] == 7


def test_the_far_half_blacked_out_changes_nothing():
    wide = speckle((40, 1200))
    dark = predict(save("dark.tif", wide * (np.arange(1200) < 600))).data
    np.testing.assert_array_equal(dark[:, :300], predict(save("wide.tif", wide)).data[:, :300])


def test_a_zip_bomb_and_bad_nodes_are_refused():
    with zipfile.ZipFile("m.sieve") as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    cases = [("bomb", bytes(257 << 20), "more than a model may")]
    for factor in (0, 10**5):
        np.save(stream := io.BytesIO(), factor * trained().model_.stages[0].classifier.children)
        cases.append(("stages/0/children.npy", stream.getvalue(), "out of range or in a cycle"))
    for part, content, words in cases:
        with zipfile.ZipFile("bad.sieve", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for name, data in (parts | {part: content}).items():
                archive.writestr(name, data)
        assert words in refusal("x.tif", "bad.sieve")
