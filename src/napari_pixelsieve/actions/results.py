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
from napari_pixelsieve.workers import prediction
from pixelsieve.errors import InputError
from pixelsieve.image import SparseLabels
from pixelsieve.model import with_relatives
from pixelsieve.progress import Progress
from pixelsieve.recipes import METHODS
from pixelsieve.segmentation import Segmentation


class Results:
    """Each image has one result, which Segment updates in place."""

    def __init__(
        self, session: Session, trainer: Trainer, preview: Preview, queue: JobQueue
    ) -> None:
        self._session, self._trainer, self._preview, self.queue = session, trainer, preview, queue
        self._tables: WeakKeyDictionary[ImageEntry, ResultMeasurements] = WeakKeyDictionary()

    @property
    def shown(self) -> Result | None:
        """The result on the screen: the current image's topmost, unless the preview covers it."""
        entry = self._session.current
        every = entry.results if entry else []
        results = {id(layer): x for x in every for layer in (x.layer, x.objects_layer)}
        for layer in reversed(self._session.viewer.layers):
            if layer.visible and (id(layer) in results or role_of(layer) == "preview"):
                return results.get(id(layer))
        return None

    @property
    def table(self) -> ResultMeasurements | None:
        """The current image's measurements, for as long as they are those of what is shown."""
        entry = self._session.current
        if (
            entry is None
            or (table := self._tables.get(entry)) is None
            or table.result is not self.shown
        ):
            return None
        return table if entry.summary and table.key == self._table_key(entry) else None

    @property
    def counted_class(self) -> int | None:
        """The class whose separated objects are counted and exported, if any."""
        classes = self._session.classes
        chosen = self._session.study.objects
        return chosen if chosen in classes and chosen != classes.background else None

    def lacks_mask(self, entry: ImageEntry) -> bool:
        """Return whether the model was trained inside a mask, and an image has none."""
        trained = self._trainer.trained
        has_mask = entry.own_mask or self._session.mask_owner
        return bool(trained and trained.model.needs_mask_ and not has_mask)

    def describe(self, entry: ImageEntry, result: Result) -> str:
        """A result's name, with what the user should know of it."""
        is_own = result is entry.result
        marks = {
            "out of date": is_own and not self._trainer.is_current(entry),
            "with your corrections": is_own and entry.is_corrected,
            "needs review": result.review,
            "without the mask that the model needs": result.method and self.lacks_mask(entry),
        }
        return ", ".join([f"'{result.title}'", *(mark for mark, holds in marks.items() if holds)])

    def segment(self, then: Callable[[], object] = lambda: None) -> None:
        """Label the whole current image. Corrections by hand stay."""
        session, entry = self._session, self._session.entry
        if not session.painted() and self._trainer.trained is None:
            unused = [layer for layer in session.labels if not role_of(layer)]
            for layer in (layer for layer in unused[-1:] if layer is not entry.layers.mask):
                entry.beside(pixels(layer), layer.name)  # says why it was not proposed
        entry.use_strokes(entry.strokes)
        parent = entry.layer_image

        def start(trained: TrainedModel) -> None:
            basis, model = self._trainer.basis(entry), self._trainer.styled(trained.model)
            method = trained.file or METHODS[trained.request.settings.method].title.split(":")[0]
            ids, inputs = tuple(model.classes_.tolist()), trained.matched(entry.inputs)

            is_painted, is_forced = trained.has_learnt(entry.inputs), entry.work.is_forced
            name = entry.name

            def work(progress: Progress) -> Result:
                predictor = model.predictor(inputs, force=True)
                if predictor.is_stranger and not (is_painted or is_forced):
                    raise InputError(
                        f"The model does not know '{name}'. Paint a few strokes on it, or click "
                        "Segment anyway."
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
        """Segment the current image, now and later, although the model does not know it."""
        self._session.entry.amend(is_forced=True)
        self.segment()

    def open_segmentation(self, path: Path, review: str = "") -> None:
        """Take a file of labels as the current image's result. `review` says why to look at it."""
        entry, parent = self._session.entry, self._session.entry.layer_image

        def show(read: tuple[Any, dict[int, str]]) -> None:
            labels, colours = read
            self._session.classes.take(colours)
            self._adopt(entry, Result(path.name, tuple(colours), labels, review=review))

        self.queue.start(lambda _: read_result(path, parent), show)

    def keep(self) -> None:
        """Keep a copy of the result, which the next Segment leaves alone."""
        entry = self._session.entry
        if entry.result is None:
            raise InputError("There is no segmentation yet. Click Segment first.")
        kept = self._session.display.keep_result(entry)
        self._session.messages.tell(
            f"Kept '{kept.name}' as a hidden layer. Delete the layer to drop it."
        )

    def clear_corrections(self) -> None:
        """Go back to the model's own labels on the current image."""
        entry = self._session.entry
        entry.clear_corrections()
        if entry.result and entry.result.layer is not None:
            self._session.display.show_result(entry, entry.result)
        self._session.display.remove(*derived.find(self._session.viewer, "specimen"))
        self._session.messages.tell("Cleared the corrections.")

    def with_shown(self, then: Callable[[Result, Segmentation], object]) -> None:
        """Call `then` with the result on the screen, and all that a worker needs to measure it.

        If the screen shows the preview, or a result that it has overtaken, Segment runs first.
        """
        entry, trainer = self._session.entry, self._trainer

        def hand_over(result: Result | None = None) -> None:
            if (result := result or entry.result) and entry is self._session.current:
                then(result, self.segmentation(entry, result))

        def decide() -> None:
            if entry is not self._session.current:
                return
            shown, own = self.shown, entry.result
            is_outdated = not trainer.is_current(entry) and trainer.can_answer
            if shown and not (shown is own and shown.method and is_outdated):
                hand_over(shown)
            elif is_outdated and (own or self._preview.is_active):
                self.segment(hand_over)
            elif own:
                self._reveal(entry)
                self._session.display.later(hand_over)
            else:
                raise InputError("There is no segmentation yet. Click Segment first.")

        trainer.after_reading(decide)

    def segmentation(self, entry: ImageEntry, result: Result) -> Segmentation:
        """Return a result as it is shown now. Later corrections do not change what is returned."""
        classes = self._session.classes
        self._session.display.follow_mask(entry)
        entry.collect_corrections()
        shown = entry.segmentation(result)
        classes.include(shown.classes)
        outline = shown.specimen_corrections
        return replace(
            shown,
            names={class_id: classes[class_id].name for class_id in shown.classes},
            colours=classes.colours,
            adjustments=classes.adjustments,
            corrections=shown.corrections and SparseLabels.of(shown.corrections),
            specimen_corrections=outline and SparseLabels.of(outline),
        )

    def measure(
        self, then: Callable[[ResultMeasurements, Segmentation], object] = lambda *_: None
    ) -> None:
        """Measure the result that is shown. The background is not counted in objects."""
        entry = self._session.entry

        def start(result: Result, shown: Segmentation) -> None:
            key = self._table_key(entry)
            counted = [self.counted_class] if self.counted_class in shown.classes else []

            def work(progress: Progress) -> ResultMeasurements:
                whole = shown.with_specimen(progress)
                objects = [
                    whole.find_objects(i, progress=progress) for i in counted if i is not None
                ]
                rows, profile = whole.measure_with_profile(objects, progress)
                return ResultMeasurements(result, key, rows, profile, whole.found_specimen)

            def show(table: ResultMeasurements) -> None:
                self._tables[entry] = table
                then(table, replace(shown, found_specimen=table.found_specimen))

            if (old := self._tables.get(entry)) and old.result is result and old.key == key:
                show(old)
            else:
                self.queue.start(work, show)

        self.with_shown(start)

    def _adopt(self, entry: ImageEntry, result: Result) -> None:
        session = self._session
        session.classes.include(result.ids)
        kept = session.display.replace_result(entry, result)
        if entry is session.current and entry.image is not None:
            self._reveal(entry)
        session.messages.tell(
            f"The last result is kept as the hidden layer '{kept.name}'." if kept else ""
        )

    def _reveal(self, entry: ImageEntry) -> None:
        """Show the image's own result, and no other."""
        assert entry.result is not None
        if entry.result.layer is None:
            self._session.display.show_result(entry, entry.result)
        self._preview.hide()
        for result in entry.results:
            if result.layer is not None:
                derived.set_visible(result.layer, result is entry.result)

    def _table_key(self, entry: ImageEntry) -> object:
        classes = self._session.classes
        counted = self.counted_class
        settings = classes.adjustments.objects
        family = with_relatives([] if counted is None else [counted], settings)
        objects = counted, [(settings.get(i), entry.object_marks(i).edits) for i in family]
        left_out = classes.background, classes.adjustments.counting
        return entry.correction_count, entry.inputs, classes.names, left_out, objects
