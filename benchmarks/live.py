"""How quickly the Segment widget answers strokes and clicks, and whether its memory levels off.

    xvfb-run -a -s "-screen 0 1920x1400x24" python benchmarks/live.py [PART ...]

It drives a real viewer through Qt's event loop. Run it on a quiet machine.
"""

import argparse
import gc
import os
import tempfile
import time
from functools import partial
from pathlib import Path

import napari
import numpy as np
import psutil
import scale
import tifffile
import zarr
from baseline import Baseline
from qtpy.QtCore import QEventLoop, QTimer
from qtpy.QtWidgets import QAbstractButton, QApplication

from napari_pixelsieve import PLUGIN
from napari_pixelsieve.actions import autosave
from napari_pixelsieve.controller import Controller
from napari_pixelsieve.layers.files import open_file
from napari_pixelsieve.widgets.dock import Dock
from napari_pixelsieve.workers.warm_up import counting
from pixelsieve.sample_data import textures

SIDE, HUGE, MANY = 1024, 20_000, 200
SHOWN = 250  # the plane of a volume that is on the screen
HOLDS = []


def scene():
    """The texture sample four times over, with its strokes on one of them."""
    sample = textures()
    return np.tile(sample.image.data, (2, 2)), np.pad(sample.strokes, (0, SIDE // 2))


def timed(function):
    """The same function, which notes for how long it holds the GUI thread."""

    def run(*arguments, **keywords):
        start = time.perf_counter(), time.thread_time()
        function(*arguments, **keywords)
        HOLDS.append((time.perf_counter() - start[0], time.thread_time() - start[1]))

    return run


def longest_hold():
    wall, cpu = 1000 * np.max(HOLDS, axis=0)
    return f"{wall:.0f} ms ({cpu:.0f} ms of processor time)"


def run_until(condition):
    loop, timer = QEventLoop(), QTimer()
    timer.timeout.connect(lambda: condition() and loop.quit())
    timer.start(2)
    loop.exec()


def settle(controller):
    end = time.perf_counter() + 0.2
    run_until(lambda: time.perf_counter() > end and controller.is_idle)


def until_previewed(viewer, action):
    """Seconds from the end of an action until the preview layer holds new labels."""
    action()
    start, times = time.perf_counter(), []
    event = viewer.layers["preview"].events.set_data
    event.connect(note := lambda _: times.append(time.perf_counter()), position="last")
    run_until(lambda: times)
    event.disconnect(note)
    return times[0] - start


class Bench:
    """A viewer that shows 1024 x 1024 pixels from `corner` on, with a settled preview.

    `data` is an array, or a folder whose first image is shown.
    """

    def __init__(self, data, strokes, corner=0):
        self.viewer, self.corner = napari.Viewer(), corner
        self.viewer.window.resize(1800, 1200)
        self.widget = self.viewer.window.add_plugin_dock_widget(PLUGIN, "Segment")[1]
        self.controller = self.widget.controller
        if isinstance(data, Path):
            self.controller.images.add([data])
        else:
            self.viewer.add_image(data, contrast_limits=(0, 255))
        self.settle()
        self.controller.attempt(self.controller.painting.start)
        self.settle()
        camera = self.viewer.scene.camera
        camera.center, camera.zoom = (
            (corner + 511.5,) * 2,
            max(self.viewer.canvas.size) / (SIDE - 1),
        )
        self.settle()
        self.layer = self.controller.session.entry.strokes
        self.offset = corner - self.layer.translate.astype(int)
        for class_id in (1, 2, 3):
            self.layer.data_setitem(
                tuple((np.argwhere(strokes == class_id) + self.offset).T), class_id
            )
        self.settle()
        assert not self.controller.session.problem, self.controller.session.problem
        self.rng = np.random.default_rng(0)

    def settle(self):
        settle(self.controller)

    def stroke(self):
        """A short stroke on brick or on grass. As with a mouse, it is drawn before it ends."""
        class_id = int(self.rng.integers(1, 3))
        start = self.rng.integers(0, (1000, 60)) + np.array([0, 420 * (class_id - 1)])
        with self.layer.block_history():
            for step in range(10):
                self.layer.paint(self.offset + start + 2 * step, class_id)
            QApplication.processEvents()


def baseline(image, strokes):
    """scikit-image's features and a forest of 100 trees: refit, then predict the image."""
    start = time.perf_counter()
    peer = Baseline()
    features = peer.features(image)
    middle = time.perf_counter()
    peer.features = lambda image: features
    peer.fit([image], [strokes]).predict(image)
    return time.perf_counter() - middle, middle - start


def report_latency(title, bench, repeats=11):
    first, seconds = longest_hold(), []
    HOLDS.clear()
    for _ in range(repeats):
        seconds.append(until_previewed(bench.viewer, bench.stroke))
        bench.settle()
    model = bench.controller.trainer.trained.model
    print(
        f"{title}: stroke to preview {np.median(seconds):.3f} s (median of {repeats}, worst "
        f"{max(seconds):.3f} s), {len(model.selected_features_)} filters, preview of "
        f"{bench.viewer.layers['preview'].data.shape}\n  longest hold of the GUI thread: "
        f"{longest_hold()} while painting, {first} while setting up"
    )
    HOLDS.clear()
    bench.viewer.close()
    return np.median(seconds)


def latency(folder):
    image, strokes = scene()
    own = report_latency("1024 x 1024", Bench(image, strokes))
    learning, filtering = np.median([baseline(image, strokes) for _ in range(3)], axis=0)
    print(
        f"baseline: refit and predict {learning:.2f} s on ready features (and {filtering:.2f} s "
        f"for those), {learning / own:.1f} times as long"
    )


def new_class(folder):
    image, strokes = scene()
    bench, seconds = Bench(image, strokes), []
    for _ in range(5):
        seconds.append(until_previewed(bench.viewer, lambda: bench.layer.paint((900, 900), 4)))
        bench.settle()
        bench.layer.undo()
        bench.settle()
    print(f"the first stroke of a new class: {np.median(seconds):.3f} s to the preview")
    bench.viewer.close()


def many(folder):
    """The same strokes on each of many images, beside one image that has them."""
    image, strokes = scene()
    (folder := folder / "many").mkdir()
    rng = np.random.default_rng(0)
    for number in range(MANY):
        tifffile.imwrite(folder / f"{number:03}.tif", image ^ rng.integers(0, 4, image.shape, "u1"))
    one = report_latency("one painted image", Bench(folder / "000.tif", strokes))
    bench = Bench(folder, strokes)
    session = bench.controller.session
    for number, entry in enumerate(session.entries[1:], 1):
        entry.use_file(open_file(entry.origin.path), None)
        entry.use_strokes(napari.layers.Labels(np.roll(strokes, 512 * (number % 2), axis=0)))
        entry.store_strokes()
    session.edited()
    bench.settle()
    assert bench.controller.trainer.trained.model.explanation_.n_images == MANY
    print(f"  {report_latency(f'{MANY} painted images', bench) / one:.2f} times as long as one")


def buttons(folder):
    """Each button until its work is done, on a small and on a large image."""
    image, strokes = scene()
    for side in (SIDE, 4 * SIDE):
        (files := folder / str(side)).mkdir()
        for name in "ab":
            tifffile.imwrite(files / f"{name}.tif", np.tile(image, (side // SIDE,) * 2))
        bench = Bench(files, strokes)
        controller, project = bench.controller, folder / f"{side}.sieveproj"
        controller.warm_up.start(counting)  # as the Objects widget does
        bench.settle()
        print(f"{side} x {side}")
        for name, *work in [
            *(["segment"], ["measure"], ["probabilities"], ["uncertainty"], ["where_to_paint"]),
            *(["outlines"], ["next_image"], ["previous_image"], ["next_image"], ["segment"]),
            ["objects", controller.objects.find],
            ["save labels", controller.saving.save_segmentation, folder / "labels.ome.tif"],
            ["save project", controller.projects.save, project],
            ["new_project"],
            ["open project", controller.projects.open, project],
        ]:
            HOLDS.clear()
            start = time.perf_counter()
            controller.attempt(*work or [bench.widget.findChild(QAbstractButton, name).click])
            run_until(lambda controller=controller: controller.is_idle)
            print(f"  {name:15}{time.perf_counter() - start:6.2f} s, held {longest_hold()}")
            bench.settle()
            assert not controller.session.problem, controller.session.problem
        bench.viewer.close()


def floor(folder):
    """What napari itself takes over a layer, with no widget open."""
    image, strokes = scene()
    viewer = napari.Viewer()
    viewer.add_image(image)
    for title, action in [
        ("add", lambda: viewer.add_labels(strokes)),
        ("remove", lambda: viewer.layers.pop()),
    ]:
        HOLDS.clear()
        for _ in range(3):
            timed(action)()
            QApplication.processEvents()
        print(f"napari alone, to {title} a Labels layer: {longest_hold()}")
    HOLDS.clear()
    viewer.close()


def huge(folder):
    image, strokes = scene()
    levels = []
    for step in (1, 4, 16):
        shape = (HUGE // step,) * 2
        levels.append(
            zarr.create_array(folder / f"{step}", shape=shape, chunks=(512, 512), dtype="u1")
        )
        band = np.tile(image[::step, ::step], (1, 20))[:, : shape[1]]
        for top in range(0, shape[0], len(band)):
            levels[-1][top : top + len(band)] = band[: shape[0] - top]
    report_latency("20,000 x 20,000 zarr", Bench(levels, strokes, corner=9 * SIDE))


def volume(folder):
    """Strokes on a volume of 512 planes, seen in each of its three orientations."""
    pixels, strokes = scale.scene(3)
    viewer = napari.Viewer()
    viewer.window.resize(1800, 1200)
    controller = viewer.window.add_plugin_dock_widget(PLUGIN, "Segment")[1].controller
    viewer.add_image(np.tile(pixels, (8, 2, 2)), contrast_limits=(0, 255))
    settle(controller)
    controller.attempt(controller.painting.start)
    settle(controller)
    layer = controller.session.entry.strokes
    for class_id in (1, 2, 3):
        layer.data_setitem(np.nonzero(strokes == class_id), class_id)
    layer.brush_size = 3
    for name, order in {"XY": (0, 1, 2), "XZ": (1, 0, 2), "YZ": (2, 0, 1)}.items():
        viewer.dims.order = order
        viewer.dims.point = (SHOWN, SHOWN, SHOWN)
        viewer.reset_view()
        settle(controller)
        seconds = []
        for step in range(7):
            point = np.full(3, SHOWN)
            point[order[-1]] += 5 * step
            viewer.cursor.position = tuple(point)
            seconds.append(until_previewed(viewer, partial(layer.paint, point, 1)))
            settle(controller)
        print(
            f"512 x 512 x 512, {name}: stroke to preview {np.median(seconds):.3f} s (median of 7)"
        )
    viewer.close()


def memory(folder, count=1000):
    image, strokes = scene()
    bench = Bench(image, strokes)
    viewer, session = bench.viewer, bench.controller.session
    for number in range(1, count + 1):
        bench.stroke()
        if number % 3 == 0:
            bench.layer.undo()
        run_until(
            lambda: not (bench.controller.trainer.reading.job or bench.controller.preview.queue.job)
        )
        if number % 25 == 0:
            session.choose(
                session.entry_of(other := viewer.add_image(image[::-1].copy(), name="other"))
            )
            bench.controller.results.segment()
            bench.settle()
            viewer.layers.remove(other)
            bench.settle()
            session.drop(session.entries[-1])
            session.choose(session.entries[0])
            bench.settle()
        if number % 50 == 0:
            gc.collect()
            print(f"{number} strokes: {psutil.Process().memory_info().rss >> 20} MB", flush=True)
    viewer.close()


def main():
    parts = {
        part.__name__: part
        for part in (latency, new_class, many, buttons, floor, huge, volume, memory)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    print(f"{os.cpu_count()} cores")
    Dock._tick, Controller.attempt = timed(Dock._tick), timed(Controller.attempt)
    with tempfile.TemporaryDirectory() as folder:
        autosave.folder = lambda: Path(folder, "autosave")
        for name in parser.parse_args().parts:
            parts[name](Path(folder))


if __name__ == "__main__":
    main()
