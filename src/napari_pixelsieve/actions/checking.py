"""Checking a result against the truth: at random points, or against a layer of labels."""

from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from napari.layers import Labels, Layer

from napari_pixelsieve.actions.results import Results
from napari_pixelsieve.layers import derived, marker, viewport
from napari_pixelsieve.layers.adapter import pixels_on
from napari_pixelsieve.layers.basics import plugin_metadata
from napari_pixelsieve.state.image_entry import ImageEntry
from napari_pixelsieve.state.result import Result
from napari_pixelsieve.state.session import Session
from napari_pixelsieve.workers.spot_check import draw_spots, is_source_of, spot_result
from pixelsieve.errors import InputError
from pixelsieve.measurement import SpotCheck
from pixelsieve.project import Spots
from pixelsieve.segmentation import Segmentation

if TYPE_CHECKING:
    from pixelsieve.segmentation import Scores

_ROLE = "spot check"
_CLOSE_UP = 128
_OUTDATED = "The spot check is of other labels than those shown, and is left out of tables."


class _Round(NamedTuple):
    """A spot check that is being answered, and the layers that it has hidden."""

    entry: ImageEntry
    result: Result
    sight: Labels
    hidden: list[Layer]


class Checking:
    """Goes from point to point with the prediction hidden. The answers are the image's.

    Attributes
    ----------
    summary
        What the current image's spot check says of the result that is shown.
    """

    def __init__(self, session: Session, results: Results) -> None:
        self._session, self._results = session, results
        self.queue, self.summary = session.new_queue(), ""
        self._round: _Round | None = None
        self._summarised: object = None
        self._scored: tuple[object, str, Scores | None] = None, "", None

    @property
    def is_running(self) -> bool:
        """Whether a point waits for its answer."""
        return self._round is not None

    @property
    def spots(self) -> Spots | None:
        """The current image's spot check."""
        return self._session.current.marks.spots if self._session.current else None

    @property
    def scores(self) -> "tuple[str, Scores | None]":
        """The truth layer's name and the scores, for as long as they are those of what is shown."""
        key, name, scores = self._scored
        return (name, scores) if scores and key == self._key(self._results.shown) else ("", None)

    def start(self, count: int) -> None:
        """Draw new points from the result that is shown, in place of any earlier ones."""
        entry = self._session.entry
        self.stop()

        def draw(result: Result, shown: Segmentation) -> None:
            def begin(spots: Spots) -> None:
                self._session.mark(entry, spots=spots)
                self._begin(entry, result)

            self._results.queue.start(partial(draw_spots, shown, count), begin)

        self._results.with_shown(draw)

    def resume(self) -> None:
        """Go on with the points that have been drawn."""
        entry, spots = self._session.entry, self.spots
        if spots is None or self.is_running:
            return

        def compare(result: Result, shown: Segmentation) -> None:
            def begin(is_same: bool) -> None:
                if not is_same:
                    raise InputError("The labels have changed since. Start a new spot check.")
                self._begin(entry, result)

            self._results.queue.start(lambda _: is_source_of(shown, spots), begin)

        self._results.with_shown(compare)

    def answer(self, class_id: int | None) -> None:
        """Give the true class at the point in view, or None if it cannot be told."""
        if self._round is None or (spots := self.spots) is None:
            return
        check, answers = SpotCheck.from_dict(spots.check)
        is_counted = class_id not in self._session.classes.adjustments.left_out
        answers[spots.seen] = class_id if is_counted else None
        self._go(spots.model_copy(update={"check": check.to_dict(answers)}), spots.seen + 1)

    def back(self) -> None:
        """Return to the point before."""
        if self._round and self.spots:
            self._go(self.spots, max(self.spots.seen - 1, 0))

    def stop(self) -> None:
        """Show the prediction again. The answers stay."""
        session, ended, self._round = self._session, self._round, None
        if ended is None:
            return
        session.display.later(partial(session.display.remove, ended.sight))
        if ended.entry is session.current:
            for layer in ended.hidden:
                layer.visible = True
            session.display.later(session.viewer.reset_view)
        session.changed()

    def score(self, truth: Labels | None) -> None:
        """Score the result that is shown on the labelled pixels of a layer."""
        if truth is None:
            raise InputError("Open the true labels as a Labels layer, and choose it under Truth.")
        entry = self._session.entry
        labels = entry.beside(pixels_on(truth, entry.pixels), truth.name)

        def start(result: Result, shown: Segmentation) -> None:
            key = self._key(result)
            self._results.queue.start(
                partial(shown.score, labels),
                lambda scores: setattr(self, "_scored", (key, truth.name, scores)),
            )

        self._results.with_shown(start)

    def advance(self) -> None:
        """End a round that has lost its image, result or sight, and keep the summary true."""
        session, entry, spots = self._session, self._session.current, self.spots
        if now := self._round:
            is_there = now.sight in session.viewer.layers and now.result in now.entry.results
            if now.entry is entry and is_there:
                return
            self.stop()
        result = spots and entry and entry.summary and (self._results.shown or entry.result)
        if (
            key := result and (self._key(result), spots, session.classes.names)
        ) == self._summarised:
            return
        self._summarised, self.summary = key, ""
        self.queue.cancel()
        session.changed()
        if entry and result and spots and spots.answered:
            shown, names = self._results.segmentation(entry, result), session.classes.names
            self.queue.start(
                lambda _: (
                    found.summary(names) if (found := spot_result(shown, spots)) else _OUTDATED
                ),
                partial(setattr, self, "summary"),
            )

    def _key(self, result: Result | None) -> object:
        entry, adjustments = self._session.current, self._session.classes.adjustments
        return result, entry and entry.correction_count, adjustments.counting

    def _begin(self, entry: ImageEntry, result: Result) -> None:
        session, viewer, spots = self._session, self._session.viewer, entry.marks.spots
        if entry is not session.current or spots is None or self._round:
            return
        hidden = [
            layer
            for layer in viewer.layers
            if layer.visible and (isinstance(layer, Labels) or "view" in plugin_metadata(layer))
        ]
        for layer in hidden:
            layer.visible = False
        viewer.dims.ndisplay, viewer.dims.order = 2, tuple(range(viewer.dims.ndim))
        seen = min(spots.seen, len(spots.check["points"]) - 1)
        sight = marker.show(viewer, entry.layer_image, _ROLE, self._sight(spots, seen)[1])
        for number in range(10):
            sight.bind_key(str(number), partial(self._on_digit, number), overwrite=True)
        sight.bind_key("B", lambda layer: self.back(), overwrite=True)
        viewer.layers.selection.active = sight
        self._round, self._summarised, self.summary = _Round(entry, result, sight, hidden), None, ""
        self._go(spots, seen)

    def _go(self, spots: Spots, seen: int) -> None:
        session, entry = self._session, self._session.entry
        session.mark(entry, spots=spots.model_copy(update={"seen": seen}))
        if seen == len(spots.check["points"]):
            return self.stop()
        place, patch = self._sight(spots, seen)
        marker.show(session.viewer, entry.layer_image, _ROLE, patch)
        viewport.look_at(session.viewer, entry.layer_image, place.by_axis, _CLOSE_UP)

    def _sight(self, spots: Spots, number: int) -> tuple[viewport.ImagePoint, derived.Patch]:
        place = viewport.ImagePoint.of(spots.check["points"][number], spots.axes)
        return place, marker.sight(place, self._session.entry.layer_image)

    def _on_digit(self, number: int, layer: Labels) -> None:
        for class_id in [None, *sorted(self._session.classes)][number : number + 1]:
            self.answer(class_id)
