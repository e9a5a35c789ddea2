"""What the user asks of the model: the segmentation, layers that explain it, and measurements."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from napari.layers import Layer
from napari.utils import Colormap

from napari_pixelsieve.actions import compute
from napari_pixelsieve.actions.preview import Preview
from napari_pixelsieve.actions.training import Trainer
from napari_pixelsieve.jobs import JobQueue
from napari_pixelsieve.layers import derived, viewport
from napari_pixelsieve.layers.adapter import LayerImage, pixels
from napari_pixelsieve.layers.derived import Patch
from napari_pixelsieve.layers.results import new_result, result_from
from napari_pixelsieve.state.image_entry import ImageEntry
from napari_pixelsieve.state.requests import TrainedModel
from napari_pixelsieve.state.session import Session
from pixelsieve.errors import InputError
from pixelsieve.image.image import Image
from pixelsieve.io.writing import write_image
from pixelsieve.measurement.classes import Measurement, measure, write_measurements
from pixelsieve.model.predictor import Output, Predictor
from pixelsieve.progress import Progress

T = TypeVar("T")


class Results:
    """Runs one request at a time, with the model for the strokes as they are when it is made."""

    def __init__(self, session: Session, trainer: Trainer, preview: Preview) -> None:
        self._session, self._trainer, self._preview = session, trainer, preview
        self.queue = JobQueue(session.fail)
        self._measured: tuple[int, list[Measurement]] = 0, []
        self._places_shown: list[dict[str, int]] = []

    @property
    def measurements(self) -> list[Measurement]:
        """The last ones, unless a segmentation has been corrected since."""
        corrections, rows = self._measured
        return rows if corrections == self._session.corrections.total() else []

    def segment(self) -> None:
        """Add the current image's labels as a new layer."""
        session, entry = self._session, self._session.entry
        if not session.painted_entries and self._trainer.trained is None:
            unused = [layer for layer in session.labels if not derived.role_of(layer)]
            for layer in (layer for layer in unused[-1:] if layer is not entry.mask):
                entry.layer_image.beside(pixels(layer), layer.name)  # says why it was not proposed
        entry.is_guess, parent = False, entry.layer_image

        def show(trained: TrainedModel, patch: Patch) -> None:
            for older in derived.find(session.viewer, "result", parent.layer):
                older.visible = older is entry.strokes
            colours = {i: session.classes[i].colour for i in trained.model.classes_.tolist()}
            layer = new_result(parent, patch.data, f"{parent.layer.name} segmentation", colours)
            self._add_result(layer)
            if entry.strokes is not None and trained.request.is_dense:
                entry.strokes.contour = 1  # or a full mask would pass for a perfect result
            entry.segmented_with = trained, self._trainer.request
            session.tell(f"Added the layer '{layer.name}'.")

        self._ask(lambda predictor, report: compute.segmentation(predictor, parent, report), show)

    def show_map(self, output: Output) -> None:
        """Show the uncertainty, or each class's probability in the class's colour."""
        parent, view, classes = (
            self._session.entry.layer_image,
            self._preview.region,
            self._session.classes,
        )

        def show(trained: TrainedModel, patches: list[Patch]) -> None:
            styles = [classes[class_id] for class_id in trained.model.classes_.tolist()]
            looks = [(f"probability of {style.name}", style.colour) for style in styles]
            looks = [("uncertainty", "#ff00ff")] if output == "uncertainty" else looks
            self._hide_views()
            for number, ((name, colour), patch) in enumerate(zip(looks, patches, strict=True)):
                colormap = Colormap([f"{colour}00", f"{colour}b0"], name=f"to {colour}")
                self._view(parent, f"{output} {number}", patch, name, colormap, (0, 1))

        self._ask(lambda predictor, tell: compute.maps(predictor, output, parent, view, tell), show)

    def show_feature(self, index: int) -> None:
        """Show one of the features that the model has kept."""
        trained, entry, view = self._trainer.trained, self._session.entry, self._preview.region
        if trained is None:
            return
        feature, parent = trained.model.model_.encoding.features[index], entry.layer_image
        inputs = entry.inputs

        def work(progress: Progress) -> tuple[Patch, tuple[float, float]]:
            patch = compute.response(
                trained.model.predictor(trained.matched(inputs)), feature, parent, view, progress
            )
            low, high = np.quantile(patch.data.ravel()[::7], [0.005, 0.995]).tolist()
            return patch, (low, high if high > low else low + 1)

        def show(result: tuple[Patch, tuple[float, float]]) -> None:
            self._hide_views()
            self._view(parent, "feature", result[0], feature.name, "gray", result[1])

        self.queue.start(work, show)

    def show_where_to_paint(self) -> None:
        """Move the view to the most doubtful place that has not been shown lately."""
        session, entry, view = self._session, self._session.entry, self._preview.region
        parent, strokes = entry.layer_image, entry.strokes and entry.painted()[1]

        def show(trained: TrainedModel, places: list[dict[str, int]]) -> None:
            if not places:
                return session.tell("The model is in doubt nowhere.")
            self._places_shown = [place for place in self._places_shown if place in places]
            if len(self._places_shown) == len(places):
                self._places_shown = []
            place = next(place for place in places if place not in self._places_shown)
            self._places_shown.append(place)
            viewport.look_at(session.viewer, parent, place)
            session.tell("The model is unsure in the middle of the view. Paint a stroke there.")

        self._ask(
            lambda predictor, tell: compute.doubtful_places(predictor, strokes, parent, view, tell),
            show,
        )

    def measure(self, then: Callable[[], object] = lambda: None) -> None:
        """Measure the newest segmentation of each image, with any corrections painted into it."""
        session = self._session
        results, corrections = self._segmentations(session.entries), session.corrections.total()

        def work(progress: Progress) -> list[Measurement]:
            return [row for labels, names in results for row in measure(labels, names, progress)]

        def show(rows: list[Measurement]) -> None:
            self._measured = corrections, rows
            then()

        self.queue.start(work, show)

    def save_measurements(self, path: Path) -> None:
        """Measure again, as the labels or the names may have changed, and write CSV."""

        def write() -> None:
            rows = self._measured[1]
            self.queue.start(lambda _: write_measurements(path, rows), partial(self._saved, path))

        self.measure(write)

    def save_segmentation(self, path: Path) -> None:
        """Write the current image's newest segmentation, with its axes, spacing and colours."""
        [(labels, names)] = self._segmentations([self._session.entry])
        colours = {class_id: self._session.classes.colours[class_id] for class_id in names}
        self.queue.start(partial(write_image, path, labels, colours), partial(self._saved, path))

    def open_segmentation(self, path: Path) -> None:
        """Take a file of labels as the current image's newest segmentation."""
        self._add_result(result_from(path, self._session.entry.layer_image))

    def export_model(self, path: Path) -> None:
        """Write the model as a ``.sieve`` file."""

        def write(trained: TrainedModel) -> None:
            model = self._trainer.styled(trained.model)
            self.queue.start(lambda _: model.save(path), partial(self._saved, path))

        self._trainer.when_ready(write)

    def _saved(self, path: Path, nothing: None) -> None:
        self._session.tell(f"Saved {path.name}.")

    def _segmentations(self, entries: list[ImageEntry]) -> list[tuple[Image, dict[int, str]]]:
        session, found = self._session, []
        for entry in entries:
            for layer in derived.find(session.viewer, "result", entry.image)[-1:]:
                image, ids = entry.layer_image.image, derived.plugin_metadata(layer)["ids"]
                labels = entry.layer_image.beside(pixels(layer), layer.name)
                labels = replace(labels, spacing=image.spacing, units=image.units)
                session.classes.include(ids)
                names = {class_id: session.classes[class_id].name for class_id in ids}
                found.append((replace(labels, name=entry.image.name), names))
        if not found:
            raise InputError("There is no segmentation yet. Click Segment first.")
        return found

    def _ask(
        self, work: Callable[[Predictor, Progress], T], done: Callable[[TrainedModel, T], object]
    ) -> None:
        """Run `work` with the model on the current image."""
        inputs = self._session.entry.inputs

        def start(trained: TrainedModel) -> None:
            model, matched = trained.model, trained.matched(inputs)
            self.queue.start(
                lambda tell: work(model.predictor(matched), tell), partial(done, trained)
            )

        self._trainer.when_ready(start)

    def _add(self, layer: Layer) -> None:
        session = self._session
        derived.add_below(session.viewer, layer, session.current and session.current.strokes)

    def _add_result(self, layer: Layer) -> None:
        self._add(layer)
        self._measured = 0, []

    def _hide_views(self) -> None:
        for layer in self._session.viewer.layers:
            if "view" in derived.plugin_metadata(layer):
                layer.visible = False

    def _view(
        self, parent: LayerImage, role: str, patch: Patch, name: str, colormap: Any, limits: Any
    ) -> None:
        """Show a patch in the image's layer of that role, which is made if there is none."""
        viewer = self._session.viewer
        own = [x for x in derived.find(viewer, role, parent.layer) if x.ndim == len(parent.axes)]
        if own:
            derived.move(layer := own[0], parent, patch)
        else:
            layer = derived.new_image(parent, role, patch, contrast_limits=limits)
            derived.plugin_metadata(layer)["view"] = True
        layer.contrast_limits_range = layer.contrast_limits = limits
        layer.name, layer.colormap, layer.visible = name, colormap, True
        self._add(layer)
        for labels in derived.find(viewer, "preview") + derived.find(
            viewer, "result", parent.layer
        ):
            labels.visible = False
