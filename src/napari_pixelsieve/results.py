"""What the user asks of the model: the segmentation, layers that explain it, and measurements."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from napari.layers import Layer
from napari.utils import Colormap

from napari_pixelsieve import layers, lessons, outputs, viewport
from napari_pixelsieve.frames import Frame, pixels
from napari_pixelsieve.jobs import Lane
from napari_pixelsieve.layers import Patch
from napari_pixelsieve.lessons import Lesson, Taught
from napari_pixelsieve.live import Live
from napari_pixelsieve.result_layers import new_result, result_from
from napari_pixelsieve.session import Session
from napari_pixelsieve.subjects import Subject
from pixelsieve.errors import InputError
from pixelsieve.image.image import Image
from pixelsieve.io.writing import write_image
from pixelsieve.measurement.classes import Measurement, measure, write_measurements
from pixelsieve.model.predictor import Output, Predictor
from pixelsieve.progress import Progress, portion

T = TypeVar("T")


class Results:
    """Runs one request at a time, with the model for the strokes as they are when it is made."""

    def __init__(self, session: Session, live: Live) -> None:
        self._session, self._live = session, live
        self.lane = Lane(session.fail)
        self._measured: tuple[int, list[Measurement]] = 0, []
        self._places_shown: list[dict[str, int]] = []

    @property
    def measurements(self) -> list[Measurement]:
        """The last ones, unless a segmentation has been corrected since."""
        corrections, rows = self._measured
        return rows if corrections == self._session.corrections.total() else []

    def segment(self) -> None:
        """Add the current image's labels as a new layer."""
        session, subject = self._session, self._session.subject
        if not session.painted_subjects and self._live.trained is None:
            unused = [layer for layer in session.labels if not layers.role_of(layer)]
            for layer in (layer for layer in unused[-1:] if layer is not subject.mask):
                subject.frame.beside(pixels(layer), layer.name)  # says why it was not proposed
        subject.is_guess, frame = False, subject.frame

        def show(trained: Taught, patch: Patch) -> None:
            for older in layers.find(session.viewer, "result", frame.layer):
                older.visible = older is subject.strokes
            colours = {i: session.classes[i].colour for i in trained.model.classes_.tolist()}
            layer = new_result(frame, patch.data, f"{frame.layer.name} segmentation", colours)
            self._add_result(layer)
            if subject.strokes is not None and trained.lesson.is_dense:
                subject.strokes.contour = 1  # or a full mask would pass for a perfect result
            self._live.preview.give_way(trained, subject)
            session.tell(f"Added the layer '{layer.name}'.")

        self._ask(lambda predictor, report: outputs.segmentation(predictor, frame, report), show)

    def show_map(self, output: Output) -> None:
        """Show the uncertainty, or each class's probability in the class's colour."""
        frame, view, classes = self._session.subject.frame, self._live.region, self._session.classes

        def show(trained: Taught, patches: list[Patch]) -> None:
            styles = [classes[class_id] for class_id in trained.model.classes_.tolist()]
            looks = [(f"probability of {style.name}", style.colour) for style in styles]
            looks = [("uncertainty", "#ff00ff")] if output == "uncertainty" else looks
            self._hide_views()
            for number, ((name, colour), patch) in enumerate(zip(looks, patches, strict=True)):
                colormap = Colormap([f"{colour}00", f"{colour}b0"], name=f"to {colour}")
                self._view(frame, f"{output} {number}", patch, name, colormap, (0, 1))

        self._ask(lambda predictor, tell: outputs.maps(predictor, output, frame, view, tell), show)

    def show_feature(self, index: int) -> None:
        """Show one of the features that the model has kept."""
        trained, subject, view = self._live.trained, self._session.subject, self._live.region
        if trained is None:
            return
        feature, frame = trained.model.model_.encoding.features[index], subject.frame
        inputs = subject.inputs

        def work(progress: Progress) -> tuple[Patch, tuple[float, float]]:
            patch = outputs.response(trained.predictor(inputs), feature, frame, view, progress)
            low, high = np.quantile(patch.data.ravel()[::7], [0.005, 0.995]).tolist()
            return patch, (low, high if high > low else low + 1)

        def show(result: tuple[Patch, tuple[float, float]]) -> None:
            self._hide_views()
            self._view(frame, "feature", result[0], feature.name, "gray", result[1])

        self.lane.start(work, show)

    def show_where_to_paint(self) -> None:
        """Move the view to the most doubtful place that has not been shown lately."""
        session, subject, view = self._session, self._session.subject, self._live.region
        frame, strokes = subject.frame, subject.strokes and subject.painted()[1]

        def show(trained: Taught, places: list[dict[str, int]]) -> None:
            if not places:
                return session.tell("The model is in doubt nowhere.")
            self._places_shown = [place for place in self._places_shown if place in places]
            if len(self._places_shown) == len(places):
                self._places_shown = []
            place = next(place for place in places if place not in self._places_shown)
            self._places_shown.append(place)
            viewport.look_at(session.viewer, frame, place)
            session.tell("The model is unsure in the middle of the view. Paint a stroke there.")

        self._ask(
            lambda predictor, tell: outputs.doubtful_places(predictor, strokes, frame, view, tell),
            show,
        )

    def measure(self, then: Callable[[], object] = lambda: None) -> None:
        """Measure the newest segmentation of each image, with any corrections painted into it."""
        session = self._session
        results, corrections = self._segmentations(session.subjects), session.corrections.total()

        def work(progress: Progress) -> list[Measurement]:
            return [row for labels, names in results for row in measure(labels, names, progress)]

        def show(rows: list[Measurement]) -> None:
            self._measured = corrections, rows
            then()

        self.lane.start(work, show)

    def save_measurements(self, path: Path) -> None:
        """Measure again, as the labels or the names may have changed, and write CSV."""

        def write() -> None:
            rows = self._measured[1]
            self.lane.start(lambda _: write_measurements(path, rows), partial(self._saved, path))

        self.measure(write)

    def save_segmentation(self, path: Path) -> None:
        """Write the current image's newest segmentation, with its axes, spacing and colours."""
        [(labels, names)] = self._segmentations([self._session.subject])
        colours = {class_id: self._session.classes.colours[class_id] for class_id in names}
        self.lane.start(partial(write_image, path, labels, colours), partial(self._saved, path))

    def open_segmentation(self, path: Path) -> None:
        """Take a file of labels as the current image's newest segmentation."""
        self._add_result(result_from(path, self._session.subject.frame))

    def export_model(self, path: Path) -> None:
        """Write the model as a ``.sieve`` file."""

        def write(trained: Taught, nothing: None) -> None:
            model = self._live.styled(trained)
            self.lane.start(lambda _: model.save(path), partial(self._saved, path))

        self._with_model(lambda trained, progress: None, write)

    def _saved(self, path: Path, nothing: None) -> None:
        self._session.tell(f"Saved {path.name}.")

    def _segmentations(self, subjects: list[Subject]) -> list[tuple[Image, dict[int, str]]]:
        session, found = self._session, []
        for subject in subjects:
            for layer in layers.find(session.viewer, "result", subject.image)[-1:]:
                image, ids = subject.frame.image, layers.notes(layer)["ids"]
                labels = subject.frame.beside(pixels(layer), layer.name)
                labels = replace(labels, spacing=image.spacing, units=image.units)
                session.classes.include(ids)
                names = {class_id: session.classes[class_id].name for class_id in ids}
                found.append((replace(labels, name=subject.image.name), names))
        if not found:
            raise InputError("There is no segmentation yet. Click Segment first.")
        return found

    def _ask(
        self, work: Callable[[Predictor, Progress], T], done: Callable[[Taught, T], object]
    ) -> None:
        """Run `work` with the model on the current image."""
        inputs = self._session.subject.inputs
        self._with_model(lambda trained, progress: work(trained.predictor(inputs), progress), done)

    def _with_model(
        self, work: Callable[[Taught, Progress], T], done: Callable[[Taught, T], object]
    ) -> None:
        """Read the strokes, train unless that has been done, and run `work` with the model."""
        live = self._live

        def run(lesson: Lesson, known: Taught | None, progress: Progress) -> tuple[Taught, T]:
            if known and known.answers(lesson):
                trained = known if known.lesson is lesson else replace(known, lesson=lesson)
            else:
                trained = lessons.train(lesson, portion(progress, 0, 0.5))
                progress = portion(progress, 0.5, 1)
            return trained, work(trained, progress)

        def finish(known: Taught | None, result: tuple[Taught, T]) -> None:
            if live.trained is known:
                live.adopt(result[0])
            self._session.classes.include(result[0].model.classes_.tolist())
            done(*result)

        def start(lesson: Lesson) -> None:
            live.stop_training()
            self.lane.start(partial(run, lesson, live.trained), partial(finish, live.trained))

        self._session.tell()
        live.read(start)

    def _add(self, layer: Layer) -> None:
        session = self._session
        layers.add_below(session.viewer, layer, session.current and session.current.strokes)

    def _add_result(self, layer: Layer) -> None:
        self._add(layer)
        self._measured = 0, []

    def _hide_views(self) -> None:
        for layer in self._session.viewer.layers:
            if "view" in layers.notes(layer):
                layer.visible = False

    def _view(
        self, frame: Frame, role: str, patch: Patch, name: str, colormap: Any, limits: Any
    ) -> None:
        """Show a patch in the image's layer of that role, which is made if there is none."""
        viewer = self._session.viewer
        own = [x for x in layers.find(viewer, role, frame.layer) if x.ndim == len(frame.axes)]
        if own:
            layers.move(layer := own[0], frame, patch)
        else:
            layer = layers.new_image(frame, role, patch, contrast_limits=limits)
            layers.notes(layer)["view"] = True
        layer.contrast_limits_range = layer.contrast_limits = limits
        layer.name, layer.colormap, layer.visible = name, colormap, True
        self._add(layer)
        for labels in layers.find(viewer, "preview") + layers.find(viewer, "result", frame.layer):
            labels.visible = False
