"""Checking a result against the truth: by a spot check, or against a layer of true labels.

In a *spot check*, the user names the true class at random points, without seeing the result.
"""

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
from pixelsieve.progress import Progress
from pixelsieve.project import Spots
from pixelsieve.segmentation import Segmentation

if TYPE_CHECKING:
    from pixelsieve.segmentation import Scores

_ROLE = "spot check"
_CLOSE_UP = 128  # the width of the view around a point, in the image's pixels
_OUTDATED = (
    "The spot check was made on other labels than those shown, so saved tables leave it out. "
    "Click Spot check to start a new one."
)


class _Round(NamedTuple):
    """A running spot check: its image, segmentation, crosshair layer and the layers it hid."""

    entry: ImageEntry
    result: Result
    crosshair: Labels
    hidden: list[Layer]


class Checking:
    """Measures a segmentation's accuracy, by a spot check or against a layer of true labels.

    In a spot check, the user names the true class at random points, without seeing the prediction.

    Attributes
    ----------
    summary
        The current image's spot check in words: the accuracy and the classes' true shares.
    """

    def __init__(self, session: Session, results: Results) -> None:
        self._session = session
        self._results = results
        self.queue = session.new_queue()
        self.summary = ""
        self._round: _Round | None = None
        self._summary_key: object = None
        self._scores: tuple[str, Scores | None] = "", None
        self._scores_key: object = None

    @property
    def is_running(self) -> bool:
        """Whether a point of a spot check is shown, and waits for its answer."""
        return self._round is not None

    @property
    def spots(self) -> Spots | None:
        """The random points and the user's answers of the current image's spot check, or None."""
        return self._session.current.marks.spots if self._session.current else None

    @property
    def scores(self) -> "tuple[str, Scores | None]":
        """The true labels' layer name and the segmentation's scores, or ("", None) if outdated."""
        if self._scores_key is None or self._scores_key != self._key(self._results.shown):
            return "", None
        return self._scores

    def start(self, count: int) -> None:
        """Start asking the user for the true class at `count` new random points of the image.

        This spot check estimates the shown segmentation's accuracy. Earlier answers are lost.
        """
        entry = self._session.entry
        self.stop()

        def draw(result: Result, shown: Segmentation) -> None:
            def begin(spots: Spots) -> None:
                self._session.mark(entry, spots=spots)
                self._begin(entry, result)

            self._results.queue.start(partial(draw_spots, shown, count), begin)

        self._results.with_shown(draw)

    def resume(self) -> None:
        """Continue the image's paused spot check. Refuse if the segmentation has changed since."""
        entry = self._session.entry
        spots = self.spots
        if spots is None or self.is_running:
            return

        def compare(result: Result, shown: Segmentation) -> None:
            def begin(is_same: bool) -> None:
                if not is_same:
                    raise InputError(
                        "The labels have changed since the points were drawn. "
                        "Click Spot check to start a new one."
                    )
                self._begin(entry, result)

            self._results.queue.start(lambda _: is_source_of(shown, spots), begin)

        self._results.with_shown(compare)

    def answer(self, class_id: int | None) -> None:
        """Record the true class of the shown point (None for "cannot tell"), and show the next."""
        spots = self.spots
        if self._round is None or spots is None:
            return
        check, answers = SpotCheck.from_dict(spots.check)
        is_counted = class_id not in self._session.classes.adjustments.left_out
        answers[spots.seen] = class_id if is_counted else None
        answered = spots.model_copy(update={"check": check.to_dict(answers)})
        self._go_to_point(answered, spots.seen + 1)

    def back(self) -> None:
        """Show the spot check's previous point again."""
        if self._round and self.spots:
            self._go_to_point(self.spots, max(self.spots.seen - 1, 0))

    def stop(self) -> None:
        """Pause the spot check, and show the hidden layers again. The answers stay."""
        session = self._session
        ended = self._round
        if ended is None:
            return
        self._round = None
        session.display.later(partial(session.display.remove, ended.crosshair))
        if ended.entry is session.current:
            for layer in ended.hidden:
                layer.visible = True
            session.display.later(session.viewer.reset_view)
        session.changed()

    def score(self, truth: Labels | None) -> None:
        """Start scoring the shown segmentation against a layer of true labels, for `scores`."""
        if truth is None:
            raise InputError("Open the true labels as a Labels layer, and choose it under Truth.")
        entry = self._session.entry
        labels = entry.beside(pixels_on(truth, entry.pixels), truth.name)

        def start(result: Result, shown: Segmentation) -> None:
            key = self._key(result)

            def adopt(scores: "Scores") -> None:
                self._scores = truth.name, scores
                self._scores_key = key

            self._results.queue.start(partial(shown.score, labels), adopt)

        self._results.with_shown(start)

    def advance(self) -> None:
        """Stop a spot check whose image, segmentation or crosshair has gone. Update `summary`."""
        session = self._session
        if running := self._round:
            if (
                running.entry is session.current
                and running.crosshair in session.viewer.layers
                and running.result in running.entry.results
            ):
                return
            self.stop()
        self._update_summary()

    def _update_summary(self) -> None:
        session = self._session
        entry = session.current
        spots = self.spots
        result = key = None
        if spots and entry and entry.has_valid_layers:
            result = self._results.shown or entry.result
        if result:
            key = self._key(result), spots, session.classes.names
        if key == self._summary_key:
            return
        self._summary_key = key
        self.summary = ""
        self.queue.cancel()
        session.changed()
        if entry and result and spots and spots.answered:
            shown = self._results.segmentation(entry, result)
            work = partial(_summary, shown, spots, session.classes.names)
            self.queue.start(work, partial(setattr, self, "summary"))

    def _key(self, result: Result | None) -> object:
        """Return a cache key that changes with a segmentation's corrections or measured area."""
        entry = self._session.current
        return result, entry and entry.correction_count, self._session.classes.adjustments.counting

    def _begin(self, entry: ImageEntry, result: Result) -> None:
        """Hide all layers that show a prediction, and zoom to the spot check's next point."""
        viewer = self._session.viewer
        spots = entry.marks.spots
        if entry is not self._session.current or spots is None or self._round:
            return
        hidden = [
            layer
            for layer in viewer.layers
            if layer.visible and (isinstance(layer, Labels) or "view" in plugin_metadata(layer))
        ]
        for layer in hidden:
            layer.visible = False
        viewer.dims.ndisplay = 2
        viewer.dims.order = tuple(range(viewer.dims.ndim))
        index = min(spots.seen, len(spots.check["points"]) - 1)
        _, patch = self._crosshair(spots, index)
        crosshair = marker.show(viewer, entry.layer_image, _ROLE, patch)
        for digit in range(10):
            crosshair.bind_key(str(digit), partial(self._on_digit, digit), overwrite=True)
        crosshair.bind_key("B", lambda layer: self.back(), overwrite=True)
        viewer.layers.selection.active = crosshair
        self._round = _Round(entry, result, crosshair, hidden)
        self._summary_key = None
        self.summary = ""
        self._go_to_point(spots, index)

    def _go_to_point(self, spots: Spots, index: int) -> None:
        """Store the spot check, and zoom to its point number `index`, or stop after the last."""
        session = self._session
        entry = session.entry
        session.mark(entry, spots=spots.model_copy(update={"seen": index}))
        if index == len(spots.check["points"]):
            self.stop()
            return
        place, patch = self._crosshair(spots, index)
        marker.show(session.viewer, entry.layer_image, _ROLE, patch)
        viewport.look_at(session.viewer, entry.layer_image, place.by_axis, _CLOSE_UP)

    def _crosshair(self, spots: Spots, index: int) -> tuple[viewport.ImagePoint, derived.Patch]:
        place = viewport.ImagePoint.of(spots.check["points"][index], spots.axes)
        return place, marker.sight(place, self._session.entry.layer_image)

    def _on_digit(self, digit: int, layer: Labels) -> None:
        """Answer a spot check's point by a key: 0 is "cannot tell", and 1 to 9 are the classes."""
        answers = [None, *sorted(self._session.classes)]
        if digit < len(answers):
            self.answer(answers[digit])


def _summary(shown: Segmentation, spots: Spots, names: dict[int, str], progress: Progress) -> str:
    estimates = spot_result(shown, spots)
    return estimates.summary(names) if estimates else _OUTDATED
