"""Segmenting the current image, and measuring the result that is shown."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from napari_pixelsieve.actions.preview import Preview
from napari_pixelsieve.actions.training import Trainer
from napari_pixelsieve.jobs import JobQueue
from napari_pixelsieve.layers import derived
from napari_pixelsieve.layers.basics import pixels, role_of
from napari_pixelsieve.layers.results import read_result
from napari_pixelsieve.state.image_entry import ImageEntry
from napari_pixelsieve.state.requests import TrainedModel
from napari_pixelsieve.state.result import Result, ResultMeasurements
from napari_pixelsieve.state.session import Session
from napari_pixelsieve.state.viewer_layers import users_labels
from napari_pixelsieve.workers import prediction
from pixelsieve.errors import InputError
from pixelsieve.image import SparseLabels
from pixelsieve.model import resolved_pixels, with_relatives
from pixelsieve.progress import Progress
from pixelsieve.recipes import METHODS
from pixelsieve.segmentation import Segmentation

_NO_RESULT = "There is no segmentation yet. Click Segment first."


class Results:
    """Segments the whole current image, and measures the classes in the segmentation."""

    def __init__(
        self, session: Session, trainer: Trainer, preview: Preview, queue: JobQueue
    ) -> None:
        self._session = session
        self._trainer = trainer
        self._preview = preview
        self.queue = queue
        self._tables: WeakKeyDictionary[ImageEntry, ResultMeasurements] = WeakKeyDictionary()

    @property
    def shown(self) -> Result | None:
        """The current image's top visible segmentation, or None, also if the preview covers it.

        A segmentation also counts as visible if the layer of its objects is.
        """
        entry = self._session.current
        if entry is None:
            return None
        by_layer = {id(layer): x for x in entry.results for layer in (x.layer, x.objects_layer)}
        for layer in reversed(self._session.viewer.layers):
            if layer.visible and (id(layer) in by_layer or role_of(layer) == "preview"):
                return by_layer.get(id(layer))
        return None

    @property
    def table(self) -> ResultMeasurements | None:
        """The class measurements of the shown segmentation, or None if lacking or out of date."""
        entry = self._session.current
        table = self._tables.get(entry) if entry else None
        if entry is None or table is None or table.result is not self.shown:
            return None
        return table if entry.has_valid_layers and table.key == self._table_key(entry) else None

    @property
    def counted_class(self) -> int | None:
        """The id of the class whose separated objects are counted and exported, or None."""
        classes = self._session.classes
        chosen = self._session.study.objects
        return chosen if chosen in classes and chosen != classes.background else None

    def lacks_mask(self, entry: ImageEntry) -> bool:
        """Tell whether the model was trained inside a mask, and this image has no mask."""
        trained = self._trainer.trained
        has_mask = entry.own_mask or self._session.mask_owner
        return bool(trained and trained.model.needs_mask_ and not has_mask)

    def describe(self, entry: ImageEntry, result: Result) -> str:
        """Return a segmentation's quoted name for a message, with remarks such as "out of date"."""
        is_present = result is entry.result
        remarks = {
            "out of date": is_present and not self._trainer.is_current(entry),
            "with your corrections": is_present and entry.is_corrected,
            "needs review": result.review,
            "without the mask that the model needs": result.method and self.lacks_mask(entry),
        }
        return ", ".join([f"'{result.title}'", *(text for text, holds in remarks.items() if holds)])

    def segment(self, then: Callable[[], object] = lambda: None) -> None:
        """Segment the whole current image, after training if need be, and call `then`.

        The user's corrections stay.
        """
        session = self._session
        entry = session.entry
        if not session.painted() and self._trainer.trained is None:
            self._check_top_labels(entry)
        entry.use_strokes(entry.strokes)  # a proposed layer is now chosen
        parent = entry.layer_image

        def start(trained: TrainedModel) -> None:
            basis = self._trainer.basis(entry)
            model = self._trainer.styled(trained.model)
            inputs = trained.matched(entry.inputs)
            method = trained.file or METHODS[trained.request.settings.method].title.split(":")[0]
            ids = tuple(model.classes_.tolist())
            is_painted = trained.has_learnt(entry.inputs)
            is_forced = entry.work.is_forced
            name = entry.name

            def work(progress: Progress) -> Result:
                predictor = model.predictor(inputs, force=True)
                if predictor.is_stranger and not (is_painted or is_forced):
                    raise InputError(
                        f"'{name}' looks unlike the images that the model was trained on. "
                        "Paint a few strokes on it, or click Segment anyway."
                    )
                labels = prediction.segmentation(predictor, parent, progress).data
                check = predictor.check
                review = check.reason if check.needs_review and not is_painted else ""
                return Result(
                    f"{name} segmentation", ids, labels, method, basis=basis, review=review
                )

            def show(result: Result) -> None:
                self._adopt(entry, result)
                if entry.strokes is not None and trained.request.is_dense:
                    entry.strokes.contour = 1  # or a full mask would pass for a perfect result
                if entry is session.current:
                    session.display.later(then)

            self.queue.start(work, show)

        self._trainer.when_ready(start)

    def force(self) -> None:
        """Segment the current image, now and later, although it is unlike the training images."""
        self._session.entry.amend(is_forced=True)
        self.segment()

    def open_segmentation(self, path: Path, review: str = "") -> None:
        """Open a file of labels as the current image's segmentation. `review` is any warning."""
        entry = self._session.entry
        parent = entry.layer_image

        def show(loaded: tuple[Any, dict[int, str]]) -> None:
            labels, colours = loaded
            self._session.classes.include_coloured(colours)
            self._adopt(entry, Result(path.name, tuple(colours), labels, review=review))

        self.queue.start(lambda _: read_result(path, parent), show)

    def keep(self) -> None:
        """Keep a copy of the current segmentation as a hidden layer that will not change."""
        entry = self._session.entry
        if entry.result is None:
            raise InputError(_NO_RESULT)
        kept = self._session.display.keep_result(entry)
        self._session.messages.tell(
            f"Kept '{kept.name}' as a hidden layer. Delete that layer when you no longer need it."
        )

    def clear_corrections(self) -> None:
        """Undo all that the user painted into the image's segmentation and specimen outline."""
        session = self._session
        entry = session.entry
        entry.clear_corrections()
        if entry.result and entry.result.layer is not None:
            session.display.show_result(entry, entry.result)
        session.display.remove(*derived.find(session.viewer, "specimen"))
        session.messages.tell("Cleared the corrections.")

    def with_shown(self, then: Callable[[Result, Segmentation], object]) -> None:
        """Call `then` with the shown segmentation, as a `Result` and a `Segmentation` snapshot.

        If only the preview is shown, or the labels are out of date, the image is segmented first.
        """
        session = self._session
        trainer = self._trainer
        entry = session.entry

        def hand_over(result: Result | None = None) -> None:
            result = result or entry.result
            if result and entry is session.current:
                then(result, self.segmentation(entry, result))

        def decide() -> None:
            if entry is not session.current:
                return
            shown = self.shown
            can_update = not trainer.is_current(entry) and trainer.can_answer
            if shown and not (shown is entry.result and shown.method and can_update):
                hand_over(shown)  # it is up to date, a kept copy, or labels from a file
            elif can_update and (entry.result or self._preview.is_active):
                self.segment(hand_over)
            elif entry.result:
                self._reveal(entry)
                session.display.later(hand_over)
            else:
                raise InputError(_NO_RESULT)

        trainer.after_reading(decide)

    def segmentation(self, entry: ImageEntry, result: Result) -> Segmentation:
        """Return a snapshot of a result's labels, mask, corrections and class names, to measure.

        The corrections are copied, so later painting does not change what is returned.
        """
        classes = self._session.classes
        self._session.display.follow_mask(entry)
        entry.collect_corrections()
        shown = entry.segmentation(result)
        classes.include(shown.classes)
        outline = shown.specimen_corrections
        trained = self._trainer.trained if result.method else None  # no model made a file's labels
        resolved = {}
        if trained:
            resolved = resolved_pixels(trained.model.model_, trained.model.estimate_, shown.image)
        return replace(
            shown,
            names={class_id: classes[class_id].name for class_id in shown.classes},
            colours=classes.colours,
            adjustments=classes.adjustments,
            corrections=shown.corrections and SparseLabels.of(shown.corrections),
            specimen_corrections=outline and SparseLabels.of(outline),
            resolved_pixels=resolved,
        )

    def measure(
        self, then: Callable[[ResultMeasurements, Segmentation], object] = lambda *_: None
    ) -> None:
        """Measure each class of the shown segmentation, for `table`, and call `then`.

        The last measurements are used again if nothing has changed.
        """
        entry = self._session.entry

        def start(result: Result, shown: Segmentation) -> None:
            key = self._table_key(entry)
            counted = [class_id for class_id in shown.classes if class_id == self.counted_class]

            def work(progress: Progress) -> ResultMeasurements:
                inside = shown.with_specimen(progress)
                objects = [inside.find_objects(class_id, progress=progress) for class_id in counted]
                rows, profile = inside.measure_with_profile(objects, progress)
                return ResultMeasurements(result, key, rows, profile, inside.found_specimen)

            def show(table: ResultMeasurements) -> None:
                self._tables[entry] = table
                then(table, replace(shown, found_specimen=table.found_specimen))

            old = self._tables.get(entry)
            if old and old.result is result and old.key == key:
                show(old)
            else:
                self.queue.start(work, show)

        self.with_shown(start)

    def _check_top_labels(self, entry: ImageEntry) -> None:
        """Raise `InputError` if the user's top Labels layer does not fit the image as strokes."""
        layers = users_labels(self._session.viewer)
        if layers and layers[-1] is not entry.layers.mask:
            entry.beside(pixels(layers[-1]), layers[-1].name)

    def _adopt(self, entry: ImageEntry, result: Result) -> None:
        session = self._session
        session.classes.include(result.ids)
        kept = session.display.replace_result(entry, result)
        if entry is session.current and entry.image is not None:
            self._reveal(entry)
        session.messages.tell(
            f"The previous result is kept as the hidden layer '{kept.name}'." if kept else ""
        )

    def _reveal(self, entry: ImageEntry) -> None:
        """Show an image's latest segmentation, and hide the earlier ones and the preview."""
        assert entry.result is not None
        if entry.result.layer is None:
            self._session.display.show_result(entry, entry.result)
        self._preview.hide()
        for result in entry.results:
            if result.layer is not None:
                derived.set_visible(result.layer, result is entry.result)

    def _table_key(self, entry: ImageEntry) -> object:
        """Return the cache key of an image's measurements: its corrections, mask and settings."""
        classes = self._session.classes
        counted = self.counted_class
        settings = classes.adjustments.objects
        family = with_relatives([] if counted is None else [counted], settings)
        objects = counted, [(settings.get(i), entry.object_marks(i).edits) for i in family]
        left_out = classes.background, classes.adjustments.counting
        return entry.correction_count, entry.inputs, classes.names, left_out, objects
