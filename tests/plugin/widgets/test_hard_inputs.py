"""Awkward labels, axes, values and files, through the Segment and Gabor widgets' own controls."""

import io
import zipfile
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
import tifffile
from batch_files import labels_in, run, save, scene, speckle, strokes_of, trained
from io_files import write_dicom
from qtpy.QtWidgets import QAbstractButton, QLabel

from napari_pixelsieve import PLUGIN
from napari_pixelsieve.widgets import dialogs
from napari_pixelsieve.widgets.gabor import GaborWidget
from napari_pixelsieve.widgets.segment.widget import SegmentWidget
from pixelsieve import Image, read_image, read_labels

PIXELS, TRUTH = scene()
STROKES = strokes_of(TRUTH)
PALETTE = (np.arange(256) * np.c_[[257, 100, -257]] % 65536).astype("u2")


class User:
    """Clicks the widget's buttons, and answers its file dialogs."""

    def __init__(self, viewer, widget, monkeypatch):
        self.viewer, self.widget, self.controller = viewer, widget, widget.controller
        for dialog in ("file_to_open", "file_to_save"):
            monkeypatch.setattr(dialogs, dialog, lambda *_: Path(self.file).absolute())
        self.click("live_preview")

    def click(self, name, file=None):
        """Returns the problem that the widget shows."""
        self.file = file
        self.widget.findChild(QAbstractButton, name).click()
        self.controller.wait()
        self.widget._tick()
        return self.widget.findChild(QLabel, "problem").text()

    def segment(self, image=None, strokes=None, **options):
        if image is not None:
            self.viewer.add_image(image, **options)
        if strokes is not None:
            self.viewer.add_labels(strokes)
        assert self.click("segment") == ""
        return self.controller.session.entry.result.layer.data

    def load(self, model):
        model.save("m.sieve")
        assert self.click("load_model", "m.sieve") == ""

    def refusal(self, image, **options):
        self.viewer.add_image(image, **options)
        return self.click("segment")

    def accuracies(self):
        table = self.widget.painting.classes
        return [table.item(row, 3).text() for row in range(table.rowCount())]


@pytest.fixture
def user(viewer, qtbot, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    qtbot.addWidget(widget := SegmentWidget(viewer))
    widget.controller.session.configure(method="cfs")  # the quickest
    yield User(viewer, widget, monkeypatch)
    widget._pause()


def agreement(labels, truth=TRUTH):
    return (labels == truth).mean()


def test_large_ids_come_back_and_are_saved(user):
    ids = np.array([0, 300, 70000])
    labels = user.segment(PIXELS, ids[STROKES])
    assert agreement(labels, ids[TRUTH]) > 0.95
    assert user.click("save_segmentation", "out.tif") == user.click("save_project", "p") == ""
    np.testing.assert_array_equal(labels_in("out.tif"), labels)


def test_a_class_of_one_pixel_is_predicted_and_its_accuracy_is_unknown(user):
    pixels, strokes = PIXELS.copy(), STROKES.copy()
    pixels[28:36, 12:20], strokes[32, 16] = 255, 5
    assert user.segment(pixels, strokes)[32, 16] == 5
    assert [text == "unknown" for text in user.accuracies()] == [False, False, True]


def test_a_rare_class_in_a_mask_of_0_and_255(user):
    y, x = np.indices((1500, 1500))
    truth = (y % 150 < 5) & (x % 150 < 4)
    user.viewer.add_labels(truth * np.uint8(255))
    noise = np.random.default_rng(0).normal(size=truth.shape)
    assert "0 is a class" in user.refusal(4.0 * truth + noise)
    user.click("zero_is_class")
    found = user.segment() == 255
    assert (found & truth).sum() / (found | truth).sum() > 0.7


@pytest.mark.parametrize("kind", ["palette.png", "floats.tif", "transposed.zarr"])
def test_label_files_are_imported_as_their_ids(user, kind):
    if kind == "palette.png":
        (picture := PIL.Image.fromarray(STROKES)).putpalette(bytes(range(255, 0, -1)))
        picture.save(kind)
    else:
        save(kind, STROKES.astype("f4"))
    turn = np.transpose if kind == "transposed.zarr" else np.asarray
    user.viewer.add_image(turn(PIXELS), axis_labels=("X", "Y") if "zarr" in kind else ("Y", "X"))
    assert user.click("import_strokes", kind) == ""
    np.testing.assert_array_equal(user.controller.session.entry.strokes.data, turn(STROKES))
    assert agreement(user.segment(), turn(TRUTH)) > 0.95


@pytest.mark.parametrize(
    ("labels", "words"),
    [
        (np.arange(TRUTH.size, dtype="u2").reshape(TRUTH.shape), "instance mask"),
        (STROKES[:50], "(50, 80)"),
        (STROKES.astype("f4") / 3, "fractional"),
    ],
)
def test_unusable_label_files_are_refused_and_the_strokes_stay(user, labels, words):
    user.viewer.add_image(PIXELS)
    own = user.viewer.add_labels(STROKES)
    assert words in user.click("import_strokes", save("bad.tif", labels))
    assert user.controller.session.entry.strokes is own


def write_series(name):
    Path(name).mkdir()
    for number, place in enumerate([2, 0, 1]):
        pixels = scene(seed=place)[0].astype("u2")
        geometry = {"ImagePositionPatient": [0, 0, 5 * place], "PixelSpacing": [0.4, 0.4]}
        write_dicom(f"{name}/{number}.dcm", pixels, "MONOCHROME1", RescaleSlope=2, **geometry)


def stack(*shape):
    return np.stack([scene(seed=n)[0] for n in range(np.prod(shape))]).reshape(*shape, 64, 80)


def imagej(axes, *shape):
    return lambda name: tifffile.imwrite(name, stack(*shape), imagej=True, metadata={"axes": axes})


FILES = {
    "cyx.tif": imagej("CYX", 2),
    "three planes.tif": lambda name: save(name, stack(3), "ZYX", (12.5, 1, 1), "µm"),
    "tyx.tif": imagej("TYX", 3),
    "zcyx.tif": imagej("ZCYX", 3, 2),
    "tczyx.tif": lambda name: save(name, stack(2, 2, 2), "TCZYX"),
    "rgb.png": lambda name: PIL.Image.fromarray(np.dstack(stack(3))).save(name),
    "rgba.png": lambda name: PIL.Image.fromarray(np.dstack(stack(4))).save(name),
    "grey as rgba.PNG": lambda name: PIL.Image.fromarray(PIXELS).convert("RGBA").save(name),
    "four channels.tif": lambda name: tifffile.imwrite(name, np.dstack(stack(4)).astype("u2")),
    "big-endian é.tif": lambda name: tifffile.imwrite(name, PIXELS.astype(">u2"), byteorder=">"),
    "offset.tif": lambda name: tifffile.imwrite(name, 1e9 + PIXELS / 100),
    "tiny values.tif": lambda name: tifffile.imwrite(name, 1e-11 * PIXELS),
    "palette.tif": lambda name: tifffile.imwrite(name, PIXELS, colormap=PALETTE),
    "series": write_series,
    "czyx.zarr": lambda name: save(name, stack(2, 3), "CZYX", (2, 0.5, 0.5), "µm"),
}


@pytest.mark.parametrize("name", FILES)
def test_a_file_gives_the_same_model_and_labels_in_the_widget_and_by_command(user, name):
    FILES[name](name)
    user.viewer.open(name, plugin=PLUGIN if Path(name).is_dir() else "napari")
    image = read_image(name)
    save("strokes.tif", np.broadcast_to(STROKES, image.label_shape), image.label_axes)
    assert user.click("import_strokes", "strokes.tif") == ""
    labels = user.segment()
    assert agreement(labels) > 0.9
    assert user.click("export_model", "w.sieve") == user.click("save_segmentation", "w.tif") == ""
    run("train", name, "--labels", "strokes.tif", "--method", "cfs", "-o", "c.sieve")
    for model in "wc":
        run("predict", f"{model}.sieve", name, "-o", model)
        result, saved = read_labels(next(Path(model).glob("*.tif"))), read_labels("w.tif")
        np.testing.assert_array_equal(result.data, labels.squeeze())
        assert (saved.axes, saved.spacing) == (result.axes, result.spacing)


@pytest.mark.parametrize("dtype", ["bool", "int8", ">u2", "float64"])
def test_types_give_the_labels_of_float32(user, dtype):
    pixels = np.repeat((PIXELS // (100 if dtype == "bool" else 2)).astype(dtype), 2, 1)[:, ::2]
    pixels.flags.writeable = False
    labels = user.segment(pixels, STROKES)
    user.viewer.layers[0].data = pixels.astype("f4")
    np.testing.assert_array_equal(user.segment(), labels)


def test_missing_values_constant_and_tiny_images(user):
    user.load(trained())
    pixels = PIXELS.astype(np.float32)
    pixels[3, 3], pixels[9, 9] = np.nan, np.inf
    assert np.argwhere(user.segment(pixels) == 0).tolist() == [[3, 3], [9, 9]]
    assert user.click("uncertainty") == user.click("where_to_paint") == ""
    assert np.ptp(user.segment(0 * PIXELS)) == 0
    assert user.segment(PIXELS[:2, :3]).shape == (2, 3)


def test_images_that_do_not_suit_a_model_are_refused(user):
    user.load(trained())
    assert np.mean(user.segment(PIXELS * np.uint16(257)) == trained().predict(PIXELS)) > 0.98
    assert "3 different channels" in user.refusal(np.dstack(stack(3)))
    user.load(trained((12, 40, 48)))
    assert "has one plane" in user.refusal(PIXELS)


def test_a_label_depends_on_its_surroundings_alone(user):
    user.load(trained())
    wide = speckle((40, 1200))
    dark = wide * (np.arange(1200) < 600)
    whole = user.segment(wide)
    np.testing.assert_array_equal(user.segment(dark)[:, :300], whole[:, :300])
    np.testing.assert_array_equal(user.segment(np.stack([dark, wide]))[1], whole)


def test_the_layers_pixel_size_reaches_the_filters(user):
    user.controller.session.configure(method="none")
    user.segment(PIXELS, STROKES, units=("um", "um"))
    model, fine = user.controller.trainer.trained.model, speckle((60, 60))
    layer = user.viewer.add_image(fine, scale=(500, 500), units=("nm", "nm"))
    user.controller.images.choose(user.controller.session.entry_of(layer))
    labels = user.segment()
    assert agreement(labels, model.predict(fine)) < 1
    np.testing.assert_array_equal(labels, model.predict(Image(fine, "YX", (0.5, 0.5), "µm")))


@pytest.mark.parametrize(
    ("part", "words"),
    [("stages/0/children.npy", "cycle"), ("bomb", "more than a model"), ("model.json", "newer")],
)
def test_a_bad_model_is_refused_and_the_present_one_stays(user, part, words):
    user.load(trained())
    with zipfile.ZipFile("m.sieve") as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    np.save(cycle := io.BytesIO(), 0 * trained().model_.stages[0].classifier.children)
    spoilt = {"bomb": bytes(257 << 20), "model.json": b'{"version": 99}'}
    with zipfile.ZipFile("bad.sieve", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in (parts | {part: spoilt.get(part, cycle.getvalue())}).items():
            archive.writestr(name, content)
    assert words in user.click("load_model", "bad.sieve")
    np.testing.assert_array_equal(user.segment(PIXELS), trained().predict(PIXELS))


@pytest.mark.parametrize("button", ["save_project", "export_model", "save_segmentation"])
def test_a_full_disk_leaves_the_old_file_whole(user, monkeypatch, button):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    user.segment(PIXELS, STROKES)
    Path("old.tif").write_text("old")
    monkeypatch.setattr("os.fsync", full)
    assert "No space left" in user.click(button, "old.tif")
    assert [path.read_text() for path in Path().glob("**/old.tif")] == ["old"]


@pytest.mark.parametrize(
    "pixels",
    [
        PIXELS > 100,
        PIXELS.astype(">u2"),
        0 * PIXELS,
        PIXELS[:2, :3],
        np.where(STROKES, np.nan, 1.0),
    ],
    ids=["bool", "big-endian", "constant", "tiny", "nan"],
)
def test_gabor_layers_are_finite(viewer, qtbot, pixels):
    viewer.add_image(pixels)
    qtbot.addWidget((widget := GaborWidget(viewer)).native)
    widget.run.native.click()
    qtbot.waitUntil(lambda: not widget.tool.is_busy, timeout=60_000)
    assert (widget.tool.problem, viewer.layers[-1].data.shape) == ("", (32, *pixels.shape))
    assert np.isfinite(viewer.layers[-1].data).all()


def test_split_channels_keep_the_files_order(user):
    data = np.stack([speckle((64, 80)), PIXELS, 255 - PIXELS // 2])
    *_, last = user.viewer.add_image(data, channel_axis=0)
    labels = user.segment(strokes=STROKES)
    assert f"ch3: {last.name}" in user.widget.findChild(QLabel, "channel_order").text()
    assert user.click("export_model", "w.sieve") == ""
    run("predict", "w.sieve", save("x.tif", data, "CYX"), "-o", "out")
    np.testing.assert_array_equal(labels_in("out/x_labels.ome.tif"), labels)


def test_a_full_mask_shows_as_outlines_over_the_result(user):
    user.segment(PIXELS, STROKES)
    assert user.controller.session.entry.strokes.contour == 0
    user.controller.session.entry.strokes.data = TRUTH
    user.segment()
    assert user.controller.session.entry.strokes.contour == 1
