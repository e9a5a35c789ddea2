"""Whatever the user does, no work is lost, and the widget, the API and the command agree."""

import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from batch_files import labels_in, run
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from napari.layers import Labels

from napari_pixelsieve.layers.viewport import ImagePoint
from pixelsieve import Image, Segmentation, write_measurements
from pixelsieve.batch import Options
from pixelsieve.measurement.tables import write_table
from pixelsieve.objects.edits import Split
from pixelsieve.project.file import load_project

SHAPE = (48, 96)
Y, X = np.indices(SHAPE)
CENTRES = {"0.tif": (16, 48, 80), "1.tif": (20, 64), "2.tif": (14, 44, 74)}
ACTIONS = ["paint", "correct", "train", "slide", "mask", "split", "save", "move", "reopen", "next"]


def truth_of(name):
    return 1 + np.any([np.hypot(Y - 22, X - at) < 10 for at in CENTRES[name]], axis=0)


def pixels_of(name):
    noise = np.random.default_rng(int(name[0])).normal(0, 12, SHAPE)
    return (60 * truth_of(name) + noise).astype(np.uint8)


class Analyst:
    """Works in the widget, and keeps plain notes of all that was done by hand."""

    def __init__(self, new_controller, folder):
        self.new_controller = new_controller
        self.folder = folder
        self.strokes = {name: np.zeros(SHAPE, int) for name in CENTRES}
        self.corrections = {name: np.zeros(SHAPE, int) for name in CENTRES}
        self.edits = {name: [] for name in CENTRES}
        self.masks = {}
        self.sharing = None
        (folder / "images").mkdir(parents=True)
        for name in CENTRES:
            tifffile.imwrite(folder / "images" / name, pixels_of(name))
        self.controller = new_controller()
        self.controller.session.configure(families=("Brightness",))
        self.do(self.controller.images.add, [folder / "images"])
        self.do(self.controller.options.set_study_size, [0.5], "µm")
        for row in (4, 20, 24):
            self.paint(row)

    @property
    def entry(self):
        return self.controller.session.entry

    def do(self, action, *arguments, **keywords):
        self.controller.attempt(action, *arguments, **keywords)
        self.controller.wait()
        assert self.controller.session.problem == ""

    def mask_of(self, name):
        return self.masks.get(name, self.masks.get(self.sharing))

    def paint(self, number):
        self.controller.attempt(self.controller.painting.start)
        row = number % 30
        for class_id in (1, 2):
            where = (row == Y) & (truth_of(self.entry.name) == class_id)
            self.entry.strokes.data_setitem(np.nonzero(where), class_id)
            self.strokes[self.entry.name][where] = class_id

    def correct(self, number):
        self.do(self.controller.exporting.correct)
        layer = self.entry.result.layer
        class_id = 1 + number % 2
        layer.brush_size = 15
        layer.paint((10 + number % 30, number), class_id)
        plain = Labels(np.zeros(SHAPE, np.uint8))
        plain.brush_size = 15
        plain.paint((10 + number % 30, number), 1)
        mask = self.mask_of(self.entry.name)
        covered = (plain.data > 0) & (True if mask is None else mask)
        self.corrections[self.entry.name][covered] = class_id
        if number % 5 == 0:  # a slip of the hand, which is taken back
            layer.paint((22, 48), 3 - class_id)
            layer.undo()

    def train(self, number):
        self.do(self.controller.results.segment)

    def slide(self, number):
        bias = {2: number % 7 - 3}
        self.controller.painting.adjust(class_bias=bias, extra_smoothing=number % 3)

    def mask(self, number):
        session = self.controller.session
        self.masks[self.entry.name] = mask = (30 + number % 15 > Y) & (number % 9 < X)
        layer = session.viewer.add_labels(
            mask.astype(np.uint8), scale=(0.5, 0.5), units=("um", "um")
        )
        self.do(session.set_up, mask=layer)
        if number % 2:
            self.do(self.controller.options.share_mask, True)
            self.sharing = self.entry.name

    def split(self, number):
        centres = CENTRES[self.entry.name]
        points = [(0, row, centres[number % len(centres)]) for row in (8, 36)]
        self.do(self.controller.objects.choose_class, 2)
        self.do(self.controller.objects.find)
        self.do(self.controller.object_tools.split, [ImagePoint(0, point) for point in points])
        self.edits[self.entry.name].append(Split(points))

    def save(self, number=0):
        self.do(self.controller.projects.save, self.folder / "study.sieveproj")

    def reopen(self, number=0, folder=None):
        self.save()
        self.controller.pause()
        self.folder = Path(shutil.move(self.folder, folder)) if folder else self.folder
        self.controller = self.new_controller()
        self.do(self.controller.projects.open, self.folder / "study.sieveproj")

    def move(self, number):
        self.reopen(folder=self.folder.with_name(f"{self.folder.name}+"))

    def next(self, number=0):
        self.do(self.controller.images.step, 1)

    def by_api(self, model, name):
        image = Image(pixels_of(name), "YX", (0.5, 0.5), "µm", name)
        result = Segmentation.of(model, image, mask=self.mask_of(name), force=True)
        for class_id in (1, 2):
            result = result.corrected(self.corrections[name] == class_id, class_id)
        return replace(result, edits={2: self.edits[name]})


def table(path, like=None):
    """A table's text. The command's has further columns, and the rows of all images."""
    rows = pd.read_csv(path, dtype=str)
    if like is None:
        return rows
    return rows[rows["image"].isin(like["image"])][list(like)].reset_index(drop=True)


@pytest.mark.filterwarnings("ignore:The model was trained inside a mask")  # some images have none
@settings(max_examples=10, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
@given(st.lists(st.integers(0, 96 * len(ACTIONS) - 1), min_size=10, max_size=14, unique=True))
def test_any_sequence_of_work_ends_in_one_table(new_controller, tmp_path, steps):
    root = Path(tempfile.mkdtemp(dir=tmp_path))
    analyst = Analyst(new_controller, root / "study")
    for number, action in (divmod(step, len(ACTIONS)) for step in steps):
        getattr(analyst, ACTIONS[action])(number)
    controller = analyst.controller
    analyst.do(controller.objects.choose_class, 2)
    analyst.do(controller.exporting.export, root / "widget", Options(force=True))
    analyst.save()
    run("predict", analyst.folder / "study.sieveproj", "-o", root / "command", "--force")
    for name in ("measurements.csv", "objects.csv"):
        widget = table(root / "widget" / name).drop(columns="fingerprint")  # each file has its own
        pd.testing.assert_frame_equal(table(root / "command" / name, widget), widget)
    project = load_project(analyst.folder / "study.sieveproj")
    for stored in project.images:
        name = stored.setup.image.name
        np.testing.assert_array_equal(stored.strokes or 0, analyst.strokes[name])
    for _ in CENTRES:
        analyst.next()
        name = analyst.entry.name
        analyst.do(controller.results.force)
        analyst.do(controller.saving.save_measurements, root / "classes.csv")
        shown = analyst.entry.result.layer.data
        analyst.do(controller.objects.save_table, root / "objects.csv")
        mask = analyst.mask_of(name)
        expected = project.model.predict(pixels_of(name), mask=mask, force=True)
        corrected = (analyst.corrections[name] > 0) & (expected > 0)
        expected[corrected] = analyst.corrections[name][corrected]
        np.testing.assert_array_equal(shown, expected)
        np.testing.assert_array_equal(
            labels_in(root / f"command/{name[0]}_labels.ome.tif"), expected
        )
        result = analyst.by_api(project.model, name)
        objects = result.find_objects(2)
        write_measurements(root / "api classes.csv", result.measure([objects]))
        write_table(root / "api objects.csv", list(objects.table), objects.table.to_dict("records"))
        for own, exported in [("classes.csv", "measurements.csv"), ("objects.csv", "objects.csv")]:
            widget = table(root / own)
            pd.testing.assert_frame_equal(table(root / f"api {own}"), widget)
            pd.testing.assert_frame_equal(table(root / "command" / exported, widget), widget)
